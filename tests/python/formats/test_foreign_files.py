"""Arrow and Parquet that other programs wrote, read in place."""

import json
import os
import pickle
import random
import resource
import subprocess
import sys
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
from hypothesis import strategies as st
from random_tables import assert_takes_equal, public_tables, tables
from support import exit_code_of_fork, files, run, write, write_ipc


def test_every_public_file_is_taken_as_pyarrow_reads_it(public_data):
    for path, expected in public_tables(public_data):
        try:
            assert_takes_equal(ss.open(path), expected)
        except Exception as error:
            error.add_note(str(path))
            raise


@given(
    tables(),
    st.fixed_dictionaries(
        {
            "compression": st.sampled_from(["none", "snappy", "zstd", "lz4", "gzip"]),
            "data_page_version": st.sampled_from(["1.0", "2.0"]),
            "use_dictionary": st.booleans(),
            "dictionary_pagesize_limit": st.sampled_from([16, 1 << 20]),
            "write_page_index": st.booleans(),
            "write_page_checksum": st.booleans(),
            "data_page_size": st.sampled_from([16, 64, 1 << 20]),
            "write_batch_size": st.sampled_from([1, 3, 1024]),
            "row_group_size": st.sampled_from([7, 1000]),
        }
    ),
)
def test_parquet_of_any_schema_and_layout_gives_its_rows(table, options):
    pq.write_table(table, "a.parquet", **options)
    assert_takes_equal(ss.open("a.parquet"), table)


@given(
    tables(), st.sampled_from([pa.ipc.new_file, pa.ipc.new_stream]), st.sampled_from([None, "lz4"])
)
def test_arrow_of_any_schema_gives_its_rows_from_files_and_from_memory(table, new, compression):
    assert_takes_equal(ss.open(write_ipc(table, "a.arrow", new, 7, compression=compression)), table)
    parts = [table.slice(0, 0), table.slice(0, 5), table.slice(5)]
    assert_takes_equal(ss.from_arrow(pa.concat_tables(parts)), table)
    assert_takes_equal(ss.concat(map(ss.from_arrow, parts)), table)


LARGE = pa.table(
    {
        "n": np.arange(60_000),
        "text": [None if i % 11 == 0 else f"text {i % 5000}" for i in range(60_000)],
        "tokens": [None if i % 13 == 0 else list(range(i % 40)) for i in range(60_000)],
    }
)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: pq.write_table(LARGE, path),
        lambda path: pq.write_table(LARGE, path, data_page_size=3000, row_group_size=25_000),
        lambda path: pq.write_table(
            LARGE,
            path,
            use_dictionary=False,
            column_encoding={"n": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY"},
        ),
        lambda path: pl.from_arrow(LARGE).write_parquet(path),
        lambda path: pl.from_arrow(LARGE).write_ipc(path),
        lambda path: duckdb.from_arrow(LARGE).write_parquet(path),
    ],
)
def test_large_files_of_several_writers_give_their_rows(save):
    save("data")
    dataset = ss.open("data")
    order = random.Random(0).choices(range(60_000), k=5000)
    assert dataset[order] == LARGE.take(order).to_pydict()
    assert dataset[100:59_000] == LARGE[100:59_000].to_pydict()


def test_folders_globs_and_lists_with_empty_shards_are_read_without_a_write():
    for number, values in enumerate([[], [1], [], [2, 3, 4], []]):
        table = pa.table({"n": values})
        write_ipc(table, f"in/{number}.arrow") if number < 3 else pq.write_table(
            table, f"in/{number}.parquet"
        )
    write("in/_SUCCESS", "")
    write("in/README.md", "")
    before = files("in")
    for source in ("in", "in/*", sorted(Path("in").glob("?.*"))):
        assert ss.open(source)["n"] == [1, 2, 3, 4]
    assert files("in") == before
    assert json.loads(run("info", "in", "--json").stdout)["rows"] == 4
    assert (
        run("show", "in/3.parquet", "in/1.arrow", "--rows", "2:", "--json").stdout
        == '{"n": 4}\n{"n": 1}\n'
    )
    assert ss.open("in/0.arrow")[:] == {"n": []}


