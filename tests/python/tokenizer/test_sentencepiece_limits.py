"""A SentencePiece model's own rules are held to the limit on a normalized text."""

import io

import pytest
import sentencepiece
import shardsmith as ss


def test_rules_may_not_make_a_text_more_than_64_times_as_long(tmp_path):
    rules = tmp_path / "rules.tsv"
    rules.write_text("61\t" + " ".join(["62"] * 100) + "\n")  # Each "a" becomes 100 of "b".
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["b c d"]),
        model_writer=model,
        vocab_size=7,
        normalization_rule_tsv=str(rules),
        minloglevel=2,
    )
    path = tmp_path / "tokenizer.model"
    path.write_bytes(model.getvalue())
    tokenizer = ss.Tokenizer(path)
    reference = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())

    # The limit allows 64 KiB more, so 100 n <= 64 n + 65,536 holds up to n = 1,820.
    assert list(tokenizer.encode("a" * 1820)) == reference.encode("a" * 1820)
    with pytest.raises(ss.DataError, match="longer than the limit"):
        tokenizer.encode("a" * 1822)
