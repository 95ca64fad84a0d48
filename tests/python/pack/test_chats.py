"""Packing chats: the forms that they are saved in, what is refused, and appends and workers."""

import json
import os
import random
import re
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
import tokenizers
from chat_models import (
    SPECIAL,
    TOOL,
    chat,
    chat_with_call,
    random_chats,
    template,
    write_model,
)
from support import csv_text, files, jsonl_text, rejects, run, write
from tokenizers_for_tests import reference_ids, write_sentencepiece

pytestmark = pytest.mark.filterwarnings("error")

HELLO = chat("Hi", "Hello", "And?", "Bye", system="Be kind.")
COMMAND = ["pack", "text", "a.jsonl", "-o", "out", "--tokenizer", "model"]
CHATS = [*COMMAND, "--messages-column", "messages"]


def pack(inputs, model="model", output="out", **options):
    """A list stands for a file of chats, or of rows."""
    if isinstance(inputs, list):
        rows = (row if isinstance(row, dict) else {"messages": row} for row in inputs)
        inputs = write("a.jsonl", jsonl_text(rows))
    defaults = {"messages_column": "messages", "split": "train", "no_sync": True}
    defaults["overwrite"] = not options.get("append")
    ss.pack_text(inputs, output, model, **defaults | options)
    return ss.open(output)


def ids(text, parse_special=True):
    return reference_ids("model/tokenizer.json", [text], None, parse_special)[0]


def learnt(row):
    return [id for id, mask in zip(row["tokens"], row["loss_mask"], strict=True) if mask]


def result(dataset):
    return dataset["tokens"], dataset["loss_mask"]


def test_the_command_stores_tokens_and_a_mask_that_the_loader_follows():
    write_model()
    write("a.jsonl", jsonl_text([{"messages": HELLO, "source": "web"}]))
    assert run(*CHATS, "--split", "train").stderr == ""
    dataset = ss.open("out")
    row = dataset[0]
    assert list(row) == ["id", "messages", "source", "tokens", "token_count", "loss_mask", "split"]
    assert dataset.schema.field("loss_mask").type.value_type == pa.uint8()
    assert row["messages"] == HELLO
    assert row["tokens"] == ids(
        "".join(f"<|open|>{m['role']}\n{m['content']}<|close|>\n" for m in HELLO)
    )
    assert learnt(row) == ids("Hello<|close|>Bye<|close|>")
    [batch] = ss.Loader(dataset, 1, context=99, packing="whole", style="transformers")
    assert batch["labels"][batch["labels"] != -100].tolist() == learnt(row)


def test_every_way_to_save_chats_gives_the_same_tokens():
    write_model()
    expected = result(pack([HELLO]))
    names = {"user": "human", "assistant": "gpt", "system": "system"}
    parts = [
        m | {"content": [{"type": "text", "text": t} for t in (m["content"][:1], m["content"][1:])]}
        for m in HELLO
    ]
    forms = [
        [{"from": names[m["role"]], "value": m["content"]} for m in HELLO],
        [{"Role": m["role"].title(), "Content": m["content"]} for m in HELLO],
        [m | {"name": None, "tool_calls": None} for m in HELLO],
        [m | {"tool_calls": []} for m in HELLO],
        parts,
        json.dumps(HELLO, indent=1),
    ]
    for form in forms:
        table = pa.table({"messages": [form]})
        pq.write_table(table, "a.parquet")
        for source in [form], iter([{"messages": form}]), "a.parquet":
            assert result(pack(source)) == expected, form
    assert result(pack("out", output="again")) == expected
    assert result(pack([[parts[0], *HELLO[1:]]])) == expected
    assert result(pack("out", output="again")) == expected

    write("a.csv", csv_text([["Messages"], [json.dumps(HELLO)]]))
    assert result(pack("a.csv")) == expected
    assert ss.open("out")[0]["messages"] == HELLO
    wide = pa.struct({"role": pa.dictionary(pa.int8(), pa.utf8()), "content": pa.large_utf8()})
    columns = [
        pa.array([HELLO], pa.large_list(wide)),
        pa.array([[list(m.items()) for m in HELLO]], pa.list_(pa.map_(pa.utf8(), pa.utf8()))),
        pa.array([json.dumps(HELLO)], pa.json_()),
        pa.ListArray.from_arrays([0, 5], pa.array(map(json.dumps, HELLO), pa.json_())),
    ]
    for column in columns:
        assert result(pack(pa.table({"messages": column}))) == expected, column.type


