"""Every recipe's lists, saved as people save them, and files that could mean two things."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss
from recipes import RECIPES
from support import csv_text, jsonl_text, manifest, picture, rejects, rows, run, write
from tokenizers_for_tests import write_json
from trees import save, step

pytestmark = pytest.mark.filterwarnings("ignore:.*the text above it is left out")

FOLDER = "my data/été 猫"


def listed(recipe):
    """Writes the files that a list names, and returns the list."""
    notes = ['a "cat", asleep', "猫; 狗", "007"]
    if recipe in ("table", "text"):
        return [["id", "text"], *([f"r{i}", note] for i, note in enumerate(notes))]
    extension = {"images": "jpg", "arrays": "npy", "cgns": "cgns"}[recipe]
    names = [f"ünï 猫/file {i}.{extension}" for i in range(3)]
    for i, name in enumerate(names):
        path = write(Path(FOLDER, name), picture(i))
        if recipe == "arrays":
            np.save(path, np.arange(i + 2))
        elif recipe == "cgns":
            shutil.move(save("plain.cgns", step(i, points=9)), path)
    header = {"images": ["img_path", "text_zh"], "arrays": ["array", "caption"]}
    return [header.get(recipe, ["path", "caption"]), *map(list, zip(names, notes, strict=True))]


def pack(recipe, name, contents, output, **options):
    if recipe == "text":
        options |= {"tokenizer": write_json()}
    path = write(Path(FOLDER, name), contents)
    getattr(ss, f"pack_{recipe}")(path, output, no_sync=True, **options)
    assert not Path(output, "rejects.jsonl").exists()
    return manifest(output)["dataset_hash"]


def saved_as_text(clean):
    return {
        "a BOM": "\ufeff" + clean,
        "UTF-16": clean.encode("utf-16"),
        "CRLF": clean.replace("\n", "\r\n"),
        "CR": clean.replace("\n", "\r"),
        "blank rows": "\n" + clean.replace("\n", "\n\n"),
        "no last newline": clean[:-1],
    }


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_way_to_save_a_list_gives_the_same_dataset(recipe):
    header, *body = table = listed(recipe)
    clean = csv_text(table, lineterminator="\n")
    records = [dict(zip(header, row, strict=True)) for row in body]
    tables = saved_as_text(clean) | {
        "semicolons": csv_text(table, delimiter=";"),
        "tabs": csv_text(table, delimiter="\t"),
        "a sep line": "sep=;\r\n" + csv_text(table, delimiter=";"),
        "a title": "Export of May\n\n" + clean,
        "spaces in the header": csv_text([[f" {name} " for name in header], *body]),
        "upper case": csv_text([[name.upper() for name in header], *body]),
        "words": csv_text([[name.replace("_", " ").title() for name in header], *body]),
    }
    objects = saved_as_text(jsonl_text(records)) | {
        "JSON Lines": jsonl_text(records),
        "an array": json.dumps(records),
        "an indented array": json.dumps(records, indent=2, ensure_ascii=False),
        "keys in another order": jsonl_text(
            [records[0], *(dict(reversed(r.items())) for r in records[1:])]
        ),
        "upper case": jsonl_text({key.upper(): v for key, v in r.items()} for r in records),
    }
    expected = pack(recipe, "list.csv", clean, "clean")
    for name, forms in [("list.csv", tables), ("list.jsonl", objects)]:
        for form, contents in forms.items():
            if recipe != "table" or form not in ("upper case", "words"):
                assert pack(recipe, name, contents, f"{name} {form}") == expected, (name, form)


def test_the_first_rows_keys_order_the_columns_and_change_no_row():
    records = [{"a": 1, "b": {"c": 2, "d": 3}}, {"b": {"d": 6, "c": 5}, "a": 4}]
    ss.pack_table(write("a.jsonl", jsonl_text(records[::-1])), "out")
    assert rows() == records[::-1]
    assert list(rows()[1]) == ["b", "a"]


def test_a_name_that_is_spelled_otherwise_in_a_later_file_fills_the_same_column():
    inputs = [write("a.csv", "user_id,Score\n1,2\n"), write("b.csv", "User ID,SCORE\n3,4.5\n")]
    with pytest.warns(UserWarning, match="b.csv: its column '.*' is taken for"):
        ss.pack_table(inputs, "out")
    with pytest.warns(UserWarning, match="c.jsonl: its column '.*' is taken for"):
        ss.pack_table(write("c.jsonl", '{"score": 6, "userId": 5}'), "out", append=True)
    assert rows() == [{"user_id": i, "Score": s} for i, s in [(1, 2), (3, 4.5), (5, 6)]]


def test_names_that_may_mean_different_things_stay_apart():
    inputs = [write("a.csv", "T,mass,Mass\n1,2,3\n"), write("b.csv", "t,Mass\n4,5\n")]
    with pytest.warns(UserWarning, match="'mass' and 'Mass' are separate columns"):
        ss.pack_table(inputs, "out")
    assert [list(row.values()) for row in rows()] == [[1, 2, 3, None], [None, None, 5, 4]]


@pytest.mark.parametrize("form", saved_as_text("\n"))
def test_lines_of_text_and_caption_files(form):
    saved = saved_as_text("one é\ntwo\n")[form]
    ss.pack_text(write("a.txt", saved), "lines", write_json(), lines=True, split="train")
    assert ss.open("lines")["text"] == ["one é", "two"]

    write(f"{FOLDER}/à b.JPG", picture())
    write(f"{FOLDER}/à b.txt", saved_as_text("a café\n")[form])
    with tarfile.open("a.tar", "w") as archive:
        archive.add(FOLDER)
    for output, source in [("folder", FOLDER), ("tar", "a.tar")]:
        ss.pack_images(source, output)
        row = ss.open(output)[0]
        assert row.get("caption", row.get("txt")).strip() == "a café"


@pytest.mark.parametrize(("text", "encoding"), [("猫在睡觉", "gbk"), ("café", "windows-1252")])
def test_other_encodings_are_never_guessed(text, encoding):
    write("a.csv", f"id,text\n1,plain\n2,{text}\n".encode(encoding))
    write("a.jsonl", f'{{"text": "plain"}}\n{{"text": "{text}"}}\n'.encode(encoding))
    for name, line in [("a.csv", 3), ("a.jsonl", 2)]:
        arguments = ["pack", "table", name, "-o", f"{name}.out", "--max-rejects", "0"]
        error = run(*arguments, status=1).stderr
        assert f"{name}:{line}" in error
        assert "--encoding" in error
        run(*arguments, "--encoding", encoding)
        assert rows(f"{name}.out")[1]["text"] == text


TYPED = ["1,5", "1.234,56", "1,234", "007", "00.5", "+33123456", "12345678901234567890", "1e400"]


@pytest.mark.filterwarnings("ignore:.*is kept as text")
@pytest.mark.parametrize("value", TYPED)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_what_is_not_plainly_a_number_stays_as_typed(value, delimiter):
    table = [["id", "value"], [1, "25"], [2, value]]
    ss.pack_table(write("a.csv", csv_text(table, delimiter=delimiter)), "out")
    assert [row["value"] for row in rows()] == ["25", value]


def test_decimal_commas_between_semicolons_do_not_move_the_columns():
    ss.pack_table(write("a.csv", "x;y\n1,5;2,5\n3,5;4,5\n"), "out")
    assert rows() == [{"x": "1,5", "y": "2,5"}, {"x": "3,5", "y": "4,5"}]


def test_long_numbers_in_json_are_exact_or_refused():
    ss.pack_table(write("a.jsonl", '{"a": "007", "b": 18446744073709551615}'), "out")
    assert rows() == [{"a": "007", "b": 2**64 - 1}]
    write("b.jsonl", '{"b": 123456789012345678901234567890}')
    assert "--column-type" in run("pack", "table", "b.jsonl", "-o", "long", status=1).stderr


@pytest.mark.parametrize(
    ("recipe", "option"),
    [("images", "--image-column"), ("arrays", "--array-column"), ("cgns", "--sample-column")],
)
def test_two_columns_that_could_be_the_path_stop_with_the_option(recipe, option):
    _, first, second, _ = listed(recipe)
    path = write(Path(FOLDER, "a.csv"), csv_text([["path", "file_name"], [first[0], second[0]]]))
    assert option in run("pack", recipe, path, "-o", "out", status=1).stderr
    run("pack", recipe, path, "-o", "out", option, "file_name")


@pytest.mark.parametrize("recipe", ["images", "arrays", "cgns"])
def test_two_metadata_tables_in_a_folder_are_named(recipe):
    header, *body = listed(recipe)
    write(Path(FOLDER, "metadata.csv"), csv_text([header, *body]))
    write(Path(FOLDER, "metadata.jsonl"), jsonl_text([dict(zip(header, body[0], strict=True))]))
    with pytest.raises(ss.DataError, match="both .*metadata.csv and .*metadata.jsonl"):
        getattr(ss, f"pack_{recipe}")(FOLDER, "out")


def test_a_title_above_json_lines_is_a_reject():
    ss.pack_table(write("a.jsonl", 'Export of May\n{"a": 1}\n'), "out")
    assert (rows(), rejects()[0]["line"]) == ([{"a": 1}], 1)
