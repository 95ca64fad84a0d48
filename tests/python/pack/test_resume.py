"""Packs that stop: killed, interrupted, out of space, or past their rejects."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import shardsmith as ss
import support
from support import COMMAND, files, image_list, jsonl_text, rejects, run, write

ROWS = [{"id": i, "text": "x" * 500} | ({"late": 0.5} if i == 700 else {}) for i in range(900)]
TEXT = (jsonl_text(ROWS[:50]) + "bad line\n" + jsonl_text(ROWS[50:])).encode()
FLAGS = ["--shard-rows", "100", "--validation", "0.2"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def has_receipts(count):
    return lambda: len(list(Path("out").rglob("*.receipt"))) >= count


def stop_a_piped_pack(how=signal.SIGKILL):
    arguments = [COMMAND, "pack", "table", "-", "-o", "out", *FLAGS]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(TEXT[: len(TEXT) // 2])
        process.stdin.flush()
        wait_until(has_receipts(4))
        process.send_signal(how)
        assert process.wait(30) == -how
        return process.stderr.read().decode()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_pack_resumes_to_the_same_bytes(how):
    assert ("resumes" in stop_a_piped_pack(how)) == (how == signal.SIGINT)
    with pytest.raises(ss.NotFoundError, match="not finished"):
        ss.open("out")
    assert not list(Path("out").rglob("*.arrow"))
    assert (
        "resumed after 399 rows"
        in run("pack", "table", "-", "-o", "out", *FLAGS, stdin=TEXT).stdout
    )
    run("pack", "table", "-", "-o", "unbroken", *FLAGS, stdin=TEXT)
    assert files() == files("unbroken")


@pytest.mark.parametrize(
    ("text", "flags"),
    [(TEXT.replace(b'"id": 7,', b'"id": 8,'), FLAGS), (TEXT[:999], FLAGS), (TEXT, [])],
    ids=range(3),
)
def test_resuming_with_other_rows_or_options_is_refused(text, flags):
    stop_a_piped_pack()
    assert (
        "--overwrite" in run("pack", "table", "-", "-o", "out", *flags, stdin=text, status=1).stderr
    )
    run("pack", "table", "-", "-o", "out", *flags, "--overwrite", stdin=text)
    run("pack", "table", "-", "-o", "unbroken", *flags, stdin=text)
    assert files() == files("unbroken")


def test_a_staged_shard_that_was_cut_is_written_again():
    stop_a_piped_pack()
    os.truncate(next(Path("out").rglob("000001-train-*.staged")), 100)
    for out in ("out", "unbroken"):
        run("pack", "table", "-", "-o", out, *FLAGS, stdin=TEXT)
    assert files() == files("unbroken")


@pytest.mark.skipif(not shutil.which("strace"), reason="strace delivers the kills")
@pytest.mark.parametrize("mode", [[], ["--append"], ["--overwrite"]])
def test_a_kill_at_any_step_of_a_commit_leaves_a_whole_version_and_a_rerun_finishes(mode):
    if mode:
        run("pack", "table", write("a.jsonl", '{"id": 1}\nbad\n{"id": 2}\n'), "-o", "before")
    else:
        os.mkdir("before")
    write("a.jsonl", '{"id": 1}\nbad\n{"id": 2}\n{"id": 3, "late": 1}\nworse\n{"id": 4}\n')
    arguments = ["pack", "table", "a.jsonl", "--shard-rows", "2", *mode, "-o"]
    run(*arguments, shutil.copytree("before", "unbroken"))

    kills = 0
    for call in ("?rename,?renameat", "renameat2", "?unlink", "?mkdir,?mkdirat"):
        for turn in range(1, 100):
            shutil.rmtree("out", ignore_errors=True)
            shutil.copytree("before", "out")
            tracer = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={turn}"]
            if (
                subprocess.run(
                    [*tracer, COMMAND, *arguments, "out"], capture_output=True
                ).returncode
                == 0
            ):
                break
            kills += 1
            if mode or list(Path("out").rglob("manifest-*.json")):
                assert ss.open("out")[:]["id"] in ([1, 2], [1, 2, 3, 4])
                run("verify", "out")
            run(*arguments, "out")
            assert files() == files("unbroken"), (call, turn)
    assert kills >= 10


def test_a_full_disk_is_an_error_that_a_rerun_fixes():
    write("a.jsonl", jsonl_text([{"text": "x" * n} for n in (10, 10, 300_000)]))
    arguments = ["pack", "table", "a.jsonl", "--shard-rows", "1", "-o"]
    limited = run(
        *arguments,
        "out",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert "cannot write" in limited.stderr
    for out in ("out", "unbroken"):
        run(*arguments, out)
    assert files() == files("unbroken")


def test_a_generator_that_fails_is_replayed_and_resumed():
    def source(fails_at=None):
        for i, row in enumerate(ROWS):
            if i == fails_at:
                raise ZeroDivisionError
            yield row

    with pytest.raises(ZeroDivisionError):
        ss.pack_table(source(350), "out", shard_rows=100)
    assert ss.pack_table(source(), "out", shard_rows=100).resumed == 300
    ss.pack_table(source(), "unbroken", shard_rows=100)
    assert files() == files("unbroken")


@pytest.mark.parametrize("source", ["'-'", "({'n': n} for n in itertools.count())"])
def test_ctrl_c_stops_python(source):
    # A shell's background jobs ignore SIGINT. The alarm ends a pack that would go on for ever.
    program = f"""import itertools, signal, shardsmith as ss
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(120)
ss.pack_table({source}, 'out', shard_rows=100)"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        if source == "'-'":
            process.stdin.write(TEXT)
            process.stdin.flush()
        wait_until(has_receipts(1))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT
        assert process.stderr.read().endswith(b"KeyboardInterrupt\n")


