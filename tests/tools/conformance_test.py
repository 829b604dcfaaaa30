"""Every public operation has a row in the conformance table."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "src"

# The parts from which other operations are made, and so are checked by the rows of those.
PARTS = {
    *("all_with_lanes", "with_lane_rank", "with_lanes"),
    *("checked_indices", "gather_unchecked", "wrapped_indices"),
    *("candidate_totals", "crf_decode_unchecked", "normal_cdf", "times_dense"),
}
# Those that no row can check, and the tests that do.
TESTED_ELSEWHERE = {
    # They take no floating argument.
    "ops/random_test.cpp": ["bernoulli", "bits", "fold_in", "integers", "normal", "permutation", "uniform"],
    "ops/sampling_test.cpp": ["log_uniform", "unigram"],
    # No gradient flows through them, though their values change with the argument's.
    "ops/crf_test.cpp": ["crf_marginals"],
    "transforms/grad_test.cpp": ["stop_gradient"],
    # Their shapes depend on values, so they cannot be compiled.
    "ops/singular_points_test.cpp": ["unique"],
    "python/distributed_checks.py": ["all_concatenate"],
    "python/values_test.py": ["flatnonzero"],
    # It is the oracle of a row's operation.
    "ops/lstm_test.cpp": ["lstm_twin"],
}


def without_comments_and_strings(code):
    return re.sub(r'//.*|"[^"\n]*"', "", code)


def declared_in(header):
    """The free functions that give tensors."""
    returns = r"Tensors?|Ragged|Matrix|sparse::Matrix|TopK|Unique|Samples|BatchNormResult"
    return set(re.findall(rf"^(?:inline )?(?:{returns})\s+(?!operator)(\w+)\(", header, re.MULTILINE))


def public_operations():
    private = tuple(re.findall(r"(?m)^plait/.*", (SOURCES / "private_headers.txt").read_text()))
    headers = [*SOURCES.glob("plait/ops/*.h"), SOURCES / "plait/transforms/scan.h"]
    public = (path for path in headers if not path.relative_to(SOURCES).as_posix().startswith(private))
    return set().union(*(declared_in(path.read_text()) for path in public))


def used_in(code):
    return set(re.findall(r"(?<![\w.])(?<!std::)(\w+)\s*[(,]", without_comments_and_strings(code)))


class ConformanceTest(unittest.TestCase):
    def test_every_operation_has_a_row(self):
        rowless = (
            public_operations() - PARTS - used_in((ROOT / "tests/ops/conformance_table.cpp").read_text())
        )
        self.assertEqual(
            sorted(rowless), sorted(name for names in TESTED_ELSEWHERE.values() for name in names)
        )

    def test_the_others_are_in_the_tests_that_are_named(self):
        for test, names in TESTED_ELSEWHERE.items():
            for name in names:
                self.assertRegex((ROOT / "tests" / test).read_text(), rf"\b{name}\b")

    def test_only_a_use_counts(self):
        self.assertEqual(declared_in("Tensor fresh(int a);\n  Tensor method();\nvoid check();"), {"fresh"})
        self.assertEqual(used_in('{"fresh", std::fresh(x.fresh()), old(a)}  // fresh(a)'), {"old"})
