"""CLEAR's notation for graphs and paths."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

from propter.errors import UnsupportedQuestionError, quote_truncated
from propter.graphs import Edge, Graph
from propter.graphs.trails import Arrow

NAME = r"\w++"
NAMES = rf"{NAME}(?:\s*+,\s*+{NAME})*+"
ARROW = r"<->|->|<-|-"

_EDGE = rf"({NAME})\s*+({ARROW})\s*+({NAME})"
_EDGE_KINDS = {"directed": "->", "bi-directed": "<->", "undirected": "-"}
_LIST_HEADING = re.compile(r"(?i)(?:,|\band\b)\s*+(?:and\s++)?(directed|bi-directed|undirected)\s++edges\b")
_PREAMBLE = re.compile(r"(?i)given\s++(?:an?|another)\s[^.]{1,80}?\bwith\s++nodes\s++")


class DescribedGraph:
    """Named nodes, and edges of three kinds. Cycles are allowed."""

    def __init__(self, nodes: list[str], edges: Mapping[str, Collection[Edge]]) -> None:
        self.nodes = nodes
        self.edges = edges  # by arrow
        self.directed = Graph(edges["->"], nodes)

    @cached_property
    def causal(self) -> Graph:
        """The directed edges, and a latent parent for each bidirected edge."""
        return self.directed.add_confounders(self.edges["<->"])

    def has_edge(self, start: str, arrow: str, end: str) -> bool:
        if arrow == "<-":
            return self.has_edge(end, "->", start)
        return (start, end) in self.edges[arrow] or (arrow != "->" and (end, start) in self.edges[arrow])


class Walk(NamedTuple):
    """Text such as "A->B<->C", which may not be in the graph."""

    names: list[str]
    arrows: list[Arrow]

    def list_steps(self) -> list[tuple[str, str, str]]:
        return list(zip(self.names, self.arrows, self.names[1:], strict=False))


def parse_walk(text: str) -> Walk:
    return Walk(parse_names(text), cast(list[Arrow], re.findall(ARROW, text)))


def parse_names(text: str) -> list[str]:
    """Return the names in a list, a walk or the repr of a Python set."""
    return [] if text == "set()" else re.findall(NAME, text)


@lru_cache(maxsize=64)
def parse_graph(text: str) -> DescribedGraph:
    """Parse "Given a DAG with nodes A, B and directed edges A->B.", or raise UnsupportedQuestionError."""
    description = text.strip().removesuffix(".")
    preamble = _PREAMBLE.match(description)
    node_list, *sections = map(
        str.strip, _LIST_HEADING.split(description[preamble.end() if preamble else 0 :])
    )
    if not (preamble and re.fullmatch(NAMES, node_list)):
        raise UnsupportedQuestionError(
            f"cannot read {quote_truncated(text)} as a graph: "
            "expected 'Given a DAG with nodes A, B and directed edges A->B.'"
        )
    nodes = dict.fromkeys(parse_names(node_list))
    edges: dict[str, dict[Edge, None]] = {arrow: {} for arrow in _EDGE_KINDS.values()}
    for kind, edge_list in zip(sections[::2], sections[1::2], strict=True):
        arrow = _EDGE_KINDS[kind.lower()]
        for item in filter(None, map(str.strip, edge_list.split(","))):
            match = re.fullmatch(_EDGE, item)
            if not (match and match[2] == arrow and match[1] in nodes and match[3] in nodes):
                raise UnsupportedQuestionError(
                    f"{quote_truncated(item)} is not two of the listed nodes joined by {arrow!r}."
                )
            edges[arrow][match[1], match[3]] = None
    return DescribedGraph(list(nodes), edges)
