"""The samplers of the tasks whose premise is only a graph, and what `difficulty` means for them.

A pair's witness is the larger of the trails or sets that prove its answers, so `depth` reveals no label.
`depth` is the witness's number of variables minus one, which for a trail is its length, but at least 1.
`distractor_count` is the number of variables that are neither in the witness nor asked about.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from string import ascii_lowercase

from propter.tasks import equivalence, frontdoor, identification, instrument, paths
from propter.tasks.contrast_pairs import ContrastGenerator, MotifGenerator
from propter.tasks.curriculum import motif_generators
from propter.tasks.curriculum.problem import MAX_DIFFICULTY, MAX_NODES, Level, PairSampler, Problem
from propter.utils.rng import SeededRandom

# Each task's generator, and its smallest number of nodes.
GENERATORS: dict[str, tuple[type[ContrastGenerator], int]] = {
    "transitivity": (motif_generators.TransitivityMotifGenerator, 3),
    "relevance": (motif_generators.RelevanceMotifGenerator, 3),
    "dseparation": (motif_generators.DSeparationMotifGenerator, 3),
    "backdoor": (motif_generators.BackdoorMotifGenerator, 3),
    "blocking": (paths.BlockingGenerator, 3),
    "backdoor-path": (paths.BackdoorPathGenerator, 3),
    "frontdoor": (frontdoor.FrontdoorGenerator, 4),
    "instrument": (instrument.InstrumentGenerator, 4),
    "identification": (identification.IdentificationGenerator, 4),
    "equivalence": (equivalence.EquivalenceGenerator, 3),
}


def build_generator(task_name: str, difficulty: int) -> ContrastGenerator:
    generator, min_nodes = GENERATORS[task_name]
    node_count = min_nodes + (MAX_NODES - 1 - min_nodes) * (difficulty - 1) // (MAX_DIFFICULTY - 1)
    nodes = node_count, node_count + 1
    if issubclass(generator, MotifGenerator):
        return generator(nodes=nodes, extra_links=(0, 1 + difficulty // 4))
    return generator(nodes=nodes)


def iter_pairs(task_name: str, level: Level, rng: SeededRandom) -> Iterator[Sequence[Problem]]:
    generator = build_generator(task_name, level.difficulty)
    for pair in generator.iter_pairs(lambda: list(ascii_lowercase[: rng.randint(*generator.nodes)]), rng):
        nodes = set(pair[0].graph.list_nodes())
        witness = max([nodes.intersection(problem.witness) for problem in pair], key=len)
        distractors = nodes.difference(witness, generator.list_query_nodes(pair[0].question))
        depth = max(len(witness) - 1, 1)
        yield [
            Problem(graph, question, failure, depth, len(distractors)) for graph, question, failure, _ in pair
        ]


SAMPLERS: dict[str, PairSampler] = {task_name: partial(iter_pairs, task_name) for task_name in GENERATORS}
