"""Our reader of HDF5's metadata against h5py, on every structure and version of the format."""

import ctypes
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import h5py
import hdf5_structures as structures
import numpy as np
import pytest
import shardsmith as ss
from hdf5_structures import VERSIONS, new_file
from random_arrays import assert_reads_as, assert_same
from support import HELPERS, rejects, run


def names_in(file):
    names = []
    file.visititems(lambda name, found: names.append(name) if hasattr(found, "shape") else None)
    return names


def assert_reads_as_h5py(path, names=None, keys=2, twin=None):
    rng = np.random.default_rng(0)
    with h5py.File(twin or path) as file:
        for name in names or names_in(file):
            array, theirs = ss.open_array(path, name), file[name]
            assert_reads_as(array, theirs[...], rng, keys)
            assert array.chunks == theirs.chunks
            if name != "implicit":
                assert array.info()["stored_bytes"] == theirs.id.get_storage_size(), name
            attrs = array.attrs
            assert sorted(attrs) == sorted(theirs.attrs)
            for key, value in theirs.attrs.items():
                if np.asarray(value).dtype.kind in "UO":
                    assert np.array_equal(attrs[key], value)
                else:
                    assert_same(np.asarray(attrs[key]), np.asarray(value), (name, key))


def packed_names(path, **options):
    ss.pack_arrays(path, "out", no_sync=True, overwrite=True, **options)
    return [name.partition(":/")[2] for name in ss.open("out", columns=["id"])[:]["id"]]


@pytest.mark.parametrize(
    ("version", "options"),
    [(version, {}) for version in VERSIONS]
    + [
        (version, options)
        for version in ("earliest", "latest")
        for options in ({"widths": (4, 4)}, {"widths": (4, 8)}, {"shared": True})
    ]
    + [("earliest", {"small_nodes": True}), ("latest", {"cache_image": True})],
    ids=str,
)
def test_every_structure_reads_as_h5py_reads_it(version, options):
    """h5py reads a plainer twin, since it cannot read back all that it writes."""
    for path, chosen in [("a.h5", options), ("twin.h5", {})]:
        with new_file(path, version, **chosen) as file:
            structures.add_everything(file)
    assert_reads_as_h5py("a.h5", twin="twin.h5")
    with h5py.File("twin.h5") as file:
        assert packed_names("a.h5") == names_in(file)
    assert ss.open_array("a.h5", "many/soft/é7919")[()] == 1


@pytest.mark.parametrize("gzip", [None, "gzip"])
@pytest.mark.parametrize(
    ("version", "limits"),
    [("earliest", None), ("v110", (None, 400))]
    + [("latest", limits) for limits in [None, (None, 400), (700, None), (None, None)]],
    ids=str,
)
def test_deep_and_paged_indexes_with_gaps_find_every_chunk(version, limits, gzip):
    """An extensible array is paged from 131,060 chunks on."""
    rng = np.random.default_rng(0)
    expected = np.full((700, 400), -1, "i4")
    with new_file("a.h5", version) as file:
        options = {"chunks": (1, 1), "maxshape": limits, "compression": gzip, "fillvalue": -1}
        dataset = file.create_dataset("x", expected.shape, "i4", **options)
        corners = [(0, 0), (690, 350), *rng.integers(0, (690, 350), (12, 2))]
        for row, column in corners:
            box = np.s_[row : row + 10, column : column + 50]
            dataset[box] = expected[box] = rng.integers(1000, size=(10, 50))
        stored = dataset.id.get_storage_size()
    array = ss.open_array("a.h5")
    assert_reads_as(array, expected, rng, 3)
    assert array.info()["stored_bytes"] == stored


