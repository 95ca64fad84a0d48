"""`pack arrays`."""

import io
import pickle
import shutil
from pathlib import Path

import blosc2
import datasets
import h5py
import numpy as np
import pytest
import shardsmith as ss
from random_arrays import assert_same, random_array
from support import FROZEN, csv_text, files, manifest, rejects, rows, run, tar_bytes, write


def volume(seed):
    return np.random.default_rng(seed).normal(size=(6, 7, 8 + seed)).astype(np.float32)


def pack(inputs, out="out", **options):
    return ss.pack_arrays(inputs, out, no_sync=True, **options)


def blobs(folder="out"):
    return sorted(name for name in files(folder) if name.startswith("blobs/"))


@pytest.mark.parametrize(
    ("header", "columns"), [("array,shape,dtype", []), ("scan,scan_shape,scan_dtype", ["scan"])]
)
def test_a_list_with_numbers_under_the_names_of_added_columns_is_appended(header, columns):
    np.save("a.npy", np.ones(4))
    for count in (1, 2):
        Path("list.csv").write_text(header + "\na.npy,7,0.5" * count)
        ss.pack_arrays("list.csv", "out", array_column=columns, append=True)
    _, shape, dtype = header.split(",")
    assert ss.open("out", columns=[f"input_{shape}", f"input_{dtype}", shape])[:] == {
        f"input_{shape}": [7, 7],
        f"input_{dtype}": [0.5, 0.5],
        shape: [[4], [4]],
    }


def test_a_folder_gives_a_row_for_each_array_which_python_blosc2_opens():
    Path("in/deep").mkdir(parents=True)
    np.save("in/a.npy", volume(0))
    frame = blosc2.asarray(volume(1), urlpath="in/deep/b.b2nd")
    frame.vlmeta["unit"] = "m"
    with h5py.File("in/c.h5", "w") as file:
        file["x"], file["g/y"], file["z"] = volume(2), volume(3), ["text"]
    write("in/cut.npy", Path("in/a.npy").read_bytes()[:200])
    write("in/notes.txt", "not an array")
    run("pack", "arrays", "in", "-o", "out", "--codec", "zstd", "--blocks", "2,3,4")
    expected = {"a.npy": 0, "c.h5:/g/y": 3, "c.h5:/x": 2, "deep/b.b2nd": 1}
    assert [row["id"] for row in rows()] == list(expected)
    for stored, row in zip(rows(), ss.open("out"), strict=True):
        values = volume(expected[row["id"]])
        assert list(row) == ["id", "shape", "dtype", "array"]
        assert (tuple(row["shape"]), np.dtype(row["dtype"])) == (values.shape, values.dtype)
        assert_same(row["array"][2, ::2], values[2, ::2])
        theirs = blosc2.open(f"out/{stored['array']}", mode="r")
        assert_same(theirs[...], values)
        assert (theirs.blocks, theirs.cparams.codec) == ((2, 3, 4), blosc2.Codec.ZSTD)
    assert ss.open("out")[-1]["array"].attrs == {"unit": "m"}
    assert [(r["path"], r["reason"][:13]) for r in rejects()] == [
        ("c.h5:/z", "it holds vari"),
        ("cut.npy", "it is cut off"),
    ]
    assert len(datasets.load_dataset(str(Path("out").resolve()), cache_dir="cache")["train"]) == 4


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_a_table_lists_several_arrays_a_row_and_keeps_its_columns(format):
    for i in range(2):
        np.save(write(f"scans/{i}.npy", b""), volume(i))
    with h5py.File("scans/masks.h5", "w") as file:
        file["0"], file["1"] = volume(0) > 0, volume(1) > 0
    listed = [[f"{i}.npy", f"masks.h5:/{i}", 30 + i] for i in range(3)]
    write("scans/list.csv", csv_text([["Volume", "mask", "age"], *listed], delimiter=";"))
    columns = ["--array-column", "volume", "--array-column", "mask"]
    run("pack", "arrays", "scans/list.csv", "-o", "out", *columns, "--format", format)
    row = ss.open("out")[1]
    assert_same(row.pop("volume")[...], volume(1))
    assert_same(row.pop("mask")[...], volume(1) > 0)
    assert row == {
        "id": "1.npy",
        "volume_path": "1.npy",
        "mask_path": "masks.h5:/1",
        "age": 31,
        "volume_shape": [6, 7, 9],
        "volume_dtype": "<f4",
        "mask_shape": [6, 7, 9],
        "mask_dtype": "|b1",
    }
    assert [(r["line"], r["path"]) for r in rejects()] == [(4, "2.npy")]


def test_a_column_of_paths_is_found_by_its_name_or_asked_for():
    np.save("a.npy", volume(0))
    pack([{"id": 7, "path": "a.npy", "shape": "round"}])
    row = ss.open("out")[0]
    assert (row["id"], row["path"], row["input_shape"], row["array"].shape) == (
        7,
        "a.npy",
        "round",
        (6, 7, 8),
    )
    with pytest.raises(ss.DataError, match="'scan'.*--array-column"):
        pack([{"scan": "a.npy"}], "other")


