//! Runs a job's stages on the workers.
//!
//! The thread that calls an action is the *driver*. It offers a stage to the [`Pool`] and sleeps.
//! Each worker that joins takes partitions from the stage's `Claims`, runs a task for each, notes it
//! in a `Recorder` of its own, and hands the results to the `Merger`. Nothing is shared per task.

mod claims;
mod job;
mod merger;
#[allow(unsafe_code)]
mod pool;
mod recorder;
mod stage;

pub use claims::MOST_PARTITIONS;
pub(crate) use job::Job;
pub(crate) use pool::Pool;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Users' code never runs under our locks, so what they guard is whole even after a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
