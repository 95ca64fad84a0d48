import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import shardsmith as ss
from support import files, image_list, picture, run, write


def test_the_command_and_python_write_the_same_bytes():
    image_list(12, missing=[3])
    flags = [
        "--shard-rows",
        4,
        "--shard-size",
        "1MiB",
        "--test",
        0.3,
        "--column-type",
        "text_zh=large_string",
        "--hf-images",
    ]
    printed = json.loads(run("pack", "images", "list.csv", "-o", "out", *flags, "--json").stdout)
    summary = ss.pack_images(
        "list.csv",
        "python",
        shard_rows=4,
        shard_size=2**20,
        test=0.3,
        column_type=["text_zh=large_string"],
        hf_images=True,
    )
    assert files() == files("python")
    assert (printed["rows"], printed["rejected"], printed["dataset_hash"]) == (
        11,
        1,
        summary.dataset_hash,
    )
    assert "1 missing" in str(summary)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "pack",
        "pack table a.csv",
        "pack table a.csv -o out --unknown",
        "pack table a.csv -o out --append --overwrite",
        "pack table a.csv -o out --shard-rows 0",
        "pack table a.csv -o out --shard-size big",
        "pack table a.csv -o out --split all",
        "pack table a.csv -o out --split ../x",
        "pack table a.csv -o out --split x --test 0.1",
        "pack table a.csv -o out --validation 0.7 --test 0.7",
        "pack table a.csv -o out --validation nan",
        "pack table a.csv -o out --max-rejects many",
        "pack table a.csv -o out --column-type n",
        "pack table a.csv -o out --column-type n=number",
        "pack table a.csv -o out --encoding klingon",
        "pack table a.csv -o out --threads=-1",
        "pack table a.csv -o ftp://host/out",
        "csv2arrow a.csv out",
        "csv2arrow a.csv out 0",
    ],
)
def test_wrong_usage_exits_with_2_and_writes_nothing(arguments):
    write("a.csv", "n\n1\n")
    result = run(*arguments.split(), status=2)
    assert (result.stdout, bool(result.stderr)) == ("", True)
    assert os.listdir() == ["a.csv"]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.csv", b"", "no rows"),
        ("a.csv", b"n,m\n", "no rows"),
        ("a.xlsx", b"PK\x03\x04....", "spreadsheet"),
        ("a.jpg", picture(), "name their folder"),
        ("a.parquet", b"n\n1\n", "not the parquet file"),
        ("a.bin", b"\1\2\0\4\5", "is not CSV"),
        ("a.csv.gz", gzip.compress(b"n\n1\n", mtime=0) + b"junk", "damaged"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_packed_is_named_with_the_cause(name, contents, message):
    shown = run("pack", "table", write(name, contents), "-o", "out", status=1).stderr
    assert name in shown
    assert message in shown


@pytest.mark.parametrize(
    "arguments", ["pack table gone.csv -o out", "pack table *.gone -o out", "info gone", "verify ."]
)
def test_what_is_not_there_exits_with_1(arguments):
    assert run(*arguments.split(), status=1).stderr.startswith("shardsmith: ")


def test_paths_need_not_be_utf8():
    name = os.fsdecode(b"caf\xe9")
    ss.pack_table(write(f"{name}.csv", "n\n1\n"), name)
    assert list(ss.open(Path(name))) == [{"n": 1}]


def test_python_starts_the_command():
    shown = subprocess.check_output([sys.executable, "-m", "shardsmith", "--version"], text=True)
    assert shown == f"shardsmith {ss.__version__}\n"


def test_python_refuses_wrong_options():
    with pytest.raises(TypeError, match="'shard_row' is not an option"):
        ss.pack_table([{"n": 1}], "out", shard_row=1)
    with pytest.raises(ss.UsageError, match="shard_rows cannot be 'many'"):
        ss.pack_table([{"n": 1}], "out", shard_rows="many")
