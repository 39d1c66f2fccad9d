"""The two learned attention biases: distance between tokens, and token identity.

Both are sums of log gates that the tokens emit. A gate can reach exactly 0 or 1 (the hard concrete
distribution of Louizos et al., 2018), so a trained pattern is exactly sparse at any text length.
Each bias is a function of flat token indices: of broadcast grids in training, and of a pair list in
prediction.
"""

import math
from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor

MAX_COST = 20.0  # a pair whose bias is below minus this is masked
PADDING = -1

CONTEXT_OFFSETS = (-2, -1, 1, 2)  # enough to tell apart names of up to three words
GATE_COUNT = 2 + len(CONTEXT_OFFSETS)
DISTANCE_GATE, IDENTITY_GATE = 0, 1  # the context gates follow

_CLOSED = -1.5 * MAX_COST
_TEMPERATURE, _STRETCH = 2 / 3, 0.1


def compute_log_gates(logits: Tensor, *, sample: bool) -> Tensor:
    """Noise in training drives the logits of useful gates far from the transition."""
    if sample:
        logits = logits + torch.rand_like(logits).logit(1e-6)
    gates = (logits / _TEMPERATURE).sigmoid() * (1 + 2 * _STRETCH) - _STRETCH
    return gates.clamp(math.exp(_CLOSED), 1).log()


class AttentionBias(ABC):
    # (tokens,): a query can attend only to keys whose coordinate is within MAX_COST of its own.
    coordinates: Tensor

    @abstractmethod
    def _compute(self, queries: Tensor, keys: Tensor) -> Tensor: ...

    def __call__(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Return the bias of each pair of flat token indices. It is symmetric, and 0 on the diagonal."""
        bias = self._compute(queries, keys)
        return bias.masked_fill(bias < -MAX_COST, -torch.inf)


class DistanceBias(AttentionBias):
    """The sum of the log gates between two tokens: a bidirectional forget gate that can find sentences."""

    def __init__(self, log_gates: Tensor, mask: Tensor) -> None:
        """`log_gates` and `mask` are (batch, length), and a gate follows its token."""
        has_successor = F.pad(mask[:, :-1], (0, 1), value=False)
        costs = -log_gates.where(has_successor, _CLOSED).flatten().double()  # float32 would lose small costs
        self.coordinates = costs.cumsum(0) - costs

    def _compute(self, queries: Tensor, keys: Tensor) -> Tensor:
        return -(self.coordinates[queries] - self.coordinates[keys]).abs().float()


class IdentityBias(AttentionBias):
    """Tokens attend only to equal tokens. Either one's gates can also require equal neighbors, or opt out."""

    def __init__(self, log_gates: Tensor, identities: Tensor) -> None:
        """`log_gates` is (batch, length, gates). `identities` is (batch, length), equal for equal tokens."""
        batch_size, length = identities.shape
        indices = torch.arange(batch_size * length, device=identities.device).view_as(identities)
        window = max(CONTEXT_OFFSETS)
        padded = F.pad(identities, (window, window), value=PADDING)
        neighbors = [padded.narrow(1, window + offset, length) for offset in CONTEXT_OFFSETS]
        # A gate applies to a pair whose features differ, so the first applies to any two tokens.
        self._features = torch.stack([indices, *neighbors]).flatten(1)  # (gates, tokens)
        self._log_gates = log_gates.flatten(0, 1).T
        is_isolated = (identities == PADDING) | (log_gates[..., 0] < -MAX_COST)
        groups = torch.where(is_isolated, -1 - indices, indices[:, :1] + identities)
        self.coordinates = groups.flatten().double() * 2 * MAX_COST

    def _compute(self, queries: Tensor, keys: Tensor) -> Tensor:
        bias = torch.where(self.coordinates[queries] == self.coordinates[keys], 0.0, _CLOSED)
        for features, log_gates in zip(self._features, self._log_gates, strict=True):
            bias = bias + (features[queries] != features[keys]) * (log_gates[queries] + log_gates[keys])
        return bias
