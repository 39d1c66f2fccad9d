"""Markov equivalence. DAGs imply the same independences exactly when they have the same skeleton and the
same v-structures, which are colliders whose parents are not adjacent (Verma and Pearl, 1990).
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple, Self

from propter.graphs import separation
from propter.graphs.graph import Edge, Graph
from propter.graphs.hashing import weisfeiler_leman_hash

Nodes = frozenset[str]


class Independence(NamedTuple):
    pair: Nodes
    given: Nodes


class Pattern(NamedTuple):
    """The skeleton and v-structures that the DAGs of a Markov equivalence class share."""

    nodes: tuple[str, ...]
    skeleton: frozenset[Nodes]
    v_structures: frozenset[tuple[Nodes, str]]  # two parents, and their child

    @classmethod
    def from_dag(cls, dag: Graph) -> Self:
        skeleton = frozenset(map(frozenset, dag.edges))
        colliders = ((pair, child) for child in dag.nodes for pair in iter_pairs(dag.parents[child]))
        v_structures = frozenset((pair, child) for pair, child in colliders if pair not in skeleton)
        return cls(tuple(dag.nodes), skeleton, v_structures)

    @classmethod
    def from_independences(cls, nodes: Sequence[str], independences: Collection[Independence]) -> Self:
        """Apply the PC algorithm's first two phases. Any DAG with these independences has the result."""
        separators = dict(independences)
        skeleton = frozenset(pair for pair in iter_pairs(nodes) if pair not in separators)
        v_structures = frozenset(
            (pair, child)
            for pair, given in separators.items()
            for child in nodes
            if child not in given and all(frozenset([parent, child]) in skeleton for parent in pair)
        )
        return cls(tuple(nodes), skeleton, v_structures)

    def list_dags(self) -> list[Graph]:
        """Return every DAG with this pattern, by recursively choosing a sink node."""

        @cache
        def list_orientations(nodes: tuple[str, ...]) -> list[tuple[Edge, ...]]:
            orientations: dict[tuple[Edge, ...], None] = {} if nodes else {(): None}  # an ordered set
            for sink in nodes:
                parents = [node for node in nodes if frozenset([node, sink]) in self.skeleton]
                nonadjacent = {pair for pair in iter_pairs(parents) if pair not in self.skeleton}
                if nonadjacent == {pair for pair, child in self.v_structures if child == sink}:
                    in_edges = [(parent, sink) for parent in parents]
                    for edges in list_orientations(tuple(node for node in nodes if node != sink)):
                        orientations[tuple(sorted([*edges, *in_edges]))] = None
            return list(orientations)

        return [Graph(edges, self.nodes) for edges in list_orientations(self.nodes)]


class Difference(NamedTuple):
    """A feature that only one of two DAGs has."""

    graph_index: int  # of the DAG that has it
    nodes: tuple[str, ...]  # an adjacent (parent, child), or a v-structure (parent, child, other parent)


def find_difference(first: Graph, second: Graph) -> Difference | None:
    """Return an adjacency or else a v-structure of only one DAG, or None if they are Markov equivalent.

    Comparing two `Pattern`s gives the same answer, but takes time quadratic in the in-degrees.
    """
    graphs = first, second
    edge_sets = [set(graph.edges) for graph in graphs]

    def is_adjacent(edge: Edge, index: int) -> bool:
        return edge in edge_sets[index] or edge[::-1] in edge_sets[index]

    unshared = [
        (index, edge) for index in (0, 1) for edge in graphs[index].edges if edge not in edge_sets[1 - index]
    ]
    for index, edge in unshared:
        if not is_adjacent(edge, 1 - index):
            return Difference(index, edge)
    for index, (parent, child) in unshared:
        for other in graphs[index].parents[child]:
            if other != parent and not is_adjacent((parent, other), index):
                return Difference(index, (parent, child, other))
    return None


def iter_pairs(nodes: Sequence[str]) -> Iterator[Nodes]:
    return map(frozenset, combinations(nodes, 2))


def list_subsets(nodes: Sequence[str]) -> list[tuple[str, ...]]:
    return [subset for size in range(len(nodes) + 1) for subset in combinations(nodes, size)]


def list_independences(dag: Graph) -> list[Independence]:
    """Return every conditional independence of two nodes that d-separation implies."""
    independences = []
    for index, source in enumerate(dag.nodes[:-1]):
        for given in list_subsets([node for node in dag.nodes if node != source]):
            excluded = [*separation.get_d_connected_nodes(dag, source, given), *given]
            targets = [node for node in dag.nodes[index + 1 :] if node not in excluded]
            independences += [Independence(frozenset([source, node]), frozenset(given)) for node in targets]
    return independences


def select_smallest_separators(independences: Sequence[Independence]) -> list[Independence]:
    """Return one independence for each pair: the first of those with the smallest conditioning set."""
    smallest: dict[Nodes, Independence] = {}
    for independence in sorted(independences, key=lambda item: len(item.given)):
        smallest.setdefault(independence.pair, independence)
    return list(smallest.values())


def add_sink_node(dag: Graph, parents: Sequence[str]) -> Graph:
    sink = str(len(dag.nodes))
    return Graph([*dag.edges, *((parent, sink) for parent in parents)], [*dag.nodes, sink])


@cache
def list_class_representatives(node_count: int) -> list[Graph]:
    """Return one DAG per class, up to isomorphism. Up to 6 nodes, no two classes have the same hash."""
    if not node_count:
        return [Graph([])]
    dags_by_hash: dict[int, Graph] = {}
    for subgraph in list_class_representatives(node_count - 1):
        for parents in list_subsets(subgraph.nodes):
            _, skeleton, v_structures = Pattern.from_dag(dag := add_sink_node(subgraph, parents))
            links = [("link", [pair]) for pair in skeleton]
            colliders = [("v", [pair, [child]]) for pair, child in v_structures]
            dags_by_hash.setdefault(weisfeiler_leman_hash([*links, *colliders]), dag)
    return list(dags_by_hash.values())
