"""The stand-in for SAGE's `data/shard.py`."""

import hashlib
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import sentencepiece
import shardsmith as ss
from shardsmith.compat import ShardConfig, assign_split, build_manifest, write_shards
from support import files, write
from tokenizers_for_tests import random_texts, write_sentencepiece

COLUMNS = ["id", "text", "tokens", "domain_tag", "quality_tier", "lang", "token_count", "split"]


@pytest.fixture
def processor():
    return sentencepiece.SentencePieceProcessor(write_sentencepiece())


def records(count):
    for i, text in enumerate(random_texts()[:count]):
        digest = hashlib.sha256(text.encode()).hexdigest()
        yield {
            "id": digest,
            "text": text,
            "domain_tag": "web",
            "quality_tier": i,
            "lang": "en",
            "x": 1,
        }


def test_files_columns_and_manifest_are_the_originals(processor):
    manifest = write_shards(records(25), processor, ShardConfig("out", 10, 0.3, 0.2))
    names = [f"shard-0000{i}.parquet" for i in range(3)]
    listing = "".join(name + str(Path("out", name).stat().st_size) for name in names)
    digest = hashlib.sha256(listing.encode()).hexdigest()
    assert manifest == {
        "format": "parquet",
        "schema": COLUMNS,
        "shards": names,
        "dataset_hash": digest,
    }
    assert manifest == json.loads(files()["manifest.json"])
    assert manifest == build_manifest(Path("out", name) for name in names)
    rows = [row for name in names for row in pq.read_table(Path("out", name)).to_pylist()]
    for row, record in zip(rows, records(25), strict=True):
        ids = processor.encode(record["text"])
        tier, split = str(record["quality_tier"]), assign_split(record["id"], 0.3, 0.2)
        values = [record["id"], record["text"], ids, "web", tier, "en", len(ids), split]
        assert list(row.items()) == list(zip(COLUMNS, values, strict=True))
    assert list(ss.open("out")) == rows


@pytest.mark.parametrize(
    ("record_id", "split"),
    [
        ("00418937", "test"),
        ("00418938", "validation"),
        ("02d0e560ffff", "validation"),
        ("02d0e561", "train"),
        ("7", "test"),
        ("doc-1", "train"),
    ],
)
def test_splits_change_at_the_originals_bounds(record_id, split):
    assert assign_split(record_id, 0.01, 0.001) == split


def test_earlier_output_is_replaced_only_by_a_whole_run(processor):
    write("out/notes.txt", "kept")
    write_shards(records(25), processor, ShardConfig("out", 10))
    before = files()
    with pytest.raises(ss.DataError, match="record 16 has no text"):
        write_shards(
            [*records(15), {**next(records(1)), "text": None}], processor, ShardConfig("out", 5)
        )
    assert files() == before
    write_shards(records(3), processor, ShardConfig("out"))
    assert sorted(files()) == ["manifest.json", "notes.txt", "shard-00000.parquet"]
    assert write_shards([], processor, ShardConfig("out"))["shards"] == []


def test_another_tokenizer_is_called_as_the_original_calls_it():
    class Lengths:
        def encode(self, text, out_type):
            return [out_type(len(word)) for word in text.split()]

    write_shards([{**next(records(1)), "text": "ab c"}], Lengths(), ShardConfig("out"))
    assert ss.open("out")["tokens"] == [[2, 1]]
