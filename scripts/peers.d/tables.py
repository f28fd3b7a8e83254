"""Runs each entrant in a process of its own, one after another, and prints Markdown tables."""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
THREADS = len(os.sched_getaffinity(0))
# A workload, its rows or lines, and its keys.
USUAL = [
    ("reduce-by-key", 50_000_000, 1000),
    ("reduce-by-key", 50_000_000, 10_000_000),
    ("sort", 20_000_000, 0),
    ("join", 20_000_000, 2_000_000),
    ("wordcount", 3_200_000, 0),
    ("csv-profile", 4_600_000, 0),
]


@dataclass
class Case:
    workload: str
    rows: int
    keys: int
    settings: tuple[str, ...] = ()

    def __str__(self) -> str:
        keys = [f"{self.keys:,} keys"] if self.keys else []
        return ", ".join(
            [self.workload, f"{self.rows:,} rows", *keys, *(setting.split("=")[1] for setting in self.settings)]
        )

    def arguments(self, runs: int) -> list[str]:
        settings = [*self.settings, *([f"keys={self.keys}"] if self.keys else [])]
        if self.workload in ("wordcount", "csv-profile"):
            path = Path(sys.argv[2]) / f"{self.workload}-{self.rows}"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                subprocess.run([sys.executable, HERE / "inputs.py", self.workload, str(self.rows), path], check=True)
            # No entrant should be the one to fetch it from disk.
            subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
            settings.append(f"input={path}")
        return [self.workload, str(self.rows), str(runs), *settings]


@dataclass
class Timing:
    cold: float
    warm: float
    peak_mb: float
    answer: Any

    def __str__(self) -> str:
        return f"{time(self.warm)} ({time(self.cold)}, {self.peak_mb:.0f} MB)"


def time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.01 else f"{seconds * 1e6:.0f} µs"


def measure(command: list[str], case: Case, runs: int, *settings: str) -> Timing | None:
    """`None` if it was killed, as for lack of memory."""
    arguments = [*command, *case.arguments(runs), *settings]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=errors, cwd=folder)
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
        if os.WIFSIGNALED(status):
            return None
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(arguments)} failed:\n{errors.read().decode()[-3000:]}")
    result = json.loads(output.splitlines()[-1])
    return Timing(
        result["seconds"][0], statistics.median(result["seconds"][1:]), usage.ru_maxrss / 1024, result["answer"]
    )


def agree(left: Any, right: Any) -> bool:
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(agree(left[key], right[key]) for key in left)
    return math.isclose(left, right, rel_tol=1e-9) if float in (type(left), type(right)) else bool(left == right)


def ours(case: Case, runs: int, *settings: str) -> Timing:
    return measure([os.path.abspath(sys.argv[1]), "engine"], case, runs, *settings) or sys.exit(
        f"the engine was killed on {case}"
    )


def peer(name: str, case: Case, runs: int, expected: Timing) -> Timing | None:
    """Polars counts with the faster of its two engines."""
    if name == "rayon":
        timings = [measure([os.path.abspath(sys.argv[1]), name], case, runs)] if case.workload != "csv-profile" else []
    elif name == "Spark":
        timings = [spark(case, runs)]
    else:
        engines = ["engine=streaming", "engine=in-memory"] if name == "Polars" else ["engine=own"]
        timings = [
            measure([sys.executable, str(HERE.resolve() / "frames.py"), name.lower()], case, runs, engine)
            for engine in engines
        ]
    finished = [timing for timing in timings if timing]
    for timing in finished:
        if not agree(expected.answer, timing.answer):
            sys.exit(f"{case}: the engine says {expected.answer}, but {name} says {timing.answer}")
    return min(finished, key=lambda timing: timing.warm, default=None)


def spark(case: Case, runs: int) -> Timing | None:
    home = next(Path(sys.prefix).glob("lib/*/site-packages/pyspark"))
    os.environ |= {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [
                "javac",
                "-proc:none",
                "-Xlint:all,-path,-classfile",
                "-Werror",
                "-cp",
                f"{home}/jars/*",
                "-d",
                f"{folder}/classes",
                HERE / "SparkEntrant.java",
            ],
            check=True,
        )
        subprocess.run(["jar", "cf", f"{folder}/peer.jar", "-C", f"{folder}/classes", "."], check=True)
        options = [
            "--master",
            f"local[{THREADS}]",
            "--driver-memory",
            "12g",
            "--driver-java-options",
            "-XX:+UseParallelGC",
            "--conf",
            "spark.ui.enabled=false",
        ]
        return measure(
            [f"{home}/bin/spark-submit", *options, "--class", "SparkEntrant", f"{folder}/peer.jar", "spark"], case, runs
        )


def table(cases: list[Case], peers: list[str], runs: int) -> None:
    print(
        f"| Work | taskscope | {' | '.join(peers)} | Fastest peer ÷ taskscope, warm (cold) |\n{'|---' * (len(peers) + 3)}|"
    )
    ratios = []
    for case in cases:
        own = ours(case, runs)
        theirs = [peer(name, case, runs, own) for name in peers]
        ratios.append(min(timing.warm for timing in theirs if timing) / own.warm)
        cold = min(timing.cold for timing in theirs if timing) / own.cold
        print(
            f"| {case} | {own} | {' | '.join(str(timing or 'n/a') for timing in theirs)} | {ratios[-1]:.2f}× ({cold:.2f}×) |",
            flush=True,
        )
    print(f"\nGeometric mean, warm: {statistics.geometric_mean(ratios):.2f}×.\n")


def budget(cases: list[Case]) -> None:
    print(
        "| Work | In memory | Budget | With that budget | Peak ÷ budget | Time ÷ in memory |\n|---|---|---|---|---|---|"
    )
    for case in cases:
        free = ours(case, 4)
        megabytes = round(free.peak_mb / 5)
        tight = ours(case, 4, f"spark.driver.memory={megabytes}m")
        if not agree(free.answer, tight.answer):
            sys.exit(f"{case}: {free.answer} in memory, but {tight.answer} when spilling")
        print(
            f"| {case} | {free} | {megabytes} MB | {tight} | {tight.peak_mb / megabytes:.2f}× | {tight.warm / free.warm:.2f}× |",
            flush=True,
        )
    print()


def main() -> None:
    usual, native = [Case(*case) for case in USUAL], ["rayon", "Polars", "DuckDB"]
    variants = ["distribution=zipf", "distribution=sorted", "key=string"]
    tables = {
        "usual": lambda: table(usual, native, 6),
        "spark": lambda: table(usual, ["Spark"], 2),
        "keys": lambda: table([Case(*case, (variant,)) for case in USUAL[1:4] for variant in variants], native, 3),
        "large": lambda: table(
            [Case(name, 10 * rows, keys * (10 if keys > 1000 else 1)) for name, rows, keys in USUAL], native, 2
        ),
        "small": lambda: table([Case(name, 1000, min(keys, 100)) for name, _, keys in USUAL[1:]], native[1:], 300),
        "budget": lambda: budget(usual[1:4]),
    }
    print(f"On {THREADS} threads. Each entry is the warm median, then the first run and the process's peak memory.\n")
    for name in sys.argv[3:] or tables:
        tables[name]()


if __name__ == "__main__":
    main()
