"""What a pack keeps of a card that was edited, as PyYAML and Hugging Face read it."""

import random
from pathlib import Path

import datasets
import pytest
import shardsmith as ss
import yaml
from huggingface_hub import DatasetCard
from support import manifest, write

CARD = Path("out/README.md")
OWN = {
    "license": "mit",
    "language": ["no", "en"],
    "version": "1.10",
    "pretty_name": "é: #1\n---\u0085\u00a0\u2028 'a' \"b\" \\",
    "extra": {"none": None, "empty": [], "on": True, "deep": [[1, 2.5], {"a, b": "[c]"}], 7: ""},
}
SMALL = {"config_name": "small", "data_files": "train/00000.arrow"}


def pack(number, **options):
    options = options or {"append": True}
    return ss.pack_table([{"n": number}], "out", input_name=str(number), quiet=True, **options)


def text():
    return CARD.read_bytes().decode()


def edit(old, new):
    assert old in text()
    write(CARD, text().replace(old, new, 1))


def front_matter():
    return yaml.safe_load(text().replace("\r", "").split("\n---\n")[0])


def our_config():
    paths = [shard["path"] for shard in manifest()["shards"]]
    return {
        "config_name": "default",
        "description": "shardsmith dataset_hash " + manifest()["dataset_hash"],
        "data_files": [{"split": "train", "path": paths}],
    }


def loaded(config=None):
    return list(
        datasets.load_dataset(str(Path("out").resolve()), config, cache_dir="c")["train"]["n"]
    )


def test_a_card_that_was_not_edited_becomes_what_a_new_one_would_be():
    pack(0)
    pack(1, append=True, split="test")
    appended = text()
    CARD.unlink()
    Path("out/.shardsmith/pack-00002").mkdir()
    ss.commit("out")
    assert text() == appended


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_only_the_hash_and_the_files_change(newline, mark):
    pack(0)
    edit("configs:\n", "# Mine\nlicense:   'mit'  # too\n\nconfigs:\n")
    edit("  data_files:", "# our splits\n\n  data_files:")
    edit("\n  data_files:", "\n  default: true\n  data_files:")
    edit('"\n---', '"\n\n# Few\n- {config_name: small, data_files: train/00000.arrow}\na: 1\n---')
    before, old_hash = text() + "\n---\nconfigs: in my text\n", manifest()["dataset_hash"]
    write(CARD, mark + before.replace("\n", newline))
    pack(1)
    expected = before.replace(old_hash, manifest()["dataset_hash"])
    expected = expected.replace('.arrow"\n', '.arrow"\n    - "train/00001.arrow"\n')
    assert text() == expected.replace("\n", newline)
    assert (loaded(), loaded("small")) == ([0, 1], [0])


def test_comments_among_the_files_are_kept():
    pack(0)
    edit("    path:\n", "    path:  # one\n# two\n\n")
    pack(1)
    assert front_matter() == {"configs": [our_config()]}
    assert "# one\n" in text()
    assert "# two\n" in text()


@pytest.mark.parametrize("seed", range(25))
def test_any_layout_keeps_its_meaning(seed):
    rng = random.Random(seed)
    pack(0)
    ours = our_config() | {"drop_labels": False}
    configs = rng.sample([dict(rng.sample(list(ours.items()), 4)), SMALL], 2)
    dumped = yaml.safe_dump(
        dict(rng.sample(list((OWN | {"configs": configs}).items()), len(OWN) + 1)),
        sort_keys=False,
        default_flow_style=rng.choice([False, False, None, True]),
        default_style=rng.choice([None, None, '"']),
        indent=rng.choice([2, 4]),
        width=rng.choice([20, 80]),
    )
    write(CARD, f"---\n# Mine\n{dumped}---\nWords")
    for number in (1, 2):
        pack(number)
        ours |= our_config()
        assert front_matter() == OWN | {"configs": [c if c is SMALL else ours for c in configs]}
    assert "# Mine\n" in text()
    assert text().endswith("---\nWords")


def test_a_card_that_the_hubs_library_has_saved_keeps_its_additions():
    pack(0)
    card = DatasetCard.load(CARD)
    card.data.license = "mit"
    card.data["configs"].insert(0, SMALL)
    card.save(CARD)
    pack(1)
    assert front_matter() == {"configs": [SMALL, our_config()], "license": "mit"}
    assert loaded() == [0, 1]


def test_an_alias_of_our_files_follows_them_and_a_second_list_goes():
    pack(0)
    edit("data_files:", "data_files: &ours")
    edit('"\n---', '"\n- config_name: same\n  data_files: *ours\n---')
    pack(1)
    assert [c["data_files"] for c in front_matter()["configs"]] == [our_config()["data_files"]] * 2
    edit("  - config_name: same", "    data_files: stale\n  - config_name: same")
    pack(2)
    assert front_matter()["configs"][0] == our_config()


@pytest.mark.parametrize("addition", ["a: [", "a: &a [*a]", "a: " + "[" * 5000 + "]" * 5000])
def test_a_card_that_cannot_be_understood_is_left_alone(addition):
    pack(0)
    edit("configs:", addition + "\nconfigs:")
    before = text()
    with pytest.warns(UserWarning, match="README.md"):
        pack(1)
    assert text() == before


def test_what_a_pack_makes_untrue_is_warned_of():
    pack(0)
    every = {"config_name": "every", "data_files": [{"split": "a", "path": "train/*"}]}
    counts = {"splits": [{"name": "train", "num_examples": 1}]}
    front = {"configs": [our_config(), SMALL, every], "dataset_info": counts}
    write(CARD, f"---\n{yaml.safe_dump(front)}---\n")
    with pytest.warns(UserWarning, match="'small' names 'train/00000.arrow'") as caught:
        pack(1, overwrite=True)
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="dataset_info"):
        pack(2)
