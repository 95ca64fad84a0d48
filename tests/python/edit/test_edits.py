"""Deleting, updating, compacting and going back."""

import hashlib
import json
import os
import pickle
import shutil
import warnings
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from recipes import RECIPES, write_input
from support import FROZEN, files, image_list, jsonl_text, manifest, picture, run, write
from tokenizers_for_tests import write_sentencepiece
from trees import plain_row, pressure, save, step


def numbers(count=10, path="out", **options):
    rows = [{"id": f"{i:03}", "n": i} for i in range(count)]
    ss.pack_table(rows, path, shard_rows=4, quiet=True, **options)
    return rows


def all_rows(path="out", **options):
    splits = (ss.open(path, split, **options) for split in ss.info(path)["splits"])
    return [plain_row(row) for s in splits for row in s]


def paths(path="out"):
    return [shard["path"] for shard in manifest(path)["shards"]]


def everything(path="out"):
    return b"".join(files(path).values())


@pytest.mark.parametrize("place", ["disk", "store"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_every_kind_takes_every_edit_and_an_append_brings_no_row_back(recipe, place, request):
    out = "out" if place == "disk" else request.getfixturevalue("store").url + "/out"
    arguments = write_input(recipe)
    arguments[arguments.index("--shard-rows") + 1] = 3 if recipe in ("arrays", "cgns") else 25
    run("pack", *arguments, "-o", out)
    first, key = all_rows(out), {"table": "s", "images": "md5"}.get(recipe, "id")
    readers = [ss.open(out, split) for split in ss.info(out)["splits"]]
    readers[0][0]

    ss.add_columns(out, lambda batch: {"size": [len(str(k)) for k in batch[key]]}, columns=key)
    expected = [row | {"size": len(str(row[key]))} for row in first]
    gone, changed = first[1][key], first[2][key]
    ss.update(out, {key: [changed], "size": [-1]}, on=key)
    ss.delete(out, [gone], on=key)
    expected = [r | {"size": -1} if r[key] == changed else r for r in expected if r[key] != gone]
    assert all_rows(out) == expected
    assert [plain_row(row) for rows in readers for row in rows] == first
    assert all_rows(out, revision=1) == first

    run("pack", *arguments, "-o", out, "--append")
    ss.compact(out)
    assert (all_rows(out), ss.info(out)["format_version"]) == (expected, 1)
    ss.restore(out, 1)
    assert all_rows(out) == first
    ss.restore(out, 4)
    ss.vacuum(out)
    assert all_rows(out) == expected
    assert ss.verify(out, quiet=True)
    assert [one["action"] for one in ss.history(out)] == ["restore"]


def test_an_edit_rewrites_just_the_shards_of_its_rows_under_names_that_keep_the_order():
    rows = numbers(12)
    before = files()
    summary = ss.delete("out", pc.field("n") == 5)
    assert (summary.affected, summary.files, summary.rows, summary.revision) == (1, 1, 11, 2)
    ss.update("out", [{"id": "006", "n": 60}], on="id")
    assert paths() == ["train/00000.arrow", "train/00001-r3.arrow", "train/00002.arrow"]
    assert all(files()[path] == before[path] for path in paths()[::2])
    assert all_rows() == [*rows[:5], {"id": "006", "n": 60}, *rows[7:]]
    assert not ss.update("out", [{"id": "006", "n": 60}], on="id").changed
    assert not ss.delete("out", lambda batch: [n == 5 for n in batch["n"]]).changed
    assert [(one["action"], one["rows"], one["affected"]) for one in ss.history("out")] == [
        ("pack", 12, 12),
        ("delete", 11, 1),
        ("update", 11, 1),
    ]
    assert "3             11  update 'n': 1 row" in run("history", "out").stdout
    assert (
        run("show", "out", "--revision", 1, "--rows", 5, "--json").stdout
        == '{"id": "005", "n": 5}\n'
    )


def test_large_batches_of_a_shard_survive_an_edit_beside_them():
    values = [bytes([i]) * (3 << 20) for i in range(14)]
    ss.pack_table(pa.table({"n": range(14), "data": values}), "out", quiet=True)
    ss.delete("out", [7], on="n")
    ss.update("out", {"n": [13], "data": [b""]}, on="n")
    assert ss.open("out")["data"] == [*values[:7], *values[8:13], b""]


def test_all_rows_of_a_split_or_of_a_dataset_may_go_and_come_back():
    rows = numbers(3)
    ss.pack_table([{"id": "t", "n": 9}], "out", append=True, split="test", input_name="t")
    with pytest.warns(UserWarning, match="'test' has no rows left"):
        ss.delete("out", ["t"], on="id")
    with pytest.warns(UserWarning, match="'train' has no rows left"):
        ss.delete("out", pc.field("n") >= 0)
    assert (len(ss.open("out")), ss.open("out").column_names) == (0, ["id", "n"])
    ss.pack_table(rows[:1], "out", append=True, input_name="again")
    assert all_rows() == rows[:1]
    ss.restore("out", 1)
    assert all_rows() == rows


def folder_of(kind):
    """Packs four files, and returns how, the key, and the bytes that only the second holds."""
    if kind == "images":
        for i in range(4):
            write(f"in/{i}.jpg", picture(i))
        return (
            ss.pack_images,
            "file_name",
            [picture(1)[-200:], hashlib.md5(picture(1)).hexdigest().encode()],
        )
    if kind == "text":
        for i in range(4):
            write(f"in/{i}.txt", f"the secret of {i}")
        options = {"tokenizer": write_sentencepiece(), "format": "arrow", "split": "train"}
        return lambda *a, **k: ss.pack_text(*a, **k, **options), "file_name", [b"secret of 1"]
    if kind == "arrays":
        for i in range(4):
            np.save(write(f"in/{i}.npy", b""), pressure(i, 0))
        return (
            lambda *a, **k: ss.pack_arrays(*a, **k, level=0, filters=[]),
            "id",
            [pressure(1, 0).tobytes()],
        )
    for i in range(4):
        save(f"in/{i}.cgns", step(i))
    return ss.pack_cgns, "id", [pressure(1, 0).tobytes()]


@pytest.mark.parametrize("kind", ["images", "text", "arrays", "cgns"])
def test_a_deleted_file_leaves_no_bytes_after_a_vacuum_and_stays_out_when_its_folder_changes(kind):
    pack, key, secrets = folder_of(kind)
    pack("in", "out", shard_rows=3)
    rows = all_rows()
    ss.delete("out", [rows[1][key]], on=key)
    assert all(secret in everything() for secret in secrets)
    assert ss.vacuum("out").freed > len(secrets[0])
    assert not any(secret in everything() for secret in secrets)
    assert all_rows() == [rows[0], *rows[2:]]
    assert ss.verify("out")

    first, second = sorted(Path("in").iterdir())[:2]
    shutil.copy(first, first.with_stem("00"))
    second.rename(second.with_stem("renamed"))
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        assert pack("in", "out", append=True).added == 1
    assert any("deleted or updated" in str(warning.message) for warning in caught)
    assert not any(secret in everything() for secret in secrets)


def test_an_updated_caption_does_not_make_its_image_a_changed_file():
    for i in (1, 2):
        write(f"in/{i}.jpg", picture(i))
        write(f"in/{i}.txt", f"caption {i}")
    ss.pack_images("in", "out")
    ss.update("out", {"file_name": ["2.jpg"], "caption": ["better"]}, on="file_name")
    write("in/0.jpg", picture(0))
    with warnings.catch_warnings(action="ignore"):
        ss.pack_images("in", "out", append=True)
    assert ss.open("out")["caption"] == ["caption 1", "better", None]


def test_an_array_stays_while_another_row_has_it():
    ss.pack_arrays({"a": np.ones(9), "b": np.ones(9), "c": np.zeros(9)}, "out")
    ss.delete("out", ["a", "c"], on="id")
    assert [blob["path"] for blob in manifest()["blobs"]] == [
        p for p in files() if p.endswith(".b2nd")
    ]
    assert (len(manifest()["blobs"]), all_rows()[0]["array"]) == (1, [1.0] * 9)


def test_the_schema_of_samples_becomes_that_of_a_pack_of_the_rest():
    samples = [{"id": f"s{i}", "sample": step(i, mesh=i // 2)} for i in range(5)]
    ss.pack_cgns(samples, "out", shard_rows=2)
    ss.pack_cgns(samples[1:4], "rest")
    ss.delete("out", ["s0", "s4"], on="id")
    assert all_rows() == all_rows("rest")
    assert ss.info("out")["trees"] == ss.info("rest")["trees"]


def test_updated_tokens_get_their_count_and_stale_columns_a_warning():
    rows = [{"id": i, "text": "the text"} for i in range(3)]
    ss.pack_text(rows, "out", write_sentencepiece(), split="train")
    with pytest.warns(UserWarning, match="made 'tokens' from 'text'"):
        ss.update("out", {"id": [1], "text": ["other"]}, on="id")
    ss.update("out", {"id": [1], "text": ["more"], "tokens": [[5] * 40]}, on="id")
    counts = ss.open("out")["token_count"]
    assert (counts[1], ss.info("out")["tokens"]) == (40, sum(counts))
    with pytest.raises(ss.UsageError, match="'split' cannot be updated"):
        ss.update("out", {"id": [1], "split": ["test"]}, on="id")
    with pytest.raises(ss.UsageError, match="'tokens' cannot be dropped"):
        ss.drop_columns("out", "tokens")


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda: ss.update("out", {"id": ["001"], "n": [1.5]}, "id"), ss.DataError, "'n' is int64"),
        (lambda: ss.update("out", {"id": ["001"] * 2, "n": [1, 2]}, "id"), ss.DataError, "once"),
        (lambda: ss.update("out", {"id": ["001"], "N": [1]}, "id"), ss.UsageError, "no column 'N'"),
        (lambda: ss.update("out", {"id": ["001"]}, "id"), ss.UsageError, "beside its key"),
        (
            lambda: ss.update("out", [{"id": "001", "n": 1}, {"id": "002"}], "id"),
            ss.UsageError,
            "same keys",
        ),
        (lambda: ss.delete("out", [1], on="id"), ss.UsageError, "string here and int64"),
        (lambda: ss.delete("out", ["001"]), ss.UsageError, "on="),
        (lambda: ss.delete("out", {"key": ["001"]}, on="id"), ss.UsageError, "in the table"),
        (lambda: ss.delete("out", lambda batch: True), ss.UsageError, "true or false for each"),
        (lambda: ss.drop_columns("out", ["id", "n"]), ss.UsageError, "must keep a column"),
        (lambda: ss.restore("out", 7), ss.NotFoundError, "only revision 1"),
        (lambda: ss.open("out", revision=0), ss.NotFoundError, "no revision 0"),
        (lambda: ss.open("out/train", revision=1), ss.UsageError, "has no revisions"),
        (lambda: ss.vacuum("out", keep=0), ss.UsageError, "1 or more"),
        (lambda: ss.compact("out/train"), ss.NotFoundError, "not a dataset"),
    ],
)
def test_a_wrong_edit_names_its_cause_and_changes_nothing(edit, error, message):
    numbers()
    before = files()
    with pytest.raises(error, match=message):
        edit()
    assert files() == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("keys.txt", "001\n007"),
        ("keys.txt", "\ufeffID\r\n\r\n 001 \r\n007\r\n001\r\n"),
        ("keys.txt", "001\n007\n".encode("utf-16")),
        ("keys.csv", "Takedowns\nId;Reason\n001;a\n\n007;b\n"),
        ("keys.jsonl", '{"id": "001"}\n{"id": "007"}\n'),
    ],
)
def test_keys_come_from_files_as_people_save_them(name, text):
    rows = numbers()
    summary = json.loads(run("delete", "out", write(name, text), "--on", "id", "--json").stdout)
    assert (summary["affected"], all_rows()) == (2, [r for r in rows if r["n"] not in (1, 7)])


