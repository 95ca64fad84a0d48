"""PLAID's datasets in and out, and its preprocessing, against pyplaid."""

import copy
import queue
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import shardsmith as ss
from support import run, table, write
from trees import contents, listing, load, node, pack, run_of, samples, step


@pytest.fixture(scope="module")
def plaid():
    import plaid.cli.plaidcheck
    import plaid.storage
    import plaid.storage.common.preprocessor

    return plaid


def as_plaid(plaid, steps):
    sample = plaid.Sample()
    sample.data = copy.deepcopy(steps)
    return sample


def read_with_plaid(plaid, folder):
    splits, converters = plaid.storage.init_from_disk(str(folder))
    return {
        split: [converters[split].to_plaid(rows, i).data for i in range(len(rows))]
        for split, rows in splits.items()
    }


def check_with_plaid(plaid, folder):
    assert plaid.cli.plaidcheck.main([str(folder)]) == 0


def varied(seed):
    """Fields that are constant, rare, of rank 2 and on a mesh that changes."""
    extra = {"flags": np.arange(50, dtype=np.int32)}
    if seed % 2:
        extra["rare"] = np.full(50, seed, np.float32)
    steps = run_of(seed, times=(0.0, 0.5, 1.0)[: 2 + seed % 2], **extra)
    for time, tree in steps.items():
        zone = tree[2][1][2][0]
        zone[2].append(node("Pairs", np.arange(8.0).reshape(2, 4) + time + seed))
        zone[2].append(node("Note", f"run {seed} at {time}", "Descriptor_t"))
    return steps


SPLITS = {
    "train": [varied(seed) for seed in range(4)],
    "test": [run_of(7, mesh=1), run_of(8, mesh=1)],
}


@pytest.mark.parametrize("name", ["dataset_hf", "dataset_cgns"])
def test_published_datasets_read_as_plaid_reads_them_and_round_trip(plaid, public_data, name):
    source = public_data / "cgns/plaid" / name
    pack(source)
    ss.export_plaid("out", "exported")
    check_with_plaid(plaid, "exported")
    pack("exported", "again")
    exported = read_with_plaid(plaid, "exported")
    for split, expected in read_with_plaid(plaid, source).items():
        expected = [contents(sample, False) for sample in expected]
        for found in (samples(split=split), samples("again", split), exported[split]):
            assert [contents(sample, False) for sample in found] == expected


def test_the_older_layout_keeps_its_scalars(public_data):
    source = public_data / "cgns/plaid/legacy_0.1.9"
    pack(source)
    folders = sorted(path for path in source.glob("dataset/samples/*") if path.is_dir())
    rows = list(ss.open("out"))
    assert [row["id"] for row in rows] == [folder.name for folder in folders]
    for row, folder in zip(rows, folders, strict=True):
        names, values = (
            line.split(",") for line in (folder / "scalars.csv").read_text().splitlines()
        )
        assert [row[name] for name in names] == [float(value) for value in values]
        meshes = [listing(load(path), False) for path in sorted(folder.glob("meshes/*"))]
        assert list(contents(row["sample"], False).values()) == meshes

    shutil.copytree(source, "own", copy_function=shutil.copyfile)
    write("own/problem_definition/split.json", '{"fit": [0, 2], "test": [1]}')
    write(
        "own/dataset/samples/sample_000000001/time_series_0.csv", "t,lift\r\n0,1.5\r\n1,2\r\n\r\n"
    )
    pack("own", "split")
    [row] = table("split", "test").to_pylist()
    assert (row["id"], row["lift"], row["lift_times"]) == ("sample_000000001", [1.5, 2], [0, 1])


@pytest.mark.parametrize("backend", ["hf_datasets", "cgns"])
def test_what_plaid_saves_is_read_as_plaid_reads_it(plaid, backend):
    plaid.storage.save_to_disk(
        "saved",
        lambda key: as_plaid(plaid, SPLITS[key[0]][key[1]]),
        {split: [(split, i) for i in range(len(runs))] for split, runs in SPLITS.items()},
        backend=backend,
    )
    pack("saved")
    for split, expected in read_with_plaid(plaid, "saved").items():
        found = [contents(sample, False) for sample in samples(split=split)]
        valued = [
            {
                time: [n for n in nodes if n[2] or n[0] in {m[0] for m in own[time]}]
                for time, nodes in contents(sample, False).items()
            }
            for sample, own in zip(expected, found, strict=True)
        ]
        assert found == valued


def test_another_back_end_is_refused_with_a_way_out():
    write("zarr/infos.yaml", "storage_backend: zarr\n")
    Path("zarr/data").mkdir()
    assert "shardsmith.pack_cgns" in run("pack", "cgns", "zarr", "-o", "out", status=1).stderr


