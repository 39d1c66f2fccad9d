"""A model's prediction of the dependencies between steps: pair by pair, or as one graph."""

import os
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from propter import models
from propter.errors import error_context
from propter.extraction import graph_prompt
from propter.extraction.dependency_graph import DECISION_THRESHOLD, Pair
from propter.extraction.procedure import Procedure, remove_code_blocks
from propter.tasks import plans
from propter.utils.progress import format_count, log_info
from propter.utils.storage import PathLike

T = TypeVar("T")
Matrix = NDArray[np.float64]  # (steps, steps): the probability that step j depends on step i


@runtime_checkable
class _JsonModel(Protocol):
    """An OpenAIModel. Importing that class would load the openai package for every other model too."""

    settings: Any

    def request_json(
        self, prompt: str, schemas: Sequence[dict[str, Any]], parse: Callable[[str], T]
    ) -> T: ...


class Prediction(NamedTuple):
    p_yes: Matrix
    order: Sequence[int]  # a topological order of the predicted edges
    reasons: dict[Pair, str] | None = None  # None if `p_yes` holds probabilities, not only 0 and 1


def load_model(
    model: PathLike | models.Model | None, settings: Mapping[str, Any], step_count: int
) -> models.Model:
    if not isinstance(model, models.Model | None) and os.fspath(model).lower().startswith("openai:"):
        settings = {"max_tokens": graph_prompt.estimate_max_tokens(step_count), **settings}
    return models.load(model or models.list_bundled_models()["plans"], settings)


def predict_dependencies(model: models.Model, procedure: Procedure) -> Prediction:
    """A hosted model is asked for the whole graph, unless it has shots, which are questions about pairs."""
    with error_context(procedure.location):
        if isinstance(model, _JsonModel) and not model.settings.shots:
            return _predict_graph(model, procedure)
        return Prediction(_predict_pairs_with_code(model, procedure.texts), range(len(procedure.steps)))


def _predict_graph(model: _JsonModel, procedure: Procedure) -> Prediction:
    step_count = len(procedure.steps)
    reasons = model.request_json(
        graph_prompt.format_prompt(procedure),
        graph_prompt.build_schemas(step_count),
        lambda reply: graph_prompt.parse_reply(reply, step_count),
    )
    graph = nx.empty_graph(step_count, nx.DiGraph)
    graph.add_edges_from(reasons)
    return Prediction(nx.to_numpy_array(graph), list(nx.lexicographical_topological_sort(graph)), reasons)


def _predict_pairs_with_code(model: models.Model, steps: list[str]) -> Matrix:
    """Return the maximum of P(yes) with and without code blocks, which can bias a model either way."""
    p_yes = _predict_pairs(model, steps)
    steps_without_code = list(map(remove_code_blocks, steps))
    if steps_without_code == steps:
        return p_yes
    return np.maximum(p_yes, _predict_pairs(model, steps_without_code))


def _predict_pairs(model: models.Model, steps: Sequence[str]) -> Matrix:
    premise = plans.format_plan(steps)
    examples = [plans.build_example(premise, *pair, None, {}) for pair in combinations(range(len(steps)), 2)]
    predictions = models.run_prediction(model, examples)
    p_yes = np.zeros((len(steps), len(steps)))
    p_yes[np.triu_indices(len(steps), 1)] = np.array(predictions, float)  # None becomes NaN
    if missing_count := int(np.isnan(p_yes).sum()):
        pairs = format_count(missing_count, "pair")
        log_info(f"The model gave no answer for {pairs}. They stay ordered, as doubtful.")
    return np.nan_to_num(p_yes, nan=DECISION_THRESHOLD)