def test_splits_are_known_by_folder_or_file_name():
    write_ipc(pa.table({"n": [1]}), "in/train-00000.arrow")
    write_ipc(pa.table({"n": [2]}), "in/test/0.arrow")
    with pytest.raises(ss.UsageError, match="'train', 'test'"):
        ss.open("in")
    assert ss.open("in", split="test")["n"] == [2]


def test_a_folder_saved_by_datasets_opens_without_its_cache_files():
    train = datasets.Dataset.from_dict({"n": list(range(50))})
    datasets.DatasetDict(train=train, other=train.select([3])).save_to_disk(
        "in", num_shards={"train": 3, "other": 1}
    )
    write_ipc(pa.table({"n": [99]}), "in/train/cache-1.arrow")
    assert ss.open("in", split="train")[:] == ss.open("in/train")[:] == train[:]
    assert ss.open("in", split="other")["n"] == [3]
    assert ss.pack_table("in/train", "out").rows == 50


def test_array_features_of_datasets_come_back_as_arrays():
    features = datasets.Features({"x": datasets.Array2D((2, 3), "int8")})
    values = np.arange(12, dtype=np.int8).reshape(2, 2, 3)
    datasets.Dataset.from_dict({"x": values}, features).save_to_disk("in")
    np.testing.assert_array_equal(ss.open("in").with_format("numpy")[:]["x"], values, strict=True)


@pytest.mark.parametrize("how", ["arrow", "parquet", "concat"])
def test_schemas_are_unified_or_the_clash_is_named(how):
    def opened(*parts):
        if how == "concat":
            return ss.concat(map(ss.from_arrow, parts))
        for number, part in enumerate(parts):
            (write_ipc if how == "arrow" else pq.write_table)(part, f"{number}.{how}")
        return ss.open(f"*.{how}")

    first = pa.table({"n": pa.array([1], pa.int8()), "box": [{"w": 1}], "note": [None]})
    second = pa.table(
        {"note": pa.array(["x"]).dictionary_encode(), "box": [{"h": 2}], "n": [300], "late": [0.5]}
    )
    assert opened(first, second)[[1, 0]] == {
        "n": [300, 1],
        "box": [{"w": None, "h": 2}, {"w": 1, "h": None}],
        "note": ["x", None],
        "late": [0.5, None],
    }
    with pytest.raises(ss.DataError, match=r"(1\.\w+|dataset 1): column 'box.w' is string"):
        opened(first, pa.table({"box": [{"w": "wide"}]}))


def test_dictionaries_that_differ_are_merged_even_past_their_index_type():
    kind = pa.dictionary(pa.int8(), pa.string())
    words = [[f"{part}-{i}" for i in range(100)] for part in "ab"]
    dataset = ss.from_arrow(
        pa.table({"x": pa.chunked_array([pa.array(part, kind) for part in words])})
    )
    taken = dataset.take(range(199, -1, -1))["x"]
    assert (taken.type, taken.to_pylist()) == (kind, (words[0] + words[1])[::-1])
    assert dataset.take([0, 100, 0])["x"].num_chunks == 1


