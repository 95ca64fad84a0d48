"""Chats from JSON Lines to packed batches, beside `datasets` with transformers and TRL."""

import gzip
import hashlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from harness import (
    CORES,
    arguments,
    bring_into_cache,
    describe_machine,
    duration,
    evict,
    in_child,
    markdown_table,
    publish,
    results_table,
    verdict,
)

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT, BATCH = 4096, 8
RUNS = 3
Batches = Iterable[dict[str, Any]]


def write_chats(corpus: Path, path: Path, count: int) -> None:
    """Stretches of the corpus, none used twice: one to four short questions with longer answers."""
    records = map(json.loads, gzip.decompress(corpus.read_bytes()).splitlines())
    text = "\n\n".join(record["text"] for record in records if record["lang"] == "en")
    rng, done = random.Random(0), 0
    with path.open("w") as out:
        for _ in range(count):
            messages = []
            for role, median in [("user", 130), ("assistant", 450)] * rng.choice([1, 1, 2, 3, 4]):
                length = min(int(median * rng.lognormvariate(0, 0.7)), 4 * median)
                messages.append({"role": role, "content": text[done : done + length]})
                done = (done + length) % len(text)
            out.write(json.dumps({"messages": messages}, ensure_ascii=False) + "\n")


def with_shardsmith(chats: Path, model: str, out: Path, template: str | None = None) -> Batches:
    import shardsmith as ss

    options: dict[str, Any] = {"chat_template": template, "split": "train", "quiet": True}
    ss.pack_text(chats, out, model, messages_column="messages", **options)
    options = {"packing": "whole", "style": "transformers", "format": "torch"}
    return ss.Loader(ss.open(out), BATCH, context=CONTEXT, overlong="cut", **options)


def with_trl(chats: Path, model: str, out: Path, template: str) -> Batches:
    """SFTTrainer's steps, but with chats tokenized a batch at a time, which is faster."""
    import datasets
    from torch.utils.data import DataLoader
    from transformers import PreTrainedTokenizerFast
    from trl import pack_dataset
    from trl.trainer.sft_trainer import DataCollatorForLanguageModeling

    # AutoTokenizer would leave out a step of this model's tokenizer.json, which splits digits.
    tokenizer = PreTrainedTokenizerFast.from_pretrained(model)

    def tokenize(batch: dict[str, Any]) -> dict[str, Any]:
        found = tokenizer.apply_chat_template(
            batch["messages"], chat_template=template, return_assistant_tokens_mask=True
        )
        ids = [np.array(one, np.int32) for one in found["input_ids"]]
        pairs = zip(found["assistant_masks"], ids, strict=True)
        return {"input_ids": ids, "labels": [np.where(mask, one, -100) for mask, one in pairs]}

    rows = datasets.Dataset.from_json(str(chats), cache_dir=str(out))
    rows = rows.map(tokenize, batched=True, remove_columns=["messages"], num_proc=CORES)
    rows = pack_dataset(rows, CONTEXT).with_format("numpy")
    collate = DataCollatorForLanguageModeling(tokenizer.pad_token_id)
    return DataLoader(rows, BATCH, shuffle=True, collate_fn=collate)


def examples_in(batches: Batches) -> tuple[list[bytes], float]:
    """The sorted digests of each example's ids and labels, and the share of positions they fill."""
    digests, filled, positions = [], 0, 0
    for batch in batches:
        ids, labels = (batch[name].numpy().ravel() for name in ("input_ids", "labels"))
        positions += len(ids)
        for begin, end in pairwise(batch["cu_seq_lens_q"].tolist()):
            if (labels[begin:end] != -100).any():
                both = ids[begin:end].tobytes() + labels[begin:end].tobytes()
                digests.append(hashlib.sha256(both).digest())
                filled += end - begin
    return sorted(digests), filled / positions


