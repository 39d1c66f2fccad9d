"""Edge lists as tables: two columns of names, under a header or without one."""

import re

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import MISSING_VALUES, NUMBER, parse_boolean, resolve_arrow
from propter.graphs.readers.builder import GraphBuilder
from propter.graphs.readers.columns import Columns
from propter.graphs.readers.header import Header, check_headerless
from propter.graphs.readers.table import Row, Table, has_row_index, report_skipped

EdgeData = dict[int, dict[str, str]]  # the dictionary that networkx appends to a line, by line number

_PLACEHOLDERS = (MISSING_VALUES | {"-", "?"}) - {""}


def parse_without_header(table: Table, edge_data: EdgeData, builder: GraphBuilder) -> None:
    """Only weights may follow the two names."""
    for number, cells in table.rows:
        builder.location = number
        arrow = resolve_arrow("->", edge_data[number]) if number in edge_data else "->"
        if len(cells) > 2:
            if not all(cells) or not all(map(_is_weight, cells[2:])):
                raise _create_row_error(table, number)
            if len(weights := set(map(parse_boolean, cells[2:]))) > 1:
                raise InputError("only some weights are 0. Add a header such as 'from,to,weight'.")
            arrow = arrow if weights.pop() else None
        _add_row(cells[0], arrow, cells[1] if len(cells) > 1 else "", builder)
    check_headerless(table, builder)
    if table.delimiter != " ":
        _check_placeholders(table, builder)


def parse_with_header(table: Table, header: Header, edge_data: EdgeData, builder: GraphBuilder) -> None:
    (header_line, header_cells), *rows = table.rows
    cause_index, effect_index, width = header.cause_index, header.effect_index, len(header.keys)
    header_edge = header_cells[cause_index], header_cells[effect_index]
    has_quoted_names = table.is_quoted(header_line, header_edge[0])  # as R writes: its bare NA is no name
    columns, repeated_headers = Columns(header, builder), []
    for number, cells in _remove_row_index(table, rows):
        builder.location = number
        if cells == header_cells:
            repeated_headers.append(number)
            continue
        # Without delimiters, nothing says which cell of a short row is absent.
        if len(cells) > width or (table.delimiter == " " and 1 < len(cells) < width and width > 3):
            raise _create_row_error(table, number)
        cells = cells + [""] * (width - len(cells))
        for index in (cause_index, effect_index):
            if cells[index].lower() in _PLACEHOLDERS and (
                header.node_index not in (None, index)
                or (has_quoted_names and not table.is_quoted(number, cells[index]))
            ):
                cells[index] = ""
        if cells[cause_index] or cells[effect_index]:
            arrow = columns.read_row(cells, edge_data.get(number))
            _add_row(cells[cause_index], arrow, cells[effect_index], builder)
        else:
            report_skipped(table, number, "has no cause or effect")
    columns.check_names()
    is_node = [name in builder.nodes for name in header_edge]
    for builder.location in repeated_headers:
        if any(is_node):
            builder.add_edge(header_edge[0], "->", header_edge[1])
        else:
            report_skipped(table, builder.location, "repeats the header")
    if width == 2 and all(is_node) and not builder.edges.keys() & {header_edge, header_edge[::-1]}:
        raise builder.create_error(
            header_line,
            f"{quote_truncated(table.lines[header_line].strip())} may be a header or an edge, "
            "as both are names of nodes. Make the first line a header with other words, such as 'from,to'.",
        )
    _check_placeholders(table, builder)


def check_weights(table: Table, builder: GraphBuilder) -> None:
    """Refuse weights that may be nodes: `0 1 2` is also a line of an adjacency list, or a numbered row."""
    wide_rows = [(number, cells) for number, cells in table.rows if len(cells) > 2]
    if not wide_rows or len({cells[0] for _, cells in table.rows}) < len(table.rows):
        return  # neither of those repeats its first cell
    first_node_index = int(has_row_index(table.rows))
    if all(_may_be_nodes(cells, first_node_index, builder) for _, cells in wide_rows):
        number, cells = wide_rows[0]
        raise builder.create_error(
            number,
            f"{quote_truncated(cells[2])} may be a weight or a node. Add a header such as 'from to weight', "
            "or give an adjacency list the suffix .adjlist.",
        )


def _may_be_nodes(cells: list[str], first_node_index: int, builder: GraphBuilder) -> bool:
    is_numbered = cells[0].isdigit() or cells[1].isdigit()
    are_names = all(cell in builder.nodes or (is_numbered and cell.isdigit()) for cell in cells[2:])
    return are_names and len(set(cells[first_node_index:])) == len(cells) - first_node_index


def _is_weight(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or cell.lower() in ("true", "false")


def _add_row(cause: str, arrow: str | None, effect: str, builder: GraphBuilder) -> None:
    if cause and effect:
        builder.add_edge(cause, arrow, effect)
    else:
        builder.add_node(cause or effect)


def _remove_row_index(table: Table, rows: list[Row]) -> list[Row]:
    """R's `write.table` and a printed data frame number the rows in a column without a header cell."""
    header_line, header_cells = table.rows[0]
    is_indexed = re.match(r'["\s]', table.lines[header_line]) and all(
        cells[0].isdigit() and len(cells) == len(header_cells) + 1 for _, cells in rows
    )
    if is_indexed and len({cells[0] for _, cells in rows}) == len(rows):
        return [(number, cells[1:]) for number, cells in rows]
    return rows


def _check_placeholders(table: Table, builder: GraphBuilder) -> None:
    """`NA` is a name if it has both a parent and a child, or is the parent of one node."""
    for name in [name for name in builder.nodes if len(name) < 5 and name.lower() in _PLACEHOLDERS]:
        child_count = sum(parent == name for parent, _ in builder.edges)
        has_parent = any(child == name for _, child in builder.edges)
        number = int(builder.nodes[name])
        if (child_count == 0 if has_parent else child_count > 1) and not table.is_quoted(number, name):
            message = f"{quote_truncated(name)} may be a missing value. Leave the cell empty, or quote it."
            raise builder.create_error(number, message)


def _create_row_error(table: Table, number: int) -> InputError:
    return InputError(
        f"expected a cause and its effect, not {quote_truncated(table.lines[number])}. Put a name of several "
        "words in double quotes, and a header such as 'from,to' above further columns. Besides edge lists, "
        "DOT, dagitty, GML, GraphML, GEXF, JSON, Mermaid, Tetrad, BIF, XMLBIF and NET are read."
    )
