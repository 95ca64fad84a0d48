"""NIfTI files, against nibabel."""

import gzip
import json
import pickle
import struct
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import shardsmith as ss
from random_arrays import assert_reads_as, choose
from scipy.spatial.transform import Rotation

RGB = [(colour, "u1") for colour in "RGB"]
TYPES = [
    *["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16"],
    RGB,
    [*RGB, ("A", "u1")],
]
AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])


def save(path, values=None, affine=AFFINE):
    values = np.arange(24, dtype="i2").reshape(2, 3, 4) if values is None else values
    Path(path).parent.mkdir(exist_ok=True)
    nib.save(nib.Nifti1Image(values, affine), path)
    return path


def assert_as_nibabel(path, rng, source=None):
    image = nib.load(path)
    array = ss.open_array(source or path)
    assert_reads_as(array, np.array(image.dataobj.get_unscaled()), rng, keys=3)
    expected = image.dataobj[...]
    assert_reads_as(array.decoded(), expected.astype(expected.dtype.newbyteorder("=")), rng, keys=3)
    np.testing.assert_allclose(array.attrs["affine"], image.affine, atol=1e-9)
    assert tuple(array.attrs["spacing"]) == image.header.get_zooms()
    assert array.dims == tuple("xyztuvw"[: array.ndim])


def random_file(rng):
    is_pair = rng.random() < 0.3
    kind = choose(
        rng, [nib.Nifti1Pair, nib.Nifti2Pair] if is_pair else [nib.Nifti1Image, nib.Nifti2Image]
    )
    header = kind.header_class(endianness=choose(rng, "<>"))
    dtype = np.dtype(choose(rng, TYPES))
    header.set_data_dtype(dtype)
    values = rng.integers(0, 100, rng.integers(1, 6, rng.integers(1, 6))).astype(dtype)
    image = kind(values, None, header)
    image.header.set_zooms(rng.random(values.ndim) + 0.5)
    for set_form in (image.header.set_qform, image.header.set_sform):
        affine = np.eye(4)
        turn = choose(
            rng, [Rotation.from_quat(rng.normal(size=4)).as_matrix(), np.diag([-1, -1, 1])]
        )
        affine[:3] = np.c_[turn * rng.choice([-2, 0.7, 3], 3), rng.normal(size=3)]
        set_form(affine, choose(rng, [0, 1, 4]))
    if not dtype.names and rng.random() < 0.6:
        image.header.set_slope_inter(choose(rng, [1, 0.1]), choose(rng, [0, -1024.3]))
    if rng.random() < 0.3:
        image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"a note"))
    path = ("a.hdr" if is_pair else "a.nii") + choose(rng, ["", ".gz"])
    nib.save(image, path)
    return path


def test_random_files_read_as_in_nibabel():
    rng = np.random.default_rng(0)
    for _ in range(80):
        path = random_file(rng)
        assert_as_nibabel(path, rng, path.replace("hdr", choose(rng, ["hdr", "img"])))
        notes = [note.content.decode() for note in nib.load(path).header.extensions]
        assert [ss.open_array(path).attrs.get("extension_6")] == (notes or [None])
        for file in Path().iterdir():
            file.unlink()


@pytest.mark.parametrize(
    "name",
    [
        "anatomical.nii",
        "example4d.nii.gz",
        "example_nifti2.nii.gz",
        "functional.nii",
        "standard.nii.gz",
    ],
)
def test_the_scans_that_come_with_nibabel_read_as_in_it(name):
    assert_as_nibabel(
        str(Path(nib.__file__).parent / "tests/data" / name), np.random.default_rng(0)
    )


@pytest.mark.parametrize("dtype", ["u1", "i2", "f8"])
def test_volumes_of_many_squares_are_turned_into_c_order(dtype):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 250, (150, 30, 67, 9)).astype(dtype)
    assert_reads_as(ss.open_array(save("a.nii", values)), values, rng, keys=40)
    halves = [
        ss.open_array(save(f"{i}.nii", half)) for i, half in enumerate(np.split(values, 2, 1))
    ]
    assert np.array_equal(ss.concat_arrays(halves, "y")[::-1, ..., 3], values[::-1, ..., 3])


def patched(*changes):
    contents = bytearray(Path(save("plain.nii")).read_bytes())
    for offset, code, *values in changes:
        struct.pack_into(code, contents, offset, *values)
    Path("odd.nii").write_bytes(contents)
    return "odd.nii"


@pytest.mark.parametrize(
    "changes",
    [
        [(112, "<2f", 0, 5)],
        [(112, "<2f", np.nan, np.nan)],
        [(252, "<2h", 1, 0), (76, "<4f", 0, -2, 0, 3)],
        [(252, "<2h", 0, 77)],
        [(72, "<h", 8)],
        [(40, "<4h", 3, -1, 1, 1), (144, "<i", 24)],
    ],
)
def test_odd_headers_are_read_as_nibabel_reads_them(changes):
    assert_as_nibabel(patched(*changes), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([(40, "<h", 9)], "9 axes"),
        ([(42, "<h", -5)], "the shape"),
        ([(42, "<h", 5)], "cut off"),
        ([(70, "<h", 1)], "single bits"),
        ([(108, "<f", 100)], "impossible offset"),
        ([(252, "<2h", 1, 0), (256, "<f", 2)], "not a rotation"),
        ([(344, "4s", b"ni1")], r"\.img with its values is not beside it"),
    ],
)
def test_impossible_headers_are_refused(changes, message):
    with pytest.raises(ss.DataError, match=f"odd.nii: .*{message}"):
        ss.open_array(patched(*changes))


