"""What a reader produces: nodes, edges and attributes, each with its location in the file."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from propter.errors import InputError, quote_truncated
from propter.graphs.graph import MAX_EDGES, Edge, Graph
from propter.graphs.readers.attributes import is_latent, is_selected
from propter.graphs.readers.naming import assign_names

MAX_DEPTH = 50
MAX_RECORDS = 3 * MAX_EDGES  # lines or elements that a reader holds in memory

Location = int | str  # a line number, or a path such as "edges[3]"; 0 is the whole file

_DOWHY_LATENT_NAME = "unobserved confounders"


class GraphBuilder:
    """A reader keeps `location` current. It prefixes any InputError, and is stored with each edge."""

    def __init__(self) -> None:
        self.location: Location = 0
        self.nodes: dict[str, Location] = {}
        self.edges: dict[Edge, Location] = {}
        self.groups: set[str] = set()  # containers of nodes, which are not variables
        self._bidirected_edges: dict[Edge, Location] = {}
        self._attributes: dict[str, dict[str, str]] = {}
        self._declared: set[str] = set()
        self._latent: set[str] = set()
        self._edge_count = 0  # with duplicates, as DOT can state the square of its length

    def format_location(self) -> str:
        if isinstance(self.location, str):
            return self.location
        return f"line {self.location}" if self.location else ""

    def create_error(self, location: Location, message: str) -> InputError:
        self.location = location
        return InputError(message)

    def add_node(self, node: str) -> None:
        self.nodes.setdefault(node, self.location)

    def set_attributes(self, node: str, attributes: Mapping[str, str]) -> None:
        """Add `node`, and merge `attributes`, whose keys are in lower case, into its earlier ones."""
        self.add_node(node)
        if not attributes:
            return
        merged = self._attributes[node] = {**self._attributes.get(node, {}), **attributes}
        if is_selected(merged):
            raise InputError(
                f"{quote_truncated(node)} is marked as selected, which changes the answers. Remove the mark, "
                "and put it in the given set."
            )
        if is_latent(merged):
            self._latent.add(node)
        else:
            self._latent.discard(node)

    def declare_node(self, node: str, attributes: Mapping[str, str]) -> None:
        """For formats that declare each node exactly once."""
        if node in self._declared:
            raise InputError(f"the variable {quote_truncated(node)} is declared twice.")
        self._declared.add(node)
        self.set_attributes(node, attributes)

    def check_declarations(self) -> None:
        for node, location in self.nodes.items():
            if node not in self._declared:
                raise self.create_error(
                    location, f"the variable {quote_truncated(node)} has not been declared."
                )

    def add_edge(self, left: str, arrow: str | None, right: str) -> None:
        """`arrow` is "->", "<-", "<->" for a latent common cause, or None to add only the nodes."""
        self.nodes.setdefault(left, self.location)
        self.nodes.setdefault(right, self.location)
        if arrow is None:
            return
        if arrow == "->":
            self.edges.setdefault((left, right), self.location)
        elif arrow == "<-":
            self.edges.setdefault((right, left), self.location)
        elif arrow != "<->":
            raise InputError(
                f"the edge between {quote_truncated(left)} and {quote_truncated(right)} has no direction. "
                "Give it one."
            )
        elif (right, left) not in self._bidirected_edges:
            self._bidirected_edges.setdefault((left, right), self.location)
        self._edge_count += 2 if arrow == "<->" else 1
        if self._edge_count > MAX_EDGES:
            raise InputError(f"the graph has more than {MAX_EDGES:,} edges.")

    def build(self, query_names: Sequence[str]) -> Graph:
        self._check_groups()
        self.location = 0
        if not (nodes := [node for node in self.nodes if node not in self.groups]):
            raise InputError("the graph is empty.")
        names = assign_names(nodes, self._attributes, query_names)
        for node, name in names.items():
            if not name.strip():
                raise self.create_error(self.nodes[node], "a node has an empty name.")
        latent = [names[node] for node in nodes if node in self._latent or self._has_dowhy_name(node)]
        edges = [(names[parent], names[child]) for parent, child in self.edges]
        graph = Graph(edges, names.values(), latent)
        if self._bidirected_edges:
            graph = graph.add_confounders(
                (names[left], names[right]) for left, right in self._bidirected_edges
            )
        if graph.cycle:
            cycle_edges = set(pairwise(graph.cycle))
            locations = zip(edges, self.edges.values(), strict=False)
            *_, last = (location for edge, location in locations if edge in cycle_edges)
            raise self.create_error(
                last, f"the graph has a cycle: {quote_truncated(' → '.join(graph.cycle))}."
            )
        return graph

    def _has_dowhy_name(self, node: str) -> bool:
        attributes = self._attributes.get(node, {})
        aliases = node, attributes.get("label", ""), attributes.get("name", "")
        return _DOWHY_LATENT_NAME in map(str.lower, aliases)

    def _check_groups(self) -> None:
        for edge, location in (self.edges | self._bidirected_edges).items() if self.groups else ():
            if group := self.groups.intersection(edge):
                raise self.create_error(
                    location,
                    f"an edge ends at the group {quote_truncated(min(group))}. Connect its nodes instead.",
                )


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    has_signature: Callable[[str], object]
    parse: Callable[[str, GraphBuilder], None]
