"""HDF5 datasets whose values lie in other files: virtual sources, raw files and external links."""

import itertools
import os
import resource
from pathlib import Path

import h5py
import numpy as np
import pytest
import shardsmith as ss
from support import rejects, run

ROWS = [[1] * 4, [2] * 4]


def write_part(path, value, name="x", length=4):
    Path(path).parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file[name] = np.full(length, value, "i4")


def write_virtual(path, sources, shape=(4,)):
    layout = h5py.VirtualLayout((len(sources), *shape), "i4")
    for i, source in enumerate(sources):
        layout[i] = h5py.VirtualSource(source, "x", shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=-1)


@pytest.fixture
def _run():
    write_part("run/a.h5", 1)
    write_part("run/b.h5", 2)
    write_virtual("run/all.h5", ["a.h5", "b.h5"])
    write_virtual("run/outer.h5", ["all.h5"], (2, 4))


@pytest.mark.usefixtures("_run")
@pytest.mark.parametrize("file", ["run/all.h5", "run/outer.h5"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (os.remove, "is gone"),
        (lambda path: write_part(path, 2, name="y"), "no such dataset"),
        (lambda path: write_part(path, 2, length=3), "smaller"),
        (lambda path: os.truncate(path, 1000), "cannot be opened"),
    ],
)
def test_a_virtual_source_that_is_gone_is_an_error_or_a_reject(file, spoil, cause):
    assert ss.open_array(file)[:].reshape(2, 4).tolist() == ROWS
    spoil("run/b.h5")
    with pytest.raises(ss.DataError, match=f"{file}.*b.h5:x.*{cause}"):
        ss.open_array(file)
    assert cause in run("slice", file, "0", status=1).stderr
    ss.pack_arrays([file, "run/a.h5"], "out", max_rejects=1)
    assert len(ss.open("out")) == 1
    assert [cause in reject["reason"] for reject in rejects()] == [True]


@pytest.mark.usefixtures("_run")
@pytest.mark.parametrize("file", ["run/all.h5", "run/outer.h5"])
def test_a_source_that_goes_after_opening_is_still_read(file):
    array = ss.open_array(file)
    os.remove("run/b.h5")
    assert array[:].reshape(2, 4).tolist() == ROWS


def test_there_may_be_more_sources_than_open_files():
    for i in range(60):
        write_part(f"{i}.h5", i)
    write_virtual("all.h5", [f"{i}.h5" for i in range(60)])

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    assert run("slice", "all.h5", ":,0", preexec_fn=limit).stdout == f"{list(range(60))}\n"


def test_sources_are_found_where_libhdf5_finds_them():
    write_part("run/moved.h5", 1)
    write_part("working.h5", 2)
    write_part("prefixed/far.h5", 3)
    write_part("run/5%.h5", 4)
    write_virtual("run/all.h5", ["/no/such/folder/moved.h5", "working.h5", "far.h5", "5%%.h5"])
    os.symlink("run/all.h5", "link.h5")
    for prefix in ["nowhere:prefixed", "${ORIGIN}/../prefixed"]:
        shown = run("slice", "run/all.h5", ":,0", env={"HDF5_VDS_PREFIX": prefix})
        assert shown.stdout == "[1, 2, 3, 4]\n"
    shown = run("slice", "link.h5", ":,0", env={"HDF5_VDS_PREFIX": "prefixed"})
    assert shown.stdout == "[1, 2, 3, 4]\n"


