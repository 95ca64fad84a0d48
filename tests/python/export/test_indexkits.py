"""`export indexkits`, as HunyuanDiT reads it."""

import io
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from pictures import pack_turned_images
from PIL import Image
from support import image_list, picture, run, table


@pytest.mark.filterwarnings("error")
def test_indexkits_buckets_fit_the_pixels_that_hunyuandit_decodes():
    images = pack_turned_images()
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


def test_an_index_names_shards_whose_folder_has_an_odd_name():
    image_list(1)
    ss.pack_images("list.csv", "a\tb")
    ss.export_indexkits("a\tb", "index")
    [path] = json.loads(Path("index/train.json").read_text())["arrow_files"]
    assert Path(path).samefile("a\tb/train/00000.arrow")
