"""`pack text`."""

import gzip
import hashlib
import json
import random
from pathlib import Path

import datasets
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from hypothesis import given
from hypothesis import strategies as st
from support import csv_text, files, jsonl_text, manifest, packed, rejects, run, tar_bytes, write
from tokenizers_for_tests import (
    random_texts,
    reference_ids,
    write_json,
    write_ranks,
    write_sentencepiece,
)

MODEL = "t.model"


@pytest.fixture(autouse=True)
def _model(_work_in_a_new_folder):
    write_sentencepiece(model_type="bpe", byte_fallback=True)


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def pack(inputs, out="out", tokenizer=MODEL, **options):
    return ss.pack_text(inputs, out, tokenizer, no_sync=True, **options)


def rows(folder="out", split=None):
    shards = [shard for shard in manifest(folder)["shards"] if split in (None, shard["split"])]
    return [row for s in shards for row in pq.read_table(Path(folder, s["path"])).to_pylist()]


def texts_of(inputs, **options):
    pack(inputs, split="train", overwrite=True, **options)
    assert [row["tokens"] for row in rows()] == reference_ids(MODEL, [r["text"] for r in rows()])
    return [row["text"] for row in rows()]


def reference_split(digest):
    share = int(digest[:8], 16) / 0xFFFFFFFF
    return "test" if share < 0.001 else "validation" if share < 0.011 else "train"


def test_rows_keep_their_columns_and_gain_tokens_and_the_reference_split():
    texts = random_texts(3000)
    records = [{"id": sha256(str(i)), "text": text, "lang": "en"} for i, text in enumerate(texts)]
    write("in.jsonl", jsonl_text(records))
    summary = run("pack", "text", "in.jsonl", "-o", "out", "--tokenizer", MODEL, "--json").stdout
    for record, ids in zip(records, reference_ids(MODEL, texts), strict=True):
        record.update(tokens=ids, token_count=len(ids), split=reference_split(record["id"]))
    for split in ("train", "validation", "test"):
        expected = [record for record in records if record["split"] == split]
        assert expected == rows(split=split) == list(ss.open("out", split=split))
    assert list(rows()[0]) == ["id", "text", "lang", "tokens", "token_count", "split"]
    assert json.loads(summary)["tokens"] == sum(record["token_count"] for record in records)
    run("verify", "out")


def test_the_manifest_records_the_tokenizer_and_each_shards_tokens():
    pack([{"text": text} for text in random_texts(100)], shard_rows=80, eos=True)
    recorded = manifest()["tokenizer"]
    assert recorded["hash"] == hashlib.sha256(Path(MODEL).read_bytes()).hexdigest()
    assert (recorded["unk_id"], recorded["bos_id"], recorded["eos_id"]) == (0, 1, 2)
    for shard in manifest()["shards"]:
        tokens = pq.read_table(Path("out", shard["path"]))["tokens"].to_pylist()
        assert shard["tokens"] == sum(map(len, tokens))
    assert recorded["hash"] in run("info", "out").stdout


LONG_TEXTS = [text * 3 for text in random_texts(700)]


@pytest.mark.parametrize(
    "read",
    [
        lambda path: pq.read_table(path, page_checksum_verification=True).to_pydict(),
        lambda path: duckdb.read_parquet(path).to_arrow_table().to_pydict(),
        lambda path: pl.read_parquet(path).to_dict(as_series=False),
        lambda path: datasets.load_dataset(str(Path("out").resolve()), cache_dir="c")["train"][:],
        lambda path: ss.open(path)[:],
    ],
    ids=["pyarrow", "duckdb", "polars", "datasets", "shardsmith"],
)
def test_every_reader_gets_the_columns_that_we_encode_ourselves(read):
    notes = [None if i % 3 else text for i, text in enumerate(LONG_TEXTS)]
    pack(pa.table({"text": LONG_TEXTS, "note": notes}), split="train")
    group = pq.read_metadata("out/train/00000.parquet").row_group(0)
    assert [group.column(i).compression for i in (1, 2, 3)] == ["LZ4", "LZ4", "UNCOMPRESSED"]
    assert all(group.column(i).has_offset_index for i in range(group.num_columns))
    columns = read("out/train/00000.parquet")
    assert (columns["text"], columns["note"]) == (LONG_TEXTS, notes)
    assert columns["tokens"] == reference_ids(MODEL, LONG_TEXTS)


@given(st.sampled_from([8, 16, 32]), st.booleans(), st.booleans(), st.randoms(use_true_random=True))
def test_any_column_of_tokens_comes_back(bits, null_rows, null_ids, rng):
    def row():
        ids = [
            rng.getrandbits(rng.choice([1, bits])) for _ in range(rng.choice([0, 1, 9, 9, 2100]))
        ]
        ids = [None if null_ids and rng.random() < 0.1 else i for i in ids]
        return None if null_rows and rng.random() < 0.2 else ids

    kind = pa.list_(pa.field("item", pa.type_for_alias(f"uint{bits}"), null_ids))
    field = pa.field("tokens", kind, null_rows, {"shardsmith.tokenizer.hash": "x"})
    table = pa.table([[row() for _ in range(rng.randrange(1, 6))]], pa.schema([field]))
    out = packed(table, format="parquet")
    assert pq.read_table(f"{out}/train").to_pylist() == table.to_pylist() == list(ss.open(out))


