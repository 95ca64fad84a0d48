"""The tokens that a model's folder adds to its tokenizer's file."""

import json
from pathlib import Path

import pytest
import sentencepiece
import shardsmith as ss
from support import write
from tokenizers_for_tests import (
    MARK,
    added,
    hub_folder,
    random_texts,
    reference_ids,
    write_json,
    write_ranks,
    write_sentencepiece,
)


@pytest.fixture(autouse=True)
def _folder(_work_in_a_new_folder):
    Path("model").mkdir()


def save(name, contents):
    write(f"model/{name}.json", json.dumps(contents))


def pieces(name="spiece.model", **options):
    return sentencepiece.SentencePieceProcessor(write_sentencepiece(f"model/{name}", **options))


def unigram_file(processor, **parts):
    vocab = [[processor.id_to_piece(i), processor.get_score(i)] for i in range(len(processor))]
    marks = {"type": "Metaspace", "replacement": MARK, "prepend_scheme": "always", "split": True}
    model = {"type": "Unigram", "unk_id": 0, "vocab": vocab}
    return {"version": "1.0", "pre_tokenizer": marks, "model": model, **parts}


def in_config(size):
    tokens = {size: added("<tool>", special=True), size + 1: added("<word>")}
    save("tokenizer_config", {"added_tokens_decoder": tokens, "eos_token": "<tool>"})


def in_older_files(size):
    save("added_tokens", {"<word>": size + 1, "<tool>": size})
    save("special_tokens_map", {"eos_token": {"content": "<tool>"}})


@pytest.mark.parametrize("add", [in_config, in_older_files])
@pytest.mark.parametrize("kind", ["tokenizer.json", "spiece.model", "tokenizer.model", "ranks"])
def test_added_tokens_count_in_each_file_beside_each_kind_of_model(kind, add):
    pattern = "llama3" if kind == "ranks" else None
    make = {"tokenizer.json": write_json, "ranks": write_ranks}.get(kind, write_sentencepiece)
    path = make("model/" + kind.replace("ranks", "tokenizer.model"))
    bare = ss.Tokenizer(path, pattern=pattern)
    size, (a, b) = bare.vocab_size, map(bare.encode, "ax")
    add(size)
    parsing = ss.Tokenizer("model", pattern=pattern, parse_special=True)
    assert parsing.encode("a<tool>x<word>") == [*a, size, *b, size + 1]
    assert parsing.decode([*a, size, *b, size + 1]) == "a<tool>x<word>"
    assert parsing.decode([size, size + 1], skip_special_tokens=True) == "<word>"
    plain = ss.Tokenizer("model", pattern=pattern)
    assert plain.encode("a<tool>x<word>", eos=True) == [*bare.encode("a<tool>x"), size + 1, size]
    assert (plain.vocab_size, plain.signature) == (size + 2, parsing.signature)
    assert plain.signature != bare.signature == ss.Tokenizer(path, pattern=pattern).signature


def test_a_folder_that_only_names_the_models_own_tokens_is_the_same_tokenizer():
    pieces("tokenizer.model")
    own = {i: added(text, special=True) for i, text in enumerate(["<unk>", "<s>", "</s>"])}
    save("tokenizer_config", {"added_tokens_decoder": own, "pad_token": "</s>", "bos_token": None})
    tokenizer = ss.Tokenizer("model")
    assert tokenizer.signature == ss.Tokenizer("model/tokenizer.model").signature
    assert tokenizer.pad_id == 2


def test_a_tokenizer_json_comes_before_the_model_that_it_was_made_from():
    save("tokenizer", unigram_file(pieces(), added_tokens=[added("<extra_id_1>", special=True)]))
    ids = ss.Tokenizer("model", parse_special=True).encode_batch(random_texts(100)).to_pylist()
    assert ids == reference_ids("model/tokenizer.json", random_texts(100), parse_special=True)


def test_a_model_file_stands_in_for_a_refused_tokenizer_json_only_if_their_ids_agree():
    processor = pieces()
    sentinel = added("<extra_id_0>", special=True, id=len(processor))
    file = unigram_file(processor, added_tokens=[sentinel], pre_tokenizer={"type": "Novel"})
    save("tokenizer", file)
    ids = ss.Tokenizer("model", parse_special=True).encode("The token<extra_id_0>")
    assert ids == [*processor.encode("The token"), len(processor)]
    moved = file["model"] | {"vocab": [["<pad>", 0.0], *file["model"]["vocab"]]}
    lowering = {"type": "Sequence", "normalizers": [{"type": "Lowercase"}]}
    for change in ({"model": moved}, {"normalizer": lowering}):
        save("tokenizer", file | change)
        with pytest.raises(ss.DataError, match="tokenizer.json: .*any object"):
            ss.Tokenizer("model")


def test_the_sentinels_of_t5_need_no_tokenizer_json():
    folder = hub_folder("google-t5/t5-small")
    write("model/spiece.model", (folder / "spiece.model").read_bytes())
    save("tokenizer_config", {"tokenizer_class": "T5Tokenizer"})
    texts = ["The <extra_id_0> walks in <extra_id_99> park</s>"]
    expected = reference_ids(folder / "tokenizer.json", texts, parse_special=True)
    for model in ("model", folder):
        assert ss.Tokenizer(model, parse_special=True).encode_batch(texts).to_pylist() == expected


def test_a_single_word_token_is_refused_only_if_it_would_be_looked_for():
    processor = pieces()
    token = added("<extra_id_0>", special=True, single_word=True)
    save("tokenizer_config", {"added_tokens_decoder": {len(processor): token}})
    assert ss.Tokenizer("model").encode("a<extra_id_0>") == processor.encode("a<extra_id_0>")
    with pytest.raises(ss.DataError, match="single_word"):
        ss.Tokenizer("model", parse_special=True)


@pytest.mark.parametrize("legacy", [True, False])
def test_text_after_a_token_gets_a_space_only_in_the_legacy_way(legacy):
    processor = pieces("tokenizer.model", model_type="bpe")
    save("tokenizer_config", {"legacy": legacy})
    tokenizer = ss.Tokenizer("model", parse_special=True)
    ids = tokenizer.encode("the</s>the")
    spelled = "".join(processor.id_to_piece(ids))
    assert spelled == f"{MARK}the</s>{MARK * legacy}the"
    assert tokenizer.decode(ids, skip_special_tokens=False) == "the</s>the"
    assert (tokenizer.signature == ss.Tokenizer("model/tokenizer.model").signature) == legacy


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("added_tokens", "{", "added_tokens.json beside it is not JSON"),
        ("added_tokens", '{"<a>": "b"}', "added tokens of its folder are damaged"),
        ("added_tokens", '{"</s>": 7}', "gives '</s>' the id 7, but the file gives it 2"),
        ("special_tokens_map", "[]", "special_tokens_map.json beside it is not JSON, or no object"),
        ("tokenizer_config", '{"added_tokens_decoder": {"x": "a"}}', "the id 'x'"),
        ("tokenizer_config", '{"extra_ids": 100001}', "more than 100,000 extra_ids"),
        ("tokenizer_config", "[" * 1000, "nested"),
    ],
)
def test_damaged_lists_are_refused(name, contents, message):
    pieces()
    write(f"model/{name}.json", contents)
    with pytest.raises(ss.DataError, match=message):
        ss.Tokenizer("model")


def test_a_list_past_the_limit_is_not_read():
    pieces()
    with open("model/added_tokens.json", "wb") as file:
        file.truncate((256 << 20) + 1)
    with pytest.raises(ss.DataError, match="256 MiB"):
        ss.Tokenizer("model")
