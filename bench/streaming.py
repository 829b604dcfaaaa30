"""How fast, and in how little memory, a 2 GB corpus is read, shuffled and batched."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.programs import progress, run_native
from bench.recipes import recipe_file
from bench.report import Row, Target

BYTES = 2_000_000_000
WORDS, SLOTS = 100_000, 129
LEAST_MEGABYTES_PER_SECOND = 100
MOST_MEGABYTES = 300


def write_corpus(file: Path) -> int:
    """Write blocks of random sentences, with no comments to pass over, and return the number of tokens."""
    draw = random.Random(1)
    lines = [
        f"@{sentence:05} |S0 {int(WORDS ** draw.random()) - 1}:1 |S2 {draw.randrange(SLOTS)}:1\n"
        for sentence in range(50_000)
        for _ in range(draw.randint(3, 22))
    ]
    for name, count in {"query.wl": WORDS, "slots.wl": SLOTS}.items():
        file.with_name(name).write_text("".join(f"name{number}\n" for number in range(count)))
    block, blocks = "".join(lines).encode(), 0
    with file.open("wb") as corpus:
        while corpus.tell() < BYTES:
            blocks += 1
            corpus.write(block.replace(b"@", b"%d" % blocks))
    return blocks * len(lines)


def measure(rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "corpus.ctf")
        progress("writing a corpus of 2 GB")
        tokens, megabytes = write_corpus(file), file.stat().st_size / 1e6
        runs = [run_native("stream", recipe_file("bilstm"), file) for _ in range(rounds)]
    detail = f"of {megabytes:,.0f} MB"
    yield Row("tokens in minibatches", runs[0].output["tokens"], "{:,}", Target(tokens, tokens), detail)
    times = {
        "the first pass, made once": [run.output["survey_seconds"] for run in runs],
        "an epoch": [run.output["epoch_seconds"] for run in runs],
        "both, as a whole command": [run.seconds for run in runs],
    }
    for what, seconds in times.items():
        yield Row(what, megabytes / median(seconds), "{:.0f} MB/s", Target(low=LEAST_MEGABYTES_PER_SECOND))
    peak = max(run.peak_megabytes for run in runs)
    yield Row("peak memory", peak, "{:.0f} MB", Target(high=MOST_MEGABYTES))
