"""Writes the valid files that the fuzzers start from: python fuzz_inputs.py FOLDER."""

import io
import itertools
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import blosc2
import hdf5_structures as structures
import numcodecs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import recipes
import shardsmith as ss
import tokenizers_for_tests as tokenizers
import zarr_stores
from array_seeds import array_seeds
from heif_boxes import box, clap, heif
from hypothesis import HealthCheck, given, settings
from netcdf_files import netCDF4
from pictures import exif_with
from PIL import Image
from random_tables import tables
from support import FROZEN, csv_text, files, jsonl_text, picture, run, tar_bytes, write
from trees import base, node, root, save, step
from vtu_files import fuzz_seeds as vtu


def manifest():
    for recipe in recipes.RECIPES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            run("pack", *recipes.write_input(recipe), "-o", "out", "--no-sync")
            yield Path("out/.shardsmith/manifest-00001.json").read_bytes()
    for path in sorted(FROZEN.glob("version-2/.shardsmith/manifest-*")):
        yield path.read_bytes()


def image():
    exif = exif_with(6)
    frames = {"save_all": True, "append_images": [Image.new("RGB", (8, 6))]}
    for name in ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF"]:
        yield picture(size=(8, 6), format=name)
        yield picture(size=(8, 6), format=name, exif=exif, progressive=True, lossless=True)
        if name not in ("JPEG", "BMP"):
            yield picture(size=(8, 6), format=name, **frames)
    yield picture(size=(8, 6), format="TIFF", big_tiff=True)
    yield heif([clap(40, 30, -12, -9), box(b"irot", b"\1"), box(b"imir", b"\0")])


def pixels():
    yield from image()
    for mode, name in [(m, "PNG") for m in ("1", "LA", "P", "I;16")] + [("CMYK", "JPEG")]:
        file = io.BytesIO()
        Image.linear_gradient("L").resize((40, 24)).convert(mode).save(file, name)
        yield file.getvalue()


def tar():
    for kind in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        members = dict.fromkeys(["a.txt", "long/" * 25 + "é.json"], b"abc")
        yield tar_bytes(members, format=kind).rstrip(b"\0") + bytes(509 + 1024)
    with write("sparse.bin", b"").open("r+b") as file:
        file.seek(20_000)
        file.write(b"abc")
    pax = [["--format=pax", f"--sparse-version={version}"] for version in ("0.0", "0.1", "1.0")]
    for form in [["--format=gnu"], *pax]:
        yield subprocess.check_output(["tar", "-Sb1", *form, "-cf-", "sparse.bin"])


def small_tokenizer_files():
    stage, split = tokenizers.stage, tokenizers.split
    tokens = ["<unk>", "<s>", "▁", "t", "the", "##o", "no", "o", "o</w>", "oo</w>", "<0x31>", "中"]
    vocab = {token: i for i, token in enumerate(tokens)}
    wordpiece = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 9}
    scored = [[token, -1.1 * i] for token, i in vocab.items()]
    models = [
        stage("WordPiece", vocab=vocab, unk_token="<unk>", **wordpiece),
        stage("Unigram", vocab=scored, unk_id=0, byte_fallback=True),
        stage("BPE", vocab=vocab, merges=["o o</w>"], unk_token="<unk>", end_of_word_suffix="</w>"),
    ]
    normalizers = [
        [tokenizers.bert_normalizer(), stage("Strip", strip_left=True, strip_right=True)],
        [tokenizers.precompiled(normalization_rule_tsv="rules.tsv")],
        [stage("NFKD"), stage("Nmt"), stage("Replace", pattern={"Regex": r"\s+$|^"}, content="t")],
    ]
    splitters = [
        [stage("BertPreTokenizer"), stage("FixedLength", length=3)],
        [stage("WhitespaceSplit"), stage("Metaspace", replacement="▁"), stage("Punctuation")],
        [split(r"(?i:'s|[a-f&&[^\p{Han}]]{1,3}+)|\b\x{4E2D}*?(?<!\w)|(?>\d|.)", "Contiguous")],
    ]
    for model, changes, cuts in itertools.product(models, normalizers, splitters):
        path = tokenizers.write_model(
            "t.json",
            model,
            normalizer=stage("Sequence", normalizers=changes),
            pre_tokenizer=tokenizers.sequence(*cuts),
            post_processor=stage("BertProcessing", cls=["<s>", 1], sep=["<s>", 1]),
            added_tokens=[tokenizers.added("<s>", special=True, normalized=True)],
        )
        yield Path(path).read_bytes()


