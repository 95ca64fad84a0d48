"""Jinja2's sandbox, with the settings, filters and functions that chat templates expect."""

from __future__ import annotations

import json
from datetime import datetime
from typing import Any, NoReturn

from jinja2.exceptions import SecurityError, TemplateError
from jinja2.ext import Extension, loopcontrols
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

_OF_DICTS = frozenset(dir(dict))
# The sandbox allows these, but would spend half of a chat's time on deciding that.
_HARMLESS = {
    LoopContext: {"first", "last", "index", "index0", "length", "previtem", "nextitem"},
    str: {"startswith", "endswith", "strip", "lstrip", "rstrip", "split", "replace"},
    dict: {"get", "items"},
}


class _Namespace(Namespace):
    """Names with a leading underscore could replace Python's own attributes."""

    def __init__(self, /, *pairs: Any, **values: Any) -> None:
        super().__init__()
        for name, value in dict(*pairs, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"a namespace cannot have the attribute {name!r}")
        super().__setitem__(name, value)


class _Dict:
    """The class itself would lend a template its methods that change a dict."""

    fromkeys = staticmethod(dict.fromkeys)

    def __call__(self, /, *pairs: Any, **values: Any) -> dict[Any, Any]:
        return dict(*pairs, **values)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(
    x: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        x, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


class Sandbox(ImmutableSandboxedEnvironment):
    def __init__(self, extension: type[Extension], day: str) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[extension, loopcontrols])
        self.filters["tojson"] = _to_json
        self.globals |= {
            "dict": _Dict(),
            "namespace": _Namespace,
            "raise_exception": _raise,
            "strftime_now": lambda format: datetime.fromisoformat(day).strftime(format),
        }

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _OF_DICTS:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if attribute in _HARMLESS.get(kind, ()):
            return getattr(obj, attribute)
        if kind is _Namespace and not attribute.startswith("_") and hasattr(obj, attribute):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)
