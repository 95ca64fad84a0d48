"""--labels, and the names of classes."""

import json
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from support import csv_text, files, manifest, picture, rows, run, tar_bytes, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def tree(*paths, root="in"):
    for path in paths:
        write(f"{root}/{path}", picture(path))


def classes(folder="out", column="file_name"):
    """From each row's file to the name of its class."""
    names = ss.open(folder, split=manifest(folder)["shards"][0]["split"]).class_names()
    return {
        row[column]: None if row["label"] is None else names[row["label"]] for row in rows(folder)
    }


def labelled_table(names, labels):
    features = datasets.Features({"label": datasets.ClassLabel(names=names)})
    return datasets.Dataset.from_dict({"label": labels}, features=features).data.table


def test_classes_are_numbered_as_in_torchvision():
    from torchvision.datasets import ImageFolder

    names = ["10", "2", "Zebra", "a b", "a", "a-b", "é", "猫", "train", "test_tube"]
    tree(*(f"{name}/{file}" for name in names for file in ("0.jpg", "more/1.jpg")))
    ss.pack_images("in", "out", labels=True)
    theirs = ImageFolder("in")
    assert ss.open("out").class_names() == theirs.classes
    assert {f"in/{row['file_name']}": row["label"] for row in rows()} == dict(theirs.samples)


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_datasets_reads_the_labels_of_its_own_imagefolder(format):
    tree(
        "train/cat/0.jpg", "train/dog/1.jpg", "train/owl/2.jpg", "test/dog/3.jpg", "test/owl/4.jpg"
    )
    summary = ss.pack_images("in", "out", labels=True, hf_images=True, format=format)
    assert summary.warnings == []
    theirs = datasets.load_dataset("imagefolder", data_dir="in", cache_dir="cache")
    ours = datasets.load_dataset("out", cache_dir="cache")
    for split in ("train", "test"):
        assert ours[split].features["label"] == theirs[split].features["label"]
        for mine, other in zip(ours[split], theirs[split], strict=True):
            assert mine["label"] == other["label"]
            assert mine["image"].tobytes() == other["image"].tobytes()


@pytest.mark.parametrize(
    "layout",
    [
        "data/train/cat data/train/dog data/val/dog",
        "train/cat/images train/dog/images val/cat/images",
        "cat/train cat/test dog/train dog/test",
        "seg_train/seg_train/cat seg_train/seg_train/dog seg_test/seg_test/cat",
        "train/images/cat train/images/dog val/dog",
        "year=1/cat year=2/dog",
        "2023/train/cat 2024/train/dog 2024/test/cat",
        "label=cat label=dog",
        "train/cat train/dog",
    ],
)
@pytest.mark.parametrize("split", [None, "train"])
def test_splits_partitions_and_wrappers_are_no_classes(layout, split):
    paths = [f"{folder}/0.jpg" for folder in layout.split()]
    tree(*paths)
    ss.pack_images("in", "out", labels=True, split=split)
    assert classes() == {path: "cat" if "cat" in path else "dog" for path in paths}


def test_a_class_may_be_called_train():
    tree("train/train/0.jpg", "train/car/1.jpg", "test/train/2.jpg")
    assert ss.pack_images("in", "out", labels=True).splits == {"train": 2, "test": 1}
    assert [classes()[path] for path in sorted(classes())] == ["train", "car", "train"]


def test_input_folders_may_be_classes_themselves():
    tree("dog/0.jpg", "cat/1.jpg")
    ss.pack_images("in/*", "out", labels=True)
    tree("owl/2.jpg", root="later")
    ss.pack_images("later/owl", "out", append=True)
    assert classes() == {"0.jpg": "dog", "1.jpg": "cat", "2.jpg": "owl"}


@pytest.mark.parametrize(
    ("layout", "warning"),
    [
        ("train/cat train/dog test", "rows that are in no class, and whose label is null: 1"),
        ("train/cat train/dog val/cow", "no folder in train: 'cow'"),
        ("Cat cat.", "'Cat' and 'cat.' are separate classes"),
        ("cafe\u0301 caf\xe9", "are separate classes"),
        ("pets/cat pets/dog plants/oak", "'pets' is one class, with all of its folders"),
        ("cat", "the only class is 'cat'"),
    ],
)
def test_a_doubtful_tree_gets_a_warning(layout, warning):
    tree(*(f"{folder}/0.jpg" for folder in layout.split()))
    [said] = ss.pack_images("in", "out", labels=True).warnings
    assert warning in said


@pytest.mark.parametrize("layout", [".", "train test", "train/train test/test"])
def test_a_tree_without_classes_is_refused(layout):
    tree(*(f"{folder}/0.jpg" for folder in layout.split()))
    with pytest.raises(ss.DataError, match="finds no classes"):
        ss.pack_images("in", "out", labels=True)


