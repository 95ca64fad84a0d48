"""Pack training data once into standard files, and read any row back at random."""

# Importing pyarrow loads the Arrow libraries that the native module links.
import pyarrow as _pyarrow  # noqa: F401

from . import _core, compat, ray
from ._array import Array, open_array
from ._buckets import buckets
from ._dataset import Dataset, concat, from_arrow, mix, open
from ._errors import (
    ConflictError,
    DataError,
    Error,
    NotFoundError,
    RangeError,
    StorageError,
    UsageError,
)
from ._export import export_cgns, export_indexkits, export_megatron, export_plaid
from ._loader import Loader
from ._pack import (
    PackSummary,
    commit,
    pack_arrays,
    pack_cgns,
    pack_images,
    pack_table,
    pack_text,
    run,
)
from ._sample import Sample
from ._tokenizer import Tokenizer
from ._write_array import write_array

__version__ = _core.version()

__all__ = [
    "Array",
    "ConflictError",
    "DataError",
    "Dataset",
    "Error",
    "NotFoundError",
    "PackSummary",
    "RangeError",
    "StorageError",
    "Tokenizer",
    "UsageError",
    "compat",
    "concat",
    "export_megatron",
    "from_arrow",
    "open",
    "open_array",
    "pack_arrays",
    "commit",
    "run",
    "ray",
    "Loader",
    "mix",
    "buckets",
    "export_indexkits",
    "pack_cgns",
    "Sample",
    "export_cgns",
    "export_plaid",
    "pack_images",
    "pack_table",
    "pack_text",
    "set_threads",
    "write_array",
]


def set_threads(count: int) -> None:
    """Set how many threads work is spread over. Zero restores the default: every usable core."""
    _core.set_threads(count)
