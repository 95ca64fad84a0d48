"""Options that do not fit together are refused or warned of, by name."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from PIL import Image
from support import FROZEN, jsonl_text, rejects, rows, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MODEL = FROZEN / "version-1-text/model/spiece.model"
ROWS = [{"id": 1, "text": "one"}, {"id": 2, "text": "two"}]


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"id_column": "id"}, "--id-column has no effect without --validation or --test"),
        (
            {"id_column": "id", "split": "a"},
            "--id-column has no effect, since --split puts every row in one split",
        ),
        ({"id_column": "id", "test": 0.5}, None),
    ],
)
def test_an_id_column_that_chooses_nothing_is_warned_of(options, warning):
    assert ss.pack_table(ROWS, "out", **options).warnings == ([warning] if warning else [])


@pytest.mark.parametrize("end", ["bos", "eos"])
def test_a_token_that_is_named_but_not_added_is_warned_of(end):
    named = {f"{end}_token": "</s>"}
    summary = ss.pack_text(ROWS, "out", MODEL, **named)
    assert summary.warnings == [f"--{end}-token is added to no document without --{end}"]
    assert ss.pack_text(ROWS, "added", MODEL, **named, **{end: True}).warnings == []


def test_lines_with_a_table_is_warned_of():
    summary = ss.pack_text([{"text": "one\ntwo"}], "out", MODEL, lines=True)
    assert (summary.rows, len(summary.warnings)) == (1, 1)
    assert "--lines cuts only plain text" in summary.warnings[0]
    summary = ss.pack_text(write("a.txt", "one\ntwo"), "plain", MODEL, lines=True)
    assert (summary.rows, summary.warnings) == (2, [])


def test_a_patch_beside_blocks_is_warned_of():
    np.save("a.npy", np.zeros((8, 8)))
    [warning] = ss.pack_arrays("a.npy", "out", patch=(2, 2), blocks=(4, 4)).warnings
    assert "--patch has no effect, since --blocks" in warning


def test_sample_per_without_a_folder_is_warned_of():
    tree = ["CGNSTree", None, [["Base", np.array([3, 3], "i4"), [], "CGNSBase_t"]], "CGNSTree_t"]
    summary = ss.pack_cgns([{0.0: tree}], "out", sample_per="file")
    assert any("--sample-per has no effect" in warning for warning in summary.warnings)


@pytest.mark.parametrize("blocks", [(2, 4), (2, 2, 2)])
def test_blocks_that_fit_no_chunk_are_not_blamed_on_the_rows(blocks):
    np.save("a.npy", np.zeros((8, 8)))
    with pytest.raises(ss.UsageError, match="--blocks .* --chunks"):
        ss.pack_arrays("a.npy", "out", chunks=(2, 2), blocks=blocks)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expand_json": ["j", "j?"]}, "--expand-json names 'j' twice"),
        ({"expand_json": "j", "file_column": "j"}, "--expand-json .* --file-column"),
        ({"expand_json": "j", "column_type": {"j": "int64"}}, "--expand-json .* --column-type"),
    ],
)
def test_an_expanded_column_serves_no_other_option(options, message):
    with pytest.raises(ss.UsageError, match=message):
        ss.pack_table([{"j": '{"k": 1}'}], "out", **options)


def test_an_expanded_column_may_be_declared_as_text_as_a_conflict_advises():
    source = write("a.jsonl", jsonl_text([{"j": {"k": 1}}, {"j": {"k": "a"}}]))
    with pytest.raises(ss.DataError, match="--column-type j=string"):
        ss.pack_table(source, "out", expand_json="j")
    ss.pack_table(source, "out", expand_json="j", column_type={"j": "string", "k": "string"})
    assert rows() == [{"k": "1"}, {"k": "a"}]


def test_max_side_hides_no_damage_from_check_pixels():
    file = io.BytesIO()
    Image.effect_noise((200, 160), 60).save(file, "JPEG")
    whole = file.getvalue()
    images = [{"image": whole}, {"image": whole[:-2000] + whole[-2:]}]
    for output, options in [("checked", {}), ("shrunk", {"max_side": 20})]:
        assert ss.pack_images(images, output, check_pixels=True, **options).rows == 1
    assert rejects("shrunk") == rejects("checked")


@pytest.mark.parametrize("option", [{"delimiter": ";"}, {"encoding": "latin1"}])
@pytest.mark.parametrize(
    "edit",
    [
        lambda **option: ss.add_columns("out", lambda batch: {"n": batch["id"]}, **option),
        lambda **option: ss.add_columns("out", {"n": [1, 2]}, **option),
        lambda **option: ss.update("out", "new.parquet", "id", **option),
        lambda **option: ss.delete("out", pc.field("id") == 1, **option),
    ],
)
def test_an_edit_takes_options_for_text_only_with_a_text_file(edit, option):
    ss.pack_table(ROWS, "out", no_sync=True)
    pq.write_table(pa.table({"id": [1], "text": ["new"]}), "new.parquet")
    with pytest.raises(ss.UsageError, match=f"--{next(iter(option))} is for a table in a"):
        edit(**option)
    assert rows() == ROWS


def test_a_delimiter_makes_a_txt_file_of_keys_a_table():
    ss.pack_table(ROWS, "out", no_sync=True)
    ss.delete("out", write("keys.txt", "text;why\none;old\n"), on="text", delimiter=";")
    assert rows() == ROWS[1:]


def test_a_misused_key_or_list_of_columns_is_named():
    ss.pack_table(ROWS, "out", no_sync=True)
    with pytest.raises(ss.UsageError, match="has no 'one'. Name the key with on="):
        ss.delete("out", write("keys.txt", "one\ntwo\n"))
    for columns in (["id"], ["text", "text"]):
        with pytest.raises(ss.UsageError, match="columns= or --columns names"):
            ss.update("out", ROWS, "id", columns)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda: ss.add_columns("out", {"n": [1, 2]}, executor="ray"),
            "executor is for a function",
        ),
        (lambda: ss.add_columns("out", {"n": [1, 2]}, format="numpy"), "format is for a function"),
        (lambda: ss.delete("out", [1], on="id", columns=["id"]), "columns is for a function"),
        (lambda: ss.delete(ss.open("out"), [1], on="id"), "not an open dataset"),
        (lambda: ss.info(ss.open("out")), "not an open dataset"),
        (lambda: ss.pack_text(ROWS, "new", ss.Tokenizer(MODEL), eos_token="a"), "^eos_token is"),
    ],
)
def test_an_argument_that_a_call_cannot_use_is_named(edit, message):
    ss.pack_table(ROWS, "out", no_sync=True)
    with pytest.raises(ss.UsageError, match=message):
        edit()
    assert rows() == ROWS


def test_an_edit_without_a_table_takes_no_delimiter():
    ss.pack_table(ROWS, "out", no_sync=True)
    with pytest.raises(TypeError, match="'delimiter' is not an option"):
        ss.vacuum("out", delimiter=";")
