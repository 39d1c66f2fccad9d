"""The head that maps a text's token states to a logit for every ordered pair of its spans."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_HEAD_COUNT, _HEAD_WIDTH = 4, 16  # of the similarity features
_MAX_DISTANCE = 10
MASKED_LOGIT = -20.0


class SpanLayout(NamedTuple):
    token_mask: Tensor  # (spans, tokens): true where the token is in the span
    positions: Tensor  # (spans,), in steps for a plan and in words otherwise
    stems: Tensor  # (tokens, stems): one-hot at the first token of each word
    is_plan: bool


class PairScores(NamedTuple):
    logits: Tensor  # (spans, spans)
    # Per round, (spans, spans): the log-probability that j is the successor of step i. j = i means none.
    transition_log_probs: list[Tensor]


class PairHead(nn.Module):
    def __init__(self, encoder_width: int, width: int, round_count: int, dropout: float) -> None:
        super().__init__()
        self.round_count = round_count
        self.dropout = nn.Dropout(dropout)
        self.down_proj = nn.Linear(encoder_width, 2 * width)
        self.span_proj = nn.Linear(4 * width, 4 * width)
        self.similarity_proj = nn.Linear(encoder_width, 2 * _HEAD_COUNT * _HEAD_WIDTH)
        self.term_gate = nn.Linear(encoder_width, 2 * _HEAD_COUNT)
        self.feature_proj = nn.Linear(width + 3 * _HEAD_COUNT, width)
        # One table for distances in words, and one for distances in steps.
        self.distance_embedding = nn.Parameter(0.3 * torch.randn(2, 2 * _MAX_DISTANCE + 1, width))
        self.end_distance_embedding = nn.Parameter(0.3 * torch.randn(_MAX_DISTANCE // 2, width))
        self.transition_proj = nn.Linear(width, 1)
        self.update_mlp = nn.Sequential(
            nn.Linear(4 * width + 3, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.input_norm, self.norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.readout = nn.Linear(width, 1)

    def forward(self, x: Tensor, layout: SpanLayout) -> PairScores:
        """`x` is (tokens, encoder width)."""
        pairs = self._embed_pairs(self.dropout(F.layer_norm(x, x.shape[1:])), layout)
        if layout.is_plan:
            return self._score_plan(pairs)
        return PairScores(self.readout(F.gelu(pairs)).squeeze(2), [])

    def _embed_pairs(self, x: Tensor, layout: SpanLayout) -> Tensor:
        """(spans, spans, width). A pair's embedding depends on no other span."""
        mask = layout.token_mask.float()
        hidden = self.down_proj(x)
        mean_pooled = mask @ hidden / mask.sum(1, keepdim=True)
        max_pooled = torch.stack([hidden[span_mask].amax(0) for span_mask in layout.token_mask])
        spans = self.span_proj(self.dropout(torch.cat([mean_pooled, max_pooled], 1)))
        source, target, source_factor, target_factor = spans.chunk(4, 1)

        # (heads, spans, spans): log-sum-exp of the cosine similarities between two spans' tokens.
        qk = F.normalize(self.similarity_proj(x).view(len(x), 2, _HEAD_COUNT, -1), dim=3)
        q, k = qk.permute(1, 2, 0, 3)
        similarity = (mask @ (5 * q @ k.mT).exp() @ mask.T).log() / 3

        # (2 * heads, spans, spans): gated counts of shared stems, plain and weighted by inverse frequency.
        gates = self.term_gate(x).sigmoid().T[:, None]
        source_terms, target_terms = ((mask * gates) @ layout.stems).clamp(max=1).chunk(2)
        idf = 1 / (layout.stems.sum(0) - 1).clamp(min=1)
        counts = [source_terms @ target_terms.mT, (source_terms * idf) @ target_terms.mT]
        overlap = 3 * torch.cat(counts).log1p()

        products = source_factor[:, None] * target_factor
        features = torch.cat([products, torch.cat([similarity, overlap]).permute(1, 2, 0)], dim=2)
        distances = (layout.positions - layout.positions[:, None]).clamp(-_MAX_DISTANCE, _MAX_DISTANCE)
        pairs = source[:, None] + target + self.feature_proj(features)
        pairs = pairs + F.embedding(distances + _MAX_DISTANCE, self.distance_embedding[int(layout.is_plan)])
        if layout.is_plan:
            end_distances = layout.positions.flip(0).clamp(max=len(self.end_distance_embedding) - 1)
            pairs = pairs + F.embedding(end_distances, self.end_distance_embedding)
        return self.input_norm(pairs)

    def _score_plan(self, pairs: Tensor) -> PairScores:
        """Model the plan as a Markov chain, since nearly every step's result goes to one later step.

        Each round updates the pair (i, j) from the pairs (k, j) of i's ancestors, i's descendants and
        j's other predecessors. The readout is added to the chain's log-odds, so a plan can still fork.
        """
        identity = torch.eye(len(pairs), device=pairs.device)
        upper = torch.ones_like(identity).triu(1)
        log_probs = []
        for round_index in range(self.round_count + 1):
            transition_logits = self.transition_proj(pairs).squeeze(2).masked_fill(upper.T.bool(), -1e4)
            log_probs.append(transition_logits.log_softmax(1))
            transitions = log_probs[-1].exp() * upper
            # The probability that i ever reaches j: T + T^2 + ... = (I - T)^-1 - I.
            reach = torch.linalg.solve_triangular(identity - transitions, identity, upper=True) - identity
            if round_index == self.round_count:
                break
            weighted_pairs = transitions[..., None] * pairs
            from_ancestors = torch.einsum("ki,kjw->ijw", reach * (reach.sum(0) + 1).rsqrt(), pairs)
            descendant_weights = reach * (reach.sum(1, keepdim=True) + 1).rsqrt()
            from_descendants = torch.einsum("ik,kjw->ijw", descendant_weights, pairs * upper[..., None])
            from_predecessors = weighted_pairs.sum(0) - weighted_pairs
            probs = torch.stack([transitions, reach, transitions.sum(0) - transitions], dim=2)
            inputs = torch.cat([pairs, from_ancestors, from_descendants, from_predecessors, probs], dim=2)
            pairs = self.norm(pairs + self.update_mlp(inputs))
        logits = reach.logit(1e-4) + self.readout(pairs).squeeze(2)
        return PairScores(logits.masked_fill(upper == 0, MASKED_LOGIT), log_probs)
