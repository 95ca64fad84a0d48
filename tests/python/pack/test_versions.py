"""What a pack does with a folder that holds a dataset already."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
import support
from support import files, image_list, jsonl_text, manifest, rejects, rows, run, write


def numbers(path, values):
    return write(path, "n,text\n" + "".join(f"{n},t{n}\n" for n in values))


def column(folder="out"):
    return support.table(folder)["n"].to_pylist()


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("out").rglob("*") if path.is_file()}


@pytest.mark.parametrize("options", [{}, {"append": True}])
def test_the_same_command_on_a_finished_dataset_does_nothing(options):
    ss.pack_table(numbers("a.csv", range(9)), "out", shard_rows=4)
    before = stamps()
    summary = ss.pack_table(
        Path("a.csv").resolve(), "out", shard_rows=4, threads=3, max_rejects=5, **options
    )
    assert (summary.rows, summary.changed) == (9, False)
    assert stamps() == before


@pytest.mark.parametrize(
    ("name", "values", "flags"),
    [
        ("a.csv", range(10), []),
        ("a.csv", range(8), []),
        ("a.csv", [*range(8), 99], []),
        ("b.csv", range(9), []),
        ("a.csv", range(9), ["--shard-rows", 3]),
        ("a.csv", range(9), ["--split", "test"]),
    ],
)
def test_other_inputs_or_options_are_refused_with_the_choices(name, values, flags):
    ss.pack_table(numbers("a.csv", range(9)), "out")
    before = files()
    message = run("pack", "table", numbers(name, values), "-o", "out", *flags, status=1).stderr
    assert "--append" in message
    assert "--overwrite" in message
    assert files() == before


def test_a_dataset_that_has_lost_a_shard_is_not_called_finished():
    ss.pack_table(numbers("a.csv", range(9)), "out")
    os.remove("out/train/00000.arrow")
    with pytest.raises(ss.DataError, match="00000.arrow is missing.*--overwrite"):
        ss.pack_table("a.csv", "out")


def test_another_root_is_refused():
    image_list(2, "a/list.csv")
    shutil.copytree("a", "b")
    ss.pack_images("a/list.csv", "out", root="a")
    with pytest.raises(ss.ConflictError, match="--root"):
        ss.pack_images("a/list.csv", "out", root="b")


def test_append_adds_just_the_new_rows_and_changes_no_shard():
    image_list(7, missing=[1])
    ss.pack_images("list.csv", "out", shard_rows=5)
    before = {name: contents for name, contents in files().items() if name.endswith(".arrow")}
    listed = image_list(13, missing=[1, 9])
    os.remove("images/0.jpg")
    summary = ss.pack_images("list.csv", "out", append=True)
    assert (summary.added, summary.rows, summary.rejected) == (5, 11, 2)
    assert [row["img_path"] for row in rows()] == [
        path for i, (path, _) in enumerate(listed) if i not in (1, 9)
    ]
    assert [reject["line"] for reject in rejects()] == [3, 11]
    assert before.items() <= files().items()


def test_append_takes_a_list_that_another_program_saved():
    ss.pack_table(write("a.csv", "n,text\n1,a"), "out")
    ss.pack_table(write("a.csv", '\ufeff"n";"text"\r\n"1";"a"\r\n"2";"b"\r\n'), "out", append=True)
    assert column() == [1, 2]


@pytest.mark.parametrize("values", [[0, 1, 9, 3, 4, 5], [9, 1, 2, 3, 4], [0, 1], [1, 0, 2, 3, 4]])
@pytest.mark.parametrize("kind", ["file", "generator", "table"])
def test_append_refuses_when_consumed_rows_differ(values, kind):
    def source(wanted):
        if kind == "file":
            return numbers("a.csv", wanted)
        return pa.table({"n": wanted}) if kind == "table" else ({"n": n} for n in wanted)

    ss.pack_table(source(range(4)), "out", shard_rows=3)
    before = files()
    with pytest.raises(ss.ConflictError, match="has changed"):
        ss.pack_table(source(values), "out", append=True)
    assert files() == before
    ss.pack_table(source(range(6)), "out", append=True)
    assert column() == list(range(6))


def test_a_name_tells_new_rows_from_a_replay():
    ss.pack_table([{"n": 1}], "out")
    for _ in range(2):
        ss.pack_table([{"n": 2}], "out", append=True, input_name="second")
    assert column() == [1, 2]


def test_a_file_of_the_same_name_elsewhere_is_another_input():
    ss.pack_table(numbers("monday/a.csv", [1]), "out")
    ss.pack_table(numbers("tuesday/a.csv", [2]), "out", append=True)
    numbers("tuesday/a.csv", [2, 3])
    ss.pack_table("*/a.csv", "out", append=True)
    assert column() == [1, 2, 3]


@pytest.mark.filterwarnings("ignore:.*from another folder")
@pytest.mark.parametrize("ignored", [[], [".shardsmith"]])
def test_a_project_that_has_moved_still_appends(ignored):
    ss.pack_table(numbers("old/a.csv", [1, 2]), "old/out")
    shutil.copytree("old", "new", ignore=shutil.ignore_patterns(*ignored))
    ss.pack_table(numbers("new/a.csv", [1, 2, 3]), "new/out", append=True)
    assert column("new/out") == [1, 2, 3]


def test_append_widens_old_shards_under_new_numbers():
    ss.pack_table(write("a.jsonl", jsonl_text([{"n": 1}, {"n": 2}])), "out", shard_rows=1)
    ss.pack_table(
        write("a.jsonl", jsonl_text([{"n": 1}, {"n": 2}, {"n": 0.5, "m": "x"}])), "out", append=True
    )
    assert rows() == [{"n": 1, "m": None}, {"n": 2, "m": None}, {"n": 0.5, "m": "x"}]
    assert sorted(os.listdir("out/train")) == ["00002.arrow", "00003.arrow", "00004.arrow"]


def test_append_does_not_launder_a_damaged_shard():
    ss.pack_table([{"text": "intact"}], "out")
    shard = Path("out/train/00000.arrow")
    shard.write_bytes(shard.read_bytes().replace(b"intact", b"broken"))
    with pytest.raises(ss.DataError, match="00000.arrow is damaged"):
        ss.pack_table([{"other": 1}], "out", append=True, input_name="more")


@pytest.mark.filterwarnings("ignore:.*kept as text")
def test_append_keeps_the_types_of_csv_columns():
    ss.pack_table(write("a.csv", "n,code\n1,A1\n"), "out")
    ss.pack_table(write("b.csv", "n,code\n,7\n"), "out", append=True)
    assert rows() == [{"n": 1, "code": "A1"}, {"n": None, "code": "7"}]
    with pytest.raises(ss.DataError, match="c.csv:2: .*--column-type n=string"):
        ss.pack_table(write("c.csv", "n,code\nx,8\n"), "out", append=True)
    ss.pack_table("c.csv", "out", append=True, column_type={"n": "string"})
    assert column() == ["1", None, "x"]


def test_append_cannot_move_rows_between_splits():
    ss.pack_table(numbers("a.csv", range(9)), "out", test=0.2, id_column="n")
    with pytest.raises(ss.ConflictError, match="--test"):
        ss.pack_table(numbers("a.csv", range(12)), "out", test=0.5, append=True)


def test_overwrite_replaces_only_the_dataset_and_reuses_no_number():
    write("a.csv", "n,text\n1,a\nbad\n")
    ss.pack_table("a.csv", "out")
    ss.pack_table(numbers("b.csv", [5]), "out", split="test", append=True)
    mine = {"notes.txt": b"1", "train/notes.txt": b"2", "train/mine.arrow": b"3"}
    for name, contents in mine.items():
        write(f"out/{name}", contents)
    card = Path("out/README.md")
    card.write_text(card.read_text().replace("---\n", "---\nlicense: mit\n", 1) + "My words.\n")

    ss.pack_table(numbers("a.csv", [7]), "out", overwrite=True)
    assert column() == [7]
    public = {name for name in files() if not name.startswith(".")}
    assert public == {"README.md", "manifest.json", "train/00001.arrow", *mine}
    assert all(
        words in card.read_text()
        for words in ["license: mit", "My words.", manifest()["dataset_hash"]]
    )
    assert "test/" not in card.read_text()


def test_the_old_version_stays_until_the_new_one_is_committed():
    ss.pack_table([{"n": -1}], "out")
    early_reader = ss.open("out")

    def failing():
        yield from ({"n": n} for n in range(10))
        assert ss.open("out")[:]["n"] == [-1]
        raise KeyError("the source broke")

    with pytest.raises(KeyError):
        ss.pack_table(failing(), "out", overwrite=True, shard_rows=2)
    assert column() == [-1]
    with pytest.raises(ss.DataError, match="no rows"):
        ss.pack_table([], "out", overwrite=True)
    ss.pack_table(({"n": n} for n in [5]), "out", overwrite=True, shard_rows=2)
    assert column() == [5]
    with pytest.raises(ss.NotFoundError, match="replaced"):
        early_reader[0]


@pytest.mark.parametrize("name", ["train/00000.arrow", "rejects.jsonl", "manifest.json", "train"])
def test_a_foreign_file_is_never_replaced(name):
    write(f"out/{name}", "{}")
    with pytest.raises(ss.Error, match=name):
        ss.pack_table([{"n": 1}], "out", overwrite=True)
    assert Path("out", name).read_text() == "{}"


def test_a_foreign_readme_is_left_alone():
    write("out/README.md", "Mine")
    with pytest.warns(UserWarning, match="README.md"):
        ss.pack_table([{"n": 1}], "out")
    assert Path("out/README.md").read_text() == "Mine"


def test_a_second_writer_is_told():
    def racing():
        yield {"n": 1}
        assert (
            "another pack or edit is writing"
            in run("pack", "table", numbers("a.csv", [2]), "-o", "out", status=1).stderr
        )

    ss.pack_table(racing(), "out")
    assert column() == [1]


def test_a_list_of_datasets_is_read_during_a_commit_and_after_it():
    for name, length in [("first", 2), ("second", 3)]:
        np.save(f"{name}.npy", np.arange(length))
        ss.pack_arrays(f"{name}.npy", name, quiet=True)
    work = Path("second/.shardsmith/pack-00001")
    work.mkdir()
    numbered = json.loads(Path("second/.shardsmith/manifest-00001.json").read_text())
    for path, staged in numbered["cleanup"]["staged"]:
        Path("second", path).rename(work / staged)
    during, unread = ss.open(["first", "second"]), ss.open(["first", "second"])
    assert [row["array"][...].tolist() for row in during] == [[0, 1], [0, 1, 2]]
    ss.commit("second")
    assert not work.exists()
    assert [row["array"][...].tolist() for row in unread] == [[0, 1], [0, 1, 2]]
