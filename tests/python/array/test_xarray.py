"""The xarray engine, against xarray's own, and xarray's objects in a pack."""

import glob
import pickle
import warnings

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import shardsmith as ss
import xarray as xr
import zarr
from netcdf_files import netCDF4

pytestmark = pytest.mark.filterwarnings("ignore:.*(Consolidated metadata|Zarr V3 specification)")


def weather(year=2020):
    rng = np.random.default_rng(year)
    t2m = rng.normal(280, 5, (6, 4, 5))
    t2m[1, 2] = np.nan
    dataset = xr.Dataset(
        {
            "t2m": (("time", "lat", "lon"), t2m, {"units": "K", "levels": [1.5, 2]}),
            "wind": (("lon", "time"), rng.random((5, 6), "f4")),
            "land": (("lat", "lon"), rng.random((4, 5)) < 0.5),
        },
        {
            "time": pd.date_range(f"{year}-01-01", periods=6, freq="6h"),
            "lat": np.linspace(-60, 60, 4),
            "height": 2.0,
            "code": ("lat", np.array([b"a", b"bcd", b"", b"ef"])),
        },
        {"title": "météo", "version": 3},
    )
    dataset["t2m"].encoding = {
        "dtype": "i2",
        "scale_factor": 0.01,
        "add_offset": 280.0 + year % 2,
        "_FillValue": -999,
    }
    return dataset


def write(kind, dataset, stem="a", **options):
    """Returns the path, and the engine of xarray's that reads it."""
    if kind.startswith("zarr"):
        dataset.to_zarr(f"{stem}.zarr", zarr_format=int(kind[-1]), mode="a", **options)
        return f"{stem}.zarr", "zarr"
    dataset.to_netcdf(f"{stem}.nc", format=kind, mode="a" if options else "w", **options)
    return f"{stem}.nc", "netcdf4"


def assert_identical(ours, theirs):
    xr.testing.assert_identical(ours, theirs)
    assert {k: v.dtype for k, v in ours.variables.items()} == {
        k: v.dtype for k, v in theirs.variables.items()
    }


