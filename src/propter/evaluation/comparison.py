"""Compares two groups of runs on the same questions: a significance test and the analyses of Dey and Lal."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

from propter.errors import InputError
from propter.evaluation import metrics
from propter.evaluation.predictions import PredictionSet, read_predictions
from propter.example import Example
from propter.tasks import detect_task
from propter.tasks.base import TextTask

_Runs = Sequence[metrics.Answers]


@dataclass(frozen=True)
class RunGroupScores:
    """Means over a group of runs."""

    runs: int
    macro_f1: float
    spread: float | None  # the standard deviation of macro-F1 between the runs
    class_f1: dict[str, float]  # such as "NONDEP, before"
    consistency: float | None  # the fraction of questions whose paraphrases get the same answer


@dataclass(frozen=True)
class Comparison:
    data: str
    baseline: RunGroupScores
    other: RunGroupScores
    difference: float  # macro-F1 of `other` minus that of `baseline`
    interval: tuple[float, float]
    is_real: bool  # the interval excludes 0
    # By slice, the errors that `other` corrects and introduces, averaged over all pairs of runs.
    corrected: dict[str, float]
    introduced: dict[str, float]
    corrected_shares: dict[str, tuple[float, float]]  # the 95% interval of each slice's share of corrections


def compare_directories(baseline: Sequence[Path], candidate: Sequence[Path]) -> list[Comparison]:
    """Raise InputError if the runs in the directories share no test set."""
    groups = ([read_predictions(directory) for directory in group] for group in (baseline, candidate))
    if not (comparisons := compare_run_groups(*groups)):
        raise InputError("these runs share no test set. Score each with `propter evaluate RUN DATA -o DIR`.")
    return comparisons


def compare_run_groups(
    baseline: Sequence[Sequence[PredictionSet]], candidate: Sequence[Sequence[PredictionSet]]
) -> list[Comparison]:
    """Compare two groups of runs on each test set that every run has. A run is a list of prediction sets."""
    groups = [
        [{test_set.questions: test_set.answers for test_set in run} for run in group]
        for group in (baseline, candidate)
    ]
    return [
        _compare_answers(test_set, *([run[test_set.questions] for run in group] for group in groups))
        for test_set in baseline[0]
        if all(test_set.questions in run for group in groups for run in group)
    ]


def _compare_answers(test_set: PredictionSet, baseline: _Runs, candidate: _Runs) -> Comparison:
    labels, premises = test_set.labels, [example.premise for example in test_set.examples]
    slices, paraphrase_groups = _analyze_questions(test_set.examples)
    baseline_scores = _score_group(baseline, labels, slices, paraphrase_groups)
    candidate_scores = _score_group(candidate, labels, slices, paraphrase_groups)
    low, high = metrics.bootstrap_paired_interval(labels, baseline, candidate, premises)

    corrected: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))  # by slice and premise
    introduced: dict[str, float] = defaultdict(float)
    for row, (label, premise) in enumerate(zip(labels, premises, strict=True)):
        baseline_accuracy = fmean(run[row] == label for run in baseline)
        candidate_accuracy = fmean(run[row] == label for run in candidate)
        for name in ["all", *(slices[row][key] for key in ("distance", "dependency") if key in slices[row])]:
            corrected[name][premise] += (1 - baseline_accuracy) * candidate_accuracy
            introduced[name] += baseline_accuracy * (1 - candidate_accuracy)
    totals = corrected["all"]
    return Comparison(
        test_set.name,
        baseline=baseline_scores,
        other=candidate_scores,
        difference=candidate_scores.macro_f1 - baseline_scores.macro_f1,
        interval=(low, high),
        is_real=not low <= 0 <= high,
        corrected={name: sum(counts.values()) for name, counts in corrected.items()},
        introduced=dict(introduced),
        corrected_shares={
            name: metrics.bootstrap_ratio_interval(
                [counts[premise] for premise in totals], list(totals.values())
            )
            for name, counts in corrected.items()
            if name != "all"
        },
    )


def _analyze_questions(examples: list[Example]) -> tuple[list[dict[str, str]], list[list[int]]]:
    """Return the slices of each row, and the groups of rows that paraphrase one question."""
    slices = []
    paraphrases: dict[object, dict[str, int]] = defaultdict(dict)
    for row, example in enumerate(examples):
        if isinstance(task := detect_task(example), TextTask):
            slices.append(task.get_slices(example))
            paraphrases[task.read(example)][example.hypothesis] = row
        else:
            slices.append({})
    return slices, [list(rows.values()) for rows in paraphrases.values() if len(rows) > 1]


def _score_group(
    runs: _Runs, labels: list[bool], slices: list[dict[str, str]], paraphrase_groups: list[list[int]]
) -> RunGroupScores:
    macro_f1 = [metrics.compute_scores(labels, run, [0] * len(labels)).macro_f1 for run in runs]
    class_f1 = {}
    for (name, label), wording in product([("DEP", True), ("NONDEP", False)], ["before", "after"]):
        if rows := [row for row, row_slices in enumerate(slices) if row_slices.get("wording") == wording]:
            # One class against the rest, where the rest includes unanswered rows.
            targets = [labels[row] == label for row in rows]
            class_f1[f"{name}, {wording}"] = fmean(
                metrics.compute_scores(targets, [run[row] == label for row in rows], [0] * len(rows)).f1
                for run in runs
            )
    matches = [{run[row] for row in rows} in ({True}, {False}) for rows in paraphrase_groups for run in runs]
    std = stdev(macro_f1) if len(runs) > 1 else None
    return RunGroupScores(len(runs), fmean(macro_f1), std, class_f1, fmean(matches) if matches else None)
