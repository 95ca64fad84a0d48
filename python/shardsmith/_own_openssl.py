"""Imported before the engine, so that its libcurl uses one OpenSSL and not parts of two.

Older wheels of pyarrow export most of theirs. If one was loaded with RTLD_GLOBAL, those symbols
would come first for every later library. A build from source shares the system's libssl, for
which this comes too late if Python's own `ssl` has loaded it.
"""

import ctypes
import os
from pathlib import Path

_process = ctypes.CDLL(None)
_has_arrow = hasattr(_process, "arrow_strptime") or hasattr(
    _process, "arrow_filesystem_get_registry"
)
if _has_arrow and hasattr(_process, "CRYPTO_THREAD_run_once"):
    _bundled = Path(__file__).parent.with_suffix(".libs").glob("libcurl-*")
    ctypes.CDLL(str(next(_bundled, "libcurl.so.4")), os.RTLD_DEEPBIND)
