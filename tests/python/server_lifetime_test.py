"""`plait serve` while its models change, and when it is stopped."""

import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from servers import PATIENCE, eventually, last_reply, offline, raw_request, serving

import plait

TEXT = "fly to Lima"


@pytest.fixture(scope="module")
def old_and_new(served_models):
    return served_models["assistant"], served_models["only-spans"]


@pytest.fixture(scope="module")
def answers(old_and_new):
    old, new = (offline(folder, [TEXT])[0] for folder in old_and_new)
    assert old != new
    return old, new


@pytest.fixture
def folder(old_and_new, tmp_path):
    return shutil.copytree(old_and_new[0], tmp_path / "model")


@contextmanager
def steady_requests(server, allowed):
    """Each of them must succeed, with one of these answers."""
    done = threading.Event()

    def ask():
        while not done.wait(0.002):
            assert server.predict(TEXT) in allowed

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask) for _ in range(4)]
        try:
            yield
        finally:
            done.set()
    for client in clients:
        client.result()


def save_over(model, folder):
    plait.load(model).save(folder, overwrite=True)


def copy_over(model, folder):
    shutil.copytree(model, folder, dirs_exist_ok=True)


def remove_and_copy(model, folder):
    shutil.rmtree(folder)
    shutil.copytree(model, folder)


def point_link(model, folder):
    if not folder.is_symlink():
        shutil.rmtree(folder)
    folder.with_name("next").symlink_to(model)
    folder.with_name("next").replace(folder)


@pytest.mark.parametrize("replace", [save_over, copy_over, remove_and_copy, point_link])
def test_a_new_model_is_taken_up_and_no_request_fails(folder, old_and_new, answers, replace):
    with serving(folder, logs=True) as server, steady_requests(server, answers):
        for turn in 1, 0, 1:
            replace(old_and_new[turn], folder)
            eventually(lambda turn=turn: server.predict(TEXT) == answers[turn])
        model_id = server.answer("/status")["model_id"]
        eventually(lambda: server.log.endswith(f"model: now serving the model {model_id}\n"))
        assert server.metric("plait_model_reloads_total") == 3


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("weights-*", lambda data: data[:-1] + bytes([data[-1] ^ 1])),
        ("vocabularies-*", lambda data: data[:10]),
        ("plait-model.json", lambda _: b""),
    ],
    ids=["a flipped bit", "a part cut short", "an empty manifest"],
)
def test_the_old_model_stays_until_the_new_one_is_whole(folder, old_and_new, answers, pattern, damage):
    damaged = shutil.copytree(old_and_new[1], folder.with_name("damaged"))
    (file,) = damaged.glob(pattern)
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    with serving(folder, logs=True) as server:
        status = server.answer("/status")
        with steady_requests(server, answers[:1]):
            with server.paused():
                point_link(damaged, folder)
            (line,) = eventually(lambda: server.log).splitlines()
            assert f"keeping the model {status['model_id']}" in line and file.name in line
            assert (server.metric("plait_model_stale"), server.answer("/status")) == (1, status)
            assert server.predict(TEXT) == answers[0]
            assert server.answer("/health") == {"status": "ok"}
        file.write_bytes(whole)
        eventually(lambda: server.metric("plait_model_stale") == 0)
        assert server.predict(TEXT) == answers[1]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_a_signal_finishes_what_is_in_flight(folder, answers, how):
    short, long = raw_request({"text": TEXT}), raw_request({"texts": [TEXT] * 1000})
    with serving(folder) as server:
        with server.paused():
            idle, half_sent, *queued = map(server.send, (b"", short[:-1], *[long] * 8))
            server.process.send_signal(how)
        # So the server is stopping.
        assert last_reply(idle) is None
        half_sent.sendall(short[-1:])
        reply = last_reply(half_sent)
        assert (reply.json, reply.headers["Connection"]) == (answers[0], "close")
        for connection in queued:
            assert last_reply(connection).json == [answers[0]] * 1000
        assert server.process.wait(PATIENCE) == 0


def test_a_second_signal_ends_it_at_once(folder):
    with serving(folder, status=-signal.SIGTERM) as server, server.send(b"POST"):
        idle = server.send()
        server.process.terminate()
        assert last_reply(idle) is None
        server.process.terminate()
        server.process.wait(PATIENCE)
