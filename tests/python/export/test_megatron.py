"""`export megatron`, read back by the layout of Megatron-LM's indexed_dataset.py."""

import struct
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from support import run
from tokenizers_for_tests import random_texts, write_ranks, write_sentencepiece


def read_documents(prefix):
    index = Path(f"{prefix}.idx").read_bytes()
    magic, version, code, count, boundaries = struct.unpack_from("<9sQBQQ", index)
    assert (magic, version, len(index)) == (b"MMIDIDX\0\0", 1, 34 + 12 * count + 8 * boundaries)
    dtype = np.dtype({4: np.int32, 8: np.uint16}[code])
    lengths = np.frombuffer(index, np.int32, count, 34)
    offsets = np.frombuffer(index, np.int64, count, 34 + 4 * count)
    firsts = np.frombuffer(index, np.int64, boundaries, 34 + 12 * count)
    data = Path(f"{prefix}.bin").read_bytes()
    assert (len(data), lengths.all()) == (lengths.sum() * dtype.itemsize, True)
    sequences = [
        np.frombuffer(data, dtype, *at).tolist() for at in zip(lengths, offsets, strict=True)
    ]
    return dtype, [sum(sequences[first:end], []) for first, end in pairwise(firsts)]


@pytest.mark.parametrize(
    ("make", "options", "dtype"),
    [
        (write_sentencepiece, {}, np.uint16),
        (write_sentencepiece, {"eos": True, "format": "arrow"}, np.uint16),
        (write_ranks, {"eos": True, "pattern": "cl100k_base"}, np.int32),
    ],
)
def test_each_split_holds_its_documents(make, options, dtype):
    records = [{"text": text} for text in random_texts(300)]
    summary = ss.pack_text(records, "out", make(), validation=0.2, shard_rows=100, **options)
    listed = run("export", "megatron", "out", "-o", "m").stdout.split()
    assert sorted(listed) == sorted(map(str, Path("m").glob("[!.]*")))
    for split in summary.splits:
        expected = ss.open("out", split=split)["tokens"]
        assert read_documents(f"m/{split}_text_document") == (dtype, expected)


def test_one_split_replaces_its_earlier_files():
    for text in ("the longer text", ""):
        ss.pack_text([{"text": text}], "out", write_sentencepiece(), split="dev", overwrite=True)
        assert len(ss.export_megatron("out", "m", split="dev")) == 2
    assert read_documents("m/dev_text_document") == (np.uint16, [[]])
    with pytest.raises(ss.UsageError, match="dev"):
        ss.export_megatron("out", "m", split="train")


def test_other_tables_need_tokens_that_fit():
    ss.pack_table([{"tokens": [1, 70_000]}], "fits")
    ss.export_megatron("fits", "m")
    ss.pack_table([{"tokens": [2**31]}], "wide")
    ss.pack_table([{"text": "a"}], "none")
    assert "no column 'tokens'" in run("export", "megatron", "none", "-o", "m", status=1).stderr
    assert "2147483648" in run("export", "megatron", "wide", "-o", "m", status=1).stderr
    assert read_documents("m/train_text_document") == (np.int32, [[1, 70_000]])
    assert not list(Path("m").glob("*.staged"))


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_a_view_gives_its_rows_in_its_order(format):
    records = [{"text": text} for text in random_texts(300)]
    ss.pack_text(records, "out", write_sentencepiece(), test=0.3, shard_rows=50, format=format)
    train, test = (ss.open("out", split=split) for split in ("train", "test"))
    for view, split in [
        (test, "test"),
        (test.shuffle(seed=1).select(range(5, 40)), "test"),
        (train.filter(pc.field("token_count") > 9), "train"),
        (test.select([3, 3, 0]).with_format("numpy"), "test"),
        (ss.mix([train, test], weights=[1, 3]), "train"),
        (train.select([]), "train"),
    ]:
        prefix = f"m/{split}_text_document"
        assert ss.export_megatron(view, "m") == [prefix + ".bin", prefix + ".idx"]
        assert read_documents(prefix) == (np.uint16, [list(ids) for ids in view["tokens"]])


def test_split_names_the_files_of_a_view():
    ss.pack_table([{"tokens": [1, 2]}], "out")
    ss.export_megatron(ss.open("out"), "m", split="clean")
    assert read_documents("m/clean_text_document") == (np.int32, [[1, 2]])
    with pytest.raises(ss.UsageError, match="cannot name a split"):
        ss.export_megatron(ss.open("out"), "m", split="a/b")


@pytest.mark.parametrize("column", ["loss_mask", "labels"])
def test_a_mask_that_the_layout_cannot_hold_is_warned_of(column):
    ss.pack_table([{"tokens": [1, 2], column: [0, 1]}], "out")
    assert f"no place for '{column}'" in run("export", "megatron", "out", "-o", "m").stderr
    with pytest.warns(UserWarning, match=f"no place for '{column}'"):
        ss.export_megatron(ss.open("out"), "m")
    with warnings.catch_warnings(action="error"):
        ss.export_megatron(ss.open("out").select_columns(["tokens"]), "m")


def test_a_column_of_input_ids_is_exported_as_a_loader_would_take_it():
    ss.pack_table([{"input_ids": [1, 2]}, {"input_ids": [3]}], "out")
    ss.export_megatron("out", "megatron")
    assert read_documents("megatron/train_text_document")[1] == [[1, 2], [3]]
