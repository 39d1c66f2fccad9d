"""The prompts that `propter evaluate` would send, and the grading of replies, for every integration."""

from typing import NamedTuple

from propter.data import dataset
from propter.data.dataset import Data
from propter.data.few_shot import FewShotConfig
from propter.data.files import log_left_out
from propter.example import Example, expand_paraphrases, format_label
from propter.tasks.answer_extraction import extract_answer
from propter.tasks.axioms.axiom import load_axiom
from propter.utils.storage import PathLike


class Question(NamedTuple):
    prompt: str
    answer: str  # "Yes" or "No"
    example: Example
    data: str  # the file or suite that it is from


def load_questions(data: Data, few_shot: FewShotConfig, task: PathLike | None) -> list[Question]:
    questions, axioms = [], [load_axiom(task)] if task else []
    for source in dataset.load_datasets(data):
        source.require_labels()
        log_left_out(source.name, source.left_out_count)
        examples = expand_paraphrases(source.with_axioms(axioms).examples)
        for prompt, example in zip(few_shot.format_prompts(examples), examples, strict=True):
            questions.append(Question(prompt, format_label(bool(example.label)), example, source.name))
    return questions


def grade_reply(reply: str, expected: str, *, truncated: bool = False) -> bool | None:
    """Return whether `reply` gives the `expected` answer, "Yes" or "No", or None if it gives none."""
    answer = extract_answer(reply, truncated=truncated)
    return None if answer is None else format_label(answer) == expected
