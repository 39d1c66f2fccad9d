"""BIF: the variables and their parents, without the probabilities."""

import re

from propter.errors import quote_truncated
from propter.graphs.readers.bayesian_network import NAME, NetworkReader, parse_properties, split_statements
from propter.graphs.readers.builder import Format, GraphBuilder

# An unclosed comment stops at the next opening, which keeps the scan linear.
_COMMENT = r"//.*+|/\*(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/"
_HEADING = rf"network\b[^{{}}]*+|variable\s++(?P<variable>{NAME})|probability\s*+\((?P<family>[^()]*+)\)"
_SIGNATURE = re.compile(rf"(?:\s++|{_COMMENT})*+(?:network|variable)\s[^{{}}]*+\{{(?s:.*?)probability\s*+\(")


def parse(text: str, builder: GraphBuilder) -> None:
    network = NetworkReader(builder)
    for block in network.iter_blocks(text, _HEADING, _COMMENT):
        if block["variable"]:
            builder.declare_node(
                block["variable"].strip('"'), parse_properties(split_statements(block["body"]))
            )
        elif block["family"] is not None:
            network.read_family(block["family"])
    builder.check_declarations()
    for node, line in builder.nodes.items():
        if node not in network.defined:
            message = f"{quote_truncated(node)} has no 'probability' block, so its parents are unknown."
            raise builder.create_error(line, message)


FORMAT = Format((".bif",), _SIGNATURE.match, parse)
