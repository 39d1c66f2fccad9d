"""Labels that transitivity implies for a plan's unlabeled pairs of steps.

A plan's labels are a (steps, steps) matrix of 0, 1 and UNKNOWN, of which only the entries i < j are used.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from propter.graphs.closure import compute_transitive_closure, compute_transitive_reduction

UNKNOWN = -1

_MIN_COVERAGE = 0.5
_MIN_CONSISTENT_FRACTION = 0.95


def has_all_negatives(plans: Sequence[Tensor]) -> bool:
    """Whether the labels, like CaT-Bench's, include every independent pair and a sample of the others.

    If so, treating missing labels as positive gives transitive graphs. Otherwise it contradicts a negative.
    """
    pair_count = sum(len(plan) * (len(plan) - 1) // 2 for plan in plans)
    labeled_count = sum(int((plan != UNKNOWN).triu(1).sum()) for plan in plans)
    testable = [plan for plan in plans if (plan == 0).any() and _find_missing(plan).any()]
    consistent_count = sum(not (_compute_reachability(plan != 0) & (plan == 0)).any() for plan in testable)
    is_consistent = consistent_count >= _MIN_CONSISTENT_FRACTION * len(testable) >= 10
    return is_consistent and labeled_count >= _MIN_COVERAGE * pair_count


def impute_labels(plan: Tensor, *, missing_is_positive: bool) -> Tensor:
    if missing_is_positive:
        return plan.masked_fill(_find_missing(plan), 1)
    positives = _compute_reachability(plan == 1)
    ancestors = (positives | torch.eye(len(plan), dtype=torch.bool)).float().T
    # If a reaches b, c reaches d, and a does not reach d, then b does not reach c.
    negatives = ancestors @ (plan == 0).triu(1).float() @ ancestors > 0
    implied = torch.where(positives == negatives, UNKNOWN, positives.long())
    return torch.where(_find_missing(plan), implied, plan)


def find_direct_edges(plan: Tensor) -> Tensor | None:
    """Return the transitive reduction of the positives, or None if a label is missing."""
    return None if _find_missing(plan).any() else compute_transitive_reduction((plan == 1).triu(1))


def _find_missing(plan: Tensor) -> Tensor:
    return (plan == UNKNOWN).triu(1)


def _compute_reachability(edges: Tensor) -> Tensor:
    return torch.from_numpy(compute_transitive_closure(edges.triu(1).numpy()))  # NumPy has less overhead
