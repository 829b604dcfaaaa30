"""Serves models over HTTP."""

import atexit
import os
from collections.abc import Sequence

from plait._core import server as native
from plait._support import require
from plait._types import PathLike


class Server:
    """Serves model folders over HTTP, as `plait serve` does, on threads of its own until it is stopped.

    A port of 0 takes a free one. A `with` block stops the server at its end, and so does the interpreter's.
    """

    def __init__(
        self,
        models: PathLike | Sequence[PathLike],
        *,
        host: str = "127.0.0.1",
        port: int = 5005,
        token: str | None = None,
        no_token: bool = False,
        allowed_hosts: Sequence[str] = (),
        intent_threshold: float = 0.0,
        device: str = "cpu",
        max_body_bytes: int = 1 << 20,
        max_connections: int = 1000,
        max_waiting: int = 1000,
        timeout_seconds: int = 10,
    ) -> None:
        is_one = isinstance(models, str | bytes | os.PathLike)
        require(
            "Server", "models", models, is_one or isinstance(models, Sequence), "a folder or a list of them"
        )
        self._server = native.Server(
            {
                "models": [models] if is_one else models,
                "host": host,
                "port": port,
                "token": os.environ.get("PLAIT_TOKEN") if token is None else token,
                "no_token": no_token,
                "allowed_hosts": [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts,
                "intent_threshold": intent_threshold,
                "device": device,
                "max_body_bytes": max_body_bytes,
                "max_connections": max_connections,
                "max_waiting": max_waiting,
                "timeout_seconds": timeout_seconds,
            }
        )
        atexit.register(self.stop)

    @property
    def url(self) -> str:
        """Where it listens, as in `http://127.0.0.1:5005`."""
        return self._server.url()

    @property
    def models(self) -> list[str]:
        """The names by which requests choose a model. The first is the default."""
        return self._server.models()

    def stop(self) -> None:
        """Takes no more connections, and returns once the requests in flight are answered."""
        self._server.stop()
        atexit.unregister(self.stop)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
