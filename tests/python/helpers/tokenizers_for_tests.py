"""Generated text, generated tokenizers, and the reference libraries' ids."""

import base64
import functools
import gzip
import io
import json
import os
import random
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
import sentencepiece
import tiktoken
import tokenizers
from sentencepiece import sentencepiece_model_pb2
from tiktoken_ext import openai_public

MARK = "\u2581"
WORDS = [
    "the",
    "of",
    "and",
    "to",
    "in",
    "is",
    "you",
    "that",
    "it",
    "was",
    "nooo",
    "token",
    "Data",
    "HTTPServer",
    "iPhone",
    "x",
    "a",
    "I",
]
FRAGMENTS = [
    *WORDS,
    *[" "] * 14,
    *["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "'\u017f", "'", "''"],
    *["  ", "    ", "\n", "\n", "\n\n", "\r\n", "\r", "\t", "\x0b", "\x0c", "\0", "\x1c", "\x04"],
    *["\x85", "\xa0", "\u2003", "\u2028", "\u3000", "\u200b", "\ufeff", "\ufffd", MARK, MARK * 2],
    *["0", "7", "42", "12345", "\u0663", "\xb2", "\u2167", "\uff11"],
    *[".", ",", "...", "-", "----", "/", "//", "(", ")", "_", "#", "<", ">", "\u201c", "\u2014"],
    *["\xe9", "e\u0301", "\u0301", "\u0323\u0307", "\u212b", "\u01c5", "\u02b0", "\xdf", "\ufb01"],
    *[
        "привет",
        "Мир",
        "你好",
        "世界",
        "日本語",
        "の",
        "は",
        "カ",
        "\uff76\uff9e",
        "。",
        "한",
        "\u1112\u1161\u11ab",
    ],
    *["नमस्ते", "\u0915\u093c", "🙂", "👩\u200d💻", "\U00020000", "\U0010ffff"],
    *["<s>", "</s>", "<unk>", "<0x41>", "<|endoftext|>", "[INST]", "<mask>", "<extra_id_1>"],
]

_ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_REST = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
_CAPITALS, _SMALL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
PATTERNS = {
    "llama3": _ENDINGS + "|" + _PREFIX + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + _REST,
    "qwen2": _ENDINGS + "|" + _PREFIX + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + _REST,
    "qwen3.5": (
        _ENDINGS + "|" + _PREFIX + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + _REST
    ),
    "tekken": (
        f"{_PREFIX}{_CAPITALS}*{_SMALL}+|{_PREFIX}{_CAPITALS}+{_SMALL}*"
        + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*"
        + _REST
    ),
}


def random_character(rng):
    code = rng.randrange(rng.choice([0x80, 0x800, 0x3400, 0x20000, 0x110000]))
    return "?" if 0xD800 <= code < 0xE000 else chr(code)


@functools.cache
def random_texts(count=1500, seed=0):
    rng = random.Random(seed)

    def text():
        # A text favours a few fragments, so that runs and repeats are common.
        pool = rng.sample(FRAGMENTS, rng.choice([3, 8, len(FRAGMENTS)]))
        length = rng.choice([1, 2, 3, 5, 10, 40, 40, 900])
        return "".join(
            random_character(rng) if rng.random() < 0.03 else rng.choice(pool)
            for _ in range(length)
        )

    return ["", *FRAGMENTS, *(text() for _ in range(count))]


@functools.cache
def corpus(public_data):
    with gzip.open(public_data / "text/corpus.jsonl.gz") as lines:
        return [json.loads(line)["text"] for line in lines]


def _download(function, repository, **options):
    """Calls huggingface_hub's function in a process that is online, or else skips the test."""
    if not os.environ.get("SHARDSMITH_TEST_HUB"):
        pytest.skip("SHARDSMITH_TEST_HUB does not allow downloads")
    program = f"import huggingface_hub as h; print(h.{function}({repository!r}, **{options!r}))"
    online = {**os.environ, "HF_HUB_OFFLINE": "0"}
    fetched = subprocess.run([sys.executable, "-c", program], env=online, capture_output=True)
    if fetched.returncode != 0:
        pytest.skip(f"the hub does not serve {repository}")
    return Path(fetched.stdout.decode().strip())


@functools.cache
def hub_folder(repository):
    """The files of a model's tokenizer."""
    wanted = ["*token*.json", "spiece.model", "config.json"]
    return _download("snapshot_download", repository, allow_patterns=wanted)


def hub_file(repository, name):
    return _download("hf_hub_download", repository, filename=name)


def transformers_environment():
    """For a process that finds transformers, which is installed apart, or else skips the test."""
    packages = Path(sys.prefix, "transformers")
    if not packages.exists():
        pytest.skip("transformers is not installed")
    return os.environ | {"PYTHONPATH": str(packages)}


@functools.cache
def trained_merges(by_bytes, count=700):
    """Merges that know no word boundaries, so that a wrong split or cut changes the ids."""
    rng = random.Random(1)
    text = "".join(rng.choices(FRAGMENTS, k=2500))
    symbols = [bytes([b]) for b in text.encode()] if by_bytes else list(text.replace(" ", MARK))
    merges, known = [], set()
    while len(merges) < count:
        for pair, _ in Counter(pairwise(symbols)).most_common(60):
            joined = pair[0] + pair[1]
            if joined not in known and joined not in ("<unk>", "<0x41>"):
                known.add(joined)
                merges.append(pair)
        joins, merged = set(merges), []
        for symbol in symbols:
            merged.append(merged.pop() + symbol if (*merged[-1:], symbol) in joins else symbol)
        symbols = merged
    atoms = sorted({symbol[i : i + 1] for symbol in symbols for i in range(len(symbol))})
    return [bytes([b]) for b in range(256)] if by_bytes else atoms, merges


_SHOWN = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = {byte: 256 + i for i, byte in enumerate(sorted(set(range(256)) - set(_SHOWN)))}


def _spelled(token):
    return token.decode("latin-1").translate(_HIDDEN)


def added(content, **flags):
    names = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return {"id": 0, "content": content, **dict.fromkeys(names, False), **flags}


def byte_level(**options):
    defaults = {"add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    return {"type": "ByteLevel", **defaults, **options}


def split(expression, behavior="Isolated", invert=False, kind="Regex"):
    return {"type": "Split", "pattern": {kind: expression}, "behavior": behavior, "invert": invert}


def sequence(*members):
    return {"type": "Sequence", "pretokenizers": members}


DECODERS = [
    {"type": "Replace", "pattern": {"String": MARK}, "content": " "},
    {"type": "Replace", "pattern": {"Regex": r"\d+|e$"}, "content": "$0é"},
    {"type": "ByteFallback"},
    {"type": "Strip", "content": " ", "start": 2, "stop": 0},
    {"type": "Metaspace", "replacement": MARK, "prepend_scheme": "always", "split": True},
    {"type": "Metaspace", "replacement": MARK, "prepend_scheme": "never", "split": False},
    {"type": "WordPiece", "prefix": MARK, "cleanup": True},
    {"type": "WordPiece", "prefix": "t", "cleanup": False},
    {"type": "BPEDecoder", "suffix": "e"},
    {"type": "CTC", "pad_token": "<unk>", "word_delimiter_token": MARK, "cleanup": True},
    byte_level(),
    {"type": "Fuse"},
]


def decoders(*members):
    return {"type": "Sequence", "decoders": members}


def write_json(path="t.json", by_bytes=True, model=(), without=(), **parts):
    atoms, merges = trained_merges(by_bytes)
    merges = [pair for pair in merges if not any(a in pair[0] + pair[1] for a in without)]
    tokens = [atom for atom in atoms if atom not in without] + [a + b for a, b in merges]
    if by_bytes:
        tokens = map(_spelled, tokens)
        merges = [tuple(map(_spelled, pair)) for pair in merges]
        parts.setdefault("pre_tokenizer", byte_level())
    else:
        tokens = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *tokens]
        model = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True, **dict(model)}
    vocab = {token: i for i, token in enumerate(tokens)}
    model = {"type": "BPE", "vocab": vocab, "merges": merges, **dict(model)}
    return write_model(path, model, **parts)


