"""Samples from Python: what is stored, and how it reads back."""

import json
import multiprocessing
import pickle
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from support import FROZEN, files, manifest, rejects, run, table
from trees import contents, listing, node, pack, pressure, root, run_of, samples, step

DTYPES = [
    "?",
    "i1",
    "u1",
    "i2",
    "u2",
    "i4",
    "u4",
    "i8",
    "u8",
    "f2",
    "f4",
    "f8",
    "c8",
    "c16",
    "S1",
    "S5",
]


def stored_arrays(folder="out"):
    blobs = [Path(folder, blob["path"]) for blob in manifest(folder).get("blobs", [])]
    assert sorted(blobs) == sorted(Path(folder).glob("blobs/**/*.arrow"))
    return [row for path in blobs for row in pa.ipc.open_file(path).read_all()["data"].to_pylist()]


def distinct_arrays(given):
    values = {held for one in given for tree in one.values() for _, _, held in listing(tree)}
    return sorted(held[2] for held in values if held and len(held[2]) > 64)


def trees_info(folder="out"):
    return json.loads(run("info", folder, "--json").stdout)["trees"]


def random_tree(random, pool, depth=0):
    children = []
    for name in random.permutation(["Time", "TimeStep", "a b", "é", "x_times", "0"])[: 4 - depth]:
        if random.random() < 0.3:
            continue
        if not pool or random.random() < 0.5:
            dtype = np.dtype(random.choice(DTYPES))
            shape = tuple(random.integers(0, 6, random.integers(0, 5)))
            raw = random.integers(
                0, 2 if dtype.kind == "b" else 256, (*shape, dtype.itemsize), np.uint8
            )
            pool.append(raw.view(dtype).reshape(shape))
        value = None if random.random() < 0.3 else pool[random.integers(len(pool))]
        label = str(random.choice(["DataArray_t", "", "Own_t"]))
        children.append([str(name), value, random_tree(random, pool, depth + 1)[2], label])
    return ["CGNSTree", None, children, "CGNSTree_t"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(8))
def test_any_trees_come_back_bit_for_bit_with_each_array_stored_once(seed):
    random, pool = np.random.default_rng(seed), []
    given = [
        {
            float(time): random_tree(random, pool)
            for time in random.normal(size=random.integers(1, 4))
        }
        for _ in range(9)
    ]
    pack(given, shard_rows=2, format=["arrow", "parquet"][seed % 2])
    assert [contents(sample) for sample in samples()] == [contents(one) for one in given]
    assert sorted(stored_arrays()) == distinct_arrays(given)
    run("verify", "out")


def test_alternating_meshes_are_stored_once_across_tasks_splits_and_appends():
    runs = [run_of(seed, mesh=seed % 2) for seed in range(9)]
    runs[4] = run_of(4, mesh=7)
    pack({"train": runs[:5], "test": runs[5:7]}, shard_rows=2)
    before = files()
    pack(runs[7:], append=True, input_name="more")
    assert sorted(stored_arrays()) == distinct_arrays(runs)
    assert all(files()[name] == data for name, data in before.items() if "blobs" in name)
    assert trees_info()["stored_bytes"] == sum(map(len, distinct_arrays(runs)))
    assert [contents(s) for s in samples(split="train")] == [
        contents(r) for r in runs[:5] + runs[7:]
    ]
    assert [contents(s) for s in samples(split="test")] == [contents(r) for r in runs[5:7]]


def test_a_commit_leaves_the_files_of_fields_as_the_tasks_wrote_them():
    runs = [run_of(seed) for seed in range(4)]
    pack(runs, shard_rows=2)
    pack(runs[2:], "alone")
    paths = [{blob["path"] for blob in manifest(name)["blobs"]} for name in ("out", "alone")]
    assert len(paths[0]) == 3
    assert paths[1] < paths[0]


def test_overwriting_leaves_no_old_arrays():
    pack([run_of(0)])
    pack([run_of(1)], overwrite=True)
    assert sorted(stored_arrays()) == distinct_arrays([run_of(1)])


