"""Hugin NET: the nodes and their parents, without the probabilities."""

import re

from propter.graphs.readers.bayesian_network import NAME, NetworkReader, parse_properties, split_statements
from propter.graphs.readers.builder import Format, GraphBuilder

_COMMENT = r"%.*+"
_NODE = r"(?:(?:discrete|continuous)\s++)?(?:node|decision|utility|function)\s++"
_HEADING = rf"net|{_NODE}(?P<node>{NAME})|potential\s*+\((?P<family>[^()]*+)\)"
_SIGNATURE = re.compile(
    rf"(?:\s++|{_COMMENT})*+(?:net|(?:{_NODE}|class\s++)\w++)\s*+\{{(?s:.*?)potential\s*+\("
)


def parse(text: str, builder: GraphBuilder) -> None:
    network = NetworkReader(builder)
    for block in network.iter_blocks(text, _HEADING, _COMMENT):
        if block["node"]:
            builder.declare_node(block["node"].strip('"'), parse_properties(split_statements(block["body"])))
        elif block["family"] is not None:
            network.read_family(block["family"])
    builder.check_declarations()


FORMAT = Format((".net", ".hugin"), _SIGNATURE.match, parse)
