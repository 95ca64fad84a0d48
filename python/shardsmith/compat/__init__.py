"""Drop-in replacements for the entry points of other programs."""

from typing import Any

from ._csv2arrow import make_arrow
from ._plaid import build_sample_dict, infer_dtype, preprocess, preprocess_splits, process_shard
from ._sage import SCHEMA_COLUMNS, ShardConfig, assign_split, build_manifest, write_shards

__all__ = [
    "SCHEMA_COLUMNS",
    "ShardConfig",
    "assign_split",
    "build_manifest",
    "build_sample_dict",
    "infer_dtype",
    "make_arrow",
    "preprocess",
    "preprocess_splits",
    "process_shard",
    "write_shards",
]


def __getattr__(name: str) -> Any:
    if name != "Trainer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._trainer import Trainer

    return Trainer
