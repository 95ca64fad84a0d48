import datetime as dt
import decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
import support
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import packed, rejects, rows


def assert_same_array(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes()


dtypes = st.sampled_from(
    ["bool", "uint8", "int16", "int64", "uint64", "float16", "float32", "float64"]
)
shapes = arrays.array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=3)
columns = st.tuples(dtypes, shapes).flatmap(
    lambda chosen: st.lists(
        st.none()
        | arrays.arrays(
            chosen[0],
            st.just(chosen[1]) | shapes | st.integers(0, 3).map(lambda n: (n, *chosen[1][1:])),
        ),
        min_size=1,
        max_size=6,
    )
)


@given(columns, st.integers(1, 6))
def test_arrays_keep_their_dtype_and_shape(values, shard_rows):
    dataset = ss.open(packed(({"x": value} for value in values), shard_rows=shard_rows))
    as_numpy = dataset.with_format("numpy")
    batch = as_numpy[:]["x"]
    for i, value in enumerate(values):
        if value is None:
            assert dataset[i]["x"] is as_numpy[i]["x"] is batch[i] is None
        else:
            assert_same_array(as_numpy[i]["x"], value)
            assert_same_array(batch[i], value)
            assert repr(dataset[i]["x"]) == repr(value.tolist())


def test_tensors_of_one_shape_batch_into_one_writable_array():
    pictures = np.random.default_rng(0).integers(0, 256, (40, 3, 8, 5), np.uint8)
    out = packed(({"x": x, "y": np.float32(i)} for i, x in enumerate(pictures)), shard_rows=16)
    batch = ss.open(out).with_format("numpy")[[39, 0, 17, 17]]
    assert_same_array(batch["x"], pictures[[39, 0, 17, 17]])
    assert_same_array(batch["y"], np.float32([39, 0, 17, 17]))
    assert batch["x"].flags.writeable
    assert support.table(out)["x"][5].as_py() == pictures[5].tolist()


def test_strided_and_big_endian_arrays_keep_their_values():
    values = np.arange(12, dtype=">i4").reshape(3, 4).T[::-1]
    assert ss.open(packed([{"x": values}]))[0]["x"] == values.tolist()


def test_arrays_inside_lists_and_dicts_keep_their_shape():
    masks = [np.ones((0, 4, 5), np.uint8), np.ones((2, 3, 3), np.uint8)]
    out = packed([{"target": {"masks": mask}, "views": [mask, mask[:1]]} for mask in masks])
    for row, mask in zip(ss.open(out).with_format("numpy"), masks, strict=True):
        assert_same_array(row["target"]["masks"], mask)
        assert_same_array(row["views"][1], mask[:1])


def test_values_are_copied_when_yielded():
    def reusing():
        row = {"array": np.zeros(2), "list": [[0]], "bytes": bytearray(1)}
        for i in range(3):
            row["array"][:] = row["list"][0][0] = row["bytes"][0] = i
            yield row

    assert rows(packed(reusing())) == [
        {"array": [i, i], "list": [[i]], "bytes": bytes([i])} for i in range(3)
    ]


@pytest.mark.parametrize(
    "dtype", ["float32", "bfloat16", "float16", "int8", "bool", "float8_e4m3fn"]
)
@pytest.mark.parametrize("shapes", [[(2, 3)] * 3, [(2, 3), (1, 3), (4,)], [()] * 3])
@pytest.mark.parametrize("shard_rows", [1, 9])
def test_torch_tensors_keep_their_dtype_and_shape(dtype, shapes, shard_rows):
    torch = pytest.importorskip("torch")
    generator = torch.Generator().manual_seed(0)
    tensors = [
        (torch.randn(shape, generator=generator, requires_grad=True) * 9).to(getattr(torch, dtype))
        for shape in shapes
    ]
    dataset = ss.open(
        packed([{"x": x, "name": "a"} for x in tensors], shard_rows=shard_rows)
    ).with_format("torch")
    for found, row, expected in zip(dataset[:]["x"], dataset, tensors, strict=True):
        assert (
            (found.dtype, found.shape)
            == (row["x"].dtype, row["x"].shape)
            == (expected.dtype, expected.shape)
        )
        assert torch.equal(found.float(), expected.float())
    assert dataset[:]["name"] == ["a"] * 3


def test_python_scalars_come_back_equal():
    row = {
        "bytes": b"\0\xff",
        "date": dt.date(2024, 5, 1),
        "naive": dt.datetime(2024, 5, 1, 1, 2, 3, 4),
        "aware": dt.datetime(2024, 5, 1, tzinfo=dt.timezone(dt.timedelta(hours=2))),
        "span": dt.timedelta(seconds=1.5),
        "price": decimal.Decimal("1.50"),
        "huge": 2**64 - 1,
    }
    assert ss.open(packed([row | {"path": Path("a/b")}]))[0] == row | {"path": "a/b"}


@pytest.mark.parametrize("shard_rows", [1, 9])
@pytest.mark.parametrize(
    ("early", "late"),
    [
        (1, True),
        ("a", b"a"),
        (0.5, 2**53 + 1),
        (1, 2**64),
        ([1], ["a"]),
        (1, object()),
        (dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 5)),
        (dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, tzinfo=dt.UTC)),
        (np.ones(2), np.ones(2, complex)),
        (np.ones(2), np.array([2**60 + 1, 0])),
    ],
)
def test_values_that_share_no_type_stop_the_pack_at_their_row(early, late, shard_rows):
    with pytest.raises(ss.DataError, match=r"<rows>:[13]: column 'x'"):
        packed([{"x": early}, {"x": early}, {"x": late}], shard_rows=shard_rows)


def test_a_declared_type_settles_mixed_values():
    out = packed(
        [{"x": 1.0, "y": 5}, {"x": "a", "y": "6"}, {"x": [1], "y": None}],
        column_type={"x": "string", "y": "int8"},
    )
    assert support.table(out).equals(
        pa.table({"x": ["1.0", "a", "[1]"], "y": pa.array([5, 6, None], pa.int8())})
    )


def test_bad_rows_are_rejected():
    out = packed([{"x": "a"}, "not a dict", {"x": "\ud800"}, {"x": "b"}])
    assert rows(out) == [{"x": "a"}, {"x": "b"}]
    assert [reject["line"] for reject in rejects(out)] == [2, 3]


@pytest.mark.parametrize("inputs", [{"x": [1]}, 5, [1, 2]])
def test_what_cannot_be_packed_is_named(inputs):
    with pytest.raises(ss.UsageError, match="cannot pack a"):
        packed(inputs)
