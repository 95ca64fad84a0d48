"""Random and public tables, and comparing what is read with what pyarrow has."""

import decimal
import random

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st

LEAVES = {
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.int8(): lambda rng: rng.randint(-128, 127),
    pa.uint16(): lambda rng: rng.randrange(2**16),
    pa.uint32(): lambda rng: rng.randrange(2**32),
    pa.int64(): lambda rng: rng.randrange(-5, 5),
    pa.float32(): lambda rng: rng.randrange(99) / 4,
    pa.float64(): lambda rng: rng.random(),
    pa.string(): lambda rng: "é" * rng.randrange(20),
    pa.large_binary(): lambda rng: rng.randbytes(rng.randrange(5)),
    pa.binary(3): lambda rng: rng.randbytes(3),
    pa.decimal128(7, 2): lambda rng: decimal.Decimal(rng.randint(-99_999, 99_999)) / 100,
    pa.date32(): lambda rng: rng.randrange(20_000),
    pa.timestamp("us", "UTC"): lambda rng: rng.randrange(2**50),
    pa.null(): lambda rng: None,
}

types = st.recursive(
    st.sampled_from(list(LEAVES)),
    lambda inner: (
        inner.map(pa.list_)
        | inner.map(pa.large_list)
        | inner.map(lambda values: pa.map_(pa.string(), values))
        | st.lists(inner, min_size=1, max_size=3).map(
            lambda kinds: pa.struct(zip("abc", kinds, strict=False))
        )
    ),
    max_leaves=4,
)


def value_of(kind, rng, nulls):
    if rng.random() < nulls:
        return None
    if pa.types.is_struct(kind):
        return {field.name: value_of(field.type, rng, nulls) for field in kind}
    if pa.types.is_map(kind):
        return [(str(i), value_of(kind.item_type, rng, nulls)) for i in range(rng.randrange(3))]
    if pa.types.is_nested(kind):
        return [value_of(kind.value_type, rng, nulls) for _ in range(rng.choice([0, 1, 2, 12]))]
    return LEAVES[kind](rng)


@st.composite
def tables(draw):
    rng = random.Random(draw(st.integers(0, 2**32)))
    rows, nulls = draw(st.integers(1, 40)), draw(st.sampled_from([0, 0.2, 0.9]))
    kinds = draw(st.lists(types, min_size=1, max_size=3))
    return pa.table(
        {
            f"c{i}": pa.array([value_of(kind, rng, nulls) for _ in range(rows)], kind)
            for i, kind in enumerate(kinds)
        }
    )


def assert_takes_equal(dataset, expected):
    """A shuffled take with repeats, and the whole."""
    assert len(dataset) == expected.num_rows
    assert dataset.schema.equals(expected.schema)
    order = random.Random(0).choices(range(len(dataset)), k=min(2 * len(dataset), 200))
    for taken, whole, theirs in zip(
        dataset.take(order).columns,
        dataset.take(slice(None)).columns,
        expected.columns,
        strict=True,
    ):
        taken.validate()
        assert taken.type == theirs.type
        assert comparable(taken) == comparable(theirs[row] for row in order)
        assert whole.equals(theirs) or comparable(whole) == comparable(theirs)


def comparable(column):
    """Equal for equal values in any layout, even NaNs and times that Python cannot hold."""

    def plain(scalar):
        if not scalar.is_valid:
            return None
        if isinstance(scalar, pa.StructScalar):
            return [plain(scalar[i]) for i in range(scalar.type.num_fields)]
        if isinstance(scalar, pa.ListScalar):
            return [plain(element) for element in scalar.values]
        value = getattr(scalar, "value", None)
        if isinstance(value, pa.Scalar):
            return plain(value)
        return repr(scalar.as_py() if value is None else value)

    return [plain(scalar) for scalar in column]


def public_tables(public_data):
    """Each public file, with what pyarrow reads from it."""
    paths = [p for p in (public_data / "tables").rglob("*.*") if p.is_file() and p.suffix != ".txt"]
    assert len(paths) > 200
    for path in sorted(paths):
        if path.name == "int96_from_spark.parquet":  # pyarrow misreads it; see test_int96.py.
            continue
        if path.suffix == ".parquet":
            yield path, pq.ParquetFile(path).read()
        else:
            opener = pa.ipc.open_stream if path.suffix == ".stream" else pa.ipc.open_file
            yield path, opener(path).read_all()
