import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same, assert_same_trees, normal
from torch.nn import functional

import plait
from plait import nn

KEY = plait.random.key(1)
LENGTHS = st.lists(st.integers(0, 6), min_size=1, max_size=4).filter(any)


def built(layer, width=4):
    layer.build(KEY, plait.Ragged(normal(1, width), [1]), dtype="float64")
    layer.load_state(
        {name: normal(*x.shape, seed=i) / 2 for i, (name, x) in enumerate(layer.state().items())}
    )
    return layer


def check(layer, lengths, on_sequence):
    """`on_sequence` takes the rows of one sequence, and then the layer's parameters, in PyTorch."""
    x = normal(sum(lengths), 4)
    rows, *weights = (
        torch.tensor(np.asarray(t), requires_grad=True) for t in (x, *built(layer).parameters().values())
    )
    expected = torch.cat(
        [on_sequence(sequence, *weights) for sequence in rows.split(lengths) if len(sequence)]
    )
    wanted = torch.autograd.grad(expected.sin().sum(), [*weights, rows], materialize_grads=True)

    def loss(layer, x):
        y = layer(plait.Ragged(x, lengths)).values
        return plait.sin(y).sum(), y

    (by_weights, by_x), y = plait.grad(loss, (0, 1), has_aux=True)(layer, x)
    assert_same_trees(
        [y, *by_weights.values(), by_x], [each.detach() for each in (expected, *wanted)], slack=100
    )


@given(LENGTHS, st.booleans())
def test_gru(lengths, backwards):
    def gru(x, w, b, r, c):
        weights = {"weight_ih_l0": w.T, "bias_ih_l0": b, "weight_hh_l0": r.T, "bias_hh_l0": c}
        turn = (lambda rows: rows.flip(0)) if backwards else (lambda rows: rows)
        return turn(torch.func.functional_call(torch.nn.GRU(4, 3).double(), weights, turn(x))[0])

    check(nn.GRU(3, backwards=backwards), lengths, gru)


@given(LENGTHS, st.sampled_from([1, 2]), st.booleans())
def test_self_attention(lengths, heads, causal):
    def attend(x, w, b, out, c):
        q, k, v = (part.reshape(len(x), heads, -1).transpose(0, 1) for part in (x @ w + b).chunk(3, 1))
        return (
            functional.scaled_dot_product_attention(q, k, v, is_causal=causal).transpose(0, 1).flatten(1)
            @ out
            + c
        )

    check(nn.SelfAttention(6, heads, causal), lengths, attend)


@given(LENGTHS, st.sampled_from([1, 2]))
def test_cross_attention(lengths, heads):
    """Each sequence reads some columns of its own first row, and then of all its rows."""

    class Reading(nn.Module):
        def __init__(self):
            self.attend = nn.CrossAttention(6, heads)

        def __call__(self, x, context=None):
            counts = x.layout.tolist()
            starts = np.cumsum([0, *counts])
            rows = [row for i, n in enumerate(counts) if n for row in (starts[i], *range(*starts[i : i + 2]))]
            return self.attend(
                x, plait.Ragged(x.values[np.array(rows)][:, :3], [n + (n > 0) for n in counts])
            )

    def attend(x, wq, bq, w, b, out, c):
        parts = x @ wq + bq, *(torch.cat([x[:1], x])[:, :3] @ w + b).chunk(2, 1)
        q, k, v = (part.reshape(len(part), heads, -1).transpose(0, 1) for part in parts)
        return functional.scaled_dot_product_attention(q, k, v).transpose(0, 1).flatten(1) @ out + c

    check(Reading(), lengths, attend)


def test_attention_drops_weights_only_in_training():
    x = plait.Ragged(normal(7, 4), [3, 4])
    for layer, inputs in (
        (nn.SelfAttention(4, 2, dropout=0.5), [x]),
        (nn.CrossAttention(4, 2, dropout=0.5), [x, x]),
    ):
        layer.build(KEY, *inputs, dtype="float64")
        whole, dropped = layer(*inputs).values, layer(*inputs, nn.Context(True, KEY)).values
        assert not np.allclose(whole, dropped)
        assert_same(copy.deepcopy(layer)(*inputs, nn.Context(True, KEY)).values, dropped, slack=0)
        layer.dropout = 0
        assert_same(layer(*inputs, nn.Context(True, KEY)).values, whole, slack=0)


