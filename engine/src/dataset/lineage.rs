//! How a dataset came about, for people to read.

use crate::Result;
use std::fmt;
use std::sync::Arc;

/// A dataset and its ancestors. It prints as Spark's `toDebugString`: `+-` begins an earlier stage.
#[derive(Debug, Clone)]
pub struct Lineage {
    pub(crate) name: String,
    pub(crate) partitions: Option<usize>,
    /// Each with whether a shuffle lies between.
    pub(crate) parents: Vec<(Arc<Self>, bool)>,
}

impl Lineage {
    pub(crate) fn source(name: &str, partitions: &Result<usize>) -> Self {
        Self { name: name.to_owned(), partitions: partitions.as_ref().ok().copied(), parents: Vec::new() }
    }

    pub(crate) fn after(mut self, parent: &Arc<Self>, shuffled: bool) -> Self {
        self.parents.push((Arc::clone(parent), shuffled));
        self
    }

    fn write(&self, formatter: &mut fmt::Formatter<'_>, indent: usize, mark: &str) -> fmt::Result {
        let partitions = self.partitions.map_or_else(|| "?".to_owned(), |count| count.to_string());
        writeln!(formatter, "{:indent$}{mark}({partitions}) {}", "", self.name)?;
        let indent = indent + mark.len();
        self.parents.iter().try_for_each(|(parent, shuffled)| match (shuffled, self.parents.len()) {
            (true, _) => parent.write(formatter, indent, "+- "),
            (false, 1) => parent.write(formatter, indent, ""),
            (false, _) => parent.write(formatter, indent, "|  "),
        })
    }
}

impl fmt::Display for Lineage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(formatter, 0, "")
    }
}
