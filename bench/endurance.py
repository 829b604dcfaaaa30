"""`plait serve` under steady load while its model is replaced again and again, with every answer checked."""

import json
import re
import selectors
import socket
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import sentences
from bench.programs import BenchError, progress, run_python
from bench.report import Row, Target
from bench.servers import Server, plait_server

REQUESTS = 1_000_000
CONNECTIONS = 64
SWAPS = 100
PATIENCE_SECONDS = 30
MOST_GROWTH = 1.05
SAVE = "import sys, plait; plait.load(sys.argv[1]).save(sys.argv[2], overwrite=True)"
CONTENT_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")


def save(model: Path, folder: Path) -> None:
    run_python("-c", SAVE, model, folder, keeps_output=False)


def request_for(text: str) -> bytes:
    body = json.dumps({"text": text, "top": 1})
    return (
        f"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    )


@dataclass
class Client:
    connection: socket.socket
    sentence: int = 0
    swaps_seen: int = 0  # when it sent its request
    received: bytes = b""

    def reply(self) -> tuple[bytes, bytes] | None:
        """The head and the body, once they are whole."""
        if not (more := self.connection.recv(1 << 16)):
            raise BenchError("the server closed a connection")
        self.received += more
        head, end, body = self.received.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        if not (end and length) or len(body) < int(length[1]):
            return None
        self.received = b""
        return head, body


class Trial:
    """After swap number n, the folder holds model n % 2. A swap is seen once that model has answered."""

    def __init__(self, server: Server, folder: Path, models: list[Path], texts: list[str]) -> None:
        self.server, self.folder, self.models = server, folder, models
        self.requests = list(map(request_for, texts))
        self.expected = list(zip(*(sentences.predict(model, texts) for model in models), strict=True))
        if any(first == second for first, second in self.expected):
            raise BenchError("the two models must answer each sentence differently")
        # Parsing every reply would take longer than the server does.
        self.authors: dict[tuple[int, bytes], int | None] = {}
        self.sent = self.answered = self.failed = self.wrong = self.swaps_begun = self.swaps_seen = 0
        self.megabytes: list[float] = []
        self.saver = ThreadPoolExecutor(1)
        self.saves: list[Future[None]] = []
        self.swap_deadline = 0.0

    def send(self, client: Client) -> None:
        client.sentence, client.swaps_seen = self.sent % len(self.requests), self.swaps_seen
        client.connection.sendall(self.requests[client.sentence])
        self.sent += 1

    def author_of(self, sentence: int, body: bytes) -> int | None:
        if (sentence, body) not in self.authors:
            # The command adds that key to its answer for a line of JSON.
            answer, expected = json.loads(body) | {"record": {}}, self.expected[sentence]
            self.authors[sentence, body] = expected.index(answer) if answer in expected else None
        return self.authors[sentence, body]

    def check(self, client: Client, head: bytes, body: bytes) -> None:
        self.answered += 1
        if not head.startswith(b"HTTP/1.1 200 "):
            self.failed += 1
            return
        author = self.author_of(client.sentence, body)
        # An answer from a model that was gone before the request is wrong too.
        if all(author != swap % 2 for swap in range(client.swaps_seen, self.swaps_begun + 1)):
            self.wrong += 1
        elif client.swaps_seen == self.swaps_seen < self.swaps_begun and author == self.swaps_begun % 2:
            self.swaps_seen += 1

    def swap_if_due(self) -> None:
        if self.swaps_seen < self.swaps_begun:
            if time.monotonic() > self.swap_deadline:
                self.saves[-1].result()
                raise BenchError(f"the server did not take up swap {self.swaps_begun}")
        elif self.swaps_begun < SWAPS and self.answered * (SWAPS + 1) >= REQUESTS * (self.swaps_begun + 1):
            self.megabytes.append(self.server.resident_megabytes())
            self.swaps_begun += 1
            self.swap_deadline = time.monotonic() + PATIENCE_SECONDS
            self.saves.append(self.saver.submit(save, self.models[self.swaps_begun % 2], self.folder))

    def run(self) -> None:
        with selectors.DefaultSelector() as selector, self.saver:
            for _ in range(CONNECTIONS):
                client = Client(socket.create_connection(("127.0.0.1", self.server.port)))
                selector.register(client.connection, selectors.EVENT_READ, client)
                self.send(client)
            while selector.get_map():
                if not (ready := selector.select(PATIENCE_SECONDS)):
                    raise BenchError("the server has stopped answering")
                for client in (key.data for key, _ in ready):
                    if not (reply := client.reply()):
                        continue
                    self.check(client, *reply)
                    if self.sent < REQUESTS or self.swaps_seen < SWAPS:
                        self.send(client)
                    else:
                        selector.unregister(client.connection)
                        client.connection.close()
                self.swap_if_due()


def model_rows(models: list[Path]) -> Iterator[Row]:
    texts = list(map(sentences.text_of, sentences.read_folder("slu/snips/test")))
    folder = models[0].with_name("served")
    save(models[0], folder)
    progress(f"{REQUESTS:,} requests across {SWAPS} swaps")
    with plait_server(folder) as server:
        trial, start = Trial(server, folder, models, texts), time.perf_counter()
        trial.run()
        detail = f"{CONNECTIONS} connections, {time.perf_counter() - start:.0f} s"
    yield Row("requests", trial.answered, "{:,.0f}", Target(low=REQUESTS), detail)
    yield Row("swaps taken up", trial.swaps_seen, "{:.0f}", Target(low=SWAPS))
    yield Row("failures", trial.failed, "{:.0f}", Target(0, 0))
    yield Row("wrong answers", trial.wrong, "{:.0f}", Target(0, 0))
    # The first tenth fills the pools.
    tenth = SWAPS // 10
    early, late = median(trial.megabytes[tenth : 2 * tenth]), median(trial.megabytes[-tenth:])
    detail = f"{early:.1f} MB and {late:.1f} MB; at most {max(trial.megabytes):.1f} MB"
    yield Row(
        "memory in the last tenth over the second", late / early, "{:.2f}", Target(high=MOST_GROWTH), detail
    )


def measure(_rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        progress("training two models on snips-210")
        models = [Path(folder, f"seed-{seed}") for seed in (1, 2)]
        for seed, model in enumerate(models, 1):
            sentences.train(sentences.read("nlu/snips-210/train.jsonl"), model, "--seed", seed, "--folds", 0)
        yield from model_rows(models)
