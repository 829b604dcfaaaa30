"""Pretrained encoders, with Transformers as the oracle."""

import copy
import json
import os
import pickle
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from checkpoints import (
    FAMILIES,
    PIECES,
    POSITIONS,
    WIDTH,
    add_modules,
    change_config,
    result_in,
    save_tiny,
    use_in_cpp,
    write_json,
)
from pages import DOCS, code
from support import require, run_code

import plait
from plait import nn

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# `PLAIT_TEST_ENCODERS="a/b c/d"` compares other models of the hub.
PUBLISHED = os.environ.get("PLAIT_TEST_ENCODERS", MINILM).split()
TEXTS = ["Fly me to São Paulo at 9:45pm!", "", "ok", "Naïve 東京 café—antidisestablishmentarianism, again."]


def drawn_ids(*lengths):
    # RoBERTa gives the padding's id no position.
    rng = np.random.default_rng(lengths)
    return [rng.integers(2, len(PIECES), length).tolist() for length in lengths]


def hidden_states(model, sequences):
    return [model.base_model(torch.tensor([ids])).last_hidden_state[0] for ids in sequences]


def assert_close(actual, expected, tolerance=1e-4):
    expected = expected.detach().numpy() if isinstance(expected, torch.Tensor) else np.asarray(expected)
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=tolerance, strict=True)


def assert_same_states(encoder, model):
    sequences = drawn_ids(5, 1, POSITIONS, 17)
    assert_close(encoder(plait.ragged(sequences)).values, torch.cat(hidden_states(model, sequences)))


def gradients_by_our_names(model):
    """Goes by the order of PyTorch's modules, and so shares no table of names with the reader."""
    embeddings = model.base_model.embeddings
    first_position = 2 if "roberta" in model.config.model_type else 0
    gradients = {
        "pieces.table": embeddings.word_embeddings.weight.grad,
        "positions.table": embeddings.position_embeddings.weight.grad[first_position:],
        "norm.scale": embeddings.LayerNorm.weight.grad,
        "norm.bias": embeddings.LayerNorm.bias.grad,
    }
    (layers,) = (part for part in model.base_model.modules() if isinstance(part, torch.nn.ModuleList))
    for number, layer in enumerate(layers):
        linears = [part for part in layer.modules() if isinstance(part, torch.nn.Linear)]
        norms = [part for part in layer.modules() if isinstance(part, torch.nn.LayerNorm)]
        groups = linears[:3], linears[3:4], linears[4:5], linears[5:]
        for name, group in zip(
            ("attention.input", "attention.output", "inner", "output"), groups, strict=True
        ):
            gradients[f"layers.{number}.{name}.weight"] = torch.cat([part.weight.grad for part in group]).T
            gradients[f"layers.{number}.{name}.bias"] = torch.cat([part.bias.grad for part in group])
        for name, norm in zip(("attention_norm", "output_norm"), norms, strict=True):
            gradients[f"layers.{number}.{name}.scale"] = norm.weight.grad
            gradients[f"layers.{number}.{name}.bias"] = norm.bias.grad
    return gradients


def assert_same_gradients(encoder, model, sequences):
    theirs = torch.cat(hidden_states(model, sequences))
    weights = np.random.default_rng(0).standard_normal(theirs.shape, np.float32)
    (theirs * torch.from_numpy(weights)).sum().backward()
    ours = plait.grad(lambda layer: (layer(plait.ragged(sequences)).values * weights).sum())(encoder)
    expected = gradients_by_our_names(model)
    assert ours.keys() == expected.keys()
    for name, gradient in expected.items():
        assert_close(ours[name], gradient, 1e-4 * gradient.abs().max().item())


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return folder, save_tiny(folder)


@pytest.fixture
def folder(tiny, tmp_path):
    """A copy to spoil or to add to."""
    return shutil.copytree(tiny[0], tmp_path / "model")


