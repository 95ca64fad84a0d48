"""Batches of whole examples, and the two styles of a batch of tokens."""

import itertools
import pickle
import random
import subprocess
import sys
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from support import packed
from tokenizers_for_tests import write_sentencepiece

SHIFTED = ["input_ids", "labels", "position_ids", "document_boundaries", "loss_mask"]
LENGTHS = ["cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k"]


def examples(seed=0, count=60, longest=20):
    """No id is zero or comes twice."""
    rng, ids = random.Random(seed), itertools.count(1)
    lists = [list(itertools.islice(ids, rng.randint(1, longest))) for _ in range(count)]
    return pa.table(
        {
            "tokens": lists,
            "loss_mask": [[rng.randrange(2) for _ in row] for row in lists],
            "advantage": [[id / 4 for id in row] for row in lists],
            "number": range(count),
        }
    )


def of_lengths(lengths):
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    lists = pa.LargeListArray.from_arrays(offsets, np.ones(offsets[-1], np.uint8))
    return ss.from_arrow(pa.table({"tokens": lists}))


def as_lists(batch):
    return {name: np.asarray(values).tolist() for name, values in batch.items()}


def by_hand(windows, width, style):
    """The batch for these lists of rows."""
    batch = {name: [] for name in [*SHIFTED, "attention_mask", "advantage"]}
    lengths = []
    for window in windows:
        row = {name: [] for name in batch}
        for example in window:
            ids, weights = example["tokens"], example["loss_mask"]
            labels = [id if on else -100 for id, on in zip(ids, weights, strict=True)][1:]
            row["input_ids"] += ids
            row["labels"] += [*labels, -100] if style == "shifted" else [-100, *labels]
            row["loss_mask"] += [*weights[1:], 0] if style == "shifted" else [0, *weights[1:]]
            row["position_ids"] += range(len(ids))
            row["document_boundaries"] += [0] * (len(ids) - 1) + [1]
            row["attention_mask"] += [1] * len(ids)
            row["advantage"] += example["advantage"]
            lengths.append(len(ids))
        rest = width - len(row["input_ids"])
        lengths += [rest] * (rest > 0)
        padding = {"labels": [-100] * rest, "position_ids": range(rest)}
        for name, values in row.items():
            batch[name].append([*values, *padding.get(name, [0] * rest)])
    ends = list(itertools.accumulate(lengths, initial=0))
    return batch | dict(zip(LENGTHS, [ends, ends, max(lengths), max(lengths)], strict=True))


def windows_in(batch, table):
    by_first_id = {row["tokens"][0]: row for row in table.to_pylist()}
    return [[by_first_id[id] for id in ids if id in by_first_id] for ids in batch["input_ids"]]


def stored(table, form):
    if form == "memory":
        return ss.from_arrow(table)
    if form == "view":
        return ss.open(packed(table)).shuffle(1)
    return ss.open(packed(table, format=form, shard_rows=25))


@pytest.mark.parametrize("form", ["memory", "arrow", "parquet", "view"])
@pytest.mark.parametrize("style", ["shifted", "transformers"])
@pytest.mark.parametrize("packing", ["whole", "none"])
def test_a_batch_is_its_examples_laid_out_by_hand(packing, style, form):
    table, seen = examples(), []
    dataset = stored(table, form)
    fields = [*SHIFTED, "attention_mask", "advantage", *LENGTHS]
    loader = ss.Loader(dataset, 7, context=24, packing=packing, style=style, fields=fields)
    for step, batch in enumerate(loader):
        windows = windows_in(batch, table)
        width = 24 if packing == "whole" else max(len(row["tokens"]) for (row,) in windows)
        assert as_lists(batch) == by_hand(windows, width, style)
        numbers = [row["number"] for window in windows for row in window]
        assert dataset[loader.rows_of(step)]["number"] == numbers
        seen += numbers
    assert sorted(seen) == list(range(60))


