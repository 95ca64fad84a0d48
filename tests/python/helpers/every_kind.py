"""Packs and reads each kind of data with the command, and only the package's requirements.

It leaves hashes.txt, which must be the same whatever pyarrow is installed.
"""

import base64
import datetime
import json
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import shardsmith as ss


def pack(kind, *arguments):
    output = f"{kind}.out"
    for command in (["pack", kind, *arguments, "-o"], ["verify"], ["report", "-o", "page.html"]):
        subprocess.run(["shardsmith", *command, output], check=True)
    return ss.open(output)[-1]


Path("rows.csv").write_text("path,text\npixel.gif,one\npixel.gif,two\n")
assert pack("table", "rows.csv", "--format", "parquet")["text"] == "two"

pixel = b"GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2\x44\1\0;"
Path("pixel.gif").write_bytes(pixel)
assert pack("images", "rows.csv")["image"] == pixel

ranks = (b"%s %d\n" % (base64.b64encode(bytes([byte])), byte) for byte in range(256))
Path("bytes.tiktoken").write_bytes(b"".join(ranks))
options = ["--tokenizer", "bytes.tiktoken", "--pattern", "cl100k_base", "--split", "train"]
assert pack("text", "rows.csv", *options)["tokens"] == list(b"two")

Path("chats.jsonl").write_text(json.dumps({"chat": [{"role": "assistant", "content": "two"}]}))
template = "{% for m in messages %}>{{ m.content }}<|endoftext|>{% endfor %}"
options += ["--messages-column", "chat", "--chat-template", template, "--overwrite"]
assert pack("text", "chats.jsonl", *options)["loss_mask"] == [0, 1, 1, 1, 1]

values = np.arange(60.0).reshape(3, 4, 5)
ss.write_array("a.h5", values)
assert np.array_equal(pack("arrays", "a.h5")["array"][:, 2], values[:, 2])

base = ["Base", np.int32([3, 3]), [["p", values, [], "DataArray_t"]], "CGNSBase_t"]
ss.pack_cgns([["CGNSTree", None, [base], "CGNSTree_t"]], "trees")
ss.export_cgns("trees", "files")
assert np.array_equal(pack("cgns", "files")["sample"].field("p")[0], values)


class Unit(pa.ExtensionType):
    def __arrow_ext_serialize__(self):
        return b"metres"

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls(storage, "unit")


rows = [{"day": datetime.date(2000, 1, n), "tags": {"a": ["b"] * n}, "x": values} for n in (1, 2)]
table = pa.table({"class": pa.array(["a", "b"]).dictionary_encode()})
table = table.append_column("height", pa.array([1.5, None]).cast(Unit(pa.float64(), "unit")))
for format in ("arrow", "parquet"):
    ss.pack_table(rows, f"rows.{format}.out", format=format)
    ss.pack_table(table, f"table.{format}.out", format=format)
hashes = (f"{path} {ss.info(path)['dataset_hash']}\n" for path in sorted(Path().glob("*.out")))
Path("hashes.txt").write_text("".join(hashes))
