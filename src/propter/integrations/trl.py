"""Data for TRL's SFT and GRPO trainers, and rewards for GRPO."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from datasets import Dataset, IterableDataset

from propter.data.dataset import Data
from propter.data.few_shot import FewShotConfig
from propter.example import format_label
from propter.integrations.certificates import (
    deserialize_example,
    format_certificate_prompt,
    grade_certified_reply,
    serialize_example,
    write_completion,
)
from propter.integrations.curriculum_stream import CurriculumStream
from propter.integrations.questions import Question, grade_reply, load_questions
from propter.tasks.prompts import format_prompt
from propter.utils.storage import PathLike

Turn = str | Sequence[Mapping[str, str]]  # plain text, or a chat's messages


def sft_data(
    data: Data,
    *,
    proofs: bool = False,
    certificates: bool = False,
    chat: bool = True,
    task: PathLike | None = None,
) -> Dataset:
    """Prompts and completions. `proofs` adds a trace in a <think> block, and `certificates` a certificate."""
    rows = []
    for question in load_questions(data, FewShotConfig(), task):
        reply = question.answer
        if proofs or certificates:
            reply = write_completion(question.example, trace=proofs, certificate=certificates)
        completion = _format_turn("assistant", reply, chat) if chat else f" {reply}"
        rows.append({"prompt": _format_prompt(question, certificates, chat), "completion": completion})
    return Dataset.from_list(rows)


def grpo_data(
    data: Data, *, certificates: bool = False, chat: bool = True, task: PathLike | None = None
) -> Dataset:
    """Prompts, and the column `answer` for `reward`. `certificates` adds `example` for its reward."""
    questions = load_questions(data, FewShotConfig(), task)
    return Dataset.from_list([_build_grpo_row(question, certificates, chat) for question in questions])


def grpo_stream(
    stream: CurriculumStream, *, certificates: bool = False, chat: bool = True
) -> IterableDataset:
    """The rows of `grpo_data`, generated on demand, so that changes to `stream` apply during a run."""

    def iter_rows() -> Iterator[dict[str, Any]]:
        for example in stream:
            question = Question(
                format_prompt(example), format_label(bool(example.label)), example, "curriculum"
            )
            yield _build_grpo_row(question, certificates, chat)

    return IterableDataset.from_generator(iter_rows)


def _build_grpo_row(question: Question, certificates: bool, chat: bool) -> dict[str, Any]:
    row = {"prompt": _format_prompt(question, certificates, chat), "answer": question.answer}
    return row | ({"example": serialize_example(question.example)} if certificates else {})


def reward(completions: Sequence[Turn], answer: Sequence[str], **_: Any) -> list[float]:
    """1 for the correct answer, and 0 for a wrong, missing or contradictory one."""
    return [
        float(bool(grade_reply(*pair))) for pair in zip(map(_get_reply, completions), answer, strict=True)
    ]


def certificate_reward(completions: Sequence[Turn], example: Sequence[str], **_: Any) -> list[float]:
    """1 for the correct answer with a valid certificate, and 0 for anything else."""
    pairs = zip(map(_get_reply, completions), map(deserialize_example, example), strict=True)
    return [float(grade_certified_reply(*pair)) for pair in pairs]


def _get_reply(turn: Turn) -> str:
    return turn if isinstance(turn, str) else turn[-1].get("content") or ""


def _format_prompt(question: Question, certificates: bool, chat: bool) -> Turn:
    text = format_certificate_prompt(question.example) if certificates else question.prompt
    return _format_turn("user", text, chat)


def _format_turn(role: str, text: str, chat: bool) -> Turn:
    return [{"role": role, "content": text}] if chat else text
