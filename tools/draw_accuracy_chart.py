"""Prints docs/accuracy.svg from the table of `./run bench distillation-speed`, on standard input."""

import math
import re
import sys
from html import escape

ROW = re.compile(r"^\| one sentence: (.+?) +\| ([\d,]+) µs .*slot F1 ([\d.]+)%", re.MULTILINE)
NAMES = {"default": "plait, default", "student": "plait, student", "encoder": "plait, MiniLM"}
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 700, 320, 70, 660, 20, 260
TICKS = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)  # milliseconds
STEP = 5  # points of F1
MARGIN = 1.5  # the factor in time that keeps a label off the edge


def chart(table: str) -> str:
    rows = sorted(
        (int(time.replace(",", "")) / 1e3, float(f1), name) for name, time, f1 in ROW.findall(table)
    )
    if not rows:
        sys.exit("expected the table of `./run bench distillation-speed` on standard input")
    first = max(t for t in TICKS if t < rows[0][0] / MARGIN)
    last = min(t for t in TICKS if t > rows[-1][0] * MARGIN)
    low = STEP * math.floor(min(f1 for _, f1, _ in rows) / STEP)
    high = STEP * math.floor(max(f1 for _, f1, _ in rows) / STEP) + STEP

    def x_of(time: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * math.log(time / first) / math.log(last / first))

    def y_of(f1: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * (f1 - low) / (high - low))

    def text(x: int, y: int, words: str, anchor: str = "middle") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" rx="6" fill="#fff"/>']
    for level in range(low, high + 1, STEP):
        parts.append(f'<path d="M{LEFT} {y_of(level)}H{RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y_of(level) + 5, f"{level}%", "end"))
    parts += [text(x_of(tick), BOTTOM + 20, f"{tick} ms") for tick in TICKS if first <= tick <= last]
    parts.append(text((LEFT + RIGHT) // 2, HEIGHT - 12, "Slot F1 against the time for one sentence, in int8"))
    peers = 0
    for time, f1, name in rows:
        x, y, is_ours = x_of(time), y_of(f1), name in NAMES
        parts.append(f'<circle cx="{x}" cy="{y}" r="6" fill="{"#2f6fb3" if is_ours else "#888"}"/>')
        # The peers stand close together, so their names go below and above by turns.
        peers += not is_ours
        is_below = not is_ours and peers % 2 == 1
        parts.append(text(x, y + 22 if is_below else y - 12, NAMES.get(name, f"{name}, MiniLM")))
    size = f'viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}"'
    style = 'font-family="sans-serif" font-size="14" fill="#222"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>"])


if __name__ == "__main__":
    print(chart(sys.stdin.read()))
