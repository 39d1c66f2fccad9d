"""Lines split into cells, for edge tables, adjacency matrices and adjacency lists."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from propter.errors import quote_truncated
from propter.graphs.readers.builder import GraphBuilder
from propter.graphs.readers.lines import Lines
from propter.utils import csv_parsing
from propter.utils.progress import log_info

Row = tuple[int, list[str]]  # a line number, and the cells up to the last that is not empty

_R_ROW_INDEX = re.compile(r"^\s*+\[\d++,\]")


class Table(NamedTuple):
    rows: list[Row]
    delimiter: str
    lines: Lines

    def is_quoted(self, line_number: int, cell: str) -> bool:
        return f'"{cell}"' in self.lines[line_number]

    def count_title_rows(self) -> int:
        """Count the leading rows that have only one non-empty cell."""
        indices = (index for index, (_, cells) in enumerate(self.rows) if sum(map(bool, cells)) > 1)
        return next(indices, len(self.rows))


def detect_delimiter(lines: Iterable[str]) -> str:
    """Return the delimiter that most `lines` have outside quotes, or a space if they have none."""
    lines = [_R_ROW_INDEX.sub("", line) if "[" in line else line for line in lines]
    return csv_parsing.detect_delimiter(lines, "\t;|,") or " "


def split_cells(line: str, delimiter: str) -> list[str]:
    """Split `line` at every delimiter, even inside quotes. Unlike `parse_table`, this never raises."""
    return [cell.strip().strip('"') for cell in (line.split() if delimiter == " " else line.split(delimiter))]


def parse_table(lines: Lines, delimiter: str, builder: GraphBuilder) -> Table:
    """Parse `lines` as CSV, dropping empty rows and empty leading columns. Raise InputError if malformed."""

    def normalize_line(line: str) -> str:
        if delimiter == " ":
            line = " ".join(_R_ROW_INDEX.sub("", line).split())
        elif '" ' in line:  # strict parsing rejects padding after a closing quote
            line = re.sub(rf'" ++(?=[{delimiter}]|$)', '"', line)
        return line + "\n"

    line_numbers, rows = list(lines), []
    try:
        for index, raw_cells in csv_parsing.iter_rows(map(normalize_line, lines.values()), delimiter):
            cells = [" ".join(cell.split()) for cell in raw_cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((line_numbers[index], cells))
    except csv_parsing.CsvError as error:
        cause = str(error).replace("unexpected end of data", "a quote is not closed")
        raise builder.create_error(line_numbers[error.start_index], f"not valid CSV: {cause}.") from None
    if rows and not any(cells[0] for _, cells in rows):
        offset = min(next(index for index, cell in enumerate(cells) if cell) for _, cells in rows)
        rows = [(number, cells[offset:]) for number, cells in rows]
    return Table(rows, delimiter, lines)


def has_row_index(rows: list[Row]) -> bool:
    """Whether the first column counts the rows, from 0 as pandas does or from 1 as R does."""
    return any(
        all(cells[0] == str(index) for index, (_, cells) in enumerate(rows, start)) for start in (0, 1)
    )


def report_skipped(table: Table, line_number: int, reason: str) -> None:
    line = quote_truncated(table.lines[line_number].strip())
    log_info(f"Skipped line {line_number} of the graph file, which {reason}: {line}")
