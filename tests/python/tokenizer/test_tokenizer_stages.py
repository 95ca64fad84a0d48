"""WordPiece, Unigram, and the normalizers and pre-tokenizers of a tokenizer.json."""

import json
import random
from pathlib import Path

import pytest
import shardsmith as ss
import tokenizers
from tokenizers_for_tests import (
    MARK,
    PATTERNS,
    added,
    assert_same_ids,
    bert_normalizer,
    byte_level,
    metaspace,
    precompiled,
    random_texts,
    reference_ids,
    replace,
    sequence,
    split,
    stage,
    write_json,
    write_model,
    write_spelling,
    write_unigram,
    write_wordpiece,
)

BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
BERT = {"normalizer": bert_normalizer(), "pre_tokenizer": stage("BertPreTokenizer")}
ADDED = [
    added("</s>", special=True),
    added("<unk>", special=True),
    added("<mask>", special=True, lstrip=True),
    added("Data", normalized=True),
    added("[INST]", rstrip=True),
]


def check(path, texts=None, **options):
    assert_same_ids(ss.Tokenizer(path, **options), path, texts or random_texts(300), **options)


def random_normalizer(rng):
    def flip():
        return rng.random() < 0.5

    return rng.choice(
        [
            *map(stage, ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"]),
            bert_normalizer(flip(), flip(), rng.choice([None, True, False]), flip()),
            bert_normalizer(flip(), flip(), rng.choice([None, True, False]), flip()),
            precompiled(),
            precompiled(),
            stage("Strip", strip_left=flip(), strip_right=flip()),
            stage("Prepend", prepend=rng.choice([MARK, " ", ""])),
            replace(" {2,}", rng.choice([" ", MARK]), "Regex"),
            replace(r"\s+", " ", "Regex"),
            replace(*rng.choice([(" ", MARK), ("''", '"'), ("", "x")])),
        ]
    )


def random_splitters(rng):
    def any_splitter():
        behavior, invert = rng.choice(BEHAVIORS), rng.random() < 0.3
        return rng.choice(
            [
                *map(stage, ["BertPreTokenizer", "Whitespace", "WhitespaceSplit"] * 2),
                stage("Punctuation", behavior=behavior),
                stage("Digits", individual_digits=invert),
                stage("CharDelimiterSplit", delimiter=rng.choice([" ", MARK, "-"])),
                stage("FixedLength", length=rng.randrange(5)),
                split(rng.choice([" ", MARK, "--"]), behavior, invert, "String"),
                split(
                    rng.choice([r"\s", r"\d*", r"\w+|[^\w\s]+", PATTERNS["qwen2"]]),
                    behavior,
                    invert,
                ),
            ]
        )

    scheme = rng.choice(["always", "first", "never"])
    marks = metaspace(scheme, rng.random() < 0.7, rng.choice([MARK, MARK, "_"]))
    first = rng.choice([[], [], [marks], [stage("WhitespaceSplit"), metaspace()]])
    return [*first, *(any_splitter() for _ in range(rng.choice([0, 1, 1, 2])))]


@pytest.mark.parametrize("seed", range(120))
def test_any_stages_before_any_model_give_the_same_ids(seed):
    rng = random.Random(seed)
    normalizers = [random_normalizer(rng) for _ in range(rng.randrange(4))]
    splitters = random_splitters(rng)
    parts = {
        "normalizer": stage("Sequence", normalizers=normalizers),
        "pre_tokenizer": sequence(*splitters),
        "added_tokens": ADDED,
    }
    if seed % 4 == 0:
        prefix, longest = rng.choice(["##", "", MARK]), rng.choice([100, 6, None])
        model = {"continuing_subword_prefix": prefix, "max_input_chars_per_word": longest}
        path = write_wordpiece(model=model, **parts)
    elif seed % 4 == 1:
        path = write_unigram(model={"byte_fallback": rng.random() < 0.5}, seed=seed, **parts)
    elif seed % 4 == 2:
        model = {"byte_fallback": rng.random() < 0.5, "ignore_merges": rng.random() < 0.3}
        path = write_json(by_bytes=False, model=model, **parts)
    else:
        parts["pre_tokenizer"] = sequence(*splitters, byte_level(use_regex=rng.random() < 0.5))
        path = write_json(**parts)
    check(path, random_texts(120))
    tokenizers.Tokenizer.from_file(path).save("version 2.json")
    check("version 2.json", random_texts(60), parse_special=True)


@pytest.mark.parametrize("behavior", BEHAVIORS)
@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("pattern", [r"[ -]", r"\s*", r"\b"])
def test_each_behavior_of_split_gives_the_same_ids(pattern, invert, behavior):
    check(write_spelling(splitters=[split(pattern, behavior, invert)]), random_texts(100))


CLIP = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)


