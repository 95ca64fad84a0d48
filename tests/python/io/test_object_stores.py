import itertools
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from recipes import RECIPES, write_input
from support import PROJECT, files, packed, run, write, write_ipc
from trees import contents, pack, run_of


def varied(count=3000):
    random = np.random.default_rng(0)

    def holes(values, kind=None):
        return pa.array(values, kind, mask=random.random(count) < 0.1)

    lists = [random.integers(0, 999, n).tolist() for n in random.integers(0, 90, count)]
    return pa.table(
        {
            "n": range(count),
            "none": pa.nulls(count),
            "flag": holes((random.random(count) < 0.5).tolist()),
            "text": holes(["é" * len(one) for one in lists], pa.large_string()),
            "tokens": holes(lists, pa.list_(pa.int32())),
            "pair": pa.array([[i, -i] for i in range(count)], pa.list_(pa.int16(), 2)),
            "nested": holes([{"a": [str(x) for x in one[:3]], "b": None} for one in lists]),
            "map": holes([[("k", len(one))] for one in lists], pa.map_(pa.string(), pa.int8())),
        }
    )


WRITERS = {
    "arrow": lambda table: ss.pack_table(table, "in", shard_rows=1700, quiet=True),
    "parquet": lambda table: ss.pack_table(
        table, "in", shard_rows=1700, format="parquet", quiet=True
    ),
    "their arrow": lambda table: write_ipc(table, "in/a.arrow", rows=1700),
    "compressed": lambda table: write_ipc(table, "in/a.arrow", rows=1700, compression="zstd"),
    "dictionary": lambda table: write_ipc(
        table.append_column("d", table["text"].dictionary_encode()), "in/a.arrow", rows=1700
    ),
    "their parquet": lambda table: pq.write_table(table, "in/a.parquet", 1700, data_page_size=999),
    "indexed": lambda table: pq.write_table(
        table, "in/a.parquet", data_page_size=999, write_page_index=True
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_rows_from_a_store_are_those_on_disk(store, kind):
    Path("in").mkdir()
    WRITERS[kind](varied())
    local, remote = ss.open("in"), ss.open(store.upload("in", store.url + "/a folder/é"))
    for rows in (np.random.default_rng(1).integers(0, 3000, 40), [5, 5, 2999], slice(None)):
        found = remote.take(rows)
        found.validate(full=True)
        assert found.to_pylist() == local.take(rows).to_pylist()


def plain(table):
    """Without the order of dictionaries, and with NaN equal to itself."""
    return repr(ss.from_arrow(table)[:])


def test_published_files_read_from_a_store_as_they_do_on_disk(store, public_data):
    compared = 0
    for path in sorted((public_data / "tables").rglob("*")):
        if not path.is_file() or path.stat().st_size > 500_000:
            continue
        if not path.read_bytes().endswith((b"PAR1", b"ARROW1")):
            continue
        try:
            dataset = ss.open(path)
            rows = range(0, min(len(dataset), 2000), 3)
            expected = dataset.take(rows)
        except ss.Error:
            continue
        store.client.put_object(Bucket=store.url[5:], Key=path.name, Body=path.read_bytes())
        found = ss.open(f"{store.url}/{path.name}").take(rows)
        assert found == expected or plain(found) == plain(expected), path
        compared += 1
    assert compared > 20


def tokens(store, format="arrow"):
    values = np.random.default_rng(0).integers(0, 50_000, (4000, 1000), np.uint16)
    lists = pa.ListArray.from_arrays(np.arange(0, values.size + 1, 1000, np.int32), values.ravel())
    return values, store.upload(
        packed(pa.table({"tokens": lists}), format=format), store.url + "/d"
    )


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_a_take_fetches_only_its_ranges_many_at_once_and_merged_when_near(store, format):
    values, url = tokens(store, format)
    dataset = ss.open(url).with_format("numpy")
    store.fault = lambda method, path: 0.1
    assert (dataset[::250]["tokens"] == values[::250]).all()
    assert store.sent < 0.06 * values.nbytes
    assert store.most_open >= 8
    store.reset()
    assert (dataset[100:200:2]["tokens"] == values[100:200:2]).all()
    assert len(store.log) == 1


@pytest.mark.parametrize("fault", ["error", "short", 4.0])
def test_errors_short_reads_and_stalls_are_tried_again(store, monkeypatch, fault):
    monkeypatch.setenv("SHARDSMITH_STORE_TIMEOUT", "1")
    values, url = tokens(store)
    dataset = ss.open(url).with_format("numpy")
    dataset[0]
    count = itertools.count()
    store.fault = lambda method, path: fault if next(count) < 2 else None
    assert (dataset[[7, 3000]]["tokens"] == values[[7, 3000]]).all()


def test_retries_are_bounded_and_no_credential_is_shown_or_kept(store, monkeypatch):
    from object_store import KEY, SECRET

    _, url = tokens(store)
    dataset = ss.open(url)
    dataset[0]
    monkeypatch.setenv("SHARDSMITH_RETRY_SECONDS", "0.5")
    for fault, tries in [("error", range(2, 7)), ("denied", [1])]:
        store.reset()
        store.fault = lambda method, path, fault=fault: fault
        with pytest.raises(ss.StorageError, match=r"train/00000\.arrow") as caught:
            dataset[2000]
        assert [method for method, _ in store.log].count("GET") in tries
        assert KEY not in str(caught.value)
    assert not any(text.encode() in pickle.dumps(dataset) for text in (KEY, SECRET, store.endpoint))
    write("a.csv", "a\n1\n")
    for bad in (f"s3://{KEY}:{SECRET}@bucket/d", f"{url}?secret_key={SECRET}"):
        for command in (
            ["info", bad],
            ["verify", bad],
            ["pack", "table", "a.csv", "-o", bad],
            ["pack", "table", bad, "-o", "out"],
            ["slice", bad, "0"],
        ):
            message = run(*command, status=2).stderr
            assert "environment" in message
            assert SECRET not in message
    store.reset()
    with pytest.raises(ss.NotFoundError):
        ss.open(store.url + "/nothing")


def sum_of(dataset, row):
    return sum(dataset[row]["tokens"])


def test_forked_workers_read_and_share_a_bounded_disk_cache(store, monkeypatch):
    monkeypatch.setenv("SHARDSMITH_CACHE_DIR", "cache")
    monkeypatch.setenv("SHARDSMITH_CACHE_SIZE", "4MB")
    values, url = tokens(store)
    dataset = ss.open(url)
    dataset[0]
    rows = range(0, 4000, 50)
    with multiprocessing.get_context("fork").Pool(3) as pool:
        sums = pool.starmap_async(sum_of, [(dataset, row) for row in rows]).get(120)
    assert sums == values[rows].sum(axis=1).tolist()
    [cache] = Path("cache").iterdir()
    assert 2e6 < cache.stat().st_size <= 4e6
    sum_of(dataset, 999)
    store.reset()
    assert sum_of(dataset, 999) == values[999].sum()
    assert store.log == []
    cache.write_bytes(cache.read_bytes().replace(values[999].tobytes(), bytes(2000)))
    assert sum_of(dataset, 999) == values[999].sum()


def test_the_loader_and_the_commands_take_urls(store):
    _, url = tokens(store)
    ss.pack_table(ss.open(url).select(range(200)), "small", quiet=True)
    remote = ss.open(store.upload("small", store.url + "/small"))
    for options in ({"block": 8}, {"context": 999}):
        loaders = [
            ss.Loader(one, 64, format="arrow", **options) for one in (remote, ss.open("small"))
        ]
        assert list(loaders[0]) == list(loaders[1])
        assert loaders[0].state_dict() == loaders[1].state_dict()
    assert json.loads(run("info", url, "--json").stdout)["rows"] == 4000
    assert (
        run("show", store.url + "/small", "--json").stdout == run("show", "small", "--json").stdout
    )
    run("verify", url)
    store.client.put_object(Bucket=store.url[5:], Key="d/train/00000.arrow", Body=b"other")
    assert "00000.arrow" in run("verify", url, status=1).stdout


def test_a_created_array_appears_when_it_is_closed(store):
    url, values = store.url + "/a.b2nd", np.random.default_rng(0).random((300, 400))
    with ss.create_array(url, values.shape, float) as out:
        out[::-1] = values
        with pytest.raises(ss.NotFoundError):
            ss.open_array(url)
    np.testing.assert_array_equal(ss.open_array(url)[::-1], values)


def test_arrays_and_samples_are_read_in_parts(store):
    values = np.random.default_rng(0).random((40, 100, 100))
    ss.write_array(store.url + "/a.b2nd", values, chunks=(2, 100, 100), attrs={"units": "K"})
    store.reset()
    array = ss.open_array(store.url + "/a.b2nd")
    np.testing.assert_array_equal(array[5, ::2], values[5, ::2])
    assert store.sent < values.nbytes / 10
    assert array.attrs == {"units": "K"}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(array))[:, 3], values[:, 3])
    pack([run_of(0), run_of(1)])
    assert contents(ss.open(store.upload("out", store.url + "/s"))[1]["sample"]) == contents(
        run_of(1)
    )


