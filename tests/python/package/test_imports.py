import importlib.util
import subprocess
import sys

import pytest

LIBRARIES = ["hashlib", "ssl", "blosc2", "h5py", "tables", "datasets"]
LIBRARIES += ["torch"] if importlib.util.find_spec("torch") else []
USE = """
assert hashlib.pbkdf2_hmac("sha256", b"a", b"b", 2) and ssl.create_default_context()
shardsmith.write_array("a.h5", [[1, 2]])
shardsmith.write_array("a.b2nd", [[1, 2]])
import hdf5plugin
assert h5py.File("a.h5")["data"][0, 1] == shardsmith.open_array("a.h5")[0, 1] == 2
assert tables.open_file("a.h5").root.data[0, 1] == blosc2.open("a.b2nd")[0, 1] == 2
shardsmith.pack_table(datasets.Dataset.from_dict({"id": [1, 2]}), "out", test=1e-9)
assert datasets.load_dataset("out", cache_dir="cache")["train"][1] == {"id": 2}
if "torch" in dir():
    assert shardsmith.open("out").with_format("torch")[:]["id"].sum() == 3
"""


@pytest.mark.parametrize("order", [["shardsmith", *LIBRARIES], [*LIBRARIES, "shardsmith"]])
def test_other_copies_of_our_libraries_work_beside_ours_in_either_order(order):
    assert subprocess.run([sys.executable, "-c", f"import {', '.join(order)}{USE}"]).returncode == 0


def test_pythons_own_openssl_is_loaded_before_the_engine_loads_the_systems():
    script = "import shardsmith, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert loaded.index("_hashlib") < loaded.index("shardsmith._core")
