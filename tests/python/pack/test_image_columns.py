"""Masks, lists of images, PIL images, --max-side and --check-pixels."""

import hashlib
import io
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from pictures import damaged_png, exif_with, saved
from PIL import Image
from support import files, jsonl_text, manifest, picture, rejects, rows, run, tar_bytes, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def opened(contents):
    return Image.open(io.BytesIO(contents))


def md5(contents):
    return hashlib.md5(contents).hexdigest()


@pytest.mark.parametrize("column", ["mask", "mask_path"])
def test_a_mask_is_stored_beside_its_image_and_may_be_left_out(column):
    photo, mask = picture(1), picture(2, (6, 4), "PNG")
    write("a.jpg", photo), write("a.png", mask), write("bad.png", "text")
    write("a.csv", f"{column},photo\na.png,a.jpg\ngone.png,a.jpg\nbad.png,a.jpg\na.png,\n,a.jpg\n")
    flags = ["--image-column", "photo", "--image-column", column]
    assert "not packed" not in run("pack", "images", *flags, "a.csv", "-o", "out").stderr
    names = ["image", "mask_path", "mask", "mask_md5", "mask_width", "mask_height"]
    assert [[row[name] for name in names] for row in rows()] == [
        [photo, "a.png", mask, md5(mask), 6, 4],
        [photo, "", None, None, None, None],
    ]
    assert [(r["line"], r["kind"], r.get("path")) for r in rejects()] == [
        (3, "missing", "gone.png"),
        (4, "not an image", "bad.png"),
        (5, "no image", None),
    ]
    assert rejects()[0]["reason"].startswith("its 'mask': ")
    assert manifest()["options"]["image_column"] == ["photo", column]
    write("b.csv", f"photo,{column}\na.jpg,a.png\n")
    ss.pack_images("b.csv", "out", append=True)
    assert rows()[2]["mask"] == mask


@pytest.mark.parametrize("shard_rows", [1, 100])
def test_interleaved_documents_keep_their_gaps(shard_rows):
    write("a.jpg", picture(1)), write("b.png", picture(2, (5, 5), "PNG"))
    lists = [None, [], ["a.jpg", None, "b.png"], [None], ["a.jpg", "gone"], ["b.png"]]
    documents = [{"id": -1}, *({"id": i, "images": one} for i, one in enumerate(lists))]
    write("a.jsonl", jsonl_text(documents))
    ss.pack_images("a.jsonl", "out", image_column="images?", shard_rows=shard_rows)
    kept = [None, *lists[:4], lists[5]]
    assert [row["images_path"] for row in rows()] == kept
    assert [row["images"] for row in rows()] == [
        one and [path and Path(path).read_bytes() for path in one] for one in kept
    ]
    assert rows()[3]["images_width"] == [24, None, 5]
    assert [reject["path"] for reject in rejects()] == ["gone"]
    assert "image" not in rows()[0]


@pytest.mark.parametrize("shard_rows", [1, 100])
def test_a_question_mark_keeps_rows_without_an_image(shard_rows):
    given = [{"text": "a"}, {"text": "b", "image": picture()}, {"text": "c", "image": None}]
    ss.pack_images(given, "out", image_column="image?", shard_rows=shard_rows)
    assert [(row["text"], row["image"], row["width"]) for row in rows()] == [
        ("a", None, None),
        ("b", picture(), 24),
        ("c", None, None),
    ]
    assert len(rows()[0]) == 7
    assert ss.pack_images(given[1:], "strict", image_column="image").rejected == 1


def test_a_mistyped_or_clashing_column_is_refused():
    given = [{"photo": picture(), "mask": picture(), "n": 1}]
    with pytest.raises(ss.DataError, match=r"Did you mean 'mask'.*--image-column 'maks\?'"):
        ss.pack_images(given, "out", image_column=["photo", "maks"])
    with pytest.raises(ss.DataError, match="'n' holds neither paths nor bytes"):
        ss.pack_images(given, "out", image_column=["photo", "n"])
    for columns in (["photo", "Photo"], ["photo", "image_path"], ["photo", "mask", "mask_path"]):
        with pytest.raises(ss.UsageError, match="--image-column"):
            ss.pack_images(given, "out", image_column=columns)


def test_a_folders_list_gives_splits_by_the_image_and_accounts_for_every_image():
    for path in ("train/a.jpg", "test/b.jpg", "masks/a.png", "views/1.jpg", "views/2.jpg"):
        write(f"in/{path}", picture(path))
    listed = [
        {"mask": "masks/a.png", "photo": "train/a.jpg", "views": ["views/1.jpg", "views/2.jpg"]},
        {"mask": None, "photo": "test/b.jpg"},
    ]
    write("in/metadata.jsonl", jsonl_text(listed))
    summary = ss.pack_images("in", "out", image_column=["photo", "mask", "views"])
    assert (summary.splits, summary.warnings) == ({"train": 1, "test": 1}, [])


def test_datasets_decodes_every_column_and_packing_again_changes_none():
    given = [{"image": picture(1), "mask": picture(2, format="PNG"), "views": [picture(3)]}]
    options = {"image_column": ["image", "mask", "views"], "hf_images": True}
    ss.pack_images(given, "out", **options)
    [row] = datasets.load_dataset("out", cache_dir="cache")["train"]
    for image, contents in [(row["mask"], given[0]["mask"]), (row["views"][0], picture(3))]:
        assert image.tobytes() == opened(contents).tobytes()
    ss.pack_images("out", "again", **options)
    assert rows("again") == rows()


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I", "F", "CMYK"])
def test_a_pil_image_is_stored_without_loss(mode):
    size = len(Image.new(mode, (8, 4)).tobytes())
    image = Image.frombytes(mode, (8, 4), bytes(range(size)))
    if mode == "P":
        image.putpalette([0, 0, 0, 255, 0, 0])
    ss.pack_images([image], "out")
    stored = opened(rows()[0]["image"])
    assert (stored.mode, stored.tobytes()) == (mode, image.tobytes())


