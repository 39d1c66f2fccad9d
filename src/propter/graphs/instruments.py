"""Instrumental variables (Pearl, 2009, section 7.4.5).

Z is an instrument for the effect of X on Y, given a set W that may be empty, if:
1. Z and the members of W are observed, and are not descendants of X.
2. Z and X are d-connected given W.
3. Z and Y are d-separated given W, once the edges out of X are removed.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple

from propter.graphs import separation
from propter.graphs.graph import Graph


class Violation(NamedTuple):
    kind: Literal["latent variable", "descendant", "irrelevant", "not excluded"]
    trail: list[str]  # empty for "irrelevant", which is the absence of a trail


def find_violation(
    graph: Graph, instrument: str, cause: str, effect: str, given: Collection[str] = ()
) -> Violation | None:
    """Return the first condition that `instrument` fails, with a trail that proves it, or None."""
    descendants = graph.find_descendants(cause)
    for node in (instrument, *given):
        if node in graph.latent:
            return Violation("latent variable", [node])
        if node in descendants:
            return Violation("descendant", graph.find_directed_path(cause, node) or [])
    if not separation.find_active_trail(graph, instrument, cause, given):
        return Violation("irrelevant", [])
    if trail := separation.find_active_trail(graph.remove_out_edges(cause), instrument, effect, given):
        return Violation("not excluded", trail)
    return None


def find_instrument(graph: Graph, cause: str, effect: str) -> tuple[str, list[str]] | None:
    """Return an instrument and its conditioning set, which is empty if possible, or None if none exists.

    If any instrument exists, one exists whose set is its separator nearest to `effect` (van der Zander,
    Textor and Liśkiewicz, 2015). Each candidate takes linear time.
    """
    subgraph = graph.remove_out_edges(cause)
    excluded = {cause, effect, *graph.find_descendants(cause), *graph.latent}
    rejected = excluded.union(separation.get_d_connected_nodes(subgraph, effect, []))
    for node in separation.get_d_connected_nodes(subgraph, cause, []):
        if node not in rejected:
            return node, []
    # An instrument's trail to `cause` avoids `effect`, and its colliders may be ancestors of any usable node.
    usable = set(graph.nodes) - excluded
    colliders = subgraph.get_ancestral_set(usable) - {effect}
    states = separation.traverse_trails(subgraph, cause, {effect}, colliders, graph.children)
    inseparable = separation.traverse_trails(subgraph, effect, usable, set(), graph.children)
    candidates = usable.difference(node for node, _ in inseparable)
    for node in dict.fromkeys(node for node, _ in states if node in candidates):
        given = separation.find_minimal_separator(subgraph, effect, node, excluded)
        if given and separation.find_active_trail(subgraph, node, cause, given):
            return node, given
    return None
