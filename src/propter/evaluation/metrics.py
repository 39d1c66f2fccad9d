"""Classification metrics, with confidence intervals from a bootstrap over premises."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CONFIDENCE = 0.95
_RESAMPLE_COUNT = 4_000

_FloatArray = NDArray[np.float64]
Answers = Sequence[bool | None]  # None is no answer, which is wrong for either label

_OUTCOME_COUNT = 6  # (No, Yes, no answer) x (label No, label Yes)


@dataclass(frozen=True)
class Scores:
    """Yes is the positive class. `intervals` has each metric's 95% interval, by name."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    macro_f1: float
    balanced_accuracy: float  # the mean recall of the classes that occur in the labels
    intervals: dict[str, tuple[float, float]]


class ConfusionAccumulator:
    """Accumulates a confusion matrix per premise over chunks. It stores only the hashes of the premises."""

    def __init__(self) -> None:
        self._hashes: list[NDArray[np.int64]] = []
        self._counts: list[NDArray[np.int32]] = []

    def add(self, labels: Sequence[bool], answers: Answers, premises: Sequence[str]) -> None:
        self._hashes.append(np.array([hash(premise) for premise in dict.fromkeys(premises)]))
        self._counts.append(_count_outcomes(labels, answers, premises).astype(np.int32))

    def compute(self) -> tuple[Scores, int]:
        """Return the scores and the number of distinct premises."""
        unique_hashes = np.unique(np.concatenate(self._hashes))
        counts = np.zeros((len(unique_hashes), _OUTCOME_COUNT), np.int32)
        for hashes, chunk_counts in zip(self._hashes, self._counts, strict=True):
            counts[unique_hashes.searchsorted(hashes)] += chunk_counts
        return _score_counts(counts), len(unique_hashes)


def compute_scores(labels: Sequence[bool], answers: Answers, premises: Sequence[Hashable]) -> Scores:
    return _score_counts(_count_outcomes(labels, answers, premises))


def _score_counts(counts: NDArray[Any]) -> Scores:
    values = {name: float(value) for name, value in _compute_metrics(counts.sum(0)).items()}
    intervals = {}
    for name, samples in _compute_metrics(_bootstrap_confusion(counts)).items():
        low, high = _compute_quantile_interval(samples)
        intervals[name] = (min(low, values[name]), max(high, values[name]))
    return Scores(**values, intervals=intervals)


def bootstrap_paired_interval(
    labels: Sequence[bool],
    baseline: Sequence[Answers],
    candidate: Sequence[Answers],
    premises: Sequence[Hashable],
    metric: str = "macro_f1",
) -> tuple[float, float]:
    """Return the interval of the mean `metric` of the `candidate` runs minus that of the `baseline` runs.

    Both groups share each resample of the premises. Runs are resampled too, to include seed variance.
    """
    rng = np.random.default_rng(0)
    counts = np.stack([_count_outcomes(labels, run, premises) for run in (*baseline, *candidate)], axis=1)
    unique_counts, frequencies = np.unique(counts, axis=0, return_counts=True)
    weights = rng.standard_gamma(frequencies, (_RESAMPLE_COUNT, len(frequencies)))
    scores = [_compute_metrics(weights @ run)[metric] for run in unique_counts.swapaxes(0, 1)]
    means = []
    for runs in (scores[: len(baseline)], scores[len(baseline) :]):
        means.append((rng.dirichlet(np.ones(len(runs)), _RESAMPLE_COUNT).T * runs).sum(0))
    return _compute_quantile_interval(means[1] - means[0])


def bootstrap_ratio_interval(parts: Sequence[float], totals: Sequence[float]) -> tuple[float, float]:
    """Return the interval of sum(parts) / sum(totals). Both have one value per premise."""
    weights = np.random.default_rng(0).standard_exponential((_RESAMPLE_COUNT, len(parts) + 2))
    # A prior of half a success and half a failure keeps the interval of a small sample wide.
    return _compute_quantile_interval(weights @ [*parts, 0.5, 0] / (weights @ [*totals, 0.5, 0.5]))


def _count_outcomes(labels: Sequence[bool], answers: Answers, premises: Sequence[Hashable]) -> _FloatArray:
    """Return the outcome counts, with shape (distinct premises, _OUTCOME_COUNT)."""
    ids: dict[Hashable, int] = {}
    premise_ids = np.array([ids.setdefault(premise, len(ids)) for premise in premises])
    answer_ids = np.array([2 if answer is None else answer for answer in answers])
    outcomes = 2 * answer_ids + np.array(labels, dtype=int)
    counts = np.bincount(_OUTCOME_COUNT * premise_ids + outcomes, minlength=_OUTCOME_COUNT * len(ids))
    return counts.reshape(-1, _OUTCOME_COUNT).astype(float)


def _compute_quantile_interval(samples: _FloatArray) -> tuple[float, float]:
    low, high = np.quantile(samples, [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2]).tolist()
    return low, high


def _compute_metrics(confusion: _FloatArray) -> dict[str, _FloatArray]:
    """As in scikit-learn, 0/0 is 0, and macro-F1 omits a class that is in neither labels nor answers."""
    tn, fn, fp, tp, unanswered_negatives, unanswered_positives = confusion.T
    negatives, positives = tn + fp + unanswered_negatives, tp + fn + unanswered_positives
    negative_total, positive_total = negatives + (tn + fn), positives + (tp + fp)  # labeled plus predicted
    negative_f1, f1 = _safe_divide(2 * tn, negative_total), _safe_divide(2 * tp, positive_total)
    recall, specificity = _safe_divide(tp, positives), _safe_divide(tn, negatives)
    return {
        "accuracy": (tp + tn) / (positives + negatives),
        "precision": _safe_divide(tp, tp + fp),
        "recall": recall,
        "f1": f1,
        "macro_f1": (f1 + negative_f1) / (np.sign(positive_total) + np.sign(negative_total)),
        "balanced_accuracy": (recall + specificity) / (np.sign(positives) + np.sign(negatives)),
    }


def _safe_divide(numerator: _FloatArray, denominator: _FloatArray) -> _FloatArray:
    return numerator / np.where(denominator > 0, denominator, 1)


def _bootstrap_confusion(counts: _FloatArray) -> _FloatArray:
    """Sample total confusion matrices by a Bayesian bootstrap over the per-premise `counts`.

    A plain bootstrap of three correct premises would have zero width, so the prior adds one premise,
    divided among the four answered outcomes. With one row per premise, this is the Jeffreys interval.
    """
    # A sum of n gamma(1) weights is one gamma(n) weight, so premises with equal counts share a draw.
    unique_counts, frequencies = np.unique(counts, axis=0, return_counts=True)
    prior = np.eye(4, _OUTCOME_COUNT) * counts.sum() / len(counts)
    shapes = np.concatenate([frequencies, np.full(4, 1 / 4)])
    weights = np.random.default_rng(0).standard_gamma(shapes, (_RESAMPLE_COUNT, len(shapes)))
    return weights @ np.concatenate([unique_counts, prior])
