"""Compares two folders of answers that answer.sh wrote. Usage: compare.py EXPECTED ACTUAL"""

import json
import sys
from pathlib import Path

# The most that a probability may differ by. In int8 an activation's last bit can move it to the next of its
# 128 levels. A training adds up the rounding of all its steps.
TOLERANCES = {
    "float32": 1e-5,
    "float16": 1e-5,
    "encoder": 1e-5,
    "int8": 1e-2,
    "encoder-int8": 1e-2,
    "trained": 1e-3,
}


class MismatchError(Exception):
    pass


def largest_difference(expected, actual, place):
    """All but the floating-point numbers must be equal."""
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        pairs = [(expected[key], actual[key], f"{place}.{key}") for key in expected]
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        pairs = [(a, b, f"{place}[{i}]") for i, (a, b) in enumerate(zip(expected, actual, strict=True))]
    elif isinstance(expected, float) and isinstance(actual, float) and abs(expected - actual) >= 0:  # not NaN
        return abs(expected - actual)
    elif expected == actual:
        return 0.0
    else:
        raise MismatchError(f"{place}: expected {expected}, got {actual}")
    return max((largest_difference(*pair) for pair in pairs), default=0.0)


def read_answers(file):
    answers = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    # Rounding may swap two unlikely intents in the ranking.
    for answer in answers:
        answer["intents"].sort(key=lambda intent: intent["label"])
    return answers


def compare(expected_folder, actual_folder):
    if not any(answer["spans"] for answer in read_answers(expected_folder / "trained.jsonl")):
        raise MismatchError("the trained model finds no span, so its answers show too little")
    for model, tolerance in TOLERANCES.items():
        expected, actual = (
            read_answers(folder / f"{model}.jsonl") for folder in (expected_folder, actual_folder)
        )
        difference = largest_difference(expected, actual, model)
        if difference > tolerance:
            raise MismatchError(
                f"{model}: a probability differs by {difference:.1e}, more than {tolerance:.0e}"
            )
        print(f"  {model}: the same answers, with probabilities within {difference:.1e}")


if __name__ == "__main__":
    try:
        compare(Path(sys.argv[1]), Path(sys.argv[2]))
    except MismatchError as error:
        sys.exit(f"  {error}")
