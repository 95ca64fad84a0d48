"""One rank of a loader whose epochs have three steps."""

import shardsmith as ss
from loaders import numbers

STEPS = 3


def make(size=22, batch_size=4, **options):
    return ss.Loader(numbers(size), batch_size, **{"rank": 1, "world_size": 2} | options)


def rows(batches):
    return [batch["n"].tolist() for batch in batches]


def unbroken(count):
    """The rows of that many epochs, with no stop between them."""
    loader = make()
    return [rows(loader) for _ in range(count)]
