"""Properties of one given trail: whether a graph has it, and whether a set blocks it (Pearl, 1988)."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Literal

from propter.graphs.graph import Graph

Arrow = Literal["->", "<-", "<->"]


def resolve_step(graph: Graph, start: str, arrow: Arrow, end: str) -> list[str] | None:
    """Return the nodes after `start` on one step, or None. "<->" passes through a latent common parent."""
    if start not in graph or end not in graph:
        return None
    if arrow == "<->":
        parents = graph.latent.intersection(graph.parents[end])
        return next(([parent, end] for parent in graph.parents[start] if parent in parents), None)
    return [end] if end in (graph.children if arrow == "->" else graph.parents)[start] else None


def resolve_trail(graph: Graph, names: Sequence[str], arrows: Sequence[Arrow]) -> list[str] | None:
    """Return the nodes of the trail that joins `names` by `arrows`, latent ones included.

    Returns None if a name repeats, or if `graph` lacks one of the edges.
    """
    trail = [names[0]]
    for (start, end), arrow in zip(pairwise(names), arrows, strict=True):
        if not (step := resolve_step(graph, start, arrow, end)):
            return None
        trail += step
    return trail if len(set(names)) == len(names) else None


def list_colliders(graph: Graph, trail: Sequence[str]) -> list[str]:
    triples = zip(trail, trail[1:], trail[2:], strict=False)
    return [node for before, node, after in triples if {before, after}.issubset(graph.parents[node])]


def find_blocking_node(graph: Graph, trail: Sequence[str], given: Collection[str]) -> str | None:
    """Return the first inner node of `trail` that blocks it, or None if the trail is active.

    A collider blocks unless it or a descendant is in `given`. Any other node blocks if it is in `given`.
    """
    colliders, members, ancestors = (
        set(list_colliders(graph, trail)),
        set(given),
        graph.get_ancestral_set(given),
    )
    return next(
        (node for node in trail[1:-1] if (node not in ancestors if node in colliders else node in members)),
        None,
    )


def is_backdoor_trail(graph: Graph, trail: Sequence[str], cause: str, effect: str) -> bool:
    """Whether `trail` leads from `cause` to `effect`, and starts with an edge into `cause`."""
    return len(trail) > 1 and (trail[0], trail[-1]) == (cause, effect) and trail[1] in graph.parents[cause]
