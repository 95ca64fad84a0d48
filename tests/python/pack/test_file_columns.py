"""--file-column and --expand-json, which every kind of pack takes."""

import json
import os
import random

import datasets
import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
import support
from support import files, jsonl_text, picture, rejects, rows, run, tar_bytes, write
from tokenizers_for_tests import write_sentencepiece
from trees import save, step

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("kind", ["table", "images", "text", "arrays", "cgns"])
def test_every_kind_stores_named_files_and_expands_json(kind):
    write("a.jpg", picture()), write("001", "first"), write("002", "")
    np.save("a.npy", np.ones(2))
    save("a.cgns", step())
    column, value = {
        "images": ("path", "a.jpg"),
        "arrays": ("path", "a.npy"),
        "cgns": ("path", "a.cgns"),
    }.get(kind, ("text", "the text"))
    clips = ["001", "gone", "", "002", "."]
    lines = [[i, value, clip, json.dumps({"n": i})] for i, clip in enumerate(clips)]
    write("a.csv", support.csv_text([["id", column, "clip", "meta"], *lines]))
    flags = ["--file-column", "clip", "--expand-json", "meta", "--format", "arrow"]
    flags += ["--tokenizer", write_sentencepiece(), "--split", "train"] if kind == "text" else []
    run("pack", kind, "a.csv", "-o", "out", *flags)
    assert [(row["clip_path"], row["clip"], row["n"]) for row in rows()] == [
        ("001", b"first", 0),
        ("", None, 2),
        ("002", b"", 3),
    ]
    assert [(r["line"], r["kind"], r["path"]) for r in rejects()] == [
        (3, "missing", "gone"),
        (6, "missing", "."),
    ]
    assert not any(field.metadata for field in support.table().schema if "clip" in field.name)
    run("pack", kind, "a.csv", "-o", "workers", *flags, "--plan-only")
    run("run", "workers"), run("commit", "workers")
    assert files("workers") == files()


def test_a_programs_samples_may_name_files():
    given = [{"sample": step(i), "log": name} for i, name in enumerate(["gone", "a.log"])]
    write("a.log", "converged")
    assert ss.pack_cgns(given, "out", file_column="log").rejected == 1
    assert [row["log"] for row in ss.open("out")] == [b"converged"]


@pytest.mark.parametrize(
    ("column", "stored", "paths"),
    [
        ("audio", "audio", "audio_path"),
        ("audio_file_name", "audio", "audio_file_name"),
        ("audio_paths", "audios", "audio_paths"),
        ("file_name", "file", "file_name"),
        ("file", "file", "file_path"),
    ],
)
def test_the_bytes_and_the_paths_both_get_a_name(column, stored, paths):
    write("sounds/a.wav", "RIFF")
    other = stored if stored != column else paths
    ss.pack_table([{column: "a.wav", other: 1}], "out", file_column=column, root="sounds")
    assert rows() == [{paths: "a.wav", stored: b"RIFF", f"input_{other}": 1}]


@pytest.mark.parametrize("shard_rows", [1, 100])
def test_lists_of_files_keep_their_shape_even_on_one_line_of_json(shard_rows):
    write("a", "A"), write("b", "B")
    given = [
        {"n": 0},
        {"clips": None},
        {"clips": ["b", None, "a"]},
        {"clips": []},
        {"clips": ["a"]},
    ]
    write("a.json", json.dumps(given))
    ss.pack_table("a.json", "out", file_column="clips?", shard_rows=shard_rows)
    assert [row["clips"] for row in rows()] == [None, None, [b"B", None, b"A"], [], [b"A"]]


def test_hugging_faces_struct_is_filled_in_and_keeps_its_feature():
    path = str(write("a.jpg", picture()).resolve())
    features = datasets.Features({"scan": datasets.Image()})
    given = datasets.Dataset.from_dict({"scan": [path, None, picture(1)]}, features=features)
    ss.pack_table(given, "out", file_column="scan")
    os.remove(path)
    assert [row["scan"] for row in rows()] == [
        {"bytes": picture(), "path": path},
        None,
        {"bytes": picture(1), "path": None},
    ]
    assert datasets.load_dataset("out", cache_dir="cache")["train"][0]["scan"].size == (24, 16)


def test_a_folder_counts_only_the_files_that_no_row_names():
    for split in ("train", "test"):
        write(f"in/{split}/a.wav", split)
        write(f"in/{split}/metadata.csv", "file_name,words\na.wav,hello\n")
    write("in/test/spare.wav", "")
    summary = ss.pack_table("in", "out", file_column="file_name")
    assert [row["file"] for row in rows(split="test")] == [b"test"]
    [said] = summary.warnings
    assert said.endswith("1 .wav, such as test/spare.wav")


def test_files_larger_than_a_batch_give_the_same_bytes_on_any_threads():
    contents = [random.Random(i).randbytes(size << 20) for i, size in enumerate([7, 20, 1])]
    for i, one in enumerate(contents):
        write(f"{i}.bin", one)
    write("a.jsonl", jsonl_text({"id": i, "video": f"{i % 3}.bin"} for i in range(6)))
    for threads in (1, 4):
        ss.pack_table(
            "a.jsonl", f"out{threads}", file_column="video", threads=threads, no_sync=True
        )
    assert files("out1") == files("out4")
    assert [row["video"] for row in rows("out1")] == contents * 2


