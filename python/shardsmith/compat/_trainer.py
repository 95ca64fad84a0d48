"""transformers' Trainer. Only `compat.Trainer` imports this, since it imports transformers."""

from __future__ import annotations

import warnings
from typing import Any

import transformers

from .._loader import Loader
from .._torch import TorchLoader


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """A Trainer whose datasets may be loaders, with or without `to_torch()`."""

    # Training, evaluation and prediction all come here, where Trainer would batch the rows itself.
    def _get_dataloader(
        self, dataset: Any, description: str, batch_size: int, *args: Any, **kwargs: Any
    ) -> Any:
        if isinstance(dataset, Loader):
            dataset = dataset.to_torch()
        if not isinstance(dataset, TorchLoader):
            return super()._get_dataloader(dataset, description, batch_size, *args, **kwargs)
        if dataset.batch_size != batch_size:
            warnings.warn(
                f"{description.lower()} uses the loader's batch_size of {dataset.batch_size}, but "
                f"TrainingArguments has {batch_size}, by which Trainer counts samples and weighs "
                "losses. Give both the same.",
                stacklevel=2,
            )
        return self.accelerator.prepare(dataset)