def timed(prepare: Callable[[], Batches]) -> tuple[float, float]:
    """The seconds until the loader is made, and until its epoch ends."""
    start = time.perf_counter()
    batches = prepare()
    ready = time.perf_counter()
    for _ in batches:
        pass
    return ready - start, time.perf_counter() - start


def find_peers(work: Path) -> None:
    """transformers is installed apart, and TRL beside the data."""
    if not (work / "peers/trl").exists():
        install = ["pip", "install", "--quiet", "--no-deps", "--target", work / "peers", "trl"]
        subprocess.run([sys.executable, "-m", *install], check=True)
    sys.path[:0] = [str(Path(sys.prefix, "transformers")), str(work / "peers")]
    os.environ |= {"HF_DATASETS_DISABLE_PROGRESS_BARS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def main() -> None:
    parser = arguments(__doc__)
    public = Path(os.environ.get("SHARDSMITH_TEST_DATA", "."), "text")
    parser.add_argument("--corpus", type=Path, default=public / "corpus.jsonl.gz")
    parser.add_argument("--chats", type=int, default=10_000)
    given = parser.parse_args()
    if not given.corpus.exists():
        parser.error("name a --corpus, or set SHARDSMITH_TEST_DATA")
    work = given.work.resolve() / "chats"
    work.mkdir(parents=True, exist_ok=True)
    find_peers(work)
    # Each run is a fork of this process, so that no side's imports are timed.
    import shardsmith  # noqa: F401
    import trl.trainer.sft_trainer  # noqa: F401
    from huggingface_hub import snapshot_download
    from transformers import AutoTokenizer
    from trl.chat_template_utils import get_training_chat_template

    model = snapshot_download(MODEL, allow_patterns=["*token*.json", "config.json"])
    marked = get_training_chat_template(AutoTokenizer.from_pretrained(model))
    chats, out = work / "chats.jsonl", work / "out"
    write_chats(given.corpus, chats, given.chats)
    peer, ours = "`datasets`, transformers and TRL", "shardsmith"
    programs = {
        peer: partial(with_trl, chats, model, out, marked),
        ours: partial(with_shardsmith, chats, model, out, marked),
        "shardsmith, deriving masks": partial(with_shardsmith, chats, model, out),
    }

    def afresh(action: Callable[..., Any], name: str) -> Any:
        shutil.rmtree(out, ignore_errors=True)
        os.sync()
        return in_child(lambda: action(programs[name]))

    found = {name: afresh(lambda prepare: examples_in(prepare()), name) for name in programs}
    assert found[ours][0] == found[peer][0]
    assert all(len(digests) == given.chats for digests, _ in found.values())
    times: dict[tuple[str, Any], list[tuple[float, float]]] = {}
    for place in [bring_into_cache, evict] * RUNS:
        for name in programs:
            place(chats)
            times.setdefault((name, place), []).append(afresh(timed, name))
    shutil.rmtree(out)

    def median(name: str, place: Any = bring_into_cache, part: int = 1) -> float:
        return statistics.median(pair[part] for pair in times[name, place])

    header = ["Program", "Until the loader is made", "With one epoch", "From a cold disk", "Filled"]
    lines = [
        [
            name,
            *map(duration, [median(name, part=0), median(name), median(name, evict)]),
            f"{found[name][1]:.1%}",
        ]
        for name in programs
    ]
    ratio = median(peer) / median(ours)
    outcome = verdict(
        "Chats to packed batches, against TRL", f"{ratio:.1f}×", "5× or more", ratio >= 5
    )
    parts = [
        f"{given.chats:,} chats in {chats.stat().st_size / 1e6:.0f} MB of JSON Lines, to batches "
        f"of {BATCH} windows of {CONTEXT:,} tokens; {RUNS} runs each.\n"
        + describe_machine(["datasets", "transformers", "tokenizers", "trl", "jinja2"]),
        markdown_table(header, lines),
        results_table([outcome]),
    ]
    publish(given.report, "pack-chats", "\n\n".join(parts))


if __name__ == "__main__":
    main()
