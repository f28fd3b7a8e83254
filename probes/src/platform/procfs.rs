//! Single facts from `/proc`.

use super::{field, parse_cpu_list, read_trimmed};
use crate::cpus::CpuSet;
use std::fs::File;
use std::path::Path;

/// `/proc/stat` counts in `USER_HZ`, which is 100 on every architecture that Rust supports.
const TICK_NS: u64 = 10_000_000;

pub(crate) fn affinity(root: &Path) -> Option<CpuSet> {
    parse_cpu_list(field(&read_trimmed(root.join("proc/self/status"))?, "Cpus_allowed_list:")?)
}

/// A `/proc` file that stays open, because opening costs several times as much as reading.
pub(crate) struct Kept(Option<File>);

impl Kept {
    pub fn open(path: impl AsRef<Path>) -> Self {
        Self(File::open(path).ok())
    }

    /// Gives the file's first kibibyte to `parse`, without allocating.
    pub fn read<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let mut buffer = [0; 1024];
        let length = super::read_from_start(self.0.as_ref()?, &mut buffer)?;
        parse(&String::from_utf8_lossy(&buffer[..length]))
    }
}

pub(crate) struct Schedstat(Kept);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Scheduled {
    /// Behind by up to a timer tick while the thread runs.
    pub cpu_ns: u64,
    pub wait_ns: u64,
}

impl Schedstat {
    pub fn of_this_thread() -> Self {
        Self::of(Path::new("/proc/thread-self"))
    }

    pub fn of(thread_folder: &Path) -> Self {
        Self(Kept::open(thread_folder.join("schedstat")))
    }

    pub fn read(&self) -> Option<Scheduled> {
        self.0.read(|text| {
            let mut numbers = text.split_whitespace().map(|number| number.parse::<u64>().ok());
            let (cpu_ns, wait_ns, turns) = (numbers.next()??, numbers.next()??, numbers.next()??);
            // A kernel that keeps no such statistics prints three zeros.
            (turns > 0).then_some(Scheduled { cpu_ns, wait_ns })
        })
    }
}

pub(crate) fn wait_of_live_threads() -> Option<u64> {
    let threads = std::fs::read_dir("/proc/self/task").ok()?.flatten();
    threads.filter_map(|thread| Some(Schedstat::of(&thread.path()).read()?.wait_ns)).reduce(|sum, wait| sum + wait)
}

/// The running total of time that `cpus` had nothing to run.
pub(crate) fn idle_ns(cpus: &[usize]) -> Option<u64> {
    let stat = read_trimmed("/proc/stat")?;
    let idle_ticks = |line: &str| {
        let mut words = line.split_whitespace();
        let cpu = words.next()?.strip_prefix("cpu")?.parse().ok()?;
        let idle_and_iowait = words.skip(3).take(2).map(|ticks| ticks.parse::<u64>().ok());
        cpus.contains(&cpu).then(|| idle_and_iowait.sum::<Option<u64>>())?
    };
    let ticks: Vec<u64> = stat.lines().filter_map(idle_ticks).collect();
    (!cpus.is_empty() && ticks.len() == cpus.len()).then(|| ticks.iter().sum::<u64>() * TICK_NS)
}

/// A figure in kibibytes from a file such as `status` or `smaps_rollup`, in bytes.
pub(crate) fn memory_field(process: u32, file: &str, name: &str) -> Option<u64> {
    Some(field(&read_trimmed(format!("/proc/{process}/{file}"))?, name)?.parse::<u64>().ok()? * 1024)
}

/// The numbered entries of `/proc/<process>/task`.
pub(crate) fn threads_of(process: u32) -> Vec<u32> {
    let entries = std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The processes that one thread started or adopted.
pub(crate) fn children_of_thread(process: u32, thread: u32) -> Vec<u32> {
    let listed = read_trimmed(format!("/proc/{process}/task/{thread}/children")).unwrap_or_default();
    listed.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

pub(crate) fn children_of(process: u32) -> Vec<u32> {
    threads_of(process).into_iter().flat_map(|thread| children_of_thread(process, thread)).collect()
}
