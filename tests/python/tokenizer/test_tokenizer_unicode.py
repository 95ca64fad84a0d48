"""Our Unicode tables are those of the reference libraries, on every character."""

import base64
import json
import random
import unicodedata
from pathlib import Path

import pytest
import shardsmith as ss
from support import write
from tokenizers_for_tests import (
    assert_same_ids,
    bert_normalizer,
    byte_level,
    precompiled,
    sequence,
    split,
    stage,
    write_json,
    write_spelling,
)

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
@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normal_forms_equal_those_of_tokenizers(form, kind):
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
    path = write_json(normalizer=stage(form))
    assert_same_ids(ss.Tokenizer(path), path, in_blocks(texts))


def check_spelling(texts, **parts):
    path = write_spelling(**parts)
    assert_same_ids(ss.Tokenizer(path), path, in_blocks(texts))


NORMALIZERS = {
    "bert": bert_normalizer(),
    "bert cased": bert_normalizer(lower=False),
    **{name: stage(name) for name in ("Lowercase", "StripAccents", "Nmt")},
}


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizers_change_each_character_alike(name):
    check_spelling([*IN_USE, *CHARACTERS[::97]], normalizer=NORMALIZERS[name])


SPLITTERS = {
    **{name: stage(name) for name in ("BertPreTokenizer", "Whitespace", "Punctuation")},
    "punctuation at the end": stage("Punctuation", behavior="MergedWithPrevious"),
    "contiguous punctuation": stage("Punctuation", behavior="Contiguous"),
    **{
        pattern: split(pattern)
        for pattern in [
            r"\w+|\s+",
            r"[\w]+",
            r"\d+|\p{P}+|\p{S}+|\p{Cn}+|\p{Cf}+|\p{Lm}+|\p{Mc}+",
            r"\p{Han}+|\p{Latin}+|\p{Common}+|\p{Hiragana}+|\p{sc=Arab}+|\p{Inherited}+",
            r"(?i)\p{Lu}+",
            r"(?i)[\x{80}-\x{24F}\x{390}-\x{3FF}\x{FB05}\x{10400}-\x{10427}]+",
        ]
    },
}


@pytest.mark.parametrize("name", SPLITTERS)
def test_splitters_class_each_character_alike(name):
    check_spelling([f"a{c}" for c in IN_USE], splitters=[SPLITTERS[name]])


@pytest.mark.parametrize("rules", ["nmt_nfkc", "nfkc_cf"])
def test_precompiled_rules_see_the_graphemes_that_tokenizers_sees(rules):
    # What follows a character with a rule is lost if it belongs to the same short grapheme.
    texts = [f"{c} \xaa{c}\n{c}\xaa\u0301 " for c in IN_USE if ord(c) < 0x20000]
    rng = random.Random(0)
    pool = "\r\n\0A\xaa\xa9\u0301\u0600\u0903\u0915\u0958\u094d\u200c\u200d\u203c\u2122\u1100\u1161"
    pool += "\u11a8\uac00\uac01\uff9e\U0001f1e6\U0001f469"
    texts += ["".join(rng.choices(pool, k=5)) for _ in range(40_000)]
    check_spelling(texts, normalizer=precompiled(normalization_rule_name=rules))
