"""Training steps as CUDA graphs. A GPU runs a small step's kernels faster than Python can launch them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor


@runtime_checkable
class SupportsCudaGraph(Protocol):
    """A model whose loss is a function of a few tensors, which come in a few shapes."""

    def collate(self, batch: Sequence[object], labels: Sequence[bool]) -> list[Tensor]:
        """Return the arguments of `compute_loss`, on the CPU."""

    def compute_loss(self, *tensors: Tensor) -> Tensor: ...


class _CapturedStep(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Tensor]
    output: Tensor


class CudaGraphRunner:
    """For each input shape: run `step` eagerly once, capture it on the second call, then replay it."""

    def __init__(self, step: Callable[..., Tensor], device: torch.device) -> None:
        self._step, self._device = step, device
        self._captured: dict[tuple[torch.Size, ...], _CapturedStep | None] = {}
        self._memory_pool = torch.cuda.graph_pool_handle()  # shared, as the graphs never run concurrently

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._captured:
            self._captured[shapes] = None
            return self._step(*(tensor.to(self._device) for tensor in inputs))
        captured = self._captured[shapes] = self._captured[shapes] or self._capture(inputs)
        for static_input, tensor in zip(captured.inputs, inputs, strict=True):
            static_input.copy_(tensor)
        captured.graph.replay()
        return captured.output.clone()

    def _capture(self, inputs: Sequence[Tensor]) -> _CapturedStep:
        static_inputs = [tensor.to(self._device) for tensor in inputs]
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), pool=self._memory_pool):
            return _CapturedStep(graph, static_inputs, self._step(*static_inputs))
