"""Patterns that run on PCRE2 split as they do in tokenizers, or are refused."""

import random

import pytest
import shardsmith as ss
from tokenizers_for_tests import (
    assert_same_ids,
    byte_level,
    random_texts,
    sequence,
    split,
    write_json,
    write_spelling,
)

DEEPSEEK = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
]
_CAPITALS = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_SMALL = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
MODELS = {
    "deepseek": DEEPSEEK,
    "deepseek, with true newlines": [p.replace(r"\r\n", "\r\n") for p in DEEPSEEK],
    "deepseek's last": DEEPSEEK[2:],
    "deepseek coder": [
        "[\r\n]",
        r"\s?\p{L}+",
        r"\s?\p{P}+",
        "[\u4e00-\u9fa5\u0800-\u4e00]+",
        r"\s+$",
    ],
    "bloom": [" ?[^(\\s|[.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c])]+"],
    "kimi": [
        rf"[\p{{Han}}]+|[^\r\n\p{{L}}\p{{N}}]?{_CAPITALS}*{_SMALL}+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ],
    "possessive": [
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ],
    "digits from the right": [r"\d{1,3}(?=(?:\d{3})*\b)"],
    "start of the text": [r"(?<!\n)^ +"],
}


@pytest.mark.parametrize("name", MODELS)
def test_patterns_of_real_models_split_alike(name):
    splitters = [split(pattern) for pattern in MODELS[name]]
    for path in (
        write_spelling("words.json", splitters=splitters),
        write_json(pre_tokenizer=sequence(*splitters, byte_level(use_regex=False))),
    ):
        assert_same_ids(ss.Tokenizer(path), path, random_texts(400))


LETTERS = "aabAks \n\r-1_.@{]&\xe9\xc9\xb2\u017f\u212a\u200d\u4f60\U0001f642"
ESCAPES = [r"\s", r"\S", r"\w", r"\W", r"\d", r"\D", r"\h", r"\p{Lu}", r"\P{Ll}", r"\p{Han}"]
ESCAPES += [r"\n", r"\-", r"\.", r"\]", r"\x61", r"\xe9", r"\u4f60", r"\x{1F642}"]


def random_class(rng, depth=0):
    def members():
        choices = [*ESCAPES, *"abk .@\xe9", "a-k", "\xb2-\u017f"]
        return "".join(
            random_class(rng, depth + 1)
            if depth < 2 and rng.random() < 0.15
            else rng.choice(choices)
            for _ in range(rng.randint(1, 3))
        )

    both = members() + "&&" + members() if rng.random() < 0.2 else members()
    return "[" + rng.choice(["", "", "^"]) + both + rng.choice(["", "", "", "-"]) + "]"


def random_pattern(rng, depth=0):
    def single():
        return rng.choice([rng.choice(LETTERS), rng.choice(ESCAPES), random_class(rng)])

    def piece():
        kind = rng.random()
        if kind < 0.1:
            return rng.choice(["^", "$", r"\A", r"\z", r"\b", r"\B"])
        if kind < 0.2:
            return f"({rng.choice(['?=', '?!', '?<=', '?<!'])}{single()})"
        atom = single()
        if kind < 0.4 and depth < 2:
            atom = (
                f"({rng.choice(['', '?:', '?i:', '?-i:', '?>'])}{random_pattern(rng, depth + 1)})"
            )
        repeat = rng.choice(["", "", "", "?", "*", "+", "+", "{2}", "{1,2}", "{,2}", "{2,}"])
        return atom + repeat + (rng.choice(["", "", "", "?", "+"]) if repeat else "")

    counts = [rng.randint(1, 3) for _ in range(rng.randint(1, 3))]
    return "|".join("".join(piece() for _ in range(count)) for count in counts)


@pytest.mark.parametrize("syntax", ["oniguruma", "fancy_regex"])
def test_generated_patterns_split_alike_or_are_refused(syntax):
    rng = random.Random(0)
    texts = ["".join(rng.choices(LETTERS, k=rng.randrange(12))) for _ in range(150)]
    compared = 0
    for _ in range(300):
        pattern = rng.choice(["", "", "(?i)"]) + random_pattern(rng)
        splitter = split({"pattern": pattern, "syntax": syntax})
        path = write_spelling(splitters=[splitter], version="2.0")
        try:
            ours = ss.Tokenizer(path)
        except ss.DataError as error:
            if not any(cause in str(error) for cause in ("a repeat of", "exact count", r"\b{")):
                raise AssertionError(pattern) from error
            continue
        try:
            assert_same_ids(ours, path, texts)
        except AssertionError as error:
            pytest.fail(f"{pattern!a}: {error}")
        compared += 1
    assert compared > 150


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(a)\1", "the escape"),
        (r"a\Z", "the escape"),
        (r"(?m:a.b)", "the group"),
        (r"a(?i)b|c", "the group"),
        (r"[[:alpha:]]", "in a class"),
        (r"[a-z--b]", "in a class"),
        (r"\p{Emoji}", "the property 'Emoji'"),
        (r"(?:a*)*", "what may be empty"),
        (r"(?<=a+)b", "PCRE2"),
        (r"a{70000}", "the number"),
        ("(a", "unclosed"),
        ("[a", "early end"),
        ("a" * 20_000, "16 KiB"),
        ("(" * 40 + ")" * 40, "nested"),
        ("[" * 40, "nested"),
        ("|".join(map(chr, range(0x400, 0x500))), "128 kinds"),
        ("|".join(map(chr, range(0x400, 0x800))), "512 different"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_pattern_that_engines_read_differently_or_that_passes_a_limit_is_refused(pattern, cause):
    with pytest.raises(ss.DataError, match=f"it uses .*{cause}.* in the pattern"):
        ss.Tokenizer(write_spelling(splitters=[split(pattern)]))


def test_endless_backtracking_is_an_error():
    tokenizer = ss.Tokenizer(write_spelling(splitters=[split(r"(?:a|aa)+[bc]")]))
    with pytest.raises(ss.DataError, match="backtracks past the limit"):
        tokenizer.encode("a" * 100)


def test_matches_are_found_however_far_apart_and_however_long():
    texts = ["\xe9" * gap + "ab" * 30_000 + "c" for gap in (4094, 4095, 4096, 4097, 8193, 8194)]
    path = write_spelling(splitters=[split("(?:ab|b)+")])
    assert_same_ids(ss.Tokenizer(path), path, texts)
