"""The float32 matrix product beside oneDNN's, on the shapes of the ATIS BiLSTM and of MiniLM."""

from collections.abc import Iterator
from statistics import median

from bench.machine import THREADS
from bench.programs import progress, run_native
from bench.report import Row, Target, speedup

# Keys are rows, inner size and columns.
LEAST_SPEEDUP = {(1000, 150, 1200): 0.9, (1000, 600, 129): 0.9} | {
    (rows, 300, 1200): 1.0 for rows in range(1, 9)
}
# A sentence and a batch through an encoder's layers. These have no target.
ENCODER_SHAPES = [(rows, *weight) for rows in (12, 512) for weight in ((384, 1152), (384, 1536), (1536, 384))]
# A turn is so short that it can be taken more often than a training run.
TURNS_PER_ROUND = 3
# OpenMP's barriers stall when another program takes a core, which would hand plait a false win.
LEAST_PEER_SCALING = 0.8


def compare(threads: int, rounds: int, shape: tuple[int, int, int]) -> tuple[Row, float]:
    """Return the comparison and oneDNN's speed."""
    result = run_native("matmul", threads, rounds * TURNS_PER_ROUND, *shape).output
    rows, inner, columns = shape
    gigaflop = 2 * rows * inner * columns / 1e9
    ours, theirs = ([gigaflop / seconds for seconds in result[key]] for key in ("seconds", "peer_seconds"))
    detail = f"GFLOP/s: {median(ours):.0f} on {result['simd']}, {median(theirs):.0f} by {result['peer']}"
    what = f"{rows} x {inner} x {columns}, threads: {threads}"
    return speedup(what, ours, theirs, LEAST_SPEEDUP.get(shape, 0), detail), median(theirs)


def measure(rounds: int) -> Iterator[Row]:
    progress("matrix products")
    scalings = []
    for shape in (*LEAST_SPEEDUP, *ENCODER_SHAPES):
        (alone, peer_alone), (shared, peer_shared) = (compare(count, rounds, shape) for count in (1, THREADS))
        yield from (alone, shared)
        scalings.append(peer_shared / peer_alone)
    what = f"oneDNN, {THREADS} threads over 1, least"
    detail = "if missed, the cores were busy and the rows above do not count"
    yield Row(what, min(scalings), "{:.2f}x", Target(low=LEAST_PEER_SCALING), detail)
