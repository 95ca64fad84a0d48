"""`Tokenizer.decode` gives the text that sentencepiece, tokenizers or tiktoken would."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import sentencepiece
import shardsmith as ss
import tokenizers
from support import write
from tokenizers_for_tests import (
    DECODERS,
    MARK,
    added,
    byte_level,
    corpus,
    decoders,
    hub_folder,
    metaspace,
    random_texts,
    replace,
    tiktoken_encoding,
    write_json,
    write_ranks,
    write_sentencepiece,
)

END = "<|endoftext|>"
METASPACE = metaspace("first", False)
ADDED = [
    added(END, special=True),
    added("<s>", special=True, normalized=True),
    added("a new é", normalized=True),
    added("Ġx世"),
    added("the"),
]


def sequences(tokenizer, known=None, texts=None):
    """Those of texts, and ones that no text gives, which cut characters and misplace tokens."""
    rng = random.Random(0)
    known = known or range(tokenizer.vocab_size)
    lists = tokenizer.encode_batch(texts or random_texts(150)).to_pylist()
    pools = [known, known[:8], known[:300], known[-8:], *filter(None, lists[-40:])]
    for _ in range(400):
        pool = [*rng.choices(rng.choice(pools), k=4), *rng.choices(rng.choice(pools[:4]), k=2)]
        lists.append(rng.choices(pool, k=rng.choice([1, 2, 3, 12])))
    return lists


def assert_same_texts(ours, theirs, lists):
    wrong = [(ids, ours(ids), theirs(ids)) for ids in lists if ours(ids) != theirs(ids)]
    assert not wrong, f"{len(wrong)} differ, such as {min(wrong, key=lambda w: len(w[0]))!a:.900}"


def check(path, pattern=None, texts=None):
    path = str(path)
    tokenizer = ss.Tokenizer(path, pattern=pattern, parse_special=True)
    if path.endswith(".model"):
        reference = sentencepiece.SentencePieceProcessor(path)
        assert_same_texts(tokenizer.decode, reference.decode, sequences(tokenizer, None, texts))
    elif path.endswith(".tiktoken"):
        reference = tiktoken_encoding(path, pattern or Path(path).stem)
        known = [*reference._mergeable_ranks.values(), *reference._special_tokens.values()]
        assert_same_texts(tokenizer.decode, reference.decode, sequences(tokenizer, known, texts))
    else:
        reference = tokenizers.Tokenizer.from_file(path).compile()
        for skip in (False, True):
            assert_same_texts(
                lambda ids, skip=skip: tokenizer.decode(ids, skip_special_tokens=skip),
                lambda ids, skip=skip: reference.decode(ids, skip_special_tokens=skip),
                sequences(tokenizer, None, texts),
            )


def test_public_models_decode_alike(public_data):
    models = sorted((public_data / "text/models").iterdir())
    assert models
    for path in models:
        check(path, texts=corpus(public_data)[::300] + random_texts(150))


@pytest.mark.parametrize(
    "repository",
    [
        "google-bert/bert-base-uncased",
        "google-t5/t5-small",
        "FacebookAI/xlm-roberta-base",
        "FacebookAI/roberta-base",
    ],
)
def test_models_from_the_hub_decode_alike(public_data, repository):
    texts = corpus(public_data)[::300] + random_texts(150)
    check(hub_folder(repository) / "tokenizer.json", texts=texts)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model_type": "bpe", "byte_fallback": True, "remove_extra_whitespaces": False},
        {"byte_fallback": True, "normalization_rule_name": "identity"},
        {"add_dummy_prefix": False, "remove_extra_whitespaces": False},
        {"add_dummy_prefix": False},
        {"treat_whitespace_as_suffix": True},
        {"unk_surface": "?", "user_defined_symbols": f"[INST],{MARK * 2}", "pad_id": 3},
        {"denormalization_rule_tsv": "rules.tsv"},
    ],
    ids=str,
)
def test_sentencepiece_models_with_any_options_decode_alike(options):
    write("rules.tsv", "74 68\t54 48 21\n61\tE4\n")
    check(write_sentencepiece(**options))


def test_a_rank_file_decodes_alike():
    check(write_ranks(), "cl100k_base")


@pytest.mark.parametrize("decoder", [None, *DECODERS], ids=str)
def test_each_decoder_decodes_alike(decoder):
    check(write_json(by_bytes=False, pre_tokenizer=METASPACE, decoder=decoder, added_tokens=ADDED))


def test_sequences_of_decoders_decode_alike():
    rng = random.Random(0)
    marks = [{"type": "Prepend", "prepend": MARK}, replace(" ", MARK)]
    parts = {"normalizer": {"type": "Sequence", "normalizers": marks}, "added_tokens": ADDED}
    for _ in range(12):
        first, *rest = rng.sample(DECODERS, rng.choice([2, 4]))
        check(write_json(by_bytes=False, decoder=decoders(first, decoders(*rest)), **parts))


@pytest.mark.parametrize("decoder", [None, byte_level()])
def test_tokens_of_bytes_decode_alike(decoder):
    check(write_json(decoder=decoder, added_tokens=ADDED))


@pytest.mark.parametrize("decoder", [byte_level(), {"type": "BPEDecoder", "suffix": "</w>"}])
def test_an_end_of_word_suffix_on_bytes_as_in_clip_decodes_alike(decoder):
    letters = list(json.loads(Path(write_json()).read_text())["model"]["vocab"])[:256]
    vocab = {token: i for i, token in enumerate(letters + [f"{c}</w>" for c in letters])}
    model = {"vocab": vocab, "merges": [], "end_of_word_suffix": "</w>"}
    check(write_json(model=model, decoder=decoder, added_tokens=ADDED))


def test_special_tokens_are_spelled_out_unless_that_is_declined():
    for path, pattern in ((write_json(added_tokens=ADDED), None), (write_ranks(), "gpt2")):
        tokenizer = ss.Tokenizer(path, pattern=pattern)
        ids = tokenizer.encode("a b", eos=True, bos=False)
        assert tokenizer.decode(ids) == "a b" + END
        assert tokenizer.decode(ids, skip_special_tokens=True) == "a b"
    pieces = ss.Tokenizer(write_sentencepiece())
    ids = pieces.encode("a token", bos=True, eos=True)
    assert pieces.decode(ids) == pieces.decode(ids, skip_special_tokens=True) == "a token"
    assert pieces.decode(ids, skip_special_tokens=False) == "<s>a token</s>"


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        iter,
        lambda ids: np.array(ids, ">u2"),
        lambda ids: np.array(ids, np.uint64),
        lambda ids: np.repeat(ids, 2)[::2],
        lambda ids: pa.array(ids, pa.uint16()),
        lambda ids: pa.chunked_array([ids[:1], ids[1:]]),
        lambda ids: pa.array([ids])[0],
        lambda ids: [-100, *ids, -100],
        lambda ids: pytest.importorskip("torch").tensor(ids),
    ],
)
def test_ids_come_in_any_sequence(form):
    tokenizer = ss.Tokenizer(write_json())
    assert tokenizer.decode(form(tokenizer.encode("the 世界"))) == "the 世界"
    assert tokenizer.decode([]) == ""


@pytest.mark.parametrize(
    ("ids", "error", "message"),
    [
        ([1, 10**6], ss.RangeError, "id 1000000"),
        ([-1], ss.RangeError, "id -1"),
        ([2**32 + 5], ss.RangeError, "id 4294967301"),
        ([2**70], ss.RangeError, str(2**70)),
        ([[1], [2]], ss.UsageError, "one sequence"),
        ([[1], [2, 3]], ss.UsageError, "one sequence"),
        ([1.5], ss.UsageError, "integers"),
        ("text", ss.UsageError, "integers"),
        (None, ss.UsageError, "integers"),
        (pa.array([1, None]), ss.DataError, "null"),
    ],
)
def test_what_is_no_sequence_of_ids_is_refused(ids, error, message):
    models = [write_json(), write_sentencepiece(), tiktoken_encoding(write_ranks(), "r50k_base")]
    for tokenizer in (*map(ss.Tokenizer, models), ss.Tokenizer("t.tiktoken", pattern="gpt2")):
        with pytest.raises(error, match=message):
            tokenizer.decode(ids)


@pytest.mark.parametrize(
    ("decoder", "message"),
    [
        ({"type": "Novel"}, "decoder Novel"),
        ({"type": "Strip"}, "decoder is damaged"),
        (decoders(*[{"type": "Fuse"}] * 257), "more than 256 decoders"),
        (replace("a", "a" * 65), "more than 64 bytes"),
        (decoders(*[replace("a", "aa")] * 64), "64 times as long"),
    ],
)
def test_a_decoder_that_is_refused_still_lets_the_file_encode(decoder, message):
    tokenizer = ss.Tokenizer(write_json(by_bytes=False, decoder=decoder))
    ids = tokenizer.encode("a")
    with pytest.raises(ss.DataError, match=message):
        tokenizer.decode(ids)


def test_threads_and_pickles_decode_and_the_file_is_not_read_again():
    tokenizer = ss.Tokenizer(write_json())
    again = pickle.loads(pickle.dumps(tokenizer))
    write("t.json", json.dumps({}))
    texts = random_texts(100)
    lists = tokenizer.encode_batch(texts).to_pylist()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tokenizer.decode, lists)) == list(map(again.decode, lists)) == texts


def test_objects_decode_as_their_files_do():
    description = tokenizers.Tokenizer.from_file(write_json(added_tokens=ADDED[:1]))
    for model in (
        description,
        description.compile(),
        tiktoken_encoding(write_ranks(), "r50k_base"),
    ):
        tokenizer = ss.Tokenizer(model, eos_token=END)
        ids = [-100, *tokenizer.encode("a 世界", eos=True)]
        assert tokenizer.decode(ids) == "a 世界" + END
        assert tokenizer.decode(ids, skip_special_tokens=True) == "a 世界"

    class Bytes:
        def encode(self, text):
            return list(text.encode())

    with pytest.raises(ss.UsageError, match="Bytes has no decode method"):
        ss.Tokenizer(Bytes()).decode([1])