def test_a_cell_of_more_than_two_gibibytes_is_rejected_unread():
    os.truncate(write("half", ""), 2**30)
    os.truncate(write("whole", ""), 2**31)
    write("a", "A")
    given = [{"clips": ["half", "half"]}, {"clips": ["whole"]}, {"clips": ["a"]}]
    assert ss.pack_table(given, "out", file_column="clips").reject_kinds == {"too large": 2}


@pytest.mark.parametrize("option", ["file_column", "expand_json"])
def test_a_mistyped_or_unfit_column_is_refused(option):
    with pytest.raises(ss.DataError, match="Did you mean 'audio'"):
        ss.pack_table([{"audio": "a"}], "out", **{option: "adio"})
    with pytest.raises(ss.DataError, match="'n' .*int64"):
        ss.pack_table([{"n": 1}], "out", **{option: "n"})


def test_columns_of_files_cannot_clash():
    with pytest.raises(ss.UsageError, match="another's name"):
        ss.pack_table([], "out", file_column=["audio", "audio_path"])
    with pytest.raises(ss.UsageError, match="reads the column 'photo' itself"):
        ss.pack_images([], "out", image_column="photo", file_column="photo")


@pytest.mark.parametrize("layout", ["tar", "folder"])
def test_img2datasets_json_becomes_columns(layout):
    members = {}
    for key, caption in [("000", "a cat"), ("001", "a dog")]:
        facts = {"url": f"u{key}", "key": key, "caption": caption, "width": 256, "error": None}
        facts["exif"] = json.dumps({"Make": key})
        members[f"{key}.jpg"] = picture(key)
        members[f"{key}.json"] = json.dumps(facts, indent=4).encode()
        members[f"{key}.txt"] = caption.encode()
    for name, contents in ({"0.tar": tar_bytes(members)} if layout == "tar" else members).items():
        write(f"in/{name}", contents)
    assert ss.pack_images("in", "out", expand_json=["json", "exif"]).warnings == []
    row = rows()[1]
    for name in ("md5", "height", "format", "orientation", "image"):
        del row[name]
    assert row == {
        "key": "001",
        "file_name": "001.jpg",
        "caption": "a dog",
        "url": "u001",
        "input_width": 256,
        "width": 24,
        "error": None,
        "Make": "001",
    }


@pytest.mark.parametrize("shard_rows", [1, 100])
@pytest.mark.parametrize("spell", [json.dumps, dict])
def test_a_key_with_a_columns_name_loses_no_value(shard_rows, spell):
    pairs = [("a", "a"), ("b", "other"), (None, "c"), ("d", None)]
    given = [{"text": own, "meta": spell({"text": inner})} for own, inner in pairs]
    ss.pack_table(
        [*given, {"text": "e", "meta": None}], "out", expand_json="meta", shard_rows=shard_rows
    )
    assert [(row["text"], row["meta_text"]) for row in rows()] == [
        ("a", None),
        ("b", "other"),
        ("c", None),
        ("d", None),
        ("e", None),
    ]


def test_expanded_json_has_the_values_that_python_reads_and_bad_text_is_rejected():
    objects = [{"n": 2**60, "box": [1, 2.5], "deep": {"é": "\n"}}, {"n": -1, "late": True}]
    texts = ["[1]", json.dumps(objects[0]), '{"n": ', json.dumps(objects[1]), " ", "null"]
    ss.pack_table(pa.table({"id": range(6), "json": texts}), "out", expand_json="json")
    nothing = dict.fromkeys(["n", "box", "deep", "late"])
    expected = zip([1, 3, 4, 5], [*objects, {}, {}], strict=True)
    assert rows() == [{"id": i} | nothing | found for i, found in expected]
    assert [(r["line"], r["text"]) for r in rejects()] == [(1, "[1]"), (3, '{"n":')]


def test_keys_of_mixed_types_stop_the_pack_until_their_type_is_declared():
    given = pa.table({"json": ['{"zip": 1}', '{"zip": "007"}']})
    with pytest.raises(ss.DataError, match="<rows>:2: the key 'zip'.*--column-type zip=string"):
        ss.pack_table(given, "out", expand_json="json")
    ss.pack_table(given, "out", expand_json="json", column_type={"zip": "string"})
    assert rows() == [{"zip": "1"}, {"zip": "007"}]


def test_other_options_can_name_the_new_columns():
    write("a.wav", "RIFF")
    facts = [{"uid": i, "label": name, "clip": "a.wav"} for i, name in enumerate("ba")]
    write("a.jsonl", jsonl_text({"path": str(write("a.jpg", picture())), "m": m} for m in facts))
    options = {"file_column": "clip", "labels": True, "id_column": "uid", "test": 1.0}
    ss.pack_images("a.jsonl", "out", expand_json="m", **options)
    assert [(row["label"], row["clip"]) for row in rows(split="test")] == [
        (1, b"RIFF"),
        (0, b"RIFF"),
    ]
