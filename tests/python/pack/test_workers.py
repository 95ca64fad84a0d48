"""Planned packs: by commands, on executors and on Ray."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
import shardsmith as ss
from recipes import RECIPES, write_input
from support import COMMAND, HELPERS, files, image_list, jsonl_text, run, write


def at_once(*commands, **options):
    processes = [subprocess.Popen([COMMAND, *command, "-q"], **options) for command in commands]
    assert [process.wait() for process in processes] == [0] * len(commands)


def left(folder="out"):
    return json.loads(run("info", folder, "--json").stdout)["tasks_left"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_seven_workers_that_each_run_twice_at_once_give_the_files_of_one_process(recipe):
    arguments = write_input(recipe)
    run("pack", *arguments, "-o", "alone")
    run("pack", *arguments, "-o", "out", "--plan-only")
    assert len(left()) >= 7
    Path("elsewhere").mkdir()
    at_once(*[["run", "../out", "--worker", f"{k // 2}/7"] for k in range(14)], cwd="elsewhere")
    assert left() == []
    run("commit", "../out", cwd="elsewhere")
    assert files() == files("alone")
    at_once(["run", "out"])
    assert "up to date" in run("commit", "out").stdout


def test_a_commit_refuses_while_a_task_is_left_or_its_files_are_not_whole():
    run("pack", *write_input("table"), "-o", "out", "--plan-only")
    run("run", "out", "--worker", "1/3")
    assert "8 of 12 tasks are left: 0-3, 8-11" in run("info", "out").stdout
    assert "0-3, 8-11" in run("commit", "out", status=1).stderr
    run("run", "out")
    next(Path("out").glob(".shardsmith/*/000005*.staged")).write_bytes(b"")
    assert "is left: 5" in run("commit", "out", status=1).stderr
    assert (left(), ss.run("out", quiet=True).rows) == ([5], 5)
    assert ss.commit("out", quiet=True).rows == 56


def test_planning_reads_no_image_and_the_commit_applies_the_limit_on_rejects():
    rows = image_list(12)
    images = [Path(row[0]) for row in rows]
    saved = {path: path.read_bytes() for path in images}
    for path in images:
        path.unlink()
    assert (
        ss.pack_images(
            "list.csv", "out", shard_rows=4, max_rejects=0, plan_only=True, quiet=True
        ).tasks
        == 3
    )
    for path in images[:4]:
        path.write_bytes(saved[path])
    ss.run("out", 0, 3, quiet=True)
    assert ss.run("out", quiet=True).rejected == 8
    with pytest.raises(ss.DataError, match="--redo-rejects"):
        ss.commit("out", quiet=True)
    for path in images[:-1]:
        path.write_bytes(saved[path])
    run("run", "out", "--redo-rejects")
    assert ss.commit("out", max_rejects=1, quiet=True).rows == 11


def test_a_plan_appends():
    write("a.jsonl", jsonl_text({"n": i} for i in range(10)))
    for folder in ("out", "alone"):
        run("pack", "table", "a.jsonl", "-o", folder, "--shard-rows", "3")
    write("a.jsonl", jsonl_text({"n": i} for i in range(20)))
    run("pack", "table", "a.jsonl", "-o", "alone", "--append")
    run("pack", "table", "a.jsonl", "-o", "out", "--append", "--plan-only")
    assert len(ss.open("out")) == 10
    at_once(*[["run", "out", "--worker", f"{k}/4"] for k in range(4)])
    run("commit", "out")
    assert files() == files("alone")


@pytest.mark.parametrize("change", ["value", "rows", "file", "version"])
def test_a_worker_refuses_changed_inputs_and_another_version(change):
    run("pack", *write_input("table"), "-o", "out", "--plan-only")
    last, job = Path("in/7.jsonl"), Path("out/.shardsmith/pack-00001/job.json")
    if change == "value":
        last.write_text(last.read_text().replace("xxxxxx", "yyyyyy"))
    elif change == "rows":
        last.write_text(last.read_text() * 2)
    elif change == "file":
        shutil.copy(last, "in/8.jsonl")
    else:
        job.write_text(job.read_text().replace(ss.__version__, "0.0.0"))
    message = run("run", "out", "--worker", "11/12", status=1).stderr
    assert {"value": "changed", "version": "shardsmith 0.0.0"}.get(change, "inputs") in message
    assert len(left()) == 12


def test_what_cannot_be_planned_or_run_is_explained():
    with pytest.raises(ss.UsageError, match="plan from files"):
        ss.pack_table([{"n": 1}], "out", plan_only=True)
    assert "--plan-only" in run("run", "out", status=1).stderr
    run("pack", *write_input("table"), "-o", "out", "--plan-only")
    for worker in ("3/3", "1", "a/b", "0/0"):
        run("run", "out", "--worker", worker, status=2)


class Letters:
    """A tokenizer that ends its process once, in the middle of a task, if it is told to."""

    vocab_size = 256

    def __init__(self, marker=None):
        self.marker = marker

    def encode(self, text):
        if text == "the text 22" and self.marker and not os.path.exists(self.marker):
            Path(self.marker).touch()
            os.kill(os.getpid(), 9)
        return list(text.encode())


def pack_letters(folder, marker=None, **options):
    return ss.pack_text("in/a.jsonl", folder, Letters(marker), shard_rows=5, quiet=True, **options)


class Unreliable(ThreadPoolExecutor):
    calls = 0

    def submit(self, *call):
        self.calls += 1
        return super().submit(*call) if self.calls % 3 else super().submit(os.stat, "lost node")


@pytest.mark.parametrize("kind", ["threads", "processes", "dask"])
def test_any_executor_gives_the_same_files(kind):
    write_input("text")
    pack_letters("alone")
    if kind == "dask":
        distributed = pytest.importorskip("distributed")
        with distributed.Client(
            processes=False, dashboard_address=None, host="127.0.0.1", protocol="tcp"
        ) as client:
            pack_letters("out", executor=client.get_executor())
    else:
        with (
            Unreliable(3)
            if kind == "threads"
            else ProcessPoolExecutor(2, get_context("fork")) as pool
        ):
            assert pack_letters("out", executor=pool).rows == 40
    assert files() == files("alone")


@pytest.fixture
def cluster(monkeypatch):
    """Two nodes with a core each."""
    for name, value in {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps every server on loopback.
        "HOME": os.getcwd(),
        "PYTHONPATH": f"{HELPERS}:{Path(__file__).parent}",
    }.items():
        monkeypatch.setenv(name, value)
    # Without this file Ray asks the clouds' metadata services where it runs, statistics or not.
    write("ray_bootstrap_config.yaml", "provider: {type: local}\n")
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    nodes.add_node(**node)
    ray.init(nodes.address, _node_ip_address="127.0.0.1", log_to_driver=False)
    yield ray
    ray.shutdown()
    nodes.shutdown()


def test_ray_packs_the_same_files_though_a_worker_is_killed_and_reads_them_by_shard(cluster):
    write_input("text")
    pack_letters("alone")
    pack_letters("out", os.path.abspath("killed"), executor="ray")
    assert (len(cluster.nodes()), Path("killed").exists()) == (2, True)
    assert files() == files("alone")

    read = ss.ray.read("out", "train", ["id", "tokens"]).materialize()
    assert read.num_blocks() == len(list(Path("out/train").iterdir()))
    expected = list(ss.open("out", "train", ["id", "tokens"]))
    assert sorted((row["id"], list(row["tokens"])) for row in read.take_all()) == sorted(
        (row["id"], row["tokens"]) for row in expected
    )
    ss.add_columns("out", lambda batch: {"again": list(batch["id"])}, "id", executor="ray")
    assert ss.open("out", "train")["again"] == [row["id"] for row in expected]
    write("bad.jsonl", '{"n": 1}\n{"n": "a"}\n')
    with pytest.raises(ss.DataError, match="column 'n'"):
        ss.pack_table("bad.jsonl", "bad", executor="ray", quiet=True)


def test_a_damaged_plan_is_refused():
    ss.pack_table(write("a.csv", "n\n1\n"), "out", plan_only=True)
    [job] = Path("out").rglob("*.job")
    job.write_bytes(job.read_bytes().replace(b"a.csv", b"b.csv"))
    with pytest.raises(ss.DataError, match="the plan in .* is damaged"):
        ss.run("out")
