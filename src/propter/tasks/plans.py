"""Plans: must one step of a procedure happen before another? (Lal et al., CaT-Bench)"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, islice
from typing import Any

from propter.errors import InputError, quote_truncated
from propter.example import Example
from propter.tasks.base import Generator, Span, SpanPair, TextTask
from propter.tasks.names import Split, assign_split
from propter.tasks.procedure_generator import generate_procedure
from propter.utils.config import IntRange
from propter.utils.rng import SeededRandom

MAX_STEPS = 500
_MIN_DISTANT_GAP = 3  # between step numbers, for the paper's "distant" slice

_QUESTION = re.compile(
    r"must\s+step\s+(\d{1,9})\s+happen\s+(before|after)\s+step\s+(\d{1,9})\s*\??", re.IGNORECASE
)


def format_plan(steps: Sequence[str]) -> str:
    return "\n".join(f"{number}. {' '.join(step.split())}" for number, step in enumerate(steps, start=1))


def build_example(premise: str, earlier: int, later: int, label: Any, meta: dict[str, Any]) -> Example:
    """Build an example with the "before" and "after" questions about two 0-based step indices."""
    before = f"Must step {earlier + 1} happen before step {later + 1}?"
    after = f"Must step {later + 1} happen after step {earlier + 1}?"
    return Example(premise, before, label, meta, rewording=after)


@lru_cache(maxsize=1024)
def parse_plan(premise: str) -> tuple[str, tuple[Span, ...]]:
    """Return `premise` as `format_plan` renders it, and the span of each step in that text."""
    steps: list[str] = []
    for line in filter(str.strip, premise.splitlines()):
        numbered = re.match(r"\s*(?:step\s*)?(\d{1,9})[.):](?:\s|$)(.*)", line, re.IGNORECASE)
        if numbered and int(numbered[1]) == len(steps) + 1:
            steps.append(numbered[2])
        elif numbered or not steps:
            raise InputError(
                f"expected a line that starts with '{len(steps) + 1}. ', not {quote_truncated(line)}."
            )
        else:
            steps[-1] += f" {line}"
    if len(steps) > MAX_STEPS:
        raise InputError(f"the plan has {len(steps):,} steps, and the limit is {MAX_STEPS}.")
    text = format_plan(steps)
    return text, tuple(Span(*line.span(), index) for index, line in enumerate(re.finditer(r".+", text)))


def parse_question(question: str) -> tuple[int, int, str]:
    """Return the 0-based indices of the earlier and the later step, and the word "before" or "after"."""
    if not (match := _QUESTION.fullmatch(question.strip())):
        raise InputError(
            f"cannot read {quote_truncated(question)}: expected 'Must step 2 happen before step 5?'"
        )
    left, wording, right = int(match[1]) - 1, match[2].lower(), int(match[3]) - 1
    return (left, right, wording) if wording == "before" else (right, left, wording)


def parse_span_pair(example: Example) -> SpanPair:
    text, steps = parse_plan(example.premise)
    first, second, _ = parse_question(example.hypothesis)
    for index in (first, second):
        if not 0 <= index < len(steps):
            raise InputError(f"there is no step {index + 1} in a plan of {len(steps)}.")
    return SpanPair(text, steps[first], steps[second], steps)


def format_prompt(example: Example) -> str:
    """Quote both steps after the question, so that a model need not look them up by number."""
    text, first, second, _ = parse_span_pair(example)
    quoted = " ".join(f"Step {text[span.start : span.end]}" for span in sorted([first, second]))
    return f"Plan: {text}\nQuestion: {example.hypothesis.strip()} {quoted}"


def get_slices(example: Example) -> dict[str, str]:
    first, second, wording = parse_question(example.hypothesis)
    return {
        "dependency": "DEP" if example.label else "NONDEP",
        "wording": wording,
        "distance": "close" if abs(second - first) < _MIN_DISTANT_GAP else "distant",
    }


@dataclass(frozen=True)
class ProcedureGenerator(Generator):
    """Procedures generated from random DAGs, with every pair of steps labeled by reachability."""

    steps: IntRange = (4, 12)

    def __post_init__(self) -> None:
        if self.steps[0] < 2 or self.steps[1] > MAX_STEPS:
            raise InputError(f"a generated procedure has 2 to {MAX_STEPS} steps.")

    def describe(self) -> str:
        return f"{self.count:,} pairs of steps in procedures written from random DAGs"

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        remaining = self.count
        while remaining:
            steps, graph = generate_procedure(rng.randint(*self.steps), rng)
            if assign_split(premise := format_plan(steps)) != split:
                continue
            for earlier, later in islice(combinations(range(len(steps)), 2), remaining):
                label = str(later) in graph.find_descendants(str(earlier))
                yield build_example(premise, earlier, later, label, {})
                remaining -= 1


TASK = TextTask(
    name="plans",
    summary="Must one step of a procedure happen before another?",
    training_sets={"procedures": ProcedureGenerator(count=10_000)},
    question_pattern=re.compile(r"must\s+step\b", re.IGNORECASE),
    read=parse_span_pair,
    instructions={
        "standard": "Read the plan, then say whether one step depends on the other. Answer yes or no.",
        "alternate": "Is the order of these two steps forced by cause and effect? Reply with yes or no.",
    },
    format_prompt=format_prompt,
    get_slices=get_slices,
)
