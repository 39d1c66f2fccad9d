"""Generators of contrast pairs: one question, and two graphs that differ by one edit and in its answer."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import ClassVar, NamedTuple

from propter.errors import InputError
from propter.example import Example
from propter.graphs import Graph, sampling
from propter.graphs.mixed_graph import MixedGraph
from propter.graphs.motifs import Motif
from propter.graphs.readers import read_graph
from propter.tasks.base import DistributionShift, SizedGenerator, SuiteFamily
from propter.tasks.grammar import Sentence, quote_name
from propter.tasks.graph_task import MAX_SAMPLING_ATTEMPTS, GraphGenerator, write_statements
from propter.tasks.names import Split
from propter.utils.config import IntRange, Probability
from propter.utils.rng import SeededRandom

NO_FAILURE = "none"

_MAX_ATTEMPTS = 2_000  # per pair
_QUERY_ROLES = ("x", "y", "z")
_EXTRA_MEMBER_PROBABILITY = 0.3
_EXTRA_LATENT_PROBABILITY = 0.15
_EXTRA_CONFOUNDER_PROBABILITY = 0.2


class Diagnosis(NamedTuple):
    failure: str  # the condition that fails, or NO_FAILURE if the answer is Yes
    witness: Sequence[str] = ()  # the nodes of the trail or set that proves the answer, if one does


UNSUITABLE = Diagnosis("unsuitable")  # of a problem that is trivial or has no answer


class Problem(NamedTuple):
    """An example before it is written as text."""

    graph: MixedGraph
    question: Sentence
    failure: str
    witness: Sequence[str]

    def to_example(self, rng: SeededRandom) -> Example:
        template, names, members = self.question
        premise = " ".join(rng.shuffled(write_statements(self.graph)))
        meta = {"nodes": len(self.graph.list_nodes()), "failure": self.failure}
        return Example(premise, template.write(*names, members=members), self.failure == NO_FAILURE, meta)


@dataclass(frozen=True)
class ContrastGenerator(SizedGenerator):
    """Each question occurs with both labels. Each of `failures` is equally likely among the negatives."""

    failures: ClassVar[Collection[str]]

    nodes: IntRange = (6, 10)

    @abstractmethod
    def sample_pair(self, names: list[str], failure: str, rng: SeededRandom) -> list[Problem]:
        """Return a positive and a negative with `failure`, or an empty list if this attempt finds none."""

    def list_failures(self) -> Collection[str]:
        """Return the `failures` that are possible with `nodes`."""
        return self.failures

    def list_query_nodes(self, question: Sentence) -> Sequence[str]:
        return question.names + question.members

    def describe(self) -> str:
        return f"{self.count:,} questions about pairs of graphs of {self.nodes[0]} to {self.nodes[1]} nodes"

    @property
    def shifts(self) -> set[DistributionShift]:
        return super().shifts | {"branching"}

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        pairs = self.iter_pairs(lambda: rng.shuffled(self.sample_names(split, rng)), rng)
        return (problem.to_example(rng) for problem in islice(chain.from_iterable(pairs), self.count))

    def iter_pairs(self, sample_names: Callable[[], list[str]], rng: SeededRandom) -> Iterator[list[Problem]]:
        """Yield, indefinitely, a positive and a negative in random order."""
        failures = self.list_failures()
        while True:
            for failure in rng.shuffled(failures):
                pairs = (self.sample_pair(sample_names(), failure, rng) for _ in range(_MAX_ATTEMPTS))
                if not (pair := next(filter(None, pairs), None)):
                    raise InputError(f"with these settings, no question has the failure {failure!r}.")
                yield pair if rng.bernoulli(0.5) else pair[::-1]


@dataclass(frozen=True)
class MotifGenerator(ContrastGenerator, GraphGenerator):
    """Grows a motif to two graphs and adds random distractors. The solver then checks both answers."""

    # The first graph of a motif is a positive, and the second has the failure. The query's roles are x, y, z.
    failures: ClassVar[Mapping[str, Sequence[Motif]]]
    has_set: ClassVar[bool] = True  # whether any node may be added to the question's set

    depth: Probability = 0.6  # the fraction of the spare nodes that lengthen the motif
    extra_links: IntRange = (0, 2)  # random edges and confounders that do not change the answers

    @abstractmethod
    def build_question(
        self, graph: MixedGraph, roles: Mapping[str, str], members: tuple[str, ...]
    ) -> Sentence:
        """Return the question about the positive `graph`, in which `roles` maps each role to its node."""

    @abstractmethod
    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        """Return a diagnosis with one of `failures` or NO_FAILURE, or else UNSUITABLE."""

    def list_failures(self) -> Collection[str]:
        return [failure for failure in self.failures if self._list_motifs(failure, self.nodes[1])]

    def sample_pair(self, names: list[str], failure: str, rng: SeededRandom) -> list[Problem]:
        if not (motifs := self._list_motifs(failure, len(names))):
            return []
        motif = rng.choice(motifs)
        spare_count = len(names) - len(motif.roles) if motif.growing else 0
        graphs = motif.expand(names, int(self.depth * spare_count + rng.bernoulli(0.5) / 2), rng)
        roles = dict(zip(motif.roles, names, strict=False))
        members = [roles[role] for role in motif.members]
        reserved = [*map(roles.get, _QUERY_ROLES), *members, *graphs[0].latent, *graphs[1].latent]
        if self.has_set and rng.bernoulli(_EXTRA_MEMBER_PROBABILITY):
            members += [node for node in rng.sample(names, rng.randint(1, 2)) if node not in reserved]
        question = self.build_question(graphs[0], roles, tuple(rng.shuffled(members)))
        if rng.bernoulli(_EXTRA_LATENT_PROBABILITY) and (node := rng.choice(names)) not in reserved + members:
            for graph in graphs:
                graph.latent.append(node)
        self._add_extra_links(graphs, names, rng)
        pair = []
        for graph, expected in [(graphs[1], failure), (graphs[0], NO_FAILURE)]:
            if (diagnosis := self.diagnose_query(graph.to_dag(), question)).failure != expected:
                return []
            pair.append(Problem(graph, question, *diagnosis))
        return pair[::-1]

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        if not self.fixed_graph:
            return super().iter_examples(split, rng)
        return (item.to_example(rng) for item in islice(self._iter_file_problems(split, rng), self.count))

    def sample_question(self, graph: MixedGraph, dag: Graph, rng: SeededRandom) -> Sentence | None:
        """Return a question about a graph file, or None. `dag` is `graph.to_dag()`."""
        cause, effect = sampling.sample_connected_pair(dag, rng)
        path = dag.find_directed_path(cause, effect) or []
        neighbors = [*path, *dag.children[cause], *chain(*map(dag.parents.__getitem__, path))]
        nodes = rng.sample([*neighbors, rng.choice(dag.nodes)], rng.randint(1, 4))
        nodes = [node for node in dict.fromkeys(nodes) if node in graph.latent or node not in dag.latent]
        if cause in dag.latent or effect in dag.latent or not nodes:
            return None
        roles, members = {"x": cause, "y": effect, "z": nodes[0]}, tuple(nodes[1:] if self.has_set else ())
        question = self.build_question(graph, roles, members)
        names = question.names + question.members
        return question if len(set(names)) == len(names) else None

    def _iter_file_problems(self, split: Split, rng: SeededRandom) -> Iterator[Problem]:
        """The graph is never edited, so a pair is two questions. Only the failures that it allows occur."""
        source = read_graph(Path(str(self.graph)))  # `fixed_graph` has renamed the confounders
        graph = MixedGraph.from_dag(source).rename({node: quote_name(node) for node in source.nodes})
        dag, pool_rng = graph.to_dag(), SeededRandom("questions")  # all splits partition the same pool
        samples = (self.sample_question(graph, dag, pool_rng) for _ in range(MAX_SAMPLING_ATTEMPTS))
        questions = {(item.names, tuple(sorted(item.members))): item for item in samples if item}
        diagnoses = {query: self.diagnose_query(dag, question) for query, question in questions.items()}
        queries = [query for query in questions if diagnoses[query] != UNSUITABLE]
        is_in_split = self.create_split_filter(
            split, queries, lambda query: diagnoses[query].failure == NO_FAILURE
        )
        groups: dict[str, list[Problem]] = {}
        for query in filter(is_in_split, queries):
            problem = Problem(graph, questions[query], *diagnoses[query])
            groups.setdefault(problem.failure, []).append(problem)
        if not (positives := groups.pop(NO_FAILURE, None)) or not groups:
            raise self.create_split_error(split)
        while True:
            for negatives in rng.shuffled(groups.values()):
                yield from rng.shuffled([rng.choice(positives), rng.choice(negatives)])

    def _list_motifs(self, failure: str, node_count: int) -> list[Motif]:
        """A motif that cannot grow would make a large problem shallow, so it gets one spare node at most."""
        return [
            motif
            for motif in self.failures[failure]
            if (spare_count := node_count - len(motif.roles)) >= 0 and (motif.growing or spare_count <= 1)
        ]

    def _add_extra_links(self, graphs: list[MixedGraph], names: list[str], rng: SeededRandom) -> None:
        for _ in range(min(rng.randint(*self.extra_links), len(names) ** 2)):
            link = rng.choice(names), rng.choice(names)
            is_directed = not rng.bernoulli(_EXTRA_CONFOUNDER_PROBABILITY)
            edited = [graph.replace_links([], [link], is_directed) for graph in graphs]
            if edited[0] and edited[1]:
                graphs[:] = edited[0], edited[1]


def build_family(
    summary: str, generator: type[ContrastGenerator], sizes: Sequence[int] = (12, 50, 300)
) -> SuiteFamily:
    return SuiteFamily(summary, "criteria", sizes, lambda nodes: generator(nodes=(nodes, nodes)))
