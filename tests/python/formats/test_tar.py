"""Which member of a tar's sample is its image, and sparse members."""

import io
import itertools
import random
import subprocess
import tarfile
from pathlib import Path

import pytest
import shardsmith as ss
from support import files, picture, rejects, rows, write

PHOTO, MASK = picture(0), picture(1, format="PNG")
pytestmark = pytest.mark.filterwarnings("ignore:.*(mask|reject)")


def write_tar(names, path="in.tar"):
    with tarfile.open(path, "w") as archive:
        for name in names:
            contents = (
                PHOTO if name.endswith(".jpg") else b"text" if name.endswith(".txt") else MASK
            )
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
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
def test_a_samples_only_picture_is_otherwise_its_image(names):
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


SPARSE_FORMS = ["--format=gnu", "--format=oldgnu"]
SPARSE_FORMS += [f"--format=pax --sparse-version={version}" for version in ("0.0", "0.1", "1.0")]


def sparse_tar(form, layouts):
    """Each layout is a count of stretches of data, and whether a hole ends the file."""
    rng = random.Random(0)
    names = []
    for i, (stretches, ends_in_hole) in enumerate(layouts):
        names += [f"{i}{'é' * 60 * (i % 2)}.bin", f"{i}z.bin"]
        with write(names[-2], b"").open("r+b") as file:
            for n in range(stretches):
                file.seek(n * 16384 + 8192 * (i % 3))
                file.write(rng.randbytes(rng.randrange(1, 5000)))
            file.truncate(file.tell() + 20_000 * ends_in_hole)
        write(names[-1], "after")
    subprocess.run(["tar", "--sparse", *form.split(), "-cf", "in.tar", *names], check=True)
    with tarfile.open("in.tar") as archive:
        if not any(member.issparse() for member in archive):
            pytest.skip("this file system makes no holes")
    return names


@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_sparse_members_are_read_as_tarfile_reads_them(form):
    names = sparse_tar(form, itertools.product([0, 1, 3, 4, 5, 24, 25, 90], [False, True]))
    ss.pack_table("in.tar", "out", quiet=True)
    with tarfile.open("in.tar") as archive:
        expected = [archive.extractfile(member).read() for member in archive]
    assert expected == [Path(name).read_bytes() for name in names]
    assert [row["key"] + ".bin" for row in rows()] == names
    assert [row["bin"] for row in rows()] == expected


@pytest.mark.parametrize("form", SPARSE_FORMS[2:])
@pytest.mark.parametrize("offset", [b"00000", b"99999", b"1x384", b"-6384"])
def test_a_damaged_sparse_map_costs_only_its_sample(form, offset):
    sparse_tar(form, [(3, False), (1, False), (1, True)])
    write("in.tar", Path("in.tar").read_bytes().replace(b"16384", offset, 1))
    ss.pack_table("in.tar", "out", quiet=True)
    assert ([reject["line"] for reject in rejects()], len(rows())) == ([1], 5)


@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_a_tar_that_ends_within_a_sparse_member_is_cut_off(form):
    sparse_tar(form, [(60, True)])
    whole = Path("in.tar").read_bytes()
    for length in (700, 1024, 1600, 2048, 9000):
        with pytest.raises(ss.DataError, match="cut off"):
            ss.pack_table(write("cut.tar", whole[:length]), "out", quiet=True)
