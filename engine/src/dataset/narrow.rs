//! Transformations within a partition. They fuse into one loop, with no allocation per item.

use super::per_worker::{Handle, PerWorker};
use super::{Dataset, Plan};
use std::sync::Arc;

impl<P: Plan> Dataset<P> {
    /// Applies `function` to each item.
    pub fn map<U, F>(&self, function: F) -> Dataset<impl Plan<Item = U> + use<P, U, F>>
    where
        F: Fn(P::Item) -> U + Send + Sync,
    {
        self.adapt(function, |items, function| items.map(move |item| function(item)))
    }

    /// Keeps the items for which `keep` is true.
    pub fn filter<F>(&self, keep: F) -> Dataset<impl Plan<Item = P::Item> + use<P, F>>
    where
        F: Fn(&P::Item) -> bool + Send + Sync,
    {
        self.adapt(keep, |items, keep| items.filter(move |item| keep(item)))
    }

    /// Replaces each item by all that `expand` returns for it.
    ///
    /// ```
    /// # let context = taskscope_engine::Context::local(2)?;
    /// let words = context.parallelize(["a b", "c"], 2).flat_map(|line| line.split(' '));
    /// assert_eq!(words.collect()?, ["a", "b", "c"]);
    /// # Ok::<(), taskscope_engine::Error>(())
    /// ```
    pub fn flat_map<I, F>(&self, expand: F) -> Dataset<impl Plan<Item = I::Item> + use<P, I, F>>
    where
        I: IntoIterator,
        F: Fn(P::Item) -> I + Send + Sync,
    {
        self.adapt(expand, |items, expand| items.flat_map(move |item| expand(item)))
    }

    /// Replaces each partition by what `function` makes of its iterator.
    ///
    /// ```
    /// # let context = taskscope_engine::Context::local(2)?;
    /// let running_totals = context.range(1..7, 2).map_partitions(|items| {
    ///     let mut total = 0;
    ///     items.map(move |n| { total += n; total })
    /// });
    /// assert_eq!(running_totals.collect()?, [1, 3, 6, 4, 9, 15]);
    /// # Ok::<(), taskscope_engine::Error>(())
    /// ```
    pub fn map_partitions<I, F>(&self, function: F) -> Dataset<impl Plan<Item = I::Item> + use<P, I, F>>
    where
        I: IntoIterator,
        F: Fn(P::Items) -> I + Send + Sync,
    {
        self.map_partitions_with_index(move |_, items| function(items))
    }

    /// As [`Dataset::map_partitions`], with the partition's number.
    pub fn map_partitions_with_index<I, F>(&self, function: F) -> Dataset<impl Plan<Item = I::Item> + use<P, I, F>>
    where
        I: IntoIterator,
        F: Fn(usize, P::Items) -> I + Send + Sync,
    {
        let parent = Arc::clone(&self.plan);
        Dataset::from_fn(&self.context, self.partitions(), move |task| {
            function(task.partition, parent.compute(task)).into_iter()
        })
    }

    /// Wraps each partition's iterator in an adapter that owns a handle to the user's `function`.
    fn adapt<I, F, A>(&self, function: F, adapter: A) -> Dataset<impl Plan<Item = I::Item> + use<P, I, F, A>>
    where
        I: Iterator,
        F: Send + Sync,
        A: Fn(P::Items, Handle<F>) -> I + Send + Sync,
    {
        let (parent, function) = (Arc::clone(&self.plan), PerWorker::new(&self.context, function));
        Dataset::from_fn(&self.context, self.partitions(), move |task| {
            adapter(parent.compute(task), function.handle(task))
        })
    }
}
