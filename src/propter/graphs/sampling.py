"""Samplers of random graphs, and of the pairs of nodes to query."""

from collections.abc import Sequence
from itertools import pairwise, permutations

from propter.graphs.graph import Edge, Graph
from propter.utils.rng import SeededRandom

Pair = tuple[str, str]

_MAX_ATTEMPTS = 8


def build_chain(nodes: Sequence[str], *, reverse: bool = False) -> Graph:
    return Graph((edge[::-1] for edge in pairwise(nodes)) if reverse else pairwise(nodes))


def sample_flipped_chain(nodes: Sequence[str], rng: SeededRandom) -> Graph:
    """Sample a chain of at least three nodes in which some edges, but not all, are reversed."""
    while True:
        flips = [rng.bernoulli(0.5) for _ in nodes[1:]]
        if any(flips) and not all(flips):
            links = zip(pairwise(nodes), flips, strict=True)
            return Graph((right, left) if flip else (left, right) for (left, right), flip in links)


def sample_dag(nodes: Sequence[str], edge_count: int, rng: SeededRandom) -> Graph:
    """Sample an Erdős-Rényi DAG with no isolated node, since a premise could not mention one."""
    size = len(nodes)
    edges: dict[Edge, None] = {}  # an ordered set
    covered: set[int] = set()

    def add_random_edge(index: int) -> None:
        neighbor = (index + rng.randint(1, size - 1)) % size
        edges[nodes[min(index, neighbor)], nodes[max(index, neighbor)]] = None
        covered.update((index, neighbor))

    for index in rng.shuffled(range(size)):
        if index not in covered:
            add_random_edge(index)
    while len(edges) < min(edge_count, size * (size - 1) // 2):
        add_random_edge(rng.randrange(size))
    return Graph(rng.shuffled(edges))


def sample_tree(nodes: Sequence[str], rng: SeededRandom) -> Graph:
    """Sample a polytree. Each node is adjacent to one of the previous three, so that trails are long."""
    links = [(nodes[max(index - rng.randint(1, 3), 0)], nodes[index]) for index in range(1, len(nodes))]
    return Graph(rng.shuffled(link if rng.bernoulli(0.6) else link[::-1] for link in links))


def sample_clustered_dag(nodes: Sequence[str], rng: SeededRandom) -> Graph:
    """Sample a connected DAG with triangles and few v-structures, so that many DAGs are equivalent to it."""
    parents: dict[str, list[str]] = {node: [] for node in nodes}
    for index, node in enumerate(nodes[1:], start=1):
        neighbor = nodes[rng.randrange(index)]
        if rng.bernoulli(0.2):
            parents[neighbor].append(node)
        else:
            parents[node] = [neighbor, *(parent for parent in parents[neighbor] if rng.bernoulli(0.5))]
    return Graph((parent, node) for node in nodes for parent in parents[node])


def reverse_covered_edge(dag: Graph, rng: SeededRandom) -> Graph:
    """Reverse a random edge whose ends have the same other parents, if any. This keeps the pattern."""
    covered = [edge for edge in dag.edges if {edge[0], *dag.parents[edge[0]]} == set(dag.parents[edge[1]])]
    selected = rng.sample(covered, 1)
    return Graph(edge[::-1] if edge in selected else edge for edge in dag.edges)


def sample_connected_pair(graph: Graph, rng: SeededRandom) -> Pair:
    source, _ = rng.choice(graph.edges)
    return source, rng.choice(list(graph.find_descendants(source)))


def sample_unconnected_pair(graph: Graph, rng: SeededRandom) -> Pair:
    """Sample two distinct nodes of a DAG with no directed path from the first to the second."""
    while True:
        source, target = rng.choice(graph.nodes), rng.choice(graph.nodes)
        if source != target and target not in graph.find_descendants(source):
            return source, target


def sample_balanced_pairs(graph: Graph, max_count: int, rng: SeededRandom) -> list[Pair]:
    """Sample up to `max_count` connected pairs of a DAG, interleaved with as many unconnected pairs."""
    connected = dict.fromkeys((node, end) for node in graph.nodes for end in graph.find_descendants(node))
    unconnected = [pair for pair in permutations(graph.nodes, 2) if pair not in connected]
    positives = rng.sample(list(connected), max_count)
    negatives = rng.sample(unconnected, len(positives))
    return [pair for pairs in zip(positives, negatives, strict=True) for pair in rng.shuffled(pairs)]


def sample_long_path(graph: Graph, rng: SeededRandom) -> list[str]:
    """Sample a shortest path between two distant nodes."""
    paths = []
    for _ in range(_MAX_ATTEMPTS):
        source, _ = rng.choice(graph.edges)
        farthest = next(reversed(graph.find_descendants(source)))
        paths.append(graph.find_directed_path(source, farthest) or [])
    path = max(paths, key=len)
    # Truncate at random; otherwise the last node would always be a sink.
    return path[: len(path) - rng.randint(0, len(path) // 5)]


def sample_hard_negative(graph: Graph, drop_rate: float, rng: SeededRandom) -> tuple[Graph, Pair] | None:
    """Disconnect a distant pair by dropping or reversing one edge. Returns None if no attempt succeeds.

    The result is acyclic: a reversal creates a cycle only if a second path keeps the pair connected.
    """
    for _ in range(_MAX_ATTEMPTS):
        path = sample_long_path(graph, rng)
        parent, child = rng.choice(list(pairwise(path)))
        index = graph.edges.index((parent, child))
        replacement = [] if rng.bernoulli(drop_rate) else [(child, parent)]
        modified = Graph(graph.edges[:index] + replacement + graph.edges[index + 1 :])
        keeps_nodes = parent in modified and child in modified
        if len(path) > 2 and keeps_nodes and path[-1] not in modified.find_descendants(path[0]):
            return modified, (path[0], path[-1])
    return None
