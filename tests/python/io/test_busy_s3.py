"""S3 that throttles, fails, and denies."""

import collections
import itertools
import json
import os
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
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from certificates import self_signed
from object_store import KEY, SECRET, Store
from support import files, run, write
from web_server import WebServer

BUSY, DENIED = (503, "SlowDown"), (403, "AccessDenied")


def noise(megabytes, rows=4):
    source = random.Random(0)
    return pa.table({"b": [source.randbytes((megabytes << 20) // rows) for _ in range(rows)]})


def is_copy(request):
    return "HTTP_X_AMZ_COPY_SOURCE" in request


def is_commit(request):
    return request["REQUEST_METHOD"] == "PUT" and "/manifest-0" in request["PATH_INFO"]


def open_uploads(store):
    return store.client.list_multipart_uploads(Bucket=store.url[5:]).get("Uploads", [])


def test_every_signature_is_botocores(store, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "a+token/=")
    seen = []
    store.spoil = lambda request: seen.append(dict(request))
    url = f"{store.url}/a b+é%20~&=#"
    ss.pack_table(noise(9), url, quiet=True)
    assert ss.open(url).to_arrow() == noise(9)
    signer = S3SigV4Auth(Credentials(KEY, SECRET, "a+token/="), "s3", "us-east-1")
    for request in seen:
        _, names, signature = (
            part.split("=")[1] for part in request["HTTP_AUTHORIZATION"].split(", ")
        )
        keys = {name: name.upper().replace("-", "_") for name in names.split(";")}
        headers = {name: request.get(key) or request["HTTP_" + key] for name, key in keys.items()}
        theirs = AWSRequest(request["REQUEST_METHOD"], store.endpoint + request["RAW_URI"], headers)
        theirs.context["timestamp"] = headers["x-amz-date"]
        text = signer.string_to_sign(theirs, signer.canonical_request(theirs))
        assert signature == signer.signature(text, theirs)
        assert {"HTTP_" + key for key in keys.values()} >= {k for k in request if "X_AMZ" in k}
    assert {request["REQUEST_METHOD"] for request in seen} == {
        "GET",
        "HEAD",
        "PUT",
        "POST",
        "DELETE",
    }


def test_a_pack_and_an_epoch_finish_while_one_request_in_ten_fails(store):
    table = noise(20, rows=200)
    chance = random.Random(0)
    faults = [BUSY, (500, "InternalError"), (400, "RequestTimeout"), "lost"]

    def spoil(request):
        fault = chance.choice(faults) if chance.random() < 0.1 else None
        return BUSY if fault and request["REQUEST_METHOD"] == "HEAD" else fault

    store.spoil = spoil
    for output in ("local", store.url + "/NOT_FOUND"):
        ss.pack_table(table, output, shard_rows=90, quiet=True)
    loaders = [ss.Loader(ss.open(one), 16, format="arrow") for one in ("local", output)]
    assert list(loaders[0]) == list(loaders[1])
    store.reset()
    local, remote = files("local"), store.files(output)
    assert all(remote[name] == local[name] for name in local if not name.startswith(".shardsmith"))


def test_a_store_that_throttles_is_asked_for_less_at_once(store):
    ss.pack_table(noise(30, rows=300), store.url + "/d", quiet=True)
    rows, expected = ss.open(store.url + "/d"), noise(30, rows=300)
    rows[::50]
    tries, started = collections.Counter(), []

    def note(request):
        tries[request["HTTP_RANGE"]] += 1
        if tries[request["HTTP_RANGE"]] <= 3:
            return BUSY
        started.append(time.monotonic())
        return time.sleep(0.2 if len(started) < 20 else 0)

    store.spoil = note
    assert rows.take(range(0, 300, 3)) == expected.take(list(range(0, 300, 3)))
    assert started[19] - started[0] >= 0.2


def test_a_failed_part_is_sent_again_alone_and_an_upload_that_is_given_up_is_aborted(store):
    parts = collections.Counter()

    def spoil(request, failure, times):
        number = request["QUERY_STRING"].split("&")[0]
        if number.startswith("partNumber"):
            parts[number[-1]] += 1
            return failure if number.endswith("2") and parts["2"] <= times else None
        return None

    store.spoil = lambda request: spoil(request, BUSY, 2)
    ss.pack_table(noise(17), store.url + "/d", quiet=True)
    assert parts == {"1": 1, "2": 3, "3": 1}
    store.spoil = lambda request: spoil(request, DENIED, 99)
    with pytest.raises(ss.StorageError, match="denied"):
        ss.pack_table(noise(17), store.url + "/e", quiet=True)
    assert open_uploads(store) == []


@pytest.mark.parametrize("writer", ["pack", "export"])
def test_a_large_file_is_copied_in_parts(store, writer):
    ranges = []

    def spoil(request):
        if is_copy(request) and request["PATH_INFO"].endswith((".arrow", ".bin")):
            ranges.append(request["HTTP_X_AMZ_COPY_SOURCE_RANGE"].split("-")[0])
            return (200, "InternalError") if len(ranges) == 1 else None
        return None

    store.spoil = spoil
    tokens = np.arange(17 << 20, dtype="i4")
    table = pa.table({"tokens": pa.ListArray.from_arrays([0, len(tokens)], tokens)})
    if writer == "pack":
        ss.pack_table(table, store.url + "/d", quiet=True)
        assert ss.verify(store.url + "/d")
    else:
        ss.export_megatron(ss.from_arrow(table), store.url + "/d/a")
        assert tokens.tobytes() in store.files(store.url + "/d").values()
    assert (len(ranges), set(ranges)) == (3, {"bytes=0", f"bytes={64 << 20}"})
    assert open_uploads(store) == []


@pytest.mark.parametrize("fault", [(501, "NotImplemented"), (400, "InvalidRequest"), "slow"])
def test_a_store_that_copies_slowly_or_not_at_all_still_publishes(store, monkeypatch, fault):
    monkeypatch.setenv("SHARDSMITH_STORE_TIMEOUT", "0.5")
    copies = []

    def spoil(request):
        if is_copy(request) and request["PATH_INFO"].endswith(".arrow"):
            copies.append(request)
            return time.sleep(1) if fault == "slow" else fault
        return None

    store.spoil = spoil
    ss.pack_table([{"n": 1}], store.url + "/d", quiet=True)
    assert (len(copies), ss.open(store.url + "/d")["n"]) == (1, [1])
    assert not any("staged" in name for name in store.files(store.url + "/d"))


def test_a_reader_that_opened_during_a_commit_reads_after_it(store):
    url, values = store.url + "/d", np.random.default_rng(0).random((2, 200, 200))
    store.spoil = lambda request: DENIED if is_copy(request) else None
    with pytest.raises(ss.StorageError, match="denied"):
        ss.pack_arrays(list(values), url, quiet=True, chunks=(10, 200))
    rows = ss.open(url)
    opened, unopened = rows[0]["array"], rows[1]["array"]
    opened[0]
    store.reset()
    ss.vacuum(url)
    assert not any("staged" in name for name in store.files(url))
    np.testing.assert_array_equal([opened[...], unopened[...], rows[1]["array"]], values[[0, 1, 1]])


@pytest.mark.parametrize("moment", ["rows", "commit"])
def test_of_two_writers_whose_leases_failed_only_one_commits(store, moment):
    url, moments = store.url + "/d", {moment}
    ss.pack_table([{"n": 0}], url, quiet=True)

    def overtake(now):
        if now not in moments:
            return
        moments.clear()
        for name in store.files(url + "/.shardsmith"):
            if name.startswith("lock"):
                store.client.delete_object(Bucket=store.url[5:], Key="d/.shardsmith/" + name)
        run("pack", "table", write("other.csv", "n\n2\n"), "-o", url, "--overwrite")

    def rows():
        yield {"n": 1}
        overtake("rows")

    store.spoil = lambda request: overtake("commit") if is_commit(request) else None
    with pytest.raises(ss.ConflictError, match=r"committed .* first"):
        ss.pack_table(rows(), url, overwrite=True, quiet=True)
    assert ss.open(url)["n"] == [2]
    ss.pack_table([{"n": 3}], url, append=True, input_name="more", quiet=True)
    assert ss.open(url)["n"] == [2, 3]
    assert ss.verify(url)


@pytest.mark.parametrize(
    "fault", ["lost", (409, "ConditionalRequestConflict"), (501, "NotImplemented")]
)
def test_a_commit_survives_a_lost_answer_and_a_store_without_conditions(store, fault):
    tries = itertools.count()
    store.spoil = lambda request: fault if is_commit(request) and next(tries) == 0 else None
    ss.pack_table([{"n": 1}], store.url + "/d", quiet=True)
    assert (next(tries), ss.open(store.url + "/d")["n"]) == (2, [1])


def test_a_foreign_file_that_is_replaced_is_noticed(store):
    def put(n):
        pq.write_table(pa.table({"n": [n]}), write("in/a.parquet", ""))
        return store.upload("in", store.url + "/in")

    rows = ss.open(put(1))
    put(2)
    with pytest.raises(ss.StorageError, match="has changed since it was opened"):
        rows[0]


def test_a_listing_of_many_pages_is_read_whole(store):
    for i in range(5):
        pq.write_table(pa.table({"n": [i]}), write(f"in/a+b {i}/%41.parquet", ""))
    url = store.upload("in", store.url + "/in")

    def in_small_pages(request):
        if "delimiter" in request["QUERY_STRING"]:
            request["QUERY_STRING"] += "&max-keys=2"

    store.spoil = in_small_pages
    assert ss.open(url)["n"] == list(range(5))


def test_one_of_our_datasets_opens_without_the_right_to_list(store):
    url = store.url + "/d"
    ss.pack_arrays([np.full(2, i) for i in range(3)], url, quiet=True)
    keys = {f"/{url[5:]}/{name}" for name in store.files(url)}
    store.spoil = lambda request: None if request["PATH_INFO"] in keys else DENIED
    assert ss.open(url)[2]["array"][:].tolist() == [2, 2]
    assert ss.info(url)["rows"] == ss.pack_arrays(url, "copy").rows == 3
    run("verify", url)
    with pytest.raises(ss.StorageError, match="denied"):
        ss.open(store.url + "/other")


def test_anonymous_requests_are_not_signed(store, monkeypatch):
    pq.write_table(pa.table({"n": [1]}), "a.parquet")
    data = Path("a.parquet").read_bytes()
    store.client.put_object(Bucket=store.url[5:], Key="a.parquet", Body=data, ACL="public-read")
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "YES")
    store.spoil = lambda request: DENIED if "HTTP_AUTHORIZATION" in request else None
    assert ss.open(store.url + "/a.parquet")["n"] == [1]
    store.spoil = lambda request: DENIED
    with pytest.raises(ss.StorageError, match="had no credentials"):
        ss.open(store.url + "/a.parquet")


def test_a_bucket_in_another_region_is_found(store):
    moved = (301, "PermanentRedirect", ("x-amz-bucket-region", "eu-north-1"))
    store.spoil = lambda request: None if "/eu-north-1/" in request["HTTP_AUTHORIZATION"] else moved
    ss.write_array(store.url + "/a.b2nd", np.ones(2))
    assert ss.open_array(store.url + "/a.b2nd")[:].tolist() == [1, 1]


PROFILES = {
    "plain": "[profile work]\nendpoint_url = {0}\nca_bundle = cert.pem\n",
    "services": "\ufeff# Ours\r\n[ profile  work ]\r\nENDPOINT_URL=http://127.0.0.1:9\r\n"
    "services = s\r\n"
    "ca_bundle = cert.pem\r\n\r\n[services s]\r\ns3 =\r\n  endpoint_url = {0}/\r\n",
}


@pytest.mark.parametrize("profile", [None, *PROFILES])
def test_the_endpoint_and_its_certificate_come_from_a_profile_or_the_environment(profile):
    store = Store(self_signed())
    try:
        store.client.create_bucket(Bucket="private")
        own = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        own |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1"}
        own |= {
            "AWS_CONFIG_FILE": "config",
            "AWS_SHARED_CREDENTIALS_FILE": "keys",
            "AWS_PROFILE": "work",
        }
        # Should the profile be passed over, no request leaves this machine.
        own |= {"https_proxy": "http://127.0.0.1:9", "no_proxy": "127.0.0.1"}
        write("keys", f"[work]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n")
        write("config", PROFILES.get(profile, "").format(store.endpoint))
        command = ["pack", "table", write("a.csv", "n\n1\n"), "-o", "s3://private/d", "--overwrite"]
        if profile is None:
            own["AWS_ENDPOINT_URL"] = store.endpoint
            assert "certificate" in run(*command, env=own, status=1).stderr
            own["AWS_CA_BUNDLE"] = "cert.pem"
        store.spoil = lambda request: None if KEY in request["HTTP_AUTHORIZATION"] else DENIED
        run(*command, env=own)
        assert "manifest.json" in store.files("s3://private/d")
    finally:
        store.stop()


RENEWS = """
import os, signal, sys, shardsmith as ss
rows = ss.open(sys.argv[1])
batches = iter(ss.Loader(rows, 1))
next(batches)
if os.fork() == 0:
    signal.alarm(30)
    open("expired", "w").close()
    sys.exit(ss.open(sys.argv[1])[7]["n"] != 7)
assert os.wait()[1] == 0
assert ss.open(sys.argv[1])[8]["n"] == 8
"""


def test_a_containers_keys_are_renewed_when_they_expire_also_in_a_child(store):
    ss.pack_table(pa.table({"n": range(50)}), store.url + "/d", quiet=True)

    def valid_key():
        return "second" if Path("expired").exists() else "first"

    def issue(_):
        keys = {"AccessKeyId": valid_key(), "SecretAccessKey": "s", "Token": "t"}
        return 200, {}, json.dumps(keys | {"Expiration": "2020-01-01T00:00:00Z"}).encode()

    store.spoil = lambda r: (
        None if valid_key() in r["HTTP_AUTHORIZATION"] else (400, "ExpiredToken")
    )
    with WebServer() as agent:
        agent.fault = issue
        own = {name: value for name, value in os.environ.items() if "_ACCESS_KEY" not in name}
        own |= {"AWS_CONTAINER_CREDENTIALS_FULL_URI": agent.url + "/keys", "HOME": os.getcwd()}
        subprocess.run([sys.executable, "-c", RENEWS, store.url + "/d"], check=True, env=own)


FORKS = """
import os, signal, sys, time, shardsmith as ss
rows = ss.open(sys.argv[1])
for seed in range(8):
    batches = iter(ss.Loader(rows, 4, seed=seed, threads=2))
    next(batches)
    time.sleep(0.005)
    if os.fork() == 0:
        signal.alarm(30)
        os._exit(rows[2500]["n"] != 2500)
    assert os.wait()[1] == 0
    batches.close()
"""


def test_a_child_that_is_forked_beside_a_loader_reads(store):
    ss.pack_table(pa.table({"n": range(3000)}), store.url + "/d", shard_rows=1000, quiet=True)
    subprocess.run([sys.executable, "-c", FORKS, store.url + "/d"], check=True)
