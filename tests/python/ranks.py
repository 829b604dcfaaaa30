"""Starts jobs of several ranks on this machine, for the tests."""

import json
import os
import shutil
import subprocess

import numpy as np
from support import BINARIES, COMMAND, ROOT, SANITIZED, require

import plait

# The ranks talk through shared memory alone.
TRANSPORT = ("--mca", "pml", "ob1", "--mca", "btl", "self,vader")
MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *TRANSPORT)
SECONDS = 1200 if SANITIZED else 120

# Every part whose result could depend on the ranks: dropout, batch norm, tables, a CRF and augmentation.
# A bias before a norm has only rounding for a gradient, which Adam's usual epsilon would make a step of.
RECIPE = """
layers = [
  { name = "word", type = "embedding", width = 8 },
  { name = "spelling", type = "spelling", width = 8 },
  { name = "values", type = "known_values", width = 4 },
  { type = "batch_norm", input = ["word", "spelling", "values"] },
  { type = "dropout", rate = 0.3 },
  { name = "encoder", type = "bilstm", width = 8 },
  { name = "pool", type = "max_pool" },
  { name = "pool_norm", type = "batch_norm", corpus = true },
  { name = "sentence", type = "dropout", rate = 0.3 },
  { name = "intents", type = "softmax", smoothing = 0.1 },
  { name = "slots", type = "crf", input = ["encoder", "sentence"] },
]
defaults = { dtype = "float64" }
data = { words = { unknown = "<unk>" } }
augment = { word_dropout = 1.0, swap = 0.5, value_dropout = 0.2, lower_case = 0.2 }
training = { epochs = 1, minibatch = 100 }
optimizer = { learning_rate = 0.01, epsilon = 1e-3, max_norm = 0.5, average = 0.9, lazy = true }
"""


def require_mpi():
    require(shutil.which("mpirun") and (BINARIES / "libplait_mpi.so").exists(), "this build has no MPI")


def launched(ranks, *command):
    """With one rank, there is no launcher."""
    return list(map(str, command if ranks == 1 else (*MPIRUN, "-n", ranks, *command)))


def attempt(ranks, *command, **variables):
    return subprocess.run(
        launched(ranks, *command), capture_output=True, text=True, timeout=SECONDS, env=os.environ | variables
    )


def succeed(ranks, *command, **variables):
    done = attempt(ranks, *command, **variables)
    assert done.returncode == 0, done.stderr[-4000:]
    return done


def write_sentences(path, count, seed=0):
    """Generated, model-labelled requests of 2 to 9 tokens."""
    random = np.random.default_rng(seed)
    with path.open("w") as file:
        for _ in range(count):
            words = [f"w{number}" for number in random.zipf(1.5, random.integers(1, 8)) % 200]
            city = [f"City{number}" for number in random.integers(0, 30, random.integers(1, 3))]
            tags = ["O"] * len(words) + ["B-city", "I-city"][: len(city)]
            print(
                json.dumps({"tokens": words + city, "tags": tags, "intent": f"i{len(words) % 3}"}), file=file
            )


def training(folder, sentences):
    """The command that trains RECIPE on that many sentences, but for its --out."""
    write_sentences(folder / "train.jsonl", sentences)
    (folder / "recipe.toml").write_text(RECIPE)
    (folder / "cities.txt").write_text("City1\nCity2 City3\nOslo\n")
    files = ("--train", folder / "train.jsonl", "--config", folder / "recipe.toml")
    return (COMMAND, "train", *files, "--values", f"city={folder / 'cities.txt'}", "--json", "--threads", 1)


def part(folder, name):
    return folder / json.loads((folder / "plait-model.json").read_text())["parts"][name]["file"]


def position_of(model):
    return json.loads(part(model / "checkpoint", "run.json").read_text())


def assert_same_weights(model, other, tolerance=1e-9):
    """Of the saved models, and of the last step."""
    for folder in ".", "checkpoint":
        ours, theirs = (
            plait.io.read_safetensors(part(each / folder, "weights.safetensors")) for each in (model, other)
        )
        assert list(ours) == list(theirs)
        for name in ours:
            np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=tolerance, err_msg=name)


def recipe_file(name):
    return ROOT / "recipes" / "atis" / f"{name}.toml"
