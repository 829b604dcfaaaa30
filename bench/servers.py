"""Starts a server on loopback for as long as it is measured."""

import json
import os
import shlex
import signal
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.programs import BINARIES, ROOT, BenchError, environment


@dataclass(frozen=True)
class Server:
    url: str
    process_id: int

    @property
    def port(self) -> int:
        return int(self.url.rpartition(":")[2])

    def resident_megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.process_id}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def started(*arguments: object) -> Iterator[Server]:
    """The program's first line is JSON with its `url`."""
    command = list(map(str, arguments))
    # In a session of its own, so that its workers end with it.
    with subprocess.Popen(
        command, cwd=ROOT, env=environment(), stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            assert process.stdout
            if not (line := process.stdout.readline()):
                raise BenchError(f"{shlex.join(command)} did not start")
            yield Server(json.loads(line)["url"], process.pid)
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def plait_server(model: Path) -> AbstractContextManager[Server]:
    return started(BINARIES / "plait", "serve", model, "--port", 0, "--json")
