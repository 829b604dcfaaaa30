"""Measured values beside their targets, as a Markdown table."""

import math
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.programs import BenchError


@dataclass(frozen=True)
class Target:
    low: float = -math.inf
    high: float = math.inf

    def describe(self, style: str) -> str:
        low, high = style.format(self.low), style.format(self.high)
        if self.high == math.inf:
            return f"at least {low}"
        if self.low == -math.inf:
            return f"at most {high}"
        return low if self.low == self.high else f"{low} to {high}"


@dataclass(frozen=True)
class Row:
    what: str
    value: float
    style: str
    target: Target | None = None
    detail: str = ""

    @property
    def missed(self) -> bool:
        return self.target is not None and not self.target.low <= self.value <= self.target.high

    def cells(self) -> tuple[str, ...]:
        target = self.target.describe(self.style) if self.target else ""
        verdict = "MISSED" if self.missed else "met" if self.target else ""
        return self.what, self.style.format(self.value), target, verdict, self.detail


def speedup(what: str, ours: Sequence[float], theirs: Sequence[float], least: float, detail: str) -> Row:
    """Compare two speeds round by round, so that a change in the machine's load falls on both."""
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    target = Target(low=least) if least > 0 else None
    return Row(what, statistics.median(ratios), "{:.2f}x", target, f"{spread}; {detail}")


def table(title: str, rows: Sequence[Row]) -> str:
    lines = [(title, "measured", "target", "verdict", "detail"), *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def print_section(title: str, section: Iterator[Row]) -> int:
    """Return how many targets it missed. A failure counts as one, and keeps the rows before it."""
    start, rows, failure = time.perf_counter(), list[Row](), None
    try:
        rows.extend(section)
    except BenchError as error:
        failure = error
    print(f"\n{table(title, rows)}")
    ending = f"FAILED: {failure}" if failure else f"Took {time.perf_counter() - start:.0f} s"
    print(f"\n{ending}", flush=True)
    return sum(row.missed for row in rows) + (failure is not None)
