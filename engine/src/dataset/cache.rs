//! Keeps a dataset's partitions once they are computed.

use super::flat::Flat;
use super::{Dataset, Plan};
use crate::memory::{Budget, Chunks, Data, Purpose, Shelf, Store};
use crate::scheduler::{Job, lock};
use crate::shuffle::write_all;
use crate::{Result, TaskContext, shared};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use taskscope_probes::records::StorageRecord;

/// What the report's storage table says of one cache.
pub(crate) type Storage = Mutex<StorageRecord>;

/// The plan of a dataset from [`Dataset::cache`].
pub struct Cached<P: Plan> {
    parent: Arc<P>,
    budget: Arc<Budget>,
    storage: Arc<Storage>,
    /// `None` after `unpersist`.
    kept: Mutex<Option<Kept<P::Item>>>,
}

struct Kept<T> {
    shelf: Arc<Shelf>,
    /// A partition's lock is held while it is computed, so concurrent jobs compute it once.
    partitions: HashMap<usize, Arc<Slot<T>>>,
}

type Slot<T> = Mutex<Option<Arc<Store<T>>>>;

impl<P: Plan<Item: Data>> Dataset<P> {
    /// Keeps each partition from the first time it is needed: in memory, and past the budget on disk.
    /// Use the dataset that this returns; `self` stays uncached.
    pub fn cache(&self) -> Dataset<Cached<P>> {
        let (budget, name) = (Arc::clone(&self.context.0.budget), taskscope_probes::redact::text(&self.lineage.name));
        let storage = Arc::new(Mutex::new(StorageRecord { name, ..Default::default() }));
        let mut all = lock(&self.context.0.caches);
        all.retain(|cache| cache.strong_count() > 0);
        all.push(Arc::downgrade(&storage));
        let kept = Mutex::new(Some(Kept { shelf: Shelf::new(&budget, Purpose::Cache), partitions: HashMap::new() }));
        let cached = Cached { parent: Arc::clone(&self.plan), budget, storage, kept };
        Dataset::of(&self.context, self.then("cache", &self.partitions, false), self.partitions(), cached)
            .with_keys(self.hashed)
    }
}

impl<P: Plan> Dataset<Cached<P>> {
    /// Frees what is kept, as dropping the dataset and those made from it does. Later actions compute it each time.
    pub fn unpersist(&self) {
        let kept = lock(&self.plan.kept).take();
        let mut storage = lock(&self.plan.storage);
        (storage.cached_partitions, storage.memory_bytes, storage.disk_bytes) = (0, 0, 0);
        drop((storage, kept));
    }
}

impl<P: Plan<Item: Data>> Plan for Cached<P> {
    type Item = P::Item;
    type Items = Flat<Chunks<P::Item>>;

    fn prepare(&self, job: &mut Job<'_>) -> Result<usize> {
        self.parent.prepare(job).inspect(|&partitions| lock(&self.storage).partitions = partitions as u64)
    }

    fn compute(&self, task: TaskContext) -> Self::Items {
        let kept = lock(&self.kept)
            .as_mut()
            .map(|kept| (Arc::clone(&kept.shelf), Arc::clone(kept.partitions.entry(task.partition).or_default())));
        let fill = |shelf: &Arc<Shelf>| {
            // The items are counted when they are read back.
            let slabs = crate::task::uncounted(|| {
                write_all(shelf, 1, &|rows, cells| cells.resize(rows.len(), 0), self.parent.compute(task))
            });
            Store::new(shelf, 1, slabs)
        };
        let Some((shelf, slot)) = kept else {
            return Flat::new(fill(&Shelf::new(&self.budget, Purpose::Cache)).chunks(0..1));
        };
        let mut slot = lock(&slot);
        let store = slot.get_or_insert_with(|| {
            let store = shared::committing(|| fill(&shelf));
            let ((memory_bytes, disk_bytes), still_kept) = (store.footprint(), lock(&self.kept));
            if still_kept.is_some() {
                let mut storage = lock(&self.storage);
                storage.cached_partitions += 1;
                storage.memory_bytes += memory_bytes;
                storage.disk_bytes += disk_bytes;
            }
            store
        });
        Flat::new(store.chunks(0..1))
    }
}
