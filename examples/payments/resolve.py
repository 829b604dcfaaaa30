"""Turns the spans of requests into dates and amounts: resolve.py MODEL TEXT...

plait finds the words, and dateparser works out which day they mean. It needs `pip install dateparser`.
"""

import argparse
import json
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

import dateparser

import plait


def resolve(span: dict[str, Any], now: datetime) -> str | None:
    """None if the span cannot be read as what its label says."""
    value: str = span["value"]
    if span["label"] == "date":
        settings = {"RELATIVE_BASE": now, "PREFER_DATES_FROM": "future"}
        day = dateparser.parse(value, languages=["en"], settings=settings)
        return day.date().isoformat() if day else None
    if span["label"] == "amount":
        is_a_number = re.fullmatch(r"(\d+|\d{1,3}(,\d{3})+)(\.\d\d?)?", value)
        return f"{Decimal(value.replace(',', '')):.2f}" if is_a_number else None
    return value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("texts", nargs="+")
    parser.add_argument("--now", type=datetime.fromisoformat, default=datetime.now(), help="as in 2027-03-01")
    arguments = parser.parse_args()
    for prediction in plait.load(arguments.model).predict(arguments.texts):
        slots = {
            span.get("role", span["label"]): resolve(span, arguments.now) for span in prediction["spans"]
        }
        print(json.dumps({"intent": prediction["intent"]} | slots))


if __name__ == "__main__":
    main()
