"""Slicing arrays that python-blosc2, h5py, PyTables and NumPy wrote."""

import io
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import blosc2
import dask.array
import h5py
import hdf5plugin
import numpy as np
import pytest
import shardsmith as ss
import tables
from random_arrays import (
    HDF5_DTYPES,
    assert_reads_as,
    assert_same,
    choose,
    random_array,
    random_cell,
)
from support import exit_code_of_fork, run, write

VALUES = np.random.default_rng(0).integers(0, 10_000, (12, 30, 40))
F = blosc2.Filter


@pytest.mark.parametrize("seed", range(30))
def test_npy_reads_as_numpy_wrote_it(seed):
    rng = np.random.default_rng(seed)
    for _ in range(5):
        values = random_array(rng)
        file = io.BytesIO()
        np.lib.format.write_array(
            file, choose(rng, [values, values.T]), choose(rng, [None, (3, 0)])
        )
        file.seek(0)
        assert_reads_as(ss.open_array(file), np.load(file), rng)


@pytest.mark.parametrize("seed", range(40))
def test_b2nd_reads_as_python_blosc2_wrote_it(seed):
    rng = np.random.default_rng(seed)
    for _ in range(8):
        values = random_array(rng)
        chunks = random_cell(rng, values.shape, over=2)
        filters = choose(
            rng, [[F.SHUFFLE]] * 5 + [[], [F.BITSHUFFLE], [F.SHUFFLE, F.BYTEDELTA], [F.SHUFFLE] * 2]
        )
        cparams = {
            "codec": blosc2.Codec[choose(rng, ["BLOSCLZ", "LZ4", "LZ4HC", "ZLIB", "ZSTD"])],
            "clevel": choose(rng, [0, 1, 3, 5, 5, 7]),
            "splitmode": choose(rng, list(blosc2.SplitMode)),
            "filters": filters,
            "filters_meta": [values.itemsize % 128 * (f == F.BYTEDELTA) for f in filters],
        }
        layout = {"chunks": chunks, "blocks": random_cell(rng, chunks), "cparams": cparams}
        # It makes fields of the gaps in a record.
        values = values.view(blosc2.asarray(values, urlpath="a.b2nd", mode="w", **layout).dtype)
        source = choose(rng, ["a.b2nd", Path("a.b2nd").read_bytes()])
        assert_reads_as(ss.open_array(source), values, rng)


