//! The speed targets. Entrants take turns in random order, and a ratio is the median over the rounds.

use crate::contests::Contest;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use taskscope_reports::stats::Sample;
use taskscope_reports::units;

const TASKSCOPE: &str = env!("CARGO_BIN_EXE_taskscope");

pub fn print(contests: &[Contest], threads: usize) {
    println!(
        "\nTargets, on {threads} threads. Times are medians; a ratio is to the first line, with its 95% interval."
    );
    for contest in contests {
        let timed = |at: usize| {
            let start = Instant::now();
            (contest.entrants[at].run)(contest.size);
            start.elapsed().as_nanos() as f64
        };
        let names: Vec<&str> = contest.entrants.iter().map(|entrant| entrant.name).collect();
        side_by_side(&format!("{}, {}", contest.group, units::exact(contest.size)), &names, 9, timed);
    }
    counting(threads);
    for (title, arguments) in
        [("10M partitions", ["empty", "--partitions", "1e7"]), ("5G samples", ["pi", "--samples", "5e9"])]
    {
        let run = json_of(Command::new(TASKSCOPE).args(["run", "--json"]).args(arguments));
        let (real, peak) = (
            units::or_missing(run["real_ns"].as_f64(), units::time),
            units::or_missing(run["peak_rss_bytes"].as_f64(), units::bytes),
        );
        println!("\n{title}\n  {real} for the process, {peak} at its peak, answer {}", run["answer"]);
    }
    println!();
}

fn side_by_side(title: &str, names: &[&str], rounds: usize, time_ns: impl Fn(usize) -> f64) {
    let mut times = vec![Vec::new(); names.len()];
    let mut order: Vec<usize> = (0..names.len()).collect();
    for _ in 0..rounds {
        fastrand::shuffle(&mut order);
        order.iter().for_each(|&at| times[at].push(time_ns(at)));
    }
    println!("\n{title}");
    for (name, own) in names.iter().zip(&times) {
        let ratios = Sample::new(own.iter().zip(&times[0]).map(|(own, first)| own / first)).unwrap();
        let (time, (low, high)) =
            (units::time(Sample::new(own.iter().copied()).unwrap().median()), ratios.interval().unwrap());
        println!("  {name:<32}{time:>9}  {:>6.3}×  ({low:.3} to {high:.3})", ratios.median());
    }
}

fn json_of(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// A program has one allocator, so the uncounted side is another program.
fn counting(threads: usize) {
    let uncounted = example("uncounted");
    let churn = |program: &Path| {
        let mut command = Command::new(program);
        command.args(["run", "churn", "--json", "--samples", "5e6", "--partitions", &(8 * threads).to_string()]);
        json_of(&mut command)["job_ns"].as_f64().unwrap()
    };
    side_by_side("churn, 5M, system allocator", &["uncounted", "counted"], 41, |at| {
        churn([&uncounted, Path::new(TASKSCOPE)][at])
    });
}

fn example(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).args([
        "build",
        "--workspace",
        "--release",
        "--message-format=json",
        "--example",
        name,
    ]);
    let output = cargo.output().unwrap();
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
    let built = messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).last();
    built.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}
