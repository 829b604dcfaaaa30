"""Finding and fetching checkpoints, from Python and from C++, against a mock hub on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from checkpoints import add_modules, change_config, result_in, save_tiny, use_in_cpp

import plait

NAME = "owner/model"
COMMIT = "c0ffee" + "0" * 34
UNWANTED = {"pytorch_model.bin", "modeling.py", "onnx/model.safetensors", "README.md", "merges.txt"}
PROGRAM = """
import sys, plait, safetensors.numpy, numpy
{}
try:
    result = plait.Encoder(sys.argv[1]).embed(["a b"])
except OSError as error:
    sys.exit(str(error))
sys.stdout.buffer.write(safetensors.numpy.save(dict(result=numpy.asarray(result))))
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.requests.append(path)
        files = {str(f.relative_to(hub.folder)): f.read_bytes() for f in hub.folder.rglob("*") if f.is_file()}
        file = path.removeprefix(f"/{NAME}/resolve/{COMMIT}/")
        if path.startswith(f"/api/models/{NAME}/tree/"):
            listing = [
                {"type": "file", "path": name, "size": len(body), "oid": hashlib.sha1(body).hexdigest()}
                for name, body in files.items()
            ]
            self.reply(200, json.dumps(listing).encode())
        elif path in (f"/api/models/{NAME}", f"/api/models/{NAME}/revision/main"):
            siblings = [{"rfilename": name} for name in files]
            self.reply(200, json.dumps({"id": NAME, "sha": COMMIT, "siblings": siblings}).encode())
        elif file in hub.refused:
            self.reply(403, b"")
        elif file in files:
            hub.fetched.add(file)
            self.reply(
                200, files[file], {"ETag": hashlib.sha1(files[file]).hexdigest(), "X-Repo-Commit": COMMIT}
            )
        else:
            self.reply(404, b"", {"X-Error-Code": "RepoNotFound"})

    def do_HEAD(self):
        self.do_GET()

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves one model. The cache is empty, and so is the current folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.requests, server.fetched, server.refused = tmp_path / "served", [], set(), set()
        save_tiny(server.folder)
        add_modules(server.folder, {"pooling_mode": "max"}, "Normalize")
        for name in UNWANTED:
            (server.folder / name).parent.mkdir(exist_ok=True)
            (server.folder / name).write_text(name)
        server.cache = tmp_path / "home" / ".cache" / "huggingface" / "hub"
        server.snapshot = server.cache / "models--owner--model" / "snapshots" / COMMIT
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING", "XDG_CACHE"))]:
            monkeypatch.delenv(name)
        for name, value in {
            "HOME": tmp_path / "home",
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_DISABLE_TELEMETRY": 1,
            "no_proxy": "127.0.0.1",
            "PATH": Path(sys.executable).parent,
        }.items():
            monkeypatch.setenv(name, str(value))
        (tmp_path / "here").mkdir()
        monkeypatch.chdir(tmp_path / "here")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


# The client reads its settings once, at import, so Python too runs in a process of its own.
def in_python(name, preamble=""):
    command = [sys.executable, "-c", PROGRAM.format(preamble), name]
    quiet = os.environ | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    return subprocess.run(command, capture_output=True, timeout=600, check=False, env=quiet)


def in_cpp(name):
    return use_in_cpp("embed", name, "a b")


in_both = pytest.mark.parametrize("embed", [in_python, in_cpp])


def assert_served(done, hub):
    assert (done.returncode, done.stderr) == (0, b"")
    np.testing.assert_array_equal(result_in(done.stdout), plait.Encoder(hub.folder).embed(["a b"]))


def assert_one_error(done, *parts):
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout) == (1, b"")
    assert [part for part in parts if part not in line] == []


def fill_cache(hub):
    shutil.copytree(hub.folder, hub.snapshot)
    (hub.snapshot / "sentence_bert_config.json").write_text("{}")
    (hub.snapshot.parents[1] / "refs").mkdir()
    (hub.snapshot.parents[1] / "refs" / "main").write_text(COMMIT)


