//! Stored rows, and reading them back by bucket.
//!
//! A *run* is about a megabyte of rows, sorted by bucket. A *slab* is one allocation that holds a
//! task's consecutive runs; it stays in memory or is spilled as a whole. A *store* is all slabs of
//! one shuffle or one cached partition. A bucket's rows come back in the order they were written.

use super::budget::Reservation;
use super::spill::{Extent, SpillFile};
use super::{Budget, Data};
use crate::task;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;
use taskscope_probes::nanos;

/// A chunk stays in the nearest caches while it is worked on.
const CHUNK_BYTES: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Shuffle,
    Cache,
}

/// Where the rows of one dataset are kept.
pub(crate) struct Shelf {
    pub(super) budget: Arc<Budget>,
    pub(super) purpose: Purpose,
    file: OnceLock<SpillFile>,
}

impl Shelf {
    pub fn new(budget: &Arc<Budget>, purpose: Purpose) -> Arc<Self> {
        Arc::new(Self { budget: Arc::clone(budget), purpose, file: OnceLock::new() })
    }

    pub(super) fn file(&self) -> &SpillFile {
        self.file.get_or_init(|| SpillFile::create(&self.budget.local_dir))
    }

    pub fn working_bytes(&self) -> usize {
        self.budget.working_bytes
    }
}

pub(crate) struct Slab<T> {
    /// What its rows take in memory, wherever they are.
    pub(super) bytes: u64,
    pub(super) place: Place<T>,
}

pub(super) enum Place<T> {
    /// `edges[bucket * runs + run]` is where that bucket begins in that run; one more bucket closes the last.
    Memory {
        rows: Vec<T>,
        runs: usize,
        edges: Vec<u32>,
        held: Reservation,
    },
    Disk(Vec<Extent>),
}

pub(crate) struct Store<T> {
    shelf: Arc<Shelf>,
    slabs: Vec<Slab<T>>,
    /// The rows before each bucket, and then all.
    rows_before: Vec<u64>,
    pub bytes_per_row: u64,
}

impl<T: Data> Store<T> {
    pub fn new(shelf: &Arc<Shelf>, buckets: usize, slabs: Vec<Slab<T>>) -> Arc<Self> {
        let mut rows_before = vec![0; buckets + 1];
        for slab in &slabs {
            match &slab.place {
                Place::Memory { runs, edges, .. } => {
                    let sum = |bucket: usize| {
                        edges[bucket * runs..][..*runs].iter().map(|&edge| u64::from(edge)).sum::<u64>()
                    };
                    (0..buckets).for_each(|bucket| rows_before[bucket + 1] += sum(bucket + 1) - sum(bucket));
                }
                Place::Disk(extents) => {
                    extents.iter().for_each(|extent| rows_before[extent.bucket as usize + 1] += u64::from(extent.rows))
                }
            }
        }
        (1..=buckets).for_each(|bucket| rows_before[bucket] += rows_before[bucket - 1]);
        let bytes_per_row = (slabs.iter().map(|slab| slab.bytes).sum::<u64>() / rows_before[buckets].max(1)).max(1);
        Arc::new(Self { shelf: Arc::clone(shelf), slabs, rows_before, bytes_per_row })
    }

    pub fn rows(&self, buckets: &Range<usize>) -> u64 {
        self.rows_before[buckets.end] - self.rows_before[buckets.start]
    }

    pub fn bytes(&self, buckets: &Range<usize>) -> u64 {
        self.rows(buckets) * self.bytes_per_row
    }

    /// Its bytes in memory and on disk.
    pub fn footprint(&self) -> (u64, u64) {
        self.slabs.iter().fold((0, 0), |(memory, disk), slab| match &slab.place {
            Place::Memory { held, .. } => (memory + held.bytes, disk),
            Place::Disk(extents) => {
                (memory, disk + extents.iter().map(|extent| extent.bytes.end - extent.bytes.start).sum::<u64>())
            }
        })
    }

