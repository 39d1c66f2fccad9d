"""The graph tasks in varied wording, with names of one to three words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from typing import Annotated, Any, Literal

from propter.example import HINTS_KEY, Example
from propter.tasks import backdoor, dseparation, relevance, transitivity
from propter.tasks.base import DistributionShift, GeneratorOnlyTask, SizedGenerator, SuiteFamily
from propter.tasks.conditioning_sets import ConditioningSetGenerator
from propter.tasks.grammar import Sentence
from propter.tasks.graph_task import GraphTask
from propter.tasks.names import Split
from propter.tasks.rendering.hints import compute_hints
from propter.tasks.rendering.wordings import HELD_OUT_WORDINGS, TRAINING_WORDINGS, fill_pattern
from propter.tasks.twin_chain import TwinChainGenerator
from propter.utils.config import Constraint, IntRange, Probability
from propter.utils.rng import SeededRandom

QuestionKind = Literal["transitivity", "twin-chain", "relevance", "dseparation", "backdoor"]

_SOURCES: dict[QuestionKind, tuple[GraphTask, SizedGenerator]] = {
    "transitivity": (
        transitivity.TASK,
        transitivity.TransitivityGenerator(flipped=0.5, shuffled=True, hard=0.5, gaps=0.3, degenerate=0.3),
    ),
    "twin-chain": (transitivity.TASK, TwinChainGenerator()),
    "relevance": (relevance.TASK, relevance.RelevanceGenerator()),
    "dseparation": (dseparation.TASK, dseparation.DSeparationGenerator()),
    "backdoor": (backdoor.TASK, backdoor.BackdoorGenerator()),
}

# Real names hold words that the wordings use too, as "climate change" and "vitamin A" do.
_SHORT_WORDS = "a A I is to of by on in an if we has can set one for due off are".split()  # noqa: SIM905
_NOUNS = "change changes effect result rise child parent lead set A".split()  # noqa: SIM905
_LINKING_WORDS = ["of", "in", "to", "for", "on"]
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_MARKED_NAME = re.compile("\0(\\d+):([^\0]+)\0")  # a name and its hint flags, while a text is assembled


@dataclass(frozen=True)
class ProseGenerator(SizedGenerator):
    """docs/data.md describes each setting."""

    questions: tuple[QuestionKind, ...] = ("transitivity", "relevance", "dseparation", "backdoor")
    wordings: Literal["plain", "varied", "held-out"] = "varied"
    name_words: Annotated[
        IntRange, Constraint("within [1, 3]", lambda value: value[0] >= 1 and value[1] <= 3)
    ] = (1, 3)
    single_words: Probability = 0.3
    set_size: IntRange = (0, 3)
    hints: bool = False

    def describe(self) -> str:
        return f"{self.count:,} questions of the four graph tasks, as free text in varied wording"

    @property
    def shifts(self) -> set[DistributionShift]:
        return super().shifts | {"branching"}

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        """The kinds of question take turns, a premise at a time."""
        streams = [self._iter_premises(kind, split, rng) for kind in self.questions]
        return islice(chain.from_iterable(chain.from_iterable(zip(*streams, strict=False))), self.count)

    def _iter_premises(self, kind: QuestionKind, split: Split, rng: SeededRandom) -> Iterator[list[Example]]:
        task, generator = _SOURCES[kind]
        generator = replace(generator, count=self.count + 1, nodes=self.nodes, name_length=self.name_length)
        if isinstance(generator, ConditioningSetGenerator):
            generator = replace(generator, set_size=self.set_size, trees=0.5, disconnected=0.3)
        for _, examples in groupby(generator.iter_examples(split, rng), lambda example: example.premise):
            yield list(self._render(task, list(examples), rng))

    def _render(self, task: GraphTask, examples: list[Example], rng: SeededRandom) -> Iterator[Example]:
        """Rewrite the formal `examples` of one premise."""
        wordings = HELD_OUT_WORDINGS if self.wordings == "held-out" else TRAINING_WORDINGS
        graph = task.read_graph(examples[0].premise)
        questions = [task.grammar.parse_question(example.hypothesis) for example in examples]
        nodes = dict.fromkeys(chain(graph.nodes, *(question.names for question in questions)))
        names = dict(zip(nodes, self._sample_phrases(len(nodes), rng), strict=True))
        statements = self._choose_patterns(wordings.statements, rng)
        patterns = [rng.choice(statements) for _ in graph.edges]
        for example, question in zip(examples, questions, strict=True):
            flags = compute_hints(task.name, graph, question)
            marked = {node: f"\0{flags[node]}:{name}\0" for node, name in names.items()}
            premise = " ".join(
                fill_pattern(pattern, marked[parent], marked[child])
                for pattern, (parent, child) in zip(patterns, graph.edges, strict=True)
            )
            fitting = [pattern for pattern in wordings.questions[task.name] if _fits(pattern, question)]
            question_names = (marked[node] for node in (*question.names, *question.members))
            hypothesis = fill_pattern(rng.choice(self._choose_patterns(fitting, rng)), *question_names)
            text, hints = _remove_marks(f"{premise}\n{hypothesis}")
            meta = example.meta | {"task": task.name} | ({HINTS_KEY: hints} if self.hints else {})
            premise, hypothesis = text.split("\n")
            yield Example(premise, hypothesis, example.label, meta)

    def _choose_patterns(self, patterns: list[str], rng: SeededRandom) -> list[str]:
        """Real texts often keep to one wording, and most often to the plain one."""
        if self.wordings == "plain":
            return patterns[:1]
        plain = patterns[:1] if self.wordings == "varied" else patterns
        return rng.choice([plain, [rng.choice(patterns)], patterns, patterns])

    def _sample_phrases(self, count: int, rng: SeededRandom) -> list[str]:
        """Distinct names. They share words, so that no single word identifies a name."""
        low, high = self.name_words
        if rng.bernoulli(self.single_words):
            low = high = 1
        pool_size = rng.randint(2 * count if high == 1 else count // 2 + 2, 2 * count)
        words = [_sample_word(rng) for _ in range(pool_size)]
        phrases: dict[str, None] = {}
        while len(phrases) < count:
            phrase = [rng.choice(words) for _ in range(rng.randint(low, high))]
            if rng.bernoulli(0.2):
                index, choices = {
                    1: (0, _SHORT_WORDS),
                    2: rng.choice([(0, ["the", "a"]), (1, _NOUNS)]),
                    3: rng.choice([(0, ["the", "a"]), (1, _LINKING_WORDS), (2, _NOUNS)]),
                }[len(phrase)]
                phrase[index] = rng.choice(choices)
            phrases[" ".join(phrase)] = None
        return list(phrases)


def _sample_word(rng: SeededRandom) -> str:
    return "".join(rng.choice(_SYLLABLES) for _ in range(rng.randint(3, 4)))


def _fits(pattern: str, question: Sentence) -> bool:
    """A list cannot be empty, and a pattern with no set cannot state one."""
    return "{Z}" in pattern or ("{L}" in pattern) == bool(question.members)


def _remove_marks(marked_text: str) -> tuple[str, list[list[int]]]:
    """Return the plain text, and [start, end, flags] for each name in it."""
    text, *pieces = _MARKED_NAME.split(marked_text)
    parts, offset, hints = [text], len(text), []
    for flags, name, following in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        hints.append([offset, offset + len(name), int(flags)])
        parts += [name, following]
        offset += len(name) + len(following)
    return "".join(parts), hints


def _build_family(summary: str, sizes: list[int], **settings: Any) -> SuiteFamily:
    return SuiteFamily(
        summary, "free-text", sizes, lambda size: ProseGenerator(nodes=(size, size), **settings)
    )


TASK = GeneratorOnlyTask(
    name="prose",
    summary="The four graph tasks as free text, for models that read it",
    training_sets={"prose": ProseGenerator(count=20_000)},
    families={
        "prose": _build_family("the graph tasks in the training wordings", [12, 50]),
        "prose-held-out": _build_family(
            "the graph tasks in wordings that training lacks", [6, 12], wordings="held-out"
        ),
        "twin-phrases": _build_family(
            "twin chains whose names have 1 to 3 words, which they share",
            [5, 25, 100],
            questions=("twin-chain",),
            wordings="plain",
            single_words=0.0,
        ),
    },
)
