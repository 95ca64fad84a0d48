"""Where each pass of `Loader.to_torch` begins, and the batches that it gives."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Generator
from contextlib import closing
from typing import Any

from . import _core
from ._batches import Read
from ._errors import UsageError
from ._loader import Loader, _world
from ._torch_values import as_tensors, with_wide_tokens


class Passes:
    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        # The epoch that a framework has named for the next pass.
        self.announced: int | None = None
        # How far the loader is ahead of a framework that counts from 0 in a resumed run.
        self._lead = 0
        self._first_rank: _core.Loader | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_first_rank": None}

    def announce(self, epoch: int) -> None:
        if not 0 <= operator.index(epoch) < 2**63:
            raise UsageError(f"there is no epoch {epoch}")
        self.announced = int(epoch)

    def begin(self, prepared: bool) -> None:
        """Move the loader to where a pass starts. `prepared` is for a pass of accelerate's."""
        loader = self.loader
        if loader._found_ranks and loader.world_size == 1 and _world()[1] > 1:
            raise UsageError(
                "the loader was made before torch.distributed was initialized, so every process "
                "would get the same rows. Make it afterwards (for Lightning, in train_dataloader "
                "or val_dataloader), or give rank and world_size."
            )
        if loader._resumed:
            epoch, step = loader.epoch, loader.step
        else:
            epoch, step = loader._epoch + (loader._step > 0 and not loader._named), 0

        announced, self.announced = self.announced, None
        if announced is not None:
            if loader._resumed or loader._named:
                # Lightning restores its own count, so it is ahead only if it has left the state's
                # epoch. accelerate's count knows nothing of states.
                stays = announced <= epoch or (prepared and loader._resumed)
                self._lead = epoch - announced if stays else 0
            if announced + self._lead != epoch:
                epoch, step = max(0, announced + self._lead), 0
        loader._move(epoch, step)

    def batches(self, epoch: int, step: int) -> Generator[Any, None, None]:
        """A transform gets the loader's own format, and its result is converted."""
        loader = self.loader
        plain = loader._transform is None
        dataset = loader._dataset.with_format("torch") if plain else loader._dataset
        with closing(loader._batches(self._reads(epoch, step), epoch, dataset)) as batches:
            for batch in batches:
                yield with_wide_tokens(batch if plain else as_tensors(batch))

    def _reads(self, epoch: int, first: int) -> Generator[Read, None, None]:
        with closing(self.loader._reads(self.loader._native, epoch, first)) as reads:
            for step, read in enumerate(reads, first):
                yield read if read.items else self._in_place_of_nothing(epoch, step)

    def _in_place_of_nothing(self, epoch: int, step: int) -> Read:
        """Rank 0's batch, which is one row of the step's bucket when another rank's is empty."""
        loader = self.loader
        warnings.warn(
            f"a last batch has fewer rows than there are ranks, so rank {loader.rank} repeats a "
            "row of rank 0 rather than get none. remainder='drop' leaves such batches out, and "
            "remainder='pad' fills them.",
            stacklevel=1,
        )
        if self._first_rank is None:
            self._first_rank = loader._plan(rank=0, prefetch_bytes=1)
        with closing(loader._reads(self._first_rank, epoch, step)) as reads:
            return next(reads)
