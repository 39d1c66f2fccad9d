"""The parts of a report that apply to any run: scores, confidence intervals and learning curves."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from propter.evaluation.predictions import PredictionSet
from propter.reporting.report.elements import Plot, Section, Table
from propter.reporting.report.plots import Line, Point, make_exact_point, plot_intervals, plot_lines
from propter.reporting.terminal import format_score
from propter.studies.results import RunGroup, RunResult
from propter.tasks import list_tasks

METRIC_TITLES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
}

_MAIN_METRICS = ("accuracy", "macro_f1")
_MAX_INTERVALS_PER_PLOT = 100


def format_mean_score(test_sets: Sequence[PredictionSet], metric: str) -> str:
    if not test_sets:
        return ""
    return format_score(fmean(getattr(test_set.scores, metric) for test_set in test_sets))


def build_summary_table(groups: Sequence[RunGroup]) -> Table:
    runs = _list_runs(groups)
    notes = ["Scores are means over a model's runs and test sets."]
    if devices := dict.fromkeys(run.metrics["hardware"] for run in runs if run.metrics):
        notes.append(f"Trained on: {'; '.join(devices)}.")
    if constant_runs := [
        f"{run.name} ({run.constant_answer_count})" for run in runs if run.constant_answer_count
    ]:
        notes.append(f"CONSTANT ANSWER to every row of some test sets: {', '.join(constant_runs)}.")
    columns = ["Model", "Accuracy", "Macro-F1", "Test sets", "Runs", "Trained weights", "Seconds to train"]
    return Table("summary", columns, list(map(_format_summary_row, groups)), " ".join(notes))


def _format_summary_row(group: RunGroup) -> list[str]:
    test_sets = [test_set for run in group.runs for test_set in run.prediction_sets]
    row = [group.name, *(format_mean_score(test_sets, metric) for metric in _MAIN_METRICS)]
    row += [str(len(group.runs[0].prediction_sets)), str(len(group.runs))]
    if not (training_metrics := [run.metrics for run in group.runs if run.metrics]):
        return [*row, "", ""]
    mean_seconds = fmean(metrics["seconds"] for metrics in training_metrics)
    return [*row, str(training_metrics[0]["parameters"]), str(round(mean_seconds))]


def build_score_table(groups: Sequence[RunGroup]) -> Table:
    rows = []
    for run in _list_runs(groups):
        for test_set in run.prediction_sets:
            values = [getattr(test_set.scores, metric) for metric in METRIC_TITLES]
            values += [bound for metric in _MAIN_METRICS for bound in test_set.scores.intervals[metric]]
            rows.append([run.name, test_set.name, str(len(test_set.examples)), *map(format_score, values)])
    bounds = [f"{METRIC_TITLES[metric]}, {bound}" for metric in _MAIN_METRICS for bound in ("low", "high")]
    note = "Against each test set's labels. Low and high bound a 95% bootstrap interval over premises."
    return Table("scores", ["Run", "Data", "Rows", *METRIC_TITLES.values(), *bounds], rows, note)


def build_interval_section(groups: Sequence[RunGroup], skipped_families: Sequence[str]) -> Section:
    points_by_task: dict[str, dict[str, Point]] = {}
    for run in _list_runs(groups):
        tasks = [test_set.task for test_set in run.prediction_sets]
        for test_set in run.prediction_sets:
            if test_set.family_and_size and test_set.family_and_size[0] in skipped_families:
                continue
            metric = _get_primary_metric(test_set.task)
            label = f"{run.name}: {test_set.name}" if tasks.count(test_set.task) > 1 else run.name
            point = Point(getattr(test_set.scores, metric), *test_set.scores.intervals[metric])
            points_by_task.setdefault(test_set.task, {})[label] = point
    plots = [
        Plot(
            f"intervals-{task or 'other'}",
            "Each run's score, with its 95% confidence interval",
            plot_intervals(task.capitalize(), points, METRIC_TITLES[_get_primary_metric(task)]),
        )
        for task, points in points_by_task.items()
        if len(points) <= _MAX_INTERVALS_PER_PLOT
    ]
    return Section("Confidence intervals", plots)


def _get_primary_metric(task_name: str) -> str:
    return next((task.primary_metric for task in list_tasks() if task.name == task_name), "accuracy")


def build_learning_curve_section(groups: Sequence[RunGroup]) -> Section:
    """Plot the first run of each group, with the epochs of its stages and attempts concatenated."""
    plots = []
    for name, title, get_curve in [
        ("loss", "Training loss", _get_loss_curve),
        ("validation", "Validation accuracy", _get_validation_curve),
    ]:
        lines = [Line(group.labels, get_curve(group.runs[0].metrics.get("epochs", []))) for group in groups]
        if any(line.points for line in lines):
            svg = plot_lines(title, lines, "Epoch", title)
            plots.append(Plot(f"learning-{name}", f"{title} by epoch", svg))
    return Section("Learning curves", plots)


def _get_loss_curve(epochs: Sequence[dict[str, Any]]) -> dict[float, Point]:
    epoch_losses = (epoch.get("curve", [epoch["loss"]]) for epoch in epochs)
    return {
        epoch_index + number / len(losses): make_exact_point(loss)
        for epoch_index, losses in enumerate(epoch_losses)
        for number, loss in enumerate(losses, start=1)
    }


def _get_validation_curve(epochs: Sequence[dict[str, Any]]) -> dict[float, Point]:
    return {
        number: make_exact_point(epoch["validation"]["accuracy"])
        for number, epoch in enumerate(epochs, start=1)
        if epoch["validation"]
    }


def _list_runs(groups: Sequence[RunGroup]) -> list[RunResult]:
    return [run for group in groups for run in group.runs]
