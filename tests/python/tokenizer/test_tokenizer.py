"""ss.Tokenizer's interface, and the files that it refuses."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pytest
import sentencepiece
import shardsmith as ss
import tokenizers
from sentencepiece import sentencepiece_model_pb2
from support import exit_code_of_fork, write
from tokenizers_for_tests import (
    added,
    byte_level,
    random_texts,
    reference_ids,
    sequence,
    split,
    tiktoken_encoding,
    write_json,
    write_ranks,
    write_sentencepiece,
)

TEXTS = ["the token", "", "a\0b", "你好 <|endoftext|>"]


@pytest.mark.parametrize(
    "form", [list, iter, pa.array, lambda t: pa.chunked_array([t[:1], t[1:]], pa.large_string())]
)
def test_a_batch_is_a_list_array_of_what_encode_gives(form):
    tokenizer = ss.Tokenizer(write_sentencepiece())
    batch = tokenizer.encode_batch(form(TEXTS))
    assert batch.type == pa.list_(pa.uint16())
    assert batch.to_pylist() == [*map(tokenizer.encode, TEXTS)] == reference_ids("t.model", TEXTS)
    assert tokenizer.encode_batch([]).equals(batch[:0])


def test_bos_and_eos_are_the_models_own_unless_others_are_named():
    reference = sentencepiece.SentencePieceProcessor(write_sentencepiece())
    tokenizer = ss.Tokenizer("t.model")
    for text in TEXTS:
        expected = reference.encode(text, add_bos=True, add_eos=True)
        assert tokenizer.encode(text, bos=True, eos=True) == expected
    assert (tokenizer.vocab_size, tokenizer.pad_id) == (reference.vocab_size(), None)
    assert ss.Tokenizer("t.model", eos_token="<s>").encode("", eos=True) == [reference.bos_id()]
    with pytest.raises(ss.UsageError, match="no token 'nothing'"):
        ss.Tokenizer("t.model", eos_token="nothing")
    with pytest.raises(ss.UsageError, match="no EOS token"):
        ss.Tokenizer(write_json()).encode("a", eos=True)


def test_the_roles_of_a_tokenizer_json_come_from_its_config_or_else_from_usual_names():
    Path("model").mkdir()
    specials = [added(name, special=True) for name in ("<|endoftext|>", "<|im_end|>")]
    write_json("model/tokenizer.json", added_tokens=specials)
    end, turn = reference_ids("model/tokenizer.json", ["<|endoftext|><|im_end|>"], None, True)[0]
    assert (ss.Tokenizer("model").eos_id, ss.Tokenizer("model").vocab_size) == (end, turn + 1)
    write("model/tokenizer_config.json", '{"eos_token": {"content": "<|im_end|>"}}')
    assert ss.Tokenizer("model").eos_id == turn


def test_control_pieces_are_parsed_on_request():
    a, b = reference_ids(write_sentencepiece(), ["a", "b"])
    assert ss.Tokenizer("t.model", parse_special=True).encode("a</s>b") == [*a, 2, *b]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\ud800", "lone surrogate"), (b"a\xff", "not UTF-8"), (None, "NoneType"), (5, "int")],
)
def test_what_is_not_text_is_refused(text, message):
    tokenizer = ss.Tokenizer(write_sentencepiece())
    for call in (lambda: tokenizer.encode(text), lambda: tokenizer.encode_batch(["a", text])):
        with pytest.raises(ss.Error, match=message):
            call()


@pytest.mark.parametrize(
    ("parts", "feature"),
    [
        ({"normalizer": {"type": "ByteLevel"}}, "normalizer ByteLevel"),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, "pre-tokenizer UnicodeScripts"),
        ({"pre_tokenizer": sequence(split(r"(a)\1"), byte_level())}, r"pattern \(a\)"),
        ({"pre_tokenizer": sequence(byte_level(), {"type": "Digits"})}, "Digits after ByteLevel"),
        ({"model": {"type": "WordPiece"}}, "ByteLevel with the model WordPiece"),
        ({"model": {"type": "WordLevel"}}, "WordLevel"),
        ({"model": {"dropout": 0.1}}, "dropout"),
        ({"added_tokens": [added("x", single_word=True)]}, "single_word"),
        ({"version": "3.0"}, "version 3.0"),
    ],
)
def test_a_feature_that_we_lack_is_refused_by_name(parts, feature):
    with pytest.raises(ss.DataError, match=f"t.json: it uses .*{feature}"):
        ss.Tokenizer(write_json(**parts))


def test_sentencepiece_features_that_we_lack_are_left_to_its_processor():
    with pytest.raises(ss.DataError, match="model type 'char'"):
        ss.Tokenizer(write_sentencepiece(model_type="char"))
    contents = Path(write_sentencepiece(model_type="bpe")).read_bytes()
    model = sentencepiece_model_pb2.ModelProto.FromString(contents)
    model.pieces[10].type = model.pieces[10].UNUSED
    with pytest.raises(ss.DataError, match="unused pieces"):
        ss.Tokenizer(write("t.model", model.SerializeToString()))
    processor = sentencepiece.SentencePieceProcessor("t.model")
    assert ss.Tokenizer(processor).encode_batch(TEXTS).to_pylist() == processor.encode(TEXTS)


def test_a_rank_file_that_is_not_known_needs_its_pattern():
    with pytest.raises(ss.UsageError, match="'cl100k_base'.*--pattern"):
        ss.Tokenizer(write_ranks())
    with pytest.raises(ss.UsageError, match="for tiktoken rank files"):
        ss.Tokenizer(write_json(), pattern="gpt2")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.encode("utf-16"),
        lambda text: "\r\n" + text.replace("\n", "\r\n") + "\r\n",
    ],
)
def test_files_that_an_editor_saved_give_the_same_ids(resave):
    for path, pattern in ((write_json(), None), (write_ranks(), "llama3")):
        saved = ss.Tokenizer(write("saved", resave(Path(path).read_text())), pattern=pattern)
        assert saved.encode_batch(TEXTS).to_pylist() == reference_ids(path, TEXTS, pattern)


@pytest.mark.parametrize("make", [write_sentencepiece, write_json, write_ranks])
def test_damaged_files_are_refused_or_work(make):
    contents = Path(make()).read_bytes()
    pattern = "gpt2" if make is write_ranks else None
    rng = random.Random(0)
    for length in [0, 1, 5, *rng.sample(range(len(contents) - 4), 30 * (pattern is None))]:
        with pytest.raises(ss.Error, match="cut"):
            ss.Tokenizer(write("cut", contents[:length]), pattern=pattern)
    for _ in range(60):
        flipped = bytearray(contents)
        for _ in range(rng.choice([1, 100])):
            flipped[rng.randrange(len(flipped))] = rng.randrange(256)
        with suppress(ss.DataError, ss.UsageError):
            tokenizer = ss.Tokenizer(write("flipped", bytes(flipped)), pattern=pattern)
            assert len(tokenizer.encode_batch(random_texts(50))) == len(random_texts(50))


def test_objects_of_other_libraries_add_nothing_and_parse_no_special_token():
    specials = [added("<|endoftext|>", special=True)]
    compiled = tokenizers.Tokenizer.from_file(write_json(added_tokens=specials)).compile()
    encoding = tiktoken_encoding(write_ranks(), "cl100k_base")
    for model, path in ((compiled, "t.json"), (encoding, "t.tiktoken")):
        ids = ss.Tokenizer(model).encode_batch(TEXTS).to_pylist()
        assert ids == reference_ids(path, TEXTS, "cl100k_base")
    assert ss.Tokenizer(encoding).eos_id == encoding.eot_token


def test_a_processor_runs_natively_unless_it_was_set_up_to_change_the_ids():
    plain = sentencepiece.SentencePieceProcessor(write_sentencepiece())
    assert ss.Tokenizer(plain).hash == ss.Tokenizer("t.model").hash
    adding = sentencepiece.SentencePieceProcessor("t.model", add_eos=True)
    assert ss.Tokenizer(adding).encode("the") == adding.encode("the") == [*plain.encode("the"), 2]


def test_threads_forks_and_pickles_give_the_same_ids():
    tokenizer = ss.Tokenizer(write_json())
    texts = random_texts(200)
    expected = reference_ids("t.json", texts)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tokenizer.encode, texts)) == expected

    def check():
        assert tokenizer.encode_batch(texts).to_pylist() == expected

    assert exit_code_of_fork(check) == 0
    pickled = pickle.dumps(tokenizer)
    assert pickle.loads(pickled).encode_batch(texts).to_pylist() == expected
    write_json(normalizer={"type": "NFC"})
    with pytest.raises(ss.DataError, match="changed"):
        pickle.loads(pickled)
