"""hf:// against a stand-in for the Hub, which the Hub's own clients use too."""

import itertools
import json
import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
import zarr
from hub_server import NAME, URL, Hub
from recipes import RECIPES, write_input
from support import run, write

TOKEN = "hf_aTokenOfTheTests"
CARD = """---
configs:
- config_name: en
  default: true
  data_files:
  - {split: train, path: en/part*}
  - {split: test, path: en/held-out.parquet}
- config_name: fr
  data_files: fr/*
---
"""


@pytest.fixture
def hub(monkeypatch):
    with Hub("blobs") as server:
        for name in ("HF_HUB_OFFLINE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_CACHE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", os.path.abspath("home"))
        yield server


def save(name, numbers):
    table = pa.table({"n": numbers, "text": [f"row {n} " * 30 for n in numbers]})
    pq.write_table(table, write(f"repo/{name}", ""), row_group_size=50, compression="none")


def publish(hub):
    write("repo/README.md", CARD)
    for i in range(4):
        save(f"en/part {i}é#.parquet", range(500 * i, 500 * (i + 1)))
    save("en/held-out.parquet", [-1])
    save("fr/all.parquet", [-2])
    return hub.commit("repo")


def in_python(code):
    """Without the two things for which `datasets` would turn to other hosts."""
    start = "import datasets, huggingface_hub as hub, json\n"
    start += (
        "datasets.config.USE_PARQUET_EXPORT = datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False\n"
    )
    result = subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_hubs_own_clients_see_the_same_rows_and_their_cache_serves_us(hub, monkeypatch):
    hub.token, hub.page_size = TOKEN, 3
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    sha = publish(hub)
    theirs = in_python(f"""
streams = datasets.load_dataset("{NAME}", streaming=True)
found = {{split: [row["n"] for row in rows] for split, rows in streams.items()}}
found["fr"] = list(datasets.load_dataset("{NAME}", "fr", split="train")["n"])
found["folder"] = hub.snapshot_download("{NAME}", repo_type="dataset", ignore_patterns="*held*")
print(json.dumps(found))
""")
    assert theirs["folder"].endswith(sha)
    hub.seen.clear()
    hub.files.seen.clear()
    assert ss.open(URL, "train")["n"] == theirs["train"] == list(range(2000))
    assert ss.open(URL, config="fr")["n"] == theirs["fr"]
    assert (len(hub.seen), hub.files.seen) == (1, [])
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert ss.open(URL, "train")[1999]["n"] == 1999
    with pytest.raises(ss.StorageError, match=r"held-out\.parquet: HF_HUB_OFFLINE"):
        ss.open(URL, "test")
    assert len(hub.seen) == 1
    monkeypatch.delenv("HF_HUB_OFFLINE")
    assert ss.open(URL, "test")["n"] == theirs["test"] == [-1]


def test_offline_some_files_are_not_taken_for_all(hub, monkeypatch):
    sha, cache = publish(hub), "home/hub/datasets--some-one--rows"
    monkeypatch.setenv("HF_HUB_OFFLINE", "yes")
    with pytest.raises(ss.StorageError, match="HF_HUB_OFFLINE is set"):
        ss.open(URL)
    write(f"{cache}/refs/main", sha)
    write(f"{cache}/snapshots/{sha}/README.md", CARD)
    with pytest.raises(ss.StorageError, match=f"no listing.*may not be all, open as .*{sha}"):
        ss.open(URL)
    assert hub.seen == []


def test_it_is_listed_once_and_a_file_is_resolved_again_only_when_that_has_expired(hub):
    hub.page_size = 4
    publish(hub)
    rows = ss.open(URL, "train")
    wanted = np.random.default_rng(0).integers(2000, size=50).tolist()
    assert rows.take(wanted)["n"].to_pylist() == wanted
    assert [hub.count(word) for word in ("/revision/", "/tree/", ".parquet")] == [1, 3, 4]
    hub.files.signature += 1
    assert ss.open(URL, "train")["n"] == list(range(2000))
    assert [hub.count(word) for word in ("/tree/", ".parquet")] == [3, 8]


def first_and_length(rows):
    return rows[0]["n"], len(rows)


def test_the_revision_is_pinned_and_pickled(hub):
    save("a.parquet", [1, 2])
    ss.write_array("repo/a.b2nd", np.ones(2))
    first = hub.commit("repo")
    hub.commit("repo", "refs/convert/parquet")
    hub.commit("repo", "old/one")
    rows, array = ss.open(URL), ss.open_array(f"{URL}/a.b2nd")
    save("a.parquet", [7, 8, 9])
    ss.write_array("repo/a.b2nd", np.ones(5))
    hub.commit("repo")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(first_and_length, [rows]) == first_and_length(rows) == (1, 2)
        assert pool.apply(len, [array]) == 2
    assert json.loads(run("info", URL, "--json").stdout)["rows"] == 3
    for revision in (first, "refs/convert/parquet", "old%2Fone"):
        assert len(ss.open(f"{URL}@{revision}/*.parquet")) == 2
    assert len(ss.open(f"{URL}/a.parquet", revision="old/one")) == 2
    with pytest.raises(ss.NotFoundError, match="no such revision"):
        ss.open(URL, revision="absent")
    with pytest.raises(ss.UsageError, match="revision is a number"):
        ss.open("repo", revision="main")


