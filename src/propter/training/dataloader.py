"""The batches of a stage. Each is a function of the seed and the step, so resuming needs no sampler state."""

import math
from collections.abc import Mapping
from itertools import chain, cycle

from propter.models.trainable import EncodedExample
from propter.training.recipe import Recipe
from propter.training.sources import SourceData
from propter.utils.rng import SeededRandom


class BatchSampler:
    """A sequence with one batch for each step of the stage."""

    def __init__(self, recipe: Recipe, stage_index: int, source_data: Mapping[str, SourceData]) -> None:
        stage = recipe.stages[stage_index]
        self._seed_key = ("batches", recipe.seed, stage_index)
        self._batch_size = stage.batch_size
        # For each source: its groups, and the number of examples that an epoch takes from them.
        self._quotas: list[tuple[list[list[EncodedExample]], int]] = []
        for name, weight in recipe.get_source_weights(stage).items():
            groups = source_data[name].encoded_groups
            self._quotas.append((groups, math.ceil(weight * sum(map(len, groups)))))
        self.steps_per_epoch = math.ceil(sum(quota for _, quota in self._quotas) / stage.batch_size)
        self._step_count = self.steps_per_epoch * stage.epochs
        if stage.max_steps is not None:
            self._step_count = min(self._step_count, stage.max_steps)
        self._cached_epoch: int | None = None
        self._epoch_examples: list[EncodedExample] = []

    def __len__(self) -> int:
        return self._step_count

    def __getitem__(self, step: int) -> list[EncodedExample]:
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._cached_epoch:
            self._cached_epoch, self._epoch_examples = epoch, self._sample_epoch(epoch)
        return self._epoch_examples[index * self._batch_size : (index + 1) * self._batch_size]

    def _sample_epoch(self, epoch: int) -> list[EncodedExample]:
        rng = SeededRandom(*self._seed_key, epoch)
        sampled_groups = []
        for groups, remaining_count in self._quotas:
            for group in cycle(rng.shuffled(groups)):
                sampled_groups.append(group[:remaining_count])
                remaining_count -= len(group)
                if remaining_count <= 0:
                    break
        return list(chain.from_iterable(rng.shuffled(sampled_groups)))
