//! Rows that outlive their task: shuffle output and cached partitions, in memory or spilled to disk.

mod budget;
mod footprint;
#[allow(unsafe_code)]
mod scatter;
mod spill;
mod store;
mod writer;

pub(crate) use budget::Budget;
pub(crate) use footprint::bytes_per_row;
pub(crate) use scatter::scatter;
pub(crate) use store::{Chunks, Purpose, Shelf, Slab, Store};
pub(crate) use writer::{Route, Writer};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A row that can be shuffled or cached: any type that derives `Clone`, `Serialize` and `Deserialize`.
///
/// Rows are serialised only when they spill, with postcard. It is not self-describing, so serde's
/// `flatten`, `untagged`, `tag` and `skip` attributes must not be used.
pub trait Data: Clone + Send + Sync + Serialize + DeserializeOwned + 'static {}

impl<T: Clone + Send + Sync + Serialize + DeserializeOwned + 'static> Data for T {}

/// A key to group, join or sort by.
pub trait Key: Data + std::hash::Hash + Eq {}

impl<T: Data + std::hash::Hash + Eq> Key for T {}
