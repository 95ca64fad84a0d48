"""Loader(pool=), and reading large pages in order."""

import hashlib
import pickle
import subprocess
import sys
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from hypothesis import given, settings
from hypothesis import strategies as st
from loaders import expected_windows, flat, global_batches, numbers, ranks, windows
from support import packed

pytestmark = pytest.mark.filterwarnings("ignore:.*mixes badly")


def documents(begin, end):
    random = np.random.default_rng(begin)
    texts = [f"{n} " + random.bytes(500).hex() for n in range(begin, end)]
    return pa.table({"n": np.arange(begin, end), "text": texts})


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """20,000 rows of 1 kB, in 100 row groups of one page each."""
    folder = tmp_path_factory.mktemp("hub")
    for i in range(4):
        rows = documents(5000 * i, 5000 * (i + 1))
        pq.write_table(rows, folder / f"{i}.parquet", row_group_size=200)
    return str(folder)


def epoch_of(loader):
    batches = list(loader)
    for batch in batches:
        assert [int(text.split()[0]) for text in batch["text"]] == batch["n"].tolist()
    return [batch["n"].tolist() for batch in batches]


@given(
    size=st.integers(0, 400),
    world=st.sampled_from([1, 2, 3, 6]),
    per_six=st.integers(1, 4),
    pool=st.integers(1, 4000),
    seed=st.integers(0, 9),
)
@settings(max_examples=60)
def test_every_row_comes_once_in_an_order_that_no_world_size_changes(
    size, world, per_six, pool, seed
):
    full = 6 * per_six
    options = {"pool": pool, "seed": seed}
    found = {
        remainder: global_batches(
            ranks(numbers(size), world, full // world, remainder=remainder, **options)
        )
        for remainder in ("short", "drop", "pad")
    }
    assert sorted(flat(found["short"])) == list(range(size))
    assert found["short"] == global_batches([ss.Loader(numbers(size), full, **options)])
    assert found["drop"] == found["short"][: size // full]
    assert flat(found["pad"]) == (flat(found["short"]) * full)[: -(-size // full) * full]


@pytest.mark.parametrize("step", [1, 77, 416])
def test_a_run_resumes_on_another_world_size(hub, step):
    whole = global_batches([ss.Loader(ss.open(hub), 48, pool="4MB")])
    first = ranks(ss.open(hub), 2, 24, pool="4MB")
    assert global_batches(first, step) == whole[:step]
    second = ranks(ss.open(hub), 3, 16, pool="4MB")
    for loader in second:
        loader.load_state_dict(first[0].state_dict())
    assert global_batches(pickle.loads(pickle.dumps(second))) == whole[step:]


def test_a_state_is_refused_with_another_pool_or_other_row_groups(hub):
    state = ss.Loader(ss.open(hub + "/0.parquet"), pool="2MB").state_dict()
    pq.write_table(documents(0, 5000), "0.parquet", row_group_size=199)
    for path, pool in [(hub, None), (hub, "3MB"), (".", "2MB")]:
        with warnings.catch_warnings(action="ignore"):
            other = ss.Loader(ss.open(path + "/0.parquet"), pool=pool)
        with pytest.raises(ss.UsageError, match="other data"):
            other.load_state_dict(state)


def test_the_order_for_a_seed_never_changes_and_each_epoch_has_its_own():
    loader = ss.Loader(numbers(5000), 12, pool="2kB", seed=3)
    epochs = [flat(global_batches([loader])) for _ in range(2)]
    assert epochs[0] != epochs[1]
    assert hashlib.md5(str(epochs).encode()).hexdigest() == "708c891a67316972d72241816f1dd62f"


def test_a_batch_draws_on_as_many_row_groups_as_the_pool_holds(hub):
    batches = epoch_of(ss.Loader(ss.open(hub), 64, pool="4MB"))
    groups = [len({n // 200 for n in batch}) for batch in batches[:-1]]
    assert 16 <= np.median(groups) <= 24
    rows = [n for n in flat(batches) if n // 200 == 50]
    assert abs(np.corrcoef(rows, range(200))[0, 1]) < 0.9


def views(rows):
    random = np.random.default_rng(0)
    other = ss.from_arrow(documents(20_000, 20_500))
    yield rows.filter(pc.bit_wise_and(pc.field("n"), 3) == 1)
    yield rows.select(range(333, 9000, 2))
    yield rows.select(random.integers(0, 20_000, 6000))
    yield rows.shuffle(1).select(range(5000))
    yield ss.concat([rows.select(range(9000, 12_000)), other, rows.select(range(10_000))])
    yield ss.mix([rows, other, ss.open(packed(documents(30_000, 30_100)))], [5, 3, 1], 7000)
    yield ss.mix([ss.mix([other, rows], [1, 4], 3000), other, rows], [2, 1, 0])
    yield ss.mix([rows, other], [3, 1], 4000).select(range(100, 3900))
    yield rows.select_columns(["n"]).join(rows, on="n").select(range(1000))


@pytest.mark.parametrize("number", range(9))
def test_a_view_gives_its_own_rows_as_often_as_it_has_them(hub, number):
    view = next(islice(views(ss.open(hub)), number, None))
    found = flat(epoch_of(ss.Loader(view, 50, pool="3MB")))
    assert Counter(found) == Counter(view["n"])
    assert found != view["n"]
    assert flat(epoch_of(ss.Loader(view, 500, shuffle=False))) == view["n"]


def test_the_passes_of_a_mix_over_a_small_source_are_far_apart(hub):
    mixed = ss.mix([ss.open(hub), ss.from_arrow(documents(20_000, 20_400))], [10, 1])
    batches = epoch_of(ss.Loader(mixed, 64, pool="4MB"))
    assert sum(len(batch) - len(set(batch)) for batch in batches) < 20


READS = """
import hashlib, sys, warnings
import shardsmith as ss
warnings.simplefilter("ignore")
def read():
    return int(open("/proc/self/io").read().split()[1])
path, options = sys.argv[1], eval(sys.argv[2])
ss.set_cache_size("2MB")
loaders = [ss.Loader(ss.open(path), 4, rank=i, **options) for i in range(options["world_size"])]
if "step" in sys.argv:
    for loader in loaders:
        loader.load_state_dict(loader.state_dict() | {"step": len(loader) - 2})
before = read()
rows = [n for step in zip(*loaders) for batch in step for n in batch["n"].tolist()]
print(read() - before, hashlib.md5(str(rows).encode()).hexdigest())
"""


def reads_of(monkeypatch, path, options, *more):
    """Without maps, every byte that is decoded is counted as it is read."""
    monkeypatch.setenv("SHARDSMITH_MMAP", "0")
    command = [sys.executable, "-c", READS, path, repr(options), *more]
    count, order = subprocess.check_output(command, text=True).split()
    return int(count) / sum(file.stat().st_size for file in Path(path).iterdir()), order


def test_eight_ranks_read_each_page_about_once_between_them(hub, monkeypatch):
    share, order = reads_of(monkeypatch, hub, {"world_size": 8, "pool": "3.5MB"})
    # A fifth of the row groups are cut in two, and the small cache drops footers now and then.
    assert 1 <= share < 2.2
    rows = flat(global_batches([ss.Loader(ss.open(hub), 32, pool="3.5MB")]))
    assert order == hashlib.md5(str(rows).encode()).hexdigest()


def test_a_resumed_run_reads_only_what_is_left(hub, monkeypatch):
    assert reads_of(monkeypatch, hub, {"world_size": 1, "pool": "2MB"}, "step")[0] < 0.35


def test_the_pool_holds_about_its_size_whatever_the_footers_say():
    texts = pa.array([letter * 20_000 for letter in "abc"]).take(np.arange(500) % 3)
    rows = pa.table({"n": range(500), "text": texts})
    pq.write_table(pa.concat_tables([rows] * 100), "repeats.parquet", row_group_size=500)
    # Resident memory would depend on when the allocator gives freed pages back.
    script = """
import shardsmith as ss
for _ in ss.Loader(ss.open("repeats.parquet"), 32, pool="40MB", threads=1): pass
print(ss._core.most_allocated_bytes())
"""
    # The rows come to 1 GB. The pool, what is decoded ahead and the cache take about 120 MB.
    assert 20e6 < int(subprocess.check_output([sys.executable, "-c", script])) < 300e6


@pytest.mark.parametrize("world", [1, 3])
def test_rows_in_order_stay_in_order_with_or_without_a_pool(hub, world):
    for options in ({}, {"pool": "1MB"}):
        loaders = ranks(ss.open(hub), world, 7, shuffle=False, remainder="pad", **options)
        found = flat(global_batches(loaders))
        assert found == [n % 20_000 for n in range(len(loaders[0]) * world * 7)]
        assert (
            loaders[0].state_dict()["hash"]
            == ranks(ss.open(hub), world, 7, shuffle=False, remainder="pad")[0].state_dict()["hash"]
        )


@pytest.mark.parametrize("options", [{"pool": "1MB"}, {"shuffle": False}])
def test_damage_is_blamed_on_its_row_when_that_comes(options):
    settings = {"row_group_size": 200, "write_page_checksum": True, "use_dictionary": False}
    pq.write_table(documents(0, 4000), "a.parquet", **settings)
    chunk = pq.read_metadata("a.parquet").row_group(1).column(1)
    with open("a.parquet", "r+b") as file:
        file.seek(chunk.data_page_offset + 50_000)
        file.write(b"damage")
    seen = []
    with pytest.raises(ss.DataError, match=r"row [23]\d\d of a.parquet.*checksum"):
        seen.extend(batch["n"].tolist() for batch in ss.Loader(ss.open("a.parquet"), 8, **options))
    assert all(n // 200 != 1 for n in flat(seen))
    assert "pool" in options or len(seen) == 25


def test_windows_are_pooled_with_their_masks_and_in_a_mix():
    random = np.random.default_rng(0)
    lists = [random.integers(0, 2**30, random.integers(0, 900)).tolist() for _ in range(600)]
    masks = [[token % 2 for token in tokens] for tokens in lists]
    pq.write_table(pa.table({"tokens": lists, "loss_mask": masks}), "a.parquet", row_group_size=70)
    rows = ss.open("a.parquet")
    tokens = rows.select_columns(["tokens"])

    def unordered(found):
        return sorted(found, key=lambda window: window["input_ids"])

    assert unordered(windows(tokens, 100, pool="600kB")) == unordered(expected_windows(lists, 100))
    assert windows(tokens, 100, shuffle=False) == expected_windows(lists, 100)
    small = ss.from_arrow(pa.table({"tokens": lists[:9]}))
    for view in (rows.select(range(50, 300)), ss.mix([tokens, small], [3, 1], 30_000)):
        found = windows(view, 100, pool="300kB")
        assert unordered(found) == unordered(windows(view, 100, shuffle=False))
    with pytest.warns(UserWarning, match="pool= cannot help"):
        ss.Loader(tokens.shuffle(), context=100, pool="1MB")


def test_a_slow_shuffle_warns_once_and_a_quick_one_never(hub):
    with pytest.warns(UserWarning, match=r'pack table.*pool="512MB"') as caught:
        for _ in zip(range(3), ss.Loader(ss.open(hub).select(range(15_000))), strict=False):
            pass
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ss.Loader(ss.open(hub), pool="4MB")
        ss.Loader(ss.open(hub), shuffle=False)
        ss.Loader(ss.open(hub), 64, block=64)
        ss.Loader(ss.open(hub, columns=["n"]))
        ss.Loader(ss.open(packed(hub, format="parquet")))
    with pytest.warns(UserWarning, match="from only 2 places, and mixes badly"):
        ss.Loader(ss.open(hub), pool="500kB")


@pytest.mark.parametrize(
    "options",
    [{"pool": 0}, {"pool": "lots"}, {"pool": True}, {"pool": 1.5}, {"pool": 9, "block": 2}],
)
def test_a_bad_pool_is_refused(options):
    with pytest.raises(ss.UsageError):
        ss.Loader(numbers(9), **options)
