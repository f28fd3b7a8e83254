//! Linux's system calls.

use super::procfs;
use crate::records::Usage;
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::prctl;
use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::time::ClockId;
use nix::unistd::{Pid, SysconfVar, setsid, sysconf};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

fn pid(process: u32) -> Pid {
    Pid::from_raw(process.cast_signed())
}

pub(crate) fn thread_cpu_ns() -> Option<u64> {
    Some(crate::nanos(ClockId::CLOCK_THREAD_CPUTIME_ID.now().ok()?.into()))
}

pub(crate) fn process_cpu_ns() -> Option<u64> {
    Some(crate::nanos(ClockId::CLOCK_PROCESS_CPUTIME_ID.now().ok()?.into()))
}

pub(crate) fn page_bytes() -> Option<u64> {
    sysconf(SysconfVar::PAGE_SIZE).ok()??.try_into().ok()
}

pub(crate) fn read_from_start(file: &File, buffer: &mut [u8]) -> Option<usize> {
    file.read_at(buffer, 0).ok()
}

/// Keeps the terminal's Ctrl-C from reaching `command`.
pub(crate) fn detach(command: &mut Command) {
    command.process_group(0);
}

/// Starts `command` on `cpus` (any, if empty), such that its orphans become our children.
#[allow(unsafe_code)]
pub(crate) fn spawn_tree(command: &mut Command, cpus: &[usize]) -> io::Result<Child> {
    prctl::set_child_subreaper(true)?;
    let mut mask = CpuSet::new();
    cpus.iter().try_for_each(|&cpu| mask.set(cpu))?;
    let mask = (!cpus.is_empty()).then_some(mask);
    // The hook also makes std use `fork`. After `vfork` the child's peak memory would start at ours.
    let before_exec = move || {
        // Without a terminal, a prompt fails at once. In a background group it would stop the job for good.
        setsid()?;
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        mask.iter().try_for_each(|mask| Ok(sched_setaffinity(pid(0), mask)?))
    };
    // SAFETY: between `fork` and `exec` the hook makes three system calls, and none allocates or locks.
    unsafe { command.pre_exec(before_exec) };
    let child = command.spawn()?;
    // Polling keeps files open for each thread. If this fails, it sees fewer threads and says so.
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
    Ok(child)
}

/// Calls `notify` when `child` exits, and leaves it unreaped so that its counters stay readable.
pub(crate) fn on_exit(child: &Child, notify: impl FnOnce() + Send + 'static) {
    let child = pid(child.id());
    std::thread::spawn(move || {
        while waitid(Id::Pid(child), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) == Err(Errno::EINTR) {}
        notify();
    });
}

/// Always false here, where `on_exit` tells.
pub(crate) fn exited_unannounced(_: &mut Child) -> bool {
    false
}

pub(crate) fn reap_if_ended(orphan: u32) {
    _ = waitpid(pid(orphan), Some(WaitPidFlag::WNOHANG));
}

/// Kills and reaps `child` and all its descendants, also those that left its process group.
pub(crate) fn end_tree(child: &mut Child) -> io::Result<ExitStatus> {
    _ = killpg(pid(child.id()), Signal::SIGKILL);
    _ = child.kill();
    let status = child.wait()?;
    // A descendant that became another user cannot be killed.
    let give_up = Instant::now() + Duration::from_secs(5);
    while Instant::now() < give_up {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(Errno::ECHILD) => break,
            Ok(WaitStatus::StillAlive) => {
                for orphan in procfs::children_of(std::process::id()) {
                    _ = kill(pid(orphan), Signal::SIGKILL);
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            _ => {}
        }
    }
    Ok(status)
}

pub(crate) fn describe_exit(status: ExitStatus) -> String {
    match status.signal().and_then(|signal| Signal::try_from(signal).ok()) {
        Some(signal) => format!("killed by {signal}"),
        None => status.to_string().replace(':', ""),
    }
}

/// The totals of all reaped descendants, and the peak memory of the largest.
pub(crate) fn usage_of_children() -> Option<(Usage, u64)> {
    let used = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    let usage = Usage {
        user_ns: used.user_time().num_nanoseconds().try_into().ok()?,
        sys_ns: used.system_time().num_nanoseconds().try_into().ok()?,
        voluntary_switches: used.voluntary_context_switches().try_into().ok()?,
        involuntary_switches: used.involuntary_context_switches().try_into().ok()?,
        minor_faults: used.minor_page_faults().try_into().ok()?,
        major_faults: used.major_page_faults().try_into().ok()?,
    };
    Some((usage, u64::try_from(used.max_rss()).ok()? * 1024))
}

#[allow(unsafe_code)]
pub(crate) fn prefer_huge_pages<T>(buffer: &mut [T]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let (start, bytes) = (buffer.as_mut_ptr().cast::<u8>(), size_of_val(buffer));
    let skipped = start.align_offset(HUGE_PAGE_BYTES);
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if whole > 0 {
        // SAFETY: the range lies within `buffer`, and this advice changes how it is backed, not what it holds.
        unsafe { libc::madvise(start.add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}