def test_the_files_do_not_depend_on_the_threads():
    for threads in (1, 4):
        pack((run_of(seed) for seed in range(12)), f"out{threads}", threads=threads, shard_rows=5)
    assert files("out1") == files("out4")


def test_a_stopped_pack_resumes_to_the_same_files():
    def runs(stop=None):
        for seed in range(7):
            if seed == stop:
                raise KeyboardInterrupt
            yield run_of(seed, points=150_000 if seed == 1 else 50, times=[0, 1, 2, 3, 4])

    with pytest.raises(KeyboardInterrupt):
        pack(runs(5), shard_rows=2)
    pack(runs(), shard_rows=2)
    pack(runs(), "whole", shard_rows=2)
    assert files() == files("whole")


def test_steps_may_stream_through_one_reused_buffer():
    def steps():
        tree = step(points=300_000, timed=False)
        field = tree[2][1][2][0][2][3][2][1][1]
        for time in range(12):
            field[:] = time
            yield 11 - time, tree

    pack([steps(), steps()], shard_size="1MB")
    for sample in samples():
        assert sample.times == list(range(12))
        assert sample.field("pressure", points=[0, -1]).tolist() == [
            [t, t] for t in range(11, -1, -1)
        ]


def test_rows_keep_their_other_columns_and_choose_splits_by_id():
    rows = [{"id": f"run{i}", "mach": i / 10, "sample": run_of(i)} for i in range(20)]
    pack(rows, test=0.5)
    ss.pack_table([{"id": row["id"]} for row in rows], "plain", test=0.5, quiet=True)
    assert table(split="test")["id"] == table("plain", "test")["id"]
    for row in ss.open("out", split="test"):
        given = rows[int(row["id"][3:])]
        assert (row["mach"], contents(row["sample"])) == (given["mach"], contents(given["sample"]))


def test_values_in_other_forms_keep_their_numbers():
    grid = np.arange(60.0).reshape(3, 4, 5)
    forms = {"c": grid, "strided": grid[::2, :, ::-1], "big": grid.astype(">i4"), "list": [1, 2]}
    pack([["CGNSTree", None, [[k, v, [], "DataArray_t"] for k, v in forms.items()], "CGNSTree_t"]])
    for name, value in forms.items():
        np.testing.assert_array_equal(samples()[0].field(name, 0), value)


def endless():
    tree = node("loop")
    tree[2].append(tree)
    return {0: tree}


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({}, "no steps"),
        (7, "it is a int"),
        ([(0, step(9)), (0.0, step(8))], "two of its steps have the time 0"),
        ([(0, step(9)), (float("nan"), step(8))], "nan"),
        ([(2**53 + 1, step(9))], "float64"),
        ([step(9)], "not a pair"),
        ({0: step(9), 1: root(["a", None, []])}, "not a list of name, value, children and label"),
        ({0: root(node("a"), node("a"))}, "'a'"),
        ({0: root(node("a/b"))}, "a/b"),
        ({0: root(node("a", [{}]))}, "'a' holds items of type object"),
        (endless(), "deeper than 64"),
    ],
)
def test_a_bad_sample_is_rejected_and_leaves_no_arrays(bad, reason):
    good = [run_of(0), run_of(1)]
    pack([good[0], bad, good[1]], max_rejects=1)
    [reject] = rejects()
    assert reject["line"] == 2
    assert reason in reject["reason"]
    assert table()["id"].to_pylist() == ["0", "2"]
    assert sorted(stored_arrays()) == distinct_arrays(good)


def test_no_sample_is_an_error():
    Path("empty").mkdir()
    for nothing in ([], "empty", {"train": []}):
        with pytest.raises(ss.Error, match=r"no (rows|sample|input)"):
            pack(nothing)


def test_an_error_in_a_generator_reaches_the_caller():
    def steps():
        yield 0, step()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        pack([steps()])


