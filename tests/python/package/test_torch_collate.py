"""Each kind of row in a plain DataLoader, as docs/frameworks.md has it, and through to_torch."""

import datetime
import decimal
import io
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from PIL import Image
from support import PROJECT, image_list, packed, picture
from tokenizers_for_tests import reference_ids, write_sentencepiece
from trees import pack, pressure, run_of

torch = pytest.importorskip("torch")
DataLoader = torch.utils.data.DataLoader

PAGE = (PROJECT / "docs/frameworks.md").read_text()


def by_the_manuals_line(dataset):
    """The dataset as one batch, which has crossed from a worker process."""
    dataset = dataset.with_format("torch")
    options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 120}
    [batch] = DataLoader(range(len(dataset)), 16, collate_fn=dataset.__getitem__, **options)
    return batch


def as_one_tensor(kind, batch):
    return eval(re.search(rf"^\| {kind} \| `(.*)` \|$", PAGE, re.MULTILINE)[1])


def through_to_torch(dataset, **options):
    [batch] = ss.Loader(dataset, 16, shuffle=False, **options).to_torch()
    return batch


@pytest.mark.parametrize("format", [None, "torch"])
def test_the_default_collate_takes_scalars_text_bytes_and_structs(format):
    rows = [{"n": i, "ok": i > 0, "s": str(i), "b": b"x" * i, "at": {"x": i / 2}} for i in range(3)]
    [batch] = DataLoader(ss.open(packed(rows)).with_format(format), 3)
    assert (batch["n"].tolist(), batch["ok"].tolist()) == ([0, 1, 2], [False, True, True])
    assert (list(batch["s"]), list(batch["b"])) == (["0", "1", "2"], [b"", b"x", b"xx"])
    assert batch["at"]["x"].tolist() == [0, 0.5, 1]


def test_the_default_collate_takes_tensors_and_null_floats_in_the_torch_format():
    values = torch.arange(12.0).reshape(2, 2, 3).bfloat16()
    rows = [{"t": values[0], "list": [1, 2], "f": None}, {"t": values[1], "list": [3, 4], "f": 0.5}]
    dataset = ss.open(packed(rows))
    for batch in (*DataLoader(dataset.with_format("torch"), 2), through_to_torch(dataset)):
        torch.testing.assert_close(batch["t"], values)
        assert batch["list"].tolist() == [[1, 2], [3, 4]]
        np.testing.assert_array_equal(batch["f"], [np.nan, 0.5])
    [batch] = DataLoader(dataset.select_columns("list"), 2)
    assert [position.tolist() for position in batch["list"]] == [[1, 3], [2, 4]]


def test_the_manuals_line_takes_nulls_dates_decimals_and_ragged_lists():
    columns = {
        "n": [1, None, 2**60 + 1],
        "ok": [None, True, False],
        "s": ["a", None, "c"],
        "b": [b"a", b"b", None],
        "nothing": [None] * 3,
        "price": [decimal.Decimal("1.5"), None, decimal.Decimal("2.5")],
        "day": [datetime.date(2000, 1, day) for day in (1, 2, 3)],
        "ragged": [[1], None, [2, 3]],
        "at": [{"x": 1}, None, {"x": 3}],
    }
    dataset = ss.open(packed(pa.table(columns)))
    for batch in (by_the_manuals_line(dataset), through_to_torch(dataset)):
        batch["ragged"] = [None if row is None else row.tolist() for row in batch["ragged"]]
        assert batch == columns


def test_images():
    listed = image_list(3)
    ss.pack_images("list.csv", "out", quiet=True)
    dataset = ss.open("out")
    for batch in (*DataLoader(dataset, 3), by_the_manuals_line(dataset), through_to_torch(dataset)):
        assert list(batch["image"]) == [Path(path).read_bytes() for path, _ in listed]
        assert batch["width"].tolist() == [24] * 3


def test_decoded_pictures_are_one_tensor_and_the_loader_lists_those_it_replaced():
    files = [picture(seed, (8, 8), "PNG") for seed in range(3)]
    dataset = ss.from_arrow(pa.table({"image": [*files, b"no picture"]}))
    loader = ss.Loader(dataset, 4, shuffle=False, decode=ss.Decode(size=8), on_error="replace")
    with pytest.warns(UserWarning, match="stands in"):
        [batch] = loader.to_torch()
    pixels = torch.tensor(np.stack([Image.open(io.BytesIO(file)) for file in files]))
    pixels = pixels.permute(0, 3, 1, 2)
    torch.testing.assert_close(batch["image"][:3], pixels)
    assert batch["image"][3].tolist() in pixels.tolist()
    assert list(loader.replaced) == [3]


def test_text():
    texts = ["the text", "the text and the text again"]
    write_sentencepiece("t.model")
    ss.pack_text([{"text": text} for text in texts], "out", "t.model", split="train", quiet=True)
    short, long = reference_ids("t.model", texts)
    for batch in (by_the_manuals_line(ss.open("out")), through_to_torch(ss.open("out"))):
        tokens = as_one_tensor("Tokens", batch)
        assert tokens.dtype == torch.int64
        assert tokens.tolist() == [short + [0] * (len(long) - len(short)), long]


def test_arrays():
    values = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    ss.pack_arrays(list(values), "out", quiet=True)
    dataset = ss.open("out")
    for batch in (by_the_manuals_line(dataset), through_to_torch(dataset)):
        torch.testing.assert_close(as_one_tensor("Arrays", batch), torch.tensor(values))
    whole = through_to_torch(dataset, crop=(None, None))["array"]
    torch.testing.assert_close(whole, torch.tensor(values))


def test_simulations():
    pack({"sample": run_of(seed)} for seed in range(2))
    dataset = ss.open("out")
    values = np.array([[pressure(seed, time, 50) for time in (0, 0.5, 1)] for seed in range(2)])
    for batch in (by_the_manuals_line(dataset), through_to_torch(dataset)):
        torch.testing.assert_close(as_one_tensor("Simulations", batch), torch.tensor(values))
    whole = through_to_torch(dataset, fields="pressure")["pressure"]
    torch.testing.assert_close(whole, torch.tensor(values))
