"""Which member of a tar's sample is its image."""

import pytest
import shardsmith as ss
from support import files, picture, rejects, rows, tar_bytes, write

PHOTO, MASK = picture(0), picture(1, format="PNG")
pytestmark = pytest.mark.filterwarnings("ignore:.*(mask|reject)")


def write_tar(names, path="in.tar"):
    contents = {".jpg": PHOTO, ".txt": b"text"}
    write(path, tar_bytes({name: contents.get(name[-4:], MASK) for name in names}))
    return path


def images_of(inputs, **options):
    ss.pack_images(inputs, "out", overwrite=True, quiet=True, no_sync=True, **options)
    return [row["file_name"] for row in rows()]


@pytest.mark.parametrize("lacking", [0, 1, 3])
@pytest.mark.parametrize(
    ("image", "others"),
    [
        ("jpg", ["seg.png"]),
        ("jpg", ["tif"]),
        ("jpg", ["txt"]),
        ("png", ["parts.png", "txt"]),
        ("rgb.png", ["depth.png", "mask.png"]),
        ("rgb.png", ["parts.png"]),
    ],
)
def test_a_sample_without_its_image_is_a_reject(image, others, lacking):
    names = [f"{i}.{suffix}" for i in range(4) for suffix in [*others, image]]
    names.remove(f"{lacking}.{image}")
    for options in ({}, {"shard_rows": 1}, {"shard_rows": 1, "image_column": image}):
        found = images_of(write_tar(names), **options)
        assert found == [f"{i}.{image}" for i in range(4) if i != lacking]
        assert [reject["path"] for reject in rejects()] == [str(lacking)]


def test_a_mask_that_is_alone_in_its_archive_is_no_image_unless_it_is_named():
    inputs = [write_tar(["a.seg.png"], "0.tar"), write_tar(["b.jpg", "b.seg.png"], "1.tar")]
    summary = ss.pack_images(inputs, "out", quiet=True)
    assert [row["image"] for row in rows()] == [PHOTO]
    assert any("--image-column seg.png" in warning for warning in summary.warnings)
    assert images_of(inputs, image_column="seg.png") == ["a.seg.png", "b.seg.png"]


@pytest.mark.parametrize(
    "names",
    [
        ["a.rgb.png", "b.rgb.png"],
        ["a.depth.png"],
        ["a.png", "b.jpg", "c.png"],
        ["a.jpg", "b.v2.png", "dr.who_in_a_mask.jpg"],
    ],
)
def test_a_samples_only_image_is_otherwise_its_image(names):
    assert images_of(write_tar(names)) == names


def test_photos_of_two_formats_may_share_a_name_now_and_then():
    names = ["a.tif", "b.jpg", "b.tif", "c.jpg", "d.jpg", "e.tif"]
    assert images_of(write_tar(names)) == [name for name in names if name != "b.tif"]


def test_the_order_of_a_samples_members_does_not_change_its_image():
    names = ["a.left.png", "a.right.png", "b.right.png", "b.left.png"]
    assert images_of(write_tar(names)) == ["a.left.png", "b.left.png"]


def test_a_table_keeps_the_mask_of_a_sample_without_an_image_in_its_own_column():
    ss.pack_table(write_tar(["a.png", "b.jpg", "b.png"]), "out", quiet=True)
    assert [(row["image"], row["png"]) for row in rows()] == [(None, MASK), (PHOTO, MASK)]


def test_a_jpeg_and_a_png_of_one_name_need_the_user_to_choose():
    with pytest.raises(ss.DataError, match="--image-column"):
        images_of(write_tar(["a.png", "b.jpg", "b.png"]))
    assert images_of("in.tar", image_column="jpg") == ["b.jpg"]


def test_a_mask_that_shows_itself_only_far_into_the_archive_is_warned_of():
    names = [f"{i}.tif" for i in range(1001)] + ["z.jpg", "z.tif"]
    summary = ss.pack_images(write_tar(names), "out", quiet=True)
    assert any("--image-column jpg" in warning for warning in summary.warnings)


def test_the_choice_depends_on_neither_threads_nor_where_a_pack_goes_on():
    names = [f"{i}.{suffix}" for i in range(12) for suffix in ["tif", "jpg"][: 1 + (i % 5 > 0)]]
    expected = [name for name in names if name.endswith("jpg")]
    found = []
    for threads in (1, 4):
        ss.pack_images(write_tar(names), str(threads), threads=threads, shard_rows=2, quiet=True)
        found.append({name: data for name, data in files(str(threads)).items() if "train/" in name})
    assert found[0] == found[1] != {}
    images_of(write_tar(names[: names.index("10.tif")]))
    ss.pack_images(write_tar(names), "out", append=True, quiet=True)
    assert [row["file_name"] for row in rows()] == expected