@pytest.mark.parametrize(
    ("packing", "style", "names"),
    [
        ("stream", None, SHIFTED),
        ("stream", "shifted", SHIFTED),
        ("whole", None, [*SHIFTED, "attention_mask", "advantage"]),
        ("none", None, [*SHIFTED, "attention_mask", "advantage"]),
        ("stream", "transformers", [*SHIFTED[:3], *LENGTHS, "use_cache"]),
        ("whole", "transformers", [*SHIFTED[:3], *LENGTHS, "use_cache"]),
        ("none", "transformers", [*SHIFTED[:3], "attention_mask"]),
    ],
)
def test_each_packing_and_style_has_its_default_fields(packing, style, names):
    table = examples().append_column("embedding", pa.array([[0.5, 1.5]] * 60))
    batch = next(iter(ss.Loader(ss.from_arrow(table), context=24, packing=packing, style=style)))
    assert list(batch) == names
    if "use_cache" in batch:
        assert batch["use_cache"] is False
        assert type(batch["max_length_q"]) is int
        assert batch["cu_seq_lens_q"].dtype == np.int32


@pytest.mark.parametrize("context", [1, 2, 7, 50])
def test_a_stream_for_transformers_has_the_same_inputs_and_no_label_across_documents(context):
    table = examples()
    dataset, rows = ss.from_arrow(table), table.to_pylist()
    on = {id: w for row in rows for id, w in zip(row["tokens"], row["loss_mask"], strict=True)}
    row_of = {id: row["number"] for row in rows for id in row["tokens"]}
    fields = [*SHIFTED, *LENGTHS, "seq_idx", "advantage"]
    loader = ss.Loader(dataset, 5, context=context, style="transformers", fields=fields)
    pairs = zip(ss.Loader(dataset, 5, context=context), loader, strict=True)
    for step, (shifted, batch) in enumerate(pairs):
        for name in ("input_ids", "position_ids", "document_boundaries"):
            assert np.array_equal(batch[name], shifted[name])
        ids, starts = batch["input_ids"], batch["position_ids"] == 0
        counts = np.vectorize(on.get)(ids).astype(bool) & ~starts
        assert np.array_equal(batch["labels"], np.where(counts, ids, -100))
        assert np.array_equal(batch["loss_mask"], counts)
        assert np.array_equal(batch["advantage"], ids / 4)
        assert batch["cu_seq_lens_k"].tolist() == [*np.flatnonzero(starts), ids.size]
        assert batch["max_length_k"] == batch["position_ids"].max() + 1
        assert np.array_equal(batch["seq_idx"].ravel(), starts.cumsum() - 1)
        held = [dict.fromkeys(row_of[id] for id in [*window, window[-1] + 1]) for window in ids]
        assert loader.rows_of(step) == [row for window in held for row in window]


def plain_best_fit(lengths, capacity):
    rooms = []
    for length in sorted(lengths, reverse=True):
        room = min((room for room in rooms if room >= length), default=None)
        if room is not None:
            rooms.remove(room)
        rooms.append((capacity if room is None else room) - length)
    return sorted(rooms)


@pytest.mark.parametrize("seed", range(40))
def test_windows_are_as_full_as_plain_best_fit_makes_them(seed):
    rng = random.Random(seed)
    context = rng.choice([1, 2, 10, 33, 100])
    choices = [rng.randint(0, context) for _ in range(rng.choice([2, 5, 50]))]
    lengths = [*rng.choices(choices, k=rng.choice([1, 10, 300])), 1]
    loader = ss.Loader(of_lengths(lengths), 1000, context=context, packing="whole")
    (batch,) = loader
    rooms = sorted(context - batch["attention_mask"].sum(1))
    assert rooms == plain_best_fit(filter(None, lengths), context)
    assert sorted(loader.rows_of(0)) == [row for row, length in enumerate(lengths) if length]
    assert loader.left_out == lengths.count(0)


