"""https:// and http://"""

import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
import xarray as xr
from certificates import self_signed
from support import csv_text, picture, rejects, run, write
from web_server import WebServer


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


def save(path="a.parquet", seed=0):
    values = np.random.default_rng(seed).random(40_000)
    pq.write_table(pa.table({"x": values}), path, 4000, use_dictionary=False, compression="none")
    return values


def test_a_file_is_read_in_ranges_over_tls_if_its_certificate_is_trusted(monkeypatch):
    values = save("é b.parquet")
    with WebServer(context=self_signed()) as web:
        with pytest.raises(ss.StorageError, match="certificate"):
            ss.open(f"{web.url}/é b.parquet")
        monkeypatch.setenv("SSL_CERT_FILE", os.path.abspath("cert.pem"))
        for name in ("é b", "%C3%A9%20b"):
            rows = pickle.loads(pickle.dumps(ss.open(f"{web.url}/{name}.parquet")))
            assert rows[[5, 20_000]]["x"] == values[[5, 20_000]].tolist()
        assert all(headers["Accept-Encoding"] == "identity" for _, _, headers in web.seen)
        web.fault = lambda request: (302, {"Location": web.url.replace("https", "http")})
        with pytest.raises(ss.StorageError, match="less secure"):
            rows[9000]


@pytest.mark.parametrize("absence", [404, 403])
def test_one_of_our_datasets_needs_no_listing(web, absence):
    ss.pack_arrays({"train": [np.ones(3)], "test": [np.zeros(2)]}, "d")
    web.fault = lambda request: None if os.path.isfile("." + request.route) else (absence,)
    url = f"{web.url}/d/"
    assert ss.open(url, "test")[0]["array"][:].tolist() == [0, 0]
    assert ss.info(url)["dataset_hash"] == ss.info("d")["dataset_hash"]
    run("verify", url)
    run("report", url, "-o", "page.html")
    assert ss.pack_arrays(url, "copy").dataset_hash == ss.info("d")["dataset_hash"]


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
@pytest.mark.parametrize("name", ["a.zarr", "a.nc"])
def test_arrays_open_where_they_lie(web, name):
    data = xr.Dataset({"t": (("y", "x"), np.eye(4))})
    data.to_zarr(name) if name == "a.zarr" else data.to_netcdf(name)
    np.testing.assert_array_equal(ss.open_array(f"{web.url}/{name}")[1:], np.eye(4)[1:])
    xr.testing.assert_equal(xr.open_dataset(f"{web.url}/{name}", engine="shardsmith"), data)


def test_a_list_finds_files_on_its_own_server_and_no_row_leads_to_another(web):
    write("in/a.jpg", picture())
    with WebServer() as other:
        paths = ["a.jpg", f"{web.url}/in/a.jpg", f"{other.url}/in/a.jpg"]
        write("in/list.csv", csv_text([["path"], *([path] for path in paths)]))
        assert ss.pack_images(f"{web.url}/in/list.csv", "remote", max_rejects=1).rows == 2
        assert ss.pack_images("in/list.csv", "out", max_rejects=2).rows == 1
        assert {reject["reason"] for reject in rejects()} == {"it is a URL; download it first"}
        assert other.seen == []


def test_a_server_that_ignores_ranges_is_noticed(web):
    save()
    write("small.csv", "n\n1\n")
    write("empty.csv", "")
    assert ss.pack_table([f"{web.url}/small.csv", f"{web.url}/empty.csv"], "first").rows == 1
    web.gives_ranges = False
    assert ss.pack_table(f"{web.url}/small.csv", "second").rows == 1
    with pytest.raises(ss.StorageError, match="ignores requests for a range"):
        ss.open(f"{web.url}/a.parquet")


def test_a_server_that_gives_another_range_is_noticed(web):
    save()
    rows, size = ss.open(f"{web.url}/a.parquet"), os.path.getsize("a.parquet")
    rows[0]

    def from_the_start(request):
        first, last = map(int, request.headers["Range"][6:].split("-"))
        return 206, {"Content-Range": f"bytes 0-{last - first}/{size}"}, bytes(last - first + 1)

    web.fault = from_the_start
    with pytest.raises(ss.StorageError, match="the server gives others"):
        rows[9000]


@pytest.mark.parametrize("gives_tags", [True, False])
@pytest.mark.parametrize("was_read", [True, False])
def test_a_file_that_changes_is_noticed(web, gives_tags, was_read):
    web.gives_tags = gives_tags
    save()
    os.utime("a.parquet", (10**9, 10**9))
    rows = ss.open(f"{web.url}/a.parquet")
    if was_read:
        rows[0]
    values = save(seed=1)
    with pytest.raises(ss.StorageError, match="has changed since it was opened"):
        rows[9000]
    assert ss.open(f"{web.url}/a.parquet")[9000]["x"] == values[9000]


def test_what_cannot_work_says_why(web):
    os.mkdir("folder")
    for path, error, message in [
        ("folder", ss.StorageError, "no listing|denied"),
        ("*.parquet", ss.StorageError, "a web server has no listing"),
        ("absent.parquet", ss.NotFoundError, "does not exist"),
        ("a.parquet?token=hidden", ss.UsageError, "^a web address may hold no .* query[^=]*$"),
    ]:
        with pytest.raises(error, match=message):
            ss.open(f"{web.url}/{path}")
    with pytest.raises(ss.UsageError, match="no user"):
        ss.open(web.url.replace("//", "//user:word@") + "/a.parquet")
    with pytest.raises(ss.UsageError, match="read-only"):
        ss.write_array(f"{web.url}/a.b2nd", np.ones(2))
    web.fault = lambda request: (302, {"Location": "/again"})
    with pytest.raises(ss.StorageError, match="without end"):
        ss.open(f"{web.url}/a.parquet")


def test_a_server_that_has_never_answered_is_given_up_soon():
    with WebServer() as web:
        web.fault = lambda request: "drop"
        with pytest.raises(ss.StorageError, match="in 6 tries"):
            ss.open_array(f"{web.url}/a.b2nd")


FORKS = """
import os, signal, sys, threading, time, shardsmith as ss
signal.alarm(20)
rows = ss.open(sys.argv[1] + "/a.parquet")
threading.Thread(target=ss.open, args=[sys.argv[1] + "/stalls.parquet"], daemon=True).start()
for seed in range(8):
    batches = iter(ss.Loader(rows, 4, seed=seed, block=4))
    next(batches)
    time.sleep(seed / 2000)
    if os.fork() == 0:
        signal.alarm(20)
        sys.exit(ss.open(sys.argv[1] + "/a.parquet")[seed] != rows[seed])
    assert os.wait()[1] == 0
"""


def test_fork_and_exit_wait_for_no_server(monkeypatch):
    save()
    released = threading.Event()
    with WebServer(context=self_signed()) as web:
        monkeypatch.setenv("SSL_CERT_FILE", os.path.abspath("cert.pem"))
        web.fault = lambda request: "stalls" in request.route and released.wait(60) and "drop"
        result = subprocess.run([sys.executable, "-c", FORKS, web.url], capture_output=True)
        released.set()
    assert result.returncode == 0, result.stderr.decode()
