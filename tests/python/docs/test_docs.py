"""The manual: its examples run and print what it shows, and its generated parts are current."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from support import PROJECT, packed, write
from tokenizers_for_tests import transformers_environment

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (PROJECT / "docs").glob("*.md"))]


def examples(page, language="python|sh"):
    return re.findall(rf"```(?:{language})\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)


def defined_by(page, number):
    names = {}
    exec(examples(page, "python")[number], names)
    return names


def script(path, *arguments, **options):
    command = [sys.executable, PROJECT / path, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    script("examples/sample_files.py", folder).check_returncode()
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_a_pages_examples_print_what_it_shows(page, samples):
    code = "".join(examples(page))
    if "to_torch()" in code and not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")
    environment = transformers_environment() if "import transformers" in code else os.environ
    result = script("scripts/run-examples", samples, PROJECT / page, env=environment)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("code", "shown", "complaint"),
    [
        ("print('2 rows in 0.3 s')", "2 rows in 1.5 s", None),
        ("print('2 rows')", "3 rows", "+2 rows"),
        ("1 / 0", "", "ZeroDivisionError"),
    ],
)
def test_other_output_than_a_page_shows_is_noticed(code, shown, complaint):
    os.mkdir("files")
    write("page.md", f"```python\n{code}\n```\n\n```text\n{shown}\n```\n")
    result = script("scripts/run-examples", "files", "page.md")
    assert (result.returncode != 0) == (complaint is not None)
    assert (complaint or "") in result.stderr


def test_the_references_and_the_tables_of_options_are_current():
    shutil.copytree(PROJECT / "docs", "docs")
    result = script("scripts/write-references", "docs")
    assert result.returncode == 0, result.stderr
    for page in PAGES[1:]:
        assert Path(page).read_text() == (PROJECT / page).read_text(), f"`make docs` updates {page}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_the_readme_lists_every_page(page):
    path = PROJECT / page
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists()
        assert not anchor or anchor in anchors(linked), (target, anchor)
    assert page == "README.md" or f"({page})" in (PROJECT / "README.md").read_text()


def test_the_chart_and_the_summary_show_the_published_figures():
    shutil.copy(PROJECT / "docs/performance.md", ".")
    script("benchmarks/chart.py", "performance.md", "ratios.svg").check_returncode()
    for name in ("performance.md", "ratios.svg"):
        assert Path(name).read_text() == (PROJECT / "docs" / name).read_text()


def test_the_reader_in_the_format_page_agrees():
    read_row = defined_by("docs/format.md", 0)["read_row"]
    out = packed(pa.table({"id": range(200_000)}), test=0.1, shard_rows=150_000)
    dataset = ss.open(out, "train")
    for row in (0, 65_535, 65_536, len(dataset) - 1):
        assert read_row(out, "train", row) == dataset[row]


def test_pyarrow_alone_reads_a_field_as_the_format_page_does():
    values = np.linspace(0, 1, 1000)
    line = ["Line", None, [["pressure", values, [], "DataArray_t"]], "UserDefinedData_t"]
    ss.pack_cgns([["CGNSTree", None, [line], "CGNSTree_t"]], "out")
    read_field = defined_by("docs/format.md", 1)["read_field"]
    assert (read_field("out", "train/00000.arrow", 0, "Line/pressure") == values).all()


def test_a_shuffle_has_the_order_in_the_format_page():
    names = defined_by("docs/format.md", 2)
    for size, seed in [(1, 0), (5, 1), (257, 2**64 - 1), (70_001, 7)]:
        dataset = ss.from_arrow(pa.table({"n": range(size)}))
        expected = [names["shuffled"](i, size, seed) for i in range(min(size, 300))]
        assert dataset.shuffle(seed)[:300]["n"] == expected
    loader = ss.Loader(dataset, 300, seed=3)
    loader.set_epoch(2)
    order = dataset.shuffle(names["derive"](names["derive"](3, 2), 0))
    assert next(iter(loader))["n"].tolist() == order[:300]["n"]
