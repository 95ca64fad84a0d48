"""An append adds no row twice and misses none, whatever has become of the inputs' names."""

import gzip
import os
import random
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import shardsmith as ss
from kinds import KINDS
from support import manifest, picture, rejects, run, write

pytestmark = pytest.mark.filterwarnings("ignore:.*(not added again|from another folder)")


def numbers(path, values):
    return write(path, "n\n" + "".join(f"{n}\n" for n in values))


def append(inputs, out="out", pack=ss.pack_table, **options):
    return pack(inputs, out, append=True, no_sync=True, split="train", **options)


@pytest.mark.parametrize(
    ("name", "keeps_old"),
    [("a.csv.gz", True), ("a.csv.gz", False), ("renamed.csv", False), ("deeper/b.csv.gz", False)],
)
def test_a_table_is_known_under_another_name(name, keeps_old):
    text = numbers("in/a.csv", [1, 2]).read_bytes()
    append("in")
    write(f"in/{name}", gzip.compress(text) if name.endswith(".gz") else text)
    if not keeps_old:
        os.remove("in/a.csv")
    numbers("in/new.csv", [1, 3])
    assert "2 rows that were packed as a.csv" in append("in").warnings[0]
    assert not append("in").changed
    assert ss.open("out")["n"] == [1, 2, 1, 3]


def test_a_copy_beside_its_original_is_added_as_a_new_pack_would_but_not_in_silence():
    append(numbers("a.csv", [1, 2]))
    with pytest.warns(UserWarning, match="all the rows of a.csv, which is still there"):
        assert append(numbers("b.csv", [1, 2])).rows == 4


def test_a_log_that_grew_and_was_rotated_gives_each_row_once():
    append(numbers("in/log.csv", [1, 2]).parent)
    numbers("in/log.1.csv", [1, 2, 3])
    numbers("in/log.csv", [4])
    append("in")
    numbers("in/log.csv", [4, 5])
    append("in")
    assert ss.open("out")["n"] == [1, 2, 3, 4, 5]


def test_a_copy_takes_a_new_file_of_a_known_name_and_says_so():
    append(numbers("monday/a.csv", [1]))
    shutil.rmtree("out/.shardsmith")
    with pytest.warns(UserWarning, match="starts otherwise"):
        assert append(numbers("tuesday/a.csv", [2])).rows == 2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_any_history_of_a_folder_gives_each_file_one_row(kind, seed):
    pack, make, _ = KINDS[kind]
    pick = random.Random(seed)
    names = iter(pick.sample([f"{a}/{b}{c}{a}" for a in "xy" for b in "abcde" for c in "fgh"], 30))
    made = 0
    for _ in range(6):
        present = sorted(Path("in").glob("*/*"))
        for path in pick.sample(present, min(len(present), 2)):
            change = pick.choice(["keep", "rename", "delete"])
            if change == "rename":
                path.rename(write(f"in/{next(names)}{path.suffix}", b""))
            elif change == "delete":
                path.unlink()
        for _ in range(pick.randint(1, 2)):
            make(f"in/{next(names)}", made)
            made += 1
        for folder in Path("in").iterdir():
            if not any(folder.iterdir()):
                folder.rmdir()
        given = pick.choice(["in", "in", "in/*", "in/*" if kind == "images" else "in/*/*"])
        options = {"sample_per": "file"} if kind == "cgns" else {}
        assert append(given, pack=pack, **options).rows == made
        assert not append(given, pack=pack).changed
    assert ss.verify("out", quiet=True)


@pytest.mark.parametrize("planned", [False, True])
def test_a_folder_gains_images_that_sort_anywhere(planned):
    def add(*numbers):
        for number in numbers:
            write(f"in/{number:02}.jpg", picture(number))
            write(f"in/{number:02}.txt", str(number))

    add(*range(1, 20, 2))
    write("in/08.jpg", "cut off")
    ss.pack_images("in", "out", shard_rows=4)
    add(0, 4, 6, 12, 30)
    summary = ss.pack_images("in", "out", append=True, plan_only=planned)
    if planned:
        for worker in (1, 0):
            run("run", "out", "--worker", f"{worker}/2")
        summary = ss.commit("out")
    assert (summary.added, summary.rejected, len(rejects())) == (5, 1, 1)
    found = ss.open("out")[:]
    assert found["caption"][10:] == ["0", "4", "6", "12", "30"]
    assert found["image"] == [picture(int(number)) for number in found["caption"]]
    assert len(manifest()["inputs"][0]["spans"]) == 1
    assert not ss.pack_images("in", "out", shard_rows=4).changed


@pytest.mark.parametrize("kind", ["text", "images", "arrays"])
def test_a_copy_beside_its_original_is_a_row_of_its_own_and_a_changed_file_is_refused(kind):
    pack, make, _ = KINDS[kind]
    make("in/m", 0)
    append("in", pack=pack)
    for name in "za":
        make(f"in/{name}", 0)
        assert append("in", pack=pack).added == 1
    make("in/m", 1)
    make("in/b", 2)
    with pytest.raises(ss.ConflictError, match=r"m\.\w+ has changed"):
        append("in", pack=pack)


def test_a_file_is_known_after_it_moved_beside_another_of_its_old_name():
    for number, name in enumerate(["x/a", "x/b", "y/a"]):
        write(f"in/{name}.jpg", picture(number))
    append("in/*", pack=ss.pack_images)
    os.rename("in/x/a.jpg", "in/y/z.jpg")
    assert not append("in/*", pack=ss.pack_images).changed


def test_a_gzipped_document_is_known():
    write("in/a.txt", "words")
    append("in", pack=KINDS["text"][0])
    write("in/a.txt.gz", gzip.compress(b"words"))
    assert not append("in", pack=KINDS["text"][0]).changed


def test_arrays_that_differ_only_in_their_middle_or_their_scale_are_not_taken_for_one():
    values = np.zeros((40, 100_000), np.uint8)
    np.save("a.npy", values)
    append("a.npy", pack=ss.pack_arrays)
    os.remove("a.npy")
    values[15, 7] = 1
    np.save("b.npy", values)
    assert append("b.npy", pack=ss.pack_arrays).added == 1
    for name, scale, added in [("c", 1.0, 1), ("d", 1.0, 0), ("e", 2.0, 1)]:
        with h5py.File(f"{name}.h5", "w") as file:
            file.create_dataset("x", data=np.ones(3)).attrs["gain"] = scale
        assert append(f"{name}.h5", pack=ss.pack_arrays).added == added
        os.remove(f"{name}.h5")


@pytest.mark.parametrize("options", [{}, {"append": True}])
@pytest.mark.parametrize(
    ("header", "columns"), [("array,x", []), ("path,x", []), ("scan,mask", ["scan", "mask"])]
)
def test_a_listed_array_that_has_grown_is_not_up_to_date(options, header, columns):
    write("list.csv", f"{header}\na.npy,{'b.npy' if columns else 0}\n")
    for name in "ab":
        np.save(name, np.ones((5, 8)))
    ss.pack_arrays("list.csv", "out", array_column=columns)
    assert not ss.pack_arrays("list.csv", "out", array_column=columns, **options).changed
    np.save(grown := "b.npy" if columns else "a.npy", np.ones((10, 8)))
    with pytest.raises(ss.ConflictError, match=rf"{grown} has changed: it is \(10, 8\)"):
        ss.pack_arrays("list.csv", "out", array_column=columns, **options)
    os.remove(grown)
    assert not ss.pack_arrays("list.csv", "out", array_column=columns, **options).changed
