"""Optimizers, files and minibatches."""

import numpy as np
import pytest
import torch
from support import assert_same, assert_same_trees, data_file, normal

import plait
from plait import optim

OPTIMIZERS = [
    ("SGD", {"momentum": 0.8, "nesterov": True}, {"momentum": 0.8, "nesterov": True}),
    ("Adam", {"beta1": 0.7, "beta2": 0.9, "epsilon": 0.01}, {"betas": (0.7, 0.9), "eps": 0.01}),
    ("AdamW", {"weight_decay": 0.3}, {"weight_decay": 0.3}),
]


@pytest.mark.parametrize(("name", "ours", "theirs"), OPTIMIZERS)
def test_optimizers_follow_pytorch(name, ours, theirs):
    parameters, schedule = {"w": normal(3, 2), "b": normal(2)}, lambda step: 1 / (1 + step)
    copies = {key: torch.tensor(np.asarray(value)) for key, value in parameters.items()}
    optimizer = getattr(optim, name)(parameters, 0.1, schedule=schedule, max_norm=1.5, **ours)
    peer = getattr(torch.optim, name)(copies.values(), 0.1, **theirs)
    scheduler = torch.optim.lr_scheduler.LambdaLR(peer, schedule)
    for step in range(5):
        gradients = {key: normal(*parameters[key].shape, seed=step + 1) for key in ("b", "w")}
        optimizer.step(gradients, tokens=2)
        for key, value in copies.items():
            value.grad = torch.from_dlpack(gradients[key] / 2)
        torch.nn.utils.clip_grad_norm_(copies.values(), 1.5)
        peer.step()
        scheduler.step()
    assert_same_trees(parameters, copies, slack=1e5)
    assert (optimizer.steps, optimizer.learning_rate) == (5, pytest.approx(0.1 / 6))


def test_fsadagrad_follows_the_worked_case():
    parameters = {"p": plait.ones((), "float64")}
    optimizer = optim.FSAdagrad(parameters)
    for tokens, gradient, expected in (
        (70, 2.0, 0.99749002),
        (60, -0.001, 0.99519821),
        (65, 2000.0, 0.98920804),
    ):
        optimizer.step({"p": gradient}, tokens)
        assert parameters["p"].item() == pytest.approx(expected, abs=1e-8)


def test_a_run_resumes_from_files(tmp_path):
    def start(parameters):
        return optim.AdamW(parameters, schedule=optim.cosine_schedule(4, 1), average_decay=0.5)

    straight = start(parameters := {"w": normal(3)})
    straight.step({"w": normal(3, seed=1)})
    plait.io.write_safetensors(tmp_path / "w", parameters)
    plait.io.write_safetensors(str(tmp_path / "state"), straight.state())
    resumed = start(plait.io.read_safetensors(tmp_path / "w"))
    resumed.load_state(plait.io.read_safetensors(tmp_path / "state"))
    for optimizer in straight, resumed:
        optimizer.step({"w": normal(3, seed=2)})
    assert_same_trees(resumed.averages(), straight.averages(), slack=0)


def test_read_ctf(tmp_path):
    file = tmp_path / "é.ctf"
    file.write_text("0 |w 3:1 |d 1 2 |s 0:0.5 2:2\r\n0 |w 1:1\r\n1 |w 0:1 |d 3 4")
    streams = plait.io.read_ctf(file, ids={"w": 4}, dense={"d": 2}, sparse={"s": 3})
    assert {name: batch.tolist() for name, batch in streams.items()} == {
        "w": [[3, 1], [0]],
        "d": [[[1, 2]], [[3, 4]]],
        "s": [[[0.5, 0, 2]], []],
    }
    with pytest.raises(OSError, match=r"é.ctf.*1"):
        plait.io.read_ctf(file, ids={"w": 3})


def test_minibatches_of_the_atis_test_set():
    corpus = plait.io.read_ctf(data_file("atis/atis.test.ctf"), ids={"S0": 943, "S1": 26})
    assert len(plait.io.read_word_list(data_file("atis/query.wl"))) == 943
    batches = list(plait.data.Minibatches(corpus["S0"], corpus["S1"], size=1000))
    assert [words.layout.rows for words, _ in batches] == [
        991,
        1000,
        992,
        989,
        998,
        995,
        998,
        992,
        1000,
        996,
        991,
        42,
    ]
    assert_same(plait.concatenate([intents.values for _, intents in batches]), corpus["S1"].values)


def test_each_epoch_is_shuffled_anew_with_the_fields_in_step():
    words = plait.ragged([[number] * (1 + number % 3) for number in range(30)])
    minibatches = plait.data.Minibatches(words, words * 2, size=7, key=plait.random.key(1))
    epochs = [
        [pair for a, b in minibatches for pair in zip(a.tolist(), b.tolist(), strict=True)] for _ in range(2)
    ]
    assert epochs[0] != epochs[1]
    assert (
        sorted(epochs[0]) == sorted(epochs[1]) == list(zip(words.tolist(), (words * 2).tolist(), strict=True))
    )


def test_each_sentence_keeps_its_label():
    words = plait.ragged([[number] * (1 + number % 3) for number in range(30)])
    labels, rows = list(range(30)), np.eye(30)
    fields = words, labels, rows, plait.sparse.from_dense(rows)
    dealt = []
    for batch, label, row, sparse in plait.data.Minibatches(*fields, size=7, key=plait.random.key(1)):
        own = [sentence[0] for sentence in batch.tolist()]
        assert label.tolist() == row.argmax(1).tolist() == sparse.to_dense().argmax(1).tolist() == own
        dealt += own
    assert sorted(dealt) == labels != dealt
    for wrong, message in (labels[1:], "field 2 has 29"), (1, "no axes"):
        with pytest.raises(ValueError, match=message):
            plait.data.Minibatches(words, wrong)
