"""Testing the papers' claims against a study's results. docs/studies.md gives the rules."""

import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from propter.evaluation.metrics import bootstrap_paired_interval
from propter.studies.reference_results import load_reference_results
from propter.studies.results import RunGroup, RunResult
from propter.studies.transfer_analysis import Contrast

Verdict = Literal["supported", "contradicted", "too small to tell"]
Interval = tuple[float, float]
SuiteKey = tuple[str, int]  # family and size

_INCONCLUSIVE: Verdict = "too small to tell"
_MIN_VALIDATION_ACCURACY = 0.9  # an undertrained model is no evidence about generalization
_MIN_MACRO_F1_GAIN = 0.02  # the smallest gain that Dey and Lal report as an improvement

# Labels of the built-in study `axioms`.
_VARIED_TRAINING_SETS = ("TS1", "TS2")
_POSITION_ENCODINGS = ("NoPE", "SPE", "LPE")


class Claim(NamedTuple):
    text: str
    verdict: Verdict
    evidence: str


class _RunComparison(NamedTuple):
    """A claim predicts that `treatment` is more accurate than `baseline`."""

    treatment: list[RunResult]
    baseline: list[RunResult]


class _Difference(NamedTuple):
    description: str
    value: float
    interval: Interval

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.description}: {self.value:+.3f} ({low:+.3f} to {high:+.3f})"


def evaluate_claims(groups: Sequence[RunGroup], contrasts: Sequence[Contrast]) -> list[Claim]:
    """Return a verdict on each claim that the runs are relevant to."""
    return [
        *_evaluate_axiom_claims(groups),
        *_evaluate_corr2cause_claim(groups),
        *_evaluate_transfer_claims(contrasts),
        *_evaluate_correction_claims(contrasts),
    ]


def _get_verdict(*, is_supported: bool, is_contradicted: bool) -> Verdict:
    if is_contradicted:
        return "contradicted"
    return "supported" if is_supported else _INCONCLUSIVE


def _compare_to_threshold(intervals: Sequence[Interval], threshold: float) -> Verdict:
    """Return the verdict on the claim that every value is above `threshold`."""
    return _get_verdict(
        is_supported=all(low > threshold for low, _ in intervals),
        is_contradicted=any(high < threshold for _, high in intervals),
    )


def _evaluate_axiom_claims(groups: Sequence[RunGroup]) -> Iterator[Claim]:
    def select_runs(
        training_sets: Collection[str] = _VARIED_TRAINING_SETS,
        encodings: Collection[str] = _POSITION_ENCODINGS,
    ) -> list[RunResult]:
        labels = {(training_set, encoding) for training_set in training_sets for encoding in encodings}
        return [run for group in groups if group.labels in labels for run in group.runs]

    all_families = load_reference_results().sizes
    yield from _compare_runs(
        "No positions generalise best",
        all_families,
        {
            f"NoPE minus {encoding}": _RunComparison(
                select_runs(encodings=["NoPE"]), select_runs(encodings=[encoding])
            )
            for encoding in ("SPE", "LPE")
        },
    )
    yield from _compare_runs(
        "OCC fails on flips and reversals",
        ["flipped", "reversed"],
        {"TS1 and TS2 minus OCC": _RunComparison(select_runs(), select_runs(["OCC"]))},
    )
    yield from _compare_runs(
        "TS2 beats TS1",
        all_families,
        {"TS2 minus TS1": _RunComparison(select_runs(["TS2"]), select_runs(["TS1"]))},
    )


def _compare_runs(
    claim_text: str, families: Collection[str], comparisons: Mapping[str, _RunComparison]
) -> Iterator[Claim]:
    """Yield one claim, or none if a side has no runs or the runs share no suite of `families`."""
    sides = [side for treatment, baseline in comparisons.values() for side in (baseline, treatment)]
    runs = list({run.name: run for side in sides for run in side}.values())
    suites = _find_common_suites(runs, families)
    if not (all(sides) and suites):
        return
    differences = [
        _compute_accuracy_difference(description, comparison, suites)
        for description, comparison in comparisons.items()
    ]
    evidence = f"Accuracy on {len(suites)} test sets. {'; '.join(map(str, differences))}."
    if undertrained_names := [run.name for run in runs if _is_undertrained(run)]:
        evidence += f" Below {_MIN_VALIDATION_ACCURACY} on validation: {', '.join(undertrained_names)}."
        yield Claim(claim_text, _INCONCLUSIVE, evidence)
    else:
        intervals = [difference.interval for difference in differences]
        yield Claim(claim_text, _compare_to_threshold(intervals, 0), evidence)


def _find_common_suites(runs: Sequence[RunResult], families: Collection[str]) -> list[SuiteKey]:
    """Return the suites of `families` on which every run answered the same questions."""
    keys = {(family, size) for run in runs for family, size in run.by_size if family in families}
    return [
        key
        for key in sorted(keys)
        if all(key in run.by_size for run in runs) and len({run.by_size[key].questions for run in runs}) == 1
    ]