def test_keys_that_match_nothing_and_bad_lines_are_not_passed_over():
    numbers()
    told = run("delete", "out", write("keys.csv", "id\n1\n002\n"), "--on", "id").stderr
    assert '1 key of the table is in no row of the dataset, such as {"id": "1"}' in told
    assert (
        "keys.jsonl:2"
        in run("delete", "out", write("keys.jsonl", '{"id": "003"}\n{\n'), status=1).stderr
    )
    assert len(ss.open("out")) == 9
    values = write("values.csv", "id,n\n003,1\n004,many\n")
    assert (
        "values.csv:3: the dataset's 'n' is int64"
        in run("update", "out", values, "--on", "id", status=1).stderr
    )
    values = write("values.jsonl", '{"id": "003", "n": 1}\n{"id": "004"}\n')
    assert "no 'n' in 1 row" in run("update", "out", values, "--on", "id").stderr


def test_a_damaged_shard_is_not_given_a_fresh_checksum():
    numbers()
    shard = Path("out/train/00000.arrow")
    shard.write_bytes(shard.read_bytes().replace(b"002", b"00X"))
    with pytest.raises(ss.DataError, match="00000.arrow is damaged"):
        ss.delete("out", ["001"], on="id")


def test_compact_joins_neighbours_that_fit_and_keeps_each_splits_order():
    for i in range(7):
        split = "test" if i % 3 == 2 else "train"
        ss.pack_table([{"n": i}], "out", append=True, split=split, input_name=str(i), shard_rows=4)
    rows = all_rows()
    assert ss.compact("out").files == 2
    assert paths() == ["train/00000-r8.arrow", "test/00000-r8.arrow", "train/00004.arrow"]
    assert all_rows() == rows
    assert not ss.compact("out").changed


