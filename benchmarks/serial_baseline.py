"""The method of SAGE's data/shard.py: one document at a time, through Python lists, into Parquet.

Usage: serial_baseline.py CORPUS MODEL FOLDER
"""

import json
import sys
from itertools import count, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sentencepiece

ROWS_PER_SHARD = 2048


def main(corpus: str, model: str, folder: str) -> None:
    processor = sentencepiece.SentencePieceProcessor(model_file=model)

    def tokenized(line: bytes) -> dict[str, Any]:
        record: dict[str, Any] = json.loads(line)
        ids = processor.encode(record["text"], out_type=int)
        share = int(record["id"][:8], 16) / (2**32 - 1)
        split = "train" if share >= 0.011 else "validation" if share >= 0.001 else "test"
        return record | {"tokens": ids, "token_count": len(ids), "split": split}

    Path(folder).mkdir()
    with open(corpus, "rb") as lines:
        for number in count():
            rows = [tokenized(line) for line in islice(lines, ROWS_PER_SHARD)]
            if not rows:
                break
            pq.write_table(pa.Table.from_pylist(rows), f"{folder}/{number:05}.parquet")


if __name__ == "__main__":
    main(*sys.argv[1:])
