import gzip
import json

import pyarrow as pa
import pytest
import shardsmith as ss
import support
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from support import jsonl_text, packed, rejects, rows, run, write

ROWS = [
    {"id": i, "text": f'"{i}" 猫\n]}}', "tags": ["a"] * i, "size": {"w": i / 2}} for i in range(6)
]
PLAIN = jsonl_text(ROWS).encode()

SAVED_AS = {
    "crlf": PLAIN.replace(b"\n", b"\r\n"),
    "cr": PLAIN.replace(b"\n", b"\r"),
    "bom and blank lines": b"\xef\xbb\xbf\n" + PLAIN.replace(b"\n", b"\n \n"),
    "utf-16": PLAIN.decode().encode("utf-16"),
    "no last newline": PLAIN[:-1],
    "array": json.dumps(ROWS, ensure_ascii=False),
    "indented array": json.dumps(ROWS, indent=2),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "later keys in another order": jsonl_text(
        [ROWS[0]] + [dict(reversed(row.items())) for row in ROWS[1:]]
    ),
    "gzip members": b"".join(gzip.compress(PLAIN[i : i + 50]) for i in range(0, len(PLAIN), 50)),
    "padded gzip": gzip.compress(PLAIN) + bytes(100),
    "zstd frames": zstandard.compress(PLAIN[:99]) + zstandard.compress(PLAIN[99:]),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_saved_another_way_gives_the_same_dataset(form):
    contents = write("other", SAVED_AS[form]).read_bytes()
    run("pack", "table", "-", "-o", "piped", stdin=contents)
    outputs = [packed(write("clean.jsonl", PLAIN)), packed("other"), "piped"]
    assert rows(outputs[1]) == ROWS
    assert len({support.manifest(out)["dataset_hash"] for out in outputs}) == 1


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
@pytest.mark.parametrize("lost", [1, 5, 40])
def test_a_cut_off_stream_is_an_error(compress, lost):
    with pytest.raises(ss.DataError, match="a.z: .*cut off"):
        packed(write("a.z", compress(PLAIN)[:-lost]))


def test_a_cut_off_array_is_an_error():
    with pytest.raises(ss.DataError, match="a.json:1: .*cut off"):
        packed(write("a.json", json.dumps(ROWS)[:-1]))


shapes = st.recursive(
    st.sampled_from([st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(), st.text()]).map(
        lambda leaf: st.none() | leaf
    ),
    lambda inner: (
        inner.map(lambda values: st.none() | st.lists(values, max_size=3))
        | st.dictionaries(st.text(max_size=3), inner, max_size=3).map(
            lambda fields: st.fixed_dictionaries({}, optional=fields)
        )
    ),
    max_leaves=5,
)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(value[key]) for key in sorted(value) if value[key] is not None}
    return [without_nulls(element) for element in value] if isinstance(value, list) else value


@given(
    shapes.flatmap(lambda values: st.lists(values, min_size=1, max_size=6)),
    st.booleans(),
    st.integers(1, 4),
)
def test_whatever_python_writes_is_read_back_from_text_and_from_dicts(
    values, ascii_only, shard_rows
):
    written = [{"x": value} for value in values]
    write("a.jsonl", "\n".join(json.dumps(row, ensure_ascii=ascii_only) for row in written))
    for source in ("a.jsonl", written):
        out = packed(source, shard_rows=shard_rows)
        assert repr(without_nulls(rows(out))) == repr(without_nulls(written))
        assert repr(list(ss.open(out))) == repr(rows(out))


@given(
    st.lists(
        st.sampled_from([*'{}[]",:\\-.e01 u', '"a"', "true", "null", "NaN", "00e9", "\t"]),
        max_size=7,
    )
)
def test_a_line_is_accepted_exactly_if_python_accepts_it(parts):
    line = '{"x":' + "".join(parts) + "}"
    out = packed(write("a.jsonl", '{"x": 1}\n' + line), column_type={"x": "string"})
    try:
        json.loads(line)
    except ValueError:
        assert [reject["line"] for reject in rejects(out)] == [2]
    else:
        assert len(rows(out)) == 2


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"new": 1, "a": ', "not valid JSON"),
        (b'{"a": 1} {"a": 2}', "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"a": 1, "a": 2}', "twice"),
        (b'{"b": "\\ud800"}', "lone surrogate"),
        (b'{"b": "\\udc00"}', "lone surrogate"),
        (b'{"b": "\xff"}', "not UTF-8"),
        (b'{"b": ' + b"[" * 100_000, "nested more than"),
    ],
    ids=range(8),
)
def test_a_bad_line_is_rejected_and_leaves_no_trace(line, reason):
    out = packed(write("a.jsonl", b'{"a": 1}\n\n' + line + b'\n{"a": 3}\n'))
    assert rows(out) == [{"a": 1}, {"a": 3}]
    [reject] = rejects(out)
    assert (reject["file"], reject["line"]) == ("a.jsonl", 3)
    assert reason in reject["reason"]


@pytest.mark.parametrize("shard_rows", [1, 2, 100])
def test_late_keys_and_wider_types_settle_into_one_schema(shard_rows):
    written = [
        {"n": 1, "m": None, "big": 1},
        {"n": 2, "m": {"a": 1}},
        {"n": 2.5, "m": {"b": []}, "late": "x", "big": 2**64 - 1},
    ]
    out = packed(write("a.jsonl", jsonl_text(written)), shard_rows=shard_rows)
    assert rows(out) == [
        {"n": 1.0, "m": None, "big": 1, "late": None},
        {"n": 2.0, "m": {"a": 1, "b": None}, "big": None, "late": None},
        {"n": 2.5, "m": {"a": None, "b": []}, "big": 2**64 - 1, "late": "x"},
    ]


def test_a_key_that_appears_late_in_a_shard_leaves_one_shard():
    out = packed(write("a.jsonl", jsonl_text([{"a": i} for i in range(40_000)] + [{"b": True}])))
    [shard] = support.shard_tables(out)
    assert shard.equals(pa.table({"a": [*range(40_000), None], "b": [None] * 40_000 + [True]}))


@pytest.mark.parametrize("shard_rows", [1, 3, 100])
@pytest.mark.parametrize(
    ("early", "late"),
    [
        (1, "one"),
        ([1], {"a": 1}),
        ({"a": 1}, {"a": True}),
        (2**53 + 1, 0.5),
        (-1, 2**63),
        (1, 2**70),
    ],
)
def test_a_clash_stops_with_its_line_and_a_remedy_that_works(early, late, shard_rows):
    write("a.jsonl", jsonl_text([{"my x": early}] * 4 + [{"my x": late}]))
    message = run(
        "pack", "table", "a.jsonl", "-o", "out", "--shard-rows", shard_rows, status=1
    ).stderr
    assert "a.jsonl:5: column 'my x" in message
    assert "--column-type 'my x=string'" in message
    ss.pack_table("a.jsonl", "out", shard_rows=shard_rows, column_type={"my x": "string"})
    texts = [
        v if isinstance(v, str) else json.dumps(v, separators=(",", ":"))
        for v in [early] * 4 + [late]
    ]
    assert support.table()["my x"].to_pylist() == texts
