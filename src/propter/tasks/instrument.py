"""Instrumental variables: Z is associated with X, and with Y only through the effect of X (Pearl, 2009)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from propter.graphs import Graph, instruments, separation, trails
from propter.graphs.mixed_graph import MixedGraph
from propter.graphs.motifs import Motif
from propter.tasks.base import Solution
from propter.tasks.contrast_pairs import NO_FAILURE, Diagnosis, MotifGenerator, build_family
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.tasks.graph_task import (
    CAUSES,
    LATENT_STATEMENTS,
    GraphTask,
    Search,
    SearchResult,
    check_observed,
    format_set,
)

UNCONDITIONAL = Template("Is {V} an instrument for the effect of {X} on {Y}?")
CONDITIONAL = Template("Is {V} an instrument for the effect of {X} on {Y} given {Z...}?")
SEARCH_QUESTION = Template("What is an|the instrument for the effect of {X} on {Y}?")


def build_query(instrument: str, cause: str, effect: str, given: Sequence[str]) -> Sentence:
    return Sentence(CONDITIONAL if given else UNCONDITIONAL, (instrument, cause, effect), tuple(given))


def check_query(graph: Graph, question: Sentence) -> None:
    check_observed(graph, question.names[-2:])


def solve_query(graph: Graph, question: Sentence) -> Solution:
    _, (instrument, cause, effect), given = question
    condition = f" given {format_set(given)}" if given else ""
    match instruments.find_violation(graph, instrument, cause, effect, given):
        case None:
            trail = separation.find_active_trail(graph, instrument, cause, given) or [instrument]
            return Solution(
                True,
                f"{graph.format_trail(trail)} is open{condition}, and every open trail from {instrument} to "
                f"{effect} uses an edge out of {cause}.",
            )
        case "irrelevant", _:
            proof = f"{instrument} and {cause} are d-separated{condition}."
        case "latent variable", [node]:
            proof = f"{node} is latent."
        case "descendant", path:
            proof = f"{path[-1]} is an effect of {cause}: {graph.format_trail(path)}"
        case _, trail:
            proof = (
                f"This trail is open{condition}, and uses no edge out of {cause}: {graph.format_trail(trail)}"
            )
    return Solution(False, proof)


def search_instrument(graph: Graph, cause: str, effect: str) -> SearchResult:
    if not (result := instruments.find_instrument(graph, cause, effect)):
        proof = (
            f"No instrument exists. Given any usable set, each observed non-descendant of {cause} is "
            f"d-separated from it, or has an open trail to {effect} that uses no edge out of {cause}."
        )
        return SearchResult(Solution(False, proof), None, {})
    instrument, given = result
    query = build_query(instrument, cause, effect, given)
    return SearchResult(
        solve_query(graph, query), query, {"instrument": instrument, "conditioning_set": given}
    )


@dataclass(frozen=True)
class InstrumentGenerator(MotifGenerator):
    failures: ClassVar = {
        "latent variable": [
            Motif("z => x, x => y, u => x, u => y, latent u | latent z"),
            Motif("z => d, d => x, x -> y, x <=> y, latent d | latent z"),
            Motif("z => x, x -> y, x <=> y, d => z, d => w, w => y, latent d | latent w", "w"),
        ],
        "descendant": [
            Motif("x -> y, x <-> y, z -> x | x -> z"),
            Motif("x -> y, x <=> y, d => z, d -> x | x -> d, x -> e | e -> x"),
            Motif("z => x, x -> y, x <=> y, d -> x | x -> d, d => w, x -> e | e -> x", "w"),
            Motif("z => x, x => d, d => y, x <=> y, w -> d | d -> w", "w"),
        ],
        "irrelevant": [
            Motif("x -> y, x <=> y, z => d, d -> x | x -> d, x -> e | e -> x"),
            Motif("x -> y, x <=> y, z => d, d -> e | e -> d, e => x"),
            Motif("x => y, x <=> y, z <=> d, d -> e | e -> d, e => x"),
            Motif("x -> y, x <=> y, z => w, z -> d | w -> d, d => x", "w"),
            Motif("x -> y, x <=> y, z => c, c <=> x, c -> w | w -> c", "w"),
        ],
        "direct path": [
            Motif("z => x, x -> y, x <=> y, z => d, d -> x | d -> y, e -> y | e -> x"),
            Motif("z => x, x -> y, x <=> y, z => d, e -> d | d -> e, e => y"),
            Motif("z => x, x -> y, x <=> y, z => w, w => y, z => d, d -> w | d -> y, e -> y | e -> w", "w"),
        ],
        "common cause": [
            Motif("z => x, x -> y, x <=> y, d => z, d -> x | d -> y, e -> y | e -> x"),
            Motif("z => x, x -> y, x <=> y, z -> d | d -> z, d <=> y, e -> z | z -> e"),
            Motif("z => x, x -> y, x <=> y, z <=> d, e -> d | d -> e, e => y"),
            Motif("z => x, x -> y, x <=> y, d => z, d => w, w -> y | d -> y, d -> e | w -> e", "w"),
        ],
        "open collider": [
            Motif("z => x, x -> y, x <=> y, w -> z | z -> w, w <=> y", "w"),
            Motif("z => x, x -> y, x <=> y, z => w, w -> d | d -> w, d => y, e -> w | w -> e", "w"),
            Motif("z => x, x -> y, x <=> y, z => d, d <=> y, w -> d | d -> w, e -> w | w -> e", "w"),
        ],
    }

    def build_question(
        self, graph: MixedGraph, roles: Mapping[str, str], members: tuple[str, ...]
    ) -> Sentence:
        return build_query(roles["z"], roles["x"], roles["y"], members)

    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        _, (instrument, cause, effect), given = question
        if not (violation := instruments.find_violation(dag, instrument, cause, effect, given)):
            return Diagnosis(NO_FAILURE, separation.find_active_trail(dag, instrument, cause, given) or ())
        kind, trail = violation
        if kind != "not excluded":
            return Diagnosis(kind, trail)
        if trails.list_colliders(dag, trail):
            return Diagnosis("open collider", trail)
        return Diagnosis("direct path" if trail[1] in dag.children[instrument] else "common cause", trail)


TASK = GraphTask(
    name="instrument",
    summary="Is a variable an instrument for the effect of X on Y, possibly given a set?",
    grammar=Grammar([CAUSES, *LATENT_STATEMENTS], [UNCONDITIONAL, CONDITIONAL]),
    answer=solve_query,
    needs_two_variables=True,
    check_query=check_query,
    search=Search([SEARCH_QUESTION], search_instrument),
    default_model=None,
    training_sets={"instrument": InstrumentGenerator(count=20_000)},
    families={"instrument": build_family("instruments, also conditional ones", InstrumentGenerator)},
)
