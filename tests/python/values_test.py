"""Each operation's values, against NumPy."""

import math
import operator
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    DTYPES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    arrays,
    assert_same,
    axes_of,
    axis_of,
    broadcastable,
    shapes,
)

import plait


def by_float64(formula):
    return lambda x, *rest: np.asarray(formula(x.astype("float64"), *rest)).astype(x.dtype)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


SAME_AS_NUMPY = [
    "negative",
    "abs",
    "sign",
    "square",
    "floor",
    "ceil",
    "round",
    "exp",
    "expm1",
    "log",
    "log1p",
]
SAME_AS_NUMPY += ["sqrt", "sin", "cos", "tanh", "isnan", "isinf", "isfinite", "logical_not"]
ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": sigmoid,
    "softplus": lambda x: np.logaddexp(x, 0),
    "log_sigmoid": lambda x: -np.logaddexp(-x, 0),
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * np.vectorize(math.erfc, otypes=[float])(-x / 2**0.5) / 2,
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
}


@pytest.mark.parametrize("name", SAME_AS_NUMPY)
@given(x=arrays(dtypes=NUMBERS))
def test_unary(name, x):
    assert_same(getattr(plait, name)(x), getattr(np, name)(x))


@pytest.mark.parametrize("name", ACTIVATIONS)
@given(x=arrays(dtypes=FLOATS))
def test_activation(name, x):
    if name in ("silu", "gelu"):
        x = np.where(x == -np.inf, -100, x)  # the formula above would multiply that by 0
    assert_same(getattr(plait, name)(x), by_float64(ACTIVATIONS[name])(x))


BINARY = {
    **dict.fromkeys(["add", "multiply", "maximum", "minimum", "logical_and", "logical_or"], DTYPES),
    **dict.fromkeys(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"], DTYPES),
    **dict.fromkeys(["subtract", "divide", "floor_divide", "remainder"], NUMBERS),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], ("bool", *INTEGERS)),
    "power": FLOATS,
    "logaddexp": NUMBERS,
}


@pytest.mark.parametrize("name", BINARY)
@given(data=st.data())
def test_binary_broadcasts_and_promotes(name, data):
    a, b = data.draw(broadcastable(2, dtypes=BINARY[name]))
    assert_same(getattr(plait, name)(a, b), getattr(np, name)(a, b))


OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize("name", OPERATORS)
@given(
    x=arrays(dtypes=NUMBERS),
    other=st.sampled_from([3, -2.5, True, np.float64(2), np.int32(4), [2], np.ones(1)]),
)
def test_operators_take_anything_on_either_side(name, x, other):
    apply = getattr(operator, name)
    assert_same(apply(plait.asarray(x), other), apply(x, other))
    assert_same(apply(other, plait.asarray(x)), apply(other, x))


@given(x=arrays(dtypes=INTEGERS))
def test_integer_operators(x):
    for formula in (
        lambda x: (x & 6 | 1) ^ ~x,
        lambda x: 5 ^ (3 | (12 & x)),
        lambda x: (-x) ** 2 + 2 ** abs(+x),
    ):
        assert_same(formula(plait.asarray(x)), formula(x))


@given(broadcastable(3, dtypes=NUMBERS))
def test_where_and_clip(parts):
    a, b, c = parts
    assert_same(plait.where(a > 0, b, c), np.where(a > 0, b, c))
    assert_same(plait.clip(a, b, c), np.clip(a, b, c))
    assert_same(plait.clip(a, max=2), np.clip(a, None, 2))


@given(x=arrays(special=False), dtype=st.sampled_from(DTYPES))
def test_astype(x, dtype):
    assert_same(plait.asarray(x).astype(np.dtype(dtype)), x.astype(dtype))


def logsumexp(x, axis, keepdims):
    return np.log(np.exp(x.astype("float64")).sum(axis, keepdims=keepdims)).astype(x.dtype)


def over_several_axes(reduce):
    def reduced(x, axis, keepdims):
        axes = (
            range(x.ndim) if axis is None else sorted(each % x.ndim for each in np.atleast_1d(axis).tolist())
        )
        kept = [each for each in range(x.ndim) if each not in axes]
        rows = x.transpose([*kept, *axes]).reshape(
            *(x.shape[each] for each in kept), math.prod(x.shape[a] for a in axes)
        )
        return np.expand_dims(reduce(rows, -1), tuple(axes) if keepdims else ())

    return reduced


def skipping_nan(reduce):
    """NumPy's own takes NaN for an infinity, and so may point at one."""

    def position(row):
        return np.flatnonzero(~np.isnan(row))[reduce(row[~np.isnan(row)])]

    def positions(rows, _axis):
        reduce(rows, -1)  # raises if they are empty
        return np.array([position(row) for row in rows.reshape(-1, rows.shape[-1])], "int64").reshape(
            rows.shape[:-1]
        )

    return positions


