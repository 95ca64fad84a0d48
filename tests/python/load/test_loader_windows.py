"""Windows over a stream of tokens."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from loaders import expected_windows, windows
from tokenizers_for_tests import write_sentencepiece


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


def test_fields_choose_a_windows_arrays():
    dataset = ss.from_arrow(pa.table({"tokens": [[1, 2], [3, 4, 5]]}))
    assert windows(dataset, 4, fields=["loss_mask", "labels"]) == [
        {"loss_mask": [1, 0, 1, 1], "labels": [2, 3, 4, 5]}
    ]