def test_the_bytes_do_not_depend_on_threads_and_large_inputs_fill_several_row_groups():
    texts = ["".join(random_texts(20, seed)) * 8 for seed in range(40)] * 35
    for out, threads in (("out", 1), ("other", 5)):
        pack(pa.table({"text": texts}), out, threads=threads, split="train")
    assert files() == files("other")
    assert pq.read_metadata("out/train/00000.parquet").num_row_groups > 1
    chosen = random.Random(0).sample(range(len(texts)), 30)
    assert ss.open("out")[chosen]["tokens"] == reference_ids(MODEL, [texts[i] for i in chosen])


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_bos_and_eos_are_added_and_the_text_is_dropped_on_request(format):
    write("in.jsonl", jsonl_text([{"text": ""}, {"text": "a </s> b\0"}]))
    flags = ["--bos", "--eos", "--drop-text", "--split", "dev", "--format", format]
    run("pack", "text", "in.jsonl", "-o", "out", "--tokenizer", MODEL, *flags)
    (ids,) = reference_ids(MODEL, ["a </s> b\0"])
    assert ss.open("out")[:] == {
        "id": [sha256(""), sha256("a </s> b\0")],
        "tokens": [[1, 2], [1, *ids, 2]],
        "token_count": [2, len(ids) + 2],
        "split": ["dev", "dev"],
    }


def test_a_missing_eos_is_refused_before_anything_is_written():
    write("in.jsonl", '{"text": "a"}')
    result = run(
        "pack", "text", "in.jsonl", "-o", "o", "--tokenizer", write_json(), "--eos", status=2
    )
    assert "--eos-token" in result.stderr
    assert not Path("o").exists()


class Bytes:
    def __init__(self, vocab_size=None, offset=0):
        self.vocab_size, self.offset = vocab_size, offset

    def encode(self, text):
        if text == "bad":
            raise KeyError(text)
        return [byte + self.offset for byte in text.encode()]


@pytest.mark.parametrize(
    ("tokenizer", "kind"),
    [
        (Bytes(256), pa.uint8()),
        (Bytes(257), pa.uint16()),
        (Bytes(65_536), pa.uint16()),
        (Bytes(65_537), pa.uint32()),
        (Bytes(), pa.uint32()),
        (Bytes(256, offset=100), pa.uint16()),
    ],
)
def test_any_object_that_encodes_serves_and_tokens_take_the_narrowest_type(tokenizer, kind):
    pack([{"text": "a"}, {"text": "é"}], tokenizer=tokenizer, split="train", shard_rows=1)
    assert ss.open("out").schema.field("tokens").type.value_type == kind
    assert [row["tokens"] for row in rows()] == [tokenizer.encode("a"), tokenizer.encode("é")]
    assert [shard["tokens"] for shard in manifest()["shards"]] == [1, 2]


def test_special_ids_count_towards_the_type():
    pack([{"text": ""}], tokenizer=write_ranks(), pattern="cl100k_base", eos=True)
    assert [row["tokens"] for row in rows()] == [[100257]]


def test_an_error_of_the_tokenizer_reaches_the_caller():
    with pytest.raises(KeyError, match="bad"):
        pack([{"text": "bad"}], tokenizer=Bytes())
    assert not Path("out/manifest.json").exists()


def test_only_missing_ids_are_filled_in():
    given = [{"id": "x"}, {"id": None}, {"id": ""}, {}]
    pack([{"text": f"t{i}", **row} for i, row in enumerate(given)], split="train")
    assert [row["id"] for row in rows()] == ["x", sha256("t1"), sha256("t2"), sha256("t3")]


def test_counting_ids_spread_evenly():
    summary = pack(pa.table({"id": range(50_000), "text": ["a"] * 50_000}))
    assert 400 < summary.splits["validation"] < 600
    assert all(row["split"] == reference_split(sha256(str(row["id"]))) for row in rows())


@pytest.mark.parametrize("drop_text", [False, True])
def test_ids_by_text_keep_duplicates_in_one_split(drop_text):
    records = [{"id": i, "text": "x" * (i % 20)} for i in range(200)]
    summary = pack(records, id_column="text", validation=0.5, drop_text=drop_text)
    assert (summary.rows, summary.rejected) == (200, 0)
    assert len({(row["id"] % 20, row["split"]) for row in rows()}) == 20
    assert summary.splits.keys() >= {"train", "validation"}


def test_bad_lines_are_rejects_with_their_file_and_line():
    lines = [b'{"text": "ok"}', b'{"text": ', b'{"text": "\xff"}', b'{"text": "\\ud800"}', b""]
    lines += [b'{"text": null}', b'{"other": 1}', b'{"text": 5}', b'{"text": ""}']
    write("in.jsonl", b"\n".join(lines))
    assert texts_of("in.jsonl") == ["ok", ""]
    assert [(r["file"], r["line"]) for r in rejects()] == [
        ("in.jsonl", n) for n in (2, 3, 4, 6, 7, 8)
    ]


