import math
import sys
import unittest

from bench.programs import BenchError, run
from bench.report import Row, Target, speedup, table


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