KINDS = ["NETCDF3_64BIT", "NETCDF4", "zarr2", "zarr3"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_dataset_is_what_xarrays_own_engine_gives(kind):
    path, engine = write(kind, weather())
    for options in [{}, {"decode_times": False}, {"drop_variables": "wind"}, {"chunks": {}}]:
        ours = xr.open_dataset(path, engine="shardsmith", **options)
        with xr.open_dataset(path, engine=engine, **options) as theirs:
            assert ours.chunks == theirs.chunks
            assert_identical(pickle.loads(pickle.dumps(ours)).load(), theirs.load())
    ours = xr.open_dataset(path, engine="shardsmith", cache=False)
    points = xr.DataArray([3, 0, 3], dims="point")
    for key in [
        {"time": -1, "lon": [4, 0, 0]},
        {"time": [5, 1], "lat": [0, 2], "lon": slice(None, None, -2)},
        {"time": 0, "lat": 1, "lon": 2},
        {"lat": points, "lon": points},
        {"time": slice(0)},
    ]:
        assert_identical(ours.isel(key).load(), theirs.isel(key))
    ours.to_netcdf("copy.nc")
    xr.testing.assert_equal(xr.load_dataset("copy.nc"), theirs)


@pytest.mark.parametrize("kind", KINDS[1:3])
def test_groups_open_alone_and_as_a_tree(kind):
    write(kind, xr.Dataset(attrs={"level": "top"}))
    path, engine = write(kind, weather(), group="runs/first")
    with xr.open_dataset(path, engine=engine, group="runs/first") as theirs:
        assert_identical(xr.open_dataset(path, engine="shardsmith", group="/runs/first"), theirs)
    for group in (None, "runs"):
        with xr.open_datatree(path, engine=engine, group=group) as tree:
            xr.testing.assert_identical(
                xr.open_datatree(path, engine="shardsmith", group=group), tree
            )
    with pytest.raises(ss.UsageError, match="no group 'rusn'"):
        xr.open_dataset(path, engine="shardsmith", group="rusn")


def test_many_files_open_as_one():
    for year in (2020, 2021):
        write("NETCDF4", weather(year), str(year))
    options = {"data_vars": "all", "compat": "no_conflicts"}
    with xr.open_mfdataset("202?.nc", **options) as theirs:
        assert_identical(xr.open_mfdataset("202?.nc", engine="shardsmith", **options), theirs)


def test_values_are_read_only_when_they_are_used(monkeypatch):
    path, _ = write("NETCDF4", weather())
    sizes, read = [], ss.Array.read

    def counted(array, key):
        values = read(array, key)
        sizes.append(values.size if array.ndim == 3 else 0)
        return values

    monkeypatch.setattr(ss.Array, "__getitem__", counted)
    row = xr.open_dataset(path, engine="shardsmith")["t2m"].isel(time=2, lat=1)
    assert sum(sizes) == 0
    row.load()
    assert sum(sizes) == 5


def test_strings_are_read_and_other_variable_lengths_are_named():
    labels = {"expver": ("time", ["0001", "", "é", "5", "5", "5"]), "site": "Oslo"}
    path, _ = write("NETCDF4", weather().assign_coords(labels))
    assert_identical(xr.open_dataset(path, engine="shardsmith"), xr.load_dataset(path))
    with netCDF4.Dataset("ragged.nc", "w") as file:
        file.createVariable("ragged", file.createVLType("i4", "list"))
    with pytest.raises(ss.DataError, match=r"variable-length lists.*drop_variables=\['ragged'\]"):
        xr.open_dataset("ragged.nc", engine="shardsmith")
    assert not xr.open_dataset("ragged.nc", engine="shardsmith", drop_variables=["ragged"])


def test_public_files_are_what_xarray_gives(public_data):
    paths = glob.glob(f"{public_data}/arrays/netcdf4/*.nc*")
    assert paths
    for path in paths:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs = xr.load_dataset(path, decode_times=False)
            assert_identical(xr.load_dataset(path, engine="shardsmith", decode_times=False), theirs)


def test_axes_without_names_get_the_usual_ones():
    with h5py.File("a.h5", "w") as file:
        file["a"], file["b"] = np.ones((2, 3, 2)), np.arange(3)
    assert_identical(xr.open_dataset("a.h5", engine="shardsmith"), xr.load_dataset("a.h5"))
    ss.write_array("a.b2nd", np.eye(2), attrs={"units": "K"})
    expected = xr.DataArray(np.eye(2), name="data", attrs={"units": "K"})
    xr.testing.assert_identical(xr.open_dataarray("a.b2nd", engine="shardsmith"), expected)


def test_a_scan_is_scaled_as_nibabel_does():
    values = np.random.default_rng(0).random((3, 4, 5))
    nib.save(nib.Nifti1Image(values, np.eye(4), dtype="i2"), "a.nii.gz")
    scan = xr.open_dataarray("a.nii.gz", engine="shardsmith")
    assert scan.dims == ("x", "y", "z")
    assert np.array_equal(scan, nib.load("a.nii.gz").get_fdata())


def test_data_arrays_are_packed_with_their_names_and_attributes():
    t2m = weather()["t2m"]
    for number, given in enumerate([t2m, [t2m.chunk(time=2)], {"t2m": t2m}, [{"array": t2m}]]):
        ss.pack_arrays(given, f"out{number}")
        [row] = ss.open(f"out{number}")
        assert (row["array"].dims, row["array"].attrs) == (t2m.dims, t2m.attrs)
        np.testing.assert_array_equal(row["array"], t2m)


def test_a_dataset_gives_a_row_for_each_variable_or_one_row_of_those_named():
    dataset = weather().assign_coords(site=("lat", np.array(list("abcd"), object)))
    ss.pack_arrays({"train": dataset, "test": dataset[["land"]]}, "out")
    rows = {row["id"]: row["array"] for row in ss.open("out", "train")}
    assert rows.keys() == dataset.variables.keys()
    for name, array in rows.items():
        np.testing.assert_array_equal(array, dataset[name])
    steps = (dataset.isel(time=step) for step in range(3))
    ss.pack_arrays(steps, "steps", array_column=["t2m", "wind"])
    row = ss.open("steps")[2]
    assert (row["time"], row["height"]) == (pd.Timestamp("2020-01-01 12:00"), 2)
    np.testing.assert_array_equal(row["wind"], dataset["wind"][:, 2])
    with pytest.raises(ss.UsageError, match="array_column"):
        ss.pack_arrays([dataset], "unnamed")


def test_zarr_strings_in_chunks_that_dwarf_the_array_are_refused():
    group = zarr.open_group("a.zarr", mode="w")
    options = {"shape": (10**5, 1), "chunks": (1, 10**6), "dimension_names": ["x", "y"]}
    group.create_array("names", dtype=str, **options)
    with pytest.raises(ss.DataError, match="limit of 64 million strings"):
        xr.open_dataset("a.zarr", engine="shardsmith")
