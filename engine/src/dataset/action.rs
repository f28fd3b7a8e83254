//! Actions: each runs a job and returns its result.

use super::{Dataset, Plan};
use crate::scheduler::Job;
use crate::{Error, Result};
use std::collections::LinkedList;
use std::ops::Range;

/// Spark's `spark.rdd.limit.scaleUpFactor`.
const TAKE_SCALE_UP: usize = 4;

impl<P: Plan> Dataset<P> {
    /// Calls `function` with each item, on the workers. A retried task calls it again.
    #[track_caller]
    pub fn for_each(&self, function: impl Fn(P::Item) + Sync) -> Result<()> {
        self.run("for_each", |items| items.for_each(&function), |(), ()| ())
    }

    /// The number of items.
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        self.run("count", |items| items.fold(0, |count, _| count + 1), |left, right| left + right)
    }

    /// Combines all items with an associative `function`. With no items, that is [`Error::Empty`].
    #[track_caller]
    pub fn reduce(&self, function: impl Fn(P::Item, P::Item) -> P::Item + Sync) -> Result<P::Item>
    where
        P::Item: Send,
    {
        let combine = |left, right| match (left, right) {
            (Some(left), Some(right)) => Some(function(left, right)),
            (left, right) => left.or(right),
        };
        self.run("reduce", |items| items.reduce(&function), combine)?.ok_or(Error::Empty)
    }

    /// Combines all items with an associative `function`. As in Spark, `zero` starts each partition
    /// and then the total, so it should change nothing.
    #[track_caller]
    pub fn fold(&self, zero: P::Item, function: impl Fn(P::Item, P::Item) -> P::Item + Sync) -> Result<P::Item>
    where
        P::Item: Clone + Send + Sync,
    {
        self.aggregate_as("fold", zero, &function, &function)
    }

    /// Folds each partition from `zero` with `add`, then the results from `zero` with an associative `combine`.
    ///
    /// ```
    /// # let context = taskscope_engine::Context::local(2)?;
    /// let (sum, count) = context.range(1..5, 2).aggregate(
    ///     (0, 0),
    ///     |(sum, count), n| (sum + n, count + 1),
    ///     |left, right| (left.0 + right.0, left.1 + right.1),
    /// )?;
    /// assert_eq!((sum, count), (10, 4));
    /// # Ok::<(), taskscope_engine::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate<U: Clone + Send + Sync>(
        &self,
        zero: U,
        add: impl Fn(U, P::Item) -> U + Sync,
        combine: impl Fn(U, U) -> U + Sync,
    ) -> Result<U> {
        self.aggregate_as("aggregate", zero, add, combine)
    }

    /// All items, in order.
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<P::Item>>
    where
        P::Item: Send,
    {
        self.gather("collect", 0..self.partitions()?, |items| items.collect())
    }

    /// The first `count` items. As in Spark, it tries one partition and then as many more as seem needed.
    #[track_caller]
    pub fn take(&self, count: usize) -> Result<Vec<P::Item>>
    where
        P::Item: Send,
    {
        let (partitions, mut scanned, mut taken) = (self.partitions()?, 0, Vec::new());
        while taken.len() < count && scanned < partitions {
            let left = count - taken.len();
            // With nothing taken yet this is infinite, or for the first job not a number; the clamp settles both.
            let needed = (1.5 * left as f64 * scanned as f64 / taken.len() as f64).ceil() as usize;
            let end = partitions.min(scanned + needed.clamp(1, (scanned * TAKE_SCALE_UP).max(1)));
            taken.extend(self.gather("take", scanned..end, |items| items.take(left).collect())?.into_iter().take(left));
            scanned = end;
        }
        Ok(taken)
    }

    #[track_caller]
    fn aggregate_as<U: Clone + Send + Sync>(
        &self,
        action: &str,
        zero: U,
        add: impl Fn(U, P::Item) -> U + Sync,
        combine: impl Fn(U, U) -> U + Sync,
    ) -> Result<U> {
        let partitions = 0..self.partitions()?;
        Job::run(&self.context, action, |job| {
            let total = job.stage(partitions, |task| self.plan.compute(task).fold(zero.clone(), &add), &combine)?;
            job.combine(|| combine(zero, total))
        })
    }

    /// Results stay in their own vectors until the end, so that each item is moved once.
    #[track_caller]
    fn gather<T: Send>(
        &self,
        action: &str,
        partitions: Range<usize>,
        pick: impl Fn(P::Items) -> Vec<T> + Sync,
    ) -> Result<Vec<T>> {
        let task = |task| Some(pick(self.plan.compute(task))).into_iter().filter(|part| !part.is_empty()).collect();
        let join = |mut left: LinkedList<Vec<T>>, mut right| {
            left.append(&mut right);
            left
        };
        Job::run(&self.context, action, |job| {
            let mut parts = job.stage(partitions, task, join)?;
            let mut all = parts.pop_front().unwrap_or_default();
            all.reserve_exact(parts.iter().map(Vec::len).sum());
            parts.into_iter().for_each(|mut part| all.append(&mut part));
            Ok(all)
        })
    }

    #[track_caller]
    fn run<R: Send>(
        &self,
        action: &str,
        task: impl Fn(P::Items) -> R + Sync,
        combine: impl Fn(R, R) -> R + Sync,
    ) -> Result<R> {
        let partitions = 0..self.partitions()?;
        Job::run(&self.context, action, |job| {
            job.stage(partitions, |context| task(self.plan.compute(context)), combine)
        })
    }
}
