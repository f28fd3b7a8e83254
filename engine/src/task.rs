//! What a running task can know about itself.

use std::cell::Cell;

thread_local! {
    static CURRENT: Cell<Option<TaskContext>> = const { Cell::new(None) };
    static RECORDS: Cell<u64> = const { Cell::new(0) };
}

/// Which attempt at which partition a worker is running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskContext {
    /// The stage's id.
    pub stage: u64,
    /// Counts from 0.
    pub partition: usize,
    /// Counts from 0.
    pub attempt: u32,
    /// Counts from 0.
    pub worker: usize,
}

impl TaskContext {
    /// The task that the calling thread is running, or `None` on a thread that is no worker.
    #[inline]
    pub fn current() -> Option<Self> {
        CURRENT.get()
    }

    #[inline]
    pub(crate) fn enter(self) {
        CURRENT.set(Some(self));
    }
}

/// A source tells the size of the running task's input.
#[inline]
pub(crate) fn add_records(records: u64) {
    RECORDS.set(RECORDS.get().saturating_add(records));
}

#[inline]
pub(crate) fn take_records() -> u64 {
    RECORDS.take()
}
