"""Zarr arrays, against zarr-python and TensorStore."""

import gzip
import json
import os
import pickle
import shutil
import struct
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import shardsmith as ss
import zarr
from random_arrays import assert_reads_as, assert_same, choose, random_array, random_cell
from support import write
from zarr_stores import (
    CORE_DTYPES,
    CUBE,
    OTHER_DTYPES,
    edit,
    named,
    random_compressor_2,
    random_filters_2,
    random_store_3,
    save,
    sharded,
    with_tensorstore,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning"
)
BYTES = named("bytes", endian="little")


@pytest.mark.parametrize("seed", range(60))
def test_version_2_reads_as_zarr_python_wrote_it(seed):
    rng = np.random.default_rng(seed)
    swapped = [dtype.newbyteorder() for dtype in CORE_DTYPES]
    values = random_array(rng, CORE_DTYPES + swapped + OTHER_DTYPES)
    save(
        "a.zarr",
        values,
        zarr_format=2,
        chunks=random_cell(rng, values.shape, over=2),
        order=choose(rng, "CF"),
        compressors=random_compressor_2(rng),
        filters=random_filters_2(rng, values.dtype) if values.ndim else None,
        chunk_key_encoding={"name": "v2", "separator": choose(rng, "./")},
        config={"write_empty_chunks": True},
    )
    assert_reads_as(ss.open_array("a.zarr"), values, rng)


@pytest.mark.parametrize("seed", range(120))
def test_version_3_reads_as_tensorstore_reads_it(seed):
    rng = np.random.default_rng(seed)
    expected = random_store_3(rng, "a.zarr", random_array(rng, CORE_DTYPES, least_extent=1))
    assert_reads_as(ss.open_array("a.zarr"), expected, rng)


@pytest.mark.parametrize("dtype", OTHER_DTYPES, ids=str)
def test_zarr_pythons_own_types_of_version_3_are_read(dtype):
    rng = np.random.default_rng(0)
    values = random_array(rng, [dtype], least_rank=1, least_extent=1)
    save("a.zarr", values)
    assert_reads_as(ss.open_array("a.zarr"), values, rng)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "compressor",
    [numcodecs.Zstd(), numcodecs.Blosc(), numcodecs.Blosc("zstd", 1), numcodecs.Blosc(shuffle=2)],
    ids=str,
)
def test_large_chunks_are_read_in_part_wherever_their_blocks_end(compressor, order):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(41, 103, 110)).round(1).astype("f4")
    save("a.zarr", values, zarr_format=2, chunks=(37, 101, 97), compressors=compressor, order=order)
    assert_reads_as(ss.open_array("a.zarr"), values, rng, keys=40)


def test_zstd_frames_without_their_size_are_read():
    values = np.arange(300_000, dtype="i4")
    metadata = {"shape": [300_000], "chunks": [200_000], "dtype": "<i4"}
    store = with_tensorstore("a.zarr", "zarr", compressor={"id": "zstd"}, **metadata)
    store.write(values).result()
    assert_reads_as(ss.open_array("a.zarr"), values, np.random.default_rng(0), keys=20)


@pytest.mark.parametrize(
    ("dtype", "filters"),
    [
        ("<i4", [numcodecs.Delta("<i4")]),
        (">i8", [numcodecs.Delta(">i8", "<i2")]),
        ("<f4", [numcodecs.Delta("<f4")]),
        ("<f8", [numcodecs.Delta("<f8", "<f4"), numcodecs.Shuffle(4)]),
        ("<f4", [numcodecs.BitRound(4)]),
        ("<f8", [numcodecs.Quantize(1, "<f8", "<f2")]),
        ("<f8", [numcodecs.AsType(">f4", "<f8")]),
        ("<f4", [numcodecs.FixedScaleOffset(0.1, 7, "<f4", "<i2"), numcodecs.Delta("<i2")]),
        ("<f4", [numcodecs.FixedScaleOffset(0.1, 0.3, "<f4")]),
        ("<i4", [numcodecs.FixedScaleOffset(-1000, 0.3, "<i4", "<u2")]),
        ("?", [numcodecs.PackBits()]),
    ],
    ids=str,
)
def test_filters_give_what_numcodecs_gives(dtype, filters):
    values = np.random.default_rng(0).normal(0, 1 if dtype == "?" else 90, (30, 101))
    values = (values > 0 if dtype == "?" else values).astype(dtype)
    theirs = save("a.zarr", values, zarr_format=2, filters=filters)
    assert_same(ss.open_array("a.zarr")[...], theirs[...])


