"""Fine-tuning MiniLM beside Transformers under PyTorch: on equal work, and as each is really used."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

from bench.encoder_accuracy import CORPORA, MINILM, MOST_BELOW_PEER, download, fine_tune
from bench.machine import THREADS
from bench.programs import ROOT, BenchError, Outcome, data_file, progress, run_peer
from bench.recipes import mean_row
from bench.report import Row, Target, speedup
from bench.sentences import Sentence, evaluate, read_folder, text_of, written

LEAST_SPEEDUP = 1.7
MOST_MEMORY_SHARE = 0.5
MOST_TIME_SHARE = 0.4
STEPS, BATCH = 50, 32
FROZEN_LAYERS = {"all six layers": 0, "top three layers": 3}
PEER_OPTIONS = {"banking-10": ("--steps", 150, "--rate", 1e-4), "clinc-10": ("--steps", 200, "--rate", 1e-4)}


def equal_work(steps: int = STEPS) -> list[Sentence]:
    """plait keeps what frozen layers give for a sentence. So that it has nothing to reuse in the first epoch,
    no sentence comes twice, and there are no intents, whose centroids take a pass before that epoch."""
    distinct = {text_of(each): each for each in read_folder("slu/snips/train")}
    return [{"tokens": each["tokens"], "tags": each["tags"]} for each in distinct.values()][: steps * BATCH]


def plain_recipe(sentences: list[Sentence], frozen: int) -> str:
    """The default model and optimizer, with no augmentation and nothing held out."""
    default = (ROOT / "recipes" / "encoder.toml").read_text()
    model, optimizer = default[: default.index("[augment]")], default[default.index("[optimizer]") :]
    # A minibatch ends before the sentence that would overfill it, so it lacks half a sentence on average.
    minibatch = round((BATCH + 0.5) * fmean(len(each["tokens"]) for each in sentences))
    return f"{model}[training]\nminibatch = {minibatch}\nfrozen_layers = {frozen}\n\n{optimizer}"


def pieces_per_second(ours: Outcome, theirs: Outcome) -> float:
    """In plait's last epoch. plait counts words, and the peer both words and pieces."""
    if ours.output["tokens"] != theirs.output["words"]:
        raise BenchError(f"plait learned {ours.output['tokens']} words, the peer {theirs.output['words']}")
    return float(ours.output["tokens_per_second"] * theirs.output["pieces"] / theirs.output["words"])


def equal_work_rows(title: str, frozen: int, rounds: int, folder: Path) -> Iterator[Row]:
    sentences, recipe = equal_work(), folder / "plain.toml"
    recipe.write_text(plain_recipe(sentences, frozen))
    file = written(sentences, folder / "equal-work.jsonl")
    # By the number of epochs, since plait gives the speed of its last.
    labels = {1: f"{title}, first epoch", 2: f"{title}, later epochs"} if frozen else {1: title}
    ours: dict[int, list[Outcome]] = {epochs: [] for epochs in labels}
    theirs = []
    for seed in range(1, rounds + 1):
        progress(f"{title}, round {seed} of {rounds}")
        for epochs, runs in ours.items():
            options = ("--config", recipe, "--epochs", epochs, "--seed", seed)
            runs.append(fine_tune(sentences, folder / "model", *options))
        work = ("--steps", STEPS, "--frozen", frozen, "--equal-work")
        theirs.append(run_peer("encoder", file, *work, "--seed", seed, "--threads", THREADS))

    their_speeds = [run.output["pieces_per_second"] for run in theirs]
    detail = f"{theirs[0].output['pieces']:,} pieces in {STEPS} steps"
    yield Row(f"{title}: PyTorch", median(their_speeds), "{:,.0f} pieces/s", detail=detail)
    for epochs, what in labels.items():
        speeds = list(map(pieces_per_second, ours[epochs], theirs))
        yield Row(f"{what}: plait", median(speeds), "{:,.0f} pieces/s")
        least, detail = (LEAST_SPEEDUP, "equal work") if epochs == 1 else (0, "plait reuses frozen output")
        yield speedup(f"{what}: speed-up", speeds, their_speeds, least, detail)
    our_peak = max(run.peak_megabytes for runs in ours.values() for run in runs)
    their_peak = max(run.peak_megabytes for run in theirs)
    imports = theirs[0].output["megabytes_after_imports"]
    detail = f"{our_peak:,.0f} MB and {their_peak:,.0f} MB, of which imports take {imports:,.0f}"
    what = f"{title}: peak memory over PyTorch's"
    yield Row(what, our_peak / their_peak, "{:.2f}", Target(high=MOST_MEMORY_SHARE), detail)


def whole_command_rows(name: str, rounds: int, folder: Path) -> Iterator[Row]:
    corpus, model = CORPORA[name], folder / "model"
    train, test = (data_file(f"{corpus.folder}/{split}.jsonl") for split in ("train", "test"))
    seconds, accuracies, theirs = [], [], []
    for seed in range(1, rounds + 1):
        progress(f"{name}, round {seed} of {rounds}")
        seconds.append(fine_tune(corpus.split("train"), model, "--seed", seed).seconds)
        accuracies.append(evaluate(model, corpus.split("test"))["intent_accuracy"])
        options = (*PEER_OPTIONS[name], "--seed", seed, "--threads", THREADS)
        theirs.append(run_peer("encoder", train, "--test", test, *options).output)
    their_seconds = [run["train_seconds"] for run in theirs]
    shares = [mine / other for mine, other in zip(seconds, their_seconds, strict=True)]
    detail = (
        f"{min(shares):.2f} to {max(shares):.2f}; {median(seconds):.1f} s and {median(their_seconds):.1f} s"
    )
    what = f"{name}: whole command over PyTorch's training"
    yield Row(what, median(shares), "{:.2f}", Target(high=MOST_TIME_SHARE), detail)
    peer = mean_row(f"{name}: PyTorch's accuracy", [run["intent_accuracy"] for run in theirs])
    yield mean_row(f"{name}: plait's accuracy", accuracies, Target(low=peer.value - MOST_BELOW_PEER))
    yield peer


def measure(rounds: int) -> Iterator[Row]:
    download(MINILM)
    with tempfile.TemporaryDirectory() as folder:
        for title, frozen in FROZEN_LAYERS.items():
            yield from equal_work_rows(title, frozen, rounds, Path(folder))
        for name in PEER_OPTIONS:
            yield from whole_command_rows(name, rounds, Path(folder))
