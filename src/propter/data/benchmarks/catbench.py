"""CaT-Bench, whose rows are either questions or pairs of steps."""

from itertools import product
from pathlib import Path

from propter.data.benchmarks.base import (
    HUB_URL,
    DatasetSpec,
    Parts,
    Row,
    pop_integer_pair,
    pop_required,
    pop_steps,
)
from propter.errors import InputError, quote_truncated
from propter.example import Example
from propter.tasks import plans

_URL = f"{HUB_URL}/vanyacohen/CaT-Bench/resolve/refs%2Fconvert%2Fparquet/default"
_SPLITS = ("train", "validation", "test")
_INDICES_COLUMN = "step_pair_idx_asked_about"


def _parse_question_row(row: Row) -> Example:
    premise = plans.format_plan(steps := pop_steps(row))
    label = row.pop("label", None)
    if "binary_question" not in row:
        indices = pop_integer_pair(row, _INDICES_COLUMN)
        if not all(0 <= index < len(steps) for index in indices):
            raise InputError(
                f"{_INDICES_COLUMN!r} is {list(indices)}, but the steps are 0 to {len(steps) - 1}."
            )
        return plans.build_example(premise, *indices, label, row)
    question = str(pop_required(row, "binary_question"))
    if _INDICES_COLUMN in row:
        indices = pop_integer_pair(row, _INDICES_COLUMN)
        if set(indices) != set(plans.parse_question(question)[:2]):
            raise InputError(f"{quote_truncated(question)} is not about the steps {list(indices)} (0-based).")
    return Example(premise, question, label, row)


def _parse_pair_row(row: Row) -> Example:
    steps = pop_steps(row)
    earlier = _pop_step_indices(row, steps, "destination_text", "earlier_index")
    later = _pop_step_indices(row, steps, "origin_text", "later_index")
    # The hub's rows have no indices, and a plan may repeat a step, so take the closest pair that is in order.
    pair = min(product(earlier, later), key=lambda pair: (pair[0] >= pair[1], abs(pair[1] - pair[0])))
    return plans.build_example(plans.format_plan(steps), *pair, row.pop("label", None), row)


def _pop_step_indices(row: Row, steps: list[str], text_column: str, index_column: str) -> list[int]:
    """Return the indices of the steps that match `text_column` and, if it is set, `index_column`."""
    text = " ".join(str(pop_required(row, text_column)).split())
    if not (indices := [index for index, step in enumerate(steps) if step == text]):
        raise InputError(f"the {text_column} {quote_truncated(text)} is not a step of the plan.")
    if (cell := row.pop(index_column, None)) in (None, ""):
        return indices
    if matches := [index for index in indices if str(cell).strip() in (str(index), f"{index}.0")]:
        return matches
    raise InputError(f"the {index_column} is {cell}, but the {text_column} is step {indices[0]} (0-based).")


def _convert_download(directory: Path) -> Parts:
    return [(split, directory / f"catbench-{split}.parquet") for split in _SPLITS]


SPEC = DatasetSpec(
    "catbench",
    "CaT-Bench (Lal et al., 2024): dependencies between the steps of recipes",
    {f"catbench-{split}.parquet": f"{_URL}/{split}/0000.parquet" for split in _SPLITS},
    _convert_download,
    row_counts={"train.jsonl": 6_934, "validation.jsonl": 808, "test.jsonl": 1_420},
    schemas={
        ("binary_question", _INDICES_COLUMN): _parse_question_row,
        ("steps", "destination_text", "origin_text"): _parse_pair_row,
    },
)
