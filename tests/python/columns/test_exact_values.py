"""Values that a conversion could change without a word."""

import datetime
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shardsmith as ss
from support import image_list, rejects, rows, write
from trees import save, step


@pytest.mark.parametrize(
    ("declared", "fits", "changes"),
    [
        ("bool", 1, 7),
        ("date", datetime.datetime(2024, 5, 1), datetime.datetime(2024, 5, 1, 12)),
        ("float32", 0.1, 1e300),
        ("float16", float("inf"), 70_000.0),
    ],
)
def test_a_declared_type_rejects_what_it_would_change(declared, fits, changes):
    ss.pack_table(pa.table({"a=b": [fits, changes]}), "out", column_type=[f"a=b={declared}"])
    assert len(rows()) == 1
    assert [(reject["line"], reject["kind"]) for reject in rejects()] == [(2, "wrong type")]


@pytest.mark.parametrize("value", [b"b", [b"b", 1], {"c": bytearray(b"b")}])
def test_bytes_among_text_are_never_stored_as_their_repr(value):
    with pytest.raises(ss.DataError, match="bytes"):
        ss.pack_table([{"a": "a"}, {"a": value}], "out", column_type={"a": "string"})


def test_a_duration_keeps_its_nanoseconds():
    ss.pack_table([{"a": pd.Timedelta(1001, "ns")}], "out")
    assert ss.open("out").take([0])["a"][0].value == 1001


@pytest.mark.parametrize("part", [np.array([0.5, 1]), np.ma.array(np.int16([1, 2]), mask=[1, 0])])
def test_an_array_that_gives_other_values_than_it_declares_is_refused(part):
    class Scaled:
        shape, dtype = (2,), np.dtype("i2")

        def __getitem__(self, key):
            return part[key]

    with pytest.raises(ss.UsageError, match="float64|masked"):
        ss.write_array("a.b2nd", Scaled())
    assert not os.listdir()


def test_a_declared_column_beside_a_sample_that_comes_in_parts():
    sample = ((time, step(0, time, points=400_000)) for time in (0.0, 1.0))
    ss.pack_cgns([{"n": 1, "sample": sample}], "out", column_type={"n": "int8"}, no_sync=True)
    assert ss.open("out").schema.field("n").type == pa.int8()


def test_an_export_that_is_named_twice_moves_no_other_input_to_its_split():
    ss.pack_cgns({"test": [step(0)]}, "first")
    ss.export_cgns("first", "files")
    with pytest.warns(UserWarning, match="more than once"):
        summary = ss.pack_cgns(["files", save("a.cgns", step(1)), "files"], "out")
    assert summary.splits == {"train": 1, "test": 1}


def test_an_index_names_shards_whose_folder_has_an_odd_name():
    image_list(1)
    ss.pack_images("list.csv", "a\tb")
    ss.export_indexkits("a\tb", "index")
    [path] = json.loads(Path("index/train.json").read_text())["arrow_files"]
    assert Path(path).samefile("a\tb/train/00000.arrow")


def test_a_damaged_plan_is_refused():
    ss.pack_table(write("a.csv", "n\n1\n"), "out", plan_only=True)
    [job] = Path("out").rglob("*.job")
    job.write_bytes(job.read_bytes().replace(b"a.csv", b"b.csv"))
    with pytest.raises(ss.DataError, match="the plan in .* is damaged"):
        ss.run("out")
