"""The page is tested as headless Chromium shows it."""

import base64
import io
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss
from pictures import damaged_png, exif_with, upright
from PIL import Image
from playwright.sync_api import sync_playwright
from support import image_list, jsonl_text, picture, run, write
from tokenizers_for_tests import reference_ids, write_sentencepiece
from trees import base, node, pressure, root, run_of

HOSTILE = (
    """</td></table><img src=x onerror="document.title='run'"><script>a</script>&amp; {0} $x$"""
)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        # No name resolves, so nothing leaves the machine.
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def report(browser):
    page = browser.new_page(offline=True)
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def show(path="out"):
        run("report", path, "-o", "page.html")
        page.goto(Path("page.html").resolve().as_uri())
        assert not complaints
        assert {url for url in requests if not url.startswith("data:")} == {page.url}
        assert page.locator("script, iframe, a, [onerror]").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.body.scrollWidth <= innerWidth")
        return page

    yield show
    page.close()


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def cells(page, title, number=0):
    rows = section(page, title).locator("table").nth(number).locator("tbody tr").all()
    return [[text.strip() for text in row.locator("td").all_inner_texts()] for row in rows]


def embedded(image):
    return base64.b64decode(image.get_attribute("src").partition(",")[2])


def looks_like(shown, original):
    """Two pictures of noise are not correlated."""
    first, second = (
        np.asarray(one.convert("L")) for one in (Image.open(io.BytesIO(shown)), upright(original))
    )
    return first.shape == second.shape and np.corrcoef(first.ravel(), second.ravel())[0, 1] > 0.8


@pytest.mark.parametrize(("mask", "image"), [("parts.png", "image"), ("label", "pixels")])
def test_the_contact_sheet_shows_the_images_and_not_their_masks(mask, image):
    ss.pack_table([{mask: picture(1, format="PNG"), image: picture(2)}], "out", quiet=True)
    ss.write_report("out", "page.html")
    [shown] = re.findall(r'src="data:image/\w+;base64,(.*?)"', Path("page.html").read_text())
    assert looks_like(base64.b64decode(shown), picture(2))
    assert not looks_like(base64.b64decode(shown), picture(1, format="PNG"))


def test_a_thumbnail_is_small_and_a_damaged_image_is_named(report):
    large = Image.linear_gradient("L").resize((1600, 1200))
    gif = picture(format="GIF")
    ss.pack_table([{"pages": [None, one]} for one in (large, damaged_png(), gif)], "out")
    first, second, third = report().locator(".sheet figure").all()
    assert Image.open(io.BytesIO(embedded(first.locator("img")))).size == (336, 252)
    assert "1600×1200" in first.inner_text()
    assert "Not decoded: damaged" in second.inner_text()
    assert embedded(third.locator("img")) == gif


def test_classes_are_counted_and_name_their_images(report):
    name = HOSTILE.replace("/", "|").replace("=", ":")
    for number, folder in enumerate([name, "cat", "cat", "."]):
        write(f"in/{folder}/{number}.jpg", picture(number))
    with pytest.warns(UserWarning, match="in no class"):
        ss.pack_images("in", "out", labels=True)
    page = report()
    assert [row[:3] for row in cells(page, "Classes")] == [
        ["0", name, "1"],
        ["1", "cat", "2"],
        ["", "no class", "1"],
    ]
    assert page.locator(".sheet figcaption").all_inner_texts() == ["", name, "cat", "cat"]


def test_of_many_classes_the_largest_and_smallest_are_shown(report):
    feature = {"feature": {"names": [f"c{i}" for i in range(50)], "_type": "ClassLabel"}}
    features = json.dumps({"info": {"features": {"tags": feature | {"_type": "List"}}}})
    tags = pa.table({"tags": [[i] * i for i in range(50)]}, metadata={"huggingface": features})
    pq.write_table(tags, "a.parquet")
    assert [row[:3] for row in cells(report("a.parquet"), "Classes")] == [
        [str(i), f"c{i}", str(i)] for i in [*range(49, 29, -1), *range(19, -1, -1)]
    ]


