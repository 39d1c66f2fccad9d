"""The accuracy of heuristics that do no reasoning."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from propter.auditing import local_features
from propter.auditing.cross_validation import FOLD_COUNT, Features, count_net_correct
from propter.auditing.local_features import PremiseIndex
from propter.example import Example
from propter.tasks import ParsedExample
from propter.tasks.grammar import Sentence, Template
from propter.utils.rng import SeededRandom

LabeledRows = Sequence[tuple[ParsedExample, bool]]

_MAX_TEXT_ROWS = 20_000  # the classifiers of a longer file are scored on a sample


class _FittedShortcut(NamedTuple):
    summarize: Callable[[PremiseIndex, Sentence], Hashable]
    derive_features: Callable[[Any], Features]


# Each is fitted separately for each question template, so the first needs no feature.
_FITTED_SHORTCUTS = {
    "question alone": _FittedShortcut(lambda _index, _question: None, lambda _: {}),
    "node degrees": _FittedShortcut(local_features.summarize_degrees, local_features.derive_degree_features),
    "two hops": _FittedShortcut(local_features.summarize_walks, local_features.derive_walk_features),
}


def compute_shortcut_scores(rows: LabeledRows) -> dict[str, float]:
    """Return each shortcut's accuracy in its best form, which is at least that of the majority class."""
    if not rows:
        return {}
    correct_counts = _score_fixed_rules(rows)
    for name, correct_count in _score_fitted_shortcuts(rows).items():
        correct_counts[name] = max(correct_count, correct_counts["one answer"])
    return {name: correct_count / len(rows) for name, correct_count in correct_counts.items()}


def compute_text_shortcut_scores(examples: Sequence[Example]) -> dict[str, float]:
    """Return the accuracies of classifiers that see the words of labeled `examples`, but not their order."""
    from propter.auditing import bag_of_words  # numpy is slow to import, and most commands do not need it

    positive_count = sum(bool(example.label) for example in examples)
    scores = {"one answer": max(positive_count, len(examples) - positive_count) / len(examples)}
    if len(examples) > _MAX_TEXT_ROWS:
        examples = SeededRandom("shortcuts").shuffled(examples)[:_MAX_TEXT_ROWS]
    texts = [(example.premise, example.hypothesis) for example in examples]
    labels = [bool(example.label) for example in examples]
    folds = _assign_folds(texts, labels)
    for name, first_field in {"question alone": 1, "bag of words": 0}.items():
        documents = [text[first_field:] for text in texts]
        accuracy = bag_of_words.count_correct(documents, labels, folds) / len(texts)
        scores[name] = max(accuracy, scores["one answer"])
    return scores


def _score_fitted_shortcuts(rows: LabeledRows) -> dict[str, int]:
    """Return each shortcut's number of correct rows under cross-validation."""
    margins: defaultdict[tuple[str, Template], dict[Hashable, list[int]]] = defaultdict(dict)
    get_index = lru_cache(maxsize=1)(PremiseIndex)  # consecutive rows often share a premise
    folds = _assign_folds([parsed for parsed, _ in rows], [label for _, label in rows])
    for ((premise, question), label), fold in zip(rows, folds, strict=True):
        index = get_index(premise)
        for name, shortcut in _FITTED_SHORTCUTS.items():
            summary = shortcut.summarize(index, question)
            margins[name, question.template].setdefault(summary, [0] * FOLD_COUNT)[fold] += 1 if label else -1
    correct_counts = dict.fromkeys(_FITTED_SHORTCUTS, sum(not label for _, label in rows))
    for (name, _), margins_by_summary in margins.items():
        features = map(_FITTED_SHORTCUTS[name].derive_features, margins_by_summary)
        correct_counts[name] += count_net_correct(zip(features, margins_by_summary.values(), strict=True))
    return correct_counts


def _assign_folds(rows: Sequence[tuple[Hashable, Hashable]], labels: Sequence[bool]) -> list[int]:
    """Keep the rows of a premise in one fold, unless one is too large; then only the copies of a row."""
    ids: dict[Hashable, int] = {}
    group_ids = [ids.setdefault(premise, len(ids)) for premise, _ in rows]
    label_counts, group_counts = Counter(labels), Counter(zip(group_ids, labels, strict=True))
    # Holding out such a premise would leave too few rows of its label to fit a table.
    if any(count * FOLD_COUNT > label_counts[label] for (_, label), count in group_counts.items()):
        ids.clear()
        group_ids = [ids.setdefault(row, len(ids)) for row in rows]
    return [group_id % FOLD_COUNT for group_id in group_ids]


def _score_fixed_rules(rows: LabeledRows) -> dict[str, int]:
    """Return each rule's number of correct rows, at best over its variants and polarities."""
    label_counts: Counter[bool] = Counter()
    feature_counts: Counter[tuple[str, Hashable, bool]] = Counter()
    for parsed, label in rows:
        label_counts[label] += 1
        feature_counts.update((name, variant, label) for name, variant in set(_iter_features(parsed)))
    best = dict.fromkeys(["one answer", "order of mention", "direct edge"], max(label_counts.values()))
    for name, variant, _ in feature_counts:
        true_negatives = label_counts[False] - feature_counts[name, variant, False]
        correct_count = feature_counts[name, variant, True] + true_negatives
        best[name] = max(best[name], correct_count, len(rows) - correct_count)
    return best


def _iter_features(parsed: ParsedExample) -> Iterator[tuple[str, Hashable]]:
    """Yield the shortcut name and the variant of each feature that `parsed` has."""
    query = parsed.question.names
    mentions = [name for sentence in parsed.premise for name in sentence.names]
    indices = [mentions.index(name) for name in query if name in mentions]
    if len(set(indices)) == len(query) and indices == sorted(indices):
        yield "order of mention", None
    both_directions = {query, query[::-1]}
    for template, names, _ in parsed.premise:
        if names in both_directions:
            yield "direct edge", (template, "undirected")
            yield "direct edge", (template, names == query)
