# Written by ./run stubs.

"""The operations."""

from collections.abc import Sequence
from typing import Any

import plait._core
import plait._core.sparse
import plait._types


def asarray(values: plait._types.TensorLike, dtype: plait._types.DTypeLike | None = None, device: str | None = None, copy: bool = False) -> plait._core.Tensor:
    """
    A tensor from numbers, nested lists or an array, whose memory it shares unless `copy` or another `device` is given.
    """

def zeros(shape: plait._types.ShapeLike, dtype: plait._types.DTypeLike = 'float32', device: str = 'cpu') -> plait._core.Tensor:
    """A tensor of zeros."""

def ones(shape: plait._types.ShapeLike, dtype: plait._types.DTypeLike = 'float32', device: str = 'cpu') -> plait._core.Tensor:
    """A tensor of ones."""

def full(shape: plait._types.ShapeLike, fill_value: float, dtype: plait._types.DTypeLike | None = None, device: str = 'cpu') -> plait._core.Tensor:
    """One value everywhere: by default bool, int64 or float32."""

def zeros_like(x: plait._types.TensorLike, dtype: plait._types.DTypeLike | None = None) -> plait._core.Tensor:
    """Zeros in the shape of `x`."""

def ones_like(x: plait._types.TensorLike, dtype: plait._types.DTypeLike | None = None) -> plait._core.Tensor:
    """Ones in the shape of `x`."""

def full_like(x: plait._types.TensorLike, fill_value: float, dtype: plait._types.DTypeLike | None = None) -> plait._core.Tensor:
    """One value in the shape of `x`."""

def to_device(x: plait._types.TensorLike, device: str) -> plait._core.Tensor:
    """`x` on 'cpu' or 'cuda'. It is copied only if it is elsewhere."""

def synchronize(device: str = 'cuda') -> None:
    """Wait for the work that has been started on a device."""

def allow_tf32(allowed: bool = True) -> None:
    """
    Let float32 products on CUDA round their factors to 10 bits, which is faster.
    """

def arange(start: float, stop: float | None = None, step: float = 1, dtype: plait._types.DTypeLike | None = None) -> plait._core.Tensor:
    """Values from `start`, or 0, up to `stop`: by default int64 or float32."""

def linspace(start: float, stop: float, num: int = 50, dtype: plait._types.DTypeLike = 'float32') -> plait._core.Tensor:
    """Evenly spaced values, both ends included."""

def eye(size: int, dtype: plait._types.DTypeLike = 'float32') -> plait._core.Tensor:
    """The identity matrix."""

def negative(x: plait._types.TensorLike) -> plait._core.Tensor:
    """-x."""

def abs(x: plait._types.TensorLike) -> plait._core.Tensor:
    """The magnitude."""

def sign(x: plait._types.TensorLike) -> plait._core.Tensor:
    """-1, 0 or 1."""

def square(x: plait._types.TensorLike) -> plait._core.Tensor:
    """x times x."""

def floor(x: plait._types.TensorLike) -> plait._core.Tensor:
    """Rounds down."""

def ceil(x: plait._types.TensorLike) -> plait._core.Tensor:
    """Rounds up."""

def round(x: plait._types.TensorLike) -> plait._core.Tensor:
    """Rounds to a whole number, and halves to the even one."""

def exp(x: plait._types.TensorLike) -> plait._core.Tensor:
    """The exponential."""

def expm1(x: plait._types.TensorLike) -> plait._core.Tensor:
    """exp(x) - 1, exact near 0."""

def log(x: plait._types.TensorLike) -> plait._core.Tensor:
    """The natural logarithm."""

def log1p(x: plait._types.TensorLike) -> plait._core.Tensor:
    """log(1 + x), exact near 0."""

def sqrt(x: plait._types.TensorLike) -> plait._core.Tensor:
    """The square root."""

def sin(x: plait._types.TensorLike) -> plait._core.Tensor:
    """The sine."""

def cos(x: plait._types.TensorLike) -> plait._core.Tensor:
    """The cosine."""

