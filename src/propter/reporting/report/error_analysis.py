"""A sample of each model's wrong predictions, with their graphs and the solver's proofs."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import networkx as nx

from propter.errors import InputError
from propter.evaluation.predictions import PredictionSet
from propter.example import Example
from propter.reporting.dag_layout import DagLayout
from propter.studies.results import RunGroup, RunResult
from propter.tasks import assign_tasks, detect_task, normalize_names
from propter.tasks.base import FormalTask, Solution
from propter.tasks.graph_task import GraphTask

_MAX_ERRORS_PER_REPORT = 120
_MIN_ERRORS_PER_RUN = 2  # takes precedence over the maximum
_MAX_DIAGRAM_NODES = 60
_MAX_LABEL_LENGTH = 14


class GraphDiagram(NamedTuple):
    layout: DagLayout[str]
    labels: dict[str, str]
    roles: dict[str, str]  # of the nodes in the question


class ErrorCase(NamedTuple):
    example: Example
    solution: Solution | None = None
    diagram: GraphDiagram | None = None


class ErrorSample(NamedTuple):
    run_name: str
    error_count: int
    cases: list[ErrorCase]


def sample_errors(groups: Sequence[RunGroup]) -> list[ErrorSample]:
    """Return a sample from the first run of each group."""
    runs = [group.runs[0] for group in groups if group.runs[0].prediction_sets]
    return [_sample_run(run, max(_MIN_ERRORS_PER_RUN, _MAX_ERRORS_PER_REPORT // len(runs))) for run in runs]


def _sample_run(run: RunResult, max_count: int) -> ErrorSample:
    """Take errors from the test sets in round-robin order."""
    errors = list(map(_list_errors, run.prediction_sets))
    examples = list(islice(filter(None, chain(*zip_longest(*errors))), max_count))
    cases = list(map(_build_error_case, assign_tasks(examples, run.axioms)))
    return ErrorSample(run.name, sum(map(len, errors)), cases)


def _list_errors(test_set: PredictionSet) -> list[Example]:
    """Return the examples with a wrong prediction, most confident first."""
    pairs = zip(test_set.examples, test_set.answers, strict=True)
    errors = [example for example, prediction in pairs if prediction != example.label]
    return sorted(errors, key=lambda example: 0 if (p := example.meta["p_yes"]) is None else -abs(p - 0.5))


def _build_error_case(example: Example) -> ErrorCase:
    task = detect_task(formal := example.to_formal())
    if isinstance(task, FormalTask):
        with suppress(InputError):  # a language model can be evaluated on text that no solver parses
            normalized = normalize_names(formal)
            if all(issue.is_answerable for issue in task.validate_example(normalized)):
                diagram = _build_diagram(task, normalized) if isinstance(task, GraphTask) else None
                return ErrorCase(example, task.solve(normalized), diagram)
    return ErrorCase(example)


def _build_diagram(task: GraphTask, example: Example) -> GraphDiagram | None:
    graph, question = task.read(example)
    if graph.cycle or len(graph.nodes) > _MAX_DIAGRAM_NODES:
        return None
    labels = {
        node: node if len(node) <= _MAX_LABEL_LENGTH else node[: _MAX_LABEL_LENGTH - 1] + "…"
        for node in graph.nodes
    }
    node_size = 18 + 10 * max(map(len, labels.values())), 24
    layout = DagLayout(list(nx.topological_generations(nx.DiGraph(graph.edges))), graph.edges, node_size)
    roles = dict.fromkeys(question.members, "conditioned") | dict.fromkeys(question.names, "query")
    return GraphDiagram(layout, labels, roles)
