import csv
import hashlib
import io
import os
import tarfile
from pathlib import Path

import pyarrow as pa
import pytest
import shardsmith as ss
import support
from pictures import exif_with
from PIL import Image
from support import csv_text, image_list, jsonl_text, picture, rejects, rows, run, tar_bytes, write

FORMATS = ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF"]


def pack_bytes(files):
    ss.pack_images(pa.table({"image": files}), "out", max_rejects="100%")
    return rows()


def test_a_row_keeps_its_columns_and_gains_its_image():
    write("in/a.jpg", picture(1, (30, 20)))
    write(
        "in/list.csv",
        csv_text([["Image_Path", "caption", "width", "score"], ["a.jpg", "007", "99", "0.5"]]),
    )
    summary = ss.pack_images("in/list.csv", "out")
    assert (summary.rows, summary.rejected) == (1, 0)
    contents = Path("in/a.jpg").read_bytes()
    assert list(rows()[0].items()) == [
        ("image_path", "a.jpg"),
        ("caption", "007"),
        ("input_width", 99),
        ("score", 0.5),
        ("md5", hashlib.md5(contents).hexdigest()),
        ("width", 30),
        ("height", 20),
        ("format", "JPEG"),
        ("orientation", 1),
        ("image", contents),
    ]


def test_captions_stay_verbatim():
    captions = [
        "NA",
        "null",
        "007",
        "",
        " padded ",
        'a "quoted" word',
        "two\r\nlines",
        "1.50",
        "None",
    ]
    write("a.jpg", picture())
    write(
        "list.csv", csv_text([["path", "text_zh"], *[["a.jpg", caption] for caption in captions]])
    )
    ss.pack_images("list.csv", "out")
    assert [row["text_zh"] for row in rows()] == captions


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_is_known_by_content_and_no_prefix_of_it_passes(format):
    whole = picture(0, (13, 7), format)
    found = pack_bytes([whole, whole + b"\0", *[whole[:length] for length in range(len(whole))]])
    assert [(row["format"], row["width"], row["height"]) for row in found] == [(format, 13, 7)] * 2


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_orientation_is_recorded_and_the_size_stays_as_stored(format):
    found = pack_bytes([picture(0, (13, 7), format, exif=exif_with(i)) for i in range(1, 9)])
    assert [(row["orientation"], row["width"], row["height"]) for row in found] == [
        (i, 13, 7) for i in range(1, 9)
    ]


@pytest.mark.parametrize(
    "options",
    [{"progressive": True}, {"restart_marker_blocks": 1}, {"comment": picture(1, (8, 8))}],
    ids=range(3),
)
def test_a_jpeg_is_walked_past_scans_restarts_and_thumbnails(options):
    whole = picture(0, (64, 48), **options)
    assert [(row["width"], row["height"]) for row in pack_bytes([whole, whole[:-40]])] == [(64, 48)]


@pytest.mark.filterwarnings("ignore:.*kept as text")
def test_public_images_agree_with_pillow(public_data):
    folder = public_data / "images"
    with open(folder / "expected.tsv", newline="") as file:
        expected = list(csv.DictReader(file, delimiter="\t"))
    ss.pack_images(folder / "expected.tsv", "out")
    found = {row["path"]: row for row in rows()}
    assert [reject["path"] for reject in rejects()] == [
        e["path"] for e in expected if e["full_decode"] == "FAILS"
    ]
    for entry in (e for e in expected if e["full_decode"] != "FAILS"):
        row = found[entry["path"]]
        assert (row["md5"], row["image"]) == (entry["md5"], (folder / entry["path"]).read_bytes())
        if entry["pillow_format"] == "UNIDENTIFIED":
            assert row["format"] == {"heif": "HEIC", "bmp": "BMP"}.get(
                entry["path"].split(".")[-1], "AVIF"
            )
            if row["format"] == "AVIF":
                assert (row["width"], row["height"]) == Image.open(io.BytesIO(row["image"])).size
            continue
        size = int(entry["width"]), int(entry["height"])
        assert row["orientation"] == int(entry["exif_orientation"] or 1)
        assert row["format"] == entry["pillow_format"].replace("MPO", "JPEG")
        # Pillow gives the size of a TIFF after turning it.
        turned = row["format"] == "TIFF" and row["orientation"] >= 5
        assert (row["width"], row["height"]) == (size[::-1] if turned else size)