def published(name):
    try:
        return plait.Encoder(name)
    except OSError as error:
        require("downloading it failed" not in str(error), str(error))
        raise


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("head", ["AutoModel", "AutoModelForMaskedLM"])
def test_states_and_gradients_are_those_of_transformers(family, head, tmp_path):
    model = save_tiny(tmp_path, family, head)
    encoder = plait.Encoder(tmp_path)
    assert_same_states(encoder, model)
    assert_same_gradients(encoder, model, drawn_ids(7, 2, POSITIONS))


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model(name):
    encoder = published(name)
    model = transformers.AutoModel.from_pretrained(name)
    sequences = transformers.AutoTokenizer.from_pretrained(name)(TEXTS).input_ids
    ids = encoder.ids(TEXTS)
    assert ids.tolist() == sequences
    # PyTorch gives the padding's row no gradient, and the multilingual MiniLM's config calls <s> the padding.
    model.embeddings.word_embeddings.padding_idx = None
    assert_close(encoder(ids).values, torch.cat(hidden_states(model, sequences)))
    assert_same_gradients(encoder, model, sequences)


def test_minilm_embeds_as_its_model_card_says():
    encoder = published(MINILM)
    model = transformers.AutoModel.from_pretrained(MINILM)
    states = hidden_states(model, transformers.AutoTokenizer.from_pretrained(MINILM)(TEXTS).input_ids)
    expected = torch.nn.functional.normalize(torch.stack([rows.mean(0) for rows in states]))
    assert_close(encoder.embed(TEXTS), expected, 1e-5)


def test_the_guides_code_runs():
    published(MINILM)
    run_code("\n".join(code(DOCS / "encoders.md", "python")))


@pytest.mark.parametrize(
    "settings",
    [
        {"dtype": torch.float16},
        {"dtype": torch.bfloat16},
        {"dtype": torch.float64},
        {"shard_size": "9KB"},
        {"hidden_act": "relu", "layer_norm_eps": 0.1, "type_vocab_size": 1},
    ],
    ids=str,
)
def test_other_ways_to_save(settings, tmp_path):
    model = save_tiny(tmp_path, **settings)
    assert (tmp_path / "model.safetensors").exists() != ("shard_size" in settings)
    encoder = plait.Encoder(tmp_path)
    assert_same_states(encoder, model)
    assert_same_gradients(encoder, model, drawn_ids(7, 2))


def test_old_names_and_unaligned_data(tiny, folder):
    tensors = safetensors.torch.load_file(folder / "model.safetensors")
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value
        for name, value in tensors.items()
    }
    stored = safetensors.torch.save(renamed)
    end = 8 + int.from_bytes(stored[:8], "little")
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors").write_bytes(
        (end - 7).to_bytes(8, "little") + stored[8:end] + b" " + stored[end:]
    )
    assert_same_states(plait.Encoder(folder), tiny[1])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", ["Token", "Sequence"])
def test_classifiers_score_as_in_transformers(family, kind, tmp_path):
    labels = [f"label {letter}" for letter in "lkjihgfedcba"]
    model = save_tiny(tmp_path, family, f"AutoModelFor{kind}Classification", id2label=dict(enumerate(labels)))
    (ids,) = drawn_ids(6)
    about, _, scores = use_in_cpp("classify", tmp_path, *ids).stdout.partition(b"\n")
    assert json.loads(about) == {"labels": labels, "problem": 0}
    assert_close(result_in(scores), model(torch.tensor([ids])).logits.reshape(-1, len(labels)))


@pytest.mark.parametrize(
    ("settings", "labels", "problem"),
    [({}, 2, 0), ({"problem_type": "multi_label_classification"}, 2, 1), ({"num_labels": 1}, 1, 2)],
)
def test_what_a_classifiers_scores_mean(settings, labels, problem, tmp_path):
    save_tiny(tmp_path, head="AutoModelForSequenceClassification", **settings)
    about = use_in_cpp("classify", tmp_path, 2).stdout.partition(b"\n")[0]
    assert json.loads(about) == {"labels": ["LABEL_0", "LABEL_1"][:labels], "problem": problem}