def test_a_job_goes_on_with_its_revision_until_that_is_vacuumed():
    rows = numbers(12)
    opened = ss.open("out")
    loader = ss.Loader(opened, 4)
    batches = iter(loader)
    next(batches)
    state, saved, expected = loader.state_dict(), pickle.dumps(opened), next(batches)["id"]
    untouched = ss.open("out")
    ss.delete("out", pc.field("n") < 6)
    ss.pack_table([{"id": "x", "n": 0.5}], "out", append=True, input_name="wider")
    assert list(untouched) == list(pickle.loads(saved)) == rows
    loader = ss.Loader(ss.open("out", revision=1), 4)
    loader.load_state_dict(state)
    assert list(next(iter(loader))["id"]) == list(expected)

    ss.vacuum("out", keep=2)
    assert len(ss.open("out", revision=2)) == 6
    with pytest.raises(ss.NotFoundError, match="no revision 1 any more.*revisions 2 to 3"):
        ss.open("out", revision=1)


def test_an_overwrite_frees_the_files_of_all_revisions():
    numbers()
    ss.add_columns("out", {"secret": ["hidden"] * 10})
    ss.delete("out", ["001"], on="id")
    ss.pack_table([{"a": 1}], "out", overwrite=True)
    assert [path for path in files() if not path.endswith((".json", ".md", "lock"))] == paths()
    assert "added_columns" not in Path("out/README.md").read_text()
    assert [one["action"] for one in ss.history("out")] == ["overwrite"]


