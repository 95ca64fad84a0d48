"""Decoded arrays, against xarray."""

import pickle
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
import shardsmith as ss
import xarray as xr
from netcdf_files import netCDF4
from support import PROJECT

KEYS = [
    (),
    (2, 3, 4),
    (slice(None, None, -1), ..., slice(1, None, 2)),
    (..., [4, 0, 4, 2]),
    (1, slice(None), [[3, 1], [0, 0]]),
    ([0, 1, 3], None),
    (slice(0, 0),),
]
F4 = np.float32
SCALINGS = [
    {},
    {"scale_factor": 0.0123},
    {"scale_factor": F4(0.0123)},
    {"add_offset": F4(273.15)},
    {"scale_factor": F4(0.0123), "add_offset": F4(273.15)},
    {"scale_factor": 0.0123, "add_offset": 273.15},
    {"scale_factor": F4(0.0123), "add_offset": 273.15},
]


def decoded_by_xarray(values, attrs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", xr.SerializationWarning)
        variable = xr.Variable(tuple("abc"[: values.ndim]), values, attrs)
        return xr.decode_cf(xr.Dataset({"v": variable}), decode_times=False)["v"]


def assert_same(got, expected):
    assert got.dtype == expected.dtype
    np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize(
    "dtype", ["i1", "u1", "<i2", ">i2", "<u2", "<i4", ">u4", "<i8", "<u8", "<f4", ">f4", ">f8"]
)
def test_values_dtype_and_attributes_are_those_of_xarray(dtype):
    values = np.random.default_rng(0).integers(0, 9, (4, 5, 60)).astype(dtype) * 13
    values = values.astype(dtype)
    item = values.dtype.type
    marks = [{}, {"_FillValue": item(13)}, {"_FillValue": item(0), "missing_value": item([26, 39])}]
    for scaling in SCALINGS:
        for mark in marks:
            attrs = {**scaling, **mark, "units": "K"}
            array = ss.open_array(ss.write_array(None, values, attrs=attrs), decode=True)
            expected = decoded_by_xarray(values, attrs)
            assert array.attrs == {"units": "K"}
            for key in KEYS:
                assert_same(array[key], expected.values[key])


@pytest.mark.parametrize(
    ("values", "attrs"),
    [
        (np.int8([-1, -2, 5]), {"_Unsigned": "true"}),
        (np.int8([-1, -2, 5]), {"_Unsigned": "true", "_FillValue": np.int8(-1)}),
        (np.int16([-1, -2, 5]), {"_Unsigned": "true", "scale_factor": F4(2)}),
        (np.int16([-1, -2, 5]), {"_Unsigned": "false"}),
        (np.uint8([255, 254, 5]), {"_Unsigned": "false", "_FillValue": np.uint8(255)}),
        (np.int8([0, 1, 1]), {"dtype": "bool"}),
        (np.int16([0, 1]), {"missing_value": np.nan}),
        (np.int16([0, 1]), {"missing_value": 0.5}),
        (np.int32([-(2**31) + 1, -(2**31) + 2]), {"_FillValue": np.int32(-(2**31) + 1)}),
        (F4([1.1, np.nan]), {"_FillValue": F4("nan"), "scale_factor": np.float64(0.1)}),
        (F4([1e20, np.inf]), {"missing_value": F4(1e20), "_FillValue": F4("inf")}),
        (np.float16([1.5, 2]), {"_FillValue": np.float16(2)}),
        (np.float16([1.5, 2]), {"scale_factor": F4(3)}),
        (np.complex64([1, 1 + 2j]), {"_FillValue": F4(1)}),
        (np.array(7, "i2"), {"scale_factor": 0.5}),
        (np.array([1 + 2j], ">c16"), {}),
    ],
)
def test_unusual_conventions_are_those_of_xarray(values, attrs):
    array = ss.open_array(ss.write_array(None, values, attrs=attrs), decode=True)
    assert_same(array[...], decoded_by_xarray(values, attrs).values)
    assert array.attrs == {}


@pytest.mark.parametrize(("dtype", "mark"), [("f4", 1e20), (">f4", -999.9), ("f2", 0.1)])
def test_a_mark_is_compared_at_the_precision_of_the_values(dtype, mark):
    values, attrs = np.array([mark, 2, np.inf], dtype), {"missing_value": [mark, 1e300]}
    array = ss.open_array(ss.write_array(None, values, attrs=attrs), decode=True)
    assert_same(array[:], np.array([np.nan, 2, np.inf], dtype[-2:]))


def test_an_integer_scale_does_not_truncate_and_a_number_may_be_spelled_out():
    attrs = {"scale_factor": np.int16(2), "missing_value": "-9"}
    array = ss.open_array(ss.write_array(None, F4([1.25, -9]), attrs=attrs), decode=True)
    assert_same(array[:], np.array([2.5, np.nan]))


@pytest.mark.parametrize("dtype", [">U2", ">M8[s]", "S3", [("a", ">i2", (2,)), ("b", "<f4")]])
def test_other_dtypes_only_get_the_native_byte_order(dtype):
    values = np.arange(6).astype(dtype)
    array = ss.open_array(ss.write_array(None, values, attrs={"_FillValue": 1}), decode=True)
    assert_same(array[:], values.astype(values.dtype.newbyteorder("=")))
    assert array.attrs == {"_FillValue": 1}


@pytest.mark.parametrize("scale", ["wide", [1.0, 2.0], np.nan])
def test_a_scale_that_is_not_one_number_is_refused(scale):
    ss.write_array("a.h5", np.ones(3, "i2"), "t", attrs={"scale_factor": scale})
    with pytest.raises(ss.DataError, match=r"a\.h5:/t: its scale_factor is .* not one finite"):
        ss.open_array("a.h5", decode=True)


def test_a_selection_larger_than_a_piece_is_decoded_whole():
    values = np.resize(np.arange(1009, dtype="i2"), (5, 1000, 1000))
    ss.write_array("a.b2nd", values, attrs={"scale_factor": 0.5}, no_sync=True)
    array = ss.open_array("a.b2nd", decode=True)
    assert np.array_equal(array[...], values * 0.5)
    assert np.array_equal(array[[4, 0, 1, 3, 2]], values[[4, 0, 1, 3, 2]] * 0.5)


def write_packed(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", 3)
        variable = file.createVariable("t", "i2", ("x",), fill_value=-1)
        variable[:] = [2, -1, 4]
        variable.setncatts({"scale_factor": 0.5, "units": "K"})


def test_a_decoded_array_pickles_is_written_and_is_packed_as_decoded():
    write_packed("a.nc")
    array = ss.open_array("a.nc", "t", decode=True)
    assert (array.info()["name"], array.info()["scaled"]) == ("/t", False)
    ss.write_array("a.b2nd", array)
    ss.pack_arrays([array], "given")
    ss.pack_arrays(["a.nc"], "stored")
    ss.pack_arrays(["a.nc"], "decoded", decode=True)
    for copy in (
        pickle.loads(pickle.dumps(array)),
        array.decoded(),
        ss.open_array("a.b2nd"),
        ss.open("given")[0]["array"],
        ss.open("stored")[0]["array"].decoded(),
        ss.open("decoded")[0]["array"],
    ):
        assert_same(copy[:], np.array([1, np.nan, 2]))
        assert (copy.dims, copy.attrs) == (("x",), {"units": "K"})
    with pytest.raises(ss.Error, match="decode"):
        ss.pack_arrays(["a.b2nd"], "stored", append=True, decode=True)


@pytest.mark.parametrize("option", ["decode", "float32"])
def test_a_rerun_or_append_knows_the_arrays_that_it_changed(option):
    def add(name, value):
        ss.write_array(f"in/{name}.b2nd", np.full(3, value, ">f8"), attrs={"scale_factor": 2.0})
        with open("list.csv", "a") as listing:
            listing.write(f"in/{name}.b2nd\n")

    Path("in").mkdir()
    Path("list.csv").write_text("array\n")
    add("b", 0.1)
    for source in ("in", "list.csv"):
        ss.pack_arrays(source, f"{source}.out", **{option: True})
        assert not ss.pack_arrays(source, f"{source}.out", **{option: True}).changed
    add("a", 0.2)
    for source in ("in", "list.csv"):
        assert ss.pack_arrays(source, f"{source}.out", append=True).added == 1
        assert {row["dtype"] for row in ss.open(f"{source}.out")} == {
            "<f8" if option == "decode" else "<f4"
        }


def test_float32_rounds_wide_values_and_their_marks():
    largest = np.finfo("f8").max
    with h5py.File("a.h5", "w") as file:
        file["complex"] = np.array([0.1 + 0.2j])
        file["int"] = np.array([2**40])
        file["marked"] = np.array([0.1, -999.9, largest, np.inf], ">f8")
        file["marked"].attrs.update(missing_value=-999.9, _FillValue=largest)
        file["vast"] = np.array([1e300])
    summary = ss.pack_arrays(["a.h5"], "out", float32=True, max_rejects=1)
    rows = list(ss.open("out"))
    assert [row["dtype"] for row in rows] == ["<c8", "<i8", "<f4"]
    assert_same(rows[0]["array"][:], np.complex64([0.1 + 0.2j]))
    assert_same(rows[2]["array"].decoded()[:], F4([0.1, np.nan, np.nan, np.inf]))
    assert summary.rejected == 1
    with open("out/rejects.jsonl") as rejects:
        assert "too large for float32" in rejects.read()


def test_real_measurements_are_decoded_as_xarray_does(public_data):
    path = f"{public_data}/arrays/netcdf4/coads_climatology.nc4"
    with xr.open_dataset(path, decode_times=False) as expected:
        for name, variable in expected.variables.items():
            array = ss.open_array(path, name, decode=True)
            assert_same(array[...], variable.values)
            assert (array.dims, array.attrs.keys()) == (variable.dims, variable.attrs.keys())


def test_an_offset_of_megabytes_is_refused_before_it_is_unpacked():
    path = PROJECT / "tests/fuzz/findings/array/refused-vast-offset"
    with pytest.raises(ss.DataError, match="add_offset is larger than 1 MiB"):
        ss.open_array(path, decode=True)
