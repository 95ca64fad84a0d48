"""Each way to pack and to read, at a usual size and at ten times that: its time and its memory."""

import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import meshio
import nibabel
import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet as pq
import sentencepiece
import shardsmith as ss
from harness import arguments, describe_machine, duration, markdown_table, publish
from PIL import Image

ROWS, IMAGES, ARRAYS, SAMPLES, PLANES = 100_000, 1000, 100, 100, 100
RUNS = 3
PACK: dict[str, Any] = {"no_sync": True, "quiet": True, "overwrite": True}
TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
)


def text_rows(count: int) -> pa.Table:
    random = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlcumwfgypbvk"))
    words = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(20_000)]
    chosen = pa.array(words).take(random.zipf(1.2, count * 60) % len(words))
    lists = pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32) * 60, chosen)
    texts = pa.compute.binary_join(lists, " ")
    return pa.table(
        {"n": np.arange(count), "score": random.integers(0, 800, count) / 8, "text": texts}
    )


def trees(count: int) -> Iterator[list[Any]]:
    random = np.random.default_rng(0)
    mesh = ["CoordinateX", random.random(50_000), [], "DataArray_t"]
    for _ in range(count):
        fields = [[name, random.random(50_000), [], "DataArray_t"] for name in "puv"]
        zone = ["Zone", np.int32([[50_000, 0, 0]]), [mesh, *fields], "Zone_t"]
        yield ["CGNSTree", None, [["Base", np.int32([1, 1]), [zone], "CGNSBase_t"]], "CGNSTree_t"]


def make_inputs(folder: Path, scale: int) -> None:
    """The larger tables and lists repeat the smaller. Arrays and samples are all distinct."""
    table, random = text_rows(ROWS), np.random.default_rng(0)
    lines = "".join(json.dumps(row) + "\n" for row in table.to_pylist())
    with (
        pa.csv.CSVWriter(folder / "rows.csv", table.schema) as as_csv,
        pq.ParquetWriter(folder / "rows.parquet", table.schema) as as_parquet,
        (folder / "rows.jsonl").open("w") as as_json,
    ):
        for _ in range(scale):
            as_csv.write_table(table)
            as_parquet.write_table(table)
            as_json.write(lines)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(table["text"][:3000].to_pylist()),
        model_prefix=str(folder / "words"),
        model_type="bpe",
        vocab_size=8000,
        minloglevel=2,
    )
    for i in range(100):
        Image.fromarray(random.integers(0, 255, (400, 400, 3), np.uint8)).save(folder / f"{i}.jpg")
    names = [f"{i % 100}.jpg" for i in range(IMAGES * scale)]
    (folder / "images.csv").write_text("path,caption\n" + "".join(f"{n},noise\n" for n in names))
    with tarfile.open(folder / "images.tar", "w") as archive:
        for i, name in enumerate(names):
            member, contents = tarfile.TarInfo(f"{i}.jpg"), (folder / name).read_bytes()
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    (folder / "npy").mkdir()
    for i in range(ARRAYS * scale):
        np.save(folder / f"npy/{i}.npy", random.integers(0, 4000, (64, 64, 64), np.int32))
    whole = np.lib.format.open_memmap(
        folder / "big.npy", "w+", np.int32, (PLANES * scale, 512, 512)
    )
    for plane in whole:
        plane[:] = random.integers(0, 4000, (512, 512))


