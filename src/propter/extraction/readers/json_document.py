"""Reads JSON: a list of steps, an object that has one, or a schema.org Recipe or HowTo."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from propter.errors import InputError, quote_truncated
from propter.extraction.procedure import Procedure
from propter.extraction.readers import fields
from propter.extraction.readers.duration_fields import is_duration_field, read_durations
from propter.extraction.readers.json_steps import StepCollector
from propter.extraction.readers.json_syntax import LIST_KEYS, Node, decode_json, find_key, get_type
from propter.extraction.readers.records import check_no_references
from propter.utils.progress import format_count

_STEP_TYPE = re.compile(r"howto(?:step|section|direction)")
_MAX_CANDIDATES = 50


class _Candidate(NamedTuple):
    """An object that has steps."""

    node: Node
    key: str
    ancestors: tuple[tuple[Node, str], ...]  # each enclosing object, with the key that leads to `node`

    @property
    def is_schema(self) -> bool:
        return bool(re.search("recipe|howto", get_type(self.node)) or find_key(self.node, LIST_KEYS[:1]))


def read_json(text: str) -> Procedure:
    values = decode_json(text)
    document = values[0] if len(values) == 1 else values  # several values are JSON Lines
    if isinstance(document, list) and _is_step_list(document):
        procedure = StepCollector(is_schema=any(map(get_type, document))).read_steps(document)
    else:
        procedure = find_procedure(document, require_schema=False)
    if not procedure:
        raise InputError(
            "expected a list of steps, a key 'steps', or a schema.org Recipe or HowTo with steps."
        )
    return procedure


def _is_step_list(items: list[Any]) -> bool:
    candidates = list(_iter_candidates(items))
    types = set(map(get_type, items)) - {""}
    if any(candidate.is_schema for candidate in candidates) or (
        types and not any(map(_STEP_TYPE.search, types))
    ):
        return False
    # In [{"step": 1, "instructions": "Boil."}, ...], each object is a step, not a procedure.
    list_count = sum(not isinstance(candidate.node[candidate.key], str) for candidate in candidates)
    return not candidates or (len(items) > 1 and list_count < len(items))


def find_procedure(document: Any, *, require_schema: bool) -> Procedure | None:
    """Return the one procedure in `document`, where it may occur more than once, or None."""
    candidates = list(_iter_candidates(document))
    schema_candidates = [candidate for candidate in candidates if candidate.is_schema]
    candidates = schema_candidates if schema_candidates or require_schema else candidates
    if len(candidates) > _MAX_CANDIDATES:
        raise InputError(f"there are {len(candidates):,} procedures. Give one at a time.")
    nodes_by_id = {
        str(node["@id"]): node for node in _iter_nodes(document) if "@id" in node and len(node) > 1
    }
    procedures: list[Procedure] = []
    errors = []
    for candidate in candidates:
        try:
            procedures += filter(None, [_read_candidate(candidate, nodes_by_id)])
        except InputError as error:
            errors.append(error)
    if errors and not (procedures and schema_candidates):
        raise errors[0]
    if not procedures:
        return None
    procedure = max(procedures, key=lambda procedure: (len(procedure.steps), len(procedure.declared_minutes)))
    if others := [other for other in procedures if not _is_duplicate(other, procedure)]:
        titles = ", ".join(quote_truncated(other.title, 40) for other in [procedure, *others] if other.title)
        suffix = f": {titles}" if titles else ""
        raise InputError(f"there are {len(others) + 1} procedures{suffix}. Give one at a time.")
    warnings = [f"Skipped another procedure: {error}" for error in errors]
    return replace(procedure, warnings=[*procedure.warnings, *warnings])


def _is_duplicate(copy: Procedure, original: Procedure) -> bool:
    """A site's theme and its recipe plugin may both describe one recipe, with different step boundaries."""
    copy_text, text = (re.sub(r"\W", "", "".join(procedure.texts)) for procedure in (copy, original))
    is_same_text = copy_text == text or (copy.title == original.title and copy_text in text)
    return is_same_text and set(copy.declared_dependencies) <= set(original.declared_dependencies)


def _read_candidate(candidate: _Candidate, nodes_by_id: dict[str, Node]) -> Procedure | None:
    node, key, ancestors = candidate
    is_schema = candidate.is_schema
    collector = StepCollector(is_schema, nodes_by_id)
    if not (procedure := collector.read_steps(node[key])):
        return None
    title_key = find_key(node, ["name", "title", "headline"], str | list)
    siblings = [
        (name, value)
        for parent, used_key in [*ancestors, (node, key)]
        for name, value in parent.items()
        if name != used_key and not name.startswith("@") and (parent is not node or name != title_key)
    ]
    procedure, duration_keys = _read_duration_lists(procedure, node)
    siblings = [(name, value) for name, value in siblings if name not in duration_keys]
    # schema.org has many numeric properties, and none of them relates steps.
    suspects = [item for item in siblings if not is_schema or fields.suggests_dependency(item[0])]
    check_no_references(suspects, collector.records)
    return replace(
        procedure,
        title=collector.decode_text(node[title_key]) if title_key else "",
        unused_fields=[*procedure.unused_fields, *(name for name, _ in siblings)],
    )


def _read_duration_lists(procedure: Procedure, node: Node) -> tuple[Procedure, set[str]]:
    """Read a list beside the steps, as in {"steps": [...], "minutes": [5, 20]}. Return the keys used."""
    lists = {key: value for key, value in node.items() if isinstance(value, list) and is_duration_field(key)}
    if procedure.declared_minutes or not lists or get_type(node):  # a Recipe's times are not per step
        return procedure, set()
    for key, values in lists.items():
        if len(values) != len(procedure.steps):
            raise InputError(
                f"the key {quote_truncated(key)} has {format_count(len(values), 'duration')} "
                f"for {len(procedure.steps)} steps."
            )
    rows = [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
    minutes, keys, warnings = read_durations(list(map(fields.flatten_fields, rows)))
    return replace(procedure, declared_minutes=minutes, warnings=warnings), keys


def _iter_candidates(value: Any, ancestors: tuple[tuple[Node, str], ...] = ()) -> Iterator[_Candidate]:
    if isinstance(value, list):
        for child in value:
            yield from _iter_candidates(child, ancestors)
    elif isinstance(value, dict) and not _STEP_TYPE.search(get_type(value)):
        if key := find_key(value, LIST_KEYS):
            yield _Candidate(value, key, ancestors)
            return
        for key, child in value.items():
            if isinstance(child, list | dict):
                yield from _iter_candidates(child, (*ancestors, (value, key)))


def _iter_nodes(document: Any) -> Iterator[Node]:
    stack = [document]
    while stack:
        if isinstance(value := stack.pop(), dict):
            yield value
            stack += value.values()
        elif isinstance(value, list):
            stack += value
