"""Reads a procedure from CSV or TSV."""

import io
import re
from dataclasses import replace
from itertools import islice, pairwise

from propter.errors import InputError
from propter.extraction.procedure import Procedure
from propter.extraction.readers import fields, tables
from propter.utils import csv_parsing

_DELIMITERS = "\t;,|"
_MARKDOWN_LINE = re.compile(r"\s*+(?:```|\||[-*] |\d++\. |:?-[\s|:-]*+$)")
_MAX_TITLE_LINES = 10  # above the header
_MAX_HEADER_LENGTH = 10_000


def has_header(text: str) -> bool:
    """Whether `text`, which has no file suffix to identify it, starts with a delimited header and a row."""
    if not (header := _find_header(text)):
        return False
    line_index, _, names = header
    lines = text.split("\n", line_index + 2)[: line_index + 2]
    is_unambiguous = not line_index or sum(bool(fields.get_role(name)) for name in names) > 1
    return is_unambiguous and not any(map(_MARKDOWN_LINE.match, lines))


def read_delimited(text: str, default_delimiter: str) -> Procedure:
    line_index, delimiter, _ = _find_header(text) or (0, default_delimiter, [])
    *title_lines, body = text.split("\n", line_index)
    try:
        rows = [
            [cell.strip() for cell in cells]
            for _, cells in csv_parsing.iter_rows(io.StringIO(body), delimiter)
            if "".join(cells).strip()
        ]
    except csv_parsing.CsvError as error:
        raise InputError(f"line {line_index + error.end_index + 1} is not valid CSV: {error}.") from None
    if not any(any(row[1:]) for row in rows) and not (rows and tables.is_step_header(rows[0])):
        rows.insert(0, ["step"])  # a single column needs no header
    procedure = tables.read_tables([rows])
    skipped_lines = [line.strip(f"{delimiter} ") for line in title_lines]
    return replace(procedure, skipped_lines=[*filter(None, skipped_lines), *procedure.skipped_lines])


def _find_header(text: str) -> tuple[int, str, list[str]] | None:
    """Return the header's line index, delimiter and column names."""
    lines = [line[:_MAX_HEADER_LENGTH] for line in islice(io.StringIO(text), 2 * _MAX_TITLE_LINES)]
    nonblank_lines = [(index, line) for index, line in enumerate(lines) if line.strip()]
    for (index, line), (_, next_line) in pairwise(nonblank_lines[: _MAX_TITLE_LINES + 2]):
        candidates = [delimiter for delimiter in _DELIMITERS if delimiter in next_line]
        if delimiter := csv_parsing.detect_delimiter([line], candidates, _is_header):
            return index, delimiter, [name for name in csv_parsing.split_line(line, delimiter) if name]
    return None


def _is_header(cells: list[str]) -> bool:
    names = [cell for cell in cells if cell]
    return len(names) > 1 and tables.is_step_header(names)
