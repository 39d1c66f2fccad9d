"""The generator that mixes tasks, difficulty levels and styles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat
from typing import Annotated, Any, get_args

from propter.errors import InputError, format_suggestion
from propter.example import FORMAL_KEYS, PAIR_KEY, Example
from propter.graphs import Graph
from propter.tasks.base import Generator, GeneratorOnlyTask, SuiteFamily
from propter.tasks.curriculum import (
    correlation_problems,
    graph_problems,
    probability_problems,
    rule_problems,
)
from propter.tasks.curriculum.problem import MAX_DIFFICULTY, Level, PairSampler, Problem
from propter.tasks.curriculum.renderer import Renderer, write_formal
from propter.tasks.curriculum.variables import Style, sample_story
from propter.tasks.names import Split
from propter.tasks.quantitative.premise import NEGATION, list_variables
from propter.utils.config import Constraint, IntRange, Probability
from propter.utils.rng import SeededRandom

# By task, or by task and part.
SAMPLERS: dict[str, PairSampler] = {
    **graph_problems.SAMPLERS,
    "corr2cause": correlation_problems.iter_pairs,
    "association": partial(probability_problems.iter_pairs, "association"),
    "intervention": partial(probability_problems.iter_pairs, "intervention"),
    "counterfactual/effects": partial(probability_problems.iter_pairs, "counterfactual"),
    "counterfactual/rules": rule_problems.iter_pairs,
}

Difficulty = Annotated[
    IntRange,
    Constraint(f"from 1 to {MAX_DIFFICULTY}", lambda value: value[0] >= 1 and value[1] <= MAX_DIFFICULTY),
]


@dataclass(frozen=True)
class CurriculumGenerator(Generator):
    """docs/curriculum.md describes each setting. A task that is listed twice is twice as frequent."""

    tasks: tuple[str, ...] = tuple(SAMPLERS)
    difficulty: Difficulty = (1, MAX_DIFFICULTY)
    style: tuple[Style, ...] = get_args(Style)
    # With every factor balanced, a label is a parity of several, which gives a small model no gradient.
    skew: Probability = 0.0

    def __post_init__(self) -> None:
        if not (self.tasks and self.style):
            raise InputError("the settings 'tasks' and 'style' must not be empty.")
        self._list_samplers()

    def _list_samplers(self) -> list[str]:
        keys = []
        for name in self.tasks:
            if not (matches := [key for key in SAMPLERS if name in (key, key.partition("/")[0])]):
                suggestion = format_suggestion(
                    name, [*(key.partition("/")[0] for key in SAMPLERS), *SAMPLERS]
                )
                raise InputError(f"the curriculum has no task {name!r}.{suggestion}")
            keys += matches
        return keys

    def describe(self) -> str:
        subject = "every task, in five styles" if len(self.tasks) > 1 else self.tasks[0]
        return (
            f"{self.count:,} questions of difficulty {self.difficulty[0]} to {self.difficulty[1]}: {subject}"
        )

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        return islice(chain.from_iterable(self.iter_pairs(split, rng)), self.count)

    def iter_pairs(self, split: Split, rng: SeededRandom) -> Iterator[list[Example]]:
        """Yield a Yes and a No with the same task, difficulty, names and wordings, indefinitely."""
        streams: dict[tuple[str, int], Iterator[Sequence[Problem]]] = {}
        for index, key in enumerate(chain.from_iterable(map(rng.shuffled, repeat(self._list_samplers())))):
            difficulty = rng.randint(*self.difficulty)
            if (key, difficulty) not in streams:
                streams[key, difficulty] = SAMPLERS[key](Level(difficulty, self.skew), rng)
            meta = {PAIR_KEY: index, "task": key.partition("/")[0], "difficulty": difficulty}
            yield _render_pair(
                next(streams[key, difficulty]), rng.choice(self.style), meta, split, self.skew, rng
            )


def _render_pair(
    pair: Sequence[Problem],
    style: Style,
    shared_meta: dict[str, Any],
    split: Split,
    skew: float,
    rng: SeededRandom,
) -> list[Example]:
    nodes = _sort_variables(pair[0])
    story = sample_story(style, len(nodes), split, rng)
    names = {node: variable.noun for node, variable in zip(nodes, story.variables, strict=True)}
    if pair[0].facts:
        names |= {NEGATION + node: NEGATION + name for node, name in names.items()}
    renderer = (
        None
        if style == "formal"
        else Renderer(story, nodes, style, is_held_out=split == "test", skew=skew, rng=rng)
    )
    examples = []
    for problem in pair:
        meta = shared_meta | {
            "style": style,
            "nodes": len(nodes),
            "depth": problem.depth,
            "distractors": problem.distractor_count,
            "failure": problem.failure,
        }
        formal = write_formal(problem, names, rng)
        meta.update(
            zip(FORMAL_KEYS, formal if renderer else ("", ""), strict=True)
        )  # a table needs every key
        examples.append(Example(*(renderer.render(problem) if renderer else formal), problem.label, meta))
    return examples


def _sort_variables(problem: Problem) -> list[str]:
    """Return the variables in a topological order."""
    if not problem.graph.edges and problem.facts:
        return sorted({name for fact in problem.facts for name in list_variables(fact)})
    graph = Graph(problem.graph.edges, problem.graph.list_nodes())
    return sorted(graph.nodes, key=lambda node: -len(graph.find_descendants(node)))


def build_family(summary: str, **settings: Any) -> SuiteFamily:
    def build_generator(difficulty: int) -> CurriculumGenerator:
        if not 1 <= difficulty <= MAX_DIFFICULTY:
            raise InputError(f"the number is a difficulty, from 1 to {MAX_DIFFICULTY}.")
        return CurriculumGenerator(count=600, difficulty=(difficulty, difficulty), **settings)

    return SuiteFamily(summary, "difficulty", [1, 4, 7, 10], build_generator)


TASK = GeneratorOnlyTask(
    name="curriculum",
    summary="Every task with a solver, at ten levels of difficulty and in five styles",
    training_sets={"curriculum": CurriculumGenerator(count=20_000)},
    families={"curriculum": build_family("every task by difficulty, in held-out stories and wordings")},
)
