"""`Loader.to_torch` in Lightning, accelerate and transformers' Trainer."""

import importlib.util
import re
import subprocess
import sys
import time

import pytest
from support import HELPERS, PROJECT
from tokenizers_for_tests import transformers_environment


@pytest.fixture(autouse=True)
def frameworks():
    for name in ("torch", "lightning", "accelerate"):
        if not importlib.util.find_spec(name):
            pytest.skip(f"{name} is not installed")


def test_the_example_fine_tunes_on_chats_and_resumes_to_the_same_weights():
    script = PROJECT / "examples/fine_tune_chats.py"
    environment = transformers_environment() | {"OMP_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, script, "."], env=environment, text=True)
    runs = re.findall(r"loss (\S+) at first, (\S+) at step (\d+)", output)
    assert [step for _, _, step in runs] == ["80", "50", "80"]
    assert float(runs[0][1]) < float(runs[0][0]) / 4
    assert "same weights" in output.splitlines()[-1]


@pytest.mark.parametrize("count", [1, 2])
def test_the_frameworks_get_every_row_and_resume_without_reading_again(count):
    def start(rank):
        settings = {"OMP_NUM_THREADS": 1, "CUDA_VISIBLE_DEVICES": ""}
        if count > 1:
            settings |= {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count}
            settings |= {"LOCAL_WORLD_SIZE": count, "GLOO_SOCKET_IFNAME": "lo"}
            # They meet through a file, so nothing listens here.
            settings |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 9}
        script = HELPERS / "framework_checks.py"
        environment = transformers_environment() | {
            name: str(value) for name, value in settings.items()
        }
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
