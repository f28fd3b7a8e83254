//! What each worker or thread did when, in a cell's median run.

use super::chart::{Axis, Chart, GREY, clipped, rows_height};
use crate::{Measured, units};
use taskscope_probes::records::{EngineRecord, ProcessRecord};

const MOST_LANES: usize = 24;
const MOST_TASKS: usize = 300;
const TASK_COLOURS: [u32; 2] = [0x3b7ddd, 0x7fb0f2];
const FAILED: u32 = 0xc22f3e;

struct Bar {
    lane: usize,
    start_ns: u64,
    end_ns: u64,
    colour: u32,
    tip: String,
}

struct Timeline {
    lanes: Vec<String>,
    bars: Vec<Bar>,
    end_ns: u64,
    note: String,
    legend: Vec<(u32, &'static str)>,
}

pub(super) fn chart(cell: &Measured<'_>) -> Option<Chart> {
    let run = cell.typical_run()?;
    let mut timeline = run.engine.as_ref().map(of_tasks).or_else(|| run.process.as_ref().map(of_threads))?;
    if timeline.lanes.len() > MOST_LANES {
        timeline.note += &format!(" {MOST_LANES} of {} lanes are drawn.", timeline.lanes.len());
        timeline.lanes.truncate(MOST_LANES);
        timeline.bars.retain(|bar| bar.lane < MOST_LANES);
    }
    let Timeline { lanes, bars, end_ns, note, legend } = Some(timeline).filter(|timeline| !timeline.bars.is_empty())?;
    let (x, height) = (Axis::linear(end_ns as f64, "time", units::time), rows_height(lanes.len()));
    let y = Axis::categories(lanes, "", MOST_LANES).downwards();
    let used: Vec<_> = legend.into_iter().filter(|(colour, _)| bars.iter().any(|bar| bar.colour == *colour)).collect();
    let chart = Chart::new(
        "Timeline".to_owned(),
        format!("The median run with {}. {note}", cell.cell.setting()),
        height,
        &x,
        &y,
        |frame| {
            bars.into_iter().try_for_each(|bar| {
                let corners = [
                    (bar.start_ns as f64, bar.lane as f64 + 0.12),
                    (bar.end_ns.min(end_ns) as f64, bar.lane as f64 + 0.88),
                ];
                frame.block(corners, bar.colour, Some(bar.tip))
            })
        },
    )?;
    Some(chart.with_legend(used.into_iter().map(|(colour, name)| (colour, name.to_owned()))))
}

fn of_tasks(engine: &EngineRecord) -> Timeline {
    let since_start = |ns: u64| ns.saturating_sub(engine.start_ns);
    let mut tasks: Vec<_> =
        engine.stages().flat_map(|stage| stage.tasks.iter().map(move |task| (stage, task))).collect();
    let all_tasks: u64 = engine.stages().map(|stage| stage.tasks_ok + stage.tasks_failed).sum();
    tasks.sort_by_key(|(_, task)| (task.error.is_none(), std::cmp::Reverse(task.duration_ns)));
    tasks.truncate(MOST_TASKS);
    tasks.sort_by_key(|(_, task)| (task.worker, task.start_ns));

    let (mut bars, mut note) = (Vec::new(), "Gaps are idle workers.".to_owned());
    if all_tasks > tasks.len() as u64 {
        note += &format!(" The failed and the longest of {} tasks are drawn.", units::count(all_tasks as f64));
        let mut stays: Vec<_> =
            engine.stages().flat_map(|stage| stage.workers.iter().map(move |stay| (stage.id, stay))).collect();
        stays.sort_by_key(|(_, stay)| std::cmp::Reverse(stay.end_ns - stay.start_ns));
        bars.extend(stays.into_iter().take(MOST_TASKS).map(|(stage, stay)| Bar {
            lane: stay.worker as usize,
            start_ns: since_start(stay.start_ns),
            end_ns: since_start(stay.end_ns),
            colour: GREY,
            tip: format!(
                "stage {stage}: {} in {}",
                units::counted(stay.tasks, "task"),
                units::time((stay.end_ns - stay.start_ns) as f64)
            ),
        }));
    }
    bars.extend(tasks.into_iter().enumerate().map(|(at, (stage, task))| {
        let cpu = task.cpu_ns.map(|ns| format!(", {} on a CPU", units::time(ns as f64))).unwrap_or_default();
        let error = task.error.as_deref().map(|error| format!("\n{}", clipped(error, 120))).unwrap_or_default();
        Bar {
            lane: task.worker as usize,
            start_ns: since_start(task.start_ns),
            end_ns: since_start(task.start_ns + task.duration_ns),
            colour: if task.error.is_some() { FAILED } else { TASK_COLOURS[at % 2] },
            tip: format!(
                "stage {}, partition {}\n{}{cpu}{error}",
                stage.id,
                task.partition,
                units::time(task.duration_ns as f64)
            ),
        }
    }));
    let lanes = (0..engine.workers).map(|worker| format!("worker {worker}")).collect();
    Timeline {
        lanes,
        bars,
        end_ns: engine.job_ns,
        note,
        legend: vec![(TASK_COLOURS[0], "task"), (FAILED, "failed attempt"), (GREY, "shorter tasks")],
    }
}

fn of_threads(process: &ProcessRecord) -> Timeline {
    let mut threads: Vec<_> = process.threads.iter().enumerate().collect();
    threads.sort_by_key(|(_, thread)| std::cmp::Reverse(thread.cpu_ns));
    let shown = threads.len().min(MOST_LANES);
    threads[..shown].sort_by_key(|&(index, _)| index);
    let mut bars = Vec::new();
    for (lane, &(index, thread)) in threads[..shown].iter().enumerate() {
        let tip =
            format!("{} ({})\n{} on a CPU in all", thread.name, thread.id, units::counter(thread.cpu_ns, units::time));
        let mut at = 0;
        for stretch in
            process.samples.chunk_by(|left, right| left.runnable.contains(&index) == right.runnable.contains(&index))
        {
            let (start_ns, end_ns) = (process.sample_edge_ns(at), process.sample_edge_ns(at + stretch.len()));
            at += stretch.len();
            bars.extend(stretch[0].runnable.contains(&index).then(|| Bar {
                lane,
                start_ns,
                end_ns,
                colour: TASK_COLOURS[0],
                tip: tip.clone(),
            }));
        }
    }
    let lanes = threads
        .iter()
        .map(|(_, thread)| clipped(&thread.name, 12) + if thread.main { " (main)" } else { "" })
        .collect();
    let note = format!("From {} of its threads.", units::counted(process.samples.len(), "poll"));
    Timeline { lanes, bars, end_ns: process.real_ns, note, legend: vec![(TASK_COLOURS[0], "running or ready to run")] }
}