def test_an_export_gives_plaid_the_same_trees_and_the_columns_as_globals(plaid):
    rows = {
        split: [{"mach": i / 3, "sample": as_plaid(plaid, steps)} for i, steps in enumerate(runs)]
        for split, runs in SPLITS.items()
    }
    pack(rows)
    run("export", "plaid", "out", "-o", "exported", "--owner", "no: one", "--license", "MIT")
    check_with_plaid(plaid, "exported")
    for split, found in read_with_plaid(plaid, "exported").items():
        for i, (steps, given) in enumerate(zip(found, SPLITS[split], strict=True)):
            assert as_plaid(plaid, steps).get_global("mach") == i / 3
            own = {
                time: [
                    n
                    for n in nodes
                    if "/Global" not in n[0]
                    and (n[2] or "Zone/Pairs" not in n[0] and "Note" not in n[0])
                ]
                for time, nodes in contents(steps, False).items()
            }
            assert own == contents(given, False)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("cube", [np.full((2, 2, 2), i, float) for i in range(2)]),
        ("wave", [np.full(50, i * 1j) for i in range(2)]),
        ("kinds", [np.ones(50), np.ones(50, int)]),
        ("u_times", [np.ones(50)] * 2),
        ("accent", ["é"] * 2),
        ("nothing", [np.ones(0)] * 2),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_an_export_says_which_path_plaid_cannot_hold(name, values):
    pack([run_of(seed, **{name: value}) for seed, value in enumerate(values)])
    with pytest.raises(
        ss.DataError, match=f"PLAID cannot hold 'Base_2_2/Zone/VertexFields/{name}'"
    ):
        ss.export_plaid("out", "exported")
    assert not Path("exported").exists()


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [comparable(item) for item in value]
    return (value.dtype.str, value.tolist()) if isinstance(value, np.ndarray) else value


def generators(plaid, splits):
    def generator(runs):
        def generate(shards_ids=None):
            for shard in shards_ids or [range(len(runs))]:
                yield from (as_plaid(plaid, runs[i]) for i in shard)

        return generate

    return {split: generator(runs) for split, runs in splits.items()}


@pytest.mark.parametrize("function", ["preprocess", "preprocess_splits"])
@pytest.mark.parametrize("splits", [SPLITS, {**SPLITS, "one": [varied(5)]}])
def test_preprocessing_gives_plaids_results(plaid, function, splits):
    given = generators(plaid, splits)
    theirs = getattr(plaid.storage.common.preprocessor, function)(given, None, 1, False)
    ours = getattr(ss.compat, function)
    assert comparable(ours(given, None, 1, False)) == comparable(theirs)
    shards = {"train": {"shards_ids": [[0], [1, 2], [], [3]]}, "test": {"shards_ids": [[0], [1]]}}
    for processes in (1, 2):
        assert comparable(ours(given, shards, processes, False)) == comparable(theirs)


@pytest.mark.parametrize("shard", [None, [2], [3, 0, 3, 1], []])
def test_a_shard_is_processed_as_plaid_does(plaid, shard):
    generate = generators(plaid, SPLITS)["train"]
    updates, reports = [], queue.SimpleQueue()
    bar = SimpleNamespace(update=updates.append)
    theirs = plaid.storage.common.preprocessor.process_shard(generate, bar, 1, shard)
    expected_updates = updates.copy()
    updates.clear()
    assert ss.compat.process_shard(generate, bar, n_proc=1, shard_ids=shard) == theirs
    assert ss.compat.process_shard(generate, reports, 2, shard) == theirs
    assert updates == [reports.get() for _ in range(reports.qsize())] == expected_updates


def test_a_sample_is_flattened_as_plaid_does(plaid):
    sample = as_plaid(plaid, varied(1))
    theirs = plaid.storage.common.preprocessor.build_sample_dict(sample)
    assert comparable(ss.compat.build_sample_dict(sample)) == comparable(theirs)


@pytest.mark.parametrize(
    "value",
    [
        None,
        [1.0],
        (1, 2),
        ["a"],
        np.int32([[1]]),
        np.ones((2, 1), "S1"),
        np.float32([]),
        1,
        "a",
        {},
        [b"ab"],
    ],
)
def test_infer_dtype_answers_as_plaid_does(plaid, value):
    def outcome(function):
        try:
            return function(value)
        except (TypeError, ValueError) as error:
            return type(error)

    assert outcome(ss.compat.infer_dtype) == outcome(plaid.storage.common.preprocessor.infer_dtype)


def test_where_plaid_is_wrong_we_differ(plaid):
    def run_with(seed, zeros):
        return {0.0: step(seed, TimeStep=np.ones(50), zeros=zeros)}

    splits = {"train": [run_with(0, np.zeros((2, 3))), run_with(1, np.zeros((3, 2)))]}
    given = generators(plaid, splits)
    theirs = plaid.storage.common.preprocessor.preprocess(given, None, 1, False)
    ours = ss.compat.preprocess(given, None, 1, False)
    fields = "Base_2_2/Zone/VertexFields/"
    assert fields + "TimeStep" in ours[0]["train"].keys() - theirs[0]["train"].keys()
    assert fields + "zeros" in ours[1].keys() - theirs[1].keys()


def test_preprocessing_refuses_types_that_conflict():
    runs = [run_of(0, u=np.ones(50)), run_of(1, u=np.ones(50, int))]
    for splits in ({"train": runs}, {"train": runs[:1], "test": runs[1:]}):
        with pytest.raises(ValueError, match="VertexFields/u"):
            ss.compat.preprocess({name: lambda runs=runs: runs for name, runs in splits.items()})
    with pytest.raises(ValueError, match="VertexFields/u"):
        ss.compat.process_shard(lambda: runs, queue.SimpleQueue(), 2)
