"""Inputs that have broken other tools for the same jobs. The other modules have more of them."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import blosc2
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sentencepiece
import shardsmith as ss
import tables
import xxhash
from PIL import Image
from support import COMMAND, jsonl_text, manifest, picture, rejects, rows, write, write_ipc
from tokenizers_for_tests import added, write_json, write_sentencepiece
from trees import base, node, pressure, root, save, solution, step, zone


def system_calls(kinds, *arguments):
    command = ["strace", "-f", "-y", "-o", "trace", "-e", f"trace={kinds}", COMMAND, *arguments]
    subprocess.run(command, check=True, capture_output=True)
    return Path("trace").read_text().splitlines()


def in_a_process(code):
    return subprocess.Popen([sys.executable, "-c", f"import shardsmith as ss\n{code}"])


# Arrays


def test_a_step_that_divides_its_axis_gives_the_right_shape():
    blosc2.zeros((614, 4, 360, 640), np.uint8, urlpath="a.b2nd")
    assert ss.open_array("a.b2nd")[:, :, ::4].shape == (614, 4, 90, 640)


def test_a_delta_filter_needs_its_chunks_first_block():
    values = np.zeros((2, 4, 2, 3), np.uint64)
    values.flat[0] = 5
    layout = {"chunks": (2, 2, 1, 2), "blocks": (2, 1, 1, 2)}
    blosc2.asarray(values, urlpath="a.b2nd", cparams={"filters": [blosc2.Filter.DELTA]}, **layout)
    array = ss.open_array("a.b2nd")
    assert [array[index] for index in np.ndindex(values.shape)] == values.ravel().tolist()


def test_big_endian_items_keep_their_dtype():
    values = np.arange(1000, dtype=">i4")
    blosc2.asarray(values, urlpath="a.b2nd")
    read = ss.open_array("a.b2nd")[::3]
    assert (read.dtype.str, read.tolist()) == (">i4", values[::3].tolist())


def test_an_empty_array_is_read_before_and_after_it_is_resized():
    made = blosc2.zeros((0, 4), np.int32, chunks=(2, 4), blocks=(1, 4), urlpath="a.b2nd")
    assert ss.open_array("a.b2nd")[:].shape == (0, 4)
    made.resize((3, 4))
    assert ss.open_array("a.b2nd")[:].tolist() == [[0] * 4] * 3
    blosc2.zeros((0,), urlpath="b.b2nd")
    assert ss.open_array("b.b2nd")[::2].size == 0
    with pytest.raises(ss.UsageError):
        ss.write_array("c.b2nd", np.zeros((0, 4)), blocks=(0, 4))


@pytest.mark.parametrize(
    "layout", [{"chunks": (1000,) * 3}, {"chunks": (800,) * 3, "blocks": (1, 799, 799)}]
)
def test_a_chunk_past_two_gibibytes_is_refused_counting_its_padding(layout):
    with pytest.raises(ss.UsageError, match="chunk"):
        ss.write_array("a.b2nd", np.broadcast_to(np.float32(0), (1000,) * 3), **layout)
    assert not os.listdir()


def test_blosc2_with_a_checksum_from_pytables_is_read():
    values = np.arange(6, dtype=np.int8).reshape(2, 3)
    with tables.open_file("a.h5", "w") as file:
        filters = tables.Filters(1, "blosc2", fletcher32=True)
        file.create_carray("/", "a", obj=values, filters=filters)
    assert ss.open_array("a.h5")[:].tolist() == values.tolist()


def test_a_shuffle_of_bytes_that_are_not_whole_items_is_undone():
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_chunk((64,))
    properties.set_fletcher32()
    properties.set_shuffle()
    values = np.random.default_rng(0).random(64)
    with h5py.File("a.h5", "w", libver="earliest") as file:
        space = h5py.h5s.create_simple((64,))
        h5py.Dataset(h5py.h5d.create(file.id, b"a", h5py.h5t.IEEE_F64LE, space, properties))[:] = (
            values
        )
    assert ss.open_array("a.h5")[:].tolist() == values.tolist()


def test_a_large_hdf5_dataset_takes_steps_and_many_indices():
    values = np.arange(4_000_000, dtype=np.int32).reshape(-1, 2)
    with h5py.File("a.h5", "w", libver="earliest") as file:
        file.create_dataset(
            "a", data=values, chunks=(4096, 2), compression="gzip", compression_opts=1
        )
    chosen = np.random.default_rng(0).integers(0, len(values), 644_742)
    for key in (np.s_[::2], chosen):
        assert np.array_equal(ss.open_array("a.h5")[key], values[key])


def test_a_crop_costs_a_few_system_calls():
    ss.write_array("a.b2nd", np.random.default_rng(0).integers(0, 9, (160,) * 3, np.uint8))
    calls = system_calls("%file,%desc", "slice", "a.b2nd", "9:137,9:137,9:137", "-o", "crop.npy")
    assert 0 < sum("a.b2nd" in call for call in calls) < 20
    assert np.load("crop.npy").shape == (128,) * 3


# Images


def test_cmyk_and_animated_images_keep_their_bytes_and_get_their_size():
    frames = [Image.new("RGB", (30, 20), colour) for colour in ("red", "blue")]
    Path("in").mkdir()
    frames[0].convert("CMYK").save("in/a.jpg")
    for name in ("b.webp", "c.avif"):
        frames[0].save(f"in/{name}", save_all=True, append_images=frames[1:])
    ss.pack_images("in", "out")
    assert [(row["format"], row["width"], row["height"]) for row in rows()] == [
        (name, 30, 20) for name in ("JPEG", "WEBP", "AVIF")
    ]
    assert all(row["image"] == Path("in", row["file_name"]).read_bytes() for row in rows())


def test_a_large_folder_is_not_listed_again_for_each_image_or_shard():
    for i in range(2000):
        write(f"in/{i}.jpg", picture(size=(1, 1)))
    calls = system_calls(
        "openat", "pack", "images", "in", "-o", "out", "--shard-rows", "50", "--no-sync"
    )
    assert 0 < sum(bool(re.search(r"O_DIRECTORY.*/in>", call)) for call in calls) < 6
    assert manifest()["rows"] == 2000


# Simulations


def test_hundreds_of_steps_store_their_mesh_once():
    ss.pack_cgns([((t, step(0, t, points=500)) for t in map(float, range(300)))], "out")
    fields = 300 * 500 * 8
    assert fields < ss.info("out")["trees"]["stored_bytes"] < fields * 1.05
    assert ss.open("out")[0]["sample"].field("pressure").shape == (300, 500)


def test_a_plaid_dataset_as_downloaded_from_a_hub_is_read():
    ss.pack_cgns([step(0), step(1)], "samples")
    ss.export_plaid("samples", "in")
    table = pa.ipc.open_stream("in/data/train/data-00000.arrow").read_all()
    shutil.rmtree("in/data/train")
    Path("in/data/dataset_dict.json").unlink()
    pq.write_table(table, "in/data/train-00000-of-00001.parquet")
    ss.pack_cgns("in", "out")
    for ours, original in zip(ss.open("out"), ss.open("samples"), strict=True):
        assert np.array_equal(*(row["sample"].field("pressure") for row in (ours, original)))


def test_a_split_may_lack_a_field_and_be_cut_again_after_it_is_opened():
    train = [step(i, heat=np.full(50, float(i))) for i in range(6)]
    ss.pack_cgns({"train": train, "test": [step(9)]}, "out")
    assert not any("heat" in path for path in ss.open("out", "test")[0]["sample"].paths)
    shuffled = ss.open("out", "train").shuffle(1)
    parts = shuffled.select(range(4)), shuffled.select(range(4, 6))
    found = [row["sample"].field("heat")[0, 0] for part in parts for row in part]
    assert sorted(found) == list(range(6))


def test_many_files_of_samples_need_few_descriptors():
    ss.pack_cgns([step(i, points=12) for i in range(100)], "out", shard_rows=1, no_sync=True)
    before = len(os.listdir("/proc/self/fd"))
    samples = ss.open("out")["sample"]
    for i, sample in enumerate(samples):
        assert np.array_equal(sample.field("pressure")[0], pressure(i, 0, 12))
    assert len(os.listdir("/proc/self/fd")) <= before


def test_an_array_past_32_bit_offsets_is_read_to_its_end():
    large = np.zeros(2**31 + 1000, np.int8)
    large[-1] = 7
    ss.pack_cgns([root(base(node("large", large)))], "out", no_sync=True)
    assert ss.open("out")[0]["sample"].field("large", points=[-1, 0]).tolist() == [[7, 0]]
    shutil.rmtree("out")


def test_zones_may_have_any_name_and_fields_keep_an_axis_of_one():
    zones = [zone(solution(u=np.ones((50, 1))), mesh=i) for i in range(2)]
    zones[0][0], zones[1][0] = "inlet", "dom-2"
    ss.pack_cgns(save("a.cgns", root(base(*zones))), "out")
    sample = ss.open("out")[0]["sample"]
    assert sample.field("dom-2/VertexFields/u").shape == (1, 50, 1)
    assert sample.field("inlet/VertexFields/u", points=[3, 4]).shape == (1, 2, 1)


# Tables


def test_opening_touches_only_the_manifest_and_a_row_only_its_shard():
    ss.pack_table(pa.table({"a": range(50)}), "out", shard_rows=1, no_sync=True)
    calls = system_calls("%file", "show", "out", "--rows", "7")
    assert {name for call in calls for name in re.findall(r"\d+\.arrow", call)} == {"00007.arrow"}


@pytest.mark.parametrize("shuffle", [False, True])
def test_wide_rows_in_many_shards_all_come_once(shuffle):
    values = np.arange(16 * 512 * 300, dtype=np.int32).reshape(-1, 300)
    ss.pack_table(
        pa.table({f"c{i}": values[:, i] for i in range(300)}), "out", shard_rows=512, no_sync=True
    )
    batches = ss.Loader(ss.open("out"), 512, shuffle=shuffle, rank=0, world_size=1)
    read = np.concatenate([np.stack(list(batch.values()), 1) for batch in batches])
    assert np.array_equal(read[np.argsort(read[:, 0])], values)
    assert np.array_equal(read, values) != shuffle


def test_a_manifest_of_a_million_shards_holds_the_schema_once():
    ss.pack_table([{"a": 5}], "out")
    listed = manifest()
    [shard] = listed["shards"]
    line = f"train 1 {shard['checksum']}\n"
    listed["dataset_hash"] = xxhash.xxh3_128_hexdigest(
        f"{listed['schema']}\n{line * 10**6}".encode()
    )
    entries = ",".join([json.dumps(shard)] * 10**6)
    text = json.dumps(listed | {"shards": "here"}).replace('"here"', f"[{entries}]")
    write("out/.shardsmith/manifest-00001.json", text)
    assert len(text) < 150 * 10**6
    assert ss.open("out")[999_999] == {"a": 5}


def test_readers_in_several_processes_share_no_state_that_a_kill_could_spoil():
    ss.pack_table([{"a": 5}], "out")
    read = "assert [ss.open('out')[0] for _ in range(5)] == [{'a': 5}] * 5"
    killed = in_a_process("import os\nheld = ss.open('out')\nheld[0]\nos.kill(os.getpid(), 9)")
    others = [in_a_process(read) for _ in range(3)]
    assert [process.wait() for process in [killed, *others]] == [-9, 0, 0, 0]
    assert ss.open("out")[0] == {"a": 5}


def test_five_rows_give_each_of_eight_ranks_a_batch():
    ss.pack_table(pa.table({"a": range(5)}), "out")
    loaders = [
        ss.Loader(ss.open("out"), 1, rank=r, world_size=8, remainder="pad") for r in range(8)
    ]
    steps = [[batch["a"].tolist() for batch in loader] for loader in loaders]
    assert [len(own) for own in steps] == [1] * 8
    assert {row for own in steps for row in own[0]} == set(range(5))


def test_large_batches_of_short_strings_keep_their_order():
    texts = [f"{i:0500}" for i in range(50_000)]
    ss.pack_table(pa.table({"text": texts}), "out", no_sync=True)
    chosen = np.random.default_rng(0).integers(0, 50_000, 2048).tolist()
    assert ss.open("out")[chosen]["text"] == [texts[i] for i in chosen]


# Text


def pack_text(lines, tokenizer=None, **options):
    ss.pack_text(
        write("a.jsonl", lines), "out", tokenizer or write_sentencepiece(), split="train", **options
    )
    return ss.open("out")


def test_half_a_surrogate_pair_is_a_reject_with_its_line():
    assert pack_text('{"text": "ok"}\n{"text": "ok\\ud800bad"}\n')["text"] == ["ok"]
    assert (rejects()[0]["line"], "surrogate" in rejects()[0]["reason"]) == (2, True)


def test_nuls_marks_runs_and_a_long_document_get_sentencepieces_ids():
    texts = ["ab\0cd", "ab\0ce", "ab", "\ufeffa", "nooooo ----", "the text of a book. " * 65_000]
    lines = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    dataset = pack_text("\ufeff" + lines)
    assert dataset["text"] == texts
    assert dataset["tokens"] == sentencepiece.SentencePieceProcessor("t.model").encode(texts)


def test_a_narrow_type_cannot_be_forced_on_wide_ids():
    class Wide:
        vocab_size = 200_019

        def encode(self, text):
            return [200_000]

    with pytest.raises(ss.Error, match="tokens"):
        pack_text('{"text": "a"}', Wide(), column_type={"tokens": "list<uint16>"})


def megatron_index():
    index = Path("m/train_text_document.idx").read_bytes()
    count = struct.unpack_from("<Q", index, 18)[0]
    return np.frombuffer(index, "<i4", count, 34), np.frombuffer(
        index, "<i8", count, 34 + 4 * count
    )


def test_an_empty_first_document_still_ends_and_lengths_fill_the_file():
    tokens = pack_text(jsonl_text([{"text": ""}, {"text": "the text"}]), eos=True)["tokens"]
    assert tokens[0] == tokens[1][-1:] == [ss.Tokenizer("t.model").eos_id]
    ss.export_megatron("out", "m")
    lengths, _ = megatron_index()
    assert lengths.tolist() == list(map(len, tokens))
    assert 2 * lengths.sum() == Path("m/train_text_document.bin").stat().st_size


def test_a_megatron_index_past_two_gibibytes_has_the_right_offsets():
    ids = pa.ListArray.from_arrays([0, 1 << 24], np.zeros(1 << 24, np.uint8))
    write_ipc(pa.table({"tokens": ids}), "a.arrow")
    for i in range(34):
        os.link("a.arrow", f"part-{i}.arrow")
    ss.export_megatron("part-*.arrow", "m")
    assert megatron_index()[1].tolist() == [i << 26 for i in range(34)]
    Path("m/train_text_document.bin").unlink()


def test_an_end_of_text_token_in_a_document_is_text():
    tokenizer = write_json(added_tokens=[added("<|endoftext|>", special=True)])
    [tokens] = pack_text('{"text": "a<|endoftext|>b"}', tokenizer, eos=True)["tokens"]
    assert tokens.count(tokens[-1]) == 1
