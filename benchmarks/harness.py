"""Timing whole programs, and writing the results into the docs."""

import argparse
import ctypes
import gc
import mmap
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0))
# MosaicML Streaming wants older versions of what the tests use, so these have a place apart.
PEERS = ["litdata", "mosaicml-streaming", "webdataset"]
Command = Sequence[str | Path]


def seconds_of(command: Command, folder: Path) -> float:
    os.sync()
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True)
    return time.perf_counter() - start


def _private_bytes(process: int) -> int:
    """Anonymous memory of a process and its children. Pages that they share count once."""
    try:
        lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except OSError:
        return 0
    own = sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss_Anon"))
    return own + sum(_private_bytes(int(child)) for child in children)


def peak_private_bytes(command: Command, folder: Path) -> int:
    """Sampling slows a program, so this is never a timed run."""
    peak = 0
    with subprocess.Popen(command, cwd=folder) as process:
        while process.poll() is None:
            peak = max(peak, _private_bytes(process.pid))
            time.sleep(0.005)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak


def files_in(path: Path) -> list[Path]:
    return [file for file in [path, *path.rglob("*")] if file.is_file()]


def bring_into_cache(path: Path) -> None:
    for file in files_in(path):
        with open(file, "rb") as opened:
            while opened.read(1 << 22):
                pass


def _cached_pages(descriptor: int, size: int) -> int:
    pages = ctypes.create_string_buffer(-(-size // mmap.PAGESIZE))
    with mmap.mmap(descriptor, size, access=mmap.ACCESS_COPY) as mapped:
        start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapped)))
        if ctypes.CDLL(None, use_errno=True).mincore(start, ctypes.c_size_t(size), pages) != 0:
            raise OSError(ctypes.get_errno(), "mincore failed")
    return len(pages) - pages.raw.count(0)


def evict(path: Path) -> None:
    """Drops the files from the page cache, and checks that. It keeps any page that is mapped."""
    gc.collect()
    for file in files_in(path):
        with open(file, "rb") as opened:
            size, deadline = file.stat().st_size, time.monotonic() + 10
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            # Pages that are still being read ahead stay, too.
            while size > 0 and _cached_pages(opened.fileno(), size) > 0:
                if time.monotonic() > deadline:
                    raise RuntimeError(f"{file} stays in the page cache: it is mapped, or in tmpfs")
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                time.sleep(0.01)


def in_child(work: Callable[[], Any]) -> Any:
    """Whatever the work opens or maps is let go when it ends."""
    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()))
    child.start()
    sender.close()
    result = receiver.recv()
    child.join()
    return result


def peers_python(work: Path) -> Path:
    folder = work.resolve() / "loader-peers"
    python = folder / "bin/python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        [packages] = folder.glob("lib/*/site-packages")
        shared = [path for path in sys.path if path.endswith("site-packages")]
        (packages / "shared.pth").write_text("\n".join(shared))
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
        (folder / "ready").touch()
    return python


def bytes_from_disk() -> int:
    """What this process has had the system read from storage."""
    lines = Path("/proc/self/io").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("read_bytes"))


def describe_machine(packages: Sequence[str]) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    processor = names[0] if names else platform.machine()
    return f"{CORES} cores of {processor}; Python {platform.python_version()}, {versions}."


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def verdict(measure: str, result: str, target: str, met: bool) -> list[str]:
    return [measure, result, target, "yes" if met else "**no**"]


def print_targets(verdicts: Sequence[Sequence[str]]) -> None:
    print("\n" + markdown_table(["Measure", "Result", "Target", "Met"], verdicts))


def results_table(verdicts: Sequence[Sequence[str]], title: str = "Measure") -> str:
    """The page gets the results. Their targets are only printed."""
    print_targets(verdicts)
    return markdown_table([title, "Result"], [row[:2] for row in verdicts])


def publish(report: Path | None, name: str, text: str) -> None:
    """Print the text, and put it between the report's two comments of this name."""
    print(f"\n{text}")
    if report is not None:
        begin, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        page = report.read_text()
        report.write_text(f"{page[: page.index(begin)]}{begin}\n{text}\n{page[page.index(end) :]}")


def median_seconds(
    action: Callable[[Any], object], inputs: Iterator[Any], budget: float = 1
) -> float:
    """Calls the action on input after input, for about the budget and at least three times."""
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < deadline:
        given = next(inputs)
        start = time.perf_counter()
        result = action(given)
        times.append(time.perf_counter() - start)
        del result
    return statistics.median(times)


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    value = seconds * scale
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the data")
    parser.add_argument("--report", type=Path, help="the page whose tables to rewrite")
    return parser
