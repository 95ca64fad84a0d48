import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import shardsmith as ss
from support import packed
from tokenizers_for_tests import reference_ids, write_sentencepiece


def run_example(page, number=0):
    text = (Path(__file__).parents[2] / page).read_text()
    names = {}
    exec(re.findall(r"```python\n(.*?)```", text, re.DOTALL)[number], names)
    return names


def test_the_readme_example_runs():
    dataset = run_example("README.md")["dataset"]
    assert dataset.with_format("numpy")[[7, 2, 7]]["pixels"].shape == (3, 3, 32, 32)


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
