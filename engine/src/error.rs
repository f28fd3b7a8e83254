//! What can go wrong.

use crate::MOST_PARTITIONS;
use taskscope_probes::ConfError;

/// The result of an action.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a context could not be made or an action has no result. The context stays usable.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting cannot be used.
    #[error(transparent)]
    Conf(#[from] ConfError),
    /// The system refused a thread.
    #[error("cannot start {workers} workers: {reason}; ask for fewer in spark.master")]
    Workers {
        /// How many were asked for.
        workers: usize,
        /// The system's message.
        reason: String,
    },
    /// A dataset was given too few or too many partitions.
    #[error("cannot split a dataset into {0} partitions; ask for 1 to {MOST_PARTITIONS}")]
    Partitions(usize),
    /// A range would never end.
    #[error("a range's step cannot be 0; give a positive or a negative one")]
    ZeroStep,
    /// `reduce` found no item.
    #[error("cannot reduce an empty collection; use `fold`, which has a starting value")]
    Empty,
    /// A task panicked on its last allowed attempt.
    #[error("job {job} failed in stage {stage}, partition {partition}, attempt {attempt}: {message}")]
    TaskFailed {
        /// The job's id.
        job: u64,
        /// The stage's id.
        stage: u64,
        /// The task's partition.
        partition: usize,
        /// The last attempt, counted from 0 as in Spark.
        attempt: u32,
        /// The panic's message.
        message: String,
    },
    /// The function that combines the results of tasks panicked.
    #[error("job {job} failed while combining the results of its tasks: {message}")]
    CombineFailed {
        /// The job's id.
        job: u64,
        /// The panic's message.
        message: String,
    },
    /// A task called an action, which would wait for the worker that it is running on.
    #[error("an action was called inside a task; run it first, and let the closure borrow its result")]
    NestedAction,
}