def write_affixed(prefix, suffix, by_bytes, model=(), **parts):
    """The usual merges, in each place of a word that they can have."""
    file = json.loads(Path(write_json(by_bytes=by_bytes, model=model, **parts)).read_text())
    model = file["model"]
    places = [(start, end) for start in ("", prefix) for end in ("", suffix)]
    # A character that lacks one of its forms is unknown there.
    tokens = [
        a + token + z
        for token in model["vocab"]
        for a, z in places
        if a + token + z != "7" + suffix
    ]
    vocab = {token: i for i, token in enumerate(dict.fromkeys(["<?>", *tokens]))}
    merges = [(a + left, prefix + right + z) for left, right in model["merges"] for a, z in places]
    merges = [pair for pair in dict.fromkeys(merges) if all(token in vocab for token in pair)]
    model |= {"vocab": vocab, "merges": merges, "unk_token": "<?>"}
    model |= {"continuing_subword_prefix": prefix, "end_of_word_suffix": suffix}
    return write_model("t.json", **file)


def test_clips_stages_give_the_same_ids():
    normalizers = [stage("NFC"), replace(r"\s+", " ", "Regex"), stage("Lowercase")]
    parts = {
        "normalizer": stage("Sequence", normalizers=normalizers),
        "pre_tokenizer": sequence(split(CLIP, "Removed", invert=True), byte_level()),
    }
    check(write_affixed("", "</w>", True, **parts))


@pytest.mark.parametrize("affixes", [("", "</w>"), ("@@", ""), ("@@", "</w>")], ids="".join)
@pytest.mark.parametrize(
    "model",
    [
        {},
        {"byte_fallback": False},
        {"byte_fallback": False, "fuse_unk": False, "ignore_merges": True},
    ],
    ids=str,
)
def test_bpe_with_a_prefix_or_suffix_gives_the_same_ids(model, affixes):
    check(write_affixed(*affixes, False, model, pre_tokenizer=stage("WhitespaceSplit")))


@pytest.mark.parametrize("each", [False, True])
def test_digits_after_byte_level_as_in_falcon_give_the_same_ids(each):
    splitters = [
        stage("Punctuation", behavior="Contiguous"),
        byte_level(),
        stage("Digits", individual_digits=each),
        split("[0-9][0-9][0-9]"),
    ]
    numeric = [bytes([byte]) for byte in b"\xb2\xb3\xb9\xbc\xbd\xbe"]
    check(write_json(pre_tokenizer=sequence(*splitters), without=numeric))


@pytest.mark.parametrize("seed", range(6))
def test_unigram_ties_fall_as_the_rounding_of_tokenizers_has_them(seed):
    rng = random.Random(seed)
    vocab = [["<unk>", 0], *([c * n, -rng.uniform(8, 12)] for c in "-=.*" for n in (1, 2, 3, 5, 8))]
    vocab += [["--", -9.5], ["", -1]]
    path = write_model("t.json", stage("Unigram", vocab=vocab, unk_id=0), added_tokens=ADDED)
    texts = ["".join(rng.choice("-=.*?") * rng.randrange(30) for _ in range(3)) for _ in range(500)]
    check(path, [*texts, "[INST]"])


