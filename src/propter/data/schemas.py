"""Selects the parser for a row: Propter's schema, or that of a published data set."""

from collections.abc import Iterable
from typing import Any

from propter.data.benchmarks import SPECS, catbench
from propter.data.graph_schema import GRAPH_COLUMNS, parse_graph_row
from propter.errors import error_context
from propter.example import LABEL_ALIASES, Example, find_label_key, normalize_key

_PARSERS = {columns: parse for spec in SPECS for columns, parse in spec.schemas.items()}
# A CaT-Bench row that also has `edges` is still about one pair.
_QUESTION_COLUMNS = set[str]().union(*catbench.SPEC.schemas) - GRAPH_COLUMNS
_KNOWN_COLUMNS = {"premise", "hypothesis", "label"}.union(GRAPH_COLUMNS, *_PARSERS)


def parse_row(row: Any, location: str) -> list[Example]:
    """Return the row's examples: one, a graph's pairs, or none for a benchmark's row that is not yes/no.

    Raise InputError at `location` for a bad row.
    """
    examples = None
    if isinstance(row, dict) and "premise" not in row:
        with error_context(location):
            examples = _parse_layout({normalize_key(key): value for key, value in row.items()})
    if examples is None:
        return [Example.from_row(row, location)]
    for example in examples:
        example.location = location
    return examples


def _parse_layout(fields: dict[str, Any]) -> list[Example] | None:
    """Return None if `fields` has none of the published layouts."""
    if "premise" in fields:
        return None
    if fields.keys() >= GRAPH_COLUMNS and fields.keys().isdisjoint(_QUESTION_COLUMNS):
        return parse_graph_row(fields)
    for columns, parse in _PARSERS.items():
        if not fields.keys().isdisjoint(columns):
            if label_key := find_label_key(fields):
                fields["label"] = fields.pop(label_key)
            return [example] if (example := parse(fields)) else []
    return None


def is_header(cells: Iterable[str]) -> bool:
    """Whether `cells` name at least two known columns."""
    columns = {"label" if key in LABEL_ALIASES else key for key in map(normalize_key, cells)}
    return len(columns & _KNOWN_COLUMNS) >= 2