def test_paths_are_looked_for_beside_the_list_and_then_in_the_working_folder():
    write("lists/both.jpg", picture(1))
    write("both.jpg", picture(2))
    write("sub dir/é.jpg", picture(3))
    write("root/both.jpg", picture(4))
    write(
        "lists/a.csv",
        f"file_name,n\nboth.jpg,1\nsub dir\\é.jpg,2\n{Path('both.jpg').resolve()},3\n",
    )
    ss.pack_images("lists/a.csv", "out")
    assert [row["image"] for row in rows()] == [picture(1), picture(3), picture(2)]
    ss.pack_images("lists/a.csv", "rooted", root="root")
    assert [row["image"] for row in rows("rooted")] == [picture(4), picture(2)]


@pytest.mark.parametrize("header", ["", "path\n"])
def test_a_plain_list_of_paths_may_hold_commas(header):
    names = ["a,b.jpg", "c.jpg", "d.jpg"]
    for name in names:
        write(name, picture())
    run("pack", "images", "-", "-o", "out", stdin=(header + "\n".join(names)).encode())
    assert [row["path"] for row in rows()] == names


@pytest.mark.parametrize(
    ("header", "message"), [("path,file_name", "could be in any"), ("one,two", "has no column")]
)
def test_a_doubtful_path_column_is_settled_by_an_option(header, message):
    write("a.jpg", picture())
    write("list.csv", f"{header}\nx.jpg,a.jpg\n")
    with pytest.raises(ss.DataError, match=f"{message}.*--image-column"):
        ss.pack_images("list.csv", "out")
    assert ss.pack_images("list.csv", "out", image_column=header.split(",")[1].upper()).rows == 1


def test_each_bad_image_is_rejected_with_its_line_and_reason():
    for name, contents in {
        "ok": picture(),
        "empty": b"",
        "page": b"<!DOCTYPE html>",
        "cut": picture()[:-9],
    }.items():
        write(name, contents)
    os.mkfifo("pipe")
    names = ["ok", "gone", "empty", "page", "cut", ".", "pipe", "", "nul\0", "ok"]
    write("list.jsonl", jsonl_text({"path": name} for name in names))
    summary = ss.pack_images("list.jsonl", "out")
    assert [(r["line"], r.get("path", "")) for r in rejects()] == list(enumerate(names, 1))[1:-1]
    assert (summary.rows, summary.rejected) == (2, 8)
    assert summary.reject_kinds == {"missing": 2, "not an image": 4, "cut off": 1, "no image": 1}


def test_a_file_that_cannot_be_read_fails_the_pack_instead_of_being_rejected():
    image_list(6, missing=[4])
    # A regular file whose first bytes can never be read, even by root.
    os.symlink("/proc/self/mem", "images/4.jpg")
    with pytest.raises(ss.StorageError, match="4.jpg: Input/output error"):
        ss.pack_images("list.csv", "out", shard_rows=2)
    os.remove("images/4.jpg")
    image_list(6)
    summary = ss.pack_images("list.csv", "out", shard_rows=2)
    assert (summary.rows, summary.rejected, summary.resumed) == (6, 0, 4)


def test_a_folder_gives_its_images_with_their_caption_files():
    write("in/a.jpg", picture(1))
    write("in/a.txt", "\ufefffirst line\nsecond\r\n")
    write("in/sub/b.v2.PNG", picture(2, format="PNG"))
    write("in/sub/b.v2.caption", "猫".encode("utf-16"))
    write("in/unnamed", picture(3))
    write("in/gbk.jpg", picture(4))
    write("in/gbk.txt", "两条小狗".encode("gbk"))
    write("in/._a.jpg", "litter")
    write("in/notes.md", "not an image")
    os.symlink("..", "in/sub/loop")
    ss.pack_images("in", "in/out")
    assert [(row["file_name"], row["caption"]) for row in rows("in/out")] == [
        ("a.jpg", "first line\nsecond"),
        ("sub/b.v2.PNG", "猫"),
        ("unnamed", None),
    ]
    assert "--encoding" in rejects("in/out")[0]["reason"]
    assert not ss.pack_images("in", "in/out").changed


