"""Files that give the same ids are the same tokenizer, and files that give other ids are not."""

import json
import pickle
import random
import shutil
from pathlib import Path

import pytest
import sentencepiece
import shardsmith as ss
import tokenizers
from sentencepiece import sentencepiece_model_pb2
from support import FROZEN, files, manifest, run, write
from tokenizers_for_tests import (
    MARK,
    PATTERNS,
    added,
    bert_normalizer,
    byte_level,
    hub_folder,
    metaspace,
    random_texts,
    replace,
    sequence,
    split,
    stage,
    tiktoken_encoding,
    write_json,
    write_ranks,
    write_sentencepiece,
    write_unigram,
    write_wordpiece,
)

END = "<|endoftext|>"
METASPACE = metaspace()


def pack(folder, tokenizer, text="one two", **options):
    ss.pack_text([{"text": text}], folder, tokenizer, split="train", quiet=True, **options)
    return ss.open(folder)


def read(path):
    return json.loads(Path(path).read_text())


def signature(file):
    return ss.Tokenizer(write("other.json", json.dumps(file))).signature


def ids_of(path):
    both = (ss.Tokenizer(path, parse_special=parse) for parse in (False, True))
    return [tokenizer.encode_batch(random_texts(60)).to_pylist() for tokenizer in both]


def byte_bpe():
    return read(write_json(added_tokens=[added(END, special=True), added("[INST]")]))


def marked_bpe():
    return read(write_json(by_bytes=False, pre_tokenizer=METASPACE, added_tokens=[added("<s>")]))


def word_piece():
    parts = {"normalizer": bert_normalizer(), "pre_tokenizer": stage("BertPreTokenizer")}
    return read(write_wordpiece(added_tokens=[added("<s>", special=True)], **parts))


def unigram():
    parts = {"normalizer": stage("NFC"), "pre_tokenizer": METASPACE}
    return read(write_unigram(added_tokens=[added("<s>", special=True)], **parts))


KINDS = [byte_bpe, marked_bpe, word_piece, unigram]


def backwards(value):
    if isinstance(value, dict):
        return {key: backwards(value[key]) for key in reversed(value)}
    return [*map(backwards, value)] if isinstance(value, list) else value


@pytest.mark.parametrize("make", KINDS)
def test_a_tokenizer_json_is_the_same_however_it_is_saved(make):
    file = make()
    text = json.dumps(file)
    library = tokenizers.Tokenizer.from_str(text)
    library.truncation = tokenizers.Truncation(max_length=8)
    library.padding = tokenizers.Padding(length=8)
    copies = [
        json.dumps(backwards(file), indent=1, ensure_ascii=False).replace("\n", "\r\n"),
        text.encode("utf-16"),
        json.dumps(file | {"pre_tokenizer": sequence(sequence(file["pre_tokenizer"]))}),
        json.dumps(file | {"decoder": {"type": "Fuse"}, "post_processor": byte_level()}),
        library.to_str(),
    ]
    if "merges" in file["model"]:
        model = file["model"] | {"merges": [" ".join(pair) for pair in file["model"]["merges"]]}
        model |= {"dropout": None, "continuing_subword_prefix": "", "ignore_merges": False}
        copies.append(json.dumps(file | {"model": model}))
    first = ss.Tokenizer(write("first.json", text))
    expected = ids_of("first.json")
    for number, contents in enumerate(copies):
        again = ss.Tokenizer(write("again.json", contents))
        assert (again.signature, ids_of("again.json")) == (first.signature, expected), number
        assert again.hash != first.hash
    assert ss.Tokenizer(library).signature == first.signature


@pytest.mark.parametrize(
    "steps",
    [
        [byte_level(add_prefix_space=True)],
        [byte_level(use_regex=False)],
        [{"type": "Digits", "individual_digits": True}, byte_level()],
        [split(PATTERNS["llama3"]), byte_level(use_regex=False)],
        [split(PATTERNS["tekken"]), byte_level(use_regex=False)],
        [METASPACE | {"prepend_scheme": "first", "split": False}],
        [METASPACE | {"prepend_scheme": "never"}],
        [{"type": "WhitespaceSplit"}, METASPACE],
        [{"type": "Punctuation"}, {"type": "Digits", "individual_digits": False}, byte_level()],
        [],
    ],
)
def test_steps_that_tokenizers_rewrites_when_it_saves_are_the_same(steps):
    marks = [{"type": "Prepend", "prepend": MARK}, replace(" ", MARK)]
    parts = {"pre_tokenizer": sequence(*steps)}
    parts = parts if steps else {"normalizer": {"type": "Sequence", "normalizers": marks}}
    write_json(by_bytes="ByteLevel" in str(steps), **parts)
    tokenizers.Tokenizer.from_file("t.json").save("again.json")
    assert ss.Tokenizer("again.json").signature == ss.Tokenizer("t.json").signature


def places_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


