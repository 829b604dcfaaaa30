"""plait.Subwords, with Hugging Face's `tokenizers` as the oracle."""

import copy
import functools
import itertools
import json
import pickle
import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import pytest
import tokenizers
from pages import DOCS, code
from support import data_file

import plait

WORDPIECE = "sentence-transformers/all-MiniLM-L6-v2"
BPE = "FacebookAI/roberta-base"
UNIGRAM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
VOCAB_TXT = "dslim/bert-base-NER"
MODELS = pytest.mark.parametrize("model", [WORDPIECE, BPE, UNIGRAM, VOCAB_TXT])
FILES = [
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
]

CORPORA = [
    "slu/snips/test/seq.in",
    "nlu/web/test.jsonl",
    "nlu/xsid/test-de.jsonl",
    "nlu/xsid/test-zh.jsonl",
    "nlu/tweets-500/test.jsonl",
]
WORDS = """
    the The THE playing unaffable Straße naïve İstanbul ΟΔΟΣ привет 東京 한국어 हिन्दी مَرْحَبًا ภาษาไทย
    's 't 're 've 'm 'll 'd 'S ' 12 1000000 ½ ² ① ﬁ ㍿ ﷺ ｶﾞ \uff21 … ...... ## ##ing $ + ≠ ▁ Ġ
    [SEP] [UNK] [MASK] <s> </s> <unk> <mask> 👍🏽 👨‍👩‍👧 🇩🇪 ❤️ ©
"""
FRAGMENTS = [
    *WORDS.split(),
    *[" "] * 30,
    *["  ", "\r\n", *"\t\n\v\x85\xa0\u2003\u2028\u3000\u200b\u200d\ufeff"],
    *["\0", "\x01", "\x1c", "\x7f", "\xad", "\ufffd", "\ue000", "\u0600", "\U0002b820", "\U0002f800"],
    # Marks of several classes, of which the last three are no accents and so stay.
    *["\u0301", "\u0323", "\u0345", "\u0344", "\u0f73", "\u034f", "\U0001d165", "\U0001d16d", "\U0001d160"],
]


@functools.cache
def folder_of(model):
    return Path(huggingface_hub.snapshot_download(model, allow_patterns=FILES))


def definition_of(model):
    file = folder_of(model) / "tokenizer.json"
    if file.exists():
        return json.loads(file.read_text(encoding="utf-8"))
    from transformers import BertTokenizer

    return json.loads(BertTokenizer.from_pretrained(folder_of(model)).backend_tokenizer.to_str())


def oracle_for(definition):
    """Set up to neither pad nor cut, and to find no special piece in a text."""
    model = definition["model"]
    if isinstance(model["vocab"], list):
        special = {token["id"] for token in definition["added_tokens"]}
        vocab = [
            [f"no text {i}", entry[1]] if i in special else entry for i, entry in enumerate(model["vocab"])
        ]
        model = model | {"vocab": vocab}
    changes = {"model": model, "added_tokens": [], "truncation": None, "padding": None}
    return tokenizers.Tokenizer.from_str(json.dumps(definition | changes))


@functools.cache
def both(model):
    return plait.Subwords(folder_of(model)), oracle_for(definition_of(model))


@functools.cache
def old_characters():
    """Those that every version of Unicode since 3.2 has, less any whose category has changed."""
    old = unicodedata.ucd_3_2_0
    characters = map(chr, itertools.chain(range(0xD800), range(0xF900, 0x20100)))
    return [c for c in characters if old.category(c) == unicodedata.category(c) != "Cn"]


def random_texts(seed, count):
    rng = random.Random(seed)
    characters = old_characters()

    def part():
        if rng.random() < 0.7:
            return rng.choice(FRAGMENTS)
        # Neighbours are of one script, and most scripts come early.
        first = rng.randrange(rng.choice([128, 6000, len(characters)]))
        return "".join(rng.choices(characters[first : first + 40], k=rng.randint(1, 5)))

    return ["".join(part() for _ in range(rng.randrange(12))) for _ in range(count)]


def is_dropped(oracle, character):
    return oracle.normalizer.normalize_str(f"a{character}a") == "aa"


def expected_pieces(oracle, text):
    # If the charsmap drops the first characters, the oracle moves all later offsets back by as many.
    is_unigram = isinstance(oracle.model, tokenizers.models.Unigram)
    skipped = 0
    while is_unigram and skipped < len(text) and is_dropped(oracle, text[skipped]):
        skipped += 1
    encoding = oracle.encode(text[skipped:], add_special_tokens=False)
    rows = zip(encoding.ids, encoding.offsets, encoding.word_ids, strict=True)
    return [(id_, start + skipped, end + skipped, word) for id_, (start, end), word in rows]


def check(subwords, oracle, texts):
    for text in texts:
        pieces = [(piece.id, piece.start, piece.end, piece.word) for piece in subwords.split(text)]
        assert pieces == expected_pieces(oracle, text), ascii(text)


def check_variant(definition, folder):
    (folder / "tokenizer.json").write_text(json.dumps(definition), encoding="utf-8")
    check(plait.Subwords(folder), oracle_for(definition), random_texts(3, 500))


@MODELS
def test_corpora(model):
    for name in CORPORA:
        lines = data_file(name).read_text(encoding="utf-8").split("\n")[:300]
        if name.endswith(".jsonl"):
            rows = map(json.loads, filter(None, lines))
            lines = [row.get("text") or " ".join(row["tokens"]) for row in rows]
        check(*both(model), [*lines, "\n".join(lines)])


