"""The entry points of the programs that shardsmith replaces."""

from ._csv2arrow import make_arrow
from ._sage import SCHEMA_COLUMNS, ShardConfig, assign_split, build_manifest, write_shards

__all__ = [
    "SCHEMA_COLUMNS",
    "ShardConfig",
    "assign_split",
    "build_manifest",
    "make_arrow",
    "write_shards",
]
