import itertools
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from loaders import numbers
from support import manifest, packed, run
from tokenizers_for_tests import write_sentencepiece
from trees import contents, pack, run_of


def order(view):
    return view.with_format("numpy")["n"]


@pytest.mark.parametrize("size", [0, 1, 2, 3, 255, 256, 257, 511, 1025, 65_537, 131_071])
def test_a_shuffle_is_a_bijection(size):
    for seed in range(3):
        assert np.sort(order(numbers(size).shuffle(seed))).tolist() == list(range(size))


def test_the_order_for_a_seed_never_changes():
    assert order(numbers(10).shuffle(0)).tolist() == [8, 5, 1, 3, 7, 0, 9, 4, 6, 2]


def chi_square(counts, cells):
    """In deviations from what chance gives."""
    expected = sum(counts) / cells
    total = sum((n - expected) ** 2 for n in [*counts, *[0] * (cells - len(counts))]) / expected
    return abs(total - (cells - 1)) / np.sqrt(2 * (cells - 1))


def test_a_shuffle_mixes_well():
    five = numbers(5)
    orders = Counter(tuple(five.shuffle(seed)["n"]) for seed in range(12_000))
    assert chi_square(list(orders.values()), 120) < 4
    size = 100_003
    first, second = (order(numbers(size).shuffle(seed)) for seed in (0, 1))
    for a, b in [(np.arange(size), first), (first[:-1], first[1:]), (first, second)]:
        for cell in (lambda x: x * 32 // size, lambda x: x % 32):
            assert chi_square(np.bincount(32 * cell(a) + cell(b)).tolist(), 1024) < 4


def test_views_of_100_billion_rows_need_no_table():
    huge = ss.concat([ss.concat([numbers(100_000)] * 1000)] * 1000)
    view = ss.mix([huge.shuffle(1).select(range(5, 10**11, 2)), huge], [1, 2])
    assert len(view) == 150 * 10**9
    assert len(set(view[-100:]["n"])) > 60


@pytest.mark.parametrize("seed", range(10))
def test_views_compose_and_pickle_as_pyarrow_computes_them(seed):
    random = np.random.default_rng(seed)
    size = 70_000 if seed == 0 else 500
    keys = pa.array(random.integers(0, 200, size).astype(str), mask=random.random(size) < 0.1)
    table = pa.table({"n": range(size), "key": keys, "x": random.random(size)})
    view = ss.open(packed(table, shard_rows=size // 3, format=["arrow", "parquet"][seed % 2]))
    for name in random.permutation(["shuffle", "select", "range", "filter", "unique"]):
        if name == "shuffle":
            view, table = view.shuffle(seed), table.take(order(numbers(len(table)).shuffle(seed)))
        elif name == "select":
            rows = random.integers(-len(table), len(table), 2 * len(table))
            view, table = view.select(rows), table.take(rows % len(table))
        elif name == "range":
            rows = range(len(table) - 2, -1, -1)
            view, table = view.select(rows), table.take(list(rows))
        elif name == "filter":
            test = (pc.field("x") > 0.3) & (pc.field("key") != "7") | pc.field("key").is_null()
            view, table = view.filter(test), table.filter(test)
        else:
            values = table["key"].to_pylist()
            firsts = {key: i for i, key in reversed(list(enumerate(values)))}
            rows = [i for i, key in enumerate(values) if key is None or firsts[key] == i]
            view, table = view.unique("key"), table.take(rows)
    again = pickle.loads(pickle.dumps(view))
    assert view.take(slice(None)) == again.take(slice(None)) == table
    assert ss.Loader(again).state_dict() == ss.Loader(view).state_dict()


def test_filter_and_unique_read_only_their_columns():
    out = packed(pa.table({"n": range(1000), "text": [f"row {i}" * 9 for i in range(1000)]}))
    shard = Path(out, manifest(out)["shards"][0]["path"])
    offsets = pa.ipc.open_file(shard).get_batch(0)["text"].buffers()[1].to_pybytes()[40:80]
    shard.write_bytes(shard.read_bytes().replace(offsets, b"\x7f" * 40))
    view = ss.open(out).filter(pc.field("n") < 20).unique("n")
    assert len(view) == 20
    with pytest.raises(ss.DataError):
        view[:]


def test_wrong_views_say_what_is_wrong():
    rows = ss.from_arrow(pa.table({"n": [1, 2], "list": [[1], [2]]}))
    assert len(rows.filter(pc.scalar(True))) == len(rows.filter(pc.field(0) > 0)) == 2
    for make, reason in [
        (lambda: rows.filter(pc.field("m") > 1), "columns n, list"),
        (lambda: rows.filter(pc.field("n") + 1), "true or false"),
        (lambda: rows.filter(lambda row: True), "true or false for each"),
        (lambda: rows.unique("list"), "nested"),
        (lambda: rows.select([2]), "out of range"),
        (lambda: rows.select(range(3)), "out of range"),
        (lambda: rows.shuffle(-1), "seed"),
        (lambda: rows.join(pa.table({"n": ["1"]}), "n"), "int64 here and string"),
        (lambda: ss.mix([rows, rows], [1]), "weights"),
        (lambda: ss.mix([rows, rows.select([])], [1, 1]), "is empty"),
    ]:
        with pytest.raises(ss.Error, match=reason):
            make()


def test_unique_keeps_values_apart_that_only_look_alike():
    table = pa.table(
        {
            "a": ["x", "xy", "x", "x"],
            "b": pa.array(["yz", "z", "yz", ""]).dictionary_encode(),
            "n": range(4),
        }
    )
    assert ss.from_arrow(table).unique(["a", "b"])["n"] == [0, 1, 3]


IMAGES = pa.table({"md5": ["a", "b", None, "a", "c"], "text": list("VWXYZ"), "n": range(5)})
NEW = pa.table(
    {"md5": pa.array(["c", "a"], pa.large_string()), "text": ["C", "A"], "score": [3, 1]}
)


@pytest.mark.parametrize(
    ("missing", "texts", "scores"),
    [
        ("null", ["A", None, None, "A", "C"], [1, None, None, 1, 3]),
        ("keep", ["A", "W", "X", "A", "C"], [1, None, None, 1, 3]),
        ("drop", ["A", "A", "C"], [1, 1, 3]),
    ],
)
def test_a_join_adds_and_replaces_columns(missing, texts, scores):
    view = pickle.loads(pickle.dumps(ss.open(packed(IMAGES)).join(NEW, "md5", missing)))
    assert view.schema.names == ["md5", "text", "n", "score"]
    assert (view["text"], view[::-1]["score"]) == (texts, scores[::-1])


def test_a_missing_or_repeated_key_is_an_error_unless_allowed():
    with pytest.raises(ss.DataError, match=r"row 1, 'b'.*missing="):
        ss.from_arrow(IMAGES).join(NEW, "md5")
    with pytest.raises(ss.DataError, match=r"rows 0 and 3.*'a'.*repeated="):
        ss.from_arrow(NEW).join(IMAGES, "md5")
    assert ss.from_arrow(NEW).join(IMAGES, "md5", repeated="first")["n"] == [4, 0]
    assert ss.from_arrow(NEW).join(IMAGES, "md5", repeated="last")["n"] == [4, 3]


@pytest.mark.parametrize("width", [2, 4, 8])
@pytest.mark.parametrize("encoded", [False, True])
def test_both_zeros_are_one_key_and_so_are_all_nans(width, encoded):
    values = np.array([0.0, -0.0, np.nan, -np.nan, np.nan, 1.0, -1.0, np.inf], f"f{width}")
    values.view(f"u{width}")[4] += 1
    keys = pa.DictionaryArray.from_arrays(range(8), values) if encoded else values
    rows = ss.from_arrow(pa.table({"k": keys, "same": ["a"] * 8, "n": range(8)}))
    assert rows.unique(["same", "k"])["n"] == [0, 2, 5, 6, 7]
    other = pa.table({"k": values[[1, 3, 5]], "v": ["zero", "nan", "one"]})
    assert rows.join(other, "k", missing="drop")["v"] == ["zero"] * 2 + ["nan"] * 3 + ["one"]


def test_integer_keys_match_by_value():
    left = ss.from_arrow(pa.table({"k": pa.array([-1, 5], pa.int8())}))
    right = pa.table({"k": pa.array([2**64 - 1, 5], pa.uint64()), "v": [1, 2]})
    assert left.join(right, "k", "null")["v"] == [None, 2]


@pytest.mark.parametrize(("length", "counts"), [(None, [150, 50, 0, 100]), (60, [30, 10, 0, 20])])
def test_a_mix_follows_its_weights_in_every_prefix_and_reports_repeats(length, counts):
    sizes = [40, 50, 9, 7]
    tables = [pa.table({"n": 1000 * i + np.arange(n)}) for i, n in enumerate(sizes)]
    view = ss.mix(list(map(ss.from_arrow, tables)), [3, 1, 0, 2], length)
    rows = order(pickle.loads(pickle.dumps(view)))
    assert view.repeats == [count / size for count, size in zip(counts, sizes, strict=True)]
    for source, (count, size) in enumerate(zip(counts, sizes, strict=True)):
        own = rows // 1000 == source
        assert np.abs(own.cumsum() - np.arange(1, len(rows) + 1) * count / len(rows)).max() < 2
        times = np.bincount(rows[own] % 1000, minlength=size)
        assert (times.sum(), times.min(), times.max()) == (count, count // size, -(-count // size))


def test_a_saved_view_keeps_its_tokenizer():
    write_sentencepiece("tokenizer.model")
    texts = [{"text": f"the text {i}"} for i in range(50)]
    ss.pack_text(texts, "out", tokenizer="tokenizer.model", split="train", quiet=True)
    view = ss.open("out").shuffle().select(range(9))
    ss.pack_table(view, "saved", quiet=True)
    assert manifest("saved")["tokenizer"] == manifest()["tokenizer"]
    assert ss.open("saved")[:] == view[:]


def test_a_saved_view_has_its_own_arrays_and_samples():
    ss.pack_arrays({str(i): np.full((9, 9), i) for i in range(4)}, "arrays", quiet=True)
    pack([run_of(i) for i in range(4)], "samples")
    both = ss.open("arrays").join(ss.open("samples"), "id")
    for name, view in {"a": ss.open("arrays"), "b": both}.items():
        ss.pack_table(view.select([3, 1, 3]), name, quiet=True)
    run("pack", "table", "b", "-o", "c")
    for name in ("arrays", "samples"):
        Path(name).rename(name + ".gone")
    assert len(manifest("a")["blobs"]) == 2
    for name, (row, i) in itertools.product("abc", enumerate([3, 1, 3])):
        run("verify", name)
        assert (ss.open(name)[row]["array"][...] == i).all()
        assert name == "a" or contents(ss.open(name)[row]["sample"]) == contents(run_of(i))


def test_a_long_chain_of_views_pickles():
    one = rows = numbers(1)
    for i in range(600):
        rows = ss.concat([rows, one]) if i % 2 else rows.select_columns("n")
    doubled = rows.with_format("numpy")
    for _ in range(3):
        doubled = ss.concat([doubled, doubled])
    assert pickle.loads(pickle.dumps(doubled))["n"].tolist() == [0] * 301 * 8


def test_a_filter_finds_its_columns_without_trying_each(monkeypatch):
    import pyarrow.dataset

    tried, dataset = [], pyarrow.dataset.dataset
    monkeypatch.setattr(pyarrow.dataset, "dataset", lambda t: dataset(tried.append(t) or t))
    rows = ss.from_arrow(pa.table({f"c{i}": [i, 0] for i in range(300)}))
    assert rows.filter(pc.field("c123") > 1)["c7"] == [7]
    assert len(tried) < 10
    assert tried[-1].schema.names == ["c123"]


def test_an_extension_of_dictionaries_that_differ_is_gathered_into_one_array():
    kind = pa.opaque(pa.dictionary(pa.int8(), pa.string()), "label", "example")
    parts = [pa.array(words, kind.storage_type) for words in (["a", "b"], ["c", None])]
    table = pa.table({"label": pa.chunked_array([kind.wrap_array(part) for part in parts])})
    (taken,) = ss.from_arrow(table).with_format("arrow")[[2, 0, 3, 1]]["label"].chunks
    assert taken.type == kind
    assert taken.storage.to_pylist() == ["c", "a", None, "b"]


def test_concat_in_a_loop_keeps_the_order_of_rows():
    random = np.random.default_rng(0)
    parts = [ss.from_arrow(pa.table({"x": pa.array(range(n), pa.int64())})) for n in range(4)]
    chain, expected = parts[1], [0]
    for size, is_first in random.integers(0, [4, 2], (12_000, 2)).tolist():
        chain = ss.concat([parts[size], chain] if is_first else [chain, parts[size]])
        at = 0 if is_first else len(expected)
        expected[at:at] = range(size)
    assert chain[:]["x"] == expected
    chosen = random.integers(0, len(expected), 300).tolist()
    assert chain[chosen]["x"] == [expected[row] for row in chosen]


def test_a_chain_of_views_is_read_until_it_is_refused():
    view = ss.from_arrow(pa.table({"x": range(20_000)}))
    for _ in range(10_000):
        view = view.select(slice(1, None))
    with pytest.raises(ss.UsageError, match="too many views"):
        view.shuffle()
    assert view[0] == {"x": 10_000}
