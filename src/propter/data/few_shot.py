"""Few-shot prompts, whose demonstrations come only from training data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from propter.data import download, synthetic
from propter.data.splits import infer_split, load_splits
from propter.errors import InputError, error_context
from propter.example import Example
from propter.tasks import detect_task
from propter.tasks.base import Task
from propter.tasks.prompts import format_prompt, get_prompt_task
from propter.utils.config import NonNegativeInt
from propter.utils.rng import SeededRandom

_POOL_SIZE = 1_000  # synthetic examples to sample from


@dataclass(frozen=True)
class FewShotConfig:
    shots: NonNegativeInt = 0
    shots_from: str | None = None  # by default, the task's training set
    seed: NonNegativeInt = 0

    def format_prompts(self, examples: Sequence[Example]) -> list[str]:
        """Return a prompt for each example. A task's prompts share shots, none with a test premise."""
        test_premises = {example.premise for example in examples}
        shots_by_task: dict[int, list[Example]] = {}  # free text is under id(None)
        prompts = []
        for example in examples:
            task = detect_task(example)
            if self.shots and id(task) not in shots_by_task:
                pool = _load_pool(example, self.shots_from, self.seed)
                pool = [shot for shot in pool if shot.premise not in test_premises]
                shots_by_task[id(task)] = _sample_balanced(pool, self.shots, task, self.seed)
            with error_context(example.location):
                prompts.append(format_prompt(example, shots_by_task.get(id(task), [])))
        return prompts


def _load_pool(query: Example, source: str | None, seed: int) -> list[Example]:
    """Return the training examples of `query`'s task. For free text, prefer the free text in `source`."""
    task = get_prompt_task(query)
    if not source:
        if not (default := task.few_shot_source or next(iter(task.training_sets.values()), None)):
            raise InputError(
                f"{task.name} has no training set to take shots from. Set 'shots_from' to a file."
            )
        if not isinstance(default, str):
            return list(islice(default.iter_examples("train", SeededRandom("shots", seed)), _POOL_SIZE))
        source = default
    if not Path(source).exists() and (dataset := synthetic.find_dataset(source)):
        examples = list(islice(replace(dataset, split="train").iter_examples(seed), _POOL_SIZE))
    else:
        path = Path(source) if Path(source).exists() else download.locate_dataset(source) or Path(source)
        if path.is_file() and infer_split(path) not in ("train", None):
            raise InputError(f"shots come from training data, but {source} is named as another split.")
        train_data = load_splits(path, validation=False, test=False)["train"]
        train_data.require_labels()
        examples = train_data.examples
    if not detect_task(query) and (pool := [example for example in examples if not detect_task(example)]):
        return pool
    if not (pool := [example for example in examples if task.matches_question(example.hypothesis.strip())]):
        raise InputError(f"{source} has no question about {task.name} to take shots from.")
    return pool


def _sample_balanced(pool: list[Example], count: int, task: Task | None, seed: int) -> list[Example]:
    rng = SeededRandom("shots", seed)
    positives = [example for example in rng.shuffled(pool) if example.label is True]
    negatives = [example for example in rng.shuffled(pool) if example.label is False]
    shots = positives[: count - count // 2] + negatives[: count // 2]
    if len(shots) < count:
        subject = task.name if task else "free text"
        raise InputError(
            f"{count} shots need more training examples of {subject} than the {len(positives)} Yes and "
            f"{len(negatives)} No whose premises are not in the test data."
        )
    return rng.shuffled(shots)
