"""Markov equivalence: two DAGs imply the same independences (Verma and Pearl, 1990)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from propter.errors import InputError, quote_truncated
from propter.graphs import Graph, equivalence, sampling
from propter.graphs.mixed_graph import MixedGraph, move_endpoint, reverse_edge
from propter.tasks.base import Solution
from propter.tasks.contrast_pairs import NO_FAILURE, ContrastGenerator, Diagnosis, Problem, build_family
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.tasks.graph_task import CAUSES, LATENT_STATEMENTS, GraphTask
from propter.utils.rng import SeededRandom

IS_EQUIVALENT = Template("Is this|the graph Markov equivalent to {P~}?")

_MAX_EDIT_ATTEMPTS = 10


def build_second_graph(graph: Graph, question: Sentence) -> Graph:
    """Return the DAG in `question`. Raises InputError unless it and `graph` are fully observed DAGs."""
    if graph.latent:
        name = quote_truncated(min(graph.latent))
        raise InputError(
            f"Markov equivalence is decided only for graphs with no latent variable, but {name} is one."
        )
    edges = []
    for (left, right), connector in zip(pairwise(question.names), question.template.connectors, strict=True):
        if connector in ("-", "<->"):
            edge = quote_truncated(f"{left} {connector} {right}")
            raise InputError(f"the second graph must be a DAG, so write {edge} with '->' or '<-'.")
        if connector != ",":
            edges.append((left, right) if connector == "->" else (right, left))
    if cycle := (second := Graph(edges)).cycle:
        raise InputError(f"the second graph has a cycle: {quote_truncated(' → '.join(cycle))}.")
    return second


def solve_query(graph: Graph, question: Sentence) -> Solution:
    second = build_second_graph(graph, question)
    if difference := equivalence.find_difference(graph, second):
        index, nodes = difference
        owner = ("first", "second")[index]
        if len(nodes) == 2:
            return Solution(False, f"{' and '.join(nodes)} are adjacent only in the {owner} graph.")
        trail = (graph, second)[index].format_trail(list(nodes))
        return Solution(False, f"Only the {owner} graph has the v-structure {trail}.")
    edges = set(second.edges)
    reversals = ", ".join(" → ".join(edge) for edge in graph.edges if edge not in edges)
    if not reversals:
        return Solution(True, "The graphs have the same edges.")
    return Solution(
        True, f"The skeletons are equal, and reversing {reversals} adds and removes no v-structure."
    )


@dataclass(frozen=True)
class EquivalenceGenerator(ContrastGenerator):
    """Both premises are one edit from the same DAG, so counting reversed edges does not give the label."""

    failures = ("different skeleton", "v-structure in first", "v-structure in second")

    def list_query_nodes(self, question: Sentence) -> Sequence[str]:
        return ()  # the question states a whole graph

    def sample_pair(self, names: list[str], failure: str, rng: SeededRandom) -> list[Problem]:
        second = base = sampling.sample_clustered_dag(names, rng)
        for _ in range(rng.randint(0, len(names))):
            base = sampling.reverse_covered_edge(base, rng)
        positive = sampling.reverse_covered_edge(base, rng)
        if set(positive.edges) == set(second.edges):
            return []
        edges = rng.shuffled(second.edges)
        question = Sentence(IS_EQUIVALENT.expand((["->", ","] * len(edges))[:-1]), tuple(chain(*edges)))
        edit = move_endpoint if failure == self.failures[0] else reverse_edge
        for _ in range(_MAX_EDIT_ATTEMPTS):
            negative = edit(MixedGraph(base.edges, [], []), rng)
            if negative and (diagnosis := _diagnose_query(negative.to_dag(), second)).failure == failure:
                return [
                    Problem(MixedGraph(positive.edges, [], []), question, *_diagnose_query(positive, second)),
                    Problem(negative, question, *diagnosis),
                ]
        return []


def _diagnose_query(first: Graph, second: Graph) -> Diagnosis:
    """The witness is the nodes of the edges that only `first` has, and of the difference that they make."""
    nodes = list(chain(*(edge for edge in first.edges if edge not in second.edges)))
    if not (difference := equivalence.find_difference(first, second)):
        return Diagnosis(NO_FAILURE, nodes)
    failure = EquivalenceGenerator.failures[0 if len(difference.nodes) == 2 else 1 + difference.graph_index]
    return Diagnosis(failure, [*nodes, *difference.nodes])


TASK = GraphTask(
    name="equivalence",
    summary="Are two DAGs Markov equivalent?",
    grammar=Grammar([CAUSES], [IS_EQUIVALENT], LATENT_STATEMENTS),
    answer=solve_query,
    check_query=build_second_graph,
    default_model=None,
    training_sets={"equivalence": EquivalenceGenerator(count=20_000)},
    families={
        "equivalence": build_family("Markov equivalence of two DAGs", EquivalenceGenerator, (8, 12, 25))
    },
)
