"""A dataset some of whose folders are links to another file system."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss


@pytest.fixture
def other_disk():
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == os.stat(".").st_dev:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.mark.parametrize("name", ["train", "blobs", ".shardsmith"])
def test_it_is_packed_into_and_overwritten(other_disk, name):
    Path("out").mkdir()
    Path("out", name).symlink_to(other_disk)
    for length in (3, 4):
        np.save("a.npy", np.arange(length))
        ss.pack_arrays("a.npy", "out", overwrite=True, quiet=True)
        assert ss.verify("out")
        for path in ("out", "out/train/*.arrow"):
            assert ss.open(path)[0]["array"][...].tolist() == list(range(length))
    assert Path("out", name).is_symlink()
    assert not [*other_disk.rglob("*.staged"), *Path("out").rglob("*.staged")]


def test_a_link_that_leads_nowhere_is_refused_before_the_commit():
    Path("out").mkdir()
    Path("out/train").symlink_to("unmounted")
    with pytest.raises(ss.StorageError, match="out/train"):
        ss.pack_table([{"n": 1}], "out")
    with pytest.raises(ss.NotFoundError, match="not finished"):
        ss.open("out")
