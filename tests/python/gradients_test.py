"""Each operation's gradient, against PyTorch."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import FLOATS, arrays, assert_same, axes_of, axis_of, broadcastable, shapes
from torch.nn import functional

import plait


def check(ours, theirs, *inputs):
    """Compare the values, and the gradients of a random weighted sum of them."""
    leaves = [torch.tensor(np.array(x, order="C"), requires_grad=True) for x in inputs]
    expected = theirs(*leaves)
    weights = np.asarray(
        np.random.default_rng(0).standard_normal(expected.shape), expected.detach().numpy().dtype
    )
    wanted = torch.autograd.grad(expected, leaves, torch.tensor(weights), materialize_grads=True)

    def weighted(*xs):
        result = ours(*xs)
        return (result * weights).sum(), result

    gradients, result = plait.grad(weighted, tuple(range(len(inputs))), has_aux=True)(*inputs)
    assert_same(result, expected, slack=100)
    for gradient, theirs in zip(gradients, wanted, strict=True):
        assert_same(gradient, theirs, slack=100)


def smooth(shape=None):
    return arrays(shape, FLOATS, special=False)


UNARY = [
    "negative",
    "abs",
    "sign",
    "square",
    "floor",
    "exp",
    "expm1",
    "log",
    "log1p",
    "sqrt",
    "sin",
    "cos",
    "tanh",
]
UNARY += ["sigmoid", "relu", "softplus", "gelu", "silu", "leaky_relu", "elu"]


@pytest.mark.parametrize("name", UNARY)
@given(x=smooth())
def test_unary(name, x):
    check(getattr(plait, name), getattr(torch, name, None) or getattr(functional, name), x)


@pytest.mark.parametrize("name", ["negative", "square", "exp", "log", "sqrt", "sin", "tanh", "sigmoid"])
@given(x=arrays(dtypes=["float64"]))
def test_unary_with_nan_and_infinities(name, x):
    check(getattr(plait, name), getattr(torch, name), x)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "maximum", "minimum", "logaddexp"])
@given(
    pair=broadcastable(2, dtypes=["float64"], special=False)
    | broadcastable(2, dtypes=["float32"], special=False)
)
def test_binary(name, pair):
    check(getattr(plait, name), getattr(torch, name), *pair)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
@given(pair=broadcastable(2, dtypes=["float64"]))
def test_binary_with_nan_and_infinities(name, pair):
    check(getattr(plait, name), getattr(torch, name), *pair)


@given(broadcastable(3, dtypes=["float64"], special=False))
def test_power_xlogy_remainder_and_where(parts):
    a, b, c = parts
    check(plait.power, torch.pow, np.abs(a) + 0.1, b)
    check(plait.xlogy, torch.xlogy, a, np.abs(b) + 0.1)
    check(plait.remainder, torch.remainder, a, b + 0.01)
    check(
        lambda x, y: plait.where(c > 0, x, y),
        lambda x, y: torch.where(torch.tensor(np.array(c > 0, order="C")), x, y),
        a,
        b,
    )
    check(lambda x: x.clip(-1, 1) ** 3, lambda x: x.clip(-1, 1) ** 3, a)


REDUCTIONS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "min": torch.amin,
    "logsumexp": torch.logsumexp,
    "var": lambda x, axes, keepdim: torch.var(x, axes, correction=0, keepdim=keepdim),
}


@pytest.mark.parametrize("name", REDUCTIONS)
@given(data=st.data(), keepdims=st.booleans())
def test_reduction(name, data, keepdims):
    x = data.draw(smooth(data.draw(shapes(min_rank=1, empty=name in ("sum", "mean")))))
    x = x.round() if name in ("max", "min") else x  # ties share the gradient
    axis = data.draw(axes_of(x).filter(lambda axis: axis != ()))
    dims = tuple(range(x.ndim)) if axis is None else axis
    check(lambda x: getattr(plait, name)(x, axis, keepdims), lambda x: REDUCTIONS[name](x, dims, keepdims), x)


ALONG_AXIS = {
    "softmax": (plait.softmax, torch.softmax),
    "log_softmax": (plait.log_softmax, torch.log_softmax),
    "log_sigmoid": (lambda x, _: plait.log_sigmoid(x), lambda x, _: functional.logsigmoid(x)),
    "repeat": (lambda x, axis: plait.repeat(x, 3, axis), lambda x, axis: x.repeat_interleave(3, axis)),
    "tile": (lambda x, _: plait.tile(x, (2, 3)), lambda x, _: x.tile(2, 3)),
    "normalize": (plait.normalize, lambda x, axis: functional.normalize(x, dim=axis)),
    "cumsum": (plait.cumsum, torch.cumsum),
    "sort": (plait.sort, lambda x, axis: x.sort(dim=axis, stable=True)[0]),
    "flip": (plait.flip, lambda x, axis: x.flip(axis)),
    "moveaxis": (
        lambda x, axis: plait.moveaxis(x, axis, 0).ravel(),
        lambda x, axis: x.moveaxis(axis, 0).ravel(),
    ),
    "concatenate": (
        lambda x, axis: plait.concatenate([x, 2 * x], axis),
        lambda x, axis: torch.cat([x, 2 * x], axis),
    ),
    "stack": (lambda x, axis: plait.stack([x, x * x], axis), lambda x, axis: torch.stack([x, x * x], axis)),
    "split": (lambda x, axis: plait.split(x, [1], axis)[1], lambda x, axis: x.tensor_split([1], axis)[1]),
}


@pytest.mark.parametrize("name", ALONG_AXIS)
@given(data=st.data())
def test_along_an_axis(name, data):
    x = data.draw(smooth(data.draw(shapes(min_rank=1))))
    axis = data.draw(axis_of(x))
    ours, theirs = ALONG_AXIS[name]
    check(lambda x: ours(x, axis), lambda x: theirs(x, axis), x)


@given(st.data())
def test_gather_and_scatter(data):
    x = data.draw(smooth(data.draw(shapes(min_rank=1, empty=False))))
    axis = data.draw(axis_of(x))
    ids = np.random.default_rng(0).integers(x.shape[axis], size=x.shape)
    t, row = torch.tensor(ids), ids.ravel()[: x.shape[axis]]
    check(lambda x: plait.take_along_axis(x, ids, axis), lambda x: x.gather(axis, t), x)
    check(lambda x, y: plait.scatter_add(x, ids, y, axis), lambda x, y: x.scatter_add(axis, t, y), x, x)
    check(lambda x: plait.take(x, row, axis), lambda x: x.index_select(axis, torch.tensor(row)), x)
    check(
        lambda x, y: plait.index_add(x, row, y, axis),
        lambda x, y: x.index_add(axis, torch.tensor(row), y),
        x,
        x,
    )
    check(lambda x: plait.top_k(x, 1, axis)[0], lambda x: x.topk(1, axis)[0], x)
    for index in (..., slice(None, None, 2)), ([0, 0, -1], None), x > 0:
        theirs = torch.tensor(np.array(index, order="C")) if isinstance(index, np.ndarray) else index
        check(lambda x, index=index: x[index], lambda x, index=theirs: x[index], x)


@given(
    st.data(), shapes(3, 3), st.sampled_from([(), (2,), (2, 1)]), st.sampled_from([(), (2,), (0, 1, 1), None])
)
def test_matmul(data, sizes, left, right):
    m, k, n = sizes
    a = data.draw(smooth((*left, m, k)))
    check(
        plait.matmul,
        torch.matmul,
        a,
        data.draw(smooth((k,) if right is None else (*right, k, n))).astype(a.dtype),
    )


@given(st.data(), st.sampled_from(["none", "sum", "mean"]), st.booleans(), st.booleans(), st.booleans())
def test_cross_entropies(data, reduction, soft, weighted, masked):
    x = data.draw(smooth(data.draw(shapes(min_rank=1, empty=False))))
    axis, rng = data.draw(axis_of(x)), np.random.default_rng(0)
    classes, positions = x.shape[axis], x.sum(axis).shape
    targets = rng.random(x.shape).astype(x.dtype) if soft else rng.integers(classes, size=positions)
    rows = np.moveaxis(targets, axis, -1) if soft else np.eye(classes, dtype=x.dtype)[targets]
    weights = rng.random(classes).astype(x.dtype) if weighted else None
    mask = np.asarray(rng.random(positions) < (0.6 if masked else 2))
    options = {"weights": weights, "mask": mask if masked else None, "axis": axis, "reduction": reduction}

    def by_definition(logs):
        terms = logs.moveaxis(axis, -1) * torch.tensor(rows * (weights if weighted else 1))
        losses = -terms.sum(-1) * torch.tensor(mask)
        return (
            losses
            if reduction == "none"
            else losses.sum() / (max(int(mask.sum()), 1) if reduction == "mean" else 1)
        )

    check(
        lambda x: plait.softmax_cross_entropy(x, targets, **options),
        lambda x: by_definition(x.log_softmax(axis)),
        x,
    )
    check(
        lambda x: plait.cross_entropy(x, targets, **options),
        lambda x: by_definition(x.log()),
        np.abs(x) + 0.1,
    )


def test_sparse_targets_are_soft_rows():
    targets = plait.SparseTargets(plait.ragged([[0, 2], [], [1]]), [0.25, 0.75, 1.0])
    rows = torch.tensor([[0.25, 0, 0.75], [0, 0, 0], [0, 1, 0]], dtype=torch.float64)
    x = np.random.default_rng(0).standard_normal((3, 3))
    check(lambda x: plait.softmax_cross_entropy(x, targets), lambda x: functional.cross_entropy(x, rows), x)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.data())
def test_segments(lengths, data):
    x = data.draw(smooth((sum(lengths), 3)))
    for name, reduce in {
        "segment_sum": torch.sum,
        "segment_mean": torch.mean,
        "segment_max": torch.amax,
    }.items():
        check(
            lambda x, name=name: getattr(plait, name)(plait.Ragged(x, lengths)),
            lambda x, reduce=reduce: torch.stack([reduce(rows, 0) for rows in x.split(lengths)]),
            x,
        )
    check(
        lambda x: plait.segment_softmax(plait.Ragged(x, lengths)).values,
        lambda x: torch.cat([rows.softmax(0) for rows in x.split(lengths)]),
        x,
    )


@given(st.data(), st.sampled_from([1, 1.5, 2, 3, np.inf]), st.booleans())
def test_norm(data, order, keepdims):
    x = data.draw(smooth(data.draw(shapes(min_rank=1, empty=False))))
    x = x * data.draw(st.sampled_from([1, 1, 0]))
    axis = data.draw(axes_of(x).filter(lambda axis: axis != ()))
    check(
        lambda x: plait.norm(x, axis, keepdims, order),
        lambda x: torch.linalg.vector_norm(x, order, axis, keepdims),
        x,
    )


def test_the_deviation_of_a_constant_row_has_no_slope():
    check(lambda x: x.std(1), lambda x: x.std(1, correction=0), np.array([[2.0, 2, 2], [1, 2, 4]]))


@pytest.mark.parametrize(
    ("ours", "theirs"), [("reflect", "reflect"), ("edge", "replicate"), ("wrap", "circular")]
)
def test_pad(ours, theirs):
    check(
        lambda x: plait.pad(x, [(0, 0), (1, 2), (3, 0)], ours),
        lambda x: functional.pad(x, (3, 0, 1, 2), theirs),
        np.random.default_rng(0).standard_normal((2, 3, 4)),
    )


@given(st.data(), st.sampled_from(["none", "sum"]), st.sampled_from([0.1, 1]))
def test_label_smoothing_and_divergence(data, reduction, share):
    x, rng = data.draw(smooth(data.draw(shapes(2, 3, empty=False)))), np.random.default_rng(0)
    classes = x.shape[1]
    weights, ids = rng.random(classes).astype(x.dtype), rng.integers(classes, size=x.sum(1).shape)
    rows, mask = (
        np.asarray(plait.softmax(rng.random(x.shape).astype(x.dtype), 1)),
        rng.random(ids.shape) < 0.7,
    )
    both = {"reduction": reduction, "label_smoothing": share}

    def theirs(targets):
        return lambda x: functional.cross_entropy(x, torch.tensor(targets), torch.tensor(weights), **both)

    def from_probabilities(x, *rest, **options):
        return plait.cross_entropy(plait.softmax(x, 1), *rest, **options)

    sparse = plait.SparseTargets(plait.Ragged(ids.ravel(), [1] * ids.size), np.ones(ids.size))
    for loss in plait.softmax_cross_entropy, from_probabilities:
        check(lambda x, loss=loss: loss(x, rows, weights, axis=1, **both), theirs(rows), x)
        for targets in ids, sparse:
            check(
                lambda x, loss=loss, targets=targets: loss(x, targets, weights, mask, 1, **both),
                theirs(np.where(mask, ids, -100)),
                x,
            )
    check(
        lambda x, t: plait.kl_divergence(x, t, mask=mask, axis=1),
        lambda x, t: (
            (functional.kl_div(x.log_softmax(1), t, reduction="none").sum(1) * torch.tensor(mask)).sum()
            / max(int(mask.sum()), 1)
        ),
        x,
        rows,
    )


@given(st.data(), st.sampled_from(["none", "sum", "mean"]))
def test_losses_for_each_element(data, reduction):
    x, rng = data.draw(smooth(data.draw(shapes(min_rank=1, empty=False)))), np.random.default_rng(0)
    targets, weights = rng.random(x.shape).astype(x.dtype), rng.random(x.shape[-1]).astype(x.dtype)
    w, mask = torch.tensor(weights), np.arange(x.shape[-1]) % 3 == 0
    binary, their_binary = plait.binary_cross_entropy_with_logits, functional.binary_cross_entropy_with_logits
    check(
        lambda x, t: binary(x, t, reduction=reduction),
        lambda x, t: their_binary(x, t, reduction=reduction),
        x,
        targets,
    )
    check(
        lambda x: binary(x, targets > 0.5, weights, reduction=reduction, positive_weights=3 * weights),
        lambda x: their_binary(x, torch.tensor(targets).round(), w, reduction=reduction, pos_weight=3 * w),
        x,
    )
    check(
        lambda x, t: plait.squared_error(x, t, reduction=reduction),
        lambda x, t: functional.mse_loss(x, t, reduction=reduction),
        x,
        targets,
    )
    check(
        lambda x, t: plait.squared_error(x, t, mask=mask),
        lambda x, t: functional.mse_loss(x[..., ::3], t[..., ::3]),
        x,
        targets,
    )


@pytest.mark.parametrize(
    "subscripts", ["bhqd,bhkd->bhqk", "bi,ijk,bj->bk", "iij,j", "...d,...d", "ab,bc,cd,da"]
)
def test_einsum(subscripts):
    rng = np.random.default_rng(0)
    operands = [rng.standard_normal((3,) * len(part)) for part in subscripts.split("->")[0].split(",")]
    check(lambda *xs: plait.einsum(subscripts, *xs), lambda *xs: torch.einsum(subscripts, *xs), *operands)


@given(st.data(), st.sampled_from([None, "relu", "tanh", "sigmoid", "gelu"]), st.sampled_from(FLOATS))
def test_linear(data, activation, dtype):
    shape, width = data.draw(shapes(1, 3)), data.draw(st.sampled_from([1, 3, 17, 70]))
    x, w, b = (data.draw(arrays(s, [dtype], special=False)) for s in (shape, (shape[-1], width), (width,)))
    activate = getattr(functional, activation) if activation else torch.positive
    check(lambda *a: plait.linear(*a, activation), lambda x, w, b: activate(x @ w + b), x, w / 8, b)
    check(lambda *a: plait.linear(*a, None, activation), lambda x, w: activate(x @ w), x, w / 8)


@given(st.data(), st.integers(0, 70), st.sampled_from([3, 17, 70]), st.sampled_from(FLOATS))
def test_layer_norm_of_a_sum(data, rows, width, dtype):
    x, scale = (data.draw(arrays((2, *s), [dtype], special=False)) for s in ((rows, width), (width,)))
    check(
        lambda x, residual, *weights: plait.layer_norm(x, *weights, residual=residual),
        lambda x, residual, *weights: functional.layer_norm(x + residual, (width,), *weights),
        *x,
        *scale,
    )


@given(st.data(), st.lists(st.tuples(*[st.sampled_from([1, 0, 5, 17, 70])] * 2), min_size=1, max_size=3))
def test_cross_attention(data, pairs):
    lengths, key_lengths = map(list, zip(*pairs, strict=True))
    heads, width = data.draw(st.sampled_from([(1, 3), (2, 64), (3, 21)]))
    dtypes = [data.draw(st.sampled_from(FLOATS))]
    queries = data.draw(arrays((sum(lengths), width), dtypes, special=False))
    keys, values = data.draw(arrays((2, sum(key_lengths), width), dtypes, special=False))

    def theirs(q, k, v):
        q, k, v = (x.unflatten(1, (heads, -1)).transpose(0, 1) for x in (q, k, v))
        parts = zip(q.split(lengths, 1), k.split(key_lengths, 1), v.split(key_lengths, 1), strict=True)
        mixed = [(q @ k.mT / (width // heads) ** 0.5).softmax(-1) @ v for q, k, v in parts]
        return torch.cat(mixed, 1).transpose(0, 1).flatten(1)

    check(lambda *a: plait.cross_attention(*a, lengths, key_lengths, heads), theirs, queries, keys, values)