@pytest.mark.parametrize("version", ["earliest", "latest"])
@pytest.mark.parametrize("chunks", [None, (1, 5, 100)])
def test_a_slice_of_an_hdf5_file_fetches_only_its_chunks(store, version, chunks):
    values = np.random.default_rng(0).random((50, 100, 100))
    os.mkdir("files")
    with h5py.File("files/a.h5", "w", libver=version) as file:
        file["other"] = values[:9]
        file.create_dataset("x", data=values, chunks=chunks).attrs["units"] = "K"
        file.create_dataset("scaled", data=np.arange(50), scaleoffset=0)
    url = store.upload("files", store.url + "/f") + "/a.h5"
    array = ss.open_array(url, "x")
    np.testing.assert_array_equal(array[[45, 5], ::-2], values[[45, 5], ::-2])
    assert array.attrs == {"units": "K"}
    assert store.sent < 2 * values[0].nbytes + 200_000
    assert array.info()["stored_bytes"] == values.nbytes
    store.reset()
    np.testing.assert_array_equal(array, values)
    # Neighbours share a request, so there are far fewer than the 1,000 chunks.
    assert len(store.log) < 60
    if version == "earliest":
        assert ss.open_array(url, "scaled")[:].tolist() == list(range(50))


def public(found):
    return {
        name: data
        for name, data in found.items()
        if "places" not in name and not name.endswith("/lock")
    }


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_pack_from_a_store_to_a_store_gives_the_same_files_with_the_manifest_last(store, recipe):
    arguments = write_input(recipe)
    run("pack", *arguments, "-o", "local")
    store.upload(".", store.url + "/files")
    remote = [f"{store.url}/files/{one}" if one.split("/")[0] == "in" else one for one in arguments]
    out = store.url + "/out"
    if recipe == "table":
        run("pack", *remote, "-o", out, "--plan-only")
        run("run", out, "--worker", "1/2")
        run("run", out, "--worker", "0/2")
        run("commit", out)
    else:
        run("pack", *remote, "-o", out)
    written = [
        path
        for method, path in store.log
        if method == "PUT" and ".shardsmith" not in path and path[-1] != "/"
    ]
    assert written[-1].endswith("/out/manifest.json")
    assert public(store.files(out)) == public(files("local"))
    run("verify", out)


