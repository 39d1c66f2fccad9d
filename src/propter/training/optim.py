"""Building a stage's optimizers, scheduling their learning rates, and saving their state."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from propter.models.trainable import TrainableModel
from propter.training.muon import Muon
from propter.training.recipe import StageConfig


class ScheduledOptimizer:
    """AdamW, or Muon for the hidden matrices and AdamW for the rest. Only matrices get weight decay."""

    def __init__(
        self, model: TrainableModel[Any], stage: StageConfig, total_steps: int, *, capturable: bool = False
    ) -> None:
        """`capturable` makes `step` safe to capture in a CUDA graph."""
        self._stage = stage
        self._total_steps = total_steps
        self._capturable = capturable

        muon_parameters = model.get_hidden_matrices() if stage.optimizer == "muon" else []
        muon_ids = set(map(id, muon_parameters))
        adamw_parameters = [p for p in model.parameters() if p.requires_grad and id(p) not in muon_ids]
        parameter_groups: list[dict[str, Any]] = [
            {"params": [p for p in adamw_parameters if p.ndim > 1], "weight_decay": stage.weight_decay},
            {"params": [p for p in adamw_parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]

        def create_lr() -> float | Tensor:
            # A CUDA graph would capture a float as a constant.
            return torch.zeros((), device=model.device) if capturable else 0.0

        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(parameter_groups, create_lr(), fused=True, capturable=capturable)
        ]
        self._peak_lrs = {"lr": stage.lr}
        if muon_parameters:
            self._optimizers.append(Muon(muon_parameters, create_lr(), stage.weight_decay))
            self._peak_lrs["muon_lr"] = stage.muon_lr

    def get_learning_rates(self, step: int) -> dict[str, float]:
        """Return each optimizer's learning rate at `step`, by the name of its setting."""
        warmup = (step + 1) / (self._stage.warmup_steps + 1)
        decay = 1 - step / self._total_steps if self._stage.schedule == "linear" else 1
        return {name: peak_lr * min(warmup, decay) for name, peak_lr in self._peak_lrs.items()}

    def set_learning_rates(self, step: int) -> None:
        for optimizer, lr in zip(self._optimizers, self.get_learning_rates(step).values(), strict=True):
            for group in optimizer.param_groups:
                if self._capturable:
                    group["lr"].fill_(lr)
                else:
                    group["lr"] = lr

    def step(self) -> None:
        for optimizer in self._optimizers:
            optimizer.step()

    def zero_grad(self) -> None:
        for optimizer in self._optimizers:
            optimizer.zero_grad()

    def state_dict(self) -> dict[str, Tensor]:
        """Return the state tensors, with keys such as "0.3.exp_avg": optimizer, parameter, name."""
        return {
            f"{optimizer_index}.{parameter_index}.{name}": tensor
            for optimizer_index, optimizer in enumerate(self._optimizers)
            for parameter_index, tensors in optimizer.state_dict()["state"].items()
            for name, tensor in tensors.items()
        }

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        state_dicts = [optimizer.state_dict() for optimizer in self._optimizers]
        for key, tensor in tensors.items():
            optimizer_index, parameter_index, name = key.split(".")
            state_dicts[int(optimizer_index)]["state"].setdefault(int(parameter_index), {})[name] = tensor
        for optimizer, state_dict in zip(self._optimizers, state_dicts, strict=True):
            optimizer.load_state_dict(state_dict)
