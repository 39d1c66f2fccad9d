"""Causal relevance: X can change Y while Z is held fixed (Galles and Pearl, 1997)."""

from dataclasses import dataclass

from propter.graphs import Graph
from propter.tasks.base import Solution
from propter.tasks.conditioning_sets import ConditioningSetGenerator, build_family
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.tasks.graph_task import CAUSES, LATENT_STATEMENTS, GraphTask, format_reachable
from propter.utils.rng import SeededRandom

HELD_FIXED = Template("Does {X} cause {Y} when {Z...} are|is held fixed?")


def find_unblocked_path(graph: Graph, question: Sentence) -> list[str] | None:
    cause, effect = question.names
    return graph.find_directed_path(cause, effect, avoiding=set(question.members))


def solve_query(graph: Graph, question: Sentence) -> Solution:
    """X causes Y exactly when a directed path from X to Y avoids the set."""
    if path := find_unblocked_path(graph, question):
        return Solution(True, graph.format_trail(path))
    cause, effect = question.names
    reachable = format_reachable(graph.find_descendants(cause, avoiding=set(question.members)))
    return Solution(
        False, f"No directed path from {cause} to {effect} avoids the set: those that do reach {reachable}."
    )


@dataclass(frozen=True)
class RelevanceGenerator(ConditioningSetGenerator):
    find_witness = staticmethod(find_unblocked_path)
    witness_label = True

    def sample_template(self, members: tuple[str, ...], rng: SeededRandom) -> Template:
        return HELD_FIXED


TASK = GraphTask(
    name="relevance",
    summary="Does X cause Y when a set of variables is held fixed?",
    grammar=Grammar([CAUSES], [HELD_FIXED], LATENT_STATEMENTS),
    answer=solve_query,
    needs_two_variables=True,
    training_sets={"relevance": RelevanceGenerator(count=20_000)},
    families={
        "relevance": build_family("causes past fixed variables, in trees and DAGs", RelevanceGenerator)
    },
)
