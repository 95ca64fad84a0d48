"""Arrays whose stored numbers mean different things are not put together without a warning."""

import warnings

import h5py
import numpy as np
import pytest
import shardsmith as ss

DIFFERENT = [
    ({"scale_factor": 0.01}, {"scale_factor": np.float32(0.02)}, "scale_factor"),
    ({"add_offset": 270.0}, {"add_offset": 270.001}, "add_offset"),
    ({}, {"scl_slope": 2}, "scl_slope"),
    ({"units": "days since 2018-01-01"}, {"units": "days since 2019-01-01"}, "units"),
    ({"_FillValue": np.int16(-1)}, {"_FillValue": np.int16(0)}, "_FillValue"),
]
ALIKE = [
    ({"scale_factor": 0.01, "title": "a"}, {"scale_factor": np.float32([0.01]), "title": "b"}),
    ({"units": "K"}, {"scale_factor": 1.0, "add_offset": np.float32(0)}),
    ({"_FillValue": np.nan}, {"_FillValue": np.float32("nan")}),
]


def write_years(*attributes):
    paths = [f"{2018 + i}.h5" for i in range(len(attributes))]
    for i, path in enumerate(paths):
        with h5py.File(path, "w") as file:
            file.create_dataset("t2m", data=np.full((4, 4), i, "i2")).attrs.update(attributes[i])
    return paths


def packed_apart(paths):
    for path in paths:
        ss.pack_arrays(path, path + ".out", no_sync=True)
    return ss.concat([ss.open(path + ".out") for path in paths])


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize(("first", "second", "name"), DIFFERENT)
def test_crops_of_different_scales_warn_once_a_pass(first, second, name, batch_size):
    loader = ss.Loader(packed_apart(write_years(first, second, second)), batch_size, crop=(2, 2))
    with pytest.warns(UserWarning, match=f"'array' differ in {name} ") as caught:
        values = [crop[0, 0] for batch in loader for crop in batch["array"]]
    assert sorted(values) == [0, 1, 2]
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(("first", "second"), ALIKE)
def test_one_scale_in_two_spellings_gives_no_warning(first, second):
    with warnings.catch_warnings(record=True, action="always") as caught:
        ss.pack_arrays(write_years(first, second), "out")
        assert len(list(ss.Loader(ss.open("out"), crop=(2, 2)))) == 1
    assert not caught


@pytest.mark.parametrize(("first", "second", "name"), DIFFERENT)
def test_a_pack_of_different_scales_warns(first, second, name):
    with pytest.warns(UserWarning, match=f"'array' differ in {name} ") as caught:
        ss.pack_arrays(write_years(first, second, second), "out")
    assert len(caught) == 1


def test_an_append_of_another_scale_warns():
    first, second = write_years({"add_offset": 270}, {"add_offset": 280})
    assert not ss.pack_arrays(first, "out").warnings
    with pytest.warns(UserWarning, match=r"add_offset \(270 and 280\)"):
        ss.pack_arrays(second, "out", append=True)


def test_the_variables_of_one_file_may_differ_in_units():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("t2m", (2, 2), "i2").attrs.update(units="K", scale_factor=0.01)
        file.create_dataset("latitude", (2,), "f4").attrs["units"] = "degrees_north"
        file.create_dataset("longitude", (2,), "f4").attrs["units"] = "degrees_east"
    assert not ss.pack_arrays("a.h5", "out").warnings
