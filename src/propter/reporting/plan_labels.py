"""The phrases that the output formats of a plan share. They number steps and workers from 1."""

from collections.abc import Iterable
from itertools import pairwise
from textwrap import wrap

from propter.errors import replace_control_characters
from propter.extraction.dependency_graph import Edge, Plan
from propter.extraction.durations import format_minutes
from propter.extraction.preprocessing import collapse_whitespace
from propter.extraction.procedure import remove_code_blocks
from propter.extraction.scheduling import Assignment
from propter.utils.progress import format_count


def has_timing(plan: Plan) -> bool:
    """Whether to show times. Without `workers`, a schedule of assumed durations alone says nothing."""
    return bool(plan.workers) or len(plan.assumed) < len(plan.steps)


def is_critical(plan: Plan, edge: Edge) -> bool:
    return has_timing(plan) and (edge.earlier, edge.later) in pairwise(plan.critical_path)


def format_disclaimer(plan: Plan) -> str:
    if plan.predicted:
        return "These dependencies are a model's predictions. Check them before you rely on them."
    suffix = " A suggestion is a model's prediction, and is not applied." if plan.suggestions else ""
    return f"These dependencies are stated, not predicted.{suffix}"


def format_confidence(plan: Plan, edge: Edge) -> str:
    confidence = edge.confidence if plan.has_probabilities or edge.is_stated else "predicted"
    if lag := plan.lags.get((edge.earlier, edge.later)):
        return f"{confidence}, {'lag' if lag > 0 else 'lead'} {format_minutes(abs(lag))}"
    return confidence


def format_prerequisites(plan: Plan, step: int) -> list[str]:
    """Return the lines that list the prerequisites of `step`, and then its suggested ones."""
    suggestions = [edge for edge in plan.suggestions if edge.later == step]
    lines = []
    for verb, edges in [("needs", plan.prerequisites[step]), ("suggestion: may need", suggestions)]:
        items = [f"{edge.earlier + 1} ({format_confidence(plan, edge)})" for edge in edges]
        reasons = [plan.reasons.get((edge.earlier, step)) for edge in edges]
        if any(reasons):
            for item, reason in zip(items, reasons, strict=True):
                lines.append(f"{verb} {item}: {reason}" if reason else f"{verb} {item}")
        elif items or not lines:
            lines.append(f"{verb} {', '.join(items) or 'nothing'}")
    return lines


def format_timing(plan: Plan, step: int) -> str:
    duration = format_minutes(plan.minutes[step]) + (" (assumed)" if step in plan.assumed else "")
    return (
        f"{duration}, slack {format_minutes(plan.slack[step])}"
        if plan.slack[step]
        else f"{duration}, critical"
    )


def format_interval(assignment: Assignment) -> str:
    return (
        f"{format_minutes(assignment.start) if assignment.start else 0} to {format_minutes(assignment.end)}"
    )


def format_time_summary(plan: Plan) -> list[str]:
    total, sequential = format_minutes(plan.total_minutes), format_minutes(sum(plan.minutes))
    lines = [
        f"Critical path: {join_step_numbers(plan.critical_path, ' → ')}",
        f"Shortest time: {total}, for {sequential} of work",
    ]
    if plan.doubtful and (likely_total := format_minutes(plan.likely.total_minutes)) != total:
        lines[-1] += f" ({likely_total} without the doubtful dependencies)"
    if plan.assumed:
        steps = f"{'each of steps' if plan.assumed[1:] else 'step'} {join_step_numbers(plan.assumed, ', ')}"
        steps = "every step" if len(plan.assumed) == len(plan.steps) else steps
        lines.append(f"Assumed:       {format_minutes(plan.minutes[plan.assumed[0]])} for {steps}")
    if plan.workers:
        label = f"{format_count(plan.workers, 'worker')}:"
        lines.append(f"{label:<14} {format_minutes(plan.makespan)}")
    return lines


def group_assignments(plan: Plan) -> dict[str, list[Assignment]]:
    """Return each worker's assignments in order of time. Without `workers`, all are under "", by step."""
    if not plan.workers:
        return {"": plan.schedule}
    groups: dict[str, list[Assignment]] = {}
    for item in sorted(plan.schedule, key=lambda item: (item.worker, item.start, item.end)):
        groups.setdefault(f"Worker {item.worker + 1}", []).append(item)
    return groups


def wrap_label(plan: Plan, step: int, width: int = 36, max_lines: int = 4) -> list[str]:
    text = replace_control_characters(collapse_whitespace(remove_code_blocks(plan.steps[step])))
    return wrap(f"{step + 1}: {text}", width, max_lines=max_lines, placeholder=" …")


def join_step_numbers(steps: Iterable[int], separator: str) -> str:
    return separator.join(str(step + 1) for step in steps)