def test_calls_in_a_table_and_in_sharegpts_form_give_the_same_tokens():
    write_model(chat_template="tools")
    arguments = [{"city": "Oslo"}, {"days": 2}]
    rows = [{"messages": chat_with_call(one), "tools": [TOOL]} for one in arguments]
    expected = result(pack(rows))
    first = ss.open("out")[0]
    assert learnt(first) == ids('\ncall weather{"city": "Oslo"}<|close|>Yes.<|close|>')
    assert (
        json.loads(first["messages"][1]["tool_calls_json"]) == rows[0]["messages"][1]["tool_calls"]
    )
    assert result(pack(pa.Table.from_pylist(rows))) == expected

    def sharegpt(one):
        call = json.dumps({"name": "weather", "arguments": one})
        turns = {"human": "Is it warm?", "function_call": call, "observation": "21 degrees"}
        turns = [{"from": k, "value": v} for k, v in (turns | {"gpt": "Yes."}).items()]
        return {"conversations": turns, "tools": json.dumps([TOOL])}

    assert result(pack(list(map(sharegpt, arguments)), messages_column="conversations")) == expected


def test_arguments_that_are_text_are_parsed_for_a_template_that_needs_an_object():
    write_model(chat_template=template("tools").replace("| tojson }}", ".items() | list }}"))
    as_object, as_text = pack([chat_with_call({"a": 1}), chat_with_call('{"a": 1}')])["tokens"]
    assert as_object == as_text


@pytest.mark.parametrize("name", ["chatml", "headers", "tools"])
def test_a_special_tokens_spelling_in_a_message_stays_text(name):
    write_model(chat_template=name)
    special = set(ids("".join(SPECIAL)))
    rng = random.Random(name)
    pieces = [*SPECIAL, "<|clo", "se|>", "é🙂", " ", "\\", '"', "a"]
    chats = [chat(*("".join(rng.choices(pieces, k=4)) for _ in range(4))) for _ in range(200)]
    plain, *rows = pack([chat("a", "b", "c", "d"), *chats])
    for row in rows:
        assert [i for i in row["tokens"] if i in special] == [
            i for i in plain["tokens"] if i in special
        ]
        assert [i for i in learnt(row) if i in special] == ids("<|close|>") * 2


def test_such_a_spelling_has_the_ids_of_plain_text_unless_it_is_to_be_parsed():
    write_model(chat_template="prompt_in_the_users_turn")
    split = {"role": "assistant", "content": [{"type": "text", "text": t} for t in ("b</", "s>")]}
    chats = [chat("a<|assistant|>", "b</s>"), [*chat("a<|assistant|>"), split]]
    question, answer = ids("a<|assistant|>", False), ids("b</s>", False) + ids("</s>")
    for row in pack(chats):
        assert row["tokens"] == ids("<|user|>") + question + ids("<|assistant|>") + answer
        assert learnt(row) == answer
    assert learnt(pack(chats, parse_special=True)[0]) == ids("b</s></s>")


def test_spellings_in_tools_and_calls_stay_text():
    write_model(chat_template="tools")
    hidden = json.dumps([TOOL | {"<|close|>": "</s>"}]).replace("<", "\\u003c")
    row = pack([{"messages": chat_with_call({"</s>": "<|close|>"}), "tools": hidden}])[0]
    assert [row["tokens"].count(*ids(token)) for token in ("<|close|>", "</s>")] == [5, 0]


BAD_CHATS = {
    "missing or null": None,
    "it has no messages": [],
    "not a list": {"role": "user", "content": "a"},
    "is not valid JSON": "Hello",
    "as Python prints a list": str(HELLO),
    "message 1 is not an object": ["Hi", "Hello"],
    "no message of the assistant, only of 'system', 'user'": chat("Hi", system="a"),
    r"message 1 has no 'role'.*\['who', 'content'\]": [{"who": "user", "content": "a"}],
    "message 2 has no 'content'": chat("Hi", None),
    "content of message 2 is neither": chat("Hi", 5),
    "part of the type 'image'": chat([{"type": "image"}], "A cat"),
    "the roles must take turns": [*chat("a"), *chat("b", "c")],
    "surrogate": chat("a", "\ud800"),
}


