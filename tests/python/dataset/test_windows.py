import itertools
import multiprocessing
import pickle
import re

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal
from trees import run_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def weather(years=(2020, 2021, 2022), steps=5):
    """Writes a packed file for each year, and gives what xarray makes of them all."""
    random = np.random.default_rng(0)
    land = random.integers(2, size=(4, 6), dtype="u1")
    for year in years:
        values = random.normal(280, 9, (steps, 4, 6))
        values[0, 0, 0] = np.nan
        xr.Dataset(
            {"t2m": (("time", "lat", "lon"), values), "land": (("lat", "lon"), land)}
        ).to_netcdf(
            f"{year}.nc",
            encoding={
                "t2m": {
                    "dtype": "i2",
                    "scale_factor": (year - 2019) / 200,
                    "add_offset": 280.0,
                    "_FillValue": -32767,
                }
            },
        )
    parts = [xr.load_dataset(f"{year}.nc") for year in years]
    return xr.concat(parts, "time", data_vars="minimal")


def forecast_windows(**options):
    years = [ss.open_array(f"{year}.nc", "t2m", decode=True) for year in (2020, 2021, 2022)]
    arrays = {"t2m": ss.concat_arrays(years), "land": ss.open_array("2020.nc", "land")}
    return ss.windows(arrays, **{"size": {"time": 3}} | options)


@pytest.mark.parametrize("size", [{"time": 3}, {0: 3}, 3, {-3: 3}])
def test_forecast_windows_cross_files_and_the_land_mask_comes_whole(size):
    expected = weather()
    rows = forecast_windows(size=size)
    assert (len(rows), rows.column_names) == (13, ["t2m", "land", "origin"])
    for i, row in enumerate(rows):
        assert row["origin"].tolist() == [i]
        assert_array_equal(row["t2m"], expected.t2m.isel(time=slice(i, i + 3)).values, strict=True)
        assert_array_equal(row["land"], expected.land.values, strict=True)


@settings(max_examples=60)
@given(st.data())
def test_windows_are_numpys_sliding_views(data):
    shape = data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=4))
    dtype = data.draw(st.sampled_from(["?", "u1", ">i2", "<u4", ">i8", "f2", ">f4", "f8", "M8[s]"]))
    values = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 99, shape).astype(dtype)
    axes = data.draw(st.lists(st.sampled_from(range(len(shape))), min_size=1, unique=True))
    size = {axis: data.draw(st.integers(1, shape[axis])) for axis in axes}
    stride = {axis: data.draw(st.integers(1, 4)) for axis in axes}
    stored = ss.open_array(ss.write_array(None, values, chunks=[2] * len(shape)))
    rows = ss.windows(stored, size, stride, remainder="drop")

    views = sliding_window_view(values, [size.get(axis, n) for axis, n in enumerate(shape)])
    origins = list(itertools.product(*(range(0, views.shape[a], stride[a]) for a in axes)))
    places = [dict(zip(axes, origin, strict=True)) for origin in origins]
    expected = np.stack([views[tuple(p.get(a, 0) for a in range(len(shape)))] for p in places])
    assert len(rows) == len(origins)
    some = data.draw(st.lists(st.integers(0, len(rows) - 1), min_size=1, max_size=6))
    for key in (slice(None), some):
        batch = rows[key]
        assert_array_equal(batch["array"], expected[key])
        assert batch["array"].dtype == values.dtype.newbyteorder("=")
        assert_array_equal(batch["origin"], np.array(origins)[key])
    rows.to_arrow().validate(full=True)


def test_without_a_size_each_sample_of_an_hdf5_dataset_is_a_row():
    images = np.random.default_rng(1).integers(256, size=(50, 8, 8), dtype="u1")
    with h5py.File("all.h5", "w") as file:
        file.create_dataset("x", data=images, chunks=(16, 8, 8), compression="gzip")
        file["y"] = np.arange(50) % 10
        file["name"] = np.array([b"%03d" % i for i in range(50)])
    rows = ss.windows({name: ss.open_array("all.h5", name) for name in ("x", "y", "name")})
    assert (len(rows), rows[13]["y"], rows[13]["name"]) == (50, 3, b"013")
    assert_array_equal(rows[13]["x"], images[13], strict=True)
    assert_array_equal(rows.filter(pc.field("y") == 7)[:]["x"], images[7::10])
    assert_array_equal(rows[:]["x"], images)


def test_overlapping_tiles_are_stitched_into_the_whole_array():
    values = np.random.default_rng(2).random((2, 21, 30), "f4")
    tiles = ss.windows({"x": values}, size=(8, 8), stride=6, remainder="overlap")
    assert sorted(set(tiles["origin"][:, 0])) == [0, 6, 12, 13]
    with ss.create_array("out.b2nd", values.shape, "f4") as out:
        for batch in ss.Loader(tiles, 5):
            for (y, x), tile in zip(batch["origin"], batch["x"], strict=True):
                out[:, y : y + 8, x : x + 8] = 2 * tile
    assert_array_equal(ss.open_array("out.b2nd")[...], 2 * values)


