"""Combines predicted dependencies with stated constraints into a transitive DAG."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from propter.errors import InputError
from propter.extraction.dependency_graph import CERTAIN, Pair, validate_step_indices
from propter.extraction.prediction import Matrix, Prediction
from propter.graphs.closure import compute_transitive_closure

# A pair stays ordered unless its P(yes) is below this. Chosen on CaT-Bench's validation split.
DEFAULT_INDEPENDENCE_THRESHOLD = 0.07

_MAX_PREDICTED_PROBABILITY = 0.999
_CAPACITY_SCALE = 1_000  # networkx's minimum cut is exact only for integer capacities


def build_constraints(step_count: int, dependent: Sequence[Pair], independent: Sequence[Pair]) -> Matrix:
    """Return the transitive closure of `dependent`, which must be acyclic and disjoint from `independent`."""
    for pair in (*dependent, *independent):
        validate_step_indices(pair, step_count)
        if pair[0] == pair[1]:
            raise InputError(f"a pair names step {pair[0] + 1} twice.")
    constraints = np.zeros((step_count, step_count))
    for earlier, later in dependent:
        constraints[earlier, later] = CERTAIN
    constraints = compute_transitive_closure(constraints)
    if cycle := np.flatnonzero(constraints.diagonal()).tolist():
        numbers = ", ".join(str(step + 1) for step in cycle)
        raise InputError(f"the stated dependencies have a cycle: steps {numbers} wait for each other.")
    for first, second in independent:
        if constraints[first, second] or constraints[second, first]:
            raise InputError(
                f"steps {first + 1} and {second + 1} are stated to be both dependent and independent."
            )
    return constraints


def resolve_dependencies(
    prediction: Prediction, constraints: Matrix, independent: Sequence[Pair], threshold: float
) -> Matrix:
    """Return an acyclic, transitive matrix. A conflict with a constraint removes the least probable edges."""
    p_yes, positions = prediction.p_yes, np.argsort(prediction.order)
    is_forward = positions[:, None] < positions
    predicted = np.where(p_yes >= threshold, p_yes.clip(1 / _CAPACITY_SCALE, _MAX_PREDICTED_PROBABILITY), 0)
    weights = np.maximum(predicted * is_forward, constraints)
    # Predicted edges point forward, so a forward path would form a cycle with a backward constraint.
    cycle_paths = [(earlier, later) for later, earlier in np.argwhere(constraints * ~is_forward).tolist()]
    for source, target in [*cycle_paths, *independent, *(pair[::-1] for pair in independent)]:
        _remove_minimum_cut(weights, source, target)
    return compute_transitive_closure(weights)


def _remove_minimum_cut(weights: Matrix, source: int, target: int) -> None:
    """Zero, in place, the predicted edges of least total weight that disconnect `source` from `target`."""
    graph = nx.from_numpy_array(weights, create_using=nx.DiGraph)
    if not nx.has_path(graph, source, target):
        return
    for *_, attributes in graph.edges(data=True):
        if attributes["weight"] < CERTAIN:  # a missing capacity is infinite
            attributes["capacity"] = round(attributes["weight"] * _CAPACITY_SCALE)
    _, (source_side, target_side) = nx.minimum_cut(graph, source, target)
    weights[np.ix_(list(source_side), list(target_side))] = 0