@pytest.mark.parametrize("place", ["variable", "file"])
def test_a_token_goes_to_the_hub_and_nowhere_else(hub, monkeypatch, place):
    hub.token = TOKEN
    publish(hub)
    with pytest.raises(ss.StorageError, match="private, and HF_TOKEN"):
        ss.open(URL, "train")
    hub.is_gated = True
    with pytest.raises(ss.StorageError, match="gated"):
        ss.open(URL, "train")
    monkeypatch.setenv("HF_TOKEN", TOKEN) if place == "variable" else write(
        "home/token", TOKEN + "\n"
    )
    rows = ss.open(URL, "train")
    ss.pack_table(URL, "out", quiet=True)
    assert hub.files.seen
    assert not any("Authorization" in headers for _, _, headers in hub.files.seen)
    kept = [pickle.dumps(rows), *(p.read_bytes() for p in Path("out").rglob("*") if p.is_file())]
    hub.files.fault = lambda request: (403, {"X-Error-Message": TOKEN}, TOKEN.encode())
    kept.append(run("show", URL, "--split", "test", status=1).stderr.encode())
    kept.append(run("info", f"hf://{TOKEN}@datasets/{NAME}", status=2).stderr.encode())
    assert not any(secret in text for text in kept for secret in (TOKEN.encode(), b"secret1"))


def test_a_link_to_another_host_does_not_take_the_token_there(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.page_size, hub.url = 2, hub.files.url
    publish(hub)
    assert ss.info(f"{URL}/README.md/../fr")["rows"] == 1
    assert not any("/tree/" in path for _, path, _ in hub.files.seen)


def test_it_waits_as_a_429_says(hub):
    publish(hub)
    until, refusal = time.monotonic() + 0.9, (429, {"RateLimit": '"api";r=0;t=1'})
    hub.fault = lambda request: refusal if time.monotonic() < until else None
    assert len(ss.open(URL, "test")) == 1
    assert hub.count("/revision/") == 2


def test_a_pooled_epoch_resumes_exactly_while_one_request_in_ten_fails(hub):
    publish(hub)
    chance = random.Random(0)
    faults = ["drop", (500,), (503,), (429, {"Retry-After": 0})]
    hub.fault = hub.files.fault = lambda _: chance.choice(faults) if chance.random() < 0.1 else None

    def loader(path):
        return ss.Loader(ss.open(path, "train"), 20, pool="100kB", format="arrow")

    first, second = loader(URL), loader(URL)
    batches = list(itertools.islice(first, 30))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert batches + list(second) == list(loader("repo"))
    assert not Path("home").exists()


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_pack_takes_its_input_from_the_hub(hub, recipe):
    arguments = write_input(recipe)
    os.renames("in", "repo/in")
    hub.commit("repo")
    for output, root in [("local", "repo"), ("remote", URL)]:
        own = [f"{root}/{one}" if one.split("/")[0] == "in" else one for one in arguments]
        run("pack", *own, "-o", output, "--no-sync")
    assert ss.info("remote")["dataset_hash"] == ss.info("local")["dataset_hash"]


def test_our_datasets_arrays_and_the_commands(hub):
    values = np.arange(600.0).reshape(20, 30)
    ss.pack_arrays([values], "repo")
    zarr.create_array("repo/a.zarr", data=values, chunks=(7, 30))
    hub.commit("repo")
    np.testing.assert_array_equal(ss.open(URL)[0]["array"][3:], values[3:])
    np.testing.assert_array_equal(ss.open_array(f"{URL}/a.zarr")[:, 4], values[:, 4])
    run("verify", URL)
    run("report", URL, "-o", "page.html")
    assert "(20, 30)" in Path("page.html").read_text()
    assert json.loads(run("show", URL, "--json").stdout)["shape"] == [20, 30]
    with pytest.raises(ss.UsageError, match="read-only"):
        ss.pack_table([{"n": 1}], f"{URL}/more")
    with pytest.raises(ss.NotFoundError):
        ss.open(f"{URL}/absent.parquet")


@pytest.mark.parametrize(
    "url", ["hf://", "hf://a/b", "hf://datasets/a", "hf://datasets/../b", f"{URL}@"]
)
def test_a_malformed_name_is_refused_with_the_right_form(hub, url):
    with pytest.raises(ss.UsageError, match="hf://datasets/OWNER/NAME"):
        ss.open(url)
    assert hub.seen == []


@pytest.mark.parametrize(
    "page", [b"<html>", b'[{"type": "file", "path": "../a", "size": 1, "oid": "a"}]']
)
def test_a_damaged_listing_is_an_error(hub, page):
    publish(hub)
    hub.fault = lambda request: (200, {}, page) if "/tree/" in request.route else None
    with pytest.raises(ss.StorageError, match="its listing is damaged"):
        ss.open(URL)
