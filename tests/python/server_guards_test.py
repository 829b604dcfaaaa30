"""Who may ask `plait serve`, and what it does with requests that are wrong, huge, slow or too many."""

import json
import select
import socket
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import (
    PATIENCE,
    assert_refused,
    environment,
    eventually,
    last_reply,
    raw_request,
    read_reply,
    serve_command,
    serving,
)

BODY = {"text": "fly to Oslo"}
REQUEST = raw_request(BODY)
HEAD = b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
MEBIBYTE = 1 << 20
# It takes a while, and its reply is larger than the system's buffers for a connection.
LONG_REQUEST = raw_request({"text": "fly to Oslo. " * 4000, "probabilities": True, "n_best": 15})
TOKEN = "c2VzYW1l+/9="


def assert_serves(server):
    assert [span["text"] for span in server.predict("fly to Oslo")["spans"]] == ["Oslo"]


def refusal_to_start(*arguments, token=None):
    done = subprocess.run(
        serve_command(*arguments), env=environment(token), capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode > 0
    return done.stdout + done.stderr


@pytest.mark.parametrize("host", ["localhost", "LocalHost:5005", "127.0.0.1:80", "[::1]:5005"])
def test_the_names_of_loopback_are_answered(server, host):
    assert server.ask("GET", "/status", Host=host).status == 200


@pytest.mark.parametrize(
    "host", ["site.test", "localhost.site.test", "127.0.0.1.site.test:5005", "192.0.2.1"]
)
def test_a_foreign_host_is_refused_on_every_route(server, host):
    for route, methods in server.answer("/openapi.json")["paths"].items():
        for method in methods:
            assert_refused(server.ask(method.upper(), route, BODY, Host=host), 403, "--allow-host")


def test_a_proxys_host_may_be_allowed(served_models):
    with serving(served_models["assistant"], "--allow-host", "NLU.site.test") as server:
        assert server.ask("GET", "/status", Host="nlu.site.test:443").status == 200
        assert_refused(server.ask("GET", "/status", Host="site.test"), 403)


def test_pages_of_other_sites_may_not_read_replies(server):
    for method in "POST", "OPTIONS":
        reply = server.ask(method, "/v1/predict", BODY, Origin="http://site.test")
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_it_does_not_start_unprotected_by_mistake(served_models, tmp_path):
    model = served_models["assistant"]
    assert "--no-token" in refusal_to_start(model, "--host", "0.0.0.0")
    assert "empty" in refusal_to_start(model, token="")
    assert "leave out one" in refusal_to_start(model, "--no-token", token=TOKEN)
    assert "absent" in refusal_to_start(model, "--token-file", tmp_path / "absent")
    (tmp_path / "blank").write_text("\n")
    assert "empty" in refusal_to_start(model, "--token-file", tmp_path / "blank")


def test_it_does_not_start_with_a_model_that_it_cannot_serve(served_models, tmp_path):
    assert str(tmp_path) in refusal_to_start(served_models["assistant"], tmp_path)
    assert "two models" in refusal_to_start(served_models["assistant"], served_models["assistant"])


def test_every_route_that_tells_of_a_model_needs_the_token(served_models, tmp_path):
    # As an editor on Windows saves it.
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    with serving(served_models["assistant"], "--token-file", tmp_path / "token", token="overruled") as server:
        open_routes = set()
        for route, (method,) in server.answer("/openapi.json")["paths"].items():
            if server.ask(method.upper(), route, BODY).status != 401:
                open_routes.add(route)
            assert server.ask(method.upper(), route, BODY, Authorization=f"bearer {TOKEN}").status == 200
            assert server.ask(method.upper(), f"{route}?token={TOKEN}", BODY).status == 200
        assert open_routes == {"/", "/page.css", "/page.js", "/health", "/version", "/openapi.json"}

        for guess in "", TOKEN[:-1], TOKEN * 2, TOKEN.lower(), "overruled":
            assert_refused(server.ask("GET", f"/status?token={guess}"), 401)
            reply = server.ask("GET", "/status", Authorization=f"Bearer {guess}")
            assert_refused(reply, 401)
            assert reply.headers["WWW-Authenticate"] == "Bearer"
        assert_refused(server.ask("POST", "/v1/predict", BODY | {"model": "absent"}), 401)


def test_no_text_is_logged_or_counted(served_models):
    with serving(served_models["assistant"]) as server:
        server.predict("private")
        server.ask("POST", "/model/parse?private", b'{"text": private}', X_Private="private")
        server.ask("POST", "/v1/predict", {"text": "private", "model": "private"})
        server.ask("PRIVATE", "/private")
        server.ask("GET", "/", Host="private")
        last_reply(server.send(b"private\r\n\r\n"))
        assert server.metric("plait_requests_total") == 6
        assert b"private" not in server.ask("GET", "/metrics").body.lower()
        assert server.log == ""


WRONG_BODIES = {
    "empty": (b"", 400, "JSON object"),
    "a form": (b"text=hello", 400, "expected a JSON object"),
    "cut short": (b'{"text": "hel', 400, "expected JSON"),
    "Latin-1": ('{"text": "café"}'.encode("latin-1"), 400, "UTF-8"),
    "half a pair": (rb'{"text": "\ud83d"}', 400, "surrogate"),
    "a key twice": (b'{"text": "a", "text": "b"}', 400, "twice"),
    "deep": (b'{"text": ' + b"[" * 100_000, 400, "64 levels"),
    "wide": ({"text": "", "other": [0] * 100_000}, 400, "limit"),
    "a list": (["hello"], 400, "JSON object"),
    "no text": ({"query": "hello"}, 400, "'text'"),
    "both": ({"text": "a", "texts": ["b"]}, 400, "either"),
    "a number": ({"text": 3}, 400, "string"),
    "a null among texts": ({"texts": ["a", None]}, 400, "each item"),
    "an option's range": (BODY | {"n_best": 101}, 400, "n_best"),
    "an option's type": (BODY | {"top": "3"}, 400, "top"),
    "a fraction": (BODY | {"top": 2.5}, 400, "whole number"),
    "many texts": ({"texts": [""] * 1001}, 400, "limit"),
    "a huge reply": ({"text": "a " * 100_000, "n_best": 100}, 413, "n_best"),
}


@pytest.mark.parametrize("case", WRONG_BODIES)
def test_a_wrong_body_is_explained_and_fails_no_other_request(server, case):
    body, status, words = WRONG_BODIES[case]
    expected, wrong = server.answer("/v1/predict", BODY), raw_request(body)
    connections = [server.send(request[:-1]) for request in (REQUEST, wrong, REQUEST)]
    with server.paused():
        for connection, request in zip(connections, (REQUEST, wrong, REQUEST), strict=True):
            connection.sendall(request[-1:])
    assert_refused(read_reply(connections[1]), status, words)
    connections[1].sendall(REQUEST)
    assert [last_reply(connection).json for connection in connections] == [expected] * 3


WRONG_REQUESTS = {
    "prose": (b"hello there\r\n\r\n", 400),
    "TLS": (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03" + bytes(range(256)), 400),
    "HTTP/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
    "bare line feeds": (b"GET /health HTTP/1.1\nHost: localhost\n\n", 400),
    "no host": (b"GET /health HTTP/1.1\r\n\r\n", 400),
    "two hosts": (HEAD + b"Host: site.test\r\n\r\n", 400),
    "a negative length": (HEAD + b"Content-Length: -1\r\n\r\n", 400),
    "two lengths": (HEAD + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{} ", 400),
    "a length and chunks": (HEAD + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    "another encoding": (HEAD + b"Transfer-Encoding: gzip\r\n\r\n", 400),
    "a wrong chunk": (CHUNKED + b"xyz\r\n", 400),
    "a huge length": (HEAD + b"Content-Length: 1000000000000\r\n\r\n", 413),
    "a huge body": (raw_request(b" " * (4 * MEBIBYTE)), 413),
    "a huge chunk": (CHUNKED + b"ffffffffff\r\n", 413),
    "many chunks": (CHUNKED + (b"1000\r\n" + b" " * 0x1000 + b"\r\n") * 300, 413),
    "a huge target": (b"GET /" + b"a" * 100_000, 431),
    "a huge header": (HEAD + b"Cookie: " + b"a" * 100_000 + b"\r\n\r\n", 431),
    "many headers": (HEAD + b"A: b\r\n" * 20_000, 431),
    "a huge trailer": (CHUNKED + b"0\r\nA: " + b"b" * 100_000, 431),
}


@pytest.mark.parametrize("case", WRONG_REQUESTS)
def test_what_is_not_http_or_is_too_large_is_refused_and_closed(server, case):
    data, status = WRONG_REQUESTS[case]
    with server.send(data) as connection:
        assert_refused(read_reply(connection), status)
        assert connection.recv(1) == b""
    assert_serves(server)


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, len(REQUEST)), st.integers(0, 3), st.binary(max_size=3)), max_size=3)
)
def test_a_damaged_request_gets_a_status_or_a_closed_connection(server, edits):
    data = bytearray(REQUEST)
    for place, length, replacement in edits:
        data[place : place + length] = replacement
    connection = server.send(data)
    connection.shutdown(socket.SHUT_WR)
    reply = last_reply(connection)
    assert reply.status == 200 if data == REQUEST else reply is None or reply.status < 500


