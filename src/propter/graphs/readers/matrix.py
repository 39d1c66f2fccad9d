"""Adjacency matrices with named columns. A nonzero entry is an edge from its row to its column."""

import re

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import NUMBER, parse_boolean
from propter.graphs.readers.builder import GraphBuilder
from propter.graphs.readers.table import Row, has_row_index

_EFFECT_ROWS = re.compile(r"(?:to|target|effect|child)\b", re.IGNORECASE)


def has_row_names(rows: list[Row]) -> bool:
    """Whether the rows below the first are named after its cells, and hold numbers."""
    (_, header), *body = rows
    size = len(body)
    if (
        size < 2
        or len(header) not in (size, size + 1)
        or (len(header) > size and NUMBER.fullmatch(header[0]))
    ):
        return False
    if {cells[0] for _, cells in body} != set(header[-size:]):
        return False
    # "a,b", "a,1" and "b,1" are three edges, as no row is long enough for a matrix.
    is_wide = len(header) > size or any(len(cells) > size for _, cells in body)
    return is_wide and any(parse_boolean(cell) is not None for _, cells in body for cell in cells[1:])


def is_matrix(rows: list[Row]) -> bool:
    """For a table without an edge header: whether it can only be a matrix, even if an invalid one."""
    (_, header), *body = rows
    if header[0] == "":
        return len(header) > 2 and all(parse_boolean(cell) is not None for _, row in body for cell in row[1:])
    if _lacks_column_names(rows):
        return True
    if all(map(NUMBER.fullmatch, header)):  # numbered edges, with or without weights, can be square too
        return any(_is_square(part) and _is_plausible(part) for part in (rows, body))
    return _is_square(body) and len(header) == len(body)


def parse(rows: list[Row], builder: GraphBuilder) -> None:
    (builder.location, header), *body = rows
    if header[0] and not has_row_names(rows) and (len(header) == len(rows) or _lacks_column_names(rows)):
        raise InputError(
            "an adjacency matrix needs row and column names. Add them as a first row and column."
        )
    names = header[-len(body) :]
    if has_row_names(rows):
        entries = {cells[0]: (number, cells[1:]) for number, cells in body}
    elif header[0]:
        entries = dict(zip(names, body, strict=True))
    elif len(header) == len(body) + 1 and has_row_index(body):
        entries = {name: (number, cells[1:]) for name, (number, cells) in zip(names, body, strict=True)}
    else:
        raise InputError("the rows of an adjacency matrix must have the same names as its columns.")
    for name in names:
        builder.declare_node(name, {})
    arrow = "<-" if len(header) > len(names) and _EFFECT_ROWS.match(header[0]) else "->"
    for row_name, (builder.location, cells) in entries.items():
        if len(cells) > len(names):
            raise InputError(
                f"expected {len(names)} entries in the row {quote_truncated(row_name)}, not {len(cells)}."
            )
        for column_name, cell in zip(names, cells, strict=False):
            if (is_edge := parse_boolean(cell)) is None and cell and row_name != column_name:
                raise InputError(
                    f"a matrix entry must be a number, true or false, not {quote_truncated(cell)}."
                )
            if is_edge:
                builder.add_edge(row_name, arrow, column_name)
    _check_orientation(builder)


def _check_orientation(builder: GraphBuilder) -> None:
    for (parent, child), location in builder.edges.items():
        if parent != child and (child, parent) in builder.edges:
            raise builder.create_error(
                location,
                f"both entries for {quote_truncated(parent)} and {quote_truncated(child)} are nonzero: "
                "an undirected edge, or the endpoint codes of causal-learn or pcalg. "
                "Keep only the entry in the cause's row.",
            )


def _lacks_column_names(rows: list[Row]) -> bool:
    entries = [(number, cells[1:]) for number, cells in rows] if len(rows[0][1]) == len(rows) + 1 else []
    return _is_square(entries) and _has_zero_row(entries)


def _is_square(rows: list[Row]) -> bool:
    """And numeric, with a zero diagonal."""
    return len(rows) > 1 and all(
        len(cells) == len(rows)
        and parse_boolean(cells[index]) is False
        and None not in map(parse_boolean, cells)
        for index, (_, cells) in enumerate(rows)
    )


def _is_plausible(rows: list[Row]) -> bool:
    """Whether a square table is too wide for weighted edges, a DAG's matrix, or one of endpoint codes."""
    if len(rows) > 3 or _has_zero_row(rows):
        return True
    nonzero = [tuple(map(parse_boolean, cells)) for _, cells in rows]
    is_symmetric = nonzero == list(zip(*nonzero, strict=True))
    return is_symmetric and (len(rows) == 3 or any(cell[0] == "-" for _, cells in rows for cell in cells))


def _has_zero_row(rows: list[Row]) -> bool:
    """Every DAG has a node without children."""
    return any(not any(map(parse_boolean, cells)) for _, cells in rows)
