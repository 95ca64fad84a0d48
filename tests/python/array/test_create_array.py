"""`create_array`, against NumPy's assignments, read back by python-blosc2 and h5py."""

import os
import pickle
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import blosc2
import dask.array
import h5py
import hdf5plugin  # noqa: F401 (it registers the filters)
import numpy as np
import pytest
import shardsmith as ss
from random_arrays import (
    DTYPES,
    HDF5_DTYPES,
    assert_same,
    choose,
    random_array,
    random_key,
    random_layout,
)
from support import exit_code_of_fork


def read_back(path, name="data"):
    if path.endswith(".b2nd"):
        return np.asarray(blosc2.open(path, mode="r")[...])
    with h5py.File(path) as file:
        return file[name][...]


def assign_at_random(rng, out, expected, source, count):
    """The values come from `source`, some with other strides and some to be broadcast."""
    for _ in range(count):
        key = random_key(rng, expected.shape)
        values = np.asarray((np.flip(source) if source.ndim else source)[key], source.dtype)
        if values.size:
            thinned = tuple(choose(rng, [slice(None)] * 3 + [slice(1)]) for _ in values.shape)
            values = values[(*thinned, ...)]
            values = values[0, ...] if values.ndim and rng.random() < 0.2 else values
        out[key] = expected[key] = values


def scratch_bytes():
    """The disk space of the nameless files that this process has in the working folder."""
    total = 0
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(link).startswith(os.getcwd()) and link.stat().st_nlink == 0:
                total += link.stat().st_blocks * 512
    return total


@contextmanager
def files_limited_to(size):
    old = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, old[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("path", "dtypes"), [("a.b2nd", DTYPES), ("a.h5", HDF5_DTYPES)])
def test_any_assignments_in_any_layout_give_what_numpy_gives(seed, path, dtypes):
    rng = np.random.default_rng(seed)
    for _ in range(5):
        source = random_array(rng, dtypes)
        expected, layout = np.zeros(source.shape, source.dtype), random_layout(rng, source.shape)
        with ss.create_array(path, source.shape, source.dtype, no_sync=True, **layout) as out:
            assign_at_random(rng, out, expected, source, rng.integers(8))
        assert_same(read_back(path), expected, layout)


@pytest.mark.parametrize(
    ("shape", "dtype", "chunks"),
    [
        ((700_001,), "i8", (70_000,)),
        ((900, 1100), ">i4", (600, 500)),
        ((70, 90, 110), "f8", (33, 64, 64)),
        ((40, 50, 20, 30), "S5", (7, 9, 20, 11)),
        ((1500, 1500), "i8", (1500, 1500)),
    ],
)
def test_assignments_that_cross_chunks_and_go_to_the_scratch_file(shape, dtype, chunks):
    rng = np.random.default_rng(len(shape))
    source, expected = rng.integers(1, 9999, shape).astype(dtype), np.zeros(shape, dtype)
    with ss.create_array("a.b2nd", shape, dtype, chunks=chunks, no_sync=True) as out:
        out[1:] = expected[1:] = source[1:]
        assign_at_random(rng, out, expected, source, 40)
        assert scratch_bytes() > 0
    assert_same(read_back("a.b2nd"), expected)
    assert scratch_bytes() == 0


