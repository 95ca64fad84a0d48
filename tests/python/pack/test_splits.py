import hashlib

import pyarrow as pa
import pytest
import shardsmith as ss
from support import image_list, manifest, packed, picture, rejects, rows, write


def split_by_the_format(text, validation, test):
    is_digest = len(text) in (32, 40, 64) and all(c in "0123456789abcdefABCDEF" for c in text)
    place = (
        int((text if is_digest else hashlib.sha256(text.encode()).hexdigest())[:8], 16) / 0xFFFFFFFF
    )
    return "test" if place < test else "validation" if place < test + validation else "train"


def splits_of(folder, column):
    names = {shard["split"] for shard in manifest(folder)["shards"]}
    return {row[column]: name for name in names for row in rows(folder, name)}


@pytest.mark.parametrize(
    "ids",
    [
        list(range(300)),
        [f"doc-{i}" for i in range(300)],
        [hashlib.sha1(bytes([i])).hexdigest().upper() for i in range(200)]
        + ["0" * 32, "f" * 64, "0" * 33],
    ],
)
def test_splits_follow_the_documented_rule(ids):
    out = packed(pa.table({"id": ids}), validation=0.3, test=0.1, shard_rows=64)
    assert splits_of(out, "id") == {id: split_by_the_format(str(id), 0.3, 0.1) for id in ids}


def test_images_are_split_by_md5_and_keep_their_split_as_the_list_grows():
    image_list(30)
    ss.pack_images("list.csv", "out", validation=0.3, test=0.2)
    image_list(60)
    ss.pack_images("list.csv", "out", append=True)
    digests = [hashlib.md5(picture(i)).hexdigest() for i in range(60)]
    assert splits_of("out", "md5") == {md5: split_by_the_format(md5, 0.3, 0.2) for md5 in digests}


def test_a_split_needs_an_id():
    with pytest.raises(ss.DataError, match="--id-column"):
        packed([{"key": "a"}], test=0.5)
    out = packed([{"key": "a"}, {"key": None}], test=0.5, id_column="key")
    assert [(reject["line"], reject["kind"]) for reject in rejects(out)] == [(2, "no id")]


def test_each_input_keeps_the_split_that_it_was_given():
    write("a.csv", "n\n1\n")
    write("b.csv", "n\n2\n")
    ss.pack_table("a.csv", "out")
    ss.pack_table("b.csv", "out", split="dev", append=True)
    write("a.csv", "n\n1\n3\n")
    write("b.csv", "n\n2\n4\n")
    ss.pack_table(["a.csv", "b.csv"], "out", append=True)
    assert splits_of("out", "n") == {1: "train", 2: "dev", 3: "train", 4: "dev"}
