"""Identification: the observed distribution determines the effect of X on Y (Shpitser and Pearl, 2006)."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

from propter.errors import InputError
from propter.graphs import Graph, trails
from propter.graphs.identification import identify_effect
from propter.graphs.mixed_graph import MixedGraph
from propter.graphs.motifs import Motif
from propter.tasks.base import Solution
from propter.tasks.contrast_pairs import NO_FAILURE, Diagnosis, MotifGenerator, build_family
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.tasks.graph_task import CAUSES, LATENT_STATEMENTS, GraphTask, check_observed, format_set

IS_IDENTIFIABLE = Template("Is the effect of {X} on {Y} identifiable?")
JOINT_CAUSES = Template("Is the effect of {Z...} on {Y} identifiable?")
JOINT_EFFECTS = Template("Is the effect of {X} on {Z...} identifiable?")


def split_query(question: Sentence) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the causes and the effects."""
    template, names, members = question
    return names[:1] if "X" in template.slots else members, names[-1:] if "Y" in template.slots else members


def check_query(graph: Graph, question: Sentence) -> None:
    if not all(split_query(question)):
        raise InputError("the set is empty. Name at least one cause and one effect.")
    check_observed(graph, question.names + question.members)


def solve_query(graph: Graph, question: Sentence) -> Solution:
    causes, effects = split_query(question)
    factors, hedge = identify_effect(graph, causes, effects)
    if hedge:
        outer, inner = map(format_set, hedge)
        cause = next(node for node in hedge.outer if node in causes)
        return Solution(
            False,
            f"{outer} and {inner} form a hedge. Latent confounders connect each set. The first contains "
            f"{cause} and has directed paths to the second, which has them to {format_set(effects)}.",
        )
    summed = [node for factor in factors for node in factor if node not in effects]
    terms = [f"Σ[{', '.join(summed)}]"] if summed else []
    terms += [_format_factor(graph, factor) for factor in factors]
    proof = f"There is no hedge: P({', '.join(effects)} | do({', '.join(causes)})) = {' '.join(terms)}"
    if any(term.startswith("Q") for term in terms):
        proof += ", where each Q[S] = P(S | do(all other variables)) follows from the district of S"
    return Solution(True, proof + ".")


def _format_factor(graph: Graph, factor: list[str]) -> str:
    parents = graph.parents[factor[0]]
    if not graph.latent.isdisjoint(parents):
        return f"Q[{', '.join(factor)}]"
    return f"P({factor[0]} | {', '.join(parents)})" if parents else f"P({factor[0]})"


@dataclass(frozen=True)
class IdentificationGenerator(MotifGenerator):
    has_set = False
    failures: ClassVar = {
        "confounded child": [
            Motif("x -> y, w -> x, w <-> x | x <-> y"),
            Motif("x -> c, c => y, x <-> y | x <-> c"),
            Motif("x -> c, c => y, w => x, x <-> w | x <-> c"),
            Motif("x -> c, c => y, w => x, w => y, w <-> c | x <-> c"),
            Motif("x -> c, c => y, u -> x, u -> c, d => x, latent d | latent u"),
            Motif("x -> c, c => y, w => y, w <=> x, w <-> c | x <-> c", "xw"),
        ],
        "confounder chain": [
            Motif("x -> y, x <-> d, d <~> y, y -> d | d -> y"),
            Motif("x -> c, c => y, x <-> d, d <~> c, c -> d | d -> c"),
            Motif("x -> c, c => y, x <~> d, d <-> c, x -> d | d -> x"),
            Motif("x -> c, c => y, x <-> d, d -> c, d <-> y | d <-> c"),
            Motif("x -> c, c => y, w => y, x <-> d, d <~> c, c -> d | d -> c", "xw"),
        ],
    }

    def build_question(
        self, graph: MixedGraph, roles: Mapping[str, str], members: tuple[str, ...]
    ) -> Sentence:
        if members:
            return Sentence(JOINT_CAUSES, (roles["y"],), members)
        return Sentence(IS_IDENTIFIABLE, (roles["x"], roles["y"]))

    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        causes, effects = split_query(question)
        factors, hedge = identify_effect(dag, causes, effects)
        if not hedge:
            return Diagnosis(NO_FAILURE, [*causes, *chain(*factors)])
        edges = ((cause, child) for cause in causes for child in dag.children[cause] if child in hedge.inner)
        is_direct = any(trails.resolve_step(dag, cause, "<->", child) for cause, child in edges)
        return Diagnosis("confounded child" if is_direct else "confounder chain", hedge.outer)


TASK = GraphTask(
    name="identification",
    summary="Is the effect of X on Y identifiable despite latent confounders?",
    grammar=Grammar([CAUSES, *LATENT_STATEMENTS], [IS_IDENTIFIABLE, JOINT_CAUSES, JOINT_EFFECTS]),
    answer=solve_query,
    needs_two_variables=True,
    check_query=check_query,
    default_model=None,
    training_sets={"identification": IdentificationGenerator(count=20_000)},
    families={"identification": build_family("identifiable effects and hedges", IdentificationGenerator)},
)
