//! Datasets: what to compute, described but not yet run.

mod action;
mod narrow;
mod per_worker;
mod source;

pub use source::RangeItem;

use crate::{Context, Result, TaskContext};
use std::sync::Arc;

/// A lazy, partitioned collection, as Spark's `RDD`.
///
/// A transformation returns a new dataset and runs nothing. An action runs a job, from the source,
/// each time. To pass one to a function, write its type as `Dataset<impl Plan<Item = T>>`.
#[must_use = "a dataset does nothing until an action is called"]
pub struct Dataset<P> {
    context: Context,
    /// An error here is reported by the first action, as in Spark.
    partitions: Result<usize>,
    plan: Arc<P>,
}

/// How a dataset's partitions are computed. Its type spells out every narrow step, which is what
/// lets the compiler fuse them into one loop.
pub trait Plan: Send + Sync {
    /// What the dataset holds.
    type Item;
    /// One partition's items.
    type Items: Iterator<Item = Self::Item>;

    #[doc(hidden)]
    fn compute(&self, task: TaskContext) -> Self::Items;
}

struct FromFn<F>(F);

impl<F: Fn(TaskContext) -> I + Send + Sync, I: Iterator> Plan for FromFn<F> {
    type Item = I::Item;
    type Items = I;

    #[inline]
    fn compute(&self, task: TaskContext) -> I {
        (self.0)(task)
    }
}

impl<F: Fn(TaskContext) -> I + Send + Sync, I: Iterator> Dataset<FromFn<F>> {
    fn from_fn(context: &Context, partitions: Result<usize>, compute: F) -> Self {
        Self { context: context.clone(), partitions, plan: Arc::new(FromFn(compute)) }
    }
}

impl<P> Dataset<P> {
    /// How many partitions it has.
    pub fn partitions(&self) -> Result<usize> {
        self.partitions.clone()
    }

    /// The context that runs its jobs.
    pub fn context(&self) -> &Context {
        &self.context
    }
}

impl<P> Clone for Dataset<P> {
    fn clone(&self) -> Self {
        Self { context: self.context.clone(), partitions: self.partitions(), plan: Arc::clone(&self.plan) }
    }
}
