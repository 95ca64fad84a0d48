"""What a user learns of a server that keeps failing, or whose files change."""

import os
import re

import pytest
import shardsmith as ss
import zarr
from support import run
from web_server import WebServer


@pytest.mark.parametrize("headers", [{}, {"Retry-After": 2}])
def test_a_request_that_keeps_failing_warns_once_and_shows_no_signature(headers):
    with WebServer() as web:
        signed = (302, {"Location": "/signed?signature=hidden"})
        web.fault = lambda request: (503, headers) if request.query else signed
        limit = os.environ | {"SHARDSMITH_RETRY_SECONDS": "1.5"}
        stderr = run("info", f"{web.url}/a.parquet", status=1, env=limit).stderr
    warning, error = stderr.splitlines()
    assert re.fullmatch(
        rf"shardsmith: warning: 127\.0\.0\.1:{web.server_port} has been failing for [\d.]+ s "
        r"\(status 503\); trying for up to 1\.5 s\. SHARDSMITH_RETRY_SECONDS sets that\.",
        warning,
    )
    assert "the server answers 503" in error
    assert "hidden" not in stderr


def test_a_short_failure_gives_no_warning(capfd):
    zarr.create_array("a.zarr", shape=(2,), dtype="i4")
    with WebServer() as web:
        web.fault = lambda request: (503,) if len(web.seen) < 3 else None
        assert ss.open_array(f"{web.url}/a.zarr").shape == (2,)
    assert capfd.readouterr().err == ""


def test_a_replaced_zarr_shard_is_not_read_by_its_old_index():
    stored = zarr.create_array(
        "a.zarr", shape=(8,), chunks=(2,), shards=(8,), dtype="i4", compressors=None
    )
    stored[:] = [0, 0, 1, 2, 3, 4, 5, 6]
    with WebServer() as web:
        array = ss.open_array(f"{web.url}/a.zarr")
        assert array[2:4].tolist() == [1, 2]
        # Chunks of zeros are left out, so the others move within a file of the same size.
        stored[:] = [7, 8, 1, 2, 3, 4, 0, 0]
        with pytest.raises(ss.StorageError, match="changed since it was opened"):
            array[2:4]
        assert ss.open_array(f"{web.url}/a.zarr")[2:4].tolist() == [1, 2]
