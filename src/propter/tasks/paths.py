"""Two tasks about one given path: whether a set blocks it, and whether it is a backdoor path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, get_args

from propter.errors import InputError, quote_truncated
from propter.graphs import Graph, trails
from propter.graphs.mixed_graph import MixedGraph
from propter.graphs.motifs import Motif
from propter.tasks.base import Solution
from propter.tasks.contrast_pairs import NO_FAILURE, UNSUITABLE, Diagnosis, MotifGenerator, build_family
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.tasks.graph_task import CAUSES, LATENT_STATEMENTS, GraphTask
from propter.utils.config import IntRange
from propter.utils.rng import SeededRandom

IS_BLOCKED = Template("Is the path {P~} blocked by|given {Z...}?")
IS_BACKDOOR_PATH = Template("Is {P~} a backdoor|back-door path?")

_ANY_EDGE = "-"
_MAX_WALK_LENGTH = 5
_ARROWS: tuple[trails.Arrow, ...] = get_args(trails.Arrow)


def resolve_path(graph: Graph, question: Sentence) -> list[str] | str:
    """Return the trail that `question` names, latent nodes included, or else the edge that `graph` lacks."""
    connectors = question.template.connectors
    if not connectors or "," in connectors:
        raise InputError("a path is two or more names joined by '-', '->', '<-' or '<->'.")
    trail = [question.names[0]]
    for (start, end), connector in zip(pairwise(question.names), connectors, strict=True):
        arrows = [arrow for arrow in _ARROWS if connector in (arrow, _ANY_EDGE)]
        steps = [step for arrow in arrows if (step := trails.resolve_step(graph, start, arrow, end))]
        if not steps:
            return f"{start} {connector} {end}"
        if len(steps) > 1:
            raise InputError(
                f"{quote_truncated(start)} and {quote_truncated(end)} have both an edge and a latent common "
                "cause. Replace the '-' between them by '->', '<-' or '<->'."
            )
        trail += steps[0]
    return trail


def require_path(graph: Graph, question: Sentence) -> list[str]:
    if isinstance(trail := resolve_path(graph, question), str):
        raise InputError(f"that is not a path, because the graph has no edge {quote_truncated(trail)}.")
    return trail


def solve_blocking(graph: Graph, question: Sentence) -> Solution:
    trail = require_path(graph, question)
    colliders, text = trails.list_colliders(graph, trail), graph.format_trail(trail)
    if (node := trails.find_blocking_node(graph, trail, question.members)) in colliders:
        return Solution(
            True, f"{node} is a collider on {text}, and neither it nor a descendant is in the set."
        )
    if node is not None:
        return Solution(True, f"{node} is in the set, and is not a collider on {text}.")
    reasons = "; ".join(_explain_open_collider(graph, node, question.members) for node in colliders)
    return Solution(
        False,
        f"{text} is open: no non-collider is in the set, and {reasons or 'there is no collider'}.",
    )


def _explain_open_collider(graph: Graph, collider: str, members: Sequence[str]) -> str:
    if collider in members:
        return f"the collider {collider} is in the set"
    member = next(node for node in graph.find_descendants(collider) if node in members)
    return f"the collider {collider} has the descendant {member} in the set"


def solve_backdoor_path(graph: Graph, question: Sentence) -> Solution:
    if isinstance(trail := resolve_path(graph, question), str):
        return Solution(False, f"That is not a path, because the graph has no edge {trail}.")
    holds = trails.is_backdoor_trail(graph, trail, trail[0], trail[-1])
    return Solution(
        holds, f"{graph.format_trail(trail)} starts with an edge {'into' if holds else 'out of'} {trail[0]}."
    )


@dataclass(frozen=True)
class PathGenerator(MotifGenerator):
    """Asks about the shortest path from x to y in the positive graph, without arrows."""

    template: ClassVar[Template]

    nodes: IntRange = (8, 12)  # two hops cover most of a path in a smaller graph

    def build_question(
        self, graph: MixedGraph, roles: Mapping[str, str], members: tuple[str, ...]
    ) -> Sentence:
        return self._build_sentence(
            graph.to_skeleton().find_directed_path(roles["x"], roles["y"]) or [], members
        )

    def sample_question(self, graph: MixedGraph, dag: Graph, rng: SeededRandom) -> Sentence | None:
        """Ask about a random walk. A step to any node makes a missing edge."""
        skeleton = graph.to_skeleton()
        path = [rng.choice(skeleton.nodes)]
        for _ in range(rng.randint(2, _MAX_WALK_LENGTH)):
            neighbors = skeleton.nodes if rng.bernoulli(0.05) else skeleton.children[path[-1]]
            path += rng.sample([node for node in neighbors if node not in path], 1)
        if len(path) < 3 or (self.has_set and path[0] > path[-1]):  # reversal does not change blocking
            return None
        nearby = dict.fromkeys(node for inner in path[1:-1] for node in (inner, *dag.children[inner]))
        nodes = [node for node in nearby if node not in (path[0], path[-1], *graph.latent)]
        return self._build_sentence(path, rng.sample(nodes, rng.randint(0, 2) if self.has_set else 0))

    def _build_sentence(self, path: Sequence[str], members: Sequence[str]) -> Sentence:
        return Sentence(self.template.expand(_ANY_EDGE * (len(path) - 1)), tuple(path), tuple(members))


def diagnose_open_trail(dag: Graph, trail: Sequence[str], members: Sequence[str]) -> Diagnosis:
    """Name the reason why `trail` is open. The witness includes the path from a collider to the set."""
    if not (colliders := trails.list_colliders(dag, trail)):
        return Diagnosis("no collider", trail)
    witness = dict.fromkeys(trail)
    for collider in (unconditioned := [node for node in colliders if node not in members]):
        member = next(node for node in dag.find_descendants(collider) if node in members)
        witness |= dict.fromkeys(dag.find_directed_path(collider, member) or ())
    return Diagnosis("conditioned descendant" if unconditioned else "conditioned collider", list(witness))


@dataclass(frozen=True)
class BlockingGenerator(PathGenerator):
    template = IS_BLOCKED
    failures: ClassVar = {
        "no collider": [
            Motif("x -> m, y -> m | m -> y"),
            Motif("x -> m | m -> x, y -> m | m -> y"),
            Motif("x => a, b -> a | a -> b, b => y"),
            Motif("x <=> a, b -> a | a -> b, b => y"),
            Motif("a => x, a => b, c -> b | b -> c, c => y"),
            Motif("y => a, b -> a | a -> b, b => x, d => a", "d"),
        ],
        "conditioned collider": [
            Motif("x -> m, m -> y | y -> m", "m"),
            Motif("m -> x | x -> m, m -> y | y -> m", "m"),
            Motif("x => m, m -> b | b -> m, b => y, d -> m | m -> d", "m"),
            Motif("y <=> m, m -> b | b -> m, x => b, d -> m | m -> d", "m"),
            Motif("x => c, c <=> m, m -> b | b -> m, b => y, d -> m | m -> d", "cm"),
        ],
        "conditioned descendant": [
            Motif("x -> c, y -> c, d -> c | c -> d", "d"),
            Motif("x => c, y => c, e -> c | c -> e, e => d", "d"),
            Motif("x => c, y <=> c, c => e, d -> e | e -> d", "d"),
            Motif("x => a, a => c, y => c, a -> e | c -> e, e => d", "d"),
        ],
    }

    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        try:
            trail = require_path(dag, question)
        except InputError:
            return UNSUITABLE
        if trails.find_blocking_node(dag, trail, question.members) is not None:
            return Diagnosis(NO_FAILURE, trail)
        return diagnose_open_trail(dag, trail, question.members)


@dataclass(frozen=True)
class BackdoorPathGenerator(PathGenerator):
    template = IS_BACKDOOR_PATH
    has_set = False
    failures: ClassVar = {
        "edge out of start": [
            Motif("a -> x | x -> a, a -> y"),
            Motif("a -> x | x -> a, y -> a"),
            Motif("a -> x | x -> a, x -> d | d -> x, a => y"),
            Motif("a -> x | x -> a, x -> d | d -> x, y => a"),
            Motif("a -> x | x -> a, x -> d | d -> x, a <=> c, y => c"),
            Motif("x <-> a | x -> a, x -> d | x <-> d, a => y"),
        ],
        "missing edge": [
            Motif("a -> x, a -> y | x -> y"),
            Motif("a -> x, a -> y | a -> d, y -> d"),
            Motif("a -> x, a -> b | a -> d, b => y, b => d"),
            Motif("x <=> a, b -> a | b -> d, y => b, a => d"),
            Motif("a => x, a => b, b -> c | b -> d, c => y, c -> d"),
        ],
    }

    def diagnose_query(self, dag: Graph, question: Sentence) -> Diagnosis:
        try:
            trail = resolve_path(dag, question)
        except InputError:
            return UNSUITABLE
        if isinstance(trail, str):
            return Diagnosis("missing edge")
        is_backdoor = trails.is_backdoor_trail(dag, trail, trail[0], trail[-1])
        return Diagnosis(NO_FAILURE if is_backdoor else "edge out of start", trail)


BLOCKING_TASK = GraphTask(
    name="blocking",
    summary="Does a set of variables block one given path?",
    grammar=Grammar([CAUSES, *LATENT_STATEMENTS], [IS_BLOCKED]),
    answer=solve_blocking,
    needs_two_variables=True,
    names_path=True,
    check_query=require_path,
    default_model=None,
    training_sets={"blocking": BlockingGenerator(count=20_000)},
    families={"blocking": build_family("blocked and open paths", BlockingGenerator, (12, 25, 50))},
)
BACKDOOR_PATH_TASK = GraphTask(
    name="backdoor-path",
    summary="Is a sequence of variables a backdoor path?",
    grammar=Grammar([CAUSES, *LATENT_STATEMENTS], [IS_BACKDOOR_PATH]),
    answer=solve_backdoor_path,
    needs_two_variables=True,
    check_query=resolve_path,
    default_model=None,
    training_sets={"backdoor-path": BackdoorPathGenerator(count=20_000)},
    families={"backdoor-path": build_family("backdoor paths", BackdoorPathGenerator, (12, 25, 50))},
)
