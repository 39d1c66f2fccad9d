"""Corr2Cause problems. `depth` is the number of independences, and the other variables are distractors."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, permutations

from propter.graphs import Graph, equivalence
from propter.graphs.mixed_graph import MixedGraph
from propter.tasks import correlations
from propter.tasks.contrast_pairs import NO_FAILURE
from propter.tasks.corr2cause import RELATIONS
from propter.tasks.curriculum.problem import Level, Problem
from propter.tasks.grammar import Sentence
from propter.utils.rng import SeededRandom

_NODE_COUNTS = (3, 3, 4, 4, 4, 4, 5, 5, 5, 5)  # by difficulty; the premise grows quadratically
_RELATION_NAMES = ("parent", "ancestor", "collider", "confounder")  # the others only reverse the question


def iter_pairs(level: Level, rng: SeededRandom) -> Iterator[Sequence[Problem]]:
    """The two problems ask about one relation, on one premise."""
    dags = equivalence.list_class_representatives(_NODE_COUNTS[level.difficulty - 1])
    while True:
        if by_label := _list_problems(rng.choice(dags), rng.choice(_RELATION_NAMES)):
            yield rng.shuffled(map(rng.choice, by_label))


@cache
def _list_problems(dag: Graph, relation_name: str) -> tuple[list[Problem], ...]:
    """Return the positives and the negatives, or nothing unless there are both."""
    members = equivalence.Pattern.from_dag(dag).list_dags()
    independences = equivalence.select_smallest_separators(equivalence.list_independences(dag))
    separators = {tuple(sorted(pair)): tuple(sorted(given)) for pair, given in independences}
    pairs = combinations(sorted(dag.nodes), 2)
    facts = [Sentence(correlations.CORRELATES, pair) for pair in pairs if separators.get(pair) != ()]
    for pair, given in separators.items():
        facts.append(
            Sentence(correlations.INDEPENDENT_GIVEN if given else correlations.INDEPENDENT, pair, given)
        )
    relation = RELATIONS[relation_name]
    positives, negatives = list[Problem](), list[Problem]()
    for names in permutations(dag.nodes, 2):
        answers = {relation.predicate(member, *names) for member in members}
        failure = (
            "undetermined" if len(answers) == 2 else NO_FAILURE if all(answers) else "false in every DAG"
        )
        question, sizes = Sentence(relation.template, names), (len(separators), len(dag.nodes) - 2)
        problem = Problem(MixedGraph([], [], []), question, failure, *sizes, facts)
        (positives if problem.label else negatives).append(problem)
    return (positives, negatives) if positives and negatives else ()
