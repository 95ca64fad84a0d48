"""Virtual datasets, against h5py."""

import itertools

import h5py
import numpy as np
import pytest
import shardsmith as ss
from h5py import h5s
from random_arrays import assert_reads_as, choose

VERSIONS = ["earliest", "v110", "latest"]


def assert_as_h5py(rng):
    with h5py.File("all.h5") as file:
        expected = file["x"][...]
    assert_reads_as(ss.open_array("all.h5", "x"), expected, rng, 6)


def write_virtual(version, shape, dtype, mappings, limits=None):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_fill_value(np.array(111, dtype))
    for place, file, name, taken in mappings:
        creation.set_virtual(place, file.encode(), name.encode(), taken)
    with h5py.File("all.h5", "w", libver=version) as file:
        kind = h5py.h5t.py_create(np.dtype(dtype))
        h5py.h5d.create(file.id, b"x", kind, h5s.create_simple(shape, limits), creation)


def random_selection(rng, shape, lengths):
    """Of that many indices on each axis: in stripes, or else chosen one by one."""
    space = h5s.create_simple(shape)
    if rng.random() < 0.3:
        space.select_none()
        axes = [rng.choice(n, k, replace=False) for n, k in zip(shape, lengths, strict=True)]
        for corner in itertools.product(*axes):
            space.select_hyperslab(corner, (1,) * len(shape), op=h5s.SELECT_OR)
        return space
    stripes = []
    for extent, length in zip(shape, lengths, strict=True):
        block = choose(rng, [size for size in range(1, length + 1) if length % size == 0])
        count = length // block
        gap = int(rng.integers((extent - length) // max(count - 1, 1) + 1))
        start = int(rng.integers(extent - length - gap * (count - 1) + 1))
        stripes.append((start, count, block + gap, block))
    space.select_hyperslab(*zip(*stripes, strict=True))
    return space


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("seed", range(4))
def test_random_mappings_read_as_in_h5py(version, seed):
    rng = np.random.default_rng(seed)
    for _ in range(12):
        mappings = []
        for _ in range(rng.integers(1, 4)):
            lengths = rng.integers(1, 5, 3).tolist()
            a, b, c = lengths
            others = choose(
                rng, [lengths, [c, b, a], [a * b * c], [a, 1, b, c], [a * b, c], [a, b * c]]
            )
            shape = tuple(length + int(rng.integers(9)) for length in others)
            values = rng.integers(99, size=shape).astype(choose(rng, ["<i4", "<i4", ">i2", "f8"]))
            file, name = choose(rng, ["first source.h5", "second source.h5"]), f"{rng.random()}"
            with h5py.File(file, "a", libver=version) as source:
                source.create_dataset(name, data=values, **choose(rng, [{}, {"compression": 1}]))
            place = random_selection(rng, (9, 12, 11), lengths)
            taken = random_selection(rng, shape, others)
            mappings += [(place, file, name, taken)] * choose(rng, [1, 2])
        write_virtual(version, (9, 12, 11), "<i4", mappings)
        assert_as_h5py(rng)


def test_a_selection_that_is_no_grid_reads_as_in_h5py():
    with h5py.File("a.h5", "w") as file:
        file["x"] = np.arange(23)
    place = h5s.create_simple((6, 7))
    place.select_hyperslab((0, 3), (4, 4))
    place.select_hyperslab((2, 0), (2, 2), op=h5s.SELECT_OR)
    place.select_hyperslab((3, 2), (3, 1), op=h5s.SELECT_OR)
    write_virtual("latest", (6, 7), "i8", [(place, "a.h5", "x", h5s.create_simple((23,)))])
    assert_as_h5py(np.random.default_rng(0))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("block", [1, 2])
def test_sources_that_grow_and_take_turns_read_as_in_h5py(version, block):
    mappings = []
    for i, length in enumerate([7, 4, 0]):
        with h5py.File(f"{i}.h5", "w", libver=version) as file:
            values = np.arange(3 * length).reshape(3, length) + 100 * i
            file.create_dataset("x", data=values, maxshape=(3, None), chunks=(2, 2))
        place, taken = (h5s.create_simple((3, 1), (3, h5s.UNLIMITED)) for _ in range(2))
        place.select_hyperslab((0, i * block), (1, h5s.UNLIMITED), (1, 3 * block), (3, block))
        taken.select_hyperslab((0, 0), (1, 1), (1, 1), (3, h5s.UNLIMITED))
        mappings.append((place, f"{i}.h5", "x", taken))
    write_virtual(version, (3, 1), "i8", mappings, (3, h5s.UNLIMITED))
    assert_as_h5py(np.random.default_rng(0))


@pytest.mark.parametrize("dtype", ["(2,3)<i2", "?", [("a", "f4"), ("b", "S3")]])
def test_elements_of_any_type_read_as_in_h5py(dtype):
    with h5py.File("all.h5", "w", libver="latest") as file:
        source = file.create_dataset("source", (4,), dtype)
        source[...] = (
            np.arange(source[...].size).reshape(source[...].shape).astype(source.dtype.base)
        )
        layout = h5py.VirtualLayout((3, 4), dtype)
        layout[1] = h5py.VirtualSource(source)
        file.create_virtual_dataset("x", layout)
    assert_as_h5py(np.random.default_rng(0))


def test_a_source_that_does_not_convert_is_refused():
    with h5py.File("a.h5", "w") as file:
        file["x"] = np.array([b"a", b"b"])
    both = h5s.create_simple((2,))
    write_virtual("latest", (2,), "f4", [(both, "a.h5", "x", both)])
    with pytest.raises(ss.DataError, match="S1 do not convert to <f4"):
        ss.open_array("all.h5")


def test_frames_that_are_laid_out_as_a_scan_keep_their_places():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (300 * 200, 512, 512), "u2", chunks=(1, 512, 512))[403, 5] = 7
    scan, frames = (300, 200, 512, 512), (300 * 200, 512, 512)
    write_virtual(
        "latest", scan, "u2", [(h5s.create_simple(scan), "a.h5", "x", h5s.create_simple(frames))]
    )
    assert np.argwhere(ss.open_array("all.h5")[:4, :5, :9, 0]).tolist() == [[2, 3, 5]]


def test_a_reshape_of_too_many_rows_is_refused():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (10**7, 2), "i1")
    mapping = (h5s.create_simple((2 * 10**7,)), "a.h5", "x", h5s.create_simple((10**7, 2)))
    write_virtual("latest", (2 * 10**7,), "i1", [mapping])
    with pytest.raises(ss.DataError, match="separate runs"):
        ss.open_array("all.h5")
