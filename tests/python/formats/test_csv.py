import gzip

import pyarrow as pa
import pytest
import shardsmith as ss
import support
from hypothesis import given
from hypothesis import strategies as st
from support import csv_text, packed, rejects, rows, run, write

CLEAN = [
    ["id", "caption", "score"],
    [1, 'a "cat", asleep', 0.5],
    [2, "猫; 狗", 2.25],
    [3, "NA", ""],
]
EXPECTED = [
    {"id": 1, "caption": 'a "cat", asleep', "score": 0.5},
    {"id": 2, "caption": "猫; 狗", "score": 2.25},
    {"id": 3, "caption": "NA", "score": None},
]
PLAIN = csv_text(CLEAN, lineterminator="\n")

SAVED_AS = {
    "crlf": csv_text(CLEAN),
    "cr": csv_text(CLEAN, lineterminator="\r"),
    "doubled cr": csv_text(CLEAN, lineterminator="\r\r\n"),
    "bom": "\ufeff" + PLAIN,
    "utf-16": PLAIN.encode("utf-16"),
    "utf-16 without a mark": PLAIN.encode("utf-16-be"),
    "utf-32": PLAIN.encode("utf-32"),
    "semicolons": csv_text(CLEAN, delimiter=";"),
    "tabs": csv_text(CLEAN, delimiter="\t"),
    "pipes": csv_text(CLEAN, delimiter="|"),
    "sep line": "sep=;\n" + csv_text(CLEAN, delimiter=";"),
    "all quoted": csv_text(CLEAN, quoting=1),
    "blank rows": "\n" + PLAIN.replace("\n", "\n\n,,\n  \n"),
    "title": "Export of May\n" + PLAIN,
    "title with a comma": "Export, May 2024\n\n" + PLAIN,
    "padded title": "Export,,\n,,\n" + PLAIN,
    "no last newline": PLAIN[:-1],
    "trailing delimiters": PLAIN.replace("\n", ",\n"),
    "spaces in the header": PLAIN.replace("id,caption,score", " id,caption ,score "),
    "spaces after commas": PLAIN.replace(",", ", ").replace(",  ", ", "),
    "gzip": gzip.compress(PLAIN.encode()),
}


@pytest.mark.filterwarnings("ignore:.*the text above it is left out")
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_saved_another_way_gives_the_same_dataset(form):
    clean = packed(write("clean.csv", PLAIN))
    other = packed(write("other.csv", SAVED_AS[form]))
    assert rows(other) == EXPECTED
    assert support.manifest(other)["dataset_hash"] == support.manifest(clean)["dataset_hash"]


def test_group_headings_above_the_header_are_passed_over():
    with pytest.warns(UserWarning, match="line 2 is read as the header"):
        out = packed(write("a.csv", "Size,,Place,\nw,h,x,y\n1,2,3,4\n"))
    assert rows(out) == [{"w": 1, "h": 2, "x": 3, "y": 4}]
    with pytest.warns(UserWarning, match="line 2 is read as the header"):
        out = packed(write("b.csv", "Details,,Values\nid,name,score\n1,a,3\n"))
    assert rows(out) == [{"id": 1, "name": "a", "score": 3}]


def test_a_header_that_may_be_a_row_is_mentioned():
    with pytest.warns(UserWarning, match="though it holds a number"):
        packed(write("a.csv", "cat,0.5\ndog,0.7\n"))


def test_a_skipped_title_is_mentioned():
    with pytest.warns(UserWarning, match="line 2 is read as the header.*Export of May"):
        packed(write("a.csv", SAVED_AS["title"]))


cell = st.text(st.sampled_from('ab ,;"\n\r\t\\é猫\0'), max_size=8)


@pytest.mark.filterwarnings("ignore:.*stray quote")
@given(
    st.lists(st.tuples(cell, cell), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([0, 1]),
)
def test_whatever_python_writes_is_read_back(pairs, delimiter, quoting):
    written = [["id", "caption", "text"]] + [[i, *pair] for i, pair in enumerate(pairs)]
    out = packed(write("a.csv", csv_text(written, delimiter=delimiter, quoting=quoting)))
    assert [list(row.values()) for row in rows(out)] == written[1:]


def test_quoted_line_breaks_survive_every_buffer_boundary():
    captions = [f'line "{i}"\n' + "x" * (i % 97) + "\r\nend" for i in range(40_000)]
    out = packed(
        write("a.csv", csv_text([["id", "caption"], *enumerate(captions)])), shard_rows=17_001
    )
    assert support.table(out)["caption"].to_pylist() == captions


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20", ""], [1, -20, None]),
        (["1", "2.5", "1e-05"], [1.0, 2.5, 1e-5]),
        (["1.50", "2.25"], [1.5, 2.25]),
        (["0.30000000000000004", "1.0"], [0.1 + 0.2, 1.0]),
        (["1.000000000000000056e-01"], [0.1]),
        (["True", "false", ""], [True, False, None]),
        *[
            (text, text)
            for text in [
                ["007", "8"],
                ["1234567890123456", "1"],
                ["1.10", "1.1"],
                ["12e34", "5"],
                ["+5", "5"],
                ["1,5", "2"],
                ["NA", "1"],
                ["nan", "1.5"],
                ["true", "1"],
                ["0.12345678901234567890123"],
                ["-0"],
                ["1e+999"],
                ["", ""],
            ]
        ],
    ],
)
@pytest.mark.filterwarnings("ignore:.*kept as text")
def test_a_column_is_typed_only_where_nothing_is_lost(cells, values):
    out = packed(write("a.csv", csv_text([["id", "x"], *enumerate(cells)])))
    assert repr([row["x"] for row in rows(out)]) == repr(values)


