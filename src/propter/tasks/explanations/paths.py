"""The tasks about one given path: whether a set blocks it, and whether it is a backdoor path."""

from itertools import pairwise

from propter.graphs import Graph, trails
from propter.tasks.explanations import fields, search
from propter.tasks.explanations.fields import Field
from propter.tasks.explanations.notation import (
    ANY_EDGE,
    Chain,
    format_link,
    format_names,
    format_trail,
    list_named,
)
from propter.tasks.grammar import Sentence
from propter.tasks.paths import require_path


def write_blocking_trace(graph: Graph, question: Sentence) -> list[str]:
    trail, members = require_path(graph, question), question.members
    steps = [
        "Orient each edge of the path, and then check its inner variables in order.",
        *search.describe_notation(graph),
        f"The path is {format_trail(graph, trail)}.",
    ]
    colliders, ancestors = set(trails.list_colliders(graph, trail)), graph.get_ancestral_set(members)
    if members and colliders.difference(members):
        steps.append(f"A cause of a member is an open collider, so search back from {format_names(members)}.")
        steps += search.search_directed(graph, members, backward=True).steps
    for node in list_named(graph, trail[1:-1]):
        if node not in colliders:
            state = "is in the set, so it blocks" if node in members else "is outside the set, so it is open"
            steps.append(f"{node} is not a collider, and {state}.")
        elif node in ancestors:
            reason = "is in the set" if node in members else "causes a member of the set"
            steps.append(f"{node} is a collider, and {reason}, so it is open.")
        else:
            steps.append(f"{node} is a collider, and neither is a member nor causes one, so it blocks.")
    blockers = _list_blockers(graph, trail, members)
    return [
        *steps,
        f"The path is blocked at {search.join_names(blockers)}." if blockers else "Nothing blocks it.",
    ]


def _list_blockers(graph: Graph, trail: list[str], members: tuple[str, ...]) -> list[str]:
    triples = zip(trail, trail[1:], trail[2:], strict=False)
    return [node for triple in triples if (node := trails.find_blocking_node(graph, triple, members))]


def list_blocking_fields(graph: Graph, question: Sentence) -> list[Field]:
    members = question.members
    ancestors = fields.list_ancestral_set(graph, members)
    description = f"other named variables that have a directed path into {format_names(members)}"
    blockers = _list_blockers(graph, require_path(graph, question), members)
    return [
        _build_edges_field(graph, question),
        fields.build_set_field("ancestors", description, ancestors, members),
        fields.build_set_field("blockers", "variables at which the path is blocked", blockers),
    ]


def write_backdoor_path_trace(graph: Graph, question: Sentence) -> list[str]:
    steps = [
        "Look up each link of the sequence in the graph, and then check the direction of the first.",
        *search.describe_notation(graph),
    ]
    trail = [start := question.names[0]]
    for link in Chain(list(question.names), question.template.connectors).links:
        if not (step := fields.resolve_link(graph, link)):
            edge = f"between {link[0]} and {link[2]}" if link[1] == ANY_EDGE else format_link(link)
            return [*steps, f"The graph has no edge {edge}, so the sequence is not a path."]
        steps.append(f"The graph has {format_trail(graph, [link[0], *step])}.")
        trail += step
    direction = "into" if trails.is_backdoor_trail(graph, trail, start, trail[-1]) else "out of"
    return [*steps, f"The sequence is a path, and its first edge points {direction} {start}."]


def list_backdoor_path_fields(graph: Graph, question: Sentence) -> list[Field]:
    start = question.names[0]
    parents = list_named(graph, dict.fromkeys(graph.parents[start]))
    return [
        _build_edges_field(graph, question),
        fields.build_set_field("parents", f"named variables that cause {start} directly", parents),
    ]


def _build_edges_field(graph: Graph, question: Sentence) -> Field:
    links = [
        (start, arrow, end)
        for start, end in pairwise(question.names)
        for arrow in fields.ARROWS
        if trails.resolve_step(graph, start, arrow, end)
    ]
    description = f"the set of edges between consecutive variables of the question, {fields.ARROW_NOTE}"
    return fields.build_links_field("edges", description, links)