def stage(kind, **members):
    return {"type": kind, **members}


def replace(old, new, kind="String"):
    return stage("Replace", pattern={kind: old}, content=new)


def metaspace(scheme="always", splits=True, mark=MARK):
    return stage("Metaspace", replacement=mark, prepend_scheme=scheme, split=splits)


def bert_normalizer(clean=True, chinese=True, accents=None, lower=True):
    names = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    return stage(
        "BertNormalizer", **dict(zip(names, (clean, chinese, accents, lower), strict=True))
    )


def precompiled(**options):
    """The rules of a SentencePiece model that is trained with the options."""
    model = sentencepiece_model_pb2.ModelProto.FromString(
        _trained_sentencepiece(tuple(options.items()))
    )
    rules = base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode()
    return stage("Precompiled", precompiled_charsmap=rules)


def write_model(path, model, **parts):
    Path(path).write_text(json.dumps({"version": "1.0", "model": model, **parts}))
    return path


def _pieces():
    """Pieces that know no word boundaries, with both spaces and marks."""
    atoms, merges = trained_merges(False)
    pieces = [*atoms, *(left + right for left, right in merges)]
    return list(dict.fromkeys([*pieces, *(piece.replace(MARK, " ") for piece in pieces)]))


def write_wordpiece(path="t.json", model=(), **parts):
    model = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100, **dict(model)}
    later = [model["continuing_subword_prefix"] + piece for piece in _pieces()]
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *_pieces(), *later])
    vocab = {token: i for i, token in enumerate(tokens)}
    return write_model(path, stage("WordPiece", vocab=vocab, unk_token="[UNK]") | model, **parts)