@pytest.mark.parametrize("unit", ["a", " ", "-", "\n", "你", "\u0301", "ab "])
def test_long_runs_give_the_same_ids(unit):
    texts = [unit * 70_001, unit * 5_000 + "x"]
    check(write_wordpiece(model={"max_input_chars_per_word": None}, **BERT), texts)
    check(write_unigram(normalizer=precompiled(), pre_tokenizer=metaspace()), texts)


def test_unknown_text_without_an_unknown_token_is_an_error():
    for path in (
        write_wordpiece("w.json", {"unk_token": "none"}),
        write_unigram("u.json", {"unk_id": None}),
    ):
        check(path, ["the"])
        with pytest.raises(ss.DataError, match="no unknown token"):
            ss.Tokenizer(path).encode("\u0e01")


def template(*pieces):
    ids = {"[CLS]": 2, "[SEP]": 3}
    single = [
        {"SpecialToken" if name in ids else "Sequence": {"id": name, "type_id": 0}}
        for name in pieces
    ]
    specials = {name: {"id": name, "ids": [i], "tokens": [name]} for name, i in ids.items()}
    pair = [*single, {"Sequence": {"id": "B", "type_id": 1}}]
    return stage("TemplateProcessing", single=single, pair=pair, special_tokens=specials)


@pytest.mark.parametrize(
    "processor",
    [
        template("[CLS]", "A", "[SEP]"),
        template("A", "[SEP]"),
        template("[SEP]", "A"),
        stage("BertProcessing", cls=["[CLS]", 2], sep=["[SEP]", 3]),
        stage("Sequence", processors=[byte_level(), template("[CLS]", "A", "[SEP]")]),
    ],
)
def test_bos_and_eos_are_what_the_post_processor_adds(processor):
    reference = tokenizers.Tokenizer.from_file(write_wordpiece(post_processor=processor, **BERT))
    reference.save("version 2.json")
    for path in ("t.json", "version 2.json"):
        ours = ss.Tokenizer(path)
        ids = ours.encode("the token", bos=ours.bos_id is not None, eos=ours.eos_id is not None)
        assert ids == list(reference.compile().encode("the token").ids)


def test_a_tokenizer_knows_its_kind_size_and_special_ids():
    specials = [added(name, special=True) for name in ("[PAD]", "[UNK]", "<new>")]
    ours = ss.Tokenizer(write_wordpiece(added_tokens=specials))
    [[new]] = reference_ids("t.json", ["<new>"], parse_special=True)
    assert (ours.kind, ours.pad_id, ours.unk_id) == ("huggingface-wordpiece", 0, 1)
    assert ours.vocab_size == new + 1
    ours = ss.Tokenizer(write_unigram(added_tokens=ADDED))
    [[end]] = reference_ids("t.json", ["</s>"], parse_special=True)
    assert (ours.kind, ours.eos_id, ours.unk_id) == ("huggingface-unigram", end, 0)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"model": {"vocab": []}}, "vocabulary is empty"),
        ({"model": {"unk_id": 10**6}}, "unk_id"),
        ({"model": {"vocab": [["a", "high"]]}}, "is not whole"),
        ({"normalizer": stage("Precompiled", precompiled_charsmap="?")}, "base64"),
        ({"normalizer": stage("Precompiled", precompiled_charsmap="AAAA")}, "damaged"),
        ({"normalizer": stage("Sequence", normalizers=[stage("NFC")] * 300)}, "more than 256"),
        ({"pre_tokenizer": metaspace(mark="__")}, "not one character"),
        ({"pre_tokenizer": sequence(stage("Whitespace"), metaspace())}, "Metaspace after"),
        ({"pre_tokenizer": split("a", "Sideways")}, "Sideways"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(parts, message):
    with pytest.raises(ss.DataError, match=message):
        ss.Tokenizer(write_unigram(**parts))


def test_normalizers_that_blow_a_text_up_are_stopped():
    doubling = stage("Sequence", normalizers=[replace("a", "aa")] * 60)
    with pytest.raises(ss.DataError, match="longer than the limit"):
        ss.Tokenizer(write_unigram(normalizer=doubling)).encode("a")