@in_both
def test_a_model_is_fetched_once_and_without_pickles_or_code(embed, hub):
    assert_served(embed(NAME), hub)
    assert "model.safetensors" in hub.fetched
    assert not hub.fetched & UNWANTED
    hub.requests.clear()
    assert_served(embed(NAME), hub)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("variable", "below"), [("HF_HUB_CACHE", ""), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")]
)
def test_the_cache_is_where_the_client_keeps_it(variable, below, hub, tmp_path, monkeypatch):
    fill_cache(hub)
    shutil.move(hub.cache, tmp_path / "elsewhere" / below)
    monkeypatch.setenv(variable, str(tmp_path / "elsewhere"))
    assert_served(in_cpp(NAME), hub)
    assert hub.requests == []


@pytest.mark.parametrize("lost", ["model.safetensors", "tokenizer_config.json", "modules.json"])
def test_a_snapshot_that_lacks_a_file_is_completed(lost, hub):
    fill_cache(hub)
    (hub.snapshot / lost).unlink()
    assert_served(in_cpp(NAME), hub)
    assert hub.fetched == {lost}


def test_a_tokenizer_that_plait_cannot_read_leaves_a_snapshot_incomplete(hub):
    fill_cache(hub)
    (hub.snapshot / "vocab.txt").unlink()
    for unread in "vocab.json", "merges.txt":
        (hub.snapshot / unread).write_text("{}")
    assert_served(in_python(NAME), hub)
    assert hub.fetched == {"vocab.txt"}


@in_both
def test_a_failed_download_is_one_error_and_can_be_repeated(embed, hub):
    assert_one_error(embed("owner/other"), "'owner/other'", "downloading it failed", "404")
    hub.refused.add("model.safetensors")
    assert_one_error(embed(NAME), "downloading it failed")
    hub.refused.clear()
    assert_served(embed(NAME), hub)


def test_an_unknown_architecture_is_refused_before_its_weights_are_fetched(hub):
    change_config(hub.folder, model_type="llama")
    assert_one_error(in_cpp(NAME), "unknown architecture 'llama'")
    assert hub.fetched == {"config.json"}


def test_a_model_with_only_a_pickle(hub):
    (hub.folder / "model.safetensors").unlink()
    assert_one_error(in_cpp(NAME), "no model.safetensors", "pickle")
    assert not hub.fetched & UNWANTED


def test_without_the_client_the_error_says_how_to_install_it(hub, tmp_path, monkeypatch):
    advice = "plait[hub]", "pip install huggingface_hub"
    assert_one_error(in_python(NAME, "sys.modules['huggingface_hub'] = None"), *advice)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    for folder in tmp_path / "bare" / "bin", tmp_path / "no-python":
        monkeypatch.setenv("PATH", str(folder))
        assert_one_error(in_cpp(NAME), *advice)
    assert hub.requests == []


def test_no_file_of_the_current_folder_is_run(hub):
    for module in "huggingface_hub", "signal":
        Path(f"{module}.py").write_text("raise SystemExit('it ran')")
    assert_served(in_cpp(NAME), hub)


def test_what_looks_like_a_path_is_not_sent_to_the_hub(hub):
    Path("models").mkdir()
    names = [
        "./bert",
        "../a/b",
        "/no/bert",
        "~/bert",
        "a/b/c",
        "a/b/",
        "models/bert",
        "bert",
        "a/config.json",
    ]
    for name in [*names, "", "a b/c", "a/b;c", "$(a)/b", "--help", "a/-b", "é/b", "a\n/b", "a/" + "b" * 97]:
        assert_one_error(in_cpp(name), "no such folder")
    assert_one_error(in_cpp(hub.folder / "config.json"), "is a file")
    assert hub.requests == []
