"""dagitty's older syntax: variables with status codes, a blank line, then an adjacency list."""

import re
from urllib.parse import unquote

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.graphs.readers.lines import iter_lines

_VARIABLE = re.compile(r"[ \t]*+(\S++)[ \t]++([1EOAUS]++)(?:[ \t]++@\S++)?[ \t]*+")
_SECTIONS = re.compile(rf"\s*+(?P<variables>(?:{_VARIABLE.pattern}\n){{2,}}+)[ \t]*+\n\s*+(?P<next>\S.*+)")


def has_signature(text: str) -> bool:
    """The variables alone are also an edge list, so the line after them must start with two of them."""
    if not (sections := _SECTIONS.match(text)):
        return False
    names = [name for name, _ in _VARIABLE.findall(sections["variables"])]
    is_adjacency = len(set(sections["next"].split()[:2]).intersection(names)) == 2
    return "@" in sections["variables"] or (is_adjacency and not "".join(names).isdigit())


def parse(text: str, builder: GraphBuilder) -> None:
    last_variable_line = text.count("\n", 0, next(_SECTIONS.finditer(text)).end("variables"))
    edges: dict[tuple[str, str], int] = {}
    for number, line in iter_lines(text):
        builder.location = number
        if number <= last_variable_line:
            name, codes = line.split()[:2]
            builder.declare_node(unquote(name), {"latent": str("U" in codes), "selected": str("S" in codes)})
            continue
        names = [unquote(word) for word in line.split() if not word.startswith("@")]
        if undeclared := [name for name in names if name not in builder.nodes]:
            raise InputError(f"the variable {quote_truncated(undeclared[0])} has not been declared.")
        edges.update({(names[0], child): number for child in names[1:]})
    for (parent, child), builder.location in edges.items():
        # This syntax writes a bidirected edge as two opposite edges.
        builder.add_edge(parent, "<->" if parent != child and (child, parent) in edges else "->", child)


FORMAT = Format((), has_signature, parse)
