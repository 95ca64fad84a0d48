"""scripts/check-layers, on small trees that break its rules."""

import subprocess
import sys

import pytest
from support import PROJECT, write


def complaints():
    command = [sys.executable, PROJECT / "scripts/check-layers"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    return result.stderr


def test_the_layer_check_refuses_an_include_from_above_or_beside():
    write("src/io/a.cc", '#include "base/a.h"\n#include "dataset/b.h"\n#include "columns/c.h"\n')
    write("cli/a.cc", '#include "shardsmith/a.h"\n#include "base/b.h"\n')
    assert complaints().splitlines() == [
        "src/io/a.cc may not include from dataset/",
        "src/io/a.cc may not include from columns/",
        "cli/a.cc may not include from base/",
    ]


@pytest.mark.parametrize("header", ["pack.h", "unheard_of.h"])
def test_the_layer_check_refuses_a_public_header_from_above(header):
    write("src/io/a.cc", f'#include "shardsmith/error.h"\n#include "shardsmith/{header}"\n')
    assert complaints() == (
        f"src/io/a.cc may not include shardsmith/{header}, which is of a higher layer\n"
    )


@pytest.mark.parametrize(
    "line", ['if (recipe == "cgns") {}', '#include "pack/kinds/shared.h"', "f(options.drop_text);"]
)
def test_the_spine_of_a_pack_may_not_name_a_kind(line):
    write("src/pack/kinds/cgns/a.cc", line)
    write("src/pack/a.cc", f"// {line}\nf(options.append);\n{line}\n")
    assert complaints() == ("src/pack/a.cc:3 names a kind of data; ask the pack's Kind instead\n")
