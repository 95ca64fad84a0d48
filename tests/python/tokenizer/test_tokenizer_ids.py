"""The ids equal those of sentencepiece, tokenizers and tiktoken."""

import os
import random
import unicodedata

import pytest
import shardsmith as ss
import tokenizers
from sentencepiece import sentencepiece_model_pb2
from support import write
from tokenizers_for_tests import (
    MARK,
    PATTERNS,
    added,
    assert_same_ids,
    byte_level,
    corpus,
    hub_file,
    metaspace,
    random_texts,
    replace,
    sequence,
    split,
    write_json,
    write_ranks,
    write_sentencepiece,
)

PUBLIC_MODELS = [
    "cl100k_base.tiktoken",
    "gpt2.tokenizer.json",
    "gpt_neox.tokenizer.json",
    "mistral01.model",
    "mistral03.model",
    "nai-t5.model",
    "sp_test_ja.model",
    "sp_test_unigram.model",
]
HUB_MODELS = [
    ("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"),
    ("FacebookAI/roberta-base", "tokenizer.json"),
    ("openai/whisper-tiny", "tokenizer.json"),
    ("google-bert/bert-base-cased", "tokenizer.json"),
    ("google-bert/bert-base-uncased", "tokenizer.json"),
    ("google-bert/bert-base-multilingual-cased", "tokenizer.json"),
    ("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json"),
    ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "tokenizer.json"),
    ("google/flan-t5-small", "tokenizer.json"),
    ("google-t5/t5-small", "tokenizer.json"),
    ("FacebookAI/xlm-roberta-base", "tokenizer.json"),
    ("google-t5/t5-small", "spiece.model"),
    ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
]


def check(path, texts=None, **options):
    assert_same_ids(ss.Tokenizer(path, **options), path, texts or random_texts(), **options)


def corpus_texts(public_data):
    """The reference libraries need minutes for the whole corpus, so it is for those who ask."""
    texts = corpus(public_data)
    return texts if os.environ.get("SHARDSMITH_TEST_WHOLE_CORPUS") else texts[::12]


@pytest.mark.parametrize("name", PUBLIC_MODELS)
def test_public_models_give_the_same_ids_on_the_corpus_and_on_generated_text(public_data, name):
    check(public_data / "text/models" / name, corpus_texts(public_data) + random_texts())


@pytest.mark.parametrize(("repository", "name"), HUB_MODELS)
def test_models_from_the_hub_give_the_same_ids(public_data, repository, name):
    path = hub_file(repository, name)
    check(path, corpus_texts(public_data) + random_texts())
    if name.endswith(".json"):
        check(path, parse_special=True)


@pytest.mark.parametrize("name", ["nai-t5.model", "sp_test_ja.model", "sp_test_unigram.model"])
def test_unigram_near_ties_follow_the_running_score_of_long_texts(public_data, name):
    texts = corpus(public_data)
    rng = random.Random(0)
    ties = " ".join(rng.choice("-=.o0") * rng.randrange(1, 40) for _ in range(40_000))
    check(
        public_data / "text/models" / name,
        [ties, "".join(texts[:150]), "".join(texts[-150:]), "".join(random_texts())],
    )


SENTENCEPIECE_OPTIONS = [
    {},
    {"byte_fallback": True},
    {"byte_fallback": True, "normalization_rule_name": "identity", "split_digits": True},
    {"normalization_rule_name": "identity", "remove_extra_whitespaces": False},
    {"normalization_rule_name": "nfkc_cf", "add_dummy_prefix": False},
    {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True},
    {"split_by_whitespace": False, "split_by_unicode_script": False, "split_by_number": False},
    {"treat_whitespace_as_suffix": True},
    {"user_defined_symbols": f"[INST],<mask>,{MARK * 3},e{MARK}o,--,\uff11,x,の,\n"},
]


@pytest.mark.parametrize("options", SENTENCEPIECE_OPTIONS, ids=",".join)
@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_sentencepiece_models_with_any_options_give_the_same_ids(algorithm, options):
    texts = random_texts()
    check(write_sentencepiece(model_type=algorithm, **options), [*texts, "".join(texts)])


