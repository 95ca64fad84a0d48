"""A dataset copied without its hidden folder over an earlier copy, as `cp -r a/* b` does."""

import os
import pickle
import shutil
from pathlib import Path

import pytest
import shardsmith as ss
from support import manifest, rows, write


def pack(folder, *versions, **options):
    """Appends each list of numbers."""
    for numbers in versions:
        name = f"from {numbers[0]}"
        table = [{"n": n} for n in numbers]
        ss.pack_table(table, folder, input_name=name, quiet=True, **(options or {"append": True}))


def copy_over():
    shutil.copytree("source", "mirror", dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))


def check(numbers):
    assert ss.open("mirror")["n"] == numbers == [row["n"] for row in rows("mirror")]
    assert ss.info("mirror")["dataset_hash"] == manifest("mirror")["dataset_hash"]
    assert ss.verify("mirror")


def repack(*versions):
    shutil.rmtree("source")
    pack("source", *versions)


CHANGES = {
    "appended": (lambda: pack("source", [3], [4]), [1, 2, 3, 4]),
    "overwritten": (lambda: pack("source", [5], overwrite=True), [5]),
    "packed anew, in fewer revisions": (lambda: repack([6]), [6]),
    "packed anew, in as many": (lambda: repack([6], [7]), [6, 7]),
    "packed anew, as it once was": (lambda: repack([1]), [1]),
}


@pytest.fixture(params=CHANGES)
def copied(request):
    pack("source", [1], [2])
    shutil.copytree("source", "mirror")
    for path in Path("mirror").rglob("*"):
        os.utime(path, (1e9, 1e9))
    change, numbers = CHANGES[request.param]
    change()
    copy_over()
    return numbers


def test_the_copy_is_read_verified_appended_to_and_copied_over_again(copied):
    check(copied)
    assert pickle.loads(pickle.dumps(ss.open("mirror")))["n"] == copied
    pack("mirror", [8], [9])
    check([*copied, 8, 9])
    repack([10])
    copy_over()
    check([10])


def test_the_copy_is_overwritten(copied):
    replaced = [Path("mirror", shard["path"]) for shard in manifest("mirror")["shards"]]
    pack("mirror", [8], overwrite=True)
    check([8])
    assert not any(path.exists() for path in replaced)


def test_a_commit_on_top_of_the_copy_that_was_cut_short_is_finished(copied):
    before = {name: Path("mirror", name).read_bytes() for name in ("manifest.json", "README.md")}
    pack("mirror", [8])
    Path(f"mirror/.shardsmith/pack-{manifest('mirror')['revision']:05}").mkdir()
    for name, contents in before.items():
        write(f"mirror/{name}", contents)
    assert ss.open("mirror")["n"] == [*copied, 8]
    pack("mirror", [8])
    check([*copied, 8])


def test_an_earlier_manifest_that_is_put_back_alone_is_damage():
    pack("mirror", [1])
    earlier = Path("mirror/manifest.json").read_bytes()
    pack("mirror", [2])
    write("mirror/manifest.json", earlier)
    assert ss.open("mirror")["n"] == [1, 2]
    assert list(ss.verify("mirror").damage) == ["manifest.json"]


def test_a_reader_from_before_the_copy_gets_no_other_rows():
    pack("mirror", [1])
    early = ss.open("mirror")
    saved = pickle.dumps(early)
    pack("source", [2])
    copy_over()
    with pytest.raises(ss.NotFoundError, match="replaced"):
        early[0]
    with pytest.raises(ss.Error):
        pickle.loads(saved)[0]


@pytest.mark.parametrize("bad_lines", [0, 1])
def test_the_rejects_of_an_earlier_copy_are_dropped_by_the_next_pack(bad_lines):
    ss.pack_table(write("a.jsonl", '{"n": 1}\n{\n'), "mirror", max_rejects=1, quiet=True)
    pack("source", [2])
    copy_over()
    more = write("b.jsonl", '{"n": 3}\n' + "{\n" * bad_lines)
    with pytest.warns(UserWarning, match="left from an earlier version"):
        ss.pack_table(more, "mirror", append=True, max_rejects=1, quiet=True)
    check([2, 3])
    kept = [path.read_text() for path in Path("mirror").glob("rejects.jsonl")]
    assert [("a.jsonl" in text, "b.jsonl" in text) for text in kept] == [(False, True)] * bad_lines


def test_anothers_rejects_beside_a_dataset_are_still_in_the_way():
    pack("mirror", [1])
    write("mirror/rejects.jsonl", '{"mine": 1}\n')
    with pytest.raises(ss.ConflictError, match="in the way"):
        pack("mirror", [2])
