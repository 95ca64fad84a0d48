"""Packs JPEGs beside the method of csv2arrow.py and beside `cat`. See docs/performance.md."""

import multiprocessing
import random
import shutil
import statistics
import sys
from functools import cache
from pathlib import Path

import pyarrow as pa
import skimage
from harness import (
    CORES,
    Command,
    arguments,
    describe_machine,
    markdown_table,
    peak_private_bytes,
    publish,
    results_table,
    seconds_of,
    verdict,
)
from PIL import Image

PHOTOGRAPHS = ["astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]
SHARDSMITH = Path(sys.executable).parent / "shardsmith"

DURABLE = "shardsmith"
UNSYNCED = "shardsmith `--no-sync`"
BASELINE = f"csv2arrow.py's method, {CORES} processes, not synced"
CAT_SYNC = "`cat` into one file, then `sync`"
CAT = "`cat` into one file"


@cache
def collage() -> Image.Image:
    rng = random.Random(0)
    shipped = Path(skimage.__file__).parent / "data"
    photographs = [Image.open(shipped / name).convert("RGB") for name in PHOTOGRAPHS]
    canvas = Image.new("RGB", (4000, 3000))
    for top in range(0, canvas.height, 300):
        for left in range(0, canvas.width, 400):
            canvas.paste(rng.choice(photographs), (left - rng.randrange(50), top))
    return canvas


def write_jpeg(folder: Path, number: int) -> None:
    rng = random.Random(number)
    width, height = rng.randrange(560, 1100), rng.randrange(500, 900)
    left, top = rng.randrange(3900 - width), rng.randrange(3000 - height)
    collage().crop((left, top, left + width, top + height)).save(
        folder / f"{number:06}.jpg", quality=88
    )


def write_list(path: Path, images: int, repeats: int) -> None:
    rows = (f"images/{row % images:06}.jpg,第 {row} 张照片\n" for row in range(images * repeats))
    path.write_text("img_path,text_zh\n" + "".join(rows), encoding="utf-8")


def prepare(work: Path, images: int) -> int:
    """Make the inputs, unless an earlier run did, and return their bytes."""
    if not (work / "list.csv").exists():
        print(f"Making {images:,} JPEGs in {work}")
        (work / "images").mkdir(parents=True, exist_ok=True)
        with multiprocessing.Pool(CORES) as pool:
            pool.starmap(write_jpeg, [(work / "images", number) for number in range(images)])
        write_list(work / "long.csv", images, 10)
        write_list(work / "list.csv", images, 1)
    return sum(len(path.read_bytes()) for path in (work / "images").iterdir())


def pack(list_name: str, *flags: str) -> Command:
    return [SHARDSMITH, "pack", "images", list_name, "-o", "out", "--quiet", *flags]


COMMANDS: dict[str, Command] = {
    DURABLE: pack("list.csv"),
    UNSYNCED: pack("list.csv", "--no-sync"),
    BASELINE: [
        sys.executable,
        Path(__file__).with_name("pool_baseline.py").resolve(),
        "list.csv",
        "out",
        str(CORES),
    ],
    CAT_SYNC: ["sh", "-c", "mkdir out && find images -type f -exec cat {} + > out/all && sync"],
    CAT: ["sh", "-c", "mkdir out && find images -type f -exec cat {} + > out/all"],
}


def cleared(work: Path) -> Path:
    for name in ("out", "expected"):
        shutil.rmtree(work / name, ignore_errors=True)
    return work


def read_shards(folder: Path) -> pa.Table:
    tables = [
        pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        for path in sorted(folder.rglob("*.arrow"))
    ]
    return pa.concat_tables(tables)


def check_results_are_equal(work: Path, images: int) -> None:
    seconds_of(COMMANDS[BASELINE], cleared(work))
    (work / "out").rename(work / "expected")
    seconds_of(COMMANDS[DURABLE], work)
    ours, expected = read_shards(work / "out"), read_shards(work / "expected")
    for name in expected.column_names:
        if not ours[name].equals(expected[name].cast(ours[name].type)):
            sys.exit(f"The column {name} differs from the baseline's.")
    if len(ours["md5"].unique()) != images:
        sys.exit("The images are not distinct.")


def time_all(work: Path, rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in COMMANDS}
    for turn in range(rounds):
        # Each round has another order, so that no program always follows the same other.
        for name in random.Random(turn).sample(list(COMMANDS), len(COMMANDS)):
            times[name].append(seconds_of(COMMANDS[name], cleared(work)))
            print(f"{times[name][-1]:6.2f} s  {name}", flush=True)
    return times


def report(times: dict[str, list[float]], memory: dict[str, int], memory_at_ten: int) -> str:
    median = {name: statistics.median(runs) for name, runs in times.items()}
    programs = [
        [
            name,
            f"{median[name]:.2f} s",
            f"{min(runs):.2f} to {max(runs):.2f} s",
            f"{memory[name] / 1e6:,.0f} MB" if name in memory else "",
        ]
        for name, runs in times.items()
    ]
    durable, unsynced = median[BASELINE] / median[DURABLE], median[BASELINE] / median[UNSYNCED]
    of_cat = median[DURABLE] / median[CAT_SYNC]
    growth = memory_at_ten / memory[DURABLE]
    targets = [
        ("Speed against csv2arrow.py's method", f"{durable:.1f}×", "3× or more", durable >= 3),
        ("The same with `--no-sync`", f"{unsynced:.1f}×", "6× or more", unsynced >= 6),
        ("Time against `cat` and `sync`", f"{of_cat:.2f}×", "1.3× or less", of_cat <= 1.3),
        (
            "Peak private memory",
            f"{memory[DURABLE] / 1e6:.0f} MB",
            "under 400 MB",
            memory[DURABLE] < 400e6,
        ),
        (
            "The same at ten times the rows",
            f"{memory_at_ten / 1e6:.0f} MB",
            "no more, within 5%",
            growth <= 1.05,
        ),
    ]
    return "\n\n".join(
        [
            markdown_table(["Program", "Median", "Range", "Peak private memory"], programs),
            results_table([verdict(*row) for row in targets]),
        ]
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    work = options.work.resolve() / f"jpegs-{options.images}"
    size = prepare(work, options.images)
    check_results_are_equal(work, options.images)
    times = time_all(work, options.rounds)
    memory = {
        name: peak_private_bytes(COMMANDS[name], cleared(work))
        for name in (DURABLE, UNSYNCED, BASELINE)
    }
    memory_at_ten = peak_private_bytes(pack("long.csv"), cleared(work))
    cleared(work)

    lead = f"{options.images:,} JPEGs, {size / 1e9:.2f} GB; {options.rounds} runs each.\n"
    machine = describe_machine(["pyarrow", "pandas", "pillow"])
    publish(
        options.report, "pack-images", f"{lead}{machine}\n\n{report(times, memory, memory_at_ten)}"
    )


if __name__ == "__main__":
    main()