def tokenizer():
    write("rules.tsv", "FB01\t66 69\nFF21\t41\n65 301\tE9\n")
    for kind, rules in itertools.product(["bpe", "unigram"], [False, True]):
        options = {"normalization_rule_tsv": "rules.tsv"} if rules else {}
        options |= {"normalization_rule_name": "identity", "byte_fallback": rules}
        yield Path(tokenizers.write_sentencepiece(model_type=kind, **options)).read_bytes()
    marks = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": True}
    for by_bytes, parts in [
        (True, {"normalizer": {"type": "NFC"}}),
        (False, {"pre_tokenizer": marks}),
        (False, {"pre_tokenizer": marks, "decoder": tokenizers.decoders(*tokenizers.DECODERS)}),
    ]:
        added = [tokenizers.added("<s>", special=True, lstrip=True)]
        path = tokenizers.write_json(by_bytes=by_bytes, added_tokens=added, **parts)
        whole = json.loads(Path(path).read_text())
        model = whole["model"]
        dropped = {left + right for left, right in model["merges"][30:]}
        model["merges"] = model["merges"][:30]
        model["vocab"] = {token: i for token, i in model["vocab"].items() if token not in dropped}
        yield json.dumps(whole, separators=",:", ensure_ascii=False).encode()
    yield from small_tokenizer_files()
    yield b"".join(Path(tokenizers.write_ranks()).read_bytes().splitlines(True)[:290])


def tokenizer_folder():
    entry = {"content": "<new>", "special": True, "lstrip": True, "normalized": False}
    config = {"eos_token": entry, "added_tokens_decoder": {"9000": entry}, "legacy": False}
    roles = {"pad_token": "<pad>", "additional_special_tokens": ["<a>", entry]}
    lists = [(config, None, None), ({"extra_ids": 3}, roles, {"text": 9000, "<a>": 9001})]
    for model, extras in itertools.product(tokenizer(), lists):
        yield "".join(f"{json.dumps(file) if file else ''}\n" for file in extras).encode() + model


