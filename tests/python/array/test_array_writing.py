"""`write_array`, read back by python-blosc2, h5py and PyTables."""

import io
import os
import subprocess
import sys
import time
from pathlib import Path

import blosc2
import dask.array
import h5py
import hdf5plugin
import numpy as np
import pytest
import shardsmith as ss
import tables
from random_arrays import (
    HDF5_DTYPES,
    assert_reads_as,
    assert_same,
    choose,
    random_array,
    random_layout,
)

VALUES = np.random.default_rng(0).normal(size=(40, 50, 60)).astype(np.float32)


@pytest.mark.parametrize("seed", range(30))
def test_python_blosc2_reads_any_array_in_any_layout(seed):
    rng = np.random.default_rng(seed)
    for _ in range(8):
        values = random_array(rng)
        values = choose(rng, [values, values.T, np.flip(values) if values.ndim else values])
        layout = random_layout(rng, values.shape)
        ss.write_array("a.b2nd", values, no_sync=True, **layout)
        theirs = blosc2.open("a.b2nd", mode="r")
        assert_same(np.asarray(theirs[...]), values, layout)
        assert theirs.chunks == layout.get("chunks", theirs.chunks)
        assert theirs.blocks == layout.get("blocks", theirs.blocks)
        assert_reads_as(ss.open_array("a.b2nd"), values, rng, 3)
        assert ss.write_array(None, values, **layout) == Path("a.b2nd").read_bytes()


@pytest.mark.parametrize("seed", range(20))
def test_h5py_and_pytables_read_any_array_in_any_layout(seed):
    rng = np.random.default_rng(seed)
    for _ in range(6):
        values = random_array(rng, HDF5_DTYPES)
        layout = random_layout(rng, values.shape)
        if rng.random() < 0.5:
            ss.write_array("a.h5", values, "g/d", no_sync=True, **layout)
        else:
            Path("a.h5").write_bytes(ss.write_array(None, values, "g/d", **layout))
        with h5py.File("a.h5") as file:
            assert_same(file["g/d"][...], values, layout)
            assert (str(hdf5plugin.BLOSC2_ID) in file["g/d"]._filters) == (
                values.ndim * values.size > 0
            )
        assert_reads_as(ss.open_array("a.h5"), values, rng, 3)
        if values.dtype.kind in "iu" and values.ndim * values.size > 0:
            with tables.open_file("a.h5") as file:
                assert np.array_equal(file.root.g.d[1:], values[1:]), layout


def test_python_blosc2_can_go_on_writing_to_our_file():
    ss.write_array("a.b2nd", VALUES, chunks=(20, 20, 20))
    theirs = blosc2.open("a.b2nd", mode="a")
    theirs[3] = 1
    theirs.vlmeta["note"] = "changed"
    array = ss.open_array("a.b2nd")
    assert (array[3].min(), array.attrs) == (1, {"note": "changed"})
    assert_same(array[4:], VALUES[4:])


def test_blocks_have_the_proportions_of_the_array_or_of_a_named_patch():
    def blocks(**layout):
        zeros = np.broadcast_to(np.float32(0), (64, 256, 256))
        return blosc2.ndarray_from_cframe(ss.write_array(None, zeros, **layout)).blocks

    assert blocks(patch=(64, 64, 64)) == (16, 16, 16)
    assert blocks(patch=(1, 256, 256)) == (1, 64, 64)
    for (thin, rows, columns), ratio in [(blocks(), 4), (blocks(patch=(8, 128, 128)), 16)]:
        assert ratio / 2 <= rows / thin <= ratio * 2
        assert rows == pytest.approx(columns, rel=0.25)
        assert 2048 <= thin * rows * columns <= 8192


@pytest.mark.parametrize(
    ("plane", "deepest"), [((3000,), 64), ((100, 120), 4), ((1, 100, 120), 4), ((8, 8), 64)]
)
def test_a_longer_array_does_not_get_deeper_blocks(plane, deepest):
    def depth(length):
        zeros = np.broadcast_to(np.uint8(0), (length, *plane))
        return ss.open_array(ss.write_array(None, zeros, codec="lz4")).info()["blocks"][0]

    assert depth(3072) == depth(6144) == deepest


def test_zstd_is_chosen_only_where_it_saves_much():
    rng = np.random.default_rng(0)
    for highest, codec in [(256, "lz4"), (7, "zstd")]:
        frame = ss.write_array(None, rng.integers(0, highest, (200, 300), np.int32))
        assert ss.open_array(frame).info()["compression"] == f"shuffle, {codec}"


