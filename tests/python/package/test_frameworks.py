"""`Loader.to_torch` in Lightning, accelerate and transformers' Trainer."""

import importlib.util
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import HELPERS, PROJECT

PACKAGES = Path(sys.prefix, "transformers")


@pytest.fixture(autouse=True)
def frameworks():
    for name in ("torch", "lightning", "accelerate"):
        if not importlib.util.find_spec(name):
            pytest.skip(f"{name} is not installed")
    if not PACKAGES.exists():
        pytest.skip("transformers is not installed")


def test_the_example_fine_tunes_on_chats_and_resumes_to_the_same_weights():
    script = PROJECT / "examples/fine_tune_chats.py"
    environment = os.environ | {"PYTHONPATH": str(PACKAGES), "OMP_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, script, "."], env=environment, text=True)
    runs = re.findall(r"loss (\S+) at first, (\S+) at step (\d+)", output)
    assert [step for _, _, step in runs] == ["80", "50", "80"]
    assert float(runs[0][1]) < float(runs[0][0]) / 4
    assert "same weights" in output.splitlines()[-1]


@pytest.mark.parametrize("count", [1, 2])
def test_the_frameworks_get_every_row_and_resume_without_reading_again(count):
    def start(rank):
        settings = {"PYTHONPATH": PACKAGES, "OMP_NUM_THREADS": 1, "CUDA_VISIBLE_DEVICES": ""}
        if count > 1:
            settings |= {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count}
            settings |= {"LOCAL_WORLD_SIZE": count, "GLOO_SOCKET_IFNAME": "lo"}
            # They meet through a file, so nothing listens here.
            settings |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 9}
        script = HELPERS / "framework_checks.py"
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        return subprocess.Popen([sys.executable, script], env=environment)

    processes = [start(rank) for rank in range(count)]
    try:
        deadline = time.monotonic() + 900
        while None in (codes := [process.poll() for process in processes]) and not any(codes):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert codes == [0] * count
    finally:
        for process in processes:
            process.kill()
            process.wait()
