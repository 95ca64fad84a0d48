"""Other libraries' tokenizers, called through their `encode` method."""

from __future__ import annotations

import base64
import hashlib
import inspect
import operator
import struct
import threading
import warnings
from contextlib import suppress
from typing import Any

from . import _core
from ._encoders import comes_from, plain_encoder, special_tokens
from ._errors import DataError, RangeError, UsageError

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


def _native_twin(model: Any) -> _core.Tokenizer:
    """The tokenizer of the file that the object would be saved as."""
    if comes_from(model, "tiktoken"):
        lines = (b"%s %d\n" % (base64.b64encode(t), i) for t, i in model._mergeable_ranks.items())
        contents, pattern = b"".join(lines), model.name
    else:
        backend = getattr(model, "_tokenizer", model)
        if not comes_from(backend, "tokenizers"):
            raise TypeError("it has no file")
        # What tokenizers 1.0 has compiled tells its JSON only to pickle.
        saved = (
            backend.to_str().encode() if hasattr(backend, "to_str") else backend.__reduce__()[1][0]
        )
        contents, pattern = saved, None
    return _core.Tokenizer.from_bytes(contents, _core.TokenizerOptions(pattern, None, None, False))


def _takes(method: Any, name: str) -> bool:
    try:
        return name in inspect.signature(method).parameters
    except (TypeError, ValueError):
        return False


class ExternalTokenizer:
    """Calls the tokenizer from one thread at a time, and checks what it returns."""

    def __init__(self, model: Any, parse_special: bool) -> None:
        # From tokenizers 1.0, a Tokenizer is a description, and what it compiles to encodes.
        is_description = not hasattr(model, "encode") and comes_from(model, "tokenizers")
        self._model = model.compile() if is_description and hasattr(model, "compile") else model
        self._given = model
        self._parse_special = parse_special
        self._encode = plain_encoder(self._model, parse_special)
        specials = {} if parse_special else special_tokens(self._model)
        # The unknown token rightly stands for text, its own spelling too.
        self._unwanted = {id: text for id, text in specials.items() if "unk" not in text.lower()}
        self._lock = threading.Lock()
        self._size = self._number("n_vocab", "get_vocab_size", "__len__", "vocab_size") or 0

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

    def decode(self, ids: list[int], skip_special_tokens: bool | None) -> str:
        method = getattr(self._model, "decode", None)
        if not callable(method):
            raise UsageError(f"a {type(self._model).__name__} has no decode method")
        for id in ids:
            if not 0 <= id < (self._size or 2**32):
                raise RangeError(f"the tokenizer has no token with the id {id}")
        arguments: dict[str, bool] = {}
        if _takes(method, "skip_special_tokens"):
            arguments["skip_special_tokens"] = bool(skip_special_tokens)
        elif skip_special_tokens and hasattr(self._model, "is_special_token"):
            ids = [id for id in ids if not self._model.is_special_token(id)]
        elif skip_special_tokens and not comes_from(self._model, "sentencepiece"):
            raise UsageError(f"a {type(self._model).__name__} has no known way to skip tokens")
        if comes_from(self._model, "transformers"):
            arguments["clean_up_tokenization_spaces"] = False
        try:
            with self._lock:
                text: str = method(ids, **arguments)
        except KeyError as error:  # A gap among tiktoken's ids.
            raise RangeError(f"the tokenizer has no token with one of the ids: {error}") from None
        return text

    def describe(self, bos_token: str | None, eos_token: str | None) -> _core.TokenizerInfo:
        info = _core.TokenizerInfo()
        info.vocab_size = self._size
        info.bos_id = self._number("bos_token_id", "bos_id")
        info.eos_id = self._number("eos_token_id", "eos_id", "eot_token")
        if bos_token is not None:
            info.bos_id = self._id_of(bos_token)
        if eos_token is not None:
            info.eos_id = self._id_of(eos_token)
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

    def signature(self) -> str:
        """That of the file that it would be saved as, or else empty."""
        # Whatever goes wrong here, the object is still known by its hash.
        with suppress(Exception):
            twin = _native_twin(self._given)
            specials = getattr(self._model, "_special_tokens", {}).items()  # Of tiktoken.
            if (
                twin.info().vocab_size == self._size
                and twin.encode(_PROBE, False, False) == self(_PROBE)
                and all(twin.decode(struct.pack("=q", i), False) == text for text, i in specials)
            ):
                return twin.info().signature
        return ""

    def _id_of(self, token: str) -> int:
        model = self._model
        found = None
        if hasattr(model, "get_vocab"):
            found = model.get_vocab().get(token)
        elif hasattr(model, "token_to_id"):
            found = model.token_to_id(token)
        elif hasattr(model, "encode_single_token"):
            with suppress(KeyError):
                found = model.encode_single_token(token)
            found = getattr(model, "_special_tokens", {}).get(token, found)
        elif hasattr(model, "piece_to_id"):
            id = model.piece_to_id(token)
            found = id if model.id_to_piece(id) == token else None
        elif len(ids := self(token)) == 1:
            found = ids[0]
        if found is None:
            raise UsageError(f"the {type(model).__name__} has no token {token!r}")
        return operator.index(found)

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
