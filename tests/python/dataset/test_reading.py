import base64
import gc
import json
import os
import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from support import FROZEN, exit_code_of_fork, manifest, packed, run, write

ROWS = [
    {
        "n": i,
        "text": None if i % 5 == 0 else "é" * (i % 4),
        "flag": i % 3 == 0,
        "blob": bytes([i]) * (i % 3),
        "tokens": list(range(i % 4)),
        "box": {"w": i / 2, "tags": ["a"] * (i % 2)},
    }
    for i in range(100)
]


@pytest.fixture
def dataset():
    ss.pack_table(ROWS, "out", shard_rows=17, no_sync=True)
    return ss.open("out")


def batch_of(numbers):
    return {name: [ROWS[i][name] for i in numbers] for name in ROWS[0]}


def test_an_integer_gives_a_row(dataset):
    assert len(dataset) == 100
    assert list(dataset) == ROWS
    assert [dataset[-1], dataset[np.uint8(17)], dataset[np.array(3)]] == [
        ROWS[-1],
        ROWS[17],
        ROWS[3],
    ]


@pytest.mark.parametrize(
    "key",
    [slice(None), slice(10, 60), slice(-5, None), slice(90, 500), slice(80, 5, -7), slice(5, 5)],
)
def test_a_slice_gives_a_batch(dataset, key):
    assert dataset[key] == batch_of(range(100)[key])


@pytest.mark.parametrize("convert", [list, tuple, iter, np.array, np.int16, pa.array])
@pytest.mark.parametrize("numbers", [[5, 2, 5, -1, 99, 16, 17, 18], range(-3, 3), []])
def test_any_sequence_gives_a_batch(dataset, convert, numbers):
    assert dataset[convert(numbers)] == dataset[numbers] == batch_of(numbers)


@pytest.mark.parametrize(
    "key",
    [100, -101, 2**70, [0, 100], [2**70], [-1, 2**63], np.uint64([2**64 - 1]), range(99, 101)],
)
def test_a_row_out_of_range_is_an_index_error(dataset, key):
    with pytest.raises(IndexError) as raised:
        dataset[key]
    assert isinstance(raised.value, ss.Error)


@pytest.mark.parametrize("key", [1.0, [1.5], [True, False], [[1]], None])
def test_a_key_that_is_not_rows_is_refused(dataset, key):
    with pytest.raises((TypeError, ss.UsageError)):
        dataset[key]


def test_take_equals_pyarrow_and_outlives_the_dataset(dataset):
    order = random.Random(0).choices(range(100), k=500)
    taken = ss.open("out").take(order, columns=["box", "n"])
    gc.collect()
    shutil.rmtree("out")
    assert taken.equals(pa.Table.from_pylist(ROWS, dataset.schema).select(["box", "n"]).take(order))


def test_columns_are_chosen_by_name(dataset):
    assert ss.open("out", columns=["text", "n"])[1] == {"text": "é", "n": 1}
    assert dataset["n"] == list(range(100))
    with pytest.raises(ss.UsageError, match="no column 'm'.*'tokens'"):
        ss.open("out", columns=["m"])


def test_numpy_format_gives_arrays(dataset):
    batch = dataset.with_format("numpy")[[3, 5, 2]]
    assert (batch["n"].dtype, batch["n"].tolist()) == (np.int64, [3, 5, 2])
    assert (batch["flag"].dtype, batch["flag"].tolist()) == (bool, [True, False, False])
    assert batch["text"].tolist() == ["ééé", None, "éé"]
    assert [(row.dtype, row.tolist()) for row in batch["tokens"]] == [
        (np.int64, list(range(n))) for n in (3, 1, 2)
    ]
    assert dataset.with_format("arrow")[3].to_pylist() == [ROWS[3]]
    assert dataset.with_format("numpy").with_format(None)[3] == ROWS[3]


def test_numpy_format_does_not_round_integers_beside_nulls():
    values = ss.open(packed([{"n": 2**60 + 1}, {"n": None}])).with_format("numpy")[:]["n"]
    assert values.tolist() == [2**60 + 1, None]


def test_arrow_tensors_come_back_in_their_shape():
    values = np.arange(24).reshape(2, 3, 4).transpose(0, 2, 1)
    out = packed(pa.table({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(values)}))
    np.testing.assert_array_equal(ss.open(out).with_format("numpy")[:]["x"], values)


def test_several_splits_must_be_told_apart():
    out = packed(pa.table({"id": range(50)}), test=0.5)
    for split in (None, "dev"):
        with pytest.raises(ValueError, match="'train', 'test'"):
            ss.open(out, split=split)
    assert sorted(ss.open(out, "train")["id"] + ss.open(out, "test")["id"]) == list(range(50))


