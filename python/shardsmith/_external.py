"""Other libraries' tokenizers, called through their `encode` method."""

from __future__ import annotations

import hashlib
import operator
import threading
import warnings
from typing import Any

from . import _core
from ._encoders import comes_from, plain_encoder, special_tokens
from ._errors import DataError

# Such a tokenizer has no file to hash, so it is known by what it makes of this.
_PROBE = (
    "The quick brown fox doesn't jump over 1234567 lazy dogs.\n\n\tdef f(x):  return x ** 2 \r\n"
    "Ça, c'est naïve. Привет, мир! 你好，世界。こんにちは 안녕하세요 مرحبا नमस्ते 🙂"
)


def sentencepiece_model(model: Any) -> bytes | None:
    """The model of a `SentencePieceProcessor`, unless it was set up to change the ids."""
    kind = type(model)
    if (kind.__module__, kind.__name__) != ("sentencepiece", "SentencePieceProcessor"):
        return None
    changes = ("_add_bos", "_add_eos", "_reverse", "_enable_sampling")
    if "encode" in vars(model) or any(getattr(model, name, False) for name in changes):
        return None
    contents: bytes = model.serialized_model_proto()
    return contents


class ExternalTokenizer:
    """Calls the tokenizer from one thread at a time, and checks what it returns."""

    def __init__(self, model: Any, parse_special: bool) -> None:
        # From tokenizers 1.0, a Tokenizer is a description, and what it compiles to encodes.
        is_description = not hasattr(model, "encode") and comes_from(model, "tokenizers")
        self._model = model.compile() if is_description and hasattr(model, "compile") else model
        self._parse_special = parse_special
        self._encode = plain_encoder(self._model, parse_special)
        specials = {} if parse_special else special_tokens(self._model)
        # The unknown token rightly stands for text, its own spelling too.
        self._unwanted = {id: text for id, text in specials.items() if "unk" not in text.lower()}
        self._lock = threading.Lock()

    def __call__(self, text: str) -> list[int]:
        with self._lock:
            result: Any = self._encode(text)
        try:
            ids = list(map(operator.index, getattr(result, "ids", result)))
        except TypeError:
            raise DataError(f"the tokenizer returned {result!r:.60}, not a list of ids") from None
        if ids and not 0 <= min(ids) <= max(ids) < 2**32:
            raise DataError("the tokenizer returned an id that is negative or above 32 bits")
        for special in self._unwanted.keys() & ids if self._unwanted else ():
            if self._unwanted[special] in text:
                warnings.warn(
                    f"the text {self._unwanted.pop(special)!r} gives that special token, since it "
                    "is a piece of the tokenizer's model itself. Take it out of the documents, or "
                    "give parse_special=True if that is meant.",
                    stacklevel=2,
                )
        return ids

    def describe(self) -> _core.TokenizerInfo:
        info = _core.TokenizerInfo()
        info.vocab_size = self._number("n_vocab", "get_vocab_size", "__len__", "vocab_size") or 0
        info.bos_id = self._number("bos_token_id", "bos_id")
        info.eos_id = self._number("eos_token_id", "eos_id", "eot_token")
        info.pad_id = self._number("pad_token_id", "pad_id")
        info.unk_id = self._number("unk_token_id", "unk_id")
        info.parse_special = self._parse_special
        try:
            probed: object = self(_PROBE)
        except (LookupError, ValueError) as error:  # It may know only its own corpus.
            probed = type(error).__name__
        identity = (type(self._model).__qualname__, info.vocab_size, probed)
        info.hash = hashlib.sha256(repr(identity).encode()).hexdigest()
        return info

    def _number(self, *names: str) -> int | None:
        for name in names:
            try:
                value = getattr(self._model, name)
            except (AttributeError, KeyError):
                continue
            value = value() if callable(value) else value
            if isinstance(value, int) and value >= 0:
                return value
        return None
