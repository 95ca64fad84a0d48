"""Windows of tokens whose documents have stored labels or masks."""

import random

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from support import packed
from tokenizers_for_tests import write_sentencepiece


def documents(seed, count=40):
    rng = random.Random(seed)
    return [rng.choices(range(1, 100), k=rng.choice([0, 1, 2, 5, 30])) for _ in range(count)]


def masks_for(lists, seed=0, values=(0, 1)):
    rng = random.Random(seed)
    return [rng.choices(values, k=len(ids)) for ids in lists]


def labels_for(lists, masks):
    pairs = zip(lists, masks, strict=True)
    return [[t if on else -100 for t, on in zip(*pair, strict=True)] for pair in pairs]


def targets(dataset, context, **options):
    """Each label with its weight, in the order of the tokens."""
    loader = ss.Loader(dataset, 5, context=context, shuffle=False, **options)
    return [
        pair
        for batch in loader
        for pair in zip(batch["labels"].flat, batch["loss_mask"].flat, strict=True)
    ]


def expected_targets(lists, masks, context):
    stream = [
        (token if weight else -100, weight if i else 0)
        for ids, mask in zip(lists, masks, strict=True)
        for i, (token, weight) in enumerate(zip(ids, mask or [1] * len(ids), strict=True))
    ][1:]
    return stream[: len(stream) // context * context]


@pytest.mark.parametrize("context", [1, 7])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("labels", pa.list_(pa.int64())),
        ("labels", pa.large_list(pa.int8())),
        ("labels", pa.list_(pa.float32())),
        ("loss_mask", pa.list_(pa.bool_())),
        ("loss_mask", pa.large_list(pa.uint8())),
        ("loss_mask", pa.list_(pa.float16())),
        ("completion_mask", pa.list_(pa.int8())),
        ("assistant_masks", pa.list_(pa.int32())),
    ],
)
def test_a_masked_token_is_no_label(name, kind, context):
    lists = documents(context)
    masks = masks_for(lists)
    stored = pa.array(labels_for(lists, masks) if name == "labels" else masks).cast(kind)
    table = pa.table({name: stored, "input_ids": lists})
    expected = expected_targets(lists, masks, context)
    for dataset in (ss.from_arrow(table), ss.open(packed(table, shard_rows=9, format="parquet"))):
        assert targets(dataset, context) == expected
    alone = ss.Loader(dataset, 999, context=context, shuffle=False, fields="labels")
    assert next(iter(alone))["labels"].ravel().tolist() == [label for label, _ in expected]


def test_weights_are_kept_and_both_masks_apply():
    lists = documents(0)
    on, weights = masks_for(lists, 1), masks_for(lists, 2, (0.0, 0.25, 2.0))
    table = pa.table({"input_ids": lists, "labels": labels_for(lists, on), "loss_mask": weights})
    both = [[a * b for a, b in zip(*pair, strict=True)] for pair in zip(on, weights, strict=True)]
    assert targets(ss.from_arrow(table), 6) == expected_targets(lists, both, 6)


def test_a_mask_counts_beside_tokens_that_lie_in_arrow_shards():
    tokenizer = ss.Tokenizer(write_sentencepiece())
    texts = [" ".join(map(str, numbers)) for numbers in documents(0)]
    lists = tokenizer.encode_batch(texts).to_pylist()
    masks = masks_for(lists)
    table = pa.table({"text": texts, "loss_mask": masks})
    ss.pack_text(table, "out", tokenizer, split="train", format="arrow", shard_rows=9, quiet=True)
    assert targets(ss.open("out"), 8) == expected_targets(lists, masks, 8)


def test_masks_follow_their_rows_through_views():
    lists = documents(0)
    masks = masks_for(lists)
    tuned = ss.from_arrow(pa.table({"n": range(40), "input_ids": lists, "loss_mask": masks}))
    plain = ss.from_arrow(pa.table({"n": range(40), "input_ids": documents(1)}))
    for view in (
        tuned.filter(pc.field("n") > 9).shuffle(1),
        ss.concat([plain, tuned]).shuffle(2),
        plain.join(tuned.select(range(20)), on="n", missing="keep"),
    ):
        assert targets(view, 4) == expected_targets(view["input_ids"], view["loss_mask"], 4)


def test_each_source_of_a_mix_has_its_own_mask_unless_the_column_is_left_out():
    tuned = ss.from_arrow(pa.table({"tokens": [[1, 1, 2]] * 9, "labels": [[-100, -100, 2]] * 9}))
    mixed = ss.mix([ss.from_arrow(pa.table({"tokens": [[3] * 28]})), tuned])
    assert set(targets(mixed, 3)) == {(-100, 0), (2, 1), (3, 1)}
    assert set(targets(mixed.select_columns("tokens"), 3)) == {(1, 0), (1, 1), (2, 1), (3, 1)}


@pytest.mark.parametrize("labels", [[-100, 0], ["a", "b"], [["a"], []], [None, None]])
def test_a_label_of_the_whole_document_is_no_mask(labels):
    table = pa.table({"input_ids": [[1, 2], [3, 4]], "labels": labels})
    assert targets(ss.from_arrow(table), 3) == [(2, 1), (3, 0), (4, 1)]


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("labels", [-100, 4], "2 values for 3 tokens"),
        ("loss_mask", [], "0 values for 3 tokens"),
        ("labels", [4, 5, -100], "4 for token 0, and not -100"),
        ("labels", [3, None, 5], "null"),
        ("loss_mask", [1, float("nan"), 1], "NaN"),
        ("loss_mask", [1, -100, 1], "no weight"),
    ],
)
def test_a_mask_that_does_not_fit_its_tokens_is_an_error(name, values, cause):
    table = pa.table({"input_ids": [[1, 2], [3, 4, 5]], name: [[1, 2], values]})
    with pytest.raises(ss.DataError, match=f"row 1 .*'{name}' .*{cause}.*select_columns"):
        targets(ss.from_arrow(table), 4)


def test_a_loss_mask_that_is_no_list_is_refused():
    with pytest.raises(ss.UsageError, match="'loss_mask' is bool"):
        targets(ss.from_arrow(pa.table({"input_ids": [[1, 2]], "loss_mask": [False]})), 1)
