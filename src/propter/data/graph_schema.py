"""The layout in which a row is a procedure's whole dependency graph."""

import math
from typing import Any

from propter.data.benchmarks.base import Row, parse_list_cell, pop_required, pop_steps
from propter.errors import InputError, quote_truncated
from propter.example import Example
from propter.tasks.plan_graph import PlanGraph, StepPair

GRAPH_COLUMNS = {"steps", "edges"}


def parse_graph_row(row: Row) -> list[Example]:
    """Return an example for each pair of steps. Other columns, such as `title`, become `meta`."""
    if not all(steps := pop_steps(row)):
        raise InputError(f"'steps' has an empty string at index {steps.index('')}.")
    graph = PlanGraph(steps, _parse_edges(pop_required(row, "edges")))
    if (minutes := row.pop("minutes", None)) not in (None, ""):
        minutes = _parse_minutes(minutes, len(steps))
        row["minutes"] = [minutes[step] for step in graph.find_order()]
    return list(graph.iter_examples(row))


def _parse_list(cell: Any, column: str) -> list[Any]:
    if not isinstance(items := parse_list_cell(cell) if isinstance(cell, str) else cell, list):
        raise InputError(f"{column!r} must be a list, not {quote_truncated(str(cell))}.")
    return items


def _parse_edges(cell: Any) -> list[StepPair]:
    for edge in (edges := _parse_list(cell, "edges")):
        if not isinstance(edge, list) or list(map(type, edge)) != [int, int]:
            raise InputError(f"an edge must be two 0-based step indices, not {quote_truncated(str(edge))}.")
    return [(source, target) for source, target in edges]


def _parse_minutes(cell: Any, step_count: int) -> list[float]:
    minutes = _parse_list(cell, "minutes")
    is_valid = all(type(value) in (int, float) and 0 <= value < math.inf for value in minutes)
    if len(minutes) != step_count or not is_valid:
        raise InputError(
            f"'minutes' must be {step_count} non-negative numbers, not {quote_truncated(str(minutes))}."
        )
    return minutes