def test_text_that_a_table_holds_as_bad_utf8_is_a_reject():
    pq.write_table(pa.table({"text": pa.array([b"ok", b"\xc3"]).view(pa.string())}), "in.parquet")
    assert texts_of("in.parquet") == ["ok"]
    assert [(r["line"], r["reason"]) for r in rejects()] == [(2, "its 'text' is not UTF-8")]
    assert texts_of([{"text": b"ok"}, {"text": b"\xc3"}]) == [b"ok"]


def test_a_cut_off_gzip_is_an_error_and_joined_ones_are_read_whole():
    member = gzip.compress(b'{"text": "a"}\n')
    assert texts_of(write("in.jsonl.gz", member * 2)) == ["a", "a"]
    with pytest.raises(ss.DataError, match="cut off"):
        pack(write("cut.txt.gz", member + member[:-5]), "other")


def test_a_missing_column_lists_the_others_and_clashing_ones_are_kept():
    records = [{"body": "a", "tokens": [7], "split": "old"}]
    with pytest.raises(ss.DataError, match="'body'.*--text-column"):
        pack(records)
    pack(records, text_column="body", split="train")
    assert list(rows()[0]) == [
        "id",
        "body",
        "input_tokens",
        "input_split",
        "tokens",
        "token_count",
        "split",
    ]
    with pytest.raises(ss.DataError, match="is int64, not text"):
        pack([{"text": 1}], "other")


def test_every_source_gives_the_same_text():
    texts = ["007", "two\nlines, one row", "é"]
    pq.write_table(pa.table({"text": texts}), "in.parquet")
    write("in.tar", tar_bytes({f"{i}.txt": text.encode() for i, text in enumerate(texts)}))
    table = csv_text([["ID", "Text"], *enumerate(texts)], delimiter=";")
    for path in ("in.parquet", "in.tar", write("in.csv", table), write("no extension", table)):
        assert texts_of(path) == texts


def test_a_plain_file_is_one_document_exactly_as_it_is():
    texts = ["", "{ one,\r\n\r\ntwo\0\n", "GIF89a is a format", "é"]
    for i, text in enumerate(texts[:3]):
        write(f"books/{i}.txt", text)
    write("books/more/3.MD.gz", gzip.compress(texts[3].encode("utf-16")))
    assert texts_of(["books/*.txt", "books/more/*"]) == texts
    write("books/bad.txt", b"\xff")
    assert texts_of("books") == texts
    assert rows()[3]["file_name"] == "more/3.MD.gz"
    assert [reject["path"] for reject in rejects()] == ["bad.txt"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_documents_on_request(end):
    write("books/a.txt", end.join(["\ufeffone, 1", "", " two", "x" * 300_000]))
    assert texts_of("books", lines=True) == ["one, 1", " two", "x" * 300_000]


def test_lines_come_from_a_pipe_and_a_bad_one_is_named():
    flags = ["--tokenizer", MODEL, "--lines", "--split", "train"]
    run("pack", "text", "-", "-o", "out", *flags, stdin=b"text\n\n\xff\n{b}\n")
    assert [row["text"] for row in rows()] == ["text", "{b}"]
    assert rejects()[0]["line"] == 3


def test_an_append_keeps_the_options_and_refuses_another_tokenizer():
    pack(write("a.txt", "a"), eos=True, split="train")
    before = files()
    for change in (
        {"tokenizer": write_sentencepiece("u.model")},
        {"bos": True},
        {"eos_token": "<s>"},
    ):
        with pytest.raises(ss.ConflictError, match=f"--{[*change][0].replace('_', '-')}"):
            pack(write("b.txt", "b"), append=True, **change)
    assert files() == before
    pack("b.txt", append=True, split="train")
    assert [row["tokens"] for row in rows()] == [[*i, 2] for i in reference_ids(MODEL, ["a", "b"])]


def test_tokens_of_different_tokenizers_are_never_put_together():
    for out, model in (("a", MODEL), ("b", MODEL), ("c", write_sentencepiece("u.model"))):
        pack([{"text": out}], out, model, split="train")
    assert len(ss.concat([ss.open("a"), ss.open("b")])) == 2
    for join in (
        lambda: ss.concat([ss.open("a"), ss.open("c")]),
        lambda: ss.open(["a", "c"]),
        lambda: ss.open("[ac]/train/*.parquet"),
        lambda: ss.pack_table(["a", "c"], "both"),
    ):
        with pytest.raises(ss.DataError, match="tokenizer"):
            join()
    assert ss.concat([ss.open(out, columns=["text"]) for out in "ac"])["text"] == ["a", "c"]
    ss.pack_table(["a", "b"], "copy")
    assert manifest("copy")["tokenizer"] == manifest("a")["tokenizer"]
