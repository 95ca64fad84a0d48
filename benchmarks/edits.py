"""Adds a column to JPEGs and deletes one, beside Lance and `datasets`. See docs/performance.md."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shardsmith as ss
from harness import (
    arguments,
    bring_into_cache,
    describe_machine,
    duration,
    evict,
    files_in,
    markdown_table,
    print_targets,
    publish,
    verdict,
)
from pack_images import prepare

WIDTH, BATCH, RUNS = 512, 1024, 5
DELETED = "images/001234.jpg"
Program = Callable[[Path], object]


def embed(batch: Any, source: str, name: str = "embedding") -> pa.Table:
    """Stands in for a model. It reads a byte of each page, and takes next to no time."""
    pages = (memoryview(value.as_buffer()).cast("B")[::4096] for value in batch[source])
    seeds = np.fromiter(map(sum, pages), np.float32)
    values = np.multiply.outer(seeds, np.linspace(0, 1, WIDTH, dtype=np.float32))
    return pa.table({name: pa.FixedSizeListArray.from_arrays(values.ravel(), WIDTH)})


def add_with_shardsmith(source: str, path: Path, name: str = "embedding") -> None:
    function = partial(embed, source=source, name=name)
    ss.add_columns(path, function, source, format="arrow", quiet=True)


def add_with_lance(source: str, path: Path) -> None:
    def function(batch: pa.RecordBatch) -> pa.RecordBatch:
        return embed(batch, source).to_batches()[0]

    lance.dataset(path).add_columns(function, read_columns=[source], batch_size=BATCH)


def add_with_datasets(source: str, path: Path) -> None:
    """Only the new column is saved, to be concatenated later. That is the least it can write."""
    rows = datasets.load_from_disk(path / "rows").select_columns(source).with_format("arrow")
    options = {"batched": True, "batch_size": BATCH, "keep_in_memory": True}
    rows.map(partial(embed, source=source), remove_columns=source, **options).save_to_disk(
        path / "new"
    )


def delete_with_shardsmith(path: Path) -> None:
    ss.delete(path, pc.field("img_path") == DELETED, quiet=True)


def copy_a_shard(path: Path) -> None:
    subprocess.run(["cp", "--reflink=never", path / "train/00000.arrow", path / "copy"], check=True)


def delete_with_lance(path: Path, rewrites: bool) -> None:
    rows = lance.dataset(path)
    rows.delete(f"img_path = '{DELETED}'")
    if rewrites:
        rows.optimize.compact_files(materialize_deletions_threshold=0.0)


def delete_with_datasets(path: Path) -> None:
    rows = datasets.load_from_disk(path / "rows")
    kept = np.flatnonzero(pc.not_equal(rows.data["img_path"], DELETED))
    rows.select(kept, keep_in_memory=True).save_to_disk(path / "new")


def column_in(path: Path, name: str) -> pa.ChunkedArray:
    if (path / "manifest.json").exists():
        return ss.open(path, columns=name).to_arrow()[0]
    if (path / "new").exists():
        return datasets.load_from_disk(path / "new").data[name]
    return lance.dataset(path).to_table([name])[0]


def measure(program: Program, original: Path, column: str | None) -> tuple[list[float], int, Any]:
    """The warm and the cold median, until all is synced; the bytes written; and the result."""
    path = original.with_name("edited")
    times: dict[Any, list[float]] = {bring_into_cache: [], evict: []}
    for place in [*times] * RUNS:
        shutil.rmtree(path, ignore_errors=True)
        shutil.copytree(original, path, copy_function=os.link)
        before = {file.stat().st_ino for file in files_in(original)}
        place(path)
        os.sync()
        start = time.perf_counter()
        program(path)
        os.sync()
        times[place].append(time.perf_counter() - start)
    written = sum(
        file.stat().st_size for file in files_in(path) if file.stat().st_ino not in before
    )
    result = column and pa.concat_arrays(column_in(path, column).chunks)
    return [statistics.median(each) for each in times.values()], written, result


def take_seconds(paths: list[Path], columns: list[str] | None) -> list[list[float]]:
    """For each dataset, the warm and the cold median of 64 random rows."""
    rng = np.random.default_rng(0)
    times: list[list[list[float]]] = [[[], []] for _ in paths]
    for cold in [True, False] * RUNS:
        for path, own in zip(paths, times, strict=True):
            (evict if cold else bring_into_cache)(path)
            rows = ss.open(path, columns=columns)
            for _ in range(8 if cold else 200):
                chosen = rng.integers(len(rows), size=64)
                start = time.perf_counter()
                rows.take(chosen)
                own[cold].append(time.perf_counter() - start)
            del rows
    return [list(map(statistics.median, own)) for own in times]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    given = parser.parse_args()
    datasets.disable_progress_bars()
    jpegs = given.work.resolve() / f"jpegs-{given.images}"
    image_bytes = prepare(jpegs, given.images)
    work = given.work.resolve() / "edits"
    shutil.rmtree(work, ignore_errors=True)
    ours, lances, theirs = work / "shardsmith", work / "lance", work / "datasets"
    ss.pack_images(jpegs / "list.csv", ours, quiet=True)
    ss.pack_table(ours, work / "parquet", format="parquet", quiet=True)
    lance.write_dataset(
        pa.RecordBatchReader.from_stream(ss.open(ours)), lances, max_rows_per_file=5000
    )
    datasets.Dataset(ss.open(ours).to_arrow()).save_to_disk(theirs / "rows")

    def adding(source: str) -> list[tuple[str, Program, Path, str | None]]:
        return [
            ("shardsmith", partial(add_with_shardsmith, source), ours, "embedding"),
            ("Lance", partial(add_with_lance, source), lances, "embedding"),
            ("`datasets`", partial(add_with_datasets, source), theirs, "embedding"),
        ]

    edits = {
        "Add a column from the images": adding("image"),
        "Add a column from the captions": adding("text_zh"),
        "Delete one row": [
            ("shardsmith", delete_with_shardsmith, ours, "img_path"),
            ("`cp` of its shard", copy_a_shard, ours, None),
            ("shardsmith, Parquet", delete_with_shardsmith, work / "parquet", "img_path"),
            ("Lance, marking it", partial(delete_with_lance, rewrites=False), lances, "img_path"),
            ("Lance, removing it", partial(delete_with_lance, rewrites=True), lances, None),
            ("`datasets`", delete_with_datasets, theirs, "img_path"),
        ],
    }
    lines, found = [], {}
    for edit, programs in edits.items():
        results = []
        for name, program, path, column in programs:
            times, written, result = found[edit, name] = measure(program, path, column)
            results += [result] if column else []
            lines.append([edit, name, *map(duration, times), f"{written / 1e6:,.2f} MB"])
        assert all(result.equals(results[0]) for result in results), edit
    shutil.rmtree(work / "edited")

    added = ["first", "second", "third"]
    for name in added:
        add_with_shardsmith("text_zh", ours, name)
    shutil.copytree(ours, work / "compact", copy_function=os.link)
    ss.compact(work / "compact", quiet=True)
    ss.vacuum(work / "compact")
    assert ss.open(ours).take(range(0, given.images, 97)) == ss.open(work / "compact").take(
        range(0, given.images, 97)
    )
    takes = {
        label: take_seconds([ours, work / "compact"], columns)
        for label, columns in {
            "All columns": None,
            "Captions and the added": ["text_zh", *added],
        }.items()
    }
    shutil.rmtree(work)

    def at_most(label: str, ratio: float, target: float) -> list[str]:
        return verdict(label, f"{ratio:.2f}×", f"{target}× or less", ratio <= target)

    first, second, delete = edits
    verdicts = [
        at_most(
            "Bytes written, against the column's",
            found[first, "shardsmith"][1] / (4 * WIDTH * given.images),
            1.05,
        ),
        *(
            at_most(
                f"{edit}, against Lance",
                found[edit, "shardsmith"][0][0] / found[edit, "Lance"][0][0],
                1,
            )
            for edit in (first, second)
        ),
        at_most(
            "Deleting, against `cp`",
            found[delete, "shardsmith"][0][0] / found[delete, "`cp` of its shard"][0][0],
            1,
        ),
        *(
            at_most(f"{label}, against compacted", a[0] / b[0], 1.2)
            for label, (a, b) in takes.items()
        ),
    ]
    header = ["A take of 64 rows", "Side files, warm", "Cold", "Compacted, warm", "Cold"]
    parts = [
        f"{given.images:,} JPEGs, {image_bytes / 1e9:.2f} GB; {RUNS} runs each.\n"
        + describe_machine(["pylance", "datasets"]),
        markdown_table(["Edit", "Program", "Warm", "Cold", "Written"], lines),
        markdown_table(header, [[label, *map(duration, a + b)] for label, (a, b) in takes.items()]),
    ]
    publish(given.report, "edits", "\n\n".join(parts))
    print_targets(verdicts)


if __name__ == "__main__":
    main()
