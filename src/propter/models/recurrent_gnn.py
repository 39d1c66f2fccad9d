"""A recurrent graph network on the template parser's output, iterated until its state converges.

The nodes are the mentions of names and the closing question mark. An iteration passes messages among
the mentions of each name, then within each sentence, so a longer chain needs only more iterations.
What an edge is, its direction and how edges compose are learned from the keywords around a mention.

The update is monotone: a message can only raise a state. A network with inhibitory messages also learns
rules such as "Yes until refuted", which fit every chain and fail on a cycle. So the state has two
independent branches: one accumulates evidence for Yes, and the other for No.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from propter.example import Example
from propter.models.template_model import DEFAULT_KEYWORDS, TemplateModel, get_mention_indices
from propter.tasks import parse_example
from propter.tasks.grammar import Template
from propter.utils.config import NonNegativeFloat, PositiveFloat, PositiveInt, Probability, max_value

# Fractions of a training stage. Both branches train on every example until routing is fixed.
# The threshold ramps up late, so that a weak path to the answer can grow first.
_ROUTING_END, _RAMP_START, _RAMP_END = 0.3, 0.55, 0.75


@dataclass(frozen=True)
class RecurrentGNNConfig:
    width: Annotated[PositiveInt, max_value(128)] = 16  # channels per branch
    readout: PositiveInt = 16  # maximum number of channels that the readout uses
    threshold: NonNegativeFloat = 0.15  # of the activation
    steps: Annotated[PositiveInt, max_value(200)] = 8  # iterations in training
    fading: Probability = 0.1  # maximum state decay per layer in training
    softness: Probability = 0.0  # weight of sum pooling in the gradient of max pooling
    tolerance: PositiveFloat = 0.002  # of convergence in prediction


@dataclass(frozen=True, slots=True)
class MentionGraph:
    """An example's nodes. The last is the question mark, which has the highest name id and sentence id."""

    contexts: NDArray[np.float32]  # (nodes, 2 * keywords): proximity of each keyword before and after
    name_ids: NDArray[np.int64]  # (nodes,)
    sentence_ids: NDArray[np.int64]  # (nodes,)

    def __len__(self) -> int:
        return len(self.name_ids)


class NodeGroups:
    """A partition of the nodes into groups that exchange messages."""

    def __init__(self, ids: Tensor) -> None:
        self.ids = ids  # (nodes,)
        self.sizes = ids.bincount()
        self.starts = self.sizes.cumsum(0) - self.sizes
        self.members = ids.argsort(stable=True)

    def find_neighbors(self, nodes: Tensor) -> tuple[Tensor, Tensor, int]:
        """Return all members of the groups of `nodes`, their renumbered group ids, and the group count."""
        groups = self.ids[nodes].unique()
        sizes = self.sizes[groups]
        ids = torch.repeat_interleave(sizes)
        offsets = self.starts[groups] - (sizes.cumsum(0) - sizes)
        return self.members[torch.arange(len(ids), device=ids.device) + offsets[ids]], ids, len(groups)