@pytest.mark.parametrize(
    ("count", "bad", "limit", "passes"),
    [
        (50, 10, None, True),
        (50, 11, None, False),
        (2000, 20, None, True),
        (2000, 21, None, False),
        (50, 1, 0, False),
        (50, 15, 15, True),
        (50, 15, "30%", True),
        (50, 15, "29%", False),
    ],
)
def test_the_limit_on_rejects_is_exact(count, bad, limit, passes):
    write("a.jsonl", "bad\n" * bad + '{"n": 1}\n' * (count - bad))
    if passes:
        assert (
            ss.pack_table("a.jsonl", "out", max_rejects=limit, shard_rows=25, no_sync=True).rejected
            == bad
        )
    else:
        with pytest.raises(ss.DataError, match="--max-rejects"):
            ss.pack_table("a.jsonl", "out", max_rejects=limit, shard_rows=25, no_sync=True)
        assert not Path("out/manifest.json").exists()


def test_raising_the_limit_resumes():
    image_list(60, missing=range(0, 60, 4))
    with pytest.raises(ss.DataError, match="list.csv:2: images/0.jpg: the file does not exist"):
        ss.pack_images("list.csv", "out", shard_rows=10)
    assert ss.pack_images("list.csv", "out", shard_rows=10, max_rejects=20).resumed == 30
    ss.pack_images("list.csv", "unbroken", shard_rows=10, max_rejects=20)
    assert files() == files("unbroken")
    assert len(rejects()) == 15


def test_restoring_the_missing_files_fixes_a_pack_that_had_too_many():
    image_list(60, missing=range(10, 60, 3))
    with pytest.raises(ss.DataError):
        ss.pack_images("list.csv", "out", shard_rows=10)
    image_list(60)
    summary = ss.pack_images("list.csv", "out", shard_rows=10)
    assert (summary.rows, summary.rejected, summary.resumed) == (60, 0, 10)


@pytest.mark.parametrize("count", [3, 30])
def test_a_wrong_root_is_named_and_the_right_one_then_works(count):
    image_list(count, "data/list.csv")
    with pytest.raises(ss.DataError, match="--root"):
        ss.pack_images("data/list.csv", "out", root=".", shard_rows=2)
    ss.pack_images("data/list.csv", "out", root="data", shard_rows=2)
    assert support.table().num_rows == count


def test_a_wrong_root_stops_an_endless_input():
    with pytest.raises(ss.DataError, match="were all rejected"):
        ss.pack_images(({"path": "gone.jpg"} for _ in iter(int, 1)), "out")