@pytest.mark.parametrize(
    "cparams",
    [
        {"filters": [F.DELTA, F.SHUFFLE], "filters_meta": [0, 0]},
        {"filters": [F.TRUNC_PREC, F.SHUFFLE], "filters_meta": [10, 0]},
        {"filters": [F.SHUFFLE], "filters_meta": [2]},
        {"filters": [F.NDCELL], "filters_meta": [4]},
        {"codec": blosc2.Codec.ZSTD, "use_dict": True},
        {"codec": blosc2.Codec.LZ4, "use_dict": True},
        {"codec": blosc2.Codec.NDLZ, "codec_meta": 4, "splitmode": blosc2.SplitMode.NEVER_SPLIT},
        {"codec": blosc2.Codec.ZFP_PREC, "codec_meta": 12, "filters": [], "filters_meta": []},
    ],
    ids=lambda cparams: str(next(iter(cparams.values()))),
)
def test_rare_filters_and_codecs_read_as_in_python_blosc2(cparams):
    values = np.add.outer(np.arange(200) // 7, np.arange(160) % 9).astype(np.float32) / 3
    values = values.astype("u1") if cparams.get("codec") == blosc2.Codec.NDLZ else values
    stored = blosc2.asarray(values, chunks=(128, 160), blocks=(16, 32), cparams=cparams)
    assert_reads_as(ss.open_array(stored.to_cframe()), stored[:], np.random.default_rng(0))


@pytest.mark.parametrize("dtype", ["<f4", "<f8"])
def test_chunks_that_are_not_stored_give_their_one_value(dtype):
    layout = {"shape": (9, 7), "dtype": dtype, "chunks": (4, 4), "blocks": (2, 3)}
    for stored in (
        blosc2.zeros(**layout),
        blosc2.nans(**layout),
        blosc2.full(fill_value=2.5, **layout),
    ):
        stored[5, 1] = 1
        assert_reads_as(ss.open_array(stored.to_cframe()), stored[:], np.random.default_rng(0))


HDF5_FILTERS = [
    {},
    {"compression": "gzip", "shuffle": True},
    {"compression": "gzip", "fletcher32": True},
    {"compression": "lzf", "shuffle": True, "fletcher32": True},
    {"shuffle": True, **hdf5plugin.Zstd()},
    hdf5plugin.LZ4(nbytes=1000),
    *(
        hdf5plugin.Blosc(name, 5, shuffle)
        for name, shuffle in [("lz4", 1), ("blosclz", 1), ("zstd", 2)]
    ),
    *(hdf5plugin.Blosc2(name) for name in ["lz4", "blosclz", "zstd"]),
    {"fletcher32": True, **hdf5plugin.Blosc2("zlib", 5, hdf5plugin.Blosc2.BITSHUFFLE)},
]


@pytest.mark.parametrize("filters", range(len(HDF5_FILTERS)))
@pytest.mark.parametrize("version", ["earliest", "v108", "v110", "latest"])
def test_hdf5_chunks_read_as_h5py_wrote_them_or_as_the_fill_value(filters, version):
    rng = np.random.default_rng([filters, len(version), ord(version[-1])])
    for _ in range(5):
        values = random_array(rng, HDF5_DTYPES, least_rank=1, least_extent=1)
        fill = values.flat[-1] if values.dtype.kind in "iu" else None
        options = {
            "chunks": random_cell(rng, values.shape),
            "maxshape": [choose(rng, [None, size, size]) for size in values.shape],
            "fillvalue": fill,
            **HDF5_FILTERS[filters],
        }
        user_block = choose(rng, [0, 512])
        with h5py.File("a.h5", "w", libver=(version, "latest"), userblock_size=user_block) as file:
            dataset = file.create_dataset("g/d", values.shape, values.dtype, **options)
            written = slice(choose(rng, [0, len(values) // 2]), None)
            dataset[written] = values[written]
        expected = values.copy()
        expected[: written.start] = np.zeros((), values.dtype) if fill is None else fill
        source = choose(rng, ["a.h5", Path("a.h5").read_bytes()])
        assert_reads_as(ss.open_array(source, choose(rng, [None, "g/d", "/g/d"])), expected, rng, 4)


def test_hdf5_of_other_layouts_and_types_reads_as_in_h5py():
    rng = np.random.default_rng(0)
    narrow = h5py.h5t.STD_I32LE.copy()
    narrow.set_precision(17)
    with h5py.File("other.h5", "w") as file:
        file.create_dataset("far", data=VALUES, chunks=(5, 5, 5), compression="gzip")
    with h5py.File("a.h5", "w", userblock_size=1024) as file:
        file["contiguous"], file["scalar"], file["empty"] = VALUES, 2.5, np.zeros((0, 3))
        file.create_dataset("unwritten", (3, 4), "f4", fillvalue=7)
        file.create_dataset("deep tree", data=VALUES, chunks=(1, 1, 2))
        file.create_dataset("scaleoffset", data=VALUES, scaleoffset=0, chunks=(5, 7, 9))
        file.create_dataset("szip", data=VALUES, compression="szip")
        file.create_dataset("external", data=VALUES, external=[("raw.bin", 0, VALUES.nbytes)])
        arrays = file.create_dataset("arrays", (6, 5), "(2,3)<i2", chunks=(2, 2), shuffle=True)
        arrays[:3] = VALUES[:3, :5, :6].reshape(3, 5, 2, 3).astype("<i2")
        file.create_dataset("enum", data=VALUES % 2, dtype=h5py.enum_dtype({"a": 0, "b": 1}, "i2"))
        narrow.commit(file.id, b"narrow type")
        file.create_dataset("narrow", data=VALUES - 5000, dtype=file["narrow type"])
        file["link"] = h5py.ExternalLink("other.h5", "far")
        layout = h5py.VirtualLayout(VALUES.shape, VALUES.dtype)
        layout[:6] = h5py.VirtualSource("other.h5", "far", VALUES.shape)[6:]
        file.create_virtual_dataset("virtual", layout, fillvalue=-1)
    with h5py.File("a.h5") as file:
        for name in set(file) - {"narrow type"}:
            assert_reads_as(ss.open_array("a.h5", name), file[name][...], rng)


@pytest.mark.parametrize("library", ["blosc2:lz4", "blosc2:zstd", "blosc:lz4", "zlib"])
def test_hdf5_reads_as_pytables_wrote_it(library):
    for values in (VALUES, VALUES.ravel()):
        with tables.open_file("a.h5", "w") as file:
            file.create_carray("/", "a", obj=values, filters=tables.Filters(5, library))
        assert_reads_as(ss.open_array("a.h5"), values, np.random.default_rng(0))


def test_hdf5_that_cannot_be_read_says_what_it_needs():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("bzip2", data=VALUES, **hdf5plugin.BZip2())
        file["strings"] = ["a", "bc"]
        file.create_dataset("checked", data=VALUES, fletcher32=True, chunks=VALUES.shape)
    for name, cause in [("bzip2", "filter bzip2"), ("strings", "variable-length strings")]:
        with pytest.raises(ss.DataError, match=f"a.h5.*{cause}"):
            ss.open_array("a.h5", name)
    for name in (None, "nothing"):
        with pytest.raises(ss.UsageError, match="'/bzip2', '/checked', '/strings'"):
            ss.open_array("a.h5", name)
    contents = bytearray(Path("a.h5").read_bytes())
    contents[contents.index(VALUES[3, 4].tobytes())] ^= 1
    with pytest.raises(ss.DataError, match="Fletcher-32"):
        ss.open_array(contents, "checked")[0]


def test_every_public_file_reads_right_or_is_refused_by_name(public_data):
    refused = {}
    rng = np.random.default_rng(0)
    for path in sorted((public_data / "arrays/b2nd").iterdir()):
        try:
            array = ss.open_array(path)
        except ss.DataError as error:
            refused[path.name] = str(error)
            continue
        # The library needs to be told where the type is missing or wrong.
        frame = path.read_bytes()
        dtype, theirs = array.dtype, blosc2.schunk_from_cframe(frame, True)
        layout = {"chunks": array.chunks, "blocks": array.info()["blocks"]}
        expected = blosc2.empty(array.shape, dtype, **layout)
        assert dtype.itemsize == theirs.typesize
        for number in range(theirs.nchunks):
            expected.schunk.update_data(number, theirs.decompress_chunk(number), True)
        assert_reads_as(array, expected[...], rng)
    for path in sorted((public_data / "arrays").glob("[hn]*/*")):
        with h5py.File(path) as file:
            names = []
            file.visit(names.append)
            for name in (name for name in names if isinstance(file[name], h5py.Dataset)):
                if "not a netCDF variable" in str(file[name].attrs.get("NAME")):
                    continue
                try:
                    assert_reads_as(ss.open_array(path, name), file[name][...], rng, 3)
                except ss.DataError as error:
                    refused[f"{path.name}:{name}"] = str(error)
    assert "lazy expression" in refused.pop("py2026_lazyexpr_expr.b2nd")
    needs = ("filter bitshuffle", "variable-length")
    assert {name: why for name, why in refused.items() if not any(n in why for n in needs)} == {}


@pytest.fixture(params=["b2nd", "h5", "latest.h5", "npy"])
def path(request):
    path = f"a.{request.param}"
    if request.param == "b2nd":
        blosc2.asarray(VALUES, urlpath=path, chunks=(5, 20, 20), blocks=(2, 8, 20))
    elif request.param == "npy":
        np.save(path, VALUES)
    else:
        with h5py.File(path, "w", libver="latest" if "latest" in path else "earliest") as file:
            file.create_dataset("d", data=VALUES, chunks=(5, 20, 20), **hdf5plugin.Blosc2("lz4"))
    return path


def test_handles_serve_threads_forks_pickles_and_dask(path):
    array = ss.open_array(path)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(array.__getitem__, range(12))), VALUES)
    assert exit_code_of_fork(np.save, "child", array) == 0
    assert_same(np.load("child.npy"), VALUES)
    for handle in (array, ss.open_array(Path(path).read_bytes())):
        assert_same(np.asarray(pickle.loads(pickle.dumps(handle))), VALUES)
    assert dask.array.from_array(array)[2:, ::3].sum().compute() == VALUES[2:, ::3].sum()


def test_damaged_files_give_an_error_or_values(path):
    contents = Path(path).read_bytes()
    rng = np.random.default_rng(0)
    for length in rng.integers(len(contents), size=30):
        with pytest.raises(ss.DataError):
            ss.open_array(contents[:length])[...]
    # Damage to HDF5's own structures has its own tests.
    first = contents.index(b"b2frame") if "h5" in path else 0
    for _ in range(300):
        flipped = bytearray(contents)
        flipped[first + int(rng.integers(choose(rng, [300, 3000])))] = int(rng.integers(256))
        with suppress(ss.DataError):
            array = ss.open_array(flipped)
            assert array[..., :3].shape[:-1] == array.shape[:-1]


def test_out_is_filled_in_any_order_and_checked():
    array = ss.open_array(blosc2.asarray(VALUES).to_cframe())
    for out in (np.zeros((12, 40), int), np.zeros((40, 24), int).T[::2]):
        assert array.read(np.s_[:, 3], out=out) is out
        assert np.array_equal(out, VALUES[:, 3])
    for out in (np.zeros((12, 40)), np.zeros((40, 12), int), np.broadcast_to(0, (12, 40)), []):
        with pytest.raises(ss.UsageError, match="out"):
            array.read(np.s_[:, 3], out=out)


@pytest.mark.parametrize(
    "key",
    [
        12,
        -13,
        2**70,
        (0, 0, 0, 0),
        (..., ...),
        1.5,
        "a",
        True,
        [0, 12],
        [True],
        ([0], [0]),
        np.uint64([2**63]),
    ],
    ids=repr,
)
def test_a_wrong_key_is_an_index_error(key):
    with pytest.raises(IndexError):
        ss.open_array(blosc2.asarray(VALUES).to_cframe())[key]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "not a Blosc2"),
        (b"CDF\x01" + bytes(30), "classic NetCDF"),
        (b"PK\x03\x04", "npz"),
        (blosc2.SChunk(data=bytes(100), chunksize=100).to_cframe(), "no shape"),
    ],
)
def test_other_files_are_named(contents, cause):
    with pytest.raises(ss.DataError, match=f"other.*{cause}"):
        ss.open_array(write("other", contents))


