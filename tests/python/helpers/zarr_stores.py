"""Zarr stores as zarr-python and TensorStore write them."""

import json
from pathlib import Path

import numcodecs
import numpy as np
import tensorstore
import zarr
from random_arrays import choose, random_cell

CORE_DTYPES = [*map(np.dtype, ["?", "u1", "i2", "u4", "i8", "f2", "f4", "f8", "c8", "c16"])]
OTHER_DTYPES = [*map(np.dtype, ["S5", "<U3", "V3", "<M8[ns]", "<m8[10s]", "u1,<f8"])]
CUBE = np.arange(6 * 7 * 8, dtype="i4").reshape(6, 7, 8)


def save(path, values=CUBE, **options):
    options = {"chunks": tuple(max(n // 2, 1) for n in values.shape), "overwrite": True, **options}
    array = zarr.create_array(path, shape=values.shape, dtype=values.dtype, **options)
    array[...] = values
    return array


def edit(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


def sharded(shape, codecs, location="end", index=("bytes", "crc32c")):
    index = [named("bytes", endian="little") if one == "bytes" else one for one in index]
    return named(
        "sharding_indexed",
        chunk_shape=list(shape),
        codecs=codecs,
        index_codecs=index,
        index_location=location,
    )


def with_tensorstore(path, driver="zarr3", **metadata):
    spec = {"driver": driver, "kvstore": {"driver": "file", "path": str(Path(path).resolve())}}
    spec["context"] = {"file_io_sync": False}
    if not metadata:
        return tensorstore.open(spec).result()
    created = tensorstore.open(spec | {"metadata": metadata}, create=True, delete_existing=True)
    return created.result()


def random_compressor_2(rng):
    blosc = numcodecs.Blosc(
        choose(rng, ["lz4", "lz4hc", "zstd", "zlib", "blosclz"]),
        choose(rng, [0, 1, 5]),
        choose(rng, [0, 1, 1, 2]),
        choose(rng, [0, 128, 1000]),
    )
    others = [numcodecs.Zstd(), numcodecs.Zstd(checksum=True), numcodecs.GZip(), numcodecs.Zlib()]
    return choose(rng, [blosc] * 6 + [*others, numcodecs.LZ4(), numcodecs.BZ2(), None])


def random_filters_2(rng, dtype):
    checksums = [numcodecs.CRC32(), numcodecs.Adler32(location="end"), numcodecs.Fletcher32()]
    shuffle = [numcodecs.Shuffle(dtype.itemsize)] * int(rng.random() < 0.3)
    return shuffle + [choose(rng, [*checksums, numcodecs.CRC32C()])] * int(rng.random() < 0.3)


def random_codecs_3(rng, cell, dtype, depth=0):
    """For chunks of this shape, which may be shards that hold shards."""
    codecs = []
    if len(cell) > 1 and rng.random() < 0.4:
        order = rng.permutation(len(cell)).tolist()
        codecs.append(named("transpose", order=order))
        cell = [cell[axis] for axis in order]
    if cell and depth < 2 and rng.random() < 0.5:
        inner = [n // choose(rng, [d for d in (1, 2, 3) if n % d == 0]) for n in cell]
        index = choose(rng, [["bytes"], ["bytes", "crc32c"], [named("bytes", endian="big")]])
        within = random_codecs_3(rng, inner, dtype, depth + 1)
        return [*codecs, sharded(inner, within, choose(rng, ["start", "end"]), index)]
    codecs.append(named("bytes", endian=choose(rng, ["little", "little", "big"])))
    blosc = named(
        "blosc",
        cname=choose(rng, ["lz4", "zstd", "blosclz"]),
        clevel=5,
        shuffle=choose(rng, ["noshuffle", "shuffle", "shuffle", "bitshuffle"]),
        typesize=choose(rng, [dtype.itemsize, dtype.itemsize, 3]),
        blocksize=choose(rng, [0, 256]),
    )
    choices = [blosc, blosc, named("zstd", level=1), named("gzip", level=1), {"name": "crc32c"}]
    return codecs + [choose(rng, choices) for _ in range(rng.integers(3))]


def random_store_3(rng, path, values):
    """Returns what it holds, since only a part is written."""
    cell = [n * choose(rng, [1, 2]) for n in random_cell(rng, values.shape)]
    keys = named(choose(rng, ["default", "v2"]), separator=choose(rng, "./"))
    store = with_tensorstore(
        path,
        shape=list(values.shape),
        data_type=values.dtype.name,
        chunk_grid=named("regular", chunk_shape=cell),
        chunk_key_encoding=keys,
        codecs=random_codecs_3(rng, cell, values.dtype),
        fill_value={"b": True, "c": [1, "NaN"]}.get(values.dtype.kind, 7),
    )
    part = tuple(slice(int(rng.integers(n // 2 + 1)), None) for n in values.shape)
    store[part].write(values[part]).result()
    return np.asarray(store.read().result())
