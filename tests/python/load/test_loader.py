"""The order of batches, resuming, threads and torch."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from loaders import flat, global_batches, numbers, ranks
from support import PROJECT, packed


@pytest.mark.parametrize("block", [1, 4])
@pytest.mark.parametrize(
    ("size", "world", "batch"), [(5, 8, 2), (0, 2, 2), (96, 4, 3), (101, 3, 7)]
)
def test_every_row_comes_once_and_all_ranks_take_the_same_steps(size, world, batch, block):
    found = {
        remainder: global_batches(
            ranks(numbers(size), world, batch, remainder=remainder, block=block)
        )
        for remainder in ("short", "drop", "pad")
    }
    full = world * batch
    assert sorted(flat(found["short"])) == list(range(size))
    assert found["drop"] == found["short"][: size // full]
    assert flat(found["pad"]) == (flat(found["short"]) * full)[: -(-size // full) * full]


def test_each_pass_is_an_epoch_with_an_order_of_its_own():
    loader = ss.Loader(numbers(100), 10)
    epochs = [flat(global_batches([loader])) for _ in range(3)]
    assert len({tuple(epoch) for epoch in epochs}) == loader.epoch == 3
    loader.set_epoch(1)
    assert flat(global_batches([loader])) == epochs[1]
    assert flat(global_batches([ss.Loader(numbers(100), 7, shuffle=False)])) == list(range(100))


def test_a_block_shuffle_reads_runs():
    rows = np.array(flat(global_batches([ss.Loader(numbers(1000), 50, block=10)]))).reshape(100, 10)
    assert (np.diff(rows) % 1000 == 1).all()
    assert (np.diff(rows[:, 0]) != 10).mean() > 0.9


@pytest.mark.parametrize("stop", [0, 3, 9])
def test_a_run_resumes_exactly_in_any_epoch_on_other_ranks_and_in_another_folder(stop):
    out = packed(pa.table({"n": range(100)}), shard_rows=30)
    whole = ranks(ss.open(out).shuffle(5), 1, 12)
    expected = [global_batches(whole) for _ in range(4)]
    before = ranks(ss.open(out).shuffle(5), 4, 3)
    for loader in before:
        loader.set_epoch(2)
    global_batches(before, stop)
    [state] = {json.dumps(loader.state_dict()) for loader in before}
    after = ranks(ss.open(shutil.move(out, "moved")).shuffle(5), 3, 4, threads=3)
    for loader in after:
        loader.load_state_dict(json.loads(state))
        loader.set_epoch(2)
    assert global_batches([pickle.loads(pickle.dumps(one)) for one in after]) == expected[2][stop:]
    rest = [list(loader) for loader in after]
    assert len(rest[0]) == 9 - stop
    assert global_batches(after) == expected[3]


def test_a_state_for_anything_else_is_refused():
    table = pa.table({"n": range(100), "m": range(100)})
    other = pa.table({"n": range(1, 101), "m": range(100)})
    for make in (ss.from_arrow, lambda rows: ss.open(packed(rows))):
        dataset = make(table)
        state = ss.Loader(dataset, 4).state_dict()
        views = [
            make(other),
            dataset.shuffle(),
            dataset.select(range(99)),
            dataset.select_columns("n"),
        ]
        loaders = [ss.Loader(view, 4) for view in views]
        loaders += [ss.Loader(dataset, 4, seed=1), ss.Loader(dataset, 4, remainder="pad")]
        for loader in loaders:
            with pytest.raises(ss.UsageError, match="other data"):
                loader.load_state_dict(state)
    with pytest.raises(ss.UsageError, match="global batch of 4"):
        ss.Loader(dataset, 5).load_state_dict(state)


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_batches_are_writable_and_leave_the_data_alone(format):
    table = pa.table({"n": range(9), "pair": [[i, i] for i in range(9)]})
    for dataset in (ss.open(packed(table, format=format)), ss.from_arrow(table)):
        for batch in ss.Loader(dataset, 9, shuffle=False):
            batch["n"][:] = batch["pair"][:] = -1
        assert next(iter(ss.Loader(dataset, 9, shuffle=False, format="arrow"))) == table


def test_a_transform_runs_on_several_threads_in_order_and_with_its_own_random_numbers():
    together = threading.Barrier(2, timeout=30)

    def noisy(batch, random):
        return batch["n"].tolist(), random.random()

    def waiting(batch, random):
        together.wait()
        return noisy(batch, random)

    loader = ss.Loader(numbers(40), 5, transform=waiting, threads=2)
    first, second = list(loader), list(loader)
    assert [rows for rows, _ in first] == global_batches([ss.Loader(numbers(40), 5)])
    assert len({noise for _, noise in first + second}) == 16
    resumed = ss.Loader(numbers(40), 5, transform=noisy, threads=1)
    resumed.load_state_dict({**loader.state_dict(), "epoch": 1, "step": 3})
    assert list(resumed) == second[3:]


def test_errors_name_the_shard_and_the_row_and_lose_no_batch():
    def picky(batch, random):
        if 47 in batch["n"]:
            raise OSError("cannot identify image")
        return batch

    out = packed(pa.table({"n": range(100)}), shard_rows=30)
    loader = ss.Loader(ss.open(out), 10, shuffle=False, transform=picky)
    with pytest.raises(OSError, match=r"cannot identify image\nIn row 17 of .*00001\.arrow"):
        list(loader)
    assert loader.step == 4
    Path(out, "train/00002.arrow").write_bytes(b"damaged")
    for transform in (None, lambda batch, random: batch):
        loader = ss.Loader(ss.open(out), 25, shuffle=False, transform=transform)
        with pytest.raises(ss.DataError, match=r"row 0 of .*00002\.arrow"):
            list(loader)
        assert loader.step == 2


@pytest.mark.parametrize("transform", [None, lambda batch, random: batch])
def test_leaving_a_loop_early_leaks_no_thread(transform):
    loader = ss.Loader(numbers(10_000), 2, transform=transform, threads=4)
    before = set(os.listdir("/proc/self/task"))
    for _ in range(20):
        for _ in loader:
            break
    # A thread that has been joined may be listed a moment longer.
    assert len(set(os.listdir("/proc/self/task")) - before) <= 4
    assert not [thread for thread in threading.enumerate() if "shardsmith" in thread.name]
    assert loader.step == 20


def test_ranks_are_never_guessed(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for options in ({}, {"rank": 1}, {"rank": 2, "world_size": 2}):
        with pytest.raises(ss.UsageError, match="rank"):
            ss.Loader(numbers(9), **options)


DATA_LOADER = """
import pyarrow.compute as pc, shardsmith as ss, sys, torch
if __name__ == "__main__":
    view = ss.open(sys.argv[1]).filter(pc.field("n") >= 10).shuffle(1)
    running = iter(ss.Loader(view, 4, format="torch"))
    assert next(running)["n"].add_(1).dtype == torch.int64
    for method, format in [("fork", None), ("forkserver", "numpy"), ("spawn", "torch")]:
        batches = torch.utils.data.DataLoader(
            view.with_format(format), 16, num_workers=1, multiprocessing_context=method, timeout=120
        )
        assert torch.cat([batch["n"] for batch in batches]).tolist() == view["n"]
    print(sum(len(batch["n"]) for batch in running))
