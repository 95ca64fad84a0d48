"""Random resized crops of JPEGs, beside Pillow, DALI, torchcodec and SPDL.

See docs/performance.md.
"""

import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shardsmith as ss
import torch
from harness import (
    CORES,
    arguments,
    describe_machine,
    evict,
    in_child,
    markdown_table,
    publish,
    results_table,
    verdict,
)
from pack_images import collage
from PIL import Image
from torchvision.transforms import v2

SIZES = {(500, 375): 1536, (1600, 1200): 256}
BATCH = 32
SIDE = 224
RUNS = 3
# A function that gives an epoch's batches, each of (32, 3, 224, 224) bytes.
Epochs = Callable[[], Iterable[Any]]


@dataclass
class Job:
    folder: Path
    # Otherwise every picture is taken whole and in order, so that the results can be compared.
    is_random: bool = True

    @property
    def files(self) -> list[str]:
        return sorted(map(str, (self.folder / "jpegs").iterdir()))

    @property
    def scale(self) -> tuple[float, float]:
        return (0.08, 1.0) if self.is_random else (1.0, 1.0)

    @property
    def ratio(self) -> tuple[float, float]:
        return (3 / 4, 4 / 3) if self.is_random else (4 / 3, 4 / 3)


def prepare(work: Path, size: tuple[int, int], count: int) -> Path:
    folder = work / f"photographs-{size[0]}"
    if not (folder / "packed").exists():
        (folder / "jpegs").mkdir(parents=True, exist_ok=True)
        rng = random.Random(0)
        for i in range(count):
            left, top = rng.randrange(3900 - size[0]), rng.randrange(3000 - size[1])
            part = collage().crop((left, top, left + size[0], top + size[1]))
            part.save(folder / f"jpegs/{i:06}.jpg", quality=90)
        ss.pack_images(folder / "jpegs", folder / "packed", quiet=True)
    return folder


def with_shardsmith(job: Job, **options: Any) -> Epochs:
    decode = ss.Decode(
        SIDE, crop="random_resized", flip=job.is_random, scale=job.scale, ratio=job.ratio, **options
    )
    loader = ss.Loader(ss.open(job.folder / "packed"), BATCH, shuffle=job.is_random, decode=decode)
    return lambda: (batch["image"] for batch in loader)


class Files(torch.utils.data.Dataset[Any]):
    def __init__(self, job: Job, read: Callable[[str], Any]) -> None:
        self.files, self.read = job.files, read
        self.transform = v2.Compose(
            [
                v2.RandomResizedCrop(SIDE, job.scale, job.ratio),
                v2.RandomHorizontalFlip(0.5 * job.is_random),
                v2.PILToTensor(),
            ]
        )

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, i: int) -> Any:
        return self.transform(self.read(self.files[i]))


def in_data_loader(job: Job, read: Callable[[str], Any]) -> Epochs:
    loader = torch.utils.data.DataLoader(
        Files(job, read), BATCH, job.is_random, num_workers=CORES, persistent_workers=True
    )
    return lambda: loader


def with_pillow(job: Job) -> Epochs:
    return in_data_loader(job, lambda path: Image.open(path).convert("RGB"))


def with_torchcodec(job: Job) -> Epochs:
    from torchcodec.decoders import decode_jpeg

    return in_data_loader(job, decode_jpeg)


