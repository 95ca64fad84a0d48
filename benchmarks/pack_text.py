"""`pack text` and the tokenizer, beside SAGE's method, gigatoken and sentencepiece."""

import gzip
import json
import os
import random
import resource
import shutil
import statistics
import string
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import awkward
import gigatoken
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import sentencepiece
import shardsmith as ss
from harness import (
    CORES,
    Command,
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
BASELINE = Path(__file__).with_name("serial_baseline.py")
RUNS = 5
LANGUAGES = {"all": "Whole corpus", "zh": "Chinese", "ja": "Japanese"}


def cipher(corpus: Path, path: Path, times: int) -> None:
    """The corpus under several shifts of the alphabet: each copy is new words to a cache."""
    small = string.ascii_lowercase
    with path.open("w") as out:
        for shift in range(times):
            table = str.maketrans(small, small[shift:] + small[:shift])
            for record in map(json.loads, corpus.read_bytes().splitlines()):
                shifted = {**record, "text": record["text"].translate(table)}
                out.write(json.dumps(shifted, ensure_ascii=False) + "\n")


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_packing(corpus: Path, model: Path, work: Path) -> tuple[str, list[list[str]]]:
    zipped, tenfold = work / "corpus.jsonl.gz", work / "tenfold.jsonl"
    zipped.write_bytes(gzip.compress(corpus.read_bytes(), 6))
    cipher(corpus, tenfold, 10)

    def ours(source: Path, *flags: str) -> Command:
        return [COMMAND, "pack", "text", source, "-o", "out", "--tokenizer", model, "-q", *flags]

    def fresh(command: Command) -> Command:
        shutil.rmtree(work / "out", ignore_errors=True)
        return command

    programs = {
        "SAGE's method, not synced": [sys.executable, BASELINE, corpus, model, "out"],
        "shardsmith": ours(corpus),
        "shardsmith `--no-sync`": ours(corpus, "--no-sync"),
        "shardsmith, gzipped input": ours(zipped),
        "shardsmith `--drop-text`": ours(corpus, "--drop-text"),
    }
    times: dict[str, list[float]] = {name: [] for name in programs}
    busy: dict[str, list[float]] = {name: [] for name in programs}
    sizes, expected = {}, None
    for run in range(RUNS):
        # The baseline's rows are needed first.
        order = random.Random(run).sample([*programs], len(programs)) if run else programs
        for name in order:
            before = children_seconds()
            times[name].append(seconds_of(fresh(programs[name]), work))
            busy[name].append((children_seconds() - before) / times[name][-1])
            if run == 0:
                shards = sorted((work / "out").rglob("*.parquet"))
                sizes[name] = sum(shard.stat().st_size for shard in shards)
                rows = pa.concat_tables(map(pq.read_table, shards)).sort_by("id")
                expected = expected or rows
                wanted = expected.select(rows.column_names)
                assert rows.cast(wanted.schema).equals(wanted), name
    median = {name: statistics.median(values) for name, values in times.items()}
    cores = {name: statistics.median(values) for name, values in busy.items()}
    table = markdown_table(
        ["Program", "Median", "Range", "Cores busy", "Output"],
        [
            [
                name,
                duration(median[name]),
                f"{min(times[name]):.2f} to {max(times[name]):.2f} s",
                f"{cores[name]:.1f}",
                f"{sizes[name] / 1e6:.0f} MB",
            ]
            for name in programs
        ],
    )
    baseline = median["SAGE's method, not synced"]
    ratio, unsynced = baseline / median["shardsmith"], baseline / median["shardsmith `--no-sync`"]
    once, ten = (
        statistics.median(peak_private_bytes(fresh(ours(path)), work) for _ in range(RUNS)) / 1e6
        for path in (corpus, tenfold)
    )
    shutil.rmtree(work / "out")
    tenfold.unlink()
    return table, [
        verdict("Packing against SAGE's method", f"{ratio:.0f}×", "40× or more", ratio >= 40),
        verdict("The same with `--no-sync`", f"{unsynced:.0f}×", "40× or more", unsynced >= 40),
        verdict("Peak private memory", f"{once:.0f} MB", "under 600 MB", once < 600),
        verdict("At ten times the input", f"{ten:.0f} MB", "no more, within 5%", ten < 1.05 * once),
    ]


def flat(ids: Any) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(ids, awkward.Array):
        return awkward.to_numpy(awkward.num(ids)), awkward.to_numpy(awkward.flatten(ids))
    if isinstance(ids, pa.Array):
        return ids.value_lengths().to_numpy(), ids.flatten().to_numpy()
    return np.array([len(row) for row in ids]), np.concatenate(ids)


def cold_speeds(makers: list[Callable[[], Callable[..., Any]]], texts: list[str]) -> list[float]:
    """In MB/s. Each run has a tokenizer that was just loaded, and its loading is not timed."""
    times: list[list[float]] = [[] for _ in makers]
    expected = None
    for _ in range(RUNS):
        for make, taken in zip(makers, times, strict=True):
            encode = make()
            start = time.perf_counter()
            ids = encode(texts)
            taken.append(time.perf_counter() - start)
            expected = expected or flat(ids)
            assert all(map(np.array_equal, flat(ids), expected))
    size = sum(len(text.encode()) for text in texts)
    return [size / statistics.median(taken) / 1e6 for taken in times]


def measure_encoding(corpus: Path, models: Path) -> tuple[str, list[list[str]]]:
    records = [json.loads(line) for line in corpus.read_bytes().splitlines()]

    def with_sentencepiece(path: str) -> Callable[..., Any]:
        processor = sentencepiece.SentencePieceProcessor(model_file=path, num_threads=CORES)
        return lambda texts: processor.encode(texts, return_type="numpy")

    contests = [
        (
            "mistral01.model",
            "gigatoken",
            lambda path: gigatoken.Tokenizer.from_sentencepiece(path).encode_batch,
            {"all": 1},
        ),
        (
            "gpt2.tokenizer.json",
            "gigatoken",
            lambda p: gigatoken.Tokenizer(p).encode_batch,
            {"all": 0.5},
        ),
        ("nai-t5.model", "sentencepiece", with_sentencepiece, {"all": 5, "zh": 3, "ja": 3}),
    ]
    lines, verdicts = [], []
    for name, peer, load, targets in contests:
        path = str(models / name)
        for language, title in LANGUAGES.items():
            texts = [record["text"] for record in records if language in ("all", record["lang"])]
            if not texts:
                continue
            makers = [lambda p=path: ss.Tokenizer(p).encode_batch, lambda p=path, f=load: f(p)]
            ours, theirs = cold_speeds(makers, texts)
            ratio = f"{ours / theirs:.1f}×"
            lines.append([f"`{name}`", title, f"{ours:.0f}", f"{theirs:.0f} ({peer})", ratio])
            if target := targets.get(language):
                what = "" if language == "all" else f" {title}"
                measure = f"Encoding{what} with `{name}` against {peer}"
                met = ours >= target * theirs
                verdicts.append(verdict(measure, ratio, f"{target}× or more", met))
    header = ["Model", "Text", "shardsmith, MB/s", "Peer, MB/s", "Ratio"]
    return markdown_table(header, lines), verdicts


def main() -> None:
    parser = arguments(__doc__)
    public = Path(os.environ.get("SHARDSMITH_TEST_DATA", "."), "text")
    parser.add_argument(
        "--corpus",
        type=Path,
        default=public / "corpus.jsonl.gz",
        help="JSON Lines with id (a digest), text, domain_tag, quality_tier and lang",
    )
    parser.add_argument("--models", type=Path, default=public / "models")
    given = parser.parse_args()
    if not given.corpus.exists():
        parser.error("name a --corpus and --models, or set SHARDSMITH_TEST_DATA")
    work = given.work.resolve() / "text"
    work.mkdir(parents=True, exist_ok=True)
    corpus = work / "corpus.jsonl"
    contents = given.corpus.read_bytes()
    corpus.write_bytes(gzip.decompress(contents) if given.corpus.suffix == ".gz" else contents)

    packing, verdicts = measure_packing(corpus, given.models.resolve() / "mistral01.model", work)
    encoding, more = measure_encoding(corpus, given.models)
    heading = f"{corpus.stat().st_size / 1e6:.0f} MB of JSON Lines; {RUNS} runs each.\n"
    parts = [
        heading + describe_machine(["pyarrow", "sentencepiece", "gigatoken"]),
        packing,
        encoding,
        results_table(verdicts + more),
    ]
    publish(given.report, "pack-text", "\n\n".join(parts))


if __name__ == "__main__":
    main()
