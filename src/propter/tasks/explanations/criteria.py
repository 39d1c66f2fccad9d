"""The backdoor, frontdoor and instrument criteria. A trace checks conditions in order, until one fails."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from propter.graphs import Graph, separation
from propter.tasks.explanations import fields, search
from propter.tasks.explanations.fields import Field
from propter.tasks.explanations.notation import format_names, list_named
from propter.tasks.grammar import Sentence


class _Condition(NamedTuple):
    requirement: str
    steps: list[str]
    holds: bool


def _write_conditions(graph: Graph, name: str, used: Sequence[str], *conditions: _Condition) -> list[str]:
    """`used` are the variables that the criterion requires to be observed."""
    steps = [f"Check the conditions of the {name} criterion one at a time.", *search.describe_notation(graph)]
    if used and (latent := list_named(graph, filter(graph.latent.__contains__, graph.nodes))):
        invalid = [node for node in used if node in graph.latent]
        evidence = f"The unobserved variables are {format_names(latent)}."
        outcome = f"They include {search.join_names(invalid) or 'none of these'}."
        requirement = f"{search.join_names(used)} must be observed"
        conditions = (_Condition(requirement, [f"{evidence} {outcome}"], not invalid), *conditions)
    for number, (requirement, evidence_steps, holds) in enumerate(conditions, start=1):
        steps += [f"Condition {number}: {requirement}.", *evidence_steps]
        if not holds:
            return [*steps, f"Condition {number} fails."]
        steps.append(f"Condition {number} holds.")
    return [*steps, "No condition is left."]


def _check_no_descendant(graph: Graph, cause: str, nodes: Sequence[str]) -> _Condition:
    requirement = f"{cause} must not cause any variable in {format_names(nodes)}"
    if not nodes:
        return _Condition(requirement, ["The set is empty."], True)
    steps, reached = search.search_directed(graph, [cause])
    target = next(filter(nodes.__contains__, reached), None)
    path = graph.find_directed_path(cause, target) if target else None
    return _Condition(requirement, [*steps, _describe_targets(graph, nodes, path)], not path)


def _search_targets(
    graph: Graph, source: str, targets: Sequence[str], given: Collection[str]
) -> tuple[list[str], bool]:
    """Return the steps of a search for open trails from `source`, and whether it reaches a target."""
    steps, reached = search.search_trails(graph, source, given)
    target = next(filter(targets.__contains__, reached), None)
    trail = separation.find_active_trail(graph, source, target, given) if target else None
    start = f"Extend the open trails from {source}{fields.describe_given(given)}."
    return [start, *steps, _describe_targets(graph, targets, trail)], bool(trail)


def _describe_targets(graph: Graph, targets: Sequence[str], trail: list[str] | None) -> str:
    if trail or len(targets) == 1:
        return search.describe_outcome(graph, (trail or targets)[-1], trail)
    return f"It reached no variable in {format_names(targets)}."


def _check_separated(
    requirement: str,
    graph: Graph,
    cut: Sequence[str],
    source: str,
    targets: Sequence[str],
    given: Sequence[str],
) -> _Condition:
    """Require that no open trail leads from `source` to `targets` without the edges out of `cut`."""
    if not targets:
        return _Condition(requirement, ["The set is empty."], True)
    steps, is_reached = _search_targets(graph.remove_out_edges(*cut), source, targets, given)
    return _Condition(
        requirement, [f"Remove the edges out of {search.join_names(cut)}.", *steps], not is_reached
    )


def _describe_cut(*nodes: str) -> str:
    return f", once the edges out of {search.join_names(nodes)} are removed" if nodes else ""


def write_backdoor_trace(graph: Graph, question: Sentence) -> list[str]:
    _, (cause, effect), members = question
    requirement = f"the set must block every trail to {effect} that starts with an edge into {cause}"
    return _write_conditions(
        graph,
        "backdoor",
        members,
        _check_no_descendant(graph, cause, members),
        _check_separated(requirement, graph, [cause], cause, [effect], members),
    )


def list_backdoor_fields(graph: Graph, question: Sentence) -> list[Field]:
    _, (cause, effect), members = question
    subgraph, context = graph.remove_out_edges(cause), _describe_cut(cause)
    return [
        fields.build_effects_field("effects", graph, cause),
        fields.build_trail_field(subgraph, cause, effect, members, context),
        fields.build_connected_field("connected", subgraph, cause, members, context),
        fields.build_causes_field("causes", graph, effect),
    ]


def write_frontdoor_trace(graph: Graph, question: Sentence) -> list[str]:
    _, (cause, effect), members = question
    path = graph.find_directed_path(cause, effect, members)
    steps = [
        *search.search_directed(graph, [cause], members).steps,
        search.describe_outcome(graph, effect, path),
    ]
    names = format_names(members)
    to_set = f"no backdoor trail from {cause} to {names} may be open"
    from_set = f"{cause} must block every backdoor trail from {names} to {effect}"
    return _write_conditions(
        graph,
        "frontdoor",
        members,
        _Condition(f"no directed path from {cause} to {effect} may avoid the set {names}", steps, not path),
        _check_separated(to_set, graph, [cause], cause, members, []),
        _check_separated(from_set, graph, members, effect, members, [cause]),
    )


def list_frontdoor_fields(graph: Graph, question: Sentence) -> list[Field]:
    _, (cause, effect), members = question
    return [
        fields.build_path_field(graph, cause, effect, members),
        fields.build_effects_field("effects", graph, cause, members),
        fields.build_connected_field(
            "connected to first", graph.remove_out_edges(cause), cause, [], _describe_cut(cause)
        ),
        fields.build_connected_field(
            "connected to second", graph.remove_out_edges(*members), effect, [cause], _describe_cut(*members)
        ),
    ]


def write_instrument_trace(graph: Graph, question: Sentence) -> list[str]:
    _, (instrument, cause, effect), given = question
    exclusion = f"every open trail from {instrument} to {effect} must use an edge out of {cause}"
    return _write_conditions(
        graph,
        "instrument",
        [instrument, *given],
        _check_no_descendant(graph, cause, [instrument, *given]),
        _Condition(
            f"an open trail must lead from {instrument} to {cause}",
            *_search_targets(graph, instrument, [cause], given),
        ),
        _check_separated(exclusion, graph, [cause], instrument, [effect], given),
    )


def list_instrument_fields(graph: Graph, question: Sentence) -> list[Field]:
    _, (instrument, cause, _), given = question
    return [
        fields.build_effects_field("effects", graph, cause),
        fields.build_trail_field(graph, instrument, cause, given),
        fields.build_connected_field(
            "connected", graph.remove_out_edges(cause), instrument, given, _describe_cut(cause)
        ),
    ]
