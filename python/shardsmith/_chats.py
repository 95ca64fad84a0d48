"""What the engine needs from this process to pack chats. It renders them in other processes."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from typing import Any

from . import _core
from ._encoders import comes_from
from ._inputs import to_split_inputs
from ._tokenizer import Tokenizer


def lend_python() -> None:
    if sys.executable and not getattr(sys, "frozen", False):
        # The working folder is left out, where a data set may have a file called json.py.
        folders = [os.fsencode(os.path.abspath(folder)) for folder in sys.path if folder]
        _core.set_chat_python(os.fsencode(sys.executable), folders)


def files_of_object(tokenizer: Tokenizer) -> dict[str, str]:
    """What a tokenizer of transformers, or of tokenizers, would save."""
    model: Any = tokenizer._model
    files = {}
    if comes_from(model, "transformers"):
        tokens = {"bos_token": None, "eos_token": None, **model.special_tokens_map}
        files["tokenizer_config"] = json.dumps({**tokens, "chat_template": model.chat_template})
        model = getattr(model, "backend_tokenizer", None)
    if (
        tokenizer.kind == "external"
        and comes_from(model, "tokenizers")
        and hasattr(model, "to_str")
    ):
        files["tokenizer_json"] = model.to_str()
    return files


def to_chat_inputs(given: Any, column_types: Mapping[str, str], column: str) -> list[Any]:
    """Chats in dicts pass as JSON, since a struct would reorder and retype a call's arguments."""
    as_json = dict.fromkeys([column, "tools", "chat_template_kwargs"], "string")
    return to_split_inputs(given, {**as_json, **column_types})
