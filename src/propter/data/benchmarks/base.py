"""The specification of a published data set, and utilities for its parser and converter."""

import ast
import io
import json
import pickle
import re
import tarfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from propter.errors import InputError, quote_truncated
from propter.example import Example, is_valid_label

HUB_URL = "https://huggingface.co/datasets"
BENCHMARK_KEY = "benchmark"  # in `meta`

Row = dict[str, Any]
Parts = Iterable[tuple[str, Path | Iterable[Row]]]  # each part's name, and its rows or a file of examples

_INTEGER = r"""['"]?(-?\d{1,9})(?:\.0*)?['"]?"""
_STRING_LITERAL = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class BenchmarkLayout(NamedTuple):
    """The columns of a question-answering benchmark. Columns outside the premise and question are `meta`."""

    name: str
    text_columns: tuple[str, ...]
    label_column: str
    breakdown_columns: tuple[str, ...]  # `evaluate` scores each of their values

    def pop_texts(self, row: Row) -> list[str]:
        """Return the text columns. Raise InputError if one of them or a breakdown column is missing."""
        required = (*self.text_columns, *self.breakdown_columns)
        for column in required:
            if row.get(column) is None or not str(row[column]).strip():
                raise InputError(
                    f"the column {column!r} is missing or empty. "
                    f"The layout of {self.name} needs {', '.join(map(repr, required))}."
                )
        for column in self.text_columns:
            if not isinstance(row[column], str):
                raise InputError(
                    f"the column {column!r} must be text, not {quote_truncated(str(row[column]))}."
                )
        return [row.pop(column).strip() for column in self.text_columns]

    def build_meta(self, row: Row) -> Row:
        return row | {BENCHMARK_KEY: self.name}

    def build_example(self, premise: str, question: str, row: Row) -> Example | None:
        """Return None if the row's answer is neither Yes nor No."""
        label = row.pop("label", None)
        return Example(premise, question, label, self.build_meta(row)) if is_valid_label(label) else None


class DatasetSpec(NamedTuple):
    name: str
    summary: str
    urls: Mapping[str, str]  # by file name, which a mirror uses too
    convert: Callable[[Path], Parts]  # takes the download directory
    row_counts: Mapping[str, int] = {}  # by converted file, to detect changes where a URL pins no commit
    # Row parsers, by the columns that identify the schema. A parser pops what it uses; the rest is `meta`.
    # It returns None for a row that is not a yes/no question.
    schemas: Mapping[tuple[str, ...], Callable[[Row], Example | None]] = {}
    layout: BenchmarkLayout | None = None
    # Files in the package that `convert` reads. Their checksum is part of the cache directory's name.
    bundled_paths: tuple[Path, ...] = ()
    test_file: str | None = None  # the key of `urls` that suffices for the part "test", if the rest is large


def pop_required(row: Row, column: str) -> Any:
    if (value := row.pop(column, None)) in (None, ""):
        raise InputError(f"the column {column!r} is missing or empty.")
    return value


def pop_integer_pair(row: Row, column: str) -> tuple[int, int]:
    text = str(pop_required(row, column))
    if not (match := re.fullmatch(rf"[\s\[(]*{_INTEGER}[\s,]+{_INTEGER}[\s\])]*", text)):
        raise InputError(f"{column!r} must be two integers, not {quote_truncated(text)}.")
    return int(match[1]), int(match[2])


def pop_steps(row: Row) -> list[str]:
    steps = pop_required(row, "steps")
    if isinstance(steps, str):
        steps = parse_list_cell(steps)
    if not isinstance(steps, list) or not steps or not all(isinstance(step, str) for step in steps):
        raise InputError("'steps' must be a list of strings.")
    return [" ".join(step.split()) for step in steps]


def parse_list_cell(cell: str) -> Any:
    """Parse a list as JSON, pandas or numpy (which omits commas) writes it, or return None."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if re.fullmatch(r"\[[\s,]*\]", _STRING_LITERAL.sub("", cell).strip()):
        with suppress(SyntaxError, ValueError):
            return [ast.literal_eval(literal) for literal in _STRING_LITERAL.findall(cell)]
    return None


def load_pickle(content: bytes, allowed_globals: Collection[str] = ()) -> Any:
    """Unpickle plain data. Raise ValueError for a global, such as "os.system", outside `allowed_globals`."""

    class RestrictedUnpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if f"{module}.{name}" not in allowed_globals:
                raise ValueError(f"a pickle refers to {module}.{name}, but only plain data is loaded")
            return super().find_class(module, name)

    try:
        return RestrictedUnpickler(io.BytesIO(content)).load()
    except pickle.UnpicklingError as error:
        raise ValueError(f"invalid pickle: {error}") from None


def parse_json_lines(content: bytes) -> list[Row]:
    return [json.loads(line) for line in content.splitlines() if line.strip()]


def iter_archive(directory: Path, pattern: str) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of the tar members whose path ends in `pattern`, without extracting them."""
    with tarfile.open(next(directory.glob("*gz"))) as archive:
        for member in archive:
            is_match = member.isfile() and re.search(rf"(^|/){pattern}$", member.name)
            if is_match and (file := archive.extractfile(member)):
                yield member.name, file.read()
