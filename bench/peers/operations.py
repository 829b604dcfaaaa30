"""Times single operations from Python, in plait, NumPy and PyTorch, on the same arrays."""

import argparse
import json
import os
import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

import plait

rng = np.random.default_rng(1)


class Case(NamedTuple):
    name: str
    least_speedup: float
    contenders: dict[str, Callable[[], Any]]


def argmax_case(shape: tuple[int, ...], axis: int) -> Case:
    array = rng.standard_normal(shape, np.float32)
    arrays: dict[str, Any] = {
        "plait": plait.asarray(array),
        "NumPy": array,
        "PyTorch": torch.from_numpy(array),
    }
    name = f"argmax of {' x '.join(map(str, shape))}, axis {axis}"
    return Case(
        name, 1 if axis == len(shape) - 1 else 3, {key: partial(x.argmax, axis) for key, x in arrays.items()}
    )


def cross_entropy_case(rows: int, classes: int) -> Case:
    logits, labels = rng.standard_normal((rows, classes), np.float32), rng.integers(classes, size=rows)
    ours = plait.value_and_grad(plait.softmax_cross_entropy)
    x, y = plait.asarray(logits), plait.asarray(labels)
    t, u = torch.from_numpy(logits).requires_grad_(), torch.from_numpy(labels)
    contenders = {
        "plait": lambda: ours(x, y)[1],
        "PyTorch": lambda: torch.autograd.grad(torch.nn.functional.cross_entropy(t, u), t)[0],
    }
    return Case(f"softmax cross entropy and gradient, {rows} x {classes}", 2, contenders)


def tiny_cases() -> Iterator[Case]:
    array = rng.standard_normal((2, 2), np.float32)
    x, t = plait.asarray(array, copy=True), torch.tensor(array)
    yield Case("2 x 2: x + x", 1, {"plait": lambda: x + x, "PyTorch": lambda: t + t})
    yield Case("2 x 2: x * 2.0", 1, {"plait": lambda: x * 2.0, "PyTorch": lambda: t * 2.0})
    yield Case("2 x 2: tanh(x)", 1, {"plait": lambda: plait.tanh(x), "PyTorch": lambda: torch.tanh(t)})
    yield Case("2 x 2: x @ x", 1, {"plait": lambda: x @ x, "PyTorch": lambda: t @ t})
    yield Case("2 x 2: x.sum()", 1, {"plait": lambda: x.sum(), "PyTorch": lambda: t.sum()})
    yield Case("2 x 2: x[0]", 1, {"plait": lambda: x[0], "PyTorch": lambda: t[0]})


def cases() -> Iterator[Case]:
    for shape, axis in ((128, 1000), 1), ((128, 1000), 0), ((10, 3, 4, 64, 64), 4), ((1 << 24,), 0):
        yield argmax_case(shape, axis)
    yield cross_entropy_case(1000, 129)
    yield cross_entropy_case(256, 50000)
    yield from tiny_cases()


def crf_cases() -> Iterator[Case]:
    """Scores too far apart for probabilities take the CRF's fallback, which may be ten times as slow."""
    labels, sentences, length = 60, 28, 12
    tags = 2 * labels + 1
    # As in IOB2, tag 2n + 2 may follow only itself and the tag before it.
    before, after = np.ogrid[: tags + 1, : tags + 1]
    forbidden = (after > 0) & (after % 2 == 0) & (before != after) & (before != after - 1)
    layout, gold = plait.Layout([length] * sentences), plait.zeros(sentences * length, "int64")
    step = plait.grad(lambda pair: plait.crf_loss(plait.Ragged(pair[0], layout), pair[1], gold).sum())

    def call(score_spread: float, transition_spread: float) -> Callable[[], Any]:
        scores = score_spread * rng.standard_normal((sentences * length, tags), np.float32)
        transitions = transition_spread * rng.standard_normal(forbidden.shape, np.float32)
        transitions[forbidden] = -np.inf
        return partial(step, [plait.asarray(each, copy=True) for each in (scores, transitions)])

    for spreads in (100, 1), (1000, 1), (1000, 1000):
        name = "CRF loss and gradient, scores of deviation {} and transitions of {}".format(*spreads)
        yield Case(name, 0.1, {"plait": call(*spreads), "both of deviation 1": call(1, 1)})


def median_seconds(work: Callable[[], object]) -> float:
    # The last contender's threads spin for a while before they sleep.
    time.sleep(0.05)
    calls = 1
    while timeit.timeit(work, number=calls) < 0.01:
        calls *= 2
    return statistics.median(timeit.repeat(work, number=calls, repeat=9)) / calls


def take_turns(case: Case, rounds: int) -> dict[str, Any]:
    turns = [{key: median_seconds(work) for key, work in case.contenders.items()} for _ in range(rounds)]
    seconds = {key: [turn[key] for turn in turns] for key in case.contenders}
    return {"name": case.name, "least": case.least_speedup, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    results = []
    for case in cases():
        contenders = case.contenders
        for work in contenders.values():
            np.testing.assert_allclose(
                np.asarray(work()), np.asarray(contenders["plait"]()), rtol=1e-3, atol=1e-9
            )
        results.append(take_turns(case, rounds))
    results += [take_turns(case, rounds) for case in crf_cases()]
    print(json.dumps({"cases": results}))


if __name__ == "__main__":
    main()
