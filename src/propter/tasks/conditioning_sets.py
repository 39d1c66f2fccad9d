"""Generated questions about two variables and a set, for d-separation, relevance and backdoor sets."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, permutations
from typing import ClassVar

from propter.errors import InputError
from propter.example import Example
from propter.graphs import Graph, sampling
from propter.graphs.partition import QueryPredicate
from propter.tasks.base import DistributionShift, SuiteFamily
from propter.tasks.grammar import Sentence, Template
from propter.tasks.graph_task import CAUSES, MAX_SAMPLING_ATTEMPTS, GraphGenerator
from propter.tasks.names import Split
from propter.utils.config import IntRange, NonNegativeFloat, Probability
from propter.utils.config_hash import OMIT_DEFAULT_FROM_HASH
from propter.utils.rng import SeededRandom

_MAX_PAIR_ATTEMPTS = 12  # per graph, to find two questions with opposite labels
_MAX_CONSECUTIVE_FAILURES = 200


@dataclass(frozen=True)
class ConditioningSetGenerator(GraphGenerator):
    """One Yes and one No for each premise. docs/data.md describes each setting."""

    witness_label: ClassVar[bool] = False  # the label of a question that has a witness
    is_symmetric: ClassVar[bool] = False  # whether swapping the two variables gives the same question

    branching: NonNegativeFloat = 1.5
    trees: Probability = 0.6
    set_size: IntRange = (0, 3)
    hard: Probability = 0.5
    adjacent: bool = True
    disconnected: Probability = field(default=0.0, metadata=OMIT_DEFAULT_FROM_HASH)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_edge_limit(self.branching)

    @abstractmethod
    def sample_template(self, members: tuple[str, ...], rng: SeededRandom) -> Template:
        """Return the template for a question about the set `members`."""

    @staticmethod
    @abstractmethod
    def find_witness(graph: Graph, question: Sentence) -> list[str] | None:
        """Return a path or trail that proves the label is `witness_label`, or None."""

    def compute_label(self, graph: Graph, question: Sentence) -> bool:
        return bool(self.find_witness(graph, question)) == self.witness_label

    def describe(self) -> str:
        return f"{self.count:,} questions about trees and DAGs of {self.nodes[0]} to {self.nodes[1]} nodes"

    @property
    def shifts(self) -> set[DistributionShift]:
        return super().shifts | {"branching"}

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        remaining, failures = self.count, 0
        is_in_split = self._create_question_filter(self.fixed_graph, split) if self.fixed_graph else None
        while remaining:
            graph = self.fixed_graph or self._sample_graph(self.sample_names(split, rng), rng)
            kind = "hard" if rng.bernoulli(self.hard) else "plain"
            questions = self._sample_contrast_pair(graph, kind == "hard", rng)
            if not questions or not all(self._is_allowed(graph, item, is_in_split) for item in questions):
                failures += 1
                # After one success, the split of a file is known to contain both labels.
                if is_in_split and failures > MAX_SAMPLING_ATTEMPTS and remaining == self.count:
                    raise self.create_split_error(split)
                if not is_in_split and failures > _MAX_CONSECUTIVE_FAILURES:
                    raise InputError("with these settings, every question seems to have the same answer.")
                continue
            failures = 0
            premise = " ".join([CAUSES.write(*edge) for edge in graph.edges])
            for question in rng.shuffled(questions)[:remaining]:
                text = question.template.write(*question.names, members=rng.shuffled(question.members))
                meta = {"nodes": len(graph.nodes), "kind": kind}
                yield Example(premise, text, self.compute_label(graph, question), meta)
                remaining -= 1

    def _is_allowed(self, graph: Graph, question: Sentence, is_in_split: QueryPredicate | None) -> bool:
        _, (source, target), members = question
        if not graph.latent.isdisjoint((source, target, *members)):
            return False  # a premise cannot state that a node is latent
        if not self.adjacent and (source in graph.children[target] or target in graph.children[source]):
            return False
        return not is_in_split or is_in_split((question.names, members))

    def _create_question_filter(self, graph: Graph, split: Split) -> QueryPredicate:
        observed = sorted(set(graph.nodes) - graph.latent)
        queries = (
            (pair, members)
            for size in range(len(observed) - 1)
            for pair in (combinations if self.is_symmetric else permutations)(observed, 2)
            for members in combinations([node for node in observed if node not in pair] if size else [], size)
        )
        # The label does not depend on the template, so CAUSES is a placeholder.
        return self.create_split_filter(
            split, queries, lambda query: self.compute_label(graph, Sentence(CAUSES, *query))
        )

    def _sample_graph(self, names: list[str], rng: SeededRandom) -> Graph:
        # A fraction of 0 draws no random number, so that stored runs get the same examples.
        if self.disconnected and len(names) >= 4 and rng.bernoulli(self.disconnected):
            size = rng.randint(2, len(names) - 2)
            first, second = (
                self._sample_component(names[:size], rng),
                self._sample_component(names[size:], rng),
            )
            return Graph(rng.shuffled([*first.edges, *second.edges]))
        return self._sample_component(names, rng)

    def _sample_component(self, names: list[str], rng: SeededRandom) -> Graph:
        if rng.bernoulli(self.trees):
            return sampling.sample_tree(names, rng)
        return sampling.sample_dag(names, round(self.branching * len(names)) - rng.randrange(4), rng)

    def _sample_contrast_pair(self, graph: Graph, is_minimal: bool, rng: SeededRandom) -> list[Sentence]:
        """Return two questions with opposite labels, or none. A minimal pair differs in one set member."""
        question = self._sample_question(graph, rng)
        label = self.compute_label(graph, question)
        for _ in range(_MAX_PAIR_ATTEMPTS):
            candidate = (
                self._toggle_member(graph, question, rng) if is_minimal else self._sample_question(graph, rng)
            )
            if self.compute_label(graph, candidate) != label:
                return [question, candidate]
            question = candidate
        return []

    def _sample_question(self, graph: Graph, rng: SeededRandom) -> Sentence:
        if rng.bernoulli(0.5):  # two random nodes of a large graph are rarely connected
            pair = sampling.sample_connected_pair(graph, rng)
        else:
            first, second = rng.sample(graph.nodes, 2)
            pair = first, second
        members = rng.sample([node for node in graph.nodes if node not in pair], rng.randint(*self.set_size))
        return Sentence(self.sample_template(tuple(members), rng), pair, tuple(members))

    def _toggle_member(self, graph: Graph, question: Sentence, rng: SeededRandom) -> Sentence:
        """Add a node to the set or remove one, preferring nodes that are likely to change the label."""
        nearby = self.find_witness(graph, question) or graph.find_descendants(rng.choice(question.names))
        _, names, members = question
        nodes = [*nearby, *members] if len(members) <= self.set_size[1] else members
        if not (candidates := [node for node in nodes if node not in names]):
            return self._sample_question(graph, rng)
        node = rng.choice(candidates)
        members = (
            tuple(member for member in members if member != node) if node in members else (*members, node)
        )
        return Sentence(self.sample_template(members, rng), names, members)


def build_family(summary: str, generator: type[ConditioningSetGenerator]) -> SuiteFamily:
    return SuiteFamily(
        summary, "axioms", [12, 50, 300], lambda nodes: generator(nodes=(nodes, nodes), adjacent=False)
    )
