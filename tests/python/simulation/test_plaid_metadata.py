"""PLAID's infos.yaml and problem definitions, through a pack and an export, against pyplaid."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss
import yaml
from support import run, write
from trees import node, pack

INFOS = {
    "owner": "Lab: é",
    "license": "1.0",
    "data_production": {"physics": "no", "computation_duration": "12"},
    "data_description": "Two\nlines",
}
TASK = {
    "input_features": ["Global/number"],
    "output_features": ["Global/twice"],
    "train_split": {"train": [4, 0, 3]},
    "test_split": {"test": "all"},
}


@pytest.fixture(scope="module")
def storage():
    import plaid.storage

    return plaid.storage


def tree(number):
    values = [node("number", np.array([number])), node("twice", np.array([2 * number]))]
    base = ["Global", np.array([1, 1], np.int32), values, "CGNSBase_t"]
    return ["CGNSTree", None, [base], "CGNSTree_t"]


def make_plaid(folder="plaid", infos=INFOS, first=0.0):
    numbers = {"train": range(6), "test": range(10, 13)}
    pack({split: [tree(first + n) for n in of] for split, of in numbers.items()}, folder + ".made")
    ss.export_plaid(folder + ".made", folder)
    stored = {"num_samples": {"train": 6, "test": 3}, "storage_backend": "hf_datasets"}
    write(f"{folder}/infos.yaml", yaml.safe_dump(infos | stored))
    write(f"{folder}/problem_definitions/task.yaml", "# Ours\n" + yaml.safe_dump(TASK))


def infos_in(storage, folder="back"):
    found = storage.load_infos_from_disk(folder).model_dump(exclude_none=True)
    assert found.pop("storage_backend") == "hf_datasets"
    splits, _ = storage.init_from_disk(folder)
    assert found.pop("num_samples") == {split: len(rows) for split, rows in splits.items()}
    return found


def named_by_task(storage):
    """The numbers of the samples to train on, and of those to test on."""
    splits, converters = storage.init_from_disk("back")
    task = storage.load_problem_definitions_from_disk("back")["task"]
    return [
        [
            converters[split].to_plaid(splits[split], i).get_global("number")
            for split, chosen in choice.items()
            for i in (range(len(splits[split])) if chosen == "all" else chosen)
        ]
        for choice in (task.train_split, task.test_split)
    ]


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_they_survive_a_repack_and_cgns_files(storage, format):
    make_plaid()
    pack("plaid", format=format)
    pack("out", "again")
    ss.export_plaid("out", "same")
    task = "problem_definitions/task.yaml"
    assert Path("same", task).read_text() == Path("plaid", task).read_text()
    ss.export_cgns("again", "files")
    pack("files", "last")
    ss.export_plaid("last", "back")
    assert infos_in(storage) == INFOS
    assert named_by_task(storage) == [[4, 0, 3], [10, 11, 12]]
    run("export", "plaid", "last", "-o", "given", "--license", "mit")
    assert infos_in(storage, "given") == INFOS | {"license": "mit"}


@pytest.mark.parametrize("name", ["dataset_hf", "dataset_cgns"])
def test_those_of_published_datasets_survive(storage, public_data, name):
    source = public_data / "cgns/plaid" / name
    pack(source)
    ss.export_plaid("out", "back")
    expected = storage.load_infos_from_disk(source).model_dump(exclude_none=True)
    del expected["num_samples"], expected["storage_backend"]
    assert infos_in(storage) == expected
    load = storage.load_problem_definitions_from_disk
    assert load("back") == load(source)


def test_a_definition_follows_its_samples_into_one_split(storage):
    make_plaid()
    pack("plaid", split="everything")
    ss.export_plaid("out", "back")
    assert named_by_task(storage) == [[4, 0, 3], [10, 11, 12]]


def test_a_definition_is_renumbered_without_the_samples_that_are_gone(storage):
    make_plaid()
    pack("plaid")
    pack(ss.open("out", split="train").select([5, 4, 3, 1]), "some")
    with pytest.warns(UserWarning, match="task.yaml") as caught:
        ss.export_plaid("some", "back")
    assert ["train/sample_000000000" in str(caught[0].message), len(caught)] == [True, 2]
    assert named_by_task(storage) == [[4, 3], []]


def test_older_infos_are_written_as_plaid_reads_them_now(storage):
    legal = {"owner": "Lab", "license": "mit"}
    production = {"physics": "CFD", "location": "here"}
    make_plaid(infos={"legal": legal, "data_production": production})
    shutil.move("plaid/problem_definitions", "plaid/problem_definition")
    pack("plaid")
    with pytest.warns(UserWarning, match="'location'|problem_definition/task.yaml") as caught:
        ss.export_plaid("out", "back")
    assert len(caught) == 2
    assert infos_in(storage) == legal | {"data_production": {"physics": "CFD"}}


def test_they_survive_appends_of_other_samples(storage):
    make_plaid()
    pack("plaid")
    pack([tree(20.0)], append=True)
    ss.export_plaid("out", "back")
    assert infos_in(storage) == INFOS
    assert named_by_task(storage) == [[4, 0, 3], [10, 11, 12]]

    make_plaid("other", INFOS | {"license": "mit"}, first=100.0)
    pack("other", append=True)
    shutil.rmtree("back")
    with pytest.warns(UserWarning, match="differ in their license|more than once"):
        ss.export_plaid("out", "back")
    assert infos_in(storage) == INFOS | {"license": "1.0; mit"}
    assert named_by_task(storage)[0] == [4, 0, 3]
