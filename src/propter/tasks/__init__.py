"""Task lookup. A task generates and parses one type of question, and a formal task also solves it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from propter.errors import InputError, quote_truncated
from propter.example import Example
from propter.registry import TASK_REGISTRY
from propter.tasks.base import FormalTask, Task, TextTask
from propter.tasks.capitalization import normalize_capitals
from propter.tasks.grammar import Sentence


class ParsedExample(NamedTuple):
    """An example split into sentences, with names separated from keywords."""

    premise: tuple[Sentence, ...]
    question: Sentence


def register_task(task: Task) -> Task:
    """Make `task` and its data sets available to every command. It takes precedence over built-in tasks."""
    if not isinstance(task, Task):
        raise InputError(f"register_task expects an instance of propter.tasks.base.Task, not {task!r}.")
    TASK_REGISTRY.register(task.name, task)
    list_tasks.cache_clear()
    return task


@cache
def list_tasks() -> tuple[Task, ...]:
    return tuple(map(TASK_REGISTRY.get, TASK_REGISTRY.list_names()))


def list_formal_tasks() -> list[FormalTask]:
    return [task for task in list_tasks() if isinstance(task, FormalTask)]


def detect_task(example: Example) -> Task | None:
    if example.task:
        return example.task
    question = example.hypothesis.strip()
    for task in list_tasks():
        if task.matches_question(question):
            return task
    return None


def assign_tasks(examples: list[Example], axioms: Sequence[FormalTask]) -> list[Example]:
    """Set `task` to the axiom or task that matches each question, or to `axioms[0]` if none does."""

    def assign_task(example: Example) -> Example:
        axiom = next((axiom for axiom in axioms if axiom.matches_question(example.hypothesis.strip())), None)
        return replace(example, task=axiom or detect_task(example) or axioms[0])

    return [example if example.task else assign_task(example) for example in examples] if axioms else examples


def get_formal_task(example: Example) -> FormalTask:
    """Return the task of `example`. If none matches, return the closest, whose parser gives the error."""
    task = detect_task(example) or _find_closest_task(example.hypothesis)
    if not isinstance(task, FormalTask):
        raise InputError(
            f"{quote_truncated(example.hypothesis)} is a question about {task.name}, which has no exact "
            "answer. It needs a model such as `plans` or `preconditions`."
        )
    return task


def _find_closest_task(question: str) -> FormalTask:
    words = set(re.findall(r"[\w-]{4,}", question.lower()))
    return max(list_formal_tasks(), key=lambda task: len(words & task.grammar.keywords))


def get_text_task(example: Example) -> TextTask:
    if not isinstance(task := detect_task(example), TextTask):
        names = " and ".join(task.name for task in list_tasks() if isinstance(task, TextTask))
        question = quote_truncated(example.hypothesis)
        raise InputError(f"this model answers questions about {names}, not {question}.")
    return task


def normalize_names(example: Example) -> Example:
    """Apply `normalize_capitals` if `example` belongs to a formal task."""
    task = detect_task(example)
    return normalize_capitals(task.grammar, example) if isinstance(task, FormalTask) else example


def parse_example(example: Example) -> ParsedExample:
    grammar = get_formal_task(example).grammar
    example = normalize_capitals(grammar, example)
    return ParsedExample(grammar.parse_premise(example.premise), grammar.parse_question(example.hypothesis))
