"""What write_array and create_array make of a .zarr path, as other libraries read it."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss
import xarray
import zarr
from random_arrays import assert_reads_as, assert_same, choose, random_array, random_cell
from support import files, write
from zarr_stores import CORE_DTYPES, CUBE, OTHER_DTYPES, save, with_tensorstore

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning"
)


def random_layout(rng, shape):
    blocks = random_cell(rng, shape, over=2)
    layout = {
        "blocks": blocks,
        "chunks": tuple(n * choose(rng, [1, 2, 3]) for n in blocks),
        "patch": random_cell(rng, shape),
        "codec": choose(rng, ["lz4", "lz4hc", "zstd", "zstd", "zlib", "blosclz"]),
        "level": choose(rng, [0, 1, 5]),
        "filters": choose(rng, [[], "shuffle", "bitshuffle"]),
    }
    return {name: value for name, value in layout.items() if rng.random() < 0.6}


@pytest.mark.parametrize("seed", range(80))
def test_zarr_python_and_tensorstore_read_what_we_write(seed):
    rng = np.random.default_rng(seed)
    given = random_array(rng, [*CORE_DTYPES, *OTHER_DTYPES, np.dtype(">c8"), np.dtype(">i2")])
    values = (
        given.byteswap().view(given.dtype.newbyteorder()) if given.dtype.str[0] == ">" else given
    )
    ss.write_array("a.zarr", given, no_sync=True, **random_layout(rng, values.shape))
    assert_reads_as(ss.open_array("a.zarr"), values, rng, keys=3)
    assert_same(np.asarray(zarr.open_array("a.zarr")[...]), values)
    if values.dtype in CORE_DTYPES:
        assert_same(with_tensorstore("a.zarr").read().result(), values)


@pytest.mark.parametrize("filters", ["shuffle", "bitshuffle", []])
@pytest.mark.parametrize("count", [65_536 * 2 + 1000, 65_536 + 77])
def test_zarr_python_reads_a_chunk_of_several_blosc_blocks(filters, count):
    values = np.arange(count, dtype="f4")
    ss.write_array("a.zarr", values, blocks=[count], codec="lz4", filters=filters)
    assert_same(zarr.open_array("a.zarr")[:], values)
    assert_reads_as(ss.open_array("a.zarr"), values, np.random.default_rng(0))


def test_chunks_are_shards_and_the_bytes_do_not_depend_on_threads():
    for threads in (1, 4):
        ss.write_array(
            f"{threads}.zarr/", CUBE, chunks=(4, 4, 8), blocks=(2, 4, 4), threads=threads
        )
    theirs = zarr.open_array("1.zarr")
    assert (theirs.shards, theirs.chunks) == ((4, 4, 8), (2, 4, 4))
    assert files("1.zarr") == files("4.zarr")


def test_xarray_decodes_a_group_of_ours_as_it_does_the_source():
    values = np.float32([[1.5, np.nan, 0], [4, 5, 6]])
    data = xarray.Dataset({name: (("time", "x"), values, {"units": "K"}) for name in "abc"})
    data["time"] = np.array(["2020-01-01", "2020-01-03"], "M8[ns]")
    packed = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99}
    data.to_zarr("old.zarr", zarr_format=2, encoding={"a": packed, "b": {"_FillValue": -999.9}})
    for name in data.variables:
        ss.write_array("new.zarr", ss.open_array("old.zarr", name), name)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        xarray.testing.assert_identical(xarray.open_zarr("new.zarr").load(), data)
    assert with_tensorstore("new.zarr/c").domain.labels == ("time", "x")


def test_xarray_opens_arrays_whose_axes_have_no_names():
    ss.write_array("a.zarr", CUBE, "a")
    ss.write_array("a.zarr", np.float32(2), "scalar")
    ss.write_array("a.zarr", CUBE[0], "b")
    data = xarray.open_zarr("a.zarr")
    assert (data.b.dims, data.scalar.values) == (("b_dim_0", "b_dim_1"), 2)
    assert_same(data.a.values, CUBE)


def test_attributes_become_strict_json():
    attrs = {"range": np.float32([[0.5, np.inf]]), "pair": (1, {"a": np.int8(2)}), "raw": b"ab"}
    attrs |= {"missing_value": np.nan, "_FillValue": np.float32([7]), "text": "é\n"}
    ss.write_array("a.zarr", np.float32([7, 7, 1, np.nan]), attrs=attrs, blocks=[2])
    assert zarr.open_array("a.zarr").attrs.asdict() == {
        "range": [[0.5, "Infinity"]],
        "pair": [1, {"a": 2}],
        "raw": "ab",
        "missing_value": "NaN",
        "_FillValue": "AAAAAAAAHEA=",
        "text": "é\n",
    }
    assert_same(with_tensorstore("a.zarr").read().result(), np.float32([7, 7, 1, np.nan]))
    assert np.isnan(ss.open_array("a.zarr", decode=True)[:]).tolist() == [True, True, False, True]


@pytest.mark.parametrize("consolidated", [False, True])
def test_a_group_keeps_its_other_arrays_and_its_consolidated_metadata(consolidated):
    root = zarr.open_group("a.zarr", attributes={"top": np.inf})
    root.create_array("kept", data=CUBE)
    root.create_array("g/old", data=CUBE)
    for path in ["g", ""] * consolidated:
        zarr.consolidate_metadata("a.zarr", path)
    ss.write_array("a.zarr", CUBE[0] * 0.5, "/g/old")
    ss.write_array("a.zarr", CUBE[1], "g/h/new")
    root = zarr.open_group("a.zarr", use_consolidated=consolidated)
    assert root.attrs["top"] == np.inf
    for name, values in {"kept": CUBE, "g/old": CUBE[0] * 0.5, "g/h/new": CUBE[1]}.items():
        assert_same(root[name][...], values)
    assert zarr.open_group("a.zarr/g", use_consolidated=consolidated)["old"].shape == (7, 8)
    assert (zarr.open_group("a.zarr").metadata.consolidated_metadata is not None) == consolidated
    assert [*Path().rglob(".*")] == []


def test_an_array_may_replace_its_own_source():
    save("a.zarr", zarr_format=2)
    ss.write_array("a.zarr", ss.open_array("a.zarr"))
    assert sorted(files("a.zarr")) == ["c/0/0/0", "zarr.json"]
    assert_same(zarr.open_array("a.zarr")[...], CUBE)


def test_nothing_but_an_array_is_ever_replaced():
    write("notes.zarr/0", "mine")
    write("file.zarr", "mine")
    save("array.zarr")
    save("annotated.zarr")
    write("annotated.zarr/notes.txt", "mine")
    zarr.open_group("old.zarr", zarr_format=2)
    ss.write_array("group.zarr", CUBE, "g/a")
    write("group.zarr/photos/a.jpg", "mine")
    before = files(".")
    places = [(f"{stem}.zarr", None) for stem in ("notes", "file", "annotated", "group")]
    places += [(f"{stem}.zarr", "a") for stem in ("notes", "array", "old")]
    places += [("group.zarr", name) for name in ("g", "g/a/b", "photos", "photos/b")]
    for path, name in places:
        with pytest.raises(ss.ConflictError):
            ss.write_array(path, CUBE, name)
        with pytest.raises(ss.ConflictError):
            ss.create_array(path, 3, "u1", name=name)
    assert files(".") == before


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (CUBE, {"chunks": (4, 4, 4), "blocks": (3, 4, 4)}, "divide"),
        (CUBE, {"chunks": (4, 4)}, "3 axes"),
        (CUBE, {"filters": ["shuffle", "bytedelta"]}, "one filter"),
        (CUBE, {"name": "../a"}, "not a name"),
        (CUBE, {"name": "zarr.json"}, "cannot be a name"),
        (np.zeros(2, np.longdouble), {}, "no type"),
        (np.zeros(2, "u1,>i2"), {}, "big-endian"),
    ],
)
def test_what_zarr_cannot_hold_is_refused(values, options, message):
    with pytest.raises(ss.UsageError, match=message):
        ss.write_array("a.zarr", values, **options)
    assert [*Path().iterdir()] == []


def test_create_array_appears_when_it_is_closed_and_leaves_out_empty_shards():
    with ss.create_array("a.zarr", (8, 6), "f4", name="a", chunks=(4, 6)) as out:
        out[5:, ::2] = 1
        assert not Path("a.zarr").exists()
    assert sorted(files("a.zarr/a")) == ["c/1/0", "zarr.json"]
    assert xarray.open_zarr("a.zarr").a.values.sum(axis=1).tolist() == [0] * 5 + [3] * 3


def download(store, url):
    folder = Path(f"copy-{len([*Path().iterdir()])}")
    for name, data in store.files(url).items():
        write(folder / name, data)
    return folder


def test_an_object_store_gets_the_bytes_that_a_disk_does(store):
    for path in ("a.zarr", f"{store.url}/a.zarr"):
        ss.write_array(path, CUBE, "g/a", chunks=(3, 7, 8))
        with ss.create_array(path, 3, "u1", name="b") as out:
            out[1] = 1
    assert store.files(f"{store.url}/a.zarr") == files("a.zarr")


def test_a_remote_array_is_old_or_new_wherever_its_writer_is_stopped(store):
    url, new = f"{store.url}/a.zarr", np.int16([0, 0, 5, 6])
    ss.write_array(url, np.arange(1, 7), "a", chunks=[3])
    for allowed in range(99):
        store.reset()
        store.fault = lambda method, path, allowed=allowed: (
            "denied"
            if method not in ("GET", "HEAD")
            and sum(asked not in ("GET", "HEAD") for asked, _ in store.log) >= allowed
            else None
        )
        try:
            ss.write_array(url, new, "a", chunks=[2])
            break
        except ss.StorageError:
            store.reset()
        seen = zarr.open_group(download(store, url), mode="r")["a"][:].tolist()
        assert seen in ([1, 2, 3, 4, 5, 6], new.tolist())
    assert allowed > 3
    folder = download(store, url)
    assert len(files(folder)) == 3
    assert_same(zarr.open_consolidated(folder)["a"][:], new)
    assert json.loads((folder / "a/zarr.json").read_text())["shape"] == [4]
