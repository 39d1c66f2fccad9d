"""Sequence packing with prefix sharing.

A causal model's state at a token depends only on the preceding tokens, so the questions about a
premise form a prefix tree. Each token attends to its ancestors and takes its depth as its position,
which gives the same logits as a separate forward pass per question.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True, order=True, slots=True)
class TokenizedExample:
    """The token ids of an example, as bytes or as tuples."""

    premise: Any
    question: Any

    def __len__(self) -> int:
        return len(self.premise) + len(self.question)


class PackedBatch(NamedTuple):
    """Prefix trees as one depth-first token sequence. Only attention uses the padded (rows, slots) layout."""

    ids: Tensor  # (tokens,)
    positions: Tensor  # (tokens,)
    parents: Tensor  # (tokens,); a root is its own parent
    slot_to_token: Tensor  # (rows * slots,); 0 for padding
    token_to_slot: Tensor  # (tokens,)
    subtree_sizes: Tensor  # (rows, slots); a slot's descendants follow it contiguously

    def get_slot_positions(self) -> Tensor:
        return self.positions[self.slot_to_token].view_as(self.subtree_sizes)[:, None]  # (rows, 1, slots)

    def build_attention_mask(self) -> Tensor:
        """(rows, 1, queries, keys): true where the query is in the key's subtree."""
        slots = torch.arange(self.subtree_sizes.shape[1], device=self.subtree_sizes.device)
        return (slots[:, None] >= slots) & (slots[:, None] < slots + self.subtree_sizes[:, None, None])


def pack_batch(
    batch: Sequence[TokenizedExample],
    device: torch.device,
    *,
    single_row: bool = False,
    pad_multiple: int = 1,
) -> tuple[PackedBatch, list[list[int]]]:
    """Return the packed batch, and each example's path of token indices in it."""
    ids: list[int] = []
    positions: list[int] = []
    subtree_sizes: list[int] = []
    branch_parents: dict[int, int] = {}  # of tokens whose parent may not be the preceding token
    paths: list[list[int]] = [[] for _ in batch]
    path: list[int] = []
    previous = TokenizedExample(b"", b"")
    for index in sorted(range(len(batch)), key=batch.__getitem__):  # sorting makes shared prefixes adjacent
        tokens = batch[index]
        shared_count = 0
        if tokens.premise == previous.premise:
            shared_count = len(tokens.premise) + get_common_prefix_length(tokens.question, previous.question)
        new_count = len(tokens) - shared_count
        for ancestor in path[:shared_count]:
            subtree_sizes[ancestor] += new_count
        paths[index] = path = [*path[:shared_count], *range(len(ids), len(ids) + new_count)]
        if new_count:
            branch_parents[len(ids)] = path[max(shared_count - 1, 0)]
        ids += (tokens.premise + tokens.question)[shared_count:]
        positions += range(shared_count, len(tokens))
        subtree_sizes += range(new_count, 0, -1)
        previous = tokens

    padding = [0] * (-len(ids) % pad_multiple)  # a padding token is a tree of size 1
    ids, positions, subtree_sizes = ids + padding, positions + padding, subtree_sizes + [1] * len(padding)
    roots = [0] if single_row else [token for token, position in enumerate(positions) if position == 0]
    slots, shape = _assign_slots([end - start for start, end in pairwise([*roots, len(ids)])], pad_multiple)
    slot_to_token, slot_subtree_sizes = np.zeros(shape, np.int64).ravel(), np.ones(shape, np.int64).ravel()
    slot_to_token[slots], slot_subtree_sizes[slots] = np.arange(len(ids)), subtree_sizes
    parents = np.arange(len(ids)) - 1
    parents[list(branch_parents)] = list(branch_parents.values())
    arrays = ids, positions, parents, slot_to_token, slots, slot_subtree_sizes.reshape(shape)
    return PackedBatch(*(torch.as_tensor(np.asarray(array), device=device) for array in arrays)), paths


def get_common_prefix_length(first: Sequence[int], second: Sequence[int]) -> int:
    length = min(len(first), len(second))
    return next((index for index in range(length) if first[index] != second[index]), length)


def _assign_slots(tree_sizes: list[int], pad_multiple: int) -> tuple[list[int], tuple[int, int]]:
    """Pack whole trees into rows as long as the largest. Return each token's slot, and (rows, slots)."""
    row_length = max(tree_sizes) + -max(tree_sizes) % pad_multiple
    slots: list[int] = []
    row = column = 0
    for size in tree_sizes:
        if column + size > row_length:
            row, column = row + 1, 0
        slots += range(row * row_length + column, row * row_length + column + size)
        column += size
    return slots, (row + 1, row_length)
