"""SHARDSMITH_MMAP=0, which a process reads once."""

import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import HELPERS, packed, run, write_ipc

TABLE = pa.table(
    {
        "n": range(3000),
        "text": [f"row {n} " * 20 for n in range(3000)],
        "tokens": [[n] * (n % 5) if n % 7 else None for n in range(3000)],
    }
)
START = "import os, pickle, sys, numpy as np, shardsmith as ss\n"


def unmapped(script, *arguments, mapping="0"):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    result = subprocess.run(
        [sys.executable, "-c", START + script, *arguments],
        env=os.environ | {"SHARDSMITH_MMAP": mapping, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def write_rows(kind):
    if kind in ("arrow", "parquet"):
        return packed(TABLE, format=kind)
    if kind == "pyarrow":
        pq.write_table(TABLE, "a", row_group_size=500)
        return "a"
    table = TABLE
    if "dictionary" in kind:
        table = TABLE.set_column(1, "text", TABLE["text"].dictionary_encode())
    compression = "lz4" if "lz4" in kind else None
    start = pa.ipc.new_stream if "stream" in kind else pa.ipc.new_file
    return write_ipc(table, "a", start, 400, compression=compression)


KINDS = ["arrow", "parquet", "pyarrow", "file lz4", "stream", "stream lz4", "stream dictionary"]


@pytest.mark.parametrize("kind", KINDS)
def test_rows_and_windows_are_the_same_and_no_file_is_mapped(kind):
    script = """
rows = ss.open(sys.argv[1])
print(rows[[2999, 0, 401, 401]], rows[395:405])
for options in ({}, {"context": 9}):
    loader = ss.Loader(rows, 500, pool="99kB", format="arrow", **options)
    print([batch.to_pydict() for batch in loader])
print(os.getcwd() in open("/proc/self/maps").read())
"""
    path = write_rows(kind)
    *found, is_mapped = unmapped(script, path).splitlines()
    assert [*found, "True"] == unmapped(script, path, mapping="1").splitlines()
    assert found[0].startswith(str(TABLE.take([2999, 0, 401, 401]).to_pydict()))
    assert is_mapped == "False"


@pytest.mark.parametrize("kind", ["arrow", "parquet", "pyarrow", "stream"])
@pytest.mark.parametrize("change", ["os.truncate(file, 1000)", "open(file, 'r+b').write(b'x')"])
def test_a_file_that_is_cut_short_or_changed_gives_an_error(kind, change):
    path = write_rows(kind)
    file = path if path == "a" else next(Path(path, "train").iterdir())
    os.utime(file, (0, 0))
    script = f"""
path, file = sys.argv[1:]
rows = ss.open(path)
rows.take([0], columns=["n"])
{change}
try:
    rows[2999]
except ss.StorageError as error:
    print(error)
"""
    assert "was cut short or changed" in unmapped(script, path, file)


def test_an_array_that_is_cut_short_gives_an_error_or_its_values():
    script = """
values = np.random.default_rng(0).random((300, 300))
ss.write_array("a.b2nd", values), ss.write_array("a.h5", values), np.save("a.npy", values)
for name in ("a.b2nd", "a.h5", "a.npy"):
    array = ss.open_array(name)
    assert np.array_equal(array[:9, 5], values[:9, 5])
    os.truncate(name, 100)
    try:
        print(np.array_equal(array[:], values))
    except ss.Error:
        print("error")
"""
    found = unmapped(script).split()
    assert found[0] == "error"
    assert set(found) <= {"error", "True"}


def test_every_kind_packs_to_the_same_bytes():
    hashes = []
    for mapping in "01":
        script = f"os.mkdir('{mapping}'), os.chdir('{mapping}')\nexec(open(sys.argv[1]).read())"
        unmapped(script, HELPERS / "every_kind.py", mapping=mapping)
        hashes.append(Path(mapping, "hashes.txt").read_text())
    assert hashes[0] == hashes[1]


def test_another_value_is_refused():
    result = run("info", packed(TABLE), status=2, env=os.environ | {"SHARDSMITH_MMAP": "no"})
    assert "SHARDSMITH_MMAP is 0 or 1" in result.stderr