@pytest.mark.parametrize(
    ("version", "compressed"), [("earliest", False), ("latest", False), ("latest", True)]
)
def test_a_vast_group_is_listed_and_searched(version, compressed):
    """Its names fill more than the direct blocks of a fractal heap."""
    names = [f"{i:0>{200 + i % 90}}" for i in range(3000)] + ["x" * 5000] * (not compressed)
    with new_file("a.h5", version) as file:
        group = structures.compressed_group(file, "g") if compressed else file.create_group("g")
        for i, name in enumerate(names):
            group[name] = i
        for name in names[5::7]:
            del group[name]
    for i in [*range(0, len(names), 11), len(names) - 1]:
        if i % 7 != 5:
            assert ss.open_array("a.h5", f"g/{names[i]}")[()] == i
    with pytest.raises(ss.UsageError, match="no dataset"):
        ss.open_array("a.h5", f"g/{names[5]}")
    listed = run("info", "a.h5", "--json").stdout
    assert re.findall(r'"/g/(\w+)"', listed) == sorted(set(names) - set(names[5::7]))


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_many_and_large_attributes_read_as_in_h5py(version):
    with new_file("a.h5", version) as file:
        structures.add_attributes(file, 700)
        file["attributed"].attrs["many texts"] = [str(i) * 40 for i in range(3000)]
        if version == "latest":
            file["attributed"].attrs["vast"] = np.arange(50_000)
    assert_reads_as_h5py("a.h5")


def test_the_complex_class_of_hdf5_2_is_read():
    values = np.complex64([1 + 2j, -3j])
    kind = h5py.h5t.typewrap(
        ctypes.c_int64.in_dll(structures.LIBRARY, "H5T_COMPLEX_IEEE_F32LE_g").value
    )
    with new_file("a.h5", "latest") as file:
        made = h5py.h5d.create(file.id, b"x", kind, h5py.h5s.create_simple((2,)))
        made.write(h5py.h5s.ALL, h5py.h5s.ALL, values, kind)
    assert_same(ss.open_array("a.h5")[:], values)


def test_attributes_of_unusual_bits_are_widened():
    narrow = h5py.h5t.STD_I32BE.copy()
    narrow.set_precision(17)
    narrow.set_offset(3)
    brain = h5py.h5t.IEEE_F32LE.copy()
    brain.set_fields(15, 7, 8, 0, 7)
    brain.set_size(2)
    wanted = {"narrow": [-65536, 5, 0], "brain": [-1.5, np.inf, 2.0**-130]}
    with h5py.File("a.h5", "w") as file:
        file["x"] = 0
        for name, kind in [("narrow", narrow), ("brain", brain)]:
            made = h5py.h5a.create(file["x"].id, name.encode(), kind, h5py.h5s.create_simple((3,)))
            made.write(np.array(wanted[name]))
    assert {name: list(value) for name, value in ss.open_array("a.h5").attrs.items()} == wanted


def test_a_user_block_that_was_added_afterwards_is_skipped():
    with new_file("a.h5", "latest") as file:
        structures.add_layouts(file)
    Path("b.h5").write_bytes(bytes(2048) + Path("a.h5").read_bytes())
    assert_reads_as_h5py("b.h5")


def test_links_that_loop_and_groups_nested_too_deep_are_refused():
    with h5py.File("a.h5", "w") as file:
        file["a"], file["b"] = h5py.SoftLink("b"), h5py.SoftLink("a")
        file["g/" * 300 + "x"] = 1
    with pytest.raises(ss.DataError, match="'/a' links to b"):
        ss.open_array("a.h5", "a")
    with pytest.raises(ss.DataError, match="nested more than 256"):
        ss.open_array("a.h5")


def test_a_file_that_its_writer_has_not_closed_is_refused():
    with h5py.File("a.h5", "w", libver="latest") as file:
        file["x"] = [1, 2]
        file.flush()
        with pytest.raises(ss.DataError, match="open for writing.*h5clear"):
            ss.open_array("a.h5")


def test_what_takes_libhdf5_is_read_or_says_that_the_file_is_too_new():
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("x", data=np.arange(100), scaleoffset=0)
    try:
        assert ss.open_array("a.h5")[:].tolist() == list(range(100))
    except ss.DataError as error:
        assert "takes libhdf5" in str(error)  # noqa: PT017


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_a_damaged_dataset_is_a_reject_and_the_others_are_packed(version):
    with new_file("a.h5", version) as file:
        file["a"], file["b"], file["c"] = [1], [2], [3]
        address = h5py.h5o.get_info(file["b"].id).addr
    with open("a.h5", "r+b") as file:
        file.seek(address)
        file.write(b"\xff" * 4)
    assert packed_names("a.h5", max_rejects=1) == ["a", "c"]
    assert ["damaged" in reject["reason"] for reject in rejects()] == [True]


