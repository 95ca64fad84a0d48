"""Turning text into token ids."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from . import _core
from ._errors import DataError, RangeError, UsageError
from ._external import ExternalTokenizer, sentencepiece_model


class Tokenizer:
    """Gives the ids that `sentencepiece`, `tokenizers` or `tiktoken` would.

    It pickles as its path, and is safe across threads and `fork`.

    Args:
        model: A model's folder, a `tokenizer.json`, a SentencePiece model or a tiktoken rank file.
            Any object with an `encode` method works too, more slowly.
        pattern: The encoding of a tiktoken rank file, such as `"cl100k_base"`. Default: known for
            OpenAI's files.
        bos_token: The token that `bos=True` adds. Default: the tokenizer's own.
        eos_token: The token that `eos=True` adds. Default: the tokenizer's own.
        parse_special: A special token's spelling in a text gives that token. Otherwise it is plain
            text.

    Attributes:
        kind: Its family, such as `"huggingface-bpe"`.
        hash: The SHA-256 of its file.
        vocab_size: One more than the highest id, or zero if that is unknown.
        bos_id, eos_id, pad_id, unk_id: The ids of those tokens, or `None`.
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
        self._external: ExternalTokenizer | None = None
        self._options = (pattern, bos_token, eos_token, bool(parse_special))
        is_path = isinstance(model, str | bytes | os.PathLike)
        self._model = os.path.abspath(os.fsencode(model)) if is_path else model
        options = _core.TokenizerOptions(*self._options)
        self._engine = (
            _core.Tokenizer.from_file(os.fsencode(model), options)
            if is_path
            else self._wrap(model, options)
        )
        info = self._engine.info()
        self.kind: str = info.kind
        self.hash: str = info.hash
        self.vocab_size: int = info.vocab_size
        self.bos_id: int | None = info.bos_id
        self.eos_id: int | None = info.eos_id
        self.pad_id: int | None = info.pad_id
        self.unk_id: int | None = info.unk_id

    @cached_property
    def _native(self) -> _core.Tokenizer:
        """With an object's signature, for which its whole file must be read."""
        if not self._external:
            return self._engine
        info = self._engine.info()
        info.signature = self._external.signature()
        return _core.Tokenizer.from_function(self._external, info)

    @property
    def signature(self) -> str:
        """A hash of what decides the ids, however it was saved. Empty for an unknown object."""
        return self._native.info().signature

    def _wrap(self, model: Any, options: _core.TokenizerOptions) -> _core.Tokenizer:
        if (contents := sentencepiece_model(model)) is not None:
            try:
                return _core.Tokenizer.from_bytes(contents, options)
            except DataError:
                pass  # The processor itself can do what we cannot.
        pattern, bos_token, eos_token, parse_special = self._options
        self._external = ExternalTokenizer(model, parse_special)
        if pattern:
            raise UsageError("pattern is for a tiktoken rank file")
        info = self._external.describe(bos_token, eos_token)
        return _core.Tokenizer.from_function(self._external, info)

    def encode(self, text: str | bytes, *, bos: bool = False, eos: bool = False) -> list[int]:
        """Return the ids of one text, as a list.

        Args:
            text: A string, or UTF-8 bytes.
            bos: Put the BOS token first.
            eos: Put the EOS token last.
        """
        return self._engine.encode(text, bos, eos)

    def encode_batch(
        self,
        texts: Iterable[str | bytes] | pa.Array | pa.ChunkedArray,
        *,
        bos: bool = False,
        eos: bool = False,
    ) -> pa.Array:
        """Return a pyarrow list array with the ids of each text. It uses all cores.

        Args:
            texts: Strings, or a pyarrow array of them.
            bos: Put the BOS token before each text.
            eos: Put the EOS token after each text.
        """
        if isinstance(texts, str | bytes):
            raise UsageError("encode_batch takes several texts; encode takes one")
        is_arrow = isinstance(texts, pa.Array | pa.ChunkedArray)
        return self._engine.encode_batch(_one_array(texts) if is_arrow else tuple(texts), bos, eos)

    def decode(self, ids: Any, *, skip_special_tokens: bool | None = None) -> str:
        """Return the text of one sequence of ids.

        Args:
            ids: A list, or an array of NumPy, Arrow or PyTorch. The label -100 is skipped, and any
                other unknown id raises `RangeError`.
            skip_special_tokens: `True` leaves special tokens out, and `False` spells them all out.
                Default: spell them out, except a SentencePiece model's control pieces.
        """
        numbers = _as_int64(ids)
        if self._external:
            return self._external.decode(numbers[numbers != -100].tolist(), skip_special_tokens)
        skips = None if skip_special_tokens is None else bool(skip_special_tokens)
        return self._engine.decode(numbers.tobytes(), skips)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_again, (self._model, self._options, self.hash, self._engine.info().signature)

    def __repr__(self) -> str:
        return f"<shardsmith.Tokenizer: {self.kind}, {self.vocab_size:,} ids, {self.hash[:12]}>"


def _one_array(texts: Any) -> pa.Array:
    if texts.type not in (pa.string(), pa.large_string(), pa.string_view()):
        raise UsageError(f"texts are strings, not {texts.type}")
    if texts.null_count:
        raise DataError(f"text {texts.is_null().index(True).as_py()} is null")
    texts = texts.cast(pa.large_string())
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def _as_int64(ids: Any) -> np.ndarray[Any, Any]:
    if isinstance(ids, pa.Scalar):
        ids = ids.values if hasattr(ids, "values") else ids.as_py()
    if hasattr(ids, "detach"):  # A tensor, on any device.
        ids = ids.detach().cpu().numpy()
    ids = getattr(ids, "ids", ids)  # An Encoding of tokenizers.
    if getattr(ids, "null_count", 0) and isinstance(ids, pa.Array | pa.ChunkedArray):
        raise DataError("an id is null")
    try:
        numbers = np.asarray(list(ids) if isinstance(ids, Iterator) else ids)
    except ValueError:
        raise UsageError("decode takes one sequence of ids; call it for each of several") from None
    if numbers.ndim > 1:
        raise UsageError(f"decode takes one sequence of ids, not the shape {numbers.shape}")
    if numbers.size and not (numbers.dtype.kind in "iu" and np.can_cast(numbers.dtype, np.int64)):
        values = numbers.ravel().tolist()
        if not all(type(value) is int for value in values):
            raise UsageError(f"decode takes one sequence of integers, not {ids!r:.60}")
        if not -(2**63) <= min(values) <= max(values) < 2**63:
            raise RangeError(f"the tokenizer has no token with the id {max(values, key=abs)}")
    return numbers.astype(np.int64).ravel()


def _load_again(model: Any, options: tuple[Any, ...], hash: str, signature: str = "") -> Tokenizer:
    pattern, bos, eos, special = options
    again = Tokenizer(model, pattern=pattern, bos_token=bos, eos_token=eos, parse_special=special)
    if again.signature != signature if signature else again.hash != hash:
        raise DataError(f"the tokenizer {model!r} has changed since it was pickled")
    return again