    pub fn chunks(self: &Arc<Self>, buckets: Range<usize>) -> Chunks<T> {
        Chunks {
            left: self.rows(&buckets),
            store: Arc::clone(self),
            buckets,
            slab: 0,
            piece: 0,
            row: 0,
            encoded: Vec::new(),
        }
    }
}

/// Clones of the rows of some buckets, a few at a time.
pub struct Chunks<T> {
    store: Arc<Store<T>>,
    buckets: Range<usize>,
    left: u64,
    /// The place to go on from: a slab, a run or an extent of it, and a row of that run's segment.
    slab: usize,
    piece: usize,
    row: usize,
    encoded: Vec<u8>,
}

impl<T: Data> Chunks<T> {
    /// Adds the next chunk to `chunk`. False if nothing was left.
    pub(crate) fn read_into(&mut self, chunk: &mut Vec<T>) -> bool {
        let wanted = (CHUNK_BYTES as u64).div_ceil(self.store.bytes_per_row);
        self.read_some(wanted, chunk)
    }

    pub(crate) fn for_each_row(mut self, mut take: impl FnMut(T)) {
        let mut chunk = Vec::new();
        while self.read_into(&mut chunk) {
            for row in chunk.drain(..) {
                take(row);
            }
        }
    }

    pub(crate) fn all_rows(mut self) -> Vec<T> {
        let mut rows = Vec::new();
        self.read_some(u64::MAX, &mut rows);
        rows
    }

    fn read_some(&mut self, wanted: u64, chunk: &mut Vec<T>) -> bool {
        if self.left == 0 {
            return false;
        }
        task::stop_if_cancelled();
        let (start, before, mut spill_ns) = (Instant::now(), chunk.len(), 0);
        let enough = before + wanted.min(self.left) as usize;
        chunk.reserve(enough - before);
        while chunk.len() < enough {
            let pieces = match &self.store.slabs[self.slab].place {
                Place::Memory { rows, runs, edges, .. } => {
                    let edges_at = |bucket: usize| &edges[bucket * runs..][self.piece..*runs];
                    for (&from, &to) in edges_at(self.buckets.start).iter().zip(edges_at(self.buckets.end)) {
                        let segment = &rows[from as usize + self.row..to as usize];
                        let taken = segment.len().min(enough - chunk.len());
                        chunk.extend_from_slice(&segment[..taken]);
                        if taken < segment.len() {
                            self.row += taken;
                            break;
                        }
                        (self.piece, self.row) = (self.piece + 1, 0);
                    }
                    *runs
                }
                Place::Disk(extents) => {
                    let first_of = |bucket| extents.partition_point(|extent| (extent.bucket as usize) < bucket);
                    let extents = &extents[first_of(self.buckets.start)..first_of(self.buckets.end)];
                    if let Some(extent) = extents.get(self.piece) {
                        let start = Instant::now();
                        self.store.shelf.file().read(extent, &mut self.encoded, chunk);
                        (self.piece, spill_ns) = (self.piece + 1, spill_ns + nanos(start.elapsed()));
                    }
                    extents.len()
                }
            };
            if self.piece == pieces {
                (self.slab, self.piece) = (self.slab + 1, 0);
            }
        }
        let rows = (chunk.len() - before) as u64;
        self.left -= rows;
        task::add_records(rows);
        task::note_exchange(|exchange| {
            exchange.spill_ns += spill_ns;
            if self.store.shelf.purpose == Purpose::Shuffle {
                exchange.read_records += rows;
                exchange.read_bytes += rows * self.store.bytes_per_row;
                exchange.read_ns += nanos(start.elapsed());
            }
        });
        true
    }
}

impl<T: Data> Iterator for Chunks<T> {
    type Item = Vec<T>;

    fn next(&mut self) -> Option<Vec<T>> {
        let mut chunk = Vec::new();
        self.read_into(&mut chunk).then_some(chunk)
    }
}
