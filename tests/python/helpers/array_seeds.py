"""Small NIfTI and classic NetCDF files, and scaled arrays, for the fuzzer to start from."""

import gzip
import itertools

import nibabel as nib
import numpy as np
import shardsmith as ss
from netcdf_files import netCDF4

VALUES = np.arange(24).reshape(2, 3, 4)


def nifti():
    for kind, order, dtype in itertools.product(
        [nib.Nifti1Image, nib.Nifti2Image], "<>", ["i2", "c8"]
    ):
        image = kind(VALUES.astype(dtype), None, kind.header_class(endianness=order), dtype=dtype)
        (image.header.set_qform if order == "<" else image.header.set_sform)(
            np.diag([-1, 2, 3, 1]), 1
        )
        image.header.set_slope_inter(2, 1)
        image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"a note"))
        plain = image.to_bytes()
        yield plain
        yield gzip.compress(plain[:400], 0, mtime=0) + gzip.compress(plain[400:], mtime=0)


def netcdf3():
    formats = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
    for format, steps, names in itertools.product(formats, [2, None], ["a", "ab"]):
        file = netCDF4.Dataset("seed", "w", format=format, memory=0)
        file.title = "seed"
        for name, length in {"time": steps, "y": 3, "x": 4}.items():
            file.createDimension(name, length)
        for name in names:
            variable = file.createVariable(name, "i2", ("time", "y", "x"), fill_value=3)
            variable[:] = VALUES
            variable.setncatts({"scale_factor": np.float32(2), "_Unsigned": "true"})
        yield bytes(file.close())


def scaled():
    attrs = {"add_offset": 1.5, "missing_value": [1, 2], "dtype": "bool"}
    for dtype in ["i1", ">u8", "f2", ">c16"]:
        yield ss.write_array(None, VALUES.astype(dtype), attrs=attrs, dims=("t", "y", "x"))


def array_seeds():
    return itertools.chain(nifti(), netcdf3(), scaled())
