"""CLadder v1.5, whose rows have the story, the probabilities and the question in one column."""

import re
from pathlib import Path

from propter.data.benchmarks import base
from propter.errors import InputError, quote_truncated
from propter.example import Example

_REVISION = "18d684e444ed07cc57ae0f3a91ee983a79b8119a"
_URL = f"{base.HUB_URL}/causal-nlp/CLadder/resolve/{_REVISION}/data/full_v1.5_default.csv"
_FILE_NAME = "cladder.csv"
_LAYOUT = base.BenchmarkLayout("cladder", ("prompt",), "label", ("rung", "query_type"))


def _parse_row(row: base.Row) -> Example | None:
    [prompt] = _LAYOUT.pop_texts(row)
    # The question is the last sentence. The period of a decimal number has no space after it.
    if not (match := re.match(r"(?s).+\.(?=\s)", prompt[: prompt.rfind("?") + 1])):
        raise InputError(
            f"expected a story and a question in the column 'prompt', not {quote_truncated(prompt)}."
        )
    return _LAYOUT.build_example(match[0], prompt[match.end() :].strip(), row)


def _convert_download(directory: Path) -> base.Parts:
    return [("cladder", directory / _FILE_NAME)]


SPEC = base.DatasetSpec(
    "cladder",
    "CLadder v1.5 (Jin et al., 2023): association, intervention and counterfactuals in stories",
    {_FILE_NAME: _URL},
    _convert_download,
    row_counts={"cladder.jsonl": 10_112},
    # `desc_id` marks v1's JSON, which lacks the story, and would otherwise pass for CounterBench.
    schemas={("prompt", "formal_form", "question_property", "desc_id"): _parse_row},
    layout=_LAYOUT,
)
