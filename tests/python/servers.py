"""Runs `plait serve` on a free port of loopback, and talks to it as a client would."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families
from support import COMMAND, run

# No test needs the server to be this quick. It only keeps a fault from hanging the run.
PATIENCE = 60


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @classmethod
    def of(cls, response):
        return cls(response.status, response.headers, response.read())

    @property
    def json(self):
        assert self.headers.get_content_type() == "application/json"
        return json.loads(self.body.decode())


def read_reply(connection):
    """None if the server closes the connection instead."""
    try:
        with closing(HTTPResponse(connection)) as response:
            response.begin()
            return Reply.of(response)
    except ConnectionError:
        return None


def last_reply(connection):
    with connection:
        return read_reply(connection)


def encoded(body):
    return body if body is None or isinstance(body, bytes) else json.dumps(body).encode()


def raw_request(body, route="/v1/predict", headers=""):
    data = encoded(body)
    return (
        f"POST {route} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len(data)}\r\n\r\n".encode()
        + data
    )


class Client:
    def __init__(self, url):
        self.url, self.port = url, int(url.removeprefix("http://127.0.0.1:"))

    def send(self, data=b""):
        """A new connection, with these bytes on their way."""
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        connection.sendall(data)
        return connection

    def ask(self, method, route, body=None, **headers):
        with closing(HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            connection.request(
                method, route, encoded(body), {key.replace("_", "-"): headers[key] for key in headers}
            )
            return Reply.of(connection.getresponse())

    def answer(self, route, body=None):
        reply = self.ask("GET" if body is None else "POST", route, body)
        assert reply.status == 200, reply.body
        return reply.json

    def predict(self, text, **options):
        return self.answer("/v1/predict", {"text": text, **options})

    def samples(self):
        families = text_string_to_metric_families(self.ask("GET", "/metrics").body.decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        return sum(x.value for x in self.samples() if x.name == name and labels.items() <= x.labels.items())


class Server(Client):
    def __init__(self, process, log_file):
        self.process, self.log_file = process, log_file
        line = process.stdout.readline()
        assert line, self.log
        self.greeting = json.loads(line)
        super().__init__(self.greeting["url"])

    @property
    def log(self):
        return self.log_file.read_text()

    @contextmanager
    def paused(self):
        """What is sent meanwhile reaches the server at once, however busy the machine is."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


def serve_command(*arguments):
    return list(map(str, (COMMAND, "serve", *arguments, "--port", 0, "--threads", 2, "--json")))


def environment(token=None):
    return {name: value for name, value in (os.environ | {"PLAIT_TOKEN": token}).items() if value is not None}


@contextmanager
def serving(*arguments, token=None, timeout_seconds=PATIENCE, status=0, logs=False):
    """The server must outlive the test, and then end well, with an empty log unless it `logs`."""
    command, variables = serve_command(*arguments, "--timeout-seconds", timeout_seconds), environment(token)
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            server = Server(process, Path(log.name))
            yield server
            process.terminate()
            assert (process.wait(PATIENCE), process.stdout.read()) == (status, b""), server.log
            assert logs or server.log == ""
        finally:
            process.kill()


def offline(model, texts, *options):
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    output = run(COMMAND, "predict", model, "--format", "jsonl", "--json", *options, input=lines)
    answers = map(json.loads, output.rstrip("\n").split("\n"))
    return [{key: value for key, value in answer.items() if key != "record"} for answer in answers]


def assert_refused(reply, status, words=""):
    """In the shape of Rasa's errors."""
    error = reply.json
    assert (reply.status, error["code"], error["status"]) == (status, status, "failure"), error
    assert error.keys() == {"version", "status", "reason", "message", "details", "help", "code"}
    assert error["reason"] and error["message"] and words in error["message"]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result