def test_a_gap_in_a_numbered_series_of_sources_is_an_error():
    for i in range(3):
        write_part(f"part{i}.h5", i)
    space = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
    space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (4,), (4,))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, b"part%b.h5", b"x", h5py.h5s.create_simple((4,)))
    with h5py.File("all.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.STD_I32LE, space, creation)
    assert ss.open_array("all.h5")[::4].tolist() == [0, 1, 2]
    os.remove("part1.h5")
    with pytest.raises(ss.DataError, match="part1.h5:x, which is gone"):
        ss.open_array("all.h5")


def test_sources_that_form_a_loop_are_refused():
    write_virtual("a.h5", ["b.h5"], (1,))
    write_virtual("b.h5", ["a.h5"], (1,))
    with pytest.raises(ss.DataError, match="loop"):
        ss.open_array("a.h5")


@pytest.mark.usefixtures("_run")
def test_a_file_in_memory_reaches_only_its_own_datasets():
    with h5py.File("run/all.h5", "r+") as file:
        file["link"], file["own"] = h5py.ExternalLink("a.h5", "x"), np.arange(4)
        layout = h5py.VirtualLayout((4,), "i8")
        layout[:] = h5py.VirtualSource(file["own"])
        file.create_virtual_dataset("view", layout)
    contents = Path("run/all.h5").read_bytes()
    assert ss.open_array(contents, "view")[:].tolist() == [0, 1, 2, 3]
    for name in ("x", "link"):
        with pytest.raises(ss.DataError, match="a.h5.*local"):
            ss.open_array(contents, name)


@pytest.mark.parametrize("name", ["raw", "view"])
def test_a_raw_file_that_is_gone_or_cut_is_an_error(name):
    with h5py.File("a.h5", "w") as file:
        places = [("one.bin", 8, 16), ("two.bin", 0, h5py.h5f.UNLIMITED)]
        raw = file.create_dataset("raw", data=np.int32(ROWS), external=places)
        layout = h5py.VirtualLayout((2, 4), "i4")
        layout[:] = h5py.VirtualSource(raw)
        file.create_virtual_dataset("view", layout)
    assert ss.open_array("a.h5", name)[:].tolist() == ROWS
    os.mkdir("elsewhere")
    prefix = {"HDF5_EXTFILE_PREFIX": "${ORIGIN}"}
    shown = run("slice", "../a.h5", ":,0", "--name", name, cwd="elsewhere", env=prefix)
    assert shown.stdout == "[1, 2]\n"
    os.truncate("two.bin", 15)
    with pytest.raises(ss.DataError, match="two.bin, which is cut off"):
        ss.open_array("a.h5", name)
    os.remove("one.bin")
    with pytest.raises(ss.DataError, match="one.bin, which is not found"):
        ss.open_array("a.h5", name)


@pytest.fixture
def _links():
    write_part("parts/a.h5", 1)
    write_part("parts/b.h5", 2, name="group/x")
    with h5py.File("parts/b.h5", "r+") as file:
        file["group/back"] = h5py.ExternalLink("../index.h5", "/")
    with h5py.File("index.h5", "w") as file:
        file["own"] = np.zeros(4, "i4")
        file["links/a"] = h5py.ExternalLink("parts/a.h5", "x")
        file["links/b"] = h5py.ExternalLink("parts/b.h5", "group")
        file["soft"] = h5py.SoftLink("/links/a")


@pytest.mark.usefixtures("_links")
def test_a_pack_follows_external_links_to_each_array_once():
    assert not ss.pack_arrays("index.h5", "out").warnings
    assert [(row["id"], row["array"][0]) for row in ss.open("out")] == [
        ("index.h5:/own", 0),
        ("index.h5:/links/a", 1),
        ("index.h5:/links/b/x", 2),
    ]
    assert ss.open_array("index.h5").info()["name"] == "/own"


@pytest.mark.usefixtures("_links")
@pytest.mark.parametrize("spoil", [os.remove, lambda path: write_part(path, 0, name="y")])
def test_an_external_link_that_leads_nowhere_is_an_error_or_a_reject(spoil):
    spoil("parts/a.h5")
    spoil("parts/b.h5")
    for name, target in [("links/a", "a.h5:x"), ("links/b/x", "b.h5:group"), ("soft", "/links/a")]:
        with pytest.raises(ss.DataError, match=f"links to .*{target}, which is gone"):
            ss.open_array("index.h5", name)
    ss.pack_arrays("index.h5", "out", max_rejects=2)
    assert len(ss.open("out")) == 1
    assert ["which is gone" in reject["reason"] for reject in rejects()] == [True, True]
    assert "parts/a.h5" in run("info", "index.h5").stderr


@pytest.mark.usefixtures("_links")
def test_a_file_that_is_packed_itself_and_through_links_gives_a_warning():
    with pytest.warns(UserWarning, match="a.h5 is packed both itself and through"):
        ss.pack_arrays(["index.h5", "parts/a.h5"], "out")


@pytest.mark.usefixtures("_links")
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_file_may_be_open_itself_through_a_link_and_as_a_source_at_once(order):
    with h5py.File("parts/a.h5", "a", libver="latest") as file:
        file.create_dataset("kept_open", data=[1] * 4, chunks=(2,))
        layout = h5py.VirtualLayout((4,), "i4")
        layout[:] = h5py.VirtualSource("parts/a.h5", "x", (4,))
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    ways = [("index.h5", "links/a"), ("parts/a.h5", "kept_open"), ("virtual.h5", "x")]
    arrays = [ss.open_array(*ways[i]) for i in order]
    assert [array[0] for array in arrays] == [1, 1, 1]
