"""Builds a procedure from records (table rows or JSON objects), and resolves the references between them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from propter.errors import InputError, quote_truncated
from propter.extraction import statements
from propter.extraction.dependency_graph import Pair
from propter.extraction.links import Link, split_links
from propter.extraction.preprocessing import collapse_whitespace
from propter.extraction.procedure import Procedure, Step
from propter.extraction.readers import fields
from propter.extraction.readers.blocks import Block, Kind, parse_marker
from propter.extraction.readers.duration_fields import read_durations
from propter.extraction.readers.fields import Role
from propter.extraction.readers.plain_text import split_inline_items

_NO_REFERENCE = {"", "none", "n/a", "na", "nothing", "null", "nil", "nan", "no", "/"}
# From the loosest to the tightest, because a step's name may itself contain a comma or "and".
_SEPARATORS = [
    re.compile(pattern) for pattern in (r"[;\n|]", r",", r"(?i)[&+/]|\band\b", r"(?<![-\s])\s++(?!-)")
]
_RANGE = re.compile(r"(.{1,20}?) ?(?:[\u2013-]|\.\.| to | through ) ?(.{1,20})")
_STEP_PREFIX = re.compile(r"(?i)\b(?:step|task)s? (?=#?\d)")
_STEP_NUMBER = re.compile(r"(?i)(?:\b(?:step|task)s? ?|#)\d|^\d++(?:[,;]|[fs]{2}|$)")
_UNPARSED_LAG = re.compile(r"(?i)\d[fs]{2} ?[+-] ?\d++(?![fs]{2})")  # "3FS+2" does not refer to step 2
_RELATION_CELL = re.compile(rf"(?is)\W*+(?:only )?{statements.RELATION}\b:?(?P<references>.*)")

Column = dict[int, list[str]]  # the non-empty values of each row


class Record(NamedTuple):
    text: str
    fields: dict[str, list[str]]  # the values of the other columns or keys
    aliases: Sequence[str] = ()  # the cells that `text` was joined from
    table_index: int = 0

    def get_values(self, role: Role) -> list[str]:
        names = sorted(filter(lambda name: fields.get_role(name) is role, self.fields), key=_rank_field)
        return [value for name in names for value in self.fields[name] if value.strip()]


def read_records(records: Sequence[Record]) -> Procedure:
    labels = []
    has_references = any(fields.is_dependency(name) for record in records for name in record.fields)
    if not has_references:  # references count records, so with them none is dropped or split
        labels = [record.text for record in records if not _create_step(record).text]  # such as "Step 1"
        records = [record for record in records if _create_step(record).text]
    steps = list(map(_create_step, records))
    durations = read_durations([record.fields for record in records])
    if not (has_references or durations.minutes):
        steps = list(split_inline_items(steps))
    procedure = Procedure(steps, skipped_lines=labels)  # checks the step count before references are resolved
    index = _ReferenceIndex(records)
    links: set[tuple[Pair, Link]] = set()
    unused_fields = []
    for name, column in _collect_columns(records).items():
        if fields.is_dependency(name):
            links.update(_read_links(name, column, index))
        elif name not in durations.field_names:
            _check_unused_column(name, column, index)
            if fields.get_role(name) is not Role.ID:
                unused_fields.append(name)
    return replace(
        procedure,
        declared_links=sorted(links),
        declared_minutes=durations.minutes,
        unused_fields=unused_fields,
        warnings=durations.warnings,
    )


def _collect_columns(records: Sequence[Record]) -> dict[str, Column]:
    columns: dict[str, Column] = defaultdict(dict)
    for row, record in enumerate(records):
        for name, values in record.fields.items():
            columns[name][row] = [value for value in values if _normalize_key(value) not in _NO_REFERENCE]
    return columns


def check_no_references(items: Sequence[tuple[str, Any]], records: Sequence[Record]) -> None:
    """Refuse a key beside the list of steps that may relate them, such as "edges"."""
    index = _ReferenceIndex(records)
    for key, value in items:
        source = json.dumps(value, ensure_ascii=False)
        tokens = [token.strip('"') for token in re.findall(r'"(?:[^"\\]|\\.)*+"|[\d.]++', source)]
        count = sum(token == "0" or bool(index.find_rows(token, 0)) for token in tokens)
        # A mapping such as {"3": [1]} has only references. Objects in a list also have their keys.
        is_graph = count == len(tokens) if isinstance(value, dict) else source[:2] in ("[[", "[{")
        if fields.suggests_dependency(key):
            is_suspect = count > 0 or re.search(r"(?i)->|\bsteps? \d|\d (?:after|before) \d", source)
        else:
            is_suspect = (is_graph and 2 * count >= max(len(tokens), 3)) or statements.MENTION.search(source)
        if is_suspect:
            raise InputError(
                f"cannot read the key {quote_truncated(key)}, which may state dependencies. "
                "Give each step a key 'depends_on' instead, or remove it."
            )


def _create_step(record: Record) -> Step:
    block = parse_marker(Block(Kind.TEXT, record.text))
    if block.number is not None:
        return Step(block.text, block.number)
    # `position` only sorts, and may count from 0.
    ids = record._replace(fields=record.fields | {"position": []}).get_values(Role.ID)
    numbers = [int(key) for key in map(_normalize_key, ids) if re.fullmatch(r"\d{1,4}", key)]
    return Step(record.text, numbers[-1] if numbers else None)


def _rank_field(name: str) -> bool:
    """A reference means the column "ID" rather than "#" if a table has both."""
    return not name.lower().endswith("id")


def _normalize_key(reference: str) -> str:
    key = collapse_whitespace(reference.casefold()).strip("#*`._-\u2013\u2014 '\"[]()")
    return re.sub(r"^(?:(?:step|task)s?\W*+)?0*(\d{1,9})(?:\.0+|fs)?$", r"\1", key)


class _ReferenceIndex:
    """Finds a record by its id, or by its position from 1 if it has no id, or else by its name or text."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        # Normalized key -> precedence of the key -> rows.
        self._rows: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, record in enumerate(records):
            step = _create_step(record)
            ids = record.get_values(Role.ID) or [str(row + 1 if step.number is None else step.number)]
            names = [step.text, *record.aliases, *record.get_values(Role.NAME), *record.get_values(Role.TEXT)]
            for rank, keys in enumerate([ids[:1], ids[1:], names]):
                for key in set(map(_normalize_key, keys)):
                    self._rows[key][rank].append(row)

    def find_rows(self, text: str, row: int, level: int = 0) -> list[int] | None:
        """Return the rows that `text`, a cell of `row`, refers to. None if a reference is not unique."""
        key = _normalize_key(text)
        if key in _NO_REFERENCE:
            return []
        if key in self._rows:
            rows = self._rows[key][min(self._rows[key])]
            table_index = self.records[row].table_index
            rows = [match for match in rows if self.records[match].table_index == table_index] or rows
            return rows if len(rows) == 1 else None
        bounds = _RANGE.fullmatch(key)
        if bounds and all(_normalize_key(end) in self._rows for end in bounds.groups()):
            first, last = (self.find_rows(end, row) for end in bounds.groups())
            return list(range(first[0], last[0] + 1)) if first and last and first < last else None
        if level == len(_SEPARATORS):
            return None
        targets: list[int] = []
        for part in dict.fromkeys(_SEPARATORS[level].split(_STEP_PREFIX.sub("", text))):
            if (part_rows := self.find_rows(part, row, level + 1)) is None:
                return None
            targets += part_rows
        return targets


