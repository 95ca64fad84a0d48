"""Which files a path gives, and in which splits: for `open`, `info` and packs alike."""

import gzip
import json
import pickle
import random
import re
import warnings
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
import yaml
from datasets.data_files import DataFilesDict, get_data_patterns
from support import packed, picture, rows, run, write


def shards(*names, root="in"):
    """Each file has one row, which is its name."""
    for name in names:
        pq.write_table(pa.table({"id": [name]}), write(Path(root, name), b""))
    return root


def card(root="in", **front_matter):
    write(Path(root, "README.md"), f"---\n{yaml.safe_dump(front_matter)}---\n# A dataset\n")


def opened(path="in", **options):
    return {
        name: ss.open(path, name, **options)["id"] for name in ss.info(path, **options)["splits"]
    }


def in_pack(inputs="in", **options):
    return opened(packed(inputs, **options))


def random_layout(seed):
    pick = random.Random(seed)
    words = [
        pick.choice(choices)
        for choices in (
            ["train", "training"],
            ["validation", "valid", "val", "dev"],
            ["test", "testing", "eval", "evaluation"],
        )
    ]
    form = pick.choice(
        [
            "data/{}-0000{}-of-00002.parquet",
            "{}/{}.parquet",
            "data/{}/part-{}.parquet",
            "en/my-{}_set/x{}.parquet",
            "{}2017/deep/{}.parquet",
            "{}_{}.parquet",
            "data/c4-{}.0000{}.parquet",
            "a/b/1{}{}.parquet",
        ]
    )
    words = pick.sample(words, pick.randint(1, 3))
    if form.startswith("data/{}-"):
        words += pick.sample(
            ["unsupervised", "train_sft", "test.hard", "all_2"], pick.randint(0, 2)
        )
    names = [form.format(word, number) for word in words for number in range(pick.randint(1, 2))]
    return names + pick.sample(["latest.parquet", "extra/contest.parquet"], pick.randint(0, 2))


@pytest.mark.filterwarnings("ignore:.*splits?")
@pytest.mark.parametrize("seed", range(60))
def test_splits_are_those_that_datasets_finds(seed):
    base = str(Path(shards(*random_layout(seed))).resolve())
    resolved = DataFilesDict.from_patterns(get_data_patterns(base), base)
    expected = {
        str(split): sorted({str(Path(file).relative_to(base)) for file in files})
        for split, files in resolved.items()
    }
    assert opened() == expected
    found = in_pack()
    assert sorted(name for names in found.values() for name in names) == sorted(random_layout(seed))
    if len(expected) > 1 and len(random_layout(seed)) == sum(map(len, expected.values())):
        assert found == {split.replace(".", "_"): names for split, names in expected.items()}


@pytest.mark.parametrize(
    "names",
    [
        ["Train/0.parquet", "TEST/0.parquet"],
        ["split=train/0.parquet", "split=test/0.parquet"],
        ["train_test_split/train.parquet", "train_test_split/test.parquet"],
        ["training_data/train-0.parquet", "training_data/test-0.parquet"],
        ["train/test_tube/0.parquet", "test/train/0.parquet"],
        ["training/train/0.parquet", "training/test/0.parquet"],
        ["train/0.parquet", "test.parquet"],
    ],
)
@pytest.mark.parametrize("path", ["in", "in/**/*.parquet"])
def test_train_has_no_file_of_another_split(names, path):
    shards(*names)
    assert opened(path) == in_pack(path) == {"train": names[:1], "test": names[1:]}


def test_files_and_folders_that_are_named_one_by_one_show_splits_too():
    shards("train/0.parquet", "val/0.parquet", "a_train.parquet", "a_test.parquet")
    assert in_pack(["in/train", "in/val"]) == {
        "train": ["train/0.parquet"],
        "validation": ["val/0.parquet"],
    }
    assert ss.open(["in/a_train.parquet", "in/a_test.parquet"], "train")["id"] == [
        "a_train.parquet"
    ]
    assert in_pack("in/a_test.parquet") == {"train": ["a_test.parquet"]}
    with pytest.warns(UserWarning, match="its name says 'test'"):
        assert len(ss.open("in/a_te*.parquet", "train")) == 1


def test_a_split_answers_to_the_name_of_its_folder():
    shards("train/0.parquet", "dev/0.parquet")
    assert ss.open("in", "dev")[:] == ss.open("in", "validation")[:] == {"id": ["dev/0.parquet"]}


def test_a_split_may_have_any_name_and_all_rows_come_with_a_warning():
    names = [f"text/{name}-00000-of-00001.parquet" for name in ("test", "train", "unsupervised")]
    shards(*names)
    expected = {"test": names[:1], "train": names[1:2], "unsupervised": names[2:]}
    assert opened() == in_pack() == expected
    with pytest.warns(UserWarning, match="read together.*'train', 'test', 'unsupervised'"):
        whole = ss.open("in")
    with warnings.catch_warnings(action="error"):
        assert pickle.loads(pickle.dumps(whole))["id"] == names
    assert "read together" in run("show", "in").stderr