def letters(text):
    """The pieces of words of one letter."""
    return [PIECES.index(piece) for piece in ["[CLS]", *text.split(), "[SEP]"]]


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        (None, lambda rows: rows.mean(0)),
        ({"pooling_mode": "mean"}, lambda rows: rows.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda rows: rows[0]),
        ({"pooling_mode": "max"}, lambda rows: rows.amax(0)),
    ],
)
def test_each_pooling_of_short_and_long_texts(pooling, pool, tiny, folder):
    if pooling:
        add_modules(folder, pooling)
    short = ["a B c", "", "z " * (POSITIONS - 2)]
    expected = [pool(rows) for rows in hidden_states(tiny[1], map(letters, short))]
    windows = ["a b c d e f g h i j k l m", "n o p q r s t u v w x y z", "A B C D E F G H I J K L M"]
    pooled = torch.stack([pool(rows) for rows in hidden_states(tiny[1], map(letters, windows))])
    expected.append(pooled.amax(0) if pooling == {"pooling_mode": "max"} else pooled.mean(0))
    texts = [*short, " ".join(windows)]
    assert_close(plait.Encoder(folder).embed(texts), torch.stack(expected))
    assert_close(result_in(use_in_cpp("embed", folder, *texts).stdout), torch.stack(expected))


def test_windows_end_between_words_and_count_by_their_pieces(tiny):
    first, second = ["a"] * 7, ["b", *["##c"] * 5, *["d"] * 7]
    states = hidden_states(tiny[1], [letters(" ".join(first)), letters(" ".join(second))])
    text = " ".join(first + second).replace(" ##", "")
    assert_close(plait.Encoder(tiny[0]).embed(text), (7 * states[0].mean(0) + 13 * states[1].mean(0)) / 20)


def test_every_step_that_a_sentence_model_may_have(tiny, folder):
    add_modules(folder, {"pooling_mode": "mean"}, "Dense", "Normalize")
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 5, "do_lower_case": True})
    write_json(
        folder / "config_sentence_transformers.json", {"prompts": {"q": "q "}, "default_prompt_name": "q"}
    )
    write_json(
        folder / "2_Dense" / "config.json",
        {"out_features": 5, "bias": True, "activation_function": "torch.nn.modules.activation.Tanh"},
    )
    torch.manual_seed(0)
    dense = torch.nn.Linear(WIDTH, 5)
    safetensors.torch.save_file(dense.state_dict(prefix="linear."), folder / "2_Dense" / "model.safetensors")
    pooled = torch.cat(hidden_states(tiny[1], [letters("q a b"), letters("c d e")])).mean(0, keepdim=True)
    expected = torch.nn.functional.normalize(dense(pooled).tanh())
    encoder = plait.Encoder(folder)
    for each in encoder, pickle.loads(pickle.dumps(encoder)):
        assert_close(each.embed(["A b C d e"]), expected)


def test_an_embedding_does_not_depend_on_the_other_texts(tiny):
    encoder = plait.Encoder(tiny[0])
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(PIECES[5:50], length)) for length in [*rng.integers(0, 60, 200), 5000, 3]]
    alone = np.stack([encoder.embed(text) for text in texts])
    assert_close(encoder.embed(texts), alone, 1e-6)
    assert encoder.embed([]).shape == (0, WIDTH)


def test_it_trains_like_any_layer(tiny):
    encoder = plait.Encoder(tiny[0]).freeze(["pieces", "positions", "norm", "layers.0"])
    assert set(encoder.roles().values()) == {"table", "weight", "bias", "norm"}
    encoder.attention_dropout = 0.05
    ids = encoder.ids(["a b", "c d e", "f", "g a"])
    model = nn.Sequential(encoder, nn.MeanPool(), nn.Dense(4)).build(plait.random.key(0), ids)
    before = copy.deepcopy(encoder).state()
    optimizer = plait.optim.Adam(model.parameters(), 0.005)

    def loss(model, context):
        return plait.softmax_cross_entropy(model(ids, context).values, plait.arange(4))

    for step in range(200):
        optimizer.step(plait.grad(loss)(model, nn.Context(True, plait.random.key(step))))
    assert float(loss(model, nn.Context())) < np.log(4) / 10  # a tenth of the loss of guessing
    changed = {name for name, value in encoder.state().items() if not np.array_equal(value, before[name])}
    assert changed == {name for name in before if name.startswith("layers.1.")}


@pytest.mark.parametrize("rates", [(0, 0), (0.2, 0), (0, 0.2)])
def test_dropout_acts_in_training_alone(rates, folder):
    change_config(folder, hidden_dropout_prob=rates[0], attention_probs_dropout_prob=rates[1])
    encoder = plait.Encoder(folder)
    ids = encoder.ids(["a b c d"])
    dropped = encoder(ids, nn.Context(True, plait.random.key(0))).values
    assert np.array_equal(dropped, encoder(ids).values) == (rates == (0, 0))