class GraphBatch(NamedTuple):
    """A disjoint union of graphs. Nodes with equal features share a type, and gates are per type."""

    features: Tensor  # (types, 4 * keywords + 1): context, the name's context in the question, is in premise
    node_types: Tensor  # (nodes,)
    partitions: tuple[NodeGroups, NodeGroups]  # by name and by sentence
    node_counts: Tensor  # (examples,)

    def get_readout_inputs(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the state and the features of each example's question mark."""
        indices = self.node_counts.cumsum(0) - 1
        return state[indices], self.features[self.node_types[indices]]


class Gates(NamedTuple):
    """A layer's coefficients for each node type, all in (0, 1)."""

    source_signal: Tensor  # (types, 2 * width): lower bound on the state that is sent
    send_gate: Tensor  # (types, 2 * width)
    inhibition: Tensor  # (types, 2 * width): a high value makes the channel an AND of two messages
    mixing_weights: Tensor  # (2, width, types * width): channel to channel, within a branch


class MessagePassingLayer(nn.Module):
    """Max-pools the messages of each group, and mixes their channels according to the receiver's type."""

    def __init__(self, config: RecurrentGNNConfig, feature_width: int) -> None:
        super().__init__()
        self.width = width = config.width
        self.gradient_mix = config.softness
        self.gate_sizes = [2 * width] * 3 + [2 * width**2]
        self.gate_proj = nn.Linear(feature_width, sum(self.gate_sizes))
        with torch.no_grad():  # initially, weak signals start at the question and mixing is near diagonal
            self.gate_proj.weight.normal_()
            self.gate_proj.weight[:, -1] = 0
            self.gate_proj.weight[: 2 * width, -1] = -5
            bias = Gates(*self.gate_proj.bias.split(self.gate_sizes))
            bias.send_gate.fill_(1)
            bias.inhibition.fill_(-7)
            bias.mixing_weights.view(2, width, width).copy_(3 * torch.eye(width) - 4)

    def compute_gates(self, features: Tensor) -> Gates:
        source, send, inhibition, mixing = self.gate_proj(features).sigmoid_().split(self.gate_sizes, dim=1)
        mixing = mixing.unflatten(1, (2, self.width, self.width)).permute(1, 2, 0, 3).flatten(2)
        return Gates(source, send, inhibition, mixing)

    def forward(
        self,
        state: Tensor,  # (nodes, 2 * width), like the result
        gates: Gates,
        node_types: Tensor,
        group_ids: Tensor,
        group_count: int,
        threshold: Tensor | float,
    ) -> Tensor:
        source_signal, send_gate, inhibition = (gate.index_select(0, node_types) for gate in gates[:3])
        messages = torch.maximum(state, source_signal) * send_gate
        pooled = state.new_zeros(group_count, state.shape[1]).scatter_reduce(
            0, group_ids[:, None].expand_as(state), messages, "amax", include_self=False
        )  # (groups, 2 * width)
        if self.training and self.gradient_mix:
            # Only the largest message gets a gradient, so a rule's rarer cases may never be learned.
            # A straight-through estimator keeps the maximum's value and mixes in the gradient of a sum.
            soft_messages = (state + source_signal - state * source_signal) * send_gate
            summed = torch.zeros_like(pooled).index_add(0, group_ids, soft_messages - soft_messages.detach())
            pooled = pooled.lerp(pooled.detach() + summed, self.gradient_mix)
        # (2, groups, types * width): every group is projected for every type, and each node selects its row.
        projected = pooled.view(group_count, 2, -1).transpose(0, 1) @ gates.mixing_weights
        rows = group_ids * len(gates.send_gate) + node_types
        received = torch.cat([branch.view(-1, self.width).index_select(0, rows) for branch in projected], 1)
        # The activation is bistable: each hop restores a strong signal and suppresses a weak one.
        gain = 1.5 + 4 * threshold
        return (gain * (received - inhibition) - threshold).relu().tanh()


class Readout(nn.Module):
    """A logit per branch, and a router that selects the branch with the lower predicted loss."""

    def __init__(self, channel_count: int, feature_width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.rand(2, channel_count) / channel_count**0.5)
        self.bias = nn.Parameter(torch.zeros(2))
        self.router = nn.Linear(feature_width, 2)

    def compute_branch_logits(self, state: Tensor) -> Tensor:
        """(examples, 2): each branch's log-odds of Yes. The logarithm gives weak signals a gradient."""
        channels = state.unflatten(1, (2, -1))[..., : self.weight.shape[1]]
        evidence = (channels * self.weight.abs()).sum(2)
        logits = (evidence + 1e-4).log() + evidence - self.bias
        return logits * logits.new_tensor([1, -1])

    def predict_losses(self, features: Tensor) -> Tensor:
        return 0.05 * self.router(features)  # a low effective learning rate averages over many batches

    def forward(self, state: Tensor, features: Tensor) -> Tensor:
        branches = self.predict_losses(features).argmin(1, keepdim=True)
        return self.compute_branch_logits(state).gather(1, branches).squeeze(1)

    def compute_loss(
        self, state: Tensor, features: Tensor, labels: Sequence[bool], *, train_both_branches: bool
    ) -> Tensor:
        logits, predicted_losses = self.compute_branch_logits(state), self.predict_losses(features)
        targets = logits.new_tensor(labels)[:, None].expand_as(logits)
        losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        selected_loss = losses.gather(1, predicted_losses.argmin(1, keepdim=True)).mean()
        if not train_both_branches:
            return selected_loss
        total_loss = losses.sum(1).mean() + F.mse_loss(predicted_losses, losses.detach().clamp(max=2))
        return total_loss + (selected_loss - total_loss).detach()  # the value is still `selected_loss`


class RecurrentGNN(TemplateModel[MentionGraph]):
    kind = "looped"
    config_class = RecurrentGNNConfig
    config: RecurrentGNNConfig
    invariances = frozenset({"spelling", "order"})
    max_batch_tokens = 100_000  # amortizes the many iterations of long texts
    max_batch_rows = 256  # keeps a batch of short texts in the CPU cache
    prefers_bf16 = False  # its matrices are too small

    def __init__(self, config: RecurrentGNNConfig, keywords: Sequence[str] = DEFAULT_KEYWORDS) -> None:
        super().__init__(config, keywords)
        feature_width = 4 * len(keywords) + 1
        self.name_layer = MessagePassingLayer(config, feature_width)
        self.sentence_layer = MessagePassingLayer(config, feature_width)
        self.readout = Readout(min(config.readout, config.width), feature_width)
        self._get_contexts = cache(self._compute_contexts)

    def encode(self, example: Example) -> MentionGraph:
        premise, question = parse_example(example)
        contexts = [self._get_contexts(template, len(members), False) for template, _, members in premise]
        contexts.append(self._get_contexts(question.template, len(question.members), True))
        mentions = [name for _, names, members in [*premise, question] for name in names + members]
        vocabulary: dict[str, int] = {}
        name_ids = [vocabulary.setdefault(name, len(vocabulary)) for name in mentions]
        sentence_ids = np.repeat(np.arange(len(contexts)), [len(context) for context in contexts])
        return MentionGraph(np.concatenate(contexts), np.array([*name_ids, len(vocabulary)]), sentence_ids)

    def _compute_contexts(
        self, template: Template, member_count: int, is_question: bool
    ) -> NDArray[np.float32]:
        """(nodes, 2 * keywords) for one sentence. The members of a set share a context."""
        words, indices = template.words, get_mention_indices(template, member_count)
        if is_question:
            indices.append(len(words) - 1)
        contexts = np.zeros((len(indices), 2, len(self.keywords)), dtype=np.float32)
        for node, index in enumerate(indices):
            for side, neighbors in enumerate([words[:index][::-1], words[index + 1 :]]):
                for distance, word in enumerate(neighbors, start=1):
                    if isinstance(word, str):
                        contexts[node, side, self.get_keyword_index(word)] += distance**-1.5
        return contexts.reshape(len(indices), -1)

    def batch_graphs(self, graphs: Sequence[MentionGraph]) -> GraphBatch:
        node_counts = torch.as_tensor([len(graph) for graph in graphs])
        contexts = F.normalize(torch.as_tensor(np.concatenate([graph.contexts for graph in graphs])))
        name_ids = _concatenate_ids([graph.name_ids for graph in graphs])
        sentence_ids = _concatenate_ids([graph.sentence_ids for graph in graphs])
        in_question = sentence_ids == sentence_ids[node_counts.cumsum(0) - 1].repeat_interleave(node_counts)
        name_contexts = torch.zeros_like(contexts).index_add_(0, name_ids[in_question], contexts[in_question])
        features = torch.cat([contexts, name_contexts[name_ids], ~in_question[:, None]], dim=1)
        row_bytes = features.numpy().view(f"V{features[0].nbytes}")[:, 0]  # bytes sort far faster than rows
        _, first_indices, node_types = np.unique(row_bytes, return_index=True, return_inverse=True)
        device = self.device
        partitions = NodeGroups(name_ids.to(device)), NodeGroups(sentence_ids.to(device))
        features, types = features[first_indices].to(device), torch.as_tensor(node_types, device=device)
        return GraphBatch(features, types, partitions, node_counts.to(device))

    def get_layers(self, graphs: GraphBatch) -> list[tuple[MessagePassingLayer, Gates, NodeGroups]]:
        layers = zip((self.name_layer, self.sentence_layer), graphs.partitions, strict=True)
        return [(layer, layer.compute_gates(graphs.features), groups) for layer, groups in layers]

    def forward(self, batch: Sequence[MentionGraph], labels: Sequence[bool]) -> Tensor:
        graphs = self.batch_graphs(batch)
        ramp = min(max((self.progress - _RAMP_START) / (_RAMP_END - _RAMP_START), 0), 1)
        # Each example draws a threshold between 0 and twice the configured one. Low thresholds expose
        # leaks and high ones weak signals, either of which would otherwise take a long chain to show.
        scale = (2.5 * torch.rand(len(batch), device=self.device) - 0.5).relu() * ramp
        threshold = self.config.threshold * scale.repeat_interleave(graphs.node_counts)[:, None]  # (nodes, 1)
        state = threshold.new_zeros(len(threshold), 2 * self.config.width)
        for layer, gates, groups in self.get_layers(graphs) * self.config.steps:
            state = state * (1 - self.config.fading * torch.rand_like(threshold))
            state = layer(state, gates, graphs.node_types, groups.ids, len(groups.sizes), threshold)
        inputs = graphs.get_readout_inputs(state)
        return self.readout.compute_loss(*inputs, labels, train_both_branches=self.progress < _ROUTING_END)

    def compute_logits(self, batch: Sequence[MentionGraph]) -> Tensor:
        """Iterate to a fixed point, recomputing only the groups that contain a node whose state rose.

        States only rise and are bounded by 1, so this terminates. The active frontier of a long chain
        is narrow, so the total cost is that of a few dense iterations.
        """
        graphs = self.batch_graphs(batch)
        states = graphs.features.new_zeros(2, len(graphs.node_types), 2 * self.config.width)  # per layer
        active_indices = torch.arange(len(graphs.node_types), device=self.device)
        for step, (layer, gates, groups) in enumerate(itertools.cycle(self.get_layers(graphs))):
            inputs, outputs = states[1 - step % 2], states[step % 2]
            nodes, group_ids, group_count = groups.find_neighbors(active_indices)
            state, previous, types = (x.index_select(0, nodes) for x in (inputs, outputs, graphs.node_types))
            state = layer(state, gates, types, group_ids, group_count, self.config.threshold)
            outputs.index_copy_(0, nodes, state.float())
            if step > 0:  # both layers must process every node once
                active_indices = nodes[(state - previous).amax(1) > self.config.tolerance]
            if not len(active_indices):
                break
        return self.readout(*graphs.get_readout_inputs(states[1]))


def _concatenate_ids(arrays: Sequence[NDArray[np.int64]]) -> Tensor:
    """Offset the ids of each graph, whose last id is its highest, so that no two graphs share an id."""
    id_counts = np.array([ids[-1] + 1 for ids in arrays])
    offsets = np.repeat(id_counts.cumsum() - id_counts, [len(ids) for ids in arrays])
    return torch.as_tensor(np.concatenate(arrays) + offsets)
