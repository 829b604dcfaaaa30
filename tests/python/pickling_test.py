"""pickle and copy.deepcopy."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from support import assert_same, assert_same_trees, normal

import plait
from plait import nn, optim

KEY = plait.random.key(1)
IDS = plait.ragged([[0, 2, 1], [1]])
ROWS = plait.Ragged(normal(4, 3), [3, 1])


@pytest.fixture(params=["pickle", "deepcopy"])
def clone(request):
    return copy.deepcopy if request.param == "deepcopy" else lambda value: pickle.loads(pickle.dumps(value))


def test_values(clone):
    matrix = plait.sparse.from_dense([[0.0, 2], [3, 0]], "csc")
    x, rows, layout, sparse = clone((ROWS.values.T, ROWS, ROWS.layout, matrix))
    assert_same(x, ROWS.values.T, slack=0)
    assert (rows.tolist(), layout.tolist()) == (ROWS.tolist(), [3, 1])
    assert (sparse.format, sparse.to_dense().tolist()) == ("csc", [[0, 2], [3, 0]])
    for other in rows.values, copy.copy(ROWS.values):
        assert not np.shares_memory(np.asarray(other), np.asarray(ROWS.values))


class Gated(nn.Cell):
    state_widths = (3,)

    def __init__(self):
        self.gate = nn.Variable(nn.normal(1))

    def step(self, x, state, context):
        return x + state[0] * context.read(self.gate, 3)


def sampler():
    return nn.UnigramSampler(2, [1.0, 2, 3])


LAYERS = {
    nn.BatchNorm: lambda: nn.BatchNorm(epsilon=0.1),
    nn.Bidirectional: lambda: nn.Bidirectional(nn.LSTM(2), nn.LSTM(3)),
    nn.Conv1d: lambda: nn.Conv1d(2, 2, "relu", causal=True),
    nn.CRF: lambda: nn.CRF(3, np.tri(4, dtype=bool) | (np.arange(4) == 3)),
    nn.Dense: lambda: nn.Dense(2, "tanh"),
    nn.Dropout: lambda: nn.Dropout(0.5),
    nn.Embedding: lambda: nn.Embedding(3, 2, nn.normal(2)),
    nn.GRU: lambda: nn.GRU(2, backwards=True),
    nn.LSTM: lambda: nn.LSTM(2, peepholes=True, initial_state=0.3),
    nn.Map: lambda: nn.Map(plait.relu),
    nn.NCE: lambda: nn.NCE(sampler()),
    nn.Recurrence: lambda: nn.Recurrence(Gated()),
    nn.SampledSoftmax: lambda: nn.SampledSoftmax(sampler()),
    nn.SelfAttention: lambda: nn.SelfAttention(4, 2, causal=True, dropout=0.5),
    nn.Sequential: lambda: nn.Sequential(nn.Dense(2), nn.Map(plait.Tensor.copy)),
    **{kind: kind for kind in (nn.First, nn.Last, nn.LayerNorm, nn.Lookahead, nn.MaxPool, nn.MeanPool)},
    nn.Stabilizer: nn.Stabilizer,
}


@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_before_and_after_it_is_built(clone, kind):
    layer, x = LAYERS[kind](), IDS if kind is nn.Embedding else ROWS
    early = clone(layer)
    expected = layer.build(KEY, x, dtype="float64")(x, nn.Context(True, KEY))
    for other in early.build(KEY, x, dtype="float64"), clone(layer):
        assert repr(other) == repr(layer)
        assert_same(other(x, nn.Context(True, KEY)).values, expected.values, slack=0)


def test_a_context_goes_on_drawing(clone):
    context = nn.Context(True, KEY)
    context.next_key()
    assert clone(context).next_key().tolist() == plait.random.fold_in(KEY, 1).tolist()


def loss(model, context):
    return plait.square(model(IDS, context).values - 1).sum()


@pytest.mark.parametrize(
    "make",
    [
        lambda model: optim.SGD(model, momentum=0.9, schedule=optim.linear_schedule(9, 2)),
        lambda model: optim.Adam(model.parameters(), lazy=True, average_decay=0.5),
        lambda model: optim.AdamW(model, max_norm=0.1, schedule=optim.cosine_schedule(9)),
        lambda model: optim.AdamW(model, groups=[optim.Group(roles="bias", rate_factor=3, weight_decay=0)]),
        lambda model: optim.FSAdagrad(model, schedule=optim.exponential_schedule(0.5)),
    ],
)
def test_a_copied_optimizer_trains_its_copy_of_the_model(clone, make):
    shared, lstm = nn.Dense(4), nn.LSTM(2)
    layers = (
        nn.Embedding(3, 4),
        shared,
        nn.Dropout(0.5),
        shared,
        lstm,
        nn.Dense(4),
        nn.Bidirectional(lstm, lstm),
    )
    model, context = nn.Sequential(*layers).build(KEY, IDS), nn.Context(True, KEY)
    model.optimizer = make(model)

    def train(model, context):
        for _ in range(2):
            model.optimizer.step(plait.grad(loss)(model, context))
        return {name: value.copy() for name, value in model.state().items()}

    halfway = train(model, context)
    optimizer, other, other_context = clone((model.optimizer, model, context))
    assert other.optimizer is optimizer
    found = train(other, other_context)
    assert_same_trees(model.state(), halfway, slack=0)
    assert_same_trees(found, train(model, context), slack=0)
    assert_same_trees(optimizer.averages(), model.optimizer.averages(), slack=0)
    assert not np.array_equal(found["1.weight"], halfway["1.weight"])


def test_a_shallow_copy_of_a_layer_has_variables_of_its_own():
    layer = nn.Dense(2).build(KEY, ROWS, dtype="float64")
    other = copy.copy(layer)
    optim.SGD(layer, 1).step({"weight": np.ones((3, 2)), "bias": np.ones(2)})
    assert (layer.state()["bias"].tolist(), other.state()["bias"].tolist()) == ([-1, -1], [0, 0])


def test_a_tagger_goes_to_another_process(clone):
    sentences = [
        {"tokens": [verb, "to", city], "tags": ["O", "O", "B-city"], "intent": verb}
        for verb in ("fly", "drive")
        for city in ("Oslo", "Lima", "Rome")
    ]
    trained, text = plait.train(sentences, epochs=5, folds=0, verbose=False), "fly to Lima"
    taggers = trained, trained.quantize()
    expected = [tagger.predict(text) for tagger in taggers]
    assert expected[0] != expected[1]
    assert [clone(tagger).predict(text) for tagger in taggers] == expected
    assert clone(trained).training == trained.training
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert [pool.submit(tagger.predict, text).result() for tagger in taggers] == expected
