"""Reads the steps' durations from the columns of a table or the keys of JSON objects."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from math import isclose
from typing import NamedTuple

from propter.errors import InputError, error_context, quote_truncated
from propter.extraction.durations import UNIT, is_placeholder, parse_duration, parse_unit

Fields = Mapping[str, Sequence[str]]  # the values of one step's columns or keys


class _Kind(IntEnum):
    """What a field's name says that it holds, in order of precedence."""

    TOTAL = 0
    PART = 1  # such as the preparation time. A step's parts are added.
    AMBIGUOUS = 2  # "Time" may be a time of day, and "Estimate" may be in story points


class _Field(NamedTuple):
    kind: _Kind
    unit: float | None  # in minutes


class DeclaredDurations(NamedTuple):
    minutes: dict[int, float]  # by step index
    field_names: set[str]  # of the fields that were read
    warnings: list[str]


_QUALIFIER = re.compile(
    r"\b(?:est|estimated|expected|planned|approx|approximate|typical|original|step|task|activity|schema|meta"
    r"|in|of|number|work(?:ing)?(?= days)|business|calendar|(?:max )?value)\b"
)
_NAME_PATTERNS = {
    _Kind.TOTAL: r"(?:total )?(?:duration|dur)s?|(?:total|elapsed) time|time (?:required|needed|estimate)"
    r"|takes|how long",
    _Kind.PART: r"(?:prep|preparation|perform|cook|cooking|active|passive|wait|waiting|rest) time",
    _Kind.AMBIGUOUS: r"time|timing|estimate|effort|work|eta|run ?time|",
}
_MAX_NAME_LENGTH = 80
_UNIT_FIELD = re.compile(r"(?:(?:duration|time|estimate|required|total) )*units?(?: text| code)?")
_CLOCK = re.compile(r"\d[:h]\d\d\b")  # may be a time of day
_THOUSANDS = re.compile(r"\b[1-9]\d{0,2}[.,]\d{3}(?!\d)")
_DECIMAL_COMMA = re.compile(r"\d,\d\d?(?!\d)")
_UNIT_WORD = re.compile(rf"\b(?:{UNIT}|mm ss|h?h mm(?: ss)?)")


def _split_words(name: str) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:_MAX_NAME_LENGTH]).lower()
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(minute|hour|day|week)\(s\)", r"\1s", name)))


@lru_cache(maxsize=1024)
def _classify_field(name: str) -> _Field | None:
    """Recognize names such as "Duration (min)", "est_hours", "timeRequired" and "duration/minutes"."""
    words = _split_words(name)
    if is_direction := words.startswith("item list element "):  # a HowToDirection within the step
        words = words.removeprefix("item list element ")
    unit_words = _UNIT_WORD.findall(words)
    noun = " ".join(_UNIT_WORD.sub("", _QUALIFIER.sub("", words)).split())
    unit = (parse_unit(unit_words[0]) or (1 if unit_words[0] == "mm ss" else 60)) if unit_words else None
    if len(unit_words) > 1 or (unit and noun in ("", "needed", "required", "total")):
        # "Days" counts days, but "Day" and "Min" are probably a date and a minimum.
        return _Field(_Kind.TOTAL, unit) if len(unit_words) == 1 and unit_words[0][1:].endswith("s") else None
    kind = next((kind for kind, pattern in _NAME_PATTERNS.items() if re.fullmatch(pattern, noun)), None)
    if kind is None or not (noun or words.startswith("est")):
        return None
    if is_direction or (unit and re.search(rf"\w/{UNIT}$", name)):
        return _Field(_Kind.PART, unit)
    return _Field(_Kind.TOTAL if noun == "time" and words.startswith("est") else kind, unit)


def is_duration_field(name: str) -> bool:
    return _classify_field(name) is not None


def read_durations(rows: Sequence[Fields]) -> DeclaredDurations:
    """Raises InputError for a value that is unreadable or negative, or that contradicts another."""
    cells: dict[int, list[tuple[_Kind, str, float]]] = {}
    warnings = []
    all_names = dict.fromkeys(name for row in rows for name in row)
    fields = {name: field for name in all_names if (field := _classify_field(name))}
    for name, field in sorted(fields.items(), key=lambda item: item[1].kind):
        column = list(_iter_cells(rows, name, field))
        has_unit = any(unit or _has_unit(value) for _, value, unit in column)
        if field.kind is _Kind.AMBIGUOUS and not has_unit:
            continue
        if not has_unit and column and not any(_CLOCK.search(value) for _, value, _ in column):
            column = [(index, value, 1) for index, value, _ in column]
            warnings.append(
                f"The durations in {quote_truncated(name)} have no unit, and are taken as minutes. "
                "To change that, name it as in 'Duration (days)'."
            )
        _check_separators(name, [value for _, value, _ in column])
        for index, value, unit in column:
            # A field of lower precedence is not needed, so it need not be readable.
            if index not in cells or cells[index][0][0] is field.kind is not _Kind.AMBIGUOUS:
                with error_context(f"step {index + 1}, {quote_truncated(name)}"):
                    cells.setdefault(index, []).append((field.kind, name, parse_duration(value, unit)))
    minutes, field_names = {}, set(filter(_is_unit_field, all_names))
    for index, candidates in cells.items():
        (kind, *_), names, values = zip(*candidates, strict=True)
        if kind is _Kind.TOTAL and not isclose(min(values), max(values)):
            raise InputError(
                f"step {index + 1} has different durations in {' and '.join(map(quote_truncated, names))}. "
                "Give it one."
            )
        minutes[index] = sum(values) if kind is _Kind.PART else values[0]
        field_names.update(names)
    return DeclaredDurations(minutes, field_names if minutes else set(), warnings)


def _check_separators(name: str, values: Sequence[str]) -> None:
    """Beside a decimal comma, "1.200" and "1,200" do not have their English meanings."""
    ambiguous = next(filter(_THOUSANDS.search, values), None)
    if ambiguous and any(map(_DECIMAL_COMMA.search, values)):
        raise InputError(
            f"{quote_truncated(name)} has decimal commas, so {quote_truncated(ambiguous)} is ambiguous. "
            "Use decimal points, and no thousands separator."
        )


def _is_unit_field(name: str) -> bool:
    return bool(_UNIT_FIELD.fullmatch(_split_words(name)))


def _iter_cells(rows: Sequence[Fields], name: str, field: _Field) -> Iterator[tuple[int, str, float | None]]:
    """Yield each value with its row index and its unit, which may be in a field such as "Unit"."""
    for index, row in enumerate(rows):
        units = (parse_unit(value) for key in filter(_is_unit_field, row) for value in row[key])
        unit = field.unit or next(filter(None, units), None)
        yield from ((index, value, unit) for value in row.get(name, []) if not is_placeholder(value))


def _has_unit(value: str) -> bool:
    with suppress(InputError):
        parse_duration(value)
        return not _CLOCK.search(value)
    return False