@pytest.mark.parametrize("rules", ["nmt_nfkc", "nfkc_cf"])
def test_every_character_and_every_pair_that_composes_is_normalized_alike(rules):
    characters = [chr(code) for code in range(1, 0x12000) if not 0xD800 <= code < 0xE000]
    taken_apart = [unicodedata.normalize("NFD", character) for character in characters]
    marks = [character for character in characters if unicodedata.combining(character)]
    rng = random.Random(0)
    bases = [text[0] for text in taken_apart if len(text) > 1]
    mixed = [rng.choice(rng.choice([bases, marks, "\u3099\uff9e\uff76か"])) for _ in range(50_000)]
    path = write_sentencepiece(byte_fallback=True, normalization_rule_name=rules)
    check(path, ["".join(characters), "".join(taken_apart), "".join(mixed)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_sentencepiece_models_that_were_edited_after_training_give_the_same_ids(algorithm, seed):
    path = write_sentencepiece(model_type=algorithm, byte_fallback=seed % 2 == 1)
    with open(path, "rb") as file:
        model = sentencepiece_model_pb2.ModelProto.FromString(file.read())
    rng = random.Random(seed)
    for piece in model.pieces:
        if piece.type == piece.NORMAL and rng.random() < 0.1:
            unused = algorithm == "unigram" or len(piece.piece) == 1
            piece.type = rng.choice([piece.CONTROL, piece.USER_DEFINED, *[piece.UNUSED] * unused])
        piece.score = -float(rng.randrange(8))
        if seed == 2:
            piece.piece = piece.piece.replace(MARK, " ")
    model.normalizer_spec.escape_whitespaces = seed != 2
    check(write(path, model.SerializeToString()))


def digits(individual):
    return {"type": "Digits", "individual_digits": individual}


def normalizers(*members):
    return {"type": "Sequence", "normalizers": members}


LLAMA2 = normalizers({"type": "Prepend", "prepend": MARK}, replace(" ", MARK))
NO_REGEX = byte_level(use_regex=False)
ADDED = [
    added("<|endoftext|>", special=True),
    added("<s>", special=True, normalized=True),
    added("</s>", special=True, rstrip=True),
    added("<mask>", lstrip=True),
    added("[INST]", normalized=True),
    added("endof"),
    added("\xe9\xe9", normalized=True),
    added("\n\n"),
    added("\n\n\n"),
]
JSON_FILES = {
    "gpt2": {},
    "prefix space": {"pre_tokenizer": byte_level(add_prefix_space=True)},
    "neox": {"normalizer": {"type": "NFC"}},
    "no regex": {"pre_tokenizer": NO_REGEX},
    "smollm": {"pre_tokenizer": sequence(digits(True), byte_level())},
    "digit runs": {"pre_tokenizer": sequence(digits(False), byte_level())},
    "digits alone": {"pre_tokenizer": sequence(digits(False), NO_REGEX)},
    "missing bytes": {"without": (b"\x04", b"-", b"\xf0")},
    "missing continuation": {"without": (b"\x81",), "pre_tokenizer": NO_REGEX},
    "replace": {"normalizer": normalizers(replace("\r\n", "\n"), replace("--", ""))},
    "two patterns": {"pre_tokenizer": sequence(split(PATTERNS["llama3"]), byte_level())},
    "digits then llama3": {
        "pre_tokenizer": sequence(digits(True), split(PATTERNS["llama3"]), NO_REGEX)
    },
    **{
        name: {
            "pre_tokenizer": sequence(split(pattern), NO_REGEX),
            "model": {"ignore_merges": name in ("llama3", "tekken")},
        }
        for name, pattern in PATTERNS.items()
    },
    "llama2": {"by_bytes": False, "normalizer": LLAMA2},
    "no mark token": {"by_bytes": False, "normalizer": LLAMA2, "without": (MARK,)},
    "gemma": {
        "by_bytes": False,
        "normalizer": replace(" ", MARK),
        "pre_tokenizer": {
            **split(""),
            "pattern": {"String": " "},
            "behavior": "MergedWithPrevious",
        },
    },
    **{
        f"metaspace {scheme} split={splits} {model}": {
            "by_bytes": False,
            "pre_tokenizer": metaspace(scheme, splits),
            "model": model,
        }
        for scheme, splits, model in [
            ("first", False, {}),
            ("always", True, {}),
            ("never", True, {"ignore_merges": True}),
            ("always", False, {"byte_fallback": False}),
            ("first", True, {"byte_fallback": False}),
            ("always", False, {"byte_fallback": False, "fuse_unk": False}),
        ]
    },
}


@pytest.mark.parametrize("name", JSON_FILES)
def test_each_kind_of_tokenizer_json_gives_the_same_ids(name):
    check(write_json(**JSON_FILES[name]))
    path = write_json(added_tokens=ADDED, **JSON_FILES[name])
    check(path, random_texts(400))
    tokenizers.Tokenizer.from_file(path).save("version 2.json")
    check("version 2.json", random_texts(400), parse_special=True)


@pytest.mark.parametrize("pattern", ["r50k_base", "cl100k_base", "o200k_base", "llama3", "qwen2"])
def test_rank_files_give_the_same_ids(pattern):
    check(write_ranks(), pattern=pattern)


def test_special_tokens_of_a_rank_file_are_parsed_on_request():
    check(write_ranks(), pattern="cl100k_base", parse_special=True)


@pytest.mark.parametrize("unit", ["a", " ", "-", "\n", "7", "你", "\u0301", "A", "ab ", "\t "])
def test_long_runs_give_the_same_ids(unit):
    # The reference libraries' regular expressions give up on a mebibyte.
    texts = [unit * 30_001, unit * 5_000 + "x"]
    check(write_json(normalizer={"type": "NFC"}), texts)
    check(write_ranks(), texts, pattern="o200k_base")
    for algorithm in ("bpe", "unigram"):
        options = {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True}
        check(write_sentencepiece(model_type=algorithm, **options), [unit * (1 << 18)])


def test_a_cache_that_has_filled_up_gives_the_same_ids():
    rng = random.Random(0)
    letters = rng.choices("abcdefghijklmnopqrstuvwxyz      ", k=7_000_000)
    check(write_json(), ["".join(letters)])
