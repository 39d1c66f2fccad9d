"""d-separation in linear time, by the Bayes-ball algorithm (Shachter, 1998)."""

from collections.abc import Collection, Container

from propter.graphs.graph import Graph

TraversalState = tuple[str, bool]  # a node, and whether it was entered from a parent


def find_active_trail(graph: Graph, source: str, target: str, given: Collection[str]) -> list[str] | None:
    """Return a shortest active trail from `source` to `target`, or None if `given` d-separates them.

    A trail is active if each collider on it is in `given` or has a descendant in `given`, and no other
    node on it is in `given` (Pearl, 1988).
    """
    allowed = graph.get_ancestral_set([source, target, *given])  # contains every active trail
    predecessors = traverse_trails(graph, source, set(given), graph.get_ancestral_set(given), allowed, target)
    state = next((state for state in [(target, False), (target, True)] if state in predecessors), None)
    trail = []
    while state:
        trail.append(state[0])
        state = predecessors[state]
    return trail[::-1] or None


def find_backdoor_trail(graph: Graph, cause: str, effect: str, given: Collection[str]) -> list[str] | None:
    """Return a shortest active trail that enters `cause`, or None. `given` has no descendant of `cause`."""
    return find_active_trail(graph.remove_out_edges(cause), cause, effect, given)


def get_d_connected_nodes(graph: Graph, source: str, given: Collection[str]) -> list[str]:
    """Return the nodes outside `given` that have an active trail to `source`, nearest first."""
    states = traverse_trails(graph, source, set(given), graph.get_ancestral_set(given), graph.children)
    reached = dict.fromkeys(node for node, _ in states)
    return [node for node in reached if node != source and node not in given]


def find_minimal_separator(graph: Graph, x: str, y: str, excluded: Container[str]) -> list[str] | None:
    """Return a minimal set that d-separates `x` and `y` and is disjoint from `excluded`, or None.

    If any such set exists, the non-excluded ancestors of `x` and `y` are one, and those of them that are
    reachable from both nodes are a minimal one (van der Zander and Liśkiewicz, 2020).
    """
    ancestors = graph.get_ancestral_set([x, y])
    separator = {node for node in ancestors - {x, y} if node not in excluded}
    for source, target in [(x, y), (y, x)]:
        reached = {node for node, _ in traverse_trails(graph, source, separator, ancestors, ancestors)}
        if target in reached:
            return None
        separator &= reached
    return [node for node in graph.nodes if node in separator]


def run_bayes_ball(graph: Graph, source: str, given: Collection[str]) -> list[TraversalState]:
    """Return the states that Shachter's ball visits. It uses local rules only: it bounces off given nodes."""
    return list(traverse_trails(graph, source, set(given), set(given), graph.children))


def list_successors(
    graph: Graph,
    state: TraversalState,
    given: Container[str],
    active_colliders: Container[str],
    allowed: Container[str],
) -> list[TraversalState]:
    """Return the states that extend an active trail by one edge. It enters only `allowed` children."""
    node, is_from_parent = state
    children = () if node in given else graph.children[node]
    successors = [(child, True) for child in children if child in allowed]
    if (node in active_colliders) if is_from_parent else (node not in given):
        successors += [(parent, False) for parent in graph.parents[node]]
    return successors


def traverse_trails(
    graph: Graph,
    source: str,
    given: set[str],
    active_colliders: set[str],
    allowed: Container[str],
    target: str | None = None,
) -> dict[TraversalState, TraversalState | None]:
    """Search active trails breadth-first, until `target`. Maps each visited state to its predecessor."""
    predecessors: dict[TraversalState, TraversalState | None] = {(source, False): None}
    queue = list(predecessors) if source in graph else []
    for state in queue:
        for successor in list_successors(graph, state, given, active_colliders, allowed):
            if successor not in predecessors:
                predecessors[successor] = state
                if successor[0] == target:
                    return predecessors
                queue.append(successor)
    return predecessors
