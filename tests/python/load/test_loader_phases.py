"""Mixes whose weights change, and going to any step."""

import collections
import itertools
import pickle
import random
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from support import packed

SIZES = (13, 40, 7)
# With each of them an item takes this much of a phase's length.
MODES = [({}, 1), ({"context": 4}, 4), ({"context": 4, "packing": "whole"}, 4)]
MODES += [({"packing": "none"}, 1)]


def table_of(source, size):
    """A stream has a window for each row but the last."""
    ids = [1000 * source + row + 1 for row in range(size)]
    return pa.table({"tokens": [[id] * 4 for id in ids], "id": ids, "note": ["text"] * size})


def sources():
    return [ss.from_arrow(table_of(source, size)) for source, size in enumerate(SIZES)]


def drawn(batches):
    ids = (b["id"] if "id" in b else b["input_ids"][:, 0] for b in batches)
    return [divmod(int(id) - 1, 1000) for id in itertools.chain.from_iterable(ids)]


def random_phases(rng):
    weights = ([rng.choice([0, 1, 2.5, 7]) for _ in SIZES] for _ in range(9))
    return [(rng.choice([0, 1, 17, 60]), some) for some in weights if any(some)][:4] + [(9, None)]


def loader_for(phases, mode=0, parts=None, batch_size=4, **options):
    own, unit = MODES[mode]
    mixed = ss.mix(parts or sources(), phases=[(unit * n, weights) for n, weights in phases])
    return ss.Loader(mixed, batch_size, **own | options)


@pytest.mark.parametrize("seed", range(16))
def test_each_phase_has_its_weights_and_nothing_repeats_before_its_source_is_used_up(seed):
    rng, mode = random.Random(seed), seed % 4
    phases = random_phases(rng)
    sizes = [size - (mode == 1) for size in SIZES]
    loader = loader_for(phases, mode, seed=seed, block=rng.choice([1, 3]))
    items, start = drawn(loader), 0
    for length, weights in phases:
        shares = np.divide(weights or sizes, sum(weights or sizes))
        for count in range(length + 1):
            counts = np.bincount([s for s, _ in items[start : start + count]], minlength=3)
            assert np.all(abs(counts - count * shares) < 2)
            assert not counts[shares == 0].any()
        start += length
    assert start == len(items)
    counts = collections.Counter(source for source, _ in items)
    assert loader.repeats == pytest.approx([counts[s] / sizes[s] for s in range(3)])

    items += drawn(loader) + drawn(loader)
    for source, size in enumerate(sizes):
        rows = [row for own, row in items if own == source]
        passes = [rows[i : i + size] for i in range(0, len(rows), size)]
        assert all(len(set(one)) == len(one) for one in passes)
        assert len(passes) < 3 or passes[0] != passes[1] != sorted(passes[1])


def test_the_view_takes_each_sources_rows_in_order():
    mixed = ss.mix(sources(), phases=[(1e1, [1, 0, 0]), (10, np.array([1, 0, 1]))])
    rows = drawn([mixed[:]])
    assert [row for source, row in rows if source == 0] == [*range(13), 0, 1]
    assert [row for source, row in rows if source == 2] == list(range(5))
    assert mixed.repeats == [15 / 13, 0, 5 / 7]
    assert drawn([pickle.loads(pickle.dumps(mixed))[:]]) == rows
    assert drawn(ss.Loader(mixed, shuffle=False)) == rows
    assert list(next(iter(ss.Loader(mixed.select_columns(["id"]))))) == ["id"]


def test_many_short_phases_starve_no_source():
    phases = [(3, [0.9 - i * 1e-6, 0.05, 0.05]) for i in range(2000)]
    counts = np.multiply(ss.mix(sources(), phases=phases).repeats, SIZES)
    assert counts == pytest.approx([5400, 300, 300], abs=60)


def test_the_order_for_a_seed_and_its_state_stay_as_they_are():
    """Saved runs rely on these values."""
    loader = loader_for([(6, [1, 1, 0]), (4, [0, 1, 3])], batch_size=10, seed=5)
    assert loader.rows_of(0) == [
        (0, 4),
        (1, 38),
        (0, 5),
        (1, 36),
        (0, 12),
        (1, 7),
        (1, 19),
        (2, 4),
        (2, 6),
        (2, 5),
    ]
    loader = loader_for([(6, [1, 1, 0])], 1)
    loader.seek(1)
    assert loader.state_dict()["hash"] == "58c54fb3588633bc97e5b49807283b24"