def test_without_the_flag_classes_get_a_hint_and_other_folders_none():
    tree("train/cat/0.jpg", "train/dog/1.jpg")
    write("a.tar", tar_bytes({"0.jpg": picture(), "0.cls": b"1"}))
    for path in ("in", "a.tar"):
        [hint] = ss.pack_images(path, f"out-{path}").warnings
        assert "--labels" in hint
        assert "label" not in rows(f"out-{path}")[0]
    tree("train/0.jpg", "test/1.jpg", root="splits")
    tree("images/0.jpg", "masks/0.jpg", root="masked")
    tree("a/0.jpg", "b/0.jpg", root="captioned")
    for folder in "ab":
        write(f"captioned/{folder}/0.txt", "a caption")
    for path in ("splits", "masked", "captioned"):
        assert ss.pack_images(path, f"out-{path}").warnings == []


def test_an_append_keeps_every_number_and_gives_a_new_class_the_next():
    tree("train/cat/0.jpg", "train/dog/1.jpg", "val/dog/2.jpg")
    ss.pack_images("in", "out", labels=True)
    tree("train/ant/3.jpg", "val/cat/4.jpg")
    summary = ss.pack_images("in", "out", append=True)
    assert summary.warnings == ["--labels: new classes are numbered from 2: 'ant'"]
    assert {row["file_name"][-5]: row["label"] for row in rows()} == dict(
        zip("01234", [0, 1, 1, 2, 0], strict=True)
    )
    theirs = datasets.load_dataset("out", cache_dir="cache")
    assert theirs["validation"].features["label"].names == ["cat", "dog", "ant"]

    shards = manifest()["shards"]
    tree("train/dog/5.jpg")
    assert ss.pack_images("in", "out", append=True).added == 1
    assert all(shard in manifest()["shards"] for shard in shards)


@pytest.mark.parametrize("option", [{"labels": True}, {"max_side": 8}])
def test_an_option_that_adds_columns_cannot_come_with_an_append(option):
    tree("cat/0.jpg", "dog/1.jpg")
    ss.pack_images("in", "out")
    assert not option.keys() & manifest()["options"].keys()
    for append in (False, True):
        with pytest.raises(ss.ConflictError, match="another --(labels|max-side)"):
            ss.pack_images("in", "out", append=append, **option)
    ss.pack_images("in", "with", **option)
    assert not ss.pack_images("in", "with", **option).changed
    with pytest.raises(ss.ConflictError, match="another --(labels|max-side)"):
        ss.pack_images("in", "with")


def cls_tar(path, *contents):
    members = {}
    for i, text in enumerate(contents):
        members[f"{path}{i}.jpg".replace(".tar", "")] = picture(f"{path}{i}")
        if text is not None:
            members[f"{path}{i}.cls".replace(".tar", "")] = text.encode()
    return write(path, tar_bytes(members))


def test_the_numbers_in_cls_files_stay():
    ss.pack_images(cls_tar("a.tar", "10\n", "2", None, "-1"), "out", labels=True, shard_rows=1)
    ss.pack_images(cls_tar("b.tar", "12", "0"), "out", append=True)
    assert [row["label"] for row in rows()] == [10, 2, None, None, 12, 0]
    assert ss.open("out").class_names() == [str(i) for i in range(13)]


def test_names_in_cls_files_are_numbered_over_all_tars():
    tars = [cls_tar("a.tar", "owl", "dog\r\n"), cls_tar("b.tar", "cat", "7")]
    [said] = ss.pack_images(tars, "out", labels=True).warnings
    assert "'7' has the label 0" in said
    assert [row["label"] for row in rows()] == [3, 2, 1, 0]


def test_numbers_in_another_notation_are_not_renumbered_in_silence():
    [said] = ss.pack_images(cls_tar("a.tar", "1e1", "2e0"), "out", labels=True).warnings
    assert "'1e1' has the label 0" in said


def test_a_tar_or_a_list_takes_its_classes_from_its_paths_or_a_column():
    write("a.tar", tar_bytes({"set/dog/0.jpg": picture(), "set/cat/1.jpg": picture(1)}))
    ss.pack_images("a.tar", "tar", labels=True)
    assert classes("tar") == {"set/dog/0.jpg": "dog", "set/cat/1.jpg": "cat"}

    tree("dog/0.jpg", "cat/1.jpg")
    paths = ["in\\dog\\0.jpg", "./in/cat/1.jpg"]
    ss.pack_images(write("a.csv", csv_text([["path"], *zip(paths)])), "paths", labels=True)
    assert list(classes("paths", "path").values()) == ["dog", "cat"]
    for number, (cells, labels) in enumerate([(["b", " a"], [1, 0]), (["3.0", ""], [3, None])]):
        write("a.csv", csv_text([["path", "Label"], *zip(paths, cells, strict=True)]))
        ss.pack_images("a.csv", f"column{number}", labels=True)
        assert [row["label"] for row in rows(f"column{number}")] == labels