def test_a_file_outside_the_splits_is_named_and_is_not_packed_as_train():
    shards("train/0.parquet", "test/0.parquet", "unlabeled/0.parquet", "extra.parquet")
    with pytest.warns(UserWarning, match="2 files are in none of the splits"):
        assert ss.open("in", "train")["id"] == ["train/0.parquet"]
    assert ss.info("in")["rows"] == 4
    with pytest.warns(UserWarning, match="in none of the splits"):
        found = in_pack()
    assert (found["unlabeled"], found["other"]) == (["unlabeled/0.parquet"], ["extra.parquet"])


@pytest.mark.parametrize("odd", [["test.parquet"], ["test_run.parquet", "dev_notes.parquet"]])
def test_keywords_that_may_be_chance_split_nothing_but_are_mentioned(odd):
    shards("a.parquet", "b.parquet", "c.parquet", *odd)
    with pytest.warns(UserWarning, match="do not clearly show splits"):
        assert list(in_pack()) == ["train"]
    assert not ss.pack_table("in", "out", split="train").warnings


CONFIGS = [
    {
        "config_name": "en",
        "data_files": [
            {"split": "train", "path": ["en/b*.parquet", "./en/a.parquet"]},
            {"split": "hard", "path": "en/**/x?.parquet"},
        ],
    },
    {"config_name": "fr", "data_dir": "fr"},
    {"config_name": "one", "data_dir": "en", "data_files": "a.parquet"},
]
CONFIGURED = ["en/a", "en/b1", "en/b2", "en/deep/er/x1", "en/x2", "fr/train", "fr/test"]


@pytest.mark.filterwarnings("ignore:.*not packed")
@pytest.mark.parametrize("config", ["en", "fr", "one"])
def test_a_cards_configs_give_the_rows_that_load_dataset_does(config):
    shards(*(f"{name}.parquet" for name in CONFIGURED))
    card(configs=CONFIGS)
    loaded = datasets.load_dataset("in", config, cache_dir="cache")
    expected = {split: list(part["id"]) for split, part in loaded.items()}
    assert opened(config=config) == in_pack(config=config) == expected
    run("pack", "table", "in", "-o", "planned", "--config", config, "--plan-only")
    ss.run("planned")
    ss.commit("planned")
    assert opened("planned") == expected
    shown = run("show", "in", "--config", config, "--split", "train", "--json").stdout
    assert [json.loads(line)["id"] for line in shown.splitlines()] == expected["train"]
    part = ss.open("in", "train", config=config)
    assert pickle.loads(pickle.dumps(part))["id"] == expected["train"]


def test_one_of_several_configs_must_be_chosen():
    shards(*(f"{name}.parquet" for name in CONFIGURED))
    card(configs=CONFIGS)
    for call in (lambda: ss.open("in", "train"), lambda: packed("in")):
        with pytest.raises(ss.UsageError, match="several configs: 'en', 'fr', 'one'"):
            call()
    with pytest.raises(ss.UsageError, match="no config 'de'"):
        ss.open("in", config="de")
    with pytest.warns(UserWarning, match="all files in in are read together"):
        assert len(ss.open("in")) == len(CONFIGURED)
    assert ss.info("in")["configs"] == ["en", "fr", "one"]
    ss.write_report("in", "page.html")
    card(configs=[CONFIGS[0], CONFIGS[1] | {"default": True}])
    assert ss.open("in", "train")["id"] == ["fr/train.parquet"]
    with pytest.warns(UserWarning, match=r"5 files in in are not packed.*5 \.parquet"):
        assert list(in_pack()) == ["test", "train"]


def test_what_a_card_says_beyond_its_files_is_not_passed_over_in_silence():
    shards("a.parquet")
    card(
        configs=[{"config_name": "default", "data_files": "*.parquet", "filters": [["a", "<", 1]]}]
    )
    with pytest.warns(UserWarning, match="'filters'"):
        ss.open("in")
    write("in/README.md", "---\nconfigs: [\n---\n")
    with pytest.warns(UserWarning, match="is not used to find splits"):
        ss.open("in")
    write("in/README.md", "---\ndataset_info:\n  features: &a\n  - {name: x, struct: *a}\n---\n")
    with pytest.warns(UserWarning, match="nested too deeply"):
        ss.open("in")


