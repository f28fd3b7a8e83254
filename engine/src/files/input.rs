//! Finds the files that a path names, and cuts them into splits as Hadoop does for Spark.

use crate::{Error, MOST_PARTITIONS, Result, task};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Hadoop's block size for local files.
const LARGEST_SPLIT_BYTES: u64 = 32 << 20;
/// The longest line or CSV record.
pub(super) const LONGEST_LINE_BYTES: u64 = 256 << 20;

pub(super) struct InputFile {
    pub path: PathBuf,
    length: u64,
    encoding: Encoding,
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    /// UTF-8 that begins after so many bytes. Only this can be read from the middle.
    Plain(u64),
    Gzip,
    Utf16,
}

#[derive(Clone)]
pub(super) struct Split {
    pub file: Arc<InputFile>,
    /// Before it is moved to line ends.
    bytes: Range<u64>,
}

fn unreadable(path: &Path, reason: impl ToString) -> Error {
    Error::Input { path: path.to_owned(), reason: reason.to_string() }
}

/// At least `min_partitions` splits of the files at `path`, as far as they can be split.
pub(super) fn splits(path: &Path, min_partitions: usize) -> Result<Vec<Split>> {
    if !(1..=MOST_PARTITIONS).contains(&min_partitions) {
        return Err(Error::Partitions { asked: min_partitions, most: MOST_PARTITIONS });
    }
    let files: Vec<_> = list(path)?.into_iter().map(InputFile::open).collect::<Result<_>>()?;
    let size =
        (files.iter().map(|file| file.length).sum::<u64>() / min_partitions as u64).clamp(1, LARGEST_SPLIT_BYTES);
    let mut splits = Vec::new();
    for file in files.into_iter().map(Arc::new) {
        let mut start = 0;
        // The last split may be a tenth larger, rather than leave a sliver.
        while file.is_plain() && (file.length - start) * 10 > size * 11 {
            splits.push(Split { file: Arc::clone(&file), bytes: start..start + size });
            start += size;
        }
        splits.push(Split { bytes: start..file.length, file });
    }
    Ok(splits)
}

/// A file, the files in a folder, or both by a glob, in the order of their names.
fn list(path: &Path) -> Result<Vec<PathBuf>> {
    let is_visible =
        |path: &PathBuf| !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_']));
    let mut named = vec![path.to_owned()];
    if !path.exists() {
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let matches = glob::glob_with(&path.to_string_lossy(), options).map_err(|reason| unreadable(path, reason))?;
        named = matches.collect::<Result<_, _>>().map_err(|reason| unreadable(path, reason))?;
        named.retain(is_visible);
    }
    let mut files = Vec::new();
    for path in named {
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        let entries =
            path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
        let mut entries = entries.map_err(|reason| unreadable(&path, reason))?;
        entries.sort();
        files.extend(entries.into_iter().filter(is_visible));
    }
    if files.is_empty() { Err(unreadable(path, "no file is there; check the path")) } else { Ok(files) }
}

impl InputFile {
    fn open(path: PathBuf) -> Result<Self> {
        let look = || {
            let facts = path.metadata()?;
            if !facts.is_file() {
                let fix = if facts.is_dir() {
                    "it is a folder in a folder; name those with a glob, as in data/*"
                } else {
                    "it is no regular file; save it to one first"
                };
                return Err(io::Error::other(fix));
            }
            let mut start = Vec::new();
            File::open(&path)?.take(4).read_to_end(&mut start)?;
            let encoding = match start[..] {
                [0x1f, 0x8b, ..] => Encoding::Gzip,
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Encoding::Utf16,
                [0xef, 0xbb, 0xbf, ..] => Encoding::Plain(3),
                [b'P', b'K', 3, 4] | [0x28, 0xb5, 0x2f, 0xfd] | [0xfd, b'7', b'z', b'X'] => {
                    return Err(io::Error::other("it is a zip, zstd or xz file; unpack it, or use gzip"));
                }
                _ => Encoding::Plain(0),
            };
            Ok((facts.len(), encoding))
        };
        let (length, encoding) = look().map_err(|reason| unreadable(&path, reason))?;
        Ok(Self { path, length, encoding })
    }

