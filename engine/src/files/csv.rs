//! CSV files, with line breaks in quotes, split across partitions.

use super::dialect::{self, Dialect, Top};
use super::input::{self, InputFile, Split};
use super::quotes::{Quotes, Scanned};
use crate::dataset::Lineage;
use crate::scheduler::{Job, concatenate};
use crate::{Boxed, Context, Dataset, Result, TaskContext, task};
use csv::StringRecord;
use serde::de::{self, DeserializeOwned};
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

const BUFFER_BYTES: usize = 1 << 16;
const BATCH_BYTES: u64 = 1 << 13;
const UNCLOSED: &str = "a quote is never closed; close it, or double it if it is part of the text";

/// CSV files to read, from [`Context::csv`].
///
/// The separator (`,`, `;`, tab or `|`) is found from the first rows. Empty rows, and titles above the
/// header, are passed over. A record with more or fewer fields than the header is an error.
#[must_use = "it reads nothing until `rows` or `records` is called"]
pub struct Csv {
    context: Context,
    path: PathBuf,
    min_partitions: usize,
    separator: Option<u8>,
    top: Top,
}

/// One record's fields.
pub type Record = StringRecord;

struct Source {
    splits: Vec<(Split, Arc<Dialect>)>,
    /// Each split's whole records, once the quotes have been scanned.
    records: OnceLock<Vec<Range<u64>>>,
}

impl Context {
    /// The CSV in a file, a folder or a glob, as for [`Context::text_file`].
    pub fn csv(&self, path: impl AsRef<Path>, min_partitions: usize) -> Csv {
        Csv {
            context: self.clone(),
            path: path.as_ref().to_owned(),
            min_partitions,
            separator: None,
            top: Top::TitlesAndHeader,
        }
    }
}

impl Csv {
    /// Sets the separator.
    pub fn separator(self, separator: u8) -> Self {
        Self { separator: Some(separator), ..self }
    }

    /// Takes the first row as a record.
    pub fn without_header(self) -> Self {
        Self { top: Top::Records, ..self }
    }

    /// Takes the first row as the header, even if only its first cell is filled, as a title's is.
    pub fn without_titles(self) -> Self {
        Self { top: Top::Header, ..self }
    }

    /// The names of the columns, from the first file that has a header.
    pub fn header(&self) -> Result<Vec<String>> {
        let source = self.source()?;
        let dialect = source.splits.iter().map(|(_, dialect)| dialect).find(|dialect| !dialect.header.is_empty());
        Ok(dialect.iter().flat_map(|dialect| &dialect.header).map(str::to_owned).collect())
    }

