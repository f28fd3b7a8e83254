//! Decides when to poll a process tree, so that looking costs it less than 1%, and what to keep.

use crate::platform::{self, tree::Tree};
use crate::records::{ProcessRecord, Sample, ThreadRecord};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
/// The pause after a poll, in multiples of its cost, when the tree has one CPU. Two halve it.
const PAUSE_PER_COST: u32 = 300;
/// The same for the exact memory reading, which only trees with forks need.
const MEMORY_PAUSE_PER_COST: u32 = 400;
const MOST_SAMPLES: usize = 512;

pub(super) struct Poller {
    tree: Tree,
    start: Instant,
    due: Instant,
    memory_due: Instant,
    cpus_that_share_the_cost: u32,
    page_bytes: u64,
    peak_bytes: u64,
    samples: Vec<Sample>,
    polls: usize,
    /// One poll in this many becomes a sample.
    stride: usize,
}

impl Poller {
    pub fn new(root: u32, start: Instant, cpus: usize) -> Self {
        Self {
            tree: Tree::new(root),
            start,
            due: start + SHORTEST_PAUSE / 2,
            memory_due: start,
            cpus_that_share_the_cost: cpus.clamp(1, 2) as u32,
            page_bytes: platform::page_bytes().unwrap_or(0),
            peak_bytes: 0,
            samples: Vec::new(),
            polls: 0,
            stride: 1,
        }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    pub fn poll(&mut self) {
        let at_ns = crate::nanos(self.start.elapsed());
        let threads_before = self.tree.threads.len();
        let ((runnable, resident), cost) = costed(|| (self.tree.poll(), self.tree.resident()));
        // Opening a thread's files is paid once, so it earns a shorter pause than reading them does.
        let mostly_new = self.tree.threads.len() > 2 * threads_before;
        let pause = cost * PAUSE_PER_COST / self.cpus_that_share_the_cost / if mostly_new { 4 } else { 1 };
        self.due = Instant::now() + pause.max(SHORTEST_PAUSE);
        self.keep(Sample { at_ns, runnable });

        let bytes = resident.pages * self.page_bytes;
        if !resident.counts_forks_twice {
            self.peak_bytes = self.peak_bytes.max(bytes);
        } else if bytes > self.peak_bytes && Instant::now() >= self.memory_due {
            let (bytes, cost) = costed(|| self.tree.proportional_bytes());
            self.peak_bytes = self.peak_bytes.max(bytes);
            self.memory_due = Instant::now() + cost * MEMORY_PAUSE_PER_COST / self.cpus_that_share_the_cost;
        }
    }

    fn keep(&mut self, sample: Sample) {
        if self.polls.is_multiple_of(self.stride) {
            if self.samples.len() == MOST_SAMPLES {
                self.samples = std::mem::take(&mut self.samples).into_iter().step_by(2).collect();
                self.stride *= 2;
            }
            self.samples.push(sample);
        }
        self.polls += 1;
    }

    /// Reads the counters once more, and fills in what polling knows.
    pub fn finish(mut self) -> ProcessRecord {
        self.tree.poll();
        let seen = &self.tree.threads;
        let total = |of: fn(&ThreadRecord) -> Option<u64>| seen.iter().filter_map(of).reduce(|sum, ns| sum + ns);
        let (mut threads, mut new_index) = (Vec::new(), BTreeMap::new());
        for thread in self.samples.iter_mut().flat_map(|sample| &mut sample.runnable) {
            *thread = *new_index.entry(*thread).or_insert_with(|| {
                threads.push(seen[*thread].clone());
                threads.len() - 1
            });
        }
        ProcessRecord {
            peak_rss_bytes: Some(self.peak_bytes).filter(|&bytes| bytes > 0),
            runqueue_wait_ns: total(|thread| thread.runqueue_wait_ns),
            polled_cpu_ns: total(|thread| thread.cpu_ns),
            threads,
            samples: self.samples,
            ..Default::default()
        }
    }
}

/// The result of `work`, and the CPU time that it took.
fn costed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let before = platform::thread_cpu_ns();
    let result = work();
    let cost = platform::thread_cpu_ns().zip(before).map_or(0, |(after, before)| after - before);
    (result, Duration::from_nanos(cost))
}
