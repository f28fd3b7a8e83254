//! What taskscope observes, and the records that its other crates share.
//!
//! A counter that the platform lacks is `None`, never zero.

mod conf;
pub mod counters;
pub mod cpus;
pub mod heap;
pub mod machine;
mod platform;
pub mod process;
pub mod records;
pub mod redact;

pub use conf::{Conf, ConfError};

/// A duration in the unit of every record. Saturates after 584 years.
#[inline]
pub fn nanos(duration: std::time::Duration) -> u64 {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos().into())
}

/// The wall clock, in nanoseconds since 1970.
pub fn unix_nanos() -> u64 {
    nanos(std::time::UNIX_EPOCH.elapsed().unwrap_or_default())
}
