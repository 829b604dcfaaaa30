"""Small models for the tests of the server. Their sentences are generated and model-labelled."""

import json
import random
import re
import warnings

import plait

CITIES = [
    "Oslo",
    "Lima",
    "Rome",
    "Cape Town",
    "Lisbon",
    "Tokyo",
    "Nairobi",
    "New York",
    "NYC",
    "the big apple",
]
# <name> in a pattern is one of these values, marked with these keys.
SLOTS = {
    "from": (CITIES, {"entity": "city", "role": "origin"}),
    "to": (CITIES, {"entity": "city", "role": "destination"}),
    "day": (["today", "tomorrow", "Monday", "Friday", "next week", "this weekend"], {"entity": "day"}),
    "first": (["soup", "rice", "noodles"], {"entity": "dish", "group": "1"}),
    "second": (["soup", "rice", "noodles"], {"entity": "dish", "group": "2"}),
}
PATTERNS = {
    "book": [
        "fly from <from> to <to>",
        "a flight to <to> from <from> <day>",
        "fly to <to>",
        "get me to <to> <day>",
    ],
    "fare": ["how much is <from> to <to>", "what is the fare to <to> <day>"],
    "meal": ["<first> for me and <second> for her", "I will have <first> and she takes <second>"],
    "cancel": ["cancel my trip <day>", "call it all off"],
    "greet": ["hello there", "good morning"],
    "leave": ["goodbye", "see you later"],
    "thank": ["thanks a lot", "thank you"],
    "agree": ["yes please", "that is right"],
    "refuse": ["no way", "not that one"],
    "luggage": ["where is my bag", "I lost my suitcase"],
    "seat": ["a window seat", "change my seat"],
    "help": ["help", "what can you do"],
}

# Each would run a script, or close an attribute, if it were taken as markup.
MARKUP_LABEL = "<img/src=x/onerror=document.title='label'>"
MARKUP_INTENT = "\"><script>document.title='intent'</script>"
MARKUP_VALUE = "<svg/onload=document.title='value'>&amp;"
MARKUP_NAME = '<b>"odd"\\&\''


def write_assistant(file):
    rng = random.Random(1)

    def marked(slot):
        values, keys = SLOTS[slot[1]]
        return f"[{rng.choice(values)}]{json.dumps(keys)}"

    def examples(patterns):
        lines = dict.fromkeys(re.sub(r"<(\w+)>", marked, pattern) for pattern in patterns * 12)
        return "".join(f"- {line}\n" for line in lines)

    def item(kind, name, lines):
        return f"- {kind}: {name}\n  examples: |\n" + "".join(
            f"    {line}" for line in lines.splitlines(True)
        )

    items = [item("intent", intent, examples(patterns)) for intent, patterns in PATTERNS.items()]
    file.write_text("nlu:\n" + "".join(items) + item("synonym", "New York", "- NYC\n- the big apple\n"))


def odd_sentences():
    for words, places, intent in (
        ("fly to", ("Oslo", "Lima", "Rome"), MARKUP_INTENT),
        ("سافر إلى", ("دبي", "عمان", "تونس"), "سفر"),
    ):
        for place in places:
            text = f"{words} {place}"
            entity = {"start": len(words) + 1, "end": len(text), "label": MARKUP_LABEL}
            value = {"value": MARKUP_VALUE} if place == "Oslo" else {}
            yield {"text": text, "entities": [entity | value], "intent": intent}


SENTENCES = {
    MARKUP_NAME: list(odd_sentences()),
    "only-intents": [
        {"text": text, "intent": name} for name in ("greet", "thank") for text in PATTERNS[name]
    ],
    "only-spans": [{"tokens": ["to", city], "tags": ["O", "B-place"]} for city in ("Oslo", "Lima", "Rome")],
    "word-classes": [
        {"tokens": [noun, "fly"], "tags": ["NOUN", "VERB"]} for noun in ("birds", "bees", "bats")
    ],
}


def train_all(folder):
    """The folder of each model, by its name."""
    corpora = {"assistant": folder / "assistant.yml"}
    write_assistant(corpora["assistant"])
    for place, (name, sentences) in enumerate(SENTENCES.items()):
        corpora[name] = folder / f"{place}.jsonl"
        corpora[name].write_text("".join(json.dumps(sentence) + "\n" for sentence in sentences))
    with warnings.catch_warnings():
        # A dev file saves the time of the folds.
        warnings.filterwarnings("ignore", ".*flatters dev scores")
        for name, corpus in corpora.items():
            plait.train(corpus, dev=corpus, out=folder / name, epochs=30, verbose=False)
    return {name: folder / name for name in corpora}