def test_the_halves_of_a_call_and_a_compiled_one(tiny):
    encoder = plait.Encoder(tiny[0])
    compiled = plait.compile(lambda ids: encoder(ids).values)
    for lengths in (3, 8), (6, 5):
        ids = plait.ragged(drawn_ids(*lengths))
        lower = encoder.run_layers(encoder.embed_pieces(ids), 0, 1)
        assert_close(encoder.run_layers(lower, 1, 2).values, encoder(ids).values, 0)
        assert_close(compiled(ids), encoder(ids).values, 1e-6)
    too_long = plait.ragged(drawn_ids(POSITIONS + 1))
    with pytest.raises(IndexError, match=f"at most {POSITIONS} pieces"):
        encoder(too_long)
    with pytest.raises(IndexError):
        compiled(too_long)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "unknown architecture 'gpt2'"),
        ({"model_type": None}, "lacks the key 'model_type'"),
        ({"position_embedding_type": "relative_key"}, "only absolute"),
        ({"is_decoder": True}, "decoder"),
        ({"hidden_act": "gelu_new"}, "activation is 'gelu_new'"),
        ({"auto_map": {"AutoModel": "own.Model"}}, "code of its own"),
        ({"quantization_config": {}}, "quantized"),
        ({"num_attention_heads": 5}, "does not divide"),
        ({"num_hidden_layers": 10**9}, "'num_hidden_layers' must be a whole number from 1 to"),
        ({"hidden_size": -24}, "'hidden_size' must be"),
        ({"layer_norm_eps": 0}, "'layer_norm_eps' must be"),
        ({"vocab_size": 4_000_000, "hidden_size": 12_000}, r"calls for the shape \(4000000, 12000\)"),
        ({"num_hidden_layers": 3}, "'encoder.layer.2.attention.self.query.weight' is missing"),
        ({"architectures": ["BertForTokenClassification"]}, "'classifier.weight' is missing"),
        ({"architectures": ["BertForTokenClassification"], "id2label": {"0": "a", "2": "b"}}, "each id"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(changes, message, folder):
    change_config(folder, **changes)
    with pytest.raises(OSError, match=message):
        plait.Encoder(folder)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_missing_or_cut_file_is_named(name, folder):
    whole = (folder / name).read_bytes()
    for size in 0, 5, 100, len(whole) // 2, len(whole) - 3:
        (folder / name).write_bytes(whole[:size])
        with pytest.raises(OSError, match=name):
            plait.Encoder(folder)
    (folder / name).unlink()
    with pytest.raises(OSError, match=name):
        plait.Encoder(folder)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda x: x.index_fill(0, torch.tensor([3]), torch.nan), "damaged"), (lambda x: x.char(), "floating")],
)
def test_weights_that_are_no_numbers_are_refused(spoil, message, folder):
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    name = "encoder.layer.1.output.dense.weight"
    safetensors.torch.save_file(tensors | {name: spoil(tensors[name])}, folder / "model.safetensors")
    with pytest.raises(OSError, match=message):
        plait.Encoder(folder)


def test_a_pickle_is_refused(tiny, folder):
    (folder / "model.safetensors").unlink()
    torch.save(tiny[1].state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(OSError, match="a pickle, pytorch_model"):
        plait.Encoder(folder)


def test_a_checkpoint_names_no_file_outside_its_folder(folder):
    (folder / "model.safetensors").rename(folder.parent / "outside")
    write_json(folder / "model.safetensors.index.json", {"weight_map": {"a": "../outside"}})
    with pytest.raises(OSError, match="in its own folder"):
        plait.Encoder(folder)


@pytest.mark.parametrize(
    ("pooling", "others", "message"),
    [({"pooling_mode": "lasttoken"}, [], "'lasttoken'"), ({}, ["LSTM"], "got 'LSTM'")],
)
def test_an_unknown_step_of_a_sentence_model_is_refused(pooling, others, message, folder):
    add_modules(folder, pooling, *others)
    with pytest.raises(OSError, match=message):
        plait.Encoder(folder)