def test_images_have_a_contact_sheet_sizes_splits_and_rejects(report):
    image_list(12, missing=[3, 4])
    write("images/5.jpg", "<html>")
    write("images/6.jpg", picture(6, (60, 20), "PNG"))
    write("images/7.jpg", picture(7, (24, 16), "TIFF"))
    write("images/8.jpg", picture(8, exif=exif_with(6)))
    summary = ss.pack_images("list.csv", "out", test=0.4)
    page = report()
    assert {row[0]: int(row[1]) for row in cells(page, "Splits")} == summary.splits
    assert ["image", "binary"] in cells(page, "Schema")
    assert [row[:2] for row in cells(page, "Rejects")] == [["missing", "2"], ["not an image", "1"]]
    assert cells(page, "Rejects")[0][3].startswith("list.csv:5: images/3.jpg")
    figures = page.locator(".sheet figure").all()
    assert len(figures) == 9
    for figure in figures:
        number = figure.locator("figcaption").inner_text().removeprefix("caption ")
        if number == "7":
            assert "Browsers draw no TIFF" in figure.inner_text()
        else:
            original = Path(f"images/{number}.jpg").read_bytes()
            assert looks_like(embedded(figure.locator("img")), original)
    text = section(page, "Images").inner_text()
    assert "To be shown with width and height swapped: 1" in text
    for expected in (
        "all 9 rows",
        "Width: median 24",
        "Aspect ratio, width over height: median 1.50",
    ):
        assert expected in text


def test_text_has_its_tokens_by_domain_and_language(report):
    rows = [
        {"text": "the text " * i, "domain_tag": "ab"[i % 2], "lang": "en"} for i in range(1, 40)
    ]
    ss.pack_text(rows, "out", write_sentencepiece())
    lengths = list(map(len, reference_ids("t.model", [row["text"] for row in rows])))
    page = report()
    assert [row[:3] for row in cells(page, "Text")] == [
        ["b", "20", f"{sum(lengths[::2]):,}"],
        ["a", "19", f"{sum(lengths[1::2]):,}"],
    ]
    assert cells(page, "Text", 1) == [["en", "39", f"{sum(lengths):,}", "100.0%", str(lengths[19])]]


def test_a_large_dataset_is_sampled_and_says_so(report):
    count = 400_000
    languages = np.where(np.arange(count) % 4 == 0, "zh", "en")
    pq.write_table(pa.table({"token_count": np.full(count, 10), "lang": languages}), "a.parquet")
    page = report("a.parquet")
    assert "a sample of 10,000 of the 400,000 rows" in section(page, "Text").inner_text()
    estimates = {row[0]: int(re.sub(r"about |,", "", row[2])) for row in cells(page, "Text")}
    assert estimates == pytest.approx({"en": 3_000_000, "zh": 1_000_000}, rel=0.03)


def test_a_long_list_of_rejects_is_sampled(report):
    lines = '{"a": 1}\n' + ("{" + "x" * 400 + "\n") * 50_000
    ss.pack_table(write("a.jsonl", lines), "out", max_rejects="100%", no_sync=True)
    page = report()
    assert "From a sample of" in section(page, "Rejects").inner_text()
    assert cells(page, "Rejects")[0][:2] == ["malformed", "about 50,000"]


@pytest.mark.parametrize("dtype", ["<f2", ">f8", ">i2", "u1", "c8"])
def test_arrays_show_a_middle_plane_for_each_axis(report, dtype):
    values = np.random.default_rng(0).integers(0, 100, (6, 8, 10)).astype(dtype)
    ss.pack_arrays({"volume": values}, "out")
    figures = section(report(), "Arrays").locator("figure").all()
    planes = {"[3, :, :]": values[3], "[:, 4, :]": values[:, 4], "[:, :, 5]": values[:, :, 5]}
    for figure, (key, plane) in zip(figures, planes.items(), strict=True):
        plane = abs(plane).astype(float)
        assert re.fullmatch(
            rf"{re.escape(key)}.*: {plane.min():g} to {plane.max():g}", figure.inner_text()
        )
        shades = np.asarray(Image.open(io.BytesIO(embedded(figure.locator("img")))))
        assert np.allclose(shades, 1 + 254 * (plane - plane.min()) / np.ptp(plane), atol=0.51)


