"""The method of HunyuanDiT's csv2arrow.py, as a baseline: pool_baseline.py CSV DIR PROCESSES

pandas reads the list. For each 5,000 rows, a pool of processes reads and hashes the files and asks
Pillow their sizes; the results go through a DataFrame into one Arrow file. Nothing is synced.
"""

import hashlib
import multiprocessing
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
from PIL import Image

SHARD_ROWS = 5000


def load(path: str, caption: str) -> tuple[str, str, int, int, bytes]:
    contents = Path(path).read_bytes()
    with Image.open(path) as picture:
        return caption, hashlib.md5(contents).hexdigest(), picture.width, picture.height, contents


def write_shard(rows: list[tuple[str, str, int, int, bytes]], path: Path) -> None:
    frame = pd.DataFrame(rows, columns=["text_zh", "md5", "width", "height", "image"])
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def main(list_path: str, output: Path, processes: int) -> None:
    output.mkdir()
    with multiprocessing.Pool(processes) as pool:
        wanted = pd.read_csv(list_path)[["img_path", "text_zh"]].to_numpy()
        for number, start in enumerate(range(0, len(wanted), SHARD_ROWS)):
            write_shard(
                pool.starmap(load, wanted[start : start + SHARD_ROWS]),
                output / f"{number:05}.arrow",
            )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