    /// Each record as a `T`. A struct's fields are found by the header, in any order and letter case.
    ///
    /// A record that does not fit ends the job with [`Error::BadRecord`](crate::Error::BadRecord).
    pub fn rows<'a, T: DeserializeOwned + 'a>(&self) -> Dataset<Boxed<'a, T>> {
        self.read(self.source(), |dialect| {
            let (fields, header) = (field_names::<T>(), &dialect.header);
            let own_name = |name| {
                fields.iter().copied().find(|field| {
                    field.to_lowercase() == str::to_lowercase(name) && !header.iter().any(|other| other == *field)
                })
            };
            let names: StringRecord = header.iter().map(|name| own_name(name).unwrap_or(name)).collect();
            move |record: &Record, rows: &mut Vec<T>| {
                let row = record.deserialize((!names.is_empty()).then_some(&names));
                row.map(|row| rows.push(row)).map_err(|reason| explain(&reason, record, &names))
            }
        })
    }

    /// The items that `read` pushes for each record, whose fields are not copied. All files must have the same header.
    pub fn records<'a, U: 'a, F>(&self, read: F) -> Dataset<Boxed<'a, U>>
    where
        F: Fn(&Record, &mut Vec<U>) + Send + Sync + 'a,
    {
        let read = Arc::new(read);
        self.read(self.source().and_then(Source::with_one_header), move |_| {
            let read = Arc::clone(&read);
            move |record: &Record, items: &mut Vec<U>| {
                read(record, items);
                Ok(())
            }
        })
    }

    fn source(&self) -> Result<Source> {
        let mut splits = Vec::<(Split, Arc<Dialect>)>::new();
        for split in input::splits(&self.path, self.min_partitions)? {
            let dialect = match splits.last() {
                Some((_, dialect)) if !split.is_first() => Arc::clone(dialect),
                _ => Arc::new(Dialect::of(&split.file, self.separator, self.top)?),
            };
            splits.push((split, dialect));
        }
        Ok(Source { splits, records: OnceLock::new() })
    }

    fn read<'a, U: 'a, M, C>(&self, source: Result<Source>, converter: M) -> Dataset<Boxed<'a, U>>
    where
        M: Fn(&Dialect) -> C + Send + Sync + 'a,
        C: Fn(&Record, &mut Vec<U>) -> Result<(), String> + 'a,
    {
        let partitions = source.as_ref().map(|source| source.splits.len()).map_err(Clone::clone);
        let source = source.unwrap_or(Source { splits: Vec::new(), records: OnceLock::new() });
        let lineage = Lineage::source(&format!("CSV of {}", self.path.display()), &partitions);
        Dataset::new(&self.context, lineage, partitions, source, Source::prepare, move |source, task| {
            source.records_of(task, converter(&source.splits[task.partition].1))
        })
        .unbatched()
    }
}

impl Source {
    fn with_one_header(self) -> Result<Self> {
        let mut named = self.splits.iter().filter(|(_, dialect)| !dialect.header.is_empty());
        if let Some((first, expected)) = named.next()
            && let Some((odd, _)) = named.find(|(_, dialect)| dialect.header != expected.header)
        {
            return Err(odd
                .file
                .error(format!("its header differs from that of {}; read them apart", first.file.path.display())));
        }
        Ok(self)
    }

    fn prepare(&self, job: &mut Job<'_>) -> Result<usize> {
        if self.records.get().is_none() {
            let scan = |task: TaskContext| vec![self.scan(task.partition)];
            let is_split = self.splits.iter().any(|(split, _)| !split.is_first());
            let scans = if is_split {
                job.stage("find CSV records", 0..self.splits.len(), scan, concatenate)?
            } else {
                vec![None; self.splits.len()]
            };
            _ = self.records.set(self.chain(scans)?);
        }
        Ok(self.splits.len())
    }

    /// The split as if it began outside and inside quotes. `None` for a whole file, which is scanned as it is read.
    fn scan(&self, index: usize) -> Option<[Quotes; 2]> {
        let (split, dialect) = Some(&self.splits[index]).filter(|(split, _)| !(split.is_first() && split.is_last()))?;
        let lines = split.file.or_fail(split.lines());
        let start = lines.start.max(dialect.start);
        let mut both = [false, true].map(|inside| Quotes::new(dialect.separator, start, inside));
        let (mut reader, mut block) = (split.file.or_fail(split.file.read(start..lines.end)), vec![0; BUFFER_BYTES]);
        while let length @ 1.. = split.file.or_fail(reader.read(&mut block)) {
            both.iter_mut().for_each(|quotes| quotes.scan(&block[..length]));
        }
        Some(both)
    }

    fn chain(&self, scans: Vec<Option<[Quotes; 2]>>) -> Result<Vec<Range<u64>>> {
        let (mut starts, mut inside, mut opened_at) = (Vec::new(), false, 0);
        for ((split, dialect), scan) in self.splits.iter().zip(scans) {
            let quotes =
                scan.map_or(Quotes::new(dialect.separator, dialect.start, false), |both| both[usize::from(inside)]);
            (inside, opened_at) = (quotes.inside, quotes.opened_at.unwrap_or(opened_at));
            if inside && split.is_last() {
                return Err(split.file.error_at(opened_at, UNCLOSED));
            }
            starts.push(quotes.first_record);
        }
        let mut end = u64::MAX;
        let backwards = self.splits.iter().zip(starts).rev().map(|((split, _), start)| {
            let records_end = if split.is_last() { u64::MAX } else { end };
            end = start.unwrap_or(records_end);
            end..records_end
        });
        Ok(backwards.collect::<Vec<_>>().into_iter().rev().collect())
    }