@pytest.mark.parametrize(
    ("end", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\n", "utf-16")]
)
def test_a_card_is_read_however_it_was_saved(end, encoding):
    shards("a.parquet", "b.parquet")
    card(configs=[{"config_name": "default", "data_files": "b.parquet"}])
    write("in/README.md", Path("in/README.md").read_text().replace("\n", end).encode(encoding))
    assert opened() == {"train": ["b.parquet"]}


def test_a_split_whose_name_no_folder_can_have_is_packed_under_one_that_is_near():
    shards("split=train/0.parquet", "split=..%2Fup/0.parquet")
    assert list(ss.info("in")["splits"]) == ["../up", "train"]
    with pytest.warns(UserWarning, match="packed as '___up'"):
        assert list(in_pack()) == ["___up", "train"]


@pytest.mark.parametrize(
    ("mark", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
@pytest.mark.parametrize("path", ["lake", "lake/t", "lake/t/data/y=1", "lake/t/**/*.parquet"])
def test_a_table_with_a_log_is_refused_by_name(mark, name, path):
    shards("data/y=1/0.parquet", root="lake/t")
    write(f"lake/t/{mark}", "{}")
    for read in (ss.open, ss.info, packed, lambda path: ss.pack_images(path, "out")):
        with pytest.raises(ss.DataError, match=f"t is an? {name} table"):
            read(path)
    with pytest.warns(UserWarning, match=name):
        assert len(ss.open("lake/t/data/y=1/0.parquet")) == 1


@pytest.mark.parametrize(
    ("name", "contents", "known_as"),
    [
        ("a.vtu", '<?xml version="1.0"?>\n<VTKFile>\n</VTKFile>\n', "VTK"),
        ("a.dat", "# vtk DataFile Version 3.0\nmesh\nASCII\n", "VTK"),
        ("a.stl", "solid cube\nendsolid\n", "surface mesh"),
        ("a.nii.gz", gzip.compress(bytes(344) + b"n+1\0" + bytes(200), mtime=0), "NIfTI"),
        ("a.avro", b"Obj\x01\x04\x14avro.codec\n\0", "Avro"),
        ("a.tfrecord", b"\x0a\0\0\0\0\0\0\0abcd", "TFRecord"),
        ("a.zarr/zarr.json", '{"zarr_format": 3}', "Zarr"),
        ("a.zarr/.zarray", "{}", "Zarr"),
    ],
)
@pytest.mark.parametrize("pack", [ss.pack_table, ss.pack_arrays, ss.pack_cgns])
def test_a_format_that_is_not_read_is_refused_by_its_name(name, contents, known_as, pack):
    write(f"in/{name}", contents)
    for path in {f"in/{name.split('/')[0]}", "in"} - ({"in"} if name == "a.dat" else set()):
        is_own = pack is ss.pack_arrays and known_as in ("NIfTI", "Zarr")
        is_own |= pack is ss.pack_cgns and name == "a.vtu"
        message = "rejected" if is_own else f"{known_as}.*which shardsmith does not read"
        with pytest.raises(ss.Error, match=message):
            pack(path, "out", overwrite=True)


@pytest.mark.parametrize("path", ["in", "in/*"])
def test_metadata_and_earlier_output_are_not_rows(path):
    write("in/a.json.gz", gzip.compress(b'{"n": 1}\n'))
    for name in ("dataset_infos.json", "README.md", "LICENSE", "_SUCCESS"):
        write(f"in/{name}", '{"n": 2}')
    assert ss.pack_table(path, "in/first").warnings == []
    with pytest.warns(UserWarning, match="first is a packed dataset among other files"):
        assert rows(packed(path)) == [{"n": 1}]


def test_earlier_output_is_no_text_and_no_array_either():
    np.save(write("in/a.npy", b""), np.ones(3))
    ss.pack_arrays("in", "in/first")
    with pytest.warns(UserWarning, match="packed dataset"):
        assert ss.pack_arrays("in", "second").rows == 1


def test_a_folder_of_datasets_gives_their_rows_and_splits():
    for part in "ab":
        ss.pack_table({"train": [{"id": part}], "test": [{"id": part * 2}]}, f"in/{part}")
    assert opened() == in_pack() == {"train": ["a", "b"], "test": ["aa", "bb"]}


def unread(summary):
    [warning] = [text for text in summary.warnings if "no row comes" in text]
    return re.search(r"comes from \w+: (.*), such as", warning)[1]


@pytest.mark.filterwarnings("ignore:.*not packed")
def test_files_that_give_no_row_are_counted_by_extension():
    for name in ("a.jpg", "sub/b.jpg"):
        write(f"in/{name}", picture())
    for name in ("a.txt", "a.json", "sub/b.caption", "sub/b.json", "lost.txt", "README.md"):
        write(f"in/{name}", "words")
    assert unread(ss.pack_images("in", "images")) == "2 .json, 1 .txt"
    write("in/metadata.csv", "file_name\na.jpg\n")
    assert unread(ss.pack_images("in", "listed")) == "2 .json, 2 .txt, 1 .caption, 1 .jpg"
    assert unread(ss.pack_table("in", "table")) == "2 .jpg, 2 .json, 2 .txt, 1 .caption"
    np.save(write("volumes/a.npy", b""), np.ones(2))
    write("volumes/b.nrrd.gz", "")
    assert unread(ss.pack_arrays("volumes", "arrays")) == "1 .nrrd"


def test_a_column_that_names_files_which_are_not_packed_is_mentioned():
    for name in ("a.jpg", "masks/a.png", "a.wav"):
        write(f"in/{name}", picture())
    row = {"file_name": "a.jpg", "mask": "masks/a.png", "clips": ["a.wav"], "site": "example.org"}
    write("in/list.jsonl", json.dumps(row))
    with pytest.warns(UserWarning, match="not packed"):
        said = ss.pack_images("in/list.jsonl", "out").warnings
    assert [re.search(r"'(.*)' names (\S+)", text).groups() for text in said] == [
        ("mask", ".png"),
        ("clips", ".wav"),
    ]
