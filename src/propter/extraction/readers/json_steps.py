"""Flattens the sections and nested lists of one JSON procedure into steps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from propter.errors import InputError, quote_truncated
from propter.extraction.preprocessing import collapse_whitespace
from propter.extraction.procedure import Procedure
from propter.extraction.readers import fields
from propter.extraction.readers.json_syntax import LIST_KEYS, Node, find_key, get_type
from propter.extraction.readers.markdown import read_markdown
from propter.extraction.readers.markup import decode_markup
from propter.extraction.readers.records import Record, read_records

_TEXT_KEYS = (
    *("text", "instruction", "instructions", "description", "step", "task", "action"),
    *("name", "title", "summary", "content", "command"),
)
# What remains between steps after a site has joined an array into one string.
_STEP_SEPARATOR = re.compile(r"(?m)^ *+,|(?<=[.!]),(?=[A-Z]| *+$)|(?<=[a-z]{2}[.!])(?=[A-Z][a-z]++ )")


@dataclass
class StepCollector:
    is_schema: bool  # schema.org strings may contain HTML
    nodes_by_id: dict[str, Node] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)
    _skipped_lines: list[str] = field(default_factory=list)
    _unused_keys: list[str] = field(default_factory=list)
    _resolved_ids: set[str] = field(default_factory=set)

    def read_steps(self, value: Any) -> Procedure | None:
        """Return None if `value` has only placeholders. A single string is parsed as a document."""
        if not (records := list(self._iter_records(value))):
            return None
        self.records = records
        if len(records) == 1 and (self.is_schema or isinstance(value, str)):
            text = _STEP_SEPARATOR.sub("\n\n", records[0].text) if self.is_schema else records[0].text
            procedure = read_markdown(text, is_instructions=True)
            self.records = [Record(step.text, {}) for step in procedure.steps]
            self._unused_keys += records[0].fields
        elif self.is_schema:
            procedure = read_records([item._replace(text=collapse_whitespace(item.text)) for item in records])
        else:
            procedure = read_records(records)
        return replace(
            procedure,
            skipped_lines=[*procedure.skipped_lines, *filter(None, self._skipped_lines)],
            unused_fields=[*procedure.unused_fields, *self._unused_keys],
        )

    def decode_text(self, value: Any) -> str:
        text = " ".join(fields.list_values(value))
        return (decode_markup(text) if self.is_schema else text).strip()

    def _iter_records(self, value: Any) -> Iterator[Record]:
        if isinstance(value, list):
            for child in _sort_by_position(value):
                yield from self._iter_records(child)
        elif isinstance(value, dict):
            yield from self._iter_node_records(self._resolve_reference(value))
        elif isinstance(value, str | None):
            if (text := self.decode_text(value)).strip(",. "):
                yield Record(text, {})
        else:
            raise InputError(f"the step {quote_truncated(str(value))} is not a string or an object.")

    def _resolve_reference(self, node: Node) -> Node:
        if node.keys() != {"@id"}:
            return node
        if (node_id := str(node["@id"])) in self._resolved_ids or node_id not in self.nodes_by_id:
            raise InputError(f"the step {quote_truncated(node_id)} is undefined or is referenced twice.")
        self._resolved_ids.add(node_id)
        return self.nodes_by_id[node_id]

    def _iter_node_records(self, node: Node) -> Iterator[Record]:
        node = {_rename_numeric_key(key, value): value for key, value in node.items()}
        node_type = get_type(node)
        child_key = find_key(node, ["itemlistelement"]) or find_key(node, ["item", *LIST_KEYS], list | dict)
        strings = {key: value for key, value in node.items() if key != child_key and _is_text(value)}
        text_key = find_key(strings, _TEXT_KEYS)
        text = self.decode_text(node[text_key]) if text_key else ""
        others = {key: node[key] for key in node if key not in (text_key, child_key) and key[:1] != "@"}
        is_section_name = "howtosection" in node_type and text_key == "name"
        if "howtotip" in node_type:
            self._skipped_lines.append(text)
        elif child_key and "howtostep" in node_type and not _has_steps(node[child_key]):
            directions = list(self._iter_records(node[child_key]))
            others |= {child_key: [direction.fields for direction in directions]}
            self._skipped_lines.append(text if directions else "")
            yield Record(" ".join(item.text for item in directions) or text, fields.flatten_fields(others))
        elif child_key or is_section_name or (self.is_schema and not text and (node_type or text_key)):
            self._skip_container(text, others)
            yield from self._iter_records(node[child_key] if child_key else None)
        elif text:
            yield Record(text, fields.flatten_fields(others))
        elif all(map(str.isdecimal, node)) or all(isinstance(child, dict) for child in node.values()):
            for step_id, child in node.items():
                for record in self._iter_records(child):
                    yield record._replace(fields={"id": [step_id], **record.fields})
        elif not self.is_schema or any(node.values()):
            raise InputError(f"the step {quote_truncated(str(node))} has no text. Put it in the key 'text'.")

    def _skip_container(self, text: str, others: Node) -> None:
        """Report the name and keys of a section, or of a step that has only an image."""
        for key, values in fields.flatten_fields(others).items():
            if values and fields.suggests_dependency(key):
                raise InputError(
                    f"cannot read the key {quote_truncated(key)} of a section. Put it in a step."
                )
        self._skipped_lines.append(text)
        self._unused_keys += others


def _rename_numeric_key(key: str, value: Any) -> str:
    """In {"step": 1, "action": "Boil."}, `step` is an id and not the text."""
    is_number = isinstance(value, int | str) and str(value).isdecimal()
    return f"{key} number" if is_number and key.lower() in ("step", "task") else key


def _sort_by_position(items: list[Any]) -> list[Any]:
    """A JSON-LD array is unordered, so distinct `position` values take precedence."""
    positions = {str(item.get("position")) if isinstance(item, dict) else "" for item in items}
    if len(positions) < len(items) or not all(re.fullmatch(r"\d{1,9}", position) for position in positions):
        return items
    return sorted(items, key=lambda item: int(item["position"]))


def _is_text(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_text, value))
    return isinstance(value, str) and not value.isspace()


def _has_steps(value: Any) -> bool:
    return any(map(_has_steps, value)) if isinstance(value, list) else "howtostep" in get_type(value)
