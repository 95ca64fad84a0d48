"""Tar archives with sparse members, and those that are cut off."""

import itertools
import random
import subprocess
import tarfile
from pathlib import Path

import pytest
import shardsmith as ss
from support import rejects, rows, tar_bytes, write

SPARSE_FORMS = ["--format=gnu", "--format=oldgnu"]
SPARSE_FORMS += [f"--format=pax --sparse-version={version}" for version in ("0.0", "0.1", "1.0")]


def sparse_tar(form, layouts):
    """Each layout is a count of stretches of data, and whether a hole ends the file."""
    rng = random.Random(0)
    names = []
    for i, (stretches, ends_in_hole) in enumerate(layouts):
        names += [f"{i}{'é' * 60 * (i % 2)}.bin", f"{i}z.bin"]
        with write(names[-2], b"").open("r+b") as file:
            for n in range(stretches):
                file.seek(n * 16384 + 8192 * (i % 3))
                file.write(rng.randbytes(rng.randrange(1, 5000)))
            file.truncate(file.tell() + 20_000 * ends_in_hole)
        write(names[-1], "after")
    subprocess.run(["tar", "--sparse", *form.split(), "-cf", "in.tar", *names], check=True)
    with tarfile.open("in.tar") as archive:
        if not any(member.issparse() for member in archive):
            pytest.skip("this file system makes no holes")
    return names


@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_sparse_members_are_read_as_tarfile_reads_them(form):
    names = sparse_tar(form, itertools.product([0, 1, 3, 4, 5, 24, 25, 90], [False, True]))
    ss.pack_table("in.tar", "out", quiet=True)
    with tarfile.open("in.tar") as archive:
        expected = [archive.extractfile(member).read() for member in archive]
    assert expected == [Path(name).read_bytes() for name in names]
    assert [row["key"] + ".bin" for row in rows()] == names
    assert [row["bin"] for row in rows()] == expected


@pytest.mark.parametrize("form", SPARSE_FORMS[2:])
@pytest.mark.parametrize("offset", [b"00000", b"99999", b"1x384", b"-6384"])
def test_a_damaged_sparse_map_costs_only_its_sample(form, offset):
    sparse_tar(form, [(3, False), (1, False), (1, True)])
    write("in.tar", Path("in.tar").read_bytes().replace(b"16384", offset, 1))
    ss.pack_table("in.tar", "out", quiet=True)
    assert ([reject["line"] for reject in rejects()], len(rows())) == ([1], 5)


@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_a_tar_that_ends_within_a_sparse_member_is_cut_off(form):
    sparse_tar(form, [(60, True)])
    whole = Path("in.tar").read_bytes()
    for length in (700, 1024, 1600, 2048, 9000):
        with pytest.raises(ss.DataError, match="cut off"):
            ss.pack_table(write("cut.tar", whole[:length]), "out", quiet=True)


@pytest.mark.parametrize("length", [700, 1024, 1100, 2048])
def test_a_cut_off_tar_is_an_error(length):
    write("a.tar", tar_bytes({"1.txt": bytes(300), "2.txt": bytes(300)})[:length])
    with pytest.raises(ss.DataError, match="a.tar: .*cut off"):
        ss.pack_table("a.tar", "out")
