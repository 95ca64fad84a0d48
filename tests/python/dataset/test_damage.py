"""Datasets whose files were cut, flipped, swapped or removed after they were committed."""

import json
import random
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss
from support import jsonl_text, manifest, run, write
from trees import contents, step


def pack(kind):
    if kind == "arrays":
        ss.pack_arrays([np.arange(40), np.ones((3, 3))], "out", shard_rows=1)
    elif kind == "samples":
        ss.pack_cgns([step(0, points=12), step(1, points=12)], "out", shard_rows=1)
    else:
        rows = jsonl_text({"text": f"row {i}", "tokens": [i] * i, "x": {"y": i}} for i in range(6))
        ss.pack_table(write("a.jsonl", rows + "{\n"), "out", format=kind, shard_rows=3)


KINDS = ["arrow", "parquet", "arrays", "samples"]


def named_by_verify():
    try:
        return " ".join(ss.verify("out", threads=1).damage)
    except (ss.DataError, ss.NotFoundError) as error:
        return str(error)


def read_everything():
    with suppress(ss.Error, UnicodeDecodeError):
        for row in ss.open("out"):
            for value in row.values():
                if isinstance(value, ss.Array):
                    value[...] if value.size < 10_000 else None
                elif isinstance(value, ss.Sample):
                    contents(value)


@contextmanager
def holding(path, data):
    """Replaces the file rather than its bytes, since a reader may still have them mapped."""
    path.rename("original")
    path.write_bytes(data)
    yield
    Path("original").replace(path)


def checked_files():
    found = [path for path in sorted(Path("out").rglob("*")) if path.is_file()]
    return [
        path
        for path in found
        if path.name.startswith(("0", "manifest", "rej")) or "blobs" in path.parts
    ]


def means_the_same(path, data, original):
    with suppress(ValueError):
        return path.suffix == ".json" and json.loads(data) == json.loads(original)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("harm", ["cut", "flip"])
def test_verify_names_a_file_cut_at_any_length_or_with_any_byte_changed(kind, harm):
    pack(kind)
    rng = random.Random(0)
    for path in checked_files():
        original = path.read_bytes()
        # The manifests and shards of samples are long, and much like the others.
        for at in range(0, len(original), 7 if kind == "samples" else 1):
            flipped = bytes([original[at] ^ rng.choice([1, 2, 16, 128, 255])])
            data = original[:at] + (b"" if harm == "cut" else flipped + original[at + 1 :])
            with holding(path, data):
                assert path.name in named_by_verify() or means_the_same(path, data, original), at
                read_everything()
    assert ss.verify("out")


@pytest.mark.parametrize("kind", KINDS)
def test_verify_names_files_that_were_swapped_or_removed(kind):
    pack(kind)
    listed = manifest()["shards"] + manifest().get("blobs", [])
    paths = [entry["path"] for entry in listed]
    for one, other in zip(paths, paths[1:] + paths[:1], strict=True):
        first, second = Path("out", one), Path("out", other)
        old = first.read_bytes()
        with holding(first, second.read_bytes()):
            second.rename("second")
            second.write_bytes(old)
            assert ss.verify("out").damage.keys() == {one, other}
            read_everything()
            Path("second").replace(second)
            first.unlink()
            assert ss.verify("out").damage == {one: "missing"}
            assert one in run("verify", "out", status=1).stdout
            read_everything()


def test_a_copy_with_one_manifest_is_checked_as_closely():
    pack("arrow")
    shutil.rmtree("out/.shardsmith")
    path = Path("out/manifest.json")
    original = path.read_bytes()
    for at in range(len(original)):
        data = original[:at] + bytes([original[at] ^ 1]) + original[at + 1 :]
        with holding(path, data):
            assert "manifest.json" in named_by_verify(), at
    with holding(path, json.dumps(json.loads(original), indent=4).replace("\n", "\r\n").encode()):
        assert ss.verify("out")


def test_an_append_says_that_the_rejects_were_changed():
    pack("arrow")
    write("out/rejects.jsonl", "")
    with pytest.warns(UserWarning, match="rejects.jsonl has been edited or damaged"):
        ss.pack_table(write("b.jsonl", '{"text": "a"}\n{\n'), "out", append=True)


OUTSIDE = [
    "../secret",
    "/etc/passwd",
    "train/../../secret",
    "train//x",
    "",
    "s3://b/k",
    "a\0b",
    ".",
]


@pytest.mark.parametrize("path", OUTSIDE)
@pytest.mark.parametrize("field", ["shard", "blob", "staged from", "staged to", "superseded"])
def test_a_manifest_cannot_point_outside_its_dataset(field, path):
    pack("arrays")
    write("secret", "kept")
    numbered = Path("out/.shardsmith/manifest-00001.json")
    edited = json.loads(numbered.read_text())
    if field in ("shard", "blob"):
        edited[field + "s"][0]["path"] = path
    elif field == "superseded":
        edited["cleanup"]["superseded"] = [path]
    else:
        edited["cleanup"]["staged"][0][field == "staged from"] = path
    numbered.write_text(json.dumps(edited))
    Path("out/.shardsmith/pack-00001").mkdir()
    for use in (ss.open, ss.verify, ss.commit, lambda out: ss.pack_table([{"a": 1}], out)):
        with pytest.raises(ss.DataError, match="manifest-00001.json is damaged"):
            use("out")
    assert Path("secret").read_text() == "kept"


def test_a_newer_format_is_refused_by_every_command_and_left_alone():
    pack("arrow")
    newer = json.dumps({"format_version": 3, "revision": 1, "shards": [{"kind": "new"}]})
    write("out/.shardsmith/manifest-00001.json", newer)
    for command in (
        ["info"],
        ["show"],
        ["verify"],
        ["export", "megatron", "-o", "m"],
        ["pack", "table", "a.jsonl", "--overwrite", "-o"],
    ):
        assert "format version 3, which is newer" in run(*command, "out", status=1).stderr
    assert Path("out/train/00000.arrow").exists()
