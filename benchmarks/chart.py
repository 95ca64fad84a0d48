"""From the performance page's tables, writes its summary and the README's chart.

Usage: chart.py PAGE CHART
"""

import math
import re
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

from harness import markdown_table, publish

WIN, LOSS, INK = "#2f7fd6", "#e0622f", "#7d8590"
ROW_HEIGHT, TOP = 20, 62
SECONDS = {"s": 1, "ms": 1e-3, "µs": 1e-6}
ARROW, PARQUET = "shardsmith, our Arrow", "shardsmith, our Parquet"
LOADERS = ["`datasets`", "LitData", "MosaicML Streaming", "WebDataset"]

# The work and the peer of each row of the summary, and the section that has its figures.
SUMMARY = [
    ("Rows of 2 kB, from 4 GB", "Lance", "from-a-cold-disk"),
    ("Random rows from S3", "Lance", "ray-and-s3"),
    ("Shuffle the Hub's Parquet", "datasets", "parquet-from-the-hub"),
    ('The same, pool="512MB"', "datasets", "parquet-from-the-hub"),
    ("Load windows of tokens", "LitData", "loaders"),
    ("Load windows of tokens", "NumPy memory map", "loaders"),
    ("Decode and crop JPEGs", "DALI, torchcodec, SPDL", "decoding-images"),
    ("Pack images", "csv2arrow.py's method", "packing-images"),
    ("Pack text", "SAGE's method", "packing-text"),
    ("Planes and crops of Zarr", "TensorStore", "zarr"),
    ("Shuffled forecast windows", "xarray", "forecast-windows"),
]

# For each row's first cell, its other cells by their headings.
Table = dict[str, dict[str, str]]
# The work, the peer, the state of the page cache, and our speed over the peer's.
Measure = tuple[str, str, str, list[float]]


def table(page: str, heading: str) -> Table:
    """The first that has this among its headings."""
    for block in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE):
        head, _, *rows = ([c.strip() for c in row.split("|")[1:-1]] for row in block.splitlines())
        if heading in head:
            return {row[0]: dict(zip(head[1:], row[1:], strict=True)) for row in rows}
    raise KeyError(heading)


def row(rows: Table, start: str) -> dict[str, str]:
    return next(cells for name, cells in rows.items() if name.startswith(start))


def number(cell: str) -> float:
    return float(cell.replace(",", ""))


def seconds(cell: str) -> float:
    count, unit = cell.split()
    return number(count) * SECONDS[unit]


def stated(page: str, start: str) -> list[float]:
    [cell] = re.findall(rf"^\| {re.escape(start)}[^|]*\|([^|]*)", page, re.MULTILINE)
    return [float(number) for number in re.findall(r"[\d.]+", cell)]


def random_rows(page: str) -> Iterator[Measure]:
    for work, ours, peer in [
        ("Random rows", ARROW, "Lance"),
        ("Random rows", ARROW, "Vortex"),
        ("Random rows, as NumPy", ARROW + ", as NumPy", "`datasets`"),
        ('Random rows, format="parquet"', PARQUET, "Lance"),
    ]:
        for state, heading in [("warm", "Warm"), ("cold", "Cold, with opening")]:
            times = table(page, heading)
            pairs = zip(row(times, peer).values(), row(times, ours).values(), strict=True)
            yield work, peer.strip("`"), state, [seconds(a) / seconds(b) for a, b in pairs]


def loaders(page: str) -> Iterator[Measure]:
    rates = table(page, "Windows a second")
    for work, items, ours, peers in [
        ("Load windows of tokens", "Windows", "shardsmith, Parquet", LOADERS),
        ("Load windows of tokens", "Windows", "shardsmith, Parquet", ["NumPy memory map"]),
        ('Load windows, format="arrow"', "Windows", "shardsmith, Arrow", LOADERS),
        ("Load images", "Images", "shardsmith, Arrow", LOADERS),
    ]:
        for state, heading in [("warm", f"{items} a second"), ("cold", f"{items}, cold")]:
            rate = {n: number(r[heading]) for n, r in rates.items() if r.get(heading)}
            if rate:
                best = max((rate[peer], peer) for peer in peers if peer in rate)[1]
                yield work, best.strip("`"), state, [rate[ours] / rate[best]]