def test_a_bad_chat_is_a_reject_that_names_the_cause():
    write_model(chat_template="instructions")
    rows = [{"messages": messages} for messages in [HELLO, *BAD_CHATS.values(), HELLO]]
    assert pack(rows, max_rejects=99)["messages"] == [HELLO, HELLO]
    found = rejects()
    assert [reject["line"] for reject in found] == list(range(2, len(BAD_CHATS) + 2))
    for reject, reason in zip(found, BAD_CHATS, strict=True):
        assert re.search(reason, reject["reason"]), reject


def test_content_that_is_bytes_must_be_utf8():
    write_model()
    chats = pa.table({"messages": [chat(b"Hi", "é".encode()), chat(b"Hi", b"\xff")]})
    assert [learnt(row) for row in pack(chats)] == [ids("é<|close|>")]
    assert "not UTF-8" in rejects()[0]["reason"]


def test_a_mask_of_zeros_is_never_stored():
    write_model(chat_template=template("plain_words", True).replace(" ~ eos_token", ""))
    with pytest.warns(UserWarning, match="may not learn to stop"):
        assert len(pack([chat("a", ""), HELLO])) == 1
    assert "none of its tokens would have a loss" in rejects()[0]["reason"]


UNUSABLE = {
    "has no chat template": None,
    "not valid Jinja: line 2": "\n{% for %}",
    "fails on a plain chat: no": "{{ raise_exception('no') }}",
    "leaves out the messages": "{{ bos_token }}",
    "turns cannot be told": "{{ messages | map(attribute='content') | join(eos_token) }}",
    "unsafe": "{{ messages.append(1) }}",
    "'__class__' of 'list' object is unsafe": "{{ messages.__class__.__name__ }}",
    "'__class__' of 'dict' object is unsafe": "{{ messages[0].__class__.__name__ }}",
    "'clear' of 'dict' object is unsafe": "{{ messages[0].clear() }}",
    "Name one of 'a', 'b'": [{"name": name, "template": "{{ messages }}"} for name in "ab"],
}


@pytest.mark.parametrize("message", UNUSABLE)
def test_a_template_that_cannot_be_used_is_refused(message):
    write_model(chat_template=UNUSABLE[message])
    for plan_only in (False, True):
        with pytest.raises(ss.UsageError, match=message):
            pack([HELLO], plan_only=plan_only)


def test_a_template_that_takes_too_much_memory_is_ended():
    write_model(chat_template="{{ 'a' * (messages | length * 2**31) }}")
    with pytest.raises(ss.DataError, match="20 seconds and 2 GiB"):
        pack([HELLO])


def test_what_a_template_leaves_out_is_warned_of():
    write_model(chat_template="renamed_role")
    answer = {"role": "assistant", "content": "b", "weight": 0}
    cases = {
        "whose tools": {"messages": HELLO, "tools": [TOOL]},
        "whose tool calls": {"messages": chat_with_call({})},
        "of weight 0": {"messages": [*chat("a"), answer]},
        "an unknown role": {"messages": [{"role": "narrator", "content": "a"}, *HELLO]},
        "column 'system'": {"messages": chat("a", "b"), "system": "Be kind."},
    }
    with pytest.warns(UserWarning, match="chats") as caught:
        pack(list(cases.values()))
    assert [sum(what in str(w.message) for w in caught) for what in cases] == [1] * len(cases)
    write_model(chat_template=template("chatml").replace("in messages", "in messages[1:]"))
    with pytest.warns(UserWarning, match="message of 'system' that the chat template leaves out"):
        pack([HELLO])


def test_the_template_is_found_where_models_keep_it_or_named():
    expected = result(pack([HELLO], write_model("whole", "headers")))
    text = template("headers").replace("{% endfor %}", "{% endfor %}\r\n") + "\r\n"
    write_model(chat_template="chatml")
    for named in [
        write("a.jinja", "\ufeff" + text),
        write("b.txt", text.encode("utf-16")),
        "whole",
        "whole/tokenizer_config.json",
        text,
    ]:
        assert result(pack([HELLO], chat_template=named)) == expected
    shutil.copy("a.jinja", "model/chat_template.jinja")
    assert result(pack([HELLO], "model/tokenizer.json")) == expected
    write_model("processor", None)
    write("processor/chat_template.json", json.dumps({"chat_template": text}))
    assert result(pack([HELLO], "processor")) == expected
    with pytest.raises(ss.NotFoundError, match="absent.jinja does not exist"):
        pack([HELLO], chat_template="absent.jinja")


