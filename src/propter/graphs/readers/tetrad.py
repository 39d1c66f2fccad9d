"""The text format of Tetrad and causal-learn."""

import re

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import parse_arrow
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.graphs.readers.lines import iter_lines

_SIGNATURE = re.compile(r"(?:\s++|#.*+)*+Graph Nodes:", re.IGNORECASE)
_SECTION = re.compile(
    r"(?:graph (nodes|edges|attributes|node attributes)"
    r"|(?:ambiguous|(?:dotted )?underline) triples[^:]*+):(.*)",
    re.IGNORECASE,
)
_ARROW = re.compile(r" ([<o-]-[>o-]) ")
_PROPERTIES = re.compile(r" \[.*+|(?: (?:dd|nl|pd|pl)){1,2}(?: \[.*+|$)")  # [...] has bootstrap counts
_MARKS = {"()": "latent", "[]": "selected"}


def parse(text: str, builder: GraphBuilder) -> None:
    section, sections = "", set[str]()
    for builder.location, line in iter_lines(text):
        if heading := _SECTION.match(line := " ".join(line.split())):
            section, line = (heading[1] or "triples").lower(), heading[2].strip()
            if section in sections & {"nodes", "edges"}:
                raise InputError("the file has a second graph. Keep one graph in a file.")
            sections.add(section)
        if not line or line.startswith("#"):
            continue
        if section == "nodes":
            _read_nodes(line, builder)
        elif section == "edges":
            _read_edge(line, builder)
        elif not section or _ARROW.search(line):  # the other sections hold scores and triples
            raise InputError(f"{quote_truncated(line)} is outside 'Graph Nodes:' and 'Graph Edges:'.")
    if "edges" not in sections:
        raise InputError("expected 'Graph Edges:', not the end of the file.")
    builder.check_declarations()


def _read_nodes(line: str, builder: GraphBuilder) -> None:
    for name in filter(None, map(str.strip, line.split(";" if ";" in line else ","))):
        if mark := _MARKS.get(name[0] + name[-1]):
            builder.declare_node(name[1:-1], {mark: "true"})
        else:
            builder.declare_node(name, {})


def _read_edge(line: str, builder: GraphBuilder) -> None:
    parts = _ARROW.split(re.sub(r"^\d++\. ", "", line), maxsplit=1)
    if len(parts) != 3:
        raise InputError(f"expected an edge such as '1. A --> B', not {quote_truncated(line)}.")
    left, arrow, right = parts
    if right not in builder.nodes:
        right = _PROPERTIES.sub("", right)
    builder.add_edge(left, parse_arrow(arrow), right)


FORMAT = Format((".tetrad",), _SIGNATURE.match, parse)
