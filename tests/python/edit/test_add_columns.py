"""Columns in side files: from functions and tables, on executors, and after failures."""

import os
import pickle
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from hypothesis import assume, given, settings
from random_tables import tables
from support import files, manifest, packed, run, write
from tokenizers_for_tests import write_sentencepiece


def numbers(first=0, count=12, path="out", **options):
    rows = [{"id": i} for i in range(first, first + count)]
    ss.pack_table(rows, path, shard_rows=4, append=True, input_name=str(first), **options)


def doubled(batch):
    return {"double": [2 * i for i in batch["id"]]}


class Watched:
    def __init__(self, function=doubled):
        self.function, self.seen = function, []

    def __call__(self, batch):
        self.seen += batch["id"]
        return self.function(batch)


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_no_shard_is_rewritten_and_reads_views_packs_and_the_loader_see_one_table(format):
    numbers(format=format)
    before = files("out/train")
    embed = lambda batch: {"vector": np.float32(batch["id"])[:, None] * np.ones(3, "f")}  # noqa: E731
    assert ss.add_columns("out", embed, batch_size=3).affected == 12
    ss.add_columns("out", lambda batch: {"sum": batch["vector"].sum(1)}, format="numpy")
    assert files("out/train") == before
    expected = [{"id": i, "vector": [i] * 3, "sum": 3 * i} for i in range(12)]
    rows = ss.open("out")
    assert rows.schema.field("vector").type == pa.list_(pa.float32(), 3)
    assert list(rows) == list(pickle.loads(pickle.dumps(rows))) == expected
    assert rows.select_columns(["sum", "id"])[[7, 2]] == {"sum": [21, 6], "id": [7, 2]}
    assert list(ss.open(packed("out"))) == list(ss.open(packed(rows))) == expected
    assert list(pickle.loads(pickle.dumps(ss.open(["out", "out"])))) == expected * 2
    for options in ({}, {"pool": "1MB"}):
        batch = next(iter(ss.Loader(rows, 12, **options)))
        assert (batch["vector"][:, 0] == batch["id"]).all()
    assert ss.info("out")["added_columns"] == ["vector", "sum"]

    found = datasets.load_dataset(format, data_dir="out", cache_dir="c")["train"]
    assert found.to_dict() == {"id": list(range(12))}

    ss.drop_columns("out", ["vector", "sum"])
    assert (files("out/train"), manifest()["format_version"]) == (before, 1)
    assert not Path("out/__added-columns").exists()


@settings(max_examples=25)
@given(tables())
def test_any_columns_come_back_as_a_pack_stores_them(table):
    assume(pa.null() not in table.schema.types)
    expected = ss.open(packed(table)).to_arrow()
    out = packed(pa.table({" row": range(table.num_rows)}), shard_rows=3)
    ss.add_columns(out, table)
    assert str(ss.open(out).remove_columns(" row").to_arrow().to_pylist()) == str(
        expected.to_pylist()
    )


@pytest.mark.parametrize("compacts", [False, True])
@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_appended_rows_have_nulls_and_the_same_call_fills_just_those(format, compacts):
    numbers(format=format)
    embed = lambda batch: {"vector": np.float32([[i, i] for i in batch["id"]])}  # noqa: E731
    ss.add_columns("out", embed)
    if compacts:
        ss.compact("out")
    numbers(12, 6)
    assert ss.open("out")["vector"] == [[i, i] for i in range(12)] + [None] * 6
    loaded = datasets.load_dataset(
        str(Path("out").resolve()), None if compacts else "added_columns", cache_dir="c"
    )
    assert list(loaded["train"]["vector"]) == ss.open("out")["vector"]
    watched = Watched(embed)
    summary = ss.add_columns("out", watched)
    assert (sorted(watched.seen), summary.affected, summary.files) == (list(range(12, 18)), 6, 2)
    assert ss.open("out")["vector"] == [[i, i] for i in range(18)]
    with pytest.warns(UserWarning, match="has 'vector' already"):
        assert not ss.add_columns("out", embed).changed


def test_a_table_is_joined_by_key_in_any_form_and_says_what_it_lacks():
    numbers(count=3)
    pq.write_table(pa.table({"id": pa.array([2, 0, 1], pa.uint8()), "a": [20, 0, 10]}), "a.parquet")
    forms = [
        "a.parquet",
        write("b.csv", "ID;b\n2;20\n0;0\n1;10\n"),
        pd.DataFrame({"c": [10, 0, 20]}, pd.Index([1, 0, 2], name="id")),
        datasets.Dataset.from_dict({"id": [0, 1, 2], "d": [0, 10, 20]}).shuffle(seed=1),
        [{"id": i, "e": 10 * i} for i in range(3)],
    ]
    for table in forms:
        ss.add_columns("out", table, on="id")
    assert ss.open("out")[:] == {"id": [0, 1, 2]} | dict.fromkeys("abcde", [0, 10, 20])
    with pytest.warns(UserWarning, match="lacks the key of 2 rows|1 key of the table") as caught:
        ss.add_columns("out", {"id": [1, 9], "f": ["one", "nine"]}, on="id")
    assert len(caught) == 2
    ss.add_columns("out", {"id": [1, 2], "f": ["not again", "two"]}, on="id")
    assert ss.open("out")["f"] == [None, "one", "two"]


