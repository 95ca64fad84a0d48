"""Our Unicode tables are those of the reference libraries, on every character."""

import base64
import json
import random
import unicodedata
from pathlib import Path

import pytest
import shardsmith as ss
from support import write
from tokenizers_for_tests import assert_same_ids, byte_level, sequence, write_json

CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
# No other plane has anything but unassigned and private characters.
IN_USE = [c for c in CHARACTERS if ord(c) >> 16 in (0, 1, 2, 3) or 0xE0000 <= ord(c) < 0xE1000]


def in_blocks(texts):
    return ["".join(texts[start : start + 64]) for start in range(0, len(texts), 64)]


def test_categories_equal_tiktokens():
    # Any two bytes merge, unless the pattern cuts between them.
    tokens = [bytes([a]) for a in range(256)]
    tokens += [bytes([a, b]) for a in b"aA1" for b in range(256)]
    tokens += [bytes([a, b]) for b in b"A.\n" for a in range(0x80, 0xC0)]
    write(
        "t.tiktoken", b"".join(b"%s %d\n" % (base64.b64encode(t), i) for i, t in enumerate(tokens))
    )
    texts = in_blocks([f" a{c}A 1{c}. A{c}\n" for c in IN_USE])
    options = {"pattern": "o200k_base"}
    assert_same_ids(ss.Tokenizer("t.tiktoken", **options), "t.tiktoken", texts, **options)


@pytest.mark.parametrize(
    "splitter",
    [byte_level(), sequence({"type": "Digits"}, byte_level(use_regex=False))],
    ids=["pattern", "digits"],
)
def test_categories_equal_those_of_tokenizers(splitter):
    file = json.loads(Path(write_json(pre_tokenizer=splitter)).read_text())
    atoms = list(file["model"]["vocab"])[:256]
    merges = [[first, second] for first in "a1." for second in atoms]
    vocab = {token: i for i, token in enumerate(atoms + ["".join(pair) for pair in merges])}
    file["model"].update(vocab=vocab, merges=merges)
    write("t.json", json.dumps(file))
    assert_same_ids(
        ss.Tokenizer("t.json"), "t.json", in_blocks([f" a{c} 1{c} .{c}" for c in IN_USE])
    )


@pytest.mark.parametrize("kind", ["each", "decomposed", "mixed"])
def test_nfc_equals_that_of_tokenizers(kind):
    if kind == "each":
        texts = [f"a\u0301{c}\u0323 {c}{c}" for c in IN_USE if ord(c) < 0x30000]
    else:
        texts = [unicodedata.normalize("NFD", c) for c in IN_USE]
        texts = [text for text in texts if len(text) > 1]
    if kind == "mixed":
        rng = random.Random(0)
        # Python's tables lack the scripts of Unicode 16 whose vowels compose in unusual ways.
        newer = [*range(0x1611E, 0x1612A), *range(0x16D63, 0x16D6B), *range(0x113B8, 0x113CA)]
        pools = [sorted(set("".join(texts))), [chr(c) for c in newer], "\uac00\uac01\u11a8\u1161"]
        texts = ["".join(rng.choices(rng.choice(pools), k=4)) for _ in range(50_000)]
    path = write_json(normalizer={"type": "NFC"})
    assert_same_ids(ss.Tokenizer(path), path, in_blocks(texts))
