"""Importing this loads the Arrow libraries that the native module links."""

import ctypes
import os

import _shardsmith_command

_folder = _shardsmith_command.find_arrow()

import pyarrow  # noqa: E402

# pyarrow loads only some of them, and may not lie beside this package.
for _name in ("arrow_s3", "parquet"):
    ctypes.CDLL(os.path.join(_folder, f"lib{_name}.so.{pyarrow.cpp_build_info.so_version}"))
