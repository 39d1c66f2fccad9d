"""Scores on subsets of a benchmark's rows, such as its tasks or rungs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from propter.data.benchmarks import get_benchmark
from propter.data.benchmarks.base import BENCHMARK_KEY
from propter.evaluation.metrics import Answers, ConfusionAccumulator, Scores
from propter.example import FORMAL_KEYS, Example, normalize_label


@dataclass(frozen=True)
class SubsetScores:
    """The scores on the rows whose `meta[column]` is `value`."""

    column: str
    value: str
    rows: int
    scores: Scores

    def to_dict(self) -> dict[str, Any]:
        return {"column": self.column, "value": self.value, "rows": self.rows, **asdict(self.scores)}


class SubsetAccumulator:
    """Accumulates confusion matrices for each value of the `meta` keys that `get_columns` returns."""

    def __init__(self, get_columns: Callable[[Example], Iterable[str]]) -> None:
        self._get_columns = get_columns
        self._confusions = defaultdict[tuple[str, str], ConfusionAccumulator](ConfusionAccumulator)
        self._row_counts = Counter[tuple[str, str]]()

    def add(self, examples: Sequence[Example], answers: Answers) -> None:
        subsets = defaultdict(list)
        for example, answer in zip(examples, answers, strict=True):
            for column in self._get_columns(example):
                value = normalize_label(example.meta[column])  # a spreadsheet may write rung 1 as 1.0
                subsets[column, value].append((bool(example.label), answer, example.premise))
        for key, rows in subsets.items():
            self._confusions[key].add(*zip(*rows, strict=True))
            self._row_counts[key] += len(rows)

    def compute(self) -> list[SubsetScores]:
        """Return the subsets with the columns in order of first use, and each column's values sorted."""
        columns = [column for column, _ in self._confusions]
        return [
            SubsetScores(*key, self._row_counts[key], self._confusions[key].compute()[0])
            for key in sorted(self._confusions, key=lambda key: (columns.index(key[0]), key[1]))
        ]


def get_breakdown_columns(example: Example) -> list[str]:
    if layout := get_benchmark(example):
        return [column for column in layout.breakdown_columns if column in example.meta]
    return ["task"] if example.meta.keys() >= {"task", *FORMAL_KEYS} else []


def get_total_columns(example: Example) -> list[str]:
    return [BENCHMARK_KEY] if get_benchmark(example) else []
