"""The cross-validated accuracy of the best of several lookup tables from a feature's value to a label."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import combinations

FOLD_COUNT = 5

Margins = Sequence[int]  # for each fold, the number of Yes rows minus the number of No rows
Features = Mapping[Hashable, Hashable]  # values by feature name

_FOLDS = range(FOLD_COUNT)


def count_net_correct(groups: Iterable[tuple[Features, Margins]]) -> int:
    """Return how many more rows a lookup table gets right than always answering No does.

    Each group holds rows that have the same features. The cross-validation is nested: the feature, like
    its table, is chosen without the fold that it is scored on, so trying many features adds no bias.
    """
    tables: defaultdict[Hashable, dict[Hashable, Margins]] = defaultdict(dict)
    totals: Margins = [0] * FOLD_COUNT
    for features, margins in groups:
        totals = _add_margins([totals, margins])
        for name, value in features.items():
            table = tables[name]
            table[value] = _add_margins([table[value], margins]) if value in table else margins
    # The constant table is first, so that it wins a tie.
    scores = [_score_table(list(table.values()), totals) for table in ({}, *tables.values())]

    def score_outer_fold(fold: int) -> int:
        best = max(scores, key=lambda score: sum(score[inner, fold] for inner in _FOLDS if inner != fold))
        return best[fold, fold]

    return sum(map(score_outer_fold, _FOLDS))


def _add_margins(margins: Iterable[Margins]) -> Margins:
    return [sum(values) for values in zip(*margins, strict=True)]


def _score_table(entries: list[Margins], totals: Margins) -> dict[tuple[int, int], int]:
    """Map (test fold, excluded fold) to the net correct count of the table that is fitted on the others."""
    # The rows that lack the feature share one more entry.
    remainder = [total - sum(entry[fold] for entry in entries) for fold, total in enumerate(totals)]
    scores = {}
    for folds in [*zip(_FOLDS, strict=True), *combinations(_FOLDS, 2)]:
        prior = sum(totals) - sum(totals[fold] for fold in folds)  # decides ties and unseen values
        predicted_yes = [
            entry
            for entry in (*entries, remainder)
            if (sum(entry) - sum([entry[fold] for fold in folds]) or prior) > 0
        ]
        for test_fold, excluded_fold in ((folds[0], folds[-1]), (folds[-1], folds[0])):
            scores[test_fold, excluded_fold] = sum(entry[test_fold] for entry in predicted_yes)
    return scores
