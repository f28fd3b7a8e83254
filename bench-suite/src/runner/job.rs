//! The process that runs one cell of a workload and returns its records through a file.

use crate::workload::{self, Workload};
use crate::workloads::pi;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use taskscope_engine::{Conf, Context};
use taskscope_probes::counters::Counters;
use taskscope_probes::heap::{Backend, Tally};
use taskscope_probes::records::{EngineRecord, Status};
use taskscope_reports::results::Cell;

pub(super) const VARIABLE: &str = "TASKSCOPE_JOB";
/// Fewer tasks than this cannot lose a millisecond to dispatch.
const MANY_TASKS: u64 = 10_000;

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub cell: Cell,
    pub conf: BTreeMap<String, String>,
    pub reply: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub record: EngineRecord,
    pub problem: Option<(Status, String)>,
}

pub(super) fn serve(order: &str, workloads: &[Workload]) -> Result<ExitCode> {
    let order: Order = serde_json::from_str(order)?;
    let workload = workload::find(workloads, &order.cell.workload)?;
    let args = workload.args_of(&order.cell);
    // Every run's records are stored, so each stage keeps fewer tasks; and the diagnosis needs all jobs.
    let defaults = Conf::new().set("spark.ui.retainedTasks", 1000).set("spark.ui.retainedJobs", 20_000);
    let context = Context::new(order.conf.into_iter().fold(defaults, |conf, (key, value)| conf.set(key, value)))?;

    let before = (Counters::of_process(), Counters::of_thread(), Tally::now());
    let start_ns = context.elapsed_ns();
    let answer = workload.run(&context, &args);
    let job_ns = context.elapsed_ns() - start_ns;
    let (driver_heap, driver) = (Tally::now().since(before.2), Counters::of_thread().since(before.1));
    let process = Counters::of_process().since(before.0);

    let mut record = EngineRecord {
        start_ns,
        job_ns,
        workers: context.workers(),
        cpu_ns: process.cpu_ns,
        driver_cpu_ns: driver.cpu_ns,
        runqueue_wait_ns: process.runqueue_wait_ns,
        environment: environment(&context),
        jobs: context.jobs().into_iter().map(Arc::unwrap_or_clone).collect(),
        jobs_left_out: context.jobs_left_out(),
        ..Default::default()
    };
    let in_tasks = record.stages().filter_map(|stage| stage.heap);
    record.heap = (Backend::in_use().is_some() && record.jobs_left_out == 0)
        .then(|| in_tasks.fold(driver_heap, |sum, heap| sum + heap));
    if record.stages().map(|stage| stage.tasks_ok).sum::<u64>() >= MANY_TASKS {
        record.dispatch_ns = dispatch_ns(&context);
    }
    let problem = match &answer {
        Ok(answer) if workload.accepts(&args, answer) => None,
        Ok(answer) => Some((Status::WrongAnswer, format!("the answer {answer} fails the workload's check"))),
        Err(error) => Some((Status::Failed, format!("{error:#}"))),
    };
    record.answer = answer.ok();
    let code = if problem.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    std::fs::write(order.reply, serde_json::to_vec(&Reply { record, problem })?)?;
    Ok(code)
}

fn environment(context: &Context) -> BTreeMap<String, String> {
    let facts = [
        ("allocator", Backend::in_use().map_or("the binary's own, not counted", Backend::name).to_owned()),
        ("build", if cfg!(debug_assertions) { "debug" } else { "release" }.to_owned()),
        ("vectors", pi::vectors()),
    ];
    context.conf().redacted().into_iter().chain(facts.map(|(name, value)| (name.to_owned(), value))).collect()
}

/// The CPU time of one empty task on this context.
fn dispatch_ns(context: &Context) -> Option<f64> {
    let tasks = 5 * MANY_TASKS;
    context.range(0..tasks, tasks as usize).count().ok()?;
    Some(context.last_job()?.stages.first()?.cpu_ns()? as f64 / tasks as f64)
}