def make_other_inputs(folder: Path, scale: int) -> None:
    """Chats, scans and meshes, and Parquet as the Hub has it."""
    table, random = text_rows(ROWS // 10), np.random.default_rng(0)
    texts = table["text"].to_pylist()
    chats = (
        [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        for question, answer in zip(texts, reversed(texts), strict=True)
    )
    lines = "".join(json.dumps({"messages": chat}) + "\n" for chat in chats)
    (folder / "chats.jsonl").write_text(lines * scale)
    pq.write_table(pq.read_table(folder / "rows.parquet"), folder / "hub.parquet", 10_000)
    for name in ("nifti", "vtu"):
        (folder / name).mkdir()
    triangles = np.arange(10_000)[:, None] + np.arange(3)
    for i in range(ARRAYS * scale):
        scan = nibabel.Nifti1Image(np.load(folder / f"npy/{i}.npy"), np.eye(4))
        nibabel.save(scan, folder / f"nifti/{i}.nii")
        # Each has its own edges.
        cells = [("triangle", (triangles + i) % 10_002)]
        mesh = meshio.Mesh(random.random((10_002, 3)), cells, {"p": random.random(10_002)})
        mesh.write(folder / f"vtu/{i}.vtu", compression=None)


def drain(batches: Any) -> int:
    return sum(1 for _ in batches)


def in_order(name: str) -> int:
    rows = ss.open(name)
    return sum(rows.take(slice(i, i + 4096)).num_rows for i in range(0, len(rows), 4096))


def at_random(name: str) -> int:
    rows, random = ss.open(name), np.random.default_rng(0)
    return drain(rows.take(random.integers(0, len(rows), 1024)) for _ in range(len(rows) // 2048))


def loaded(name: str, **options: Any) -> int:
    return drain(ss.Loader(ss.open(name), 25, rank=0, world_size=1, **options))


def planes(name: str) -> int:
    array = ss.open_array(name)
    return drain(array[i] for i in range(len(array)))


def exported(export: Callable[[str, str], object], name: str, output: str) -> int:
    shutil.rmtree(output, ignore_errors=True)
    export(name, output)
    return len(ss.open(name))


def written(name: str) -> int:
    ss.write_array(name, ss.open_array("big.npy"), no_sync=True)
    return len(ss.open_array(name))


def array_windows() -> ss.Dataset:
    return ss.windows(ss.open_array("big.zarr"), size=3)


def joined_files() -> int:
    return drain(ss.concat_arrays(sorted(Path("npy").iterdir()))[:, 0, 0])


def numbered() -> ss.Dataset:
    """The table, with a key that no two rows share."""
    return ss.open("keyed")


def keyed() -> int:
    def batches() -> Iterator[pa.Table]:
        first = 0
        for batch in ss.open("arrow").with_format("arrow").iter(65_536):
            yield batch.append_column("id", pa.array(np.arange(first, first + len(batch))))
            first += len(batch)

    return ss.pack_table(batches(), "keyed", shard_rows=10_000, **PACK).rows


def edited(edit: Callable[[str], object]) -> int:
    """Edits never change a file, so links make a copy."""
    shutil.rmtree("edited", ignore_errors=True)
    shutil.copytree("keyed", "edited", copy_function=os.link)
    edit("edited")
    return len(ss.open("edited"))


def every_hundredth() -> np.ndarray:
    return np.arange(0, len(numbered()), 100)


def add_column(path: str) -> None:
    ss.add_columns(path, lambda batch: {"twice": 2 * batch["n"]}, ["n"], format="numpy")


def created() -> int:
    """Each plane goes on the last axis, where it crosses the most chunks."""
    source = ss.open_array("big.npy")
    shape = (*source.shape[1:], len(source))
    with ss.create_array("turned.b2nd", shape, source.dtype, no_sync=True) as out:
        for i, plane in enumerate(source):
            out[:, :, i] = plane
    return ss.open_array("turned.b2nd").shape[-1]


# Each returns a count of its work, which has to grow tenfold. Some read what others wrote.
PATHS: dict[str, Callable[[int], int]] = {
    "Pack CSV": lambda _: ss.pack_table("rows.csv", "arrow", **PACK).rows,
    "Pack Parquet": lambda _: ss.pack_table("rows.parquet", "arrow", **PACK).rows,
    "Pack JSON Lines into Parquet": lambda _: (
        ss.pack_table("rows.jsonl", "parquet", format="parquet", **PACK).rows
    ),
    "Pack text": lambda _: (
        ss.pack_text("rows.jsonl", "text", "words.model", split="train", **PACK).rows
    ),
    "Pack chats": lambda _: (
        ss.pack_text(
            "chats.jsonl",
            "chats",
            "words.model",
            split="train",
            messages_column="messages",
            chat_template=TEMPLATE,
            **PACK,
        ).rows
    ),
    "Pack Arrow batches from Python": lambda _: keyed(),
    "Pack and shrink images": lambda _: (
        ss.pack_images("images.csv", "small", max_side=64, **PACK).rows
    ),
    "Pack a tar of images": lambda _: ss.pack_images("images.tar", "images", **PACK).rows,
    "Pack a list of images": lambda _: ss.pack_images("images.csv", "images", **PACK).rows,
    "Pack arrays": lambda _: ss.pack_arrays("npy", "arrays", **PACK).rows,
    "Pack NIfTI files": lambda _: ss.pack_arrays("nifti", "scans", **PACK).rows,
    "Pack VTU files": lambda _: ss.pack_cgns("vtu", "meshes", sample_per="file", **PACK).rows,
    "Pack trees": lambda scale: ss.pack_cgns(trees(SAMPLES * scale), "samples", **PACK).rows,
    "Export CGNS": lambda _: exported(ss.export_cgns, "samples", "cgns"),
    "Pack CGNS files": lambda _: ss.pack_cgns("cgns", "samples", **PACK).rows,
    "Export PLAID": lambda _: exported(ss.export_plaid, "samples", "plaid"),
    "Export Megatron": lambda _: exported(ss.export_megatron, "text", "megatron"),
    "`write_array`": lambda _: written("big.b2nd"),
    "`write_array`, as Zarr": lambda _: written("big.zarr"),
    "`create_array`, by the last axis": lambda _: created(),
    "Read every plane": lambda _: planes("big.b2nd"),
    "Read every plane of Zarr": lambda _: planes("big.zarr"),
    "Join array files": lambda _: joined_files(),
    "Read Arrow in order": lambda _: in_order("arrow"),
    "Read Parquet in order": lambda _: in_order("parquet"),
    "Take half of Arrow": lambda _: at_random("arrow"),
    "Take half of Parquet": lambda _: at_random("parquet"),
    "An epoch of windows": lambda _: loaded("text", context=2048),
    "An epoch of whole examples": lambda _: loaded("text", context=512, packing="whole"),
    "An epoch from a pool": lambda _: loaded("hub.parquet", pool="32MB"),
    "An epoch of decoded images": lambda _: loaded("images", decode=ss.Decode(64)),
    "An epoch of images": lambda _: loaded("images"),
    "An epoch of crops": lambda _: loaded("arrays", crop=(32, 32, 32)),
    "An epoch of samples": lambda _: loaded("samples", fields="p", points=1000),
    "An epoch of graphs": lambda _: loaded("meshes", graph=True),
    "An epoch of array windows": lambda _: drain(ss.Loader(array_windows(), 1, crop=(64, 64))),
    "Statistics of array windows": lambda _: array_windows().stats()["array"]["count"],
    "`map`": lambda _: drain(numbered().map(lambda b: {"m": b["n"]}, ["n"]).iter(1000)),
    "`filter`": lambda _: len(numbered().filter(pa.compute.field("score") > 50)),
    "`sort`": lambda _: len(numbered().sort("score")),
    "`join`": lambda _: len(numbered().join(numbered().select_columns(["id", "n"]), "id")),
    "`resample`": lambda _: len(numbered().resample("score")),
    "`add_columns`": lambda _: edited(add_column),
    "`add_columns` and `compact`": lambda _: edited(
        lambda path: (add_column(path), ss.compact(path))
    ),
    "`update` in every shard": lambda _: edited(
        lambda path: ss.update(path, {"id": every_hundredth(), "n": every_hundredth()}, "id")
    ),
    "`delete` in every shard, and `vacuum`": lambda _: edited(
        lambda path: (ss.delete(path, every_hundredth(), "id"), ss.vacuum(path))
    ),
    "`verify`": lambda _: ss.verify("images").bytes,
}


def measure(name: str, folder: Path, scale: int) -> tuple[float, int, int]:
    """The seconds, the peak of anonymous memory, and the count, from a process of its own."""
    peak = 0
    command = [sys.executable, __file__, name, str(scale)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2]
            peak = max(peak, int(status.split()[0]) * 1024 if status else 0)
            time.sleep(0.005)
        seconds, count = process.communicate()[0].split()
    return float(seconds), peak, int(count)


def typical(name: str, folder: Path, scale: int) -> list[float]:
    """The median of each figure over several runs."""
    runs = [measure(name, folder, scale) for _ in range(RUNS)]
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def main() -> None:
    given = arguments(__doc__).parse_args()
    results = []
    for scale in (1, 10):
        folder = given.work.resolve() / "growth"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make_inputs(folder, scale)
        make_other_inputs(folder, scale)
        results.append([typical(name, folder, scale) for name in PATHS])
        shutil.rmtree(folder)
    rows = []
    for name, (short, small, few), (long, large, many) in zip(PATHS, *results, strict=True):
        assert 9.5 < many / few < 10.5, name
        times = [duration(short), duration(long), f"{long / short:.1f}×"]
        rows.append([name, *times, f"{small / 1e6:.0f} MB", f"{large / 1e6:.0f} MB"])
    header = ["", "Time", "At ten times", "Ratio", "Memory", "At ten times"]
    publish(
        given.report, "growth", f"{describe_machine(['pyarrow'])}\n\n{markdown_table(header, rows)}"
    )


if __name__ == "__main__" and sys.argv[1] in PATHS:
    start = time.perf_counter()
    done = PATHS[sys.argv[1]](int(sys.argv[2]))
    print(time.perf_counter() - start, done)
elif __name__ == "__main__":
    main()
