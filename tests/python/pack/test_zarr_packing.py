"""pack arrays on Zarr stores."""

import shutil

import numpy as np
import pytest
import shardsmith as ss
import zarr
from random_arrays import assert_same
from support import csv_text, rejects, run, write
from zarr_stores import CUBE, save


def pack(*arguments, status=0):
    return run("pack", "arrays", *arguments, "-o", "out", "--no-sync", status=status).stderr


def firsts(split=None):
    return {row["id"]: int(row["array"][0, 0, 0]) for row in ss.open("out", split=split)}


def group(path):
    for number, name in enumerate(["g/b", "a"]):
        save(path, CUBE + number, name=name, dimension_names=["z", "y", "x"])


def test_each_array_of_a_store_is_a_row():
    group("a.zarr")
    pack("a.zarr/")
    assert firsts() == {"a.zarr:/a": 1, "a.zarr:/g/b": 0}
    array = ss.open("out")[1]["array"]
    assert_same(array[...], CUBE)
    assert array.dims == ("z", "y", "x")
    pack("a.zarr", "--name", "a", "--overwrite")
    assert firsts() == {"a.zarr": 1}


def test_stores_in_a_folder_have_its_splits_and_partitions():
    save("in/train/year=1/a.zarr", CUBE + 1)
    save("in/test/year=2/no-extension", CUBE + 2, zarr_format=2)
    assert "warning" not in pack("in")
    assert firsts("train") == {"train/year=1/a.zarr": 1}
    assert ss.open("out", split="test")[0]["year"] == 2


def test_stores_that_are_named_for_splits_go_to_them():
    for number, split in enumerate(["train", "test"]):
        save(f"{split}.zarr", CUBE + number)
    pack("*.zarr")
    assert (firsts("train"), firsts("test")) == ({"train.zarr": 0}, {"test.zarr": 1})


def test_a_table_lists_arrays_in_stores():
    group("in/a.zarr")
    save("in/b.zarr", CUBE + 2)
    save("in/unlisted.zarr")
    paths = ["a.zarr:/g/b", "a.zarr/a", "b.zarr", "a.zarr:/absent"]
    write("in/metadata.csv", csv_text([["array"], *([path] for path in paths)]))
    assert "unlisted.zarr" in pack("in", "--max-rejects", "1")
    assert firsts() == dict(zip(paths[:3], range(3), strict=True))
    assert "no array 'absent'" in rejects()[0]["reason"]


def test_an_append_adds_only_new_arrays_and_refuses_changed_ones():
    save("in/b.zarr", CUBE + 1)
    pack("in")
    save("in/a.zarr", CUBE + 2)
    np.save("in/c.npy", CUBE + 3)
    for inputs in ("in", "in", "in/b.zarr"):
        pack(inputs, "--append")
    assert (firsts(), len(ss.open("out"))) == ({"b.zarr": 1, "a.zarr": 2, "c.npy": 3}, 3)
    zarr.open_array("in/b.zarr")[5, 6, 7] = -1
    assert "b.zarr has changed" in pack("in", "--append", status=1)


def test_a_rerun_knows_a_copy_of_a_store_and_notices_a_change():
    save("a.zarr", compressors=None)
    pack("a.zarr")
    shutil.copytree("a.zarr", "moved/a.zarr", copy_function=shutil.copy)
    pack("moved/a.zarr")
    assert len(ss.open("out")) == 1
    zarr.open_array("a.zarr")[0, 0, 0] = -1
    assert "--overwrite" in pack("a.zarr", status=1)


def test_a_damaged_store_is_rejected():
    save("in/a.zarr")
    save("in/b.zarr")
    write("in/b.zarr/c/1/0/0", b"")
    pack("in", "--max-rejects", "1")
    assert (firsts(), rejects()[0]["path"]) == ({"a.zarr": 0}, "b.zarr")


def test_other_kinds_say_what_takes_a_store():
    save("a.zarr")
    with pytest.raises(ss.DataError, match="pack arrays"):
        ss.pack_table("a.zarr", "out")


def test_a_remote_store_is_packed(store):
    save("in/a.zarr", CUBE + 1, chunks=CUBE.shape)
    ss.pack_arrays(store.upload("in", f"{store.url}/in"), "out", no_sync=True)
    assert firsts() == {"a.zarr": 1}
