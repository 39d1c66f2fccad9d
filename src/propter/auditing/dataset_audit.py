"""The audit of one data set. The fields of its dataclasses are the keys of `audit --json`."""

from dataclasses import dataclass

from propter.auditing.label_check import (
    FREE_TEXT,
    UNREADABLE,
    ValidationResult,
    format_location,
    validate_examples,
)
from propter.auditing.overlap import ParsedRows, get_text_key
from propter.auditing.shortcuts import compute_shortcut_scores, compute_text_shortcut_scores
from propter.data.dataset import Dataset, suggest_label
from propter.example import Example, format_label
from propter.tasks import detect_task, get_formal_task, normalize_names, parse_example
from propter.tasks.base import UNKNOWN_VARIABLE, FormalTask, TextTask
from propter.utils.progress import format_count


@dataclass(frozen=True)
class Correction:
    row: int
    place: str  # such as "line 7"
    hypothesis: str
    label: str  # the solver's
    proof: str
    fixable: bool  # False where a name is as likely to be wrong as the label


@dataclass(frozen=True)
class IssueSummary:
    rows: list[int]
    first: str  # the first row's location and error message


@dataclass(frozen=True)
class DatasetAudit:
    """Lists of rows hold 0-based indices."""

    path: str
    rows: int
    premises: int  # distinct
    labels: dict[str, int]
    solved: int  # rows that the solver answered
    checked: int  # solved rows that have a label
    wrong_labels: list[int]
    corrections: list[Correction]
    faults: dict[str, IssueSummary]
    duplicates: list[list[int]]  # groups of rows with the same text
    contradictions: list[list[int]]  # the duplicates that have both labels
    shortcuts: dict[str, float]  # accuracy against the file's labels
    unverified: str | None  # why too few labels were checked for the data to pass
    left_out: int  # rows that are not yes/no questions, which `rows` and the indices do not count


def audit_dataset(dataset: Dataset) -> tuple[DatasetAudit, ParsedRows]:
    """Return the audit, and the parsed rows for `find_overlaps`."""
    examples = dataset.examples
    result = validate_examples(examples, UNREADABLE)
    unreadable_rows = set(result.faults.get(UNREADABLE, []))
    unfixable_rows = {*result.faults.get(UNKNOWN_VARIABLE, []), *result.case_dependent_labels}
    parsed_rows = []
    rows_by_text: dict[tuple[str, str], list[int]] = {}
    for row, example in enumerate(examples):
        task = detect_task(example) if example.to_formal() is example else None
        is_parsable = row not in unreadable_rows and isinstance(task, FormalTask) and task.grammar.is_lossless
        parsed_rows.append((example, parse_example(example) if is_parsable else None))
        rows_by_text.setdefault(get_text_key(example), []).append(row)
    duplicates = [rows for rows in rows_by_text.values() if len(rows) > 1]
    labels = [example.label for example in examples]

    def build_correction(row: int) -> Correction:
        example = examples[row]
        formal = example.to_formal()
        label, proof = get_formal_task(formal).solve(normalize_names(formal))
        location, is_fixable = format_location(example, row), row not in unfixable_rows
        return Correction(row, location, example.hypothesis, format_label(label), proof, is_fixable)

    return DatasetAudit(
        path=dataset.name,
        rows=len(examples),
        premises=len({premise for premise, _ in rows_by_text}),
        labels={"Yes": labels.count(True), "No": labels.count(False), "none": labels.count(None)},
        solved=result.solved,
        checked=result.checked,
        wrong_labels=result.wrong_labels,
        corrections=[build_correction(row) for row in result.wrong_labels],
        faults={
            kind: IssueSummary(rows, f"{result.first_locations[kind]}: {result.first_messages[kind]}")
            for kind, rows in result.faults.items()
        },
        duplicates=duplicates,
        contradictions=[rows for rows in duplicates if {True, False} <= {labels[row] for row in rows}],
        shortcuts=_score_shortcuts(parsed_rows),
        unverified=_explain_unverified(examples, result),
        left_out=dataset.left_out_count,
    ), parsed_rows


def _score_shortcuts(rows: ParsedRows) -> dict[str, float]:
    """If a labeled row is not parsed, add the text shortcuts, which are scored on all labeled rows."""
    labeled = [(example, parsed) for example, parsed in rows if example.label is not None]
    parsed_rows = [(parsed, bool(example.label)) for example, parsed in labeled if parsed]
    scores = compute_shortcut_scores(parsed_rows)
    if len(parsed_rows) == len(labeled):
        return scores
    text_scores = compute_text_shortcut_scores([example for example, _ in labeled])
    # Both have `one answer` and `question alone`. Those for the majority of the rows take precedence.
    return scores | text_scores | (scores if 2 * len(parsed_rows) >= len(labeled) else {})


def _explain_unverified(examples: list[Example], result: ValidationResult) -> str | None:
    """Return None if the solver answered at least half of the rows, and checked a label."""
    if 2 * result.solved >= result.rows:
        return None if result.checked else f"no solved row has a label.{suggest_label(examples[0])}"
    summary = f"the solver answered {result.solved:,} of {format_count(result.rows, 'row')}."
    checks = "no solver, so only their duplicates, contradictions, overlap and shortcuts are checked."
    if names := sorted({task.name for task in map(detect_task, examples) if isinstance(task, TextTask)}):
        return f"{summary} Questions about {' and '.join(names)} have {checks}"
    if FREE_TEXT in result.faults:
        return f"{summary} Questions in free text have {checks}"
    if UNREADABLE in result.faults:
        return f"{summary} If they are about an axiom of your own, give it with --task."
    return summary
