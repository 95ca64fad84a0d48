"""Chats' ids and masks, beside those of transformers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import shardsmith as ss
from chat_models import (
    TEMPLATES,
    TOKENIZERS,
    TOOL,
    chat,
    chat_with_call,
    random_chats,
    template,
    write_model,
)
from support import HELPERS, jsonl_text, write
from tokenizers_for_tests import hub_folder, transformers_environment

ROWS = [{"messages": messages} for messages in random_chats(120)]


@pytest.fixture(scope="module")
def reference():
    with subprocess.Popen(
        [sys.executable, HELPERS / "chat_reference.py"],
        env=transformers_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(model, rows, **more):
            request = {"model": os.path.abspath(model), "rows": rows, **more}
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def stored(folder="out"):
    rows = ss.open(folder)[:]
    assert rows["token_count"] == list(map(len, rows["tokens"]))
    return list(map(list, zip(rows["tokens"], rows["loss_mask"], strict=True)))


def ours(model, rows, **options):
    path = write("chats.jsonl", jsonl_text(rows))
    options |= {"split": "train", "overwrite": True, "no_sync": True, "max_rejects": 0}
    ss.pack_text(path, "out", model, messages_column="messages", **options)
    return stored()


def assert_same(found, expected, rows):
    wrong = [(r, a, b) for r, a, b in zip(rows, found, expected, strict=True) if a != b]
    assert not wrong, f"{len(wrong)} differ, such as {min(wrong, key=lambda w: len(w[1][0]))!a}"


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("name", TEMPLATES)
def test_marked_and_derived_masks_are_what_transformers_marks(reference, name, tokenizer):
    model = write_model("model", template(name, marked=True), tokenizer)
    rows = ROWS
    if name == "only_parts":
        rows = json.loads(json.dumps(ROWS))
        for message in (message for row in rows for message in row["messages"]):
            message["content"] = [{"type": "text", "text": message["content"]}]
    expected = reference(model, rows)
    assert_same(ours(model, ROWS), expected, rows)
    assert_same(ours(model, rows, chat_template=write("t.jinja", template(name))), expected, rows)


@pytest.mark.parametrize("marked", [False, True])
def test_tools_and_calls_keep_their_order_and_types(reference, marked):
    calls = [{"z": 1, "a": "é"}, {"a": 2.0, "z": [None, True]}, {"big": 10**30}, {}]
    rows = [{"messages": chat_with_call(arguments), "tools": [TOOL]} for arguments in calls]
    rows.append({"messages": chat("No", "tools")})
    expected = reference(write_model("marked", template("tools", marked=True)), rows)
    model = write_model("model", template("tools", marked))
    assert_same(ours(model, rows), expected, rows)
    ss.pack_text(rows, "dicts", model, messages_column="messages", split="train")
    ss.pack_text("dicts", "again", model, messages_column="messages")
    assert stored("dicts") == stored("again") == expected


def test_reasoning_and_a_rows_own_arguments_reach_the_template(reference):
    rows = [{"messages": chat("a", "<think>b</think>c", "d", "e")} for _ in range(3)]
    rows[0]["messages"][-1]["reasoning_content"] = "first name"
    rows[1]["messages"][-1]["thinking"] = "second name"
    rows[2]["chat_template_kwargs"] = {"enable_thinking": False}
    expected = reference(write_model("marked", template("thinking", marked=True)), rows)
    assert_same(ours(write_model("model", "thinking"), rows), expected, rows)


def test_a_saved_folder_with_named_templates_and_the_object_itself_give_the_same_ids(reference):
    named = {"default": "headers", "tool_use": "tools", "other": "chatml"}
    named = [{"name": name, "template": template(kind, True)} for name, kind in named.items()]
    rows = [*ROWS[:5], {"messages": chat_with_call({"a": 1}), "tools": [TOOL]}]
    places = {"save": os.path.abspath("saved"), "pack": os.path.abspath("by_object")}
    expected = reference(write_model("model", named), rows, **places)
    assert Path("saved/additional_chat_templates/other.jinja").exists()
    assert stored("by_object") == ours("model", rows) == ours("saved", rows) == expected
    other = reference("saved", ROWS[:5], template="other")
    assert ours("saved/tokenizer.json", ROWS[:5], chat_template="other") == other != expected[:5]


def test_a_model_from_the_hub_gives_the_ids_of_transformers(reference):
    model = hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct")
    rows = [{"messages": messages} for messages in random_chats(500, seed=1)]
    found = ours(model, rows)
    assert_same([[ids] for ids, _ in found], [[ids] for ids, _ in reference(model, rows)], rows)

    # AutoTokenizer's class does not split digits as the file does. Its object gives its own ids.
    expected = reference(model, rows, auto=True, pack=os.path.abspath("by_object"))
    assert [ids for ids, _ in stored("by_object")] == [ids for ids, _ in expected]

    # With a system message, its template writes what ours does.
    marked = template("chatml", marked=True).replace("|open|", "|im_start|")
    marked = marked.replace("|close|", "|im_end|")
    rows = [row for row in rows if row["messages"][0]["role"] == "system"]
    assert_same(ours(model, rows), reference(model, rows, template=marked), rows)