PAST = [(18, [1, 2, 0]), (30, [1, 1, 0])]


@pytest.mark.parametrize("mode", range(4))
@pytest.mark.parametrize(
    "future",
    [
        [PAST[0], (14, [1, 1, 0])],
        [PAST[0], (14, [1, 1, 0]), (50, [0, 1, 9])],
        [PAST[0], (500, [0.5, 0.5, 0])],
        [(8, [1, 2, 0]), (0, [1, 0, 0]), (10, [2, 4, 0]), PAST[1], (5, None)],
    ],
)
def test_a_state_fits_any_schedule_with_the_same_past(future, mode):
    first = loader_for(PAST, mode)
    before = drawn(itertools.islice(first, 8))
    unbroken = drawn(loader_for(future, mode))
    assert unbroken[:32] == before
    ranks = [loader_for(future, mode, batch_size=2, rank=r, world_size=2) for r in range(2)]
    for rank in ranks:
        rank.load_state_dict(first.state_dict())
        rank.set_epoch(0)
    assert drawn(itertools.chain.from_iterable(zip(*ranks, strict=True))) == unbroken[32:]


@pytest.mark.parametrize("mode", range(4))
def test_a_dataset_can_join_later(mode):
    one, two, new = sources()
    first = loader_for([(40, [1, 2])], mode, [one, two])
    before = drawn(itertools.islice(first, 5))
    second = loader_for([(20, [0, 1, 2]), (8, [1, 0, 0])], mode, [new, one, two])
    assert drawn(itertools.islice(second, 5)) == before
    second.load_state_dict(first.state_dict())
    assert {source for source, _ in drawn(second)} == {2}


@pytest.mark.parametrize("mode", range(4))
def test_a_state_with_another_past_is_refused(mode):
    first = loader_for(PAST, mode)
    first.seek(8)
    one, two, three = sources()
    for other in (
        loader_for([(19, [1, 2, 0]), PAST[1]], mode),
        loader_for([PAST[0], (13, [1, 1, 0]), (9, [1, 2, 0])], mode),
        loader_for([PAST[0], (13, [1, 1, 0])], mode),
        loader_for(PAST, mode, seed=1),
        loader_for(PAST, mode, [two, one, three]),
        loader_for(PAST, mode, [one, two.shuffle(), three]),
        loader_for(PAST, (mode + 1) % 4),
    ):
        with pytest.raises(ss.UsageError, match="phases that differ"):
            other.load_state_dict(first.state_dict())
    first.seek(1, epoch=1)
    with pytest.raises(ss.UsageError, match="phases that differ"):
        loader_for([*PAST, (4, None)], mode).load_state_dict(first.state_dict())
    plain = ss.Loader(ss.mix(sources()), 4)
    for loader, state in ((plain, first.state_dict()), (first, plain.state_dict())):
        with pytest.raises(ss.UsageError, match="other data"):
            loader.load_state_dict(state)


def test_a_finished_run_goes_on_with_a_new_phase():
    first, longer = loader_for(PAST), [*PAST, (12, [0, 0, 1])]
    list(first)
    second = loader_for(longer)
    with warnings.catch_warnings(action="error"):
        second.load_state_dict(first.state_dict())
    assert (second.epoch, second.step) == (0, 12)
    assert drawn(second) == drawn(loader_for(longer))[48:]

    same = loader_for(PAST)
    same.load_state_dict(first.state_dict())
    assert drawn(same) == drawn(first)

    short = loader_for([(10, None)])
    list(short)
    with pytest.warns(UserWarning, match="skips the other 2"):
        loader_for([(20, None)]).load_state_dict(short.state_dict())


