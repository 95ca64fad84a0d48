"""`Loader.to_torch` in a loop of one's own. test_frameworks.py has the trainers."""

import collections
import json
import pickle
import subprocess
import sys
import warnings
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from small_loader import STEPS, make, rows, unbroken

torch = pytest.importorskip("torch")


def test_only_to_torch_imports_torch():
    script = "import shardsmith, sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("taken", [1, STEPS, None])
def test_each_pass_is_a_new_epoch_from_its_start(taken):
    batches = make().to_torch()
    assert isinstance(batches, torch.utils.data.DataLoader)
    assert (len(batches), batches.batch_size, len(batches.dataset)) == (STEPS, 4, 22)
    iter(batches)
    assert [rows(islice(batches, taken)) for _ in range(3)] == [e[:taken] for e in unbroken(3)]


@pytest.mark.parametrize("taken", [1, STEPS, None])
@pytest.mark.parametrize("through", ["loader", "batches", "sampler"])
def test_set_epoch_chooses_the_next_pass(through, taken):
    loader, expected = make(), unbroken(4)
    batches = loader.to_torch()
    chooser = {"loader": loader, "batches": batches, "sampler": batches.sampler}[through]
    for epoch in (2, 2, 0, 1):
        chooser.set_epoch(epoch)
        assert rows(islice(batches, taken)) == expected[epoch][:taken]
    assert rows(batches) == expected[2]
    with pytest.raises(ss.UsageError, match="no epoch -1"):
        chooser.set_epoch(-1)


@pytest.mark.parametrize("announce", [False, True])
def test_a_state_from_any_step_resumes_exactly(announce):
    def train(batches):
        seen, saved = [], []
        for epoch in range(batches.epoch, 3):
            if announce:
                batches.set_epoch(epoch)
            for batch in batches:
                seen += rows([batch])
                saved.append((len(seen), json.dumps(batches.state_dict())))
            saved.append((len(seen), json.dumps(batches.state_dict())))
        return seen, saved

    whole, saved = train(make().to_torch())
    assert whole == sum(unbroken(3), [])
    for done, state in saved:
        batches, loader = make().to_torch(), make()
        batches.load_state_dict(json.loads(state))
        loader.load_state_dict(json.loads(state))
        copy = pickle.loads(pickle.dumps(batches))
        assert train(batches)[0] == train(copy)[0] == train(loader.to_torch())[0] == whole[done:]


def test_the_loader_has_the_same_place_and_an_old_pass_is_refused():
    loader = make()
    old = iter(loader.to_torch())
    next(old), next(old)
    assert (loader.state_dict()["epoch"], loader.state_dict()["step"]) == (0, 2)
    assert rows(loader.to_torch()) == unbroken(2)[1]
    with pytest.raises(ss.UsageError, match="iterated anew"):
        next(old)


@pytest.mark.parametrize("format", ["numpy", "torch", "arrow"])
@pytest.mark.parametrize("transformed", [False, True])
def test_batches_are_tensors_and_tokens_are_int64(format, transformed):
    def transform(batch, rng):
        given.append(type(batch["small"]))
        return batch

    given = []
    table = pa.table(
        {
            "tokens": pa.array([[1, 65535], [3], None], pa.list_(pa.uint16())),
            "input_ids": pa.array([[1], [2], [2**32 - 1]], pa.list_(pa.uint32())),
            "labels": pa.array([[-100], [2], [3]], pa.list_(pa.int32())),
            "small": pa.array([1, 2, 3], pa.uint8()),
            "text": ["a", None, "c"],
        }
    )
    options = {"format": format, "transform": transform if transformed else None}
    [batch] = ss.Loader(ss.from_arrow(table), shuffle=False, **options).to_torch()
    kind = {"numpy": np.ndarray, "torch": torch.Tensor, "arrow": pa.ChunkedArray}[format]
    assert given == [kind] * transformed
    first, second, third = batch["tokens"]
    assert (first.tolist(), second.tolist(), third) == ([1, 65535], [3], None)
    assert {t.dtype for t in (first, second, batch["input_ids"], batch["labels"])} == {torch.int64}
    for name in ("input_ids", "labels", "small"):
        assert batch[name].tolist() == table[name].to_pylist()
    assert (batch["small"].dtype, batch["text"]) == (torch.uint8, ["a", None, "c"])


