"""Shuts the AWS SDK down in pyarrow's stead, which minds neither our threads nor a fork."""

import atexit

import pyarrow.fs

from . import _core

atexit.unregister(pyarrow.fs.ensure_s3_finalized)


@atexit.register
def _shut_down_s3() -> None:
    if _core.close_object_stores():
        pyarrow.fs.ensure_s3_finalized()
