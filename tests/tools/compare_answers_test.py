import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[1] / "processors" / "compare.py"
MODELS = ["float32", "float16", "int8", "encoder", "encoder-int8", "trained"]


def answer(confidence=0.5, end=4, intents=("book", "cancel")):
    return {
        "spans": [{"label": "city", "start": 0, "end": end, "confidence": confidence}],
        "intents": [{"label": label, "confidence": 0.5} for label in intents],
    }


class CompareAnswersTest(unittest.TestCase):
    def compare(self, float32_answers, expected=None):
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, name) for name in ("expected", "actual")]
            for folder in folders:
                folder.mkdir()
                for model in MODELS:
                    (folder / f"{model}.jsonl").write_text(json.dumps(expected or answer()))
            (folders[1] / "float32.jsonl").write_text("\n".join(map(json.dumps, float32_answers)))
            return subprocess.run([sys.executable, SCRIPT, *folders], capture_output=True, text=True)

    def test_rounding_passes(self):
        self.assertEqual(self.compare([answer(0.500001, intents=("cancel", "book"))]).returncode, 0)

    def test_any_other_difference_is_named(self):
        for answers, message in [
            ([answer(0.501)], "float32: a probability differs by 1.0e-03"),
            ([answer(float("nan"))], "float32[0].spans[0].confidence: expected 0.5, got nan"),
            ([answer(None)], "expected 0.5, got None"),
            ([answer(end=5)], "float32[0].spans[0].end: expected 4, got 5"),
            ([answer(intents=("book",))], "float32[0].intents: expected"),
            ([], "got []"),
        ]:
            result = self.compare(answers)
            self.assertEqual(result.returncode, 1)
            self.assertIn(message, result.stderr)

    def test_a_model_that_learned_nothing_fails(self):
        empty = answer() | {"spans": []}
        self.assertIn("finds no span", self.compare([empty], expected=empty).stderr)
