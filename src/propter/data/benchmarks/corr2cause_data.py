"""Corr2Cause, whose rows have the premise and the hypothesis in one column."""

import re
from pathlib import Path

from propter.data.benchmarks.base import HUB_URL, DatasetSpec, Parts, Row, pop_required
from propter.errors import InputError, quote_truncated
from propter.example import Example, normalize_label

_URL = f"{HUB_URL}/causal-nlp/corr2cause/resolve/42ba12c769e11ff6427c9f52d7db58e3f9bf3e53"
_SPLITS = {"train": "train", "dev": "validation", "test": "test"}  # by published name


def _parse_row(row: Row) -> Example:
    text = str(pop_required(row, "input"))
    if not (match := re.fullmatch(r"\s*(?:premise:)?(.*)hypothesis:(.*)", text, re.IGNORECASE | re.DOTALL)):
        raise InputError(
            f"expected 'Premise: … Hypothesis: …' in the column 'input', not {quote_truncated(text)}."
        )
    if normalize_label(label := row.pop("label", None)) == "2":
        label = False  # of the three classes, only 1 (entailment) is Yes
    return Example(match[1].strip(), match[2].strip(), label, row)


def _convert_download(directory: Path) -> Parts:
    return [
        (_SPLITS[path.stem.removeprefix("corr2cause-")], path) for path in sorted(directory.glob("*.csv"))
    ]


SPEC = DatasetSpec(
    "corr2cause",
    "Corr2Cause (Jin et al., 2024): causation from correlation",
    {f"corr2cause-{name}.csv": f"{_URL}/{name}.csv" for name in _SPLITS},
    _convert_download,
    row_counts={"test.jsonl": 1_162},
    schemas={("input", "num_variables"): _parse_row},
    test_file="corr2cause-test.csv",
)
