"""A partition of the queries about one graph, so that data splits with the same premise share none."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from itertools import islice

Query = tuple[tuple[str, ...], tuple[str, ...]]  # a pair of nodes, and a conditioning set
QueryPredicate = Callable[[Query], bool]

_MAX_ENUMERATED_QUERIES = 5_000


class QueryPartition:
    """Depends on no seed or setting. A symmetric query must occur in `queries` in one order only.

    Few queries are assigned round-robin within each label, as a hash could leave a part without
    one of the labels. Many are assigned by a hash of the unordered pair.
    """

    def __init__(self, queries: Iterable[Query], get_label: QueryPredicate, part_count: int) -> None:
        self._part_count = part_count
        self._parts: dict[tuple[tuple[str, ...], frozenset[str]], int] = {}
        if len(enumerated := list(islice(queries, _MAX_ENUMERATED_QUERIES + 1))) <= _MAX_ENUMERATED_QUERIES:
            label_counts = Counter[bool]()
            for pair, members in enumerated:
                label = get_label((pair, members))
                self._parts[pair, frozenset(members)] = label_counts[label] % part_count
                label_counts[label] += 1

    def get_part(self, pair: tuple[str, ...], members: Sequence[str] = ()) -> int:
        for ordered_pair in (pair, pair[::-1]):
            if (part := self._parts.get((ordered_pair, frozenset(members)))) is not None:
                return part
        digest = blake2b(json.dumps(sorted(pair)).encode(), digest_size=8).digest()
        return int.from_bytes(digest) % self._part_count
