//! The engine against answers recorded from Apache Spark 4.3.0.

use serde_json::{Value, json};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use taskscope_engine::{Conf, Context, Dataset, Error, Plan, TaskContext};
use taskscope_probes::cpus::Cpus;

fn recorded(section: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("spark/semantics.json")).unwrap()[section].take()
}

fn cases(section: &str) -> Vec<Value> {
    let cases = recorded(section).as_array().unwrap().clone();
    assert!(!cases.is_empty());
    cases
}

fn on(master: &str) -> Result<Context, Error> {
    Context::new(Conf::new().set("spark.master", master))
}

fn assert_glom(dataset: Dataset<impl Plan<Item = i64>>, case: &Value) {
    match dataset.map_partitions(|items| [items.collect::<Vec<_>>()]).collect() {
        Ok(parts) => assert_eq!(json!(parts), case["glom"], "{case}"),
        Err(error) => assert!(case["glom"]["error"].is_string(), "{case}: {error}"),
    }
}

fn numbers<const N: usize>(case: &Value, names: [&str; N]) -> [i64; N] {
    names.map(|name| case[name].as_i64().unwrap())
}

#[test]
fn masters_mean_what_they_mean_to_spark() {
    for row in include_str!("spark/masters.tsv").lines().skip(1) {
        let [master, threads, failures] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let master: String = serde_json::from_str(master).unwrap();
        let found = on(&master).ok().map(|context| (context.workers(), context.max_task_failures()));
        let threads = threads
            .parse()
            .ok()
            .map(|threads| if master.contains('*') { Cpus::detect().usable_threads() } else { threads });
        assert_eq!(found, threads.zip(failures.parse().ok()), "{master:?}");
    }
}

#[test]
fn collections_and_ranges_are_sliced_as_in_spark() {
    let context = on("local[2]").unwrap();
    for case in cases("parallelize") {
        let [n, slices] = numbers(&case, ["n", "slices"]);
        assert_glom(context.parallelize(0..n, slices as usize), &case);
        assert_glom(context.range(0..n, slices as usize), &case);
    }
    for case in cases("range") {
        let [start, end, step, slices] = numbers(&case, ["start", "end", "step", "slices"]);
        assert_glom(context.range_step(start, end, step, slices as usize), &case);
    }
    for case in cases("range_large") {
        let [start, end, slices] = numbers(&case, ["start", "end", "slices"]);
        let firsts = context.range(start..end, slices as usize).map_partitions(|items| items.take(1)).collect();
        assert_eq!(json!(firsts.unwrap()), case["first_of_each_partition"]);
    }
}

#[test]
fn actions_run_the_jobs_and_tasks_that_spark_runs() {
    type Program = fn(&Context) -> bool;
    let programs: [(&str, Program); 4] = [
        ("pi: p(10).map.reduce", |context| context.parallelize(0..100, 10).map(|n| n).reduce(i32::max) == Ok(99)),
        ("p(10).take(1)", |context| context.parallelize(0..100, 10).take(1) == Ok(vec![0])),
        ("p(10).take(25)", |context| context.parallelize(0..100, 10).take(25) == Ok((0..25).collect())),
        ("parallelize(empty, 3).count", |context| context.parallelize(0..0, 3).count() == Ok(0)),
    ];
    for (name, program) in programs {
        let case = cases("stages").into_iter().find(|case| case["program"] == name).unwrap();
        let context = on("local[2]").unwrap();
        assert!(program(&context), "{name}");
        let jobs = context.jobs();
        let tasks: Vec<u64> = jobs.iter().flat_map(|job| &job.stages).map(|stage| stage.tasks_ok).collect();
        assert_eq!((&json!(jobs.len()), &json!(tasks)), (&case["jobs"], &case["tasks_per_stage"]), "{name}");
    }
}

#[test]
fn empty_datasets_fold_and_reduce_as_in_spark() {
    let (context, spark) = (on("local[2]").unwrap(), recorded("empty"));
    let empty = context.parallelize(0..0, 3);
    let message = spark["parallelize(empty, 3).reduce(+)"]["message"].as_str().unwrap();
    assert!(empty.reduce(|a, b| a + b).unwrap_err().to_string().contains(message));
    assert_eq!(empty.fold(1, |a, b| a + b).unwrap(), spark["parallelize(empty, 3).fold(1)(+)"]);
    assert_eq!(context.parallelize(0..3, 8).reduce(|a, b| a + b).unwrap(), spark["parallelize(0..2, 8).reduce(+)"]);
}

#[test]
fn default_parallelism_is_sparks() {
    for case in cases("defaults") {
        assert_eq!(on(case["master"].as_str().unwrap()).unwrap().default_parallelism(), case["defaultParallelism"]);
    }
    assert_eq!(Context::new(Conf::new().set("spark.default.parallelism", 6)).unwrap().default_parallelism(), 6);
}

#[test]
fn tasks_get_as_many_attempts_as_in_spark() {
    for case in cases("task_attempts") {
        let mut conf = Conf::new().set("spark.master", case["master"].as_str().unwrap());
        if let Some(failures) = case["spark.task.maxFailures"].as_str() {
            conf = conf.set("spark.task.maxFailures", failures);
        }
        let (attempts, always) = (AtomicU32::new(0), case["task_fails"] == "always");
        let result = Context::new(conf).unwrap().range(0..1, 1).for_each(|_| {
            attempts.fetch_add(1, Relaxed);
            assert!(!always && TaskContext::current().unwrap().attempt >= 2, "planted");
        });
        assert_eq!(
            (&json!(attempts.into_inner()), &json!(result.is_ok())),
            (&case["attempts"], &case["job_succeeded"]),
            "{case}"
        );
    }
}
