"""Writes a BERT checkpoint with seeded random weights, with no package beyond Python's own."""

import array
import json
import math
import random
import re

WIDTH, INNER_WIDTH, POSITIONS = 32, 64, 64
SPECIAL_PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
TABLES = {"position": POSITIONS, "token_type": 2}
# The outputs and inputs of each dense layer.
DENSE = {f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")} | {
    "attention.output.dense": (WIDTH, WIDTH),
    "intermediate.dense": (INNER_WIDTH, WIDTH),
    "output.dense": (WIDTH, INNER_WIDTH),
}
LAYERS = ("encoder.layer.0", "encoder.layer.1")


def weights(pieces):
    """The name, shape, mean and deviation of each."""
    for table, rows in (TABLES | {"word": pieces}).items():
        yield f"embeddings.{table}_embeddings.weight", (rows, WIDTH), 0, 1
    for layer in LAYERS:
        for name, shape in DENSE.items():
            yield f"{layer}.{name}.weight", shape, 0, 0.1
            yield f"{layer}.{name}.bias", shape[:1], 0, 0
    for place in (
        "embeddings",
        *(f"{layer}.{part}" for layer in LAYERS for part in ("attention.output", "output")),
    ):
        yield f"{place}.LayerNorm.weight", (WIDTH,), 1, 0
        yield f"{place}.LayerNorm.bias", (WIDTH,), 0, 0


def safetensors(pieces):
    draw, header, values = random.Random(0).gauss, {}, array.array("f")
    for name, shape, mean, deviation in weights(pieces):
        start = len(values)
        values.extend(draw(mean, deviation) for _ in range(math.prod(shape)))
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [4 * start, 4 * len(values)]}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + values.tobytes()


def write_encoder(folder, text):
    """Each word of the text is one piece."""
    pieces = SPECIAL_PIECES + sorted(set(re.findall(r"\w+|\S", text.lower())))
    config = {
        "model_type": "bert",
        "vocab_size": len(pieces),
        "hidden_size": WIDTH,
        "intermediate_size": INNER_WIDTH,
        "num_hidden_layers": len(LAYERS),
        "num_attention_heads": 4,
        "max_position_embeddings": POSITIONS,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": True}))
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding="utf-8")
    (folder / "model.safetensors").write_bytes(safetensors(len(pieces)))
