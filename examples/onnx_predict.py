"""Tags sentences with an exported model, and needs only NumPy and ONNX Runtime.

    plait export model --onnx model.onnx
    echo "flights from boston to denver" | python examples/onnx_predict.py model.onnx

It does not split text as plait does. A line must be words with spaces between them, and one that plait
would split further is refused. With --tokenized, any line is split at spaces alone, as
`plait predict --tokenized` splits it.
"""

import argparse
import json
import re
import sys
import unicodedata
import zlib
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

UNKNOWN = -1
FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
EMOJI_VARIANTS = dict.fromkeys([0xFE0E, 0xFE0F, *range(0x1F3FB, 0x1F400)])
PLAIN_FORMS = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-") | FULL_WIDTH | EMOJI_VARIANTS
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3005-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")


def plain(word: str) -> str:
    if word.isascii():
        return word
    visible = "".join(each for each in word if unicodedata.category(each) != "Cf")
    return unicodedata.normalize("NFC", visible.translate(PLAIN_FORMS))


def fold(word: str) -> str:
    return word.lower() if word.isascii() else plain("".join(each.lower()[0] for each in plain(word)))


def without_punctuation(word: str) -> str:
    return "".join(each for each in word if unicodedata.category(each)[0] != "P")


def shape_of(word: str) -> str:
    """As in "Aa" for "Oslo" and "A000" for "AA123"."""
    kinds = {"Lu": "A", "Lt": "A", "Nd": "0"} | dict.fromkeys(("Ll", "Lm", "Lo", "Mn", "Mc", "Me"), "a")
    shape = "".join(kinds.get(unicodedata.category(each), each) for each in word)
    return re.sub(r"([^0])\1+", r"\1", shape).encode()[:10].decode(errors="ignore")


def bare_words(text: str) -> tuple[str, ...]:
    """What is left of a name, however it is punctuated and split."""
    return tuple(re.findall(r"(?:[^\W_]|(?<=\d)[.,:](?=\d))+", fold(text).replace("n't", " n't")))


def first_64_bytes(word: str) -> str:
    """With the whole of a character that begins in them."""
    return word[: len(word.encode()[:63].decode(errors="ignore")) + 1]