def test_numcodecs_in_version_3_give_what_zarr_python_gives():
    codecs = zarr.codecs.numcodecs
    theirs = save(
        "a.zarr",
        CUBE / 7,
        filters=[codecs.FixedScaleOffset(offset=1, scale=10, dtype="f8", astype="i2")],
        compressors=[codecs.Shuffle(elementsize=2), codecs.LZ4(), codecs.Fletcher32()],
    )
    assert_same(ss.open_array("a.zarr")[...], theirs[...])


def test_a_shard_that_is_compressed_as_a_whole_is_read():
    inner = zarr.codecs.ShardingCodec(chunk_shape=(1, 3, 2))
    save(
        "a.zarr", serializer=inner, compressors=[zarr.codecs.GzipCodec(), zarr.codecs.Crc32cCodec()]
    )
    assert_reads_as(ss.open_array("a.zarr"), CUBE, np.random.default_rng(0))


def test_gzip_of_several_members_is_read_whole():
    save("a.zarr", np.zeros(4, "u1"), chunks=(4,), compressors=zarr.codecs.GzipCodec())
    write("a.zarr/c/0", gzip.compress(b"\1\2") + gzip.compress(b"\3\4"))
    assert ss.open_array("a.zarr")[:].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("version", "dtype", "fill", "item"),
    [
        (2, ">f4", "NaN", np.float32("nan")),
        (2, "<f8", "-Infinity", -np.inf),
        (2, "<f4", float("inf"), np.inf),
        (2, "<f2", "NaN", np.nan),
        (2, "<i2", None, 0),
        (2, "<i2", -9.0, -9),
        (2, "<u8", 2**64 - 1, 2**64 - 1),
        (2, ">c8", [1.5, "-Infinity"], complex(1.5, -np.inf)),
        (2, "|S3", "YWI=", b"ab"),
        (2, "|S3", 0, b""),
        (2, ">U2", "é😀", "é😀"),
        (2, "<M8[s]", None, "NaT"),
        (2, "<m8[s]", 5, 5),
        (2, [["a", "u1", [2]], ["b", ">i2"]], "AQIAAw==", ([1, 2], 3)),
        (3, "float32", "0x7fc00001", np.uint32(0x7FC00001).view("f4")),
        (3, "float16", 0.1, 0.1),
        (3, "int64", -(2**63), -(2**63)),
        (3, "bool", True, True),
        (3, "r16", [1, 255], b"\1\xff"),
        (3, named("numpy.datetime64", unit="D", scale_factor=1), "NaT", "NaT"),
        (3, named("struct", fields=[{"name": "a", "data_type": "int16"}]), {"a": -2}, (-2,)),
    ],
    ids=str,
)
def test_an_absent_chunk_is_the_fill_value(version, dtype, fill, item):
    save("a.zarr", np.zeros(3), zarr_format=version)
    name, key = (".zarray", "dtype") if version == 2 else ("zarr.json", "data_type")
    edit(f"a.zarr/{name}", fill_value=fill, **{key: dtype})
    array = ss.open_array("a.zarr")
    assert_same(array[:], np.array([item] * 3, array.dtype))


@pytest.mark.parametrize("fill", [256, -1, 0.5, "NaN", [1]])
def test_a_fill_value_that_does_not_fit_is_refused(fill):
    save("a.zarr", np.zeros(3, "u1"))
    edit("a.zarr/zarr.json", fill_value=fill)
    with pytest.raises(ss.DataError, match="fill value"):
        ss.open_array("a.zarr")


