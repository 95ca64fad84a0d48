"""Batches for training."""

from __future__ import annotations

import operator
import os
import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from enum import Enum, auto
from functools import partial
from itertools import starmap
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from . import _core, _formats
from ._buckets import Sizes, as_sizes
from ._dataset import Dataset
from ._decode import Decode
from ._errors import UsageError
from ._transform_threads import TransformThreads
from ._views import checked_seed

if TYPE_CHECKING:
    from ._torch import TorchLoader

Transform = Callable[[Any, np.random.Generator], Any]


class _Read(NamedTuple):
    items: bytes  # Their numbers, as int64.
    position: int  # Of the first.
    rows: _core.Rows | None
    tensors: dict[str, Any]
    replaced: dict[int, bytes]


class _End(Enum):
    """What is known once an epoch's last batch is out. A loop that counts never asks for more."""

    OPEN = auto()  # Its pass may yet be asked, so the epoch lasts.
    AGAIN = auto()  # The same, but set_epoch has since named this epoch for the next pass.
    OVER = auto()  # Its pass was dropped, or was that of another run.


class Loader:
    """Shuffled batches, read ahead on native threads. One pass is one epoch.

    Every row comes once an epoch across the ranks, and all ranks take `len(loader)` steps.
    `batch_size` is for each rank. docs/training.md has the options for each kind of data.
    """

    _end: _End | None = None
    _resumed = False  # The place comes from a state, and no pass has started from it.
    _named = False  # The epoch comes from set_epoch, and no pass has started in it.
    _found_ranks = False  # They are torch.distributed's, as it was when the loader was made.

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
        crop: Sequence[int | None] | None = None,
        steps: int | None = None,
        points: int | None = None,
        fields: str | Iterable[str] | None = None,
        threads: int = 0,
        prefetch: int | str = "256MB",
        pool: int | str | None = None,
        decode: Decode | None = None,
        on_error: Literal["raise", "replace"] = "raise",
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
            "crop": [-1 if extent is None else extent for extent in crop or ()],
            "steps": steps,
            "points": points,
            "fields": [fields] if isinstance(fields, str) else list(fields or ()),
            "threads": threads,
            "prefetch_bytes": _size(prefetch),
            "pool_bytes": _size(pool),
            "decode": decode,
            "on_error": on_error,
        }
        self._replaced: dict[int, str] = {}
        self._dataset = dataset.with_format(format or dataset._format or "numpy")
        self._transform = transform
        self._epoch = self._step = self._passes = 0
        self._hash: str | None = None
        self._native = self._plan()
        for warning in self._native.warnings():
            warnings.warn(warning, stacklevel=2)

    def _plan(self, **changes: Any) -> _core.Loader:
        options = _core.LoaderOptions()
        for name, value in (self._options | changes).items():
            try:
                if value is not None:
                    setattr(options, name, value._native() if name == "decode" else value)
            except TypeError:
                raise UsageError(f"{name.removesuffix('_bytes')} cannot be {value!r}") from None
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
        return self._epoch + 1 if self._end is _End.OVER else self._epoch

    @property
    def step(self) -> int:
        """How many batches of this epoch have been handed out."""
        return 0 if self._end is _End.OVER else self._step

    @property
    def batch_sampler(self) -> Any:
        """For Lightning, which calls its `sampler.set_epoch` before each loop that it runs."""
        sampler = SimpleNamespace(set_epoch=self._start_loop)
        return SimpleNamespace(sampler=sampler, batch_size=self._options["batch_size"])

    @property
    def repeats(self) -> list[float]:
        """For a mix, how often an epoch goes through each source."""
        return self._native.repeats()

    @property
    def left_out(self) -> int:
        """How many rows are in no bucket."""
        return self._native.left_out()

    @property
    def replaced(self) -> dict[int, str]:
        """The rows that this rank has replaced so far, each with its shard and its fault."""
        return dict(self._replaced)

    def to_torch(self, *, pin_memory: bool = False) -> TorchLoader:
        """A torch DataLoader of these batches as tensors, for Lightning, accelerate and the like.

        Each pass is a whole epoch, unless a state was loaded. It shares this loader's place.
        docs/frameworks.md has the rest.
        """
        from ._torch import to_torch

        return to_torch(self, pin_memory)

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch. In the current one, keep the place, for a resumed run."""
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

    def _start_loop(self, epoch: int) -> None:
        """A loop that was cut short, such as a sanity check, must not shorten the next one."""
        if not self._resumed:
            self._move(max(epoch, self.epoch), 0)
        elif epoch >= self._epoch:
            self.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that was handed out. It is the same on every rank."""
        self._hash = self._hash or self._native.fingerprint()
        batch = self._options["batch_size"] * self.world_size
        return {"epoch": self._epoch, "step": self._step, "global_batch": batch, "hash": self._hash}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        own = self.state_dict()
        if not isinstance(state, Mapping) or own.keys() - state.keys():
            raise UsageError("that is not a state from Loader.state_dict()")
        if state["global_batch"] != own["global_batch"]:
            raise UsageError(
                f"the state is for a global batch of {state['global_batch']}, and batch_size times "
                f"world_size is {own['global_batch']} here"
            )
        if state["hash"] != own["hash"]:
            raise UsageError("the state is for other data, other views of it, or other options")
        if state["epoch"] < 0 or not 0 <= state["step"] <= len(self):
            raise UsageError(f"there is no step {state['step']} in epoch {state['epoch']}")
        self._move(int(state["epoch"]), int(state["step"]))
        self._end = _End.OVER if 0 < self._step == len(self) else None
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

    def _reads(self, native: _core.Loader, epoch: int, step: int) -> Generator[_Read, None, None]:
        with closing(native.stream(epoch, step)) as stream:
            yield from map(self._noted, starmap(_Read, iter(stream.next, None)))

    def _batches(
        self, reads: Generator[_Read, None, None], epoch: int, dataset: Dataset
    ) -> Generator[Any, None, None]:
        """`dataset` has the format of batches that go to no transform."""
        with closing(reads):
            if self._transform is None:
                convert = partial(_core.with_threads, self._native.threads(), self._convert)
                yield from (convert(dataset, read.rows, read.tensors) for read in reads)
            else:
                yield from self._transformed(reads, epoch)

    def _noted(self, read: _Read) -> _Read:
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

    def _transformed(self, reads: Iterator[_Read], epoch: int) -> Iterator[Any]:
        threads = self._native.threads()
        ahead: deque[Future[Any]] = deque()
        pool = TransformThreads(threads)
        try:
            while True:
                try:
                    read = next(reads, None)
                except Exception:  # The batches before it still come first.
                    yield from _results(ahead, 0)
                    raise
                if read is None:
                    break
                ahead.append(pool.submit(partial(_core.with_threads, 1, self._apply, read, epoch)))
                yield from _results(ahead, threads)
            yield from _results(ahead, 0)
        finally:
            for future in ahead:
                future.cancel()
            pool.close()

    def _apply(self, read: _Read, epoch: int) -> Any:
        items, position, rows, tensors, _ = read

        def run(rows: _core.Rows | None, tensors: dict[str, Any]) -> Any:
            assert self._transform is not None
            random = np.random.default_rng([self._seed, epoch, position])
            return self._transform(self._convert(self._dataset, rows, tensors), random)

        try:
            return run(rows, tensors)
        except Exception as error:
            places: list[int] = []
            for i, item in enumerate(np.frombuffer(items, np.int64).tolist()):
                try:
                    run(rows and rows.row(i), {k: v[i : i + 1] for k, v in tensors.items()})
                except Exception as own:
                    if type(own) is type(error) and len(places) < 4:
                        places.append(item)
            if not places and items:
                error.add_note("The transform fails on no row alone. The batch's first is:")
                places = np.frombuffer(items, np.int64)[:1].tolist()
            for item in places:
                error.add_note("In " + os.fsdecode(self._native.place_of(item)))
            raise

    def _convert(self, dataset: Dataset, rows: _core.Rows | None, tensors: dict[str, Any]) -> Any:
        format = dataset._format
        batch: Any = {} if rows is None else dataset._formatted(rows, False)
        names = batch.column_names if isinstance(batch, pa.Table) else batch
        if clash := next((name for name in tensors if name in names), None):
            raise UsageError(f"the loader adds {clash!r}, so open the dataset without that column")
        if format != "arrow":
            return batch | _formats.tensors_as(tensors, format)
        own = {} if rows is None else dict(zip(batch.schema, batch.columns, strict=True))
        for name, values in tensors.items():
            array = _formats.as_lists(values)
            own[pa.field(name, array.type)] = array
        return (
            pa.Table.from_arrays(list(own.values()), schema=pa.schema(list(own)))
            if tensors
            else batch
        )


def _size(size: int | str | None) -> int | None:
    if isinstance(size, bool):
        raise UsageError(f"a size is a number of bytes or a text such as '512MB', not {size}")
    return _core.parse_size(size) if isinstance(size, str) else size


def _results(ahead: deque[Future[Any]], left: int) -> Iterator[Any]:
    while len(ahead) > left:
        yield ahead.popleft().result()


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
