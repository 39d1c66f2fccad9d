"""Transitivity: if X causes Y and Y causes Z, then X causes Z (Vashishtha et al., section 2)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, permutations, repeat, starmap
from typing import Any

from propter.errors import InputError
from propter.example import Example
from propter.graphs import Graph, sampling
from propter.graphs.sampling import Pair
from propter.tasks.base import DistributionShift, Solution, SuiteFamily
from propter.tasks.grammar import Grammar, Sentence, Template, quote_name
from propter.tasks.graph_task import (
    CAUSES,
    DOES_CAUSE,
    LATENT_STATEMENTS,
    MAX_SAMPLING_ATTEMPTS,
    GraphGenerator,
    GraphTask,
    format_reachable,
)
from propter.tasks.names import ALPHABET, Split
from propter.tasks.twin_chain import TWIN_CHAIN_FAMILY
from propter.utils.config import NonNegativeFloat, PositiveInt, Probability
from propter.utils.rng import SeededRandom

GRAMMAR = Grammar([CAUSES], [DOES_CAUSE], LATENT_STATEMENTS)

_MAX_NODES_FOR_PAIRS = 1_000
_SPECIAL_PAIR_ATTEMPTS = 12  # to find a hard or degenerate pair in a split, before using a plain pair

_PairSampler = Callable[[Graph, SeededRandom], Pair]


def solve_query(graph: Graph, question: Sentence) -> Solution:
    """X causes Y exactly when they differ and a directed path leads from X to Y."""
    cause, effect = question.names
    if cause == effect:
        return Solution(False, "No variable causes itself.")
    if path := graph.find_directed_path(cause, effect):
        return Solution(True, " → ".join(path))
    effects = format_reachable(graph.find_descendants(cause))
    return Solution(False, f"No directed path leads from {cause} to {effect}: {cause} causes {effects}.")


@dataclass(frozen=True)
class TransitivityGenerator(GraphGenerator):
    """Questions about random chains or DAGs. docs/data.md describes each setting."""

    flipped: Probability = 0.0
    reversed: bool = False
    shuffled: bool = False
    branching: NonNegativeFloat = 0.0
    all_pairs: bool = False
    pairs: PositiveInt = 1
    hard: Probability = 0.0
    gaps: Probability = 0.5
    degenerate: Probability = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        has_many_pairs = self.all_pairs or self.pairs > 1
        if has_many_pairs and (self.hard or self.degenerate):
            raise InputError("'hard' and 'degenerate' require all_pairs=false and pairs=1.")
        if 0 < self.branching < 1:
            raise InputError("the setting 'branching' must be 0 (chains) or at least 1 edge per node.")
        self.check_edge_limit(self.branching)
        if has_many_pairs and self.nodes[1] > _MAX_NODES_FOR_PAIRS:
            raise InputError(f"'pairs' and 'all_pairs' support up to {_MAX_NODES_FOR_PAIRS:,} nodes.")

    def describe(self) -> str:
        chains = f"chains of {self.nodes[0]} to {self.nodes[1]} nodes"
        return f"{self.count:,} questions about {chains}, {self.flipped:.0%} flipped at random"

    @property
    def shifts(self) -> set[DistributionShift]:
        is_shifted: dict[DistributionShift, bool] = {
            "branching": self.branching > 0,
            "order": self.reversed or self.shuffled,
        }
        return super().shifts | {shift for shift in is_shifted if is_shifted[shift]}

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        if self.fixed_graph:
            return islice(self._iter_file_examples(self.fixed_graph, split, rng), self.count)
        return self._iter_random_examples(split, rng)

    def _iter_random_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        remaining = self.count
        flipped_remaining = min(2 * round(self.count * self.flipped / 2), remaining)  # even, for balance
        while remaining:
            flipped = rng.bernoulli(flipped_remaining / remaining)
            quota = flipped_remaining if flipped else remaining - flipped_remaining
            graph, pairs, kinds = self._sample_questions(self._sample_graph(split, flipped, rng), rng)
            pairs = list(islice(pairs, quota))
            premise = self._format_premise(graph, split, rng)
            questions = self.format_pairs(DOES_CAUSE, pairs, split, rng)
            paths = (
                graph.compute_reachability() if self.all_pairs else starmap(graph.find_directed_path, pairs)
            )
            node_count = len(graph.children)
            metas = ({"nodes": node_count, "kind": kind} for kind in kinds)
            yield from map(Example, repeat(premise), questions, map(bool, paths), metas)
            remaining -= len(pairs)
            if flipped:
                flipped_remaining -= len(pairs)

    def _iter_file_examples(self, graph: Graph, split: Split, rng: SeededRandom) -> Iterator[Example]:
        """Yield examples indefinitely. `graph` is never modified, so there are no hard negatives."""
        is_in_split = self.create_split_filter(
            split,
            ((pair, ()) for pair in permutations(sorted(graph.nodes), 2)),
            lambda query: query[0][1] in graph.find_descendants(query[0][0]),
        )

        def sample_pair(samplers: list[tuple[_PairSampler, str]]) -> tuple[Pair, str]:
            """Sample from the first of `samplers` that gives a pair in `split`."""
            for sampler, kind in samplers:
                for _ in range(MAX_SAMPLING_ATTEMPTS if kind == "plain" else _SPECIAL_PAIR_ATTEMPTS):
                    if is_in_split((pair := sampler(graph, rng), ())):
                        return pair, kind
            raise self.create_split_error(split)

        while True:
            premise = self._format_premise(graph, split, rng)
            questions: Iterable[tuple[Pair, str]]
            if self.all_pairs:
                pairs = permutations(graph.nodes, 2)
                questions = ((pair, "plain") for pair in pairs if is_in_split((pair, ())))
            else:
                hard = [(_sample_distant_pair, "hard")] if rng.bernoulli(self.hard) else []
                degenerate = (
                    [(_sample_degenerate_pair, "degenerate")] if rng.bernoulli(self.degenerate) else []
                )
                positive = sample_pair([*hard, (sampling.sample_connected_pair, "plain")])
                negative = sample_pair([*degenerate, (sampling.sample_unconnected_pair, "plain")])
                questions = rng.shuffled([positive, negative])
            pair = None
            for pair, kind in questions:
                [text] = self.format_pairs(DOES_CAUSE, [pair], split, rng)
                label = bool(graph.find_directed_path(*pair))
                yield Example(premise, text, label, {"nodes": len(graph.nodes), "kind": kind})
            if pair is None:
                raise self.create_split_error(split)

    def _format_premise(self, graph: Graph, split: Split, rng: SeededRandom) -> str:
        edges = rng.shuffled(graph.edges) if self.shuffled else graph.edges
        return " ".join(self.format_pairs(CAUSES, edges, split, rng))

    def format_pairs(
        self, template: Template, pairs: Iterable[Pair], split: Split, rng: SeededRandom
    ) -> Iterable[str]:
        return starmap(template.fill, pairs)

    def _sample_graph(self, split: Split, flipped: bool, rng: SeededRandom) -> Graph:
        names = self.sample_names(split, rng)
        if self.branching:
            return sampling.sample_dag(names, round(self.branching * len(names)), rng)
        if flipped:
            return sampling.sample_flipped_chain(names, rng)
        return sampling.build_chain(names, reverse=self.reversed)

    def _sample_questions(
        self, graph: Graph, rng: SeededRandom
    ) -> tuple[Graph, Iterable[Pair], Iterable[str]]:
        """Return the graph (modified for a hard negative), the pairs to query, and each pair's kind."""
        if self.all_pairs:
            return graph, permutations(graph.children, 2), repeat("plain")

        # Labels are balanced within each premise, so the premise alone does not predict the label.
        if self.pairs > 1:
            return graph, sampling.sample_balanced_pairs(graph, self.pairs, rng), repeat("plain")
        if rng.bernoulli(self.hard) and (sample := sampling.sample_hard_negative(graph, self.gaps, rng)):
            graph, negative = sample[0], (sample[1], "hard")
        elif rng.bernoulli(self.degenerate):
            negative = _sample_degenerate_pair(graph, rng), "degenerate"
        else:
            negative = sampling.sample_unconnected_pair(graph, rng), "plain"
        if rng.bernoulli(self.hard):
            positive = _sample_distant_pair(graph, rng), "hard"
        else:
            positive = sampling.sample_connected_pair(graph, rng), "plain"
        pairs, kinds = zip(*rng.shuffled([positive, negative]), strict=True)
        return graph, pairs, kinds


