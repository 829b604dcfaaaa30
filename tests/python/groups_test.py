"""Parameter groups, roles and frozen parameters."""

import copy
import pickle

import numpy as np
import pytest
import torch
from support import assert_same_trees, normal

import plait
from plait import nn, optim

KEY, WORDS = plait.random.key(1), plait.ragged([[4, 1, 7], [2], [5, 5]])


class Gain(nn.Module):
    def __init__(self):
        self.scale = nn.Variable(nn.constant(2), role="norm")
        self.plain = nn.Variable(nn.constant(1))
        self.fixed = nn.Variable(nn.constant(3), learned=False, role="table")

    def __call__(self, x, context):
        return x * context.read(self.scale, 4) + context.read(self.plain, 4) + context.read(self.fixed, 4)


def built():
    layers = nn.Embedding(8, 4), nn.GRU(4), nn.BatchNorm(), Gain(), nn.Dense(3)
    return nn.Sequential(*layers).build(KEY, WORDS, dtype="float64")


def loss(model, words):
    return (model(words).values ** 2).sum()


def test_groups_follow_pytorch():
    model = built()
    copies = {name: torch.tensor(np.asarray(value)) for name, value in model.parameters().items()}
    groups = [
        optim.Group(["0", "1.cell"], rate_factor=0.1),
        optim.Group(roles=["bias", "norm"], weight_decay=0),
    ]
    optimizer = optim.AdamW(model, 0.1, weight_decay=0.3, max_norm=1.5, groups=groups)
    peer = torch.optim.AdamW(
        {
            "params": [value],
            "lr": 0.01 if name[0] in "01" else 0.1,
            "weight_decay": 0 if name.endswith(("bias", "scale")) else 0.3,
        }
        for name, value in copies.items()
    )
    for step in range(3):
        gradients = {name: normal(*value.shape, seed=step) for name, value in copies.items()}
        optimizer.step(gradients)
        for name, value in copies.items():
            value.grad = torch.tensor(np.asarray(gradients[name]))
        torch.nn.utils.clip_grad_norm_(copies.values(), 1.5)
        peer.step()
    assert_same_trees(model.parameters(), copies, slack=1e4)


@pytest.mark.parametrize("transform", [lambda f: f, plait.compile])
def test_only_the_other_parameters_get_gradients_and_moments(transform):
    model, gradient = built(), transform(plait.grad(loss))
    whole, state = gradient(model, WORDS), list(model.state())
    for names in ("1.cell.input",), ("1.cell.recurrent",), ("0", "1", "2", "3"):
        model.freeze(names)
        others = {name: value for name, value in whole.items() if not name.startswith(names)}
        assert_same_trees(gradient(model, WORDS), others)
        assert list(optim.SGD(model).state()) == ["steps", *(f"first_moment.{name}" for name in others)]
        assert list(model.state()) == state
        assert list(model.unfreeze().parameters()) == list(whole)


def test_frozen_lower_layers_have_no_backward_pass():
    calls = []
    spy = plait.custom_gradient(lambda x: x * 1, lambda _, __, gradient: calls.append(1) or (gradient,))
    model = nn.Sequential(nn.Embedding(8, 4), nn.Map(spy), nn.Dense(3)).build(KEY, WORDS)
    plait.grad(loss)(model.freeze(roles="table"), WORDS)
    assert not calls
    plait.grad(loss)(model.unfreeze("0"), WORDS)
    assert calls


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_keeps_its_roles_and_what_is_frozen(clone):
    model = built().freeze(["0", "2", "3"])
    other = clone(model)
    assert other.roles() == model.roles()
    assert (other.roles()["0.table"], other[3].scale.role, other[3].plain.role) == ("table", "norm", "other")
    assert list(other.parameters()) == list(model.parameters())
    assert list(other.unfreeze().parameters()) == list(built().parameters())


@pytest.mark.parametrize("clone", [lambda model: model, copy.deepcopy])
def test_a_parameter_with_no_role_is_not_taken_for_a_statistic(clone):
    forward, backward = (nn.LSTM(2, backwards=each, peepholes=True) for each in (False, True))
    model = nn.Sequential(nn.Embedding(8, 4), nn.Bidirectional(forward, backward)).build(KEY, WORDS)
    names = list(model.parameters())
    assert "other" in model.roles().values()
    other = clone(model.freeze())
    assert other.parameters() == {}
    assert list(other.unfreeze().parameters()) == names


def test_a_layer_stays_frozen_when_a_setting_changes():
    model = built().freeze("4")
    model[4].activation = "tanh"
    assert "4.weight" not in model.parameters()
    assert "4.weight" in model.unfreeze().parameters()


def test_a_compiled_cell_reads_other_values_of_a_frozen_parameter():
    model, other = built().freeze("1"), built()
    state = model.state() | {"1.cell.recurrent.weight": normal(4, 12)}
    other.load_state(state)
    model(WORDS)
    assert_same_trees(model.apply(state, WORDS).values, other(WORDS).values)


def test_mistakes_are_errors():
    model = built()
    with pytest.raises(
        ValueError, match=r"freeze: no variable lies under '4\.wieght'; there are '4\.weight'"
    ):
        model.freeze("4.wieght")
    with pytest.raises(ValueError, match=r"expected the role .* got 'biases'"):
        nn.Variable(role="biases")
    with pytest.raises(ValueError, match="no role was given"):
        optim.AdamW(model.parameters(), groups=[optim.Group(roles="bias", weight_decay=0)])
    with pytest.raises(TypeError, match=r"optim\.Group"):
        optim.SGD(model, groups=[{"names": "0"}])
    with pytest.raises(ValueError, match="inside a transform"):
        plait.grad(lambda model: loss(model.freeze(), WORDS))(model)