def decoding(page: str) -> Iterator[Measure]:
    rates = table(page, "Images a second, decoded")
    fast = [name for name in rates if not name.startswith("shardsmith") and "Pillow" not in name]
    for peers in (["DataLoader with Pillow"], fast):
        for state, ending in [("warm", ""), ("cold", ", cold")]:
            sizes = [size + ending for size in ("500×375", "1600×1200")]
            best = [max(number(rates[peer][size]) for peer in peers) for size in sizes]
            ratios = [number(rates["shardsmith"][s]) / b for s, b in zip(sizes, best, strict=True)]
            name = "Pillow" if len(peers) == 1 else "DALI, torchcodec, SPDL"
            yield "Decode and crop JPEGs", name, state, ratios


def large_data(page: str) -> Iterator[Measure]:
    rates = table(page, "Items a second, cold")
    for work, peer in [
        ("Rows of 2 kB", "Lance"),
        ("Rows of 100 kB", "Lance"),
        ("Windows", "Lance"),
        ("Crops", "python-blosc2"),
    ]:
        for state in ("warm", "cold"):
            heading = f"Items a second, {state}"
            ours, theirs = (number(rates[f"{work}: {n}"][heading]) for n in ("shardsmith", peer))
            yield f"{work}, from 4 GB", peer, state, [ours / theirs]


def hub_parquet(page: str) -> Iterator[Measure]:
    rates = table(page, "Documents a second")
    for work, ours, peer in [
        ("Shuffle the Hub's Parquet", "shardsmith, the default", "`datasets`"),
        ('The same, pool="512MB"', "shardsmith, `pool", "`datasets`"),
        ('The same, pool="512MB"', "shardsmith, `pool", "LitData"),
        ("Scan the Hub's Parquet", "shardsmith, in order, as", "pyarrow"),
    ]:
        for state, heading in [("warm", "Documents a second"), ("cold", "Documents, cold")]:
            ratio = number(row(rates, ours)[heading]) / number(row(rates, peer)[heading])
            yield work, peer.strip("`"), state, [ratio]
    times = table(page, "From opening, warm")
    for state in ("warm", "cold"):
        own, peer = (row(times, n)[f"From opening, {state}"] for n in ("Making", "pyarrow"))
        yield "Count tokens in such Parquet", "pyarrow", state, [seconds(peer) / seconds(own)]


def simulations(page: str) -> Iterator[Measure]:
    times = table(page, "Pack trees")
    for work, state, heading in [
        ("Pack simulations from Python", "warm", "Pack trees"),
        ("Pack CGNS files", "warm", "Pack files"),
        ("Read a sample", "warm", "Read a sample"),
        ("Read and touch a sample", "warm", "Read and touch"),
        ("Read and touch a sample", "cold", "The same, cold"),
    ]:
        best = min(seconds(cells[heading]) for name, cells in times.items() if "pyplaid" in name)
        yield work, "PLAID at its fastest", state, [best / seconds(times["shardsmith"][heading])]


def forecasts(page: str) -> Iterator[Measure]:
    section = page[
        page.index("<!-- forecast-windows -->") : page.index("<!-- /forecast-windows -->")
    ]
    ratios = [float(ratio) for ratio in re.findall(r"([\d.]+)×\s\|", section)]
    yield "Shuffled forecast windows", "xarray", "warm", ratios[::2]
    yield "Shuffled forecast windows", "xarray", "cold", ratios[1::2]


def zarr_slices(page: str) -> Iterator[Measure]:
    for state in ("warm", "cold"):
        cells = re.findall(rf", {state} \| shardsmith .*\n\|  \| TensorStore (.*)", page)
        ratios = re.findall(r"\(([\d.]+)×\)", " ".join(cells))
        yield "Planes and crops of Zarr", "TensorStore", state, [float(ratio) for ratio in ratios]