def test_float32_rounds_values_but_not_times():
    wave = np.full(50, 0.1 + 0.2j)
    pack([{0.1: step(0, 0.1, wave=wave)}] * 2, float32=True)
    for sample in samples():
        assert sample.times == sample.field("TimeValues", 0.1).tolist() == [0.1]
        assert sample.field("pressure", 0.1).tobytes() == pressure(0, 0.1).astype("f4").tobytes()
        assert sample.field("wave", 0.1).tobytes() == wave.astype("c8").tobytes()
    pack([run_of(0), run_of(1, huge=np.full(50, 1e300))], "huge", float32=True, max_rejects=1)
    assert "huge': a value is too large for float32" in rejects("huge")[0]["reason"]


def test_info_has_the_schema_and_each_fields_statistics():
    holes = np.r_[np.nan, np.arange(49.0)]
    train = [run_of(0), run_of(1, rare=holes), run_of(2)]
    pack({"train": train, "test": [run_of(3, mesh=1), run_of(4, mesh=2)]}, shard_rows=2)
    paths = {entry["path"].split("/")[-1]: entry for entry in trees_info()["paths"]}
    values = np.array([pressure(seed, time) for seed in range(5) for time in (0, 0.5, 1)])
    expected = [values.min(), values.max(), values.mean(), values.std()]
    found = [paths["pressure"][name] for name in ("minimum", "maximum", "mean", "deviation")]
    assert found == pytest.approx(expected, rel=1e-12)
    assert paths["CoordinateX"]["constant"] == {"train": True, "test": False}
    assert (paths["rare"]["samples"], paths["rare"]["mean"], paths["rare"]["non_finite"]) == (
        1,
        24,
        3,
    )
    text = run("info", "out").stdout
    assert "deduplication saved" in text
    assert "        pressure " in text


def pressures_by_split():
    [entry] = [entry for entry in trees_info()["paths"] if entry["path"].endswith("/pressure")]
    return entry.get("splits", {})


def summary_of(*seeds):
    values = np.array([pressure(seed, time) for seed in seeds for time in (0, 0.5, 1)])
    numbers = [values.size, values.min(), values.max(), values.mean(), values.std()]
    names = ["count", "minimum", "maximum", "mean", "deviation"]
    return pytest.approx(dict(zip(names, numbers, strict=True)), rel=1e-12)


def test_statistics_are_kept_for_each_split_through_appends_and_deletes():
    def runs(*seeds):
        return [{"id": str(seed), "sample": run_of(seed)} for seed in seeds]

    pack({"train": runs(0, 1), "test": runs(2)}, shard_rows=1)
    pack({"train": runs(3)}, append=True, input_name="more")
    assert pressures_by_split() == {"train": summary_of(0, 1, 3), "test": summary_of(2)}
    ss.delete("out", pa.table({"id": ["1"]}), on="id")
    assert pressures_by_split() == {"train": summary_of(0, 3), "test": summary_of(2)}
    text = run("info", "out").stdout
    ss.write_report("out", "page.html")
    assert Path("page.html").read_text().count(">test<") > 3
    for split, numbers in pressures_by_split().items():
        assert f"{split}: min {numbers['minimum']:.6g}, max {numbers['maximum']:.6g}" in text
    assert "all splits" not in text


def test_conflicting_types_are_kept_and_reported_with_both_samples():
    given = [run_of(0, u=np.ones(50)), run_of(1), run_of(2, u=np.ones((50, 2), "i4"))]
    rows = [
        {"id": name, "sample": one}
        for name, one in zip(["one", "two", "three"], given, strict=True)
    ]
    with pytest.warns(UserWarning, match=r"VertexFields/u.*float64.*one.*int32.*three"):
        pack(rows, shard_rows=1)
    assert [contents(sample) for sample in samples()] == [contents(one) for one in given]


@pytest.fixture
def sample():
    velocity = np.arange(150.0).reshape(50, 3)
    pack([{**run_of(0, times=range(5), velocity=velocity), 9: step(0, 9, points=60)}])
    return samples()[0]


def test_arrays_are_read_only_views_that_outlive_the_dataset(sample):
    first, again = sample.field("CoordinateX", 0), sample.tree(3)[2][1][2][0][2][1][2][0][1]
    assert np.shares_memory(first, again)
    with pytest.raises(ValueError, match="WRITEABLE"):
        first.flags.writeable = True
    del sample, again
    shutil.rmtree("out")
    assert first.tolist() == np.random.default_rng(0).random(50).tolist()


