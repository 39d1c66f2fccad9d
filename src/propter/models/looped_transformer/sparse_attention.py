"""A transformer layer over the unmasked pairs only, which recomputes just the tokens that a change affects.

A signal crosses a long chain as a narrow front, so an iteration costs a few tokens and not the whole text.
"""

import torch
from torch import Tensor

from propter.models.looped_transformer.attention_bias import MAX_COST, AttentionBias
from propter.models.looped_transformer.layers import TransformerLayer

MAX_PAIRS = 4_000_000  # in one batch; each takes about 100 bytes while the pattern is built

_CHUNK_PAIRS = 100_000  # bounds the memory of gathered keys and values


class TooManyPairsError(Exception):
    """The attention pattern has more than MAX_PAIRS pairs."""


def _expand_ranges(starts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Concatenate the ranges [start, start + count). Return each element's range index, and the element."""
    range_indices = torch.repeat_interleave(counts)
    shifts = starts + counts - counts.cumsum(0)
    return range_indices, torch.arange(len(range_indices), device=starts.device) + shifts[range_indices]


class AttentionPattern:
    """The pairs that `bias` leaves unmasked, in compressed sparse row form."""

    def __init__(self, bias: AttentionBias) -> None:
        coordinates, order = bias.coordinates.sort(stable=True)
        starts = torch.searchsorted(coordinates, bias.coordinates - MAX_COST)
        counts = torch.searchsorted(coordinates, bias.coordinates + MAX_COST, right=True) - starts
        if counts.sum() > MAX_PAIRS:
            raise TooManyPairsError
        queries, sorted_keys = _expand_ranges(starts, counts)
        keys = order[sorted_keys]
        biases = bias(queries, keys)
        is_unmasked = biases.isfinite()
        self.keys, self.biases = keys[is_unmasked], biases[is_unmasked]
        self.counts = queries[is_unmasked].bincount()
        self.starts = self.counts.cumsum(0) - self.counts
        self.queries_per_chunk = max(1, _CHUNK_PAIRS // int(self.counts.max()))

    def get_pairs(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Return, for each pair of these `queries`, its index into `queries` and its index into `keys`."""
        return _expand_ranges(self.starts[queries], self.counts[queries])


class SparseLayer:
    """Computes `layer` incrementally over flat tokens, caching each token's query, key and value."""

    def __init__(self, layer: TransformerLayer, pattern: AttentionPattern, inputs: Tensor) -> None:
        self._layer, self._pattern, self._inputs = layer, pattern, inputs
        self._cache = inputs.new_zeros(3, *inputs.shape).unflatten(2, (layer.head_count, -1))

    def __call__(self, hidden: Tensor, changed: Tensor) -> tuple[Tensor, Tensor]:
        """Given the tokens at which `hidden` has `changed`, return the affected tokens and their outputs."""
        self._cache[:, changed] = torch.stack(self._layer.project(hidden[changed]))
        # The pattern is symmetric: the tokens that attend to a token are the ones that it attends to.
        affected = self._pattern.keys[self._pattern.get_pairs(changed)[1]].unique()
        attended = torch.cat(list(map(self._attend, affected.split(self._pattern.queries_per_chunk))))
        return affected, self._layer.update(hidden[affected], self._inputs[affected], attended)

    def _attend(self, tokens: Tensor) -> Tensor:
        rows, pairs = self._pattern.get_pairs(tokens)
        key_tokens = self._pattern.keys[pairs]
        queries, keys, values = (
            cached.index_select(0, indices)
            for cached, indices in zip(self._cache, (tokens[rows], key_tokens, key_tokens), strict=True)
        )
        logits = (queries * keys).sum(2) + self._pattern.biases[pairs, None]  # (pairs, heads)
        zeros = logits.new_zeros(len(tokens), logits.shape[1])
        maxima = zeros.scatter_reduce(0, rows[:, None].expand_as(logits), logits, "amax", include_self=False)
        weights = (logits - maxima[rows]).exp()
        sums = values.new_zeros(len(tokens), *values.shape[1:]).index_add_(
            0, rows, weights[..., None] * values
        )
        return (sums / zeros.index_add(0, rows, weights)[..., None]).flatten(1)
