"""Prompts for language models, in the format of Vashishtha et al., appendix E."""

from collections.abc import Sequence

from propter.example import Example, format_label
from propter.tasks import detect_task, transitivity
from propter.tasks.base import Task

INSTRUCTION = "Answer in 'Yes' or 'No' only."

_FEW_SHOT_HEADER = "Following the given examples answer the question{}:"


def get_prompt_task(example: Example) -> Task:
    """A question that no task recognizes is prompted like a transitivity question."""
    return detect_task(example) or transitivity.TASK


def format_question(example: Example) -> str:
    return get_prompt_task(example).format_question(example)


def format_prompt(example: Example, shots: Sequence[Example] = ()) -> str:
    query = f"{format_question(example)} {INSTRUCTION}"
    if not shots:
        return query
    demonstrations = [f"{format_question(shot)}: {format_label(bool(shot.label))}" for shot in shots]
    return "\n\n".join(
        [_FEW_SHOT_HEADER.format(get_prompt_task(example).prompt_topic), *demonstrations, query]
    )
