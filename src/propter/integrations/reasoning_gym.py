"""Importing this module registers `causal_curriculum` and each `causal_TASK` with reasoning-gym."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from reasoning_gym import register_dataset
from reasoning_gym.coaching import BaseCurriculum, RangeAttributeDefinition
from reasoning_gym.dataset import ProceduralDataset

from propter.example import format_label
from propter.integrations import certificates
from propter.integrations.curriculum_stream import CurriculumStream
from propter.integrations.questions import grade_reply
from propter.tasks.curriculum.generator import CurriculumGenerator
from propter.tasks.curriculum.problem import MAX_DIFFICULTY
from propter.tasks.names import Split
from propter.tasks.prompts import format_prompt


@dataclass
class CausalConfig:
    min_difficulty: int = 1
    max_difficulty: int = MAX_DIFFICULTY
    style: str | Sequence[str] = CurriculumGenerator.style
    certificates: bool = False
    split: Split = "train"
    seed: int | None = None
    size: int = 500


class CausalDataset(ProceduralDataset):
    name: ClassVar[str]
    tasks: ClassVar[Sequence[str]]

    def __init__(self, config: CausalConfig) -> None:
        super().__init__(config, config.seed, config.size)
        self._difficulty = config.min_difficulty, config.max_difficulty
        self._stream = CurriculumStream(self._difficulty, self.tasks, config.style, self.seed, config.split)

    def __getitem__(self, index: int) -> dict[str, Any]:
        example = self._stream[index]
        metadata = example.meta | {
            "source_dataset": self.name,
            "source_index": index,
            "level": example.meta["difficulty"],
            "difficulty": {"difficulty": self._difficulty},  # reasoning-gym's format
        }
        question, answer = format_prompt(example), format_label(bool(example.label))
        if self.config.certificates:
            question = certificates.format_certificate_prompt(example)
            answer = certificates.write_completion(example, certificate=True)
            metadata["example"] = certificates.serialize_example(example)
        return {"question": question, "answer": answer, "metadata": metadata}

    def score_answer(self, answer: str | None, entry: dict[str, Any]) -> float:
        """It reads only `entry`, because `get_score_answer_fn` calls it with the default config."""
        if serialized := entry["metadata"].get("example"):
            return float(
                certificates.grade_certified_reply(answer or "", certificates.deserialize_example(serialized))
            )
        return float(bool(grade_reply(answer or "", entry["answer"])))


class CausalCurriculum(BaseCurriculum):
    def __init__(self, name: str) -> None:
        super().__init__(name, CausalConfig)
        self._define_attributes(
            RangeAttributeDefinition(
                name="difficulty",
                levels=list(range(1, MAX_DIFFICULTY + 1)),
                description="Graph size, proof depth and distractors",
                lower_field_name="min_difficulty",
                upper_field_name="max_difficulty",
            )
        )


def _register_tasks(label: str, tasks: Sequence[str]) -> None:
    name = f"causal_{label.replace('-', '_')}"
    dataset_class = type(name, (CausalDataset,), {"name": name, "tasks": tasks, "__module__": __name__})
    globals()[name] = dataset_class  # so that data loader workers can unpickle it
    register_dataset(name, dataset_class, CausalConfig, partial(CausalCurriculum, name))


_register_tasks("curriculum", CurriculumGenerator.tasks)
for _task in dict.fromkeys(key.partition("/")[0] for key in CurriculumGenerator.tasks):
    _register_tasks(_task, [_task])
