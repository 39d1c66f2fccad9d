"""Node-link JSON, as networkx and D3 write it, or a bare JSON list of edges."""

import re
from typing import Any

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import check_graph_attributes, get_flag, resolve_arrow
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.utils import storage

_SIGNATURE = re.compile(r'\s*+(?:\{\s*+"[^"]*+"\s*+:|\[\s*+[\[{])')
_KEYS = {"nodes", "edges", "links", "directed", "multigraph", "graph", "name", "description"}


def parse(text: str, builder: GraphBuilder) -> None:
    document = storage.parse_json(text, "")
    if not isinstance(document, dict):
        document = {"edges": document}
    if unknown := document.keys() - _KEYS:
        raise InputError(
            f"expected node-link JSON, with 'nodes' and 'edges', not the key {quote_truncated(min(unknown))}."
        )
    if not document.keys() & {"edges", "links"}:
        raise InputError("expected node-link JSON, with the key 'edges' or 'links'.")
    if isinstance(document.get("graph"), dict):
        check_graph_attributes(_format_attributes(document["graph"]))
    default_arrow = (
        "--" if get_flag({"directed": str(document.get("directed"))}, "directed") is False else "->"
    )
    for key in ("nodes", "edges", "links"):
        if not isinstance(items := document.get(key, []), list):
            raise builder.create_error(0, f"{key!r} must be a JSON list.")
        for index, item in enumerate(items):
            builder.location = f"{key}[{index}]"
            if key == "nodes":
                _read_node(item if isinstance(item, dict) else {"id": item}, builder)
            else:
                _read_edge(item, default_arrow, builder)
    if "nodes" in document:
        builder.check_declarations()


def _read_node(node: dict[str, Any], builder: GraphBuilder) -> None:
    builder.declare_node(_format_id(node.get("id", node.get("name")), "id"), _format_attributes(node))


def _read_edge(edge: Any, default_arrow: str, builder: GraphBuilder) -> None:
    if isinstance(edge, list) and len(edge) == 2:
        edge = {"source": edge[0], "target": edge[1]}
    if not isinstance(edge, dict):
        raise InputError("expected an object with 'source' and 'target', or a pair of names.")
    keys = ("from", "to") if "from" in edge else ("source", "target")
    source, target = (_format_id(edge.get(key), key) for key in keys)
    builder.add_edge(source, resolve_arrow(default_arrow, _format_attributes(edge)), target)


def _format_id(value: Any, key: str) -> str:
    if type(value) not in (str, int, float):
        raise InputError(f"{key!r} must be a string or a number.")
    return _format_value(value)


def _format_attributes(element: dict[str, Any]) -> dict[str, str]:
    return {key.lower(): _format_value(value) for key, value in element.items() if value is not None}


def _format_value(value: Any) -> str:
    return str(value).encode(errors="backslashreplace").decode()  # JSON can escape a lone surrogate


FORMAT = Format((".json",), _SIGNATURE.match, parse)
