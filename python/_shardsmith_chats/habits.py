"""What a template does with each kind of message, as some made-up chats show."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .errors import Rejected, Unusable
from .template import Message, Rendered, Template

_ADVICE = "Name a template that has {% generation %} blocks with --chat-template."
_TOOL = {
    "name": "Xq_call",
    "description": "Xq_tool",
    "parameters": {"type": "object", "properties": {"a": {"type": "string", "description": "A"}}},
}


def as_parts(texts: list[str]) -> list[dict[str, str]]:
    return [{"type": "text", "text": text} for text in texts]


def _chat(*roles: str) -> list[Message]:
    return [{"role": role, "content": f"Xq{i}{role}"} for i, role in enumerate(roles)]


def _chat_with_call(arguments: Any) -> list[Message]:
    chat = _chat("user", "assistant", "tool", "assistant", "user", "assistant")
    call = {"name": _TOOL["name"], "arguments": arguments}
    chat[1] |= {
        "content": "",
        "tool_calls": [{"id": "call12345", "type": "function", "function": call}],
    }
    chat[2] |= {"name": _TOOL["name"], "tool_call_id": "call12345"}
    return chat


class Habits:
    """With `edges`, which turns what a Template reports into the parts that have a loss.

    Without `generation` blocks, such a part is what the template's loop wrote for a message of the
    assistant, less the generation prompt and whatever follows the end token. That needs one
    rendering of a chat, and holds though a template writes earlier turns otherwise than the last.
    """

    def __init__(
        self, template: Template, flags: Mapping[str, Any], tokens: re.Pattern[str], eos: str | None
    ) -> None:
        self._template, self._flags, self._tokens, self._eos = template, flags, tokens, eos
        self._headers: list[str] = []
        self._excesses: list[str] = []
        self._has_trail = self._closes = self.needs_parts = False
        self.has_end_token = True
        chat = self._find_plain_chat()
        with_system = _chat("system", "user", "assistant", "user", "assistant")
        self.takes_parts = {
            role for role in ("system", "user", "assistant") if self._takes_parts(with_system, role)
        } or {role for role in ("user", "assistant") if self._takes_parts(chat, role)}
        if not self._learn(chat) or not self._learn(with_system):
            raise Unusable(f"the assistant's turns cannot be told in this chat template. {_ADVICE}")
        text, parts = self._render(chat)
        edges = self.edges(text, parts)
        turns = (text[begin:end] for begin, end in zip(edges[::2], edges[1::2], strict=True))
        self.has_end_token = all(tokens.search(turn.rpartition("Xq")[2]) for turn in turns)

        self._flags = {**flags, "tools": [{"type": "function", "function": _TOOL}]}
        as_object, as_text = _chat_with_call({"a": "b"}), _chat_with_call('{"a": "b"}')
        self.writes_tools = "tools" in template.names
        self.quotes_arguments = '\\"a\\"' in self._text_of(as_text)
        self.tells_calls = self._learn(as_object) and self._learn(as_text)
        if self._takes_parts(as_object, "tool"):
            self.takes_parts.add("tool")

    def _render(self, chat: list[Message], **more: Any) -> Rendered:
        if self.needs_parts:
            chat = [m | {"content": as_parts([m["content"]])} for m in chat]
        return self._template.render(chat, {**self._flags, **more})

    def _text_of(self, chat: list[Message]) -> str:
        with suppress(Rejected):
            return self._render(chat).text
        return ""

    def _find_plain_chat(self) -> list[Message]:
        turns = ("user", "assistant") * 2
        for self.needs_parts in (False, True):  # noqa: B020
            for chat in _chat(*turns), _chat("system", *turns):
                text = self._text_of(chat)
                if chat[-1]["content"] in text and chat[-2]["content"] in text:
                    return chat
        self.needs_parts = False
        try:
            self._render(_chat(*turns))
        except Rejected as error:
            cause = str(error).partition(": ")[2]
            raise Unusable(f"the chat template fails on a plain chat: {cause}") from None
        raise Unusable("the chat template leaves out the messages of a plain chat")

    def _takes_parts(self, chat: list[Message], role: str) -> bool:
        if self.needs_parts:
            return True
        # Unlike a template that takes parts, one that prints the list shows this key too.
        part = {"type": "text", "text": "Xq_part", "Xq_key": ""}
        text = self._text_of([m | {"content": [part]} if m["role"] == role else m for m in chat])
        return "Xq_part" in text and "Xq_key" not in text

    def _learn(self, chat: list[Message]) -> bool:
        """Whether just the assistant's messages get a loss, if the template takes the chat."""
        try:
            text, parts = self._render(chat)
        except Rejected as error:
            return error.kind != "mask"
        answers = [i for i, message in enumerate(chat) if message["role"] == "assistant"]
        if self._template.is_marked:
            return bool(parts)
        for i in answers:
            word = chat[i]["content"]
            for begin, end in parts:
                lead, found, trail = text[begin:end].partition(word or "Xq_call")
                if found:
                    self._learn_header(chat[:i], text, begin, lead if word else "")
                if found and word:
                    self._learn_end(trail)
        edges = self.edges(text, parts)
        learnt = "\0".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        words = [(i in answers, m["content"]) for i, m in enumerate(chat) if m["content"]]
        return all((word in learnt) == is_answer for is_answer, word in words if word in text)

    def _learn_header(self, before: list[Message], text: str, begin: int, lead: str) -> None:
        prompt = ""
        with suppress(Rejected):
            prompt = self._render(before, add_generation_prompt=True).text
        prompt = prompt[begin:] if prompt[:begin] == text[:begin] else ""
        # A prompt may go on, as with <think>, where a finished turn has </think>.
        shared = os.path.commonprefix([prompt, text[begin:]])
        if shared != prompt:
            shared = re.sub(r"<[^>\s]*\Z|\[[^]\s]*\Z", "", shared)
        found = {prompt, shared} if prompt else {lead.rstrip(" ")}
        self._headers = sorted({*self._headers, *found} - {""}, key=lambda h: (-len(h), h))

    def _learn_end(self, trail: str) -> None:
        self._has_trail |= bool(trail.strip())
        if self._eos and self._eos in trail:
            excess = trail.rpartition(self._eos)[2]
        elif run := re.search(f"(?:{self._tokens.pattern})+", trail):
            excess = trail[run.end() :]
        else:
            return
        self._closes = True
        if excess.strip() and excess not in self._excesses:
            self._excesses.append(excess)

    def edges(self, text: str, parts: list[tuple[int, int]]) -> list[int]:
        if self._template.is_marked:
            return [edge for part in parts for edge in part]
        edges: list[int] = []
        for begin, end in parts:
            for header in self._headers:
                if text.startswith(header, begin, end):
                    begin += len(header)
                    break
            else:
                # A round may open with the template's own system prompt, or with a separator.
                found = [(text.find(h, begin, end), -len(h)) for h in self._headers]
                at, length = min((pair for pair in found if pair[0] >= 0), default=(begin, 0))
                begin = at - length
            for excess in self._excesses:
                if text.endswith(excess, begin, end):
                    end -= len(excess)
                    break
            if not self._closes and (token := self._token_at(text, end)):
                end = token.end()
            while (self._has_trail or self._closes) and end > begin and text[end - 1].isspace():
                end -= 1
            edges += begin, end
        return edges

    def _token_at(self, text: str, place: int) -> re.Match[str] | None:
        """Some templates end a turn only with the token that opens the next, or after the loop."""
        while text[place : place + 1].isspace():
            place += 1
        return self._tokens.match(text, place)

    def check_calls(self) -> None:
        if not self.tells_calls:
            raise Rejected("mask", f"the template mixes tools' results with the answers. {_ADVICE}")
