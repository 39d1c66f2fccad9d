"""The device, the precision and the process group of a training run."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self, TypeVar

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast_object_list, gather_object
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh

from propter.errors import InputError
from propter.models.loading import LoadOptions, use_load_options
from propter.models.trainable import TrainableModel
from propter.training import fsdp
from propter.training.recipe import Precision
from propter.utils.progress import log_info
from propter.utils.rng import SeededRandom

T = TypeVar("T")


class DistributedContext:
    def __init__(self, model_class: type[TrainableModel[Any]], precision: Precision) -> None:
        if os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true":
            raise InputError("launch without accelerate's use_fsdp option, and pass `--set fsdp=true`.")
        default_device = model_class.get_default_device()
        ddp_kwargs = DistributedDataParallelKwargs(find_unused_parameters=True)
        self.accelerator = Accelerator(
            cpu=default_device.type != "cuda", mixed_precision="no", kwargs_handlers=[ddp_kwargs]
        )
        self.world_size: int = self.accelerator.num_processes
        self.rank: int = self.accelerator.process_index
        self.is_main_process: bool = self.accelerator.is_main_process
        self.device: torch.device = self.accelerator.device
        if default_device.type == "mps" and self.world_size == 1:  # MPS has no process groups
            self.device = default_device
        self._fsdp_mesh: DeviceMesh | None = None
        if precision == "auto":
            precision = "bf16" if model_class.prefers_bf16 and has_fast_bf16(self.device) else "fp32"
        self.precision = precision
        if (requested := os.environ.get("ACCELERATE_MIXED_PRECISION", "no")) not in ("no", precision):
            log_info(
                f"Ignoring accelerate's mixed_precision={requested}: the recipe's precision is {precision}."
            )

    @property
    def uses_fsdp(self) -> bool:
        return self._fsdp_mesh is not None

    def use_load_options(self) -> AbstractContextManager[None]:
        """Return the context in which to build a model, so that frozen weights load in their final dtype."""
        return use_load_options(LoadOptions(bf16_autocast=self.precision == "bf16"))

    def move_to_device(self, model: TrainableModel[Any]) -> TrainableModel[Any]:
        if self.world_size > 1 and (module := model.get_fsdp_module()) is not None:
            compute_dtype = torch.bfloat16 if self.precision == "bf16" else torch.float32
            self._fsdp_mesh = fsdp.shard_module(module, self.accelerator, compute_dtype)
            return model
        model.to(self.device)
        if self.precision == "bf16":
            model.prepare_for_bf16()
        return model

    def autocast(self) -> AbstractContextManager[Any]:
        # accelerate fixes its precision once per process, and a process may train several models.
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")

    def wrap_ddp(self, model: TrainableModel[Any]) -> nn.Module:
        """Wrap `model` so that its gradients are averaged over the processes."""
        return self.accelerator.prepare_model(model) if self.world_size > 1 and not self.uses_fsdp else model

    def defer_gradient_sync(self, ddp_model: nn.Module) -> AbstractContextManager[Any]:
        # FSDP reduces after every backward pass, or each process would accumulate the full gradients.
        return nullcontext() if self.uses_fsdp else self.accelerator.no_sync(ddp_model)

    def get_validation_context(self) -> Self:
        """Under FSDP all processes must run the same forward passes, so each predicts every example."""
        context = copy.copy(self)
        if self.uses_fsdp:
            context.world_size, context.rank = 1, 0
        return context

    def gather_tensors(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return tensors that rank 0 can save. Under FSDP every process must call this."""
        return fsdp.gather_tensors(tensors) if self.uses_fsdp else dict(tensors)

    def scatter_tensors(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return rank 0's `tensors` on every process: as shards under FSDP, and otherwise as copies."""
        if self._fsdp_mesh is None:
            return self.broadcast_from_main(lambda: dict(tensors))
        return fsdp.scatter_tensors(tensors, self._fsdp_mesh)

    def shard(self, items: Sequence[T]) -> Sequence[T]:
        """Return this process's slice. It is contiguous, since adjacent examples may share a premise."""
        start = len(items) * self.rank // self.world_size
        end = len(items) * (self.rank + 1) // self.world_size
        return items[start:end]

    def all_gather(self, shard: list[T]) -> list[T]:
        return gather_object(shard) if self.world_size > 1 else shard

    def broadcast_from_main(self, compute: Callable[[], T]) -> T:
        """Call `compute` on rank 0 only, since other machines may not see its files, and share the result."""
        return broadcast_object_list([compute() if self.is_main_process else None])[0]

    def __str__(self) -> str:
        is_cuda = self.device.type == "cuda"
        parts = [torch.cuda.get_device_name(self.device) if is_cuda else self.device.type.upper()]
        parts.append(self.precision)
        if self.world_size > 1:
            parts.append(f"{self.world_size} processes")
        return ", ".join([*parts, "FSDP"] if self.uses_fsdp else parts)


def seed_torch(*key: str | int) -> None:
    torch.manual_seed(SeededRandom(*key).randrange(2**53))


def has_fast_bf16(device: torch.device) -> bool:
    """Return whether `device` has bf16 instructions. Emulated bf16 is tens of times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
