"""Intents with no pretraining: a linear SVM over TF-IDF of word and character n-grams."""

import argparse
import json
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC


def read(file: Path) -> tuple[list[str], list[str]]:
    rows = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    return [row.get("text") or " ".join(row["tokens"]) for row in rows], [row["intent"] for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    arguments = parser.parse_args()
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, letters), LinearSVC(random_state=1)).fit(*read(arguments.train))
    print(json.dumps({"intent_accuracy": model.score(*read(arguments.test))}))


if __name__ == "__main__":
    main()
