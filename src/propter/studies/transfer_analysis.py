"""Dey and Lal's comparisons, for run groups labeled with a model and a regime such as "CP-plans"."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from propter.evaluation.comparison import Comparison, compare_run_groups
from propter.evaluation.predictions import PredictionSet
from propter.studies.results import RunGroup

TRANSFER_TASKS = ("plans", "preconditions")

_BASELINE_REGIME = "FT"  # plain fine-tuning
_TRANSFER_REGIMES = ("CP", "MTF")


class Contrast(NamedTuple):
    """A regime compared with plain fine-tuning, for one model on one task."""

    model: str
    task: str
    regime: str
    comparison: Comparison

    @property
    def is_transfer(self) -> bool:
        return self.regime in _TRANSFER_REGIMES


def group_by_regime(groups: Sequence[RunGroup], task: str) -> dict[str, dict[str, list[PredictionSet]]]:
    """Return each seed's predictions on `task`, by model and then by regime."""
    by_model: dict[str, dict[str, list[PredictionSet]]] = {}
    for group in groups:
        prediction_sets = [predictions for run in group.runs if (predictions := run.get_predictions(task))]
        if not prediction_sets:
            continue
        *model_labels, last_label = group.labels
        if model_labels:
            model, regime = "-".join(model_labels), last_label.removesuffix(f"-{task}")
        else:  # a run outside a study has no regime
            model, regime = last_label, "Score"
        by_model.setdefault(model, {})[regime] = prediction_sets
    return by_model


def iter_contrasts(groups: Sequence[RunGroup]) -> Iterator[Contrast]:
    for task in TRANSFER_TASKS:
        for model, by_regime in group_by_regime(groups, task).items():
            baseline_runs = [[predictions] for predictions in by_regime.pop(_BASELINE_REGIME, [])]
            if not baseline_runs:
                continue
            for regime, prediction_sets in by_regime.items():
                regime_runs = [[predictions] for predictions in prediction_sets]
                for comparison in compare_run_groups(baseline_runs, regime_runs):
                    yield Contrast(model, task, regime, comparison)
