"""A baseline whose only features are the positions of the two spans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from propter.example import Example
from propter.models.trainable import TrainableModel
from propter.tasks import get_text_task
from propter.utils.config import PositiveInt, max_value


@dataclass(frozen=True)
class PositionBaselineConfig:
    reach: Annotated[PositiveInt, max_value(1_000)] = 12  # distances are clamped to this


class PositionBaseline(TrainableModel[tuple[int, ...]]):
    """Logistic regression on three one-hot distances: between the spans, from the start, and to the end."""

    kind = "positions"
    reads_free_text = False
    config_class = PositionBaselineConfig
    config: PositionBaselineConfig
    max_batch_tokens = 100_000

    def __init__(self, config: PositionBaselineConfig) -> None:
        super().__init__(config)
        self.weights = nn.Parameter(torch.zeros(3, 2 * config.reach + 1))

    def encode(self, example: Example) -> tuple[int, ...]:
        _, first, second, steps = get_text_task(example).read(example)
        return second.position - first.position, first.position, len(steps) - second.position

    def compute_logits(self, batch: Sequence[tuple[int, ...]]) -> Tensor:
        max_distance = self.config.reach
        buckets = torch.tensor(batch, device=self.device).clamp(-max_distance, max_distance) + max_distance
        return self.weights.gather(1, buckets.T).sum(0)
