"""A compiled chat template that says which parts of its text it wrote for the assistant."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser

from .errors import Rejected, Unusable
from .sandbox import Sandbox

Message = dict[str, Any]

# No template can spell these filters' names.
_GENERATED, _ITEM, _INDEX = "shardsmith generated", "shardsmith item", "shardsmith index"
_BUFFERED = nodes.Macro | nodes.CallBlock | nodes.FilterBlock | nodes.AssignBlock


class Rendered(NamedTuple):
    text: str
    parts: list[tuple[int, int]]
    """The `generation` blocks or, if the template has none, its loop's rounds for the assistant."""


class _Generation(Extension):
    tags = {"generation"}

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.FilterBlock(body, _filter(None, _GENERATED)).set_lineno(line)


def _filter(operand: nodes.Expr | None, name: str) -> nodes.Filter:
    return nodes.Filter(operand, name, [], [], None, None)


def _report_rounds(node: nodes.Node) -> None:
    """Has each outermost loop that writes straight to the output report its rounds, and its end."""
    for field, children in node.iter_fields(only=("body", "elif_", "else_")):
        changed: list[nodes.Node] = []
        for child in children:
            changed.append(child)
            if not isinstance(child, nodes.For):
                if not isinstance(child, _BUFFERED):
                    _report_rounds(child)
            elif isinstance(child.target, nodes.Name) and not child.recursive:
                counts = isinstance(child.iter, nodes.Call) and any(
                    "message" in name.name for name in child.iter.find_all(nodes.Name)
                )
                item = nodes.Name(child.target.name, "load")
                child.body.insert(0, nodes.ExprStmt(_filter(item, _INDEX if counts else _ITEM)))
                changed.append(nodes.ExprStmt(_filter(nodes.Name("messages", "load"), _ITEM)))
        setattr(node, field, changed)


def _texts_sought(tree: nodes.Template) -> set[str]:
    """The constants that it compares with, splits at or replaces, rather than writes."""
    operands: list[Any] = []
    for node in tree.find_all((nodes.Compare, nodes.Call, nodes.Filter)):
        operands += [node.expr] if isinstance(node, nodes.Compare) else getattr(node, "args", [])
    return {str(node.value) for node in operands if isinstance(node, nodes.Const)}


class Template:
    def __init__(self, source: str, variables: Mapping[str, Any], day: str) -> None:
        self._chunks: list[str] = []
        self._events: list[tuple[int, Any]] = []
        self._messages: list[Message] = []
        sandbox = Sandbox(_Generation, day)
        sandbox.filters |= {
            _GENERATED: self._on_block,
            _ITEM: self._on_item,
            _INDEX: self._on_index,
        }
        self._variables = {
            **sandbox.globals,
            "documents": None,
            "tools": None,
            "add_generation_prompt": False,
            **{name: token for name, token in variables.items() if token is not None},
        }
        try:
            tree = sandbox.parse(source)
            self.is_marked = any(node.name == _GENERATED for node in tree.find_all(nodes.Filter))
            self.names = {node.name for node in tree.find_all(nodes.Name)}
            self.sought = _texts_sought(tree)
            if not self.is_marked:
                _report_rounds(tree)
            self._compiled = sandbox.from_string(tree.set_lineno(1).set_environment(sandbox))  # type: ignore[arg-type]
        except (TemplateError, SyntaxError, RecursionError) as error:
            line = f"line {error.lineno}: " if hasattr(error, "lineno") else ""
            raise Unusable(f"the chat template is not valid Jinja: {line}{error}") from None

    def _on_block(self, text: str) -> str:
        self._events.append((len(self._chunks), text))
        return text

    def _on_item(self, item: Any) -> None:
        is_answer = type(item) is dict and item.get("role") == "assistant"
        self._events.append((len(self._chunks), is_answer))

    def _on_index(self, item: Any) -> None:
        is_index = type(item) is int and 0 <= item < len(self._messages)
        self._on_item(self._messages[item] if is_index else item)

    def render(self, messages: list[Message], arguments: Mapping[str, Any]) -> Rendered:
        self._messages = messages
        chunks = self._chunks = []
        events = self._events = []
        variables = {**self._variables, **arguments, "messages": messages}
        try:
            # The list grows as the template writes, so that an event can note how far it is.
            context = self._compiled.new_context(variables, shared=True)
            chunks.extend(self._compiled.root_render_func(context))
            text = "".join(chunks)
        except MemoryError:
            raise
        except Exception as error:
            raise Rejected("template", f"the chat template fails on it: {error}") from None
        places = list(accumulate(map(len, chunks), initial=0))
        if not self.is_marked:
            rounds = ((places[a], places[b]) for (a, wanted), (b, _) in pairwise(events) if wanted)
            return Rendered(text, [(begin, end) for begin, end in rounds if begin < end])
        parts = []
        end = 0
        for written, block in events:
            # A block within a macro is written later, after what the macro has put before it.
            begin = text.find(block, max(places[written], end))
            if begin < 0:
                begin = text.find(block := block.strip(), places[written])
            if begin < 0:
                raise Rejected("mask", "the chat template changes what a generation block wrote")
            parts.append((begin, end := begin + len(block)))
        return Rendered(text, parts)
