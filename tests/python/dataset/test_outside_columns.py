"""What files keep outside their columns: partition values, a frame's index, and features."""

import json
import random
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from datasets import ClassLabel, Features, Image, List, Value
from support import files, packed, picture, write
from tokenizers_for_tests import write_sentencepiece

VALUES = ["1", "02", "-3", "0x1F", "+4", "3000000000", "1.5", "a%20b%2F", "", "é", "a=b"]


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("path", ["in", "in/**/*.parquet"])
def test_partition_values_are_those_of_pyarrow(seed, path):
    pick = random.Random(seed)
    choices = {key: pick.sample(VALUES[: pick.choice([4, 11])], 2) for key in ("year", "a%20b")}
    choices["year"].append("__HIVE_DEFAULT_PARTITION__")
    for year in choices["year"]:
        for other in choices["a%20b"]:
            table = pa.table({"x": [pick.random() for _ in range(pick.randint(1, 3))]})
            pq.write_table(table, write(f"in/year={year}/a%20b={other}/0.parquet", b""))
    expected = pyarrow.dataset.dataset("in", partitioning="hive").to_table().sort_by("x")
    for dataset in (ss.open(path), ss.open(packed(path, shard_rows=4))):
        order = np.argsort(dataset["x"])
        assert dataset.take(order).equals(expected)
        assert dataset.take(order, "year").equals(expected.select(["year"]))
    assert [column["name"] for column in ss.info(path)["columns"]] == ["x", "year", "a b"]


def test_a_column_that_the_files_have_too_is_not_doubled_and_is_filled_where_one_lacks_it():
    pl.DataFrame({"k": [1, 2], "x": [3, 4]}).write_parquet("in", partition_by="k")
    pq.write_table(pa.table({"x": [5]}), write("in/k=7/0.parquet", b""))
    for path in ("in", packed("in")):
        assert ss.open(path)[[2, 0, 1]] == {"k": [7, 1, 2], "x": [5, 3, 4]}


def test_a_declared_type_keeps_a_partitions_text():
    write("in/zip=00123/a.csv", "x\n1\n")
    assert ss.open(packed("in", column_type={"zip": "string"}))[0] == {"x": 1, "zip": "00123"}


def test_images_get_the_partitions_that_they_lie_in():
    for number, label in enumerate(["cat", "dog"]):
        write(f"in/label={label}/0.jpg", picture(number))
    ss.pack_images("in", "out")
    assert ss.open("out")["label"] == ["cat", "dog"]


def test_a_partition_that_is_appended_alone_keeps_its_value_though_its_file_is_the_same():
    for day in ("a", "2", "3"):
        write(f"in/day={day}/part.csv", "x\n1\n")
        ss.pack_table("in" if day == "a" else f"in/day={day}", "out", append=True)
    assert not ss.pack_table("in", "out", append=True).changed
    assert ss.open("out")["day"] == ["a", "2", "3"]


INDEXES = [pd.RangeIndex(10, 0, -3, name="key"), pd.Index([5, 1, 9, 2], name="key")]


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("form", ["frame", "table", "frames", "parquet", "feather"])
def test_a_named_index_becomes_a_column(index, form):
    frame = pd.DataFrame({"x": list("abcd")}, index)
    frame.to_parquet("parquet", row_group_size=3)
    frame.to_feather("feather")
    given = {"frame": frame, "table": pa.table(frame), "frames": [frame[:1], frame[1:]]}.get(
        form, form
    )
    expected = {"x": list("abcd"), "key": index.tolist()}
    assert ss.open(packed(given, shard_rows=3))[:] == expected
    if form != "frames":
        assert (ss.open if isinstance(given, str) else ss.from_arrow)(given)[:] == expected


def test_an_index_is_one_column_whichever_way_each_file_stores_it():
    for number, index in enumerate(INDEXES):
        pd.DataFrame({"x": range(4)}, index).to_parquet(write(f"in/{number}.parquet", b""))
    for path in ("in", packed("in")):
        assert ss.open(path)[[7, 1, 2, 4]]["key"] == [2, 7, 4, 5]


def test_no_index_is_made_up():
    part = pa.table(pd.DataFrame({"x": range(4)}, INDEXES[0])).slice(2)
    pq.write_table(part, "part.parquet")
    for given in (part, "part.parquet", pd.DataFrame({"x": range(4)})):
        assert ss.open(packed(given)).schema.names == ["x"]
    assert ss.open("part.parquet").schema.names == ["x"]


