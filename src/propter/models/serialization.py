"""Saving and loading models as JSON and safetensors. Neither file can name code to import or run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from propter.errors import InputError, error_context
from propter.models import MANIFEST_FILE, WEIGHTS_FILE, check_model_class
from propter.models.loading import get_load_options
from propter.models.migrations import migrate_tensor_name
from propter.models.trainable import TrainableModel
from propter.registry import MODEL_REGISTRY
from propter.utils import storage
from propter.utils.config import validate_value

FORMAT = 2

_CHECKSUM_KEY = "sha256"


def get_model_class(kind: object) -> type[TrainableModel[Any]]:
    model_class = MODEL_REGISTRY.get(str(kind))
    check_model_class(model_class)  # an entry point's class has not been through `register_model`
    return model_class


def read_model_class(directory: Path) -> type[TrainableModel[Any]]:
    _, manifest = storage.read_versioned_json(directory / MANIFEST_FILE, FORMAT)
    with error_context(str(directory / MANIFEST_FILE)):
        return get_model_class(manifest.get("kind"))


def save_model(
    model: TrainableModel[Any], directory: Path, weights: Mapping[str, Tensor] | None = None
) -> None:
    """`weights` replaces the model's own, which under FSDP are only this process's shards."""
    write_tensors(directory / WEIGHTS_FILE, weights or model.trainable_state_dict())
    manifest = {
        "format": FORMAT,
        "kind": model.kind,
        "config": asdict(model.config),
        **model.get_metadata(),
    }
    storage.write_json(directory / MANIFEST_FILE, manifest)  # last, since it marks a run as finished


@torch.random.fork_rng(devices=[])  # initializing the weights must not advance the caller's RNG
def load_model(directory: Path) -> TrainableModel[Any]:
    stored_format, manifest = storage.read_versioned_json(directory / MANIFEST_FILE, FORMAT)
    weights, _ = read_tensors(directory / WEIGHTS_FILE)
    with error_context(str(directory / MANIFEST_FILE)):
        model_class = get_model_class(manifest.pop("kind", None))
        config = validate_value(model_class.config_class, manifest.pop("config", None), "config")
        model = model_class.from_metadata(config, manifest)
        if any(parameter.is_meta for parameter in model.parameters()):  # loading would skip these
            raise InputError(
                "'device_map' offloads some layers, which a run does not support. "
                "Export the run, and load it as 'hf:DIRECTORY'."
            )
        model.load_trainable_state_dict(
            {migrate_tensor_name(name, model.kind, stored_format): tensor for name, tensor in weights.items()}
        )
    if not get_load_options().device_map:
        model.to(model.get_default_device())
    return model.eval()


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    """Write a safetensors file whose metadata includes a checksum of `tensors` and `metadata`."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    metadata = metadata or {}
    checksum = _compute_checksum(tensors, metadata)
    with storage.atomic_write(path, binary=True) as file:
        file.write(safetensors.torch.save(tensors, metadata | {_CHECKSUM_KEY: checksum}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Return the tensors and metadata of a safetensors file, and verify its checksum if it has one."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
            metadata = file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from None
    checksum = metadata.pop(_CHECKSUM_KEY, None)
    if checksum is not None and checksum != _compute_checksum(tensors, metadata):
        raise InputError(f"{path} is damaged: its contents do not match its SHA-256 checksum")
    return tensors, metadata


def _compute_checksum(tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, str(tensor.dtype), tensor.shape]).encode())
        digest.update(tensor.detach().reshape(-1).view(torch.uint8).numpy().data)  # numpy has no bfloat16
    return digest.hexdigest()
