"""Tokenizer objects of transformers, and of the tokenizers 0.x that it needs.

test_tokenizer_objects.py runs this in a process that finds those first, in a folder with t.json.
"""

import pickle

import shardsmith as ss
import tokenizers
import transformers
from tokenizers.implementations import BaseTokenizer

END = "<|endoftext|>"
TEXTS = ["the token " * 20, "a", "", END, f"a{END}b <extra> c"]


def ids_of(model, **options):
    return ss.Tokenizer(model, **options).encode_batch(TEXTS).to_pylist()


class Unchanged:
    def normalize(self, text):
        pass


def check_fast():
    for wrap in ("bare", "custom", "implementation", "transformers"):
        model = backend = tokenizers.Tokenizer.from_file("t.json")
        if wrap == "custom":
            backend.normalizer = tokenizers.normalizers.Normalizer.custom(Unchanged())
        elif wrap == "implementation":
            model = BaseTokenizer(backend)
        elif wrap == "transformers":
            model = transformers.PreTrainedTokenizerFast(
                tokenizer_file="t.json", eos_token=END, model_max_length=8
            )
            backend = model.backend_tokenizer
        backend.enable_truncation(8)
        backend.enable_padding(length=8, direction="left")
        before = (backend.truncation, backend.padding, backend.encode_special_tokens)
        for parse in (False, True):
            assert ids_of(model, parse_special=parse) == ids_of("t.json", parse_special=parse), wrap
            assert (backend.truncation, backend.padding, backend.encode_special_tokens) == before
    assert model.eos_token_id in model.encode(TEXTS[-1])
    assert pickle.loads(pickle.dumps(ss.Tokenizer(model))).encode(END) == ids_of("t.json")[3]


def check_slow():
    model = transformers.ByT5Tokenizer(model_max_length=8)
    model.add_tokens(["<extra>"])
    extra = model.convert_tokens_to_ids("<extra>")

    def spelled(text):
        return [byte + 3 for byte in text.encode()]

    tokenizer = ss.Tokenizer(model)
    for text in ("</s>", "a</s>b<pad><extra_id_0>", "long " * 9, ""):
        assert tokenizer.encode(text) == spelled(text)
        assert tokenizer.encode(f"{text}<extra>z") == [*spelled(text), extra, *spelled("z")]
    parsed = [*spelled("a"), model.eos_token_id, *spelled("b")]
    assert ss.Tokenizer(model, parse_special=True).encode("a</s>b") == parsed
    assert model.encode("a</s>b", add_special_tokens=False) == parsed


if __name__ == "__main__":
    check_fast()
    check_slow()
