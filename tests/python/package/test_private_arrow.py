"""The engine's Arrow beside pyarrow's. scripts/check-wheel runs this with several pyarrows."""

import datetime
import decimal
import gc
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shardsmith as ss
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write

PACKAGE = Path(ss.__file__).parent
NATIVE = [PACKAGE / "shardsmith", *sorted(PACKAGE.glob("*.so"))]


def output(*command):
    return subprocess.check_output(list(map(str, command)), text=True, stderr=subprocess.STDOUT)


@pytest.mark.parametrize("path", NATIVE, ids=lambda path: path.name.partition(".")[0])
def test_no_file_defines_or_needs_a_symbol_of_the_ordinary_arrow(path):
    names = [line.split()[0] for line in output("nm", "-DP", path).splitlines()]
    shared = [name for name in names if re.search("5arrow|7parquet", name)]
    assert [name for name in shared if "shardsmith" not in name] == []
    links = output("ldd", "-r", path)
    assert not re.search(r"lib(arrow|parquet)|not found|undefined symbol: (?!_?Py)", links)


BOTH = """
import os, signal, sys
signal.alarm(90)
first, scope, url = sys.argv[1:]
if scope == "global":
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
__import__(first)
import pyarrow as pa, pyarrow.fs, pyarrow.parquet as pq, shardsmith as ss

table = pa.table({"n": range(5000), "text": [str(n) for n in range(5000)]})
endpoint = os.environ["AWS_ENDPOINT_URL"]
files = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1")
pq.write_table(table, url[5:] + "/theirs.parquet", filesystem=files)

def use(name):
    ss.pack_table(url + "/theirs.parquet", f"{url}/{name}", format="parquet", split="train")
    assert ss.open(f"{url}/{name}").take([4999, 7]).equals(table.take([4999, 7]))
    assert ss.from_arrow(table).filter(pa.compute.field("n") == 7)[0] == {"n": 7, "text": "7"}

use("first")
assert pq.read_table(url[5:] + "/first/train", filesystem=files).equals(table)
if os.fork() == 0:
    use("child")
    os._exit(7)
assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
use("parent")
assert pq.read_table(url[5:] + "/child/train", filesystem=files).equals(table)
"""


@pytest.mark.parametrize("scope", ["local", "global"])
@pytest.mark.parametrize("first", ["pyarrow.parquet", "shardsmith._core"])
def test_both_use_s3_and_fork_in_either_order_of_import(store, first, scope):
    result = subprocess.run(
        [sys.executable, "-c", BOTH, first, scope, store.url], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_the_command_needs_no_pyarrow():
    write("none/pyarrow/__init__.py", "raise ImportError")
    start = [sys.executable, "-c", "from _shardsmith_command import main; main()"]
    arguments = ["pack", "table", write("a.csv", "n\n1\n"), "-o", "out", "--format", "parquet"]
    subprocess.run(start + arguments, env=os.environ | {"PYTHONPATH": "none"}, check=True)
    assert ss.open("out")[:] == {"n": [1]}


@pytest.mark.parametrize(
    ("url", "complaint"),
    [("gs://bucket/a", "Cannot open credentials file"), ("abfs://container/a", "account name")],
)
def test_the_libraries_for_other_stores_are_found(url, complaint):
    """Each gives up before it connects to anything."""
    variables = {
        "GOOGLE_APPLICATION_CREDENTIALS": "missing.json",
        "CLOUD_STORAGE_EMULATOR_ENDPOINT": "http://127.0.0.1:9",
        "GCE_METADATA_ROOT": "127.0.0.1:9",
    }
    program = [sys.executable, "-c", f"import shardsmith; shardsmith.open({url!r})"]
    result = subprocess.run(program, env=os.environ | variables, capture_output=True, text=True)
    assert re.search(f"StorageError.*{complaint}", result.stderr), result.stderr


def test_values_cross_both_ways_without_a_copy_and_outlive_their_source():
    values = pa.array([b"a" * 10**6, b"b" * 10**6])
    address = values[1].as_buffer().address
    taken = ss.from_arrow(pa.table({"bytes": values})).take([1, 0])["bytes"]
    assert taken[0].as_buffer().address == address
    del values
    gc.collect()
    pa.default_memory_pool().release_unused()
    assert taken.to_pylist() == [b"b" * 10**6, b"a" * 10**6]


def test_memory_is_freed_by_the_library_that_allocated_it():
    before = pa.total_allocated_bytes(), ss._core.allocated_bytes()
    rows = ss.from_arrow(pa.table({"n": pa.array(range(100_000))}))
    taken = rows.take(range(0, 100_000, 2))
    assert ss._core.allocated_bytes() - before[1] >= 400_000
    del rows, taken
    assert pa.total_allocated_bytes() <= before[0]
    assert ss._core.allocated_bytes() <= before[1]


EVERY_TYPE = {
    "nul\0in a name": pa.array([{"here\0too": 1}, None, {"here\0too": 3}]),
    "none": pa.nulls(3),
    "flag": pa.array([True, None, False]),
    "half": pa.array(np.float16([1, 2, 3])),
    "money": pa.array([decimal.Decimal("1.5")] * 3, pa.decimal32(4, 2)),
    "when": pa.array([datetime.datetime(2000, 1, 2)] * 3, pa.timestamp("ms", "Asia/Tokyo")),
    "view": pa.array(["a" * 40, None, "c"], pa.string_view()),
    "empty": pa.ListArray.from_arrays([0, 0, 0, 0], pa.array([], pa.string())),
    "map": pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int8(), keys_sorted=True)),
    "class": pa.DictionaryArray.from_arrays(
        pa.array([1, 0, 1], pa.int8()), ["x", "y"], ordered=True
    ),
    "id": pa.array([uuid.UUID(int=n).bytes for n in range(3)], pa.uuid()),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12).reshape(3, 2, 2)),
}


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=5))
def test_slices_and_repeated_chunks_of_every_type_come_back_the_same(pieces):
    whole = pa.table(EVERY_TYPE, metadata={"key\0": b"\xff"})
    table = pa.concat_tables([whole[:0], *(whole.slice(*piece) for piece in pieces)])
    rows = ss.from_arrow(table)
    assert rows.schema.equals(table.schema, check_metadata=True)
    assert rows.take(slice(None)).equals(table, check_metadata=True)
    assert list(rows) == table.to_pylist()