@pytest.mark.parametrize("name", [None, "g/d"])
@pytest.mark.parametrize("chunks", [None, (9, 30, 40)])
def test_the_bytes_are_those_of_write_array_whatever_the_order_and_threads(name, chunks):
    values = np.random.default_rng(0).integers(0, 999, (80, 100, 120))
    options = {"name": name, "chunks": chunks, "codec": "lz4", "attrs": {"units": "K"}}
    expected = ss.write_array(None, values, **options)
    for axis in range(3):
        with ss.create_array("a", values.shape, int, threads=axis + 1, **options) as out:
            for index in reversed(range(values.shape[axis])):
                key = (*[slice(None)] * axis, index)
                out[key] = values[key]
        assert Path("a").read_bytes() == expected


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("i2", [1.9, -2.9, 3]),
        ("i2", np.float32([[[1.5, 2.5, 3.5]]])),
        ("u1", np.int64([-1, 256, 257])),
        ("u1", 256),
        ("u1", [1, -1, 1]),
        ("i4", float("nan")),
        (">f4", np.broadcast_to(np.arange(2)[:, None], (2, 3))),
        ("f4", "1.5"),
        ("f4", "one"),
        ("f4", 2j),
        ("f4", np.zeros(2)),
        ("f4", np.zeros((2, 2, 3))),
        ("f4", np.broadcast_to(1, (5, 3))),
        ("?", range(3)),
        ("S2", "abc"),
        ("M8[D]", "2020-02-29"),
        ("i1,f4", (1, 2.5)),
        ("i1,f4", [(1, 2), (3, 4), (5, 6)]),
        ("i1,f4", 7),
        ("2i4", [1, 2]),
    ],
)
def test_values_are_cast_and_broadcast_or_refused_as_by_numpy(dtype, values):
    expected = np.ones((2, 3), dtype)
    with ss.create_array("a.b2nd", (2, 3), dtype, no_sync=True) as out:
        assert (out.shape, out.dtype) == (expected.shape, expected.dtype)
        out[...] = expected
        try:
            expected[:] = values
        except (ValueError, TypeError, OverflowError) as error:
            with pytest.raises(type(error)):
                out[:] = values
            expected = np.ones((2, 3), dtype)
        else:
            out[:] = values
    assert_same(read_back("a.b2nd"), expected)


def test_the_last_value_of_a_repeated_index_wins():
    places = np.random.default_rng(0).integers(0, 5, 500)
    with ss.create_array("a.b2nd", 5, int) as out:
        out[places] = np.arange(500)
    assert read_back("a.b2nd").tolist() == [np.flatnonzero(places == i)[-1] for i in range(5)]


def test_values_may_be_lazy_arrays_but_not_masked_ones():
    values = np.arange(12).reshape(3, 4)
    with ss.create_array("a.b2nd", (2, 3, 4), "f4") as out:
        out[0] = ss.open_array(ss.write_array(None, values))
        out[1] = dask.array.from_array(values, 2)
        with pytest.raises(ss.UsageError, match="mask"):
            out[0] = np.ma.masked_equal(values, 1)
        with pytest.raises(ss.RangeError, match="out of bounds"):
            out[2] = 1
    assert_same(read_back("a.b2nd"), np.float32([values, values]))


def test_threads_and_dask_fill_one_array():
    values = np.random.default_rng(0).random((600, 700))
    with ss.create_array("a.b2nd", values.shape, float) as out, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: out.__setitem__(i, values[i]), range(300)))
        dask.array.store(
            dask.array.from_array(values[300:], 64), out, lock=False, regions=np.s_[300:, :]
        )
    assert_same(read_back("a.b2nd"), values)


