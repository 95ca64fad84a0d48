"""Planning a long list, packing on Ray, and random rows from S3 beside Lance.

It needs SeaweedFS's `weed` on the PATH. Every server listens on loopback.
"""

from __future__ import annotations

import asyncio
import json
import multiprocessing
import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shardsmith as ss
from harness import (
    arguments,
    describe_machine,
    duration,
    markdown_table,
    peak_private_bytes,
    publish,
    results_table,
    seconds_of,
    verdict,
)

COMMAND = Path(ss.__file__).with_name("shardsmith")
DELAY, ROWS, TOKENS, TAKE = 0.020, 500_000, 1000, 1024


def planning(folder: Path) -> list[list[str]]:
    with (folder / "list.csv").open("w") as file:
        file.write("path,caption\n")
        file.writelines(
            f"images/{i:09}.jpg,a photograph of thing number {i}\n" for i in range(10**7)
        )
    command = [COMMAND, "pack", "images", "list.csv", "-o", "planned", "--plan-only", "-q"]
    # A worker's share of images that do not exist is done at once.
    last = [COMMAND, "run", "planned", "--worker", "1999/2000", "-q"]
    runs = []
    for _ in range(3):
        runs.append([seconds_of(command, folder), seconds_of(last, folder)])
        shutil.rmtree(folder / "planned")
    seconds, reaching = np.median(runs, axis=0)
    memory = peak_private_bytes(command, folder)
    size = (folder / "list.csv").stat().st_size
    return [
        [
            f"Planning a list of 10 million images, {size / 1e6:.0f} MB",
            f"{duration(seconds)}, {memory / 1e6:.0f} MB",
            "",
            "",
        ],
        ["A new worker reaching the last task of that list", duration(reaching), "", ""],
    ]


def write_images(folder: Path, count: int = 16_000) -> int:
    """A small real JPEG each, made long and distinct by comments. Returns their size."""
    import io

    from PIL import Image

    jpeg = io.BytesIO()
    Image.new("RGB", (640, 480)).save(jpeg, "JPEG")
    random = np.random.default_rng(0)
    (folder / "images").mkdir()
    for i in range(count):
        comments = b"".join(b"\xff\xfe\xea\x62" + random.bytes(60_000) for _ in range(2))
        data = jpeg.getvalue()[:2] + comments + jpeg.getvalue()[2:]
        (folder / f"images/{i}.jpg").write_bytes(data)
    (folder / "images.csv").write_text(
        "path,caption\n" + "".join(f"images/{i}.jpg,a\n" for i in range(count))
    )
    return count * len(data)