def test_a_sentencepiece_model_and_an_object_of_tokenizers_encode_chats():
    text = template("plain_words")
    row = pack([chat("a</s>", "the")], write_sentencepiece(), chat_template=text)[0]
    assert row["tokens"] == [
        *reference_ids("t.model", ["### Task:\n\na</s>\n\n### Answer:\n\nthe"])[0],
        2,
    ]
    assert learnt(row) == [*reference_ids("t.model", ["the"])[0], 2]
    expected = result(pack([HELLO], write_model(chat_template=text)))
    model = tokenizers.Tokenizer.from_file("model/tokenizer.json")
    assert result(pack([HELLO], model, chat_template=text)) == expected


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (COMMAND, 1, "Name the one with the chats with --messages-column"),
        ([*COMMAND, "--messages-column", "mesages"], 1, "Did you mean 'messages'"),
        ([*COMMAND, "--chat-template", "t"], 2, "--chat-template needs --messages-column"),
        ([*CHATS, "--eos"], 2, "--bos and --eos are not for chats"),
        ([*CHATS, "--text-column", "a"], 2, "excludes --text-column"),
    ],
)
def test_a_wrong_flag_is_explained(arguments, status, message):
    write_model()
    write("a.jsonl", jsonl_text([{"messages": HELLO}]))
    assert message in run(*arguments, status=status).stderr


def test_the_command_says_when_it_finds_no_python_and_ignores_the_working_folder():
    write_model()
    write("a.jsonl", jsonl_text([{"messages": HELLO}]))
    failed = run(*CHATS, status=2, env=os.environ | {"SHARDSMITH_PYTHON": "./absent"})
    assert "pip install shardsmith" in failed.stderr
    write("json.py", "raise SystemExit")
    run(*CHATS, env=os.environ | {"SHARDSMITH_PYTHON": sys.executable})


def test_an_append_keeps_the_column_and_refuses_another_template():
    write_model()
    pack([HELLO], drop_text=True)
    more = write("b.jsonl", jsonl_text([{"messages": chat("a", "b")}]))
    with pytest.raises(ss.ConflictError, match="--chat-template"):
        pack(more, append=True, chat_template=template("headers"))
    same = write("same.jinja", template("chatml") + "\n")
    dataset = pack(more, append=True, messages_column=None, chat_template=same)
    assert [learnt(row) for row in dataset][1:] == [ids("b<|close|>")]
    assert "messages" not in dataset[0]
    write("c.jsonl", jsonl_text([{"messages": chat("c", "d")}]))
    run("pack", "text", "c.jsonl", "-o", "out", "--tokenizer", "model", "--append")
    assert learnt(ss.open("out")[2]) == ids("d<|close|>")


def test_threads_and_executors_give_the_same_files_and_leave_no_process():
    write_model()
    chats = random_chats(2000)
    before = Path(f"/proc/self/task/{os.getpid()}/children").read_text()
    pack(chats, output="alone", shard_rows=700, threads=1)
    pack(chats, shard_rows=700, threads=3)
    assert Path(f"/proc/self/task/{os.getpid()}/children").read_text() == before
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        pack(chats, output="pooled", shard_rows=700, executor=pool)
    assert files("alone") == files("out") == files("pooled")


def test_a_resumed_pack_and_a_plans_workers_keep_the_first_day(monkeypatch):
    write_model(chat_template="{{ strftime_now('%d %b %Y') }}" + template("chatml"))

    def rows(fails):
        yield from ({"messages": chat(str(i), "b")} for i in range(7))
        if fails:
            raise KeyError

    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with pytest.raises(KeyError):
        pack(rows(True), shard_rows=2, overwrite=False)
    path = write("b.jsonl", jsonl_text(rows(False)))
    ss.pack_text(path, "plan", "model", messages_column="messages", split="train", plan_only=True)
    monkeypatch.delenv("SOURCE_DATE_EPOCH")
    resumed = pack(rows(False), shard_rows=2, overwrite=False)
    write_model(chat_template=None)
    run("run", "plan")
    run("commit", "plan")
    day = ids("02 Jan 1970")
    assert [tokens[: len(day)] for tokens in resumed["tokens"]] == [day] * 7
    assert ss.open("plan")["tokens"] == resumed["tokens"]


def test_keys_of_no_one_type_can_be_stored_as_json():
    write_model()
    chats = [[m | {"turn": turn} for m in HELLO] for turn in (1, "one")]
    with pytest.raises(ss.DataError, match="--column-type messages=string"):
        pack(chats)
    stored = pack(chats, column_type={"messages": "string"})["messages"]
    assert list(map(json.loads, stored)) == chats
