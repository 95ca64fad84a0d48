"""The exceptions of include/shardsmith/error.h. Each is also the matching built-in."""


class Error(Exception):
    """The base of every error that shardsmith raises."""


class UsageError(Error, ValueError):
    """An argument is wrong in itself, or names a split or column that does not exist."""


class DataError(Error, ValueError):
    """An input or a dataset does not hold what it should."""


class ConflictError(Error, ValueError):
    """The output folder holds something that this pack may not replace, or has another writer."""


class StorageError(Error, OSError):
    """The operating system failed an operation. The same call may succeed later."""


class NotFoundError(StorageError, FileNotFoundError):
    """A file or folder does not exist."""


class RangeError(Error, IndexError):
    """A row number lies outside the dataset."""