REDUCTIONS = {
    **{name: getattr(np, name) for name in ["sum", "mean", "var", "std", "any", "all", "max", "min"]},
    "argmax": over_several_axes(np.argmax),
    "argmin": over_several_axes(np.argmin),
    "nanargmax": over_several_axes(skipping_nan(np.argmax)),
    "nanargmin": over_several_axes(skipping_nan(np.argmin)),
    "iamax": over_several_axes(lambda x, axis: np.abs(x).argmax(axis)),
    "logsumexp": logsumexp,
}


@pytest.mark.parametrize("name", REDUCTIONS)
@given(data=st.data(), keepdims=st.booleans())
def test_reduction(name, data, keepdims):
    x = data.draw(arrays(dtypes=FLOATS if name == "logsumexp" else DTYPES))
    options = {"axis": data.draw(axes_of(x)), "keepdims": keepdims}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = REDUCTIONS[name](x, **options)
    except ValueError:
        with pytest.raises(ValueError, match=name):
            getattr(plait, name)(x, **options)
    else:
        assert_same(getattr(plait, name)(x, **options), expected, slack=100)


@st.composite
def with_axis(draw, empty=True, **options):
    x = draw(arrays(draw(shapes(min_rank=1, empty=empty)), **options))
    return x, draw(axis_of(x))


@given(with_axis())
def test_cumsum(case):
    x, axis = case
    assert_same(plait.cumsum(x, axis), np.cumsum(x, axis), slack=100)
    assert_same(plait.cumsum(x), np.cumsum(x), slack=1000)
    assert_same(
        plait.cumsum(x, axis, reverse=True), np.flip(np.cumsum(np.flip(x, axis), axis), axis), slack=100
    )


@given(with_axis(dtypes=FLOATS))
def test_softmax(case):
    x, axis = case
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    assert_same(plait.log_softmax(x, axis), logs)
    assert_same(plait.softmax(x, axis), np.exp(logs))


@given(with_axis(), st.data())
def test_sorting(case, data):
    x, axis = case
    assert_same(plait.sort(x, axis), np.sort(x, axis))
    assert_same(plait.argsort(x, axis), np.argsort(x, axis, kind="stable"))
    k = data.draw(st.integers(0, x.shape[axis]))
    # Largest first, and the first of equal values first.
    order = np.flip(x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, kind="stable"), axis).take(
        range(k), axis
    )
    values, indices = plait.top_k(x, k, axis)
    assert_same(indices, order)
    assert_same(values, np.take_along_axis(x, order, axis))


@given(with_axis(), st.data())
def test_rearranging(case, data):
    x, axis = case
    other, order = data.draw(axis_of(x)), data.draw(st.permutations(range(x.ndim)))
    for name, *arguments in [
        ("reshape", x.shape[::-1]),
        ("ravel",),
        ("transpose",),
        ("transpose", order),
        ("swapaxes", axis, other),
        ("moveaxis", axis, other),
        ("expand_dims", axis),
        ("expand_dims", (0, -1)),
        ("squeeze",),
        ("flip",),
        ("flip", axis),
        ("broadcast_to", (2, *x.shape)),
        ("copy",),
        ("flatnonzero",),
        ("zeros_like",),
        ("ones_like",),
        ("full_like", 1),
    ]:
        assert_same(getattr(plait, name)(x, *arguments), getattr(np, name)(x, *arguments))


@given(with_axis(), st.data())
def test_joining_and_splitting(case, data):
    x, axis = case
    y = data.draw(arrays(x.shape))
    assert_same(plait.concatenate([x, y, x], axis), np.concatenate([x, y, x], axis))
    assert_same(plait.stack([x, y], axis), np.stack([x, y], axis))
    places = sorted(data.draw(st.lists(st.integers(0, 6), max_size=3)))
    pieces = [*plait.split(x, places, axis), *plait.split(x, 1, axis), *plait.unstack(x, axis)]
    for ours, theirs in zip(pieces, [*np.split(x, places, axis), x, *np.moveaxis(x, axis, 0)], strict=True):
        assert_same(ours, theirs)