@pytest.mark.parametrize(("median", "context"), [(150, 1024), (400, 2048), (900, 4096)])
def test_chats_fill_nearly_every_position(median, context):
    lengths = np.random.default_rng(0).lognormal(np.log(median), 0.8, 5000).astype(int) + 1
    loader = ss.Loader(of_lengths(lengths), 1, context=context, packing="whole", overlong="cut")
    assert np.minimum(lengths, context).sum() / (len(loader) * context) >= 0.98


@pytest.mark.parametrize(
    "options",
    [{"packing": "whole"}, {"packing": "none"}, {"packing": "none", "group_by_length": True}],
)
def test_any_number_of_ranks_and_any_resume_give_the_same_examples(options):
    dataset = ss.from_arrow(examples(count=600))

    def ids(batch):
        pairs = zip(batch["input_ids"], batch["attention_mask"], strict=True)
        return [window[mask == 1].tolist() for window, mask in pairs]

    whole = ss.Loader(dataset, 6, context=24, **options)
    expected = [ids(batch) for batch in whole]
    assert expected != [ids(batch) for batch in whole]
    whole.seek(11)
    parts = [ss.Loader(dataset, 2, context=24, rank=r, world_size=3, **options) for r in range(3)]
    for part in parts:
        part.load_state_dict(whole.state_dict())
    steps = zip(*pickle.loads(pickle.dumps(parts)), strict=True)
    assert [[row for batch in step for row in ids(batch)] for step in steps] == expected[11:]
    with pytest.raises(ss.UsageError, match="other options"):
        ss.Loader(dataset, 6, context=24).load_state_dict(whole.state_dict())


@pytest.mark.parametrize("packing", ["whole", "none"])
def test_an_example_that_is_too_long_is_an_error_or_is_counted(packing):
    dataset = ss.open(packed([{"tokens": ids} for ids in ([1, 2], [3] * 9, [], [4] * 6, None)]))
    with pytest.raises(ss.DataError, match=r"context=4 .* 2 examples.* row 1 of .* has 9 tokens"):
        ss.Loader(dataset, context=4, packing=packing)

    cut = ss.Loader(dataset, context=4, packing=packing, overlong="cut", shuffle=False)
    (batch,) = cut
    assert batch["input_ids"].tolist() == [[1, 2, 0, 0], [3] * 4, [4] * 4]
    assert batch["labels"].tolist() == [[2, -100, -100, -100], [3, 3, 3, -100], [4, 4, 4, -100]]
    assert (cut.overlong, cut.left_out) == (2, 2)

    drop = ss.Loader(dataset, context=4, packing=packing, overlong="drop")
    assert (drop.overlong, drop.left_out, drop.rows_of(0)) == (2, 4, [0])


def test_a_cut_that_leaves_nothing_to_train_on_gets_a_warning():
    dataset = ss.from_arrow(pa.table({"tokens": [[1, 2, 3, 4]], "loss_mask": [[0, 0, 0, 1]]}))
    with pytest.warns(UserWarning, match="no token left to train on"):
        list(ss.Loader(dataset, context=3, packing="whole", overlong="cut"))


def test_weights_that_labels_cannot_hold_get_a_warning():
    dataset = ss.from_arrow(pa.table({"tokens": [[1, 2, 3]], "loss_mask": [[0, 0.5, 1]]}))
    options = {"packing": "none", "style": "transformers"}
    with pytest.warns(UserWarning, match="weights other than 0 and 1"):
        list(ss.Loader(dataset, **options))
    with warnings.catch_warnings(action="error"):
        (batch,) = ss.Loader(dataset, fields=["labels", "loss_mask"], **options)
    assert batch["loss_mask"].tolist() == [[0, 0.5, 1]]


