"""Plain-text tables for `evaluate` and `compare`."""

from collections.abc import Iterator, Sequence

from propter.evaluation.breakdown import SubsetScores
from propter.evaluation.comparison import Comparison, RunGroupScores
from propter.evaluation.evaluator import Evaluation, Result
from propter.example import format_label
from propter.reporting.terminal import format_mean_and_std, format_score, format_table, format_usage
from propter.studies import reference_results
from propter.utils.progress import format_count


def format_evaluation(evaluation: Evaluation) -> str:
    results = evaluation.results
    columns = {
        "Data": [f"{result.name} *" if result.by_construction else result.name for result in results],
        "Accuracy": [format_score(result.scores.accuracy) for result in results],
        "95% CI": ["-".join(map(format_score, result.scores.intervals["accuracy"])) for result in results],
        "Prec.": [format_score(result.scores.precision) for result in results],
        "Recall": [format_score(result.scores.recall) for result in results],
        "F1": [format_score(result.scores.f1) for result in results],
        "Macro-F1": [format_score(result.scores.macro_f1) for result in results],
    }
    notes = []
    if evaluation.totals:
        columns["Balanced"] = [format_score(result.scores.balanced_accuracy) for result in results]
        notes.append("Balanced: the mean of the accuracies on the Yes rows and on the No rows.")
    if any(result.audit.left_out for result in results):
        columns["Rows"] = [f"{result.rows:,}" for result in results]
        columns["Left out"] = [f"{result.audit.left_out:,}" for result in results]
        left_out = format_count(sum(result.audit.left_out for result in results), "row")
        notes.append(f"Left out: {left_out} of a type other than yes/no, which no score includes.")
    if any(result.unanswered for result in results):
        columns["Unanswered"] = [f"{result.unanswered:,}" for result in results]
        notes.append("Unanswered: the reply was truncated, or neither Yes nor No. These rows count as wrong.")
    if any(result.audit.wrong_labels for result in results):
        solver_scores = [result.solver_scores for result in results]
        columns["Vs solver"] = [format_score(scores.accuracy) if scores else "" for scores in solver_scores]
        columns["F1 vs solver"] = [format_score(scores.f1) if scores else "" for scores in solver_scores]
        notes.append("Vs solver: against the solver's labels. The other columns use the file's.")
    if reference_columns := dict(_iter_reference_columns(results)):
        columns |= reference_columns
        notes.append(
            f"{', '.join(reference_columns)}: accuracy of {reference_results.REFERENCE_DESCRIPTION}."
        )
    if any(result.by_construction for result in results):
        notes.append("* No harder than training: this model is invariant to spelling and sentence order.")
    for result in results:
        if summary := result.audit.summary:
            notes.append(f"{result.name}: {summary}.")
        if result.constant_answer is not None:
            answer = format_label(result.constant_answer)
            notes.append(f"CONSTANT ANSWER: the model says {answer} to every row of {result.name}.")
    if unconverged_count := evaluation.metadata.get("unconverged"):
        notes.append(
            "NOT CONVERGED: "
            f"the model reached its iteration limit on {format_count(unconverged_count, 'row')}."
        )
    if usage := evaluation.metadata.get("usage"):
        notes.append(format_usage(usage))
    sections = [format_table(columns)]
    # A breakdown with one subset, or the total of one data set, would repeat a row of the first table.
    sections += [_format_subsets(result.name, result.breakdown) for result in results if result.breakdown[1:]]
    if evaluation.totals and len(results) > 1:
        sections.append(_format_subsets("Total", evaluation.totals))
    return "\n\n".join("\n".join(lines) for lines in (*sections, notes) if lines)


def _format_subsets(title: str, subsets: Sequence[SubsetScores]) -> list[str]:
    scores = [subset.scores for subset in subsets]
    columns = {
        title: [f"{subset.column} {subset.value}" for subset in subsets],
        "Rows": [f"{subset.rows:,}" for subset in subsets],
        "Accuracy": [format_score(score.accuracy) for score in scores],
        "Balanced": [format_score(score.balanced_accuracy) for score in scores],
        "95% CI": ["-".join(map(format_score, score.intervals["balanced_accuracy"])) for score in scores],
    }
    return format_table(columns)


def _iter_reference_columns(results: Sequence[Result]) -> Iterator[tuple[str, list[str]]]:
    for model in reference_results.REFERENCE_MODELS:
        accuracies = reference_results.get_accuracies(model)
        cells = [f"{accuracies[result.name]:.2f}" if result.name in accuracies else "" for result in results]
        if any(cells):
            yield model, cells


def format_comparison(comparison: Comparison) -> str:
    baseline_cells = _format_group_scores(comparison.baseline)
    score_columns = {
        comparison.data: list(baseline_cells),
        "Baseline": list(baseline_cells.values()),
        "Other": list(_format_group_scores(comparison.other).values()),
    }
    slice_names = sorted(comparison.corrected, key=lambda name: (name.isupper(), name))
    error_columns = {
        "Errors": slice_names,
        "Corrected": [f"{comparison.corrected[name]:.1f}" for name in slice_names],
        "Introduced": [f"{comparison.introduced[name]:.1f}" for name in slice_names],
    }
    low, high = comparison.interval
    verdict = "a real difference" if comparison.is_real else "too small to tell from chance"
    summary = (
        f"Macro-F1 differs by {comparison.difference:+.3f} (95% CI {low:+.3f} to {high:+.3f}): {verdict}."
    )
    return "\n".join([*format_table(score_columns), "", *format_table(error_columns), "", summary])


def _format_group_scores(scores: RunGroupScores) -> dict[str, str]:
    cells = {"Runs": str(scores.runs), "Macro-F1": format_mean_and_std(scores.macro_f1, scores.spread)}
    cells |= {f"F1: {name}": format_score(f1) for name, f1 in scores.class_f1.items()}
    if scores.consistency is not None:
        cells["Before and after agree"] = format_score(scores.consistency)
    return cells
