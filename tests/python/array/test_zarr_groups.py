"""Groups, names and attributes of Zarr stores, on a disk and in an object store."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss
import xarray
import zarr
from random_arrays import assert_reads_as, assert_same
from support import run, write
from zarr_stores import CUBE, edit, save

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
both_versions = pytest.mark.parametrize("version", [2, 3])


def names_in(path):
    return [json.loads(line)["name"] for line in run("info", path, "--json").stdout.splitlines()]


def nested(version):
    root = zarr.open_group("a.zarr", zarr_format=version, attributes={"title": "é"})
    root.create_array("top", data=CUBE, chunks=(3, 7, 8))
    root.create_group("g/h").create_array("deep", data=CUBE[0], attributes={"top": float("inf")})
    zarr.consolidate_metadata("a.zarr")
    return root


def weather(version):
    values = np.float32([[1.5, np.nan, 0], [4, 5, 6]])
    data = xarray.Dataset({name: (("time", "x"), values, {"units": "K"}) for name in "abc"})
    packed = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99}
    encoding = {"a": packed, "b": {"_FillValue": -999.9}, "c": {"_FillValue": None}}
    data.assign_attrs(title="t").to_zarr("a.zarr", zarr_format=version, encoding=encoding)


@both_versions
def test_an_array_is_found_by_its_name_or_its_path(version):
    nested(version)
    assert names_in("a.zarr/") == ["/g/h/deep", "/top"]
    for place in [("a.zarr", "g/h/deep"), ("a.zarr/", "/g/h/deep/"), ("a.zarr/g", "h")]:
        assert_same(ss.open_array(*place)[...], CUBE[0])
    assert ss.open_array("a.zarr/g/h/deep/").attrs == {"top": np.inf}
    for name, message in [(None, "several arrays.*'/top'"), ("tpo", "'/top'"), ("../a", "not a")]:
        with pytest.raises(ss.UsageError, match=message):
            ss.open_array("a.zarr", name)
    with pytest.raises(ss.UsageError, match="no group"):
        ss.open_array("a.zarr/top", "top")


@both_versions
def test_stale_consolidated_metadata_misleads_nothing(version):
    root = nested(version)
    root.create_array("top", data=CUBE[:2] * 0.5, overwrite=True)
    root.create_array("new", data=CUBE)
    shutil.rmtree("a.zarr/g")
    assert names_in("a.zarr") == ["/new", "/top"]
    assert_same(ss.open_array("a.zarr", "top")[...], CUBE[:2] * 0.5)
    with pytest.raises(ss.DataError, match="it is gone"):
        ss.open_array("a.zarr", "g/h/deep")


def test_consolidated_metadata_stands_in_for_documents_that_were_not_copied():
    nested(2)
    for path in [*Path("a.zarr").rglob(".z[ag]*")]:
        path.unlink()
    assert names_in("a.zarr") == ["/g/h/deep", "/top"]
    assert_same(ss.open_array("a.zarr", "top")[...], CUBE)


@both_versions
def test_dims_and_missing_values_are_xarrays(version):
    weather(version)
    raw, decoded = xarray.open_zarr("a.zarr", decode_cf=False), xarray.open_zarr("a.zarr")
    for name in "abc":
        array = ss.open_array("a.zarr", name)
        assert array.dims == ("time", "x")
        assert array.attrs == pytest.approx(raw[name].attrs, nan_ok=True)
        assert_same(ss.open_array("a.zarr", name, decode=True)[...], decoded[name].values)
    assert type(ss.open_array("a.zarr", "a").attrs["_FillValue"]) is np.int16


@both_versions
def test_our_xarray_engine_reads_labels_of_varying_length(version):
    names = np.array([["Oslo", "", "São Paulo"], ["a", "bb", ""]], object)
    data = xarray.Dataset({"t": (("y", "x"), np.eye(2, 3))}, {"name": (("y", "x"), names)})
    data.to_zarr("a.zarr", zarr_format=version, encoding={"name": {"chunks": (2, 2)}})
    xarray.testing.assert_identical(xarray.open_dataset("a.zarr", engine="shardsmith"), data)


@both_versions
def test_a_plain_fill_value_masks_nothing(version):
    save("a.zarr", zarr_format=version, fill_value=0)
    assert ss.open_array("a.zarr").attrs == {}


@both_versions
def test_an_ome_image_opens_as_its_finest_level(version):
    image = {
        "axes": [{"name": axis} for axis in "zyx"],
        "datasets": [{"path": "s0"}, {"path": "1"}],
    }
    scales = {"multiscales": [image]}
    attributes = scales if version == 2 else {"ome": scales}
    root = zarr.open_group("a.ome.zarr", zarr_format=version, attributes=attributes)
    root.create_array("s0", data=CUBE)
    root.create_array("1", data=CUBE[::2])
    assert_same(ss.open_array("a.ome.zarr")[...], CUBE)
    assert ss.open_array("a.ome.zarr").dims == ss.open_array("a.ome.zarr/1").dims == ("z", "y", "x")


def test_a_link_to_its_own_group_is_followed_once():
    nested(3)
    Path("a.zarr/g/loop").symlink_to("..")
    assert names_in("a.zarr") == ["/g/h/deep", "/top"]


def test_the_commands_take_stores():
    save("a.zarr", chunks=(3, 7, 4), shards=(6, 7, 8), compressors=zarr.codecs.BloscCodec())
    found = json.loads(run("info", "a.zarr", "--json").stdout)
    assert (found["format"], found["chunks"], found["blocks"]) == ("zarr3", [6, 7, 8], [3, 7, 4])
    assert found["compression"] == "blosc (shuffle, zstd)"
    assert found["stored_bytes"] == Path("a.zarr/c/0/0/0").stat().st_size
    assert run("slice", "a.zarr", "1, 0, :3").stdout == "[56, 57, 58]\n"
    edit("a.zarr/zarr.json", attributes={"scale_factor": 0.5})
    assert json.loads(run("slice", "a.zarr", "1, 0, :2", "--decode").stdout) == [28, 28.5]
    assert json.loads(run("info", "a.zarr", "--json", "--decode").stdout)["dtype"] == "<f8"
    run("report", "a.zarr", "-o", "page.html")
    assert "(6, 7, 8)" in Path("page.html").read_text()
    assert "Give the folder" in run("slice", "a.zarr/zarr.json", "0", status=1).stderr


def test_one_damaged_array_does_not_hide_the_others():
    nested(3)
    write("a.zarr/top/zarr.json", "{")
    result = run("info", "a.zarr")
    assert "/g/h/deep" in result.stdout
    assert "/top: its metadata is damaged" in result.stderr


@pytest.mark.parametrize("shards", [None, (6, 4, 8)])
def test_a_remote_array_is_fetched_in_parallel(store, shards):
    values = np.where(CUBE < 168, 0, CUBE)
    save("a.zarr", values, chunks=(3, 4, 4), shards=shards)
    array = ss.open_array(store.upload("a.zarr", f"{store.url}/a.zarr"))
    store.fault = lambda method, path: 0.1
    assert_same(array[...], values)
    assert store.most_open >= 2
    store.reset()
    assert_reads_as(array, values, np.random.default_rng(0), keys=3)
    assert all(path.count("/") > 2 for _, path in store.log), "it listed"


def test_of_a_remote_shard_only_the_index_and_the_chunk_are_fetched(store):
    values = np.random.default_rng(0).integers(256, size=(16, 100_000), dtype="u1")
    save("a.zarr", values, chunks=(1, 100_000), shards=values.shape)
    array = ss.open_array(store.upload("a.zarr", f"{store.url}/a.zarr"))
    assert_same(array[3], values[3])
    assert store.sent < 110_000
    store.reset()
    assert_same(array[9], values[9])
    assert len(store.log) == 1


@both_versions
def test_a_consolidated_store_needs_no_right_to_list(store, version):
    nested(version)
    Path("a.zarr/top/.zattrs").unlink(missing_ok=True)
    if version == 2:
        copies = json.loads(Path("a.zarr/.zmetadata").read_text())["metadata"]
        edit("a.zarr/.zmetadata", metadata={k: v for k, v in copies.items() if k != "top/.zattrs"})
    url = store.upload("a.zarr", f"{store.url}/a.zarr")
    # S3 then also denies every key that it lacks.
    store.fault = lambda method, path: None if Path(*path.split("/")[2:]).is_file() else "denied"
    assert names_in(url) == ["/g/h/deep", "/top"]
    assert_same(ss.open_array(url, "top")[...], CUBE)


@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_a_remote_failure_is_no_fill_value(store, method):
    save("a.zarr")
    array = ss.open_array(store.upload("a.zarr", f"{store.url}/NOT_FOUND.zarr"))
    store.fault = lambda asked, path: "denied" if asked == method else None
    with pytest.raises(ss.StorageError, match="c/0/0/0"):
        array[0, 0, 0]
    store.reset()
    for key in store.files(f"{store.url}/NOT_FOUND.zarr"):
        store.client.delete_object(Bucket=store.url[5:], Key=f"NOT_FOUND.zarr/{key}")
    with pytest.raises(ss.NotFoundError, match="removed after"):
        array[5, 0, 0]