def test_a_copy_without_the_dot_folder_can_go_back_to_how_it_came():
    rows = numbers()
    ss.add_columns("out", {"m": range(10)})
    shutil.copytree("out", "copy", ignore=shutil.ignore_patterns(".*"))
    ss.delete("copy", pc.field("m") > 0)
    ss.restore("copy", 2)
    assert all_rows("copy") == [row | {"m": row["n"]} for row in rows]


def test_an_edit_leaves_an_unfinished_pack_alone():
    numbers()
    more = write("more.jsonl", jsonl_text([{"id": "x"}]))
    ss.pack_table(more, "out", append=True, plan_only=True)
    with pytest.raises(ss.ConflictError, match="unfinished pack"):
        ss.delete("out", ["001"], on="id")
    ss.vacuum("out")
    ss.run("out")
    assert ss.commit("out").rows == 11


def test_a_damaged_delta_is_named_and_spares_the_newest_revision():
    numbers()
    ss.delete("out", ["001"], on="id")
    delta = Path("out/.shardsmith/manifest-00001.json")
    delta.write_text(delta.read_text().replace('\\"revision\\": 1', '\\"revision\\": 7'))
    with pytest.raises(ss.DataError, match="manifest-00001.json is damaged"):
        ss.open("out", revision=1)
    assert len(ss.open("out")) == 9


