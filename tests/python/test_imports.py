import subprocess
import sys

import pytest

OTHERS = "import hashlib, ssl, blosc2, h5py, tables"
USE = """
assert hashlib.pbkdf2_hmac("sha256", b"a", b"b", 2) and ssl.create_default_context()
shardsmith.write_array("a.h5", [[1, 2]])
import hdf5plugin
assert h5py.File("a.h5")["data"][0, 1] == shardsmith.open_array("a.h5")[0, 1] == 2
"""


@pytest.mark.parametrize("imports", [f"import shardsmith; {OTHERS}", f"{OTHERS}, shardsmith"])
def test_other_copies_of_our_libraries_work_beside_ours_in_either_order(imports):
    assert subprocess.run([sys.executable, "-c", imports + USE]).returncode == 0