def test_an_end_that_no_window_covers_gets_a_warning():
    with pytest.warns(UserWarning, match="last 1 place of axis 0.*overlap"):
        assert len(ss.windows(np.arange(9), 4, 2)) == 3


def test_views_of_windows_pickle_and_pack():
    expected = sliding_window_view(weather().t2m.values, (3, 4, 6))[:, 0, 0]
    rows = forecast_windows()
    parts = rows.train_test_split(3, shuffle=False)
    view = ss.concat([parts["test"], parts["train"].shuffle(1)]).rename_columns({"t2m": "x"})
    view = view.map(lambda batch: {"at": batch["origin"][:, 0]}, "origin").sort("at")
    assert_array_equal(view[:]["x"], expected)
    copy = pickle.loads(pickle.dumps(ss.mix([rows.select([4]), rows.shard(2, 1)])))
    assert_array_equal(copy[:]["t2m"], expected[copy["origin"][:, 0]])
    for format in ("arrow", "parquet"):
        ss.pack_table(rows, format, format=format)
        assert_array_equal(ss.open(format).with_format("numpy")[:]["t2m"], expected)
    assert_array_equal(np.array(pa.table(rows)["t2m"].to_pylist()), expected)
    assert repr(rows).endswith(": t2m: double[3, 4, 6], land: uint8[4, 6], origin: int64[1]>")


def first_row_of(rows):
    return rows[0]["t2m"]


def test_windows_are_read_in_other_processes():
    expected = weather().t2m.values[:3]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_array_equal(pool.apply(first_row_of, [forecast_windows()]), expected)


def test_a_loader_gives_each_window_once_and_its_state_knows_the_values():
    expected = weather().t2m.values
    loader = ss.Loader(forecast_windows(), 4, seed=3)
    batches = list(loader)
    starts = np.concatenate([batch["origin"][:, 0] for batch in batches])
    assert sorted(starts) == list(range(13)) != list(starts)
    found = np.concatenate([batch["t2m"] for batch in batches])
    assert_array_equal(found, [expected[i : i + 3] for i in starts])

    loader.seek(2)
    again = ss.Loader(forecast_windows(), 4, seed=3)
    again.load_state_dict(loader.state_dict())
    assert_array_equal(next(iter(again))["t2m"], batches[2]["t2m"])
    state = ss.Loader(ss.windows(np.zeros(9), 3), 4).state_dict()
    for other in (ss.windows(np.ones(9), 3), ss.windows(np.zeros(9), 2)):
        with pytest.raises(ss.UsageError, match="other data"):
            ss.Loader(other, 4).load_state_dict(state)


def test_a_pool_shuffles_windows_too():
    batches = ss.Loader(ss.windows(np.arange(500), 2), 50, pool="1MB")
    found = np.concatenate([batch["array"] for batch in batches])
    assert sorted(found.tolist()) == [[i, i + 1] for i in range(499)]


def test_other_libraries_arrays_are_read_lazily_and_outlive_their_names():
    expected = weather()
    with xr.open_dataset("2020.nc") as lazy:
        stream = pa.RecordBatchReader.from_stream(ss.windows(lazy, {"time": 2}))
        batch = next(iter(ss.Loader(ss.windows(lazy, {"time": 2}), 4, shuffle=False)))
        assert_array_equal(batch["t2m"][3], expected.t2m.values[3:5])
        assert stream.read_all()["land"][1].as_py() == expected.land.values.tolist()
    stream = pa.RecordBatchReader.from_stream(ss.windows(np.arange(1_000_000), 1000, 1000))
    assert stream.read_all()["array"][-1][-1].as_py() == 999_999


def test_nothing_is_read_until_a_row_is():
    huge = np.broadcast_to(np.arange(1000, dtype="u2"), (10**12, 1000))
    rows = ss.windows(huge, {0: 2, 1: 4}).shuffle()
    assert len(rows) == (10**12 - 1) * 997
    row = rows[-1]
    assert row["array"].tolist() == [list(range(row["origin"][1], row["origin"][1] + 4))] * 2


def test_packed_arrays_give_their_windows_in_turn_with_their_other_columns():
    volumes = [np.arange(n * 6, dtype="f4").reshape(n, 6) + n for n in (4, 1, 3)]
    ss.pack_arrays([{"id": str(i), "array": v} for i, v in enumerate(volumes)], "out")
    with pytest.warns(UserWarning, match="1 of 3 rows are shorter than 2 on axis 0"):
        rows = ss.windows(ss.open("out"), {0: 2})
    assert rows["id"].tolist() == ["0", "0", "0", "2", "2"]
    for row in pickle.loads(pickle.dumps(rows)):
        [at] = row["origin"]
        assert_array_equal(row["array"], volumes[int(row["id"])][at : at + 2])
    with pytest.raises(ss.DataError, match=r"row 1 of .*\(1, 2\) and \(4, 2\)"):
        ss.windows(ss.open("out"), {1: 2})