def test_the_same_edits_give_the_same_bytes_with_any_threads_and_without_maps():
    write("scores.csv", "id,score\n" + "".join(f"{i:03},{i / 2}\n" for i in range(10)))
    for path, threads, maps in [("a", 1, "1"), ("b", 4, "0")]:
        numbers(path=path)
        for edit in (["add-columns", path, "scores.csv"], ["delete", path, write("k.txt", "002")]):
            run(
                *edit,
                "--on",
                "id",
                "--threads",
                threads,
                env=os.environ | {"SHARDSMITH_MMAP": maps},
            )
    assert files("a") == files("b")


def test_a_dataset_of_the_first_release_has_a_history_to_go_back_in():
    shutil.copytree(FROZEN / "version-1", "out")
    rows = all_rows()
    ss.delete("out", lambda batch: [i == 0 for i in range(len(next(iter(batch.values()))))])
    assert len(all_rows()) < len(rows)
    ss.restore("out", 1)
    assert (all_rows(), [one["action"] for one in ss.history("out")]) == (
        rows,
        ["pack", "delete", "restore"],
    )


def test_the_frozen_dataset_of_version_2_opens_goes_back_and_grows():
    shutil.copytree(FROZEN / "version-2", "out")
    rows = [{"id": i, "square": i * i} for i in range(5)]
    assert (manifest()["format_version"], all_rows()) == (2, rows[:1] + rows[2:])
    assert (all_rows(revision=2), ss.verify("out").ok) == (rows, True)
    ss.pack_table([{"id": 5}], "out", append=True, input_name="more")
    joined = """select * from 'out/train/*.parquet'
                positional join read_parquet('out/__added-columns/1/train/*.side')"""
    assert duckdb.sql(joined).fetchall() == [(0, 0), (2, 4), (3, 9), (4, 16), (5, None)]


def test_a_flat_dataset_gives_no_new_shard_the_number_of_one_that_was_rewritten():
    image_list(6)
    ss.compat.make_arrow("list.csv", "out", 0, 3)
    ss.delete("out", ["caption 1"], on="text_zh")
    ss.compat.make_arrow("list.csv", "out", 3, 6)
    ss.delete("out", ["caption 0", "caption 4"], on="text_zh")
    assert paths() == ["00000-r4.arrow", "00001-r4.arrow"]
    assert ss.open("out")["text_zh"] == ["caption 2", "caption 3", "caption 5"]


@pytest.mark.parametrize(
    ("keys", "flags"),
    [(b"007\n", []), (b"id\r\n007\r\n", []), (b"why,id\nold,007\n", ["--delimiter", ","])],
)
def test_keys_to_delete_come_from_a_pipe(keys, flags):
    ss.pack_table([{"id": "007"}, {"id": "7"}], "out", no_sync=True)
    result = run("delete", "out", "-", "--on", "id", *flags, stdin=keys)
    assert ss.open("out")["id"] == ["7"]
    assert "until `vacuum`" in result.stdout


@pytest.mark.parametrize("table", [b"why,id\nold,007\n", b'{"id": "007"}\n'])
def test_a_piped_table_is_not_taken_for_keys(table):
    ss.pack_table([{"id": "007"}], "out", no_sync=True)
    result = run("delete", "out", "-", "--on", "id", stdin=table, status=2)
    assert "starts as a table" in result.stderr


def test_an_empty_list_of_keys_gets_a_warning():
    ss.pack_table([{"id": "007"}], "out", no_sync=True)
    assert "has no keys" in run("delete", "out", "-", "--on", "id", "--quiet").stderr