@pytest.mark.parametrize("name", [None, "d"])
def test_bytes_do_not_depend_on_threads_variables_or_time(name):
    np.save("a.npy", VALUES)
    program = (
        "import shardsmith as ss\n"
        f"ss.write_array('b', ss.open_array('a.npy'), {name!r}, (8, 8, 60), threads=7)"
    )
    blosc = {
        "CLEVEL": "1",
        "SHUFFLE": "BITSHUFFLE",
        "COMPRESSOR": "zlib",
        "SPLITMODE": "NEVER",
        "NTHREADS": "3",
    }
    environment = os.environ | {f"BLOSC_{variable}": value for variable, value in blosc.items()}
    ss.write_array("a", VALUES, name, (8, 8, 60), threads=1)
    time.sleep(1)
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_attributes_carry_over_from_format_to_format():
    attrs = {
        "units": "°C",
        "scale_factor": np.float32(0.1),
        "range": np.array([[1, 2]], ">i2"),
        "count": 7,
        "flag": True,
        "names": ["a", "bc"],
        "a name that is longer than Blosc2 allows": 0.25,
    }
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("d", data=VALUES).attrs.update(attrs)
    ss.write_array("b.b2nd", ss.open_array("a.h5"))
    ss.write_array("c.h5", ss.open_array("b.b2nd"), attrs={"nested": {"a": [1, None]}})
    with h5py.File("c.h5") as file:
        copies = [ss.open_array("b.b2nd").attrs, dict(file["data"].attrs)]
    assert copies[1].pop("nested") == '{"a":[1,null]}'
    for copy in copies:
        np.testing.assert_equal(copy, attrs)
        assert (copy["scale_factor"].dtype, copy["range"].dtype) == (np.float32, ">i2")
    theirs = blosc2.open("b.b2nd", mode="r")
    assert (theirs.vlmeta["units"], theirs.vlmeta["scale_factor"]) == ("°C", np.float32(0.1))


def test_python_values_pass_both_ways_with_python_blosc2():
    attrs = {"tuple": (1, "a"), "map": {"k": [None, b"\xff"]}, "z": 2j, "set": {1}}
    theirs = blosc2.asarray(VALUES)
    theirs.vlmeta.update(attrs)
    assert ss.open_array(theirs.to_cframe()).attrs == attrs
    ours = blosc2.ndarray_from_cframe(ss.write_array(None, VALUES, attrs=attrs))
    assert ours.vlmeta[:] == attrs


def test_other_libraries_arrays_are_read_a_part_at_a_time():
    class Large:
        shape, dtype, chunks, largest = (300, 700, 700), np.dtype("u1"), (1, 700, 700), 0

        def __getitem__(self, box):
            i, j, k = (axis.astype("u1") for axis in np.ogrid[box])
            self.largest = max(self.largest, i.size * j.size * k.size)
            return i + 3 * j + 5 * k

    source = Large()
    array = ss.open_array(ss.write_array(None, source, codec="lz4"))
    assert source.largest < array.size / 2
    assert_same(array[:, 650:, 100:140], source[0:300, 650:700, 100:140])
    with h5py.File("a.h5", "w") as file:
        for lazy in (file.create_dataset("d", data=VALUES), dask.array.from_array(VALUES, 25)):
            file_object = io.BytesIO()
            ss.write_array(file_object, lazy)
            assert_same(ss.open_array(file_object)[...], VALUES)


def test_an_hdf5_file_keeps_its_other_objects():
    with h5py.File("a.h5", "w") as file:
        file["g/kept"] = [1, 2]
    for values in (VALUES, VALUES[0]):
        ss.write_array("a.h5", values, name="g/new")
        with h5py.File("a.h5") as file:
            assert_same(file["g/new"][...], values)
            assert file["g/kept"][...].tolist() == [1, 2]
    with pytest.raises(ss.UsageError, match="is a group"):
        ss.write_array("a.h5", VALUES, name="g")


@pytest.mark.parametrize("path", ["a.b2nd", "a.h5"])
def test_a_failure_leaves_the_old_file_and_a_file_may_be_rewritten_from_itself(path):
    class Failing:
        shape, dtype = VALUES.shape, VALUES.dtype

        def __getitem__(self, box):
            raise KeyError("gone")

    ss.write_array(path, VALUES)
    with pytest.raises(KeyError, match="gone"):
        ss.write_array(path, Failing(), codec="lz4")
    old = ss.open_array(path)
    ss.write_array(path, old, chunks=(7, 7, 7))
    assert (os.listdir(), ss.open_array(path).chunks) == ([path], (7, 7, 7))
    assert_same(old[...], VALUES)
    assert_same(ss.open_array(path)[...], VALUES)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"chunks": (2, 2)}, "3 axes"),
        ({"blocks": (0, 1, 1)}, "from 1"),
        ({"chunks": (2, 2, 2), "blocks": (1, 1, 3)}, "larger than the chunks"),
        ({"chunks": (1000, 1000, 1000)}, "2 GiB"),
        ({"chunks": (2**31 - 1,) * 3}, "2 GiB"),
        ({"codec": "snappy"}, "'zstd'"),
        ({"level": 10}, "0 to 9"),
        ({"filters": ["delta"]}, "'bitshuffle'"),
        ({"attrs": {"a": object()}}, "attribute 'a'"),
        ({"data": np.array([None])}, "object"),
        ({"data": np.ma.masked_equal([1, 2], 1)}, "mask"),
        ({"data": np.array(["a"]), "path": "a.h5"}, "HDF5 has no type"),
        ({"path": "a.npy"}, "b2nd"),
    ],
)
def test_what_cannot_be_written_is_refused(options, cause):
    with pytest.raises(ss.UsageError, match=cause):
        ss.write_array(**{"path": "a.b2nd", "data": VALUES, **options})
    assert os.listdir() == []


@pytest.mark.parametrize("part", [np.array([0.5, 1]), np.ma.array(np.int16([1, 2]), mask=[1, 0])])
def test_an_array_that_gives_other_values_than_it_declares_is_refused(part):
    class Scaled:
        shape, dtype = (2,), np.dtype("i2")

        def __getitem__(self, key):
            return part[key]

    with pytest.raises(ss.UsageError, match="float64|masked"):
        ss.write_array("a.b2nd", Scaled())
    assert not os.listdir()
