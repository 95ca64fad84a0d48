"""Making inputs, and reading datasets without shardsmith."""

import csv
import io
import json
import multiprocessing
import random
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pyarrow as pa
import shardsmith as ss
from PIL import Image

HELPERS = Path(__file__).parent
PROJECT = HELPERS.parents[2]
FROZEN = PROJECT / "tests/frozen"
COMMAND = str(Path(ss.__file__).with_name("shardsmith"))


def run(*arguments, status=0, stdin=None, **options):
    result = subprocess.run(
        [COMMAND, *map(str, arguments)],
        input=stdin or b"",
        capture_output=True,
        timeout=120,
        **options,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, result.stderr
    return result


def exit_code_of_fork(function, *arguments):
    child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode


def write(path, contents):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def jsonl_text(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def write_ipc(table, path, new=pa.ipc.new_file, rows=None, **options):
    Path(path).parent.mkdir(exist_ok=True)
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return path


def picture(seed=0, size=(24, 16), format="JPEG", **options):
    pixels = random.Random(seed).randbytes(size[0] * size[1] * 3)
    file = io.BytesIO()
    Image.frombytes("RGB", size, pixels).save(file, format, **options)
    return file.getvalue()


def tar_bytes(members, **options):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, **{"mode": "w"} | options) as archive:
        for name, contents in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return file.getvalue()


def image_list(count, name="list.csv", missing=(), size=(24, 16)):
    """Writes the images and their list, and returns the list's rows."""
    rows = [[f"images/{i}.jpg", f"caption {i}"] for i in range(count)]
    for i, (path, _) in enumerate(rows):
        if i not in missing:
            write(Path(name).parent / path, picture(i, size))
    write(name, csv_text([["img_path", "text_zh"], *rows]))
    return rows


def manifest(folder="out"):
    return json.loads(Path(folder, "manifest.json").read_text())


def shard_tables(folder="out", split=None, full=True):
    entries = [shard for shard in manifest(folder)["shards"] if split in (None, shard["split"])]
    tables = [pa.ipc.open_file(Path(folder, shard["path"])).read_all() for shard in entries]
    for table in tables:
        table.validate(full=full)
        assert table.schema.equals(tables[0].schema, check_metadata=True)
    return tables


def table(folder="out", split=None):
    return pa.concat_tables(shard_tables(folder, split))


def rows(folder="out", split=None):
    return table(folder, split).to_pylist()


def rejects(folder="out"):
    return [json.loads(line) for line in Path(folder, "rejects.jsonl").read_bytes().splitlines()]


def files(folder="out"):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def packed(inputs, **options):
    """Packs a table into a new folder, and returns that."""
    folder = tempfile.mkdtemp(dir=".")
    ss.pack_table(inputs, folder, no_sync=True, **options)
    return folder
