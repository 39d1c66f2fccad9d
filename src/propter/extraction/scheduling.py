"""The critical path method, and list scheduling for a limited number of workers. Times are in minutes."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from propter.utils.rng import SeededRandom

_MAX_ATTEMPTS = 64
_MAX_ASSIGNMENTS = 4_000  # over all attempts
_DECIMALS = 6  # hides the rounding error of a difference between sums


class Assignment(NamedTuple):
    """Worker `worker` performs step `step` from minute `start` to minute `end`. Indices start at 0."""

    step: int
    worker: int
    start: float
    end: float


class ActivityNetwork:
    """Steps with durations. `lags` maps each edge (i, j) to the least time from i's end to j's start."""

    def __init__(self, minutes: Sequence[float], lags: Mapping[tuple[int, int], float]) -> None:
        self._minutes = minutes
        self._predecessors: list[dict[int, float]] = [{} for _ in minutes]
        self._successors: list[dict[int, float]] = [{} for _ in minutes]
        for (earlier, later), lag in lags.items():
            self._predecessors[later][earlier] = self._successors[earlier][later] = lag
        self._order = list(TopologicalSorter(dict(enumerate(self._predecessors))).static_order())
        self._earliest_ends = self._compute_path_lengths(self._order, self._predecessors)
        # The least time from each step's start to the end of the plan.
        self._remaining = self._compute_path_lengths(self._order[::-1], self._successors)
        self.total_minutes = max(self._earliest_ends)

    def _compute_path_lengths(self, order: Sequence[int], neighbors: list[dict[int, float]]) -> list[float]:
        """Return the length of the longest path that reaches each step through `neighbors`, with the step."""
        lengths = [0.0] * len(order)
        for step in order:
            lengths[step] = _get_start(neighbors[step], lengths) + self._minutes[step]
        return lengths

    def compute_slack(self) -> list[float]:
        """Return the longest delay of each step that does not increase `total_minutes`."""
        return [
            max(0.0, round(self.total_minutes - (end - minutes + remaining), _DECIMALS))
            for end, minutes, remaining in zip(
                self._earliest_ends, self._minutes, self._remaining, strict=True
            )
        ]

    def find_critical_path(self) -> list[int]:
        """Return a longest path. Steps on other paths of the same length have no slack either."""
        ends = self._earliest_ends
        path = [max(reversed(self._order), key=ends.__getitem__)]
        while True:
            lags = self._predecessors[path[-1]]
            start = _get_start(lags, ends)
            if not (binding := [step for step, lag in lags.items() if ends[step] + lag == start]):
                return path[::-1]
            path.append(min(binding))

    def build_schedule(self, worker_count: int | None) -> list[Assignment]:
        """Return one assignment per step, by step index. With no `worker_count`, no step waits for a worker.

        The optimum is NP-hard. This is the best of several list schedules: the first prefers the steps with
        the longest remaining path, and the others perturb that priority.
        """
        step_count = len(self._minutes)
        worker_count = min(worker_count or step_count, step_count)
        lower_bound = max(self.total_minutes, sum(self._minutes) / worker_count)
        best, rng = self._build_list_schedule(worker_count, self._remaining), SeededRandom("schedule")
        for _ in range(min(_MAX_ATTEMPTS, _MAX_ASSIGNMENTS // step_count)):
            if round(get_makespan(best) - lower_bound, _DECIMALS) <= 0:
                break
            priorities = [remaining * rng.randint(50, 150) for remaining in self._remaining]
            schedule = self._build_list_schedule(worker_count, priorities)
            best = min(best, schedule, key=lambda item: round(get_makespan(item), _DECIMALS))
        return best

    def _build_list_schedule(self, worker_count: int, priorities: Sequence[float]) -> list[Assignment]:
        """Repeatedly assign the step that can start first. `priorities` break ties."""
        assignments: dict[int, Assignment] = {}
        ends, idle_times = [0.0] * len(self._minutes), [0.0] * worker_count
        ready_times = {step: 0.0 for step, lags in enumerate(self._predecessors) if not lags}
        while ready_times:
            now = min(idle_times)
            start, _, step = min(
                (max(time, now), -priorities[step], step) for step, time in ready_times.items()
            )
            # Where possible, a worker continues their own branch.
            previous = sorted(self._predecessors[step], key=ends.__getitem__, reverse=True)
            candidates = [*(assignments[earlier].worker for earlier in previous), *range(worker_count)]
            worker = next(worker for worker in candidates if idle_times[worker] <= start)
            ends[step] = idle_times[worker] = start + self._minutes[step]
            assignments[step] = Assignment(step, worker, start, ends[step])
            del ready_times[step]
            for later in self._successors[step]:
                if self._predecessors[later].keys() <= assignments.keys():
                    ready_times[later] = _get_start(self._predecessors[later], ends)
        return sorted(assignments.values())


def get_makespan(schedule: Sequence[Assignment]) -> float:
    return max(assignment.end for assignment in schedule)


def _get_start(lags: Mapping[int, float], ends: Sequence[float]) -> float:
    return max([0.0, *(ends[step] + lag for step, lag in lags.items())])
