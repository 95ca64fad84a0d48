"""From a row's JSON to its text, the parts that have a loss, and the spellings that stay text."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .errors import Rejected, Unusable
from .habits import Habits, as_parts
from .messages import malformed, mended, objects_in, parsed, texts_of, usual_message
from .spellings import Spellings, any_of
from .template import Message, Rendered, Template

_PLAIN_ROLES = ("user", "assistant", "system")
_PLAIN_KEYS = {"role", "content"}
_OWN_NAMES = ("messages", "tools", "add_generation_prompt")
_CALLED = re.compile(r"'name': '([\w.-]+)'", re.ASCII)
_WORD = re.compile(r"[A-Za-z0-9]{1,20}")


def _render_somehow(
    template: Template, messages: list[Message], arguments: dict[str, Any]
) -> tuple[list[Message], Rendered]:
    try:
        return messages, template.render(messages, arguments)
    except Rejected:
        for as_text in (False, True) if any("tool_calls" in m for m in messages) else ():
            with suppress(Rejected):
                other = [mended(message, as_text) for message in messages]
                return other, template.render(other, arguments)
        raise


def _are_written(calls: Any, text: str, edges: list[int]) -> bool:
    name = _CALLED.search(repr(calls))
    parts = zip(edges[::2], edges[1::2], strict=True)
    return not name or any(text.find(name[1], begin, end) >= 0 for begin, end in parts)


class Renderer:
    def __init__(self, setup: dict[str, Any]) -> None:
        variables = setup["variables"]
        self._templates = {
            name: Template(source, variables, setup["day"])
            for name, source in setup["templates"].items()
        }
        self._spellings = Spellings(setup["special"])
        known = {*setup["special"], *setup["added"]}
        tokens = any_of(known)

        @lru_cache(256)
        def habits(template: Template, flags: tuple[tuple[str, Any], ...]) -> Habits:
            return Habits(template, dict(flags), tokens, variables.get("eos_token"))

        self._habits = habits
        template = self._templates["default"]
        if "eos_token" in template.names and "eos_token" not in variables:
            raise Unusable("the chat template uses eos_token. Name that token with --eos-token.")
        self.warnings = []
        if not habits(template, ()).has_end_token:
            self.warnings.append(
                "the chat template does not end every answer with a special token that has a loss, "
                "so a model may not learn to stop. Is it this tokenizer's template?"
            )

    def render(self, line: str) -> tuple[str, list[int], list[int], set[str]]:
        """The last of these is what the pack is to count and warn of."""
        row = parsed(line, "the chat")
        arguments = self._arguments(row) if len(row) > 1 else {}
        template = self._templates["default"]
        if "tools" in arguments:
            template = self._templates.get("tool_use", template)
        flags = (pair for pair in arguments.items() if isinstance(pair[1], bool))
        try:
            habits = self._habits(template, tuple(flags) if arguments else ())
        except Unusable as error:
            raise Rejected("mask", str(error)) from None

        remarks: set[str] = set()
        messages = self._messages(row["messages"], habits)
        messages, (text, parts) = _render_somehow(template, messages, arguments)
        if "tools" in arguments and not habits.writes_tools:
            remarks.add("chats whose tools the chat template leaves out")
        if "has_system_column" in row and messages[0]["role"] not in ("system", "developer"):
            remarks.add("chats without a system message, whose column 'system' is not tokenized")
        edges = habits.edges(text, parts)
        for message in messages:
            if message.keys() != _PLAIN_KEYS or message["role"] not in ("user", "assistant"):
                self._check(message, text, edges, habits, remarks)
        quotes = []
        if self._spellings.may_be_in(line):
            quotes = self._spellings.quotes(template, messages, arguments, text)
        return text, edges, quotes, remarks

    @staticmethod
    def _arguments(row: dict[str, Any]) -> dict[str, Any]:
        arguments = parsed(row.get("chat_template_kwargs"), "its chat_template_kwargs") or {}
        if not isinstance(arguments, dict) or arguments.keys() & _OWN_NAMES:
            malformed(f"its chat_template_kwargs is not an object without {', '.join(_OWN_NAMES)}")
        if tools := objects_in(row.get("tools"), "its 'tools'"):
            arguments["tools"] = tools
        return arguments

    def _messages(self, given: Any, habits: Habits) -> list[Message]:
        if not isinstance(given, list) or not given:
            malformed("it has no messages" if not given else "its messages are not a list")
        messages = []
        has_answer = False
        for number, message in enumerate(given, 1):
            is_plain = (
                type(message) is dict
                and len(message) == 2
                and message.get("role") in _PLAIN_ROLES
                and type(message.get("content")) is str
            )
            if not is_plain:
                message = usual_message(message, number)
            if habits.needs_parts or (not is_plain and isinstance(message.get("content"), list)):
                message["content"] = self._content(message, number, habits)
            has_answer = has_answer or message["role"] == "assistant"
            messages.append(message)
        if not has_answer:
            roles = ", ".join(dict.fromkeys(repr(message["role"]) for message in messages))
            raise Rejected("mask", f"it has no message of the assistant, only of {roles}")
        return messages

    def _content(self, message: Message, number: int, habits: Habits) -> Any:
        """Text or a list of parts, whichever the template takes."""
        content = message.get("content", "")
        if not isinstance(content, list):
            return as_parts([content]) if isinstance(content, str) else content
        is_result = message["role"] in ("tool", "ipython")
        if is_result and not all(isinstance(p, dict) and "text" in p for p in content):
            return content
        texts = texts_of(content, f"message {number}")
        if message["role"] not in habits.takes_parts and not habits.needs_parts:
            return "".join(texts)
        # A spelling that lies across two parts would not be seen in either.
        find = self._spellings.pattern.findall
        is_split = len(find("".join(map(str.strip, texts)))) > sum(len(find(t)) for t in texts)
        return as_parts(["".join(map(str.strip, texts))] if is_split else texts)

    @staticmethod
    def _check(
        message: Message, text: str, edges: list[int], habits: Habits, remarks: set[str]
    ) -> None:
        role, content = message["role"], message.get("content")
        calls = message.get("tool_calls") or message.get("function_call")
        if calls or role in ("tool", "ipython"):
            habits.check_calls()
        if calls and not _are_written(calls, text, edges):
            remarks.add("chats whose tool calls the chat template leaves out")
        elif calls and habits.quotes_arguments and re.search("'arguments': ['\"]", repr(calls)):
            remarks.add("chats with a call whose arguments are text, which the template quotes")
        if role == "assistant":
            if message.get("weight", 1) == 0 or message.get("train") is False:
                remarks.add("chats with an answer of weight 0, which has a loss all the same")
        elif isinstance(content, str) and (word := _WORD.search(content)) and word[0] not in text:
            remarks.add(f"chats with a message of {role[:40]!r} that the chat template leaves out")
        elif role not in ("system", "developer", "user", "tool", "ipython", "function"):
            remarks.add("chats with a message of an unknown role, which has no loss")
