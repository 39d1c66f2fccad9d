"""A problem as structured data, before a renderer writes it as text."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from propter.graphs.mixed_graph import MixedGraph
from propter.tasks.contrast_pairs import NO_FAILURE
from propter.tasks.grammar import Sentence
from propter.utils.rng import SeededRandom

MAX_DIFFICULTY = 10
MAX_NODES = 14  # the number of variables in a story


class Problem(NamedTuple):
    """Variable names are placeholders, which the renderer replaces."""

    graph: MixedGraph
    question: Sentence
    failure: str  # the condition that makes the answer No, or NO_FAILURE
    depth: int  # the number of edges or inference steps that the proof uses
    distractor_count: int  # the number of variables that the proof does not use
    facts: Sequence[Any] = ()  # the statements other than edges

    @property
    def label(self) -> bool:
        return self.failure == NO_FAILURE


class Level(NamedTuple):
    difficulty: int
    skew: float = 0.0  # see `CurriculumGenerator`


# Yields, indefinitely, a Yes and a No that differ as little as possible.
PairSampler = Callable[[Level, SeededRandom], Iterator[Sequence[Problem]]]
