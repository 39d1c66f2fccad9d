"""Twin chains: a transitivity suite that only multi-hop reasoning can pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise, starmap

from propter.example import Example
from propter.tasks.base import SizedGenerator, SuiteFamily
from propter.tasks.graph_task import CAUSES, DOES_CAUSE
from propter.tasks.names import Split, sample_names
from propter.utils.rng import SeededRandom


@dataclass(frozen=True)
class TwinChainGenerator(SizedGenerator):
    """Two disjoint chains of `nodes` nodes each. Does the first node of one cause the last of either?"""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_name_limit(2 * self.nodes[1])

    def describe(self) -> str:
        return f"{self.count:,} questions about two chains of {self.nodes[0]} to {self.nodes[1]} nodes each"

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        return islice(self._generate_pairs(split, rng), self.count)

    def _generate_pairs(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        while True:
            length = rng.randint(*self.nodes)
            # Shuffled, so that the first chain is not told apart by how its names were drawn.
            names = rng.shuffled(sample_names(2 * length, self.name_length, split, rng))
            chain, twin = names[:length], names[length:]
            premise = " ".join(starmap(CAUSES.fill, rng.shuffled([*pairwise(chain), *pairwise(twin)])))
            for target, label in rng.shuffled([(chain[-1], True), (twin[-1], False)]):
                yield Example(premise, DOES_CAUSE.fill(chain[0], target), label, {"nodes": 2 * length})


TWIN_CHAIN_FAMILY = SuiteFamily(
    "two disjoint chains, shuffled together",
    "twin-chain",
    [3, 5, 8, 25, 100],
    lambda size: TwinChainGenerator(nodes=(size, size)),
)
