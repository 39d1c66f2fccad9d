"""Reads the predictions that an evaluation saved."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from propter.data.files import SUFFIXES, read_examples
from propter.errors import InputError
from propter.evaluation.evaluator import PREDICTIONS_FILE
from propter.evaluation.metrics import Scores, compute_scores
from propter.example import Example, threshold_probability
from propter.tasks import detect_task

Questions = tuple[tuple[str, str, bool | None], ...]


@dataclass(frozen=True)
class PredictionSet:
    """A test set with a model's `p_yes` in the `meta` of each example."""

    name: str
    examples: list[Example]

    @cached_property
    def questions(self) -> Questions:
        """A key that identifies the test set. Unlike `name`, it does not depend on file paths."""
        return tuple((example.premise, example.hypothesis, example.label) for example in self.examples)

    @cached_property
    def labels(self) -> list[bool]:
        return [bool(example.label) for example in self.examples]

    @cached_property
    def answers(self) -> list[bool | None]:
        return [threshold_probability(example.meta["p_yes"]) for example in self.examples]

    @cached_property
    def scores(self) -> Scores:
        return compute_scores(self.labels, self.answers, [example.premise for example in self.examples])

    @cached_property
    def task(self) -> str:
        return task.name if (task := detect_task(self.examples[0])) else ""

    @property
    def is_file(self) -> bool:
        return Path(self.name).suffix.lower() in SUFFIXES

    @cached_property
    def family_and_size(self) -> tuple[str, int] | None:
        """Parsed from the name of a suite or file, such as "flipped-07"; None for any other name."""
        path = Path(self.name)
        if not (match := re.fullmatch(r"(.+)-(\d{1,9})", path.stem if self.is_file else path.name)):
            return None
        task = detect_task(self.examples[0])
        # The published d-separation files have the same names as the transitivity ones.
        needs_task_prefix = self.is_file and not (task and task.has_published_families)
        return f"{self.task} {match[1]}".strip() if needs_task_prefix else match[1], int(match[2])


def read_predictions(directory: Path) -> list[PredictionSet]:
    if not (directory / PREDICTIONS_FILE).exists():
        raise InputError(
            f"{directory} has no {PREDICTIONS_FILE}. Run `propter evaluate RUN DATA -o {directory}`."
        )
    examples_by_name: dict[str, list[Example]] = {}
    for example in read_examples(directory / PREDICTIONS_FILE):
        name, p_yes = example.meta.get("data"), example.meta.get("p_yes", "")
        if not (isinstance(name, str) and isinstance(p_yes, int | float | None)):
            raise InputError(f"{example.location}: not a row that `propter evaluate` wrote.")
        examples_by_name.setdefault(name, []).append(example)
    return [PredictionSet(name, examples) for name, examples in examples_by_name.items()]
