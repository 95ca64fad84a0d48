"""Windows of tokens, buckets of images, crops of arrays and windows of simulations."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from loaders import expected_windows, windows
from PIL import Image, ImageOps
from support import image_list, picture, run, table
from tokenizers_for_tests import write_sentencepiece
from trees import pack, pressure, run_of


@pytest.mark.parametrize("context", [1, 5, 64])
@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_windows_cross_documents_and_shards(format, context):
    random = np.random.default_rng(context)
    write_sentencepiece("tokenizer.model")
    texts = [
        " ".join(map(str, random.integers(0, 999, n))) for n in random.choice([0, 1, 2, 40], 90)
    ]
    rows = [{"text": text} for text in texts]
    ss.pack_text(
        rows,
        "out",
        tokenizer="tokenizer.model",
        split="train",
        format=format,
        shard_rows=11,
        quiet=True,
    )
    dataset = ss.open("out")
    short = dataset.filter(pc.field("token_count") < 30).shuffle(1)
    for view in (dataset, dataset.select_columns("tokens"), short, ss.concat([short, dataset])):
        expected = expected_windows(view["tokens"], context)
        assert windows(view, context, shuffle=False) == expected
    found = windows(view, context)
    assert found != expected
    assert sorted(found, key=str) == sorted(expected, key=str)


def test_windows_come_from_anyones_lists_of_ids():
    documents = [[1, 2, 3], None, [], [4], [5, 6, 7, 8]] * 5000
    dataset = ss.from_arrow(pa.table({"input_ids": pa.array(documents, pa.large_list(pa.int64()))}))
    assert windows(dataset, 50, shuffle=False) == expected_windows(documents, 50)
    with pytest.raises(ss.DataError, match=r"row 1 .* has a null"):
        windows(ss.from_arrow(pa.table({"tokens": [[1, 2], [3, None, 4]]})), 2)
    with pytest.raises(ss.UsageError, match="token ids"):
        windows(ss.from_arrow(pa.table({"text": ["a"]})), 2)


def test_a_windowed_mix_counts_tokens():
    long = ss.from_arrow(pa.table({"tokens": [[1] * 1001]}))
    short = ss.from_arrow(pa.table({"tokens": [[2]] * 501}))
    mixed = ss.mix([long, short], [1, 3])
    assert ss.Loader(mixed, context=10).repeats == [1, 6]
    assert np.bincount([w["labels"][0] for w in windows(mixed, 10)]).tolist() == [0, 100, 300]
    assert len(windows(ss.mix([long, mixed], [1, 1], length=200), 10)) == 20
    with pytest.raises(ss.UsageError, match="mix must come last"):
        windows(mixed.shuffle(), 10)


def test_buckets_follow_hunyuandits_rules():
    by_step = ss.buckets(1024, 64)
    assert (len(by_step), by_step[0], by_step[15:18], by_step[-1]) == (
        33,
        (512, 2048),
        [(960, 1088), (1024, 1024), (1088, 960)],
        (2048, 512),
    )
    assert ss.buckets(1024, ratios=["1:1", "3:4", "4:3", "16:9", "9:16"], align=16) == [
        (720, 1280),
        (864, 1152),
        (1024, 1024),
        (1152, 864),
        (1280, 720),
    ]


def nearest(sizes, height, width):
    return sizes[np.abs(np.array([h / w for h, w in sizes]) - height / width).argmin()]


def test_all_ranks_get_the_same_bucket_at_each_step():
    height, width = np.random.default_rng(0).integers(100, 900, (2, 500))
    dataset = ss.from_arrow(pa.table({"n": range(500), "height": height, "width": width}))
    sizes = ss.buckets(512, 128)
    loaders = [
        ss.Loader(dataset, 4, buckets=sizes, min_size=150, rank=i, world_size=3) for i in range(3)
    ]
    seen, order = [], []
    for step in zip(*loaders, strict=True):
        [bucket] = {tuple(size) for batch in step for size in batch["bucket"].tolist()}
        rows = np.concatenate([batch["n"] for batch in step]).tolist()
        assert {nearest(sizes, height[row], width[row]) for row in rows} == {bucket}
        seen += rows
        order.append(sizes.index(bucket))
    assert sorted(seen) == np.flatnonzero(np.minimum(height, width) >= 150).tolist()
    assert loaders[0].left_out == 500 - len(seen)
    assert order != sorted(order)


def turned_pictures():
    """Stored 24 wide and 16 high, with each orientation."""
    rows = []
    for format in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF"):
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif[0x0112] = orientation
            rows.append({"text_zh": "猫", "image": picture(0, (24, 16), format, exif=exif)})
    ss.pack_images(rows, "out", quiet=True)
    return [row["image"] for row in rows]


def test_an_image_goes_to_the_bucket_of_its_displayed_shape():
    count = len(turned_pictures())
    batches = list(ss.Loader(ss.open("out"), 4, buckets=["24x16", "16x24"]))
    assert sum(len(batch["image"]) for batch in batches) == count
    for batch in batches:
        for data, bucket in zip(batch["image"], batch["bucket"].tolist(), strict=True):
            shown = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
            assert bucket == [shown.height, shown.width]


@pytest.mark.parametrize("orientation", ["portrait", 90, None, pa.scalar(None, pa.int8())])
def test_an_orientation_that_is_not_exifs_turns_nothing(orientation):
    dataset = ss.from_arrow(pa.table({"height": [2], "width": [3], "orientation": [orientation]}))
    [batch] = ss.Loader(dataset, buckets=["2x3", "3x2"])
    assert batch["bucket"].tolist() == [[2, 3]]


@pytest.mark.filterwarnings("error")
def test_indexkits_buckets_fit_the_pixels_that_hunyuandit_decodes():
    images = turned_pictures()
    ss.export_indexkits("out", "index", buckets=["24x16", "16x24"])
    buckets = np.load("index/train_buckets.index.npz")
    assert sum(map(len, buckets.values())) == len(images)
    for size, rows in buckets.items():
        for row in rows:
            decoded = Image.open(io.BytesIO(images[row])).convert("RGB")
            assert size == f"{decoded.height}x{decoded.width}"


def test_an_empty_indexkits_index_is_refused_before_anything_is_written():
    ss.pack_images([{"image": picture(0, (32, 32))}], "out", split="test", quiet=True)
    image_list(1, size=(16, 32))
    ss.pack_images("list.csv", "out", split="train", append=True, quiet=True)
    with pytest.raises(ss.DataError, match="split 'train' has no image .* at least 17"):
        ss.export_indexkits("out", "index", min_size=17)
    assert not Path("index").exists()


def test_indexkits_warns_of_captions_that_hunyuandit_will_not_find():
    ss.pack_images([{"image": picture(), "caption": "a cat"}], "out", quiet=True)
    with pytest.warns(UserWarning, match="no column 'text_zh'.*'caption'"):
        ss.export_indexkits("out", "index")
    assert "no column 'text_zh'" in run("export", "indexkits", "out", "-o", "index", "-q").stderr


def test_indexkits_files_name_the_rows_of_the_shards():
    shapes = [(16, 16), (32, 16), (16, 32), (8, 64), (16, 16), (30, 17), (16, 16)]
    rows = [{"image": picture(i % 4, size)} for i, size in enumerate(shapes)]
    ss.pack_images(rows, "out", shard_rows=3, quiet=True)
    run(
        "export",
        "indexkits",
        "out",
        "-o",
        "index",
        "--min-size",
        "10",
        "--unique",
        "--base-size",
        "16",
        "--step",
        "8",
    )
    base, buckets = (json.loads(Path(f"index/train{n}.json").read_text()) for n in ("", "_buckets"))
    assert (
        pa.concat_tables(pa.ipc.open_file(path).read_all() for path in base["arrow_files"])
        == table()
    )
    assert (base["cum_length"], base["group_length"]) == ([3, 6, 7], [3, 1, 1])
    assert base["indices"] == [0, 1, 2, 5, 6]
    arrays = np.load(Path("index", buckets["indices_file"]))
    assert {key: rows.tolist() for key, rows in arrays.items()} == {
        "8x24": [1, 5],
        "16x16": [0, 2, 6],
    }
    assert buckets["group_length"] == {"8x24": [1, 1, 0], "16x16": [2, 0, 1]}
    ss.pack_images(rows, "parquet", format="parquet", quiet=True)
    with pytest.raises(ss.DataError, match="Arrow shards"):
        ss.export_indexkits("parquet", "index")


def scans():
    random = np.random.default_rng(0)
    volumes = [random.random((2, 9 + i, 12, 6)).astype(">f4") for i in range(6)]
    rows = [{"n": i, "scan": v, "mask": v[0] > 0.5} for i, v in enumerate(volumes)]
    ss.pack_arrays(rows, "out", array_column=["scan", "mask"], quiet=True)
    return volumes


def test_a_rows_arrays_share_one_seeded_crop():
    volumes = scans()
    loader = ss.Loader(ss.open("out"), 6, crop=(4, 11, None))
    epochs = [batch for _ in range(8) for batch in loader]
    for batch in epochs:
        for i, (z, y, x) in enumerate(batch["crop_origin"]):
            expected = volumes[batch["n"][i]][:, z : z + 4, y : y + 11, x:]
            np.testing.assert_array_equal(batch["scan"][i], expected)
            np.testing.assert_array_equal(batch["mask"][i], expected[0] > 0.5)
    assert {y for batch in epochs for y in batch["crop_origin"][:, 1]} == {0, 1}
    parts = [
        ss.Loader(ss.open("out"), 1, crop=(4, 11, None), rank=i, world_size=7, remainder="short")
        for i in range(7)
    ]
    np.testing.assert_array_equal(
        np.concatenate([next(iter(p))["scan"] for p in parts]), epochs[0]["scan"]
    )
    with pytest.raises(ss.DataError, match=r"row 0 of .*'scan'.*smaller than the crop"):
        list(ss.Loader(ss.open("out"), 6, crop=(10, 4, 4)))


def test_a_samples_fields_share_a_window_of_steps_and_a_subset_of_points():
    velocity = np.arange(150.0).reshape(50, 3)
    pack([{"n": i, "sample": run_of(i, times=range(6), velocity=velocity)} for i in range(5)])
    loader = ss.Loader(ss.open("out"), 5, steps=3, points=20)
    batches = [batch for _ in range(6) for batch in loader]
    for batch in batches:
        assert batch["CoordinateX"].shape == (5, 3, 20)
        for i, (times, points) in enumerate(zip(batch["times"], batch["points"], strict=True)):
            assert np.diff(times).tolist() == [1, 1]
            assert len(set(points)) == 20
            expected = [pressure(batch["n"][i], time)[points] for time in times]
            np.testing.assert_array_equal(batch["pressure"][i], expected)
            np.testing.assert_array_equal(batch["velocity"][i], [velocity[points]] * 3)
    assert {time for batch in batches for time in batch["times"][:, 0]} == {0, 1, 2, 3}
    [whole] = ss.Loader(ss.open("out"), 5, fields="velocity")
    assert (list(whole), whole["velocity"].shape) == (
        ["id", "n", "velocity", "times"],
        (5, 6, 50, 3),
    )
    for options, reason in [
        ({"steps": 7}, "6 steps"),
        ({"points": 9, "fields": ["pressure", "ElementConnectivity"]}, "share"),
    ]:
        with pytest.raises(ss.DataError, match=f"row . of .*{reason}"):
            list(ss.Loader(ss.open("out"), **options))


def test_fields_choose_a_windows_arrays():
    dataset = ss.from_arrow(pa.table({"tokens": [[1, 2], [3, 4, 5]]}))
    assert windows(dataset, 4, fields=["loss_mask", "labels"]) == [
        {"loss_mask": [1, 0, 1, 1], "labels": [2, 3, 4, 5]}
    ]


@pytest.mark.parametrize("format", ["numpy", "arrow"])
def test_large_values_come_whole_and_outlive_their_dataset(format):
    images = [np.random.default_rng(i).bytes(90_000 + i) for i in range(40)]
    ss.pack_table(pa.table({"n": range(41), "image": [*images, None]}), "out", quiet=True)
    batches = list(ss.Loader(ss.open("out"), 16, format=format))
    shutil.rmtree("out")
    for batch in batches:
        batch = batch.to_pydict() if format == "arrow" else batch
        assert list(batch["image"]) == [[*images, None][n] for n in batch["n"]]