def test_gzip_may_have_several_members_padding_and_more_than_the_values():
    plain = Path(save("a.nii")).read_bytes()
    expected = nib.load("a.nii").get_fdata()
    for contents in [
        gzip.compress(plain[:100]) + gzip.compress(plain[100:370]) + gzip.compress(plain[370:]),
        gzip.compress(plain) + bytes(512),
        gzip.compress(plain + b"more"),
    ]:
        assert np.array_equal(ss.open_array(contents), expected)


def test_damaged_or_vast_gzip_is_refused():
    plain = Path(save("a.nii", np.random.default_rng(0).random((20, 20, 20)))).read_bytes()
    whole = gzip.compress(plain)
    vast = Path(patched((42, "<3h", 30000, 30000, 30000))).read_bytes()
    for contents, message in [
        (whole[:-100], "cut off"),
        (gzip.compress(plain[:-1]), "cut off"),
        (whole[:-8] + b"sums" + whole[-4:], "damaged"),
        (gzip.compress(vast), "limit of 16 GiB"),
    ]:
        with pytest.raises(ss.DataError, match=message):
            ss.open_array(contents)


def test_pairs_in_capitals_open_and_analyze_is_refused():
    nib.save(nib.Nifti1Pair(np.full((2, 2), 0x8B1F, "u2"), AFFINE), "A.HDR")
    for array in (ss.open_array("A.HDR"), pickle.loads(pickle.dumps(ss.open_array("A.IMG")))):
        assert array[...].tolist() == [[0x8B1F] * 2] * 2
    nib.save(nib.AnalyzeImage(np.ones((2, 2), "u1"), np.eye(4)), "old.hdr")
    with pytest.raises(ss.DataError, match=r"Analyze 7\.5"):
        ss.open_array("old.img")


def test_a_scan_opens_in_an_object_store(store):
    save("scans/a.nii.gz")
    nib.save(nib.Nifti1Pair(np.eye(3), AFFINE), "scans/b.hdr")
    store.upload(Path("scans"), store.url + "/scans")
    for name in ("a.nii.gz", "b.hdr"):
        assert_as_nibabel(f"scans/{name}", np.random.default_rng(0), f"{store.url}/scans/{name}")


def test_a_pack_has_the_affine_and_spacing_of_each_scan():
    scaled = nib.Nifti1Image(
        np.random.default_rng(0).random((3, 4, 5)), AFFINE * [2, 1, 1, 1], dtype="i2"
    )
    save("scans/a.nii.gz")
    nib.save(scaled, "scans/b.nii")
    nib.save(nib.Nifti1Pair(np.eye(3), AFFINE), "scans/c.hdr")
    with pytest.warns(UserWarning, match="scl_slope.*--decode"):
        ss.pack_arrays("scans", "out")
    ss.pack_arrays("scans", "decoded", decode=True, float32=True)
    ss.pack_arrays(ss.open("decoded"), "again")
    for dataset in map(ss.open, ["out", "decoded", "again"]):
        assert dataset.column_names == ["id", "shape", "dtype", "affine", "spacing", "array"]
        assert [row["id"] for row in dataset] == ["a.nii.gz", "b.nii", "c.hdr"]
        for row in dataset:
            image = nib.load("scans/" + row["id"])
            assert np.array_equal(row["affine"], image.affine)
            assert tuple(row["spacing"]) == image.header.get_zooms()
            assert np.array_equal(np.float32(row["array"].decoded()), np.float32(image.get_fdata()))
            assert row["array"].dims == tuple("xyz"[: image.ndim])


def test_each_array_column_has_its_own_and_appends_keep_working():
    np.save("plain.npy", np.ones((2, 3, 4), "i2"))
    options = {"array_column": ["image", "mask"]}
    ss.pack_arrays([{"id": "0", "image": "plain.npy", "mask": "plain.npy"}], "out", **options)
    assert not [name for name in ss.open("out").column_names if "affine" in name]
    for name, mask in [("1", "plain.npy"), ("2", save("mask.nii", affine=np.eye(4)))]:
        Path(f"{name}.jsonl").write_text(
            json.dumps({"id": name, "image": save("a.nii"), "mask": mask})
        )
        ss.pack_arrays(f"{name}.jsonl", "out", append=True, **options)
    table = ss.open("out").to_arrow().to_pydict()
    assert table["image_affine"] == [None, AFFINE.tolist(), AFFINE.tolist()]
    assert table["mask_spacing"] == [None, None, [1, 1, 1]]


def test_a_lists_own_spacing_is_kept():
    Path("list.csv").write_text(f"array,spacing\n{save('a.nii')},fine\n")
    ss.pack_arrays("list.csv", "out")
    Path("more.csv").write_text(f"array,spacing\n{save('b.nii')},coarse\n")
    ss.pack_arrays("more.csv", "out", append=True)
    assert [(row["input_spacing"], list(row["spacing"])) for row in ss.open("out")] == [
        ("fine", [1.5, 2, 3]),
        ("coarse", [1.5, 2, 3]),
    ]
