"""Turning text into token ids."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from . import _core
from ._errors import DataError, UsageError
from ._external import ExternalTokenizer, sentencepiece_model


class Tokenizer:
    """Gives the ids that `sentencepiece`, `tokenizers` or `tiktoken` would.

    `model` is the path of a SentencePiece model, a tokenizer.json, a tiktoken rank file, or a
    folder that holds one. It may also be a `SentencePieceProcessor`, or, as a slow path, any object
    with an `encode` method. docs/text.md describes the options. Safe across threads and `fork`.
    """

    def __init__(
        self,
        model: Any,
        *,
        pattern: str | None = None,
        bos_token: str | None = None,
        eos_token: str | None = None,
        parse_special: bool = False,
    ) -> None:
        self._options = (pattern, bos_token, eos_token, bool(parse_special))
        is_path = isinstance(model, str | bytes | os.PathLike)
        self._model = os.path.abspath(os.fsencode(model)) if is_path else model
        options = _core.TokenizerOptions(*self._options)
        self._native = (
            _core.Tokenizer.from_file(os.fsencode(model), options)
            if is_path
            else self._wrap(model, options)
        )
        info = self._native.info()
        self.kind: str = info.kind
        self.hash: str = info.hash
        self.vocab_size: int = info.vocab_size
        """One more than the highest id, or zero if that is unknown."""
        self.bos_id: int | None = info.bos_id
        self.eos_id: int | None = info.eos_id
        self.pad_id: int | None = info.pad_id
        self.unk_id: int | None = info.unk_id

    def _wrap(self, model: Any, options: _core.TokenizerOptions) -> _core.Tokenizer:
        if (contents := sentencepiece_model(model)) is not None:
            try:
                return _core.Tokenizer.from_bytes(contents, options)
            except DataError:
                pass  # The processor itself can do what we cannot.
        *for_files, parse_special = self._options
        self._external = ExternalTokenizer(model, bool(parse_special))
        if any(for_files):
            raise UsageError("pattern, bos_token and eos_token are for a tokenizer's file")
        return _core.Tokenizer.from_function(self._external, self._external.describe())

    def encode(self, text: str | bytes, *, bos: bool = False, eos: bool = False) -> list[int]:
        """The ids of one text. Nothing is added unless `bos` or `eos` asks for it."""
        return self._native.encode(text, bos, eos)

    def encode_batch(
        self,
        texts: Iterable[str | bytes] | pa.Array | pa.ChunkedArray,
        *,
        bos: bool = False,
        eos: bool = False,
    ) -> pa.Array:
        """A list array with the ids of each text, made on all cores."""
        if isinstance(texts, str | bytes):
            raise UsageError("encode_batch takes several texts; encode takes one")
        is_arrow = isinstance(texts, pa.Array | pa.ChunkedArray)
        return self._native.encode_batch(_one_array(texts) if is_arrow else tuple(texts), bos, eos)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_again, (self._model, self._options, self.hash)

    def __repr__(self) -> str:
        return f"<shardsmith.Tokenizer: {self.kind}, {self.vocab_size:,} ids, {self.hash[:12]}>"


def _one_array(texts: Any) -> pa.Array:
    if texts.type not in (pa.string(), pa.large_string(), pa.string_view()):
        raise UsageError(f"texts are strings, not {texts.type}")
    if texts.null_count:
        raise DataError(f"text {texts.is_null().index(True).as_py()} is null")
    texts = texts.cast(pa.large_string())
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def _load_again(model: Any, options: tuple[Any, ...], expected_hash: str) -> Tokenizer:
    pattern, bos, eos, special = options
    again = Tokenizer(model, pattern=pattern, bos_token=bos, eos_token=eos, parse_special=special)
    if again.hash != expected_hash:
        raise DataError(f"the tokenizer {model!r} has changed since it was pickled")
    return again
