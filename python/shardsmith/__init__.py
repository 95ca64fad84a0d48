"""Pack training data once into standard files, and read any row back at random."""

# A Python with its own OpenSSL, such as conda's, must load that before a build from source loads
# the system's. Its libssl does not work with an older libcrypto.
import hashlib as _hashlib  # noqa: F401

from . import _own_openssl  # noqa: F401

# isort: split
from . import _core, compat, ray
from ._array import Array, open_array
from ._buckets import buckets
from ._concat_arrays import concat_arrays
from ._create_array import create_array
from ._dataset import Dataset
from ._decode import Decode
from ._edit import (
    EditSummary,
    add_columns,
    compact,
    delete,
    drop_columns,
    history,
    restore,
    update,
    vacuum,
)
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
from ._inspect import VerifyReport, info, verify, write_report
from ._loader import Loader
from ._open import concat, from_arrow, mix, open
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
from ._windows import windows
from ._write_array import write_array

__version__ = _core.version()

__all__ = [
    "Array",
    "ConflictError",
    "DataError",
    "Dataset",
    "Decode",
    "EditSummary",
    "Error",
    "Loader",
    "NotFoundError",
    "PackSummary",
    "RangeError",
    "Sample",
    "StorageError",
    "Tokenizer",
    "UsageError",
    "VerifyReport",
    "add_columns",
    "buckets",
    "commit",
    "compact",
    "compat",
    "concat",
    "concat_arrays",
    "create_array",
    "delete",
    "drop_columns",
    "export_cgns",
    "export_indexkits",
    "export_megatron",
    "export_plaid",
    "from_arrow",
    "history",
    "info",
    "mix",
    "open",
    "open_array",
    "pack_arrays",
    "pack_cgns",
    "pack_images",
    "pack_table",
    "pack_text",
    "ray",
    "restore",
    "run",
    "set_cache_size",
    "set_threads",
    "update",
    "vacuum",
    "verify",
    "windows",
    "write_array",
    "write_report",
]


def set_cache_size(size: int | str) -> None:
    """Set the size of the cache of footers, page indexes and decoded batches that all reads share.

    Args:
        size: A number of bytes, or a text such as `"2GB"`. Zero restores the default of 160 MiB.
    """
    _core.set_cache_size(_core.parse_size(size) if isinstance(size, str) else size)


def set_threads(count: int) -> None:
    """Set how many threads reads and packs use.

    Args:
        count: The number of threads. Zero restores the default, which is every usable core.
    """
    _core.set_threads(count)
