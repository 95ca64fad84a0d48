"""A report of a dataset whose rejects.jsonl is damaged."""

from pathlib import Path

from support import run, write


def test_a_deeply_nested_line_is_passed_over():
    write("a.csv", "a,b\n1,2\n3,4,5\n6,7\n")
    run("pack", "table", "a.csv", "-o", "d", "--max-rejects", "1")
    with open("d/rejects.jsonl", "a") as file:
        file.write('{"a":' + "[" * 500_000 + "]" * 500_000 + ',"b":1,"c":2}\n')
    run("report", "d", "-o", "d.html")
    assert "rejects.jsonl lists the 1 rejected row." in Path("d.html").read_text()
