"""Auxiliary training targets: the state in which a solver's search leaves each node."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import IntFlag

from propter.graphs import Graph
from propter.graphs.separation import run_bayes_ball
from propter.tasks.grammar import Sentence


class Hint(IntFlag):
    DESCENDANT = 1  # of the question's first variable, or that variable itself
    REACHED_FROM_PARENT = 2
    REACHED_FROM_CHILD = 4
    IN_SET = 8


NodeHints = Iterator[tuple[str, Hint]]


def _mark_descendants(graph: Graph, source: str, blocked: tuple[str, ...]) -> NodeHints:
    for node in (source, *graph.find_descendants(source, blocked)):
        yield node, Hint.DESCENDANT


def _mark_d_connected(graph: Graph, source: str, given: tuple[str, ...]) -> NodeHints:
    for node, is_from_parent in run_bayes_ball(graph, source, given):
        yield node, Hint.REACHED_FROM_PARENT if is_from_parent else Hint.REACHED_FROM_CHILD


def _mark_backdoor_violations(graph: Graph, source: str, given: tuple[str, ...]) -> NodeHints:
    yield from _mark_descendants(graph, source, ())
    yield from _mark_d_connected(graph.remove_out_edges(source), source, given)


_SEARCHES: dict[str, Callable[[Graph, str, tuple[str, ...]], NodeHints]] = {
    "transitivity": _mark_descendants,
    "relevance": _mark_descendants,
    "dseparation": _mark_d_connected,
    "backdoor": _mark_backdoor_violations,
}


def compute_hints(task_name: str, graph: Graph, question: Sentence) -> dict[str, int]:
    """Return each node's flags, which are 0 for a node that the search does not reach."""
    flags = defaultdict(int, dict.fromkeys(question.members, int(Hint.IN_SET)))
    for node, hint in _SEARCHES[task_name](graph, question.names[0], question.members):
        flags[node] |= int(hint)
    return flags
