"""The entry points of the programs that shardsmith replaces."""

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
