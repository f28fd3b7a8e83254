//! Finds the separator and the header of a CSV file as people really save it.

use super::input::InputFile;
use crate::Result;
use csv::{ByteRecord, StringRecord};
use std::io::Read;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The header must end within this.
const HEAD_BYTES: u64 = 1 << 20;
const RECORDS_LOOKED_AT: usize = 20;

pub(super) struct Dialect {
    pub separator: u8,
    /// Without surrounding spaces. Empty for an empty file.
    pub header: StringRecord,
    /// The offset of the first record.
    pub start: u64,
}

pub(super) fn parser(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

/// An empty line, or a spreadsheet's empty row.
#[inline]
pub(super) fn is_blank(record: &ByteRecord) -> bool {
    record.as_slice().trim_ascii_start().is_empty()
}

/// The first records, each with the offset of its end.
fn records_in(head: &[u8], separator: u8) -> Vec<(ByteRecord, u64)> {
    let mut reader = parser(separator).buffer_capacity(1024).from_reader(head);
    let next = || {
        let mut record = ByteRecord::new();
        reader.read_byte_record(&mut record).ok()?.then(|| (record, reader.position().byte()))
    };
    std::iter::from_fn(next).filter(|(record, _)| !is_blank(record)).take(RECORDS_LOOKED_AT).collect()
}

/// How much `records` look like a table, if at all: the percentage with the most usual width, and that width.
fn fit(records: &[(ByteRecord, u64)]) -> Option<(usize, usize)> {
    let widths = || records.iter().map(|(record, _)| record.len());
    let (count, width) = widths().map(|width| (widths().filter(|&other| other == width).count(), width)).max()?;
    // Below a line that is not split, a few that are may be values of a single column.
    let unsplit = widths().take_while(|&width| width == 1).count();
    let is_table = unsplit == 0 || (count >= 2 && 5 * count >= 4 * (records.len() - unsplit));
    (width > 1 && is_table).then(|| (100 * count / records.len(), width))
}

/// What a file begins with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Top {
    TitlesAndHeader,
    Header,
    Records,
}

impl Dialect {
    pub fn of(file: &InputFile, given_separator: Option<u8>, top: Top) -> Result<Self> {
        let mut head = Vec::new();
        for bytes in [HEAD_BYTES / 128, HEAD_BYTES] {
            head.clear();
            file.read(file.start()..bytes)
                .and_then(|mut text| text.read_to_end(&mut head))
                .map_err(|reason| file.error(reason))?;
            if file.start() + (head.len() as u64) < bytes
                || memchr::memchr2_iter(b'\n', b'\r', &head).count() > 4 * RECORDS_LOOKED_AT
            {
                break;
            }
        }
        // Excel's own way to name the separator.
        let (declared, skipped) = match head[..] {
            [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => (Some(separator), 5),
            _ => (None, 0),
        };
        let (head, start) = (&head[skipped..], file.start() + skipped as u64);
        let candidates = given_separator.or(declared).map_or_else(|| SEPARATORS.to_vec(), |separator| vec![separator]);
        let readings = candidates
            .iter()
            .rev()
            .filter(|&&separator| head.contains(&separator))
            .map(|&separator| (separator, records_in(head, separator)));
        // Among equals, the earlier in the list wins.
        let best = readings
            .filter_map(|(separator, records)| Some((fit(&records)?, separator, records)))
            .max_by_key(|reading| reading.0);
        let best = best.map(|(_, separator, records)| (separator, records));
        let (separator, records) = best.unwrap_or_else(|| (candidates[0], records_in(head, candidates[0])));

        let may_have_titles = top == Top::TitlesAndHeader && fit(&records).is_some();
        let is_title =
            |record: &ByteRecord| may_have_titles && record.iter().skip(1).all(|field| field.trim_ascii().is_empty());
        let titles = records.iter().position(|(record, _)| !is_title(record)).unwrap_or(0);
        let Some((header, end)) = records.into_iter().nth(titles).filter(|_| top != Top::Records) else {
            return Ok(Self { separator, header: StringRecord::new(), start });
        };
        if start + end >= HEAD_BYTES {
            return Err(file.error("its header does not end within the limit of 1 MiB; is it CSV?"));
        }
        let mut header = StringRecord::from_byte_record(header)
            .map_err(|_| file.error("its header is not UTF-8; save the file as UTF-8"))?;
        header.trim();
        Ok(Self { separator, header, start: start + end })
    }
}
