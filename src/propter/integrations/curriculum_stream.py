"""Curriculum problems by index, for reinforcement learning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from propter.example import PAIR_KEY, Example
from propter.tasks.curriculum.generator import CurriculumGenerator
from propter.tasks.names import Split
from propter.utils.config import parse_config, validate_value
from propter.utils.rng import SeededRandom


@dataclass(slots=True)
class CurriculumStream:
    """An endless sequence of examples. Assign to a field, and every later example uses the new value.

    An example depends only on the fields and its index. Unlike in `generate`, rows do not come in pairs.
    """

    difficulty: int | Sequence[int] = CurriculumGenerator.difficulty
    tasks: str | Sequence[str] = CurriculumGenerator.tasks
    style: str | Sequence[str] = CurriculumGenerator.style
    seed: int = 0
    split: Split = "train"

    def __post_init__(self) -> None:
        self[0]  # reports an invalid setting now, rather than inside a trainer

    def __getitem__(self, index: int) -> Example:
        settings = {"difficulty": self.difficulty, "tasks": self.tasks, "style": self.style}
        generator, split = (
            parse_config(CurriculumGenerator, settings),
            validate_value(Split, self.split, "split"),
        )
        example = next(generator.iter_examples(split, SeededRandom("stream", self.seed, split, index)))
        example.meta[PAIR_KEY] = index
        return example

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, count())
