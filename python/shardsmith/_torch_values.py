"""A batch's values as a model takes them."""

from __future__ import annotations

import copy
from collections.abc import MutableMapping
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from ._open import from_arrow


def as_tensors(value: Any) -> Any:
    """What a transform returned, with its NumPy and Arrow values as in the format "torch"."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        array = np.require(value, value.dtype.newbyteorder("="), "W")
        # A flip has negative strides, which a tensor cannot.
        return torch.from_numpy(array.copy() if min(array.strides, default=0) < 0 else array)
    if isinstance(value, pa.Table | pa.RecordBatch):
        return from_arrow(value).with_format("torch")[:]
    if isinstance(value, MutableMapping):
        converted = copy.copy(value)
        converted.update({name: as_tensors(part) for name, part in value.items()})
        return converted
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim):
        return [as_tensors(part) for part in value]
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(as_tensors, value))
    return value


def with_wide_tokens(batch: Any) -> Any:
    """Tokens are stored in the narrowest type, and embeddings and losses take int64."""
    if isinstance(batch, MutableMapping) and ("tokens" in batch or "input_ids" in batch):
        for name in batch.keys() & {"tokens", "input_ids", "labels"}:
            batch[name] = _as_int64(batch[name])
    return batch


def _as_int64(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_int64(part) for part in value]
    if not isinstance(value, torch.Tensor) or value.is_floating_point() or value.is_complex():
        return value
    return value if value.dtype == torch.bool else value.long()
