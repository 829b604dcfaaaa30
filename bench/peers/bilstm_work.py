"""Counts the floating-point operations of plait's matrix multiplications when it trains the ATIS BiLSTM.

plait multiplies once for each distinct word of a minibatch, and once for each distinct prefix of its
sentences. It stops sharing where little repeats, so it does slightly more than this count.
"""

import json

from bench.peers import atis, bilstm
from bench.peers.bilstm import EMBEDDING, HIDDEN


def multiply_adds(batch: atis.Minibatch) -> int:
    """Each weight is used once forwards and twice backwards, but the first state gets no gradient."""
    sentences = [tuple(words.tolist()) for words, _ in batch]
    total = 3 * sum(map(len, sentences)) * 2 * HIDDEN * atis.SLOTS
    words = len(set().union(*sentences))
    for way in (1, -1):
        prefixes = {sentence[::way][:end] for sentence in sentences for end in range(len(sentence))}
        total += (3 * words * EMBEDDING + (3 * len(prefixes) - 1) * HIDDEN) * 4 * HIDDEN
    return total


def main() -> None:
    batches = bilstm.epoch(bilstm.argument_parser(__doc__).parse_args())
    tokens = sum(len(words) for batch in batches for words, _ in batch)
    print(json.dumps({"flop_per_token": 2 * sum(map(multiply_adds, batches)) / tokens}))


if __name__ == "__main__":
    main()
