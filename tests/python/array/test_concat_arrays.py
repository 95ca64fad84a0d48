"""Arrays joined along an axis, against NumPy."""

import os
import pickle

import numpy as np
import pytest
import shardsmith as ss
import xarray as xr
from netcdf_files import netCDF4
from random_arrays import random_key


def held(values, **options):
    return ss.open_array(ss.write_array(None, values, **options))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("decode", [False, True])
def test_any_key_gives_what_numpy_does(axis, decode):
    rng = np.random.default_rng(1)
    values = rng.integers(-99, 99, (11, 12, 13), "i2")
    pieces = np.split(values, [3, 3, 4, 9], axis)
    attrs = {"scale_factor": 0.5}
    parts = [held(piece, attrs=attrs, chunks=(2, 3, 4)) for piece in pieces[:3]]
    parts += [held(piece, name="a", attrs=attrs) for piece in pieces[3:]]
    joined = ss.concat_arrays([ss.concat_arrays(parts[:2], axis), *parts[2:]], axis, decode=decode)
    expected = values * 0.5 if decode else values
    assert (joined.shape, joined.dtype) == (expected.shape, expected.dtype)
    for _ in range(300):
        key = random_key(rng, values.shape)
        np.testing.assert_array_equal(joined[key], expected[key], strict=True)
        np.testing.assert_array_equal(joined.decoded()[key], values[key] * 0.5, strict=True)


def write_year(year, steps, written=None, **attrs):
    with netCDF4.Dataset(f"{year}.nc", "w") as file:
        file.createDimension("x", 2)
        file.createDimension("time", None)
        file.createVariable("time", "i4", ("time",))[:] = np.arange(steps)
        variable = file.createVariable("t2m", "i2", ("x", "time"), fill_value=-1)
        variable[:, : written or steps] = np.arange(written or steps) + year
        variable.setncatts({"units": "K", "year": year, **attrs})
    return f"{year}.nc"


def test_years_with_their_own_scales_join_once_decoded():
    paths = [write_year(2020, 4, scale_factor=0.5), write_year(2021, 3, scale_factor=0.25)]
    with pytest.raises(ss.UsageError, match=r"2020.nc:/t2m.*2021.nc.*0.5 and 0.25.*decode=True"):
        ss.concat_arrays(paths, "time", name="t2m")
    joined = ss.concat_arrays(paths, "time", name="t2m", decode=True)
    expected = xr.concat([xr.load_dataset(path)["t2m"] for path in paths], "time")
    ss.write_array("all.b2nd", joined)
    for copy in (joined, pickle.loads(pickle.dumps(joined)), ss.open_array("all.b2nd")):
        np.testing.assert_array_equal(copy[...], expected.values, strict=True)
        assert (copy.dims, copy.attrs) == (("x", "time"), {"units": "K"})
    info = joined.info()
    assert (info["format"], info["name"]) == ("concat", "/t2m")
    assert info["path"].endswith("2020.nc (and 1 more)")
    assert "2020.nc:t2m" in repr(joined)


def test_a_packed_year_joins_one_of_floats_once_decoded():
    parts = [held(np.int16([1, 2]), attrs={"scale_factor": 0.1}), held(np.float32([0.3]))]
    expected = np.concatenate([[0.1, 0.2], np.float32([0.3])])
    np.testing.assert_array_equal(ss.concat_arrays(parts, decode=True), expected, strict=True)


def test_marks_of_missing_values_must_be_exactly_equal():
    parts = [held(np.int32([1]), attrs={"_FillValue": np.int32(n - 2**31)}) for n in (0, 1)]
    with pytest.raises(ss.UsageError, match="_FillValue"):
        ss.concat_arrays(parts)


def test_the_unwritten_end_of_a_variable_stays_in_its_place():
    joined = ss.concat_arrays([write_year(1, 3, 1), write_year(7, 2, 1)], 1, name="t2m")
    assert joined[...].tolist() == [[1, -1, -1, 7, -1]] * 2


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.ones((2, 3)), {}, r"shape, \(2, 2\) and \(2, 3\)"),
        (np.ones(2), {}, "shape"),
        (np.ones((2, 2), "f4"), {}, "dtype, <f8 and <f4"),
        (np.ones((2, 2), ">f8"), {}, "dtype.*decode=True"),
        (np.ones((2, 2)), {"dims": ("x", "y")}, "their axes"),
        (np.ones((2, 2)), {"attrs": {"units": "C"}}, "units"),
        (np.ones((2, 2)), {"attrs": {"calendar": "noleap"}}, "calendar"),
        (np.ones((2, 2)), {"attrs": {"add_offset": 1}}, "add_offset"),
        (np.ones((2, 2)), {"attrs": {"_FillValue": 1}}, "_FillValue"),
    ],
)
def test_arrays_that_differ_are_refused(values, options, message):
    first = held(np.ones((2, 2)), dims=("y", "x"), attrs={"units": "K", "calendar": "standard"})
    alike = held(np.ones((2, 2)), attrs={"calendar": "Gregorian", "_FillValue": np.nan})
    assert ss.concat_arrays([alike, first], "x").dims == ("y", "x")
    with pytest.raises(ss.UsageError, match=f"arrays 0 and 2 .* differ in {message}"):
        ss.concat_arrays([first, alike, held(values, **options)])


def test_wrong_arguments_are_explained():
    named, plain = held(np.ones(2), dims=["time"]), held(np.ones(2))
    for arguments, message in [
        (([],), "no arrays"),
        (("*.nc",), "a list of arrays or paths"),
        (([np.ones(2)],), "neither a path nor an array"),
        (([named], "tme"), "Did you mean 'time'"),
        (([plain], "time"), "no names for its axes"),
        (([plain], 1), "no axis 1"),
        (([plain], 0.5), "a number or a name"),
    ]:
        with pytest.raises(ss.UsageError, match=message):
            ss.concat_arrays(*arguments)


def test_thousands_of_files_hold_no_descriptors():
    for step in range(2000):
        np.save(f"{step}.npy", [[step, -step]])
    before = len(os.listdir("/proc/self/fd"))
    joined = ss.concat_arrays(f"{step}.npy" for step in range(2000))
    assert len(os.listdir("/proc/self/fd")) <= before
    assert joined[:, 0].tolist() == list(range(2000))
    assert joined[[1999, 3], 1].tolist() == [-1999, -3]
