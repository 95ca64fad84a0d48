"""WordPiece and Unigram from a tokenizer.json, beside the batch encoding of tokenizers."""

import gzip
import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shardsmith as ss
import tokenizers
from harness import arguments, describe_machine, markdown_table, print_targets, publish, verdict
from huggingface_hub import hf_hub_download

MODELS = {
    "BERT, uncased": "google-bert/bert-base-uncased",
    "BERT, cased": "google-bert/bert-base-cased",
    "BERT, multilingual": "google-bert/bert-base-multilingual-cased",
    "T5": "google-t5/t5-small",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
TARGET = 10
RUNS = 5
Encode = Callable[[list[str]], Any]


def ours(path: str) -> Encode:
    return ss.Tokenizer(path, parse_special=True).encode_batch


def theirs(path: str) -> Encode:
    compiled = tokenizers.Tokenizer.from_file(path).compile()
    return lambda texts: compiled.encode_batch(
        texts, add_special_tokens=False, padding=None, truncation=None
    )


def measure(path: str, texts: list[str]) -> tuple[float, float]:
    """Each run has a new tokenizer, so no cache has seen the texts."""
    times: dict[Callable[[str], Encode], list[float]] = {ours: [], theirs: []}
    for run in range(RUNS):
        results = {}
        for load, seconds in times.items():
            encode = load(path)
            start = time.perf_counter()
            results[load] = encode(texts)
            seconds.append(time.perf_counter() - start)
        if run == 0:
            for ids, encoding in zip(results[ours], results[theirs], strict=True):
                assert np.array_equal(ids.values, encoding.ids), path
    return statistics.median(times[ours]), statistics.median(times[theirs])


def main() -> None:
    parser = arguments(__doc__)
    public = Path(os.environ.get("SHARDSMITH_TEST_DATA", "."), "text/corpus.jsonl.gz")
    parser.add_argument("--corpus", type=Path, default=public, help="gzipped JSON Lines with text")
    options = parser.parse_args()
    if not options.corpus.exists():
        parser.error("name a --corpus, or set SHARDSMITH_TEST_DATA")
    with gzip.open(options.corpus) as lines:
        texts = [json.loads(line)["text"] for line in lines]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    rows, verdicts = [], []
    for name, repository in MODELS.items():
        own, peer = measure(hf_hub_download(repository, "tokenizer.json"), texts)
        ratio = f"{peer / own:.1f}×"
        rows.append([name, f"{megabytes / own:,.0f} MB/s", f"{megabytes / peer:,.0f} MB/s", ratio])
        verdicts.append(verdict(name, ratio, f"{TARGET}×", peer / own >= TARGET))
    table = markdown_table(["Model", "shardsmith", "tokenizers", "Ratio"], rows)
    publish(options.report, "tokenizer-files", f"{describe_machine(['tokenizers'])}\n\n{table}")
    print_targets(verdicts)


if __name__ == "__main__":
    main()
