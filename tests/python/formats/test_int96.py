"""INT96 timestamps, against DuckDB: pyarrow wraps those outside 1677 to 2262."""

from datetime import datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from random_arrays import choose

MICRO, NANO = pa.timestamp("us"), pa.timestamp("ns")
NEAR, FAR = datetime(2020, 2, 3, 4, 5, 6, 7), datetime(9999, 12, 31, 23, 59, 59, 999999)


def write_int96(path, columns, store_schema=False, **options):
    options |= {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    pq.write_table(pa.table(columns), path, **options)


def whole(path):
    return ss.open(path).with_format("arrow")[:]


@pytest.mark.parametrize("seed", range(8))
def test_far_dates_agree_with_duckdb_and_other_columns_keep_nanoseconds(seed):
    rng = np.random.default_rng(seed)
    count = choose(rng, [30, 9000]) if seed < 4 else 200

    def dates():
        values = [NEAR + timedelta(microseconds=int(n)) for n in rng.integers(10**15, size=count)]
        values = [None if rng.random() < 0.1 else value for value in values]
        values[rng.integers(count)] = choose(rng, [FAR, datetime(1, 1, 1), datetime(1600, 7, 1, 1)])
        return values

    fine = pa.array(rng.integers(-(2**63) + 1, 2**63, count), NANO)
    far = {
        "flat": pa.array(dates(), MICRO),
        "list": pa.array([[date] * (1 + i % 2) for i, date in enumerate(dates())], pa.list_(MICRO)),
        "map": pa.array([[("k", date)] for date in dates()], pa.map_(pa.string(), MICRO)),
    }
    both = pa.StructArray.from_arrays([far["flat"], fine], ["far", "fine"])
    write_int96(
        "a.parquet",
        {"fine": fine, **far, "both": both},
        store_schema=bool(seed % 2),
        row_group_size=choose(rng, [count, count // 3]),
        use_dictionary=bool(rng.integers(2)),
        data_page_version=choose(rng, ["1.0", "2.0"]),
        data_page_size=500,
    )
    expected = duckdb.sql("select flat, list, map from 'a.parquet'").to_arrow_table()
    ss.pack_table("a.parquet", "out", format=choose(rng, ["arrow", "parquet"]))
    for found in (whole("a.parquet"), whole("out")):
        assert found.select(list(far)).to_pydict() == expected.to_pydict()
        assert found["fine"].combine_chunks().equals(fine)
        assert found["both"].combine_chunks().equals(both)


@pytest.mark.parametrize("micros", [2**63 // 1000, 2**63 // 1000 + 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_unit_changes_just_where_nanoseconds_end(micros, sign):
    write_int96("a.parquet", {"t": pa.array([sign * micros], MICRO)})
    found = whole("a.parquet")["t"]
    assert found.type == (NANO if micros * 1000 < 2**63 else MICRO)
    assert found.cast(MICRO)[0].value == sign * micros


def test_far_dates_beside_nanoseconds_are_refused():
    write_int96(
        "a.parquet", {"t": pa.array([1, 86400 * 10**9], NANO), "n": [1, 2]}, compression=None
    )
    with open("a.parquet", "r+b") as file:
        file.seek(file.read().index((2440589).to_bytes(4, "little")))
        file.write((5373484).to_bytes(4, "little"))
    assert duckdb.sql("select max(year(t)) from 'a.parquet'").fetchone() == (9999,)
    for read in (whole, lambda path: ss.pack_table(path, "out")):
        with pytest.raises(ss.DataError, match="a.parquet.*both nanoseconds and dates"):
            read("a.parquet")
    assert ss.open("a.parquet", columns=["n"])[1] == {"n": 2}


def test_sparks_own_file_gives_its_published_values(public_data):
    path = public_data / "tables/parquet/int96_from_spark.parquet"
    # As parquet-testing lists them. The last is in the year 290000, which DuckDB misreads.
    expected = [1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000]
    ss.pack_table(path, "out")
    for found in (whole(path), whole("out")):
        assert found["a"].cast("int64").to_pylist() == [*expected, None, 9089380393200000000]


@pytest.mark.parametrize("dates", [(NEAR, FAR, NEAR), (FAR, NEAR, NEAR)])
@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_files_with_and_without_far_dates_go_together(dates, format, tmp_path):
    (tmp_path / "in").mkdir()
    expected = [{"n": n, "t": date, "all": [{"t": date}]} for n, date in enumerate(dates)]
    for i, row in enumerate(expected):
        write_int96(f"in/{i}.parquet", pa.Table.from_pylist([row]))
        ss.pack_table(f"in/{i}.parquet", "appended", format=format, append=i > 0)
    ss.pack_table("in", "out", format=format)
    for path in ("in", "out", "appended"):
        assert whole(path).to_pylist() == expected
    assert list(ss.concat([ss.open(f"in/{i}.parquet") for i in range(3)])) == expected


def test_another_files_far_dates_do_not_cost_nanoseconds_silently(tmp_path):
    (tmp_path / "in").mkdir()
    write_int96("in/a.parquet", {"t": pa.array([1], NANO)})
    write_int96("in/b.parquet", {"t": [FAR]})
    for read in (whole, lambda path: ss.pack_table(path, "out")):
        with pytest.raises(ss.DataError, match="would lose data"):
            read("in")
