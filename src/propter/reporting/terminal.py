"""Plain-text formatting of scores, tables and API usage."""

from collections.abc import Mapping

from propter.evaluation.question_answering import Answer
from propter.example import format_label
from propter.tasks.grammar import quote_name
from propter.tasks.graph_task import format_set


def format_score(value: float) -> str:
    return f"{min(value, 0.999) if value < 1 else value:.3f}"  # only a perfect score rounds to 1.000


def format_mean_and_std(mean: float, std: float | None) -> str:
    return format_score(mean) if std is None else f"{format_score(mean)} ± {std:.3f}"


def format_table(columns: dict[str, list[str]]) -> list[str]:
    """Return aligned lines. A table fitted to a narrow terminal or a pipe would truncate names."""
    padded_columns = []
    for index, (title, cells) in enumerate(columns.items()):
        width = max(map(len, [title, *cells]))
        pad = str.rjust if index else str.ljust
        padded_columns.append([pad(cell, width) for cell in [title, "─" * width, *cells]])
    return ["  ".join(row).rstrip() for row in zip(*padded_columns, strict=True)]


def format_usage(usage: Mapping[str, int]) -> str:
    counts = (
        f"{name.replace('_', ' ')} {count:,}" for name, count in usage.items() if count or name == "requests"
    )
    return f"Usage: {', '.join(counts)}."


def _format_search_result(answer: Answer) -> str | None:
    if answer.instrument is not None:
        given = (
            f" given {format_set(map(quote_name, answer.conditioning_set))}"
            if answer.conditioning_set
            else ""
        )
        return quote_name(answer.instrument) + given
    members = answer.frontdoor_set if answer.backdoor_set is None else answer.backdoor_set
    return None if members is None else format_set(map(quote_name, members))


def format_answer(answer: Answer) -> str:
    verdict = format_label(answer.answer)
    if answer.predicted:
        lines = [f"{verdict} (a prediction, with no proof)"]
    else:
        lines = [_format_search_result(answer) or verdict, f"Proof:      {answer.proof}"]
    if answer.variables:
        lines.append(f"Variables:  {', '.join(map(quote_name, answer.variables))}")
    if answer.p_yes is not None:
        lines.append(f"Model:      P(yes) = {answer.p_yes:.3f}")
    return "\n".join(lines)
