"""The frontdoor criterion (Pearl, 1995), tested and solved in linear time.

A frontdoor set Z for the effect of X on Y is observed, and meets three conditions:
1. Every directed path from X to Y contains a member of Z.
2. No backdoor trail from X to Z is active.
3. X blocks every backdoor trail from Z to Y. A trail that contains a second member does not count.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple

from propter.graphs import separation
from propter.graphs.graph import Graph


class Violation(NamedTuple):
    kind: Literal["latent member", "unintercepted path", "backdoor to set", "backdoor from set"]
    trail: list[str]


def find_violation(graph: Graph, cause: str, effect: str, members: Collection[str]) -> Violation | None:
    """Return the first condition that `members` fails, with a trail that proves it, or None."""
    for member in members:
        if member in graph.latent:
            return Violation("latent member", [member])
    if path := graph.find_directed_path(cause, effect, avoiding=set(members)):
        return Violation("unintercepted path", path)
    if trail := _find_trail_to_any(graph.remove_out_edges(cause), cause, set(members), []):
        return Violation("backdoor to set", trail)
    if trail := _find_trail_to_any(graph.remove_out_edges(*members), effect, set(members), [cause]):
        return Violation("backdoor from set", trail[::-1])
    return None


def _find_trail_to_any(graph: Graph, source: str, targets: set[str], given: list[str]) -> list[str] | None:
    target = next(filter(targets.__contains__, separation.get_d_connected_nodes(graph, source, given)), None)
    return None if target is None else separation.find_active_trail(graph, source, target, given)


def find_eligible_nodes(graph: Graph, cause: str, effect: str) -> set[str]:
    """Return the largest set that meets conditions 2 and 3. It contains every frontdoor set."""
    confounded = separation.get_d_connected_nodes(graph.remove_out_edges(cause), cause, [])
    eligible = set(graph.nodes).difference(graph.latent, confounded, [cause, effect])
    # By condition 2, a trail that violates condition 3 has no collider.
    visited = {(effect, False)}
    stack = list(visited)
    while stack:
        node, is_from_parent = state = stack.pop()
        if node in eligible:
            if not is_from_parent:
                continue  # the trail ends at a member, unless the member is rejected later
            eligible.remove(node)
            if (node, False) in visited:
                stack.append((node, False))
        successors = set(separation.list_successors(graph, state, [cause], [], graph.children)) - visited
        visited |= successors
        stack += successors
    return eligible


def find_minimal_set(graph: Graph, cause: str, effect: str) -> list[str] | None:
    """Return a frontdoor set from which no member can be removed, or None if there is no frontdoor set."""
    eligible = find_eligible_nodes(graph, cause, effect)
    if graph.find_directed_path(cause, effect, avoiding=eligible):
        return None
    # The eligible nodes nearest to `effect` are a frontdoor set. A member of it is needed if a directed path
    # from `cause`, or a backdoor trail from a needed member, reaches it before any other member.
    ancestors = graph.remove_out_edges(cause, *eligible).get_ancestral_set([effect])
    nearest = {node for node in eligible if not ancestors.isdisjoint(graph.children[node])}
    stack = [(child, True) for child in graph.children[cause]]
    visited = set(stack)
    while stack:
        state = stack.pop()
        if state[0] in nearest:
            successors = {(parent, False) for parent in graph.parents[state[0]]}
        else:
            successors = set(separation.list_successors(graph, state, [cause], [], graph.children))
        stack += successors - visited
        visited |= successors
    needed = nearest.intersection(node for node, _ in visited)
    return [node for node in graph.nodes if node in needed]
