"""Times sparse products and a large-vocabulary training step, in plait, SciPy and PyTorch."""

import argparse
import json
import math
import operator
import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import torch

import plait
from bench.peers.operations import Case, take_turns
from bench.programs import data_file

WIDTH, ROWS, SAMPLED = 128, 512, 1024
LEAST_SPEEDUP = {"dense": 1.5, "its transpose": 2}
# The first two are citation graphs, and the others come from the SuiteSparse collection.
MATRICES = ("cora", "pubmed", "cryg2500", "karate", "lp_afiro", "west0067")
rng = np.random.default_rng(1)


def as_torch(matrix: Any) -> torch.Tensor:
    return torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data, matrix.shape)


def products() -> Iterator[Case]:
    matrices = {"random 256 x 2048": scipy.sparse.random(256, 2048, 1 / 31, rng=rng)}
    matrices |= {name: scipy.io.mmread(data_file(f"matrices/{name}.mtx")) for name in MATRICES}
    for name, matrix in matrices.items():
        a = scipy.sparse.csr_array(matrix, dtype=np.float32)
        transposed, b = a.T.tocsr(), rng.standard_normal((a.shape[1], WIDTH), np.float32)
        left = {"plait": plait.sparse.from_scipy(a), "SciPy": a, "PyTorch": as_torch(a)}
        dense = {"plait": plait.asarray(b), "SciPy": b, "PyTorch": torch.from_numpy(b)}
        sparse = {
            "plait": plait.sparse.from_scipy(transposed),
            "SciPy": transposed,
            "PyTorch": as_torch(transposed),
        }
        for factor, right in ("dense", dense), ("its transpose", sparse):
            title = f"{name} times {factor}"
            contenders: dict[str, Callable[[], Any]] = {
                key: partial(operator.matmul, left[key], right[key]) for key in left
            }
            ours, theirs = contenders["plait"](), contenders["SciPy"]()
            difference = (ours.to_scipy() if right is sparse else np.asarray(ours)) - theirs
            assert abs(difference).max() <= 1e-5 * abs(theirs).max(), title
            yield Case(title, LEAST_SPEEDUP[factor], contenders)


def plait_step(classes: int) -> Callable[[], object]:
    """Look up Zipf-distributed ids, score them by sampled softmax, and update both tables with lazy Adam."""
    tables = {
        name: plait.random.normal(plait.random.key(seed), (classes, WIDTH))
        for seed, name in enumerate(("in", "out"))
    }
    optimizer = plait.optim.Adam(tables, lazy=True)
    anything = plait.zeros(1, "int64")

    @plait.compile
    def gradients(tables: dict[str, plait.Tensor], key: plait.Tensor) -> Any:
        keys = plait.random.split(key, 3)
        context, true = (
            plait.sampling.log_uniform(keys[i], anything, ROWS, classes).candidates for i in (0, 1)
        )
        samples = plait.sampling.log_uniform(keys[2], true, SAMPLED, classes)

        def loss(tables: dict[str, plait.Tensor]) -> plait.Tensor:
            hidden = plait.take_rows(tables["in"], context)
            return plait.sampling.sampled_softmax(hidden, tables["out"], true, samples).mean()

        return plait.grad(loss)(tables)

    return lambda: optimizer.step(gradients(tables, plait.random.key(optimizer.steps)))


def torch_step(classes: int) -> Callable[[], object]:
    inputs, outputs = (torch.nn.Embedding(classes, WIDTH, sparse=True) for _ in range(2))
    optimizer = torch.optim.SparseAdam([inputs.weight, outputs.weight])
    span = math.log(classes + 1)

    def draw(count: int) -> torch.Tensor:
        return ((torch.rand(count, dtype=torch.float64) * span).exp().long() - 1).clamp(max=classes - 1)

    def log_count(ids: torch.Tensor) -> torch.Tensor:
        return (torch.log1p(1 / (ids + 1)) * (SAMPLED / span)).log()

    def step() -> None:
        context, true, noise = draw(ROWS), draw(ROWS), draw(SAMPLED)
        hidden = inputs(context)
        positive = (hidden * outputs(true)).sum(1) - log_count(true)
        negative = (hidden @ outputs(noise).T - log_count(noise)).masked_fill(
            true[:, None] == noise, -math.inf
        )
        optimizer.zero_grad()
        logits = torch.cat([positive[:, None], negative], 1)
        torch.nn.functional.cross_entropy(logits, torch.zeros_like(true)).backward()
        optimizer.step()

    return step


def steps() -> Iterator[Case]:
    ours = plait_step(1_000_000)
    yield Case("step with a million classes", 3, {"plait": ours, "PyTorch": torch_step(1_000_000)})
    yield Case(
        "that step, beside one with 10,000", 0.5, {"plait": ours, "10,000 classes": plait_step(10_000)}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    warnings.filterwarnings("ignore", "Sparse")
    print(
        json.dumps({"cases": [take_turns(case, rounds) for group in (products(), steps()) for case in group]})
    )


if __name__ == "__main__":
    main()
