import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from chat_models import chat, write_model
from support import COMMAND, PROJECT, csv_text, image_list, jsonl_text, packed, write
from tokenizers_for_tests import added, reference_ids, write_json, write_sentencepiece
from trees import run_of, save

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (PROJECT / "docs").glob("*.md"))]
# Its examples need transformers, which is installed apart, so framework_checks.py runs them.
FRAMEWORKS = "docs/frameworks.md"
# These build the project, or need a cluster or a store, which other tests set up.
NOT_RUN = re.compile(r'^make |executor="ray"|s3://|hf://', re.MULTILINE)
# Runs a job, or each of an array's, where it is.
SBATCH = """sbatch() {
  if [[ $* == *--wrap* ]]; then eval "${@: -1}"; return; fi
  for i in {0..99}; do SLURM_ARRAY_TASK_ID=$i SLURM_CPUS_PER_TASK=1 sh "${@: -1}" || return; done
}
"""


def examples(page):
    return re.findall(r"```(python|sh)\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)


def run_example(page, number=0):
    names = {}
    exec([code for kind, code in examples(page) if kind == "python"][number], names)
    return names


def write_the_files_that_the_examples_name():
    image_list(12, "captions.csv")
    lines = jsonl_text({"id": i, "text": "the text " * i} for i in range(1, 101))
    for path in ("corpus.jsonl.gz", "logs/a.jsonl.gz"):
        write(path, gzip.compress(lines.encode()))
    write_json("tokenizer.json", added_tokens=[added("<|endoftext|>", special=True)])
    write_sentencepiece("tokenizer.model")
    write_model("model")
    write("chats.jsonl", jsonl_text({"messages": chat("a", str(i))} for i in range(9)))
    for path in ("scans/a.npy", "scans/b.npy"):
        np.save(write(path, b""), np.ones((8, 8, 8)))
    write("scans.csv", csv_text([["volume", "mask"], ["scans/a.npy", "scans/b.npy"]]))
    with h5py.File("climate.nc", "w", libver="earliest") as file:
        file["SST"] = np.ones((2, 3))
    for time, tree in run_of(0).items():
        save(f"runs/first/{int(time * 10)}.cgns", tree)
    write("runs.csv", "path,speed\nruns/first,1\n")
    for path in ("train.csv", "dev.csv"):
        write(path, f"a\n{path}\n")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page != FRAMEWORKS])
def test_a_pages_examples_run_in_order(page):
    write_the_files_that_the_examples_name()
    if page in ("docs/reading.md", "docs/training.md"):
        ss.pack_images("captions.csv", "photos")
    blocks = [(kind, code.replace("/shared/", "")) for kind, code in examples(page)]
    for _, code in blocks:
        if code.startswith("#!"):
            write("pack.sh", code)
    environment = os.environ | {
        "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}",
        "HOME": os.getcwd(),
    }
    names = {}
    for kind, code in blocks:
        if NOT_RUN.search(code) or code.startswith("#!"):
            continue
        if kind == "python":
            exec(code, names)
        else:
            subprocess.run(["bash", "-e", "-c", SBATCH + code], check=True, env=environment)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_the_readme_lists_every_page(page):
    path = PROJECT / page
    for target, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists()
        assert not anchor or anchor in anchors(linked), (target, anchor)
    assert page == "README.md" or f"({page})" in (PROJECT / "README.md").read_text()


def test_the_chart_shows_the_published_figures():
    script, page = PROJECT / "benchmarks/chart.py", PROJECT / "docs/performance.md"
    subprocess.run([sys.executable, script, page, "chart.svg"], check=True)
    assert Path("chart.svg").read_text() == (PROJECT / "docs/ratios.svg").read_text()


def test_the_tables_example_gives_the_shape_that_it_says():
    assert run_example("docs/tables.md")["pixels"].shape == (3, 3, 32, 32)


def test_the_text_example_runs():
    write_sentencepiece("tokenizer.model")
    assert run_example("docs/text.md")["row"]["tokens"] == [
        *reference_ids("tokenizer.model", ["Hello"])[0],
        2,
    ]


def test_the_arrays_example_runs():
    names = run_example("docs/arrays.md")
    assert (names["plane"] == names["values"][:, 5, ::2]).all()
    assert (names["crop"] == names["values"][:8, :8, :8]).all()


def test_the_reader_in_the_format_page_agrees():
    read_row = run_example("docs/format.md")["read_row"]
    out = packed(pa.table({"id": range(200_000)}), test=0.1, shard_rows=150_000)
    dataset = ss.open(out, "train")
    for row in (0, 65_535, 65_536, len(dataset) - 1):
        assert read_row(out, "train", row) == dataset[row]


def test_the_simulation_example_runs_and_pyarrow_alone_reads_its_field():
    names = run_example("docs/simulations.md")
    expected = np.sin(names["x"] - 1.5)
    assert names["window"][0].tolist() == expected[[0, 10, 999]].tolist()
    read_field = run_example("docs/format.md", 1)["read_field"]
    assert (read_field("waves", "train/00000.arrow", 2, "Line/pressure", 1) == expected).all()


def test_a_shuffle_has_the_order_in_the_format_page():
    names = run_example("docs/format.md", 2)
    for size, seed in [(1, 0), (5, 1), (257, 2**64 - 1), (70_001, 7)]:
        dataset = ss.from_arrow(pa.table({"n": range(size)}))
        expected = [names["shuffled"](i, size, seed) for i in range(min(size, 300))]
        assert dataset.shuffle(seed)[:300]["n"] == expected
    loader = ss.Loader(dataset, 300, seed=3)
    loader.set_epoch(2)
    order = dataset.shuffle(names["derive"](names["derive"](3, 2), 0))
    assert next(iter(loader))["n"].tolist() == order[:300]["n"]


def test_the_training_example_runs():
    assert run_example("docs/training.md")["loader"].epoch == 2
