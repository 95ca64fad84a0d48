"""A few rows of a table in memory are converted where they lie; they must equal those of a read."""

import itertools
import random

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from random_tables import LEAVES, value_of


def random_column(rng, rows):
    kind = rng.choice([*LEAVES, pa.string(), pa.large_binary(), pa.int8()])
    nulls = rng.choice([0, 0.3])
    for _ in range(rng.choice([0, 0, 1, 2])):
        kind = rng.choice([pa.list_, pa.large_list])(kind)
    whole = pa.array([value_of(kind, rng, nulls) for _ in range(2 * rows + 6)], kind)
    if rng.random() < 0.3:
        missing = pa.array([rng.random() < nulls for _ in range(rows + 3)])
        whole = pa.FixedSizeListArray.from_arrays(whole, 2, mask=missing)
    cuts = sorted([3, rows + 3, *rng.choices(range(3, rows + 3), k=rng.choice([0, 2, 9]))])
    return pa.chunked_array([whole[a:b] for a, b in itertools.pairwise(cuts)])


@pytest.mark.parametrize("seed", range(60))
def test_rows_and_slices_equal_those_of_pyarrow_and_of_a_take(seed):
    rng, rows = random.Random(seed), 20
    table = pa.table({f"c{i}": random_column(rng, rows) for i in range(rng.randint(1, 3))})
    dataset, order, names = ss.from_arrow(table), rng.sample(range(rows), rows), table.column_names
    views = [
        (dataset, table),
        (dataset.select_columns(names[::-1]), table.select(names[::-1])),
        (dataset.select(order).select_columns(names[-1]), table.take(order).select(names[-1:])),
    ]
    for view, expected in views:
        assert repr([view[row] for row in range(-rows, rows)]) == repr(expected.to_pylist() * 2)
        for _ in range(20):
            start, stop = sorted(rng.choices(range(rows + 1), k=2))
            wanted = repr(expected[start:stop].to_pydict())
            assert repr(view[start:stop]) == repr(view[list(range(start, stop))]) == wanted


def test_large_values_come_back_whole():
    table = pa.table({"bytes": [b"a", b"b" * 3_000_000], "list": [list(range(200_000)), []]})
    dataset = ss.from_arrow(table)
    assert [dataset[0], dataset[1]] == table.to_pylist()
    assert dataset[:] == table.to_pydict()


@pytest.mark.parametrize("offsets", [[0, 900, 3], [0, -5, 3]])
@pytest.mark.parametrize("kind", [pa.string(), pa.list_(pa.int8())])
@pytest.mark.parametrize("key", [0, 1, slice(0, 2)])
def test_an_offset_outside_its_data_is_an_error(kind, offsets, key):
    buffers = [None, pa.py_buffer(np.int32(offsets))]
    if kind == pa.string():
        column = pa.Array.from_buffers(kind, 2, [*buffers, pa.py_buffer(b"abc")])
    else:
        column = pa.Array.from_buffers(kind, 2, buffers, children=[pa.array([1, 2, 3], pa.int8())])
    with pytest.raises(ss.DataError, match="offset"):
        ss.from_arrow(pa.table({"x": column}))[key]


def test_rows_are_found_among_many_chunks_of_any_length():
    rng = np.random.default_rng(0)
    lengths = rng.choice([0, 1, 2, 7, 300], 300_000, p=[0.3, 0.3, 0.2, 0.19, 0.01])
    kinds = {length: pa.array(np.arange(length) + 1000 * length) for length in (0, 1, 2, 7, 300)}
    column = pa.chunked_array([kinds[length] for length in lengths.tolist()])
    dataset, expected = ss.from_arrow(pa.table({"x": column})), column.to_numpy()
    rows = [*rng.integers(0, len(column), 20_000).tolist(), *range(-500, 500)]
    assert dataset[rows]["x"] == [dataset[row]["x"] for row in rows] == expected[rows].tolist()
