"""Prints docs/speed.svg, the README's chart, from the summary table of docs/benchmarks.md."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
ROW = re.compile(r"^\| (.+?) \| (.+?) \| \*\*([\d.]+)\N{MULTIPLICATION SIGN}\*\* \|", re.MULTILINE)
WIDTH, LEFT, LINE = 800, 290, 28
LONGEST_BAR = 360  # leaves room for its label


def chart() -> str:
    summary = (DOCS / "benchmarks.md").read_text("utf-8").split("\n## ")[1]
    rows = ROW.findall(summary.replace("`", ""))
    per_times = int(LONGEST_BAR / max(float(ratio) for _, _, ratio in rows))
    bottom = LINE * len(rows) + 10
    parts = [f'<rect width="{WIDTH}" height="{bottom + LINE}" rx="6" fill="#fff"/>']
    for place, (job, peer, ratio) in enumerate(rows):
        top, length = 10 + LINE * place, round(per_times * float(ratio))
        parts += [
            f'<text x="{LEFT - 10}" y="{top + 15}" text-anchor="end">{escape(job)}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length}" height="20" fill="#2f6fb3"/>',
            f'<text x="{LEFT + length + 8}" y="{top + 15}">{ratio}&#215; {escape(peer)}</text>',
        ]
    parts += [
        f'<path d="M{LEFT + per_times} 6V{bottom}" stroke="#222" stroke-dasharray="3"/>',
        f'<text x="{LEFT + per_times}" y="{bottom + 16}" text-anchor="middle">the fastest peer</text>',
    ]
    size = f'viewBox="0 0 {WIDTH} {bottom + LINE}" width="{WIDTH}"'
    style = 'font-family="sans-serif" font-size="14" fill="#222"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([opening, *parts, "</svg>"])


if __name__ == "__main__":
    print(chart())