def relu(x: plait._types.TensorLike) -> plait._core.Tensor:
    """maximum(x, 0)."""

def tanh(x: plait._types.TensorLike) -> plait._core.Tensor:
    """The hyperbolic tangent."""

def sigmoid(x: plait._types.TensorLike) -> plait._core.Tensor:
    """1 / (1 + exp(-x))."""

def log_sigmoid(x: plait._types.TensorLike) -> plait._core.Tensor:
    """log(sigmoid(x)), without overflow."""

def softplus(x: plait._types.TensorLike) -> plait._core.Tensor:
    """log(1 + exp(x))."""

def gelu(x: plait._types.TensorLike) -> plait._core.Tensor:
    """x times the normal distribution function of x."""

def silu(x: plait._types.TensorLike) -> plait._core.Tensor:
    """x times sigmoid(x)."""

def isnan(x: plait._types.TensorLike) -> plait._core.Tensor:
    """True for NaN."""

def isinf(x: plait._types.TensorLike) -> plait._core.Tensor:
    """True for either infinity."""

def isfinite(x: plait._types.TensorLike) -> plait._core.Tensor:
    """False for NaN and the infinities."""

def invert(x: plait._types.TensorLike) -> plait._core.Tensor:
    """~x, for bools and integers."""

def logical_not(x: plait._types.TensorLike) -> plait._core.Tensor:
    """True for 0."""

def leaky_relu(x: plait._types.TensorLike, slope: float = 0.01) -> plait._core.Tensor:
    """x above 0, and else slope * x."""

def elu(x: plait._types.TensorLike, alpha: float = 1.0) -> plait._core.Tensor:
    """x above 0, and else alpha * expm1(x)."""