def test_the_steps_of_simulations_make_windows():
    ss.pack_cgns([run_of(0), run_of(1)], "out")
    whole = ss.open("out")
    times = whole[0]["sample"].times
    rows = ss.windows(whole, {"time": 2})
    places = [(i, at) for i in range(2) for at in range(len(times) - 1)]
    assert [(int(row["id"]), row["origin"][0]) for row in rows] == places
    path = next(path for path in whole[0]["sample"].paths if "Solution" in path or "Field" in path)
    batch = next(iter(ss.Loader(rows, 99, shuffle=False, fields=[path])))
    for (i, at), row, values in zip(places, rows, batch[path], strict=True):
        assert row["sample"].times == times[at : at + 2]
        assert_array_equal(values, whole[i]["sample"].field(path, times=slice(at, at + 2)))
    ss.pack_cgns(rows.remove_columns("id"), "again")
    assert ss.open("again")[-1]["sample"].times == times[-2:]
    with pytest.raises(ss.UsageError, match="'time', not 'x'"):
        ss.windows(whole, {"x": 2})


def named(shape, dims):
    return xr.DataArray(np.zeros(shape), dims=dims.split())


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        (named((4, 2), "time x"), {"size": {"tiem": 2}}, "Did you mean 'time'"),
        (np.zeros(4), {"size": {"time": 2}}, "no names, so give numbers"),
        (np.zeros(4), {"size": {1: 2}}, "no array has an axis 1"),
        (np.zeros(4), {"size": 5}, "a window of 5 does not fit axis 0, whose length is 4"),
        (np.zeros(4), {"size": 0}, "must be positive"),
        (np.zeros(4), {"size": 2, "stride": 0}, "must be positive"),
        (np.zeros(4), {"size": 2.5}, "whole numbers"),
        (np.zeros(4), {"size": {0: 2}, "stride": {1: 2}}, "for the same axes"),
        (np.zeros(4), {"stride": 2}, "stride needs a size"),
        (np.zeros(4), {"size": {0: 2, -1: 2}}, "given twice"),
        (np.zeros(4), {"size": 2, "remainder": "pad"}, "'drop' or 'overlap'"),
        (np.zeros(4, complex), {"size": 2}, "a column cannot hold"),
        ({}, {"size": 2}, "at least one array"),
        ({"origin": np.zeros(4)}, {"size": 2}, "rename"),
        ({"a": np.zeros((4, 3)), "b": np.zeros(3)}, {"size": 2}, "(4, 3) and 'b' has (3,)"),
        ({"a": named(4, "time"), "b": named(5, "time")}, {"size": {"time": 2}}, "axis 'time'"),
        (ss.from_arrow(pa.table({"a": [1]})), {"size": 1}, "a column of arrays or samples"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(arrays, options, message):
    with pytest.raises(ss.UsageError, match=re.escape(message)):
        ss.windows(arrays, **options)


def test_an_axis_without_a_name_and_a_scale_that_is_not_applied_get_warnings():
    with pytest.warns(UserWarning, match="the axes of 'y' have no names"):
        ss.windows({"x": named((4, 2), "time x"), "y": np.zeros(4)}, {"time": 2})
    weather()
    with pytest.warns(UserWarning, match="'array' has a scale_factor.*decode=True"):
        ss.windows(ss.open_array("2020.nc", "t2m"), 2)


@settings(max_examples=40)
@given(st.data())
def test_neighbours_that_are_read_as_one_keep_their_own_values(data):
    shape = data.draw(st.lists(st.integers(2, 7), min_size=1, max_size=3))
    values = np.arange(np.prod(shape)).reshape(shape).astype(">i2")
    size = [data.draw(st.integers(1, n)) for n in shape]
    stride = data.draw(st.integers(1, 3))
    stored = ss.open_array(ss.write_array(None, values, chunks=[3] * len(shape)))
    rows = ss.windows(stored, size, stride, remainder="drop")
    order = data.draw(st.sampled_from([{"shuffle": False}, {"block": 2}, {"block": 5}]))
    halved = {"array": {"mean": 0, "deviation": 2}}
    views, seen = sliding_window_view(values, size), set()
    for batch in ss.Loader(rows, 7, normalize=halved, **order):
        assert_array_equal(2 * batch["array"], views[tuple(batch["origin"].T)])
        seen |= set(map(tuple, batch["origin"]))
    assert len(seen) == len(rows)


@pytest.mark.parametrize("normalize", [None, {"array": {"mean": 0, "deviation": 1}}])
def test_a_step_is_read_once_for_a_batch_of_neighbours(normalize):
    class Counting:
        shape, dtype, items = (40, 5), np.dtype("f4"), 0

        def __getitem__(self, key):
            part = np.ones(self.shape, self.dtype)[key]
            self.items += part.size
            return part

    source = Counting()
    loader = ss.Loader(ss.windows(source, 9), 32, shuffle=False, normalize=normalize)
    source.items = 0
    [batch] = loader
    assert batch["array"].shape == (32, 9, 5)
    assert source.items < 2 * 40 * 5