def test_of_two_writers_one_is_told_and_a_dead_ones_lease_lapses(store, monkeypatch):
    out, started, go_on = store.url + "/out", threading.Event(), threading.Event()

    def rows():
        started.set()
        go_on.wait(60)
        yield {"n": 1}

    def slow_rows():
        yield {"n": 0}
        yield from rows()

    first = threading.Thread(target=ss.pack_table, args=(slow_rows(), out), kwargs={"quiet": True})
    first.start()
    started.wait(60)
    with pytest.raises(ss.ConflictError, match="another pack"):
        ss.pack_table([{"n": 2}], out, overwrite=True)
    go_on.set()
    first.join()
    assert ss.open(out)["n"] == [0, 1]

    store.client.put_object(Bucket=store.url[5:], Key="out/.shardsmith/lock-dead", Body=b"lease")
    monkeypatch.setenv("SHARDSMITH_LEASE_SECONDS", "1")
    time.sleep(2.1)
    ss.pack_table([{"n": 2}], out, append=True, input_name="more", quiet=True)
    assert ss.open(out)["n"] == [0, 1, 2]

    def ousted():
        yield {"n": 3}
        for name in store.files(out + "/.shardsmith"):
            if name.startswith("lock"):
                store.client.delete_object(Bucket=store.url[5:], Key="out/.shardsmith/" + name)

    monkeypatch.delenv("SHARDSMITH_LEASE_SECONDS")
    with pytest.raises(ss.ConflictError, match="taken over"):
        ss.pack_table(ousted(), out, overwrite=True, quiet=True)
    assert ss.open(out)["n"] == [0, 1, 2]


