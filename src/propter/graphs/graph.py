"""A directed graph and its linear-time traversals."""

from collections import Counter
from collections.abc import Collection, Container, Iterable
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import chain, count, pairwise, permutations

Edge = tuple[str, str]

MAX_EDGES = 1_000_000  # of a graph that is read or generated


def name_confounder(left: str, right: str) -> str:
    return f"hidden({left}, {right})"


class Graph:
    """Named nodes and directed edges, both in order of first mention.

    Cycles are allowed, because a few published premises contain one. `nodes` may add isolated nodes.
    `latent` nodes are unobserved.
    """

    def __init__(self, edges: Iterable[Edge], nodes: Iterable[str] = (), latent: Iterable[str] = ()) -> None:
        self.edges = list(edges)
        self.latent = set(latent)
        self.children: dict[str, list[str]] = {node: [] for node in dict.fromkeys(chain(nodes, *self.edges))}
        for parent, child in self.edges:
            self.children[parent].append(child)

    def add_confounders(self, pairs: Iterable[Edge]) -> "Graph":
        """Return a copy in which each bidirected edge in `pairs` is a latent parent of its two nodes."""
        confounders = {name_confounder(*pair): pair for pair in pairs}
        edges = [(confounder, node) for confounder, pair in confounders.items() for node in pair]
        return Graph([*self.edges, *edges], self.nodes, [*self.latent, *confounders])

    def __contains__(self, node: str) -> bool:
        return node in self.children

    @cached_property
    def nodes(self) -> list[str]:
        return list(self.children)

    @cached_property
    def parents(self) -> dict[str, list[str]]:
        parents: dict[str, list[str]] = {node: [] for node in self.children}
        for parent, child in self.edges:
            parents[child].append(parent)
        return parents

    @cached_property
    def cycle(self) -> list[str] | None:
        """A directed cycle, with its first node repeated at the end, or None if the graph is acyclic."""
        in_degrees = Counter([child for _, child in self.edges])
        queue = [node for node in self.children if node not in in_degrees]
        for node in queue:  # Kahn's algorithm, which is several times as fast as graphlib
            for child in self.children[node]:
                in_degrees[child] -= 1
                if not in_degrees[child]:
                    queue.append(child)
        if len(queue) == len(self.children):
            return None
        try:
            TopologicalSorter(self.children).prepare()
        except CycleError as error:
            # graphlib treats the values as predecessors, so its cycle is reversed.
            return list(reversed(error.args[1]))
        return None

    def find_descendants(self, source: str, avoiding: Container[str] = ()) -> dict[str, str]:
        """Map the descendants of `source`, in breadth-first order, to their predecessors in the search."""
        predecessors = {source: source}
        queue = [source] if source in self.children else []
        for node in queue:
            for child in self.children[node]:
                if child not in predecessors and child not in avoiding:
                    predecessors[child] = node
                    queue.append(child)
        del predecessors[source]
        return predecessors

    def get_ancestral_set(self, nodes: Collection[str], within: Container[str] | None = None) -> set[str]:
        """Return `nodes` and their ancestors, in the subgraph of the nodes `within` if that is given."""
        queue = [node for node in nodes if node in self]
        visited = set(queue)
        for node in queue:
            for parent in self.parents[node]:
                if parent not in visited and (within is None or parent in within):
                    visited.add(parent)
                    queue.append(parent)
        return visited

    def remove_out_edges(self, *nodes: str) -> "Graph":
        sources = set(nodes)
        return Graph((edge for edge in self.edges if edge[0] not in sources), self.nodes, self.latent)

    def format_trail(self, trail: list[str]) -> str:
        """Format `trail` with its edge directions, as in "a → b ← c"."""
        steps = (f" {'→' if end in self.children[start] else '←'} {end}" for start, end in pairwise(trail))
        return trail[0] + "".join(steps)

    def find_directed_path(self, source: str, target: str, avoiding: Container[str] = ()) -> list[str] | None:
        """Return a shortest directed path between two distinct nodes that omits `avoiding`, or None."""
        predecessors = self.find_descendants(source, avoiding)
        if target not in predecessors:
            return None
        path = [target]
        while path[-1] != source:
            path.append(predecessors[path[-1]])
        return path[::-1]

    def compute_reachability(self) -> bytes:
        """For each of `permutations(nodes, 2)`, 1 if a directed path leads from the first to the second."""
        ids = dict(zip(self.children, map(chr, count()), strict=False))  # a cache key that ignores names
        edges = tuple([(ids[parent], ids[child]) for parent, child in self.edges])
        return _compute_reachability(len(ids), edges)


@lru_cache(maxsize=128)  # there are few distinct small graphs
def _compute_reachability(node_count: int, edges: tuple[Edge, ...]) -> bytes:
    graph = Graph(edges, map(chr, range(node_count)))
    descendants = {node: graph.find_descendants(node) for node in graph.nodes}
    return bytes(target in descendants[source] for source, target in permutations(graph.nodes, 2))