def test_a_folder_with_metadata_files_is_read_through_them():
    for i, name in enumerate(["in/a", "in/b"]):
        write(f"{name}/x.jpg", picture(i))
    write("in/a/metadata.jsonl", jsonl_text([{"file_name": "x.jpg", "text": "one"}]))
    write("in/b/metadata.csv", "file_name,text\nx.jpg,two\n")
    ss.pack_images("in", "out")
    assert [(row["text"], row["image"]) for row in rows()] == [
        ("one", picture(0)),
        ("two", picture(1)),
    ]


@pytest.mark.parametrize(
    "options", [{"format": tarfile.USTAR_FORMAT}, {"format": tarfile.GNU_FORMAT}, {"mode": "w:gz"}]
)
def test_webdataset_samples_become_rows(options):
    key = "d.v1/" + "é" * 40 + "/" + "n" * 60
    mask = picture(3, format="PNG")
    first = {
        f"{key}.json": b'{"a": 1}',
        f"{key}.seg.png": mask,
        f"{key}.jpg": picture(1),
        f"{key}.txt": b"007\n",
    }
    write("in/0.tar", tar_bytes(first, **options))
    write(
        "in/1.tar",
        tar_bytes(
            {"./2.webp": picture(2, format="WEBP"), "3.txt": b"alone", "4.jpg": b"junk"}, **options
        ),
    )
    ss.pack_images("in", "out")
    one, two = rows()
    assert (one["key"], one["caption"], one["json"], one["seg.png"], one["image"]) == (
        key,
        "007\n",
        '{"a": 1}',
        mask,
        picture(1),
    )
    assert (two["file_name"], two["caption"], two["format"]) == ("2.webp", None, "WEBP")
    assert [(r["file"], r["line"], r["path"]) for r in rejects()] == [
        ("1.tar", 2, "3"),
        ("1.tar", 3, "4.jpg"),
    ]


def test_hugging_face_structs_are_taken_by_bytes_or_by_path():
    write("b.jpg", picture(2))
    ss.pack_images(
        [
            {"image": {"bytes": picture(1), "path": "a.jpg"}},
            {"image": {"bytes": None, "path": "b.jpg"}},
        ],
        "out",
    )
    assert [(row["image_path"], row["image"]) for row in rows()] == [
        ("a.jpg", picture(1)),
        ("b.jpg", picture(2)),
    ]


def test_shards_hold_5000_images_and_none_is_empty():
    write("a.jpg", picture())
    write("list.csv", "path,n\n" + "a.jpg,1\n" * 10_000)
    ss.pack_images("list.csv", "out")
    assert [shard.num_rows for shard in support.shard_tables()] == [5000, 5000]


@pytest.mark.parametrize("options", [{}, {"shard_size": "25MB", "validation": 0.2}])
def test_large_packs_give_the_same_bytes_on_any_number_of_threads(options):
    files = [picture(i, (600, 400 + 20 * i), "BMP") for i in range(12)]
    for i, contents in enumerate(files):
        write(f"{i}.bmp", contents)
    write("list.csv", "path,n\n" + "".join(f"{i % 12}.bmp,{i}\n" for i in range(70)))
    for threads in (1, 7):
        ss.pack_images("list.csv", f"out{threads}", threads=threads, no_sync=True, **options)
    assert support.files("out1") == support.files("out7")
    found = sorted(rows("out1"), key=lambda row: row["n"])
    assert [row["image"] for row in found] == [files[i % 12] for i in range(70)]
    assert all(row["md5"] == hashlib.md5(row["image"]).hexdigest() for row in found)


def test_more_than_two_gibibytes_fit_one_shard_and_one_take():
    contents = write("a.bmp", picture(0, (2000, 2000), "BMP")).read_bytes()
    write("list.csv", "path,n\n" + "a.bmp,1\n" * 185)
    try:
        summary = ss.pack_images("list.csv", "out", shard_size="3GB", no_sync=True)
        assert (summary.shards, summary.bytes > 2**31) == (1, True)
        images = ss.open("out").take(range(184, -1, -1))["image"]
        images.validate(full=True)
        assert images[0].as_py() == images[184].as_py() == contents
    finally:
        Path("out/train/00000.arrow").unlink(missing_ok=True)
