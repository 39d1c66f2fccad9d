"""d-separation: X and Y are independent given Z in every model of the graph (Pearl, 1988)."""

from dataclasses import dataclass

from propter.example import Example
from propter.graphs import Graph, separation
from propter.tasks.base import Solution
from propter.tasks.conditioning_sets import ConditioningSetGenerator, build_family
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.tasks.graph_task import CAUSES, LATENT_STATEMENTS, GraphTask, format_reachable
from propter.utils.rng import SeededRandom

CONDITIONAL = Template("Are {X} and {Y} d-separated given {Z...}?")
UNCONDITIONAL = Template("Are {X} and {Y} d-separated?")


def find_active_trail(graph: Graph, question: Sentence) -> list[str] | None:
    source, target = question.names
    return separation.find_active_trail(graph, source, target, question.members)


def solve_query(graph: Graph, question: Sentence) -> Solution:
    """X and Y are d-separated exactly when the set blocks every trail between them."""
    if trail := find_active_trail(graph, question):
        return Solution(False, f"This trail is open: {graph.format_trail(trail)}")
    source, target = question.names
    reachable = format_reachable(separation.get_d_connected_nodes(graph, source, question.members))
    return Solution(True, f"Every trail from {source} to {target} is blocked: open ones reach {reachable}.")


@dataclass(frozen=True)
class DSeparationGenerator(ConditioningSetGenerator):
    find_witness = staticmethod(find_active_trail)
    is_symmetric = True

    def sample_template(self, members: tuple[str, ...], rng: SeededRandom) -> Template:
        return CONDITIONAL if members or rng.bernoulli(0.3) else UNCONDITIONAL


@dataclass(frozen=True)
class DSeparationTask(GraphTask):
    def compute_label(self, example: Example) -> bool:
        return not find_active_trail(*self.read(example))


TASK = DSeparationTask(
    name="dseparation",
    summary="Are X and Y d-separated given a set of variables?",
    grammar=Grammar([CAUSES], [CONDITIONAL, UNCONDITIONAL], LATENT_STATEMENTS),
    answer=solve_query,
    needs_two_variables=True,
    training_sets={"dseparation": DSeparationGenerator(count=20_000)},
    families={"dseparation": build_family("d-separation in trees and DAGs", DSeparationGenerator)},
)
