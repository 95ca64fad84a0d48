"""Chats as people save them, in the form that templates take."""

from __future__ import annotations

import json
from typing import Any, NoReturn

from .errors import Rejected
from .template import Message

_ROLES = {
    **{name: name for name in ("system", "developer", "user", "assistant", "tool", "ipython")},
    **dict.fromkeys(["human", "prompter"], "user"),
    **dict.fromkeys(["gpt", "chatgpt", "bot", "chatbot", "ai", "model"], "assistant"),
    **dict.fromkeys(["observation", "function_response"], "tool"),
}
_REASONING = ("reasoning_content", "thinking", "reasoning")


def malformed(reason: str) -> NoReturn:
    raise Rejected("malformed", reason)


def parsed(value: Any, what: str) -> Any:
    """A value that may have been saved as its JSON."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value) if value.strip() else None
    except (ValueError, RecursionError) as error:
        malformed(f"{what} is not JSON: {error}")


def objects_in(value: Any, what: str) -> list[Any] | None:
    """A list of objects, or None for an empty one."""
    items = parsed(value, what) or []
    if isinstance(items, list):
        items = [parsed(item, what) for item in items]
        if all(isinstance(item, dict) for item in items):
            return items or None
    malformed(f"{what} is not a list of objects")


def texts_of(parts: list[Any], what: str) -> list[str]:
    texts = []
    for part in parts:
        is_object = isinstance(part, dict)
        if is_object and part.get("type", "text") not in ("text", "input_text", "output_text"):
            malformed(f"{what} has a part of the type {part['type']!r}, but only text is packed")
        texts.append(part.get("text") if is_object else part)
        if not isinstance(texts[-1], str):
            malformed(f"{what} has a part without text")
    return texts


def usual_message(given: Any, number: int) -> Message:
    what = f"message {number}"
    if not isinstance(given, dict):
        malformed(f"{what} is not an object with a role and content")
    message = {key: value for key, value in given.items() if value is not None}
    for key in ("content", "tool_calls"):  # As a pack stores them.
        if f"{key}_json" in message:
            message[key] = parsed(message.pop(f"{key}_json"), f"the {key} of {what}")
    for key, others in (("role", ("from", "speaker")), ("content", ("value", "text"))):
        for found in [] if key in message else message:
            if found.lower() == key or found.lower() in others:
                message[key] = message.pop(found)
                break
    role = message.get("role")
    if not isinstance(role, str) or not role.strip():
        malformed(f"{what} has no 'role' or 'from' that is text. Its keys are {list(given)}")
    role = message["role"] = _ROLES.get(role.strip().lower(), role)

    if role == "function_call":  # ShareGPT's form of a call.
        calls = parsed(message.get("content"), f"the call in {what}")
        calls = objects_in([calls] if isinstance(calls, dict) else calls, f"the call in {what}")
        message |= {"role": "assistant", "content": ""}
        message["tool_calls"] = [{"type": "function", "function": call} for call in calls or []]
    elif isinstance(message.get("tool_calls"), str):
        calls = objects_in(message.pop("tool_calls"), f"the tool_calls of {what}")
        message |= {"tool_calls": calls} if calls else {}
    # transformers gives a template the reasoning under both names that templates use.
    if names := [name for name in _REASONING if name in message]:
        reasoning = message[names[0]]
        message = {"thinking": reasoning, **message, "reasoning_content": reasoning}

    if "content" not in message:
        if not (names or message.get("tool_calls") or message.get("tool_responses")):
            malformed(f"{what} has no 'content' or 'value'. Its keys are {list(given)}")
    elif not isinstance(message["content"], str | list) and role not in ("tool", "ipython"):
        malformed(f"the content of {what} is neither text nor a list of parts")
    return message


def mended(message: Message, as_text: bool) -> Message:
    """For a template that fails on a call without content, or on the form of its arguments."""
    message = {"content": "", **message}
    if isinstance(calls := message.get("tool_calls"), list):
        message["tool_calls"] = [_with_arguments(call, as_text) for call in calls]
    return message


def _with_arguments(call: Any, as_text: bool) -> Any:
    if not isinstance(call, dict):
        return call
    if "function" in call:
        return call | {"function": _with_arguments(call["function"], as_text)}
    arguments = call.get("arguments", {})
    if not as_text:
        arguments = parsed(arguments, "the text of a call's arguments") or {}
    elif not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return call | {"arguments": arguments}