def write_unigram(path="t.json", model=(), seed=0, **parts):
    """Few scores, of 17 digits, so that ties are common and rounding decides them."""
    rng = random.Random(seed)
    scores = [-rng.uniform(2, 12) for _ in range(12)]
    pieces = ["<unk>", "</s>", *(f"<0x{byte:02X}>" for byte in range(0xF0)), *_pieces()]
    vocab = [[piece, rng.choice(scores)] for piece in pieces]
    return write_model(path, stage("Unigram", vocab=vocab, unk_id=0) | dict(model), **parts)


def write_spelling(path="t.json", **parts):
    """A tokenizer whose ids show each byte of each word, and where the word ends."""
    letters = [_spelled(bytes([byte])) for byte in range(256)]
    vocab = {token: i for i, token in enumerate(letters + [f"{x}</w>" for x in letters])}
    splitters = [*parts.pop("splitters", ()), byte_level(use_regex=False)]
    model = stage("BPE", vocab=vocab, merges=[], end_of_word_suffix="</w>")
    return write_model(path, model, pre_tokenizer=sequence(*splitters), **parts)


def write_ranks(path="t.tiktoken"):
    atoms, merges = trained_merges(True)
    tokens = enumerate(atoms + [a + b for a, b in merges])
    Path(path).write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(t), i) for i, t in tokens))
    return path


@functools.cache
def _trained_sentencepiece(options):
    model = io.BytesIO()
    defaults = {"vocab_size": 700, "character_coverage": 0.99, "hard_vocab_limit": False}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(t.replace("\0", "") for t in random_texts(500, seed=9) if len(t) < 300),
        model_writer=model,
        num_threads=1,
        minloglevel=2,
        **{**defaults, **dict(options)},
    )
    return model.getvalue()


def write_sentencepiece(path="t.model", **options):
    Path(path).write_bytes(_trained_sentencepiece(tuple(options.items())))
    return path


def tiktoken_encoding(path, name):
    lines = map(bytes.split, Path(path).read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    if name in PATTERNS:
        return tiktoken.Encoding(
            name, pat_str=PATTERNS[name], mergeable_ranks=ranks, special_tokens={}
        )
    # The library's own definition, with these ranks in place of those that it would download.
    define = getattr(openai_public, name)
    downloads = ("load_tiktoken_bpe", "data_gym_to_mergeable_bpe_ranks")
    scope = {**define.__globals__, **dict.fromkeys(downloads, lambda *_, **__: ranks)}
    definition = type(define)(define.__code__, scope)()
    return tiktoken.Encoding(**{**definition, "explicit_n_vocab": None})


def reference_ids(path, texts, pattern=None, parse_special=False):
    path = str(path)
    if path.endswith(".model"):
        return sentencepiece.SentencePieceProcessor(model_file=path).encode(list(texts))
    if path.endswith(".tiktoken"):
        encoding = tiktoken_encoding(path, pattern or Path(path).stem)
        allowed = "all" if parse_special else set()
        return [encoding.encode(t, allowed_special=allowed, disallowed_special=()) for t in texts]
    encodings = (
        tokenizers.Tokenizer.from_file(path)
        .compile()
        .encode_batch(
            texts,
            add_special_tokens=False,
            encode_special_tokens=not parse_special,
            padding=None,
            truncation=None,
        )
    )
    return [list(encoding.ids) for encoding in encodings]


def assert_same_ids(tokenizer, path, texts, **options):
    ours = tokenizer.encode_batch(texts).to_pylist()
    pairs = zip(texts, ours, reference_ids(path, texts, **options), strict=True)
    wrong = [(text, ids, expected) for text, ids, expected in pairs if ids != expected]
    assert not wrong, f"{len(wrong)} differ, such as {min(wrong, key=lambda w: len(w[0]))!a:.900}"
