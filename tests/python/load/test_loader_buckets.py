"""Buckets of images by aspect ratio."""

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from pictures import pack_turned_images, upright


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


def test_an_image_goes_to_the_bucket_of_its_displayed_shape():
    count = len(pack_turned_images())
    batches = list(ss.Loader(ss.open("out"), 4, buckets=["24x16", "16x24"]))
    assert sum(len(batch["image"]) for batch in batches) == count
    for batch in batches:
        for data, bucket in zip(batch["image"], batch["bucket"].tolist(), strict=True):
            shown = upright(data)
            assert bucket == [shown.height, shown.width]


@pytest.mark.parametrize("orientation", ["portrait", 90, None, pa.scalar(None, pa.int8())])
def test_an_orientation_that_is_not_exifs_turns_nothing(orientation):
    dataset = ss.from_arrow(pa.table({"height": [2], "width": [3], "orientation": [orientation]}))
    [batch] = ss.Loader(dataset, buckets=["2x3", "3x2"])
    assert batch["bucket"].tolist() == [[2, 3]]
