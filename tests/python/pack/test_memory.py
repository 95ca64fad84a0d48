"""Memory and time follow the decoded bytes in flight, however few bytes the input has."""

import json
import random
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from support import jsonl_text, manifest, run, write, write_ipc

LARGE = ["a" * 100_000, "b" * 100_000]
# The large values come to 300 MB, after many small ones.
CHOICES = pa.array([2] * 20_000 + [0, 1] * 1500, pa.int32())
REPEATS = pa.DictionaryArray.from_arrays(CHOICES, [*LARGE, "c"])


def peak_megabytes(statement):
    """Of a new process: the most that both Arrows held, and how far resident memory rose."""
    program = f"""
import re, shardsmith as ss, pyarrow as pa
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1000
ss.set_threads(2)
before = peak()
{statement}
held = ss._core.most_allocated_bytes() + pa.default_memory_pool().max_memory()
print(held // 10**6, peak() - before)"""
    return [int(n) for n in subprocess.check_output([sys.executable, "-c", program]).split()]


def write_dictionary():
    pq.write_table(pa.table({"a": REPEATS}), "in", store_schema=False)


def write_dictionary_in_lists():
    lists = pa.ListArray.from_arrays(np.arange(len(REPEATS) + 1, dtype=np.int32), REPEATS)
    pq.write_table(pa.table({"a": lists}), "in", store_schema=False, write_page_index=True)


def write_prefixes():
    large = pa.array([LARGE[0]] * 100)
    table = pa.table({"a": pa.chunked_array([pa.array(["c"] * 20_000), *[large] * 30])})
    pq.write_table(table, "in", use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")


def write_arrow(column, compression=None):
    write_ipc(pa.table({"a": column}), "in", compression=compression)


def write_run_ends():
    write_arrow(pa.RunEndEncodedArray.from_arrays([20_000, 21_500, 23_000], ["c", *LARGE]))


def write_views():
    few = pa.array([*LARGE, "c"], pa.string_view())
    views = np.frombuffer(few.buffers()[1], "V16")[CHOICES.to_numpy()]
    buffers = [None, pa.py_buffer(views.tobytes()), *few.buffers()[2:]]
    write_arrow(pa.Array.from_buffers(few.type, len(views), buffers))


def write_compressed():
    large = pa.array(LARGE * 15)
    write_arrow(pa.chunked_array([pa.array(["c"] * 20_000), *[large] * 100]), "zstd")


PARQUET = [write_dictionary, write_dictionary_in_lists, write_prefixes]


@pytest.mark.parametrize("make", [*PARQUET, write_run_ends, write_views, write_compressed])
def test_a_small_file_of_repeats_is_packed_a_part_at_a_time(make):
    make()
    assert peak_megabytes("ss.pack_table('in', 'out', no_sync=True)")[0] < 200
    rows = ss.open("out")
    assert len(rows) == 23_000
    assert [len("".join(rows[i]["a"])) for i in (19_999, 20_000, -1)] == [1, 100_000, 100_000]


@pytest.mark.parametrize("make", [*PARQUET[:2], write_compressed])
@pytest.mark.parametrize(
    "view", ["rows", "ss.concat([rows.select(range(5, 23_000))]).select_columns('a')"]
)
def test_large_rows_after_small_ones_are_read_a_part_at_a_time(make, view):
    make()
    reading = f"ss.set_cache_size('30MB'); rows = ss.open('in')\nfor row in {view}: pass"
    assert peak_megabytes(reading)[0] < 120


def test_sparse_json_is_packed_a_part_at_a_time_under_one_schema():
    chooser = random.Random(0)
    rows = [{f"k{chooser.randrange(2000)}": i + 0.5 * (i > 15_000)} for i in range(16_000)]
    write("in.jsonl", jsonl_text(rows[:9000]) + "{\n" + jsonl_text(rows[9000:]))
    # As columns they are 256 MB.
    assert peak_megabytes("ss.pack_table('in.jsonl', 'out', no_sync=True)")[1] < 260
    assert len(manifest()["shards"]) == 1
    assert json.loads(run("info", "out", "--json").stdout)["rows"] == len(rows)
    packed = ss.open("out")
    for i in (0, 8999, 9000, 15_999):
        assert {key: value for key, value in packed[i].items() if value is not None} == rows[i]


def seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


@pytest.fixture
def small_cache():
    ss.set_cache_size("1MB")
    yield
    ss.set_cache_size(0)


@pytest.mark.usefixtures("small_cache")
def test_a_batch_larger_than_the_cache_is_decoded_once():
    write_arrow(np.arange(4_000_000), "zstd")
    rows = ss.open("in")
    first = seconds(lambda: rows[0])
    assert seconds(lambda: [rows[i] for i in range(50)]) < 5 * first
    with pytest.raises(ss.UsageError, match="negative"):
        ss.set_cache_size(-1)


def test_the_cache_keeps_to_its_size():
    write_arrow(pa.chunked_array([np.arange(125_000)] * 30), "zstd")
    rows, before = ss.open("in"), ss._core.allocated_bytes()
    rows.take(range(0, len(rows), 125_000))
    assert ss._core.allocated_bytes() - before > 29e6
    try:
        ss.set_cache_size(5_000_000)
        assert ss._core.allocated_bytes() - before < 6e6
    finally:
        ss.set_cache_size(0)


def test_iterating_does_not_decode_a_page_for_each_row():
    pq.write_table(pa.table({"a": [f"{i} {i * i}" for i in range(100_000)]}), "in")
    view = ss.open("in").select(range(90_000, 91_000))
    assert seconds(lambda: list(view)) < seconds(lambda: [view[i] for i in range(0, 1000, 4)])


@pytest.mark.parametrize("format", [None, "numpy", "arrow"])
def test_iterating_gives_what_indexing_does(format):
    table = pa.table({"n": range(300), "lists": [[i] * (i % 3) for i in range(300)]})
    pq.write_table(table.replace_schema_metadata({"a": "b"}), "in", row_group_size=70)
    rows = ss.open("in").with_format(format)
    for view in (rows, rows.shuffle(), rows.select([]), rows.select_columns([])):
        assert list(map(repr, view)) == [repr(view[i]) for i in range(len(view))]