@given(with_axis(empty=False, dtypes=NUMBERS), st.data())
def test_gather_and_scatter(case, data):
    x, axis = case
    extent, before = x.shape[axis], (slice(None),) * (axis % x.ndim)
    indices = data.draw(arrays(data.draw(shapes(max_rank=1)), INTEGERS)) % (2 * extent) - extent
    assert_same(plait.take(x, indices, axis), np.take(x, indices, axis))
    assert_same(plait.take(x, indices), np.take(x, indices))
    updates, expected = data.draw(arrays(np.shape(np.take(x, indices, axis)), [x.dtype.name])), x.copy()
    np.add.at(expected, (*before, indices), updates)
    assert_same(plait.index_add(x, indices, updates, axis), expected, slack=10)

    shape = np.take(x, [0, 0, 0], axis).shape
    indices = data.draw(arrays(shape, INTEGERS)) % (2 * extent) - extent
    assert_same(plait.take_along_axis(x, indices, axis), np.take_along_axis(x, indices, axis))
    updates, expected, places = data.draw(arrays(shape, [x.dtype.name])), x.copy(), list(np.indices(shape))
    places[axis] = indices
    np.add.at(expected, tuple(places), updates)
    assert_same(plait.scatter_add(x, indices, updates, axis), expected, slack=10)


@given(
    st.data(),
    shapes(3, 3),
    shapes(0, 2),
    st.sampled_from(["stacks", "left", "right", "row", "column", "vectors"]),
)
def test_matmul(data, sizes, batch, kind):
    (m, k, n), batch = sizes, tuple(min(extent, 3) for extent in batch)
    left, right = {
        "stacks": ((*batch, m, k), (*batch[1:], k, n)),
        "left": ((*batch, m, k), (k, n)),
        "right": ((m, k), (*batch, k, n)),
        "row": ((k,), (*batch, k, n)),
        "column": ((*batch, m, k), (k,)),
        "vectors": ((k,), (k,)),
    }[kind]
    a, b = data.draw(arrays(left, NUMBERS)), data.draw(arrays(right, NUMBERS))
    assert_same(plait.asarray(a) @ b, a @ b, slack=200)
    assert_same(a @ plait.asarray(b), a @ b, slack=200)


@given(st.lists(st.integers(0, 5), max_size=5), st.data())
def test_sequences(lengths, data):
    x = data.draw(arrays((sum(lengths), 3), FLOATS))
    batch, pieces = plait.Ragged(x, lengths), np.split(x, np.cumsum(lengths, dtype=int))[:-1]
    for name, reduce in {
        "segment_sum": lambda rows: rows.sum(0),
        "segment_mean": lambda rows: rows.mean(0),
        "segment_max": lambda rows: rows.max(0),
        "first_rows": lambda rows: rows[0],
        "last_rows": lambda rows: rows[-1],
    }.items():
        expected = [reduce(rows) if len(rows) else np.zeros(3) for rows in pieces]
        assert_same(getattr(plait, name)(batch), np.array(expected, x.dtype).reshape(-1, 3))
    assert_same(plait.reverse_rows(batch).values, np.concatenate([x[:0], *(rows[::-1] for rows in pieces)]))
    assert_same(plait.from_padded(plait.to_padded(batch), lengths).values, x)
    assert plait.positions(batch.layout).tolist() == [place for length in lengths for place in range(length)]
    assert plait.sequence_ids(batch.layout).tolist() == np.repeat(range(len(lengths)), lengths).tolist()


def test_creation():
    assert_same(plait.zeros((2, 0)), np.zeros((2, 0), "float32"))
    assert_same(plait.ones(3, int), np.ones(3, int))
    assert_same(plait.full((2,), 7), np.full((2,), 7))
    assert_same(plait.full((), 0.5), np.float32(0.5))
    assert_same(plait.arange(4), np.arange(4))
    assert_same(plait.arange(9, 1, -3, dtype=plait.int32), np.arange(9, 1, -3, dtype="int32"))
    assert_same(plait.arange(0, 1, 0.25), np.arange(0, 1, 0.25, dtype="float32"))
    assert_same(plait.linspace(1, 2, 7, np.float64), np.linspace(1, 2, 7))
    assert_same(plait.eye(3), np.eye(3, dtype="float32"))
    assert_same(plait.one_hot([2, 0], 3), np.eye(3, dtype="float32")[[2, 0]])


def test_random_keys_follow_philox():
    key = plait.random.key(87654321, stream=1)
    assert plait.random.bits(key, 4).tolist() == [0xAB1E98C7, 0xCDF5CFA7, 0xF1867731, 0x4C3F748E]
    assert plait.random.uniform(key, dtype="float64").item() == (0xE98C7 * 2**32 + 0xCDF5CFA7) / 2**52
    assert sorted(plait.random.permutation(key, 9).tolist()) == list(range(9))
    draws = plait.random.normal(key, 20000, mean=3, deviation=2)
    assert (draws.mean().item(), draws.std().item()) == pytest.approx((3, 2), abs=0.05)
    assert set(plait.random.integers(key, 200, low=-1, high=2).tolist()) == {-1, 0, 1}


