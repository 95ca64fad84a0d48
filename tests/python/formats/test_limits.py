"""Input past a limit of docs/reliability.md is refused by name, within a small address space."""

import gzip
import json
import re
import resource
import struct
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from support import rejects, run, write, write_ipc
from tokenizers_for_tests import write_json
from trees import base, node, root, save


def refusal(*arguments, gibibytes=2):
    """Runs the command with no more memory than this, reserved or used, and returns its error."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (gibibytes << 30,) * 2)

    environment = {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    return run(*arguments, status=1, preexec_fn=limit, env=environment).stderr


def endless_line(name, start):
    """Of 8 GiB."""
    member = gzip.compress(b"a" * (8 << 20))
    return write(name, gzip.compress(start) + member * 1024)


@pytest.mark.parametrize(
    ("name", "start", "limit", "gibibytes"),
    [("a.csv.gz", b"a,b\n1,2\n3,", "128 MiB", 1), ("a.jsonl.gz", b'{"a": "', "1 GiB", 2)],
)
def test_an_endless_line_is_refused(name, start, limit, gibibytes):
    error = refusal("pack", "table", endless_line(name, start), "-o", "out", gibibytes=gibibytes)
    assert f"{name}:" in error
    assert limit in error


def test_an_endless_document_is_refused():
    arguments = ["--tokenizer", write_json(), "--max-rejects", "0", "-o", "out"]
    path = write("a.txt.gz", gzip.compress(b"a" * (8 << 20)) * 1024)
    assert "1 GiB" in refusal("pack", "text", path, *arguments)


DEEP = "[" * 1_000_000 + "]" * 1_000_000


def test_a_row_that_is_nested_too_deep_is_a_reject():
    ss.pack_table(write("a.jsonl", f'{{"a": 1}}\n{{"a": {DEEP}}}\n'), "out")
    assert "60" in rejects()[0]["reason"]


@pytest.mark.parametrize("key", ["options", "trees", "shards", "format_version"])
def test_a_manifest_that_is_nested_too_deep_is_refused(key):
    write("out/manifest.json", f'{{"revision": 1, "format_version": 1, "{key}": {DEEP}}}')
    assert "deeper than the limit of 100" in refusal("info", "out")


def test_a_tokenizer_that_is_nested_too_deep_is_refused():
    nested = '{"type": "Sequence", "normalizers": [' * 100_000 + "]}" * 100_000
    text = Path(write_json(normalizer="here")).read_text().replace('"here"', nested)
    with pytest.raises(ss.DataError, match="t.json.*nested deeper than the limit of 100"):
        ss.Tokenizer(write("t.json", text))


def test_plaids_yaml_that_is_nested_too_deep_is_refused():
    write("in/infos.yaml", "a: " + DEEP)
    Path("in/data").mkdir()
    assert "infos.yaml is not YAML" in refusal("pack", "cgns", "in", "-o", "out")


def npy(descr, shape):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return write("a.npy", b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header + bytes(8))


def test_too_many_axes_are_refused():
    assert ss.open_array(npy("'<i8'", (1,) * 64)).ndim == 64
    assert "64" in refusal("info", npy("'<i8'", (1,) * 65))
    with pytest.raises(ss.Error, match="16"):
        ss.write_array("a.b2nd", np.zeros((1,) * 17))
    with pytest.raises(ss.RangeError):
        ss.open_array(npy("'<i8'", (1,)))[(None,) * 100_000]


def test_a_dtype_or_a_key_that_is_nested_too_deep_is_refused():
    assert "a.npy" in refusal("info", npy(DEEP, (1,)))
    run("slice", npy("'<i8'", (1,)), "[" * 50_000 + "]" * 50_000, status=2)


def test_a_shape_that_the_file_cannot_fill_is_refused():
    assert "a.npy" in refusal("slice", npy("'<i8'", (10**6, 10**6)), ":")


def pack_cgns(path, **limit):
    return refusal("pack", "cgns", path, "-o", "out", "--max-rejects", "0", **limit)


def test_a_tree_that_is_too_deep_is_refused():
    tree = node("leaf")
    for _ in range(70):
        tree = node("a", children=[tree])
    assert "64" in pack_cgns(save("a.cgns", root(base(tree))))


def test_links_in_a_loop_are_refused():
    links = [["", "", f"/Base_2_2/{to}", f"/Base_2_2/{at}"] for at, to in ["ab", "ba"]]
    assert "loop" in pack_cgns(save("a.cgns", root(base()), links))
    with h5py.File("a.h5", "w") as file:
        file["a"], file["b"] = h5py.SoftLink("/b"), h5py.SoftLink("/a")
    run("slice", "a.h5", ":", "--name", "a", status=1)


def test_links_that_double_a_tree_forty_times_are_refused():
    levels = [node(f"n{i}") for i in range(41)]
    links = [
        ["", "", f"/Base_2_2/n{i + 1}", f"/Base_2_2/n{i}/{side}"]
        for i in range(40)
        for side in "ab"
    ]
    assert "nodes" in pack_cgns(save("a.cgns", root(base(*levels)), links), gibibytes=1)


def test_a_folder_that_links_to_itself_is_read_once():
    write("in/a.jsonl", json.dumps({"a": 1}))
    Path("in/again").symlink_to(".")
    assert ss.pack_table("in", "out").rows == 1


@pytest.mark.parametrize("command", [["show"], ["pack", "table", "-o", "out"]])
def test_a_compressed_arrow_buffer_that_claims_gigabytes_is_refused(command):
    table = pa.table({"a": np.zeros(12_345, np.int64)})
    write_ipc(table, "a.arrow", compression="zstd")
    claim = struct.pack("<q", 8 * 12_345)
    write("a.arrow", Path("a.arrow").read_bytes().replace(claim, struct.pack("<q", 10**10)))
    assert "claims that one buffer holds 10 GB" in refusal(*command, "a.arrow")


def test_data_that_compresses_as_well_as_any_can_is_read():
    table = pa.table({"a": [bytes(80 << 20)]})
    pq.write_table(table, "a.parquet", compression="zstd", use_dictionary=False)
    write_ipc(table, "a.arrow", compression="zstd")
    for path in ("a.parquet", "a.arrow"):
        assert ss.open(path).take([0]).equals(table)
        assert ss.pack_table(path, path + ".out", format="parquet", no_sync=True).rows == 1


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_a_sound_file_past_the_limit_on_expansion_is_refused_with_a_setting_that_reads_it(
    use_dictionary, monkeypatch
):
    text = "a" * 70_000_000
    options = {"compression": "brotli", "compression_level": 4, "use_dictionary": use_dictionary}
    pq.write_table(pa.table({"text": [text]}), "a.parquet", **options)

    def packed():
        ss.pack_table("a.parquet", "out", no_sync=True, overwrite=True)
        return ss.open("out")[0]

    for read in (lambda: ss.open("a.parquet")[0], packed):
        for setting, cause in [
            ("lots", "'lots' is not a size"),
            ("68MB", "limit of 68"),
            ("", "limit"),
        ]:
            monkeypatch.setenv("SHARDSMITH_MAX_EXPANSION", setting)
            with pytest.raises(ss.DataError, match=f"a.parquet.*{cause}") as refusal:
                read()
        monkeypatch.setenv(*re.search(r"(SHARDSMITH_\w+)=(\w+)", str(refusal.value)).groups())
        assert read() == {"text": text}
