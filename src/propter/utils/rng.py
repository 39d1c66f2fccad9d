"""Random numbers that are reproducible across machines and Python versions."""

import json
import random
from collections.abc import Iterable, Iterator, Sequence
from math import floor
from typing import TypeVar

T = TypeVar("T")


class SeededRandom:
    """A random stream seeded by a key, such as `SeededRandom("ts2", seed, "train")`.

    The key is hashed, so adjacent seeds give unrelated streams. Every method is built on `random()`,
    the only one whose sequence Python guarantees across versions.
    """

    def __init__(self, *key: str | int) -> None:
        self._uniform = random.Random(json.dumps(key)).random

    def bernoulli(self, probability: float) -> bool:
        return self._uniform() < probability

    def randrange(self, bound: int) -> int:
        return int(self._uniform() * bound)

    def randint(self, low: int, high: int) -> int:
        """Return an integer from `low` to `high`, inclusive."""
        return low + self.randrange(high - low + 1)

    def choice(self, items: Sequence[T]) -> T:
        return items[self.randrange(len(items))]

    def generate_strings(self, alphabet: str, min_length: int, max_length: int) -> Iterator[str]:
        """Yield strings indefinitely. This is a hot path, so `randint` and `choice` are inlined."""
        uniform, size, length_count = self._uniform, len(alphabet), max_length - min_length + 1
        while True:
            word = ""
            for _ in range(min_length + floor(uniform() * length_count)):
                word += alphabet[floor(uniform() * size)]
            yield word

    def sample(self, items: Sequence[T], count: int) -> list[T]:
        """Sample `min(count, len(items))` items without replacement."""
        indices: dict[int, None] = {}  # an ordered set
        while len(indices) < min(count, len(items)):
            indices[self.randrange(len(items))] = None
        return [items[index] for index in indices]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._uniform())
