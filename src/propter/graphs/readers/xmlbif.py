"""XMLBIF: the variables and their parents, without the probabilities."""

from propter.graphs.readers.bayesian_network import NetworkReader, parse_properties
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.graphs.readers.tree import match_xml_root, parse_xml


def parse(text: str, builder: GraphBuilder) -> None:
    root = parse_xml(text, "bif", builder)
    root.check_children({"network"}, builder)
    container = root.find_one("network", builder)
    container.check_children({"name", "property", "variable", "definition", "probability"}, builder)
    network = NetworkReader(builder)
    for element in container.children:
        builder.location = element.line
        if element.tag == "variable":
            properties = parse_properties(child.text for child in element.find_all("property"))
            builder.declare_node(element.find_one("name", builder).text, properties)
        elif element.tag in ("definition", "probability"):  # the latter in version 0.2
            element.check_children({"for", "given", "table", "property"}, builder)
            parents = [parent.text for parent in element.find_all("given")]
            network.set_parents(element.find_one("for", builder).text, parents)
    builder.check_declarations()


FORMAT = Format((".xmlbif", ".bifxml"), match_xml_root("bif"), parse)
