"""A parsed procedure: its steps, their declared dependencies and durations, and the unused input."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from propter.errors import InputError, quote_truncated
from propter.extraction.dependency_graph import Pair
from propter.extraction.links import Link
from propter.extraction.preprocessing import sanitize_text
from propter.tasks.plans import MAX_STEPS

_FENCED_CODE = re.compile(r"(?s)(`{3}|~{3}).*?\1")
_CODE = re.compile(r"(?s)(`{3}|~{3}|`).*?\1")


def remove_code_blocks(text: str) -> str:
    return _FENCED_CODE.sub("", text).strip() or text


def remove_code(text: str) -> str:
    """Remove code blocks and code spans."""
    return _CODE.sub("", text)


class Step(NamedTuple):
    text: str
    number: int | None = None  # as written


@dataclass(frozen=True)
class Procedure:
    steps: Sequence[Step]
    title: str = ""
    # From columns or keys, not from the steps' text.
    declared_links: Sequence[tuple[Pair, Link]] = ()
    declared_minutes: Mapping[int, float] = field(default_factory=dict)  # by step index
    skipped_lines: Sequence[str] = ()
    unused_fields: Sequence[str] = ()  # names of columns or keys
    warnings: Sequence[str] = ()
    location: str = ""  # the file name in error messages

    def __post_init__(self) -> None:
        if not self.steps:
            raise InputError("no step was found. Number the steps, or put each on a separate line.")
        if len(self.steps) == 1:
            raise InputError(
                f"only one step was found, so there is nothing to order: {quote_truncated(self.texts[0])}"
            )
        if len(self.steps) > MAX_STEPS:
            raise InputError(f"there are {len(self.steps):,} steps, and the limit is {MAX_STEPS}.")
        if not all(self.texts):
            raise InputError(f"step {self.texts.index('') + 1} is empty.")

    @property
    def declared_dependencies(self) -> list[Pair]:
        return sorted({pair for pair, _ in self.declared_links})

    @cached_property
    def texts(self) -> list[str]:
        return [sanitize_text(step.text) for step in self.steps]
