"""Builds a plan from a procedure, the options of `propter.plan` and a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from propter import models
from propter.errors import InputError, error_context
from propter.extraction.dependencies import (
    DEFAULT_INDEPENDENCE_THRESHOLD,
    build_constraints,
    resolve_dependencies,
)
from propter.extraction.dependency_graph import Pair, Plan
from propter.extraction.prediction import load_model, predict_dependencies
from propter.extraction.procedure import Procedure
from propter.extraction.readers.loader import log_unused_input
from propter.extraction.statements import find_stated_dependencies
from propter.extraction.timing import resolve_durations
from propter.utils.config import Probability, validate_value
from propter.utils.storage import PathLike


def build_plan(
    procedure: Procedure,
    *,
    model: PathLike | models.Model | None,
    dependent: Sequence[Pair],
    independent: Sequence[Pair],
    safe_below: float | None,
    settings: Mapping[str, Any],
    stated_only: bool,
    workers: int | None,
    durations: Mapping[int, float | str],
    default_duration: float | str | None,
    on_usage: Callable[[Mapping[str, int]], None],
) -> Plan:
    """All arguments are validated before `model` is loaded, which takes seconds."""
    if safe_below is None:
        safe_below = DEFAULT_INDEPENDENCE_THRESHOLD
    threshold = validate_value(Probability, safe_below, "safe_below")
    if workers is not None and workers < 1:
        raise InputError(f"the number of workers must be at least 1, not {workers}.")
    if stated_only and (model or settings):
        raise InputError("--stated-only uses no model, so it cannot be combined with --model or --set.")
    with error_context(procedure.location):
        stated, mentions = find_stated_dependencies(procedure)
        constraints = build_constraints(len(procedure.steps), [*stated, *dependent], independent)
    log_unused_input("Not read as a dependency, which is written as (after step N)", mentions)
    minutes, assumed = resolve_durations(procedure, durations, default_duration)
    stated_plan = Plan(
        procedure.title,
        procedure.texts,
        constraints,
        minutes,
        assumed,
        workers=workers and int(workers),
        predicted=False,
        lags=_compute_lags(procedure, minutes, stated, dependent),
    )
    if stated_only:
        return stated_plan

    model = load_model(model, settings, len(procedure.steps))
    prediction = predict_dependencies(model, procedure)
    if usage := model.get_usage_metadata().get("usage"):
        on_usage(usage)
    matrix = resolve_dependencies(prediction, constraints, independent, threshold)
    plan = replace(stated_plan, dependency_matrix=matrix, predicted=True)
    if procedure.declared_links:
        plan = replace(stated_plan, suggestions=[edge for edge in plan.likely.edges if not edge.is_stated])
    if prediction.reasons is None:
        return plan
    pairs = [(edge.earlier, edge.later) for edge in [*plan.display_edges, *plan.suggestions]]
    reasons = {pair: reason for pair in pairs if (reason := prediction.reasons.get(pair))}
    return replace(plan, has_probabilities=False, reasons=reasons)


def _compute_lags(
    procedure: Procedure, minutes: Sequence[float], stated: Sequence[Pair], dependent: Sequence[Pair]
) -> dict[Pair, float]:
    """Include the lags of 0, since a path with a negative lag does not imply them."""
    lags = {(int(earlier), int(later)): 0.0 for earlier, later in dependent}
    for (earlier, later), link in procedure.declared_links:
        lag = link.compute_lag(minutes[earlier], minutes[later])
        lags[earlier, later] = max(lag, lags.get((earlier, later), lag))
    return dict.fromkeys(stated, 0.0) | lags
