"""The backdoor criterion: adjusting for Z identifies the effect of X on Y (Pearl, 1993)."""

from dataclasses import dataclass

from propter.graphs import Graph, separation
from propter.tasks.base import Solution
from propter.tasks.conditioning_sets import ConditioningSetGenerator, build_family
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.tasks.graph_task import CAUSES, LATENT_STATEMENTS, GraphTask, Search, SearchResult, format_set
from propter.utils.rng import SeededRandom

IS_BACKDOOR = Template("Is {Z...} a backdoor|back-door set for the effect of {X} on {Y}?")
SET_QUESTION = Template("What is a|the backdoor|back-door set for the effect of {X} on {Y}?")
MINIMAL_SET_QUESTION = Template("What is a|the minimal backdoor|back-door set for the effect of {X} on {Y}?")


def find_violation(graph: Graph, question: Sentence) -> list[str] | None:
    """Return a directed path from X into the set, or else an active backdoor trail to Y, or None."""
    cause, effect = question.names
    descendants = graph.find_descendants(cause)
    for member in question.members:
        if member in descendants:
            return graph.find_directed_path(cause, member)
    return separation.find_backdoor_trail(graph, cause, effect, question.members)


def solve_query(graph: Graph, question: Sentence) -> Solution:
    """A backdoor set is observed, has no descendant of X, and blocks every trail to Y that enters X."""
    cause, effect = question.names
    for member in question.members:
        if member in graph.latent:
            return Solution(False, f"{member} is latent, so it cannot be adjusted for.")
    if not (trail := find_violation(graph, question)):
        proof = f"The set holds no effect of {cause}, and blocks every backdoor trail to {effect}."
        return Solution(True, proof)
    reason = "This backdoor trail is open" if trail[-1] == effect else f"{trail[-1]} is an effect of {cause}"
    return Solution(False, f"{reason}: {graph.format_trail(trail)}")


def find_minimal_set(graph: Graph, cause: str, effect: str) -> tuple[list[str], Solution]:
    """Return a minimal backdoor set. If none exists, return all eligible ancestors, and why they fail."""
    subgraph = graph.remove_out_edges(cause)
    excluded = {cause, effect, *graph.find_descendants(cause), *graph.latent}
    if members := separation.find_minimal_separator(subgraph, cause, effect, excluded):
        proof = f"{format_set(members)} blocks every backdoor trail to {effect}, and needs each member."
        return members, Solution(True, proof)
    if members is not None:
        return [], Solution(True, f"No backdoor trail from {cause} to {effect} is open.")
    ancestors = subgraph.get_ancestral_set([cause, effect]) - excluded
    members = [node for node in graph.nodes if node in ancestors]
    trail = graph.format_trail(separation.find_active_trail(subgraph, cause, effect, members) or [cause])
    proof = f"No backdoor set exists. Even with every usable ancestor, this is open: {trail}"
    return members, Solution(False, proof)


def search_set(graph: Graph, cause: str, effect: str) -> SearchResult:
    members, solution = find_minimal_set(graph, cause, effect)
    query = Sentence(IS_BACKDOOR, (cause, effect), tuple(members))
    return SearchResult(solution, query, {"backdoor_set": members} if solution.holds else {})


@dataclass(frozen=True)
class BackdoorGenerator(ConditioningSetGenerator):
    find_witness = staticmethod(find_violation)

    def sample_template(self, members: tuple[str, ...], rng: SeededRandom) -> Template:
        return IS_BACKDOOR


TASK = GraphTask(
    name="backdoor",
    summary="Is a set of variables a backdoor set for the effect of X on Y?",
    grammar=Grammar([CAUSES], [IS_BACKDOOR], LATENT_STATEMENTS),
    answer=solve_query,
    needs_two_variables=True,
    excludes_latent_members=True,
    search=Search([SET_QUESTION, MINIMAL_SET_QUESTION], search_set),
    training_sets={"backdoor": BackdoorGenerator(count=20_000)},
    families={"backdoor": build_family("backdoor sets in trees and DAGs", BackdoorGenerator)},
)