def test_objects_are_never_unpickled():
    np.save("a.npy", np.array([{}, None]))
    with pytest.raises(ss.DataError, match="Python objects"):
        ss.open_array("a.npy")


@pytest.mark.parametrize(
    "key", ["5,:,::2", "-1, ..., 3", "[3,1],None,-2:", "-3:,0", "1,2,3", "0:0"]
)
def test_the_command_prints_or_saves_a_slice(path, key):
    expected = eval(f"VALUES[{key}]")
    assert json.loads(run("slice", path, key).stdout) == expected.tolist()
    run("slice", path, key, "-o", "out.npy")
    assert_same(np.load("out.npy")[()], expected)


def test_the_command_prints_and_saves_records_and_refuses_wrong_keys():
    dtype = np.dtype([("n", ">i2"), ("x", "<f2", 2), ("é", "U2"), ("z", "c8")], align=True)
    np.save("a.npy", np.array([(-2, (0.5, np.inf), "añ", 1j)], dtype))
    assert json.loads(run("slice", "a.npy", "0").stdout) == {
        "n": -2,
        "x": [0.5, np.inf],
        "é": "añ",
        "z": [0, 1],
    }
    run("slice", "a.npy", ":", "-o", "b.npy")
    assert_same(np.load("b.npy"), np.load("a.npy"))
    assert "not an index" in run("slice", "a.npy", "1;2", status=2).stderr
    assert "out of bounds" in run("slice", "a.npy", "1", status=1).stderr


