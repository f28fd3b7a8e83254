//! A file of spilled rows. It has no name, so nobody else can open it, and it cannot outlive the process.

use super::Data;
use crate::{Error, task};
use positioned_io::{ReadAt, WriteAt};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) struct SpillFile {
    file: File,
    length: AtomicU64,
    folder: PathBuf,
}

/// Consecutive rows of one bucket.
pub(crate) struct Extent {
    pub bucket: u32,
    pub rows: u32,
    pub bytes: std::ops::Range<u64>,
}

fn fail(folder: &Path, reason: impl ToString) -> ! {
    task::fail_job(Error::Spill { folder: folder.to_owned(), reason: reason.to_string() })
}

fn unfit<T>(reason: postcard::Error) -> ! {
    task::fail_job(Error::Unspillable { row: std::any::type_name::<T>(), reason: reason.to_string() })
}

impl SpillFile {
    pub fn create(folder: &Path) -> Self {
        let file = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        Self {
            file: file.unwrap_or_else(|reason| fail(folder, reason)),
            length: AtomicU64::new(0),
            folder: folder.to_owned(),
        }
    }

    /// Writes segments of buckets, in ascending order of bucket, through a buffer of about `buffer_bytes`.
    pub fn write<'a, T: Data>(
        &self,
        segments: impl Iterator<Item = (u32, &'a [T])>,
        buffer_bytes: usize,
    ) -> Vec<Extent> {
        let (mut extents, mut buffer, mut written) = (Vec::<Extent>::new(), Vec::with_capacity(2 * buffer_bytes), 0);
        for (bucket, rows) in segments.filter(|(_, rows)| !rows.is_empty()) {
            let start = buffer.len() as u64;
            buffer = postcard::serialize_with_flavor(&Rows(rows), Append(buffer))
                .unwrap_or_else(|reason| unfit::<T>(reason));
            match extents[written..].last_mut().filter(|last| last.bucket == bucket) {
                Some(last) => (last.rows, last.bytes.end) = (last.rows + rows.len() as u32, buffer.len() as u64),
                None => extents.push(Extent { bucket, rows: rows.len() as u32, bytes: start..buffer.len() as u64 }),
            }
            if buffer.len() >= buffer_bytes {
                self.append(&mut buffer, &mut extents[written..]);
                written = extents.len();
            }
        }
        self.append(&mut buffer, &mut extents[written..]);
        extents.shrink_to_fit();
        extents
    }

    fn append(&self, buffer: &mut Vec<u8>, extents: &mut [Extent]) {
        let offset = self.length.fetch_add(buffer.len() as u64, Relaxed);
        // Positioned writes need no cursor, but the trait wants a handle of its own.
        let written = self.file.try_clone().and_then(|mut file| file.write_all_at(offset, buffer));
        written.unwrap_or_else(|reason| fail(&self.folder, reason));
        extents.iter_mut().for_each(|extent| extent.bytes = offset + extent.bytes.start..offset + extent.bytes.end);
        buffer.clear();
    }

    pub fn read<T: Data>(&self, extent: &Extent, buffer: &mut Vec<u8>, rows: &mut Vec<T>) {
        buffer.resize((extent.bytes.end - extent.bytes.start) as usize, 0);
        self.file.read_exact_at(extent.bytes.start, buffer).unwrap_or_else(|reason| fail(&self.folder, reason));
        let mut decoder = postcard::Deserializer::from_bytes(buffer);
        rows.extend((0..extent.rows).map(|_| T::deserialize(&mut decoder).unwrap_or_else(|reason| unfit::<T>(reason))));
        if !decoder.finalize().is_ok_and(<[u8]>::is_empty) {
            unfit::<T>(postcard::Error::DeserializeBadEncoding);
        }
    }
}

/// Appends what postcard encodes. Its own appenders call `memcpy` for each number, which is most of their time.
struct Append(Vec<u8>);

impl postcard::ser_flavors::Flavor for Append {
    type Output = Vec<u8>;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        const LONGEST_NUMBER: usize = 10;
        if bytes.len() <= LONGEST_NUMBER {
            self.0.extend((0..LONGEST_NUMBER).map_while(|at| bytes.get(at)));
        } else {
            self.0.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}

/// Rows one after another, without their count.
struct Rows<'a, T>(&'a [T]);

impl<T: Data> serde::Serialize for Rows<'_, T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeTuple;
        let mut tuple = serializer.serialize_tuple(self.0.len())?;
        self.0.iter().try_for_each(|row| tuple.serialize_element(row))?;
        tuple.end()
    }
}
