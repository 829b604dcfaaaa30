"""Runs plait, the native benchmarks and the peers, each of which prints one JSON object."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BINARIES = Path(os.environ.get("PLAIT_BINARIES", ROOT / "build" / "bin"))

# These would hold a peer to slower code or fewer threads than it picks by itself.
HANDICAPS = ("OPENBLAS_", "OMP_", "GOMP_", "MKL_", "DNNL_", "ONEDNN_", "ATEN_", "XLA_")
# Without these, peers report their use to their makers over the network.
TELEMETRY_OFF = ("HF_HUB_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT", "ORT_DISABLE_TELEMETRY")


class BenchError(Exception):
    """A measurement could not be taken."""


@dataclass(frozen=True)
class Outcome:
    output: dict[str, Any]
    seconds: float
    peak_megabytes: float
    cpu_seconds: float


def progress(message: str) -> None:
    print(f"  {message}", file=sys.stderr, flush=True)


def data_file(name: str) -> Path:
    file = Path(os.environ["PLAIT_DATA"], name)
    if not file.is_file():
        raise BenchError(f"{file} is missing; set PLAIT_DATA to the folder that holds {name}")
    return file


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(HANDICAPS)}
    return kept | dict.fromkeys(TELEMETRY_OFF, "1")


def run(*arguments: object, keeps_output: bool = True) -> Outcome:
    command = [str(argument) for argument in arguments]
    with (
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
        tempfile.NamedTemporaryFile("r") as peak,
    ):
        # A process inherits its parent's peak memory, so the program is started by GNU time, which is small.
        measured = ["time", "--format=%M", f"--output={peak.name}", *command]
        start = time.perf_counter()
        process = subprocess.Popen(measured, cwd=ROOT, env=environment(), stdout=output, stderr=errors)
        # This tells the CPU time more finely than GNU time does.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise BenchError(f"{shlex.join(command)} ended with {process.returncode}:\n{errors.read()}")
        result = json.load(output) if keeps_output else {}
        return Outcome(result, seconds, int(peak.read()) * 1024 / 1e6, usage.ru_utime + usage.ru_stime)


def run_plait(*arguments: object, keeps_output: bool = True) -> Outcome:
    return run(BINARIES / "plait", *arguments, "--json", keeps_output=keeps_output)


def run_native(name: str, *arguments: object) -> Outcome:
    return run(BINARIES / f"bench_{name}", *arguments)


def run_python(*arguments: object, keeps_output: bool = True) -> Outcome:
    return run(os.environ["PLAIT_PEERS_PYTHON"], *arguments, keeps_output=keeps_output)


def run_peer(module: str, *arguments: object, keeps_output: bool = True) -> Outcome:
    return run_python("-m", f"bench.peers.{module}", *arguments, keeps_output=keeps_output)
