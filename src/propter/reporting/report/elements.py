"""The tables, plots and sections of a report."""

import base64
import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from propter.errors import replace_control_characters
from propter.extraction.preprocessing import collapse_whitespace
from propter.reporting.terminal import format_table

_SPREADSHEET_FORMULA = re.compile(r"(?![+-]\d+\.\d+\Z)\s*[=+@-]")


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def to_csv(self) -> str:
        buffer = io.StringIO()
        csv.writer(buffer).writerows(map(_escape_csv, row) for row in (self.columns, *self.rows))
        return buffer.getvalue()

    def to_markdown(self) -> str:
        rows = [self.columns, ["---"] * len(self.columns), *self.rows]
        lines = [f"| {' | '.join(map(_escape_markdown, row))} |" for row in rows]
        return "\n".join([*lines, "", _escape_markdown(self.note)]).rstrip() + "\n"

    def __str__(self) -> str:
        columns = {title: [row[index] for row in self.rows] for index, title in enumerate(self.columns)}
        return replace_control_characters("\n".join([*format_table(columns), "", self.note]).rstrip())


@dataclass(frozen=True)
class Plot:
    name: str
    description: str
    svg: str = field(repr=False)

    @property
    def data_url(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


@dataclass(frozen=True)
class Section:
    title: str
    plots: Sequence[Plot] = ()
    tables: Sequence[Table] = ()


def _escape_csv(text: str) -> str:
    text = replace_control_characters(text)
    return f"'{text}" if _SPREADSHEET_FORMULA.match(text) else text


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", replace_control_characters(collapse_whitespace(text)))
