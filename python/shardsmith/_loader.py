"""Batches for training."""

from __future__ import annotations

import operator
import os
import sys
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from enum import Enum, auto
from functools import partial
from itertools import starmap
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

from . import _core
from ._batches import Read, Transform, as_batch, on_threads, transformed
from ._buckets import Sizes, as_sizes
from ._dataset import Dataset
from ._decode import Decode
from ._errors import RangeError, UsageError
from ._stats import plain_stats
from ._views import checked_seed

if TYPE_CHECKING:
    from ._torch import TorchLoader


class _End(Enum):
    """What is known once an epoch's last batch is out. A loop that counts never asks for more."""

    OPEN = auto()  # Its pass may yet be asked, so the epoch lasts.
    AGAIN = auto()  # The same, but set_epoch has since named this epoch for the next pass.
    OVER = auto()  # Its pass was dropped, or was that of another run.


class Loader:
    """Shuffled batches for training, read ahead on native threads. One pass is one epoch.

    Each row comes once an epoch across all ranks, and every rank takes `len(loader)` steps.

    Args:
        dataset: A dataset or a view.
        batch_size: The rows in a batch, on each rank.
        seed: Decides the order, the crops and the flips. Each epoch has its own.
        shuffle: With `False`, rows come in order.
        block: Shuffle runs of this many rows, for fewer requests to an object store.
        pool: Shuffle within about this many decoded bytes, such as `"512MB"`, for Parquet files
            with large pages. Default: a full shuffle.
        rank: This process's rank. Default: that of `torch.distributed`, or 0.
        world_size: The number of ranks. Default: that of `torch.distributed`, or 1.
        remainder: For rows that do not fill the last global batch: `"short"` gives a smaller batch,
            `"drop"` skips them, and `"pad"` repeats the epoch's first rows.
        format: `"numpy"`, `"torch"` or `"arrow"`. Default: the dataset's, or `"numpy"`.
        transform: `transform(batch, rng)` runs on each batch, on `threads` threads. `rng` is a
            NumPy generator that is seeded by the seed, the epoch and the step.
        threads: The most threads that read and decode at once. Default: one for each core.
        prefetch: The most bytes to read ahead.
        decode: Images: an `ss.Decode`, which makes one array of them. Default: they stay bytes.
        on_error: Images: for one that does not decode, `"raise"`, or `"replace"` its row with
            another.
        buckets: Images: sizes such as `"512x768"`, or the result of `ss.buckets`. Each global batch
            then has images of one aspect ratio.
        min_size: Images: with `buckets`, skip those with a side shorter than this.
        context: Tokens: the sequence length. With `packing="none"` it is only a limit.
        packing: Tokens: `"stream"` joins documents end to end, `"whole"` packs whole examples and
            pads, and `"none"` gives one example a row.
        style: Tokens: `"shifted"` labels are the next token. `"transformers"` gives the arguments
            of a causal model of that library. Default: `"shifted"`.
        overlong: Tokens: for an example longer than `context`, `"error"`, `"cut"` or `"drop"`.
        group_by_length: Tokens: with `packing="none"`, batch examples of similar lengths.
        fields: For tokens, the arrays to make and columns to add. For simulations, the fields.
            Default: the style's arrays, or all coordinates and solutions.
        pad: The value that pads tokens or arrays, or a mapping from columns to values. Default: the
            tokenizer's padding token; an array that is smaller than `crop` is an error.
        crop: Arrays: the shape of a random patch on the last axes, or a mapping from axis names to
            lengths. `None` in it takes a whole axis.
        foreground: Arrays: `(column, fraction)` centres that fraction of the patches on a nonzero
            value of a mask.
        normalize: Arrays and simulations: the result of `Dataset.stats`. Each column that it names
            becomes float32 with mean 0 and deviation 1.
        steps: Simulations: take a random run of this many time steps. Default: all.
        points: Simulations: take this many random points of each sample. Default: all.
        graph: Simulations: join the batch's meshes into one graph, as PyTorch Geometric does.
    """

    _end: _End | None = None
    _resumed = False  # The place comes from a state, and no pass has started from it.
    _named = False  # The epoch comes from set_epoch, and no pass has started in it.
    _found_ranks = False  # They are torch.distributed's, as it was when the loader was made.
    _may_shift_twice = False  # Its labels are shifted by default, and nobody has been told.

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int = 32,
        *,
        seed: int = 0,
        shuffle: bool = True,
        block: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
        remainder: Literal["short", "drop", "pad"] = "short",
        format: str | None = None,
        transform: Transform | None = None,
        context: int | None = None,
        buckets: Sizes | None = None,
        min_size: int = 0,
        crop: Sequence[int | None] | Mapping[str, int | None] | None = None,
        steps: int | None = None,
        points: int | None = None,
        fields: str | Iterable[str] | None = None,
        threads: int = 0,
        prefetch: int | str = "256MB",
        pool: int | str | None = None,
        decode: Decode | None = None,
        on_error: Literal["raise", "replace"] = "raise",
        packing: Literal["stream", "whole", "none"] = "stream",
        style: Literal["shifted", "transformers"] | None = None,
        overlong: Literal["error", "cut", "drop"] = "error",
        group_by_length: bool = False,
        pad: float | Mapping[str, float] | None = None,
        foreground: tuple[str, float] | None = None,
        normalize: Mapping[str, Mapping[str, Any]] | None = None,
        graph: bool = False,
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise UsageError(
                f"a loader takes a dataset from ss.open, not a {type(dataset).__name__}"
            )
        if not isinstance(decode, Decode | None):
            raise UsageError(f"decode takes an ss.Decode(...), not {decode!r}")
        if (rank is None) != (world_size is None):
            raise UsageError("give both rank and world_size, or neither")
        self.rank, self.world_size = _world() if rank is None else (rank, world_size or 0)
        self._found_ranks = rank is None
        self._seed = checked_seed(seed)
        extents = crop.values() if isinstance(crop, Mapping) else crop or ()
        self._options: dict[str, Any] = {
            "batch_size": batch_size,
            "seed": self._seed,
            "shuffle": bool(shuffle),
            "block": block,
            "rank": self.rank,
            "world_size": self.world_size,
            "remainder": remainder,
            "context": context,
            "buckets": as_sizes(buckets),
            "min_size": min_size,
            "crop": [-1 if extent is None else extent for extent in extents],
            "crop_dims": list(crop) if isinstance(crop, Mapping) else None,
            "steps": steps,
            "points": points,
            "fields": [fields] if isinstance(fields, str) else list(fields or ()),
            "threads": threads,
            "prefetch_bytes": _size(prefetch),
            "pool_bytes": _size(pool),
            "decode": decode,
            "on_error": on_error,
            "packing": packing,
            "style": style,
            "overlong": overlong,
            "group_by_length": bool(group_by_length),
            "pad": _padding(pad, bool(crop)),
            "foreground": foreground,
            "normalize": None if normalize is None else plain_stats(normalize),
            "graph": bool(graph),
        }
        self._replaced: dict[int, str] = {}
        self._dataset = dataset.with_format(format or dataset._format or "numpy")
        if graph and self._dataset._format == "arrow":
            raise UsageError(
                "graph and format='arrow' exclude each other: a table cannot hold a graph, which "
                "has no value for each row"
            )
        self._transform = transform
        self._epoch = self._step = self._passes = 0
        self._hash: str | None = None
        self._native = self._plan()
        for warning in self._native.warnings():
            warnings.warn(warning, stacklevel=2)
        makes_windows = context is not None or packing != "stream"
        self._may_shift_twice = makes_windows and style is None and not self._options["fields"]
        self._warn_of_shift(stacklevel=3)

    def _warn_of_shift(self, stacklevel: int) -> None:
        if self._may_shift_twice and "transformers" in sys.modules:
            self._may_shift_twice = False
            warnings.warn(
                "this loader's labels are shifted by one token. A model of transformers shifts "
                "them again, and then learns the wrong target: give it style='transformers'. "
                "style='shifted' keeps the batches as they are, without this warning.",
                stacklevel=stacklevel,
            )

    def _plan(self, **changes: Any) -> _core.Loader:
        options = _core.LoaderOptions()
        for name, value in (self._options | changes).items():
            try:
                if value is not None:
                    setattr(options, name, value._native() if name == "decode" else value)
            except TypeError:
                raise UsageError(
                    f"{name.removesuffix('_bytes').removesuffix('_dims')} cannot be {value!r}"
                ) from None
        return _core.Loader(self._dataset._rows, options)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_replaced": {}} | state)
        if self._end is _End.OPEN:
            self._end, self._resumed = _End.OVER, True
        self._native = self._plan()

    def __len__(self) -> int:
        return self._native.steps()

    def __repr__(self) -> str:
        return f"<shardsmith.Loader at step {self.step:,} of {len(self):,} in epoch {self.epoch}>"

    @property
    def epoch(self) -> int:
        """The current epoch, counted from 0."""
        return self._epoch + 1 if self._end is _End.OVER else self._epoch

    @property
    def step(self) -> int:
        """How many batches of this epoch have been handed out."""
        return 0 if self._end is _End.OVER else self._step

    @property
    def batch_sampler(self) -> Any:
        """For Lightning, which announces each of its loops through it."""
        sampler = SimpleNamespace(set_epoch=self._start_loop)
        return SimpleNamespace(sampler=sampler, batch_size=self._options["batch_size"])

    @property
    def repeats(self) -> list[float]:
        """For a mix, how many times an epoch goes through each source."""
        return self._native.repeats()

    @property
    def left_out(self) -> int:
        """How many rows are in no bucket, or how many examples are empty or dropped."""
        return self._native.left_out()

    @property
    def overlong(self) -> int:
        """How many examples are cut or dropped for being longer than `context`."""
        return self._native.overlong()

    @property
    def replaced(self) -> dict[int, str]:
        """The rows that this rank has replaced so far, each with its shard and its error."""
        return dict(self._replaced)

    def to_torch(self, *, pin_memory: bool = False) -> TorchLoader:
        """Return a torch `DataLoader` of these batches as tensors.

        It shares this loader's position, and has its `epoch`, `step`, `set_epoch`, `seek`,
        `rows_of`, `state_dict` and `load_state_dict`.

        Args:
            pin_memory: Put the tensors in pinned memory.
        """
        from ._torch import to_torch

        return to_torch(self, pin_memory)

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch.

        Args:
            epoch: The epoch. If it is the current one, the position is kept, as a resumed run
                needs.
        """
        if not 0 <= operator.index(epoch) < 2**63:
            raise UsageError(f"there is no epoch {epoch}")
        if epoch != self._epoch:
            self._move(int(epoch), 0)
        elif self._resumed:  # What is left of this epoch may be nothing.
            self._end = None
        elif self._end is _End.OVER:
            self._move(self._epoch, 0)
        elif self._end is _End.OPEN:
            self._end = _End.AGAIN
        self._named = True

    def seek(self, step: int, epoch: int = 0) -> None:
        """Start the next pass at any step, without reading the earlier ones.

        Args:
            step: Counted from the start of `epoch`, on through later epochs.
            epoch: The epoch to count from.
        """
        self._resume(*self._place_of(step, epoch))

    def rows_of(self, step: int, epoch: int = 0) -> list[Any]:
        """Return the row numbers in this rank's batch at a step; for a mix, `(source, row)`.

        Args:
            step: Counted as for `seek`. The loader's position does not change.
            epoch: The epoch to count from.
        """
        rows = self._native.rows_of(*self._place_of(step, epoch))
        return [(*source, row) if source else row for source, row in rows]

    def _place_of(self, step: int, epoch: int) -> tuple[int, int]:
        step, epoch = operator.index(step), operator.index(epoch)
        later, within = divmod(step, max(len(self), 1))
        if min(step, epoch) < 0 or epoch + later >= 2**63 or (step > 0 and len(self) == 0):
            raise RangeError(f"there is no step {step} from epoch {epoch}")
        return epoch + later, within

    def _start_loop(self, epoch: int) -> None:
        """A loop that was cut short, such as a sanity check, must not shorten the next one."""
        if not self._resumed:
            self._move(max(epoch, self.epoch), 0)
        elif epoch >= self._epoch:
            self.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Return the position after the last batch that was handed out. All ranks have the same."""
        return self._state_at(self._epoch, self._step)

    @property
    def _global_batch(self) -> int:
        return int(self._options["batch_size"] * self.world_size)

    def _state_at(self, epoch: int, step: int) -> dict[str, Any]:
        state: dict[str, Any] = {"epoch": epoch, "step": step, "global_batch": self._global_batch}
        if not self._native.has_phases():
            self._hash = self._hash or self._native.fingerprint()
            return state | {"hash": self._hash}
        # The start of an epoch is the end of the one before, which a longer schedule goes on from.
        if epoch > 0 and step == 0:
            epoch, step = epoch - 1, len(self)
        drawn = min(step * self._global_batch, self._native.size())
        return state | {"hash": self._native.fingerprint_at(epoch, drawn), "drawn": drawn}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume from a saved position.

        Args:
            state: The result of `state_dict`, from a loader with the same data, options and
                `batch_size * world_size`.
        """
        if (
            not isinstance(state, Mapping)
            or {"epoch", "step", "global_batch", "hash"} - state.keys()
        ):
            raise UsageError("that is not a state from Loader.state_dict()")
        if state["global_batch"] != self._global_batch:
            raise UsageError(
                f"the state is for a global batch of {state['global_batch']}, and batch_size times "
                f"world_size is {self._global_batch} here"
            )
        epoch, step = int(state["epoch"]), int(state["step"])
        if self._native.has_phases() and "drawn" in state and min(epoch, step) >= 0:
            epoch, step = self._place_in_phases(epoch, step, int(state["drawn"]), state["hash"])
        elif state["hash"] != self._state_at(0, 0)["hash"]:
            raise UsageError(
                "the state is for other data, other views of it, or other options. If the dataset "
                "has been appended to or edited since, open its earlier revision."
            )
        if epoch < 0 or not 0 <= step <= len(self):
            raise UsageError(f"there is no step {step} in epoch {epoch}")
        self._resume(epoch, step)

    def _place_in_phases(self, epoch: int, step: int, drawn: int, hash: str) -> tuple[int, int]:
        """Where a state goes on, which may be of a schedule with another future."""
        last = epoch - 1 if epoch > 0 and step == 0 else epoch
        size = self._native.size()
        if not 0 <= drawn <= size or hash != self._native.fingerprint_at(last, drawn):
            raise UsageError(
                "the state is for other data or other options, or for phases that differ before "
                "its step. Only what lies ahead of it may change."
            )
        steps = -(-drawn // self._global_batch)
        if skipped := min(steps * self._global_batch, size) - drawn:
            warnings.warn(
                f"the state's schedule ended within a batch, so this one skips the other {skipped} "
                "of that batch's rows or windows. remainder='drop' avoids that.",
                stacklevel=3,
            )
        return (epoch, step) if last == epoch or steps == len(self) else (last, steps)

    def _resume(self, epoch: int, step: int) -> None:
        self._move(epoch, step)
        self._end = _End.OVER if 0 < step == len(self) else None
        self._resumed = True

    def _move(self, epoch: int, step: int) -> None:
        self._epoch, self._step = epoch, step
        self._end, self._resumed, self._named = None, False, False
        self._passes += 1

    def __iter__(self) -> Iterator[Any]:
        """The rest of the current epoch. At its end, the loader moves to the next."""
        if self._end is None:
            self._move(self._epoch, self._step)
        else:
            self._move(self._epoch if self._end is _End.AGAIN else self._epoch + 1, 0)
        reads = self._reads(self._native, self._epoch, self._step)
        yield from self._counted(self._batches(reads, self._epoch, self._dataset))

    def _counted(self, batches: Generator[Any, None, None]) -> Iterator[Any]:
        """Hands out the rest of the epoch, and keeps the place."""
        own, steps = self._passes, len(self)
        try:
            with closing(batches):
                for batch in batches:
                    self._step += 1
                    if self._step == steps:
                        self._end = _End.OPEN
                    yield batch
                    if own != self._passes:
                        raise UsageError("the loader was moved, or iterated anew, during this pass")
            self._move(self._epoch + 1, 0)
        finally:
            if own == self._passes and self._end is _End.OPEN:
                self._end = _End.OVER

    def _reads(self, native: _core.Loader, epoch: int, step: int) -> Generator[Read, None, None]:
        self._warn_of_shift(stacklevel=7)
        with closing(native.stream(epoch, step)) as stream:
            yield from map(self._noted, starmap(Read, iter(stream.next, None)))

    def _batches(
        self, reads: Generator[Read, None, None], epoch: int, dataset: Dataset
    ) -> Generator[Any, None, None]:
        """`dataset` has the format of batches that go to no transform."""
        with closing(reads):
            if self._transform is None:
                convert = partial(_core.with_threads, self._native.threads(), as_batch)
                yield from (convert(dataset, read.rows, read.tensors) for read in reads)
            else:
                seeds = self._seed, epoch
                apply = partial(transformed, self._transform, self._dataset, self._native, seeds)
                yield from on_threads(reads, apply, self._native.threads())

    def _noted(self, read: Read) -> Read:
        for row, cause in read.replaced.items():
            is_first = not self._replaced
            self._replaced[row] = os.fsdecode(cause)
            if is_first:
                warnings.warn(
                    f"{self._replaced[row]}. Another row stands in for it. `loader.replaced` "
                    "lists all such rows.",
                    stacklevel=7,
                )
        return read


def _padding(pad: Any, crops: bool) -> Any:
    """For crops, the engine takes the empty name for every tensor that is not named."""
    if not crops and isinstance(pad, int | float) and pad is not False:
        raise UsageError("without crop, pad is a mapping, as in pad={'input_ids': 0}")
    if not crops or pad is None or pad is False:
        return dict(pad) if isinstance(pad, Mapping) else pad
    return {"": 0} | (dict(pad) if isinstance(pad, Mapping) else {"": 0 if pad is True else pad})


def _size(size: int | str | None) -> int | None:
    if isinstance(size, bool):
        raise UsageError(f"a size is a number of bytes or a text such as '512MB', not {size}")
    return _core.parse_size(size) if isinstance(size, str) else size


def _world() -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    if int(os.environ.get("WORLD_SIZE") or 1) > 1:
        raise UsageError(
            "WORLD_SIZE is set, but torch.distributed is not initialized, so every process would "
            "get the same rows. Make the loader after init_process_group, or give rank and "
            "world_size."
        )
    return 0, 1
