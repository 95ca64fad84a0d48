"""HDF5's three paddings of a string, and raw files that a file in memory names."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import shardsmith as ss
from h5py import h5a, h5s, h5t


@pytest.mark.parametrize("padding", [h5t.STR_NULLTERM, h5t.STR_NULLPAD, h5t.STR_SPACEPAD])
@pytest.mark.parametrize("stored", [b" m s  ", b"K\0junk", b"K \0\0\0\0", b"kelvin", b"      "])
def test_a_string_attribute_loses_its_padding_as_in_h5py(padding, stored):
    string = h5t.C_S1.copy()
    string.set_size(6)
    string.set_strpad(padding)
    with h5py.File("a.h5", "w") as file:
        file["x"] = [1]
        units = h5a.create(file["x"].id, b"units", string, h5s.create(h5s.SCALAR))
        units.write(np.array(stored, "S6"), mtype=string)
        expected = file["x"].attrs["units"].decode()
    assert ss.open_array("a.h5").attrs["units"] == expected


def test_a_file_in_memory_takes_no_values_from_a_local_raw_file():
    raw = Path("raw.bin").absolute()
    raw.write_bytes(bytes([1, 2, 3]))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (3,), "u1", external=[(str(raw), 0, 3)])
    assert ss.open_array("a.h5")[:].tolist() == [1, 2, 3]
    with pytest.raises(ss.DataError, match="raw file, which only a local file"):
        ss.open_array(Path("a.h5").read_bytes())
