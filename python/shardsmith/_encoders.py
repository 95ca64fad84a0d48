"""Making each library's tokenizer cut off nothing, add nothing and parse no special token."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ._errors import UsageError

Encoder = Callable[[str], Any]


def plain_encoder(model: Any, parse_special: bool) -> Encoder:
    """Its `encode`, whatever it was set up to do. The object itself is left as it is."""
    if not callable(getattr(model, "encode", None)):
        raise UsageError(
            f"a tokenizer is a path or has an encode method, unlike a {type(model).__name__}"
        )
    try:
        parameters = dict(inspect.signature(model.encode).parameters)
    except (TypeError, ValueError):
        parameters = {}
    wanted = {
        "out_type": int,
        "add_special_tokens": False,
        "encode_special_tokens": not parse_special,
        "allowed_special": "all" if parse_special else set(),
        "disallowed_special": (),
    }
    arguments = {name: value for name, value in wanted.items() if name in parameters}
    for name in parameters.keys() & {"padding", "truncation"}:
        if comes_from(model, "tokenizers"):
            arguments[name] = None
        elif parameters[name].default is True:
            arguments[name] = False

    if comes_from(model, "transformers"):
        model = _with(model, split_special_tokens=not parse_special)
        if any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
            arguments["verbose"] = False  # Of texts that are longer than the model's context.
    if _keeps_settings(model) or _keeps_settings(getattr(model, "_tokenizer", None)):
        return _without_settings(model, arguments, parse_special)
    if comes_from(model, "transformers"):
        if hasattr(model, "tokens_trie") and not parse_special:
            return _slow_without_special_tokens(model, arguments)
    elif parse_special and not arguments.keys() & {"encode_special_tokens", "allowed_special"}:
        raise UsageError(f"a {type(model).__name__} has no known way to follow parse_special")
    return partial(model.encode, **arguments)


def comes_from(model: Any, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(model).__mro__)


def special_tokens(model: Any) -> dict[int, str]:
    """By id, for the libraries that tell."""
    if comes_from(model, "tokenizers") and hasattr(model, "get_added_tokens_decoder"):
        added = getattr(model, "added_tokens", None)
        added = model.get_added_tokens_decoder() if added is None else added
        return {id: token.content for id, token in added.items() if token.special}
    if not comes_from(model, "transformers"):
        return {}
    specials = dict(zip(model.all_special_ids, model.all_special_tokens, strict=False))
    with suppress(AttributeError, NotImplementedError):
        specials |= {id: t.content for id, t in model.added_tokens_decoder.items() if t.special}
    return specials


def _with(model: Any, **attributes: Any) -> Any:
    """A shallow copy. copy.copy would make some tokenizers read their files again."""
    twin = object.__new__(type(model))
    vars(twin).update(vars(model), **attributes)
    return twin


def _keeps_settings(model: Any) -> bool:
    """Whether it is a Tokenizer of tokenizers 0.x, whose `encode` has no arguments for them."""
    is_theirs = comes_from(model, "tokenizers") and not hasattr(model, "_tokenizer")
    return is_theirs and hasattr(model, "no_truncation")


def _without_settings(model: Any, arguments: dict[str, Any], parse_special: bool) -> Encoder:
    backend = model if _keeps_settings(model) else model._tokenizer
    # One with a component in Python cannot be copied. Its settings are put back after each text.
    with suppress(Exception):
        twin = copy.deepcopy(backend)
        model, backend = twin if model is backend else _with(model, _tokenizer=twin), twin

    def encode(text: str) -> Any:
        truncation, padding = backend.truncation, backend.padding
        splits = backend.encode_special_tokens
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = not parse_special
        try:
            return model.encode(text, **arguments)
        finally:
            backend.encode_special_tokens = splits
            if truncation:
                backend.enable_truncation(**truncation)
            if padding:
                backend.enable_padding(**padding)

    return encode


def _slow_without_special_tokens(splitting: Any, arguments: dict[str, Any]) -> Encoder:
    """With split_special_tokens, a slow tokenizer of transformers ignores every added token."""
    parsing = _with(splitting, split_special_tokens=False)
    specials = set(special_tokens(splitting).values())
    special = _any_of(specials)
    ordinary = _any_of(set(splitting.get_added_vocab()) - specials)

    def encode(text: str) -> Any:
        if not special.search(text):
            return parsing.encode(text, **arguments)
        parts = enumerate(ordinary.split(text))
        lists = ((parsing if i % 2 else splitting).encode(t, **arguments) for i, t in parts if t)
        return [id for ids in lists for id in ids]

    return encode


def _any_of(texts: set[str]) -> re.Pattern[str]:
    longest_first = sorted(filter(None, texts), key=len, reverse=True)
    return re.compile("(" + ("|".join(map(re.escape, longest_first)) or "(?!)") + ")")