@given(LENGTHS)
def test_dense_without_a_bias(lengths):
    check(nn.Dense(3, "tanh", bias=False), lengths, lambda x, w: (x @ w).tanh())


def test_an_embedding_from_an_array_owns_a_copy():
    table = np.arange(6.0).reshape(3, 2)
    layer = nn.Embedding.from_array(table)
    table[:] = 0
    ids = plait.ragged([[2, -1], [0]])
    for each in layer, pickle.loads(pickle.dumps(layer)), layer.build(KEY, ids, dtype="float64"):
        assert_same(each(ids).values, [[4.0, 5], [0, 0], [0, 1]])
    assert plait.grad(lambda model: model(ids).values.sum())(layer)["table"].tolist() == [
        [1, 1],
        [0, 0],
        [1, 1],
    ]
    with pytest.raises(TypeError, match="floating"):
        nn.Embedding.from_array([[1, 2]])
    with pytest.raises(ValueError, match=r"rows and columns, got the shape \(2,\)"):
        nn.Embedding.from_array([1.0, 2])


def test_layer_norm_with_a_residual():
    norm, x, residual = built(nn.LayerNorm()), normal(5, 4), normal(5, 4, seed=1)
    weights = (torch.tensor(np.asarray(t)) for t in norm.parameters().values())
    expected = functional.layer_norm(torch.tensor(np.asarray(x + residual)), (4,), *weights)
    batch = plait.Ragged(x, [2, 3])
    assert_same(norm(x, residual=residual), expected)
    assert_same(norm(batch, residual=plait.Ragged(residual, [2, 3])).values, expected)
    with pytest.raises(ValueError, match="the lengths of x"):
        norm(batch, residual=plait.Ragged(residual, [3, 2]))
    with pytest.raises(TypeError, match="two batches or two tensors"):
        norm(batch, residual=residual)


