"""Schemathesis compares `plait serve` with its OpenAPI document."""

import sys

import pytest
from servers import serving
from support import run

TOKEN = "sesame"


@pytest.mark.parametrize("token", [None, TOKEN], ids=["open", "with a token"])
def test_schemathesis_finds_nothing(served_models, tmp_path, monkeypatch, token):
    monkeypatch.setenv("NO_PROXY", "*")
    options = ["--checks", "all", "--mode", "all", "--max-examples", 50, "--generation-deterministic"]
    # On a busy machine its health checks would complain of its own speed.
    options += ["--suppress-health-check", "too_slow", "--request-timeout", 60]
    options += ["--header", f"Authorization: Bearer {token}"] if token else []
    with serving(served_models["assistant"], token=token) as server:
        output = run(
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{server.url}/openapi.json",
            *options,
            cwd=tmp_path,
        )
    assert "No issues found" in output
