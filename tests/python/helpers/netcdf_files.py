"""The netCDF library, for tests."""

import os
from unittest import mock

# It would point HDF5_PLUGIN_PATH at filters that suit only its own copy of libhdf5.
with mock.patch.dict(os.environ):
    import netCDF4

__all__ = ["netCDF4", "variables_in"]


def variables_in(group):
    for name, variable in group.variables.items():
        yield f"{group.path.rstrip('/')}/{name}", variable
    for inner in group.groups.values():
        yield from variables_in(inner)
