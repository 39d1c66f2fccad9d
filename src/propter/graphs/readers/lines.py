"""Numbered lines and comments, for the line-based formats."""

import re
from collections.abc import Iterator

from propter.errors import InputError
from propter.graphs.readers.builder import MAX_RECORDS

Lines = dict[int, str]  # by line number

# A "#" that starts a cell is part of a name, as in "smoking,# of cigarettes".
_TRAILING_COMMENT = re.compile(r'"[^"]*+"|(?<=[^\s,|])\s++((?:#|//)(?:\s.*+|$))')
# Empty spreadsheet rows, Markdown table rules, and Excel's delimiter hint.
_BLANK = re.compile(r'[\s,;|:=\-]*+|(?:""[,;\t]?)++|sep=.', re.IGNORECASE)


def iter_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    if text.count("\n") > MAX_RECORDS:
        raise InputError(f"the file has more than {MAX_RECORDS:,} lines.")
    return ((number, line) for number, line in enumerate(text.split("\n"), start=1) if line.strip())


def split_comments(text: str) -> tuple[Lines, Lines]:
    """The content of each line, and the comments."""
    lines, comments = {}, {}
    for number, line in iter_lines(text):
        if "#" in line or "//" in line:
            if line.lstrip().startswith(("#", "// ")):
                comments[number] = line.strip()
                continue
            if comment := next((match for match in _TRAILING_COMMENT.finditer(line) if match[1]), None):
                line, comments[number] = line[: comment.start()], comment[1]
        if not _BLANK.fullmatch(line):
            lines[number] = line
    return lines, comments
