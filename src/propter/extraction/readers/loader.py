"""Loads a procedure with the reader that its file suffix or signature selects."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from propter.errors import InputError, error_context, quote_truncated
from propter.extraction import preprocessing
from propter.extraction.procedure import Procedure
from propter.extraction.readers import delimited, html_page, json_document, markdown
from propter.extraction.statements import remove_statements
from propter.utils.progress import format_count, log_info
from propter.utils.storage import PathLike

_JSON = re.compile(r"""\s*+(?:\{\s*+["}]|(?:\[\s*+)++(?:["{]|\]\s*+\Z))""")
_FENCED_DATA = re.compile(
    r"(?s)\s*+```(?:csv|tsv|json)? *+\n((?:(?!```).)*+)```\s*+"
)  # as copied from a chat
_MARKDOWN_LINE = r"^ {0,3}(?:#++ |\d++\. |[-*] |```)"
_PAGE = re.compile(
    r"(?ims)(?:\s++|<!--.*?-->|<\?[^>]*+>)*+<(?:!doctype|html|head|body|meta|title|script)\b"
    rf"|(?:(?!{_MARKDOWN_LINE})[^\n]*+\n){{1,50}}?<(?:!doctype html|html)\b"  # after HTTP headers
    rf"|\s*+<(?!.*{_MARKDOWN_LINE}).*</\w++>\s*+\Z"  # a fragment, not Markdown that starts and ends with HTML
)


def load_procedure(file: PathLike | None, text: str | None = None) -> Procedure:
    """Parse `file` or `text`, and report the unused input on stderr."""
    location, text = preprocessing.read_input(file, text)
    with error_context(location):
        procedure = read_procedure(text, Path(file or "").suffix)
    for warning in procedure.warnings:
        log_info(warning)
    lines = [quote_truncated(line, 30) for line in map(remove_statements, procedure.skipped_lines) if line]
    log_unused_input(f"Skipped {format_count(len(lines), 'line')}", lines, max_count=8)
    field_names = [quote_truncated(name, 40) for name in dict.fromkeys(procedure.unused_fields)]
    log_unused_input("Unused columns or keys", field_names)
    return replace(procedure, location=location)


def log_unused_input(label: str, items: Sequence[str], max_count: int = 40) -> None:
    if items:
        ellipsis = ", …" if len(items) > max_count else ""
        log_info(f"{label}: {', '.join(items[:max_count])}{ellipsis}")


def read_procedure(text: str, suffix: str = "") -> Procedure:
    """Parse `text`. `suffix` is that of its file, such as ".csv", if it has one."""
    preprocessing.validate_text(text)
    try:
        procedure = _read_by_format(preprocessing.normalize_whitespace(text), suffix.lower())
    except RecursionError:
        raise InputError("the input is nested too deeply.") from None
    title = preprocessing.collapse_whitespace(procedure.title)
    return replace(procedure, title=preprocessing.sanitize_text(title))


def _read_by_format(text: str, suffix: str) -> Procedure:
    if fenced := _FENCED_DATA.fullmatch(text):
        text = fenced[1]
    if _JSON.match(text) or suffix in (".json", ".jsonl", ".jsonld"):
        return json_document.read_json(text)
    if _PAGE.match(text) or suffix in (".html", ".htm", ".xhtml"):
        return html_page.read_page(text)
    if suffix in (".csv", ".tsv") or delimited.has_header(text):
        return delimited.read_delimited(text, "\t" if suffix == ".tsv" else ",")
    return markdown.read_markdown(text)
