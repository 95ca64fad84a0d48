"""Starts the native `shardsmith` command. It lies outside the package so as to import nothing."""

import os
import signal
import sys


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "shardsmith", "shardsmith")
    os.environ.setdefault("SHARDSMITH_PYTHON", sys.executable)
    os.execv(program, [program, *sys.argv[1:]])
