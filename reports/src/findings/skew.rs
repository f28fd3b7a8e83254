//! Some pieces of work outlast the rest, and CPUs idle until they end.

use super::{Case, Outcome};
use crate::stack::{Part, net_ns, typical_and_slowest};
use crate::units;

pub(super) fn check(case: &Case<'_, '_>) -> Outcome {
    case.idle(Part::Skew, case.stack.idle_as_wall(Part::Skew) + case.stack.skew_extra_ns, |idle| {
        let spreads = case.stages().filter_map(|stage| Some((stage.id, typical_and_slowest(stage)?)));
        let Some((stage, (typical_ns, slowest))) = spreads.max_by_key(|(_, (typical_ns, task))| (net_ns(task) - typical_ns) as u64) else {
            let fix = "Cut the work into smaller pieces (a smaller block or chunk size), and start the largest first.";
            return (format!("{idle} while some workers ran on after the others had finished."), fix.to_owned());
        };
        let evidence = format!(
            "{idle} waiting for the slowest tasks. Partition {} of stage {stage} took {}, against {} for the median of the others.",
            slowest.partition,
            units::time(net_ns(slowest)),
            units::time(typical_ns),
        );
        (evidence, format!("Split the work of partition {}, or spread the costly items over all partitions.", slowest.partition))
    })
}
