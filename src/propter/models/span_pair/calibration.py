"""Platt scaling: a model that has memorized its training set is overconfident on new data."""

import torch
import torch.nn.functional as F
from torch import Tensor

_L2_PENALTY = 1.0  # keeps the fit near the identity if the examples are few or separable


def apply_calibration(logits: Tensor, calibration: Tensor) -> Tensor:
    """`calibration` is (log scale, shift). Zeros are the identity, and any values preserve the order."""
    return logits * calibration[0].exp() + calibration[1]


def fit_calibration(logits: Tensor, labels: Tensor) -> Tensor:
    calibration = logits.new_zeros(2, requires_grad=True)
    optimizer = torch.optim.LBFGS([calibration], max_iter=100, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        calibrated_logits = apply_calibration(logits, calibration)
        loss = F.binary_cross_entropy_with_logits(calibrated_logits, labels, reduction="sum")
        loss = loss + _L2_PENALTY * calibration.square().sum()
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    return calibration.detach()
