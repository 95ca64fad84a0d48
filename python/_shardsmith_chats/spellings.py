"""Finding where messages spell special tokens, and where that ends up in the rendered text."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection
from itertools import accumulate, count, groupby
from typing import Any

from .errors import Rejected
from .template import Message, Template

# Rare ideographs, which neither trimming, JSON nor repr changes.
_LAST_GUARD = 0x2A6D6


def any_of(tokens: Collection[str]) -> re.Pattern[str]:
    """Matches the longest. Grouping by the first two characters keeps a thousand tokens quick."""
    groups = (
        re.escape(start)
        + f"(?:{'|'.join(re.escape(t[2:]) for t in sorted(group, key=len, reverse=True))})"
        for start, group in groupby(sorted(tokens, reverse=True), lambda token: token[:2])
    )
    return re.compile("|".join(groups) or "(?!)")


def _with_texts_changed(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _with_texts_changed(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts_changed(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class Spellings:
    def __init__(self, special: Collection[str]) -> None:
        self.pattern = any_of(special)
        self._firsts = {token[0] for token in special}
        self._has_escaped = any(json.dumps(t, ensure_ascii=False)[1:-1] != t for t in special)

    def may_be_in(self, line: str) -> bool:
        """In the engine's JSON, only JSON within a string can hide one behind an escape."""
        if self._has_escaped or "\\\\" in line:
            return True
        return any(map(line.__contains__, self._firsts)) and bool(self.pattern.search(line))

    def quotes(
        self, template: Template, messages: list[Message], arguments: dict[str, Any], text: str
    ) -> list[int]:
        """A place in `text` within each spelling that came from the messages or the arguments.

        The chat is rendered again with a guard before the last character of each.
        """
        guard = next(c for c in map(chr, count(_LAST_GUARD, -1)) if c not in text)

        def guarded(value: Any, but: Collection[str] = ()) -> Any:
            def split(found: re.Match[str]) -> str:
                is_sought = any(found[0] in sought for sought in but)
                return found[0] if is_sought else found[0][:-1] + guard + found[0][-1]

            return _with_texts_changed(value, lambda part: self.pattern.sub(split, part))

        # A template that parses an answer, as for its </think>, has to find what it looks for.
        for but in (), template.sought:
            again = [guarded(m, but if m["role"] == "assistant" else ()) for m in messages]
            if again == messages and guarded(arguments) == arguments:
                return []
            pieces = template.render(again, guarded(arguments)).text.split(guard)
            if "".join(pieces) == text:
                return list(accumulate(map(len, pieces[:-1])))
        raise Rejected("template", "it spells a special token that the chat template acts on")