def on_ray(folder: Path) -> list[list[str]]:
    size = write_images(folder)
    # Without this file Ray asks the clouds' metadata services where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ |= {
        "HOME": str(folder),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    import ray

    ray.init(
        "local",
        num_cpus=2,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        log_to_driver=False,
    )
    times: dict[str, list[float]] = {"threads": [], "ray": []}
    hashes = set()
    for _ in range(6):
        for name, options in (("threads", {"threads": 2}), ("ray", {"executor": "ray"})):
            shutil.rmtree(folder / "out", ignore_errors=True)
            os.sync()
            start = time.perf_counter()
            summary = ss.pack_images(
                folder / "images.csv", folder / "out", shard_rows=1000, quiet=True, **options
            )
            times[name].append(time.perf_counter() - start)
            hashes.add(summary.dataset_hash)
    ray.shutdown()
    assert len(hashes) == 1
    local, remote = (statistics.median(runs[1:]) for runs in times.values())
    measure = f"{size / 1e9:.1f} GB of images on two Ray workers, and on two threads"
    result = f"{duration(remote)} and {duration(local)}: {remote / local:.2f}×"
    return [verdict(measure, result, "1.1× or less", remote <= 1.1 * local)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def delay_requests(listener: socket.socket, target: int, counts: Any) -> None:
    """Holds each request back, and counts the requests and the bytes of the answers."""

    async def copy(reader: Any, writer: Any, upwards: bool) -> None:
        try:
            while data := await reader.read(1 << 20):
                if not upwards:
                    counts[1] += len(data)
                elif data.startswith((b"GET ", b"HEAD ")):
                    counts[0] += 1
                    await asyncio.sleep(DELAY)
                writer.write(data)
                await writer.drain()
        except ConnectionError:
            pass
        writer.close()

    async def connect(reader: Any, writer: Any) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", target)
        await asyncio.gather(copy(reader, requests, True), copy(answers, writer, False))

    async def serve() -> None:
        await (await asyncio.start_server(connect, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(serve())


@contextmanager
def seaweed(folder: Path) -> Iterator[int]:
    (folder / "weed").mkdir()
    user = {
        "name": "bench",
        "credentials": [{"accessKey": "benchkey", "secretKey": "benchsecret"}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    ports = {
        f"{name}.port{kind}": free_port()
        for name in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [
        "weed",
        "server",
        "-s3",
        "-dir=weed",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3.config=s3.json",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
        "-volume.max=64",
        "-master.volumeSizeLimitMB=1000",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with (
        (folder / "weed.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            for _ in range(600):
                time.sleep(0.1)
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0:
                        break
            yield ports["s3.port"]
        finally:
            server.kill()


def upload(folder: Path, port: int, tokens: Any) -> dict[str, int]:
    """Returns each dataset's size."""
    import lance
    import pyarrow.fs

    offsets = np.arange(0, tokens.size + 1, TOKENS, np.int32)
    table = pa.table({"tokens": pa.ListArray.from_arrays(offsets, tokens.ravel())})
    for format in ("arrow", "parquet"):
        ss.pack_table(table, folder / format, format=format, quiet=True, no_sync=True)
    lance.write_dataset(table, folder / "lance")
    files = pyarrow.fs.S3FileSystem(
        endpoint_override=f"127.0.0.1:{port}",
        scheme="http",
        region="us-east-1",
        allow_bucket_creation=True,
    )
    files.create_dir("bench")
    sizes = {}
    for name in ("arrow", "parquet", "lance"):
        paths = [path for path in (folder / name).rglob("*") if path.is_file()]
        for path in paths:
            with files.open_output_stream(f"bench/{path.relative_to(folder)}") as stream:
                stream.write(path.read_bytes())
        sizes[name] = sum(path.stat().st_size for path in paths)
        shutil.rmtree(folder / name)
    return sizes


def from_s3(folder: Path) -> tuple[str, list[list[str]]]:
    os.environ |= {
        "AWS_ACCESS_KEY_ID": "benchkey",
        "AWS_SECRET_ACCESS_KEY": "benchsecret",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "LANCE_IO_THREADS": "128",
    }
    random = np.random.default_rng(0)
    tokens = random.integers(0, 50_000, (ROWS, TOKENS), np.uint16)
    counts = multiprocessing.RawArray("q", 2)
    with seaweed(folder) as port, socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        proxy = multiprocessing.get_context("fork").Process(
            target=delay_requests, args=(listener, port, counts), daemon=True
        )
        proxy.start()
        endpoint = os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        sizes = upload(folder, port, tokens)
        import lance

        options = {"aws_endpoint": endpoint, "allow_http": "true", "aws_region": "us-east-1"}
        openers: dict[str, Callable[[], Any]] = {
            "arrow": lambda: ss.open("s3://bench/arrow"),
            "parquet": lambda: ss.open("s3://bench/parquet"),
            "lance": lambda: lance.dataset("s3://bench/lance", storage_options=options),
        }
        takes: dict[str, list[tuple[float, ...]]] = {name: [] for name in openers}
        for turn in range(9):
            if turn % 3 == 0:
                datasets = {name: opener() for name, opener in openers.items()}
            rows = random.choice(ROWS, TAKE, replace=False)
            for name, dataset in datasets.items():
                counts[:] = 0, 0
                start, used = time.perf_counter(), time.process_time()
                found = dataset.take(rows)
                takes[name].append(
                    (time.perf_counter() - start, *counts, time.process_time() - used)
                )
                assert (
                    found["tokens"].combine_chunks().flatten().to_numpy() == tokens[rows].ravel()
                ).all()
        proxy.kill()

    first = {name: np.median(runs[::3], axis=0) for name, runs in takes.items()}
    later = {name: np.median(runs[1::3] + runs[2::3], axis=0) for name, runs in takes.items()}
    titles = {"arrow": "shardsmith, Arrow", "parquet": "shardsmith, Parquet", "lance": "Lance"}
    rows = [
        [
            titles[name],
            duration(first[name][0]),
            f"{first[name][2] / sizes[name]:.2%}",
            duration(later[name][0]),
            f"{later[name][2] / sizes[name]:.2%}",
            f"{later[name][1]:,.0f}",
            duration(later[name][3] / later[name][1]),
        ]
        for name in takes
    ]
    targets = []
    for name in ("arrow", "parquet"):
        share, ratio = first[name][2] / sizes[name], later["lance"][0] / later[name][0]
        targets += [
            verdict(
                f"Fetched by a first take from {name.title()}",
                f"{share:.2%}",
                "under 2%",
                share < 0.02,
            ),
            verdict(
                f"Later takes from {name.title()}, against Lance",
                f"{ratio:.2f}×",
                "1.5× or more",
                ratio >= 1.5,
            ),
        ]
    return markdown_table(
        ["", "First take", "Fetched", "Later takes", "Fetched", "Requests", "Client CPU for each"],
        rows,
    ), targets


def main() -> None:
    options = arguments(__doc__).parse_args()
    if shutil.which("weed") is None:
        sys.exit("This benchmark needs SeaweedFS's `weed` on the PATH; conda-forge has it.")
    folder = options.work.resolve() / "scale-out"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    takes, targets = from_s3(folder)
    print(takes, flush=True)
    targets += planning(folder) + on_ray(folder)
    shutil.rmtree(folder)
    parts = [
        describe_machine(["pylance", "ray"]),
        takes,
        results_table(targets),
    ]
    publish(options.report, "scale-out", "\n\n".join(parts))


if __name__ == "__main__":
    main()
