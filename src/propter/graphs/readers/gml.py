"""GML, as networkx, igraph, Gephi, yEd and DoWhy write it."""

import re

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import (
    MARK_KEYS,
    check_graph_attributes,
    format_arrow,
    get_flag,
    parse_yed_arrowheads,
    resolve_arrow,
)
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.graphs.readers.naming import decode_entities
from propter.graphs.readers.tree import Element, TreeBuilder

_SPACE = r"(?:\s++|#.*+)*+"
_VALUE = r'"[^"]*+"|[\w.+-]++'
_ENTRY = re.compile(
    rf"{_SPACE}(?P<entry>(?P<key>[A-Za-z_]\w*+){_SPACE}(?:\[|(?P<value>{_VALUE}))|\]|\Z|(?P<invalid>.++))"
)
_SIGNATURE = re.compile(rf"(?:{_SPACE}(?:Creator|Version)\s++(?:{_VALUE}))*+{_SPACE}graph\s*+\[(?!\s*+\w++=)")
# networkx writes a list as a repeated key, so only these keys must be unique.
_UNIQUE_KEYS = {"id", "label", "name", "source", "target", "directed", "weight"}


def parse(text: str, builder: GraphBuilder) -> None:
    root = _parse_tree(text, builder)
    root.check_children({"graph"}, builder)
    graph = root.find_one("graph", builder)
    builder.location = graph.line
    check_graph_attributes(graph.attributes)
    default_arrow = "->" if get_flag(graph.attributes, "directed") else "--"
    for element in graph.children:
        builder.location = element.line
        if element.tag == "node":
            builder.declare_node(node := element.get_required("id"), element.attributes)
            if get_flag(element.attributes, "isgroup"):
                builder.groups.add(node)
        elif element.tag == "edge":
            arrow = resolve_arrow(default_arrow, element.attributes)
            if arrow == "->" and element.children:
                arrow = _get_graphics_arrow(element)
            builder.add_edge(element.get_required("source"), arrow, element.get_required("target"))
        elif element.attributes.keys() & {"id", "source", "target"} or element.tag == "graph":
            raise InputError(f"expected 'node' or 'edge', not {quote_truncated(element.tag)}.")
        for part in element.iter_descendants() if element.children else ():
            if part.tag in ("graph", "node", "edge"):
                raise builder.create_error(
                    part.line, f"a {part.tag} inside {element.tag!r} is not supported."
                )
    builder.check_declarations()


def _get_graphics_arrow(edge: Element) -> str:
    """yEd can draw an arrowhead at either end of a directed edge."""
    for graphics in edge.find_all("graphics"):
        style = graphics.attributes
        if "arrow" in style:
            return format_arrow(style["arrow"] in ("first", "both"), style["arrow"] in ("last", "both"))
        if style.keys() & {"sourcearrow", "targetarrow"}:
            return parse_yed_arrowheads(style.get("sourcearrow", "none"), style.get("targetarrow", "none"))
    return "->"


def _parse_tree(text: str, builder: GraphBuilder) -> Element:
    tree = TreeBuilder(builder)
    line, position = 1, 0
    for match in _ENTRY.finditer(text):
        entry, key, value, invalid = match.groups()
        line += text.count("\n", position, position := match.start("entry"))
        if value:
            attributes, key = tree.stack[-1].attributes, key.lower()
            if value[0] == '"':
                value = decode_entities(value[1:-1])
            if key in attributes and key in _UNIQUE_KEYS:
                raise builder.create_error(line, f"the key {key!r} is repeated.")
            attributes[key] = (
                f"{attributes[key]},{value}" if key in attributes and key in MARK_KEYS else value
            )
        elif key:
            tree.open_element(key.lower(), {}, line)
        elif entry == "]" and len(tree.stack) > 1:
            tree.stack.pop()
        elif entry:
            raise builder.create_error(
                line, f"expected a key and its value, not {quote_truncated(invalid or entry)}."
            )
    if len(tree.stack) > 1:
        raise builder.create_error(
            tree.stack[-1].line, f"{quote_truncated(tree.stack[-1].tag)} has no closing ']'."
        )
    return tree.stack[0]


FORMAT = Format((".gml",), _SIGNATURE.match, parse)