def changed_files(file, rng):
    """Each has one change: to each setting in turn, and to some tokens, scores and merges."""
    bulk = {key: file["model"].pop(key) for key in ("vocab", "merges") if key in file["model"]}
    settings = list(places_in(file))
    file["model"] |= bulk
    for holder, key in settings + [
        p for b in bulk.values() for p in rng.sample([*places_in(b)], 8)
    ]:
        value = holder[key]
        if value is None or isinstance(value, bool):
            others = [True, False]
        elif isinstance(value, str):
            others = [value + "e", "never", "e"]
        else:
            others = [None, value[::-1]] if isinstance(value, list) else [None]
            others += [value + 1, 2] if isinstance(value, int | float) else []
        for holder[key] in others:
            yield file
        holder[key] = value


@pytest.mark.parametrize("make", KINDS)
def test_a_change_that_gives_other_ids_gives_another_signature(make):
    file = make()
    first, expected = signature(file), ids_of("other.json")
    differing = 0
    for changed in changed_files(file, random.Random(0)):
        try:
            is_same = signature(changed) == first
        except ss.DataError:
            continue
        differing += not is_same
        assert not is_same or ids_of("other.json") == expected, f"{changed!a:.600}"
    assert differing > 10


def test_the_order_of_merges_and_of_steps_counts():
    file = byte_bpe()
    merges = file["model"]["merges"]
    swapped = file | {"model": file["model"] | {"merges": [merges[1], merges[0], *merges[2:]]}}
    steps = [{"type": "Digits", "individual_digits": False}, split(PATTERNS["llama3"])]
    last = byte_level(use_regex=False)
    orders = [file | {"pre_tokenizer": sequence(*order, last)} for order in (steps, steps[::-1])]
    assert len(set(map(signature, [file, swapped, *orders]))) == 4


@pytest.mark.parametrize(
    ("other", "overlaps"),
    [("[x]", False), ("a>b", True), ("b<", True), ("a", True), ("<a>>", True)],
)
def test_which_added_token_is_looked_for_first_counts_only_if_they_overlap(other, overlaps):
    file = byte_bpe()
    either = (
        file | {"added_tokens": [added("<a>", normalized=flag), added(other, normalized=not flag)]}
        for flag in (False, True)
    )
    assert len(set(map(signature, either))) == 1 + overlaps


def test_a_sentencepiece_model_is_known_by_its_pieces_and_rules():
    contents = Path(write_sentencepiece()).read_bytes()

    def signature_with(change):
        model = sentencepiece_model_pb2.ModelProto.FromString(contents)
        change(model)
        return ss.Tokenizer(write("other.model", model.SerializeToString())).signature

    first = ss.Tokenizer("t.model").signature
    assert signature_with(lambda m: m.trainer_spec.input.append("/corpus.txt")) == first
    assert signature_with(lambda m: setattr(m.normalizer_spec, "name", "mine")) == first
    changes = [
        lambda m: setattr(m.pieces[9], "score", -30),
        lambda m: setattr(m.pieces[9], "piece", "zzz"),
        lambda m: setattr(m.pieces[9], "type", m.pieces[9].USER_DEFINED),
        lambda m: setattr(m.trainer_spec, "model_type", m.trainer_spec.BPE),
        lambda m: setattr(m.trainer_spec, "treat_whitespace_as_suffix", True),
        lambda m: setattr(m.normalizer_spec, "add_dummy_prefix", False),
        lambda m: setattr(m.normalizer_spec, "remove_extra_whitespaces", False),
        lambda m: setattr(m.normalizer_spec, "escape_whitespaces", False),
        lambda m: m.normalizer_spec.ClearField("precompiled_charsmap"),
    ]
    assert len({first, *map(signature_with, changes)}) == 1 + len(changes)


def test_a_rank_file_is_known_by_its_ranks_and_pattern():
    lines = Path(write_ranks()).read_text().splitlines()
    first = ss.Tokenizer("t.tiktoken", pattern="gpt2").signature
    assert ss.Tokenizer(write("b", "\r\n".join(lines[::-1])), pattern="r50k").signature == first
    assert ss.Tokenizer(tiktoken_encoding("t.tiktoken", "r50k_base")).signature == first
    assert ss.Tokenizer(write("b", "\n".join(lines[:-1])), pattern="gpt2").signature != first
    assert ss.Tokenizer("t.tiktoken", pattern="llama3").signature != first


def test_openais_ranks_need_no_pattern_in_any_order(public_data):
    path = public_data / "text/models/cl100k_base.tiktoken"
    again = write("again", "\r\n".join(path.read_text().splitlines()[::-1]))
    assert ss.Tokenizer(again).signature == ss.Tokenizer(path).signature


@pytest.mark.parametrize(
    "repository", ["google-bert/bert-base-uncased", "google-t5/t5-small", "FacebookAI/roberta-base"]
)
def test_a_model_of_the_hub_is_the_same_as_a_folder_a_file_and_an_object(repository):
    folder = hub_folder(repository)
    library = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    library.save("again.json")
    forms = [folder, folder / "tokenizer.json", "again.json", library]
    assert len({ss.Tokenizer(form).signature for form in forms}) == 1


