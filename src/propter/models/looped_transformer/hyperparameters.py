"""The settings of `looped-transformer`. docs/transformer.md describes each."""

from dataclasses import dataclass
from typing import Annotated, Literal

from propter.errors import InputError
from propter.utils.config import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Probability,
    max_value,
)


@dataclass(frozen=True)
class LoopedTransformerConfig:
    width: Annotated[PositiveInt, max_value(1_024)] = 48
    heads: PositiveInt = 4
    conv_layers: Annotated[PositiveInt, max_value(20)] = 2
    conv_radius: Annotated[PositiveInt, max_value(10)] = 2
    tokens: Literal["words", "characters"] = "words"
    min_frequency: Probability = 0.01
    exclude_names: bool = True
    mask_punctuation: bool = False
    identity_bias: bool = True
    distance_bias: bool = True
    looped: bool = True
    # Training
    iterations: Annotated[PositiveInt, max_value(100)] = 8
    max_detached_iterations: Annotated[NonNegativeInt, max_value(1_000)] = 8
    word_dropout: Probability = 0.02
    state_noise: NonNegativeFloat = 0.2
    key_noise: NonNegativeFloat = 4.0
    anytime_weight: NonNegativeFloat = 0.0
    hint_weight: NonNegativeFloat = 0.0
    convergence_weight: NonNegativeFloat = 0.3
    activity_weight: NonNegativeFloat = 0.1
    gate_weight: NonNegativeFloat = 0.005
    span_weight: NonNegativeFloat = 0.01
    # Prediction
    tolerance: PositiveFloat = 0.02
    max_iterations: PositiveInt | None = None

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(f"'width' ({self.width}) must be a multiple of 'heads' ({self.heads}).")
