"""Makes the benchmark's files from a fixed seed: `inputs.py wordcount|csv-profile ROWS PATH`."""

import itertools
import random
import string
import sys
from collections.abc import Iterator
from pathlib import Path

# Beyond this many rows, text repeats its lines and only a table's ids are new.
MOST_DRAWN = 5_000_000


def words(draw: random.Random, lines: int) -> Iterator[str]:
    """Ten words a line, Zipf over a million, the common ones shorter."""
    ranks = range(1, 1_000_001)
    vocabulary = [
        "".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 4 + rank.bit_length() // 2))) for rank in ranks
    ]
    weights = list(itertools.accumulate(1 / rank for rank in ranks))
    drawn = [
        " ".join(draw.choices(vocabulary, cum_weights=weights, k=10)) + "\n" for _ in range(min(lines, MOST_DRAWN))
    ]
    return itertools.islice(itertools.cycle(drawn), lines)


def orders(draw: random.Random, rows: int) -> Iterator[str]:
    """A unique id, 200,000 users, amounts of which some are negative or missing, and 50 shops."""
    amounts = (
        "" if draw.random() < 0.01 else f"{round(draw.gauss(50_000, 30_000)) / 100:.2f}"
        for _ in range(min(rows, MOST_DRAWN))
    )
    drawn = [f"user{draw.randrange(200_000)},{amount},shop{draw.randrange(50)}\n" for amount in amounts]
    yield "id,customer,amount,shop\n"
    yield from (f"{row},{rest}" for row, rest in zip(range(rows), itertools.cycle(drawn)))


if __name__ == "__main__":
    draft = Path(sys.argv[3] + ".part")
    with draft.open("w") as file:
        file.writelines((words if sys.argv[1] == "wordcount" else orders)(random.Random(1), int(sys.argv[2])))
    draft.rename(sys.argv[3])
