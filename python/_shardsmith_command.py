"""Starts the native `shardsmith` command. It lies outside the package so as to import nothing."""

import os
import signal
import sys
from importlib.machinery import PathFinder


def main() -> None:
    packages = os.path.dirname(os.path.abspath(__file__))
    environment = dict(os.environ)
    pyarrow = PathFinder.find_spec("pyarrow")
    if pyarrow is None or pyarrow.origin is None:
        sys.exit("shardsmith: pyarrow is not installed")
    libraries = os.path.dirname(pyarrow.origin)
    # The program finds Arrow by itself only when pyarrow is installed beside it.
    if os.path.dirname(libraries) != packages:
        known = environment.get("LD_LIBRARY_PATH")
        environment["LD_LIBRARY_PATH"] = f"{libraries}:{known}" if known else libraries
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = os.path.join(packages, "shardsmith", "shardsmith")
    os.execve(program, [program, *sys.argv[1:]], environment)
