"""Every kind of pack keeps the splits that its input has."""

import tarfile

import datasets
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from kinds import KINDS, pack_text
from support import csv_text, files, picture, run, write

NUMBERS = {"train": [0, 1, 2], "validation": [3], "test": [4, 5]}
COUNTS = {split: len(numbers) for split, numbers in NUMBERS.items()}


def counts(folder="out"):
    return {name: len(ss.open(folder, name)) for name in ss.info(folder)["splits"]}


@pytest.mark.parametrize("form", ["in/{}/{}", "in/set/{}_{}"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_folders_splits_are_kept_through_a_pack_and_another(kind, form):
    pack, make, _ = KINDS[kind]
    for split, numbers in NUMBERS.items():
        for number in numbers:
            make(form.format("val" if split == "validation" else split, "abcdef"[number]), number)
    write("in/README.md", "About the data.")
    summary = pack("in", "out", no_sync=True)
    assert (summary.splits, summary.warnings, counts()) == (COUNTS, [], COUNTS)
    assert "validation: 1 row" in str(summary)
    assert not pack("in", "out").changed
    assert pack("out", "again").splits == ss.pack_table("out", "copy").splits == COUNTS
    assert pack("out", "merged", split="all_rows").splits == {"all_rows": 6}


@pytest.mark.parametrize("kind", KINDS)
def test_a_mapping_gives_splits_and_is_replayed_in_any_order(kind):
    pack, _, row = KINDS[kind]
    given = {split: [row(n) for n in numbers] for split, numbers in NUMBERS.items()}
    assert pack(given, "out", no_sync=True).splits == COUNTS
    more = {"test": [*given["test"], row(6)], "train": given["train"]}
    assert pack(more, "out", append=True, no_sync=True).splits == COUNTS | {"test": 3}


@pytest.mark.parametrize("pack", [ss.pack_table, pack_text])
@pytest.mark.parametrize("form", ["dict", "streamed", "saved"])
def test_a_dataset_dict_keeps_its_splits(pack, form):
    parts = {s: datasets.Dataset.from_dict({"text": list(map(str, n))}) for s, n in NUMBERS.items()}
    given = datasets.DatasetDict(parts)
    if form == "streamed":
        given = datasets.IterableDatasetDict({s: p.to_iterable_dataset() for s, p in parts.items()})
    elif form == "saved":
        given.save_to_disk(given := "saved")
    assert pack(given, "out").splits == COUNTS
    assert ss.open("out", "test")["text"] == ["4", "5"]


@pytest.mark.parametrize("columns", [{"a": [1, 2]}, {"text": ["one", "two"]}, {"a": np.ones(2)}])
def test_a_dict_of_columns_is_not_taken_for_splits(columns):
    with pytest.raises(ss.UsageError, match="dict of columns"):
        ss.pack_table(columns, "out")


def test_a_mapping_from_ids_to_arrays_is_not_taken_for_splits():
    np.save("b.npy", np.ones(2))
    assert ss.pack_arrays({"a": "b.npy", "b": "b.npy"}, "out").splits == {"train": 2}


@pytest.mark.parametrize("at_the_top", [True, False])
def test_images_that_metadata_lists_keep_the_splits_of_their_folders(at_the_top):
    names = [f"{split}/{n}.jpg" for split, numbers in NUMBERS.items() for n in numbers]
    for number, name in enumerate(names):
        write(f"in/{name}", picture(number))
    if at_the_top:
        write("in/metadata.csv", csv_text([["file_name"], *([name] for name in names[::-1])]))
    for split, numbers in () if at_the_top else NUMBERS.items():
        write(
            f"in/{split}/metadata.csv", csv_text([["file_name"], *([f"{n}.jpg"] for n in numbers)])
        )
    summary = ss.pack_images("in", "out")
    assert (summary.splits, summary.warnings) == (COUNTS, [])
    assert ss.open("out", "validation")["image"] == [picture(3)]


@pytest.mark.filterwarnings("ignore:.*do not clearly show")
def test_class_folders_are_no_splits():
    for number, name in enumerate(["bullet_train", "test_tube", "cat", "dog", "owl"]):
        write(f"in/{name}/0.jpg", picture(number))
    assert ss.pack_images("in", "out").splits == {"train": 5}


def test_splits_that_only_the_paths_in_a_tar_a_list_or_an_hdf5_file_show_are_mentioned():
    with tarfile.open("a.tar", "w") as archive, h5py.File("a.h5", "w") as arrays:
        for number, split in enumerate(NUMBERS):
            archive.add(write(f"{split}/0.jpg", picture(number)))
            arrays[f"{split}/x"] = np.ones(2)
    write("a.csv", csv_text([["path"], *([f"{split}/0.jpg"] for split in NUMBERS)]))
    for pack, path in [
        (ss.pack_images, "a.tar"),
        (ss.pack_images, "a.csv"),
        (ss.pack_arrays, "a.h5"),
    ]:
        with pytest.warns(UserWarning, match=f"paths in {path} show several splits"):
            pack(path, f"out-{path}")
        assert not pack(path, f"merged-{path}", split="train").warnings


def test_workers_keep_splits_as_one_process_does():
    for split, numbers in NUMBERS.items():
        for number in numbers:
            write(f"in/{split}/{number}.jpg", picture(number))
    ss.pack_images("in", "alone", shard_rows=4)
    run("pack", "images", "in", "-o", "out", "--shard-rows", 4, "--plan-only")
    for worker in (1, 0):
        ss.run("out", worker, 2)
    assert ss.commit("out").splits == COUNTS
    assert files() == files("alone")


def test_validation_is_drawn_only_from_train():
    for split, ids in {"train": range(200), "test": range(200, 400)}.items():
        write(f"in/{split}.csv", csv_text([["id"], *([i] for i in ids)]))
    ss.pack_table("in", "out", validation=0.3)
    ss.pack_table("in/train.csv", "alone", validation=0.3)
    assert ss.open("out", "test")["id"] == list(range(200, 400))
    for split in ("train", "validation"):
        assert ss.open("out", split)["id"] == ss.open("alone", split)["id"]


def test_the_default_shares_of_text_leave_an_inputs_own_splits_alone():
    given = {"train": pa.table({"text": list(map(str, range(3000)))}), "test": [{"text": "x"}]}
    assert pack_text(given, "out").splits == {"train": 3000, "test": 1}


def test_a_view_keeps_its_split_and_a_merge_of_several_is_mentioned():
    ss.pack_table({s: pa.table({"id": n}) for s, n in NUMBERS.items()}, "data")
    train, test = ss.open("data", "train"), ss.open("data", "test")
    assert ss.pack_table(test.shuffle().select_columns("id"), "one").splits == {"test": 2}
    assert ss.pack_table([train, test], "two").splits == {"train": 3, "test": 2}
    with pytest.warns(UserWarning, match="rows of 'test', 'train' is packed as train"):
        ss.pack_table(ss.concat([train, test]), "three")
    assert not ss.pack_table(ss.concat([train, test]), "four", split="train").warnings


def test_a_dataset_is_overwritten_with_its_own_splits_only_if_none_is_lost():
    ss.pack_table({s: pa.table({"id": n}) for s, n in NUMBERS.items()}, "data")
    before = files("data")
    views = {split: ss.open("data", split).filter(pc.field("id") != 0) for split in NUMBERS}
    joined = views["train"].join(pa.table({"id": [1, 2], "x": [0, 0]}), "id")
    for part in (views["train"], joined, ss.mix([views["train"]]), {"train": joined}):
        with pytest.raises(ss.ConflictError, match="would lose 'test', 'validation'"):
            ss.pack_table(part, "data", overwrite=True)
    run("pack", "table", "data/train", "-o", "data", "--overwrite", status=1)
    assert files("data") == before
    assert ss.pack_table(views, "data", overwrite=True).splits == COUNTS | {"train": 2}
    with pytest.warns(UserWarning, match="had 'validation', 'test' before"):
        ss.pack_table([{"id": 9}], "data", overwrite=True)


def test_an_append_that_shows_one_split_joins_it():
    for name, number in {"in/train": 0, "in/test": 1, "more/test/x": 2, "late/test": 3}.items():
        write(f"{name}.csv", f"id\n{number}\n")
    for path in ("in", "more", "late/test.csv"):
        ss.pack_table(path, "out", append=True)
    assert ss.open("out", "test")["id"] == [1, 2, 3]
