"""The methods that people know from `datasets`, against that, pyarrow and NumPy."""

import datetime
import decimal
import pickle
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import datasets
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from hypothesis import given
from hypothesis import strategies as st
from support import files, packed, run
from tokenizers_for_tests import write_sentencepiece

ROWS = [{"n": i, "text": f"the text {i % 7}", "label": i % 3} for i in range(50)]


@pytest.fixture
def rows():
    return ss.open(packed(ROWS, shard_rows=16))


def lengths(batch):
    return {"length": [len(text) + n for text, n in zip(batch["text"], batch["n"], strict=True)]}


def is_even(batch):
    return [n % 2 == 0 for n in batch["n"]]


def shout(row, end):
    row["text"] = row["text"].upper() + end
    return row


def test_a_script_for_datasets_gives_the_same_rows(rows):
    def script(ds):
        ds = ds.filter(is_even, batched=True, num_proc=None)
        ds = ds.map(shout, batched=False, fn_kwargs={"end": "!"}, desc="Shouting")
        ds = ds.map(lengths, batched=True, batch_size=7, remove_columns=["n"])
        ds = ds.rename_column("label", "labels").sort(["labels", "length"], reverse=[True, False])
        parts = ds.train_test_split(test_size=0.1, shuffle=False)
        shards = [parts["train"].shard(num_shards=3, index=i) for i in range(3)]
        shards += [
            ds.shard(num_shards=4, index=1, contiguous=False),
            parts["test"].select(range(2)),
        ]
        batches = list(ds.remove_columns("text").iter(batch_size=4, drop_last_batch=True))
        frame = ds.to_pandas().to_dict()
        return [list(shard) for shard in shards], batches, ds.column_names, ds.num_rows, frame

    assert script(rows) == script(datasets.Dataset.from_list(ROWS))


def views_of(rows):
    other = ss.open(packed([{"label": 1, "name": "one"}]))
    return [
        rows.rename_columns({"n": "label", "label": "n"}).remove_columns("text").sort("n", True),
        rows.filter(lambda batch: is_even(batch)).shard(3, 1),
        rows.filter(np.arange(50) > 40).join(other, "label", how="left"),
        rows.train_test_split(0.2, seed=3)["test"].join(other, "label", how="anti"),
        rows.resample("label", 70, seed=1).select(slice(None, None, -2)),
        ss.mix([rows.unique("text"), ss.concat([rows, rows.shuffle(1)])], [1, 2], 30),
    ]


def test_views_compose_and_pickle_with_their_loaders_state(rows):
    for view in [*views_of(rows), rows.shuffle(2).map(lengths).sort("length").with_format("arrow")]:
        again = pickle.loads(pickle.dumps(view))
        assert again.to_arrow().equals(view.to_arrow(), check_metadata=True)
        ss.Loader(again, 2).load_state_dict(ss.Loader(view, 2).state_dict())


def test_the_command_runs_a_pack_that_was_planned_from_any_view(rows):
    for number, view in enumerate(views_of(rows)):
        options = {"shard_rows": 3, "quiet": True}
        ss.pack_table({"test": view, "train": rows}, f"alone{number}", **options)
        ss.pack_table({"test": view, "train": rows}, f"out{number}", plan_only=True, **options)
        for worker in ("2/3", "0/3", "1/3"):
            run("run", f"out{number}", "--worker", worker)
        run("commit", f"out{number}")
        assert files(f"out{number}") == files(f"alone{number}")


def test_a_view_with_a_function_reaches_the_workers_of_an_executor_or_is_asked_for(rows):
    view, tokenizer = rows.filter(pc.field("n") > 5).map(lengths), write_sentencepiece()
    ss.pack_text(view, "alone", tokenizer, shard_rows=8)
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as executor:
        ss.pack_text(view, "out", tokenizer, shard_rows=8, executor=executor)
    ss.pack_text(view, "planned", tokenizer, shard_rows=8, plan_only=True)
    assert "views=" in run("run", "planned", status=2).stderr
    with pytest.raises(ss.ConflictError, match="changed"):
        ss.run("planned", 1, 2, views=[view.shuffle()])
    ss.run("planned", views=[view])
    ss.commit("planned", views=[view])
    assert files() == files("planned") == files("alone")