def test_memory_does_not_follow_the_size_even_across_the_chunks():
    program = """
import numpy as np, shardsmith as ss
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
plane = np.arange(512 * 512, dtype="i4").reshape(512, 512) // 4096
before = peak()
with ss.create_array("a.b2nd", (512, 512, 1000), "i4", codec="lz4", threads=2) as out:
    for k in range(1000):
        out[:, :, k] = plane + k
print(peak() - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 450e6
    assert_same(blosc2.open("a.b2nd", mode="r")[80, 3], np.arange(10, 1010, dtype="i4"))


def test_overwritten_values_give_their_scratch_space_back():
    noise = np.random.default_rng(0).integers(0, 256, (1024, 2048), np.uint8)
    with ss.create_array("a.b2nd", noise.shape, "u1") as out:
        for turn in range(30):
            out[1:] = noise[1:] + turn
            assert scratch_bytes() < 3 * noise.nbytes
    assert_same(read_back("a.b2nd")[1:], noise[1:] + 29)


def test_two_datasets_of_one_hdf5_file_are_filled_together():
    ss.write_array("a.h5", [7], name="kept")
    with (
        ss.create_array("a.h5", 2, int, name="g/x", attrs={"units": "m"}) as x,
        ss.create_array("a.h5", 3, int, name="g/y") as y,
    ):
        x[0], y[1:] = 1, 2
    found = [read_back("a.h5", name).tolist() for name in ("kept", "g/x", "g/y")]
    assert found == [[7], [1, 0], [0, 2, 2]]
    with h5py.File("a.h5") as file:
        assert dict(file["g/x"].attrs) == {"units": "m"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "missing/a.b2nd"}, "folder does not exist"),
        ({"path": "a.npy"}, "b2nd"),
        ({"path": None}, "not a path"),
        ({"path": "old.h5", "name": "g"}, "is a group"),
        ({"path": "a.h5", "dtype": "U3"}, "HDF5 has no type"),
        ({"path": "a.h5", "name": "a//b"}, "not the name"),
        ({"shape": (2, -1)}, "negative"),
        ({"shape": (2.5,)}, "cannot have the shape"),
        ({"shape": (1,) * 17}, "16 axes"),
        ({"shape": (10**5, 10**5), "chunks": (2, 2)}, "67 million"),
        ({"dtype": object}, "object"),
        ({"codec": "snappy"}, "'zstd'"),
        ({"threads": -1}, "negative"),
        ({"attrs": {"a": object()}}, "attribute 'a'"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_filled(arguments, message):
    ss.write_array("old.h5", [1], name="g/d")
    with pytest.raises(ss.Error, match=message):
        ss.create_array(**{"path": "a.b2nd", "shape": (2, 3), "dtype": "f4", **arguments})
    assert os.listdir() == ["old.h5"]


def fill_and_then(path, end):
    with ss.create_array(path, (600, 600), int) as out:
        out[...] = np.arange(360_000).reshape(600, 600)
        end(out)


@pytest.mark.parametrize("path", ["a.b2nd", "a.h5"])
def test_an_exception_or_a_kill_leaves_the_old_file_and_nothing_else(path):
    ss.write_array(path, [1])
    kept = []
    with pytest.raises(KeyError):
        fill_and_then(path, lambda out: {}[kept.append(out)])
    assert scratch_bytes() == 0
    with pytest.raises(ss.UsageError, match="discarded"):
        kept[0].close()
    killed = exit_code_of_fork(fill_and_then, path, lambda _: os.kill(os.getpid(), signal.SIGKILL))
    assert killed == -signal.SIGKILL
    assert (os.listdir(), read_back(path).tolist()) == ([path], [1])


def test_an_assignment_that_failed_midway_is_never_published():
    noise = np.random.default_rng(0).random((600, 600))
    out = ss.create_array("a.b2nd", noise.shape, float)
    with files_limited_to(1000), pytest.raises(ss.StorageError, match=r"scratch file of .*a\.b2nd"):
        out[...] = noise
    with pytest.raises(ss.UsageError, match="failed midway"):
        out.close()
    assert os.listdir() == []


def test_a_failed_close_can_be_repeated_from_another_folder(monkeypatch):
    noise = np.random.default_rng(0).random(1000)
    out = ss.create_array("a.b2nd", noise.shape, float)
    out[:] = noise
    with files_limited_to(1000), pytest.raises(ss.StorageError):
        out.close()
    os.mkdir("other")
    monkeypatch.chdir("other")
    out.close()
    out.close()
    assert_same(read_back("../a.b2nd"), noise)
    with pytest.raises(ss.UsageError, match="closed"):
        out[0] = 1


def test_forgetting_to_close_warns():
    with pytest.warns(UserWarning, match="never closed"):
        ss.create_array("a.b2nd", 3, int)[0] = 1
    assert os.listdir() == []


def test_another_process_is_refused_and_does_no_harm():
    def in_child(out):
        for action in (lambda: out.__setitem__(..., 1), out.close, lambda: pickle.dumps(out)):
            with pytest.raises(ss.UsageError, match="only by the process that created it"):
                action()

    def fork(out):
        assert exit_code_of_fork(in_child, out) == 0

    fill_and_then("a.b2nd", fork)
    assert_same(read_back("a.b2nd"), np.arange(360_000).reshape(600, 600))