def measures(page: str) -> Iterator[Measure]:
    yield "Pack images", "csv2arrow.py's method", "warm", stated(page, "Speed against csv2arrow")
    yield "Pack text", "SAGE's method", "warm", stated(page, "Packing against SAGE")
    yield "Tokenize, SentencePiece BPE", "gigatoken", "", stated(page, "Encoding with `mistral01")
    yield "Tokenize, GPT-2", "gigatoken", "", stated(page, "Encoding with `gpt2")
    yield from random_rows(page)
    yield "Random rows from S3", "Lance", "", stated(page, "Later takes from Arrow")
    yield from large_data(page)
    yield from hub_parquet(page)
    rates = table(page, heading := "Documents a second, from the Hub")
    for peer in ("`datasets`", "LitData"):
        ratio = number(row(rates, "shardsmith")[heading]) / number(row(rates, peer)[heading])
        yield 'From the Hub, pool="512MB"', peer.strip("`"), "cold", [ratio]
    yield from loaders(page)
    yield from decoding(page)
    yield "Array planes, our layout", "python-blosc2", "warm", stated(page, "Worst axis in our")
    yield "Array planes, its files", "python-blosc2", "warm", stated(page, "Every axis of python")
    yield from zarr_slices(page)
    yield from forecasts(page)
    yield from simulations(page)


def place(ratio: float) -> int:
    return round(645 + 70 * math.log10(ratio))


def text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def bars(low: float, high: float, y: int) -> Iterator[str]:
    """Solid as far as every kind of data goes, and pale as far as any does."""
    for start, end, opacity in [
        (low, min(high, 1), 0.4),
        (high, 1, 1),
        (1, low, 1),
        (max(low, 1), high, 0.4),
    ]:
        if start < end:
            left, right = place(start), place(end)
            size = f'x="{left}" y="{y - 11}" width="{right - left}" height="13"'
            yield f'<rect {size} fill="{LOSS if start < 1 else WIN}" opacity="{opacity}"/>'


def rounded(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):g}"


def span(ratios: list[float]) -> str:
    return " to ".join(dict.fromkeys([rounded(min(ratios)), rounded(max(ratios))])) + "×"


def summary(page: str) -> str:
    # A figure without a state is for data in no cache: in a store.
    found = {(work, peer, state or "cold"): span(r) for work, peer, state, r in measures(page)}
    rows = []
    for work, peer, section in SUMMARY:
        ratios = [found.get((work, peer, state), "") for state in ("warm", "cold")]
        if not any(ratios):
            raise KeyError(f"{work}, against {peer}")
        rows.append([f"[{work}](#{section})", peer, *ratios])
    return markdown_table(["Work", "Peer", "Speed, warm", "Speed, cold"], rows)


def chart(page: str) -> str:
    rows = list(measures(page))
    bottom = TOP + ROW_HEIGHT * len(rows) - 12
    marks = [
        text(0, 14, "Speed against each peer, with our defaults unless an option is named."),
        text(0, 32, "Cold files are not in the page cache. Pale bars span several kinds of data."),
    ]
    for ratio in (0.01, 0.1, 1, 10, 100):
        line = f'd="M{place(ratio)} {TOP - 16}V{bottom}" opacity="{1 if ratio == 1 else 0.25}"'
        marks += [
            f'<path {line} stroke="{INK}"/>',
            text(place(ratio), bottom + 16, f"{ratio}×", "middle"),
        ]
    for i, (work, peer, state, ratios) in enumerate(rows):
        low, high, y = min(ratios), max(ratios), TOP + ROW_HEIGHT * i
        marks += [] if i > 0 and rows[i - 1][0] == work else [text(0, y, work)]
        marks += [text(230, y, peer), text(395, y, state), *bars(low, high, y)]
        marks.append(text(place(max(high, 1)) + 6, y, span(ratios)))
    style = f'font-family="system-ui, sans-serif" font-size="13" fill="{INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="930" height="{bottom + 24}" {style}>'
    return "\n".join([head, *marks, "</svg>\n"])


if __name__ == "__main__":
    report = Path(sys.argv[1])
    publish(report, "summary", summary(report.read_text()))
    Path(sys.argv[2]).write_text(chart(report.read_text()))
