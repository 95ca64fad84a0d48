"""The sizes to which images of similar proportions are scaled."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from . import _core
from ._errors import UsageError

Sizes = Iterable[str | Sequence[int]]


def buckets(
    base: int, step: int | None = None, *, ratios: Iterable[str] | None = None, align: int = 1
) -> list[tuple[int, int]]:
    """Return HunyuanDiT's aspect-ratio buckets as `(height, width)`, for `Loader(buckets=)`.

    Args:
        base: The side of the square bucket.
        step: The difference in pixels between neighbouring buckets. Give this or `ratios`.
        ratios: Heights to widths, such as `"3:4"`, with a bucket for each.
        align: With `ratios`, the sides are multiples of this.
    """
    if step is not None and ratios is None:
        return _core.buckets_by_step(base, step)
    if step is None and ratios is not None:
        return _core.buckets_by_ratio(base, list(ratios), align)
    raise UsageError("buckets are made by either a step or ratios")


def as_sizes(sizes: Sizes | None) -> list[tuple[int, int]]:
    texts = [size if isinstance(size, str) else "x".join(map(str, size)) for size in sizes or ()]
    return _core.buckets_of_sizes(texts)
