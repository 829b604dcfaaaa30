# Written by ./run stubs.

"""Random values."""

import plait._core
import plait._types


def key(seed: int, stream: int = 0) -> plait._core.Tensor:
    """A key: a tensor of two int64, which always draws the same values."""

def split(key: plait._types.TensorLike, count: int = 2) -> plait._core.Tensor:
    """Independent keys, as rows."""

def fold_in(key: plait._types.TensorLike, index: int) -> plait._core.Tensor:
    """Row `index` of a split, made alone."""

def bits(key: plait._types.TensorLike, shape: plait._types.ShapeLike = ()) -> plait._core.Tensor:
    """The Philox4x32-10 words, as int64."""

def uniform(key: plait._types.TensorLike, shape: plait._types.ShapeLike = (), low: float = 0.0, high: float = 1.0, dtype: plait._types.DTypeLike = 'float32') -> plait._core.Tensor:
    """Values from `low` up to `high`."""

def normal(key: plait._types.TensorLike, shape: plait._types.ShapeLike = (), mean: float = 0.0, deviation: float = 1.0, dtype: plait._types.DTypeLike = 'float32') -> plait._core.Tensor:
    """Normally distributed values."""

def integers(key: plait._types.TensorLike, shape: plait._types.ShapeLike, low: int, high: int) -> plait._core.Tensor:
    """int64 values from `low` up to `high`."""

def bernoulli(key: plait._types.TensorLike, shape: plait._types.ShapeLike = (), probability: float = 0.5) -> plait._core.Tensor:
    """Bools that are true with a probability."""

def categorical(key: plait._types.TensorLike, logits: plait._types.TensorLike, shape: plait._types.ShapeLike = (), axis: int = -1) -> plait._core.Tensor:
    """
    int64 classes, drawn by softmax(logits). The result has `shape`, then the logits' other axes.
    """

def permutation(key: plait._types.TensorLike, count: int) -> plait._core.Tensor:
    """The int64 values below `count`, in random order."""

def dropout(key: plait._types.TensorLike, x: plait._types.Rows, rate: float) -> plait._types.Rows:
    """
    Zeroes each value with the probability `rate`, and scales the others to keep the mean.
    """
