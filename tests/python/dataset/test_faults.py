import os
import subprocess
import sys
import tempfile

import pytest
from support import HELPERS, PROJECT
from writers import WRITERS

WATCHED_DISK = PROJECT / "build/release/tests/libwatched_disk.so"


def disturb(*arguments):
    assert WATCHED_DISK.exists(), "`make build` makes it"
    # They make and remove some hundred thousand files, which is quicker in memory.
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else "."
    ) as folder:
        result = subprocess.run(
            [sys.executable, HELPERS / "faults.py", *arguments],
            env=os.environ | {"LD_PRELOAD": str(WATCHED_DISK)},
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=900,
        )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("writer", WRITERS)
def test_a_failure_at_any_call_is_reported_leaves_a_whole_version_and_is_fixed_by_a_rerun(writer):
    disturb(writer)


def test_power_may_fail_at_any_call_but_not_without_any_one_sync():
    disturb()
