"""A terminal shows progress, and data cannot steer it."""

import json
import os
import pty
import subprocess
import unicodedata

import h5py
import numpy as np
import pytest
import shardsmith as ss
from support import COMMAND, jsonl_text, run, write

CONTROLS = "\x07\x1b\x7f\x85\x9b\u061c\u200e\u200f\u2028\u2029\u202a\u202b\u202c\u202d\u202e"
CONTROLS += "\u2066\u2067\u2068\u2069"
# The joiners are part of how Persian and emoji are spelled.
WORDS = "é שלום می\u200cخواهم 👩\u200d🔬"


def check(text):
    assert not {c for c in text if c in CONTROLS or unicodedata.category(c) == "Cc"} - {"\n"}


def shown(*arguments, status=0):
    result = run(*arguments, status=status)
    check(result.stdout + result.stderr)
    return result.stdout


def test_rows_names_summaries_and_errors_have_their_control_characters_escaped():
    row = {CONTROLS: "\\" + CONTROLS, "nested": {CONTROLS: [CONTROLS]}, "words": WORDS}
    source = write(f"{CONTROLS}.jsonl", jsonl_text([row] * 200) + "{" + CONTROLS)
    shown("pack", "table", source, "-o", CONTROLS)
    json.loads(shown("pack", "table", source, "-o", "out", "--json"))
    assert json.loads(shown("show", CONTROLS, "--json").splitlines()[0]) == row
    assert WORDS in shown("show", CONTROLS)
    for command in ("info", "verify"):
        shown(command, CONTROLS)
        json.loads(shown(command, CONTROLS, "--json"))
        shown(command, "no" + CONTROLS, status=1)
    shown(CONTROLS, status=2)

    dataset = ss.open(CONTROLS)
    check(repr(dataset) + str(ss.verify(CONTROLS)) + str(ss.pack_table(dataset, "2" + CONTROLS)))
    with pytest.raises(ss.Error) as caught:
        ss.open(CONTROLS, split=CONTROLS)
    check(str(caught.value))


def test_arrays_and_their_attributes_have_their_control_characters_escaped():
    np.save("a.npy", np.array([CONTROLS]))
    assert json.dumps(CONTROLS) in shown("slice", "a.npy", ":")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset(CONTROLS, data=[1]).attrs[CONTROLS] = CONTROLS
    shown("info", "a.h5")
    found = json.loads(shown("info", "a.h5", "--json"))
    assert (found["name"].lstrip("/"), found["attrs"]) == (CONTROLS, {CONTROLS: CONTROLS})
    check(repr(ss.open_array("a.h5", CONTROLS)))


@pytest.mark.parametrize("quiet", [[], ["--quiet"]])
def test_a_terminal_gets_a_progress_bar(quiet):
    write("a.csv", "n\n" + "1\n" * 2000)
    controller, terminal = pty.openpty()
    with subprocess.Popen(
        [COMMAND, "pack", "table", "a.csv", "-o", "out", *quiet], stderr=terminal
    ):
        os.close(terminal)
        with open(controller, "rb", buffering=0) as screen:
            try:
                shown = screen.read(4096)
            except OSError:
                shown = b""
    assert (b"rows" in shown and b"/s" in shown) == (not quiet)
