//! What a running task can know about itself.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use taskscope_probes::trace::JobHeader;

thread_local! {
    static CURRENT: Cell<Option<TaskContext>> = const { Cell::new(None) };
    static RECORDS: Cell<u64> = const { Cell::new(0) };
    static HAS_CHILD_SPANS: Cell<bool> = const { Cell::new(false) };
    static JOB: RefCell<Option<Arc<JobScope>>> = const { RefCell::new(None) };
}

pub(crate) type Properties = Arc<BTreeMap<String, String>>;

/// What all tasks of a job share.
pub(crate) struct JobScope {
    pub header: JobHeader,
    /// As they were set. The header has them with secrets hidden.
    pub properties: Properties,
    #[cfg(feature = "otlp")]
    pub traced: bool,
}

impl JobScope {
    pub fn enter(self: &Arc<Self>) {
        JOB.set(Some(Arc::clone(self)));
    }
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

    /// A [local property](crate::Context::set_local_property) of the job that the calling task belongs to.
    pub fn local_property(key: &str) -> Option<String> {
        JOB.with_borrow(|job| job.as_ref()?.properties.get(key).cloned())
    }

    /// Makes the calling task's span OpenTelemetry's current one until the guard is dropped, so that
    /// spans opened meanwhile are its children. The task's span is then always exported.
    /// `None` outside a task of a traced context.
    #[cfg(feature = "otlp")]
    #[must_use = "the span is current only while the guard lives"]
    pub fn enter_span() -> Option<taskscope_probes::trace::opentelemetry::ContextGuard> {
        let (task, job) =
            (Self::current()?, JOB.with_borrow(|job| Some(job.as_ref().filter(|job| job.traced)?.header.span))?);
        HAS_CHILD_SPANS.set(true);
        Some(job.attach_task(task.stage, task.partition as u64, task.attempt))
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

/// The ending task's input size, and whether it has child spans.
#[inline]
pub(crate) fn take_notes() -> (u64, bool) {
    (RECORDS.take(), HAS_CHILD_SPANS.take())
}