@pytest.mark.parametrize("remainder", ["short", "pad"])
def test_grouping_by_length_saves_padding_and_keeps_every_example(remainder):
    lengths = np.random.default_rng(0).integers(1, 500, 2003)
    options = {"packing": "none", "remainder": remainder}
    loader = ss.Loader(of_lengths(lengths), 8, group_by_length=True, **options)
    widths = [batch["input_ids"].shape[1] for batch in loader]
    assert sum(widths) * 8 < 1.05 * lengths.sum()
    assert widths[:64] != sorted(widths[:64], reverse=True)
    rows = [row for step in range(len(loader)) for row in loader.rows_of(step)]
    assert sorted(rows[:2003]) == list(range(2003))


def test_padding_is_the_tokenizers_and_hides_no_end_token():
    write_sentencepiece("t.model")
    tokenizer = ss.Tokenizer("t.model")
    ss.pack_text([{"text": "a"}, {"text": "a b c d"}], "out", tokenizer, eos=True, split="train")
    options = {"packing": "none", "style": "transformers", "shuffle": False}
    (batch,) = ss.Loader(ss.open("out"), **options)
    short = tokenizer.encode("a", eos=True)
    pad = tokenizer.eos_id if tokenizer.pad_id is None else tokenizer.pad_id
    assert set(batch["input_ids"][0, len(short) :]) == {pad}
    assert batch["labels"][0, len(short) - 1 : len(short) + 1].tolist() == [tokenizer.eos_id, -100]
    (batch,) = ss.Loader(ss.open("out"), pad={"input_ids": 7}, **options)
    assert batch["input_ids"][0, -1] == 7


def test_examples_that_were_stored_with_padding_keep_their_mask():
    table = pa.table({"input_ids": [[5, 6, 0], [7]], "attention_mask": [[1, 1, 0], None]})
    (batch,) = ss.Loader(ss.from_arrow(table), packing="none", style="transformers", shuffle=False)
    assert batch["attention_mask"].tolist() == [[1, 1, 0], [1, 0, 0]]
    assert batch["labels"].tolist() == [[-100, 6, -100], [-100] * 3]


def test_per_token_columns_keep_their_values_through_a_mix():
    first = {"tokens": [[1, 2]], "tag": [[2**60 + 1, 3]], "on": [[True, False]], "label": ["a"]}
    second = {"tokens": [[3, 4, 5]], "p": pa.array([[0.5, 1, 2]], pa.list_(pa.float16()))}
    mixed = ss.mix([ss.from_arrow(pa.table(first)), ss.from_arrow(pa.table(second))])
    fields = ["tag", "on", "p", "label"]
    loader = ss.Loader(mixed, packing="none", shuffle=False, fields=fields, pad={"tag": -100})
    (batch,) = loader
    assert as_lists(batch) == {
        "label": ["a", None],
        "tag": [[2**60 + 1, 3, -100], [-100] * 3],
        "on": [[True, False, False], [False] * 3],
        "p": [[0, 0, 0], [0.5, 1, 2]],
    }
    assert [batch[name].dtype for name in fields[:3]] == [np.int64, bool, np.float32]
    assert loader.rows_of(0) == [(0, 0), (1, 0)]


@pytest.mark.parametrize(("values", "cause"), [([1], "1 values for 2"), ([1, None], "a null")])
def test_a_per_token_column_that_does_not_fit_names_its_row(values, cause):
    table = pa.table({"tokens": [[1, 2]] * 9, "tag": [[1, 1]] * 8 + [values]})
    with pytest.raises(ss.DataError, match=f"row 8 of .*'tag' has {cause}"):
        list(ss.Loader(ss.from_arrow(table), context=4, packing="whole"))


def test_the_weights_of_a_mix_count_windows_of_whole_examples():
    short, long = of_lengths([2] * 400), of_lengths([8] * 400)
    loader = ss.Loader(ss.mix([short, long], [1, 3], 800), 100, context=8, packing="whole")
    sources = [source for source, _ in loader.rows_of(0)]
    assert (len(loader), sources.count(0), sources.count(1)) == (1, 25 * 4, 75)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("packing", ["whole", "none"])