def test_signatures_are_those_that_datasets_have_recorded():
    model = FROZEN / "version-1-text/model"
    found = [signature(make()) for make in KINDS]
    found.append(ss.Tokenizer(write_ranks(), pattern="llama3").signature)
    found.append(ss.Tokenizer(model / "spiece.model").signature)
    write("folder/spiece.model", (model / "spiece.model").read_bytes())
    write("folder/added_tokens.json", '{"<new>": 16}')
    found.append(ss.Tokenizer("folder").signature)
    assert (
        " ".join(text[:8] for text in found)
        == "f22f5c80 c6662a73 68eab633 f898442a de7002a8 6cb2642a 094e5b1b"
    )


def test_datasets_of_the_same_tokenizer_go_together_in_every_way():
    again = write("again.json", json.dumps(byte_bpe(), indent=2))
    parts = [
        pack("a", "t.json"),
        pack("b", again),
        pack("c", tokenizers.Tokenizer.from_file("t.json")),
    ]
    ss.pack_table(["a", "b", "c"], "all", quiet=True)
    for rows in (ss.concat(parts), ss.mix(parts), ss.open(["a", "b", "c"]), ss.open("all")):
        assert rows["tokens"] == parts[0]["tokens"] * 3
        assert (
            ss.Tokenizer(again).signature.encode() in rows.schema.field("tokens").metadata.values()
        )
    assert run("show", "c", "--decode", again).stderr == ""


def test_an_append_with_another_copy_changes_no_shard_or_option():
    again = write("again.json", json.dumps(byte_bpe(), indent=2))
    pack("out", "t.json", eos=True)
    before, recorded = files()["train/00000.parquet"], manifest()
    for name, copied in enumerate([again, tokenizers.Tokenizer.from_file("t.json")]):
        rows = pack("out", copied, append=True, input_name=str(name), eos=True)
    assert rows["tokens"] == [ss.Tokenizer("t.json").encode("one two", eos=True)] * 3
    assert files()["train/00000.parquet"] == before
    assert all(manifest()[key] == recorded[key] for key in ("tokenizer", "options"))


@pytest.mark.parametrize("as_object", [False, True])
def test_datasets_of_other_tokenizers_stay_apart(as_object):
    def tokenizer(token):
        path = write_json(added_tokens=[added(token)])
        return tokenizers.Tokenizer.from_file(path) if as_object else path

    parts = [pack(name, tokenizer(f"<{name}>")) for name in "ab"]
    with pytest.raises(ss.Error, match="ids do not mean the same"):
        ss.mix(parts)
    with pytest.raises(ss.ConflictError, match="--tokenizer.*ids do not mean the same"):
        pack("a", tokenizer("<b>"), append=True, input_name="more")
    assert len(pack("a", tokenizer("<b>"), overwrite=True)) == 1


def test_a_pickle_notices_new_tokens_beside_the_same_file():
    Path("model").mkdir()
    write_sentencepiece("model/tokenizer.model")
    pickled = pickle.dumps(ss.Tokenizer("model"))
    write("model/added_tokens.json", '{"<new>": 9000}')
    with pytest.raises(ss.DataError, match="changed"):
        pickle.loads(pickled)


@pytest.fixture
def released():
    """A dataset without a signature, which the folder's spiece.model made."""
    shutil.copytree(FROZEN / "version-1-text", ".", dirs_exist_ok=True)
    assert "signature" not in manifest("dataset")["tokenizer"]
    return ss.open("dataset")


@pytest.mark.parametrize("tokenizer", ["model", "model/spiece.model"])
def test_a_dataset_that_has_only_a_hash_still_appends_and_mixes(released, tokenizer):
    new = pack("new", tokenizer, eos=True)
    assert len(ss.mix([released, new])) == len(ss.concat([new, released])) == 3
    before = files("dataset")["train/00000.parquet"]
    # The two files of the folder differ on this text. The dataset goes on as it began.
    rows = pack("dataset", tokenizer, "one  two ", append=True, input_name="more", eos=True)
    reference = sentencepiece.SentencePieceProcessor("model/spiece.model")
    assert rows["tokens"] == reference.encode(rows["text"], add_eos=True)
    assert (len(rows), files("dataset")["train/00000.parquet"]) == (3, before)
    assert run("show", "dataset", "--decode", tokenizer).stderr == ""


def test_a_dataset_that_has_only_a_hash_knows_no_other_file(released):
    with pytest.raises(ss.Error, match="known only by a hash"):
        ss.mix([released, pack("new", write_sentencepiece())])
    with pytest.raises(ss.ConflictError, match="known only by a hash"):
        pack("dataset", "t.model", append=True, input_name="more", eos=True)
