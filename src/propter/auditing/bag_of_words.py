"""Cross-validated logistic regression on the presence of words."""

import re
from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

_BATCH_SIZE = 64
_EPOCH_COUNT = 3
_MIN_STEP_COUNT = 100  # a small file needs more epochs
_LEARNING_RATE = 0.2
_WORD = re.compile(r"\w+|[^\w\s]+")  # case-sensitive, since capitalization can reveal a label

_Indices = NDArray[np.intp]


def count_correct(documents: Sequence[Sequence[str]], labels: Sequence[bool], folds: Sequence[int]) -> int:
    """Return how many rows are predicted correctly by a classifier that is fitted on the other folds.

    A document is a row's fields, such as its premise and question. A word is a separate feature in each.
    """
    word_ids: dict[tuple[int, str], int] = {}

    def encode(fields: Sequence[str]) -> _Indices:
        words = dict.fromkeys(
            (index, word) for index, text in enumerate(fields) for word in _WORD.findall(text)
        )
        return np.array(
            [0, *(word_ids.setdefault(word, len(word_ids) + 1) for word in words)]
        )  # 0 is the bias

    features = list(map(encode, documents))
    targets, row_folds = np.array(labels), np.array(folds)
    correct_count = 0
    for fold in set(folds):
        weights = _fit_weights(features, targets, np.flatnonzero(row_folds != fold), len(word_ids) + 1)
        test_rows = np.flatnonzero(row_folds == fold).tolist()
        correct_count += sum(bool(weights[features[row]].sum() > 0) == labels[row] for row in test_rows)
    return correct_count


def _fit_weights(
    features: list[_Indices], targets: NDArray[np.bool_], rows: _Indices, feature_count: int
) -> NDArray[np.float64]:
    """Minimize the logistic loss on `rows` with AdaGrad. The step limit is the only regularizer."""
    rows = np.random.default_rng(0).permutation(rows)
    batches = []
    for start in range(0, len(rows), _BATCH_SIZE):
        batch = rows[start : start + _BATCH_SIZE]
        # A sparse matrix in coordinate form, whose columns are the batch's distinct features.
        row_indices = np.repeat(np.arange(len(batch)), [len(features[row]) for row in batch])
        ids, column_indices = np.unique(np.concatenate([features[row] for row in batch]), return_inverse=True)
        batches.append((row_indices, column_indices, ids, targets[batch]))
    # Starting at 1 damps the updates of rare words, which would otherwise memorize their rows.
    weights, squared_gradients = np.zeros(feature_count), np.ones(feature_count)
    step_count = max(_MIN_STEP_COUNT, _EPOCH_COUNT * len(batches))
    for row_indices, column_indices, ids, batch_targets in islice(cycle(batches), step_count):
        logits = np.bincount(row_indices, weights[ids][column_indices])
        errors = (1 + np.tanh(logits / 2)) / 2 - batch_targets  # the sigmoid, without overflow
        gradient = np.bincount(column_indices, errors[row_indices])
        squared_gradients[ids] += gradient**2
        weights[ids] -= _LEARNING_RATE * gradient / np.sqrt(squared_gradients[ids])
    return weights
