"""A procedure with all its dependencies, and its conversion to and from labeled pairs of steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import Any, Self

from propter.errors import InputError
from propter.example import Example
from propter.tasks import plans

StepPair = tuple[int, int]  # 0-based; in an edge, the prerequisite is first


@dataclass(frozen=True)
class PlanGraph:
    """A DAG of steps. Construction raises InputError for a cycle or an index out of range."""

    steps: Sequence[str]
    edges: Sequence[StepPair]

    def __post_init__(self) -> None:
        if not 2 <= (step_count := len(self.steps)) <= plans.MAX_STEPS:
            raise InputError(f"a graph must have 2 to {plans.MAX_STEPS} steps, not {step_count:,}.")
        for edge in self.edges:
            if not all(0 <= index < step_count for index in edge):
                raise InputError(f"'edges' has {list(edge)}, but the steps are 0 to {step_count - 1}.")
        try:
            self._build_sorter()
        except CycleError as error:
            raise InputError(f"'edges' has a cycle: {' -> '.join(map(str, error.args[1]))}.") from None

    @classmethod
    def from_examples(cls, examples: Sequence[Example]) -> Self:
        """Invert `iter_examples`. Raise InputError unless every pair of the shared premise has a label."""
        text, spans = plans.parse_plan(examples[0].premise)
        labels = {plans.parse_question(example.hypothesis)[:2]: example.label for example in examples}
        pairs = list(combinations(range(len(spans)), 2))
        for earlier, later in pairs:
            if labels.get((earlier, later)) is None:
                raise InputError(f"the plan has no label for steps {earlier + 1} and {later + 1}.")
        steps = [text[span.start : span.end].partition(" ")[2] for span in spans]
        return cls(steps, [pair for pair in pairs if labels[pair]])

    def _build_sorter(self) -> TopologicalSorter[int]:
        sorter = TopologicalSorter[int](dict.fromkeys(range(len(self.steps)), ()))
        for source, target in self.edges:
            sorter.add(target, source)
        sorter.prepare()
        return sorter

    def find_order(self) -> list[int]:
        """Return the lexicographically smallest topological order, which leaves sorted steps as they are."""
        sorter, ready, order = self._build_sorter(), list[int](), list[int]()
        while sorter.is_active():
            ready = sorted([*ready, *sorter.get_ready()])
            order.append(ready.pop(0))
            sorter.done(order[-1])
        return order

    def reorder_steps(self, order: Sequence[int]) -> "PlanGraph":
        indices = {step: index for index, step in enumerate(order)}
        edges = sorted({(indices[source], indices[target]) for source, target in self.edges})
        return PlanGraph([self.steps[step] for step in order], edges)

    def iter_examples(self, meta: dict[str, Any]) -> Iterator[Example]:
        """Yield every pair of the steps, in topological order. The label is Yes if a path joins them."""
        graph = self.reorder_steps(self.find_order())
        ancestors = [set[int]() for _ in graph.steps]
        for source, target in graph.edges:  # sorted by source, so `ancestors[source]` is complete
            ancestors[target] |= ancestors[source] | {source}
        premise = plans.format_plan(graph.steps)
        for earlier, later in combinations(range(len(graph.steps)), 2):
            yield plans.build_example(premise, earlier, later, earlier in ancestors[later], dict(meta))
