"""Measures plait beside its peers. The exit status is 1 if a target is missed or a section fails."""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial

from bench import (
    contention,
    distillation,
    encoder_accuracy,
    encoder_inference,
    encoder_training,
    endurance,
    growth,
    inference,
    library,
    little_data,
    machine,
    matmul,
    memory,
    messy_data,
    recipes,
    roles,
    scaling,
    serving,
    streaming,
    subwords,
    tagger,
    train,
)
from bench.programs import BenchError
from bench.report import Row, print_section

# A section takes the number of rounds and yields its rows.
SECTIONS: dict[str, Callable[[int], Iterator[Row]]] = {
    "train": train.measure,
    "contention": contention.measure,
    "matmul": matmul.measure,
    "python": library.measure_training,
    "operations": partial(library.measure_cases, "operations"),
    "sparse": partial(library.measure_cases, "sparse"),
    "language-model": library.measure_language_model,
    "recipes": recipes.measure,
    "tagger": tagger.measure_accuracy,
    "little-data": little_data.measure,
    "messy-data": messy_data.measure,
    "roles": roles.measure,
    "tagger-speed": tagger.measure_speed,
    "inference": inference.measure,
    "serving": serving.measure,
    "serving-endurance": endurance.measure,
    "memory": memory.measure,
    "subwords": subwords.measure,
    "encoder-accuracy": encoder_accuracy.measure,
    "encoder-training": encoder_training.measure,
    "encoder-inference": encoder_inference.measure,
    "distillation": distillation.measure_accuracy,
    "distillation-speed": distillation.measure_speed,
    "streaming": streaming.measure,
    "growth": growth.measure,
    "scaling": scaling.measure_speed,
    "scaling-tagger": scaling.measure_tagger,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; default: all")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each program takes; default: 3")
    parser.add_argument(
        "--corpus",
        action="append",
        choices=encoder_accuracy.CORPORA,
        help="limits encoder-accuracy to this corpus; may be given again",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"no section is named {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    machine.confine_to_cores()
    print(f"{machine.processor()}, {machine.THREADS} cores, {arguments.rounds} rounds", flush=True)
    sections = dict(SECTIONS)
    if arguments.corpus:
        sections["encoder-accuracy"] = partial(encoder_accuracy.measure, corpora=arguments.corpus)
    names = arguments.sections or SECTIONS
    missed = sum(print_section(name, sections[name](arguments.rounds)) for name in names)
    print(f"\nTargets missed and sections failed: {missed}")
    return 1 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench: {error}")
