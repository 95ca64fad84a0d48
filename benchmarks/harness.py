"""Timing whole programs, and writing the results into the docs."""

import os
import platform
import subprocess
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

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


def publish(report: Path | None, name: str, text: str) -> None:
    """Print the text, and put it between the report's two comments of this name."""
    print(f"\n{text}")
    if report is not None:
        begin, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        page = report.read_text()
        report.write_text(f"{page[: page.index(begin)]}{begin}\n{text}\n{page[page.index(end) :]}")