    fn is_plain(&self) -> bool {
        matches!(self.encoding, Encoding::Plain(_))
    }

    /// Where its text begins.
    pub fn start(&self) -> u64 {
        if let Encoding::Plain(start) = self.encoding { start } else { 0 }
    }

    /// These bytes of its text, in UTF-8.
    pub fn read(&self, bytes: Range<u64>) -> io::Result<Box<dyn Read>> {
        let mut file = File::open(&self.path)?;
        let length = bytes.end.saturating_sub(bytes.start);
        let packed: Box<dyn Read> = match self.encoding {
            Encoding::Plain(_) => {
                return file.seek(SeekFrom::Start(bytes.start)).map(|_| Box::new(file.take(length)) as _);
            }
            Encoding::Gzip => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Encoding::Utf16 => Box::new(file),
        };
        let mut text =
            encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(packed);
        io::copy(&mut text.by_ref().take(bytes.start), &mut io::sink())?;
        Ok(Box::new(text.take(length)))
    }

    pub fn error(&self, reason: impl ToString) -> Error {
        unreadable(&self.path, reason)
    }

    /// In a task, ends the job if `result` is an error.
    pub fn or_fail<T>(&self, result: io::Result<T>) -> T {
        result.unwrap_or_else(|reason| task::fail_job(self.error(reason)))
    }

    /// The error for the first thing at or after `offset` that is no line end. It reads the file up to there.
    pub fn error_at(&self, offset: u64, reason: impl ToString) -> Error {
        let count_lines = || {
            let (mut line, mut previous) = (1, 0);
            for (at, byte) in (self.start()..).zip(BufReader::new(self.read(self.start()..u64::MAX)?).bytes()) {
                match byte? {
                    b'\n' if previous == b'\r' => previous = b'\n',
                    end @ (b'\n' | b'\r') => (line, previous) = (line + 1, end),
                    _ if at >= offset => break,
                    other => previous = other,
                }
            }
            io::Result::Ok(line)
        };
        count_lines().map_or_else(
            |reason| self.error(reason),
            |line| Error::BadRecord { path: self.path.clone(), line, reason: reason.to_string() },
        )
    }

    /// Just past the end of the line that has the byte at `offset`.
    fn line_end(&self, offset: u64) -> io::Result<u64> {
        let (mut reader, mut at) = (BufReader::with_capacity(4096, self.read(offset..self.length)?), offset);
        while at - offset <= LONGEST_LINE_BYTES {
            let block = reader.fill_buf()?;
            let found = memchr::memchr2(b'\n', b'\r', block);
            let (passed, is_return) = found.map_or((block.len(), false), |end| (end + 1, block[end] == b'\r'));
            reader.consume(passed);
            at += passed as u64;
            if found.is_some() || passed == 0 {
                return Ok(at + u64::from(is_return && reader.fill_buf()?.first() == Some(&b'\n')));
            }
        }
        Err(too_long())
    }
}

pub(super) fn too_long() -> io::Error {
    io::Error::other(format!(
        "a line or record is longer than the limit of {} MiB; is it text?",
        LONGEST_LINE_BYTES >> 20
    ))
}

impl Split {
    pub fn is_first(&self) -> bool {
        self.bytes.start == 0
    }

    pub fn is_last(&self) -> bool {
        self.bytes.end == self.file.length
    }

    /// Its whole lines: those that begin after its first byte, up to the one that begins at its end.
    pub fn lines(&self) -> io::Result<Range<u64>> {
        let start = if self.is_first() { self.file.start() } else { self.file.line_end(self.bytes.start)? };
        Ok(start..if self.is_last() { u64::MAX } else { self.file.line_end(self.bytes.end)? })
    }
}
