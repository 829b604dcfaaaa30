"""Users' patterns, with Python's `re` as the oracle."""

import json
import random
import re

import pytest

import plait

RECIPE = """
layers = [{ type = "embedding", width = 2 }, { type = "max_pool" }, { name = "intent", type = "softmax" }]
data.words.unknown = "<unk>"
training = { epochs = 1, folds = 0, hold_out = 0, calibrate = false }
"""
# Also those of the frames in which a text is searched.
LETTERS = "ab012!#  _-.éÉжЖ٤²東€"
CLASSES = [r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", "."]
CLASSES += [r"[^\W\d]", "[a-é]", r"[^ab\s]", r"[\d\-.]", "[Ж!-#]", r"[^\S\n]", r"[\W_]"]
REPEATS = ["", "", "", "+", "+?", "{2}", "{1,3}", "{2,}"]


def random_expression(draw, depth=0):
    """It never matches the empty text, after which Python would look again in the same place."""

    def piece(*, optional):
        kind = draw.random()
        if kind < 0.2 and depth < 2:
            atom = f"{draw.choice(['(', '(?:', '(?i:'])}{random_expression(draw, depth + 1)})"
        else:
            atom = draw.choice(CLASSES) if kind < 0.7 else re.escape(draw.choice(LETTERS))
        edge = draw.choice([r"\b", r"\B", *[""] * 6])
        return edge + atom + draw.choice(["?", "*", "*?", "{,2}"] if optional else REPEATS)

    def branch():
        pieces = [
            piece(optional=False),
            *(piece(optional=draw.random() < 0.5) for _ in range(draw.randrange(3))),
        ]
        return draw.choice(["^", *[""] * 9]) + "".join(pieces) + draw.choice(["$", r"\b", *[""] * 6])

    return "|".join(branch() for _ in range(draw.choice([1, 1, 2])))


def expected_in(text, expression):
    """Without the white space at their ends."""
    return [
        (match.start() + inner.start(), match.start() + inner.end())
        for match in re.finditer(expression, text)
        if (inner := re.search(r"\S(.*\S)?", match[0]))
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(3))
def test_matches_are_those_of_python(seed, tmp_path):
    draw = random.Random(seed)
    (tmp_path / "tiny.toml").write_text(RECIPE)
    utterances = [{"text": text, "intent": text} for text in ("yes", "no")]
    matches = 0
    for _ in range(50):
        expression = random_expression(draw)
        # In LUIS a pattern always finds entities, and in any case unless it says otherwise.
        entities = [{"name": "found", "regexPattern": f"(?-i:{expression})"}]
        application = {"luis_schema_version": "7.0.0", "regex_entities": entities, "utterances": utterances}
        (tmp_path / "app.json").write_text(json.dumps(application))
        tagger = plait.train(tmp_path / "app.json", config=tmp_path / "tiny.toml", verbose=False)
        texts = ["".join(draw.choices(LETTERS, k=draw.randint(1, 14))) for _ in range(40)]
        for text, prediction in zip(texts, tagger.predict(texts), strict=True):
            found = [(span["start"], span["end"]) for span in prediction["spans"]]
            assert found == expected_in(text, expression), (expression, text)
            matches += len(found)
    assert matches > 500
