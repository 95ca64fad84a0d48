"""Values that a conversion could change without a word."""

import datetime

import pandas as pd
import pyarrow as pa
import pytest
import shardsmith as ss
from support import rejects, rows


@pytest.mark.parametrize(
    ("declared", "fits", "changes"),
    [
        ("bool", 1, 7),
        ("date", datetime.datetime(2024, 5, 1), datetime.datetime(2024, 5, 1, 12)),
        ("float32", 0.1, 1e300),
        ("float16", float("inf"), 70_000.0),
    ],
)
def test_a_declared_type_rejects_what_it_would_change(declared, fits, changes):
    ss.pack_table(pa.table({"a=b": [fits, changes]}), "out", column_type=[f"a=b={declared}"])
    assert len(rows()) == 1
    assert [(reject["line"], reject["kind"]) for reject in rejects()] == [(2, "wrong type")]


@pytest.mark.parametrize("value", [b"b", [b"b", 1], {"c": bytearray(b"b")}])
def test_bytes_among_text_are_never_stored_as_their_repr(value):
    with pytest.raises(ss.DataError, match="bytes"):
        ss.pack_table([{"a": "a"}, {"a": value}], "out", column_type={"a": "string"})


def test_a_duration_keeps_its_nanoseconds():
    ss.pack_table([{"a": pd.Timedelta(1001, "ns")}], "out")
    assert ss.open("out").take([0])["a"][0].value == 1001
