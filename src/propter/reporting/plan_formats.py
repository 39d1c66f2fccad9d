"""The output formats of plans and preconditions. All but JSON number the steps from 1."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from textwrap import indent, wrap

from propter.errors import replace_control_characters
from propter.extraction.dependency_graph import Edge, Plan
from propter.extraction.events import Sentence
from propter.extraction.preprocessing import collapse_whitespace
from propter.reporting import PlanFormat, plan_labels
from propter.reporting.dag_layout import DagLayout
from propter.reporting.plan_labels import (
    format_confidence,
    format_disclaimer,
    has_timing,
    join_step_numbers,
    wrap_label,
)
from propter.reporting.templates import render_template
from propter.reporting.timeline import TimeAxis
from propter.utils.config import validate_value

_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def format_plan(plan: Plan, output_format: PlanFormat) -> str:
    formatters: dict[str, Callable[[Plan], str]] = {
        "text": _format_text,
        "json": lambda plan: json.dumps(plan.to_dict()),
        "mermaid": _format_mermaid,
        "dot": _format_dot,
        "html": _format_html,
    }
    return formatters[validate_value(PlanFormat, output_format, "format")](plan)


def _format_text(plan: Plan) -> str:
    lines = [plan.title, ""] if plan.title else []
    number_width = len(str(len(plan.steps)))
    margin = " " * (number_width + 2)
    for step, text in enumerate(plan.steps):
        details = plan_labels.format_prerequisites(plan, step)
        details += [f"takes {plan_labels.format_timing(plan, step)}"] if has_timing(plan) else []
        lines.append(f"{step + 1:>{number_width}}. {indent(text, margin).lstrip()}")
        lines += [f"{margin}  {detail}" for detail in details]
    lines += ["", f"Side by side:  {_format_groups(plan.groups)}"]
    if (likely_groups := plan.likely.groups) != plan.groups:
        lines.append(f"  or, without the doubtful ones: {_format_groups(likely_groups)}")
    lines.append(f"Longest chain: {join_step_numbers(plan.longest_chain, ' → ')}")
    lines += plan_labels.format_time_summary(plan) if has_timing(plan) else []
    lines += _format_assignments(plan) if plan.workers else []
    lines += ["", format_disclaimer(plan)]
    if plan.doubtful:
        lines.append("A doubtful one is more likely absent than not, and is kept to be safe.")
    return replace_control_characters("\n".join(lines))


def _format_assignments(plan: Plan) -> list[str]:
    intervals = list(map(plan_labels.format_interval, plan.schedule))
    width = max(map(len, intervals))
    lines = []
    for worker, assignments in plan_labels.group_assignments(plan).items():
        lines += ["", worker]
        for step, *_ in assignments:
            lines.append(f"  {intervals[step]:<{width}}  {wrap_label(plan, step, width=70, max_lines=1)[0]}")
    return lines


def _format_mermaid(plan: Plan) -> str:
    lines = ["flowchart TD", *(f"  %% {line}" for line in _list_caption_lines(plan))]
    for step in range(len(plan.steps)):
        lines.append(f'  s{step + 1}["{_escape_mermaid(_list_node_lines(plan, step))}"]')
    for edge in [*plan.display_edges, *plan.suggestions]:
        is_dashed = edge.is_doubtful or edge in plan.suggestions
        arrow = "-.->" if is_dashed else "==>" if plan_labels.is_critical(plan, edge) else "-->"
        label = _escape_mermaid(_list_edge_lines(plan, edge))
        lines.append(f'  s{edge.earlier + 1} {arrow}|"{label}"| s{edge.later + 1}')
    return "\n".join(lines)


def _escape_mermaid(lines: Iterable[str]) -> str:
    return "<br>".join(re.sub(r"[^\w ,.]|_", lambda match: f"#{ord(match[0])};", line) for line in lines)


def _format_dot(plan: Plan) -> str:
    lines = ["digraph plan {", f'  label="{_escape_dot(_list_caption_lines(plan))}";', "  node [shape=box];"]
    for step in range(len(plan.steps)):
        lines.append(f'  s{step + 1} [label="{_escape_dot(_list_node_lines(plan, step))}"];')
    for edge in [*plan.display_edges, *plan.suggestions]:
        style = ", style=dashed" if edge.is_doubtful else ", style=dotted" if edge in plan.suggestions else ""
        style += ", penwidth=3" if plan_labels.is_critical(plan, edge) else ""
        label = _escape_dot(_list_edge_lines(plan, edge))
        lines.append(f'  s{edge.earlier + 1} -> s{edge.later + 1} [label=" {label}"{style}];')
    return "\n".join([*lines, "}"])


def _escape_dot(lines: Iterable[str]) -> str:
    return "\\n".join(line.translate(_DOT_ESCAPES) for line in lines)


def _list_caption_lines(plan: Plan) -> list[str]:
    summary = plan_labels.format_time_summary(plan) if has_timing(plan) else []
    return [format_disclaimer(plan), *map(collapse_whitespace, summary)]


def _list_node_lines(plan: Plan, step: int) -> list[str]:
    lines = wrap_label(plan, step)
    if has_timing(plan):
        lines.append(plan_labels.format_timing(plan, step))
    if plan.workers:
        assignment = plan.schedule[step]
        lines.append(f"worker {assignment.worker + 1}, {plan_labels.format_interval(assignment)}")
    return lines


def _list_edge_lines(plan: Plan, edge: Edge) -> list[str]:
    prefix = "suggestion, " if edge in plan.suggestions else ""
    reason = wrap(plan.reasons.get((edge.earlier, edge.later), ""), 28, max_lines=3, placeholder=" …")
    return [prefix + format_confidence(plan, edge), *reason]


def _format_html(plan: Plan) -> str:
    edges = [(edge.earlier, edge.later) for edge in plan.display_edges]
    return render_template(
        "plan",
        plan=plan,
        labels=plan_labels,
        layout=DagLayout(plan.groups, edges, node_size=(200, 46)),
        axis=TimeAxis(plan.makespan) if has_timing(plan) else None,
    )


def format_order_check(plan: Plan, order: Sequence[int], *, as_json: bool) -> str:
    violations = plan.broken_by(order)
    # One stated violation decides the verdict. Safety depends on all edges, including the absent ones.
    is_stated = not plan.predicted or any(edge.is_stated for edge in violations)
    if as_json:
        basis = "stated" if is_stated else "predicted"
        return json.dumps(plan.to_dict() | {"safe": not violations, "broken": violations, "basis": basis})
    lines = ["Not safe:" if violations else "Safe: this order breaks no dependency."]
    for edge in violations:
        lines.append(
            f"  step {edge.later + 1} needs step {edge.earlier + 1} first{_explain_edge(plan, edge)}"
        )
        lines += [f"    {wrap_label(plan, step, width=100, max_lines=1)[0]}" for step in edge[:2]]
    for edge in plan.suggestions:
        if order.index(edge.earlier) > order.index(edge.later):
            dependency = f"step {edge.later + 1} may need step {edge.earlier + 1} first"
            lines.append(f"Suggestion, not applied: {dependency}{_explain_edge(plan, edge)}")
    if is_stated:
        return "\n".join([*lines, "This verdict rests on stated dependencies."])
    return "\n".join(
        [*lines, "This verdict rests on predicted dependencies. Check them before you rely on it."]
    )


def _explain_edge(plan: Plan, edge: Edge) -> str:
    reason = plan.reasons.get((edge.earlier, edge.later))
    return f" ({format_confidence(plan, edge)})" + (f": {reason}" if reason else "")


def format_preconditions(sentences: Sequence[Sentence], *, as_json: bool) -> str:
    if as_json:
        return json.dumps({"sentences": list(map(asdict, sentences)), "predicted": True})
    lines = []
    for sentence in sentences:
        lines += [sentence.text, f"  events: {', '.join(event.text for event in sentence.events) or 'none'}"]
        for link in sentence.preconditions:
            lines.append(f"  {link.p:.2f}  {link.source.text} → {link.target.text}")
        lines.append("")
    lines.append("A → B: A made B possible. These are a model's predictions, each with its confidence.")
    return replace_control_characters("\n".join(lines))


def _format_groups(groups: Iterable[Iterable[int]]) -> str:
    return " → ".join(f"[{join_step_numbers(group, ', ')}]" for group in groups)