def test_whatever_arrays_a_transform_returns_become_tensors():
    Pair = collections.namedtuple("Pair", "flipped fixed")

    def transform(batch, rng):
        n = batch["n"]
        return Pair(n[::-1], np.broadcast_to(n, (1, 4))), [n.astype(">i2"), {"sum": n.sum()}], "a"

    loader = make(4, shuffle=False, rank=0, world_size=1, transform=transform)
    with warnings.catch_warnings(action="error"):
        [(pair, [swapped, total], text)] = loader.to_torch()
    tensors = [pair.flipped, pair.fixed, swapped, total["sum"]]
    assert all(map(torch.is_tensor, tensors))
    assert [t.tolist() for t in tensors] == [[3, 2, 1, 0], [[0, 1, 2, 3]], [0, 1, 2, 3], 6]
    assert text == "a"


@pytest.mark.parametrize(("remainder", "count"), [("short", 11), ("pad", 11), ("drop", 8)])
def test_the_dataset_of_windows_counts_them(remainder, count):
    documents = ss.from_arrow(pa.table({"tokens": [list(range(15))] * 3}))
    batches = ss.Loader(documents, 4, context=4, remainder=remainder).to_torch()
    assert len(batches.dataset) == count
    assert next(iter(batches))["input_ids"].dtype == torch.int64


def test_tensors_are_pinned_where_torch_can_pin():
    batches = make().to_torch(pin_memory=True)
    if torch.cuda.is_available():
        assert all(batch["n"].is_pinned() for batch in batches)
    else:
        with pytest.warns(UserWarning, match="pin_memory"):
            assert rows(batches) == unbroken(1)[0]


@pytest.mark.parametrize("size", [1, 13, 14])
@pytest.mark.parametrize("options", [{}, {"pool": "1MB"}, {"transform": lambda b, rng: b}])
def test_a_rank_that_would_get_no_row_repeats_one_with_a_warning(size, options):
    for rank in range(3):
        plain, batches = (make(size, rank=rank, world_size=3, **options) for _ in range(2))
        first = make(size, rank=0, world_size=3, **options)
        for _ in range(2):
            own, first_ranks = rows(plain), rows(first)
            with warnings.catch_warnings(record=True, action="always") as caught:
                assert rows(batches.to_torch()) == [*own[:-1], own[-1] or first_ranks[-1]]
            assert ["repeats a row" in str(w.message) for w in caught] == [True] * (not own[-1])


def test_a_repeated_row_is_of_the_steps_bucket():
    sides = {"height": [10] * 5 + [20] * 5, "width": [20] * 5 + [10] * 5}
    dataset = ss.from_arrow(pa.table({"n": range(10), **sides}))
    options = {"buckets": ["10x20", "20x10"], "world_size": 2}
    ranks = [ss.Loader(dataset, 2, rank=rank, **options).to_torch() for rank in range(2)]
    with pytest.warns(UserWarning, match="rank 1 repeats a row"):
        steps = list(zip(*ranks, strict=True))
    assert sorted(len(second["n"]) for _, second in steps) == [1, 1, 2, 2]
    assert {n for step in steps for n in sum(rows(step), [])} == set(range(10))
    for first, second in steps:
        assert first["bucket"].tolist() == second["bucket"].tolist()
        assert first["height"].tolist() == second["height"].tolist()


def test_another_data_loader_cannot_be_made_of_its_parts():
    batches, DataLoader = make().to_torch(), torch.utils.data.DataLoader
    for other, message in [
        (DataLoader(batches), "use ss.compat.Trainer"),
        (DataLoader(batches.dataset), "no single rows"),
        (DataLoader(batches.dataset, batch_sampler=batches.batch_sampler), "accelerator.prepare"),
    ]:
        with pytest.raises(ss.UsageError, match=message):
            list(other)