def test_class_names_and_a_tokenizer_stay_with_their_columns():
    numbers(count=2)
    features = datasets.Features({"label": datasets.ClassLabel(names=["cat", "dog"])})
    ss.add_columns("out", datasets.Dataset.from_dict({"label": [1, 0]}, features))
    ss.pack_text(
        [{"text": "the"}, {"text": "the text the"}], "text", write_sentencepiece(), split="train"
    )
    ss.add_columns("out", ss.open("text"), columns="tokens")
    windows = [
        b["input_ids"].tolist() for b in ss.Loader(ss.open("text"), 1, context=2, style="shifted")
    ]
    for _ in range(2):
        rows = ss.open("out")
        assert rows.class_names() == ["cat", "dog"]
        assert [
            b["input_ids"].tolist() for b in ss.Loader(rows, 1, context=2, style="shifted")
        ] == windows
        ss.compact("out")


def test_types_widen_over_batches_and_shards_and_an_append_may_widen_the_shards():
    numbers()
    values = [None] * 5 + [1, 2, 3, 4, 5.5, None, 7]
    ss.add_columns("out", lambda batch: {"x": [values[i] for i in batch["id"]]}, batch_size=2)
    ss.pack_table([{"id": 0.5, "new": "a"}], "out", append=True, input_name="wide", shard_rows=2)
    assert ss.open("out").select_columns(["x"])[:] == {"x": [*values, None]}
    assert ss.open("out").column_names == ["id", "new", "x"]
    with pytest.raises(ss.DataError, match="'x', which out has as an added column"):
        ss.pack_table([{"id": 1, "x": 1}], "out", append=True, input_name="has it")
    ss.compact("out")
    ss.pack_table([{"id": 1, "x": 1}], "out", append=True, input_name="has it")
    assert ss.open("out")[-1] == {"id": 1, "new": None, "x": 1}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch: {"id": list(batch["id"])}, "has a column 'id' already"),
        (lambda batch: batch, "no new column"),
        (lambda batch: {"x": batch["id"][1:]}, "3 values for 4 rows"),
        (lambda batch: {"x": len(batch["id"])}, "batched=False"),
        (lambda batch: {"x": "four"}, "not a value for each row"),
        (lambda batch: batch["id"], "a dict of columns"),
        (lambda batch: {"x": [None] * 4}, "only nulls"),
        (lambda batch: {"x": [1, "a", 2, 3]}, "'x' cannot be stored"),
    ],
)
def test_a_wrong_result_names_its_cause_and_leaves_nothing(function, message):
    numbers()
    before = files()
    with pytest.raises(ss.Error, match=message):
        ss.add_columns("out", function)
    assert files() == before


def stops_once(batch, how):
    if 8 in batch["id"] and not Path("stopped").exists():
        Path("stopped").touch()
        how()
    return doubled(batch)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def add_and_die():
    ss.add_columns("out", partial(stops_once, how=die), threads=1)


def test_the_same_call_resumes_after_a_kill_and_another_function_starts_again():
    for path in ("out", "whole"):
        numbers(path=path)
    ss.add_columns("whole", doubled)
    child = get_context("spawn").Process(target=add_and_die)
    child.start()
    child.join()
    assert (child.exitcode, ss.open("out").column_names) == (-signal.SIGKILL, ["id"])
    assert ss.add_columns("out", partial(stops_once, how=die)).resumed == 8
    assert files() == files("whole")

    def scaled(factor):
        def function(batch):
            if factor == 2 and 8 in batch["id"]:
                raise KeyError
            return {"scaled": [factor * i for i in batch["id"]]}

        return function

    ss.drop_columns("out", "double")
    with pytest.raises(KeyError):
        ss.add_columns("out", scaled(2), threads=1)
    with pytest.warns(UserWarning, match="thrown away"):
        ss.add_columns("out", scaled(3))
    assert ss.open("out")["scaled"] == [3 * i for i in range(12)]


def fail():
    raise OSError("a worker's trouble")


@pytest.mark.parametrize(
    "pool",
    [
        ThreadPoolExecutor,
        *(partial(ProcessPoolExecutor, mp_context=get_context(how)) for how in ("spawn", "fork")),
    ],
)
def test_an_executor_gives_the_same_files_though_a_task_fails_once(pool):
    for path in ("out", "whole"):
        numbers(path=path)
    ss.add_columns("whole", doubled)
    with pool(2) as executor:
        ss.add_columns("out", partial(stops_once, how=fail), executor=executor)
        assert (files(), Path("stopped").exists()) == (files("whole"), True)
        numbers(12, 9)
        assert ss.add_columns("out", doubled, executor=executor).affected == 9
    assert ss.open("out")["double"] == list(range(0, 42, 2))


def test_the_cards_owner_keeps_their_text_and_configs():
    numbers()
    card = Path("out/README.md")
    mine = "- config_name: mine  # a remark\n  data_files: train/00000.arrow\nlicense: mit\n---\n"
    text = card.read_text().replace('"\n---\n', '"\n' + mine)
    card.write_text(text)
    ss.add_columns("out", doubled)
    ss.add_columns("out", lambda row: {"half": row["id"] / 2}, batched=False)
    assert "mine  # a remark" in card.read_text()
    path = str(Path("out").resolve())
    parts = [
        datasets.load_dataset(path, name, split="train", cache_dir="c")
        for name in (None, "added_columns", "added_columns_2")
    ]
    assert datasets.concatenate_datasets(parts, axis=1).to_list() == list(ss.open("out"))
    ss.drop_columns("out", ["double", "half"])
    assert card.read_text() == text


def test_verify_names_a_side_file_and_a_folder_of_datasets_says_what_it_leaves_out():
    numbers(path="all/one")
    ss.add_columns("all/one", doubled)
    with pytest.warns(UserWarning, match="added columns of all/one are left out"):
        ss.open("all")
    side = "__added-columns/1/train/00001-r2.arrow.side"
    Path("all/one", side).unlink()
    assert f"{side}: missing" in run("verify", "all/one", status=1).stdout
