"""Selects each step's duration: from the options, a column or key, the step's text, or else an assumption."""

import re
from collections.abc import Mapping, Sequence
from statistics import median

from propter.errors import InputError, error_context, quote_truncated
from propter.extraction.dependency_graph import validate_step_indices
from propter.extraction.durations import MAX_MINUTES, parse_duration
from propter.extraction.procedure import Procedure
from propter.extraction.readers.loader import log_unused_input
from propter.extraction.step_durations import find_step_duration

# A text states the durations of its long steps, so their median would overestimate the others.
_DEFAULT_MINUTES = 5.0


def resolve_durations(
    procedure: Procedure, overrides: Mapping[int, float | str], default: float | str | None
) -> tuple[list[float], list[int]]:
    """Return the minutes of each step, and the indices of the steps for which they are assumed."""
    validate_step_indices(list(overrides), len(procedure.steps))
    declared = procedure.declared_minutes
    if default is None:
        default = median(declared.values()) if declared else _DEFAULT_MINUTES
    default_minutes = _convert_to_minutes(default)
    minutes: list[float | None] = []
    unused_phrases = []
    for index, text in enumerate(procedure.texts):
        if index in overrides or index in declared:
            minutes.append(_convert_to_minutes(overrides.get(index, declared.get(index, 0))))
            continue
        with error_context(procedure.location), error_context(f"step {index + 1}"):
            value, phrases = find_step_duration(text)
        minutes.append(value)
        unused_phrases += [f"{quote_truncated(phrase, 40)} in step {index + 1}" for phrase in phrases]
    log_unused_input("Not read as a step's duration", unused_phrases)
    assumed = [index for index, value in enumerate(minutes) if value is None]
    return [default_minutes if value is None else float(value) for value in minutes], assumed


def parse_duration_options(assignments: Sequence[str]) -> dict[int, str]:
    """Convert values of --duration, such as "3=20min", to durations by step index."""
    durations = {}
    for assignment in assignments:
        if not (match := re.fullmatch(r"\s*(\d{1,9})\s*=(.*)", assignment)):
            raise InputError(f"--duration takes I=TIME, as in 3=20min, not {assignment!r}.")
        durations[int(match[1]) - 1] = match[2]
    return durations


def _convert_to_minutes(duration: float | str) -> float:
    if isinstance(duration, str):
        return float(parse_duration(duration))
    if not 0 <= duration <= MAX_MINUTES:
        raise InputError(f"a duration must be between 0 and {MAX_MINUTES:,} minutes, not {duration!r}.")
    return float(duration)
