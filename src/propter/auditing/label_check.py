"""Validates examples, and checks their labels against the solver."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Final, Literal

from propter.data.benchmarks import get_benchmark
from propter.data.streaming import StreamingDataset
from propter.errors import InputError, UnsupportedQuestionError, error_context, quote_truncated
from propter.example import Example
from propter.tasks import capitalization, detect_task, get_formal_task, get_text_task, parse_example
from propter.tasks.base import FormalTask, ValidationIssue
from propter.tasks.capitalization import NamePair
from propter.utils.progress import format_count

# Either raise InputError, or report an issue of this kind.
UnparsedPolicy = Literal["raise", "unreadable text", "free text with no solver"]

UNREADABLE: Final = "unreadable text"
FREE_TEXT: Final = "free text with no solver"
UNSUPPORTED = "unsupported question"
AMBIGUOUS_NAME = "ambiguous name"
_WRONG_LABEL = "wrong label"
_MAX_PAIRS_SHOWN = 5


@dataclass
class ValidationResult:
    """Lists of rows hold 0-based indices."""

    rows: int = 0
    left_out: int = 0  # rows that are not yes/no questions, which `rows` and the indices do not count
    solved: int = 0  # rows that the solver answered
    answers: bytearray = field(default_factory=bytearray)  # the solver's, for each solved row of a file
    checked: int = 0  # solved rows that have a label
    wrong_labels: list[int] = field(default_factory=list)
    case_dependent_labels: list[int] = field(default_factory=list)  # right if letter case is read otherwise
    faults: dict[str, list[int]] = field(default_factory=dict)  # rows, by kind of issue
    first_locations: dict[str, str] = field(default_factory=dict)  # by kind of issue, or _WRONG_LABEL
    first_messages: dict[str, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return "; ".join(
            f"{kind} in {format_count(len(rows), 'row')}, first at {self.first_locations[kind]}"
            + (" (the answers are predictions, and no label is checked)" if kind == FREE_TEXT else "")
            for kind, rows in {_WRONG_LABEL: self.wrong_labels, **self.faults}.items()
            if rows
        )


def format_location(example: Example, row: int) -> str:
    return example.location.rpartition(", ")[2] or f"example {row + 1}"


def validate_examples(examples: Iterable[Example], on_unparsed: UnparsedPolicy = "raise") -> ValidationResult:
    """Collect issues and wrong labels. A row that no task parses raises InputError, or is an issue."""
    result = ValidationResult()
    for row, example in enumerate(examples if on_unparsed == "raise" else map(Example.to_formal, examples)):
        with error_context(example.location):
            answer, issues, variants = _solve_or_report(example, on_unparsed)
        is_checked = answer is not None and example.label is not None
        is_wrong = is_checked and example.label != answer
        if is_wrong and (pairs := _find_decisive_variants(example, variants)):
            result.case_dependent_labels.append(row)
            variants = pairs
        if variants:
            issues.append(_describe_variants(example, variants))
        result.rows += 1
        if answer is not None:
            result.solved += 1
            result.answers.append(answer)
        if is_checked:
            result.checked += 1
        for issue in issues:
            result.first_locations.setdefault(issue.kind, format_location(example, row))
            result.first_messages.setdefault(issue.kind, issue.message)
            result.faults.setdefault(issue.kind, []).append(row)
        if is_wrong:
            result.first_locations.setdefault(_WRONG_LABEL, format_location(example, row))
            result.wrong_labels.append(row)
    return result


def validate_dataset(
    dataset: StreamingDataset, *, require_labels: bool = False, allow_free_text: bool = False
) -> ValidationResult:
    """Raise InputError for an unparsed row, unless `allow_free_text`. Synthetic data needs no check."""
    left_out_counts = []

    def iter_examples() -> Iterator[Example]:
        for chunk in dataset.iter_chunks():
            left_out_counts.append(chunk.left_out_count)
            if require_labels:
                chunk.require_labels()
            yield from chunk.examples

    if not dataset.generator:
        result = validate_examples(iter_examples(), FREE_TEXT if allow_free_text else "raise")
        return replace(result, left_out=sum(left_out_counts))
    row_count = sum(1 for _ in iter_examples())
    return ValidationResult(row_count, solved=row_count, checked=row_count)


def _solve_or_report(
    example: Example, on_unparsed: UnparsedPolicy
) -> tuple[bool | None, list[ValidationIssue], list[NamePair]]:
    is_text_allowed = on_unparsed == FREE_TEXT or (on_unparsed == UNREADABLE and get_benchmark(example))
    if is_text_allowed and not detect_task(example):
        return None, [ValidationIssue(FREE_TEXT, "no task has this form of question.")], []
    try:
        return _solve_example(example)
    except UnsupportedQuestionError as error:
        return None, [ValidationIssue(UNSUPPORTED, str(error))], []
    except InputError as error:
        if on_unparsed == "raise":
            raise
        return None, [ValidationIssue(on_unparsed, str(error))], []


def check_example(example: Example) -> None:
    """Raise InputError for any issue that `audit` reports, except an ambiguous name."""
    with error_context(example.location):
        if issues := _solve_example(example)[1]:
            raise InputError(issues[0].message)


def _solve_example(example: Example) -> tuple[bool | None, list[ValidationIssue], list[NamePair]]:
    """Return the solver's answer or None, the issues, and the names that differ only in letter case."""
    if not (task := detect_task(example)) and (layout := get_benchmark(example)):
        raise InputError(f"{layout.name} is free text, so it needs a model that reads text, such as hf:NAME.")
    task = task or get_formal_task(example)
    if not isinstance(task, FormalTask):
        get_text_task(example).read(example)
        return None, [], []
    variants = capitalization.find_case_variants(task.grammar, example)
    if variants:
        example = capitalization.normalize_capitals(task.grammar, example)
    issues = task.validate_example(example)
    answer = task.compute_label(example) if all(issue.is_answerable for issue in issues) else None
    return answer, issues, variants


def _find_decisive_variants(example: Example, variants: list[NamePair]) -> list[NamePair]:
    """Return the case variants, if the label is right under a case-sensitive or case-insensitive parse."""
    task = get_formal_task(example)
    if pairs := variants or capitalization.find_capitalized_symbols(task.grammar, example):
        lowercased = replace(example, premise=example.premise.lower(), hypothesis=example.hypothesis.lower())
        for candidate in (example, lowercased):
            with suppress(InputError):  # a Corr2Cause premise may be consistent in only one of them
                if task.compute_label(candidate) == example.label:
                    return pairs
    return []


def _describe_variants(example: Example, pairs: list[NamePair]) -> ValidationIssue:
    premise, question = parse_example(example)
    variables = {name for sentence in (*premise, question) for name in sentence.names + sentence.members}
    descriptions = [
        f"{' and '.join(map(quote_truncated, pair))} are read as "
        + ("two variables" if variables.issuperset(pair) else "one variable")
        for pair in pairs[:_MAX_PAIRS_SHOWN]
    ]
    return ValidationIssue(AMBIGUOUS_NAME, "; ".join(descriptions) + ".")
