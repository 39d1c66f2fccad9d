"""The tables and figures of the two papers, with measured results beside the published ones."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean

from propter.evaluation.predictions import PredictionSet
from propter.reporting.report.elements import Plot, Section, Table
from propter.reporting.report.overview import METRIC_TITLES, format_mean_score
from propter.reporting.report.plots import Line, Point, make_exact_point, plot_bars, plot_lines
from propter.reporting.terminal import format_mean_and_std, format_score
from propter.studies.reference_results import REFERENCE_MODELS, ReferenceTable, load_reference_results
from propter.studies.results import RunGroup
from propter.studies.transfer_analysis import TRANSFER_TASKS, Contrast, group_by_regime

PUBLISHED_SOURCE = "Published"

_SLICES_BY_FEATURE = {"distance": ("close", "distant"), "dependency": ("DEP", "NONDEP")}


def list_suite_families(groups: Sequence[RunGroup]) -> list[str]:
    """Return the evaluated families that have published results, then those with several sizes."""
    sizes: dict[str, set[int]] = {}
    for family, size in (key for group in groups for run in group.runs for key in run.by_size):
        sizes.setdefault(family, set()).add(size)
    published = [family for family in load_reference_results().sizes if family in sizes]
    return published + [family for family in sizes if len(sizes[family]) > 1 and family not in published]


def build_size_section(groups: Sequence[RunGroup], family: str) -> Section:
    """Return the plot and table of accuracy against graph size for one family of suites."""
    name = "size-" + re.sub(r"[^\w.]+", "-", family)  # also a file name
    reference = load_reference_results().sizes.get(family)
    lines = [
        Line(
            group.labels,
            {
                size: _aggregate_accuracy(per_seed)
                for size, per_seed in group.get_predictions_by_size(family).items()
            },
        )
        for group in groups
    ]
    table = _build_size_table(name, groups, family, lines, reference)
    for model in REFERENCE_MODELS:
        if reference and (accuracies := reference.get_row(model)):
            points = {float(size): make_exact_point(accuracy) for size, accuracy in accuracies.items()}
            lines.append(Line((f"{model}, published",), points, is_published=True))
    svg = plot_lines(family, lines, "Nodes in the graph", "Accuracy", at_sizes=True)
    plot = Plot(name, f"Accuracy on {family}", svg)
    return Section(f"Accuracy against graph size: {family}", [plot], [table])


def _aggregate_accuracy(per_seed: Sequence[PredictionSet]) -> Point:
    """Return the mean over seeds, with bounds that contain every seed's confidence interval."""
    lows, highs = zip(*(test_set.scores.intervals["accuracy"] for test_set in per_seed), strict=True)
    return Point(fmean(test_set.scores.accuracy for test_set in per_seed), min(lows), max(highs))


def _build_size_table(
    name: str,
    groups: Sequence[RunGroup],
    family: str,
    lines: Sequence[Line],
    reference: ReferenceTable | None,
) -> Table:
    measured, footnoted_models, invariance_notes = {}, set(), []
    for group, line in zip(groups, lines, strict=True):
        if not line.points:
            continue
        measured[group.name] = {str(size): format_score(point.value) for size, point in line.points.items()}
        test_sets = {
            str(size): per_seed[0] for size, per_seed in group.get_predictions_by_size(family).items()
        }
        if reference and not all(test_set.is_file for test_set in test_sets.values()):
            footnoted_models.add(group.name)
        invariant_names = group.runs[0].by_construction
        if sizes := [size for size, test_set in test_sets.items() if test_set.name in invariant_names]:
            invariance_notes.append(
                f"For {group.name}, sizes {', '.join(sizes)} are no harder than training, "
                "as the model is invariant to spelling and sentence order."
            )
    notes = ["Accuracy by number of nodes."]
    if footnoted_models:
        notes.append("† On generated sets, which follow the paper's description and add hard negatives.")
    columns = list(map(str, sorted({size for line in lines for size in line.points})))
    note = " ".join(notes + invariance_notes)
    return _build_reference_table(name, columns, measured, reference, note, footnoted_models)


def build_corr2cause_section(groups: Sequence[RunGroup]) -> Section:
    measured = {
        group.name: {title: format_mean_score(per_seed, metric) for metric, title in METRIC_TITLES.items()}
        for group in groups
        if (per_seed := group.get_predictions_by_size("corr2cause").get(5))
    }
    reference = load_reference_results().tables["corr2cause"]
    note = "On 5 variables. Propter's questions are generated, and differ from the paper's."
    table = _build_reference_table("corr2cause-5", reference.columns, measured, reference, note)
    return Section("Causation from correlation", tables=[table] if measured else [])