def test_no_damage_to_checksummed_metadata_changes_a_value():
    values = np.arange(63, dtype="i2").reshape(7, 9)
    with new_file("a.h5", "latest") as file:
        for i, limits in enumerate([None, (None, 9), (None, None)] * 3):
            file.create_dataset(
                str(i), data=values, chunks=(2, 4), maxshape=limits, fletcher32=True
            )
        file["0"].attrs.update({f"a{i}": i for i in range(9)})
    contents = Path("a.h5").read_bytes()
    refused = 0
    for at in np.random.default_rng(0).choice(np.flatnonzero(bytearray(contents)), 600):
        flipped = bytearray(contents)
        flipped[at] ^= 0x10
        try:
            assert all(np.array_equal(ss.open_array(flipped, name)[:], values) for name in "012")
            assert ss.open_array(flipped, "0").attrs == {f"a{i}": i for i in range(9)}
        except ss.DataError:
            refused += 1
    assert refused > 100


def test_damage_to_old_metadata_gives_an_error_or_values():
    with new_file("a.h5", "earliest", small_nodes=True) as file:
        structures.add_everything(file)
    contents = Path("a.h5").read_bytes()
    places = np.flatnonzero(bytearray(contents))
    rng = np.random.default_rng(0)
    read = 0
    for _ in range(300):
        flipped = np.frombuffer(contents, "u1").copy()
        flipped[rng.choice(places, 30)] = rng.integers(256, size=30)
        for name in ["both gzip", "compact", "attributed", "types/8", "many/soft/é0"]:
            with suppress(ss.DataError, ss.UsageError):
                array = ss.open_array(flipped, name)
                read += array[(slice(3),) * array.ndim].ndim == array.ndim and bool(array.info())
    assert 0 < read < 1500


def test_files_that_are_not_mapped_read_the_same():
    with new_file("a.h5", "latest") as file:
        structures.add_everything(file)
        values = np.random.default_rng(0).random((150, 70, 30))
        file["large"] = values
        file.create_dataset("pieces", data=values, chunks=(1, 5, 5))
        file.create_dataset("arrays", (3000,), "(2,3)<i2")[:] = np.arange(18_000).reshape(-1, 2, 3)
    check = (
        "from test_hdf5_structures import *; assert_reads_as_h5py('a.h5');"
        "assert_reads_as_h5py('a.h5', ['large', 'pieces'], 30)"
    )
    folders = f"{HELPERS}:{Path(__file__).parent}"
    environment = os.environ | {"SHARDSMITH_MMAP": "0", "PYTHONPATH": folders}
    subprocess.run([sys.executable, "-c", check], env=environment, check=True)


def test_every_public_hdf5_file_has_the_datasets_and_attributes_that_h5py_sees(public_data):
    paths = [path for path in public_data.rglob("*") if path.is_file() and h5py.is_hdf5(path)]
    assert len(paths) > 50
    for path in paths:
        with h5py.File(path) as file:
            for name in names_in(file):
                theirs = file[name]
                bare = "not a netCDF variable" in str(theirs.attrs.get("NAME"))
                if bare or theirs.dtype.hasobject or "32008" in theirs._filters:
                    continue
                array = ss.open_array(path, name)
                assert array.info()["stored_bytes"] == theirs.id.get_storage_size()
                if path.suffix == ".cgns":
                    assert_same(array[...], theirs[...])
                for key, value in array.attrs.items():
                    if not isinstance(value, str | bytes | list):
                        assert_same(np.asarray(value), np.asarray(theirs.attrs[key]), (path, key))


def test_the_command_reads_the_latest_format():
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("x", data=[[1, 2]], compression="gzip").attrs["steady"] = True
    assert run("slice", "a.h5", "0").stdout == "[1, 2]\n"
    assert "steady" in run("info", "a.h5").stdout
