"""What a new user meets: help, suggestions, completion, and text that is safe in a terminal."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shardsmith as ss
from shardsmith import _pack
from support import COMMAND, run, write
from tokenizers_for_tests import write_json
from trees import step


def all_help(*command):
    text = run(*command, "--help").stdout
    yield command, text
    for name in re.findall(r"^  (\w[\w-]*)", text.partition("Subcommands:")[2], re.MULTILINE):
        yield from all_help(*command, name)


def test_every_command_has_an_example_that_parses():
    commands = dict(all_help())
    assert len(commands) > 20
    for command, text in commands.items():
        [example] = re.findall(r"Example: .*?shardsmith ([^)\n]*)", text)
        assert example.startswith(" ".join(command))
        result = subprocess.run([COMMAND, *shlex.split(example)], capture_output=True, text=True)
        assert result.returncode in (0, 1), result.stderr


@pytest.mark.parametrize("kind", ["table", "images", "text", "arrays", "cgns"])
def test_a_packs_flags_keywords_and_type_hints_agree(kind):
    flags = re.findall(r"^  (?:-\w,)?--([\w-]+)", run("pack", kind, "--help").stdout, re.MULTILINE)
    keywords = set(_pack.option_names(kind))
    assert {flag.replace("-", "_") for flag in flags} ^ keywords == {
        "help",
        "output",
        "json",
        "executor",
    }
    hints = {"images": "Image", "arrays": "Array"}.get(kind, kind.title()) + "Options"
    assert getattr(_pack, hints).__annotations__.keys() == keywords - {"tokenizer"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("pakc table a.csv -o new", "pack"),
        ("pack imgs a.csv -o new", "images"),
        ("pack table a.csv --ouptut new", "--output"),
        ("pack table a.csv -o new --shard_rows=5", "--shard-rows"),
        ("pack table a.csv -o new --format parqet", "parquet"),
        ("pack table a.csv -o new --test 0.5 --id-column captoin", "caption"),
        ("pack table a.csv -o new --column-type captoin=string", "caption"),
        ("pack images a.csv -o new --image-column phto", "photo"),
        ("pack arrays a.csv -o new --array-column phto", "photo"),
        ("pack cgns a.csv -o new --sample-column phto", "photo"),
        ("pack text a.csv -o new --tokenizer t.json --text-column captoin", "caption"),
        ("show out --split val", "validation"),
        ("show out --colums caption", "--columns"),
        ("show out --columns photo,captoin", "caption"),
        ("export megatorn out -o new", "megatron"),
        ("slice a.h5 : --name presure", "/pressure"),
    ],
)
def test_a_mistyped_name_gets_the_nearest(typed, meant):
    ss.pack_table(write("a.csv", "photo,caption\na,b\n"), "out", split="validation")
    ss.write_array("a.h5", [1], name="pressure")
    write_json()
    result = subprocess.run([COMMAND, *typed.split()], capture_output=True, text=True)
    assert result.returncode != 0
    assert f"Did you mean '{meant}'?" in result.stderr


def test_python_suggests_too_and_nothing_for_what_is_far():
    ss.pack_cgns([{"caption": "a", "sample": step()}], "out")
    dataset = ss.open("out")
    for mistake, meant in [
        (lambda: dataset["Captoin"], "caption"),
        (lambda: dataset.filter(pc.field("captoin") == "a"), "caption"),
        (lambda: dataset.unique("captoin"), "caption"),
        (lambda: dataset.with_format("nmupy"), "numpy"),
        (lambda: dataset[0]["sample"].field("presure"), "pressure"),
        (lambda: ss.open("out", split="trian"), "train"),
        (lambda: ss.pack_table([], "new", shard_row=5), "shard_rows"),
    ]:
        with pytest.raises((ss.UsageError, TypeError), match=f"Did you mean '{meant}'"):
            mistake()
    assert "Did you mean" not in run("show", "out", "--columns", "xyz", status=2).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("p", "pack"),
        ("pack t", "text table"),
        ("pack text a.txt --eo", "--eos --eos-token"),
        ("pack table text --to", ""),
        ("pack table --format p", "parquet"),
        ("export ''", "megatron cgns indexkits plaid"),
        ("show ''", ""),
    ],
)
def test_bash_completes_commands_and_flags_and_leaves_the_rest_to_files(typed, offered):
    script = f"""source <("$0" completion); complete -p shardsmith >&2
    COMP_WORDS=(shardsmith {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
    _shardsmith; echo "${{COMPREPLY[*]}}" """
    result = subprocess.run(["bash", "-c", script, COMMAND], capture_output=True, text=True)
    assert result.stdout.strip() == offered
    assert result.stderr == "complete -o default -F _shardsmith shardsmith\n"


def test_control_characters_never_reach_the_terminal():
    name = "a\x1b[2J\x9b"
    write(f"{name}.csv", f"{name} title\n\n{name},b\n{name},1\n2,3\n4,5\n{name}\n")
    write("saved/dataset_dict.json", json.dumps({"splits": [name]}))
    outputs = [run("pack", "table", f"{name}.csv", "-o", name)]
    write(f"saved/{name}/state.json", json.dumps({"_data_files": [{"filename": "a.arrow"}]}))
    write(f"saved/{name}/a.arrow", Path(name, "train/00000.arrow").read_bytes())
    write(f"saved/{name}/dataset_info.json", "{}")
    outputs += [run(command, name) for command in ("info", "show", "verify")]
    outputs += [
        run("info", "saved"),
        run("pack", "table", f"{name}.csv", "-o", "new", "--max-rejects", "0", status=1),
        run("pack", "images", f"{name}.csv", "-o", "other", status=1),
        run("show", name, f"--{name}", status=2),
    ]
    ss.pack_table([{"tokens": [1]}], "tokens")
    outputs.append(run("export", "megatron", "tokens", "-o", name + "m"))
    with pytest.raises(ss.DataError) as error:
        ss.pack_images(f"{name}.csv", "third")
    text = "".join(result.stdout + result.stderr for result in outputs)
    assert not re.search("[\x1b\x9b]", text + str(error.value) + repr(ss.open(name)))
    assert "a\\x1b[2J" in text


def test_a_datasets_repr_has_its_rows_and_types():
    ss.pack_arrays({"a": np.ones(3)}, "out")
    assert repr(ss.open("out", columns=["id", "array"]).with_format("np")) == (
        "<shardsmith.Dataset of 1 row as numpy: id: string, array: array>"
    )
    wide = ss.from_arrow(pa.table({f"c{i}": [1, 2] for i in range(1000)}))
    assert repr(wide).endswith("c19: int64, and 980 more>")
    assert "970 more columns" in wide._repr_html_()
