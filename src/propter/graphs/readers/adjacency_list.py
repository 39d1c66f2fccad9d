"""Adjacency lists, as networkx writes them: a node, then its children, on each line."""

import re

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.graphs.readers.lines import split_comments
from propter.graphs.readers.name_checks import check_cell_names
from propter.graphs.readers.table import detect_delimiter, parse_table

_NETWORKX_HEADER = re.compile(r"#.*+\n# GMT \w{3} \w{3} ")


def parse(text: str, builder: GraphBuilder) -> None:
    lines, _ = split_comments(text)
    table = parse_table(lines, detect_delimiter(lines.values()), builder)
    for builder.location, (parent, *children) in table.rows:
        if "{" in lines[builder.location] or not all([parent, *children]):
            raise InputError(
                f"expected a node and its children, not {quote_truncated(lines[builder.location])}."
            )
        builder.declare_node(parent, {})
        for child in children:
            builder.add_edge(parent, "->", child)
    check_cell_names(builder)
    if _NETWORKX_HEADER.match(text):  # networkx gives each node a line, and does not quote a name's spaces
        builder.check_declarations()


FORMAT = Format((".adjlist",), _NETWORKX_HEADER.match, parse)
