"""The subword tokenizers beside Hugging Face's `tokenizers`, in CPU time on one thread, with offsets."""

from collections.abc import Iterator
from statistics import median

from bench.programs import BenchError, data_file, progress, run_native, run_peer
from bench.report import Row, speedup

MODELS = {
    "WordPiece": "sentence-transformers/all-MiniLM-L6-v2",
    "BPE": "FacebookAI/roberta-base",
    "Unigram": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def measure(rounds: int) -> Iterator[Row]:
    file = data_file("gutenberg/austen-emma.txt")
    for kind, model in MODELS.items():
        progress(kind)
        ours, theirs, openings = [], [], []
        for _ in range(rounds):
            peer = run_peer("subwords", model, file).output
            own = run_native("subwords", peer["folder"], file).output
            if own["pieces"] != peer["pieces"]:
                raise BenchError(f"{kind}: plait gives {own['pieces']} pieces, and the peer {peer['pieces']}")
            ours.append(own["pieces"] / own["seconds"] / 1e6)
            theirs.append(peer["pieces"] / peer["seconds"] / 1e6)
            openings.append(own["opening_seconds"] * 1e3)
        detail = f"million pieces a second: {median(ours):.1f} and {median(theirs):.2f}"
        yield speedup(f"{kind}, splitting", ours, theirs, 1, detail)
        size = f"{own['stored_bytes'] / 1e6:.1f} MB"
        yield Row(f"{kind}, opening the stored form", median(openings), "{:.1f} ms", detail=size)
