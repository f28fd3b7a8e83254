//! Polls the threads and the memory of a process and all its descendants.
//!
//! A thread's counters vanish when it ends, so what it did after the last poll is not seen.

use super::procfs::{self, Kept, Schedstat, Scheduled};
use crate::records::ThreadRecord;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// `PF_FORKNOEXEC`: the process still shares its parent's pages.
const FORKED_WITHOUT_EXEC: u64 = 0x40;

pub(crate) struct Tree {
    root: u32,
    processes: BTreeMap<u32, Process>,
    /// Every thread seen so far. `Thread::record` and the result of `poll` index it.
    pub threads: Vec<ThreadRecord>,
}

struct Process {
    threads: BTreeMap<u32, Thread>,
    statm: Kept,
    polls: u32,
    forked: bool,
}

struct Thread {
    record: usize,
    stat: Kept,
    schedstat: Schedstat,
    children: Kept,
    seen: Scheduled,
}

struct Stat {
    runnable: bool,
    forked: bool,
    threads_in_process: usize,
}

/// Resident pages, summed over the tree.
#[derive(Default)]
pub(crate) struct Resident {
    /// Private pages of each process, and the mapped files of the one that has most.
    pub pages: u64,
    /// Whether `pages` counts pages twice that a fork shares with its parent.
    pub counts_forks_twice: bool,
}

impl Tree {
    pub fn new(root: u32) -> Self {
        Self { root, processes: BTreeMap::new(), threads: Vec::new() }
    }

    /// Updates every thread's record, and returns the threads that are running or ready to run.
    pub fn poll(&mut self) -> Vec<usize> {
        let me = std::process::id();
        // The kernel gives orphans to a subreaper's main thread.
        let mut orphans = procfs::children_of_thread(me, me);
        orphans.retain(|&child| child != self.root);

        let mut known = std::mem::take(&mut self.processes);
        let mut pending: Vec<u32> = known.keys().chain(&orphans).chain([&self.root]).copied().collect();
        let mut runnable = Vec::new();
        while let Some(id) = pending.pop() {
            if self.processes.contains_key(&id) {
                continue;
            }
            let mut process = known.remove(&id).unwrap_or_else(|| Process::open(id));
            self.poll_process(id, &mut process, &mut runnable, &mut pending);
            if !process.threads.is_empty() {
                self.processes.insert(id, process);
            }
        }
        orphans.into_iter().for_each(super::reap_if_ended);
        runnable
    }

    fn poll_process(&mut self, id: u32, process: &mut Process, runnable: &mut Vec<usize>, children: &mut Vec<u32>) {
        process.polls += 1;
        let mut expected_threads = None;
        let mut poll = |thread_id: u32, thread: &mut Thread, records: &mut [ThreadRecord]| {
            let stat =
                thread.poll(&mut records[thread.record], || procfs::children_of_thread(id, thread_id), children)?;
            runnable.extend(stat.runnable.then_some(thread.record));
            if thread_id == id {
                process.forked = stat.forked;
            }
            Some(stat.threads_in_process)
        };
        process.threads.retain(|&thread_id, thread| {
            poll(thread_id, thread, &mut self.threads).inspect(|&count| expected_threads = Some(count)).is_some()
        });
        if expected_threads == Some(process.threads.len()) || (expected_threads.is_none() && process.polls > 1) {
            return;
        }
        for thread_id in procfs::threads_of(id) {
            process.threads.entry(thread_id).or_insert_with(|| {
                let mut thread = Thread::open(id, thread_id, self.threads.len());
                self.threads.push(ThreadRecord {
                    process: id,
                    id: thread_id,
                    main: thread_id == self.root,
                    ..Default::default()
                });
                poll(thread_id, &mut thread, &mut self.threads);
                thread
            });
        }
    }

    pub fn resident(&self) -> Resident {
        let (mut resident, mut most_shared) = (Resident::default(), 0);
        for (_, process) in self.with_own_memory() {
            let pages = process.statm.read(|text| {
                let mut numbers = text.split(' ').skip(1).map(|number| number.parse::<u64>().ok());
                numbers.next()?.zip(numbers.next()?)
            });
            let (all, shared) = pages.unwrap_or_default();
            resident.pages += all.saturating_sub(shared);
            resident.counts_forks_twice |= process.forked;
            most_shared = most_shared.max(shared);
        }
        resident.pages += most_shared;
        resident
    }

    /// Resident bytes with each shared page counted once. Slow: the kernel walks the page tables.
    pub fn proportional_bytes(&self) -> u64 {
        // A process that ends midway hands its share to those read later, so only survivors count.
        let share = |(id, process)| Some((procfs::memory_field(id, "smaps_rollup", "Pss:")?, process));
        let shares: Vec<(u64, &Process)> = self.with_own_memory().filter_map(share).collect();
        let survives = |process: &Process| process.statm.read(|text| Some(!text.starts_with("0 "))) == Some(true);
        shares.into_iter().filter(|(_, process)| survives(process)).map(|(bytes, _)| bytes).sum()
    }

    /// Leaves out a fork at first sight: it may be a `vfork`, which shows its parent's memory as its own.
    fn with_own_memory(&self) -> impl Iterator<Item = (u32, &Process)> {
        self.processes
            .iter()
            .filter(|(_, process)| !process.forked || process.polls > 1)
            .map(|(&id, process)| (id, process))
    }
}

impl Process {
    fn open(id: u32) -> Self {
        Self { threads: BTreeMap::new(), statm: Kept::open(format!("/proc/{id}/statm")), polls: 0, forked: false }
    }
}

impl Thread {
    fn open(process: u32, id: u32, record: usize) -> Self {
        let folder = PathBuf::from(format!("/proc/{process}/task/{id}"));
        Self {
            record,
            stat: Kept::open(folder.join("stat")),
            schedstat: Schedstat::of(&folder),
            children: Kept::open(folder.join("children")),
            seen: Scheduled::default(),
        }
    }

    /// `None` once the thread is gone.
    fn poll(
        &mut self,
        record: &mut ThreadRecord,
        all_children: impl FnOnce() -> Vec<u32>,
        children: &mut Vec<u32>,
    ) -> Option<Stat> {
        let stat = self.stat.read(|text| {
            // The name may itself hold spaces and brackets.
            let (name, fields) = text.split_once('(')?.1.rsplit_once(") ")?;
            if record.name != name {
                name.clone_into(&mut record.name);
            }
            let mut fields = fields.split(' ');
            let runnable = fields.next()? == "R";
            let forked = fields.nth(5)?.parse::<u64>().ok()? & FORKED_WITHOUT_EXEC != 0;
            Some(Stat { runnable, forked, threads_in_process: fields.nth(10)?.parse().ok()? })
        })?;
        let now = self.schedstat.read();
        // Only a thread that ran can have started a process.
        if now != Some(self.seen) && self.children.read(|text| Some(!text.is_empty())) == Some(true) {
            children.extend(all_children());
        }
        if let Some(now) = now {
            self.seen = now;
            (record.cpu_ns, record.runqueue_wait_ns) = (Some(now.cpu_ns), Some(now.wait_ns));
        }
        Some(stat)
    }
}