"""


def test_torchs_data_loader_takes_a_view_under_every_start_method():
    pytest.importorskip("torch")
    Path("main.py").write_text(DATA_LOADER)
    out = packed(pa.table({"n": range(100)}), format="parquet", shard_rows=30)
    assert subprocess.check_output([sys.executable, "main.py", out], text=True) == "86\n"


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("train_language_model", "same"),
        ("bucketed_images", "epoch"),
        ("train_classifier", "learnt"),
        ("train_forecaster", "learnt"),
    ],
)
def test_the_examples_run(name, last):
    pytest.importorskip("torch")
    pytest.importorskip("skimage")
    script = PROJECT / "examples" / f"{name}.py"
    assert (
        last in subprocess.check_output([sys.executable, script, "."], text=True).splitlines()[-1]
    )


@pytest.mark.parametrize("format", ["numpy", "arrow"])
def test_large_values_come_whole_and_outlive_their_dataset(format):
    images = [np.random.default_rng(i).bytes(90_000 + i) for i in range(40)]
    ss.pack_table(pa.table({"n": range(41), "image": [*images, None]}), "out", quiet=True)
    batches = list(ss.Loader(ss.open("out"), 16, format=format))
    shutil.rmtree("out")
    for batch in batches:
        batch = batch.to_pydict() if format == "arrow" else batch
        assert list(batch["image"]) == [[*images, None][n] for n in batch["n"]]
