import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1"
)

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("repeatable")


# No test reaches a cloud: without a server of its own, a URL leads to a closed local port.
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "SHARDSMITH_RETRY_SECONDS": "30",
}
os.environ.pop("AWS_ENDPOINT_URL_S3", None)


@pytest.fixture(autouse=True)
def _work_in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("SHARDSMITH_TEST_DATA")
    if not folder:
        pytest.skip("SHARDSMITH_TEST_DATA does not name the folder of public test files")
    return Path(__file__).parents[2].joinpath(folder).resolve()


@pytest.fixture(scope="module")
def store_server():
    from object_store import Store

    store = Store()
    yield store
    store.stop()


@pytest.fixture
def store(store_server, monkeypatch):
    from object_store import KEY, SECRET

    server = store_server
    server.reset()
    server.url = f"s3://b{uuid.uuid4().hex}"
    server.client.create_bucket(Bucket=server.url[5:])
    settings = {"ENDPOINT_URL": server.endpoint, "ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET}
    for name, value in settings.items():
        monkeypatch.setenv("AWS_" + name, value)
    return server
