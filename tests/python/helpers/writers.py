"""Every kind of write, each small, for faults.py to disturb. They write in the folder `disk`."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shardsmith as ss
from chat_models import chat, write_model
from support import files, image_list, jsonl_text, picture, write
from tokenizers_for_tests import write_sentencepiece
from trees import plain_row, step

OUT = "disk/new/out"
SMALL = {"shard_rows": 2, "threads": 1, "quiet": True}


def dataset_version():
    """All that a reader gets, or None if it is told that there is no dataset yet."""
    try:
        report = ss.verify(OUT)
    except ss.NotFoundError:
        return None
    assert report.ok, report
    return [plain_row(row) for split in ss.info(OUT)["splits"] for row in ss.open(OUT, split=split)]


def visible_files():
    return {path: data for path, data in files("disk").items() if "/." not in f"/{path}"} or None


def indexed_files():
    """Each index, with the file that it describes. That file counts only while it has an index."""
    found = visible_files() or {}
    described = {".idx": ".bin", ".json": ".index.npz"}
    return {
        path: (data, found.get(path.removesuffix(end) + other))
        for path, data in found.items()
        for end, other in described.items()
        if path.endswith(end)
    }


@dataclass
class Writer:
    """`before` makes the old version, and `unsynced` what a process that then died had added."""

    write: Callable
    version: Callable = dataset_version
    before: Callable = lambda: None
    unsynced: Callable = lambda: None
    # Whether each file is replaced on its own, so that some may be old and others new.
    by_file: bool = False
    # Whether what it has finished stays in the way of a second run.
    once: bool = False
    # The names of folders that lie on other disks.
    mounts: tuple = ()


def _rows(name, numbers, bad=0):
    return write(name, jsonl_text({"id": str(i), "n": i} for i in numbers) + "{\n" * bad)


def pack():
    rows = _rows("a.jsonl", [0, 1, 2, 3, 4.5], bad=1)
    return Writer(lambda: ss.pack_table(rows, OUT, max_rejects=1, **SMALL))


def _stopped(**options):
    """A pack whose program fails after two tasks."""

    def rows():
        yield from ({"n": i} for i in range(5))
        raise KeyError

    with suppress(KeyError):
        ss.pack_table(rows(), OUT, **SMALL, **options)


def _whole():
    return ss.pack_table(({"n": i} for i in range(6)), OUT, **SMALL)


def resume():
    return Writer(_whole, unsynced=lambda: _stopped(no_sync=True))


def resume_with_a_cut_shard():
    def before():
        _stopped()
        min(Path(OUT).rglob("*-train-0.staged")).write_bytes(b"cut")

    return Writer(_whole, before=before)


def append():
    old, new = _rows("a.jsonl", [0, 1], bad=1), _rows("b.jsonl", [2.5], bad=1)
    options = {"max_rejects": 1, "format": "parquet", **SMALL}
    return Writer(
        lambda: ss.pack_table(new, OUT, append=True, **options),
        before=lambda: ss.pack_table(old, OUT, **options),
    )


def overwrite():
    old, new = _rows("a.jsonl", [0, 1], bad=1), _rows("b.jsonl", [2, 3])
    return Writer(
        lambda: ss.pack_table(new, OUT, overwrite=True, **SMALL),
        before=lambda: ss.pack_table(old, OUT, split="test", max_rejects=1, **SMALL),
    )


def workers():
    rows = _rows("a.jsonl", range(3))

    def write():
        if ss.pack_table(rows, OUT, plan_only=True, **SMALL).tasks:
            ss.run(OUT, threads=1)
            ss.commit(OUT)

    return Writer(write)


def new_class():
    write("old/cat/a.jpg", picture(0))
    write("new/ant/b.jpg", picture(1))
    options = {"labels": True, "max_side": 8, **SMALL}
    return Writer(
        lambda: ss.pack_images("new", OUT, append=True, **options),
        before=lambda: ss.pack_images("old", OUT, **options),
    )


def named_files():
    rows = write("a.jsonl", jsonl_text([{"clip": str(write("a.wav", "RIFF"))}] * 3))
    return Writer(lambda: ss.pack_table(rows, OUT, file_column="clip", **SMALL))


def chats():
    rows = write("a.jsonl", jsonl_text([{"messages": chat("a", "b")}, {"messages": []}]))
    options = {"messages_column": "messages", "split": "train", "max_rejects": 1, **SMALL}
    tokenizer = ss.Tokenizer(write_model())
    return Writer(lambda: ss.pack_text(rows, OUT, tokenizer, **options))


def arrays():
    np.save("a.npy", np.arange(9))
    return Writer(lambda: ss.pack_arrays("a.npy", OUT, **SMALL))


def other_disks():
    return Writer(arrays().write, mounts=("train", "blobs"))


def samples():
    trees = [step(seed, points=12) for seed in range(2)]
    return Writer(lambda: ss.pack_cgns(trees, OUT, **SMALL | {"shard_rows": 1}))


def _edit(edit, *earlier, **traits):
    """Of three rows in two shards, with two added columns."""

    def before():
        ss.pack_table(_rows("a.jsonl", range(3)), OUT, **SMALL)
        ss.add_columns(OUT, {"a": [0, 1, None], "b": [0, 1, None]}, threads=1)
        for each in earlier:
            each()

    # A compact leaves the rows as they were.
    def version():
        return dataset_version(), ss.history(OUT)[-1]["revision"]

    return Writer(edit, version, before, **traits)


def _delete():
    return ss.delete(OUT, ["1", "2"], on="id", threads=1)


def add_columns():
    return _edit(lambda: ss.add_columns(OUT, lambda batch: {"c": batch["n"][:]}, threads=1))


def fill_columns():
    return _edit(lambda: ss.add_columns(OUT, {"a": [7] * 3, "b": [7] * 3}, threads=1))


def drop_columns():
    return _edit(lambda: ss.drop_columns(OUT, "a", threads=1), once=True)


def update():
    return _edit(lambda: ss.update(OUT, {"id": ["2"], "n": [7], "a": [7]}, "id", threads=1))


def delete():
    return _edit(_delete)


def delete_on_other_disks():
    return _edit(_delete, mounts=("train",))


def append_beside_columns():
    more = _rows("b.jsonl", [3])
    return _edit(lambda: ss.pack_table(more, OUT, append=True, **SMALL))


def compact():
    return _edit(lambda: ss.compact(OUT, threads=1))


def restore():
    return _edit(lambda: ss.restore(OUT, 2), _delete)


def vacuum():
    def version():
        """Whatever the history lists is whole."""
        revisions = [list(ss.open(OUT, revision=one["revision"])) for one in ss.history(OUT)]
        return revisions[-1], len(revisions) == 1

    return replace(_edit(lambda: ss.vacuum(OUT), _delete), version=version)


def delete_sample():
    trees = [{"id": str(seed), "sample": step(seed, points=12)} for seed in range(2)]
    return Writer(_delete, before=lambda: ss.pack_cgns(trees, OUT, **SMALL))


def _export(export, **options):
    return Writer(
        lambda: export("second", OUT, **options),
        indexed_files,
        before=lambda: export("first", OUT, **options),
        by_file=True,
    )


def megatron():
    for name, ids in [("first", [1]), ("second", [2, 3])]:
        ss.pack_table([{"tokens": ids}], name)
    return _export(ss.export_megatron)


def first_megatron():
    return Writer(megatron().write, indexed_files)


def megatron_of_view():
    megatron()
    return _export(lambda name, out: ss.export_megatron(ss.open(name).select([0, 0]), out))


def indexkits():
    for name, count in [("first", 1), ("second", 2)]:
        image_list(count)
        ss.pack_images("list.csv", name)
    return _export(ss.export_indexkits, buckets=[(16, 24)])


def first_indexkits():
    return Writer(indexkits().write, indexed_files, by_file=True)


def _export_samples(export):
    ss.pack_cgns([step(points=12)], "samples")
    return Writer(lambda: export("samples", OUT), visible_files, once=True)


def cgns():
    return _export_samples(ss.export_cgns)


def plaid():
    return _export_samples(ss.export_plaid)


def b2nd():
    return Writer(
        lambda: ss.write_array("disk/a.b2nd", np.arange(50_000) ** 2, level=0, threads=1),
        visible_files,
        before=lambda: ss.write_array("disk/a.b2nd", [1]),
    )


def hdf5():
    def version():
        found = {"/kept": ss.open_array("disk/a.h5", name="/kept")[:].tolist()}
        with suppress(ss.UsageError):
            found["/new"] = ss.open_array("disk/a.h5", name="/new")[:].tolist()
        return found

    def write():
        ss.write_array("disk/a.h5", np.arange(9), name="/new", chunks=(4,), threads=1)

    return Writer(write, version, lambda: ss.write_array("disk/a.h5", [1], name="/kept"), once=True)


def create_array():
    def write():
        with ss.create_array("disk/a.b2nd", (2, 80_000), "i8", codec="lz4", threads=1) as out:
            out[1] = np.arange(80_000) % 7  # Enough to go to the scratch file.
            out[:, ::1000] = -1

    return Writer(write, visible_files, before=lambda: ss.write_array("disk/a.b2nd", [1]))


def create_hdf5():
    def write():
        with ss.create_array("disk/a.h5", 9, "i8", name="/new", chunks=(4,), threads=1) as out:
            out[::-1] = np.arange(9)

    return replace(hdf5(), write=write)


def _zarr(write, before=lambda: None):
    def version():
        """Each array's values. Consolidated metadata may lack an array, but not misdescribe one."""
        if not Path("disk/a.zarr").exists():
            return {}
        root = json.loads(Path("disk/a.zarr/zarr.json").read_text())
        for name, copy in root.get("consolidated_metadata", {}).get("metadata", {}).items():
            own = json.loads(Path("disk/a.zarr", name, "zarr.json").read_text())
            assert copy == own or own["node_type"] == "group"
        found = {}
        for path in Path("disk/a.zarr").rglob("zarr.json"):
            if json.loads(path.read_text())["node_type"] == "array":
                found[str(path)] = ss.open_array(path.parent)[:].tolist()
        return found

    return Writer(write, version, before)


