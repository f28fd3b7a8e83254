"""Polars and DuckDB as entrants: `frames.py polars|duckdb WORKLOAD SAMPLES RUNS [NAME=VALUE]...`.

Keyed workloads get their columns ready made, and a sort's checksum is taken after the clock stops.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

Answer = dict[str, Any]
# The timed part returns what finishes the answer.
Job = Callable[[], Callable[[], Answer]]
THREADS = len(os.sched_getaffinity(0))
NUMBERS = {
    "negative": "count(*) FILTER ({0} < 0)",
    "min": "min({0})",
    "max": "max({0})",
    "mean": "avg({0})",
    "stddev": "stddev({0})",
}


def key_sql(rows: int, params: dict[str, str]) -> str:
    """The key of row `i`, as in the workloads' `keys.rs`."""
    count, scattered = int(params.get("keys", 2**32 - 1)), "(i * 2654435761 % 4294967296)"
    first = f"(1::BIGINT << ({scattered} % {max(1, min(26, count.bit_length() - 1))}))"
    return {
        "scattered": scattered if count == 2**32 - 1 else f"{scattered} % {count}",
        "sorted": f"i // {-(-rows // count)}",
        "zipf": f"{first} - 1 + (({scattered} >> 6) & ({first} - 1))",
    }[params.get("distribution", "scattered")]


def with_duckdb(workload: str, rows: int, params: dict[str, str]) -> Job:
    import duckdb

    db = duckdb.connect(config={"threads": THREADS})
    db.execute("SET enable_progress_bar = false")

    def one_row(sql: str, *names: str) -> Callable[[], Answer]:
        row = db.execute(sql).fetchall()[0]
        return lambda: dict(zip(names, row))

    if workload == "wordcount":
        lines = f"read_csv('{params['input']}', columns = {{line: VARCHAR}}, delim = '\1', header = false, quote = '', auto_detect = false)"
        counts = (
            f"SELECT count(*) AS n FROM (SELECT unnest(string_split(line, ' ')) AS word FROM {lines}) GROUP BY word"
        )
        return lambda: one_row(f"SELECT sum(n), count(*) FROM ({counts})", "words", "distinct")
    if workload == "csv-profile":
        source = f"read_csv('{params['input']}')"
        figures = {
            (name, figure): sql.format(name)
            for name, kind, *_ in db.execute(f"DESCRIBE FROM {source}").fetchall()
            for figure, sql in (
                {"distinct": "count(DISTINCT {0})", "empty": "count(*) - count({0})"}
                | ({} if kind == "VARCHAR" else NUMBERS)
            ).items()
        }

        def profile() -> Callable[[], Answer]:
            row = db.execute(f"SELECT count(*), {', '.join(figures.values())} FROM {source}").fetchall()[0]
            return lambda: nested(row[0], dict(zip(figures, row[1:])))

        return profile

    is_text = params.get("key") == "string"
    key = "printf('k%010d', n)" if is_text else "n"
    db.execute(
        f"CREATE TABLE l AS SELECT {key} AS k, i FROM (SELECT {key_sql(rows, params)} AS n, i FROM range({rows}) t(i))"
    )
    if workload == "reduce-by-key":
        return lambda: one_row("SELECT count(*), sum(s) FROM (SELECT sum(i) AS s FROM l GROUP BY k)", "keys", "sum")
    if workload == "join":
        db.execute(
            f"CREATE TABLE r AS SELECT {key} AS k, j FROM (SELECT j * 7919 % {params['keys']} AS n, j FROM range({params['keys']}) t(j))"
        )
        return lambda: one_row("SELECT count(*), sum(i + j) FROM l JOIN r USING (k)", "rows", "sum")

    def sort() -> Callable[[], Answer]:
        db.execute("CREATE OR REPLACE TABLE s AS FROM l ORDER BY k")
        number = "k[2:]::BIGINT" if is_text else "k"
        return lambda: one_row(f"SELECT count(*), sum((rowid + 1) * {number}) % {2**53} FROM s", "rows", "checksum")()

    return sort


