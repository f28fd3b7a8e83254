//! Heap profiles by call site, in dhat's file format.

mod dhat_file;
#[allow(unsafe_code)]
mod route;
mod sampler;
mod sites;

pub(super) use route::Profiled;

use super::meter::unobserved;
use super::{Backend, follow_profile};
use crate::records::HeapSites;
use dhat_file::DhatFile;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};

const OFF: u8 = 0;
const FULL: u8 = 1;
const SAMPLED: u8 = 2;

static MODE: AtomicU8 = AtomicU8::new(OFF);
/// Held from before a profile starts until its file is written.
static TAKEN: AtomicBool = AtomicBool::new(false);

pub(super) fn is_running() -> bool {
    MODE.load(SeqCst) != OFF
}

/// A running profile. Dropping it writes the file, during a panic too; `process::exit` does not.
///
/// It needs [`Allocator`](super::Allocator) in the binary, and line tables for files and lines:
/// `debug = "line-tables-only"` in the release profile.
#[must_use = "the profile ends when this is dropped"]
pub struct HeapProfile {
    /// `None` once it is written.
    path: Option<PathBuf>,
    dhat: Option<dhat::Profiler>,
}

impl HeapProfile {
    /// Records every allocation with dhat, at some microseconds each. Needs the system allocator.
    pub fn full(path: impl AsRef<Path>) -> io::Result<Self> {
        if Backend::in_use().is_some_and(|backend| backend != Backend::System) {
            return Err(io::Error::other("a full heap profile needs the system allocator; take a sampled one"));
        }
        Self::start(path.as_ref(), FULL)
    }

    /// Records a random sample of the allocations, and estimates the totals from it.
    pub fn sampled(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::start(path.as_ref(), SAMPLED)
    }

    fn start(path: &Path, mode: u8) -> io::Result<Self> {
        if Backend::in_use().is_none() {
            return Err(io::Error::other(
                "a heap profile needs taskscope's allocator: `#[global_allocator] static HEAP: Allocator = Allocator;`",
            ));
        }
        if TAKEN.swap(true, SeqCst) {
            return Err(io::Error::other("a heap profile is already running; end it first"));
        }
        let path = crate::create_output(path)
            .and_then(|_| std::path::absolute(path))
            .inspect_err(|_| TAKEN.store(false, SeqCst))?;
        let dhat = unobserved(|| match mode {
            FULL => Some(dhat::Profiler::builder().file_name(&path).trim_backtraces(None).build()),
            _ => {
                sampler::start();
                None
            }
        });
        MODE.store(mode, SeqCst);
        follow_profile();
        Ok(Self { path: Some(path), dhat })
    }

    /// Writes the file, and returns the costliest call sites.
    pub fn finish(mut self) -> io::Result<HeapSites> {
        let sampled = self.dhat.is_none();
        Ok(sites::of(&self.write()?.unwrap_or_default(), sampled))
    }

    fn write(&mut self) -> io::Result<Option<DhatFile>> {
        let Some(path) = self.path.take() else { return Ok(None) };
        MODE.store(OFF, SeqCst);
        follow_profile();
        let file = match self.dhat.take() {
            // dhat only prints a failure to write, so its file is read back.
            Some(dhat) => {
                drop(dhat);
                DhatFile::read(&path)
            }
            None => Ok(sampler::stop()),
        };
        TAKEN.store(false, SeqCst);
        let written = file.and_then(|mut file| file.write(&path).map(|()| Some(file)));
        written.map_err(|reason| io::Error::new(reason.kind(), format!("cannot write {}: {reason}", path.display())))
    }
}

impl Drop for HeapProfile {
    fn drop(&mut self) {
        if let Err(reason) = self.write() {
            eprintln!("taskscope: {reason}");
        }
    }
}