@MODELS
def test_random_unicode(model):
    check(*both(model), random_texts(1, 3000))


@MODELS
def test_long_words(model):
    rng = random.Random(2)
    words = [
        unit * count for unit in ["a", "é", ".", " ", "0", "ab", "東"] for count in [47, 49, 100, 101, 3000]
    ]
    words += ["".join(rng.choices("etaoinsh", k=20_000)), "a" + "\u0301\U0001d16d\U0001d165" * 2000]
    check(*both(model), words)


@MODELS
def test_words_that_are_already_split(model):
    subwords, oracle = both(model)
    if model == BPE:
        definition = definition_of(model)
        definition["pre_tokenizer"]["add_prefix_space"] = True
        oracle = oracle_for(definition)
    for word in [*FRAGMENTS, *random_texts(4, 300)]:
        expected = oracle.encode([word], is_pretokenized=True, add_special_tokens=False)
        assert subwords.split_word(word) == expected.ids, ascii(word)


@MODELS
def test_vocabulary_and_special_pieces(model):
    subwords, oracle = both(model)
    names = ["<s>", "</s>", "<unk>"] if model in (BPE, UNIGRAM) else ["[CLS]", "[SEP]", "[UNK]"]
    special = [subwords.begin, subwords.end, subwords.unknown]
    assert [subwords.piece(id_) for id_ in special] == names
    assert [subwords.begin, *subwords.ids("a cat"), subwords.end] == oracle.encode("a cat").ids
    assert len(subwords) == oracle.get_vocab_size()
    assert all(subwords.piece(id_) == oracle.id_to_token(id_) for id_ in range(4, len(subwords) - 1, 7))
    assert [piece.text for piece in subwords.split("unaffable")] == oracle.encode("unaffable").tokens[1:-1]
    assert not set(special) & set(subwords.ids(" ".join(names) + "".join(names)))
    with pytest.raises(IndexError, match="the id of a piece"):
        subwords.piece(len(subwords))


def test_offsets_hold_after_a_dropped_first_character():
    text = "\x01\x02hello world"
    assert [text[piece.start : piece.end] for piece in both(UNIGRAM)[0].split(text)] == ["hell", "o", "world"]


@pytest.mark.parametrize(
    "changes",
    [
        {"clean_text": False},
        {"handle_chinese_chars": False},
        {"strip_accents": False},
        {"strip_accents": True, "lowercase": False},
        None,
    ],
)
def test_settings_of_bert(changes, tmp_path):
    definition = definition_of(WORDPIECE)
    definition["normalizer"] = changes and definition["normalizer"] | changes
    definition["model"]["max_input_chars_per_word"] = 9
    check_variant(definition, tmp_path)


@pytest.mark.parametrize(
    ("adds_space", "trims", "keeps_space"),
    [(True, True, True), (True, True, False), (False, True, True), (True, False, True)],
)
def test_settings_of_byte_level(adds_space, trims, keeps_space, tmp_path):
    definition = definition_of(BPE)
    definition["pre_tokenizer"]["add_prefix_space"] = adds_space
    definition["post_processor"] |= {"trim_offsets": trims, "add_prefix_space": keeps_space}
    definition["model"]["merges"] = [merge.split(" ") for merge in definition["model"]["merges"][:9000]]
    check_variant(definition, tmp_path)


@functools.cache
def small_unigram():
    definition = definition_of(UNIGRAM)
    del definition["model"]["vocab"][8000:], definition["added_tokens"][4:]
    return definition


@pytest.mark.parametrize("splits_first", [False, True])
@pytest.mark.parametrize(
    ("maps", "strips", "run_of_spaces"),
    [(True, False, None), (True, False, " "), (True, True, "▁"), (False, True, None)],
)
def test_settings_of_metaspace(splits_first, maps, strips, run_of_spaces, tmp_path):
    definition = copy.deepcopy(small_unigram())
    steps = [definition["normalizer"]] * maps
    steps += [{"type": "Strip", "strip_left": False, "strip_right": True}] * strips
    steps += [{"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": run_of_spaces}] * bool(
        run_of_spaces
    )
    definition["normalizer"] = {"type": "Sequence", "normalizers": steps}
    if not splits_first:
        definition["pre_tokenizer"] = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
    check_variant(definition, tmp_path)


@MODELS
def test_a_pickled_copy_serves_threads(model):
    subwords = both(model)[0]
    texts = random_texts(5, 200)
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(pickle.loads(pickle.dumps(subwords)).split, texts))
    assert pieces == [subwords.split(text) for text in texts]


def test_bad_arguments(tmp_path):
    with pytest.raises(OSError, match=r"tokenizer\.json or vocab\.txt"):
        plait.Subwords(tmp_path)
    with pytest.raises(TypeError, match="Subwords: expected folder to be a path"):
        plait.Subwords(3)
    with pytest.raises(TypeError, match="expected text to be a string"):
        both(WORDPIECE)[0].split(["a"])
    with pytest.raises(UnicodeEncodeError):
        both(WORDPIECE)[0].split("\ud800")


def test_the_manuals_code_runs():
    names = {}
    exec("\n".join(code(DOCS / "subwords.md", "python")), names)
    assert names["ids"] == both(WORDPIECE)[1].encode("To Zürich, unhurried").ids
