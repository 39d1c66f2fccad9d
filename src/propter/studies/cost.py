"""Estimating a trial's time and memory on this machine, by timing a sample of its work."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeVar

import psutil

from propter.data import dataset
from propter.data.dataset import Dataset
from propter.example import Example, group_by_premise
from propter.models.base import remove_label
from propter.training import recipe_loader, sources
from propter.training.recipe import Recipe
from propter.training.sources import SourceData
from propter.training.trainer import Trainer
from propter.utils.rng import SeededRandom

T = TypeVar("T")

_SAMPLE_PREMISE_COUNT = 64  # per source, and of all suites together
_MAX_GENERATED_ROWS = 1_000
_MIN_RELIABLE_SECONDS = 1.0  # a shorter measurement is repeated
_WORKER_STARTUP_SECONDS = 5.0


class Cost(NamedTuple):
    seconds: float
    memory_bytes: int


class CostEstimator:
    """Estimating also reveals bad data or a missing model before any trial starts."""

    def __init__(self) -> None:
        # Trials often share suites, or a model and a source.
        self._suite_cache: dict[str, list[Dataset]] = {}
        self._seconds_per_example_cache: dict[str, float] = {}

    def estimate_cost(self, recipe: Recipe) -> Cost:
        start_time = time.perf_counter()
        probe_recipe = _build_probe_recipe(recipe)
        source_data = sources.load_sources(probe_recipe)
        samples = {name: _sample_premises(data) for name, data in source_data.items()}
        trainer = Trainer.from_recipe(probe_recipe, samples)
        # A worker loads the model twice: to train it and to evaluate it.
        seconds = _WORKER_STARTUP_SECONDS + 2 * (time.perf_counter() - start_time)

        scale_factors = {
            name: _count_training_rows(recipe, name, data) / len(samples[name].training)
            for name, data in source_data.items()
        }
        for stage_index in range(len(recipe.stages)):
            seconds += self._estimate_stage_seconds(recipe, stage_index, trainer, scale_factors)
        memory_bytes = psutil.Process().memory_info().rss
        return Cost(seconds + self._estimate_evaluation_seconds(recipe, trainer), memory_bytes)

    def _estimate_stage_seconds(
        self, recipe: Recipe, stage_index: int, trainer: Trainer, scale_factors: Mapping[str, float]
    ) -> float:
        """`scale_factors` has each source's full size divided by the size of its sample in `trainer`."""
        stage = recipe.stages[stage_index]
        trainer.start_stage(stage_index)
        total_examples = total_seconds = 0.0
        for name, weight in recipe.get_source_weights(stage).items():
            sample = list(chain.from_iterable(trainer.source_data[name].encoded_groups))
            # A repr, since a user's config class need not be hashable.
            key = repr(
                (recipe.model, recipe.sources[name], recipe.precision, stage.batch_size, stage.optimizer)
            )
            if key not in self._seconds_per_example_cache:
                self._seconds_per_example_cache[key] = _measure_seconds_per_item(
                    lambda batch: trainer.time_steps([batch]), sample[: stage.batch_size]
                )
            example_count = stage.epochs * weight * len(sample) * scale_factors[name]
            total_examples += example_count
            total_seconds += example_count * self._seconds_per_example_cache[key]
        if stage.max_steps is None:
            return total_seconds
        return total_seconds * min(1, stage.max_steps * stage.batch_size / total_examples)

    def _estimate_evaluation_seconds(self, recipe: Recipe, trainer: Trainer) -> float:
        def time_prediction(groups: Sequence[list[Example]]) -> float:
            start_time = time.perf_counter()
            with trainer.context.autocast():  # the trainer may have converted frozen weights to bf16
                trainer.model.predict(list(chain.from_iterable(groups)))
            return time.perf_counter() - start_time

        suites = [data.test for data in trainer.source_data.values() if data.test]
        for name in recipe.suites:
            if name not in recipe.get_test_split_suites():
                if name not in self._suite_cache:
                    self._suite_cache[name] = dataset.load_builtin_first(name)
                suites += self._suite_cache[name]
        examples = [remove_label(example) for suite in suites for example in suite.examples]
        groups = SeededRandom("cost").shuffled(group_by_premise(examples))
        if not groups:
            return 0.0
        return len(groups) * _measure_seconds_per_item(time_prediction, groups[:_SAMPLE_PREMISE_COUNT])


def _build_probe_recipe(recipe: Recipe) -> Recipe:
    """Return `recipe` with little generated data."""
    row_counts = {
        f"sources.{name}.count": min(source.generated.generator.count, _MAX_GENERATED_ROWS)
        for name, source in recipe.sources.items()
        if source.generated
    }
    return recipe_loader.override_settings(recipe, row_counts)


def _sample_premises(data: SourceData) -> SourceData:
    groups = SeededRandom("cost").sample(group_by_premise(data.training), _SAMPLE_PREMISE_COUNT)
    return replace(data, training=list(chain.from_iterable(groups)))


def _count_training_rows(recipe: Recipe, source_name: str, probe_data: SourceData) -> int:
    source = recipe.sources[source_name]
    if source.generated and not source.train_rows:
        return source.generated.generator.count
    return len(probe_data.training)


def _measure_seconds_per_item(time_items: Callable[[Sequence[T]], float], items: Sequence[T]) -> float:
    """Time ever longer prefixes of `items`, until one is slow enough to be reliable or none is left."""
    time_items(items[:1])  # warm-up
    count = 1
    while True:
        count = min(4 * count, len(items))
        seconds = time_items(items[:count])
        if seconds >= _MIN_RELIABLE_SECONDS:
            return seconds / count
        if count == len(items):
            return min(time_items(items), time_items(items)) / count
