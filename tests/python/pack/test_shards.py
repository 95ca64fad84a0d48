from pathlib import Path

import datasets
import numpy as np
import polars as pl
import pyarrow as pa
import shardsmith as ss
import support
import xxhash
from hypothesis import given
from hypothesis import strategies as st
from support import image_list, manifest, packed, picture, rows


@given(
    st.lists(st.integers(0, 3000), min_size=1, max_size=40),
    st.integers(1, 30),
    st.integers(500, 20_000),
)
def test_shards_keep_within_their_limits_and_hold_every_row(lengths, shard_rows, shard_size):
    table = pa.table({"text": ["x" * n for n in lengths], "list": [[None, n] for n in lengths]})
    out = packed(table, shard_rows=shard_rows, shard_size=shard_size)
    assert support.table(out).equals(table)
    for shard in manifest(out)["shards"]:
        assert 1 <= shard["rows"] <= shard_rows
        assert shard["rows"] == 1 or Path(out, shard["path"]).stat().st_size <= shard_size


def test_checksums_and_the_dataset_hash_are_as_the_format_says():
    out = packed(pa.table({"id": range(200_000)}), test=0.5)
    described = manifest(out)
    text = described["schema"] + "\n"
    for shard in described["shards"]:
        contents = Path(out, shard["path"]).read_bytes()
        assert (shard["bytes"], shard["checksum"]) == (
            len(contents),
            xxhash.xxh3_128_hexdigest(contents),
        )
        file = pa.ipc.open_file(contents)
        counts = [file.get_batch(i).num_rows for i in range(file.num_record_batches)]
        assert file.metadata[b"shardsmith:batch_rows"].decode() == ",".join(map(str, counts))
        text += f"{shard['split']} {shard['rows']} {shard['checksum']}\n"
    assert described["dataset_hash"] == xxhash.xxh3_128_hexdigest(text.encode())


def test_no_file_records_where_it_was_made():
    image_list(3, missing=[1])
    ss.pack_images(Path("list.csv").resolve(), "out", root=Path.cwd())
    assert not any(str(Path.cwd()).encode() in contents for contents in support.files().values())


def load(folder="out"):
    return datasets.load_dataset(str(Path(folder).resolve()), cache_dir="cache")


def test_load_dataset_sees_each_version_through_a_warm_cache():
    def check():
        loaded = load()
        assert {split: list(loaded[split]) for split in loaded} == {
            shard["split"]: rows("out", shard["split"]) for shard in manifest()["shards"]
        }

    ss.pack_table(pa.table({"id": range(40)}), "out", validation=0.3, test=0.2, shard_rows=20)
    check()
    ss.pack_table(pa.table({"id": range(60)}), "out", append=True)
    check()
    ss.pack_table(pa.table({"id": range(100, 160)}), "out", overwrite=True, split="2024")
    check()


def test_hf_images_are_decoded_by_datasets():
    image_list(3)
    ss.pack_images("list.csv", "out", hf_images=True)
    train = load()["train"]
    assert isinstance(train.features["image"], datasets.Image)
    assert train[2]["image"].size == (24, 16)
    assert ss.open("out")[2]["image"] == {"bytes": picture(2), "path": "2.jpg"}


def test_datasets_and_polars_open_tensor_columns():
    written = [
        {"same": np.full((2, 3), i), "long": np.ones((i, 2)), "any": np.ones((1, i))}
        for i in (1, 2)
    ]
    ss.pack_table(written, "out")
    assert list(load()["train"]) == pl.read_ipc("out/train/00000.arrow").to_dicts() == rows()
    assert rows()[1]["same"] == [[2, 2, 2], [2, 2, 2]]
