"""Windows from tokens that `pack text` did not make."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from hypothesis import given
from hypothesis import strategies as st
from loaders import expected_windows, windows
from support import manifest, packed

INTEGERS = [pa.int8(), pa.uint8(), pa.int16(), pa.uint16(), pa.int32(), pa.uint32(), pa.int64()]


@given(
    lengths=st.lists(st.none() | st.integers(0, 40), min_size=1, max_size=60),
    element=st.sampled_from(INTEGERS),
    lists=st.sampled_from([pa.list_, pa.large_list]),
    options=st.fixed_dictionaries(
        {
            "compression": st.sampled_from(["none", "snappy", "zstd", "gzip", "lz4"]),
            "data_page_version": st.sampled_from(["1.0", "2.0"]),
            "use_dictionary": st.booleans(),
            "write_page_index": st.booleans(),
            "row_group_size": st.integers(1, 40),
            "data_page_size": st.sampled_from([1, 100, 10**6]),
            "write_batch_size": st.sampled_from([7, 1024]),
        }
    ),
    context=st.integers(1, 50),
)
def test_windows_are_the_same_however_parquet_was_written(
    lengths, element, lists, options, context
):
    limits = np.iinfo(element.to_pandas_dtype())
    random = np.random.default_rng(context)
    documents = [
        n if n is None else random.integers(limits.min, limits.max, n).tolist() for n in lengths
    ]
    Path("a.parquet").unlink(missing_ok=True)
    pq.write_table(
        pa.table({"tokens": pa.array(documents, lists(element))}), "a.parquet", **options
    )
    rows = ss.open("a.parquet")
    assert windows(rows, context, shuffle=False) == expected_windows(documents, context)
    back = rows.select(slice(None, None, -1))
    assert windows(back, context, shuffle=False) == expected_windows(documents[::-1], context)


@pytest.mark.parametrize("codec", ["snappy", "zstd", "gzip"])
@pytest.mark.parametrize("longest", [4, 3000])
def test_lengths_come_from_the_start_of_large_pages(codec, longest):
    random = np.random.default_rng(0)
    ends = np.r_[0, random.integers(0, longest, 1_200_000 // longest).cumsum()].astype(np.int32)
    values = random.integers(0, 2**20, ends[-1], np.int32)
    table = pa.table({"input_ids": pa.ListArray.from_arrays(ends, values)})
    options = {"compression": codec, "use_dictionary": False, "max_rows_per_page": 10**6}
    pq.write_table(table, "a.parquet", **options)
    [batch] = ss.Loader(ss.open("a.parquet"), 1, context=len(values) - 1, shuffle=False)
    assert np.array_equal(batch["labels"][0], values[1:])
    inner = np.unique(ends[(ends > 0) & (ends < len(values))])
    assert np.array_equal(np.flatnonzero(batch["document_boundaries"][0]), inner - 1)


def write_documents(length, count=30_000):
    pq.write_table(pa.table({"tokens": [[7] * length] * count}), "a.parquet", row_group_size=7000)


def steps():
    return len(ss.Loader(ss.open("a.parquet"), 1, context=1))


def test_values_are_not_read_to_count_them():
    values = np.random.default_rng(0).integers(0, 2**31, 200_000, np.int32)
    table = pa.table({"tokens": pa.ListArray.from_arrays(range(0, 200_001, 1000), values)})
    pq.write_table(table, "a.parquet", use_dictionary=False, write_page_checksum=True)
    with open("a.parquet", "r+b") as file:
        file.seek(400_000)
        file.write(b"\xff" * 100_000)
    loader = ss.Loader(ss.open("a.parquet"), 1, context=1, shuffle=False)
    assert len(loader) == 199_999
    with pytest.raises(ss.DataError, match="checksum"):
        next(iter(loader))


def test_lengths_are_kept_in_the_disk_cache_until_the_file_changes(monkeypatch):
    monkeypatch.setenv("SHARDSMITH_CACHE_DIR", "cache")
    write_documents(3)
    assert steps() == 89_999
    stamp = os.stat("a.parquet")
    with open("a.parquet", "r+b") as file:
        file.seek(pq.read_metadata("a.parquet").row_group(1).column(0).data_page_offset)
        file.write(b"\xff" * 30)
    os.utime("a.parquet", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert steps() == 89_999
    os.utime("a.parquet", (0, 0))
    with pytest.raises(ss.DataError, match="a.parquet"):
        steps()


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_pack_table_records_the_counts(format):
    documents = [[1, 2, 3], None, [], [4], [5, 6]] * 3
    folder = packed(pa.table({"input_ids": documents}), format=format, shard_rows=4)
    assert [shard["tokens"] for shard in manifest(folder)["shards"]] == [4, 5, 6, 3]
    assert ss.info(folder)["tokens"] == 18
    assert windows(ss.open(folder), 4, shuffle=False) == expected_windows(documents, 4)


def test_counts_of_another_column_or_of_only_some_shards_are_not_trusted():
    ss.pack_table([{"input_ids": [1, 2, 3, 4]}], "out")
    more = [{"tokens": [5, 6], "input_ids": [7, 8, 9]}]
    ss.pack_table(more, "out", append=True, input_name="more")
    assert windows(ss.open("out"), 1, shuffle=False) == expected_windows([[5, 6]], 1)
    found = windows(ss.open("out", columns=["input_ids"]), 1, shuffle=False)
    assert found == expected_windows([[1, 2, 3, 4], [7, 8, 9]], 1)

    folder = packed(pa.table({"tokens": [[1, 2], [3]]}), shard_rows=1)
    older = manifest(folder)
    del older["shards"][0]["tokens"]
    for path in Path(folder).rglob("manifest*.json"):
        path.write_text(json.dumps(older))
    assert ss.info(folder).get("tokens") is None
    assert windows(ss.open(folder), 1, shuffle=False) == expected_windows([[1, 2], [3]], 1)


def test_tokens_are_followed_through_views_of_every_kind():
    first = [list(range(n % 9)) for n in range(10_000)]
    keys = pa.table({"n": range(10_000)})
    rows = ss.open(packed(keys.append_column("tokens", pa.array(first)), format="parquet"))
    narrow = ss.from_arrow(pa.table({"tokens": pa.array([[9, 8]], pa.list_(pa.int8()))}))
    joined = ss.from_arrow(keys[5:9]).join(rows, on="n")
    view = ss.concat([rows.shuffle().select(range(5000)), narrow, ss.from_arrow(keys[:2]), joined])
    for each in (rows, view):
        assert windows(each, 64, shuffle=False) == expected_windows(each["tokens"], 64)


def test_pack_text_gives_a_large_row_group_the_whole_vocabulary_as_its_dictionary():
    class Numbers:
        vocab_size = 1000

        def encode(self, text):
            return [int(word) for word in text.split()]

    documents = np.random.default_rng(0).integers(500, 1000, (40, 100)).tolist()
    for count, has_all in [(40, True), (10, False)]:
        texts = [{"text": " ".join(map(str, ids))} for ids in documents[:count]]
        ss.pack_text(texts, f"{count}", tokenizer=Numbers(), split="train")
        [shard] = Path(f"{count}").rglob("*.parquet")
        assert (np.arange(1000, dtype="<u4").tobytes() in shard.read_bytes()) == has_all
        assert pq.read_table(shard)["tokens"].to_pylist() == documents[:count]
        found = windows(ss.open(f"{count}"), 33, shuffle=False)
        assert found == expected_windows(documents[:count], 33)
