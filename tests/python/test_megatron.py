"""`export megatron`, read back by the layout of Megatron-LM's indexed_dataset.py."""

import struct
from itertools import pairwise
from pathlib import Path

import numpy as np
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