def test_array_files_of_any_shape_and_values_have_a_page(report):
    arrays = {
        "scalar": np.float64(3),
        "line": np.array([1, np.nan, -np.inf, 1e308, -1e308]),
        "empty": np.zeros((0, 3)),
        "long": np.broadcast_to(np.int8(1), (2, 100_000)),
        "four": np.ones((2, 3, 4, 5), bool),
        "words": np.array([b"a"]),
    }
    for name, values in arrays.items():
        ss.write_array("a.h5", values, name=name)
    page = report("a.h5")
    counts = {name: section(page, f"/{name}").locator("figure").count() for name in arrays}
    assert counts == {"scalar": 1, "line": 1, "empty": 0, "long": 1, "four": 4, "words": 0}
    assert "[:, 49232:50768:6]" in section(page, "/long").inner_text()


def test_simulations_show_their_tree(report):
    ss.pack_cgns([run_of(0), run_of(1)], "out")
    nodes = {row[0]: row for row in cells(report(), "Tree")}
    values = np.array([pressure(seed, time) for seed in (0, 1) for time in (0, 0.5, 1)])
    assert nodes["pressure"][2:6] == ["varies", "2", f"{values.min():.4g}", f"{values.max():.4g}"]
    assert nodes["CoordinateX"][2] == "constant"


def test_captions_and_names_stay_text(report):
    name = HOSTILE.replace("/", "|")
    rows = [
        {
            "image": picture(),
            "caption": HOSTILE + "\x1b",
            "lang": HOSTILE,
            "token_count": 1,
            HOSTILE: 1,
        }
    ]
    ss.pack_images(rows, name)
    page = report(name)
    assert page.title() == page.locator("h1").inner_text() == name
    assert page.locator(".sheet figcaption").inner_text() == HOSTILE + "\\x1b"
    assert cells(page, "Text")[0][0] == HOSTILE
    assert [HOSTILE, "int64"] in cells(page, "Schema")

    ss.pack_cgns([root(base(node(name, np.ones(3), label=HOSTILE)))], "samples")
    assert name in [row[0] for row in cells(report("samples"), "Tree")]
    ss.pack_arrays({HOSTILE: np.ones(3)}, "arrays")
    assert HOSTILE in report("arrays").locator("h3").inner_text()
    ss.pack_images([{"path": HOSTILE}, {"path": str(write("a.jpg", picture()))}], "rejects")
    assert HOSTILE in cells(report("rejects"), "Rejects")[0][3]


def test_a_file_without_rows_has_a_page(report):
    pq.write_table(pa.table({"image": pa.array([], pa.binary())}), "a.parquet")
    assert cells(report("a.parquet"), "Schema") == [["image", "binary"]]


def test_a_page_never_takes_the_place_of_data():
    ss.pack_table(write("a.jsonl", jsonl_text([{"a": 1}])), "out")
    assert ".html" in run("report", "out", "-o", "a.jsonl", status=2).stderr
    with pytest.raises(ss.NotFoundError):
        ss.write_report("nothing", "page.html")
    assert sorted(os.listdir()) == ["a.jsonl", "out"]


def test_a_notebook_shows_the_first_and_last_rows_as_text(browser):
    dataset = ss.from_arrow(pa.table({"n": range(1000), HOSTILE: [HOSTILE] * 1000}))
    page = browser.new_page(offline=True)
    page.set_content(dataset._repr_html_())
    assert [text.strip() for text in page.locator("th").all_inner_texts()] == ["", "n", HOSTILE]
    rows = [row.locator("td").all_inner_texts() for row in page.locator("tbody tr").all()]
    assert rows == [[str(n), str(n), HOSTILE] for n in [*range(5), *range(995, 1000)]]
    assert page.locator("p").inner_text() == "1,000 rows, 2 columns"
