"""Dates and durations, which h5py keeps as opaque bytes with their dtype in a tag."""

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pytest
import shardsmith as ss
from random_arrays import assert_reads_as, assert_same


@pytest.mark.parametrize("code", ["<M8[s]", "<M8[ns]", ">M8[D]", "<m8[10ms]", ">m8[h]"])
def test_dates_read_pack_and_write_as_in_h5py(code):
    rng = np.random.default_rng(0)
    opaque = h5py.opaque_dtype(np.dtype(code))
    dates = rng.integers(-(10**5), 10**5, (6, 5)).astype(opaque)
    dates[0, 0] = "NaT"
    records = np.zeros(6, [("n", "<i4"), ("at", opaque), ("pair", opaque, (2,))])
    records["at"], records["pair"] = dates[:, 0], dates[:, 1:3]
    with h5py.File("a.h5", "w") as file:
        file["plain"], file["records"] = dates, records
        file.create_dataset("chunked", data=dates, chunks=(4, 2), compression="gzip")
        for dataset in file.values():
            dataset.attrs["span"] = dates[1]
    ss.pack_arrays("a.h5", "out")
    packed = {row["id"]: row["array"] for row in ss.open("out")}
    for name, values in [("plain", dates), ("chunked", dates), ("records", records)]:
        for array in (ss.open_array("a.h5", name), packed[f"a.h5:/{name}"]):
            assert_reads_as(array, values, rng)
            assert_same(array.attrs["span"], dates[1])
            ss.write_array("b.h5", array, attrs={"start": np.datetime64("2020-01-02")})
            with h5py.File("b.h5") as file:
                assert_same(file["data"][...], values)
                assert_same(file["data"].attrs["span"], dates[1])
                assert file["data"].attrs["start"] == np.datetime64("2020-01-02")


@pytest.mark.parametrize(
    ("tag", "refusal"), [(b"other", None), (b"NUMPY:<U3", "another size"), (b"NUMPY:|O", "Python")]
)
def test_other_tags_give_bytes_or_an_error(tag, refusal):
    kind = h5py.h5t.create(h5py.h5t.OPAQUE, 8)
    kind.set_tag(tag)
    with h5py.File("a.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", kind, h5py.h5s.create_simple((2,)))
    if refusal is None:
        assert ss.open_array("a.h5").dtype == "V8"
    else:
        with pytest.raises(ss.DataError, match=refusal):
            ss.open_array("a.h5")
