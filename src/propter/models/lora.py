"""Adding LoRA adapters to a Hugging Face backbone, and merging them into it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

# These architectures read the weights of these layers without calling them, which bypasses an adapter.
_MAMBA_MODEL_TYPES = ("falcon_h1", "falcon_mamba", "mamba", "mamba2", "nemotron_h")
_MAMBA_BYPASSED_LAYERS = (".out_proj", ".dt_proj")
_REFERENCE_WEIGHT_RMS = 0.05  # at which `relative_lora` leaves an adapter's scale unchanged


def add_lora(backbone: Any, rank: int, *, is_relative: bool) -> None:
    """Freeze `backbone`, and add fp32 adapters to its linear layers."""
    from peft import LoraConfig, inject_adapter_in_model
    from transformers.pytorch_utils import Conv1D  # GPT-2's linear layer

    bypassed_suffixes = _MAMBA_BYPASSED_LAYERS if backbone.config.model_type in _MAMBA_MODEL_TYPES else ()
    layers = {
        name: module
        for name, module in backbone.named_modules()
        if isinstance(module, nn.Linear | Conv1D)
        and not name.startswith(("lm_head", "pooler"))
        and not name.endswith(bypassed_suffixes)
    }
    is_transposed = isinstance(next(iter(layers.values())), Conv1D)
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=[*layers], fan_in_fan_out=is_transposed)
    config.alpha_pattern = {}
    for name, layer in layers.items() if is_relative else ():
        rms = layer.weight.detach().float().square().mean().sqrt()
        config.alpha_pattern[name] = float(config.lora_alpha * rms / _REFERENCE_WEIGHT_RMS)
    with _use_fp32_placeholders([layer.weight for layer in layers.values()]):
        inject_adapter_in_model(config, backbone)


def merge_lora(backbone: nn.Module) -> None:
    from peft.tuners.lora import LoraLayer

    for name, module in list(backbone.named_modules()):
        if isinstance(module, LoraLayer):
            module.merge()
            backbone.set_submodule(name, module.get_base_layer())
    vars(backbone).pop("peft_config", None)


@contextmanager
def _use_fp32_placeholders(weights: Sequence[Tensor]) -> Iterator[None]:
    """peft rounds a new adapter to its base weight's dtype. A placeholder allocates one element."""
    originals = [weight.data for weight in weights]
    for weight in weights:
        weight.data = weight.new_zeros((), dtype=torch.float32).expand(weight.shape)
    yield
    for weight, original in zip(weights, originals, strict=True):
        weight.data = original