def _sample_distant_pair(graph: Graph, rng: SeededRandom) -> Pair:
    path = sampling.sample_long_path(graph, rng)
    return path[0], path[-1]


def _sample_degenerate_pair(graph: Graph, rng: SeededRandom) -> Pair:
    """Pair a node with itself, or with a name that is not in `graph`."""
    present = rng.choice(graph.nodes)
    absent = quote_name(max((node.strip('"') for node in graph.nodes), key=len) + rng.choice(ALPHABET))
    return rng.choice([(present, present), (present, absent), (absent, present)])


def _build_family(summary: str, group: str, sizes: Sequence[int], **settings: Any) -> SuiteFamily:
    settings.setdefault("hard", 0.6)
    return SuiteFamily(
        summary, group, sizes, lambda size: TransitivityGenerator(nodes=(size, size), **settings)
    )


_LARGE_SIZES = [50, 100, 300, 1000]

TASK = GraphTask(
    name="transitivity",
    summary="Does X cause Y, directly or through other variables?",
    grammar=GRAMMAR,
    answer=solve_query,
    has_published_families=True,
    training_sets={
        "transitivity": TransitivityGenerator(count=20_000, flipped=0.5, hard=0.5, gaps=0.0),
        "occ": TransitivityGenerator(count=175_000, all_pairs=True),
        "ts1": TransitivityGenerator(count=174_000, flipped=73 / 174, all_pairs=True),
        "ts2": TransitivityGenerator(count=174_000, flipped=42 / 174, all_pairs=True),
    },
    families={
        "sequential": _build_family("chains", "paper", range(7, 16), gaps=1.0),
        "flipped": _build_family("chains with flipped edges", "paper", range(7, 16), flipped=1.0),
        "long-names": _build_family(
            "names of 8 to 10 characters", "paper", range(3, 10), name_length=(8, 10), gaps=1.0
        ),
        "reversed": _build_family("chains told backwards", "paper", range(3, 7), reversed=True, gaps=1.0),
        "shuffled": _build_family(
            "flipped chains, shuffled", "paper", range(3, 10), flipped=1.0, shuffled=True
        ),
        "branching-1.4": _build_family("DAGs, 1.4 edges a node", "paper", [5, 8, 10, 12], branching=1.4),
        "branching-2": _build_family("DAGs, 2 edges a node", "paper", [5, 8, 10, 12], branching=2.0),
        "chain": _build_family("long chains, shuffled", "large", _LARGE_SIZES, hard=0.5, shuffled=True),
        "twin-chain": TWIN_CHAIN_FAMILY,
        "dag": _build_family("large DAGs, 2 edges a node", "large", _LARGE_SIZES, hard=0.5, branching=2.0),
    },
)
