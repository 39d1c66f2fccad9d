"""The dependency graph of a procedure. `import propter` loads this module, so networkx is imported lazily."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from propter.errors import InputError
from propter.extraction.scheduling import ActivityNetwork, Assignment, get_makespan
from propter.graphs.closure import compute_transitive_reduction

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Pair = tuple[int, int]  # two step indices; in a dependency, the prerequisite is first

CERTAIN = 1.0  # the probability of a stated dependency; a predicted one is always lower
DECISION_THRESHOLD = 0.5


class Edge(NamedTuple):
    """Step `later` depends on step `earlier` with probability `p`."""

    earlier: int
    later: int
    p: float

    @property
    def is_doubtful(self) -> bool:
        """Whether the model predicts No, but with too little confidence to remove the edge."""
        return self.p <= DECISION_THRESHOLD

    @property
    def is_stated(self) -> bool:
        return self.p == CERTAIN

    @property
    def confidence(self) -> str:
        if self.is_stated:
            return "certain"
        return f"{self.p:.2f}, doubtful" if self.is_doubtful else f"{min(self.p, 0.99):.2f}"


@dataclass(frozen=True)
class Plan:
    """The dependencies of a procedure, and its schedule. Indices start at 0, and times are in minutes."""

    title: str
    steps: list[str]
    # Transitively closed. Entry [i, j] is the probability that step j depends on step i, or 0 for no edge.
    dependency_matrix: "NDArray[np.float64]" = field(repr=False, compare=False)
    minutes: list[float]  # the duration of each step
    assumed: list[int]  # the steps whose duration is a default
    workers: int | None = None  # None is unlimited
    predicted: bool = True  # false if the stated dependencies are the whole graph
    has_probabilities: bool = True  # false if the model only lists edges
    suggestions: list[Edge] = field(default_factory=list)  # predicted beyond a stated graph, and not applied
    reasons: Mapping[Pair, str] = field(default_factory=dict)  # a language model's
    # For each stated dependency, the least time from the end of one step to the start of the other.
    lags: Mapping[Pair, float] = field(default_factory=dict, repr=False)

    @cached_property
    def edges(self) -> list[Edge]:
        """The transitive reduction of the dependencies."""
        sources, targets = compute_transitive_reduction(self.dependency_matrix > 0).nonzero()
        probabilities = self.dependency_matrix[sources, targets]
        return list(map(Edge, sources.tolist(), targets.tolist(), probabilities.tolist()))

    @cached_property
    def display_edges(self) -> list[Edge]:
        """`edges`, plus each dependency that has a lag, or that only less certain edges imply."""
        lagged = [Edge(*pair, CERTAIN) for pair, lag in self.lags.items() if lag]
        stated = replace(self, dependency_matrix=1.0 * (self.dependency_matrix == CERTAIN))
        return sorted({*self.edges, *self.likely.edges, *stated.edges, *lagged})

    @cached_property
    def prerequisites(self) -> list[list[Edge]]:
        """The incoming `display_edges` of each step."""
        incoming: list[list[Edge]] = [[] for _ in self.steps]
        for edge in self.display_edges:
            incoming[edge.later].append(edge)
        return incoming

    @property
    def likely(self) -> "Plan":
        """The same plan without its doubtful dependencies."""
        matrix = self.dependency_matrix.copy()
        matrix[matrix <= DECISION_THRESHOLD] = 0
        return replace(self, dependency_matrix=matrix)

    @property
    def doubtful(self) -> list[Pair]:
        return [(edge.earlier, edge.later) for edge in self.edges if edge.is_doubtful]

    @property
    def groups(self) -> list[list[int]]:
        """The topological generations: the steps of a group can run in parallel after all earlier groups."""
        import networkx as nx

        return [sorted(group) for group in nx.topological_generations(self._graph)]

    @property
    def longest_chain(self) -> list[int]:
        import networkx as nx

        return nx.dag_longest_path(self._graph)

    @cached_property
    def _graph(self) -> Any:
        import networkx as nx

        graph = nx.empty_graph(len(self.steps), nx.DiGraph)
        graph.add_edges_from((edge.earlier, edge.later) for edge in self.edges)
        return graph

    @cached_property
    def _network(self) -> ActivityNetwork:
        lags = {(edge.earlier, edge.later): 0.0 for edge in self.edges}
        return ActivityNetwork(self.minutes, {**lags, **self.lags})

    @property
    def total_minutes(self) -> float:
        """The shortest total time with unlimited workers."""
        return self._network.total_minutes

    @cached_property
    def critical_path(self) -> list[int]:
        """A sequence of dependent steps that takes `total_minutes`."""
        return self._network.find_critical_path()

    @cached_property
    def slack(self) -> list[float]:
        """The longest delay of each step that does not increase `total_minutes`."""
        return self._network.compute_slack()

    @cached_property
    def schedule(self) -> list[Assignment]:
        """Each step's worker, start and end, with at most `workers` workers."""
        return self._network.build_schedule(self.workers)

    @property
    def makespan(self) -> float:
        """The end of `schedule`."""
        return get_makespan(self.schedule)

    def broken_by(self, order: Sequence[int]) -> list[Edge]:
        """Return the dependencies that `order` violates, most probable first."""
        validate_order(order, len(self.steps))
        positions = {step: position for position, step in enumerate(order)}
        violations = [edge for edge in self.display_edges if positions[edge.earlier] > positions[edge.later]]
        return sorted(violations, key=lambda edge: (-edge.p, edge))

    def to_dict(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "edges": [list(edge) for edge in self.edges],
            "doubtful": [list(pair) for pair in self.doubtful],
            "groups": self.groups,
            "longest_chain": self.longest_chain,
            "predicted": self.predicted,
            "suggestions": [list(edge) for edge in self.suggestions],
            "reasons": [[*pair, reason] for pair, reason in self.reasons.items()],
            "lags": [[*pair, lag] for pair, lag in self.lags.items() if lag],
            "minutes": self.minutes,
            "assumed": self.assumed,
            "total_minutes": self.total_minutes,
            "critical_path": self.critical_path,
            "slack": self.slack,
            "workers": self.workers,
            "schedule": [assignment._asdict() for assignment in self.schedule],
            "makespan": self.makespan,
        }


def validate_order(order: Sequence[int], step_count: int) -> None:
    """Raise InputError unless `order` is a permutation of the step indices."""
    validate_step_indices(order, step_count)
    counts = Counter(order)
    for step in range(step_count):
        if counts[step] != 1:
            problem = "repeats" if counts[step] else "lacks"
            raise InputError(f"the order must contain each step once, but {problem} step {step + 1}.")


def validate_step_indices(indices: Sequence[int], step_count: int) -> None:
    for index in indices:
        if not isinstance(index, Integral):
            raise InputError(f"a step index must be an integer, not {index!r}.")
        if not 0 <= index < step_count:
            raise InputError(f"there is no step {index + 1} in a plan of {step_count} steps.")
