//! A plan whose type tells only what it holds.

use super::flat::Flat;
use super::{Dataset, Plan};
use crate::scheduler::Job;
use crate::{Result, TaskContext};
use std::sync::Arc;

const BATCH_ITEMS: usize = 256;

/// The plan after a shuffle or [`Dataset::boxed`]. `'a` is what its closures borrow.
///
/// Items cross it in batches, so the steps on either side stay fused.
pub struct Boxed<'a, T>(Box<dyn Batches<'a, T> + 'a>);

type BatchIterator<'a, T> = Box<dyn Iterator<Item = Vec<T>> + 'a>;

trait Batches<'a, T>: Send + Sync {
    fn prepare_batches(&self, job: &mut Job<'_>) -> Result<usize>;
    fn batches(&self, task: TaskContext) -> BatchIterator<'a, T>;
}

impl<'a, T, P: Plan<Item = Vec<T>, Items: 'a>> Batches<'a, T> for Arc<P> {
    fn prepare_batches(&self, job: &mut Job<'_>) -> Result<usize> {
        self.prepare(job)
    }

    fn batches(&self, task: TaskContext) -> BatchIterator<'a, T> {
        Box::new(self.compute(task))
    }
}

impl<'a, T> Plan for Boxed<'a, T> {
    type Item = T;
    type Items = Flat<BatchIterator<'a, T>>;

    fn prepare(&self, job: &mut Job<'_>) -> Result<usize> {
        self.0.prepare_batches(job)
    }

    #[inline]
    fn compute(&self, task: TaskContext) -> Self::Items {
        Flat::new(self.0.batches(task))
    }
}

impl<T, P: Plan<Item = Vec<T>>> Dataset<P> {
    /// The items of these batches.
    pub(crate) fn unbatched<'a>(self) -> Dataset<Boxed<'a, T>>
    where
        P: 'a,
    {
        let Self { context, partitions, hashed, lineage, plan } = self;
        Dataset { context, partitions, hashed, lineage, plan: Arc::new(Boxed(Box::new(plan))) }
    }
}

impl<P: Plan> Dataset<P> {
    /// The same dataset under a type that can be named, for a variable that a loop or a branch assigns.
    ///
    /// ```
    /// # let context = taskscope_engine::Context::local(2)?;
    /// let mut numbers = context.range(1..4, 2).boxed();
    /// for factor in [2, 5] {
    ///     numbers = numbers.map(move |n| n * factor).boxed();
    /// }
    /// assert_eq!(numbers.collect()?, [10, 20, 30]);
    /// # Ok::<(), taskscope_engine::Error>(())
    /// ```
    pub fn boxed<'a>(&self) -> Dataset<Boxed<'a, P::Item>>
    where
        P: 'a,
    {
        let in_batches = |mut items: P::Items| {
            std::iter::from_fn(move || {
                Some(Vec::from_iter(items.by_ref().take(BATCH_ITEMS))).filter(|batch| !batch.is_empty())
            })
        };
        Dataset {
            hashed: self.hashed,
            lineage: Arc::clone(&self.lineage),
            ..self.map_partitions(in_batches).unbatched()
        }
    }
}
