"""The steps of the two breadth-first searches that the traces of graph tasks consist of."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from propter.graphs import Graph, separation
from propter.graphs.separation import TraversalState
from propter.tasks.explanations.fields import list_ancestral_set
from propter.tasks.explanations.notation import (
    format_name,
    format_names,
    format_trail,
    is_confounder,
    list_named,
)
from propter.tasks.grammar import join_with_and


class Traversal(NamedTuple):
    steps: list[str]
    reached: list[str]  # the named nodes, without those at which the search starts


def join_names(names: Iterable[str]) -> str:
    return join_with_and(list(map(format_name, names)))


def search_directed(
    graph: Graph, sources: Sequence[str], avoiding: Collection[str] = (), *, backward: bool = False
) -> Traversal:
    """Follow edges from `sources` to their effects, or `backward` to their causes. A step is one frontier."""
    visited, frontier, steps = dict.fromkeys(sources), list(sources), list[str]()
    while frontier:
        sentences, successors = [], []
        for node in frontier:
            edges = graph.parents[node] if backward else graph.children[node]
            if neighbors := list_named(graph, dict.fromkeys(edges)):
                predicate = f"{'is caused by' if backward else 'causes'} {join_names(neighbors)}"
            else:
                predicate = (
                    f"has {'only hidden causes' if edges else 'no cause'}" if backward else "causes nothing"
                )
            sentences.append(f"{format_name(node)} {predicate}.")
            if skipped := [neighbor for neighbor in neighbors if neighbor in avoiding]:
                sentences.append(f"Skip {join_names(skipped)}, in the set.")
            successors += [neighbor for neighbor in neighbors if neighbor not in avoiding]
        steps.append(f"Step {len(steps) + 1}: {' '.join(sentences)}")
        frontier = [node for node in dict.fromkeys(successors) if node not in visited]
        visited.update(dict.fromkeys(frontier))
    return _finish_search(steps, list(visited)[len(sources) :])


def search_trails(graph: Graph, source: str, given: Collection[str]) -> Traversal:
    """Extend the open trails from `source`, as `separation.traverse_trails` does. A step is one frontier."""
    members, open_colliders = set(given), graph.get_ancestral_set(given)
    # Maps each state to the node from which the search entered it.
    origins: dict[TraversalState, str | None] = {(source, False): None}
    frontier, steps = list(origins), list[str]()
    while frontier:
        sentences, successors = [], []
        for state in frontier:
            node = state[0]
            allowed = set(separation.list_successors(graph, state, members, open_colliders, graph.children))
            followed, blocked = [], list[str]()
            for neighbor, trail, successor in _iter_moves(graph, node):
                if neighbor not in allowed:
                    if neighbor[0] != origins[state]:
                        blocked.append(format_trail(graph, trail))
                elif successor not in origins and neighbor[0] != origins[state]:
                    origins[successor] = trail[-2]
                    successors.append(successor)
                    followed.append(format_trail(graph, trail))
            sentences += _describe_moves(format_name(node), node in members, followed, blocked)
        steps.append(f"Step {len(steps) + 1}: {' '.join(sentences)}")
        frontier = successors
    rule = "Nothing is given, so every collider is closed."
    if given:
        colliders = format_names(list_ancestral_set(graph, given))
        rule = (
            f"A collider is open only if it is given or causes a given variable, which holds for {colliders}."
        )
    reached = dict.fromkeys(node for node, _ in origins if node != source and node not in members)
    return _finish_search([rule, *steps], list(reached))


def _iter_moves(graph: Graph, node: str) -> Iterator[tuple[TraversalState, list[str], TraversalState]]:
    """Yield each adjacent state, the trail through it to a named node, and the state at that node."""
    for child in graph.children[node]:
        yield (child, True), [node, child], (child, True)
    for parent in graph.parents[node]:
        if is_confounder(graph, parent):
            sibling = next((child for child in graph.children[parent] if child != node), node)
            yield (parent, False), [node, parent, sibling], (sibling, True)
        else:
            yield (parent, False), [node, parent], (parent, False)


def _describe_moves(name: str, is_member: bool, followed: list[str], blocked: list[str]) -> list[str]:
    sentences = []
    if blocked:
        reason = "is given" if is_member else "is a closed collider"
        sentences.append(f"{name} {reason}, which blocks {join_with_and(blocked)}.")
    if followed:
        sentences.append(f"Follow {join_with_and(followed)}.")
    return sentences or [f"{name} leads to nothing new."]


def _finish_search(steps: list[str], reached: list[str]) -> Traversal:
    summary = f"The search ends, and has reached {format_names(reached) if reached else 'no other variable'}."
    return Traversal([*steps, summary], reached)


def describe_notation(graph: Graph) -> list[str]:
    """Return the step that defines ↔, if `graph` needs it."""
    has_confounder = any(is_confounder(graph, node) for node in graph.latent)
    return ["The sign ↔ joins two variables that have a hidden common cause."] if has_confounder else []


def describe_outcome(graph: Graph, target: str, trail: list[str] | None) -> str:
    if trail:
        return f"It reached {format_name(target)}, by {format_trail(graph, trail)}."
    return f"It did not reach {format_name(target)}."