def with_polars(workload: str, rows: int, params: dict[str, str]) -> Job:
    import polars as pl

    def one_row(query: pl.LazyFrame) -> Callable[[], Answer]:
        row = query.collect(engine="streaming" if params["engine"] == "streaming" else "in-memory").row(0, named=True)
        return lambda: row

    if workload == "wordcount":
        lines = pl.scan_csv(
            params["input"], separator="\1", has_header=False, quote_char=None, schema={"line": pl.String}
        )
        counts = lines.select(pl.col("line").str.split(" ").explode()).group_by("line").len()
        return lambda: one_row(counts.select(words=pl.col("len").cast(pl.Int64).sum(), distinct=pl.len()))
    if workload == "csv-profile":
        table = pl.scan_csv(params["input"])
        figures: dict[tuple[str, str], pl.Expr] = {}
        for name, kind in table.collect_schema().items():
            c = pl.col(name)
            numbers = {"negative": (c < 0).sum(), "min": c.min(), "max": c.max(), "mean": c.mean(), "stddev": c.std()}
            own = {"distinct": c.drop_nulls().n_unique(), "empty": c.null_count()} | (
                numbers if kind.is_numeric() else {}
            )
            figures |= {(name, figure): expression.alias(f"{name} {figure}") for figure, expression in own.items()}

        def profile() -> Callable[[], Answer]:
            row = list(one_row(table.select(pl.len(), *figures.values()))().values())
            return lambda: nested(row[0], dict(zip(figures, row[1:])))

        return profile

    is_text, count = params.get("key") == "string", int(params.get("keys", 2**32 - 1))

    def keyed(length: int, index: str, key: pl.Expr) -> pl.LazyFrame:
        key = "k" + key.cast(pl.String).str.zfill(10) if is_text else key
        return pl.select(pl.int_range(length).alias(index)).lazy().with_columns(k=key).collect().lazy()

    scattered = pl.col("i") * 2654435761 % 2**32
    first = pl.lit(2, pl.Int64).pow(scattered % max(1, min(26, count.bit_length() - 1)))
    keys = {
        "scattered": scattered if count == 2**32 - 1 else scattered % count,
        "sorted": pl.col("i") // -(-rows // count),
        "zipf": first - 1 + scattered // 64 % first,
    }
    left = keyed(rows, "i", keys[params.get("distribution", "scattered")])
    if workload == "reduce-by-key":
        return lambda: one_row(left.group_by("k").agg(pl.col("i").sum()).select(keys=pl.len(), sum=pl.col("i").sum()))
    if workload == "join":
        right = keyed(count, "j", pl.col("j") * 7919 % count)
        return lambda: one_row(left.join(right, on="k").select(rows=pl.len(), sum=(pl.col("i") + pl.col("j")).sum()))

    def sort() -> Callable[[], Answer]:
        ordered = left.sort("k").collect(engine="streaming" if params["engine"] == "streaming" else "in-memory")
        number = (pl.col("k").str.slice(1) if is_text else pl.col("k")).cast(pl.UInt64)
        checksum = (number * pl.int_range(1, pl.len() + 1, dtype=pl.UInt64)).sum() % 2**53
        return lambda: ordered.select(rows=pl.len(), checksum=checksum).row(0, named=True)

    return sort


def nested(rows: int, figures: dict[tuple[str, str], Any]) -> Answer:
    columns: dict[str, Answer] = {}
    for (column, figure), value in figures.items():
        columns.setdefault(column, {})[figure] = value
    return {"rows": rows, "columns": columns}


def main(entrant: str, workload: str, rows: str, runs: str, *settings: str) -> None:
    params = dict(setting.split("=", 1) for setting in settings)
    job = {"polars": with_polars, "duckdb": with_duckdb}[entrant](workload, int(rows), params)
    seconds, answer = [], None
    for _ in range(int(runs)):
        start = time.perf_counter()
        finish = job()
        seconds.append(time.perf_counter() - start)
        answer = answer or finish()
        del finish
    print(json.dumps({"answer": answer, "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
