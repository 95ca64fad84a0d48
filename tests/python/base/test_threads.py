"""Limits on threads, Ctrl-C, and the end of a program."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from support import COMMAND, rows, write


def output_of(program, **options):
    command = [sys.executable, "-c", "import shardsmith as ss, pyarrow as pa\n" + program]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


def busy_threads(work):
    """How many threads, other than this one, `work` keeps busy for a clock tick or more."""

    def ticks():
        found = {}
        for thread in os.listdir("/proc/self/task"):
            try:
                with open(f"/proc/self/task/{thread}/stat") as file:
                    found[int(thread)] = sum(map(int, file.read().split(")")[-1].split()[11:13]))
            except (OSError, ValueError):
                continue
        return found

    time.sleep(0.2)  # Idle threads end, so that few take turns at the work.
    before = ticks()
    ss.set_threads(8)
    try:
        work()
    finally:
        ss.set_threads(0)
    busy = {thread for thread, used in ticks().items() if used > before.get(thread, 0)}
    return len(busy - {threading.get_native_id()})


def long_texts():
    random = np.random.default_rng(0)
    return pa.table({"text": [random.bytes(10_000).hex() for _ in range(600)]})


@pytest.mark.parametrize("kind", ["crops", "parquet"])
def test_a_loader_with_one_thread_reads_on_one(kind):
    if kind == "crops":
        np.save("a.npy", np.random.default_rng(0).integers(0, 99, (128, 128, 128), np.int32))
        ss.pack_arrays("a.npy", "out", validation=0, test=0)
        dataset, options = ss.mix([ss.open("out")], length=24), {"crop": (100, 100, 100)}
    else:
        ss.pack_table(long_texts(), "out", format="parquet")
        dataset, options = ss.mix([ss.open("out")], length=6000), {"batch_size": 300}
    loader = ss.Loader(dataset, threads=1, format="arrow", **options)
    # The pool may hand over from one thread to another, once.
    assert busy_threads(lambda: sum(1 for _ in loader)) <= 2


def test_a_pack_with_one_thread_computes_on_the_callers():
    ss.pack_table(long_texts(), "first", format="parquet")
    source = ss.open("first").shuffle(1)
    options = {"format": "parquet", "threads": 1, "no_sync": True}
    assert busy_threads(lambda: ss.pack_table(source, "out", **options)) <= 1  # It closes files.


@pytest.mark.parametrize("room", [0, 1, 2])
def test_a_pack_goes_on_with_the_threads_that_it_can_start(room):
    def limit():
        stack = 8 << 30
        resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))
        resource.setrlimit(resource.RLIMIT_AS, (room * stack + (6 << 30),) * 2)

    write("a.csv", "x\n" + "".join(f"{i}\n" for i in range(500)))
    command = [COMMAND, "pack", "table", "a.csv", "-o", "out", "--shard-rows", "20"]
    subprocess.run(command, preexec_fn=limit, timeout=60, check=True, capture_output=True)
    assert [row["x"] for row in rows()] == list(range(500))


@pytest.mark.parametrize("call", ["slice", "state"])
def test_ctrl_c_stops_a_long_read(call):
    one = ss.from_arrow(pa.table({"x": np.arange(1000)}))
    if call == "slice":
        view = ss.mix([one], length=200_000_000)
        for seed in range(20):
            view = view.shuffle(seed)
        work = lambda: view.take(slice(None))  # noqa: E731
    else:
        work = ss.Loader(ss.concat([one] * 50_000)).state_dict
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.thread_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.thread_time() - start < 1


def test_a_program_ends_cleanly_while_daemon_threads_read():
    ss.pack_table([{"x": i} for i in range(1000)], "out", format="parquet")
    program = """
import threading, time
data = ss.open("out")
def repeat(work):
    while True:
        work()
for work in (lambda: data[5], lambda: list(ss.Loader(data, 8)),
             lambda: list(ss.Loader(data, 8, transform=lambda batch, random: batch))):
    work()
    threading.Thread(target=repeat, args=[work], daemon=True).start()
time.sleep(0.2)
"""
    assert output_of(program) == ""


def test_a_transform_runs_after_the_main_thread_has_returned():
    program = """
import threading
loader = ss.Loader(ss.from_arrow(pa.table({"x": range(9)})), 2, transform=lambda b, _: b["x"].sum())
def later():
    threading.main_thread().join()
    print(sum(loader))
threading.Thread(target=later).start()
"""
    assert output_of(program) == "36"
