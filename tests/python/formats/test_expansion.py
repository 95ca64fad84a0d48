"""A sound Parquet file may compress better than the limit that guards against damaged lengths."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardsmith as ss


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_the_refusal_names_a_setting_that_reads_the_file(use_dictionary, monkeypatch):
    text = "a" * 70_000_000
    options = {"compression": "brotli", "compression_level": 4, "use_dictionary": use_dictionary}
    pq.write_table(pa.table({"text": [text]}), "a.parquet", **options)

    def packed():
        ss.pack_table("a.parquet", "out", no_sync=True, overwrite=True)
        return ss.open("out")[0]

    for read in (lambda: ss.open("a.parquet")[0], packed):
        for setting, cause in [
            ("lots", "'lots' is not a size"),
            ("68MB", "limit of 68"),
            ("", "limit"),
        ]:
            monkeypatch.setenv("SHARDSMITH_MAX_EXPANSION", setting)
            with pytest.raises(ss.DataError, match=f"a.parquet.*{cause}") as refusal:
                read()
        monkeypatch.setenv(*re.search(r"(SHARDSMITH_\w+)=(\w+)", str(refusal.value)).groups())
        assert read() == {"text": text}