def test_a_body_may_be_as_large_as_the_limit(server):
    body = json.dumps(BODY).encode().ljust(MEBIBYTE)
    assert server.ask("POST", "/v1/predict", body).status == 200
    assert_refused(server.ask("POST", "/v1/predict", body + b" "), 413, str(MEBIBYTE))


def test_a_request_may_come_in_any_way_that_http_allows(server):
    expected, body = server.answer("/v1/predict", BODY), json.dumps(BODY).encode()
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
    old = b"POST /v1/predict HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
    for request in CHUNKED + chunks, old, raw_request(b"\xef\xbb\xbf" + body):
        assert last_reply(server.send(request)).json == expected

    with server.send(raw_request(BODY, headers="Expect: 100-continue\r\n").removesuffix(body)) as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert read_reply(connection).json == expected

    # Pipelined requests are answered in order, though the first takes longest.
    texts = ["Oslo " * 2000, "Lima", "Rome"]
    requests = b"".join(raw_request({"text": text}, "/model/parse") for text in texts)
    with server.send(requests + old) as connection, connection.makefile("rb") as stream:
        replies = [json.loads(line) for line in stream if line.startswith(b"{")]
    assert [reply.get("text") for reply in replies] == [*texts, None]


def test_slow_clients_hold_up_no_other(server):
    slow = [server.send(REQUEST[:place]) for place in range(len(REQUEST))]
    with server.send(LONG_REQUEST) as deaf:
        assert deaf.recv(1)
        for _ in range(8):
            assert_serves(server)
    for place, connection in enumerate(slow):
        connection.sendall(REQUEST[place:])
        assert last_reply(connection).status == 200


