"""Validation metrics during training."""

import math
from collections.abc import Sequence
from statistics import fmean

from propter.evaluation.metrics import compute_scores
from propter.example import Example, threshold_probability
from propter.models.base import Model, remove_label
from propter.training.distributed import DistributedContext

_MIN_LIKELIHOOD = 1e-7  # keeps the loss finite


def compute_validation_metrics(
    model: Model, examples: Sequence[Example], context: DistributedContext
) -> dict[str, float]:
    """Return the loss, accuracy and macro-F1 on `examples`. Each process predicts one shard."""
    with context.autocast():
        shard_p_yes = model.predict([remove_label(example) for example in context.shard(examples)])
    p_yes = context.all_gather([p or 0.0 for p in shard_p_yes])  # a trainable model never returns None
    labels = [bool(example.label) for example in examples]
    predictions = [threshold_probability(p) for p in p_yes]
    scores = compute_scores(labels, predictions, [example.premise for example in examples])
    likelihoods = [p if label else 1 - p for p, label in zip(p_yes, labels, strict=True)]
    loss = fmean(-math.log(max(likelihood, _MIN_LIKELIHOOD)) for likelihood in likelihoods)
    return {"loss": loss, "accuracy": scores.accuracy, "macro_f1": scores.macro_f1}