def test_a_planned_append_of_a_view_adds_just_its_new_rows(rows):
    ss.pack_table(rows.select(range(20)), "out", shard_rows=8)
    ss.pack_table(rows, "out", append=True, plan_only=True)
    for worker in (1, 0):
        ss.run("out", worker, 2)
    ss.commit("out")
    assert list(ss.open("out")) == ROWS


def test_map_is_lazy_and_is_given_just_its_columns():
    seen = []

    def square(batch):
        seen.append((list(batch), len(batch["n"])))
        return {"square": batch["n"] ** 2}

    table = pa.table({"n": pa.array(range(10_000), pa.int32()), "other": range(10_000)})
    view = ss.from_arrow(table).with_format("numpy").map(square, "n")
    assert view.schema.field("square").type == pa.int32()
    assert (view[[9, 3]]["square"].tolist(), len(view["other"])) == ([81, 9], 10_000)
    assert seen == [(["n"], 32), (["n"], 2)]
    batch = next(iter(ss.Loader(view, 64, threads=2)))
    assert (batch["square"] == batch["n"] ** 2).all()


def test_map_feeds_windows_of_tokens_and_reads_arrays():
    ss.pack_arrays({"a": np.arange(5), "b": np.arange(7)}, "out")
    view = ss.open("out").map(lambda batch: batch | {"tokens": [a[:] for a in batch["array"]]})
    loader = ss.Loader(view, 1, context=11, shuffle=False, style="shifted")
    assert next(iter(loader))["input_ids"].tolist() == [[*range(5), *range(6)]]
    assert view[1]["array"].shape == (7,)


def test_map_of_stored_tokens_is_not_measured_by_their_old_counts():
    ss.pack_text([{"text": "the text " * 9}] * 4, "out", write_sentencepiece(), split="train")
    cut = lambda batch: {"tokens": pc.list_slice(batch["tokens"], 0, 3)}  # noqa: E731
    view = ss.open("out").with_format("arrow").map(cut).with_format("numpy")
    found = [b["input_ids"].tolist() for b in ss.Loader(view, 1, context=11, style="shifted")]
    assert found == [[(ss.open("out")[0]["tokens"][:3] * 4)[:11]]]


