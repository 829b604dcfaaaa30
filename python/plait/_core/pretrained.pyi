# Written by ./run stubs.

"""Pretrained encoders."""

from collections.abc import Sequence

import plait._core
import plait._core.nn
import plait._core.subwords
import plait._types


def read(name: plait._types.PathLike) -> tuple[tuple[int, int, int, int, int, int, plait._types.Activation, float, float, float], dict[str, plait._core.Tensor], plait._core.subwords.Subwords, tuple[str, bool, int, int, list[tuple[plait._core.Tensor, plait._core.Tensor | None, plait._types.Activation]], bool]]:
    """The body's options and tensors, the tokenizer and the pooling."""

def ids(subwords: plait._core.subwords.Subwords, body: plait._core.nn.Layer, pooling: tuple[str, bool, int, int, Sequence[tuple[plait._types.TensorLike, plait._types.TensorLike | None, plait._types.Activation]], bool], texts: Sequence[str]) -> plait._core.Ragged: ...

def embed(subwords: plait._core.subwords.Subwords, body: plait._core.nn.Layer, pooling: tuple[str, bool, int, int, Sequence[tuple[plait._types.TensorLike, plait._types.TensorLike | None, plait._types.Activation]], bool], texts: Sequence[str]) -> plait._core.Tensor: ...

def embed_pieces(body: plait._core.nn.Layer, ids: plait._core.Ragged, context: plait._core.nn.Context) -> plait._core.Ragged: ...

def run_layers(body: plait._core.nn.Layer, x: plait._core.Ragged, first: int, last: int, context: plait._core.nn.Context) -> plait._core.Ragged: ...
