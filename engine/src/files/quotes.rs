//! Tells whether a place in a CSV file is inside quotes, by the rules of the parser, from quotes alone.
//!
//! A split begins at a line's start, which is either a record's start or inside a quoted field. Each
//! split is scanned both ways in parallel, and the results are then chained from the file's start.

use std::io::{self, Read};

#[derive(Clone, Copy)]
pub(super) struct Quotes {
    delimiter: u8,
    pub inside: bool,
    /// The offset of the next byte.
    offset: u64,
    previous: u8,
    /// Just past the last closing quote. A quote there makes the two a literal one.
    closed_at: Option<u64>,
    /// The last quote that opened a field.
    pub opened_at: Option<u64>,
    /// The first start of a record.
    pub first_record: Option<u64>,
}

impl Quotes {
    /// At the start of a line.
    pub fn new(delimiter: u8, offset: u64, inside: bool) -> Self {
        Self {
            delimiter,
            inside,
            offset,
            previous: b'\n',
            closed_at: None,
            opened_at: None,
            first_record: (!inside).then_some(offset),
        }
    }

    pub fn scan(&mut self, block: &[u8]) {
        let mut from = 0;
        for at in memchr::memchr_iter(b'"', block) {
            self.look_for_record(from, &block[from..at]);
            let (place, before) = (self.offset + at as u64, if at == 0 { self.previous } else { block[at - 1] });
            if self.inside {
                (self.inside, self.closed_at) = (false, Some(place + 1));
            } else if self.closed_at == Some(place) {
                self.inside = true;
            } else if [self.delimiter, b'\n', b'\r'].contains(&before) {
                (self.inside, self.opened_at) = (true, Some(place));
            }
            from = at + 1;
        }
        self.look_for_record(from, &block[from..]);
        (self.offset, self.previous) =
            (self.offset + block.len() as u64, block.last().copied().unwrap_or(self.previous));
    }

    #[inline]
    fn look_for_record(&mut self, from: usize, without_quotes: &[u8]) {
        if self.first_record.is_none() && !self.inside {
            self.first_record =
                memchr::memchr2(b'\n', b'\r', without_quotes).map(|end| self.offset + (from + end + 1) as u64);
        }
    }
}

/// Scans what passes through it, for a file that is read in one piece.
pub(super) struct Scanned<R> {
    pub reader: R,
    pub quotes: Option<Quotes>,
    /// The bytes since a record last ended. Whoever parses resets it.
    pub pending: u64,
    pub ended: bool,
}

impl<R: Read> Read for Scanned<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        crate::task::stop_if_cancelled();
        let length = self.reader.read(buffer)?;
        self.quotes.iter_mut().for_each(|quotes| quotes.scan(&buffer[..length]));
        (self.pending, self.ended) = (self.pending + length as u64, length == 0);
        if self.pending > super::input::LONGEST_LINE_BYTES { Err(super::input::too_long()) } else { Ok(length) }
    }
}