@pytest.mark.parametrize(
    "points", [None, [3, -1, 3], [], range(2, 9), slice(5, None, -2), np.uint8([7])]
)
@pytest.mark.parametrize("times", [slice(1, 4), [4, 0], np.arange(2)])
def test_a_field_gives_a_window_of_steps_and_points_as_numpy_would(sample, times, points):
    index = slice(None) if points is None else points
    whole = np.array([pressure(0, time) for time in range(5)])
    np.testing.assert_array_equal(sample.field("pressure", times, points), whole[times][:, index])
    velocity = np.arange(150.0).reshape(50, 3)
    np.testing.assert_array_equal(sample.field("Zone/*/velocity", 2, points), velocity[index])


def test_a_field_that_changes_shape_or_is_missing_gives_a_list(sample):
    assert [len(values) for values in sample.field("pressure")] == [50] * 5 + [60]
    assert sample.field("velocity")[-1] is None


def test_wrong_requests_say_what_is_wrong(sample):
    with pytest.raises(ss.UsageError, match=r"0\.25"):
        sample.tree(0.25)
    with pytest.raises(ss.UsageError, match="time"):
        sample.tree()
    with pytest.raises(ss.UsageError, match="presure"):
        sample.field("presure")
    with pytest.raises(ss.UsageError, match="could be"):
        sample.field("Coordinate*")
    with pytest.raises(IndexError, match="point 50"):
        sample.field("pressure", 0, [50])
    with pytest.raises(ss.UsageError, match="integers"):
        sample.field("pressure", 0, [True])


def test_samples_cross_processes_and_come_in_every_format(sample):
    expected = contents(sample)
    assert contents(pickle.loads(pickle.dumps(sample))) == expected
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(contents, [sample]) == expected
    dataset = ss.open("out")
    assert contents(dataset.with_format("numpy")[[0, 0]]["sample"][1]) == expected
    assert "sample" in run("show", "out").stdout


def test_a_damaged_or_missing_file_is_named(sample):
    blob = max(
        Path("out").glob("blobs/**/*.arrow"),
        key=lambda path: pressure(0, 0).tobytes() in path.read_bytes(),
    )
    data = blob.read_bytes()
    blob.write_bytes(data.replace(pressure(0, 0).tobytes(), bytes(400)))
    assert blob.name in run("verify", "out", status=1).stdout
    with pytest.raises(ss.Error, match=r"damaged|reject"):
        pack("out", "copy")
    for damage in (lambda: blob.write_bytes(data[:100]), blob.unlink):
        damage()
        with pytest.raises(ss.Error, match=blob.name):
            samples()[0].field("pressure", 4)


def test_a_dataset_packs_again_as_samples_but_a_shard_not_as_a_table():
    pack([{"mach": 0.5, "sample": run_of(seed)} for seed in range(3)])
    pack("out", "copy")
    pack(ss.open("out"), "from_python")
    for folder in ("copy", "from_python"):
        assert table(folder).to_pylist() == table().to_pylist()
    with pytest.raises(ss.DataError, match="pack cgns"):
        ss.pack_table("out/train/00000.arrow", "table")


def test_the_frozen_dataset_opens_and_grows():
    shutil.copytree(FROZEN / "version-1-samples", "out")
    frozen = {
        time: root(node("x", np.arange(10.0)), node("u", np.arange(20.0) * time)) for time in (1, 2)
    }
    pack([frozen], append=True, input_name="more")
    run("verify", "out")
    assert [contents(sample) for sample in samples()] == [contents(frozen)] * 2
    assert len(stored_arrays()) == 3


def test_a_declared_column_beside_a_sample_that_comes_in_parts():
    sample = ((time, step(0, time, points=400_000)) for time in (0.0, 1.0))
    ss.pack_cgns([{"n": 1, "sample": sample}], "out", column_type={"n": "int8"}, no_sync=True)
    assert ss.open("out").schema.field("n").type == pa.int8()
