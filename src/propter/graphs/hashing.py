"""A hash of a labeled hypergraph that is invariant to renaming its nodes."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

# A relation's type, and the names in each of its arguments. The names within an argument are unordered.
Relation = tuple[Hashable, Sequence[Collection[str]]]


def weisfeiler_leman_hash(relations: Iterable[Relation]) -> int:
    """Hash `relations` by color refinement (Weisfeiler and Leman, 1968). Valid within one process only.

    Different hashes prove that two structures are not isomorphic. Equal hashes imply isomorphism, except for
    highly regular structures, such as one cycle of six nodes and two cycles of three.
    """
    import numpy as np  # most commands start without it

    node_ids: dict[str, int] = {}
    incidences = [
        (relation_id, node_ids.setdefault(name, len(node_ids)), hash((kind, position)))
        for relation_id, (kind, arguments) in enumerate(relations)
        for position, argument in enumerate(arguments)
        for name in argument
    ]
    relation_index, node_index, roles = np.array(incidences, np.int64).reshape(-1, 3).T

    def hash_multisets(group_index: Any, colors: Any) -> Any:
        mixed = (colors ^ roles) * 0x2545F4914F6CDD1D
        totals = np.zeros(group_index.max(initial=0) + 1, np.int64)
        np.add.at(totals, group_index, (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D)  # a sum ignores order
        return totals

    colors, color_count = np.zeros(len(node_ids), np.int64), 0
    while True:
        relation_colors = hash_multisets(relation_index, colors[node_index])
        colors = hash_multisets(node_index, relation_colors[relation_index])
        ordered, previous_count = np.sort(colors), color_count
        if (color_count := int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1) <= previous_count:
            return hash(ordered.tobytes())
