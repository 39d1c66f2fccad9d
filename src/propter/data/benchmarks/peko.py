"""PeKo, whose rows are a sentence and two spans of words."""

import re
from collections.abc import Mapping
from pathlib import Path

from propter.data.benchmarks import base
from propter.example import Example
from propter.tasks import preconditions

_URL = "https://github.com/StonyBrookNLP/PeKo/raw/fb6053b0baeafea53cc910d8dd067bc463379727/data/peko_data.tgz"


def _parse_row(row: base.Row) -> Example:
    source, target = _pop_span(row, "source"), _pop_span(row, "target")
    sentence = str(base.pop_required(row, "sent"))
    return preconditions.build_example(sentence, source, target, row.pop("label", None), row)


def _pop_span(row: base.Row, column: str) -> tuple[int, int]:
    if isinstance(event := row.get(column), str):  # a CSV cell holds the repr of the dict
        row[column] = re.sub(r"(?s).*idx\W*?(\[.*?\]).*", r"\1", event)
    elif isinstance(event, Mapping):
        row[column] = event.get("idx")
    return base.pop_integer_pair(row, f"{column}.idx" if f"{column}.idx" in row else column)


def _convert_download(directory: Path) -> base.Parts:
    for _, content in base.iter_archive(directory, r"peko_all\.jsonl"):
        yield "peko_all", base.parse_json_lines(content)


SPEC = base.DatasetSpec(
    "peko",
    "PeKo (Kwon et al., 2020): preconditions between events in news",
    {"peko_data.tgz": _URL},
    _convert_download,
    row_counts={"peko_all.jsonl": 28_948},
    schemas={("sent", "source.idx", "target.idx"): _parse_row},
)
