"""fp32 CPU inference through oneDNN, which is about 3 times as fast as torch's default on AMD processors."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_MIN_ROWS = 64  # with fewer, copying the weights costs more than oneDNN saves


class OneDnnLinear(TorchFunctionMode):
    """A context manager that dispatches `F.linear` to oneDNN. It does not support gradients."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is F.linear and not kwargs and _should_use_onednn(args[0]):
            return func(*(None if tensor is None else tensor.to_mkldnn() for tensor in args)).to_dense()
        return func(*args, **kwargs or {})


def _should_use_onednn(inputs: Tensor) -> bool:
    is_fp32 = inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    is_large = inputs.shape[:-1].numel() >= _MIN_ROWS
    return inputs.is_cpu and is_fp32 and is_large and torch.backends.mkldnn.is_available()
