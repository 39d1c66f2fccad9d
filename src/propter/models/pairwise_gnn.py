"""A graph network on the template parser's output, with a state for each ordered pair of names.

Orienting an edge involves three variables, which a state per name cannot represent. So the pair (i, j)
receives a message through every third name k. One pass over a premise serves all its hypotheses.

The update is monotone: an active channel can only excite other channels and raise the logit. A network
with inhibitory weights learns to answer No to any pattern that its small training graphs lack.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import permutations
from typing import Annotated, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from propter.errors import InputError
from propter.example import Example
from propter.models.template_model import DEFAULT_KEYWORDS, TemplateModel, get_mention_indices
from propter.tasks import get_formal_task, normalize_names
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.utils.config import NonNegativeFloat, PositiveInt, max_value
from propter.utils.config_hash import OMIT_DEFAULT_FROM_HASH

MAX_NAMES = 20  # time and memory are cubic in this
_SEPARATORS = (",", "and")  # ignored, so that a name's role does not depend on its index in a list

Mention = tuple[int, int]  # name id and role id


@dataclass(frozen=True)
class PairwiseGNNConfig:
    width: Annotated[PositiveInt, max_value(1_024)] = 32  # of the pair and triple features
    rules: Annotated[PositiveInt, max_value(1_024)] = 64  # channels of the state
    steps: Annotated[PositiveInt, max_value(200)] = 4  # message-passing iterations
    noise: NonNegativeFloat = 2.0  # standard deviation added to the messages in training
    # Without it, every ReLU of an encoder can die, and the network never recovers that input.
    layer_norm: bool = field(default=False, metadata=OMIT_DEFAULT_FROM_HASH)
    # Sparse gates depend on fewer incidental features of the small training graphs.
    l1_weight: NonNegativeFloat = field(default=0.0, metadata=OMIT_DEFAULT_FROM_HASH)


class PremiseGraph(NamedTuple):
    """A row of `pairs` or `triples` has the ids of names that share a sentence, then their role ids."""

    name_ids: dict[str, int]
    pairs: NDArray[np.int64]  # (rows, 4)
    triples: NDArray[np.int64]  # (rows, 6)


@dataclass(frozen=True, slots=True)
class EncodedQuery:
    premise: PremiseGraph
    question: tuple[int, ...]  # in the layout of a row of `pairs`

    def __len__(self) -> int:
        return len(self.premise.name_ids) ** 3


class TupleEncoder(nn.Module):
    """Embeds a tuple of names that share a sentence, from their roles in it."""

    def __init__(self, arity: int, role_width: int, config: PairwiseGNNConfig) -> None:
        super().__init__()
        self.slot_projections = nn.ModuleList([nn.Linear(role_width, config.width) for _ in range(arity)])
        self.norm = (
            nn.LayerNorm(config.width, elementwise_affine=False) if config.layer_norm else nn.Identity()
        )

    def forward(self, roles: Tensor, role_ids: Tensor) -> Tensor:
        """(roles, role width) and (tuples, arity) -> (tuples, width)"""
        slots = zip(self.slot_projections, role_ids.T, strict=True)
        embeddings = [F.embedding(ids, projection(roles)) for projection, ids in slots]
        return F.relu(self.norm(sum(embeddings[1:], embeddings[0])))

    def pool_sentences(self, roles: Tensor, tuples: Sequence[NDArray[np.int64]], name_count: int) -> Tensor:
        """(premises, names, ..., names, width): the maximum over the sentences that contain each tuple."""
        arity, rows = len(self.slot_projections), np.concatenate(tuples)
        shape = (len(tuples), *[name_count] * arity)
        premise_ids = np.repeat(np.arange(len(tuples)), [len(premise_rows) for premise_rows in tuples])
        flat_indices = np.ravel_multi_index((premise_ids, *rows.T[:arity]), shape)
        indices = torch.as_tensor(flat_indices, device=roles.device)
        x = self(roles, indices.new_tensor(rows[:, arity:]))
        pooled = x.new_zeros(len(tuples) * name_count**arity, x.shape[1])
        return pooled.scatter_reduce(0, indices[:, None].expand_as(x), x, "amax").view(*shape, -1)


def _sum_triangle_edges(edges: Tensor) -> Tensor:
    """(premises, i, j, 3 * width) -> (premises, i, k, j, width), with one chunk from each edge."""
    edge_ik, edge_kj, edge_ij = edges.chunk(3, dim=3)
    return edge_ik[:, :, :, None] + edge_kj[:, None] + edge_ij[:, :, None]


class TriangleUpdate(nn.Module):
    """Updates each pair (i, j) with the maximum over k of a message from the triangle (i, k, j)."""

    def __init__(self, config: PairwiseGNNConfig) -> None:
        super().__init__()
        self.config = config
        self.edge_proj = nn.Linear(config.width, 3 * config.width)
        self.gate_proj = nn.Linear(config.width, config.rules)
        nn.init.constant_(self.gate_proj.bias, -3)
        # The weights start near 0 after the softplus.
        self.recurrent_weight = nn.Parameter(torch.randn(2 * config.rules, 3 * config.rules) - 7)

    def forward(self, pairs: Tensor, triples: Tensor, is_triangle: Tensor) -> Tensor:
        """`pairs` and the result are (premises, i, j, ...), and the others (premises, i, k, j, ...)."""
        gate_logits = self.gate_proj((triples + _sum_triangle_edges(self.edge_proj(pairs))).relu())
        gate_logits = gate_logits.masked_fill(~is_triangle, -torch.inf)
        weight = F.softplus(self.recurrent_weight)
        state = pairs.new_zeros(*pairs.shape[:3], len(weight))
        for _ in range(self.config.steps):
            messages = gate_logits + _sum_triangle_edges(state @ weight)
            if self.training:  # noise forces a wide margin between active and inactive channels
                messages = messages + self.config.noise * torch.randn_like(messages)
            activations = messages.max(2).values.sigmoid()
            state = torch.cat([activations, activations.transpose(1, 2)], dim=3)  # (i, j) and (j, i)
        return state


class PairwiseGNN(TemplateModel[EncodedQuery]):
    kind = "pairwise"
    config_class = PairwiseGNNConfig
    config: PairwiseGNNConfig
    invariances = frozenset({"spelling", "order"})
    max_batch_tokens = 20_000  # counts triples of names
    prefers_bf16 = False  # its matrices are too small
    shares_premise = True

    def __init__(self, config: PairwiseGNNConfig, keywords: Sequence[str] = DEFAULT_KEYWORDS) -> None:
        super().__init__(config, keywords)
        role_width = 2 * len(keywords)
        self.pair_encoder = TupleEncoder(2, role_width, config)
        self.triple_encoder = TupleEncoder(3, role_width, config)
        self.triangle_update = TriangleUpdate(config)
        self.question_encoder = TupleEncoder(2, role_width, config)
        self.output_proj = nn.Linear(config.width, 1 + 2 * config.rules)
        self._role_ids: dict[tuple[bool, ...], int] = {}  # grows as new templates are encoded
        self._get_role_id = cache(self._register_role)
        self._get_premise_graph = lru_cache(maxsize=1)(self._build_premise_graph)

    def _register_role(self, template: Template, index: int) -> int:
        """A role is a multi-hot vector of the keywords before the word at `index`, and of those after it."""
        role: list[bool] = []
        for words in (template.words[:index], template.words[index:]):
            keywords = [word for word in words if isinstance(word, str) and word not in _SEPARATORS]
            keyword_ids = set(map(self.get_keyword_index, keywords))
            role += [keyword_id in keyword_ids for keyword_id in range(len(self.keywords))]
        return self._role_ids.setdefault(tuple(role), len(self._role_ids))

    def _get_mentions(self, sentence: Sentence) -> list[tuple[str, int]]:
        template, names, members = sentence
        mentions = zip(names + members, get_mention_indices(template, len(members)), strict=True)
        return [(name, self._get_role_id(template, index)) for name, index in mentions]

    def _build_premise_graph(self, grammar: Grammar, text: str) -> PremiseGraph:
        ids: dict[str, int] = {}
        pairs: set[tuple[Mention, ...]] = set()
        triples: set[tuple[Mention, ...]] = set()
        for sentence in grammar.parse_premise(text):
            mentions = [(ids.setdefault(name, len(ids)), role) for name, role in self._get_mentions(sentence)]
            subjects = mentions[: len(sentence.names)]
            pairs.update(permutations(subjects, 2))
            # The members of a set join one at a time, so the features do not depend on the set's size.
            for group in [subjects, *([*subjects, member] for member in mentions[len(subjects) :])]:
                triples.update(permutations(group, 3))
        if len(ids) > MAX_NAMES:
            raise InputError(f"the premise has {len(ids):,} names, and pairwise reads at most {MAX_NAMES}.")
        return PremiseGraph(ids, _stack_tuples(pairs, 2), _stack_tuples(triples, 3))

    def encode(self, example: Example) -> EncodedQuery:
        example = normalize_names(example)
        grammar = get_formal_task(example).grammar
        premise = self._get_premise_graph(grammar, example.premise)
        mentions = self._get_mentions(grammar.parse_question(example.hypothesis))
        if len(mentions) != 2:
            raise InputError("pairwise answers only questions about two names.")
        (source, source_role), (target, target_role) = mentions
        for name in (source, target):
            if name not in premise.name_ids:  # an isolated node, added to a copy of the cached graph
                premise = premise._replace(name_ids=premise.name_ids | {name: len(premise.name_ids)})
        question = premise.name_ids[source], premise.name_ids[target], source_role, target_role
        return EncodedQuery(premise, question)

    def _compute_pair_states(self, premises: Sequence[PremiseGraph], roles: Tensor) -> Tensor:
        """(premises, names, names, 2 * channels), padded to the largest premise."""
        name_counts = torch.tensor([len(premise.name_ids) for premise in premises], device=self.device)
        size = max(len(premise.name_ids) for premise in premises)
        pairs = self.pair_encoder.pool_sentences(roles, [premise.pairs for premise in premises], size)
        triples = self.triple_encoder.pool_sentences(roles, [premise.triples for premise in premises], size)
        i, k, j = torch.meshgrid([torch.arange(size, device=self.device)] * 3, indexing="ij")
        is_triangle = (k != i) & (k != j) & (k < name_counts[:, None, None, None])
        return self.triangle_update(pairs, triples, is_triangle[..., None])

    def compute_logits(self, batch: Sequence[EncodedQuery]) -> Tensor:
        premises = {id(query.premise): query.premise for query in batch}
        indices = {key: index for index, key in enumerate(premises)}
        roles = torch.tensor(list(self._role_ids), dtype=torch.float32, device=self.device)
        states = self._compute_pair_states(list(premises.values()), roles)
        rows = [(indices[id(query.premise)], *query.question) for query in batch]
        queries = torch.tensor(rows, device=self.device)
        premise_ids, sources, targets = queries.T[:3]
        # The question's wording sets the readout: a bias, and a positive weight per channel.
        weights = self.output_proj(self.question_encoder(roles, queries[:, 3:])) - 2
        return weights[:, 0] + (F.softplus(weights[:, 1:]) * states[premise_ids, sources, targets]).sum(1)

    def forward(self, batch: Sequence[EncodedQuery], labels: Sequence[bool]) -> Tensor:
        logits = self.compute_logits(batch)
        loss = F.binary_cross_entropy_with_logits(logits, logits.new_tensor(labels))
        projections = self.triangle_update.edge_proj, self.triangle_update.gate_proj
        return loss + self.config.l1_weight * sum(layer.weight.abs().sum() for layer in projections)


def _stack_tuples(tuples: Collection[tuple[Mention, ...]], arity: int) -> NDArray[np.int64]:
    return np.array(sorted(tuples), np.int64).reshape(-1, arity, 2).swapaxes(1, 2).reshape(-1, 2 * arity)
