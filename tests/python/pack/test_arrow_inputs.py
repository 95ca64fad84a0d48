import io
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
import support
from random_tables import comparable, public_tables
from support import packed, rows, run, write

TABLE = pa.table(
    {"id": range(1000), "text": [None if i % 7 == 0 else "é" * (i % 20) for i in range(1000)]}
)


def saved(kind):
    file = io.BytesIO()
    if kind == "parquet":
        pq.write_table(TABLE, file, row_group_size=300)
    else:
        new = pa.ipc.new_file if kind == "file" else pa.ipc.new_stream
        with new(file, TABLE.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(TABLE, max_chunksize=77)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["parquet", "file", "stream"])
def test_files_and_pipes_give_the_same_bytes_as_a_table(kind):
    run("pack", "table", "-", "-o", "piped", stdin=saved(kind))
    outputs = [packed(TABLE), packed(write("data", saved(kind))), "piped"]
    assert support.table(outputs[1]).equals(TABLE)
    assert len({support.manifest(out)["dataset_hash"] for out in outputs}) == 1


@pytest.mark.parametrize("kind", ["parquet", "file", "stream"])
def test_a_cut_off_file_is_an_error_that_names_it(kind):
    with pytest.raises(ss.DataError, match="cut.data"):
        packed(write("cut.data", saved(kind)[:-100]))


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.to_reader(max_chunksize=13),
        lambda t: t.to_batches(max_chunksize=400),
        lambda t: iter(t.to_batches(max_chunksize=400)),
        lambda t: t.combine_chunks().to_batches()[0],
        lambda t: pyarrow.dataset.dataset(t),
        lambda t: t.to_pandas(),
        lambda t: pl.from_arrow(t),
        lambda t: t.to_pylist(),
        lambda t: ss.open(packed(t)),
        lambda t: packed(t, shard_rows=300),
    ],
)
def test_every_kind_of_arrow_data_is_taken(convert):
    assert rows(packed(convert(TABLE))) == TABLE.to_pylist()


def test_batches_that_share_memory_are_copied_when_yielded():
    def batches():
        values = np.zeros(3, np.int64)
        for i in range(5):
            values[:] = i
            yield pa.record_batch({"x": values})

    assert support.table(packed(batches()))["x"].to_pylist() == [i // 3 for i in range(15)]


def test_dictionaries_that_differ_are_unpacked():
    frames = [
        pd.DataFrame({"c": pd.Categorical(words)}) for words in (["a", "b", None], ["z", "a"])
    ]
    assert support.table(packed(frames))["c"].to_pylist() == ["a", "b", None, "z", "a"]


@pytest.mark.parametrize(
    ("first", "second", "wider"),
    [
        (pa.array([1], pa.int8()), pa.array([200], pa.uint8()), pa.int16()),
        (pa.array([0.1], pa.float32()), pa.array([2**40]), pa.float64()),
        (pa.array(["a"]), pa.array(["b"], pa.large_string()), pa.large_string()),
        (pa.array([1], pa.timestamp("s")), pa.array([1], pa.timestamp("ms")), pa.timestamp("ms")),
        (
            pa.array([1], pa.decimal128(5, 0)),
            pa.array([2], pa.decimal128(4, 3)),
            pa.decimal128(8, 3),
        ),
        (pa.array([[1]], pa.list_(pa.int64(), 1)), pa.array([[2, 3], None]), pa.list_(pa.int64())),
    ],
)
def test_types_widen_between_inputs(first, second, wider):
    column = support.table(packed([pa.table({"x": first}), pa.table({"x": second})]))["x"]
    assert column.type == wider
    assert column.to_pylist() == first.to_pylist() + second.to_pylist()


@pytest.mark.parametrize(
    "second", [pa.array([b"a"]), pa.array([1], pa.timestamp("s", "UTC")), pa.array([True])]
)
@pytest.mark.parametrize("first", [pa.array(["a"]), pa.array([1], pa.timestamp("s"))])
def test_types_that_would_change_meaning_clash(first, second):
    with pytest.raises(ss.DataError, match="column 'x' is .* here"):
        packed([pa.table({"x": first}), pa.table({"x": second})])


def test_globs_and_folders_are_read_in_order_of_name():
    for i, name in enumerate(["in/a/part.jsonl", "in/b/deep/part.jsonl", "in/c.jsonl"]):
        write(name, f'{{"n": {i}}}\n')
    write("in/.hidden.jsonl", '{"n": 9}\n')
    for source in ("in", "in/**/*.jsonl"):
        out = packed(source)
        assert rows(out) == [{"n": 0}, {"n": 1}, {"n": 2}]
        assert [entry["name"] for entry in support.manifest(out)["inputs"]] == [
            "a/part.jsonl",
            "deep/part.jsonl",
            "c.jsonl",
        ]


@pytest.mark.skipif(pa.cpp_version_info.major < 27, reason="it cannot show all of their types")
def test_every_public_file_is_packed_and_taken_as_pyarrow_reads_it(public_data):
    for path, expected in public_tables(public_data):
        if not expected.num_rows:
            with pytest.raises(ss.DataError, match="no rows"):
                packed(path)
            continue
        out = packed(path, shard_rows=max(7, expected.num_rows // 3))
        order = random.Random(0).choices(range(expected.num_rows), k=30)
        taken = ss.open(out).take(order)
        # Some files hold dates and decimals that a full validation refuses.
        stored = pa.concat_tables(support.shard_tables(out, full=False))
        assert stored.column_names == expected.column_names, path
        for ours, chosen, theirs in zip(
            stored.columns, taken.columns, expected.columns, strict=True
        ):
            assert ours.equals(theirs) or comparable(ours) == comparable(theirs), path
            assert comparable(chosen) == comparable(theirs[row] for row in order), path
