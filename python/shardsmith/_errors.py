"""The exceptions of include/shardsmith/error.h. Each is also the matching built-in."""


class Error(Exception):
    """The base class of all these errors."""


class UsageError(Error, ValueError):
    """An argument is wrong, or names a split or column that does not exist."""


class DataError(Error, ValueError):
    """An input or a dataset is malformed or damaged."""


class ConflictError(Error, ValueError):
    """The output folder holds something that may not be replaced, or has another writer."""


class StorageError(Error, OSError):
    """The operating system or a server failed an operation. The same call may succeed later."""


class NotFoundError(StorageError, FileNotFoundError):
    """A file or folder does not exist."""


class RangeError(Error, IndexError):
    """A row number, an index or a token id is out of range."""
