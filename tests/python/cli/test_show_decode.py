"""`show --decode`."""

import json

import shardsmith as ss
from support import run
from tokenizers_for_tests import added, random_texts, write_json, write_ranks, write_sentencepiece

END = "<|endoftext|>"
OPTIONS = {"split": "train", "quiet": True}


def shown(*arguments):
    result = run("show", "out", "--json", "--decode", *arguments)
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]], result.stderr


def test_tokens_are_shown_as_the_text_that_gave_them():
    texts = random_texts(100)
    records = [{"text": text, "n": n} for n, text in enumerate(texts)]
    ss.pack_text(records, "out", write_ranks(), pattern="gpt2", eos=True, drop_text=True, **OPTIONS)
    rows, warned = shown("t.tiktoken", "--pattern", "gpt2", "--rows", "0:")
    assert [(row["n"], row["tokens"]) for row in rows] == list(enumerate(t + END for t in texts))
    assert warned == ""


def test_a_terminal_gets_the_whole_text_with_control_characters_escaped():
    text = "the token " * 200 + "\x1b[2J\nend"
    ss.pack_text([{"text": text}], "out", write_json(), **OPTIONS)
    output = run("show", "out", "--columns", "tokens", "--decode", "t.json").stdout
    assert output.splitlines()[1].split(None, 1) == ["tokens", json.dumps(text)]


def test_control_pieces_are_spelled_out():
    ss.pack_text([{"text": "a"}], "out", write_sentencepiece(), bos=True, eos=True, **OPTIONS)
    assert shown("t.model")[0][0]["tokens"] == "<s>a</s>"


def test_a_mask_shows_the_stretches_that_are_trained_on():
    tokenizer = ss.Tokenizer(write_json())
    parts = [tokenizer.encode(part) for part in ("Q: a", " 世界", " Q: b", " no")]
    ids = [id for part in parts for id in part]
    mask = [i % 2 for i, part in enumerate(parts) for _ in part]
    labels = [id if kept else -100 for id, kept in zip(ids, mask, strict=True)]
    ss.pack_table([{"input_ids": ids, "labels": labels, "loss_mask": mask}, {}], "out", quiet=True)
    (row, empty), warned = shown("t.json")
    assert (row["input_ids"], row["labels"]) == ("Q: a 世界 Q: b no", " 世界 no")
    assert row["trained_text"] == [" 世界", " no"]
    assert set(empty.values()) == {None}
    assert "'input_ids' does not say which tokenizer" in warned


def test_what_cannot_be_decoded_is_refused():
    def refusal(*arguments):
        return run("show", *arguments, "--decode", "t.json", status=1).stderr

    ss.pack_text([{"text": "a"}], "out", write_json(added_tokens=[added("<a>")]), **OPTIONS)
    write_json(added_tokens=[added("<b>")])
    assert "ids do not mean the same" in refusal("out")
    assert "no column of tokens" in refusal("out", "--columns", "text")
    ss.pack_table([{"tokens": [10**6]}], "high", quiet=True)
    assert "column 'tokens', the tokenizer has no token with the id 1000000" in refusal("high")
    ss.pack_table([{"tokens": [1, 2], "loss_mask": [True]}], "short", quiet=True)
    assert "2 tokens, but its loss_mask has 1" in refusal("short")
