"""GraphML, with key defaults, nested graphs, and yEd's labels and arrows."""

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import check_graph_attributes, parse_yed_arrowheads, resolve_arrow
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.graphs.readers.tree import Element, match_xml_root, parse_xml


def parse(text: str, builder: GraphBuilder) -> None:
    root = parse_xml(text, "graphml", builder)
    root.check_children({"desc", "key", "data", "graph"}, builder)
    _Reader(root, builder).read_graph(root.find_one("graph", builder), "undirected")
    builder.check_declarations()


class _Reader:
    def __init__(self, root: Element, builder: GraphBuilder) -> None:
        self.builder = builder
        self.key_names: dict[str, str] = {}
        self.defaults: dict[str, dict[str, str]] = {"graph": {}, "node": {}, "edge": {}}
        for key in root.find_all("key"):
            builder.location = key.line
            key_id = key.get_required("id")
            name = self.key_names[key_id] = key.attributes.get("attr.name", key_id).lower()
            for default in key.find_all("default"):
                for tag, defaults in self.defaults.items():
                    if key.attributes.get("for", "all") in (tag, "all"):
                        defaults[name] = default.text

    def read_graph(self, graph: Element, inherited_direction: str) -> None:
        graph.check_children({"desc", "data", "node", "edge"}, self.builder)
        check_graph_attributes(self.read_attributes(graph))
        direction = graph.attributes.get("edgedefault", inherited_direction)
        for element in graph.children:
            if element.tag == "node":
                self.read_node(element)
            elif element.tag == "edge":
                self.read_edge(element, "->" if direction == "directed" else "--")
            for nested in element.find_all("graph"):
                self.read_graph(nested, direction)

    def read_node(self, node: Element) -> None:
        node.check_children({"desc", "data", "port", "graph"}, self.builder)
        attributes = self.read_attributes(node)
        if not attributes.get("label"):
            attributes["label"] = next(
                (label.text for label in _find_graphics(node, "nodelabel") if label.text), ""
            )
        self.builder.declare_node(node_id := node.get_required("id"), attributes)
        if node.find_all("graph"):
            self.builder.groups.add(node_id)

    def read_edge(self, edge: Element, default_arrow: str) -> None:
        edge.check_children({"desc", "data", "graph"}, self.builder)
        arrow = resolve_arrow(default_arrow, self.read_attributes(edge))
        if arrow == "->":
            for ends in (element.attributes for element in _find_graphics(edge, "arrows")):
                arrow = parse_yed_arrowheads(ends.get("source", "none"), ends.get("target", "none"))
        self.builder.add_edge(edge.get_required("source"), arrow, edge.get_required("target"))

    def read_attributes(self, element: Element) -> dict[str, str]:
        attributes = self.defaults[element.tag] | element.attributes
        self.builder.location = element.line
        for data in element.find_all("data"):
            if (key := data.get_required("key")) not in self.key_names:
                raise InputError(f"the key {quote_truncated(key)} has not been declared.")
            attributes[self.key_names[key]] = data.text
        return attributes


def _find_graphics(element: Element, tag: str) -> list[Element]:
    """yEd stores what it draws inside a `data` element."""
    return [part for data in element.find_all("data") for part in data.iter_descendants() if part.tag == tag]


FORMAT = Format((".graphml",), match_xml_root("graphml"), parse)
