"""A pass of the DataLoader that accelerate's `prepare` builds from the pieces in _torch.py."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Generator, Iterator
from itertools import repeat
from typing import Any

from ._errors import UsageError
from ._loader import _End
from ._torch_passes import Passes

# A pass, and a row's place among those of all ranks in its epoch, as if every batch were full.
Ticket = tuple["PreparedPass", int]


class PreparedPass:
    """Reading starts at the first batch that is asked for, so those skipped before it cost nothing.

    accelerate fetches one batch ahead of the loop, so a batch counts as handed out once the next
    has been fetched, or the tickets have run out.
    """

    def __init__(self, dataset: object, passes: Passes, size: int | None) -> None:
        if not _accelerate_is_reading(dataset):
            raise UsageError(
                "only accelerate can make another DataLoader from to_torch()'s. Pass it through "
                "accelerator.prepare before skip_first_batches, and in transformers' Trainer."
            )
        passes.begin(prepared=True)
        loader = self._loader = passes.loader
        self._passes = passes
        self._own, self._first = loader._passes, loader.step
        self._batch_size: int = loader._options["batch_size"]
        self._global_batch = self._batch_size * loader.world_size
        self._batches: Generator[Any, None, None] | None = None
        self._next = 0
        if self._cannot_be_gathered(size):
            warnings.warn(
                "the last batch is not full on every rank, so accelerate cannot gather its results "
                "correctly. To evaluate, make the loader with remainder='pad'.",
                stacklevel=1,
            )

    def _cannot_be_gathered(self, size: int | None) -> bool:
        """Tensors of unequal sizes stop a gather. Trainer also weighs losses as of full batches."""
        options, ranks = self._loader._options, self._loader.world_size
        if ranks == 1 or options["remainder"] != "short":
            return False
        return size is None or size % (ranks if options["shuffle"] else self._global_batch) != 0

    def tickets(self) -> Iterator[Ticket]:
        loader, steps = self._loader, len(self._loader)
        places = range(self._first * self._global_batch, steps * self._global_batch)
        try:
            yield from zip(repeat(self), places)
            if self._own == loader._passes:
                loader._step, loader._end = steps, _End.OVER
        finally:
            if self._batches is not None:
                self._batches.close()

    def batch(self, place: int, rows: int) -> Any:
        loader = self._loader
        if self._own != loader._passes:
            raise UsageError("the loader was moved, or iterated anew, during this pass")
        step, offset = divmod(place, self._global_batch)
        in_turn = self._batches is None or step == self._next
        if not in_turn or rows != self._batch_size or offset != loader.rank * self._batch_size:
            raise UsageError(
                f"the loader is rank {loader.rank} of {loader.world_size}, and accelerate deals "
                "out batches otherwise. Give it accelerate's data-parallel rank and world_size, "
                "and leave split_batches and dispatch_batches off."
            )
        if self._batches is None:
            if 0 < self._first < step:
                raise UsageError(
                    f"a state has already skipped {self._first} batches, so skipping more would "
                    "lose rows. Resume with either load_state_dict or skip_first_batches."
                )
            self._batches = self._passes.batches(loader.epoch, step)
        batch = next(self._batches)
        loader._step, self._next = step, step + 1
        return batch


def _accelerate_is_reading(dataset: object) -> bool:
    state = sys.modules.get("accelerate.state")
    active = None if state is None else state.GradientState().active_dataloader
    return active is not None and active.dataset is dataset