def with_dali(job: Job) -> Epochs:
    from nvidia.dali import Pipeline, fn, types

    files = job.files
    pipeline = Pipeline(BATCH, CORES, device_id=None, seed=0)
    with pipeline:
        jpegs, _ = fn.readers.file(files=files, shuffle_after_epoch=job.is_random)
        crops = fn.decoders.image_random_crop(
            jpegs, random_area=list(job.scale), random_aspect_ratio=list(job.ratio)
        )
        pipeline.set_outputs(
            fn.crop_mirror_normalize(
                fn.resize(crops, size=[SIDE, SIDE], interp_type=types.INTERP_LINEAR),
                mirror=fn.random.coin_flip(probability=0.5 * job.is_random),
                dtype=types.UINT8,
            )
        )
    return lambda: (pipeline.run()[0].as_array() for _ in range(len(files) // BATCH))


def with_spdl(job: Job) -> Epochs:
    import spdl.io
    from spdl.pipeline import PipelineBuilder

    chooser = v2.RandomResizedCrop(SIDE, job.scale, job.ratio)

    def decode(path: str) -> Any:
        packets = spdl.io.demux_image(path)
        shape = torch.empty(1, packets.height, packets.width, device="meta")
        box = chooser.make_params([shape])
        steps = "crop={width}:{height}:{left}:{top}".format(**box)
        steps += f",scale={SIDE}:{SIDE}:flags=bilinear,format=rgb24"
        is_flipped = job.is_random and random.random() < 0.5
        return spdl.io.decode_packets(packets, filter_desc=steps + ",hflip" * is_flipped)

    def epoch() -> Iterator[Any]:
        files = job.files
        source = random.sample(files, len(files)) if job.is_random else files
        builder = PipelineBuilder().add_source(source)
        builder.pipe(decode, concurrency=CORES, output_order="input").aggregate(BATCH)
        pipeline = builder.pipe(spdl.io.convert_frames).add_sink(2).build(num_threads=CORES)
        with pipeline.auto_stop():
            for batch in pipeline:
                yield spdl.io.to_numpy(batch).transpose(0, 3, 1, 2)

    return epoch


OURS = "shardsmith"
PILLOW = "DataLoader with Pillow"
FLOATS = "shardsmith, normalized `float32`"
FAST_PEERS = {
    "DALI on the CPU": with_dali,
    "DataLoader with torchcodec": with_torchcodec,
    "SPDL": with_spdl,
}
LOADERS: dict[str, Callable[[Job], Epochs]] = {
    OURS: with_shardsmith,
    FLOATS: partial(with_shardsmith, mean=0.5, std=0.25, dtype="float32"),
    PILLOW: with_pillow,
    **FAST_PEERS,
}


def first_batch(name: str, folder: Path) -> Any:
    batch = np.asarray(next(iter(LOADERS[name](Job(folder, False))()))).astype(float)
    return (batch * 0.25 + 0.5) * 255 if name == FLOATS else batch


def differences(folder: Path) -> dict[str, float]:
    """The mean difference from Pillow's values, which shows that all do the same work."""
    batches = {name: in_child(partial(first_batch, name, folder)) for name in LOADERS}
    found = {name: float(np.abs(own - batches[PILLOW]).mean()) for name, own in batches.items()}
    assert max(found.values()) < 4, found
    return found


def rates(name: str, folder: Path, count: int) -> tuple[float, float]:
    """Of a warm epoch, and of the cold one before it."""
    evict(folder)
    epochs = LOADERS[name](Job(folder))
    found = []
    for _ in range(2):
        start = time.perf_counter()
        assert sum(len(batch) for batch in epochs()) == count
        found.append(count / (time.perf_counter() - start))
    return found[1], found[0]


def memory_by_epoch(folder: Path) -> list[int]:
    def used() -> int:
        return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) << 10

    before = used()
    epochs = with_shardsmith(Job(folder))
    return [max(used() for _ in epochs()) - before for _ in range(3)]


def main() -> None:
    options = arguments(__doc__).parse_args()
    torch.set_num_threads(1)
    # So that no child spends its time importing them.
    for module in ("nvidia.dali", "spdl.io", "spdl.pipeline", "torchcodec.decoders"):
        __import__(module)
    cells: dict[str, list[str]] = {name: [] for name in LOADERS}
    header, verdicts, sizes = ["Images a second, decoded"], [], []
    for size, count in SIZES.items():
        folder = in_child(partial(prepare, options.work, size, count))
        label = f"{size[0]}×{size[1]}"
        mean_bytes = statistics.mean(Path(file).stat().st_size for file in Job(folder).files)
        sizes.append(f"{count:,} JPEGs of {label} and {mean_bytes / 1000:.0f} kB")
        header += [label, f"{label}, cold", "Difference from Pillow"]
        apart = differences(folder)
        runs = [
            {n: in_child(partial(rates, n, folder, count)) for n in LOADERS} for _ in range(RUNS)
        ]
        medians = {name: np.median([run[name] for run in runs], axis=0) for name in LOADERS}
        for name, (warm, cold) in medians.items():
            cells[name] += [f"{warm:,.0f}", f"{cold:,.0f}", f"{apart[name]:.1f}"]
        best = max(FAST_PEERS, key=lambda name: medians[name][0])
        for peer, target in [(PILLOW, 3.5), (best, 1.5)]:
            ratio = medians[OURS][0] / medians[peer][0]
            measure = f"{label}, against {peer}"
            verdicts.append(
                verdict(measure, f"{ratio:.1f}×", f"{target}× or more", ratio >= target)
            )
        peaks = np.median([in_child(partial(memory_by_epoch, folder)) for _ in range(5)], axis=0)
        listed = ", ".join(f"{peak / 1e6:.0f}" for peak in peaks) + " MB"
        measure = f"{label}, peak private memory in three epochs"
        verdicts.append(verdict(measure, listed, "flat", peaks[2] < 1.1 * peaks[0]))
    packages = ["pillow", "torchvision", "nvidia-dali-cuda120", "torchcodec", "spdl"]
    parts = [
        f"{', and '.join(sizes)}.\n{describe_machine(packages)}",
        markdown_table(header, [[name, *own] for name, own in cells.items()]),
        results_table(verdicts, "With our defaults"),
    ]
    publish(options.report, "decode_images", "\n\n".join(parts))


if __name__ == "__main__":
    main()
