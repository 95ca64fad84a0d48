import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
import shardsmith as ss
from support import csv_text, picture, rejects, run, write


def write_list(count):
    write("a.jpg", picture())
    write("list.csv", csv_text([["img_path", "text_zh"], *[["a.jpg", i] for i in range(count)]]))


def shards():
    """As HunyuanDiT reads them: mapped, in the file format, in order of name."""
    paths = sorted(Path("out").glob("*.arrow"))
    return {
        path.name: pa.ipc.RecordBatchFileReader(pa.memory_map(str(path))).read_all()
        for path in paths
    }


def numbers():
    return {
        name: [int(text) for text in table["text_zh"].to_pylist()]
        for name, table in shards().items()
    }


def test_it_writes_the_original_columns_with_paths_from_the_working_folder():
    write("a.jpg", picture(1))
    write("lists/a.jpg", picture(2))
    write(
        "lists/list.csv",
        "\ufeffpath,img_path,text_zh\n" + "x,gone.jpg,无\n" * 30 + "x,a.jpg,一只猫\n",
    )
    run("csv2arrow", "lists/list.csv", "out", 4)
    [(name, table)] = shards().items()
    assert name == "00000.arrow"
    assert table.column_names == ["text_zh", "md5", "width", "height", "image"]
    assert list(table.to_pylist()[0].values()) == [
        "一只猫",
        hashlib.md5(picture(1)).hexdigest(),
        24,
        16,
        picture(1),
    ]
    assert len(rejects()) == 30
    assert "up to date" in run("csv2arrow", "lists/list.csv", "out", 1).stdout


def test_a_list_that_grows_loses_no_row():
    for count in (5003, 5007):
        write_list(count)
        run("csv2arrow", "list.csv", "out", 2)
    assert numbers() == {
        "00000.arrow": list(range(5000)),
        "00001.arrow": [5000, 5001, 5002],
        "00002.arrow": [5003, 5004, 5005, 5006],
    }


def test_ranges_get_the_original_names_in_any_order():
    write_list(10_002)
    ranges = [(10_000, -1), (0, 5000), (5000, 10_000)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda ends: ss.compat.make_arrow("list.csv", "out", *ends), ranges))
    assert {name: found[0] for name, found in numbers().items()} == {
        "00000.arrow": 0,
        "00001.arrow": 5000,
        "00002.arrow": 10_000,
    }
    assert ss.open("out")["text_zh"] == [str(i) for i in range(10_002)]


def test_ranges_that_overlap_or_start_anywhere_hold_each_row_once():
    write_list(30)
    for start_id, end_id in [(7, 12), (0, 7), (3, 5), (20, 25), (10, 99)]:
        ss.compat.make_arrow("list.csv", "out", start_id=start_id, end_id=end_id)
    assert sorted(sum(numbers().values(), [])) == list(range(30))


def test_it_needs_the_caption_column():
    write("a.jpg", picture())
    with pytest.raises(ss.DataError, match="no column text_zh"):
        ss.compat.make_arrow(write("list.csv", "img_path,text\na.jpg,x\n"), "out")


def test_it_leaves_the_shards_of_another_program_alone():
    write_list(1)
    write("out/00000.arrow", "theirs")
    assert "00000.arrow is in the way" in run("csv2arrow", "list.csv", "out", 1, status=1).stderr