def test_threads_and_forked_children_share_a_dataset(dataset):
    def check(seed):
        order = random.Random(seed).choices(range(100), k=50)
        assert dataset[order] == batch_of(order)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(40)))
    assert exit_code_of_fork(check, 0) == 0


def test_a_reader_keeps_its_version_and_its_folder(dataset):
    ss.pack_table(ROWS * 2, "out", append=True)
    os.chdir("out/train")
    assert (len(dataset), dataset[-1]) == (100, ROWS[-1])


def test_a_copy_needs_only_the_manifest_and_the_shards(dataset):
    shutil.copytree("out", "copy", ignore=shutil.ignore_patterns(".*", "*.md"))
    assert list(ss.open("copy")) == ROWS
    run("verify", "copy")


def test_verify_names_each_bad_shard_and_reading_names_it_too(dataset):
    assert run("verify", "out").stdout.startswith("OK")
    os.remove("out/train/00001.arrow")
    os.truncate("out/train/00002.arrow", 300)
    flipped = bytearray(Path("out/train/00004.arrow").read_bytes())
    flipped[len(flipped) // 2] ^= 1
    write("out/train/00004.arrow", bytes(flipped))
    report = json.loads(run("verify", "out", "--json", status=1).stdout)
    assert [entry["file"] for entry in report["damage"]] == [
        f"train/0000{i}.arrow" for i in (1, 2, 4)
    ]
    assert "train/00001.arrow: missing" in run("verify", "out", status=1).stdout
    assert dataset[0] == ROWS[0]
    with pytest.raises(FileNotFoundError, match="00001.arrow"):
        dataset[17]
    with pytest.raises(ss.DataError, match="00002.arrow"):
        dataset[34]


def test_a_damaged_shard_raises_or_returns_but_never_crashes():
    out = packed(ROWS[:8])
    shard = Path(out, "train/00000.arrow")
    whole = shard.read_bytes()
    errors = 0
    for at in range(len(whole)):
        shard.unlink()
        shard.write_bytes(whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :])
        try:
            ss.open(out)[[7, 0, 3, 4, 5]]
        except ss.DataError:
            errors += 1
    assert errors > 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=3), "newer"),
        (lambda m: m["shards"][0].update(path="../other.arrow"), "within the dataset"),
        (lambda m: m["shards"][0].update(path="/etc/passwd"), "within the dataset"),
        (lambda m: m["shards"].reverse(), "dataset_hash"),
        (lambda m: m.pop("schema"), "damaged"),
    ],
)
def test_a_bad_manifest_is_refused(dataset, change, message):
    changed = manifest()
    change(changed)
    write("out/manifest.json", json.dumps(changed))
    assert "manifest.json" in run("verify", "out", status=1).stdout
    shutil.rmtree("out/.shardsmith")
    with pytest.raises(ss.DataError, match=message):
        ss.open("out")


def test_info_and_show_print_the_dataset(dataset):
    info = json.loads(run("info", "out", "--json").stdout)
    assert (info["rows"], info["splits"]["train"]["shards"]) == (100, 6)
    assert "list<int64>" in run("info", "out").stdout
    shown = [
        json.loads(line)
        for line in run("show", "out", "--rows", "3:", "--json").stdout.splitlines()
    ]
    assert [row | {"blob": base64.b64decode(row["blob"])} for row in shown] == ROWS[3:]
    assert run("show", "out", "--rows=-1", "--columns", "n,flag").stdout.split() == [
        "row",
        "99",
        "n",
        "99",
        "flag",
        "true",
    ]


@pytest.mark.parametrize("name", ["version-1", "version-1-parquet"])
def test_a_dataset_of_format_version_1_still_opens_and_grows(name):
    shutil.copytree(FROZEN / name, "out")
    run("verify", "out")
    assert list(ss.open("out")) == [
        {"id": 1, "text": "one", "shape": [[1.5, 2.0]]},
        {"id": 2, "text": "二", "shape": [[0.0], [1.0]]},
        {"id": 3, "text": None, "shape": None},
    ]
    ss.pack_table([{"id": 4}], "out", append=True, input_name="more")
    assert ss.open("out")["id"] == [1, 2, 3, 4]


def test_a_pickle_of_the_first_release_loads():
    ss.pack_table([{"id": 1}, {"id": 2}], "out")
    # That release pickled a dataset as _rebuild(origin, format), with these functions by name.
    opened, rebuild = (
        pickle.loads(f"cshardsmith._dataset\n{name}\n.".encode()) for name in ("_open", "_rebuild")
    )
    assert rebuild((opened, ([b"out"], None, None, None)), None)["id"] == [1, 2]
    for name in ("from_arrow", "concat", "mix"):
        assert pickle.loads(f"cshardsmith._dataset\n{name}\n.".encode()) is getattr(ss, name)