def _write_zarr(count, name=None):
    values = np.arange(1, count + 1)
    return lambda: ss.write_array("disk/a.zarr", values, name, (4,), (2,), threads=1)


def zarr_array():
    return _zarr(_write_zarr(5), _write_zarr(1))


def first_zarr_group():
    return _zarr(_write_zarr(1, "g/a"))


def zarr_added_to_group():
    return _zarr(_write_zarr(1, "g/b"), _write_zarr(2, "a"))


def create_zarr_in_group():
    def write():
        with ss.create_array("disk/a.zarr", 3, "i8", name="a", threads=1) as out:
            out[1] = 7

    return _zarr(write, _write_zarr(2, "a"))


def write_shards():
    tokenizer = ss.Tokenizer(write_sentencepiece())
    record = dict.fromkeys(["id", "domain_tag", "quality_tier", "lang"], "a")

    def write(*texts):
        records = [{**record, "text": text} for text in texts]
        ss.compat.write_shards(records, tokenizer, ss.compat.ShardConfig(OUT, shard_size=1))

    def version():
        if not Path(OUT, "manifest.json").exists():
            return {}
        listed = json.loads(Path(OUT, "manifest.json").read_text())["shards"]
        return {"shards": [Path(OUT, name).read_bytes() for name in listed]}

    return Writer(lambda: write("new"), version, lambda: write("old", "rows"), by_file=True)


def put(state):
    """Makes `disk` hold these paths, with these contents."""
    shutil.rmtree("disk", ignore_errors=True)
    Path("disk").mkdir()
    for path, data in state:
        Path("disk", path).mkdir() if path.endswith("/") else Path("disk", path).write_bytes(data)


def get():
    paths = ((str(path.relative_to("disk")), path) for path in Path("disk").rglob("*"))
    return sorted((f"{n}/", b"") if p.is_dir() else (n, p.read_bytes()) for n, p in paths)


PACKS = [pack, resume, resume_with_a_cut_shard, append, overwrite, workers, arrays, samples]
PACKS += [other_disks, new_class, named_files, chats]
EDITS = [add_columns, fill_columns, drop_columns, update, delete, delete_on_other_disks]
EDITS += [append_beside_columns, compact, restore, vacuum, delete_sample]
OTHERS = [megatron, first_megatron, megatron_of_view, indexkits, first_indexkits]
OTHERS += [cgns, plaid, b2nd, hdf5]
OTHERS += [create_array, create_hdf5, write_shards]
OTHERS += [zarr_array, first_zarr_group, zarr_added_to_group, create_zarr_in_group]
WRITERS = {make.__name__: make for make in PACKS + EDITS + OTHERS}
