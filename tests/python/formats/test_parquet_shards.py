"""What `--format parquet` writes."""

from pathlib import Path

import datasets
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from hypothesis import given
from random_tables import assert_takes_equal, tables
from support import files, image_list, manifest, packed, picture, run

RNG = np.random.default_rng(0)
ROWS = 20_000
WORDS = [RNG.bytes(length).hex() for length in RNG.integers(1, 5, 5000)]
SHARES = 1 / np.arange(1, 5001)
TABLE = pa.table(
    {
        "counting": np.arange(ROWS),
        "random": RNG.integers(0, 2**62, ROWS),
        "real": RNG.random(ROWS),
        "label": RNG.choice(["cat", "dog", None], ROWS).tolist(),
        "text": [f"row {i} of a table that says the same thing many times" for i in range(ROWS)],
        "words": [" ".join(row) for row in RNG.choice(WORDS, (ROWS, 5), p=SHARES / SHARES.sum())],
        "tokens": pa.array(list((RNG.zipf(1.3, (ROWS, 30)) % 5000).astype(np.uint16))),
    }
)
SHARD = "out/train/00000.parquet"


@pytest.fixture
def out():
    ss.pack_table(TABLE, "out", format="parquet", no_sync=True)


@pytest.mark.usefixtures("out")
@pytest.mark.parametrize(
    "read",
    [
        lambda: ss.open("out")[:],
        lambda: pq.read_table(SHARD, page_checksum_verification=True).to_pydict(),
        lambda: duckdb.read_parquet(SHARD).to_arrow_table().to_pydict(),
        lambda: pl.read_parquet(SHARD).to_dict(as_series=False),
        lambda: datasets.load_dataset(str(Path("out").resolve()), cache_dir="cache")["train"][:],
    ],
    ids=["shardsmith", "pyarrow", "duckdb", "polars", "datasets"],
)
def test_every_reader_gets_the_rows(read):
    assert read() == TABLE.to_pydict()


@pytest.mark.usefixtures("out")
def test_columns_have_an_index_and_encodings_of_their_own():
    group = pq.read_metadata(SHARD).row_group(0)
    columns = {name: group.column(i) for i, name in enumerate(TABLE.column_names)}
    assert all(column.has_offset_index for column in columns.values())
    assert (columns["tokens"].compression, columns["tokens"].has_dictionary_page) == (
        "UNCOMPRESSED",
        True,
    )
    assert (columns["random"].compression, columns["random"].has_dictionary_page) == (
        "UNCOMPRESSED",
        False,
    )
    assert columns["text"].compression != "UNCOMPRESSED"


@pytest.mark.usefixtures("out")
def test_a_flipped_bit_fails_only_its_own_page():
    contents = bytearray(Path(SHARD).read_bytes())
    contents[contents.index(TABLE["random"][10_000].as_py().to_bytes(8, "little"))] ^= 1
    Path(SHARD).write_bytes(contents)
    dataset = ss.open("out")
    assert dataset[[9000, 11_000]] == TABLE.take([9000, 11_000]).to_pydict()
    with pytest.raises(ss.DataError, match="00000.parquet.*checksum"):
        dataset[10_000]


@given(tables())
def test_any_schema_comes_back(table):
    assert_takes_equal(ss.open(packed(table, format="parquet", shard_rows=25)), table)


def test_types_that_parquet_lacks_come_back_as_they_went_in():
    table = pa.table(
        {
            "seconds": pa.array([1, None], pa.timestamp("s")),
            "day": pa.array([86_400_000, None], pa.date64()),
            "clock": pa.array([5, None], pa.time32("s")),
            "span": pa.array([5, None], pa.duration("s")),
            "half": pa.array(np.float16([0.5, 2])),
            "pair": pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
        }
    )
    assert ss.open(packed(table, format="parquet")).take([0, 1]).equals(table)


def test_tensors_keep_their_shapes_through_a_widening():
    values = [
        np.ones((2, 3), np.float32),
        np.zeros((0, 4), np.float32),
        np.ones((1, 1), np.float32),
    ]
    dataset = ss.open(packed([{"x": x} for x in values], format="parquet", shard_rows=1))
    assert [row["x"].shape for row in dataset.with_format("numpy")] == [x.shape for x in values]


def test_a_type_that_parquet_cannot_hold_names_the_other_format():
    with pytest.raises(ss.DataError, match="--format arrow"):
        packed([{"empty": {}}], format="parquet")


def test_images_append_verify_and_do_not_depend_on_threads():
    image_list(5)
    for out, threads in (("out", 1), ("other", 5)):
        ss.pack_images("list.csv", out, format="parquet", threads=threads)
    assert files() == files("other")
    image_list(8)
    with pytest.raises(ss.ConflictError, match="--format"):
        ss.pack_images("list.csv", "out", format="arrow", append=True)
    ss.pack_images("list.csv", "out", append=True)
    run("verify", "out")
    assert ss.open("out")["image"] == [picture(i) for i in range(8)]


def test_shards_keep_within_their_size():
    out = packed(TABLE, format="parquet", shard_size="300kB")
    assert max(shard["bytes"] for shard in manifest(out)["shards"]) <= 300_000