def test_a_worker_exits_cleanly_while_its_threads_wait_for_the_core(store):
    write("a.csv", "n\n" + "1\n" * 6)
    run("pack", "table", "a.csv", "-o", store.url + "/out", "--plan-only", "--shard-rows", 1)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        for worker in range(6):
            run("run", store.url + "/out", "--worker", f"{worker}/6")
    finally:
        os.sched_setaffinity(0, cores)


def test_a_newer_copy_is_read_despite_the_hidden_folder_of_an_older_one(store):
    ss.pack_table([{"n": 0}], "out")
    url = store.upload("out", store.url + "/out")
    ss.pack_table([{"n": 1}], "out", append=True, input_name="more")
    shutil.rmtree("out/.shardsmith")
    store.upload("out", url)
    assert ss.open(url)["n"] == [0, 1]
    ss.pack_table([{"n": 2}], url, append=True, input_name="last")
    assert ss.open(url)["n"] == [0, 1, 2]
    assert ss.verify(url)


EXITS = """
import os, signal, sys
signal.alarm(60)
url, first = sys.argv[1:]
if first == "pyarrow":
    import pyarrow.fs
    pyarrow.fs.ensure_s3_initialized()
import shardsmith as ss
rows = ss.open(url)
batches = iter(ss.Loader(rows, 4, threads=2))
next(batches)
if os.fork() == 0:
    signal.alarm(30)
    ss.pack_table([{"n": len(rows[2500]["tokens"])}], url + "-child", quiet=True)
    # With or without shardsmith, pyarrow's own SDK hangs or crashes as a forked child exits.
    (os._exit if first == "pyarrow" else sys.exit)(7)
assert (status := os.waitstatus_to_exitcode(os.wait()[1])) == 7, status
ss.pack_table([{"n": 1}], url + "-parent", quiet=True)
next(batches)
"""


@pytest.mark.parametrize("first", ["shardsmith", "its SDK", "pyarrow"])
def test_a_program_forks_and_exits_with_requests_under_way(store, first, monkeypatch):
    _, url = tokens(store)
    if first == "its SDK":
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "keys")
        write("keys", "[default]\naws_access_key_id = a\naws_secret_access_key = b\n")
    store.fault = lambda method, path: 0.05 if method == "GET" and ".arrow" in path else None
    result = subprocess.run([sys.executable, "-c", EXITS, url, first], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b""), result.stderr.decode()


def test_the_store_does_what_every_storage_must(store):
    program = PROJECT / "build/release/tests/shardsmith_tests"
    result = subprocess.run(
        [program, "--gtest_filter=AnyStorage.*"],
        env=os.environ | {"SHARDSMITH_TEST_STORAGE": store.url + "/tests"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    assert store.files(store.url + "/tests")


@pytest.mark.parametrize(
    "command",
    [["shardsmith", "info"], ["python", "-c", "import sys, shardsmith as s; s.info(sys.argv[1])"]],
    ids=["command", "python"],
)
def test_ctrl_c_ends_a_program_whose_read_has_stalled(store, command):
    asked, released = threading.Event(), threading.Event()

    def stall(method, path):
        asked.set()
        released.wait(60)

    store.fault = stall
    program = Path(sys.executable).with_name(command[0])
    with subprocess.Popen([program, *command[1:], store.url + "/d"]) as process:
        try:
            assert asked.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.wait(10) in (130, -signal.SIGINT)
        finally:
            released.set()
            process.kill()
