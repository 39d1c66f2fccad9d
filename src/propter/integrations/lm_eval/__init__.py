"""Tasks for lm-evaluation-harness: `propter_choice` scores by likelihood, and `propter_text` by the reply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from propter.data.few_shot import FewShotConfig
from propter.integrations.questions import grade_reply, load_questions
from propter.utils.config import parse_config

TASK_DIRECTORY = Path(__file__).parent  # for --include_path


@dataclass(frozen=True)
class _Settings(FewShotConfig):
    data: str = "flipped-7"
    task: str | None = None


def load_documents(propter: Mapping[str, Any] | None = None, **_: Any) -> Any:
    """The harness mixes `--metadata` with the model's arguments, so the settings are under `propter`."""
    from datasets import Dataset, DatasetDict

    settings = parse_config(_Settings, propter or {})
    questions = load_questions(settings.data, settings, settings.task)
    rows = [{"prompt": question.prompt, "answer": question.answer} for question in questions]
    return DatasetDict(test=Dataset.from_list(rows))


def process_results(document: Mapping[str, str], replies: Sequence[str]) -> dict[str, float]:
    is_correct = grade_reply(replies[0], document["answer"])
    return {"acc": float(bool(is_correct)), "unanswered": float(is_correct is None)}