def test_lists_within_class_folders_share_one_tree():
    for name in ("dog", "cat"):
        tree(f"{name}/0.jpg")
        write(f"in/{name}/metadata.csv", f"file_name,text\n0.jpg,{name}\n")
    ss.pack_images("in", "out", labels=True)
    assert classes(column="text") == {"cat": "cat", "dog": "dog"}


def test_class_labels_with_other_numbers_are_brought_together():
    for path, names in [("a.parquet", ["dog", "cat"]), ("b.parquet", ["owl", "dog"])]:
        table = labelled_table(names, [0, 1]).append_column("image", pa.array([picture()] * 2))
        pq.write_table(table, path)
    ss.pack_images(["a.parquet", "b.parquet"], "out", labels=True)
    assert ss.open("out").class_names() == ["dog", "cat", "owl"]
    assert [row["label"] for row in rows()] == [0, 1, 2, 0]


def test_a_program_can_add_rows_to_known_classes_only():
    row = {"image": picture(), "label": "dog"}
    with pytest.raises(ss.UsageError, match="read only once"):
        ss.pack_images([row], "out", labels=True)
    tree("cat/0.jpg", "dog/1.jpg")
    ss.pack_images("in", "out", labels=True)
    ss.pack_images([row], "out", append=True)
    assert [row["label"] for row in rows()] == [0, 1, 1]
    with pytest.raises(ss.DataError, match="the class 'owl' is new"):
        ss.pack_images([row | {"label": "owl"}], "out", append=True, input_name="more")


def test_workers_and_resumes_give_the_bytes_and_warnings_of_one_run():
    tree("stray.jpg", *(f"{name}/{i}.jpg" for name in "dcba" for i in range(3)))
    write("in/a/wide.bmp", picture(format="BMP"))
    options = {"labels": True, "max_side": 12, "check_pixels": True, "shard_rows": 2}
    alone = ss.pack_images("in", "alone", threads=1, **options)
    assert len(alone.warnings) == 3
    for out in ("workers", "resumed"):
        ss.pack_images("in", out, plan_only=True, **options)
        run("run", out, "--worker", "0/2")
    run("run", "workers", "--worker", "1/2")
    assert ss.commit("workers").warnings == alone.warnings
    resumed = ss.pack_images("in", "resumed", threads=5, **options)
    assert (resumed.resumed, resumed.warnings) == (6, alone.warnings)
    assert files("workers") == files("resumed") == files("alone")


def test_a_class_that_appears_during_a_pack_cannot_shift_its_numbers():
    tree("train/cat/0.jpg", "train/dog/1.jpg", "val/dog/2.jpg")
    ss.pack_images("in", "out", labels=True, shard_rows=1, plan_only=True)
    ss.run("out", 0, 2)
    tree("val/ant/3.jpg")
    with pytest.raises(ss.ConflictError, match="inputs that have changed"):
        ss.pack_images("in", "out", labels=True, shard_rows=1)
    assert not Path("out/manifest.json").exists()


def test_class_names_come_from_other_files_and_through_views():
    pq.write_table(labelled_table(["no", "yes"], [0, 1, 1]), "a.parquet")
    dataset = ss.open("a.parquet")
    longer = ss.from_arrow(labelled_table(["no", "yes", "maybe"], [2]))
    keys = ss.from_arrow(pa.table({"n": [0]}))
    for view in (
        dataset.shuffle().select([0]).select_columns("label").with_format("np"),
        dataset.filter(pc.field("label") == 1),
        ss.mix([dataset, dataset]),
        keys.join(labelled_table(["no", "yes"], [1]).append_column("n", pa.array([0])), "n"),
    ):
        assert view.class_names() == ["no", "yes"]
    assert ss.concat([dataset, longer]).class_names("label") == ["no", "yes", "maybe"]
    with pytest.raises(ss.UsageError, match="Those that have them are 'label'"):
        dataset.class_names("lable")
    with pytest.raises(ss.UsageError, match="No column is a ClassLabel"):
        dataset.select_columns([]).class_names()


def test_info_counts_the_classes():
    tree(*(f"{name}/0.jpg" for name in ["a\x1b", *"bcdefg"]))
    run("pack", "images", "in", "-o", "out", "--labels")
    assert "int64, 7 classes: a\\x1b, b, c, d, e, ...\n" in run("info", "out").stdout
    assert json.loads(run("info", "out", "--json").stdout)["classes"] == {"label": 7}
