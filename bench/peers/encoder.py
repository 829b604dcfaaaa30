"""Fine-tunes a pretrained encoder with Transformers under PyTorch, with a CRF and an intent head.

Files are JSON Lines. Batches hold sentences of like length, and the table of pieces is frozen. The last step
is kept, and test is scored once.
"""

import argparse
import json
import random
import re
import resource
import time
from pathlib import Path

import torch
from seqeval.metrics import f1_score
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from bench.peers.joint import Crf, Sentence, number, pad

BATCH, HEAD_RATE, INTENT_SCALE = 32, 3e-3, 20.0


def read(file: Path) -> list[Sentence]:
    rows = map(json.loads, file.read_text("utf-8").splitlines())
    words = re.compile(r"\w+(?:'\w+)?|[^\w\s]").findall
    return [
        Sentence(x.get("tokens") or words(x["text"]), x.get("tags", []), x.get("intent", "")) for x in rows
    ]


class Tagger(nn.Module):
    def __init__(self, name: str, train: list[Sentence], frozen: int, equal_work: bool) -> None:
        super().__init__()
        self.split = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
        self.encoder = AutoModel.from_pretrained(name)
        self.encoder.get_input_embeddings().requires_grad_(False)
        layers = next(part for part in self.encoder.modules() if isinstance(part, nn.ModuleList))
        lower = nn.ModuleList([self.encoder.embeddings, *layers[:frozen]])
        if frozen or equal_work:
            lower.requires_grad_(False)
        if frozen and equal_work:
            for dropout in (part for part in lower.modules() if isinstance(part, nn.Dropout)):
                dropout.p = 0
        self.tags = number(tag for x in train for tag in x.tags)
        self.intents = number(x.intent for x in train if x.intent)
        width = self.encoder.config.hidden_size
        self.slot, self.crf = nn.Linear(width, max(len(self.tags), 1)), Crf(list(self.tags) or ["O"])
        self.centres = nn.Parameter(torch.zeros(len(self.intents), width))
        self.drop, self.pieces = nn.Dropout(0.1), 0

    def on(self, device: str) -> "Tagger":
        self.crf.illegal = self.crf.illegal.to(device)
        self.to(device)
        return self

    def moved(self, x: Tensor) -> Tensor:
        return x.to(self.centres.device, non_blocking=True)

    def encode(self, batch: list[Sentence]) -> tuple[Tensor, Tensor]:
        """The first piece of each word, and the unit mean of all pieces."""
        given = self.split(
            [x.words for x in batch], is_split_into_words=True, padding=True, return_tensors="pt"
        )
        self.pieces += int(given["attention_mask"].sum())
        inputs = {name: self.moved(x) for name, x in given.items()}
        h, mask = self.encoder(**inputs).last_hidden_state, inputs["attention_mask"]
        owners = (given.word_ids(i) for i in range(len(batch)))
        pairs = zip(owners, batch, strict=True)
        firsts = pad([[ids.index(w) if w in ids else 0 for w in range(len(x.words))] for ids, x in pairs])
        words = h.gather(1, self.moved(firsts)[..., None].expand(-1, -1, h.shape[2]))
        return words, functional.normalize((h * mask[..., None]).sum(1))

    def forward(self, batch: list[Sentence]) -> tuple[Tensor, Tensor]:
        words, sentence = self.encode(batch)
        return self.slot(self.drop(words)), INTENT_SCALE * sentence @ functional.normalize(self.centres).T

    def start_at_centroids(self, train: list[Sentence]) -> None:
        """Each intent starts at the mean of up to 20 of its sentences, so no step is spent on finding it."""
        self.eval()
        for intent, row in self.intents.items():
            sentences = self.encode([x for x in train if x.intent == intent][:20])[1]
            self.centres[row] = functional.normalize(sentences.sum(0), dim=0)

    def loss(self, batch: list[Sentence]) -> Tensor:
        slots, intents = self(batch)
        loss = slots.new_zeros(())
        if self.tags:
            live = pad([[1] * len(x.words) for x in batch]).bool()
            tags = self.moved(pad([[self.tags[t] for t in x.tags] for x in batch]))
            loss = loss + self.crf.loss(slots, tags, self.moved(live))
        if self.intents:
            gold = self.moved(torch.tensor([self.intents[x.intent] for x in batch]))
            loss = loss + 2 * functional.cross_entropy(intents, gold, label_smoothing=0.1)
        return loss


def by_length(data: list[Sentence], size: int, noise: float = 0) -> list[list[Sentence]]:
    ordered = sorted(data, key=lambda x: len(x.words) + random.uniform(0, noise))
    return [ordered[i : i + size] for i in range(0, len(ordered), size)]


def evaluate(model: Tagger, data: list[Sentence]) -> dict[str, float]:
    tags, intents, gold, found, right = list(model.tags), list(model.intents), [], [], 0
    for batch in by_length(data, 64):
        for x, slots, intent in zip(batch, *model.eval()(batch), strict=True):
            if tags:
                gold.append(x.tags)
                found.append([tags[i] for i in model.crf.decode(slots[: len(x.words)])])
            right += bool(intents) and intents[intent.argmax()] == x.intent
    scores = {"f1": f1_score(gold, found)} if tags else {}
    return scores | ({"intent_accuracy": right / len(data)} if intents else {})


def clock(model: Tagger) -> float:
    """The time once the device has done what was started."""
    model.slot.bias[0].item()
    return time.perf_counter()


def fit(model: Tagger, train: list[Sentence], steps: int, rate: float) -> dict[str, float]:
    start = time.perf_counter()
    with torch.no_grad():
        model.start_at_centroids(train)
    heads = [*model.slot.parameters(), *model.crf.parameters()]
    groups = [
        {"params": [p for p in model.encoder.parameters() if p.requires_grad]},
        {"params": heads, "lr": HEAD_RATE},
        {"params": [model.centres], "lr": HEAD_RATE / 10},
    ]
    optimizer = torch.optim.AdamW(groups, rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda i: min((i + 1) / (0.1 * steps), 1 - i / steps)
    )
    size = min(BATCH, max(len(train) // 12, 4))
    batches: list[list[Sentence]] = []
    words, model.pieces, first = 0, 0, clock(model)
    for _ in range(steps):
        batches = batches or random.sample(epoch := by_length(train, size, 4), len(epoch))
        optimizer.zero_grad()
        words += sum(len(x.words) for x in batches[-1])
        model.train().loss(batches.pop()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
    now = clock(model)
    counts = {"words": words, "pieces": model.pieces}
    return counts | {"train_seconds": now - start, "pieces_per_second": model.pieces / (now - first)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("--test", type=Path)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=2e-4)
    parser.add_argument("--frozen", type=int, default=0, help="the lowest layers, which do not learn")
    parser.add_argument(
        "--equal-work",
        action="store_true",
        help="as in plait, no embedding learns and frozen layers do not drop out; a warm-up comes first",
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu", help="where to train; test is scored on the CPU")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    random.seed(args.seed)
    torch.manual_seed(args.seed)
    facts = {"megabytes_after_imports": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6}
    train = read(args.train)
    model = Tagger(args.encoder, train, args.frozen, args.equal_work).on(args.device)
    if args.equal_work:
        for batch in by_length(train[: 3 * BATCH], BATCH):
            model.train().loss(batch).backward()
    facts |= fit(model, train, args.steps, args.rate)
    if args.test:
        with torch.no_grad():
            facts |= evaluate(model.on("cpu"), read(args.test))
    print(json.dumps(facts))


if __name__ == "__main__":
    main()
