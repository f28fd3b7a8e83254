//! The allocator itself: it counts a call and passes it on unchanged.

use super::meter::{METERS, Meter, Meters};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::CStr;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Names the [`Backend`] that [`Allocator`] uses. It is read once, at the first allocation.
pub const ALLOCATOR_VARIABLE: &str = match VARIABLE.to_str() {
    Ok(name) => name,
    Err(_) => unreachable!(),
};
const VARIABLE: &CStr = c"TASKSCOPE_ALLOCATOR";

/// Counts allocations for task and stage records. Install it in a binary or a bench:
///
/// ```
/// #[global_allocator]
/// static HEAP: taskscope_probes::heap::Allocator = taskscope_probes::heap::Allocator;
/// # fn main() {}
/// ```
pub struct Allocator;

/// What serves the allocations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The C library's allocator, which Rust programs have by default.
    System = 1,
    /// mimalloc.
    #[cfg(feature = "mimalloc")]
    Mimalloc,
}

/// A `Backend`, or 0 before the first allocation. It is set once.
static CHOSEN: AtomicU8 = AtomicU8::new(0);

impl Backend {
    /// Those in this build.
    pub const ALL: &[Self] = &[
        Self::System,
        #[cfg(feature = "mimalloc")]
        Self::Mimalloc,
    ];

    /// Its name in [`ALLOCATOR_VARIABLE`].
    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            #[cfg(feature = "mimalloc")]
            Self::Mimalloc => "mimalloc",
        }
    }

    /// The one in use, or `None` if [`Allocator`] is not this program's allocator.
    #[inline(always)]
    pub fn in_use() -> Option<Self> {
        let chosen = CHOSEN.load(Relaxed);
        Self::ALL.iter().copied().find(|&backend| backend as u8 == chosen)
    }

    #[cold]
    fn choose() -> Self {
        // SAFETY: the name ends in NUL. The result is null or a C string that stays valid until the
        // environment changes, which `set_var` forbids while other threads run; it is not kept.
        let name = unsafe { libc::getenv(VARIABLE.as_ptr()).as_ref().map(|first| CStr::from_ptr(first)) };
        let named = Self::ALL.iter().find(|backend| name.map(CStr::to_bytes) == Some(backend.name().as_bytes()));
        _ = CHOSEN.compare_exchange(0, *named.unwrap_or(&Self::System) as u8, Relaxed, Relaxed);
        Self::in_use().unwrap_or(Self::System)
    }
}

/// One call to an allocator, as a value, so that counting, timing and choosing are written once.
#[derive(Clone, Copy)]
enum Call {
    Alloc(Layout),
    AllocZeroed(Layout),
    Realloc(*mut u8, Layout, usize),
    Dealloc(*mut u8, Layout),
}

impl Call {
    /// # Safety
    /// The arguments meet the contract of the `GlobalAlloc` method, for blocks of `allocator`.
    #[inline(always)]
    unsafe fn on(self, allocator: &impl GlobalAlloc) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Alloc(layout) => allocator.alloc(layout),
                Self::AllocZeroed(layout) => allocator.alloc_zeroed(layout),
                Self::Realloc(block, layout, size) => allocator.realloc(block, layout, size),
                Self::Dealloc(block, layout) => {
                    allocator.dealloc(block, layout);
                    std::ptr::null_mut()
                }
            }
        }
    }

    /// # Safety
    /// As for [`Call::on`], and `backend` is the chosen one.
    #[inline(always)]
    unsafe fn through(self, backend: Backend) -> *mut u8 {
        // SAFETY: the choice never changes, so each block returns to the backend that it came from.
        unsafe {
            match backend {
                Backend::System => self.on(&System),
                #[cfg(feature = "mimalloc")]
                Backend::Mimalloc => self.on(&mimalloc::MiMalloc),
            }
        }
    }

    #[inline(always)]
    fn meter(self, meters: &Meters) -> &Meter {
        if matches!(self, Self::Dealloc(..)) { &meters.frees } else { &meters.allocations }
    }

    /// # Safety
    /// As for [`Call::on`].
    #[inline(always)]
    unsafe fn counted(self) -> *mut u8 {
        let due = METERS.with(|meters| {
            let add_bytes = |size: usize| meters.bytes.set(meters.bytes.get().wrapping_add(size as u64));
            match self {
                Self::Alloc(layout) | Self::AllocZeroed(layout) => add_bytes(layout.size()),
                Self::Realloc(_, _, size) => {
                    add_bytes(size);
                    meters.reallocations.set(meters.reallocations.get() + 1);
                }
                Self::Dealloc(..) => {}
            }
            self.meter(meters).tick()
        });
        match Backend::in_use() {
            // SAFETY: the caller's promise.
            Some(backend) if !due => unsafe { self.through(backend) },
            // SAFETY: the same.
            _ => rarely(move || unsafe { self.timed() }),
        }
    }

    /// A thread's first call is always due, so the backend is chosen here.
    ///
    /// # Safety
    /// As for [`Call::on`].
    #[inline(always)]
    unsafe fn timed(self) -> *mut u8 {
        let backend = Backend::in_use().unwrap_or_else(Backend::choose);
        // SAFETY: the caller's promise.
        METERS.with(|meters| self.meter(meters).time(meters, || unsafe { self.through(backend) }))
    }
}

#[cold]
#[inline(never)]
fn rarely<T>(call: impl FnOnce() -> T) -> T {
    call()
}

// SAFETY: every call reaches one and the same sound allocator with its arguments unchanged, and the
// counting around it neither allocates nor unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { Call::Alloc(layout).counted() }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { Call::AllocZeroed(layout).counted() }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { Call::Realloc(block, layout, size).counted() }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { Call::Dealloc(block, layout).counted() };
    }
}
