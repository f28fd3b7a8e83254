//! Task attempts that failed and were run again.

use super::{Basis, Case, Found, Outcome};
use crate::stack::Part;
use crate::units;

pub(super) fn check(case: &Case<'_, '_>) -> Outcome {
    if !case.on_engine() {
        return Err("a command's attempts cannot be seen");
    }
    let lost_ns = case.stack.idle_as_wall(Part::Retries);
    Ok(case.matters(lost_ns).then(|| {
        let (failed, failed_ns) = case.stages().fold((0, 0), |sum, stage| (sum.0 + stage.tasks_failed, sum.1 + stage.failed_ns));
        let first = case.stages().flat_map(|stage| &stage.tasks).find_map(|task| Some((task.partition, task.error.as_deref()?)));
        let first = first.map(|(partition, error)| format!(" The first, in partition {partition}: {error}"));
        Found {
            lost_ns,
            basis: Basis::Estimated,
            evidence: format!("{} failed, after {} in all.{}", units::counted(failed, "attempt"), units::time(failed_ns as f64), first.unwrap_or_default()),
            fix: "Remove the cause of the failures, or handle it inside the task, where only the failed item is done again.".to_owned(),
        }
    }))
}
