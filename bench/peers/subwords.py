"""Splits each line of a file with `tokenizers`, on one thread: python -m bench.peers.subwords MODEL FILE"""

import json
import os
import sys
import time
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer


def main(model: str, file: str) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    definition = hf_hub_download(model, "tokenizer.json")
    tokenizer = Tokenizer.from_file(definition)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    lines = Path(file).read_text("utf-8").split("\n")

    start = time.process_time()
    encodings = tokenizer.encode_batch(lines, add_special_tokens=False)
    seconds = time.process_time() - start
    folder = str(Path(definition).parent)
    print(json.dumps({"pieces": sum(map(len, encodings)), "seconds": seconds, "folder": folder}))


if __name__ == "__main__":
    main(*sys.argv[1:])