@given(LENGTHS, st.integers(1, 4), st.booleans())
def test_convolution(lengths, size, causal):
    def convolve(x, w, b):
        padded = functional.pad(x.T, (size - 1, 0) if causal else ((size - 1) // 2, size // 2))
        return functional.gelu(functional.conv1d(padded, w.reshape(size, 4, 3).permute(2, 1, 0), b).T)

    check(nn.Conv1d(3, size, "gelu", causal), lengths, convolve)


@given(LENGTHS)
def test_layer_norm_and_lookahead(lengths):
    check(nn.LayerNorm(), lengths, lambda x, scale, bias: functional.layer_norm(x, (4,), scale, bias))
    check(nn.Lookahead(), lengths, lambda x: torch.cat([x, functional.pad(x[1:], (0, 0, 0, 1))], 1))


class Elman(nn.Cell):
    def __init__(self, width):
        self.state_widths = [width]
        self.input = nn.Dense(width)
        self.weight = nn.Variable()
        self.gain = 1.0

    def prepare(self, x, context):
        return self.input(x, context)

    def step(self, x, state, context):
        return plait.tanh(x + self.gain * state[0] @ context.read(self.weight, self.state_widths * 2))


@settings(max_examples=20)
@given(LENGTHS, st.booleans())
def test_a_cell_of_ones_own(lengths, compiled):
    def elman(x, w, b, r):
        states = [torch.full((3,), 0.5, dtype=x.dtype)]
        for row in x:
            states.append((row @ w + b + states[-1] @ r).tanh())
        return torch.stack(states[1:])

    with nn.defaults(initial_state=0.5):
        check(nn.Sequential(nn.Recurrence(Elman(3), compiled=compiled)), lengths, elman)


def test_a_step_is_recorded_once_and_again_when_the_cell_changes():
    calls = []

    class Counted(Elman):
        def step(self, *arguments):
            calls.append(1)
            return super().step(*arguments)

    layer, x = built(nn.Recurrence(Counted(3))), plait.Ragged(normal(9, 4), [9])
    for layer.cell.gain in 0.5, plait.asarray(2.0), plait.asarray(3.0):
        expected = nn.Recurrence(layer.cell, compiled=False)(x).values
        calls.clear()
        assert_same(layer(x).values, expected)
        assert_same(layer(x).values, expected)
        assert len(calls) == 1


def test_a_cell_draws_anew_at_each_step():
    class Noisy(nn.Cell):
        state_widths = (64,)

        def __init__(self):
            self.drop = nn.Dropout(0.5)

        def step(self, x, state, context):
            return self.drop(x, context)

    rows = nn.Recurrence(Noisy())(plait.Ragged(plait.ones((5, 64)), [5]), nn.Context(True, KEY)).values
    assert len(set(map(tuple, rows.tolist()))) == 5


def test_a_step_cannot_hide_a_layer_from_its_recording():
    outside = built(nn.Dense(4))

    class Borrowing(nn.Cell):
        state_widths = (4,)

        def step(self, x, state, context):
            return outside(x)

    with pytest.raises(ValueError, match="make it an attribute of the cell"):
        nn.Recurrence(Borrowing())(plait.Ragged(normal(2, 4), [2]))


class Centre(nn.Module):
    """A layer with a parameter and a running statistic."""

    def __init__(self):
        self.scale = nn.Variable(np.float64(2))
        self.mean = nn.Variable(nn.constant(0), learned=False)

    def __call__(self, x, context):
        mean = context.read(self.mean, x.values.shape[1:])
        if context.training:
            context.assign(self.mean, (mean + x.values.mean(0)) / 2)
        return (x - mean) * self.scale.value


def test_a_layer_of_ones_own_keeps_statistics_under_compile():
    x, context = plait.ragged([[[2.0], [6.0]]]), nn.Context(training=True)
    model = nn.Sequential(Centre(), nn.Map(plait.negative)).build(KEY, x, dtype="float64")
    step = plait.compile(plait.grad(lambda model, context: model(x, context).values.sum()))
    for mean in 0, 2, 3:
        assert model.state()["0.mean"].tolist() == [mean]
        assert_same_trees(step(model, context), {"0.scale": np.float64(2 * mean - 8)})
        context.update_statistics()


class Tangle(nn.Module):
    def __init__(self):
        shared, cell = nn.Dense(4), nn.LSTM(2, peepholes=True, cell_width=3, self_stabilize=True)
        self.layers = {"first": [shared, (Centre(),)], "again": shared}
        self.tied, self.cell = nn.Bidirectional(cell, cell), cell
        self.recurrence = nn.Recurrence(Elman(2))
        self.table = nn.Embedding(3, 4, self.initialize)
        self.recurrence.cell.parent = self

    def initialize(self, key, shape, dtype):
        return plait.random.normal(key, shape, dtype=dtype)

    def __call__(self, ids, context):
        x = self.layers["again"](self.layers["first"][0](self.table(ids, context), context), context)
        return self.recurrence(
            self.cell(self.tied(self.layers["first"][1][0](x, context), context), context), context
        )


IDS = plait.ragged([[0, 2, 1], [1]])


def tangle_loss(model):
    return plait.square(model(IDS, nn.Context()).values).sum()


def test_a_shared_part_is_one_parameter():
    model = Tangle().build(KEY, IDS, dtype="float64")
    names = list(model.parameters())
    assert names[:3] == ["layers.first.0.weight", "layers.first.0.bias", "layers.first.1.0.scale"]
    assert not [name for name in names if name.startswith(("cell.", "layers.again")) or "backward" in name]
    direction = {name: normal(*x.shape) for name, x in model.parameters().items()}
    gradients = plait.grad(tangle_loss)(model)

    def moved(step):
        parameters = plait.tree_map(lambda x, d: x + step * d, model, direction)
        return plait.square(model.apply(parameters, IDS, nn.Context()).values).sum().item()

    slope = sum((gradients[name] * direction[name]).sum().item() for name in names)
    assert slope == pytest.approx((moved(1e-6) - moved(-1e-6)) / 2e-6, rel=1e-6)


def test_copies_and_files_hold_the_whole_model(tmp_path):
    model = Tangle().build(KEY, IDS, dtype="float64")
    model.save(tmp_path / "model.safetensors")
    loaded = Tangle().build(plait.random.key(2), IDS, dtype="float64")
    loaded.load(tmp_path / "model.safetensors")
    copies, expected = (
        [loaded, copy.deepcopy(model), pickle.loads(pickle.dumps(model))],
        plait.grad(tangle_loss)(model),
    )
    plait.optim.SGD(model, 1).step(expected)
    for other in copies:
        assert_same_trees(plait.grad(tangle_loss)(other), expected)
    assert [file.name for file in tmp_path.iterdir()] == ["model.safetensors"]


def test_cycles_through_models_are_collected():
    gc.collect()
    before = plait.live_bytes()
    model = Tangle().build(KEY, IDS, dtype="float64")
    model.step = plait.compile(plait.grad(tangle_loss))
    model.optimizer = plait.optim.Adam(model, schedule=lambda _, owner=model: 1.0)
    model.optimizer.step(model.step(model))
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
    assert plait.live_bytes() == before


def test_crf():
    scores = plait.Ragged(plait.asarray([[2.0, 0], [0, 1], [0, 3]]), [2, 1])
    allowed = np.ones((3, 3), bool)
    allowed[0, 1] = False
    crf = nn.CRF(2, allowed).build(KEY, scores, dtype="float64")
    paths = np.exp([2, 0, 1])  # 00, 10 and 11
    assert crf(scores).tolist() == [[0, 0], [1]]
    assert_same(crf.loss(scores, [0, 0, 1]), [-np.log(paths[0] / paths.sum()), np.log1p(np.exp(-3))])
    best, _ = plait.crf_best_paths(scores, crf.transitions(), 2)
    assert best == [
        ([0, 0], pytest.approx(paths[0] / paths.sum())),
        ([1, 1], pytest.approx(paths[2] / paths.sum())),
    ]
    spans = [plait.CrfSpan(0, 0, [1], not_followed_by=[1])]
    assert plait.crf_span_probabilities(scores, crf.transitions(), spans) == pytest.approx([1 / paths.sum()])


def test_the_lstm_operation_is_the_layer():
    layer, x = built(nn.LSTM(3, backwards=True, initial_state=0.1)), plait.Ragged(normal(5, 4), [2, 3])
    assert_same(
        plait.lstm(x, [plait.LstmPass(*layer.parameters().values(), True, 0.1)]).values, layer(x).values
    )


def test_repr():
    model = nn.Sequential(nn.Dense(3, "relu"), nn.Sequential(nn.Last()))
    assert (
        repr(model) == "Sequential(\n  0: Dense(width=3, activation='relu', bias=True)\n"
        "  1: Sequential(\n    0: Last()\n  )\n)"
    )
    assert "parent: Tangle(...)" in repr(Tangle())


class ScaledByPlace(nn.Dense):
    def __call__(self, x, context=None):
        y = super().__call__(x, context)
        return y.with_values(y.values * np.arange(1.0, y.layout.rows + 1)[:, None])


def differentiate_twice(loss):
    return plait.grad(lambda *given: sum(plait.sin(g).sum() for g in plait.grad(loss)(*given).values()))


@pytest.mark.parametrize(
    "differentiate", [plait.grad, lambda loss: plait.compile(plait.grad(loss)), differentiate_twice]
)
@pytest.mark.parametrize(
    "between",
    [
        list,
        lambda: [nn.BatchNorm(), nn.Dense(5, "tanh"), nn.LayerNorm(), nn.Stabilizer()],
        lambda: [nn.Dropout(0.5), nn.BatchNorm()],
        lambda: [nn.Lookahead()],
        lambda: [nn.LSTM(3)],
        lambda: [ScaledByPlace(3)],
    ],
)
def test_a_sequential_over_repeated_words_has_the_gradients_of_its_layers_in_turn(between, differentiate):
    model = nn.Sequential(nn.Embedding(3, 4), *between(), nn.Bidirectional(nn.LSTM(3), nn.LSTM(3)))
    model.build(KEY, plait.ragged([[0]]), dtype="float64")

    def in_turn(model, x, context):
        for layer in model.layers:
            x = layer(x, context)
        return plait.sin(x.values).sum()

    expected = differentiate(in_turn)
    actual = differentiate(lambda model, x, context: plait.sin(model(x, context).values).sum())
    for seed in range(2):
        words = plait.Ragged(np.random.default_rng(seed).integers(-1, 3, 40, np.int32), [6, 3, 6, 5] * 2)
        found, wanted = (f(model, words, nn.Context(training=True, key=KEY)) for f in (actual, expected))
        assert_same_trees(list(found.values()), [np.asarray(each) for each in wanted.values()], slack=1000)
