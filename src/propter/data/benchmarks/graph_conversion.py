"""Filters, sorts and splits the dependency graphs of a published data set."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from propter.data.benchmarks.base import Parts, Row
from propter.errors import InputError
from propter.tasks.plan_graph import PlanGraph
from propter.utils.progress import format_count, log_info

_MIN_STEP_COUNT = 3


class RawGraph(NamedTuple):
    title: str
    steps: Mapping[Any, str]  # by the publisher's node ID
    edges: Iterable[Sequence[Any]]  # an ID outside `steps`, such as START or END, is not a step
    minutes: Sequence[float] = ()


def format_step(text: str) -> str:
    text = text.strip().rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."


def normalize_title(title: str) -> str:
    return title.lower().replace("how to ", "").strip(" .")


def convert_graphs(
    graphs: Iterable[RawGraph], splits: Sequence[str] = ("train",), excluded_titles: Collection[str] = ()
) -> Parts:
    """Return rows in the graph layout. A title's CRC-32, modulo the length of `splits`, selects its split."""
    parts: dict[str, list[Row]] = defaultdict(list)
    left_out_counts = Counter[str]()
    for graph in graphs:
        steps = list(map(format_step, graph.steps.values()))
        if normalize_title(graph.title) in excluded_titles:
            left_out_counts["a title from another data set or split"] += 1
        elif len(steps) < _MIN_STEP_COUNT:
            left_out_counts[f"fewer than {_MIN_STEP_COUNT} steps"] += 1
        elif len(set(steps)) < len(steps):
            left_out_counts["a repeated step"] += 1
        elif row := _build_row(graph, steps):
            checksum = zlib.crc32(graph.title.lower().replace("how to ", "").encode())
            parts[splits[checksum % len(splits)]].append(row)
        else:
            left_out_counts["a cycle"] += 1
    for reason, graph_count in left_out_counts.items():
        log_info(f"Left out {format_count(graph_count, 'graph')} with {reason}.")
    return parts.items()


def _build_row(raw: RawGraph, steps: list[str]) -> Row | None:
    """Return None if the graph has a cycle."""
    indices = {node: index for index, node in enumerate(raw.steps)}
    edges = [
        (indices[source], indices[target])
        for source, target in raw.edges
        if {source, target} <= indices.keys()
    ]
    try:
        graph = PlanGraph(steps, edges)
    except InputError:
        return None
    graph = graph.reorder_steps(order := graph.find_order())
    row = {"title": raw.title, "steps": graph.steps, "edges": graph.edges}
    return row | {"minutes": [raw.minutes[step] for step in order]} if raw.minutes else row
