"""`pack text` with several columns of text."""

import pytest
import shardsmith as ss
from support import csv_text, jsonl_text, manifest, rejects, run, write
from tokenizers_for_tests import random_texts, reference_ids, write_json, write_sentencepiece

NAMES = ["prompt", "chosen", "rejected"]


def test_each_column_gets_its_own_tokens_and_count():
    texts = random_texts()[:300]
    columns = {name: texts[i::3] for i, name in enumerate(NAMES)}
    rows = [dict(zip(NAMES, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    write("a.jsonl", jsonl_text([*rows, {"prompt": "a", "chosen": "b"}]))
    flags = [word for name in NAMES for word in ("--text-column", name)]
    flags += ["--tokenizer", write_sentencepiece(), "--eos", "--split", "train"]
    run("pack", "text", "a.jsonl", "-o", "out", *flags)
    found = ss.open("out")[:]
    added = [f"{name}_{what}" for name in NAMES for what in ("tokens", "token_count")]
    assert list(found) == ["id", *NAMES, *added, "split"]
    for name in NAMES:
        expected = [[*ids, 2] for ids in reference_ids("t.model", columns[name])]
        assert (found[name], found[f"{name}_tokens"]) == (columns[name], expected)
        assert found[f"{name}_token_count"] == list(map(len, expected))
    assert [reject["reason"] for reject in rejects()] == ["its 'rejected' is missing or null"]

    side = ss.open("out").select_columns(["chosen_tokens"])
    batch = next(iter(ss.Loader(side, 1, packing="none", style="transformers", shuffle=False)))
    assert batch["input_ids"].tolist() == found["chosen_tokens"][:1]


def test_an_id_depends_on_every_text_and_on_where_each_ends():
    write("a.csv", csv_text([["a", "b"], ["1", "23"], ["12", "3"], ["1", "3"], ["1", "23"]]))
    ss.pack_text("a.csv", "out", write_json(), text_column=["a", "b"], split="train")
    ids = ss.open("out")["id"]
    assert [ids.index(id) for id in ids] == [0, 1, 2, 0]


def test_an_append_keeps_the_columns():
    options = {"tokenizer": write_json(), "split": "train"}
    ss.pack_text([{"a": "x", "b": "y"}], "out", text_column=["a", "b"], drop_text=True, **options)
    more = [{"b": "I", "a": "the", "a_tokens": 7}]
    with pytest.raises(ss.ConflictError, match="--text-column"):
        ss.pack_text(more, "out", text_column="a", append=True, **options)
    ss.pack_text(more, "out", append=True, input_name="more", **options)
    row = ss.open("out")[1]
    assert [row["a_tokens"], row["b_tokens"]] == reference_ids("t.json", ["the", "I"])
    assert row["input_a_tokens"] == 7
    assert "a" not in row


def test_one_column_in_a_list_is_as_one_by_itself():
    for output, column in [("name", "body"), ("list", ["body"])]:
        ss.pack_text([{"body": "the"}], output, write_json(), text_column=column)
    assert manifest("name") == manifest("list")
    assert manifest("name")["options"]["text_column"] == "body"


@pytest.mark.parametrize(
    ("columns", "message"), [(["a", "A"], "names 'A' twice"), (["a", "c"], "has no column 'c'")]
)
def test_a_wrong_column_is_named(columns, message):
    with pytest.raises(ss.Error, match=message):
        ss.pack_text([{"a": "x", "b": "y"}], "out", write_json(), text_column=columns)
