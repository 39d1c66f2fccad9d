"""FSDP through accelerate, and conversion between its shards and the full tensors that files store.

Every function here is a collective: all processes must call it.
"""

from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed as dist
from accelerate import Accelerator, FullyShardedDataParallelPlugin
from accelerate.utils import broadcast_object_list, fsdp2_prepare_model
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import FSDPModule, MixedPrecisionPolicy
from torch.distributed.tensor import DTensor, Shard, distribute_tensor


def shard_module(module: nn.Module, accelerator: Accelerator, compute_dtype: torch.dtype) -> DeviceMesh:
    """Shard `module` in place, moving one layer at a time to the device, and return its mesh."""
    accelerator.state.fsdp_plugin = FullyShardedDataParallelPlugin(
        fsdp_version=2,
        auto_wrap_policy="transformer_based_wrap",
        mixed_precision_policy=MixedPrecisionPolicy(compute_dtype, reduce_dtype=torch.float32),
    )
    # accelerate gives the embeddings that these methods return their own FSDP unit. That fails for T5, whose
    # encoder and decoder share the weight. Hidden from accelerate, the embeddings stay in the root unit.
    getter_names = ("get_input_embeddings", "get_output_embeddings")
    vars(module).update(dict.fromkeys(getter_names, lambda: None))
    fsdp2_prepare_model(accelerator, module)  # `Accelerator.prepare` would use DDP on CPUs
    for name in getter_names:
        delattr(module, name)
    module.register_forward_hook(_reshard_after_inference)
    parameter = next(module.parameters())
    assert isinstance(parameter, DTensor)
    return parameter.device_mesh


def _reshard_after_inference(root: nn.Module, args: Any, output: Any) -> None:
    """FSDP keeps some layers gathered for the backward pass, even if none follows."""
    if not torch.is_grad_enabled():
        for module in root.modules():
            if isinstance(module, FSDPModule):
                module.reshard()


def gather_tensors(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the full `tensors` on rank 0's CPU, and nothing on other ranks."""
    full_tensors = {}
    for name, tensor in tensors.items():
        full_tensor = tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
        if dist.get_rank() == 0:
            full_tensors[name] = full_tensor.cpu()
    return full_tensors


def scatter_tensors(tensors: Mapping[str, Tensor], mesh: DeviceMesh) -> dict[str, Tensor]:
    """Return this process's shards of rank 0's `tensors`. A scalar, such as Adam's step, is copied."""
    layouts = {name: tensor.to("meta") if tensor.ndim else tensor for name, tensor in tensors.items()}
    shards: dict[str, Tensor] = {}
    for name, layout in broadcast_object_list([layouts])[0].items():
        if layout.ndim:
            source = tensors[name] if dist.get_rank() == 0 else torch.empty_like(layout, device="cpu")
            shards[name] = distribute_tensor(source, mesh, [Shard(0)])
        else:
            shards[name] = layout
    return shards