def add(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a + b."""

def subtract(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a - b."""

def multiply(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a * b."""

def divide(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a / b."""

def floor_divide(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a // b. Integers divided by 0 give 0."""

def remainder(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a % b, with the sign of b."""

def power(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a ** b."""

def maximum(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """The larger. NaN wins, and equal operands share the gradient."""

def minimum(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """The smaller. NaN wins, and equal operands share the gradient."""

def xlogy(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a * log(b), and 0 wherever a is."""

def logaddexp(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """log(exp(a) + exp(b)), without overflow."""

def equal(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a == b."""

def not_equal(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a != b."""

def less(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a < b."""

def less_equal(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a <= b."""

def greater(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a > b."""

def greater_equal(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a >= b."""

def bitwise_and(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a & b, for bools and integers."""

def bitwise_or(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """The bits that either has, for bools and integers."""

def bitwise_xor(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a ^ b, for bools and integers."""

def logical_and(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """True where neither is 0."""

def logical_or(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """True where either is not 0."""

def where(condition: plait._types.TensorLike, x: plait._types.TensorLike, y: plait._types.TensorLike) -> plait._core.Tensor:
    """x where the condition holds, and else y."""

def matmul(a: plait._types.TensorLike, b: plait._types.TensorLike) -> plait._core.Tensor:
    """a @ b, for matrices, stacks of them and vectors."""

def _einsum(subscripts: str, operands: Sequence[plait._types.TensorLike]) -> plait._core.Tensor: ...

def astype(x: plait._types.TensorLike, dtype: plait._types.DTypeLike) -> plait._core.Tensor:
    """A copy in another type."""

def clip(x: plait._types.TensorLike, min: plait._types.TensorLike | None = None, max: plait._types.TensorLike | None = None) -> plait._core.Tensor:
    """Limits the values from below, above or both."""

def sum(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """The sum. Bools and integers add up as int64."""

def mean(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """The mean."""

def any(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """Whether some element is not 0."""

def all(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """Whether no element is 0."""

def max(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """The largest. NaN wins, and ties share the gradient."""

def min(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """The smallest. NaN wins, and ties share the gradient."""

def argmax(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """The position of the first largest, in C order over the axes. NaN wins."""

def argmin(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """
    The position of the first smallest, in C order over the axes. NaN wins.
    """

def logsumexp(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """log(sum(exp(x))), without overflow."""

def nanargmax(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """`argmax` that skips NaN."""

def nanargmin(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """`argmin` that skips NaN."""

def iamax(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False) -> plait._core.Tensor:
    """The `argmax` of the magnitudes."""

def var(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False, ddof: int = 0) -> plait._core.Tensor:
    """The variance, with `ddof` taken off the divisor."""

def std(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False, ddof: int = 0) -> plait._core.Tensor:
    """The square root of `var`. Where it is 0, so is its gradient."""

def norm(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None, keepdims: bool = False, ord: float = 2.0) -> plait._core.Tensor:
    """
    The vector norm over the axes, of an order from 1 to inf. Where it is 0, so is its gradient.
    """

def normalize(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = -1, ord: float = 2.0, epsilon: float = 1e-12) -> plait._core.Tensor:
    """`x` over the larger of its norm and `epsilon`."""

def cumsum(x: plait._types.TensorLike, axis: int | None = None, reverse: bool = False) -> plait._core.Tensor:
    """Running sums, from the end if `reverse`."""

def sum_to(x: plait._types.TensorLike, shape: plait._types.ShapeLike) -> plait._core.Tensor:
    """Adds up the axes along which `shape` would broadcast to that of `x`."""

def reshape(x: plait._types.TensorLike, shape: plait._types.ShapeLike) -> plait._core.Tensor:
    """The same elements in another shape, of which one extent may be -1."""

def ravel(x: plait._types.TensorLike) -> plait._core.Tensor:
    """All elements along one axis."""

def expand_dims(x: plait._types.TensorLike, axis: plait._types.ShapeLike) -> plait._core.Tensor:
    """Adds axes of extent 1."""

def squeeze(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None) -> plait._core.Tensor:
    """Removes axes of extent 1."""

def transpose(x: plait._types.TensorLike, axes: plait._types.ShapeLike | None = None) -> plait._core.Tensor:
    """Puts the axes in the given order, or reverses them."""

def matrix_transpose(x: plait._types.TensorLike) -> plait._core.Tensor:
    """Swaps the last two axes."""

def swapaxes(x: plait._types.TensorLike, axis1: int, axis2: int) -> plait._core.Tensor:
    """Swaps two axes."""

def moveaxis(x: plait._types.TensorLike, source: int, destination: int) -> plait._core.Tensor:
    """Moves one axis."""

def broadcast_to(x: plait._types.TensorLike, shape: plait._types.ShapeLike) -> plait._core.Tensor:
    """Repeats `x` over a shape, with no copy."""

def flip(x: plait._types.TensorLike, axis: plait._types.ShapeLike | None = None) -> plait._core.Tensor:
    """Reverses the elements along axes."""

def copy(x: plait._types.TensorLike) -> plait._core.Tensor:
    """A copy in C order."""

def split(x: plait._types.TensorLike, indices_or_sections: plait._types.ShapeLike, axis: int = 0) -> list[plait._core.Tensor]:
    """Cuts into equal parts, or before each of some rising indices."""

def unstack(x: plait._types.TensorLike, axis: int = 0) -> list[plait._core.Tensor]:
    """Each position along an axis, without that axis."""

def concatenate(tensors: Sequence[plait._types.TensorLike], axis: int = 0) -> plait._core.Tensor:
    """Joins tensors along an axis."""

def stack(tensors: Sequence[plait._types.TensorLike], axis: int = 0) -> plait._core.Tensor:
    """Joins tensors along a new axis."""

def tile(x: plait._types.TensorLike, reps: plait._types.ShapeLike) -> plait._core.Tensor:
    """Whole copies side by side, so many along each axis."""

def repeat(x: plait._types.TensorLike, repeats: plait._types.TensorLike, axis: int | None = None) -> plait._core.Tensor:
    """
    Each position along an axis so many times in a row: one count for all, or a list.
    """

def pad(x: plait._types.TensorLike, pad_width: plait._types.TensorLike, mode: str = 'constant', constant_values: float = 0) -> plait._core.Tensor:
    """
    Adds margins: one width, (before, after), or such a pair for each axis. The other modes are 'edge', 'reflect', 'symmetric' and 'wrap'.
    """

def triu(x: plait._types.TensorLike, k: int = 0) -> plait._core.Tensor:
    """
    Zeroes each matrix below its diagonal `k`, which counts upwards from the main one.
    """

def tril(x: plait._types.TensorLike, k: int = 0) -> plait._core.Tensor:
    """
    Zeroes each matrix above its diagonal `k`, which counts upwards from the main one.
    """

def take(x: plait._types.TensorLike, indices: plait._types.TensorLike, axis: int | None = None) -> plait._core.Tensor:
    """Replaces an axis by the shape of `indices`."""

def index_add(x: plait._types.TensorLike, indices: plait._types.TensorLike, updates: plait._types.TensorLike, axis: int = 0) -> plait._core.Tensor:
    """
    `x`, with `updates` added where `take` would read them. Repeated indices add up.
    """

def take_along_axis(x: plait._types.TensorLike, indices: plait._types.TensorLike, axis: int = -1) -> plait._core.Tensor:
    """Picks a position along an axis for each element."""

def scatter_add(x: plait._types.TensorLike, indices: plait._types.TensorLike, updates: plait._types.TensorLike, axis: int = -1) -> plait._core.Tensor:
    """`x`, with `updates` added where `take_along_axis` would read them."""

def one_hot(indices: plait._types.TensorLike, classes: int, dtype: plait._types.DTypeLike = 'float32') -> plait._core.Tensor:
    """Adds a last axis, with a 1 at each index."""

def flatnonzero(x: plait._types.TensorLike) -> plait._core.Tensor:
    """
    The positions of the elements that are not 0. Not under `compile` or `vmap`.
    """

def _unique(x: plait._types.TensorLike) -> tuple[plait._core.Tensor, plait._core.Tensor, plait._core.Tensor, plait._core.Tensor]: ...

def sort(x: plait._types.TensorLike, axis: int = -1, descending: bool = False) -> plait._core.Tensor:
    """Sorts stably, with NaN as the largest value."""

def argsort(x: plait._types.TensorLike, axis: int = -1, descending: bool = False) -> plait._core.Tensor:
    """The positions that `sort` reads."""

def top_k(x: plait._types.TensorLike, k: int, axis: int = -1, largest: bool = True) -> tuple[plait._core.Tensor, plait._core.Tensor]:
    """The `k` most extreme values, in order, and their positions."""

def thread_count() -> int:
    """The threads that share a computation."""

def set_thread_count(count: int) -> None:
    """Sets that number. 0 restores the default, which is the usable cores."""

def live_bytes() -> int:
    """The memory that tensors hold now."""

def softmax(x: plait._types.TensorLike, axis: int = -1) -> plait._core.Tensor:
    """exp(x), scaled to add up to 1 along an axis."""

def log_softmax(x: plait._types.TensorLike, axis: int = -1) -> plait._core.Tensor:
    """The logarithm of `softmax`, without overflow."""

def cross_entropy(probabilities: plait._types.TensorLike, targets: plait._types.TensorLike | plait._types.SparseTargets, weights: plait._types.TensorLike | None = None, mask: plait._types.TensorLike | None = None, axis: int = -1, reduction: plait._types.Reduction = 'mean', label_smoothing: float = 0.0) -> plait._core.Tensor:
    """
    -sum(weights * targets * log(probabilities)) along the class axis.

    `targets` holds a class for each position, a row like the probabilities, or is SparseTargets. `mask` is
    true where a position counts, and the mean is over those positions. `label_smoothing` is the share
    of each target that is spread evenly over the classes.
    """

def softmax_cross_entropy(logits: plait._types.TensorLike, targets: plait._types.TensorLike | plait._types.SparseTargets, weights: plait._types.TensorLike | None = None, mask: plait._types.TensorLike | None = None, axis: int = -1, reduction: plait._types.Reduction = 'mean', label_smoothing: float = 0.0) -> plait._core.Tensor:
    """`cross_entropy` of softmax(logits), fused and stable."""

def kl_divergence(logits: plait._types.TensorLike, targets: plait._types.TensorLike, weights: plait._types.TensorLike | None = None, mask: plait._types.TensorLike | None = None, axis: int = -1, reduction: plait._types.Reduction = 'mean') -> plait._core.Tensor:
    """
    sum(weights * targets * log(targets / softmax(logits))) along the class axis.

    `targets` are probabilities. The rest is as in `cross_entropy`.
    """

def squared_error(predictions: plait._types.TensorLike, targets: plait._types.TensorLike, weights: plait._types.TensorLike | None = None, mask: plait._types.TensorLike | None = None, reduction: plait._types.Reduction = 'mean') -> plait._core.Tensor:
    """
    weights * (predictions - targets) ** 2, for targets of the same shape.

    `weights` and `mask` broadcast. The mean is over the elements at which `mask` is true.
    """

def binary_cross_entropy_with_logits(logits: plait._types.TensorLike, targets: plait._types.TensorLike, weights: plait._types.TensorLike | None = None, mask: plait._types.TensorLike | None = None, reduction: plait._types.Reduction = 'mean', positive_weights: plait._types.TensorLike | None = None) -> plait._core.Tensor:
    """
    The cross entropy of sigmoid(logits) for each element, stable, with targets from 0 to 1.

    `positive_weights` scales the term of the positive class. The rest is as in `squared_error`.
    """

def crf_loss(scores: plait._core.Ragged, transitions: plait._types.TensorLike, tags: plait._types.TensorLike) -> plait._core.Tensor:
    """
    For each sequence, minus the log probability of its tags in a conditional random field.

    For K tags `transitions` is (K + 1, K + 1), from the row's tag to the column's; the tag K is the edge of
    the sequence. A score of -inf forbids a tag or a move.
    """

def crf_marginals(scores: plait._core.Ragged, transitions: plait._types.TensorLike, temperature: float = 1.0) -> plait._core.Ragged:
    """The probability of each tag at each token."""

def crf_decode(scores: plait._core.Ragged, transitions: plait._types.TensorLike) -> plait._core.Ragged:
    """The tags of each sequence's best path."""

def crf_best_paths(scores: plait._core.Ragged, transitions: plait._types.TensorLike, count: int, temperature: float = 1.0) -> list[list[tuple[list[int], float]]]:
    """For each sequence, the tags and probability of its best paths."""

def crf_span_probabilities(scores: plait._core.Ragged, transitions: plait._types.TensorLike, spans: Sequence[plait._types.CrfSpan], temperature: float = 1.0) -> list[float]:
    """For each CrfSpan, the total probability of the paths that hold it."""

def take_rows(table: plait._types.TensorLike, indices: plait._types.TensorLike) -> plait._core.Tensor:
    """
    The rows at `indices`, where -1 gives zeros. The table's gradient holds only those rows.
    """

def spread_rows(values: plait._types.TensorLike, indices: plait._types.TensorLike, rows: int) -> plait._core.Tensor:
    """A table of zeros, with each row of `values` added at its index."""

def linear(x: plait._types.TensorLike, weight: plait._types.TensorLike, bias: plait._types.TensorLike | None = None, activation: plait._types.Activation = None) -> plait._core.Tensor:
    """
    activation(x @ weight + bias) along the last axis of x, as one operation.
    """

def layer_norm(x: plait._types.TensorLike, scale: plait._types.TensorLike, bias: plait._types.TensorLike, epsilon: float = 1e-5, residual: plait._types.TensorLike | None = None) -> plait._core.Tensor:
    """
    Normalizes x, or x + residual, along the last axis, then scales and shifts.
    """

def batch_norm(x: plait._types.TensorLike, scale: plait._types.TensorLike, bias: plait._types.TensorLike, epsilon: float = 1e-5) -> tuple[plait._core.Tensor, plait._core.Tensor, plait._core.Tensor]:
    """
    Normalizes each column, then scales and shifts. Also gives its mean and biased variance.
    """

def attention(queries: plait._types.TensorLike, keys: plait._types.TensorLike, values: plait._types.TensorLike, layout: plait._core.Layout | plait._types.TensorLike, heads: int, causal: bool = False, dropout: float = 0.0, key: plait._types.TensorLike | None = None) -> plait._core.Tensor:
    """
    Scaled dot-product attention within each sequence. Each row is cut into `heads` parts.
    """

def cross_attention(queries: plait._types.TensorLike, keys: plait._types.TensorLike, values: plait._types.TensorLike, layout: plait._core.Layout | plait._types.TensorLike, key_layout: plait._core.Layout | plait._types.TensorLike, heads: int, dropout: float = 0.0, key: plait._types.TensorLike | None = None) -> plait._core.Tensor:
    """
    Each sequence's queries attend to the same sequence of `key_layout`. An empty one gives zeros.
    """

def lstm(x: plait._core.Ragged, passes: Sequence[plait._types.LstmPass]) -> plait._core.Ragged:
    """The outputs of one or more LstmPass over each sequence, side by side."""

def ragged(sequences: Sequence[plait._types.TensorLike], dtype: plait._types.DTypeLike | None = None) -> plait._core.Ragged:
    """A batch from a list of sequences."""

def from_padded(padded: plait._types.TensorLike, lengths: plait._core.Layout | plait._types.TensorLike | None = None, mask: plait._types.TensorLike | None = None) -> plait._core.Ragged:
    """
    A batch from (sequences, steps, ...) and the lengths or a bool mask. The padding is never read.
    """

def to_padded(x: plait._core.Ragged) -> plait._core.Tensor:
    """As (sequences, the longest length, ...), padded with zeros."""

def lengths(layout: plait._core.Layout | plait._types.TensorLike) -> plait._core.Tensor:
    """The length of each sequence."""

def positions(layout: plait._core.Layout | plait._types.TensorLike) -> plait._core.Tensor:
    """Each token's position in its sequence."""

def sequence_ids(layout: plait._core.Layout | plait._types.TensorLike) -> plait._core.Tensor:
    """The number of each token's sequence."""

def first_rows(x: plait._core.Ragged) -> plait._core.Tensor:
    """The first row of each sequence; zeros for an empty one."""

def last_rows(x: plait._core.Ragged) -> plait._core.Tensor:
    """The last row of each sequence; zeros for an empty one."""

def take_within(x: plait._core.Ragged, places: plait._core.Ragged) -> plait._core.Ragged:
    """
    For each of `places`, the row of x at that position in the same sequence.
    """

def repeat_rows(rows: plait._types.TensorLike, layout: plait._core.Layout | plait._types.TensorLike) -> plait._core.Ragged:
    """Each row, once for every token of its sequence."""

def shift_rows(x: plait._core.Ragged, offset: int) -> plait._core.Ragged:
    """
    For each token, the row `offset` steps later; zeros outside the sequence.
    """

def window_rows(x: plait._core.Ragged, first: int, size: int) -> plait._core.Ragged:
    """
    `shift_rows` for `size` offsets from `first` on, along a new second axis.
    """

def reverse_rows(x: plait._core.Ragged) -> plait._core.Ragged:
    """Each sequence, last token first."""

def segment_sum(x: plait._core.Ragged) -> plait._core.Tensor:
    """The sum of each sequence's rows."""

def segment_mean(x: plait._core.Ragged) -> plait._core.Tensor:
    """The mean of each sequence's rows; zeros for an empty one."""

def segment_max(x: plait._core.Ragged) -> plait._core.Tensor:
    """The largest of each sequence's rows; zeros for an empty one."""

def segment_softmax(x: plait._core.Ragged) -> plait._core.Ragged:
    """The softmax over each sequence's rows."""

def addmm(c: plait._core.sparse.Matrix | plait._types.TensorLike, a: plait._core.sparse.Matrix | plait._types.TensorLike, b: plait._core.sparse.Matrix | plait._types.TensorLike, alpha: float = 1.0, beta: float = 1.0) -> Any:
    """
    alpha a @ b + beta c, for any mix of tensors and sparse matrices, in the format of `c`. With a `beta` of 0, the values of `c` are not read.
    """
