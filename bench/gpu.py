"""Runs the CUDA tests, the sanitizer and the benchmarks beside PyTorch, and writes their record."""

import datetime
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, median

from bench import gpu_encoder, recipes
from bench.gpu_record import RECORD, sources_hash, true_sentence
from bench.programs import BINARIES, ROOT, BenchError, data_file, progress, run_peer
from bench.report import Row, speedup, table

# For each minibatch: the least speed-up, and the tokens in an epoch that takes long enough to time.
TRAININGS = {70: (2.0, 36_000), 8192: (1.0, 720_000)}
ROUNDS = 3
PEERS = {
    "PyTorch packed": ("--layout", "packed"),
    "PyTorch padded": ("--layout", "padded"),
    "PyTorch packed, TF32": ("--layout", "packed", "--tf32"),
}
SANITIZER_SECONDS = 60


def card() -> dict[str, str]:
    if shutil.which("nvidia-smi") is None:
        raise BenchError("this machine has no NVIDIA driver")
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    name, driver = subprocess.check_output(query, text=True).splitlines()[0].split(", ")
    return {"card": name, "driver": driver}


def cpp_tests() -> dict[str, int]:
    with tempfile.NamedTemporaryFile("r", suffix=".json") as output:
        options = ("--gtest_filter=Cuda*", "--gtest_brief=1", f"--gtest_output=json:{output.name}")
        if subprocess.run([BINARIES / "plait_tests", *options], check=False).returncode not in (0, 1):
            raise BenchError("the tests crashed")
        tests = [test for suite in json.load(output)["testsuites"] for test in suite["testsuite"]]
    failed = sum("failures" in test for test in tests)
    skipped = sum(test["result"] == "SKIPPED" for test in tests)
    return {"passed": len(tests) - failed - skipped, "failed": failed, "skipped": skipped}


def python_tests() -> str:
    python = os.environ["PLAIT_PEERS_PYTHON"]
    if subprocess.run([python, "-c", "import plait, pytest"], check=False, capture_output=True).returncode:
        return "not run: the package was built for another Python, or pytest is missing"
    # The other tests' fixtures import packages that this machine may lack.
    command = [python, "-m", "pytest", "-q", "--noconftest", "tests/python/cuda_test.py"]
    return "failed" if subprocess.run(command, cwd=ROOT, check=False).returncode else "passed"


def sanitize(tool: str) -> str:
    if shutil.which("compute-sanitizer") is None:
        return "not run: compute-sanitizer is missing"
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", str(BINARIES / "plait_tests")]
    try:
        result = subprocess.run(
            [*command, "--gtest_filter=CudaKernels*", "--gtest_brief=1"],
            env=os.environ | {"PLAIT_NO_POOL": "1"},
            check=False,
            capture_output=True,
            text=True,
            timeout=SANITIZER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"not finished in {SANITIZER_SECONDS} s"
    if "not supported" in result.stdout:
        return "not run: the sanitizer does not support this machine"
    print(result.stdout[-3000:])
    return "failed" if result.returncode else "passed"


def compare(minibatch: int, least: float, epoch_tokens: int, folder: Path) -> Iterator[Row]:
    """Times the second epoch, since the first also loads the kernels."""
    recipe = folder / "bilstm.toml"
    before, after = recipes.recipe_file("bilstm").read_text().split("36000")
    recipe.write_text(f"{before}{epoch_tokens}{after}")
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in ("plait", *PEERS)}
    for seed in range(1, ROUNDS + 1):
        progress(f"training at minibatch {minibatch}, round {seed} of {ROUNDS}")
        options = ("--minibatch", minibatch, "--seed", seed, "--epochs", 2, "--device", "cuda")
        runs["plait"].append(recipes.train_with(recipe, folder / "model", *options).output)
        data = ("--train", data_file("atis/atis.train.ctf"), "--epoch-tokens", epoch_tokens)
        for name, peer in PEERS.items():
            runs[name].append(run_peer("train_torch", *peer, *data, *options).output)
    speeds = {name: [run["tokens_per_second"] for run in each] for name, each in runs.items()}
    title = f"minibatch {minibatch}"
    for name, each in runs.items():
        detail = f"loss {fmean(run['loss'] for run in each):.4f} {each[0].get('version', '')}".strip()
        yield Row(f"{title}: {name}", median(speeds[name]), "{:,.0f} tokens/s", detail=detail)
    fastest = max((name for name in PEERS if "TF32" not in name), key=lambda name: median(speeds[name]))
    yield speedup(f"{title}: speed-up in float32", speeds["plait"], speeds[fastest], least, fastest)


def timings() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for minibatch, (least, epoch_tokens) in TRAININGS.items():
            yield from compare(minibatch, least, epoch_tokens, Path(folder))
        yield from gpu_encoder.measure(ROUNDS, Path(folder))


def write_record(results: dict[str, object], rows: list[Row]) -> None:
    figures = {row.what: " | ".join(filter(None, row.cells()[1:])) for row in rows}
    (ROOT / RECORD).write_text(json.dumps(results | {"figures": figures}, indent=2) + "\n")


def main() -> int:
    if "PLAIT_CUDA_LIBRARY" in os.environ:
        raise BenchError("unset PLAIT_CUDA_LIBRARY: a record is of the real back end")
    machine = card()
    tests = cpp_tests()
    if tests["passed"] == 0 or tests["failed"] + tests["skipped"] > 0:
        raise BenchError(f"the C++ tests did not all pass: {tests}")
    # Time on a card is dear, so what is not timed shares it, and the record grows with each figure.
    with ThreadPoolExecutor() as pool:
        started = {"python": pool.submit(python_tests)}
        started |= {tool: pool.submit(sanitize, tool) for tool in ("memcheck", "racecheck")}
        rows = list(recipes.check_all("--device", "cuda"))
    checks = {name: check.result() for name, check in started.items()}
    passed = "failed" not in checks.values()
    results: dict[str, object] = {
        "date": datetime.date.today().isoformat(),
        **machine,
        "sources": sources_hash(),
        "passed": passed,
        "tests": tests,
        **checks,
    }
    write_record(results, rows)
    for row in timings():
        rows.append(row)
        write_record(results, rows)
    print(f"\n{table('gpu', rows)}\n\nWrote {RECORD}. The README must say: {true_sentence()}")
    return 0 if passed and not any(row.missed for row in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"gpu: {error}")
