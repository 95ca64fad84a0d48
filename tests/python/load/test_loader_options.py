"""Options of the loader that do not fit each other or the data are refused when it is made."""

import warnings
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from meshes import tree, triangles
from support import picture, write

ROWS = 6
UNIT = {"mean": 1.0, "std": 2.0}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    for i in range(ROWS):
        np.save(folder / f"{i}.npy", np.ones((6, 6)))
    quickly = {"no_sync": True, "quiet": True}
    ss.pack_arrays(sorted(folder.glob("*.npy")), folder / "arrays", **quickly)
    ss.pack_cgns([tree(triangles(i, points=9)[0]) for i in range(ROWS)], folder / "cgns", **quickly)
    return {
        "table": ss.from_arrow(pa.table({"x": np.ones(ROWS), "name": ["a"] * ROWS})),
        "text": ss.from_arrow(pa.table({"tokens": [list(range(i + 2)) for i in range(ROWS)]})),
        "images": ss.from_arrow(pa.table({"image": [picture(i) for i in range(ROWS)]})),
        "arrays": ss.open(folder / "arrays"),
        "windows": ss.windows(np.ones((ROWS, 6, 6))),
        "simulations": ss.open(folder / "cgns"),
    }


OPTIONS = [
    ("shuffle", False),
    ("block", 3),
    ("pool", "1MB"),
    ("context", 8),
    ("packing", "whole"),
    ("packing", "none"),
    ("style", "transformers"),
    ("overlong", "cut"),
    ("group_by_length", True),
    ("pad", {"input_ids": 7}),
    ("fields", ["input_ids"]),
    ("buckets", ["16x24"]),
    ("min_size", 4),
    ("decode", ss.Decode(8)),
    ("on_error", "replace"),
    ("crop", (4, 4)),
    ("foreground", ("array", 1)),
    ("normalize", {"array": UNIT}),
    ("steps", 1),
    ("points", 3),
    ("graph", True),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["table", "text", "images", "arrays", "windows", "simulations"])
def test_any_two_options_give_a_batch_or_an_error_that_names_one(datasets, kind):
    own = {"fields": ["u"], "normalize": {"u": UNIT}} if kind == "simulations" else {}
    for pair in [*combinations(OPTIONS, 1), *combinations(OPTIONS, 2)]:
        options = {name: own.get(name, value) for name, value in pair}
        message = None
        try:
            loader = ss.Loader(datasets[kind], 4, threads=1, **options)
        except ss.UsageError as error:
            message = str(error)
        if message is None:
            assert next(iter(loader)), options
        else:
            assert any(name in message for name in options), (options, message)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("table", {"context": 8}, "context and packing need a column of token ids"),
        ("table", {"buckets": ["8x8"]}, "buckets needs a column of images"),
        ("table", {"decode": ss.Decode()}, "decode needs a column of images"),
        ("table", {"crop": (2,)}, "crop needs a column of arrays"),
        ("table", {"steps": 1}, "steps needs a column of samples"),
        ("table", {"points": 1}, "points needs a column of samples"),
        ("table", {"graph": True}, "graph needs a column of samples"),
        ("table", {"fields": ["x"]}, "fields needs .* use select_columns"),
        ("table", {"normalize": {"name": UNIT}}, "names 'name', which does not hold numbers"),
        ("table", {"pool": "1MB", "block": 2}, "pool goes with neither block"),
        ("text", {"fields": ["input_ids"]}, "fields needs .* or else context"),
        ("text", {"context": 8, "crop": (2,)}, "context and crop exclude each other"),
        ("text", {"context": 8, "steps": 1}, "context and steps exclude each other"),
        ("text", {"packing": "none", "buckets": ["8x8"]}, "packing and buckets exclude each other"),
        ("text", {"context": 8, "pad": 7}, "pad is a mapping"),
        ("simulations", {"graph": True, "format": "arrow"}, "graph and format='arrow'"),
        ("images", {"normalize": {"image": UNIT}}, "does not hold numbers"),
        ("simulations", {"normalize": {"u": UNIT}}, "need steps, points, fields or graph"),
        ("simulations", {"graph": True, "points": 3}, "excludes points"),
    ],
)
def test_a_refusal_says_what_does_not_fit(datasets, kind, options, message):
    with pytest.raises(ss.UsageError, match=message):
        ss.Loader(datasets[kind], **options)


@pytest.mark.parametrize(
    ("kind", "options", "unused"),
    [
        ("table", {"shuffle": False}, {"block": 3}),
        ("table", {"shuffle": False}, {"pool": "1MB"}),
        ("text", {"context": 8}, {"pad": {"input_ids": 7}}),
        ("images", {"buckets": ["8x8"], "decode": ss.Decode()}, {"decode": ss.Decode(16)}),
    ],
)
def test_an_option_without_effect_gets_a_warning(datasets, kind, options, unused):
    options = options | {"style": "shifted"} if kind == "text" else options
    with pytest.warns(UserWarning, match=f"(?i){next(iter(unused))}.* has no effect"):
        loader = ss.Loader(datasets[kind], ROWS, **options | unused)
    np.testing.assert_equal(list(loader), list(ss.Loader(datasets[kind], ROWS, **options)))


def test_an_empty_pool_is_refused_before_examples_are_packed_for_it():
    ids = np.random.default_rng(0).integers(0, 2**31, (2000, 100))
    pq.write_table(pa.table({"tokens": list(ids)}), "hub.parquet", use_dictionary=False)
    with pytest.raises(ss.UsageError, match="pool must be at least 1 byte"):
        ss.Loader(ss.open("hub.parquet"), packing="none", pool=0)


def test_a_stand_in_for_a_bad_image_brings_its_own_window():
    def add_images(batch):
        rows = [origin[0] for origin in batch["origin"]]
        return {"n": rows, "image": [b"bad" if row == 3 else picture() for row in rows]}

    rows = ss.windows(np.arange(8).repeat(3).reshape(8, 3)).map(add_images, columns=["origin"])
    with warnings.catch_warnings(action="ignore"):
        [batch] = ss.Loader(rows, 8, decode=ss.Decode(8), on_error="replace", crop=(2,))
    assert 3 not in batch["n"]
    assert batch["array"][:, 0].tolist() == batch["n"].tolist()


def test_buckets_find_the_sizes_of_files_that_rows_only_name():
    files = [
        picture(0, (600, 300), quality=100),
        picture(1, (10, 20), icc_profile=bytes(100_000)),
        picture(2, (400, 200), "PNG"),
    ]
    cells = [{"bytes": None, "path": str(write(str(i), file))} for i, file in enumerate(files)]
    type = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    rows = ss.from_arrow(pa.table({"image": pa.array(cells, type), "n": range(3)}))
    batches = ss.Loader(rows, 1, buckets=["8x16", "16x8"])
    found = {batch["n"][0]: batch["bucket"][0].tolist() for batch in batches}
    assert found == {0: [8, 16], 1: [16, 8], 2: [8, 16]}