@pytest.mark.parametrize("mode", range(4))
def test_a_state_does_not_depend_on_fields_formats_or_unused_columns(mode):
    tables = [table_of(source, size) for source, size in enumerate(SIZES)]
    folders = [packed(table) for table in tables]

    def kept(parts):
        return [part.filter(pc.field("id") > 1) for part in parts]

    first = loader_for(PAST, mode, kept(map(ss.open, folders)))
    first.seek(7)
    narrow = kept(ss.open(folder, columns=["id", "tokens"]) for folder in folders)
    others = [loader_for(PAST, mode, narrow, format="arrow")]
    if mode > 0:
        converted = [ss.open(packed(t.drop_columns("note"), format="parquet")) for t in tables]
        others.append(loader_for(PAST, mode, kept(converted), style="transformers"))
        others.append(loader_for(PAST, mode, narrow, fields=["input_ids"]))
    for other in others:
        other.load_state_dict(first.state_dict())
        assert other.rows_of(other.step) == first.rows_of(7)


def test_a_trillion_tokens_are_planned_at_once():
    loader = loader_for([(1e11, [1, 1, 0]), (1.5e11, [0, 0, 1])], 1)
    loader.seek(len(loader) - 1)
    assert {source for source, _ in drawn(loader)} == {2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"phases": []}, "at least one phase"),
        ({"phases": [5, [1, 1, 1]]}, "a phase is"),
        ({"phases": [([1, 1, 1], 5)]}, "a phase is"),
        ({"phases": [(0.5, [1, 1, 1])]}, "a phase is"),
        ({"phases": [(5, {0: 1, 1: 1, 2: 1})]}, "a phase is"),
        ({"phases": [(-1, [1, 1, 1])]}, "negative length"),
        ({"phases": [(5, None), (5, [1, 1])]}, "phase 1 .* as many weights"),
        ({"phases": [(5, [0, 0, 0])]}, "not all zero"),
        ({"phases": [(2**62, None), (1, None)]}, "too long"),
        ({"phases": [(5, None)], "length": 5}, "either phases"),
    ],
)
def test_wrong_phases_are_refused(options, message):
    with pytest.raises(ss.UsageError, match=message):
        ss.mix(sources(), **options)


def test_phases_are_never_lost_in_silence():
    mixed = ss.mix(sources(), phases=PAST)
    with pytest.raises(ss.UsageError, match="cannot be a source"):
        ss.mix([mixed.select(range(5))])
    for view in (mixed.select(range(5)), ss.concat([mixed, mixed])):
        with pytest.warns(UserWarning, match="shuffles all its phases together"):
            ss.Loader(view)
    for options in ({"pool": "1MB"}, {"packing": "none", "group_by_length": True}):
        with pytest.raises(ss.UsageError, match="neither"):
            ss.Loader(mixed, **options)


@pytest.mark.parametrize("phases", [None, PAST])
@pytest.mark.parametrize("options", [{}, {"context": 4, "packing": "whole"}])
def test_seek_and_rows_of_count_steps_through_the_epochs(options, phases):
    loader = ss.Loader(ss.mix(sources(), phases=phases), 5, **options)
    steps = [drawn([batch]) for _ in range(3) for batch in loader]
    for step in (0, 1, len(loader) - 1, len(loader), len(steps) - 2):
        assert loader.rows_of(step) == steps[step]
        loader.seek(step)
        assert (loader.epoch, loader.step) == divmod(step, len(loader))
        assert drawn([next(iter(loader))]) == steps[step]
    assert loader.rows_of(1, epoch=2) == steps[2 * len(loader) + 1]
    with pytest.raises(ss.RangeError, match="no step -1"):
        loader.seek(-1)


@pytest.mark.parametrize("options", [{}, {"context": 4, "packing": "whole"}])
def test_the_rows_of_a_mix_within_a_mix_have_both_sources(options):
    one, two, three = sources()
    loader = ss.Loader(ss.mix([one, ss.mix([two, three])], phases=[(160, [1, 1])]), 40, **options)
    paths = {0: (0,), 1: (1, 0), 2: (1, 1)}
    assert loader.rows_of(0) == [(*paths[s], row) for s, row in drawn([next(iter(loader))])]


def test_rows_of_follows_ranks_buckets_and_views():
    sizes = pa.table({"id": range(50), "height": [10, 20] * 25, "width": [10] * 50})
    view = ss.from_arrow(sizes).shuffle(3)
    loader = ss.Loader(view, 3, buckets=["8x8", "16x8"], rank=1, world_size=2)
    for step, batch in enumerate(loader):
        assert view[loader.rows_of(step)]["id"] == batch["id"].tolist()
