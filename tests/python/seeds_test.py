"""One key draws the same in Python and in C++. seeded_model.cpp has the other half."""

import subprocess

import numpy as np
import pytest
from support import BINARIES, assert_same

import plait
from plait import nn

WORDS = [[4, 1, 7], [2], [5, 5]]
CALLS = "first", "second", "third"


class Noisy(nn.Module):
    def __init__(self):
        self.gain, self.dense = nn.Variable(nn.normal(0.5)), nn.Dense(4)

    def __call__(self, x, context):
        gain = context.read(self.gain, x.values.shape[1])
        return self.dense(x * gain + plait.random.normal(context.next_key(), x.values.shape), context)


class Elman(nn.Cell):
    state_widths = (4,)

    def __init__(self):
        self.input, self.weight, self.dropout = nn.Dense(4), nn.Variable(), nn.Dropout(0.25)

    def prepare(self, x, context):
        return self.input(self.dropout(x, context), context)

    def step(self, x, state, context):
        weight = context.read(self.weight, (4, 4))
        return plait.tanh(x + self.dropout(state[0], context) @ weight)


@pytest.fixture
def model():
    return nn.Sequential(
        nn.Embedding(9, 6, nn.normal(1)),
        nn.BatchNorm(),
        nn.Sequential(nn.Conv1d(4, 3), nn.Dropout(0.5), nn.LayerNorm(), nn.SelfAttention(4, 2)),
        nn.Bidirectional(*(nn.LSTM(3, peepholes=True, cell_width=5) for _ in range(2))),
        Noisy(),
        nn.GRU(4),
        nn.Recurrence(Elman()),
        nn.Recurrence(Elman(), compiled=False),
        nn.Dropout(0.25),
        nn.Dense(7),
    ).build(plait.random.key(7), plait.ragged(WORDS))


@pytest.fixture(scope="module")
def from_cpp(tmp_path_factory):
    file = tmp_path_factory.mktemp("seeds") / "cpp.safetensors"
    file.write_bytes(subprocess.check_output(BINARIES / "plait_seeded_model"))
    return plait.io.read_safetensors(file)


def test_the_first_weights_are_those_of_cpp(model, from_cpp):
    ours = {name: np.asarray(value).tobytes() for name, value in model.state().items()}
    assert ours == {
        name: np.asarray(value).tobytes() for name, value in from_cpp.items() if name not in CALLS
    }


@pytest.mark.parametrize(("transform", "runs"), [(lambda function: function, 3), (plait.compile, 1)])
def test_training_draws_as_cpp_does_and_is_recorded_once(model, from_cpp, transform, runs):
    calls, context = [], nn.Context(True, plait.random.key(8))
    call = transform(lambda model, words, context: calls.append(1) or model(words, context).values)
    for name in CALLS:
        assert_same(call(model, plait.ragged(WORDS), context), from_cpp[name])
    assert len(calls) == runs
    assert not np.allclose(from_cpp["first"], from_cpp["second"])


def test_a_context_deals_out_the_rows_of_a_split_through_any_transform():
    key = plait.random.key(3)
    context, draw = nn.Context(key=key), nn.Context.next_key
    compiled = plait.compile(plait.compile(draw))
    in_lanes = plait.compile(plait.vmap(lambda _, context: draw(context)))
    keys = [draw(context), compiled(context), compiled(context), in_lanes(plait.ones(2), context)[1]]
    assert plait.stack([*keys, draw(context)]).tolist() == plait.random.split(key, 5).tolist()