def _compute_accuracy_difference(
    description: str, comparison: _RunComparison, suites: Sequence[SuiteKey]
) -> _Difference:
    """The bootstrap resamples whole suites, since the claims are about kinds of graph."""
    prediction_sets = comparison.treatment[0].by_size
    labels = [label for key in suites for label in prediction_sets[key].labels]
    cluster_ids = [key for key in suites for _ in prediction_sets[key].labels]

    def get_answers(run: RunResult) -> list[bool | None]:
        return [answer for key in suites for answer in run.by_size[key].answers]

    def compute_mean_accuracy(answers_by_run: list[list[bool | None]]) -> float:
        return fmean(fmean(map(operator.eq, answers, labels)) for answers in answers_by_run)

    baseline = [get_answers(run) for run in comparison.baseline]
    treatment = [get_answers(run) for run in comparison.treatment]
    return _Difference(
        description,
        compute_mean_accuracy(treatment) - compute_mean_accuracy(baseline),
        bootstrap_paired_interval(labels, baseline, treatment, cluster_ids, "accuracy"),
    )


def _is_undertrained(run: RunResult) -> bool:
    validations = [epoch["validation"] for epoch in run.metrics.get("epochs", []) if epoch["validation"]]
    return not validations or validations[-1]["accuracy"] < _MIN_VALIDATION_ACCURACY


def _evaluate_corr2cause_claim(groups: Sequence[RunGroup]) -> Iterator[Claim]:
    gpt4_accuracy = load_reference_results().tables["corr2cause"].get_row("GPT-4 zero-shot")["Accuracy"]
    for group in groups:
        if group.labels != ("decoder",):
            continue
        scores = [
            predictions.scores for predictions in group.get_predictions_by_size("corr2cause").get(5, [])
        ]
        if not scores:
            continue
        intervals = [score.intervals["accuracy"] for score in scores]
        accuracies = "; ".join(
            f"{score.accuracy:.3f} ({low:.3f} to {high:.3f})"
            for score, (low, high) in zip(scores, intervals, strict=True)
        )
        verdict = _compare_to_threshold(intervals, gpt4_accuracy)
        evidence = f"Accuracy: {accuracies}. GPT-4 has {gpt4_accuracy} on the paper's own questions."
        if any(map(_is_undertrained, group.runs)):
            verdict = _INCONCLUSIVE
            evidence += f" The decoder is below {_MIN_VALIDATION_ACCURACY} on validation."
        yield Claim("A decoder trained on 3 and 4 variables beats zero-shot GPT-4 on 5", verdict, evidence)


def _group_transfers_by_model(contrasts: Sequence[Contrast]) -> dict[str, list[Contrast]]:
    transfers: dict[str, list[Contrast]] = {}
    for contrast in contrasts:
        if contrast.is_transfer:
            transfers.setdefault(contrast.model, []).append(contrast)
    return transfers


def _evaluate_transfer_claims(contrasts: Sequence[Contrast]) -> Iterator[Claim]:
    for model, transfers in _group_transfers_by_model(contrasts).items():
        claimed_to_help = load_reference_results().get_transfer_claim(model)
        if claimed_to_help is None:
            continue
        differences = [
            _Difference(f"{regime} on {task}", comparison.difference, comparison.interval)
            for _, task, regime, comparison in transfers
        ]
        intervals = [difference.interval for difference in differences]
        helps = any(low > 0 for low, _ in intervals)
        hurts = any(high < 0 for _, high in intervals)
        never_helps = not helps and all(high < _MIN_MACRO_F1_GAIN for _, high in intervals)
        evidence = f"Macro-F1 minus that of FT. {'; '.join(map(str, differences))}."
        if claimed_to_help:
            verdict = _get_verdict(is_supported=helps and not hurts, is_contradicted=never_helps)
            yield Claim(f"Transfer helps {model}", verdict, evidence)
        else:
            verdict = _get_verdict(is_supported=never_helps, is_contradicted=helps)
            yield Claim(f"Transfer does not help {model}", verdict, evidence)


def _evaluate_correction_claims(contrasts: Sequence[Contrast]) -> Iterator[Claim]:
    plan_contrasts = [contrast for contrast in contrasts if contrast.task == "plans"]
    for model, transfers in _group_transfers_by_model(plan_contrasts).items():
        for slice_name, description in [("distant", "distant"), ("NONDEP", "independent")]:
            intervals, evidence = [], []
            for _, _, regime, comparison in transfers:
                counts = comparison.corrected
                if slice_name in counts:
                    low, high = comparison.corrected_shares[slice_name]
                    intervals.append((low, high))
                    evidence.append(
                        f"{regime}: {counts[slice_name]:.0f} of {counts['all']:.0f} ({low:.0%} to {high:.0%})"
                    )
            if intervals:
                text = f"Most of {model}'s corrections fall on {description} pairs"
                yield Claim(text, _compare_to_threshold(intervals, 0.5), f"{'; '.join(evidence)}.")
