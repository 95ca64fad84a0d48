"""The names of axes, against netCDF4, h5py and xarray."""

import glob

import h5py
import numpy as np
import pytest
import shardsmith as ss
import xarray as xr
from netcdf_files import netCDF4, variables_in
from support import run


def test_netcdf4_variables_have_their_dimensions():
    with netCDF4.Dataset("a.nc", "w") as file:
        for name, length in {"time": None, "y": 2, "x": 3, "größe": 2}.items():
            file.createDimension(name, length)
        inner = file.createGroup("a/b")
        inner.createDimension("level", 2)
        for group, name, dims in [
            (file, "time", ("time",)),
            (file, "y", ("y", "x")),
            (file, "x", ("y",)),
            (file, "square", ("größe", "größe")),
            (file, "scalar", ()),
            (inner, "t", ("time", "level", "x")),
            (inner, "level", ("level", "y")),
        ]:
            group.createVariable(name, "f4", dims)
        expected = {name: variable.dimensions or None for name, variable in variables_in(file)}
    assert {name: ss.open_array("a.nc", name).dims for name in expected} == expected


def test_public_netcdf4_variables_have_their_dimensions(public_data):
    compared = 0
    for path in glob.glob(f"{public_data}/arrays/netcdf4/*.nc*"):
        with netCDF4.Dataset(path) as file:
            for name, variable in variables_in(file):
                is_named = not any(dim.startswith("phony_dim") for dim in variable.dimensions)
                if isinstance(variable.datatype, np.dtype) and is_named:
                    assert ss.open_array(path, name).dims == (variable.dimensions or None), path
                    compared += 1
    assert compared > 10


def test_hdf5_axes_are_named_by_labels_and_then_by_scales():
    with h5py.File("a.h5", "w") as file:
        file["plain"] = file["images/named"] = np.ones((2, 3, 4))
        file["axes/rows"] = np.arange(3)
        file["axes/frames"] = np.arange(2)
        named = file["images/named"]
        for axis, scale in enumerate([file["axes/frames"], file["axes/rows"]]):
            scale.make_scale()
            named.dims[axis].attach_scale(scale)
        named.dims[0].label = "time"
    assert ss.open_array("a.h5", "images/named").dims == ("time", "rows", "")
    assert ss.open_array("a.h5", "plain").dims is None


@pytest.mark.parametrize("path", ["a.b2nd", "a.h5", "a.zarr"])
def test_names_are_written_and_carry_over(path):
    given = xr.DataArray(np.ones((2, 3)), dims=("time", "x"), attrs={"units": "K"})
    ss.write_array(path, given)
    array = ss.open_array(path)
    assert (array.dims, array.attrs) == (("time", "x"), {"units": "K"})
    ss.write_array("more" + path, array, attrs={"note": "n"})
    assert ss.open_array("more" + path).dims == ("time", "x")
    ss.write_array("renamed" + path, array, dims=["t", None])
    assert ss.open_array("renamed" + path).dims == ("t", "")
    with ss.create_array("filled" + path, (2, 3), "u1", dims=("y", "x")) as out:
        out[0] = 1
    assert ss.open_array("filled" + path).info()["dims"] == ["y", "x"]
    ss.pack_arrays({"first": path}, "out")
    [row] = ss.open("out")
    assert (row["id"], row["array"].dims) == ("first", ("time", "x"))
    shown = run("info", path)
    assert "dims (time, x)" in shown.stdout


def test_h5py_sees_the_names_as_labels():
    ss.write_array("a.h5", np.ones((2, 3)), dims=("y", "x"))
    with h5py.File("a.h5") as file:
        assert [axis.label for axis in file["data"].dims] == ["y", "x"]


@pytest.mark.parametrize("dims", ["yx", ["x"], [0, 1], 2])
def test_names_that_do_not_fit_are_refused(dims):
    with pytest.raises(ss.UsageError, match="a name for each of the 2 axes"):
        ss.write_array("a.b2nd", np.ones((2, 3)), dims=dims)
    with pytest.raises(ss.UsageError, match="a name for each of the 2 axes"):
        ss.create_array("a.b2nd", (2, 3), "u1", dims=dims)


def test_a_patch_counts_the_last_axes():
    values = np.ones((2, 40, 40, 40), "f4")
    assert ss.write_array(None, values, patch=(8, 1, 8)) == ss.write_array(
        None, values, patch=(2, 8, 1, 8)
    )
    rows = [{"image": values, "mask": np.ones((40, 40, 40), "u1")}]
    assert ss.pack_arrays(rows, "out", array_column=["image", "mask"], patch=(8, 8, 8)).rows == 1
    with pytest.raises(ss.UsageError, match="more than the 4 axes"):
        ss.write_array(None, values, patch=(8,) * 5)
