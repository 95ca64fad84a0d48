"""Draws the README's chart from the tables of the performance page: chart.py PAGE CHART."""

import math
import re
import sys
from html import escape
from pathlib import Path

# The work, its peer, the start of a table's row, and the cells of that row that hold the ratios.
MEASURES = [
    ("Pack images", "csv2arrow.py's method", "Speed against csv2arrow", [1]),
    ("Pack text", "SAGE's method", "Packing against SAGE", [1]),
    ("Tokenize, SentencePiece BPE", "gigatoken", "Encoding with `mistral01", [1]),
    ("Tokenize, GPT-2", "gigatoken", "Encoding with `gpt2", [1]),
    ("Random rows, Parquet", "Lance", "Our Parquet against Lance", [1, 2, 3, 4]),
    ("Random rows, Parquet", "Vortex", "Our Parquet against Vortex", [1, 2, 3, 4]),
    ("Random rows, Arrow", "datasets", "Our Arrow against `datasets`", [1, 2, 3, 4]),
    ("Random rows from S3", "Lance", "Later takes from Parquet", [1]),
    ("Load windows of tokens", "LitData", "Windows, against the best", [1]),
    ("Load images", "datasets", "Images, against the best", [1]),
    ("Array planes, our layout", "python-blosc2", "Worst axis in our layout", [1]),
    ("Array planes, its files", "python-blosc2", "Every axis of python-blosc2", [1]),
    ("Pack simulations from Python", "PLAID", "Packing trees, float64", [1]),
    ("Pack CGNS files", "PLAID", "Packing files, float64", [1]),
    ("Read a sample", "PLAID", "Reading, float32", [1]),
    ("Read and touch a sample", "PLAID", "Reading and touching, float32", [1]),
]
WIN, LOSS, INK = "#2f7fd6", "#e0622f", "#7d8590"
ROW_HEIGHT, TOP = 24, 44


def ratios(page: str, start: str, cells: list[int]) -> tuple[float, float]:
    [row] = [line.split("|")[1:] for line in page.splitlines() if line.startswith(f"| {start}")]
    numbers = [float(n) for i in cells for n in re.findall(r"[\d.]+", row[i].replace(",", ""))]
    return min(numbers), max(numbers)


def place(ratio: float) -> int:
    return round(420 + 140 * math.log10(ratio))


def text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(start: float, end: float, y: int, opacity: float) -> str:
    left, right = sorted((place(start), place(end)))
    colour = LOSS if min(start, end) < 1 else WIN
    size = f'x="{left}" y="{y - 12}" width="{right - left}" height="15"'
    return f'<rect {size} fill="{colour}" opacity="{opacity}"/>'


def chart(page: str) -> str:
    bottom = TOP + ROW_HEIGHT * len(MEASURES) - 12
    title = "Speed against each peer, on a logarithmic scale. Pale bars span several kinds of data."
    marks = [text(0, 14, title)]
    for ratio in (0.5, 1, 3, 10, 30, 100):
        line = f'd="M{place(ratio)} {TOP - 18}V{bottom}" opacity="{1 if ratio == 1 else 0.25}"'
        marks += [
            f'<path {line} stroke="{INK}"/>',
            text(place(ratio), bottom + 16, f"{ratio}×", "middle"),
        ]
    for i, (work, peer, start, cells) in enumerate(MEASURES):
        (low, high), y = ratios(page, start, cells), TOP + ROW_HEIGHT * i
        shown = f"{low:g}×" if low == high else f"{low:g} to {high:g}×"
        marks += [text(0, y, work), text(215, y, peer), bar(1, low, y, 1)]
        marks += [bar(max(low, 1), high, y, 0.4)] if high > max(low, 1) else []
        marks.append(text(place(max(high, 1)) + 6, y, shown))
    style = f'font-family="system-ui, sans-serif" font-size="13" fill="{INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{bottom + 24}" {style}>'
    return "\n".join([head, *marks, "</svg>\n"])


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(chart(Path(sys.argv[1]).read_text()))