def test_nested_keys_are_found_though_the_metadata_does_not_state_them():
    save("a.zarr", zarr_format=2, chunk_key_encoding={"name": "v2", "separator": "/"})
    metadata = json.loads(Path("a.zarr/.zarray").read_text())
    del metadata["dimension_separator"]
    write("a.zarr/.zarray", json.dumps(metadata))
    assert_same(ss.open_array("a.zarr")[...], CUBE)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"codecs": [BYTES, named("numcodecs.lzma")]}, "'lzma'"),
        ({"codecs": [BYTES, named("numcodecs.pickle")]}, "'pickle'.*any code"),
        ({"codecs": [named("zstd")]}, "none of its codecs"),
        ({"codecs": [sharded((2, 3, 4), [BYTES])]}, "do not divide"),
        ({"codecs": [named("transpose", order=[0, 0, 1]), BYTES]}, "no order"),
        ({"data_type": "string"}, "varying length"),
        ({"data_type": "bfloat16"}, "'bfloat16'"),
        ({"chunk_grid": named("rectilinear")}, "'rectilinear'"),
        ({"chunk_grid": named("regular", chunk_shape=[0, 1, 1])}, "do not fit"),
        ({"chunk_grid": named("regular", chunk_shape=[1 << 20] * 2 + [1])}, "limit of 2 GiB"),
        ({"chunk_key_encoding": named("hashed")}, "'hashed'"),
        ({"storage_transformers": [named("offset")]}, "'offset'"),
        ({"novel": {}}, "'novel'"),
        ({"zarr_format": 4}, "zarr_format 4"),
        ({"shape": [6, 7, 8.5]}, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_we_lack_is_refused_by_name(changes, message):
    save("a.zarr")
    edit("a.zarr/zarr.json", **changes)
    with pytest.raises(ss.DataError, match=f"a.zarr: .*{message}"):
        ss.open_array("a.zarr")


def test_pickled_objects_are_refused():
    save("a.zarr", zarr_format=2)
    edit("a.zarr/.zarray", dtype="|O", filters=[{"id": "pickle"}])
    with pytest.raises(ss.DataError, match="pickle"):
        ss.open_array("a.zarr")


def test_a_field_that_need_not_be_understood_is_passed_over():
    save("a.zarr")
    edit("a.zarr/zarr.json", novel={"must_understand": False})
    assert_same(ss.open_array("a.zarr")[...], CUBE)


LAYOUTS = {
    "raw": {"compressors": None},
    "zstd": {},
    "blosc": {"compressors": zarr.codecs.BloscCodec()},
    "gzip": {"compressors": zarr.codecs.GzipCodec()},
    "sharded": {"shards": (200_000,)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kept", [0, 3, -1])
def test_a_short_file_is_an_error_even_if_its_start_is_enough(layout, kept):
    save("a.zarr", np.arange(200_000), **LAYOUTS[layout])
    write("a.zarr/c/0", Path("a.zarr/c/0").read_bytes()[:kept])
    with pytest.raises(ss.DataError, match=r"a.zarr: its file c/0"):
        ss.open_array("a.zarr")[0]


def test_checksums_are_checked():
    save("a.zarr", np.arange(200_000), compressors=zarr.codecs.ZstdCodec(checksum=True))
    save("b.zarr", np.arange(200_000), shards=(200_000,))
    for path, place in [("a.zarr", -1), ("b.zarr", -20)]:
        data = bytearray(Path(path, "c/0").read_bytes())
        data[place] ^= 1
        write(f"{path}/c/0", bytes(data))
        with pytest.raises(ss.DataError, match=r"damaged|checksum"):
            ss.open_array(path)[0]


@pytest.mark.parametrize("entry", [(2**64 - 1, 4), (0, 2**64 - 1), (19, 4), (0, 0)])
def test_an_index_that_points_nowhere_is_an_error(entry):
    save("a.zarr", np.arange(1, dtype="i4"))
    edit("a.zarr/zarr.json", codecs=[sharded([1], [BYTES], index=["bytes"])])
    write("a.zarr/c/0", bytes(4) + struct.pack("<QQ", *entry))
    with pytest.raises(ss.DataError, match="c/0"):
        ss.open_array("a.zarr")[0]


@pytest.mark.parametrize("place", ["a.zarr/c/0/0", "a.zarr/c/0/0/0"])
@pytest.mark.parametrize("thing", ["broken link", "loop", "other kind"])
def test_only_a_file_that_is_not_there_is_the_fill_value(place, thing):
    save("a.zarr")
    was_folder = Path(place).is_dir()
    shutil.rmtree(place) if was_folder else os.remove(place)
    assert ss.open_array("a.zarr")[0, 0, 1] == 0
    if thing == "other kind":
        Path(place).touch() if was_folder else Path(place).mkdir()
    else:
        Path(place).symlink_to("0" if thing == "loop" else "unmounted")
    with pytest.raises(ss.StorageError, match="c/0/0"):
        ss.open_array("a.zarr")[0, 0, 1]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
@pytest.mark.parametrize("place", ["a.zarr/c/0", "a.zarr/c/0/0/0"])
def test_a_file_that_may_not_be_read_is_an_error(place):
    save("a.zarr")
    os.chmod(place, 0)
    with pytest.raises(ss.StorageError, match="Permission denied"):
        ss.open_array("a.zarr")[0, 0, 1]
    os.chmod(place, 0o700)


def test_a_store_that_is_gone_or_replaced_is_an_error():
    save("a.zarr")
    array = ss.open_array("a.zarr")
    shutil.rmtree("a.zarr")
    with pytest.raises(ss.NotFoundError, match="removed after it was opened"):
        array[0]
    save("a.zarr", CUBE * 0.0)
    with pytest.raises(ss.StorageError, match="changed after it was opened"):
        array[0]


def test_an_array_survives_pickling_and_another_working_folder():
    save("a.zarr", shards=(6, 6, 8))
    array = ss.open_array("a.zarr/")
    os.chdir("/")
    assert_same(array[...], CUBE)
    assert_same(pickle.loads(pickle.dumps(array))[...], CUBE)
