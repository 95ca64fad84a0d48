"""Decoding as a stage of the loader: ranks, resuming, buckets, bad rows and others' files."""

import pickle
import struct
import subprocess
import sys
import zlib

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from pictures import apart, dataset_of, decoded, saved, scene, upright
from PIL import Image, ImageOps
from support import write

AUGMENT = ss.Decode(16, crop="random_resized", flip=True)
PHOTOS = [saved(scene((40 + 3 * i, 100 - 2 * i), i), "JPEG") for i in range(24)]


def with_damaged_pixels():
    file = saved(scene((200, 200)), "JPEG")
    return file[:700] + b"\xff\xd9"


def with_bad_rows():
    files = list(PHOTOS)
    files[3], files[10], files[11] = PHOTOS[3][:-300], b"<html>Not found</html>", None
    files[20] = with_damaged_pixels()
    return dataset_of(files, caption=[f"of {i}" for i in range(24)])


def joined(loaders, key):
    steps = zip(*loaders, strict=True)
    return np.concatenate([batch[key] for batches in steps for batch in batches])


@pytest.mark.filterwarnings("ignore:.*stands in")
@pytest.mark.parametrize("key", ["image", "n"])
@pytest.mark.parametrize(("ranks", "threads"), [(1, 1), (2, 3), (6, 0)])
def test_a_resume_on_other_ranks_gives_the_same_pixels_and_stand_ins(key, ranks, threads):
    options = {"seed": 5, "decode": AUGMENT, "on_error": "replace"}
    whole = ss.Loader(with_bad_rows(), 6, **options)
    next(iter(whole))
    state = whole.state_dict()
    options |= {"world_size": ranks, "threads": threads}
    parts = [ss.Loader(with_bad_rows(), 6 // ranks, rank=r, **options) for r in range(ranks)]
    for part in parts:
        part.load_state_dict(state)
    for _ in range(2):
        assert np.array_equal(joined(parts, key), joined([whole], key))


def test_crops_differ_by_epoch_and_seed_and_survive_pickling():
    loader = ss.Loader(dataset_of(PHOTOS), 24, shuffle=False, decode=AUGMENT)
    [copied], [first], [second] = pickle.loads(pickle.dumps(loader)), loader, loader
    [other] = ss.Loader(dataset_of(PHOTOS), 24, shuffle=False, decode=AUGMENT, seed=1)
    assert np.array_equal(copied["image"], first["image"])
    for batch in (second, other):
        assert (batch["image"] != first["image"]).any(axis=(1, 2, 3)).all()


def test_a_state_is_for_one_augmentation_but_any_on_error():
    dataset = dataset_of(PHOTOS)
    state = ss.Loader(dataset, decode=AUGMENT).state_dict()
    ss.Loader(dataset, decode=AUGMENT, on_error="replace").load_state_dict(state)
    for decode in (None, ss.Decode(16, crop="random_resized")):
        with pytest.raises(ss.UsageError, match="other options"):
            ss.Loader(dataset, decode=decode).load_state_dict(state)


@pytest.mark.parametrize(
    ("row", "cause"), [(3, "cut off"), (10, "HTML page"), (11, "null"), (20, "does not decode")]
)
def test_a_bad_image_is_an_error_with_its_row(row, cause):
    loader = ss.Loader(with_bad_rows().select([0, row, 1]), decode=ss.Decode(16))
    with pytest.raises(ss.DataError, match=f"row {row} .*'image'.*{cause}.*on_error"):
        list(loader)


@pytest.mark.parametrize("options", [{}, {"pool": "1MB"}, {"transform": lambda batch, _: batch}])
def test_a_stand_in_brings_its_whole_row_and_the_bad_are_named(options):
    loader = ss.Loader(with_bad_rows(), 5, decode=ss.Decode(16), on_error="replace", **options)
    with pytest.warns(UserWarning, match="stands in") as caught:
        batches = list(loader)
    assert [warning.filename for warning in caught] == [__file__]
    assert sorted(loader.replaced) == [3, 10, 11, 20]
    assert "HTML page" in loader.replaced[10]
    rows = np.concatenate([batch["n"] for batch in batches]).tolist()
    assert len(rows) == 24
    assert set(rows) == set(range(24)) - {3, 10, 11, 20}
    for batch in batches:
        assert batch["caption"].tolist() == [f"of {i}" for i in batch["n"]]
        assert np.array_equal(batch["image"], decoded([PHOTOS[i] for i in batch["n"]], 16)["image"])


def test_replacing_gives_up_if_nothing_decodes():
    with pytest.raises(ss.DataError, match="Nor can any of 100 rows"):
        list(ss.Loader(dataset_of([b"x"] * 3), decode=AUGMENT, on_error="replace"))


def test_a_bomb_is_refused_by_its_header():
    file = bytearray(saved(scene()))
    file[16:24] = struct.pack(">II", 60_000, 60_000)
    file[29:33] = struct.pack(">I", zlib.crc32(file[12:29]))
    with pytest.raises(ss.DataError, match="60000x60000 pixels, and the limit is 178956970"):
        decoded([bytes(file)], 8)
    for format in ("JPEG", "GIF", "PPM"):
        with pytest.raises(ss.DataError, match="(6143 pixels|limit is 6143)|not a JPEG"):
            decoded([saved(scene(), format)], 8, max_pixels=6143)
        assert len(decoded([saved(scene(), format)], 8, max_pixels=6144)["image"]) == 1


@pytest.mark.parametrize("has_sizes", [False, True])
def test_buckets_give_what_sdxl_is_conditioned_on(has_sizes):
    files = [saved(scene((40 + 3 * i, 100 - 2 * i), i), orientation=1 + i % 8) for i in range(24)]
    dataset = dataset_of(files)
    if has_sizes:
        ss.pack_images(dataset, "out", quiet=True)
        dataset = ss.open("out")
    buckets, flips, seen = [(48, 24), (32, 32), (24, 48)], 0, []
    for batch in ss.Loader(dataset, 4, buckets=buckets, decode=ss.Decode(crop="random", flip=True)):
        for i, row in enumerate(batch["n"]):
            image, (height, width) = upright(files[row]), batch["bucket"][i]
            assert batch["original_size"][i].tolist() == [image.height, image.width]
            ratio = image.height / image.width
            assert (height, width) == min(buckets, key=lambda b: abs(b[0] / b[1] - ratio))
            scale = max(height / image.height, width / image.width)
            resized = image.resize(
                [int(side * scale + 1e-9) for side in image.size], Image.BILINEAR
            )
            top, left = batch["crop_origin"][i]
            offs = [
                apart(batch["image"][i], one.crop((left, top, left + width, top + height))).max()
                for one in (resized, ImageOps.mirror(resized))
            ]
            assert min(offs) <= 1
            flips += offs[1] < offs[0]
            seen.append(row)
    assert sorted(seen) == list(range(24))
    assert 4 < flips < 20


def test_a_header_that_cannot_be_read_is_an_error_or_in_no_bucket():
    with pytest.raises(ss.DataError, match="row 10 .*HTML page"):
        ss.Loader(with_bad_rows(), buckets=["8x8"])
    options = {"buckets": ["8x8", "16x8"], "decode": ss.Decode(), "on_error": "replace"}
    with pytest.warns(UserWarning, match="2 rows will be in no bucket. The first is row 10"):
        loader = ss.Loader(with_bad_rows(), 4, **options)
    with pytest.warns(UserWarning, match="stands in"):
        assert sum(len(batch["image"]) for batch in loader) == 22
    assert (loader.left_out, sorted(loader.replaced)) == (2, [3, 20])


@pytest.mark.parametrize("is_embedded", [False, True])
def test_hugging_faces_files_are_decoded_in_place(is_embedded):
    paths = [str(write(f"{i}.jpg", PHOTOS[i]).resolve()) for i in range(5)]
    cells = [{"bytes": PHOTOS[i] if is_embedded else None, "path": p} for i, p in enumerate(paths)]
    features = datasets.Features(img=datasets.Image(), label=datasets.Value("int64"))
    made = datasets.Dataset.from_dict({"img": cells, "label": range(5)}, features)
    pq.write_table(made.data.table, "hub.parquet")
    loader = ss.Loader(ss.open("hub.parquet"), 5, buckets=["20x10"], decode=ss.Decode(crop=None))
    [batch] = loader
    for planes, label in zip(batch["img"], batch["label"].tolist(), strict=True):
        assert apart(planes, made[label]["img"].resize((10, 20), Image.BILINEAR)).mean() < 4


def test_a_rows_path_is_followed_only_to_a_local_file():
    kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    for path in ("s3://bucket/a.jpg", ".", "missing.jpg"):
        with pytest.raises(ss.DataError, match="is not a local file"):
            decoded(pa.array([{"path": path}], kind), 8)


@pytest.mark.parametrize("format", ["numpy", "arrow", "torch"])
def test_every_format_has_the_pixels_and_a_rank_without_rows_has_their_shape(format):
    if format == "torch":
        pytest.importorskip("torch")
    options = {"format": format, "world_size": 2, "decode": ss.Decode((4, 6), dtype="float16")}
    [own], [none] = (ss.Loader(dataset_of(PHOTOS[:1]), 2, rank=r, **options) for r in (0, 1))
    pixels = own["image"].to_pylist() if format == "arrow" else own["image"].tolist()
    assert np.array_equal(pixels, decoded(PHOTOS[:1], (4, 6), dtype="float16")["image"])
    assert len(none["image"]) == 0


def test_images_of_their_own_sizes_must_agree():
    with pytest.raises(ss.DataError, match="row . .*its 'image' gives .* of shape"):
        decoded(PHOTOS[:2])


@pytest.mark.parametrize(
    ("decode", "options", "message"),
    [
        ({"size": 0}, {}, "size must be"),
        ({"size": "big"}, {}, "size cannot be 'big'"),
        ({"crop": "centre"}, {}, "not 'centre'"),
        ({"resize": 100}, {}, "from the size, 224"),
        ({"resize": 256, "crop": "random_resized"}, {}, "resize= goes with"),
        ({"size": None, "crop": "random"}, {}, "needs a size"),
        ({"mean": 0.5}, {}, "need the dtype"),
        ({"mean": [123.7, 116.3, 103.5], "dtype": "float32"}, {}, "from 0 to 1"),
        ({"std": [1, 1], "dtype": "float32"}, {}, "1 or 3 values"),
        ({"dtype": "int8"}, {}, "not 'int8'"),
        ({"interpolation": "lanczos"}, {}, "not 'lanczos'"),
        ({"scale": (0.5, 1)}, {}, "go with the 'random_resized'"),
        ({"scale": (1, 0.5), "crop": "random_resized"}, {}, "least, most"),
        ({"columns": "photo"}, {}, "no column 'photo'"),
        ({"masks": "n"}, {}, "does not hold one file"),
        ({"crop": "random_resized"}, {"buckets": ["8x8"]}, "with buckets"),
        ({}, {"on_error": "skip"}, "not 'skip'"),
        ({}, {"context": 8}, "exclude each other"),
        (None, {"on_error": "replace"}, "needs decode"),
    ],
)
def test_options_that_do_not_fit_are_refused(decode, options, message):
    with pytest.raises(ss.UsageError, match=message):
        ss.Loader(
            dataset_of(PHOTOS), decode=None if decode is None else ss.Decode(**decode), **options
        )


def test_pillow_is_needed_only_for_other_formats(monkeypatch):
    gif = saved(scene(), "GIF")
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert decoded(PHOTOS, 8)["image"].shape == (24, 3, 8, 8)
    with pytest.raises(ss.UsageError, match="pip install pillow"):
        list(ss.Loader(dataset_of([gif, *PHOTOS]), decode=AUGMENT, on_error="replace"))
    with pytest.raises(ss.DataError, match="HTML page"):
        decoded([b"<html>"], 8)


def test_a_program_may_end_while_pillow_is_at_work():
    write("a.gif", saved(scene((600, 600)), "GIF"))
    script = """
import pyarrow as pa, shardsmith as ss
rows = ss.from_arrow(pa.table({"image": [open("a.gif", "rb").read()] * 200}))
batches = iter(ss.Loader(rows, 8, decode=ss.Decode(8)))
print(next(batches)["image"].shape)
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"(8, 3, 8, 8)\n"
