//! Threads that sleep while CPUs are free.

use super::{Case, Outcome};
use crate::stack::Part;
use crate::units;

pub(super) fn check(case: &Case<'_, '_>) -> Outcome {
    case.idle(Part::Waiting, case.stack.idle_as_wall(Part::Waiting), |idle| {
        let sleeps = case.measured.median_of_process(|process| Some(process.usage?.voluntary_switches));
        let evidence = format!(
            "{idle} with threads asleep ({} sleeps), not queued: input and output, timers or locks.",
            units::or_missing(sleeps, units::count)
        );
        (evidence, "Remove or batch the waits, or overlap them with more threads and partitions than CPUs: a sleeping thread needs none.".to_owned())
    })
}
