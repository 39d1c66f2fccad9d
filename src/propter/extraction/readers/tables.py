"""Converts the rows of Markdown, HTML and CSV tables to records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from propter.errors import InputError, quote_truncated
from propter.extraction.procedure import Procedure
from propter.extraction.readers import fields
from propter.extraction.readers.fields import Role
from propter.extraction.readers.records import Record, read_records

Row = Sequence[str]
Table = Sequence[Row]  # header first

_ID = re.compile(r"(?i)\W*+(?:(?:step ?|task ?|[a-z]{1,10}-|[a-z]{0,2})\d[\d.]*+[a-z]?|[a-z])\W*+")
_LINE_BREAK = re.compile(r"(?i)<br\s*+/?>")
_WORD = re.compile(r"[^\W\d]{3}")
_TOTAL = re.compile(r"(?i)\W*+(?:grand |sub)?total\W*+")


def is_step_header(row: Row) -> bool:
    """The headers "Option | Description" and "Package | Requires" are not those of steps."""
    roles = set(map(fields.get_role, row))
    evidence = [Role.ID in roles, bool(roles & {Role.DETAIL, Role.NAME}), any(map(fields.is_dependency, row))]
    return Role.TEXT in roles or sum(evidence) > 1


def check_no_dependencies(header: Row) -> None:
    """Refuse a table that relates steps, but is not the source of the steps."""
    has_steps = {Role.TEXT, Role.ID} & set(map(fields.get_role, header))
    if has_steps and (name := next(filter(fields.suggests_dependency, header), None)):
        raise InputError(
            f"a table has the column {quote_truncated(name)}, but the steps are outside the table. "
            "Put the steps in the table, or write (after step N) in them and remove the column."
        )


def read_tables(tables: Sequence[Table]) -> Procedure:
    records, skipped_lines = [], []
    for table_index, table in enumerate(tables):
        for row, record in _iter_records(table, table_index):
            has_dependency = any(
                any(record.fields[name]) for name in filter(fields.is_dependency, record.fields)
            )
            is_footer = not record.get_values(Role.ID) and _TOTAL.fullmatch(record.text)
            if has_dependency or (record.text and not is_footer):
                records.append(record)
            else:
                skipped_lines.append(" | ".join(filter(None, row)))
    procedure = read_records(records)
    return replace(procedure, skipped_lines=[*skipped_lines, *procedure.skipped_lines])


def _iter_records(table: Table, table_index: int) -> Iterator[tuple[Row, Record]]:
    header, *rows = table
    rows = [row for row in rows if any(row) and row != header]
    width = max((index + 1 for index, name in enumerate(header) if name), default=0)
    for row in rows:
        if any(row[width:]):
            raise InputError(
                f"the row {quote_truncated(' | '.join(row))} has more cells than the header has names. "
                "Name each column, and quote or escape a delimiter inside a cell."
            )
    names, text_indices = _classify_columns(header[:width], rows)
    for row in rows:
        cells = [_LINE_BREAK.sub("\n", cell).strip() for cell in row]
        texts = [cell for index, cell in enumerate(cells) if index in text_indices and cell]
        values: dict[str, list[str]] = {}
        for index, (name, cell) in enumerate(zip(names, cells, strict=False)):
            if index not in text_indices and (cell or header[index]):
                values.setdefault(name, []).append(cell)
        yield row, Record("; ".join(texts), values, texts, table_index)


def _classify_columns(header: Row, rows: Sequence[Row]) -> tuple[list[str], set[int]]:
    """Return the column names, with "id" for an unlabeled id column, and the indices of the text columns."""
    names = [name or f"column {index + 1}" for index, name in enumerate(header)]
    roles = list(map(fields.get_role, names))
    id_index = roles.index(Role.TEXT) if roles[:1] != [None] and Role.TEXT in roles else 0
    ids = [row[id_index] for row in rows if any(row[id_index + 1 :]) and row[id_index]]
    has_ids = ids and all(map(_ID.fullmatch, ids)) and not fields.suggests_dependency(names[id_index])
    # "Step" may number the rows or hold their text, and "Activity" may hold only "A", "B" and "C".
    other_roles = set(roles[:id_index] + roles[id_index + 1 :])
    has_text = other_roles & {Role.TEXT, Role.DETAIL, Role.NAME} or (
        None in other_roles and "1" in "".join(ids)
    )
    if (
        has_ids
        and has_text
        and (roles[id_index] is Role.TEXT or (not roles[0] and len(set(ids)) == len(ids)))
    ):
        names[id_index], roles[id_index] = "id", Role.ID
    if indices := {index for index, role in enumerate(roles) if role in (Role.TEXT, Role.DETAIL)}:
        return names, indices
    if Role.NAME in roles:
        return names, {roles.index(Role.NAME)}
    if None in roles and (Role.ID in roles or any(map(fields.is_dependency, names))):
        index = roles.index(None)
        if any(_WORD.search(cell) for row in rows for cell in row[index : index + 1]):
            return names, {index}
    raise InputError(
        f"the table with the header {quote_truncated(' | '.join(header))} has no column of steps. "
        "Name that column Step, Task or Action."
    )