@st.composite
def equations(draw):
    """With diagonals, ellipses, broadcast axes and empty ones."""
    extent = st.sampled_from([2, 3, 2, 3, 1, 5, 0])
    extents, stack = {letter: draw(extent) for letter in "abcDE"}, draw(st.lists(extent, max_size=2))
    dtypes = draw(st.sampled_from([["float64"], FLOATS, ["bool"], ["int32"], DTYPES]))
    parts, operands = [], []
    for _ in range(draw(st.sampled_from([2, 1, 2, 3, 3, 4, 10]))):
        letters = draw(st.text("abcDE", max_size=4))
        narrow = draw(st.text("abcDE", max_size=1))
        shape = [1 if letter == narrow else extents[letter] for letter in letters]
        if draw(st.booleans()):
            place = draw(st.integers(0, len(letters)))
            letters = f"{letters[:place]}...{letters[place:]}"
            shape[place:place] = [draw(st.sampled_from([n, n, 1])) for n in stack[draw(st.integers(0, 2)) :]]
        parts.append(letters)
        operands.append(draw(arrays(tuple(shape), dtypes, special=False)))
    subscripts = ", ".join(parts)
    if draw(st.booleans()):
        kept = [letter for letter in extents if letter in subscripts and draw(st.booleans())]
        subscripts += " -> " + "".join(draw(st.permutations([*kept, "..."])))
    return subscripts, operands


@settings(max_examples=400)
@given(equations())
def test_einsum(equation):
    subscripts, operands = equation
    dtype = np.result_type(*operands)
    ours = plait.einsum(subscripts, *operands)
    if dtype.kind != "f":
        assert_same(ours, np.einsum(subscripts, *operands))
        return
    wide = [operand.astype("float64") for operand in operands]
    scale = max(np.max(np.einsum(subscripts, *map(np.abs, wide)), initial=0), 1)
    assert_same(ours / float(scale), np.asarray(np.einsum(subscripts, *wide) / scale, dtype))


@given(arrays(), st.integers(-6, 6), st.lists(st.integers(0, 3), max_size=5))
def test_triangles_and_tiles(x, diagonal, counts):
    assert_same(plait.tile(x, counts), np.tile(x, counts))
    if x.ndim >= 2:
        assert_same(plait.triu(x, diagonal), np.triu(x, diagonal))
        assert_same(plait.tril(x, diagonal), np.tril(x, diagonal))


@given(arrays(), st.integers(0, 3), st.data())
def test_repeat(x, count, data):
    axis = data.draw(st.none() | axis_of(x)) if x.ndim else None
    for counts in count, [count], (np.arange(x.size if axis is None else x.shape[axis]) + count) % 3:
        assert_same(plait.repeat(x, counts, axis), np.repeat(x, counts, axis))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@given(data=st.data())
def test_pad(mode, data):
    x = data.draw(arrays(data.draw(shapes(1, 3, empty=mode == "constant"))))
    pair = st.tuples(st.integers(0, 9), st.integers(0, 9))
    widths = data.draw(st.integers(0, 3) | pair | st.lists(pair, min_size=x.ndim, max_size=x.ndim))
    options = {"constant_values": 1} if mode == "constant" else {}
    assert_same(plait.pad(x, widths, mode, **options), np.pad(x, widths, mode, **options))


@given(arrays(), st.booleans(), st.booleans())
def test_unique(x, index, counts):
    assert_same(plait.unique(x), np.unique(x))
    for ours, theirs in zip(
        plait.unique(x, index, True, counts), np.unique(x, index, True, counts), strict=True
    ):
        assert_same(ours, theirs)


@given(st.data(), st.sampled_from([1, 2, 3, np.inf]))
def test_norm(data, order):
    x = data.draw(arrays(data.draw(shapes(min_rank=1, empty=False)), NUMBERS))
    axis = data.draw(axis_of(x))
    assert_same(plait.norm(x, axis, ord=order), np.linalg.norm(x, order, axis))


@pytest.mark.parametrize("classes", [1, 2, 5, 8, 9])
def test_categorical_draws_follow_the_probabilities(classes):
    draws, chances = 20000, np.random.default_rng(classes).dirichlet(np.ones(classes), 3)
    found = np.asarray(plait.random.categorical(plait.random.key(1), np.log(chances.T) + 500, draws, axis=0))
    assert found.shape == (draws, 3)
    shares = np.eye(classes)[found].mean(0)
    assert np.all(np.abs(shares - chances) <= 4 * np.sqrt(np.abs(chances * (1 - chances)) / draws) + 1e-12)
    assert np.mean(found[:, 0] == found[:, 1]) == pytest.approx(chances[0] @ chances[1], abs=0.02)
