"""CGNS files, folders and tables as inputs, and `export cgns`."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss
from support import csv_text, rejects, run, table, write
from trees import (
    base,
    clock,
    contents,
    listing,
    load,
    load_with_h5py,
    node,
    pack,
    pressure,
    root,
    run_of,
    samples,
    save,
    solution,
    step,
    zone,
)

HDF5 = [
    "5blocks-struc",
    "aero_blunt_wedge_test3",
    "circle-square-2d",
    "generated",
    "particles_example",
    "sparc_fields",
    "tut21_hdf5",
]
ADF = ["5blocks", "StaticMixer", "block_4x2x3", "bump_3df_hybrid", "tut21"]


def convert(flag, source, target):
    """With the CGNS library's own tool."""
    subprocess.run(["cgnsconvert", flag, "-f", source, target], check=True, capture_output=True)
    return target


def ids(folder="out", split=None):
    return table(folder, split)["id"].to_pylist()


def save_run(folder, seed, **options):
    given = run_of(seed, **options)
    for number, tree in zip((2, 10, 11), given.values(), strict=True):
        save(f"{folder}/step_{number}.cgns", tree)
    return contents(given)


@pytest.mark.parametrize(
    "name", [f"hdf5/{name}" for name in HDF5] + [f"adf/{name}" for name in ADF]
)
def test_solver_output_comes_back_as_it_was(public_data, name):
    path = public_data / "cgns" / f"{name}.cgns"
    expected = listing(load_with_h5py(convert("-h", path, "twin.cgns") if "adf" in name else path))
    pack(path)
    [sample] = samples()
    assert listing(sample.tree()) == expected
    in_steps = {entry for nodes in contents(sample).values() for entry in nodes}
    assert in_steps == set(expected)

    ss.export_cgns("out", "files")
    exported = "files/train/sample_000000000.cgns"
    assert listing(load_with_h5py(exported)) == expected
    assert sorted(listing(load(exported))) == sorted(expected)
    pack(convert("-a", exported, "back.cgns"), "from_adf")
    pack("files", "again")
    assert contents(samples("from_adf")[0]) == contents(samples("again")[0]) == contents(sample)


@pytest.mark.parametrize(("adf", "hdf5"), [("5blocks", "5blocks-struc"), ("tut21", "tut21_hdf5")])
def test_twins_in_adf_and_hdf5_are_equal(public_data, adf, hdf5):
    pack([public_data / f"cgns/adf/{adf}.cgns", public_data / f"cgns/hdf5/{hdf5}.cgns"])
    first, second = (
        [
            entry
            for entry in listing(sample.tree(), ordered=False)
            if "LibraryVersion" not in entry[0]
        ]
        for sample in samples()
    )
    assert first == second


def test_each_folder_is_a_sample_and_its_files_are_the_steps():
    expected = [save_run(f"runs/train/run_{seed}", seed) for seed in (9, 10)]
    tested = save_run("runs/Test/a/b", 1)
    write("runs/train/run_9/solver.log", "done")
    write("runs/train/run_9/._step_2.cgns", "litter")
    run("pack", "cgns", "runs", "-o", "out")
    assert ids(split="train") == ["train/run_9", "train/run_10"]
    assert [contents(sample) for sample in samples(split="train")] == expected
    assert [contents(sample) for sample in samples(split="test")] == [tested]


def test_steps_without_times_take_the_numbers_in_their_names():
    save_run("runs/one", 0, timed=False)
    with pytest.warns(UserWarning, match="--sample-per file"):
        pack("runs")
    assert samples()[0].times == [2, 10, 11]
    pack("runs", "each", sample_per="file")
    assert ids("each") == ["one/step_2.cgns", "one/step_10.cgns", "one/step_11.cgns"]


def test_files_at_the_top_are_samples_unless_they_state_different_times():
    for seed in range(2):
        save(f"cases/case_{seed}.CGNS", step(seed))
    pack("cases")
    assert ids() == ["case_0.CGNS", "case_1.CGNS"]
    expected = save_run("one", 0)
    with pytest.warns(UserWarning, match="steps of one sample"):
        pack("one", "series")
    assert [contents(sample) for sample in samples("series")] == [expected]


@pytest.mark.parametrize("adf", [False, True])
def test_links_are_followed_and_their_target_is_no_step(adf):
    grid = "/Base_2_2/Zone/GridCoordinates"
    save("runs/a/mesh.cgns", step(timed=False))
    for time in (0, 1):
        tree = step(0, time)
        del tree[2][1][2][0][2][1]
        path = save(f"runs/a/flow_{time}.cgns", tree, [["", "mesh.cgns", grid, grid]])
        if adf:
            convert("-a", path, path)
    if adf:
        convert("-a", "runs/a/mesh.cgns", "runs/a/mesh.cgns")
    with pytest.warns(UserWarning, match=r"mesh\.cgns"):
        pack("runs")
    assert contents(samples()[0], False) == contents(run_of(0, times=(0, 1)), False)

    Path("runs/a/mesh.cgns").unlink()
    save_run("runs/b", 1)
    pack("runs", "broken", max_rejects=1)
    assert "flow_0.cgns" in rejects("broken")[0]["reason"]
    assert "mesh.cgns" in rejects("broken")[0]["reason"]