    fn records_of<U, C: Fn(&Record, &mut Vec<U>) -> Result<(), String>>(
        &self,
        task: TaskContext,
        convert: C,
    ) -> impl Iterator<Item = Vec<U>> + use<U, C> {
        let (split, dialect) = &self.splits[task.partition];
        let bytes = self.records.get().expect("a plan is prepared before it is computed")[task.partition].clone();
        let (file, start, columns): (Arc<InputFile>, _, _) =
            (Arc::clone(&split.file), bytes.start, dialect.header.len());
        let quotes = (split.is_first() && split.is_last()).then(|| Quotes::new(dialect.separator, start, false));
        // The line end in front keeps the parser from taking a field's first letter for a byte order mark.
        let text: Box<dyn Read> =
            if bytes.is_empty() { Box::new(std::io::empty()) } else { file.or_fail(file.read(bytes)) };
        let text = Scanned { reader: text, quotes, pending: 0, ended: false };
        let mut reader =
            dialect::parser(dialect.separator).buffer_capacity(BUFFER_BYTES).from_reader(b"\n".chain(text));
        let mut record = Record::new();
        std::iter::from_fn(move || {
            let (mut batch, full_at) = (Vec::new(), reader.position().byte() + BATCH_BYTES);
            while reader.position().byte() < full_at {
                let offset = start.saturating_add(reader.position().byte().saturating_sub(1));
                let outcome = reader.read_record(&mut record);
                let scanned = reader.get_mut().get_mut().1;
                scanned.pending = 0;
                if let Some(Quotes { opened_at: Some(opened_at), .. }) =
                    scanned.quotes.filter(|quotes| scanned.ended && quotes.inside)
                {
                    task::fail_job(file.error_at(opened_at, UNCLOSED));
                }
                let problem = match outcome {
                    Ok(false) => return Some(batch).filter(|batch| !batch.is_empty()),
                    Ok(true) if columns != 1 && dialect::is_blank(record.as_byte_record()) => continue,
                    Ok(true) if columns > 0 && record.len() != columns => {
                        format!(
                            "it has {} fields where the header has {columns}; check its separators and quotes",
                            record.len()
                        )
                    }
                    Ok(true) => match convert(&record, &mut batch) {
                        Ok(()) => {
                            task::add_records(1);
                            continue;
                        }
                        Err(problem) => problem,
                    },
                    Err(reason) if reason.is_io_error() => task::fail_job(file.error(reason)),
                    Err(_) => "it is not UTF-8; save the file as UTF-8".to_owned(),
                };
                task::fail_job(file.error_at(offset, problem));
            }
            Some(batch)
        })
    }
}

fn explain(error: &csv::Error, record: &Record, names: &StringRecord) -> String {
    let csv::ErrorKind::Deserialize { err: problem, .. } = error.kind() else { return error.to_string() };
    let Some(field) = problem.field().map(|field| field as usize) else { return problem.kind().to_string() };
    let name = names.get(field).map_or_else(|| (field + 1).to_string(), str::to_owned);
    let value = record.get(field).unwrap_or_default();
    format!(
        "column {name} is {:?}: {}",
        taskscope_probes::redact::value(&name, &value[..value.floor_char_boundary(100)]),
        problem.kind()
    )
}

/// The fields of `T` if it is a struct, which serde tells only to a deserializer.
fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Listener<'a>(&'a mut &'static [&'static str]);

    impl<'de> de::Deserializer<'de> for Listener<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: de::Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("only the names were wanted"))
        }

        fn deserialize_struct<V: de::Visitor<'de>>(
            self,
            _: &str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }
    let mut fields = &[][..];
    _ = T::deserialize(Listener(&mut fields));
    fields
}