class Celsius(pa.ExtensionType):
    def __init__(self):
        super().__init__(pa.int16(), "tests.celsius")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls()

    def __arrow_ext_scalar_class__(self):
        return Degrees


class Degrees(pa.ExtensionScalar):
    def as_py(self, **options):
        return f"{self.value} °C"


@pytest.fixture
def _celsius():
    pa.register_extension_type(Celsius())
    yield
    pa.unregister_extension_type("tests.celsius")


@pytest.mark.usefixtures("_celsius")
@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_an_extension_type_of_python_gives_its_own_values(format):
    degrees = pa.array([20, -3], pa.int16()).cast(Celsius())
    table = pa.table({"now": degrees, "days": pa.ListArray.from_arrays([0, 2, 2], degrees)})
    ss.pack_table(table, "out", format=format)
    for rows in (ss.from_arrow(table), ss.open("out")):
        assert rows.schema.field("now").type == Celsius()
        assert rows[0] == {"now": "20 °C", "days": ["20 °C", "-3 °C"]}
        assert rows.with_format("numpy")[1]["now"] == "-3 °C"


def periods(frequency):
    return pd.DataFrame({"when": pd.period_range("2020-01-01", periods=3, freq=frequency)})


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_the_extension_types_of_pandas_survive_a_pack(format):
    frame = periods("M").assign(range=pd.interval_range(0, 3))
    ss.pack_table(frame, "out", format=format)
    ss.pack_table(frame, "out", append=True, input_name="again")
    back = ss.open("out").take(range(3, 6)).to_pandas()
    pd.testing.assert_frame_equal(back, frame)


@pytest.mark.parametrize("other", [periods("D"), pd.DataFrame({"when": [1, 2]})], ids=["D", "int"])
def test_an_extension_type_is_not_mixed_with_another_of_the_same_storage(other):
    with pytest.raises(ss.Error, match="pandas.period"):
        ss.concat([ss.from_arrow(periods("M")), ss.from_arrow(other)])
    with pytest.raises(ss.Error, match="pandas.period"):
        ss.pack_table([periods("M"), other], "out")


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_the_extension_types_of_datasets_survive_a_pack(format):
    import datasets

    values = np.arange(24, dtype=np.int32).reshape(4, 2, 3)
    features = datasets.Features({"grid": datasets.Array2D((2, 3), "int32")})
    given = datasets.Dataset.from_dict({"grid": values}, features)
    ss.pack_table(given, "out", format=format)
    rows = ss.open("out")
    assert rows.schema.field("grid").type == given.data.schema.field("grid").type
    assert rows[1]["grid"] == values[1].tolist()
    assert np.array_equal(rows.with_format("numpy")[[3, 0]]["grid"], values[[3, 0]])
    assert datasets.load_dataset("out", cache_dir="cache")["train"].features == features


def plain(value):
    """Nested lists, with the type and dtype of whatever is not a container."""
    if isinstance(value, dict):
        return {name: plain(member) for name, member in value.items()}
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [type(value), *map(plain, value)]
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tobytes(), value.flags.writeable
    return type(value), repr(value)


LEAVES = {
    pa.int8(): st.integers(-9, 9),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32),
    pa.bool_(): st.booleans(),
    pa.string(): st.text("aé", max_size=2),
    pa.timestamp("ms", "UTC"): st.integers(0, 9),
    pa.duration("ns"): st.integers(-9, 9),
}


def nested(inner):
    def wrappings(pair):
        kind, values = pair
        return st.sampled_from(
            [
                (pa.list_(kind), st.lists(values, max_size=2)),
                (pa.large_list(kind), st.lists(values, min_size=1, max_size=2)),
                (pa.list_(kind, 2), st.lists(values, min_size=2, max_size=2)),
                (pa.struct({"a": kind}), st.fixed_dictionaries({"a": values})),
                (kind, st.none() | values),
            ]
        )

    return inner.flatmap(wrappings)


@settings(max_examples=300)
@given(st.recursive(st.sampled_from(list(LEAVES.items())), nested, max_leaves=4), st.data())
def test_the_engine_makes_the_same_numpy_arrays_as_the_way_through_pyarrow(column, data):
    kind, values = column
    array = pa.array(data.draw(st.lists(values, min_size=2, max_size=5)), kind)
    batch = ss.from_arrow(pa.table({"a": array})).with_format("numpy")[1:]
    expected = ss._formats._NumPy().convert(array[1:], pa.field("a", kind))
    assert plain(batch["a"]) == plain(expected)
