"""Classic NetCDF, against netCDF4 and SciPy."""

from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss
from netcdf_files import netCDF4
from random_arrays import assert_reads_as, choose
from scipy.io import netcdf_file

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def write_random(rng, path, format, longest=6):
    types = "i1 S1 i2 i4 f4 f8" + (" u1 u2 u4 i8 u8" if format == FORMATS[2] else "")
    with netCDF4.Dataset(path, "w", format=format) as file:
        lengths = {"time": int(rng.integers(5))}
        file.createDimension("time", None)
        for name in ("y", "x", "höhe"):
            lengths[name] = len(file.createDimension(name, rng.integers(1, longest)))
        for name in rng.permutation(["a", "bb", "x", "größe", "eeee"])[: rng.integers(1, 6)]:
            dims = ["time"][: rng.integers(2)] + list(
                rng.choice(["y", "x", "höhe"], rng.integers(3))
            )
            variable = file.createVariable(name, choose(rng, types.split()), dims)
            numbers = rng.integers(1, 99, rng.integers(1, 4)).astype(
                choose(rng, ["i1", "i2", "f8"])
            )
            variable.setncatts({"units": "°C", "empty": "", "numbers": numbers})
            values = rng.integers(1, 99, [lengths[dim] for dim in dims])
            variable[...] = values.astype(variable.dtype)


def assert_as_netcdf4(path, rng, source=None):
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        for name, variable in file.variables.items():
            array = ss.open_array(source or path, name)
            assert_reads_as(array, np.asarray(variable[...], variable.dtype.newbyteorder(">")), rng)
            assert array.dims == (variable.dimensions or None)
            assert array.attrs.keys() == set(variable.ncattrs())
            for key, value in array.attrs.items():
                np.testing.assert_array_equal(value, variable.getncattr(key), strict=True)


@pytest.mark.parametrize("format", FORMATS)
def test_random_files_read_as_in_netcdf4(format):
    rng = np.random.default_rng(0)
    for number in range(40):
        write_random(rng, f"{number}.nc", format)
        assert_as_netcdf4(f"{number}.nc", rng)


def write_with_scipy(path, names, version=1):
    values = np.arange(15, dtype=">i2").reshape(5, 3)
    with netcdf_file(path, "w", version=version) as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        for name in names:
            file.createVariable(name, "h", ("time", "x"))[:] = values
    return values


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("names", ["a", "ab"])
def test_records_are_padded_unless_one_variable_has_them_and_need_not_be_counted(names, version):
    values = write_with_scipy("a.nc", names, version)
    contents = Path("a.nc").read_bytes()
    for source in (contents, contents[:4] + b"\xff" * 4 + contents[8:] + b"\0"):
        for name in names:
            assert_reads_as(ss.open_array(source, name), values, np.random.default_rng(0))


def test_a_file_that_is_cut_anywhere_is_refused():
    write_with_scipy("a.nc", "a")
    contents = Path("a.nc").read_bytes()
    end = contents.rindex(b"\0\x0e") + 2
    for length in range(4, end):
        with pytest.raises(ss.DataError, match="cut off"):
            ss.open_array(contents[:length])


def test_damaged_headers_are_refused_or_stay_within_the_file():
    rng = np.random.default_rng(3)
    write_random(rng, "a.nc", FORMATS[2])
    contents = Path("a.nc").read_bytes()
    with netCDF4.Dataset("a.nc") as file:
        name = next(iter(file.variables))
    refused = 0
    for at in range(4, len(contents)):
        try:
            array = ss.open_array(contents[:at] + b"\xf7" + contents[at + 1 :], name)
            assert array[...].nbytes <= len(contents)
        except (ss.DataError, ss.UsageError):
            refused += 1
    assert refused > 50


def test_wrong_names_are_explained():
    write_with_scipy("a.nc", ["t2m", "z"])
    with pytest.raises(ss.UsageError, match="several variables. Name one of '/t2m', '/z'"):
        ss.open_array("a.nc")
    with pytest.raises(ss.UsageError, match="no variable 't2n'. Did you mean '/t2m'"):
        ss.open_array("a.nc", "t2n")


def test_a_pack_has_a_row_for_each_variable():
    values = write_with_scipy("a.nc", ["z", "t2m"])
    ss.pack_arrays("a.nc", "out")
    rows = list(ss.open("out"))
    assert [row["id"] for row in rows] == ["a.nc:/t2m", "a.nc:/z"]
    assert rows[1]["array"].dims == ("time", "x")
    assert np.array_equal(rows[1]["array"], values)


def test_a_remote_file_gives_only_the_parts_that_are_read(store):
    rng = np.random.default_rng(0)
    Path("in").mkdir()
    with netCDF4.Dataset("in/a.nc", "w", format=FORMATS[1]) as file:
        file.history = "a long header " * 6000
        for name, length in {"time": None, "y": 301, "x": 333}.items():
            file.createDimension(name, length)
        file.createVariable("scalar", "f8")[...] = 3
        file.createVariable("fixed", "i2", ("y", "x"))[:] = rng.integers(99, size=(301, 333))
        file.createVariable("time", "i2", ("time",))[:] = np.arange(12)
        file.createVariable("t", "f4", ("time", "y", "x"))[:] = rng.random((12, 301, 333))
    store.upload(Path("in"), store.url + "/in")
    assert_as_netcdf4("in/a.nc", rng, store.url + "/in/a.nc")
    array = ss.open_array(store.url + "/in/a.nc", "t")
    store.reset()
    array[7, :10]
    assert store.sent < 40_000
