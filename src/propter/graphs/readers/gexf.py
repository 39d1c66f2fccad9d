"""GEXF, the format of Gephi."""

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import resolve_arrow
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.graphs.readers.tree import Element, match_xml_root, parse_xml


def parse(text: str, builder: GraphBuilder) -> None:
    graph = parse_xml(text, "gexf", builder).find_one("graph", builder)
    graph.check_children({"attributes", "nodes", "edges"}, builder)
    default_arrow = "->" if graph.attributes.get("defaultedgetype") == "directed" else "--"
    columns = {"node": dict[str, Element](), "edge": dict[str, Element]()}
    for element in graph.iter_descendants():
        builder.location = element.line
        if element.tag == "attributes":
            declared = {column.get_required("id"): column for column in element.children}
            columns.get(element.get_required("class"), {}).update(declared)
        elif element.tag in ("nodes", "edges"):
            element.check_children({element.tag.removesuffix("s")}, builder)
        elif element.tag == "node":
            attributes = _read_attributes(element, columns["node"])
            builder.declare_node(node := element.get_required("id"), attributes)
            if element.find_all("nodes"):
                builder.groups.add(node)
            if "pid" in element.attributes:
                builder.groups.add(element.attributes["pid"])
        elif element.tag == "edge":
            arrow = resolve_arrow(default_arrow, _read_attributes(element, columns["edge"]))
            builder.add_edge(element.get_required("source"), arrow, element.get_required("target"))
    builder.check_declarations()


def _read_attributes(element: Element, columns: dict[str, Element]) -> dict[str, str]:
    values = {key: default.text for key, column in columns.items() for default in column.find_all("default")}
    for container in element.find_all("attvalues"):
        for value in container.children:
            if (key := value.get_required("for")) not in columns:
                raise InputError(f"the attribute {quote_truncated(key)} has not been declared.")
            values[key] = value.get_required("value")
    titled = {columns[key].attributes.get("title", key).lower(): value for key, value in values.items()}
    if "type" in titled and "type" in element.attributes:  # the user's column, beside GEXF's own
        titled["edge_type"] = titled["type"]
    return titled | element.attributes


FORMAT = Format((".gexf",), match_xml_root("gexf"), parse)