def iter_transfer_sections(groups: Sequence[RunGroup], contrasts: Sequence[Contrast]) -> Iterator[Section]:
    for task in TRANSFER_TASKS:
        task_contrasts = [contrast for contrast in contrasts if contrast.task == task]
        tables = [
            _build_regime_table(groups, task),
            _build_difference_table(task_contrasts, task),
            _build_class_f1_table(task_contrasts),
        ]
        plots = list(_iter_correction_plots(task_contrasts))
        yield Section(task.capitalize(), plots, list(filter(None, tables)))


def _build_regime_table(groups: Sequence[RunGroup], task: str) -> Table | None:
    if not (predictions := group_by_regime(groups, task)):
        return None
    measured = {
        model: {regime: format_mean_score(per_seed, "macro_f1") for regime, per_seed in regimes.items()}
        for model, regimes in predictions.items()
    }
    reference = load_reference_results().tables[task]
    columns = dict.fromkeys([*reference.columns, *(regime for row in measured.values() for regime in row)])
    test_set_names = dict.fromkeys(
        test_set.name
        for regimes in predictions.values()
        for per_seed in regimes.values()
        for test_set in per_seed
    )
    note = f"Macro-F1. Propter's is on {', '.join(test_set_names)}."
    return _build_reference_table(task, list(columns), measured, reference, note)


def _build_difference_table(contrasts: Sequence[Contrast], task: str) -> Table | None:
    rows = [
        [
            model,
            regime,
            format_mean_and_std(comparison.baseline.macro_f1, comparison.baseline.spread),
            format_mean_and_std(comparison.other.macro_f1, comparison.other.spread),
            *(f"{value:+.3f}" for value in (comparison.difference, *comparison.interval)),
            "yes" if comparison.is_real else "no",
        ]
        for model, _, regime, comparison in contrasts
    ]
    columns = ["Model", "Regime", "FT", "This regime", "Difference", "Low", "High", "Real"]
    note = "Macro-F1 ± standard deviation over seeds. Real: the 95% confidence interval excludes 0."
    return Table(f"{task}-differences", columns, rows, note) if rows else None


def _build_class_f1_table(contrasts: Sequence[Contrast]) -> Table | None:
    measured = {
        f"{model}-{row_regime}-{task}": {name: format_score(f1) for name, f1 in scores.class_f1.items()}
        for model, task, regime, comparison in contrasts
        for row_regime, scores in [("FT", comparison.baseline), (regime, comparison.other)]
        if scores.class_f1
    }
    if not measured:
        return None
    reference = load_reference_results().tables["directions"]
    note = "F1 by class and by wording."
    return _build_reference_table("directions", reference.columns, measured, reference, note)


def _iter_correction_plots(contrasts: Sequence[Contrast]) -> Iterator[Plot]:
    """Yield a plot of corrected and introduced errors for each feature by which the task slices its rows."""
    for feature, slice_names in _SLICES_BY_FEATURE.items():
        series = {
            f"{contrast.model}, {contrast.regime}": {
                f"{name},\n{change}": getattr(contrast.comparison, change).get(name, 0.0)
                for name in slice_names
                for change in ("corrected", "introduced")
            }
            for contrast in contrasts
            if contrast.is_transfer and any(name in contrast.comparison.corrected for name in slice_names)
        }
        if series:
            title = f"Errors against FT, by {feature}"
            yield Plot(f"corrections-{feature}", title, plot_bars(title, series, "Questions"))


def _build_reference_table(
    name: str,
    columns: Sequence[str],
    measured: Mapping[str, Mapping[str, str]],
    reference: ReferenceTable | None,
    note: str,
    footnoted_models: Collection[str] = (),
) -> Table:
    """Follow each `measured` row with the published row of that model, or else with REFERENCE_MODELS."""
    reference_models = list(reference.rows) if reference else []
    if measured.keys().isdisjoint(reference_models) and set(REFERENCE_MODELS) <= set(reference_models):
        reference_models = list(REFERENCE_MODELS)
    rows = []
    for model in dict.fromkeys([*measured, *reference_models]):
        if model in measured:
            source = "Propter †" if model in footnoted_models else "Propter"
            rows.append([model, source, *(measured[model].get(column, "") for column in columns)])
        if reference and model in reference_models:
            cells = {column: f"{value:.2f}" for column, value in reference.get_row(model).items()}
            rows.append([model, PUBLISHED_SOURCE, *(cells.get(column, "") for column in columns)])
    if reference and reference_models:
        note += f" {PUBLISHED_SOURCE}: {reference.source}."
    return Table(name, ["Model", "Source", *columns], rows, note)