def test_a_programs_arrays_keep_any_dtype():
    rng = np.random.default_rng(0)
    arrays = [random_array(rng) for _ in range(40)]
    np.save("a.npy", volume(0))
    arrays += [ss.open_array("a.npy"), ss.open_array(Path("a.npy").read_bytes())]
    forms = [
        arrays,
        {str(i): array for i, array in enumerate(arrays)},
        ({"array": a} for a in arrays),
    ]
    for form in forms:
        pack(form, overwrite=True)
        assert ss.open("out")["id"][:2] == ["0", "1"]
        for handle, array in zip(ss.open("out")["array"], arrays, strict=True):
            assert_same(handle[...], np.asarray(array))


def test_a_tars_npy_members_are_arrays():
    file = io.BytesIO()
    np.save(file, volume(0))
    write("in.tar", tar_bytes({"sample.npy": file.getvalue()}))
    pack("in.tar")
    assert ss.open("out")[0]["id"] == "sample"
    assert_same(ss.open("out")[0]["array"][...], volume(0))


def test_handles_work_in_every_format_after_a_move_and_among_several_datasets():
    pack([volume(0)], "first")
    pack([volume(1)], "b")
    shutil.move("first", "a")
    joined = [ss.concat([ss.open("a"), ss.open("b")]), ss.open(["a", "b"]), ss.open("[ab]/train/*")]
    for dataset in (*joined, joined[0].with_format("numpy"), pickle.loads(pickle.dumps(joined[0]))):
        for i, handle in enumerate(dataset[:]["array"]):
            assert_same(pickle.loads(pickle.dumps(handle))[...], volume(i))
    assert_same(ss.open_array(joined[0].take([1])["array"][0].as_py())[...], volume(1))
    for inputs in (["a", "b"], joined[0]):
        pack(inputs, overwrite=True)
        assert [list(row) for row in rows()] == [["id", "shape", "dtype", "array"]] * 2
        assert blobs() == sorted(blobs("a") + blobs("b"))
    ss.pack_table("a", "table")
    assert blobs("table") == blobs("a")


def test_equal_arrays_share_a_blob_and_bytes_do_not_depend_on_threads():
    arrays = [volume(i % 3) for i in range(9)]
    pack(arrays, threads=1, shard_rows=4)
    pack(arrays, "other", threads=5, shard_rows=4)
    assert files() == files("other")
    assert blobs() == [blob["path"] for blob in manifest()["blobs"]]
    assert len(blobs()) == 3


def test_verify_names_a_damaged_blob_and_an_overwrite_fixes_it():
    pack([volume(0), volume(1)])
    assert "2 blobs" in run("verify", "out").stdout
    changed, removed = blobs()
    write(f"out/{changed}", files()[changed][:-1] + b"\1")
    Path("out", removed).unlink()
    report = run("verify", "out", status=1).stdout
    assert f"{changed}: damaged" in report
    assert f"{removed}: missing" in report
    pack([volume(0), volume(1)], overwrite=True)
    run("verify", "out")


def test_append_keeps_blobs_through_a_widening_and_overwrite_removes_them():
    pack([{"array": volume(0)}])
    first = blobs()
    pack([{"array": volume(1), "label": 3}], append=True, input_name="more")
    assert [row["array"][0, 0, 0] for row in ss.open("out")] == [volume(i)[0, 0, 0] for i in (0, 1)]
    assert rows()[0]["array"] == first[0]
    pack([volume(1)], overwrite=True)
    assert (len(blobs()), first[0] in blobs()) == (1, False)
    run("verify", "out")


def test_a_pack_resumes_and_notices_a_file_that_changed():
    def arrays(fail_at=None):
        for i in range(6):
            if i == fail_at:
                raise KeyError
            yield volume(i)

    with pytest.raises(KeyError):
        pack(arrays(5), shard_rows=2)
    staged = sorted(Path("out/.shardsmith").glob("*/*.b2nd.staged"))
    assert pack(arrays(), shard_rows=2).resumed == len(staged) == 4
    pack(arrays(), "whole", shard_rows=2)
    assert files() == files("whole")
    np.save("a.npy", volume(0))
    assert [pack("a.npy", "one").changed for _ in range(2)] == [True, False]
    np.save("a.npy", -volume(0))
    with pytest.raises(ss.ConflictError, match="changed"):
        pack("a.npy", "one")


def test_arrays_of_format_version_1_still_open_and_grow():
    shutil.copytree(FROZEN / "version-1-arrays", "out")
    pack([{"id": "more", "array": volume(0)}], append=True, input_name="more")
    run("verify", "out")
    frozen, added = ss.open("out")["array"]
    assert_same(frozen[...], np.arange(24, dtype=">i2").reshape(2, 3, 4))
    assert frozen.attrs == {"units": "K", "a name of more than thirty-one bytes": np.float32(0.5)}
    assert_same(added[...], volume(0))
