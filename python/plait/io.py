"""Reads corpora, and reads and writes named tensors."""

from collections.abc import Mapping
from pathlib import Path

from plait._core import Ragged, Tensor
from plait._core import data as native
from plait._core.data import read_word_list, write_safetensors
from plait._support import require
from plait._types import PathLike

__all__ = ["read_ctf", "read_safetensors", "read_word_list", "write_safetensors"]


def read_ctf(
    path: PathLike,
    *,
    ids: Mapping[str, int] | None = None,
    dense: Mapping[str, int] | None = None,
    sparse: Mapping[str, int] | None = None,
) -> dict[str, Ragged]:
    """Read streams of a CNTK Text Format file, each as one batch of all its sequences.

    Each argument maps the names of streams to their widths. Those in `ids` have one entry of 1 in each
    sample, and become int64 ids. The others become float32 rows.
    """
    streams = []
    for kind, widths in ("ids", ids), ("dense", dense), ("sparse", sparse):
        if widths is not None:
            require("read_ctf", kind, widths, isinstance(widths, Mapping), "a dict of names and widths")
            streams += [(name, kind, width) for name, width in widths.items()]
    names = [name for name, _, _ in streams]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"read_ctf: expected one or more streams, each named once, got {names}")
    return dict(zip(names, native.read_ctf(path, streams), strict=True))


def read_safetensors(path: PathLike) -> dict[str, Tensor]:
    """Read the tensors of a safetensors file. Those in F16, BF16 and I8 come as float32."""
    if Path(path).is_file():
        return native.read_safetensors(path)
    return native.parse_safetensors(Path(path).read_bytes(), path)


def _unpickle(contents: bytes) -> Tensor:
    return native.parse_safetensors(contents, "a pickled tensor")["tensor"]
