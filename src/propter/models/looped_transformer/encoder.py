"""The network: convolutions that encode each token in its context, then two iterated transformer layers.

The first layer has the distance bias, and the second the identity bias, so an iteration carries a signal
across one sentence and on to the other mentions of a name.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from propter.models.looped_transformer.attention_bias import (
    DISTANCE_GATE,
    GATE_COUNT,
    IDENTITY_GATE,
    PADDING,
    AttentionBias,
    DistanceBias,
    IdentityBias,
    compute_log_gates,
)
from propter.models.looped_transformer.hyperparameters import LoopedTransformerConfig
from propter.models.looped_transformer.layers import ConvLayer, TransformerLayer, rms_norm
from propter.models.looped_transformer.sparse_attention import AttentionPattern, SparseLayer
from propter.models.looped_transformer.tokenizer import UNKNOWN_ID

_EXTRA_ITERATIONS = 20  # the default iteration limit is the text's length plus this
_CLOSED_LOGIT = -4.0  # the gate penalty fades out below this


class Context(NamedTuple):
    """What the input layers compute once for a left-padded batch."""

    inputs: Tensor  # (batch, length, width)
    mask: Tensor  # (batch, length)
    biases: tuple[AttentionBias, AttentionBias]
    gate_penalties: Tensor  # (batch, length)

    def compute_dense_biases(self) -> list[Tensor]:
        """Return each layer's bias as (batch, length, length)."""
        indices = torch.arange(self.mask.numel(), device=self.mask.device).view_as(self.mask)
        return [bias(indices[:, :, None], indices[:, None]) for bias in self.biases]


class LoopedEncoder(nn.Module):
    def __init__(self, config: LoopedTransformerConfig, is_punctuation: Sequence[bool]) -> None:
        """`is_punctuation` has an element for each token id."""
        super().__init__()
        self.config = config
        self.is_punctuation = nn.Buffer(torch.tensor(is_punctuation), persistent=False)
        self.embedding = nn.Embedding(len(is_punctuation), config.width)
        self.conv_layers = nn.ModuleList(
            ConvLayer(config.width, 2 * config.conv_radius + 1) for _ in range(config.conv_layers)
        )
        self.gate_proj = nn.Linear(config.width, GATE_COUNT)
        self.blocks: Any = nn.ModuleList(
            nn.ModuleList(TransformerLayer(config.width, config.heads) for _ in range(2))
            for _ in range(1 if config.looped else config.iterations)
        )
        with torch.no_grad():  # attention starts local, and open between equal tokens
            self.gate_proj.bias.fill_(4)[DISTANCE_GATE] = 1

    def get_layers(self, iteration: int) -> Sequence[TransformerLayer]:
        return self.blocks[0 if self.config.looped else iteration]

    def compute_context(self, ids: Tensor, identities: Tensor, gate_scale: float) -> Context:
        """`ids` and `identities` are (batch, length). The latter is equal for equal tokens, or PADDING."""
        mask = identities != PADDING
        hidden = self.embedding(ids)
        for layer in self.conv_layers:
            hidden = layer(hidden, mask)
        inputs = rms_norm(hidden)
        gate_logits = self.gate_proj(gate_scale * inputs).float()
        if self.config.mask_punctuation:  # an open identity gate at "." makes long texts quadratic
            is_closed = self.is_punctuation[ids, None] & (torch.arange(GATE_COUNT).to(ids) == IDENTITY_GATE)
            gate_logits = gate_logits.masked_fill(is_closed, -torch.inf)
        log_gates = compute_log_gates(gate_logits, sample=self.training)
        distance_gates, identity_gates = log_gates[..., DISTANCE_GATE], log_gates[..., IDENTITY_GATE:]
        if not self.config.distance_bias:
            distance_gates = torch.zeros_like(distance_gates)
        if not self.config.identity_bias:
            identity_gates, identities = torch.zeros_like(identity_gates), identities.clamp(max=0)
        # Otherwise all occurrences of a frequent word attend to each other, which is dense and leaks signals.
        gate_penalties = F.softplus(gate_logits[..., IDENTITY_GATE] - _CLOSED_LOGIT) * (ids != UNKNOWN_ID)
        biases = DistanceBias(distance_gates, mask), IdentityBias(identity_gates, identities)
        return Context(inputs, mask, biases, gate_penalties)

    def forward(self, hidden: Tensor, inputs: Tensor, biases: Sequence[Tensor], iteration: int) -> Tensor:
        """Run one iteration with dense attention."""
        for layer, bias in zip(self.get_layers(iteration), biases, strict=True):
            hidden = layer(hidden, inputs, bias)
        return hidden

    def record_iterations(self, context: Context) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the state after each of the training iterations, and the last one's attention weights."""
        hidden, states, attention = context.inputs, [], {}
        biases = dict(zip(("distance", "identity"), context.compute_dense_biases(), strict=True))
        for iteration in range(self.config.iterations):
            for layer, (name, bias) in zip(self.get_layers(iteration), biases.items(), strict=True):
                attended, attention[name] = layer.attend(hidden, bias)
                hidden = layer.update(hidden, context.inputs, attended)
            states.append(hidden)
        return torch.stack(states), attention

    def run_to_convergence(self, context: Context) -> tuple[Tensor, int]:
        """Iterate with sparse attention until no state changes by more than the tolerance.

        Return the states (batch, length, width), and how many texts reached the iteration limit instead.
        """
        config, length = self.config, context.mask.shape[1]
        limits = context.mask.sum(1) + _EXTRA_ITERATIONS
        if config.max_iterations:
            limits.fill_(config.max_iterations)
        min_limit, unconverged_rows = int(limits.min()), set[int]()
        inputs, patterns = context.inputs.flatten(0, 1), list(map(AttentionPattern, context.biases))
        states = inputs.clone(), torch.zeros_like(inputs)  # the input of each layer
        changed = tokens = context.mask.flatten().nonzero()[:, 0]
        for iteration in count() if config.looped else range(config.iterations):
            if iteration == 0 or not config.looped:
                layers = zip(self.get_layers(iteration), patterns, strict=True)
                sparse_layers = [SparseLayer(layer, pattern, inputs) for layer, pattern in layers]
            for layer, source, target in zip(sparse_layers, states, states[::-1], strict=True):
                affected, outputs = layer(source, changed if iteration and config.looped else tokens)
                has_changed = (outputs - target[affected]).square().mean(1) > config.tolerance**2
                changed = affected[has_changed]
                target[changed] = outputs[has_changed].to(target.dtype)
            if iteration + 1 >= min_limit:
                is_at_limit = limits[changed // length] <= iteration + 1
                unconverged_rows.update((changed[is_at_limit] // length).tolist())
                changed = changed[~is_at_limit]
            if config.looped and not len(changed):
                break
        return states[0].view_as(context.inputs), len(unconverged_rows)