@pytest.mark.parametrize("name", ["text_zh", "Caption", "prompt", "text"])
def test_a_caption_is_text_even_if_all_are_numbers(name):
    assert rows(packed(write("a.csv", f"id,{name}\n1,7\n2,1.50\n"))) == [
        {"id": 1, name: "7"},
        {"id": 2, name: "1.50"},
    ]


def test_late_text_makes_a_column_text_in_every_file():
    write("a.csv", "id,x\n" + "".join(f"{i},1.50\n" for i in range(50)))
    write("b.csv", "id,x\n50,n/a\n")
    with pytest.warns(UserWarning, match="b.csv:2: column 'x' is kept as text because of 'n/a'"):
        out = packed("*.csv", shard_rows=7)
    assert support.table(out)["x"].to_pylist() == ["1.50"] * 50 + ["n/a"]


def test_late_text_in_a_pipe_stops_with_the_line_and_the_remedy():
    text = ("id,x\n" + "".join(f"{i},5\n" for i in range(200_000)) + "0,n/a\n").encode()
    message = run("pack", "table", "-", "-o", "out", stdin=text, status=1).stderr
    assert "<stdin>:200002" in message
    assert "--column-type x=string" in message
    run("pack", "table", "-", "-o", "out", "--column-type", "x=string", stdin=text)
    assert support.table()["x"][-2:].to_pylist() == ["5", "n/a"]


def test_declared_types_are_parsed_and_misfits_rejected():
    write("a.csv", "zip,n,day\n1,3,2024-05-01\n2,300,2024-05-02\n3,,\n")
    out = packed("a.csv", column_type={"zip": "string", "N": pa.int8(), "day": "date"})
    assert support.table(out).schema.types == [pa.string(), pa.int8(), pa.date32()]
    assert [row["n"] for row in rows(out)] == [3, None]
    assert [(reject["line"], reject["kind"]) for reject in rejects(out)] == [(3, "wrong type")]
    with pytest.raises(ss.DataError, match="no input has a column 'zap'"):
        packed("a.csv", column_type={"zap": "string"})


@pytest.mark.parametrize("later", ["bird", '"a, bird"', '"bird" too'])
@pytest.mark.filterwarnings("ignore:.*kept as typed")
def test_a_stray_quote_costs_only_its_own_line(later):
    out = packed(write("a.csv", f'path,caption\na.jpg,"cat\nb.jpg,dog\nc.jpg,{later}\n'))
    assert [row["path"] for row in rows(out)] == ["b.jpg", "c.jpg"]
    assert [(r["file"], r["line"], r["text"]) for r in rejects(out)] == [("a.csv", 2, 'a.jpg,"cat')]


@pytest.mark.parametrize(
    "text",
    [
        'path,caption\na.jpg,"cat\nb.jpg,dog\nc.jpg,5 inch"\n',
        'caption,path\n"cat,a.jpg\ndog,b.jpg\n5 inch",c.jpg\n',
    ],
)
def test_two_stray_quotes_that_make_valid_csv_are_pointed_out(text):
    with pytest.warns(UserWarning, match="a.csv:2: .* line 4 .* stray quote"):
        packed(write("a.csv", text))


def test_a_value_that_goes_on_after_its_quote_is_kept_as_typed():
    with pytest.warns(UserWarning, match="a.tsv:2"):
        out = packed(write("a.tsv", 'id\ttext\n1\t"Hi" she said\n2\t5" nail\n'))
    assert [row["text"] for row in rows(out)] == ['"Hi" she said', '5" nail']


def test_malformed_rows_are_rejected_with_their_lines():
    text = 'id,text\n1,"two\nlines"\n2,one, two\n3\nid,text\n4,"a \\"b\\" c"\n5,ok\n'
    out = packed(write("a.csv", text))
    assert [row["id"] for row in rows(out)] == [1, 5]
    assert [reject["line"] for reject in rejects(out)] == [4, 5, 6, 7]


def test_unquoted_commas_in_every_row_do_not_shift_the_header():
    write("a.csv", "key,words\n" + "".join(f"k{i},one,two\n" for i in range(5)))
    with pytest.raises(ss.DataError, match="3 values where the header has 2"):
        packed("a.csv")


@pytest.mark.parametrize("name", ["text", "utterance"])
def test_a_single_column_is_read_as_lines(name):
    out = packed(write("a.csv", f"{name}\nwell, yes\nno, never\nmaybe; so\n"))
    assert [row[name] for row in rows(out)] == ["well, yes", "no, never", "maybe; so"]


def test_an_unnamed_column_with_values_is_kept():
    assert rows(packed(write("a.csv", ",text\n0,a\n"))) == [{"column_1": 0, "text": "a"}]


def test_a_repeated_name_is_refused():
    with pytest.raises(ss.DataError, match="a.csv:1: .*two columns 'x'"):
        packed(write("a.csv", "x,x\n1,2\n"))


def test_the_delimiter_can_be_named():
    assert rows(packed(write("a.csv", "a:b\n1:x,y\n"), delimiter=":")) == [{"a": 1, "b": "x,y"}]


@pytest.mark.parametrize(
    ("encoding", "text"), [("gb18030", "两条小狗"), ("cp1252", "café €"), ("latin-1", "café")]
)
def test_another_encoding_stops_with_the_line_until_it_is_named(encoding, text):
    write("a.csv", f"id,text\n1,plain\n2,{text}\n".encode(encoding))
    with pytest.raises(ss.DataError, match="a.csv:3: .*--encoding"):
        packed("a.csv")
    assert rows(packed("a.csv", encoding=encoding))[1]["text"] == text
