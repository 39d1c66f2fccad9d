"""Checkpoints: the state that an interrupted run resumes from, in one safetensors file."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from propter.errors import InputError, error_context, quote_truncated
from propter.models import serialization
from propter.models.migrations import migrate_tensor_name
from propter.utils import storage
from propter.utils.config import NonNegativeInt, get_field_names, parse_config

# Checkpoints are numbered like saved models, so that one migration of tensor names serves both.
FORMAT = serialization.FORMAT

_TENSOR_GROUPS = ("weights", "optimizer", "best_weights", "best_attempt")
_FORMAT_1_GROUP_RENAMES = {"optimiser": "optimizer"}
_OPTIMIZER_KEY = re.compile(r"\d+\.\d+\.\w+")
_REQUIRED_EPOCH_KEYS = {"attempt", "stage", "epoch", "step", "validation"}


@dataclass
class TrainState:
    """A run's progress. With the seed, it determines the remaining batches and random numbers."""

    stage: NonNegativeInt = 0
    step: NonNegativeInt = 0  # completed steps of the current stage
    epoch_losses: list[float] = field(default_factory=list)  # step losses of the current epoch
    epochs: list[dict[str, Any]] = field(default_factory=list)  # metrics of each completed epoch
    attempts: list[float] = field(default_factory=list)  # validation accuracy of each completed attempt
    seconds: float = 0.0


@dataclass
class Checkpoint:
    """The field names are the file's metadata key and tensor prefixes."""

    position: TrainState = field(default_factory=TrainState)
    weights: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Tensor] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)  # of the current stage, for early stopping
    best_attempt: dict[str, Tensor] = field(default_factory=dict)  # final weights of the best attempt

    def map_tensors(self, convert: Callable[[dict[str, Tensor]], dict[str, Tensor]]) -> "Checkpoint":
        """Return a checkpoint with `convert` applied to each group of tensors."""
        return Checkpoint(self.position, **{group: convert(getattr(self, group)) for group in _TENSOR_GROUPS})

    def save(self, path: Path) -> None:
        tensors = {
            f"{group}/{name}": tensor
            for group in _TENSOR_GROUPS
            for name, tensor in getattr(self, group).items()
        }
        metadata = {"format": str(FORMAT), "position": json.dumps(asdict(self.position))}
        serialization.write_tensors(path, tensors, metadata)

    @staticmethod
    def load(path: Path, model_kind: str = "") -> "Checkpoint":
        """Read `path`, and migrate the tensor names of an earlier format for `model_kind`."""
        try:
            tensors, metadata = serialization.read_tensors(path)
            stored_format = _parse_format(metadata, path)
            with error_context(f"{path} is damaged"):
                return _parse_checkpoint(tensors, metadata, stored_format, model_kind)
        except InputError as error:
            cause = str(error).removesuffix(".")
            raise InputError(f"{cause}. Restore it, or delete it to train from the start.") from None


def _parse_format(metadata: dict[str, str], path: Path) -> int:
    stored_format = metadata.get("format", "1")
    if stored_format not in map(str, range(1, FORMAT + 1)):
        raise InputError(
            f"{path} has format {quote_truncated(stored_format)}, and this Propter reads up to {FORMAT}."
        )
    return int(stored_format)


def _parse_checkpoint(
    tensors: dict[str, Tensor], metadata: dict[str, str], stored_format: int, model_kind: str
) -> Checkpoint:
    """Validate every part, because a file without a checksum may contain anything."""
    checkpoint = Checkpoint(_parse_train_state(metadata))
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        if stored_format == 1:
            group = _FORMAT_1_GROUP_RENAMES.get(group, group)
        if group not in _TENSOR_GROUPS or (group == "optimizer" and not _OPTIMIZER_KEY.fullmatch(name)):
            raise InputError(f"it has the unknown tensor {quote_truncated(key)}.")
        if group != "optimizer":  # optimizer state is keyed by parameter index, not by name
            name = migrate_tensor_name(name, model_kind, stored_format)
        getattr(checkpoint, group)[name] = tensor
    if not (checkpoint.weights and checkpoint.optimizer):
        raise InputError("its weights or its optimizer state are missing.")
    return checkpoint


def _parse_train_state(metadata: dict[str, str]) -> TrainState:
    values = storage.parse_json(metadata.get("position", "null"), "position")
    if not isinstance(values, dict) or not values.keys() >= set(get_field_names(TrainState)):
        raise InputError("its metadata has no complete 'position'.")
    state = parse_config(TrainState, values, "position.")
    if not all(epoch.keys() >= _REQUIRED_EPOCH_KEYS for epoch in state.epochs):
        raise InputError("an entry of 'position.epochs' is incomplete.")
    return state
