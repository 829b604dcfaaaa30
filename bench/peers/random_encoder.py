"""Saves an encoder of MiniLM-L6's shape with random weights, for a machine that cannot download one.

A step takes the same work whatever the weights are. Each word of the JSON Lines file is one piece.
"""

import argparse
import json
from pathlib import Path

import torch
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer
from transformers import BertConfig, BertModel

SPECIAL_PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
SHAPE = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    lines = args.sentences.read_text("utf-8").splitlines()
    text = BertNormalizer().normalize_str(
        " ".join(word for line in lines for word in json.loads(line)["tokens"])
    )
    pieces = SPECIAL_PIECES + sorted({word for word, _ in BertPreTokenizer().pre_tokenize_str(text)})
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(pieces), **SHAPE)).save_pretrained(args.out)
    (args.out / "vocab.txt").write_text("\n".join(pieces) + "\n", "utf-8")
    (args.out / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": True}))
    print(json.dumps({"pieces": len(pieces)}))


if __name__ == "__main__":
    main()
