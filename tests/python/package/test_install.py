"""The build as others meet it. scripts/check-wheel tests the wheel."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import shardsmith as ss
from support import PROJECT, write


def call(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def test_a_cpp_program_outside_the_tree_builds_against_an_installation_that_has_moved():
    call("cmake", "--install", PROJECT / "build/release", "--prefix", Path("first").resolve())
    prefix = Path(shutil.move("first", "installed")).resolve()
    assert sorted(os.listdir(prefix)) == ["bin", "include", "lib"]
    shutil.copytree(PROJECT / "examples/cpp", "example")
    call("cmake", "-S", "example", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", "build")
    printed = call("build/pack_and_read", write("a.csv", "n\n1\n2\n3\n"), "out").stdout
    assert list(map(json.loads, printed.splitlines())) == [{"n": 3}, {"n": 1}]
    assert call(prefix / "bin/shardsmith", "verify", "out").stdout.startswith("OK")


def test_missing_libraries_give_one_message_with_the_line_that_installs_them():
    Path("nothing").mkdir()
    hidden = ["-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    environment = os.environ | {"PKG_CONFIG_LIBDIR": str(Path("nothing").resolve())}
    error = call("cmake", "-S", PROJECT, "-B", "build", *hidden, env=environment, status=1).stderr
    assert error.count("CMake Error") == 1
    missing = "libfmt-dev libhdf5-dev libjpeg-dev libspng-dev libwebp-dev liblz4-dev"
    missing += " libpcre2-dev libzstd-dev"
    assert f"sudo apt-get install {missing}\n" in error


def test_the_package_shows_only_its_documented_names():
    reference = (PROJECT / "docs/python.md").read_text()
    assert {name for name in vars(ss) if not name.startswith("_")} == set(ss.__all__)
    for name in ss.__all__:
        assert re.search(rf"`(ss\.)?{name}\b", reference), name
        members = vars(getattr(ss, name)) if isinstance(getattr(ss, name), type) else []
        for member in members:
            assert member.startswith("_") or re.search(rf"\b{member}\b", reference), (name, member)


def test_the_example_in_the_cpp_reference_compiles():
    [code] = re.findall(r"```cpp\n(.*?)```", (PROJECT / "docs/cpp.md").read_text(), re.DOTALL)
    folders = [f"-I{PROJECT / 'include'}", f"-I{PROJECT / '.venv/arrow/pyarrow/include'}"]
    call("c++", "-std=c++20", "-fsyntax-only", *folders, write("a.cc", code))