def test_from_arrow_shares_memory_and_finds_rows_among_uneven_chunks():
    values = np.arange(100_000)
    cuts = np.sort(np.random.default_rng(0).integers(0, 1000, 3000) ** 2 // 10)
    dataset = ss.from_arrow(pa.table({"n": pa.chunked_array(np.split(values, cuts))}))
    values *= 3
    order = np.random.default_rng(1).permutation(100_000)
    np.testing.assert_array_equal(dataset.with_format("numpy")[order]["n"], order * 3)


def test_row_numbers_pass_32_bits():
    chunk = pa.array(np.arange(1_000_003))
    dataset = ss.from_arrow(pa.table({"n": pa.chunked_array([chunk] * 100_000)}))
    order = [0, 2**32, 99_999_999_999, -1]
    assert dataset[order]["n"] == [row % 1_000_003 for row in order]


def test_a_parquet_take_past_two_gibibytes_does_not_overflow():
    blob = random.Random(0).randbytes(1 << 20)
    pq.write_table(pa.table({"x": [[blob], [b""]]}), "a.parquet")
    column = ss.open("a.parquet").take([0] * 2100)["x"]
    assert (len(column), column[2099].as_py()) == (2100, [blob])


def test_70000_shards_need_few_descriptors_and_maps():
    for number in range(2):
        write_ipc(pa.table({"n": [number]}), f"real{number}.arrow")
    os.mkdir("in")
    for number in range(70_000):
        os.link(f"real{number % 2}.arrow", f"in/{number:05}.arrow")
    program = "import shardsmith as ss; assert ss.open('in')[::-1]['n'] == [1, 0] * 35_000"
    subprocess.run(
        [sys.executable, "-c", program],
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )


def test_a_pickle_is_small_and_keeps_its_version():
    ss.pack_table(LARGE, "out", shard_rows=500, no_sync=True)
    pq.write_table(LARGE, "a.parquet")
    parts = [ss.open("out", columns=["n"]), ss.open("*.parquet", columns=["n"])]
    saved = pickle.dumps(ss.concat(parts).with_format("numpy"))
    assert len(saved) < 1000
    ss.pack_table([{"n": -1}], "out", append=True, input_name="more")
    os.chdir("out")
    again = pickle.loads(saved)
    assert (len(again), again[[59_999, 60_001]]["n"].tolist()) == (120_000, [59_999, 1])
    pq.write_table(LARGE[:5], "../a.parquet")
    with pytest.raises(ss.DataError, match="has changed"):
        pickle.loads(saved)


def test_parquet_is_read_on_all_cores_after_fork():
    pq.write_table(LARGE, "a.parquet", data_page_size=50_000)
    dataset = ss.open("a.parquet")

    def check():
        assert dataset.take(range(0, 60_000, 2)).equals(LARGE[::2])

    check()
    assert exit_code_of_fork(check) == 0


def test_info_says_when_a_file_is_slow_and_what_fixes_it():
    pq.write_table(LARGE, "a.parquet")
    assert "a.parquet is slow to read at random" in run("info", "a.parquet").stdout
    assert "pack table" in run("info", write_ipc(LARGE, "a.arrow", compression="zstd")).stdout
    ss.pack_table("a.parquet", "out", format="parquet")
    assert "slow" not in run("info", "out/train").stdout


@pytest.mark.parametrize(
    "save",
    [
        lambda table: pq.write_table(
            table, "whole", compression="none", write_statistics=False, store_schema=False
        ),
        lambda table: pq.write_table(
            table,
            "whole",
            data_page_version="2.0",
            use_dictionary=False,
            write_page_index=True,
            store_schema=False,
        ),
        lambda table: write_ipc(table, "whole", pa.ipc.new_stream),
    ],
)
def test_a_damaged_file_raises_by_name_or_returns_but_never_crashes(save):
    save(LARGE[:14].append_column("kind", pa.array(["a", "b"] * 7).dictionary_encode()))
    whole = Path("whole").read_bytes()
    messages = []
    for at in range(len(whole)):
        for contents in (
            whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :],
            whole[: at - at % 8 + 3],
        ):
            Path("bad").unlink(missing_ok=True)
            write("bad", contents)
            try:
                dataset = ss.open("bad")
                dataset.take(range(min(len(dataset), 14) - 1, -1, -2))
            except ss.DataError as error:
                messages.append(str(error))
    assert len(messages) > len(whole) // 2
    assert all(message.startswith("bad") for message in messages)
