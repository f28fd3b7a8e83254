//! Takes one task's rows into slabs. If the task fails, dropping it leaves nothing behind.

use super::store::{Place, Purpose, Shelf, Slab};
use super::{Data, bytes_per_row, scatter};
use crate::task;
use std::time::Instant;
use taskscope_probes::nanos;

/// Large enough that a bucket's segment is worth a cache miss, small enough to be sorted in the cache.
const RUN_BYTES: usize = 1 << 20;
const LARGEST_SLAB_BYTES: usize = 1 << 26;
/// Rows that own memory may change their size at any point, so one in this many is weighed.
const WEIGHING_GAP: usize = 256;

/// Appends the bucket of each row.
pub(crate) type Route<'a, T> = &'a dyn Fn(&[T], &mut Vec<u32>);

pub(crate) struct Writer<'a, T> {
    shelf: &'a Shelf,
    buckets: usize,
    route: Route<'a, T>,
    staged: Vec<T>,
    /// The staged rows that are weighed, their bytes, and at how many the next weighing is due.
    weighed: (usize, usize),
    next_look: usize,
    run_bytes: usize,
    cells: Vec<u32>,
    /// The open slab: its rows, the edges of each run in turn, and its bytes.
    rows: Vec<T>,
    edges: Vec<u32>,
    bytes: usize,
    /// The open slab is closed before it would exceed this. It doubles, so a small task stays small.
    slab_bytes: usize,
    slabs: Vec<Slab<T>>,
}

impl<'a, T: Data> Writer<'a, T> {
    pub fn new(shelf: &'a Shelf, buckets: usize, route: Route<'a, T>) -> Self {
        let run_bytes = RUN_BYTES.min(shelf.working_bytes() / 16);

        Self {
            shelf,
            buckets,
            route,
            staged: Vec::new(),
            weighed: (0, 0),
            next_look: 1,
            run_bytes,
            cells: Vec::new(),
            rows: Vec::new(),
            edges: Vec::new(),
            bytes: 0,
            slab_bytes: 6 * run_bytes,
            slabs: Vec::new(),
        }
    }

    pub fn working_bytes(&self) -> usize {
        self.shelf.working_bytes()
    }

    #[inline(always)]
    pub fn push(&mut self, row: T) {
        // `push` would build the row on the stack in case it unwinds, and stall on reading it back.
        if self.staged.len() == self.staged.capacity() {
            let row = std::mem::ManuallyDrop::new(row);
            self.staged.reserve(1);
            self.staged.push(std::mem::ManuallyDrop::into_inner(row));
        } else {
            self.staged.push(row);
        }
        if self.staged.len() >= self.next_look {
            self.look();
        }
    }

    #[inline(never)]
    fn look(&mut self) {
        let (rows, row_bytes) = (self.staged.len(), bytes_per_row(self.staged.last().into_iter()));
        self.weighed = (rows, self.weighed.1 + (rows - self.weighed.0) * row_bytes);
        if self.weighed.1 >= self.run_bytes {
            self.add_run(false);
            self.weighed = (0, 0);
        }
        let room = (self.run_bytes - self.weighed.1).div_ceil(row_bytes).max(1);
        self.next_look = self.staged.len() + if std::mem::needs_drop::<T>() { room.min(WEIGHING_GAP) } else { room };
    }

    #[inline]
    pub fn extend(&mut self, rows: impl Iterator<Item = T>) {
        rows.for_each(
            #[inline(always)]
            |row| self.push(row),
        );
    }

    pub fn finish(mut self) -> Vec<Slab<T>> {
        self.add_run(true);
        self.slabs
    }

    #[inline(never)]
    fn add_run(&mut self, is_last: bool) {
        task::stop_if_cancelled();
        let (start, count, row_bytes) = (Instant::now(), self.staged.len(), bytes_per_row(self.staged.iter()));
        if count > 0 {
            if self.bytes + count * row_bytes > self.slab_bytes || self.rows.len() + count > self.rows.capacity() {
                self.close_slab();
                self.open_slab(if is_last { count } else { count.max(self.slab_bytes / row_bytes) });
            }
            self.cells.clear();
            (self.route)(&self.staged, &mut self.cells);
            let first_edge = self.edges.len();
            self.edges.resize(first_edge + self.buckets + 1, 0);
            scatter(&mut self.staged, &self.cells, &mut self.edges[first_edge..], &mut self.rows);
            self.bytes += count * row_bytes;
        }
        if is_last {
            self.close_slab();
        }
        if self.shelf.purpose == Purpose::Shuffle {
            task::note_exchange(|exchange| {
                exchange.write_records += count as u64;
                exchange.write_bytes += (count * row_bytes) as u64;
                exchange.write_ns += nanos(start.elapsed());
            });
        }
    }

    fn open_slab(&mut self, rows: usize) {
        if self.rows.capacity() < rows {
            self.rows = Vec::with_capacity(rows);
            taskscope_probes::heap::prefer_huge_pages(self.rows.spare_capacity_mut());
        }
    }

    fn close_slab(&mut self) {
        if self.rows.is_empty() {
            return;
        }
        let (bytes, runs) = (std::mem::take(&mut self.bytes) as u64, self.edges.len() / (self.buckets + 1));
        let edge = |bucket: usize, run: usize| self.edges[run * (self.buckets + 1) + bucket];
        let each = |buckets: usize| (0..buckets).flat_map(|bucket| (0..runs).map(move |run| (bucket, run)));
        let place = if let Some(held) = self.shelf.budget.reserve(bytes + 4 * self.edges.len() as u64) {
            let mut edges = Vec::with_capacity(self.edges.len());
            each(self.buckets + 1).for_each(|(bucket, run)| edges.push(edge(bucket, run)));
            self.rows.shrink_to_fit();
            Place::Memory { rows: std::mem::take(&mut self.rows), runs, edges, held }
        } else {
            let start = Instant::now();
            let segments = each(self.buckets).map(|(bucket, run)| {
                (bucket as u32, &self.rows[edge(bucket, run) as usize..edge(bucket + 1, run) as usize])
            });
            let extents = self.shelf.file().write(segments, self.run_bytes / 4);
            self.rows.clear();
            task::note_exchange(|exchange| {
                exchange.spill_bytes += extents.iter().map(|extent| extent.bytes.end - extent.bytes.start).sum::<u64>();
                exchange.spill_ns += nanos(start.elapsed());
            });
            Place::Disk(extents)
        };
        self.edges.clear();
        self.slabs.push(Slab { bytes, place });
        self.slab_bytes = (2 * self.slab_bytes).min(LARGEST_SLAB_BYTES).min(self.working_bytes() / 2);
    }
}
