"""Timing whole programs, and writing the results into the docs."""

import argparse
import os
import platform
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0))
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
