"""Decodes JSON, including the syntax errors that are common in web pages, and looks up keys."""

import json
import re
from collections.abc import Iterable
from typing import Any

from propter.errors import InputError, quote_truncated
from propter.extraction.readers import fields
from propter.extraction.readers.markup import unescape_entities

Node = dict[str, Any]

# In order of precedence, in the form that `_fold_key` returns.
LIST_KEYS = ("recipeinstructions", "steps", "tasks", "step", "instructions", "directions", "method")

# A string, or what sites put around valid JSON: comments, CDATA markers, semicolons and trailing commas.
_TOKEN = re.compile(
    r"""(?s)(?P<string>"(?:[^"\\]++|\\.)*+"?)|/\*.*?(?:\*/|\Z)|//[^\n]*+"""
    r"|<!\[CDATA\[|\]\]>|<!--|-->|;|,(?=\s*+[}\]])"
)
_JAVASCRIPT_ESCAPE = re.compile(r"(\\\\)|\\(?=['&])")
_VALUE_START = re.compile(r"[^\s,]")


def decode_json(text: str) -> list[Any]:
    """Return the top-level values of `text`. Strings may contain raw control characters."""
    text = _TOKEN.sub(_repair_token, text if '"' in text else unescape_entities(text))
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_build_node)
    values, offset = [], 0
    while start := _VALUE_START.search(text, offset):
        try:
            value, offset = decoder.raw_decode(text, start.start())
        except ValueError as error:
            raise InputError(f"not valid JSON: {error}.") from None
        values.append(value)
    return values


def _repair_token(token: re.Match[str]) -> str:
    # Spaces keep the line and column numbers of error messages.
    return _JAVASCRIPT_ESCAPE.sub(r"\1", token[0]) if token["string"] else re.sub(".", " ", token[0])


def _build_node(pairs: list[tuple[str, Any]]) -> Node:
    """The last value of a repeated key replaces the others, unless that would lose a step or a dependency."""
    node = dict(pairs)
    for key, value in pairs:
        is_replaced = value and value is not node[key] and value != node[key]
        if is_replaced and (_fold_key(key) in (*LIST_KEYS, "text") or fields.suggests_dependency(key)):
            raise ValueError(f"the key {quote_truncated(key)} occurs twice in one object")
    return node


def find_key(node: Node, names: Iterable[str], value_type: Any = str | list | dict) -> str | None:
    """Return the key that matches the earliest of `names` and has a non-empty value of `value_type`."""
    keys = {_fold_key(key): key for key in reversed(node) if node[key] and isinstance(node[key], value_type)}
    return next((keys[name] for name in names if name in keys), None)


def get_type(value: Any) -> str:
    """Return the `@type` of a JSON-LD node in lower case, or "". It may be a URL or a list."""
    return str(value.get("@type", "")).lower() if isinstance(value, dict) else ""


def _fold_key(key: str) -> str:
    return re.sub(r"[ _-]|^schema:", "", key.lower())
