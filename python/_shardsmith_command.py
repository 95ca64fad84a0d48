"""Starts the native `shardsmith` command. It lies outside the package so as to import nothing."""

import os
import signal
import sys
from importlib.machinery import PathFinder

# The version that the native code links, as pyproject.toml pins it.
_MAJOR, _MINOR = 27, 0


def find_arrow() -> str:
    """The folder of Arrow's libraries. Raises ImportError, with the remedy, unless they fit."""
    remedy = f"Run: pip install 'pyarrow=={_MAJOR}.{_MINOR}.*'"
    pyarrow = PathFinder.find_spec("pyarrow")
    if pyarrow is None or pyarrow.origin is None:
        raise ImportError(f"shardsmith needs pyarrow, which is not installed. {remedy}")
    folder = os.path.dirname(pyarrow.origin)
    if os.path.exists(os.path.join(folder, f"libarrow.so.{_MAJOR}{_MINOR:02}")):
        return folder
    from importlib.metadata import distributions

    found = next(iter(distributions(name="pyarrow", path=[os.path.dirname(folder)])), None)
    raise ImportError(
        f"shardsmith needs the libraries in PyPI's pyarrow {_MAJOR}.{_MINOR}, but {folder} has "
        f"{f'pyarrow {found.version}' if found else 'another pyarrow'}. {remedy}"
    )


def main() -> None:
    packages = os.path.dirname(os.path.abspath(__file__))
    environment = dict(os.environ)
    try:
        libraries = find_arrow()
    except ImportError as error:
        sys.exit(str(error))
    # The program finds Arrow by itself only when pyarrow is installed beside it.
    if os.path.dirname(libraries) != packages:
        known = environment.get("LD_LIBRARY_PATH")
        environment["LD_LIBRARY_PATH"] = f"{libraries}:{known}" if known else libraries
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = os.path.join(packages, "shardsmith", "shardsmith")
    os.execve(program, [program, *sys.argv[1:]], environment)
