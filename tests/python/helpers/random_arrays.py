"""Seeded random arrays, layouts and keys."""

import blosc2
import numpy as np

NUMBERS = ["u1", "i1", "<i2", ">u2", "<i4", "<f4", ">f4", "<i8", ">i8", "<f8", "<f2", "<c8", ">c16"]
RECORDS = [
    np.dtype([("a", "<i2"), ("it's", ">f4", (2,)), ("é", "S3")]),
    np.dtype([("a", "u1"), ("b", [("x", "<f8"), ("y", "?")])], align=True),
]
HDF5_DTYPES = [*map(np.dtype, [*NUMBERS, "?", "S5", "V3", "S300"]), *RECORDS]
DTYPES = [*HDF5_DTYPES, *map(np.dtype, ["<U3", "<M8[ns]", ">m8[s]"])]


def choose(rng, choices):
    return choices[rng.integers(len(choices))]


def random_array(rng, dtypes=DTYPES, least_rank=0, least_extent=0):
    """Its byte planes are a mixture of noise, runs and bytes that compress."""
    dtype = choose(rng, dtypes)
    rank = int(rng.integers(least_rank, 5))
    longest = [1, 5000, 90, 24, 11][rank] // (1 + dtype.itemsize // 50) + 2
    shape = tuple(
        int(rng.integers(least_extent if rng.random() < 0.1 else 1, longest)) for _ in range(rank)
    )
    count = int(np.prod(shape))
    planes = np.empty((count, dtype.itemsize), np.uint8)
    for plane in planes.T:
        kinds = [
            rng.integers(0, 256, count),
            0,
            77,
            np.arange(count) // 50,
            rng.integers(0, 3, count),
        ]
        plane[:] = choose(rng, kinds)
    planes[: int(count * rng.random() * rng.integers(2))] = 0
    if dtype.kind == "U":
        planes &= np.tile(np.uint8([127, 0, 0, 0]), dtype.itemsize // 4)
    return (planes & 1 if dtype.kind == "b" else planes).view(dtype).reshape(shape)


def random_cell(rng, limits, over=0):
    """Extents within the limits, or up to `over` beyond them."""
    return tuple(
        int(rng.integers(max(limit, 1) // 4, max(limit, 1) + over)) + 1 for limit in limits
    )


def random_layout(rng, shape):
    chunks = random_cell(rng, shape, over=2)
    layout = {
        "chunks": chunks,
        "blocks": random_cell(rng, chunks),
        "patch": random_cell(rng, shape),
        "codec": choose(rng, ["lz4", "lz4hc", "zstd", "zlib", "blosclz", blosc2.Codec.LZ4]),
        "level": choose(rng, [0, 1, 5, 8]),
        "filters": choose(
            rng, [[], "shuffle", [blosc2.Filter.BITSHUFFLE], ["shuffle", "bytedelta"]]
        ),
    }
    return {name: value for name, value in layout.items() if rng.random() < 0.6}


def random_key(rng, shape):
    def bound(size):
        return choose(rng, [None, None, int(rng.integers(-size - 2, size + 3))])

    picked = rng.integers(2 * len(shape) + 1)
    key = []
    for axis, size in enumerate(shape):
        if axis == picked and size:
            lists = [rng.integers(-size, size, extents) for extents in [7, (2, 3), 0, ()]]
            key.append(choose(rng, [*lists, lists[0].tolist(), rng.random(size) < 0.5]))
        elif size and rng.random() < 0.3:
            key.append(int(rng.integers(-size, size)))
        else:
            key.append(slice(bound(size), bound(size), choose(rng, [None, None, 1, 2, -1, -3, 17])))
    first, end = sorted(rng.integers(len(key) + 1, size=2))
    if rng.random() < 0.4:
        key[first:end] = [...]
    elif rng.random() < 0.2:
        del key[first:]
    if rng.random() < 0.3:
        key.insert(rng.integers(len(key) + 1), None)
    return tuple(key)


def field_bytes(values):
    """Without the gaps between fields, which NumPy does not copy."""
    if values.dtype.names is None:
        return values.tobytes()
    return [field_bytes(values[name]) for name in values.dtype.names]


def assert_same(got, expected, note=None):
    assert (type(got), got.shape, got.dtype) == (type(expected), expected.shape, expected.dtype), (
        note
    )
    assert field_bytes(np.asarray(got)) == field_bytes(np.asarray(expected)), note


def assert_reads_as(array, values, rng, keys=8):
    assert (array.shape, array.dtype) == (values.shape, values.dtype)
    for key in [..., *(random_key(rng, values.shape) for _ in range(keys))]:
        assert_same(array[key], values[key], key)
