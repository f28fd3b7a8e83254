//! Stand-ins for `linux.rs`: a run is timed and can be ended, and every counter is missing.

use crate::records::Usage;
use std::fs::File;
use std::io;
use std::process::{Child, Command, ExitStatus};

pub(crate) fn thread_cpu_ns() -> Option<u64> {
    None
}

pub(crate) fn process_cpu_ns() -> Option<u64> {
    None
}

pub(crate) fn page_bytes() -> Option<u64> {
    None
}

pub(crate) fn read_from_start(_: &File, _: &mut [u8]) -> Option<usize> {
    None
}

pub(crate) fn detach(_: &mut Command) {}

pub(crate) fn spawn_tree(command: &mut Command, cpus: &[usize]) -> io::Result<Child> {
    if cpus.is_empty() { command.spawn() } else { Err(io::Error::other("pinning needs Linux")) }
}

pub(crate) fn on_exit(_: &Child, _: impl FnOnce() + Send + 'static) {}

pub(crate) fn exited_unannounced(child: &mut Child) -> bool {
    !matches!(child.try_wait(), Ok(None))
}

pub(crate) fn reap_if_ended(_: u32) {}

pub(crate) fn end_tree(child: &mut Child) -> io::Result<ExitStatus> {
    _ = child.kill();
    child.wait()
}

pub(crate) fn describe_exit(status: ExitStatus) -> String {
    status.to_string()
}

pub(crate) fn usage_of_children() -> Option<(Usage, u64)> {
    None
}

pub(crate) fn prefer_huge_pages<T>(_: &mut [T]) {}
