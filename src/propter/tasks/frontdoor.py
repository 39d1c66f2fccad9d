"""The frontdoor criterion: a set of mediators identifies the effect of X on Y (Pearl, 1995)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from propter.graphs import Graph, frontdoor
from propter.graphs.mixed_graph import MixedGraph
from propter.graphs.motifs import Motif
from propter.tasks.base import Solution
from propter.tasks.contrast_pairs import NO_FAILURE, UNSUITABLE, Diagnosis, MotifGenerator, build_family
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

IS_FRONTDOOR = Template("Is {Z...} a frontdoor|front-door set for the effect of {X} on {Y}?")
SET_QUESTION = Template("What is a|the frontdoor|front-door set for the effect of {X} on {Y}?")
MINIMAL_SET_QUESTION = Template(
    "What is a|the minimal frontdoor|front-door set for the effect of {X} on {Y}?"
)


def check_query(graph: Graph, question: Sentence) -> None:
    check_observed(graph, question.names)


def solve_query(graph: Graph, question: Sentence) -> Solution:
    cause, effect = question.names
    if not (violation := frontdoor.find_violation(graph, cause, effect, question.members)):
        return Solution(True, _explain_valid_set(graph, cause, effect, "The set"))
    reason = {
        "latent member": "This member is latent",
        "unintercepted path": "This directed path avoids the set",
        "backdoor to set": f"This backdoor trail from {cause} to the set is open",
        "backdoor from set": f"This backdoor trail from the set to {effect} is open given {cause}",
    }[violation.kind]
    return Solution(False, f"{reason}: {graph.format_trail(violation.trail)}")


def _explain_valid_set(graph: Graph, cause: str, effect: str, subject: str) -> str:
    paths = f"{subject} intercepts every directed path from {cause} to {effect}"
    if not graph.find_directed_path(cause, effect):
        paths += ", as there is none"
    return (
        f"{paths}. No backdoor trail from {cause} to the set is open, and {cause} blocks every one "
        f"from the set to {effect}."
    )


def search_set(graph: Graph, cause: str, effect: str) -> SearchResult:
    if (members := frontdoor.find_minimal_set(graph, cause, effect)) is not None:
        solution = Solution(True, _explain_valid_set(graph, cause, effect, format_set(members)))
        query = Sentence(IS_FRONTDOOR, (cause, effect), tuple(members))
        return SearchResult(solution, query, {"frontdoor_set": members})
    path = graph.find_directed_path(cause, effect, frontdoor.find_eligible_nodes(graph, cause, effect)) or []
    reason = (
        f"Each mediator on this path is latent, or has an open backdoor trail from {cause} or to {effect}"
        if len(path) > 2
        else "This path has no mediator"
    )
    return SearchResult(
        Solution(False, f"No frontdoor set exists. {reason}: {graph.format_trail(path)}"), None, {}
    )


@dataclass(frozen=True)
class FrontdoorGenerator(MotifGenerator):
    failures: ClassVar = {
        "latent member": [
            Motif("x => m, m => y, x <=> y, d => x, latent d | latent m", "m"),
            Motif("x => m, m => y, u => x, u => y, latent u | latent m", "m"),
            Motif("x => d, d => m, m => y, x <=> y, latent d | latent m", "m"),
        ],
        "unintercepted path": [
            Motif("x => m, m => y, x <=> y, x => d, d -> m | d -> y, e -> y | e -> m", "m"),
            Motif("x => m, m => y, x <=> y, d -> x | x -> d, d => y, x -> e | e -> x", "m"),
            Motif("x => m, m => y, x <=> y, x => d, e -> d | d -> e, e => y", "m"),
            Motif("x => m, m => y, x <=> y, x => n, n => y, x => d, d -> n | d -> y", "mn"),
        ],
        "backdoor to set": [
            Motif("x -> m, m -> y, d -> x, x <-> y | x <-> m", "m"),
            Motif("x => m, m => y, x <=> y, x -> d | d -> x, d => m, e -> x | x -> e", "m"),
            Motif("x => m, m => y, x <=> y, x <=> d, m -> d | d -> m, e -> m | m -> e", "m"),
            Motif("x => m, m => y, x <=> y, x <=> d, e -> d | d -> e, e => m", "m"),
            Motif("x => m, m => n, n => y, x <=> y, x <=> d, d -> y | d -> m", "mn"),
        ],
        "backdoor from set": [
            Motif("x -> m, m -> y, d -> x, x <-> y | m <-> y", "m"),
            Motif("x => m, m => y, x <=> y, d => y, d -> x | d -> m, e -> m | e -> x", "m"),
            Motif("x => m, m => y, x <=> y, m -> d | d -> m, d <=> y, e -> m | m -> e", "m"),
            Motif("x => m, m => y, x <=> y, m <=> d, e -> d | d -> e, e => y", "m"),
            Motif("x => m, m => y, x <=> y, w => m, w => y, d => m, d -> w | d -> y", "mw"),
        ],
    }

    def build_question(
        self, graph: MixedGraph, roles: Mapping[str, str], members: tuple[str, ...]
    ) -> Sentence:
        return Sentence(IS_FRONTDOOR, (roles["x"], roles["y"]), members)

    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        cause, effect = question.names
        if not (path := dag.find_directed_path(cause, effect)):
            return UNSUITABLE
        violation = frontdoor.find_violation(dag, cause, effect, question.members)
        return Diagnosis(*violation) if violation else Diagnosis(NO_FAILURE, path)


TASK = GraphTask(
    name="frontdoor",
    summary="Is a set of variables a frontdoor set for the effect of X on Y?",
    grammar=Grammar([CAUSES, *LATENT_STATEMENTS], [IS_FRONTDOOR]),
    answer=solve_query,
    needs_two_variables=True,
    check_query=check_query,
    search=Search([SET_QUESTION, MINIMAL_SET_QUESTION], search_set),
    default_model=None,
    training_sets={"frontdoor": FrontdoorGenerator(count=20_000)},
    families={"frontdoor": build_family("frontdoor sets, with latent confounders", FrontdoorGenerator)},
)