def ids_of(names: list[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


class Lexicon:
    """Finds a word as it is spelt, then in lower case, then without punctuation."""

    def __init__(self, words: list[str], markers: set[int], normalized: bool, unknown: int) -> None:
        self.exact = {word: place for word, place in ids_of(words).items() if place not in markers}
        # The first entry to claim a spelling keeps it.
        others = [(fold(word), place) for word, place in reversed(self.exact.items())]
        self.folded = {} if normalized else dict(others)
        self.bare = {
            bare: place for word, place in others if (bare := without_punctuation(word)) not in ("", word)
        }
        self.normalized, self.unknown = normalized, unknown

    def entry(self, word: str) -> str:
        return re.sub(r"\d", "0", fold(word)) if self.normalized else fold(word)

    def encode(self, word: str) -> int:
        bare = without_punctuation(word)
        for form in (word, bare):
            spellings = [] if self.normalized else [(self.exact, unicodedata.normalize("NFC", form))]
            for known, spelling in (*spellings, (self.exact, self.entry(form)), (self.folded, fold(form))):
                if spelling in known:
                    return known[spelling]
        return self.bare.get(self.entry(bare), self.unknown)


class Tagger:
    def __init__(self, file: str, options: onnxruntime.SessionOptions | None = None) -> None:
        self.session = onnxruntime.InferenceSession(file, options)
        known = self.known = json.loads(self.session.get_modelmeta().custom_metadata_map["vocabularies"])
        self.begin, self.end = ([known[marker]] if known[marker] >= 0 else [] for marker in ("begin", "end"))
        self.words = Lexicon(known["words"], {*self.begin, *self.end}, known["normalized"], known["unknown"])
        self.vectors = Lexicon(known["vector_words"], set(), normalized=False, unknown=UNKNOWN)
        self.shapes, self.characters = ids_of(known["shapes"]), ids_of(known["characters"])
        self.ngrams = {key: row for row, key in enumerate(known.get("ngram_keys", []))}
        self.values = [set(map(bare_words, each["values"])) for each in known["known_values"]]
        self.patterns = [list(map(re.compile, each.get("patterns", []))) for each in known["known_values"]]

    def word_id(self, word: str) -> int:
        is_turkish = (
            self.known["dotless_i"] and self.words.entry(self.in_lower_case(word)) in self.words.exact
        )
        return self.words.encode(self.in_lower_case(word) if is_turkish else word)

    def in_lower_case(self, word: str) -> str:
        return fold(word.replace("I", "\u0131") if self.known["dotless_i"] else word)

    def is_one_token(self, word: str) -> bool:
        """Whether `plait predict` is sure to leave a word as it is, and to show it to the model."""
        rules = self.known["splitting"]
        cuts = {*rules["always"], *rules["in_unknown_words"]}
        if re.fullmatch("[0-9]+", word):
            return "00" not in cuts
        cuts_letters = any("*" in rule or rule in ("aA", "Hangul") for rule in cuts)
        differs_in_case = self.known["dotless_i"] and word != word.lower()
        if word.isalpha() and word == plain(word) and not UNSPACED.search(word):
            return not cuts_letters and not differs_in_case
        # A stop may end a sentence, after which the model starts anew.
        is_known = word.isascii() and self.words.entry(word) in self.words.exact and not rules["always"]
        return is_known and bool(word.strip(".!?"))

    def split(self, line: str) -> list[str]:
        words = line.split()
        for word in words:
            if not self.is_one_token(word):
                raise ValueError(
                    f"{word!r} is not a plain word, and plait may split or hide it. Split the text first, "
                    "as plait's Tagger.tokenize does, and pass --tokenized"
                )
        return words

    def value_marks(self, tokens: list[str]) -> NDArray[np.float32]:
        """For each list, whether a token lies in a listed value, starts one and ends one."""
        marks = np.zeros((len(tokens), len(self.values), 3), np.float32)
        words = list(map(bare_words, tokens))
        places = [place for place, some in enumerate(words) if some]
        for index, values in enumerate(self.values):
            for first in places:
                lasts = (last for last in places if first <= last < first + 64)
                ends = [last for last in lasts if sum(words[first : last + 1], ()) in values]
                if ends and not marks[first, index, 0]:
                    marks[first : ends[-1] + 1, index, 0] = 1
                    marks[first, index, 1] = marks[ends[-1], index, 2] = 1
        return marks.reshape(len(tokens), 3 * len(self.values))

    def pattern_marks(self, tokens: list[str]) -> NDArray[np.float32]:
        """The same for the matches of each list's patterns, in the tokens with spaces between them."""
        marks = np.zeros((len(tokens), len(self.patterns), 3), np.float32)
        text = unicodedata.normalize("NFC", " ".join(tokens))
        extents = [token.span() for token in re.finditer("[^ ]+", text)]
        for index, patterns in enumerate(self.patterns):
            for match in (match for pattern in patterns for match in pattern.finditer(text) if match[0]):
                if touched := [
                    at
                    for at, (start, end) in enumerate(extents)
                    if start < match.end() and end > match.start()
                ]:
                    marks[touched, index, 0] = marks[touched[0], index, 1] = marks[touched[-1], index, 2] = 1
        return marks.reshape(len(tokens), 3 * len(self.patterns))

    def ngram_vector(self, tokens: list[str]) -> dict[int, float]:
        """The value of each known n-gram by its row. With the unknown ones, each group has the length 1."""
        words = [re.sub(r"\d", "0", self.in_lower_case(token)) for token in tokens]
        pairs = zip(["", *words], [*words, ""], strict=True)
        spaced = [f" {word} " for word in map(first_64_bytes, words)]
        groups = (
            [*(f"w {word}" for word in words), *(f"p {first} {second}" for first, second in pairs)],
            [
                word[at : at + size]
                for word in spaced
                for size in (3, 4, 5)
                for at in range(len(word) - size + 1)
            ],
        )
        weights = self.known["ngram_weights"]  # the last is that of an unknown n-gram
        vector: dict[int, float] = {}
        for group in groups:
            rows = [self.ngrams.get(key, UNKNOWN) for key in {zlib.crc32(each.encode()) for each in group}]
            length = sum(weights[row] ** 2 for row in rows) ** 0.5
            vector |= {row: weights[row] / length for row in rows if row != UNKNOWN}
        return vector

    def ngram_inputs(self, sentences: list[list[str]]) -> dict[str, NDArray[Any]]:
        vectors = list(map(self.ngram_vector, sentences))
        rows = np.full((len(vectors), max(*map(len, vectors), 1)), UNKNOWN, np.int64)
        values = np.zeros(rows.shape, np.float32)
        for place, vector in enumerate(vectors):
            rows[place, : len(vector)], values[place, : len(vector)] = list(vector), list(vector.values())
        return {"ngrams": rows, "ngram_values": values}

    def feed(self, sentences: list[list[str]]) -> dict[str, NDArray[Any]]:
        """The model's inputs. What stands in the padding does not matter, but there must be one step."""
        begin, end = ([self.known["words"][marker] for marker in some] for some in (self.begin, self.end))
        lengths = np.array([len(begin + tokens + end) for tokens in sentences])
        grid = (len(sentences), max(*lengths, 1))
        inputs = {
            name: np.zeros(grid, np.int64) for name in ("words", "shapes", "vectors", "character_counts")
        }
        characters = np.zeros((*grid, 24), np.int64)
        marks = np.zeros((*grid, 3 * len(self.values)), np.float32)
        for row, tokens in enumerate(sentences):
            inputs["words"][row, : lengths[row]] = [*self.begin, *map(self.word_id, tokens), *self.end]
            marks[row, : lengths[row]] = self.value_marks(begin + tokens + end)
            own = marks[row, len(begin) : len(begin) + len(tokens)]
            np.maximum(own, self.pattern_marks(tokens), out=own)
            for step, token in enumerate(begin + tokens + end):
                spelling = (self.in_lower_case(token) if self.known["lower_case"] else plain(token)) or token
                letters = spelling[:12] + spelling[12:][-12:]
                inputs["shapes"][row, step] = self.shapes.get(shape_of(spelling), UNKNOWN)
                inputs["vectors"][row, step] = self.vectors.encode(spelling)
                inputs["character_counts"][row, step] = len(letters)
                characters[row, step, : len(letters)] = [
                    self.characters.get(each, UNKNOWN) for each in letters
                ]
        characters = np.ascontiguousarray(characters[:, :, : max(inputs["character_counts"].max(), 1)])
        everything = inputs | {"lengths": lengths, "characters": characters, "value_marks": marks}
        if "ngram_keys" in self.known:
            everything |= self.ngram_inputs(sentences)
        return {wanted.name: everything[wanted.name] for wanted in self.session.get_inputs()}

    def predict(self, sentences: list[list[str]]) -> list[dict[str, Any]]:
        """For each sentence and each target, its label or those of its tokens."""
        labels = self.known["labels"]
        found = self.session.run([f"{target}.labels" for target in labels], self.feed(sentences))
        return [
            {
                target: names[ids] if ids.ndim == 0 else [names[each] for each in ids if each >= 0]
                for (target, names), ids in zip(labels.items(), row, strict=True)
            }
            for row in zip(*found, strict=True)
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Tags each line of standard input.")
    parser.add_argument("model", help="a file that `plait export` wrote")
    parser.add_argument("--tokenized", action="store_true", help="the lines are split into tokens already")
    arguments = parser.parse_args()
    tagger = Tagger(arguments.model)
    for number, line in enumerate(sys.stdin, 1):
        try:
            tokens = line.split() if arguments.tokenized else tagger.split(line)
        except ValueError as error:
            sys.exit(f"line {number}: {error}")
        print(json.dumps(tagger.predict([tokens])[0]), flush=True)
