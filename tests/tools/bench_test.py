import contextlib
import io
import math
import os
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from bench.distillation import pool_of
from bench.encoder_accuracy import Corpus
from bench.programs import BenchError, run
from bench.report import Row, Target, print_section, speedup, table


class ReportTest(unittest.TestCase):
    def test_a_value_outside_its_target_is_missed(self):
        for value, missed in [(0.9, True), (1, False), (2, False), (2.1, True), (math.nan, True)]:
            with self.subTest(value=value):
                row = Row("size", value, "{}", Target(1, 2))
                self.assertEqual(row.missed, missed)
                self.assertEqual("MISSED" in table("section", [row]), missed)

    def test_speedup_is_the_median_of_the_rounds_ratios(self):
        row = speedup("work", ours=[10, 40, 90], theirs=[5, 40, 10], least=3, detail="")
        self.assertEqual((row.value, row.missed), (2, True))

    def test_a_section_that_fails_keeps_its_rows_and_counts_as_a_miss(self):
        def section():
            yield Row("size", 1, "{}", Target(1, 2))
            yield Row("speed", 3, "{}", Target(1, 2))
            raise BenchError("no peer")

        with contextlib.redirect_stdout(io.StringIO()) as printed:
            self.assertEqual(print_section("section", section()), 2)
        self.assertRegex(printed.getvalue(), "(?s)size.*speed.*FAILED: no peer")


class PoolTest(unittest.TestCase):
    def test_no_dev_or_test_sentence_stays_in_a_pool(self):
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, PLAIT_DATA=folder):
            Path(folder, "dev.jsonl").write_text('{"text": "Is my top-up pending?"}')
            Path(folder, "test.jsonl").write_text('{"tokens": ["play", "jazz"]}')
            Path(folder, "unlabelled.txt").write_text("is my top up pending\nplay jazz\nplay more jazz\n")
            self.assertEqual(pool_of(Corpus(".", {})), (["play more jazz"], 2))


class ProgramsTest(unittest.TestCase):
    def test_peak_memory_is_that_of_each_process(self):
        large = run(sys.executable, "-c", "data = b'x' * 120_000_000; print('{}')")
        small = run(sys.executable, "-c", "print('{}')")
        self.assertGreater(large.peak_megabytes, 120)
        self.assertLess(small.peak_megabytes, 100)

    def test_peak_memory_leaves_out_the_benchmarks_own(self):
        ballast = b"x" * 120_000_000
        self.assertLess(run("echo", "{}").peak_megabytes, len(ballast) / 1e6 / 10)

    def test_a_failed_program_gives_its_message(self):
        with self.assertRaisesRegex(BenchError, "ended with 1:\nno luck"):
            run(sys.executable, "-c", "raise SystemExit('no luck')")