def test_a_table_lists_samples_and_keeps_its_columns():
    expected = [save_run("data/a", 0), contents({0: step(1)})]
    save("data/b.cgns", step(1))
    lines = [["Mach", "Path"], [0.5, "a"], [0.6, "gone"], [0.7, "b.cgns"], [0.8, ""]]
    write("data/metadata.csv", csv_text(lines, delimiter=";"))
    pack("data", max_rejects=2)
    assert table().drop("sample").to_pylist() == [
        {"id": "a", "Mach": 0.5, "path": "a"},
        {"id": "b.cgns", "Mach": 0.7, "path": "b.cgns"},
    ]
    assert [contents(sample) for sample in samples()] == expected
    assert [reject["line"] for reject in rejects()] == [3, 5]
    write("other.csv", "a,b\n1,2\n")
    assert "--sample-column" in run("pack", "cgns", "other.csv", "-o", "no", status=1).stderr


def test_a_row_may_hold_a_files_bytes():
    pack([{"cgns": Path(save("a.cgns", step())).read_bytes()}])
    assert contents(samples()[0]) == contents({0: step()})


@pytest.mark.parametrize("adf", [False, True])
def test_unreadable_files_are_rejects(adf):
    whole = Path(save("in/a.cgns", step()))
    data = Path(convert("-a", whole, whole) if adf else whole).read_bytes()
    for name, damaged in {"b": b"", "c": b"not CGNS" * 99, "d": data[: len(data) // 2]}.items():
        write(f"in/{name}.cgns", damaged)
    Path("in/e.cgns").symlink_to("nowhere")
    pack("in", max_rejects=4)
    assert ids() == ["a.cgns"]
    assert [reject["path"] for reject in rejects()] == ["b.cgns", "c.cgns", "d.cgns", "e.cgns"]


def unsteady(pointers, names=("First", "Second", "Third")):
    flows = [solution(name, pressure=pressure(0, i)) for i, name in enumerate(names)]
    if pointers:
        text = np.array([list(name.ljust(32)) for name in pointers], "S1").T
        flows.append(
            node("Steps", None, "ZoneIterativeData_t", [node("FlowSolutionPointers", text)])
        )
    return root(base(clock(0.1, 0.2, 0.3, name="Iterations"), zone(*flows)))


@pytest.mark.parametrize(
    ("tree", "order"),
    [
        (unsteady(["Third", "First", "Second"]), [2, 0, 1]),
        (unsteady(None, ["Flow1", "Flow2", "Flow10"]), [0, 1, 2]),
        (unsteady(["Lost1", "Lost2", "Lost3"], ["Flow1", "Flow2", "Flow3"]), [0, 1, 2]),
    ],
)
def test_steps_inside_a_file_are_found(tree, order):
    pack(save("a.cgns", tree))
    [sample] = samples()
    assert sample.times == [0.1, 0.2, 0.3]
    np.testing.assert_array_equal(sample.field("pressure"), [pressure(0, i) for i in order])
    assert listing(sample.tree()) == listing(tree)


def test_a_tree_in_doubt_is_kept_whole():
    tree = unsteady(None, ["Mean", "Last"])
    with pytest.warns(UserWarning, match=r"a\.cgns is kept whole"):
        pack(save("a.cgns", tree))
    assert list(contents(samples()[0]).values()) == [listing(tree)]


def test_an_export_packs_again_with_its_times_splits_and_columns():
    given = [
        run_of(0, timed=False),
        {7.5: step(1, timed=False)},
        {1: unsteady(None), 2: unsteady(None)},
    ]
    rows = [{"id": f"../{i}", "mach": [i, 0.5], "sample": one} for i, one in enumerate(given)]
    pack({"train": rows[:2], "OOD": rows[2:]})
    run("export", "cgns", "out", "-o", "files")
    assert listing(load("files/train/sample_000000000/step_000000001.cgns")) == listing(
        given[0][0.5]
    )
    pack("files", "again")
    for split in ("train", "OOD"):
        assert table("again", split).drop(["cgns", "sample"]) == table(split=split).drop("sample")
        assert [*map(contents, samples("again", split))] == [*map(contents, samples(split=split))]
    assert "not empty" in run("export", "cgns", "out", "-o", "files", status=1).stderr


@pytest.mark.parametrize("bad", [node("n" * 33, [1.0]), node("half", np.float16([1]))])
def test_an_export_names_the_node_that_cgns_cannot_hold_and_leaves_nothing(bad):
    pack([run_of(0), {0: root(bad)}])
    with pytest.raises(ss.DataError, match=f"row 1 of train.*{bad[0]}"):
        ss.export_cgns("out", "files")
    assert [path.name for path in Path().iterdir()] == ["out"]


def test_an_export_that_is_named_twice_moves_no_other_input_to_its_split():
    ss.pack_cgns({"test": [step(0)]}, "first")
    ss.export_cgns("first", "files")
    with pytest.warns(UserWarning, match="more than once"):
        summary = ss.pack_cgns(["files", save("a.cgns", step(1)), "files"], "out")
    assert summary.splits == {"train": 1, "test": 1}
