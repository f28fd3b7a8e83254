//! The way that allocations take while a profile runs.

use super::{FULL, MODE, sampler};
use crate::heap::allocator::Chosen;
use crate::heap::meter::unobserved;
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::Ordering::Relaxed;

pub(in crate::heap) struct Profiled;

fn is_full() -> bool {
    MODE.load(Relaxed) == FULL
}

// SAFETY: each call goes on unchanged, to the chosen backend or to dhat. dhat passes it to the system
// allocator, and a full profile starts only if that is the chosen one. The sampler never touches a block.
unsafe impl GlobalAlloc for Profiled {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            if is_full() {
                unobserved(|| dhat::Alloc.alloc(layout))
            } else {
                sampler::allocated(Chosen.alloc(layout), layout.size())
            }
        }
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            if is_full() {
                unobserved(|| dhat::Alloc.alloc_zeroed(layout))
            } else {
                sampler::allocated(Chosen.alloc_zeroed(layout), layout.size())
            }
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if is_full() {
            // SAFETY: the caller's promise.
            return unobserved(|| unsafe { dhat::Alloc.realloc(block, layout, size) });
        }
        sampler::freeing(block);
        // SAFETY: the caller's promise.
        sampler::allocated(unsafe { Chosen.realloc(block, layout, size) }, size)
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_full() {
            // SAFETY: the caller's promise.
            return unobserved(|| unsafe { dhat::Alloc.dealloc(block, layout) });
        }
        sampler::freeing(block);
        // SAFETY: the caller's promise.
        unsafe { Chosen.dealloc(block, layout) }
    }
}
