"""NetCDF-4 files read as netCDF4 reads them, and not as the HDF5 that they are stored in."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import shardsmith as ss
from netcdf_files import netCDF4, variables_in
from random_arrays import assert_reads_as, choose
from support import run

TYPES = ["i1", "u1", "<i2", ">u2", ">i4", "<u4", "<i8", "<u8", "<f4", ">f4", "<f8", "S1"]


def fill_group(rng, group, outer, depth):
    """Variables and dimensions draw on the same few names."""
    lengths = dict(outer)
    for name in rng.permutation(list("abcd"))[: rng.integers(1, 4)]:
        # A name is not used again further in, where netCDF4 could take it for either dimension.
        if name not in lengths:
            lengths[name] = choose(rng, [None, None, 1, 3, 4])
            group.createDimension(name, lengths[name])
    made = []
    for name in rng.permutation(list("abcdef"))[: rng.integers(1, 6)]:
        axes = [str(axis) for axis in rng.permutation(list(lengths))[: rng.integers(4)]]
        dtype = np.dtype(choose(rng, TYPES))
        # Without filling, netCDF leaves a part that is stored and was not written undefined.
        fill = choose(rng, [None, None, False, np.array(7).astype(dtype)[()]])
        variable = group.createVariable(
            name,
            dtype,
            axes,
            fill_value=fill,
            zlib=bool(rng.integers(2)),
            endian={">": "big"}.get(dtype.byteorder, "native"),
            chunksizes=[min(lengths[axis] or 3, 3) for axis in axes] or None,
        )
        variable.units = "K"
        made.append((variable, [lengths[axis] or rng.integers(1, 8) for axis in axes], fill))
    for variable, shape, fill in made:
        if fill is False or rng.random() < 0.85:
            values = rng.integers(1, 10, shape).astype(variable.dtype)
            variable[tuple(slice(extent) for extent in shape) or ...] = values
    for name in ["g", "h"][: rng.integers(3) if depth < 2 else 0]:
        fill_group(rng, group.createGroup(name), lengths, depth + 1)


def values_of(variable):
    """netCDF misplaces fill values in a read that is short along an inner axis, so go by items."""
    variable.set_auto_maskandscale(False)
    values = np.empty(variable.shape, variable.dtype)
    if sum(dimension.isunlimited() for dimension in variable.get_dims()[1:]) == 0:
        values[...] = variable[...]
        return values
    for place in np.ndindex(variable.shape):
        values[place] = variable[place]
    return values


@pytest.mark.filterwarnings("ignore:the arrays of")
@pytest.mark.parametrize("seed", range(25))
def test_generated_files_agree_with_netcdf4(seed):
    rng = np.random.default_rng(seed)
    with netCDF4.Dataset("a.nc", "w") as file:
        fill_group(rng, file, {}, 0)
    with netCDF4.Dataset("a.nc") as file:
        expected = {name: (values_of(v), set(v.ncattrs())) for name, v in variables_in(file)}
    for name, (values, attributes) in expected.items():
        array = ss.open_array(choose(rng, ["a.nc", Path("a.nc").read_bytes()]), name)
        assert_reads_as(array, values, rng)
        assert set(array.attrs) == attributes
    listed = [json.loads(line) for line in run("info", "a.nc", "--json").stdout.splitlines()]
    assert sorted((one["name"], tuple(one["shape"])) for one in listed) == sorted(
        (name, values.shape) for name, (values, _) in expected.items()
    )
    ss.pack_arrays("a.nc", "out", no_sync=True)
    rows = list(ss.open("out"))
    assert len(rows) == len(expected)
    for row in rows:
        name = row["id"].partition(":")[2] or next(iter(expected))
        assert_reads_as(row["array"], expected[name][0], rng, keys=0)


def test_public_files_agree_with_netcdf4(public_data):
    paths = sorted(filter(h5py.is_hdf5, (public_data / "arrays/netcdf4").glob("*.nc")))
    assert paths
    for path in paths:
        with netCDF4.Dataset(path) as file:
            for name, variable in variables_in(file):
                if variable.dtype is not str:
                    np.testing.assert_array_equal(ss.open_array(path, name), values_of(variable))


def write_short_and_long(path, length=4):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        file.createVariable("short", "f4", ("time",), fill_value=-1)[:2] = 2
        file.createVariable("long", "f4", ("time",))[:length] = 1


def test_a_dimension_without_coordinates_is_refused_by_name():
    write_short_and_long("a.nc")
    with pytest.raises(ss.UsageError, match="'time' is a NetCDF dimension.*'/long'.*'/short'"):
        ss.open_array("a.nc", "time")


@pytest.mark.parametrize("lacking", ["_Netcdf4Coordinates", "DIMENSION_LIST"])
def test_dimensions_are_found_by_either_of_the_attributes_that_name_them(lacking):
    write_short_and_long("a.nc")
    with h5py.File("a.nc", "r+") as file:
        del file["short"].attrs[lacking], file["long"].attrs[lacking]
    assert ss.open_array("a.nc", "short")[:].tolist() == [2, 2, -1, -1]


def test_a_file_that_is_written_again_is_measured_again():
    for length, time in [(4, 1000), (5, 2000), (3, None), (6, None)]:
        write_short_and_long("a.nc", length)
        os.utime("a.nc", time and (time, time))
        assert [ss.open_array("a.nc", name).shape for name in ("long", "short")] == [(length,)] * 2


def test_hdf5_with_dimension_scales_keeps_its_own_shapes():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("time", data=np.arange(5), maxshape=(None,)).make_scale("time")
        file.create_dataset("short", data=[1, 2], maxshape=(None,)).dims[0].attach_scale(
            file["time"]
        )
    assert ss.open_array("a.h5", "short").shape == (2,)


@pytest.mark.parametrize("name", ["v", "x"])
def test_hdf5_that_is_written_from_a_variable_opens_in_netcdf4(name):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("t", 2)
        file.createDimension("x", 3)
        file.createVariable("v", "f4", ("t", "x")).units = "K"
        file.createVariable("x", "f4", ("x",)).units = "m"
    with h5py.File("a.nc") as file:
        for source in (ss.open_array("a.nc", name), file[name]):
            ss.write_array("out.h5", source, name)
            with netCDF4.Dataset("out.h5") as written:
                assert written[name].shape == source.shape
            with h5py.File("out.h5") as written:
                names = {"DIMENSION_LABELS", "_ARRAY_DIMENSIONS"}
                assert set(written[name].attrs) - names == {"units"}
