"""A loader as a torch DataLoader. Only `Loader.to_torch` imports this, since it imports torch.

Frameworks take a DataLoader apart and build another from its pieces, so the pieces hold all state:

- Lightning adds a sampler unless there is a DistributedSampler, and tells that one the epoch. When
  it makes a copy it is of the same class, with DataLoader's arguments, and iterates as ours does.
- accelerate, and so transformers' Trainer, puts the sampler and the dataset in a DataLoader of its
  own. It deals the sampler's batches out to the processes in turn, and drops some to resume. So the
  sampler counts through the places of all ranks' rows, and dealing leaves each rank its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn

from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from ._accelerate import PreparedPass, Ticket
from ._errors import UsageError
from ._loader import Loader
from ._torch_passes import Passes


class TorchLoader(DataLoader):  # type: ignore[misc]
    """What `Loader.to_torch` returns. It shares its place with the loader."""

    @property
    def _loader(self) -> Loader:
        loader: Loader = self.dataset.passes.loader
        return loader

    def __len__(self) -> int:
        return len(self._loader)

    def __repr__(self) -> str:
        return f"<torch DataLoader of {self._loader!r}>"

    def __iter__(self) -> Iterator[Any]:
        one_pass = _OnePass(self.dataset.passes, self.batch_sampler.sampler)
        pinning: Iterable[Any] = DataLoader(
            one_pass, batch_size=None, collate_fn=_as_it_is, pin_memory=self.pin_memory
        )
        return iter(pinning)

    def __getitem__(self, row: Any) -> NoReturn:
        raise UsageError(
            "to_torch() gives a DataLoader, which cannot be the dataset of another. For "
            "transformers, use ss.compat.Trainer in place of Trainer."
        )

    @property
    def epoch(self) -> int:
        return self._loader.epoch

    @property
    def step(self) -> int:
        """How many batches of this epoch have been handed out."""
        return self._loader.step

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch. In that of a state just loaded, keep the place."""
        self._loader.set_epoch(epoch)
        self.dataset.passes.announced = None

    def seek(self, step: int, epoch: int = 0) -> None:
        """The next pass starts at this step; see `Loader.seek`."""
        self._loader.seek(step, epoch)
        self.dataset.passes.announced = None

    def rows_of(self, step: int, epoch: int = 0) -> list[Any]:
        """The same as the loader's."""
        return self._loader.rows_of(step, epoch)

    def state_dict(self) -> dict[str, Any]:
        """The same as the loader's."""
        return self._loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass gives the rest of the state's epoch."""
        self._loader.load_state_dict(state)
        self.dataset.passes.announced = None


def to_torch(loader: Loader, pin_memory: bool) -> TorchLoader:
    rows = _Rows(Passes(loader))
    return TorchLoader(
        rows,
        batch_size=loader._options["batch_size"],
        sampler=_Places(rows),
        collate_fn=_as_it_is,
        pin_memory=pin_memory,
    )


def _as_it_is(batch: Any) -> Any:
    return batch


class _OnePass(IterableDataset):  # type: ignore[misc]
    def __init__(self, passes: Passes, sampler: object) -> None:
        self._passes, self._sampler = passes, sampler

    def __iter__(self) -> Iterator[Any]:
        """It begins at the first batch, since Lightning names the epoch after it calls `iter`."""
        loader = self._passes.loader
        if loader._options["shuffle"] and not isinstance(self._sampler, _Places):
            raise UsageError(
                "another sampler cannot change a loader's order. For Lightning's overfit_batches, "
                "make the loader with shuffle=False."
            )
        self._passes.begin(prepared=False)
        yield from loader._counted(self._passes.batches(loader.epoch, loader.step))


class _Rows:
    """The dataset. It gives a whole batch for the tickets of that batch's rows."""

    def __init__(self, passes: Passes) -> None:
        self.passes = passes

    def __len__(self) -> int:
        """accelerate cuts the padding off an epoch's gathered results by this."""
        if self.size is None:
            raise TypeError("each bucket has its own last batch, so there is no one length")
        return self.size

    @cached_property
    def size(self) -> int | None:
        """The rows or windows of an epoch, over all ranks and without padding."""
        loader = self.passes.loader
        options = loader._options
        if options["remainder"] == "drop":
            return int(len(loader) * options["batch_size"] * loader.world_size)
        return None if options["buckets"] else loader._native.size()

    def set_epoch(self, epoch: int) -> None:
        self.passes.announce(epoch)

    def state_dict(self) -> dict[str, Any]:
        """For accelerate's use_stateful_dataloader, which counts and skips the steps itself."""
        loader = self.passes.loader
        return loader._state_at(loader.epoch, 0)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.passes.loader.load_state_dict(state)

    def __getitems__(self, tickets: Sequence[Ticket]) -> Any:
        if not isinstance(tickets[0], tuple):
            return self[tickets[0]]
        one_pass, place = tickets[0]
        return one_pass.batch(place, len(tickets))

    def __getitem__(self, row: Any) -> NoReturn:
        raise UsageError("a loader has batches and no single rows; index the dataset from ss.open")


class _Places(DistributedSampler):  # type: ignore[misc]
    """The sampler. It is a DistributedSampler in name, so that Lightning adds none."""

    def __init__(self, rows: _Rows) -> None:
        self.dataset = rows
        self.rank, self.num_replicas = rows.passes.loader.rank, rows.passes.loader.world_size

    def __len__(self) -> int:
        loader = self.dataset.passes.loader
        return int(len(loader) * loader._options["batch_size"] * loader.world_size)

    def __iter__(self) -> Iterator[Ticket]:
        yield from PreparedPass(self.dataset, self.dataset.passes, self.dataset.size).tickets()

    def set_epoch(self, epoch: int) -> None:
        self.dataset.set_epoch(epoch)
