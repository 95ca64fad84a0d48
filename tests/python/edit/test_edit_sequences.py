"""Random edits, some of them killed, against a list of dicts and for every reader."""

import itertools
import random
import shutil
import subprocess
from pathlib import Path

import datasets
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
import shardsmith as ss
from support import COMMAND, files, jsonl_text, manifest, run, write

SPLITS = ["train", "test"]
CALLS = ["write", "fsync", "rename", "renameat2", "unlink"]


class Model:
    """Each revision is its rows, each of which names its split, and its groups of added columns."""

    def __init__(self, rng, format):
        self.rng, self.format, self.ids, self.names = (
            rng,
            format,
            itertools.count(),
            itertools.count(),
        )
        self.rows, self.groups, self.revisions = [], [], {}

    def commit(self, rows, groups=None):
        self.rows, self.groups = rows, self.groups if groups is None else groups
        self.revisions[max(self.revisions, default=0) + 1] = (self.rows, self.groups)

    def columns(self):
        return [name for name in self.rows[0] if name != "split"]

    def some_ids(self, most):
        return self.rng.sample([row["id"] for row in self.rows], min(most, len(self.rows) // 3))

    def table(self, rows):
        return write(f"{next(self.names)}.jsonl", jsonl_text(rows))

    def append(self):
        split = self.rng.choice(SPLITS)
        ids = itertools.islice(self.ids, self.rng.randint(6, 12))
        new = [{"id": i, "text": f"secret-{i:04}-"} for i in ids]
        nulls = dict.fromkeys(self.columns() if self.rows else [])
        self.commit(self.rows + [nulls | row | {"split": split} for row in new])
        options = ["--append", "--split", split, "--shard-rows", "5", "--format", self.format]
        return ["pack", "table", self.table(new), "-o", "out", *options]

    def add_columns(self):
        names = [f"c{next(self.names)}" for _ in range(self.rng.randint(1, 2))]
        self.commit([row | dict.fromkeys(names) for row in self.rows], [*self.groups, names])
        del self.revisions[max(self.revisions)]
        return self.fill(names)

    def fill(self, names=None):
        names = names or self.rng.choice(self.groups or [[n] for n in self.columns()[2:]])
        empty = [row["id"] for row in self.rows if all(row[name] is None for name in names)]
        table = {
            i: dict.fromkeys(names, i * 3) for i in self.rng.sample(empty, min(len(empty), 15))
        }
        if not table:
            return None
        self.commit([row | table.get(row["id"], {}) for row in self.rows])
        rows = [{"id": i} | values for i, values in table.items()]
        return ["add-columns", "out", self.table(rows), "--on", "id"]

    def drop_columns(self):
        name = self.rng.choice(self.columns()[2:])
        groups = [[other for other in group if other != name] for group in self.groups]
        rows = [{key: value for key, value in row.items() if key != name} for row in self.rows]
        self.commit(rows, list(filter(None, groups)))
        return ["drop-columns", "out", name]

    def update(self):
        name, stamp = self.rng.choice(self.columns()[1:]), next(self.names) + 10_000
        table = {
            i: {name: f"secret-{i:04}-{stamp}" if name == "text" else stamp}
            for i in self.some_ids(3)
        }
        self.commit([row | table.get(row["id"], {}) for row in self.rows])
        return ["update", "out", self.table({"id": i} | v for i, v in table.items()), "--on", "id"]

    def delete(self):
        ids = self.some_ids(self.rng.choice([1, 8]))
        self.commit([row for row in self.rows if row["id"] not in ids])
        return ["delete", "out", self.table({"id": i} for i in ids), "--on", "id"]

    def compact(self):
        if not self.groups:
            return None
        self.commit(self.rows, [])
        return ["compact", "out"]

    def restore(self):
        other = [n for n, state in self.revisions.items() if state != (self.rows, self.groups)]
        if not other:
            return None
        revision = self.rng.choice(other)
        self.commit(*self.revisions[revision])
        return ["restore", "out", revision]

    def vacuum(self):
        keep = self.rng.randint(1, 3)
        self.revisions = dict(list(self.revisions.items())[-keep:])
        return ["vacuum", "out", "--keep", keep]

    def next_command(self):
        choices = [self.append, self.add_columns, self.update, self.delete, self.delete]
        choices += [self.compact, self.restore, self.restore, self.vacuum]
        if len(self.columns()) > 2:
            choices += [self.fill, self.fill, self.drop_columns]
        return (
            self.rng.choice(choices if len(self.rows) > 5 else [self.append])()
            or self.next_command()
        )


def by_split(rows, columns=None):
    found = {}
    for row in rows:
        kept = {n: v for n, v in row.items() if n != "split" and (columns is None or n in columns)}
        found.setdefault(row["split"], []).append(kept)
    return found


def ours(revision=None):
    found = {}
    for split in SPLITS:
        try:
            found[split] = list(ss.open("out", split, revision=revision))
        except ss.UsageError:
            continue
    return found


def check_outside_readers(model):
    stored = [name for name in model.columns() if not any(name in g for g in model.groups)]
    expected, format = by_split(model.rows, stored), model.format
    # A glob gives the splits in the order of their names.
    together = [row for split in sorted(expected) for row in expected[split]]
    for split, rows in expected.items():
        assert pyarrow.dataset.dataset(f"out/{split}", format=format).to_table().to_pylist() == rows
    whole = pyarrow.dataset.dataset("out", format=format, exclude_invalid_files=True)
    assert whole.to_table().to_pylist() == together
    scan = pl.scan_parquet if format == "parquet" else pl.scan_ipc
    assert scan(f"out/**/*.{format}").collect().to_dicts() == together
    if format == "parquet":
        found = duckdb.sql("select * from 'out/**/*.parquet'").to_arrow_table()
        assert found.to_pylist() == together

    numbers = [group["number"] for group in manifest().get("added", [])]
    configs = ["added_columns" + f"_{number}" * (number > 1) for number in numbers]
    for config, columns in zip([None, *configs], [stored, *model.groups], strict=True):
        loaded = datasets.load_dataset(str(Path("out").resolve()), config, cache_dir="cache")
        assert {s: rows.to_list() for s, rows in loaded.items()} == by_split(model.rows, columns)


def kill(command, rng):
    call = rng.choice(CALLS)
    tracer = [
        "strace",
        "-f",
        "-o",
        "/dev/null",
        "-e",
        f"inject={call}:signal=KILL:when={rng.randint(1, 5)}",
    ]
    subprocess.run([*tracer, COMMAND, *map(str, command), "-q"], capture_output=True)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace delivers the kills")
@pytest.mark.parametrize(("seed", "format"), [*enumerate(["parquet", "arrow"] * 2)])
def test_any_sequence_of_edits_and_kills_gives_what_a_list_of_dicts_does(seed, format):
    rng = random.Random(seed)
    model = Model(rng, format)
    run(*model.append())
    for _ in range(22):
        before, command = by_split(model.rows), model.next_command()
        if rng.random() < 0.6:
            kill(command, rng)
            assert ours() in (before, by_split(model.rows)), command
            if command[0] == "drop-columns" and ours() != before:
                command = ["vacuum", "out", "--keep", 1000]  # Any writer finishes the commit.
        run(*command)
        assert ours() == by_split(model.rows), command
        assert ss.verify("out", quiet=True)
        check_outside_readers(model)
        assert [one["revision"] for one in ss.history("out")] == list(model.revisions), command
        for revision, (rows, _) in model.revisions.items():
            assert ours(revision) == by_split(rows), (command, revision)

    ss.vacuum("out")
    listed = manifest()["shards"]
    expected = {file["path"] for shard in listed for file in [shard, *shard.get("sides", [])]}
    assert {path for path in files() if not path.endswith((".json", ".md", "lock"))} == expected
    if format == "arrow":
        stored, kept = b"".join(files().values()), {row["id"] for row in model.rows}
        assert {i for i in range(next(model.ids)) if b"secret-%04d-" % i in stored} == kept


def test_the_dot_folder_grows_in_proportion_to_the_appends():
    def size():
        return sum(map(len, files("out/.shardsmith").values()))

    sizes = []
    for day in range(120):
        with open("growing.jsonl", "a") as file:
            file.write(jsonl_text([{"n": day}]))
        inputs = [write(f"{day}.jsonl", jsonl_text([{"n": -day - 1}])), "growing.jsonl"]
        ss.pack_table(inputs, "out", append=True, no_sync=True, quiet=True)
        sizes.append(size())
    assert sizes[119] - sizes[79] < 1.1 * (sizes[39] - sizes[0]) * 40 / 39
    assert ss.open("out", revision=2).to_arrow() == pa.table({"n": [-1, 0, -2, 1]})
