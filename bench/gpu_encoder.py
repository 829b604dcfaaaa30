"""Fine-tuning an encoder on a GPU: its loss beside the CPU's, and its speed beside PyTorch's."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.encoder_training import BATCH, equal_work, pieces_per_second, plain_recipe
from bench.programs import Outcome, progress, run_peer
from bench.report import Row, Target, speedup
from bench.sentences import Sentence, train, written

LEAST_SPEEDUP = 1.0
MOST_LOSS_GAP = 0.01
TIMED_STEPS, COMPARED_STEPS = 300, 12


def measure(rounds: int, folder: Path, steps: int = TIMED_STEPS) -> Iterator[Row]:
    sentences, encoder, recipe = equal_work(steps), folder / "encoder", folder / "plain.toml"
    file = written(sentences, folder / "equal-work.jsonl")
    recipe.write_text(plain_recipe(sentences, frozen=0))
    run_peer("random_encoder", file, encoder)

    def fine_tune(corpus: list[Sentence], device: str, *options: object) -> Outcome:
        return train(
            corpus, folder / "tuned", "--encoder", encoder, "--config", recipe, "--device", device, *options
        )

    progress("the encoder on both devices")
    few = sentences[: COMPARED_STEPS * BATCH]
    cpu, cuda = (fine_tune(few, device, "--epochs", 1).output["loss"] for device in ("cpu", "cuda"))
    what, detail = "encoder: relative gap to the CPU's loss", f"{cuda:.5f} and {cpu:.5f}"
    yield Row(what, abs(cuda / cpu - 1), "{:.5f}", Target(high=MOST_LOSS_GAP), detail)

    ours, theirs = [], []
    for seed in range(1, rounds + 1):
        progress(f"the encoder, round {seed} of {rounds}")
        # plait's first epoch loads the kernels, as the peer's warm-up does.
        own = fine_tune(sentences, "cuda", "--epochs", 2, "--seed", seed)
        work = ("--encoder", encoder, "--steps", steps, "--equal-work", "--seed", seed)
        peer = run_peer("encoder", file, *work, "--device", "cuda")
        ours.append(pieces_per_second(own, peer))
        theirs.append(peer.output["pieces_per_second"])
    yield Row("encoder: plait", median(ours), "{:,.0f} pieces/s")
    yield Row("encoder: PyTorch", median(theirs), "{:,.0f} pieces/s")
    yield speedup(
        "encoder: speed-up in float32", ours, theirs, LEAST_SPEEDUP, "MiniLM-L6's shape, random weights"
    )
