"""Delimiter detection and row splitting for every reader of CSV and TSV."""

import csv
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from propter.errors import InputError
from propter.utils import storage

_DEFAULT_MAX_CELL_LENGTH = 131_072  # the csv module's default
_QUOTED = re.compile(r'"[^"]*+"')
_FIELD_SIZE_LOCK = threading.Lock()


class CsvError(InputError):
    """A malformed row. `start_index` is the index of its first line, and `end_index` of the last one read."""

    def __init__(self, message: str, start_index: int, end_index: int) -> None:
        super().__init__(message)
        self.start_index, self.end_index = start_index, end_index


def iter_rows(
    lines: Iterable[str], delimiter: str, max_cell_length: int = _DEFAULT_MAX_CELL_LENGTH, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield the index of each row's first line, and its cells. Raise CsvError for a malformed row."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    while True:
        line_index = reader.line_num
        with _FIELD_SIZE_LOCK:  # the limit is process-wide, so it is restored before other code runs
            previous_limit = csv.field_size_limit(max_cell_length)
            try:
                cells = next(reader, None)
            except csv.Error as error:
                raise CsvError(str(error), line_index, reader.line_num - 1) from None
            finally:
                csv.field_size_limit(previous_limit)
        if cells is None:
            return
        yield line_index, cells


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the stripped cells of `line`, which may have unbalanced quotes."""
    [(_, cells)] = iter_rows([line], delimiter, storage.MAX_CHARACTERS, strict=False)
    return [cell.strip() for cell in cells]


def detect_delimiter(
    lines: Sequence[str], candidates: Sequence[str], is_header: Callable[[list[str]], bool] | None = None
) -> str | None:
    """Return the first of `candidates` that matches the most `lines`, or None if none matches.

    A delimiter matches if it occurs outside quotes or, given `is_header`, if it splits off a header's cells.
    """
    if is_header:
        counts = [sum(is_header(split_line(line, delimiter)) for line in lines) for delimiter in candidates]
    else:
        unquoted = [(_QUOTED.sub("_", line) if '"' in line else line).strip() for line in lines]
        counts = [sum(delimiter in line for line in unquoted) for delimiter in candidates]
    return candidates[counts.index(max(counts))] if any(counts) else None