def labelled(names, nested=False, **others):
    label = ClassLabel(names=names)
    features = {"label": {"kinds": List(label)} if nested else label}
    values = {"label": [{"kinds": [0]} if nested else 0]}
    features |= {name: feature for name, (feature, _) in others.items()}
    values |= {name: [value] for name, (_, value) in others.items()}
    return datasets.Dataset.from_dict(values, Features(features))


def features_of(path):
    return Features.from_arrow_schema((ss.open(path) if isinstance(path, str) else path).schema)


@pytest.mark.parametrize("kind", ["table", "text", "images", "arrays"])
def test_features_survive_every_pack(kind):
    np.save("a.npy", np.ones(2))
    image = {"bytes": picture(), "path": None}
    given = labelled(
        ["cat", "dog"],
        text=(Value("string"), "a"),
        array=(Value("string"), "a.npy"),
        image=(Image(), image),
        mask=(Image(), image),
        format=(ClassLabel(names=["wide"]), 0),
    )
    write_sentencepiece()
    options = {"text": {"tokenizer": "t.model", "split": "train"}}.get(kind, {})
    with pytest.warns(UserWarning, match="'array'") if kind != "arrays" else np.errstate():
        getattr(ss, f"pack_{kind}")(given, "out", **options)
    found = datasets.load_dataset("out", cache_dir="cache")["train"].features
    assert (found["label"].names, found["mask"]) == (["cat", "dog"], Image())
    assert found["input_format" if kind == "images" else "format"].names == ["wide"]
    assert found["image"] == (Value("binary") if kind == "images" else Image())


def test_features_survive_rows_without_any_and_views():
    ss.pack_table(labelled(["cat"]), "out")
    shard = files()["train/00000.arrow"]
    ss.pack_table(write("a.csv", "label\n0\n"), "out", append=True)
    assert files()["train/00000.arrow"] == shard
    more = labelled(["cat", "dog"], other=(ClassLabel(names=["x"]), 0))
    ss.pack_table(more, "out", append=True, input_name="more")
    plain = ss.from_arrow(pa.table({"label": [0]}))
    whole = ss.open("out")
    for found in (whole, ss.concat([plain, whole]), plain.join(whole, "label", repeated="last")):
        assert features_of(found)["label"].names == ["cat", "dog"]
        assert features_of(found)["other"].names == ["x"]


@pytest.mark.parametrize("nested", [False, True])
def test_labels_whose_names_differ_are_refused_everywhere(nested):
    labelled(["cat", "dog"], nested).to_parquet("in/a.parquet")
    labelled(["dog", "cat"], nested).to_parquet("in/b.parquet")
    a, b = ss.open("in/a.parquet"), ss.open("in/b.parquet")
    ss.pack_table(a, "out")
    for call in (
        lambda: ss.open("in"),
        lambda: packed("in"),
        lambda: packed("in", shard_rows=1),
        lambda: packed({"train": a, "test": b}),
        lambda: ss.pack_table("in/b.parquet", "out", append=True, split="test"),
        lambda: ss.pack_table("in/b.parquet", "out", append=True),
        lambda: ss.concat([a, b]),
        lambda: ss.mix([a, b]),
        *([] if nested else [lambda: a.join(b, "label")]),
    ):
        with pytest.raises(
            ss.DataError, match='0 means "dog".*same label names|0 means "cat".*same'
        ):
            call()


def test_the_label_names_in_a_card_are_kept():
    features = Features({"label": ClassLabel(names=["no", "yes"]), "tags": List(ClassLabel(2))})
    listed = json.dumps({"dataset_info": {"features": features._to_yaml_list()}})
    write("in/README.md", f"---\n{listed}\n---\n")
    pq.write_table(pa.table({"label": [1], "tags": [[0]]}), Path("in/a.parquet"))
    assert features_of("in") == features_of(packed("in")) == features


@pytest.mark.parametrize("hf_images", [False, True])
def test_packing_images_again_adds_no_column(hf_images):
    write("in/a.jpg", picture())
    ss.pack_images([{"path": "in/a.jpg", "width": "wide"}], "a", hf_images=hf_images)
    for given, out in (("a", "b"), (ss.open("a"), "c")):
        assert ss.pack_images(given, out, hf_images=hf_images).warnings == []
        assert ss.open(out).take([0]).equals(ss.open("a").take([0]), check_metadata=True)
