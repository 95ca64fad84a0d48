"""Real processes that are killed, or that meet each other."""

import multiprocessing
import random
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss
from recipes import RECIPES, write_input
from support import COMMAND, files, jsonl_text, run, write


def start(*arguments):
    return subprocess.Popen([COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def version(folder="out"):
    if not list(Path(folder).glob(".shardsmith/manifest-*")):
        return None
    assert ss.verify(folder)
    return ss.info(folder)["dataset_hash"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_pack_that_is_killed_at_random_again_and_again_ends_with_the_same_bytes(recipe):
    arguments = ["pack", *write_input(recipe), "-o"]
    began = time.monotonic()
    run(*arguments, "clean")
    whole_time, rng = time.monotonic() - began, random.Random(recipe)
    for _ in range(5):
        shutil.rmtree("out", ignore_errors=True)
        for _ in range(3):
            process = start(*arguments, "out")
            time.sleep(rng.uniform(0.2, 1) * whole_time)
            process.kill()
            process.communicate()
            assert version() in (None, version("clean"))
        run(*arguments, "out")
        assert files("out") == files("clean")


@pytest.mark.parametrize("mode", ["--append", "--overwrite"])
def test_a_killed_change_leaves_the_old_version_or_the_new(mode):
    write("old.jsonl", jsonl_text({"n": i} for i in range(20)))
    write("new.jsonl", jsonl_text({"n": i + 0.5} for i in range(20)))
    run("pack", "table", "old.jsonl", "-o", "old", "--shard-rows", "4")
    arguments = ["pack", "table", "new.jsonl", "--shard-rows", "4", mode, "-o"]
    shutil.copytree("old", "new")
    began = time.monotonic()
    run(*arguments, "new")
    whole_time, rng = time.monotonic() - began, random.Random(mode)
    for _ in range(15):
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("old", "out")
        process = start(*arguments, "out")
        time.sleep(rng.uniform(0.2, 1) * whole_time)
        process.kill()
        process.communicate()
        assert version() in (version("old"), version("new"))
        run(*arguments, "out")
        assert version() == version("new")


def _write_arrays_for_ever(name):
    for i in range(10**9):
        ss.write_array(name, np.full((300, 300), i))


@pytest.mark.parametrize("name", ["a.b2nd", "a.h5"])
def test_a_killed_write_array_leaves_a_whole_array_and_the_next_clears_its_litter(name):
    ss.write_array(name, np.full((300, 300), -1))
    rng = random.Random(name)
    for _ in range(10):
        process = multiprocessing.get_context("fork").Process(
            target=_write_arrays_for_ever, args=[name]
        )
        process.start()
        time.sleep(rng.uniform(0.01, 0.05))
        process.kill()
        process.join()
        values = ss.open_array(name)[...]
        assert values.shape == (300, 300)
        assert (values == values[0, 0]).all()
    ss.write_array(name, [1])
    assert list(files(".")) == [name]


def test_of_appends_that_race_each_is_told_or_has_its_rows_in_the_dataset():
    ss.pack_table([{"writer": -1}], "out")
    expected = [-1]
    for first in range(0, 24, 4):
        numbers = range(first, first + 4)
        inputs = [write(f"{n}.jsonl", jsonl_text([{"writer": n}] * 50)) for n in numbers]
        options = ["-o", "out", "--append", "--shard-rows", "10"]
        processes = [start("pack", "table", path, *options) for path in inputs]
        for number, process in zip(numbers, processes, strict=True):
            error = process.communicate()[1]
            assert process.returncode == 0 or b"another pack or edit is writing" in error
            expected += [number] * (50 if process.returncode == 0 else 0)
        assert any(process.returncode == 0 for process in processes)
    assert sorted(ss.open("out")["writer"]) == expected
    assert ss.verify("out")


def test_without_a_lock_the_second_to_commit_is_told_and_harms_nothing():
    def rows():
        yield {"writer": 1}
        # As on a file system without locks, another writer gets in.
        Path("out/.shardsmith/lock").unlink()
        ss.pack_table([{"writer": 2}], "out", overwrite=True)
        yield {"writer": 1}

    with pytest.raises((ss.ConflictError, ss.NotFoundError)):
        ss.pack_table(rows(), "out")
    assert ss.open("out")["writer"] == [2]
    assert ss.verify("out")


def test_a_second_writer_of_an_hdf5_file_is_told_rather_than_losing_its_array():
    class Slow:
        shape, dtype = (2,), np.dtype("i8")

        def __getitem__(self, key):
            with pytest.raises(ss.ConflictError, match="another program is writing a.h5"):
                ss.write_array("a.h5", [3], name="second")
            return np.array([1, 2])[key]

    ss.write_array("a.h5", Slow(), name="first")
    assert ss.open_array("a.h5")[:].tolist() == [1, 2]


@pytest.mark.parametrize("format", ["arrow", "parquet"])
@pytest.mark.parametrize("mode", ["--append", "--overwrite"])
def test_a_reader_gets_its_own_rows_or_after_an_overwrite_an_error(mode, format):
    def change(number):
        write(f"{number}.jsonl", jsonl_text([{"version": number}] * 12))
        options = ["--format", format, "--shard-rows", "3", "--no-sync"]
        run("pack", "table", f"{number}.jsonl", "-o", "out", mode, *options)

    change(0)
    readers, done = [], threading.Event()

    def keep_opening():
        while not done.wait(0.002):
            readers.append(dataset := ss.open("out"))
            read(dataset, 1)

    def read(dataset, rows):
        try:
            return dataset[:rows]["version"]
        except ss.NotFoundError as error:
            assert mode == "--overwrite"  # noqa: PT017
            assert "replaced" in str(error)  # noqa: PT017

    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(keep_opening)
        for number in range(1, 6):
            change(number)
        done.set()
        opening.result()
    assert len({dataset._rows.version() for dataset in readers}) > 1
    for dataset in readers:
        if values := read(dataset, len(dataset)):
            appended = [i // 12 for i in range(len(dataset))]
            assert values == (appended if mode == "--append" else values[:1] * 12)


def test_a_reader_of_arrays_never_gets_those_that_replaced_them():
    ss.pack_arrays([np.arange(5)], "out")
    dataset = ss.open("out")
    ss.pack_arrays([np.arange(5) + 1], "out", overwrite=True)
    with pytest.raises(ss.NotFoundError):
        dataset[0]["array"][:]


def test_a_dataset_that_was_deleted_and_packed_again_is_not_read_as_the_old_one():
    ss.pack_table([{"n": i} for i in range(4)], "out", shard_rows=2)
    dataset = ss.open("out")
    assert dataset[0] == {"n": 0}
    time.sleep(0.02)  # A file's time has steps of some milliseconds.
    shutil.rmtree("out")
    ss.pack_table([{"n": -i} for i in range(4)], "out", shard_rows=2)
    assert dataset[1] == {"n": 1}
    with pytest.raises(ss.Error, match="replaced"):
        dataset[3]


def test_plans_may_be_closed_in_any_order_and_on_any_thread():
    from shardsmith._workers import open_plan

    ss.pack_table(write("a.jsonl", jsonl_text([{"a": 1}])), "out", plan_only=True)
    plans = [open_plan(b"out") for _ in range(3)]
    del plans[0]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(plans.clear).result()
    time.sleep(0.1)
    assert ss.run("out").rows == 1
    assert ss.commit("out").rows == 1
