"""Edge lists: lines with arrows, a table of edges, or an adjacency matrix."""

import re
from functools import partial
from itertools import islice

from propter.graphs.readers import arrow_list, edge_table, matrix
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.graphs.readers.edge_table import EdgeData
from propter.graphs.readers.header import Header, parse_header
from propter.graphs.readers.lines import Lines, split_comments
from propter.graphs.readers.name_checks import check_cell_names, check_isolated_names, create_comment_error
from propter.graphs.readers.table import Table, detect_delimiter, parse_table, report_skipped, split_cells

_MAX_TITLE_LINES = 20
_DICTIONARY_START = re.compile(r"""(?<=[\s,;|])\{(?:\}$|['"])""")
# `ast.literal_eval` is slow, and rejects the "np.float64(0.5)" that networkx writes for a numpy weight.
_DICTIONARY_ENTRY = re.compile(
    r"""['"](\w++)['"]: *+(?:np\.\w++\(|np\.(?=[TF]))?('[^']*+'|"[^"]*+"|\{[^{}]*+\}|[^,)}_]*+)"""
)


def parse(text: str, builder: GraphBuilder, *, has_weights: bool = False) -> None:
    """`has_weights` says that a number after two names is a weight, and never a neighbor."""
    lines, comments = split_comments(text)
    edge_data = _extract_edge_data(lines)
    delimiter = detect_delimiter(lines.values())
    if not edge_data and _is_arrow_list(lines, delimiter, builder):
        arrow_list.parse(lines, comments, builder)
        return
    lines = _pop_commented_header(lines, comments, delimiter, builder) | lines
    table = parse_table(lines, delimiter, builder)
    title_count = table.count_title_rows()
    titles, body = table.rows[:title_count], table._replace(rows=table.rows[title_count:])
    if not body.rows:
        edge_table.parse_without_header(table, edge_data, builder)
    elif matrix.has_row_names(body.rows):
        matrix.parse(body.rows, builder)
    elif header := _parse_first_row(body, builder):
        edge_table.parse_with_header(body, header, edge_data, builder)
    elif matrix.is_matrix(body.rows):
        matrix.parse(body.rows, builder)
    else:
        titles = []  # without a header, they are nodes
        edge_table.parse_without_header(table, edge_data, builder)
        if not has_weights:
            edge_table.check_weights(table, builder)
    bare_names = [
        cells[0] for number, cells in table.rows if len(cells) == 1 and lines[number].strip() == cells[0]
    ]
    check_isolated_names([name for name in bare_names if name in builder.nodes], builder)
    check_cell_names(builder)
    _check_comments(comments, delimiter, builder)
    for number, _ in titles if body.rows else ():
        report_skipped(table, number, "is above the header")


def _extract_edge_data(lines: Lines) -> EdgeData:
    """Remove from `lines` the attribute dictionaries that networkx appends, and return them."""
    edge_data = {}
    for number, line in lines.items():
        start = "{" in line and (line := line.rstrip())[-1] == "}" and _DICTIONARY_START.search(line)
        if start and (names := line[: start.start() - 1].strip()):
            entries = _DICTIONARY_ENTRY.findall(line, start.start())
            edge_data[number] = {key.lower(): value.strip("'\"") for key, value in entries}
            lines[number] = names
    return edge_data


def _is_arrow_list(lines: Lines, delimiter: str, builder: GraphBuilder) -> bool:
    """Whether a line has an arrow, and no header precedes it."""
    for builder.location, line in islice(lines.items(), _MAX_TITLE_LINES):
        if arrow_list.has_arrow(line):
            return True
        if _parse_header(split_cells(line, delimiter), delimiter):
            return False
    return arrow_list.has_arrow("\n".join(lines.values()))


def _parse_header(cells: list[str], delimiter: str) -> Header | None:
    """Prose such as "Edges from smoking to cancer" is no header: its two keywords are not adjacent."""
    header = parse_header(cells)
    is_prose = header and delimiter == " " and len(cells) > 3 and header.node_index is None
    return None if header and is_prose and abs(header.cause_index - header.effect_index) > 1 else header


def _parse_first_row(table: Table, builder: GraphBuilder) -> Header | None:
    builder.location, cells = table.rows[0]
    return _parse_header(cells, table.delimiter)


def _pop_commented_header(lines: Lines, comments: Lines, delimiter: str, builder: GraphBuilder) -> Lines:
    """numpy writes the header as a comment, which matters if the cause and the effect are not first."""
    first = next(iter(lines), 0)
    if first - 1 not in comments:
        return {}
    builder.location, comment = first - 1, comments[first - 1].lstrip("#/ ")
    cells, first_cells = split_cells(comment, delimiter), split_cells(lines[first], delimiter)
    header = parse_header(cells) if len(cells) == len(first_cells) else None
    if not header or (header.cause_index, header.effect_index) == (0, 1) or parse_header(first_cells):
        return {}
    del comments[first - 1]
    return {first - 1: comment}


def _check_comments(comments: Lines, delimiter: str, builder: GraphBuilder) -> None:
    """Refuse a comment that may be an edge from a name that starts with '#'."""
    for number, comment in comments.items():
        first, *others = split_cells(comment, delimiter)
        if first in ("#", "//") or not others:
            continue
        is_disabled_edge = first.lstrip("#/ ") in builder.nodes
        if first in builder.nodes or (others[0] in builder.nodes and not is_disabled_edge):
            raise create_comment_error(comment, number, builder)


FORMAT = Format((), lambda _: False, parse)
WEIGHTED_FORMAT = Format((".edgelist", ".edges", ".ncol"), lambda _: False, partial(parse, has_weights=True))
