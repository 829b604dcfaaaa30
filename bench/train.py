"""Speed and memory in training the ATIS BiLSTM, beside PyTorch and JAX."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

from bench.machine import THREADS
from bench.programs import Outcome, data_file, progress, run_native, run_peer
from bench.recipes import train_recipe
from bench.report import Row, Target, speedup

LEAST_SPEEDUP = {70: 4.0, 1000: 3.0}
LEAST_SHARE_OF_PEAK = {1000: Target(low=0.65)}
MOST_MEGABYTES = 100
PEERS = {
    "PyTorch packed": ("train_torch", "--layout", "packed"),
    "PyTorch padded": ("train_torch", "--layout", "padded"),
    "JAX": ("train_jax",),
}


def figures(runs: list[Outcome], key: str) -> list[float]:
    return [run.output[key] for run in runs]


def speeds(runs: list[Outcome]) -> list[float]:
    return figures(runs, "tokens_per_second")


def mean_loss(runs: list[Outcome]) -> float:
    return fmean(figures(runs, "loss"))


def take_turns(minibatch: int, rounds: int) -> tuple[list[Outcome], dict[str, list[Outcome]]]:
    ours, peers = [], defaultdict(list)
    for seed in range(1, rounds + 1):
        progress(f"training at minibatch {minibatch}, round {seed} of {rounds}")
        options = ("--minibatch", minibatch, "--seed", seed)
        with tempfile.TemporaryDirectory() as folder:
            ours.append(train_recipe("bilstm", Path(folder, "model"), *options))
        for name, peer in PEERS.items():
            peers[name].append(run_peer(*peer, "--train", data_file("atis/atis.train.ctf"), *options))
    return ours, peers


def compare(minibatch: int, rounds: int) -> Iterator[Row]:
    ours, peers = take_turns(minibatch, rounds)
    title = f"minibatch {minibatch}"
    for name, runs in {"plait": ours, **peers}.items():
        detail = f"loss {mean_loss(runs):.3f} on {fmean(figures(runs, 'tokens')):,.0f} tokens"
        version = runs[0].output.get("version", "")
        yield Row(f"{title}: {name} {version}", median(speeds(runs)), "{:,.0f} tokens/s", detail=detail)

    fastest = max(peers, key=lambda name: median(speeds(peers[name])))
    peer = peers[fastest]
    yield speedup(f"{title}: speed-up", speeds(ours), speeds(peer), LEAST_SPEEDUP[minibatch], fastest)
    # Speeds compare only if both sides learn. JAX has plait's optimizer; PyTorch's Adam may do better.
    for name, target in {fastest: Target(high=1.1), "JAX": Target(0.9, 1.1)}.items():
        ratio = mean_loss(peers[name]) / mean_loss(ours)
        yield Row(f"{title}: loss of {name} over plait's", ratio, "{:.2f}", target)

    peak = run_native("fma_peak").output
    options = ("--train", data_file("atis/atis.train.ctf"), "--minibatch", minibatch)
    work = run_peer("bilstm_work", *options).output["flop_per_token"]
    share = median(speeds(ours)) * work / peak["flops"]
    limit = f"{peak['flops'] / 1e9:.0f} GFLOP/s on {THREADS} threads, {peak['target']}"
    detail = f"{work / 1e6:.2f} MFLOP a token; {limit}"
    yield Row(f"{title}: share of the FMA peak", share, "{:.0%}", LEAST_SHARE_OF_PEAK.get(minibatch), detail)
    megabytes = max(run.peak_megabytes for run in ours)
    yield Row(f"{title}: peak memory", megabytes, "{:.0f} MB", Target(high=MOST_MEGABYTES))
    seconds = median(run.seconds for run in ours)
    yield Row(f"{title}: whole command", seconds, "{:.2f} s", detail="with reading and saving")


def measure(rounds: int) -> Iterator[Row]:
    for minibatch in LEAST_SPEEDUP:
        yield from compare(minibatch, rounds)