def test_a_pil_image_keeps_its_file_only_while_it_is_unchanged():
    path = write("a.jpg", picture(1, (64, 48), exif=exif_with(6)))
    webp = picture(format="WEBP")
    painted, drafted = Image.open(path), Image.open(path)
    painted.putpixel((0, 0), (1, 2, 3))
    drafted.draft("RGB", (32, 24))
    with Image.open(path) as closed:
        pass
    images = [Image.open(path), opened(webp), painted, drafted, closed, Image.new("HSV", (1, 1))]
    ss.pack_images(({"image": image} for image in images), "out")
    untouched, from_memory, first, second = rows()
    assert (untouched["image"], from_memory["image"]) == (path.read_bytes(), webp)
    assert (opened(first["image"]).tobytes(), first["orientation"]) == (painted.tobytes(), 6)
    assert (second["width"], second["height"]) == (32, 24)
    assert [reject["line"] for reject in rejects()] == [5, 6]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_a_large_image_shrinks_as_in_pillow_and_keeps_its_originals_facts(format):
    ramp = Image.linear_gradient("L")
    colours = Image.merge("RGB", [ramp, ramp.rotate(90), Image.radial_gradient("L")])
    large, small = (
        saved(colours.resize((400, 300)), format, exif=exif_with(6)),
        picture(size=(100, 9)),
    )
    ss.pack_images(pa.table({"image": [large, small]}), "out", max_side=100)
    first, second = rows()
    names = ["md5", "original_width", "original_height", "width", "height", "orientation"]
    assert [first[name] for name in names] == [md5(large), 400, 300, 100, 75, 6]
    assert [second[name] for name in names] == [md5(small), 100, 9, 100, 9, 1]
    assert second["image"] == small
    stored = opened(first["image"])
    assert (stored.format, stored.getexif()[0x0112]) == (first["format"], 6)
    assert np.abs(np.asarray(stored, int) - opened(large).resize((100, 75))).mean() < 3

    ss.pack_images("out", "again")
    [again, _] = rows("again")
    assert (again["input_md5"], again["original_width"]) == (md5(large), 400)
    assert (again["md5"], "input_width" in again) == (md5(first["image"]), False)


def test_a_mask_shrinks_with_its_values_and_only_along_with_its_image():
    values = np.random.default_rng(0).choice(np.uint8([0, 7, 255]), (40, 60))
    mask = saved(Image.fromarray(values))
    members = {"a.jpg": picture(size=(60, 40)), "b.jpg": picture(size=(60, 40), format="TIFF")}
    for key in "ab":
        members |= {f"{key}.seg.png": mask, f"{key}.gt.png": mask, f"{key}.other.png": mask}
    write("a.tar", tar_bytes(dict(sorted(members.items()))))
    summary = ss.pack_images("a.tar", "out", image_column=["jpg", "seg.png", "gt.png"], max_side=30)
    shrunk, whole = rows()
    expected = Image.fromarray(values).resize((30, 20), Image.Resampling.NEAREST)
    assert opened(shrunk["seg.png"]).tobytes() == expected.tobytes()
    assert (shrunk["seg.png_md5"], shrunk["seg.png_original_width"]) == (md5(mask), 60)
    assert (whole["image"], whole["seg.png"]) == (members["b.jpg"], mask)
    for expected in [
        "does not shrink the images in 'other.png'",
        "PNG images in 'gt.png' whose values --max-side blends",
        "images larger than --max-side that cannot be shrunk, and are kept whole: 1",
        "kept whole to match another in their row: 2",
    ]:
        assert expected in "\n".join(summary.warnings)


def test_shrinking_changes_neither_the_splits_nor_what_an_append_knows():
    for i in range(20):
        write(f"in/{i:02}.jpg", picture(i))
    ss.pack_images("in", "whole", test=0.5)
    for threads in (1, 4):
        ss.pack_images("in", f"out{threads}", test=0.5, max_side=8, threads=threads, shard_rows=7)
    assert files("out1") == files("out4")
    assert [row["md5"] for row in rows("out1", "test")] == [r["md5"] for r in rows("whole", "test")]
    write("in/0.jpg", picture(99))
    assert ss.pack_images("in", "out1", append=True).added == 1
    assert {row["width"] for row in rows("out1")} == {8}
    with pytest.raises(ss.UsageError, match="--max-side must be at least 1"):
        ss.pack_images("in", "none", max_side=0)


@pytest.mark.parametrize("option", [{"check_pixels": True}, {"max_side": 8}])
def test_damaged_pixels_are_rejected_and_only_once(option):
    write("in/b.png", damaged_png()), write("in/c.jpg", picture())
    assert ss.pack_images("in", "unchecked").rejected == 0
    assert ss.pack_images("in", "out", **option).reject_kinds == {"damaged": 1}
    write("in/a.jpg", picture(1))
    summary = ss.pack_images("in", "out", append=True)
    assert (summary.added, summary.rejected) == (1, 1)


def test_formats_that_cannot_be_checked_are_counted():
    given = [{"image": picture(i, format=kind)} for i, kind in enumerate(["GIF", "JPEG", "BMP"])]
    summary = ss.pack_images(given, "out", check_pixels=True, shard_rows=1)
    assert summary.rows == 3
    assert summary.warnings == [
        "images that --check-pixels cannot decode, so only their structure is checked: 2"
    ]
