"""PLAID's globals as columns."""

import shutil

import numpy as np
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from meshes import globals_base
from support import FROZEN, run, table
from trees import clock, contents, pack, root, samples, step


def run_with(seed=0, times=(0.0,), **values):
    """A value that is a function depends on the time."""
    steps = {time: step(seed, time) for time in times}
    for time, tree in steps.items():
        own = {name: value(time) if callable(value) else value for name, value in values.items()}
        tree[2].append(globals_base(**own))
        tree[2][-1][2].append(clock(time))
    return steps


@pytest.mark.filterwarnings("ignore:.*conflicting types")
def test_single_numbers_and_texts_become_columns_and_stay_in_the_tree():
    given = [
        run_with(i, (0.0, 1.0), mach=i / 4, case=f"c{i}", n=np.int32(i), v=[1, 2], t=float, id=5)
        for i in range(3)
    ]
    pack([*given, run_with(mach=np.float32(2)), {"mach": -1.0, "sample": run_with(mach=3.0)}])
    assert table().drop_columns("sample").to_pydict() == {
        "id": ["0", "1", "2", "3", "4"],
        "mach": [0, 0.25, 0.5, 2, -1],
        "case": ["c0", "c1", "c2", None, None],
        "n": [0, 1, 2, None, None],
    }
    assert list(ss.open("out").filter(pc.field("mach") > 0.3)["id"]) == ["2", "3"]
    assert list(map(contents, samples()[:3])) == list(map(contents, given))


@pytest.mark.parametrize("backend", ["hf_datasets", "cgns", "objects"])
def test_each_of_plaids_layouts_gives_columns_and_round_trips(backend):
    plaid = pytest.importorskip("plaid")
    storage = pytest.importorskip("plaid.storage")

    def sample(i):
        one = plaid.Sample()
        one.data = {0.0: step(i)}
        one.add_global("mach", np.array([i / 4]))
        one.add_global("same", np.array([7.0]))
        return one

    if backend == "objects":
        pack(map(sample, range(3)))
    else:
        storage.save_to_disk("saved", sample, {"train": range(3)}, backend=backend)
        pack("saved")
    ss.export_plaid("out", "exported")
    pack("exported", "again")
    for folder in ("out", "again"):
        assert table(folder).select(["mach", "same"]).to_pydict() == {
            "mach": [0, 0.25, 0.5],
            "same": [7] * 3,
        }
    splits, converters = storage.init_from_disk("exported")
    assert converters["train"].to_plaid(splits["train"], 2).get_global("mach") == 0.5


def test_an_export_refuses_a_column_that_contradicts_its_global():
    pack([{"mach": 1.0, "sample": run_with(mach=2.0)}])
    with pytest.raises(ss.DataError, match=r"Global/mach.*different values"):
        ss.export_plaid("out", "exported")


def test_an_append_adds_no_column_that_earlier_rows_would_lack_wrongly():
    pack([{"id": "a", "sample": run_with(0, mach=1.0, re=2.0)}])
    ss.drop_columns("out", ["mach"])
    pack([{"id": "b", "sample": run_with(1, mach=3.0, re=4.0)}], append=True, input_name="more")
    assert table().drop_columns("sample").to_pydict() == {"id": ["a", "b"], "re": [2, 4]}


def test_a_dataset_of_an_earlier_release_grows_and_says_what_it_knows_of_its_splits():
    def entries():
        return {entry["path"]: entry for entry in ss.info("out")["trees"]["paths"]}

    shutil.copytree(FROZEN / "version-1-globals", "out")
    assert (entries()["Global/mach"]["mean"], "splits" in entries()["Global/mach"]) == (2, False)
    assert entries()["Global/lift"]["splits"]["train"]["mean"] == 5
    assert "all splits: min 1, max 3" in run("info", "out").stdout
    more = {split: [root(globals_base(mach=6.0))] for split in ("train", "validation")}
    pack(more, append=True, input_name="more")
    assert ss.open("out", "train").column_names == ["id", "sample"]
    assert {split: own["mean"] for split, own in entries()["Global/mach"]["splits"].items()} == {
        "validation": 6
    }
    assert entries()["Global/mach"]["mean"] == 4
    pack("out", "anew")
    assert list(ss.open("anew", "train")["mach"]) == [1, 6]