def array():
    values = (np.arange(6 * 7 * 8) // 3).reshape(6, 7, 8)
    shapes = {"chunks": (4, 4, 8), "blocks": (2, 4, 8)}
    for codec, filters, dtype in itertools.product(
        ["lz4", "zstd", "zlib", "blosclz"],
        [[], ["shuffle"], ["bitshuffle"], ["shuffle", "bytedelta"]],
        ["u1", ">f4", "i2,f8"],
    ):
        yield bytes(
            ss.write_array(None, values.astype(dtype), codec=codec, filters=filters, **shapes)
        )
    for other in (blosc2.zeros((9, 9)), blosc2.full((9, 9), 1.5), blosc2.asarray(values, **shapes)):
        other.vlmeta["units"] = {"a": [1, 2.5, "m", b"\0"]}
        yield other.to_cframe()
    for dtype in ["<U2", "S3", "M8[s]", "c8", "?", [("a", "f2", (2,)), ("b", [("c", ">i4")])]]:
        np.save(file := io.BytesIO(), np.zeros((2, 3), dtype, order="F"))
        yield file.getvalue()
    yield from array_seeds()


def adf():
    links = [["", "", "/Base_2_2/a", "/Base_2_2/b"]]
    for tree, links in [(step(points=4), []), (root(base(node("a", np.eye(2)))), links)]:  # noqa: B020
        subprocess.run(
            ["cgnsconvert", "-a", "-f", save("h.cgns", tree, links), "a.cgns"], check=True
        )
        yield Path("a.cgns").read_bytes()


def some_tables():
    found = []

    @settings(
        max_examples=60, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(tables())
    def collect(table):
        found.append(table.slice(0, 12))

    collect()
    words = pa.array(["a", None, "long enough to lie in a buffer", "a"])
    return [*found, pa.table({"d": words.dictionary_encode(), "t": [[1, 2], [], [3], [400]]})]


def own_shard(table, kind):
    ss.pack_table(table, "out", format=kind, overwrite=True, no_sync=True)
    return next(Path("out/train").iterdir()).read_bytes()


def arrow():
    words = pa.array(["a", None, "long enough to lie in a buffer", "a"])
    unusual = {
        "view": words.cast(pa.string_view()),
        "runs": pa.RunEndEncodedArray.from_arrays([3, 4], words[1:3]),
        "lists": pa.array([[1], None, [], [2, 3]], pa.list_view(pa.int8())),
        "union": pa.UnionArray.from_sparse(pa.array([0, 1, 1, 0], "int8"), [words, pa.nulls(4)]),
    }
    for i, table in enumerate(some_tables() + [pa.table(dict([pair])) for pair in unusual.items()]):
        options = pa.ipc.IpcWriteOptions(compression=[None, None, "lz4"][i % 3])
        new = pa.ipc.new_file if i % 2 else pa.ipc.new_stream
        with new(file := io.BytesIO(), table.schema, options=options) as writer:
            writer.write_table(table, max_chunksize=7)
        yield file.getvalue()
    yield own_shard(some_tables()[-1], "arrow")


def parquet():
    for i, table in enumerate(some_tables()):
        pq.write_table(
            table,
            file := io.BytesIO(),
            compression=["none", "none", "snappy", "lz4", "zstd"][i % 5],
            use_dictionary=i % 3 == 0,
            data_page_version=["1.0", "2.0"][i // 2 % 2],
            write_page_index=i % 2 == 0,
            write_statistics=False,
            store_schema=i % 4 == 0,
            max_rows_per_page=5,
        )
        yield file.getvalue()
    for encoding, values in [
        ("DELTA_BINARY_PACKED", range(40)),
        ("BYTE_STREAM_SPLIT", [0.5] * 9),
        ("DELTA_BYTE_ARRAY", ["ab", "abc"] * 5),
        ("DELTA_LENGTH_BYTE_ARRAY", ["ab", ""] * 5),
    ]:
        plain = {"compression": "none", "use_dictionary": False, "store_schema": False}
        pq.write_table(
            pa.table({"a": values}), file := io.BytesIO(), column_encoding=encoding, **plain
        )
        yield file.getvalue()
    for days in (1, 10**6):
        times = pa.array([[0, days * 86400], None], pa.list_(pa.timestamp("s")))
        pq.write_table(pa.table({"a": times}), file := io.BytesIO(), flavor="spark", **plain)
        yield file.getvalue()
    yield own_shard(some_tables()[-1], "parquet")
    tokens = pa.table({"tokens": [[1, 2, 3], None, [], list(range(20))] * 3})
    for codec in ("none", "snappy", "zstd"):
        options = {"write_page_index": codec == "none", "max_rows_per_page": 5}
        pq.write_table(tokens, file := io.BytesIO(), compression=codec, **options)
        yield file.getvalue()


def snappy():
    for plain in (b"a" * 300, bytes(range(256)) * 20, b"one two one three two " * 9):
        yield pa.compress(plain, "snappy", asbytes=True)


def stream():
    for table in some_tables():
        with pa.ipc.new_stream(file := io.BytesIO(), table.schema) as writer:
            writer.write_table(table, 7)
        yield file.getvalue()


def slice():
    yield from (b"1, ..., ::-2", b"[2, -1], None, 1:3", b"(:, 9223372036854775807:-5:-1, )")


def csv():
    rows = [["text", "n"], ['a "b"\nc', "1"], [], ["é", "2.5"]]
    for delimiter in ",;\t":
        yield f"sep={delimiter}\nA title\n\n{csv_text(rows, delimiter=delimiter)}".encode()
    yield csv_text(rows).encode("utf-16")


def json_lines():
    rows = [{"text": [1], "a": {"b": [1, 2.5, None]}, "c": "😀\n"}, {"a": {"d": True}, "e": 2**63}]
    yield from (jsonl_text(rows).encode(), json.dumps(rows, indent=1).encode())


def card():
    yield b"""---
configs:
- {config_name: a, data_dir: x, default: true}
- config_name: b
  data_files: [{split: test, path: ["data/**/t*-[0-9]*", a.csv]}]
dataset_info:
  features:
  - {name: label, dtype: {class_label: {names: {"0": cat}}}}
  - {name: boxes, list: [{name: picture, dtype: image}]}
---
data/test-00000-of-00001.parquet
x/split=dev/year=%32/a.csv
training/my_val/train.csv
"""


def chat():
    parts = {"role": "user", "content": [{"type": "text", "text": "aaa é"}], "weight": 0.5}
    yield json.dumps([parts, {"role": "assistant", "content": None, "tool_calls": [{}]}]).encode()
    named = [{"name": name, "template": "{{ eos_token }}\r\n"} for name in ("default", "tool_use")]
    for template in (named, "{{ messages }}"):
        yield json.dumps({"chat_template": template, "eos_token": {"content": "a"}}).encode()


def hdf5():
    kinds = [{}, {"widths": (4, 4), "shared": True, "small_nodes": True}]
    parts = [structures.add_layouts, structures.add_types]
    parts += [structures.add_attributes, structures.add_groups, structures.add_virtual]
    for version, options, add in itertools.product(["earliest", "latest"], kinds, parts):
        with structures.new_file("x.h5", version, **options) as file:
            add(file)
        yield Path("x.h5").read_bytes()
    with structures.new_file("x.h5", "latest", cache_image=True) as file:
        structures.compressed_group(file, "g").update({str(i): i for i in range(9)})
    yield Path("x.h5").read_bytes()
    with netCDF4.Dataset("x.nc", "w") as file:
        file.createDimension("time", None)
        file.createVariable("short", "f4", ("time",))[:1] = 1
        file.createVariable("long", "i2", ("time",), zlib=True)[:5] = 2
    yield Path("x.nc").read_bytes()
    yield Path(save("x.cgns", step(points=4))).read_bytes()


def zarr():
    def stored():
        parts = files("a.zarr").items()
        shutil.rmtree("a.zarr")
        return b"".join(f"{name}\n{len(data)}\n".encode() + data for name, data in parts)

    rng = np.random.default_rng(0)
    values = np.arange(12 * 25).reshape(12, 25) // 3
    for dtype in zarr_stores.CORE_DTYPES * 2:
        zarr_stores.random_store_3(rng, "a.zarr", values[:4, :6].astype(dtype))
        yield stored()
    scaled = [numcodecs.FixedScaleOffset(1, 2, "f4", "i2"), numcodecs.Delta("i2")]
    cases = [(dtype, None) for dtype in zarr_stores.OTHER_DTYPES + zarr_stores.CORE_DTYPES]
    for dtype, filters in [*cases, ("f4", scaled), ("?", [numcodecs.PackBits()])]:
        zarr_stores.save(
            "a.zarr",
            values.astype("u2").astype(dtype),
            zarr_format=2,
            compressors=zarr_stores.random_compressor_2(rng),
            filters=filters or zarr_stores.random_filters_2(rng, dtype),
            attributes={"_ARRAY_DIMENSIONS": ["y", "x"], "low": -np.inf},
        )
        yield stored()
    for version in (2, 3):
        texts = np.array(["a", "é"] * 3, np.dtypes.StringDType())
        zarr_stores.save("a.zarr", texts, zarr_format=version, compressors=None)
        yield stored()
    for dtype in ["f4", *zarr_stores.OTHER_DTYPES]:
        ss.write_array("a.zarr", values.astype("u2").astype(dtype), "g/a", attrs={"_FillValue": 1})
        yield stored()


def lz4_rows():
    for width, filled in [(32, 18), (5, 2), (400, 290)]:
        rows = np.random.default_rng(0).integers(0, 40, (4, 12, width), np.uint8)
        rows[:, 7:] = rows[:, :, filled:] = 0
        yield pa.Codec("lz4_raw").compress(rows.tobytes(), asbytes=True)


def web():
    yield b"[profile a]\nregion = x\nservices = s\n[services s]\ns3 =\n  endpoint_url = http://h\n"
    yield from (b'<https://h/a?c=1>; rel="next"', b'"api";r=0;t=55', b"bytes 0-9/100", b"/a/../b?c")
    yield from (b"Wed, 21 Oct 2026 07:28:00 GMT", b"hf://datasets/a/b@refs/pr/1/c/../d%20e")
    yield b'[{"type": "file", "path": "a/b", "size": 1, "oid": "a", "lfs": {"oid": "b"}}]'
    yield b'{"format_version": 1, "files": {"a/b": {"size": 1, "blob_id": "a"}}}'


MAKERS = {f.__name__: f for f in (manifest, image, tar, tokenizer, array, adf, arrow, parquet)}
MAKERS |= {"snappy": snappy, "stream": stream, "tokenizer_folder": tokenizer_folder}
MAKERS |= {"card": card, "slice": slice, "csv": csv, "json": json_lines, "hdf5": hdf5}
MAKERS |= {"lz4_rows": lz4_rows, "pixels": pixels, "chat": chat, "zarr": zarr, "vtu": vtu}
MAKERS |= {"web": web}

if __name__ == "__main__":
    output = Path(sys.argv[1]).resolve()
    for target, make in MAKERS.items():
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            for number, contents in enumerate(make()):
                write(output / target / f"valid-{number}", contents)