def test_files_with_large_pages_are_packed_for_a_pool(packing, shuffle):
    table = examples(count=6000, longest=100)
    pq.write_table(table, "hub.parquet", row_group_size=2000, use_dictionary=False)
    dataset = ss.open("hub.parquet").filter(pc.field("number") >= 10)
    fields = ["input_ids", "advantage", *(["number"] if packing == "none" else [])]
    options = {"context": 256, "packing": packing, "fields": fields, "shuffle": shuffle}
    with warnings.catch_warnings(action="ignore"):
        loader = ss.Loader(dataset, 64, pool="20MB", **options)
    lists, seen = table["tokens"].to_pylist()[10:], []
    for step, batch in enumerate(loader):
        rows, ids = loader.rows_of(step), batch["input_ids"]
        assert ids[ids > 0].tolist() == [id for row in rows for id in lists[row]]
        assert np.array_equal(batch["advantage"], ids / 4)
        assert packing == "whole" or (batch["number"] - 10).tolist() == rows
        seen += rows
    assert sorted(seen) == list(range(5990))


@pytest.mark.parametrize("packing", ["whole", "none"])
def test_a_rank_without_an_example_gets_an_empty_batch(packing):
    options = {"context": 4, "packing": packing, "style": "transformers"}
    (batch,) = ss.Loader(of_lengths([3]), rank=1, world_size=2, **options)
    assert len(batch["input_ids"]) == 0
    assert list(ss.Loader(of_lengths([0]), **options)) == []


def test_a_transform_that_fails_names_its_window():
    def refuse(batch, rng):
        raise KeyError(batch["max_length_q"])

    options = {"context": 4, "packing": "whole", "style": "transformers", "transform": refuse}
    with pytest.raises(KeyError, match="row 0 of a table"):
        list(ss.Loader(of_lengths([3]), **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"packing": "whole"}, "needs context"),
        ({"packing": "bfd", "context": 30}, "'whole'"),
        ({"style": "hf", "context": 30}, "'transformers'"),
        ({"style": "transformers"}, "needs context"),
        ({"overlong": "cut", "context": 30}, "overlong needs"),
        ({"group_by_length": True, "context": 30}, "needs packing"),
        ({"group_by_length": True, "packing": "none", "pool": "1MB"}, "pool goes with neither"),
        ({"packing": "none", "pad": {"labels": 0}}, "neither"),
        ({"packing": "none", "pad": {"input_ids": 0.5}}, "cannot hold"),
        ({"packing": "none", "pad": 0}, "pad is a mapping"),
        ({"context": 30, "fields": ["number"]}, "not a list"),
        ({"context": 30, "fields": ["advantages"]}, "Did you mean 'advantage'"),
        ({"context": 30, "style": "transformers", "format": "arrow"}, "table cannot hold"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ss.UsageError, match=message):
        list(ss.Loader(ss.from_arrow(examples()), **options))


def test_the_default_style_warns_once_where_transformers_is_imported():
    program = """if True:
        import sys, types, warnings, pyarrow as pa, shardsmith as ss
        rows = ss.from_arrow(pa.table({"tokens": [[1] * 9]}))

        def count(loader=None, **options):
            with warnings.catch_warnings(record=True, action="always") as seen:
                loader = loader or ss.Loader(rows, **options)
                for _ in range(2):
                    for batch in loader:
                        pass
            assert all(one.filename == "<string>" for one in seen), seen[0]
            return len(seen)

        early = ss.Loader(rows, context=4)
        print(count(context=4))
        sys.modules["transformers"] = types.ModuleType("transformers")
        print(count(early), count(context=4), count(packing="none"))
        print(count(context=4, style="shifted"), count(context=4, fields="labels"), count())
    """
    printed = subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, check=True)
    assert printed.stdout.split() == b"0 1 1 1 0 0 0".split()