def test_info_shows_the_ratio_and_flags_scaling():
    with h5py.File("a.nc", "w") as file:
        file.create_dataset("t", data=VALUES, compression="gzip").attrs["scale_factor"] = (
            np.float32([0.5])
        )
        file["names"], file["x"] = ["a"], [1, 2]
        ratio = VALUES.nbytes / file["t"].id.get_storage_size()
    shown = run("info", "a.nc")
    assert f"compression ratio {ratio:.2f}\n  It has NetCDF scaling" in shown.stdout
    assert ("a.nc:/x" in shown.stdout, "/names" in shown.stderr) == (True, True)
    described = json.loads(run("info", "a.nc", "--name", "t", "--json").stdout)
    assert (described["shape"], described["scaled"]) == ([12, 30, 40], True)
    assert described["attrs"] == {"scale_factor": [0.5]}
    assert_same(ss.open_array("a.nc", "t")[...], VALUES)


@pytest.mark.parametrize("codec", [blosc2.Codec.LZ4, blosc2.Codec.ZSTD, blosc2.Codec.ZLIB])
@pytest.mark.parametrize("dtype", ["<i8", ">f4", "u1"])
def test_a_few_large_padded_blocks_read_right_on_any_number_of_threads(codec, dtype):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 10_000, (100, 60, 50)).astype(dtype)
    values[:50, :32, :32] = 3
    layout = {"chunks": (100, 50, 50), "blocks": (100, 32, 32), "cparams": {"codec": codec}}
    values[:, 50:] = 0
    array = ss.open_array(blosc2.asarray(values, **layout).to_cframe())
    try:
        for threads in (1, 3):
            ss.set_threads(threads)
            assert_reads_as(array, values, rng, 30)
            assert_same(array[:, :50], values[:, :50])
    finally:
        ss.set_threads(0)


def test_a_freed_result_lends_its_memory_to_the_next_but_a_live_one_never_does():
    values = np.arange(3 << 20).reshape(3, -1)
    array = ss.open_array(ss.write_array(None, values, codec="lz4"))
    first = array[0]
    address, view = first.ctypes.data, first[::2]
    del first
    second = array[1]
    assert_same(view, values[0, ::2])
    del view
    other = np.ones_like(second)
    third = array[2]
    assert third.ctypes.data == address != other.ctypes.data
    assert_same(third, values[2])
    assert second.flags.owndata
    second.resize(3 << 20, refcheck=False)
    assert_same(second, np.concatenate([values[1], np.zeros(2 << 20, int)]))
    assert np._core.multiarray.get_handler_name() == "default_allocator"


def test_freed_results_are_kept_only_up_to_a_limit():
    def resident():
        return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) << 10

    array = ss.open_array(blosc2.zeros(50 << 20, "u1").to_cframe())
    before = resident()
    results = [array[start:] for start in range(8)]
    assert resident() - before > 250 << 20
    del results
    assert resident() - before < 150 << 20
