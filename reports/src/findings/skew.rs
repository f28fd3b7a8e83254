//! Some pieces of work outlast the rest, and CPUs idle until they end.

use super::{Case, Outcome};
use crate::stack::{Part, net_ns, typical_and_slowest};
use crate::units;

pub(super) fn check(case: &Case<'_, '_>) -> Outcome {
    case.idle(Part::Skew, case.stack.idle_as_wall(Part::Skew) + case.stack.skew_extra_ns, |idle| {
        let spreads = case.stages().filter_map(|stage| Some((stage.id, typical_and_slowest(stage)?)));
        let Some((stage, (typical_ns, slowest))) = spreads.max_by_key(|(_, (typical_ns, task))| (net_ns(task) - typical_ns) as u64) else {
            let fix = "Cut the work into smaller pieces (a smaller block or chunk size), and start the largest first.";
            let named = straggler(case).unwrap_or_default();
            return (format!("{idle} while some workers ran on after the others had finished.{named}"), fix.to_owned());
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

/// Names the thread that ran longest beside idle CPUs.
fn straggler(case: &Case<'_, '_>) -> Option<String> {
    let process = case.measured.typical_run()?.process.as_ref()?;
    let mut seen_alone = vec![0; process.threads.len()];
    for sample in process.samples.iter().filter(|sample| (sample.runnable.len() as f64) < case.measured.slots()) {
        sample.runnable.iter().for_each(|&thread| seen_alone.get_mut(thread).into_iter().for_each(|count| *count += 1));
    }
    let (thread, _) =
        process.threads.iter().zip(seen_alone).filter(|(thread, _)| !thread.main).max_by_key(|&(_, count)| count)?;
    let share = units::percent(thread.cpu_ns? as f64 / process.cpu_ns()? as f64);
    let kind = if thread.id == thread.process { "process" } else { "thread" };
    Some(format!(" One `{}` {kind} did {share} of all the work.", thread.name))
}
