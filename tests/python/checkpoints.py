"""Tiny checkpoints with seeded random weights, saved by Transformers itself."""

import json
import string
import subprocess

import safetensors.numpy
import torch
import transformers
from support import BINARIES

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
PIECES = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_letters]
PIECES += [f"##{letter}" for letter in string.ascii_lowercase]
WIDTH = 24
POSITIONS = 20


def save_tiny(folder, family="bert", head="AutoModel", dtype=torch.float32, shard_size="1GB", **settings):
    """Returns the model, in float32."""
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 40}
    if family == "distilbert":
        sizes = {"dim": WIDTH, "n_layers": 2, "n_heads": 3, "hidden_dim": 40}
    positions = POSITIONS + 2 * family.endswith("roberta")
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(PIECES), max_position_embeddings=positions, pad_token_id=1, **sizes | settings
    )
    model = getattr(transformers, head).from_config(config).eval()
    # Fresh biases are all 0 and scales all 1, which would hide a mix-up.
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        is_scale = name.lower().endswith("norm.weight")
        parameter.data = is_scale + 0.3 * torch.randn(parameter.shape, generator=generator)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    (folder / "vocab.txt").write_text("\n".join(PIECES) + "\n")
    write_json(folder / "tokenizer_config.json", {"do_lower_case": False})
    return model.float()


def write_json(path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value))


def change_config(folder, **changes):
    write_json(folder / "config.json", json.loads((folder / "config.json").read_text()) | changes)


def add_modules(folder, pooling, *others):
    """As sentence-transformers lists them."""
    modules = [
        {"path": f"{number}_{kind}" if number else "", "type": f"sentence_transformers.models.{kind}"}
        for number, kind in enumerate(["Transformer", "Pooling", *others])
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "1_Pooling" / "config.json", pooling)


def use_in_cpp(*arguments, **options):
    command = [BINARIES / "plait_use_checkpoint", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=600, check=False, **options)


def result_in(output):
    return safetensors.numpy.load(output)["result"]
