"""HunyuanDiT's `csv2arrow.py`."""

import os

from .. import _core
from .._pack import PackSummary, summarize


def make_arrow(
    csv_root: str | os.PathLike[str],
    dataset_root: str | os.PathLike[str],
    start_id: int = 0,
    end_id: int = -1,
) -> PackSummary:
    """HunyuanDiT's `csv2arrow.make_arrow`: pack the CSV's rows from `start_id` up to `end_id`.

    Shards of 5,000 rows go directly into `dataset_root`. Rows that it holds already are left
    alone, so ranges may overlap, come in any order, and start anywhere.
    """
    native = _core.make_arrow(os.fsencode(csv_root), os.fsencode(dataset_root), start_id, end_id)
    return summarize(native, stacklevel=2)
