"""How much is read from a disk when nothing is in the page cache."""

import gc
import os
import time
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from support import packed
from trees import pack, pressure, run_of

RANDOM = np.random.default_rng(0)


def from_disk():
    return int(Path("/proc/self/io").read_text().split("read_bytes:")[1].split()[0])


def cold_bytes(path, read):
    """What `read` returns, and how many bytes the disk gave for it. The least of a few runs counts,
    since a first one also loads code."""
    counts = []
    for _ in range(3):
        gc.collect()
        for file in filter(Path.is_file, [Path(path), *Path(path).rglob("*")]):
            with open(file) as opened:
                os.fsync(opened.fileno())
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        time.sleep(0.03)
        before = from_disk()
        result = read()
        counts.append(from_disk() - before)
    if counts[0] == 0:
        pytest.skip("this file system keeps its files in memory")
    return result, min(counts)


def lists_of(values):
    offsets = np.arange(0, values.size + 1, values.shape[1], np.int32)
    return pa.ListArray.from_arrays(offsets, values.ravel())


@pytest.mark.parametrize("format", ["arrow", "parquet"])
@pytest.mark.parametrize("kind", ["list", "nested", "blob"])
def test_a_take_reads_little_more_than_its_rows(kind, format):
    values = RANDOM.integers(0, 2**16, (32_000, 1000), np.uint16)
    column = lists_of(values)
    if kind == "nested":
        column = pa.StructArray.from_arrays([column, pa.array(range(32_000))], ["a", "b"])
    if kind == "blob":
        column = pa.array([part.tobytes() for part in np.split(values, 640)])
    table = pa.table({"x": column})
    folder = packed(table, format=format)
    rows = RANDOM.choice(len(table), 40, replace=False)
    found, count = cold_bytes(folder, lambda: ss.open(folder).take(rows))
    assert found.to_pylist() == table.take(rows).to_pylist()
    assert count < (1.3 * found.nbytes if kind == "blob" else 0) + 1.5e6


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_a_scan_of_single_rows_is_left_to_the_systems_read_ahead(format):
    table = pa.table({"x": [RANDOM.bytes(2000) for _ in range(8000)]})
    folder = packed(table, format=format)

    def scan():
        rows = ss.open(folder)
        return [rows[i]["x"] for i in range(4000, 4010)]

    found, count = cold_bytes(folder, scan)
    assert found == table["x"][4000:4010].to_pylist()
    assert count > 100_000


def test_a_window_of_a_long_document_reads_only_itself():
    values = RANDOM.integers(0, 2**16, (32, 1_000_000), np.uint16)
    folder = packed(pa.table({"tokens": lists_of(values)}))

    def first():
        return next(iter(ss.Loader(ss.open(folder), 8, context=2000, prefetch=1)))["input_ids"]

    found, count = cold_bytes(folder, first)
    assert all((values.reshape(-1, 2000) == window).all(1).any() for window in found)
    assert count < 1e6


@pytest.mark.parametrize("name", ["a.b2nd", "a.npy", "fortran.npy", "whole.h5"])
def test_a_crop_reads_only_its_blocks_or_lines(name):
    values = RANDOM.integers(0, 2**31, (4096, 4096), np.int32)
    if name.endswith("b2nd"):
        ss.write_array(name, values, chunks=(1024, 1024), blocks=(64, 64))
    elif name.endswith("npy"):
        np.save(name, np.asfortranarray(values) if name.startswith("f") else values)
    else:
        with h5py.File(name, "w") as file:
            file.create_dataset("a", data=values)
    key = np.s_[100:4000:500, 1000:4000:1500]
    found, count = cold_bytes(name, lambda: ss.open_array(name)[key])
    assert np.array_equal(found, values[key])
    assert count < 2.5e6


def test_samples_fields_read_only_the_steps_and_points_asked_for():
    times = [float(time) for time in range(8)]
    pack(run_of(seed, times, points=200_000) for seed in range(3))

    def field(**options):
        return np.array(ss.open("out")[1]["sample"].field("pressure", **options))

    found, count = cold_bytes("out", lambda: field(points=[5, -1]))
    assert np.array_equal(found, [pressure(1, time, 200_000)[[5, -1]] for time in times])
    assert count < 1e6

    def first():
        loader = ss.Loader(ss.open("out").select([1]), 1, steps=2, fields="pressure")
        return next(islice(loader, 1))

    batch, count = cold_bytes("out", first)
    assert np.array_equal(
        batch["pressure"][0], [pressure(1, t, 200_000) for t in batch["times"][0]]
    )
    assert count < 1.2 * batch["pressure"].nbytes