def test_slow_clients_run_out_of_time(served_models):
    with serving(served_models["assistant"], timeout_seconds=1) as server:
        open_files = Path(f"/proc/{server.process.pid}/fd")
        at_rest = set(open_files.iterdir())
        with server.paused():
            silent, in_head, in_body, dripping, deaf = map(
                server.send, (b"", HEAD, REQUEST[:-1], HEAD + b"A: ", LONG_REQUEST)
            )
        eventually(lambda: select.select([dripping], [], [], 0)[0] or dripping.sendall(b"b"))
        assert last_reply(silent) is None
        for connection in in_head, in_body, dripping:
            assert_refused(last_reply(connection), 408, "1 second")
        with deaf:
            assert deaf.recv(12) == b"HTTP/1.1 200"
            eventually(lambda: set(open_files.iterdir()) == at_rest)


def test_abandoned_requests_leave_nothing_behind(server):
    for resets in False, True:
        for data in b"", HEAD, REQUEST[:-1], REQUEST, raw_request({"text": "to Oslo " * 2000}):
            with server.send(data) as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
            assert_serves(server)
    eventually(lambda: server.metric("plait_connections") == 1)
    assert server.metric("plait_waiting_requests") == 0


def test_one_connection_too_many_gets_a_503(served_models):
    with serving(served_models["assistant"], "--max-connections", 3) as server:
        admitted = [server.send() for _ in range(3)]
        reply = server.ask("POST", "/v1/predict", BODY)
        assert_refused(reply, 503, "3 connections")
        assert reply.headers["Retry-After"] == "1"
        for connection in admitted:
            connection.sendall(REQUEST)
            assert last_reply(connection).status == 200
        eventually(lambda: server.ask("GET", "/health").status == 200)


def test_a_full_queue_gets_a_429_and_short_requests_pass_it(served_models):
    request = raw_request({"text": "fly to Oslo. " * 1000})
    with serving(served_models["assistant"], "--max-waiting", 1) as server:
        with server.paused():
            connections = [server.send(data) for data in (request, REQUEST) * 40]
        replies = list(map(last_reply, connections))
        assert Counter(reply.status for reply in replies[::2]).keys() == {200, 429}
        assert {reply.status for reply in replies[1::2]} == {200}
        refused = next(reply for reply in replies if reply.status == 429)
        assert_refused(refused, 429, "try again")
        assert refused.headers["Retry-After"] == "1"
        assert last_reply(server.send(request)).status == 200
