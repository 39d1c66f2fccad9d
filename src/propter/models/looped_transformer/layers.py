"""The convolutional input layer, and the transformer layer that is iterated."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_COPY_GAIN = 1.5
_ATTENTION_SCALE = 0.5  # above 1 / sqrt(head width): one key must be able to outweigh dozens


def rms_norm(hidden: Tensor) -> Tensor:
    return hidden * torch.rsqrt(hidden.square().mean(-1, keepdim=True) + 1e-6)


class ConvLayer(nn.Module):
    """A residual MLP over a window of tokens. It is the model's only source of word order."""

    def __init__(self, width: int, kernel_size: int) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.up_proj = nn.Linear(kernel_size * width, 2 * width)
        self.down_proj = nn.Linear(2 * width, width, bias=False)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        margin, length = self.kernel_size // 2, hidden.shape[1]
        padded = F.pad(rms_norm(hidden) * mask[..., None], (0, 0, margin, margin))
        windows = torch.cat([padded.narrow(1, start, length) for start in range(self.kernel_size)], dim=2)
        return hidden + self.down_proj(self.up_proj(windows).relu())


class TransformerLayer(nn.Module):
    """Multi-head softmax attention and an MLP. The input layer's output is added at every application."""

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.qkv_proj = nn.Linear(width, 3 * width, bias=False)
        self.out_proj = nn.Linear(width, width, bias=False)
        self.up_proj = nn.Linear(width, 2 * width)
        self.down_proj = nn.Linear(2 * width, width, bias=False)
        # Attention starts by copying states (Trockman and Kolter, 2023), so a signal survives several hops.
        with torch.no_grad():
            value_weight = nn.init.orthogonal_(self.qkv_proj.weight[2 * width :])
            self.out_proj.weight.copy_(_COPY_GAIN * value_weight.T)

    def project(self, hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(..., width) to scaled queries, keys and values, each (..., heads, head width)."""
        queries, keys, values = self.qkv_proj(hidden).unflatten(-1, (3, self.head_count, -1)).unbind(-3)
        return queries * _ATTENTION_SCALE, keys, values

    def attend(self, hidden: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output (batch, length, width) and the weights (batch, heads, length, length)."""
        queries, keys, values = (tensor.transpose(1, 2) for tensor in self.project(hidden))
        weights = (queries @ keys.mT + bias[:, None]).softmax(-1)
        return (weights @ values).transpose(1, 2).flatten(2), weights

    def update(self, hidden: Tensor, inputs: Tensor, attended: Tensor) -> Tensor:
        hidden = hidden + inputs + self.out_proj(attended)
        return rms_norm(hidden + self.down_proj(self.up_proj(rms_norm(hidden)).relu()))

    def forward(self, hidden: Tensor, inputs: Tensor, bias: Tensor) -> Tensor:
        return self.update(hidden, inputs, self.attend(hidden, bias)[0])