def test_a_program_ends_while_a_loader_calls_its_function():
    code = """if True:
        import time, pyarrow as pa, shardsmith as ss
        view = ss.from_arrow(pa.table({"n": range(99_999)})).map(lambda b: time.sleep(0.01) or b)
        batches = iter(ss.Loader(view, 8))
        next(batches)"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_a_function_that_is_wrong_for_later_rows_is_an_error(rows):
    view = rows.map(lambda batch: {"x": [0.5 if n == 45 else 1 for n in batch["n"]]})
    with pytest.raises(ss.DataError, match="'x' as int64 at first, and now as float64"):
        view[45]
    with pytest.raises(ss.UsageError, match="batched=False"):
        rows.map(lambda row: {"length": len(row["text"])})
    with pytest.raises(ss.UsageError, match="batched=False"):
        rows.filter(lambda row: row["text"] == "a")
    with pytest.raises(TypeError) as caught:
        rows.filter(lambda row: row["n"] > 3)
    assert "batched=False" in caught.value.__notes__[0]
    for mask in ([True], range(50)):
        with pytest.raises(ss.UsageError, match="50 booleans"):
            rows.filter(mask)
    with pytest.raises(ss.UsageError, match="two columns would be called 'text'"):
        rows.rename_columns({"n": "text"})


def test_class_names_follow_their_column():
    features = datasets.Features({"label": datasets.ClassLabel(names=["cat", "dog"])})
    rows = ss.open(packed(datasets.Dataset.from_dict({"label": [1, 0]}, features)))
    assert rows.rename_columns({"label": "y"}).map(lambda batch: batch).class_names("y") == [
        "cat",
        "dog",
    ]


VALUES = {
    pa.int8(): st.integers(-128, 127),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32),
    pa.bool_(): st.booleans(),
    pa.string(): st.text("a\0é", max_size=12),
    pa.binary(): st.binary(max_size=3),
    pa.date32(): st.dates(),
    pa.timestamp("us"): st.datetimes(max_value=datetime.datetime(2200, 1, 1)),
    pa.decimal128(9, 1): st.integers(-999, 999).map(lambda n: decimal.Decimal(n) / 10),
}


@given(st.data())
def test_sort_gives_the_order_of_pyarrow(data):
    size, columns, keys = data.draw(st.integers(0, 25)), {}, []
    for name in "ab":
        kind = data.draw(st.sampled_from(list(VALUES)))
        some = st.sampled_from([None, *data.draw(st.lists(VALUES[kind], max_size=6))])
        columns[name] = pa.array(data.draw(st.lists(some, min_size=size, max_size=size)), kind)
        keys.append((name, data.draw(st.sampled_from(["ascending", "descending"]))))
    table = pa.table(columns | {"row": pa.array(range(size), pa.int64())})
    view = ss.from_arrow(table).sort(["a", "b"], [way == "descending" for _, way in keys])
    assert view["row"] == table.sort_by(keys)["row"].to_pylist()


def test_train_test_split_parts_the_rows_by_its_seed(rows):
    parts = rows.train_test_split(0.21, seed=5)
    assert (len(parts["test"]), len(rows.train_test_split(7)["test"])) == (11, 7)
    assert parts["test"]["n"] + parts["train"]["n"] == rows.shuffle(5)["n"]
    with pytest.raises(ss.UsageError, match="leave a split empty"):
        rows.train_test_split(50)


@given(st.lists(st.sampled_from([0, 0.1, 1, 7.5]), min_size=1).filter(any), st.integers(0, 300))
def test_resample_gives_each_row_its_share(weights, length):
    view = ss.from_arrow(pa.table({"n": range(len(weights))})).resample(
        weights, length, seed=length
    )
    counts = Counter(view["n"])
    assert len(view) == length
    for row, weight in enumerate(weights):
        assert abs(counts[row] - length * weight / sum(weights)) < (2 if weight else 1)


def test_resample_mixes_the_rows_and_refuses_bad_weights(rows):
    assert rows.resample(np.ones(50), seed=4)["n"] == rows.shuffle(4)["n"]
    assert len(set(rows.resample([1] * 50, 25)["label"])) == 3
    for weights in ([-1] * 50, [np.nan] * 50, [0] * 50, [1], "text", [None] * 50):
        with pytest.raises(ss.UsageError, match="weight"):
            rows.resample(weights)


def test_joins_that_only_choose_rows(rows):
    keys = pa.table({"label": [1, 1, None], "ignored": [0, 0, 0]})
    assert list(rows.join(keys, "label", how="anti")) == [r for r in ROWS if r["label"] != 1]
    assert list(rows.join(keys, "label", how="semi")) == [r for r in ROWS if r["label"] == 1]


def test_polars_duckdb_and_pyarrow_read_any_view(rows):
    for ds in [*views_of(rows), rows.map(lengths), rows.select([])]:
        assert pl.DataFrame(ds).to_dicts() == pa.table(ds).to_pylist() == list(ds)
        assert duckdb.sql("select * from ds").to_arrow_table().to_pylist() == list(ds)
    with pytest.raises(OSError, match="ZeroDivisionError"):
        pa.table(rows.map(lambda batch: {"x": [1 // (n - 45) for n in batch["n"]]}))


def test_a_stream_holds_a_few_megabytes_of_a_view_of_gigabytes():
    code = """if True:
        import duckdb, pyarrow as pa, shardsmith as ss
        ds = ss.from_arrow(pa.table({"text": ["x" * 100_000]})).resample([1], 15_000)
        assert duckdb.sql("select sum(length(text)) from ds").fetchone() == (1_500_000_000,)
        assert ss._core.most_allocated_bytes() < 200e6, ss._core.most_allocated_bytes()"""
    subprocess.run([sys.executable, "-c", code], check=True)