def _read_links(name: str, column: Column, index: _ReferenceIndex) -> Iterator[tuple[Pair, Link]]:
    is_after = fields.get_role(name) is Role.PREDECESSORS
    for row, values in column.items():
        for value in values:
            is_plain = index.find_rows(value, row) is not None  # a step's name may look like a link
            for reference, link in [(value, Link())] if is_plain else split_links(value):
                targets = index.find_rows(reference, row)
                if targets is None or row in targets or _UNPARSED_LAG.search(reference):
                    raise InputError(
                        f"step {row + 1} {'waits for' if is_after else 'blocks'} {quote_truncated(value)} in "
                        f"{quote_truncated(name)}, which does not identify another step. "
                        "Use step numbers or unique ids, and write a lag as in 3FS+2 days."
                    )
                yield from (((target, row) if is_after else (row, target), link) for target in targets)


def _check_unused_column(name: str, column: Column, index: _ReferenceIndex) -> None:
    """Refuse a column whose name or cells indicate that it may state dependencies."""
    role, is_suggestive = fields.get_role(name), fields.suggests_dependency(name)
    cells = [(row, value) for row, values in column.items() for value in values if value != "0"]
    references = [
        (row, value, rows) for row, value in cells if not role and (rows := index.find_rows(value, row))
    ]
    suspects = [value for row, value in cells if _is_relation(value, row, index)]
    if is_suggestive:
        suspects += [value for _, value in cells if _STEP_NUMBER.search(value)]
    # In an acyclic graph, some step has no reference and none refers to itself.
    is_acyclic = len({row for row, *_ in references}) < len(index.records)
    is_acyclic &= not any(row in rows for row, _, rows in references)
    if is_suggestive or (is_acyclic and 2 * len(references) >= len(cells)):
        suspects += [value for _, value, _ in references]
    if suspects:
        raise InputError(
            f"the column or key {quote_truncated(name)} may state dependencies, "
            f"as in {quote_truncated(suspects[0])}. "
            "State them in one named 'depends on' or 'blocks', or remove them."
        )


def _is_relation(value: str, row: int, index: _ReferenceIndex) -> bool:
    """Whether a cell is like "after Build". schema.org often repeats a step's text as its name."""
    match = _RELATION_CELL.match(value)
    is_relation = statements.MENTION.search(value) or (match and index.find_rows(match["references"], row))
    return bool(is_relation) and value.strip(". \u2026") not in index.records[row].text
