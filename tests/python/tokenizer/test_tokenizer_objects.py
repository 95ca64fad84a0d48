"""Other libraries' tokenizer objects give the ids that their files do."""

import json
import subprocess
import sys

import pytest
import sentencepiece
import shardsmith as ss
import tokenizers
from support import HELPERS
from tokenizers_for_tests import (
    added,
    reference_ids,
    tiktoken_encoding,
    transformers_environment,
    write_json,
    write_ranks,
    write_sentencepiece,
)

END = "<|endoftext|>"
TEXTS = ["the token " * 20, "a", "", END, f"a{END}b <extra> c"]


def write_with_added_tokens():
    return write_json(added_tokens=[added(END, special=True), added("<extra>")])


@pytest.mark.parametrize("parse", [False, True])
def test_a_tokenizers_object_neither_cuts_nor_pads(parse):
    model = tokenizers.Tokenizer.from_file(write_with_added_tokens())
    model.truncation = tokenizers.Truncation(max_length=8)
    model.padding = tokenizers.Padding(length=8)
    for form in (model, model.compile()):
        ids = ss.Tokenizer(form, parse_special=parse).encode_batch(TEXTS).to_pylist()
        assert ids == reference_ids("t.json", TEXTS, None, parse)
    assert {len(model.compile().encode(text).ids) for text in TEXTS} == {8}


def test_objects_of_transformers_and_of_older_tokenizers_give_the_ids_of_their_files():
    write_with_added_tokens()
    script = HELPERS / "transformers_checks.py"
    subprocess.run([sys.executable, script], env=transformers_environment(), check=True)


def test_parse_special_is_followed_and_recorded_or_else_refused():
    encoding = tiktoken_encoding(write_ranks(), "cl100k_base")
    options = {"split": "train", "quiet": True}
    ss.pack_text([{"text": END}], "out", encoding, parse_special=True, **options)
    assert ss.open("out")["tokens"] == [[encoding.eot_token]]
    with pytest.raises(ss.Error, match="parse.special"):
        ss.pack_text([{"text": "a"}], "out", encoding, append=True, **options)

    class Bytes:
        def encode(self, text):
            return list(text.encode())

    with pytest.raises(ss.UsageError, match="Bytes has no known way"):
        ss.Tokenizer(Bytes(), parse_special=True)


def unigram_json(pieces, **parts):
    model = {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in pieces]}
    return json.dumps({"version": "1.0", "added_tokens": [], "model": model} | parts)


def test_a_special_token_that_the_model_itself_makes_is_warned_of():
    model = tokenizers.Tokenizer.from_str(unigram_json(["<unk>", "</s>", "a"]))
    model.add_special_tokens(["</s>"])
    with pytest.warns(UserWarning, match="'</s>' gives that special token"):
        assert ss.Tokenizer(model).encode("a</s>") == [2, 1]


def test_bos_and_eos_may_be_named_for_any_object():
    description = tokenizers.Tokenizer.from_file(write_with_added_tokens())
    encoding = tiktoken_encoding(write_ranks(), "cl100k_base")
    processor = sentencepiece.SentencePieceProcessor(write_sentencepiece(model_type="char"))

    class Words:
        def encode(self, text):
            return [len(word) for word in text.split()]

    extra = description.compile().token_to_id("<extra>")
    for model, token, id in [
        (description, "<extra>", extra),
        (description.compile(), "<extra>", extra),
        (encoding, "<|fim_prefix|>", 100258),
        (processor, "<unk>", 0),
        (Words(), "[CLS]", 5),
    ]:
        ids = ss.Tokenizer(model).encode("a")
        options = {"bos": True, "eos": True, "bos_token": token, "eos_token": token}
        ss.pack_text([{"text": "a"}], "out", model, split="train", overwrite=True, **options)
        assert ss.open("out")["tokens"] == [[id, *ids, id]]
        with pytest.raises(ss.UsageError, match="no token 'no such'"):
            ss.Tokenizer(model, bos_token="no such")
