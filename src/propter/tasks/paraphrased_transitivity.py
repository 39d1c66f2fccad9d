"""Transitivity with paraphrased sentences, so that a language model cannot overfit to one template."""

from collections.abc import Iterable
from dataclasses import dataclass

from propter.errors import InputError
from propter.graphs import Graph
from propter.graphs.sampling import Pair
from propter.tasks import transitivity
from propter.tasks.base import Solution, SuiteFamily
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.tasks.graph_task import CAUSES, GraphTask, order_cause_first
from propter.tasks.names import Split, assign_split
from propter.utils.config import Probability
from propter.utils.rng import SeededRandom


def _build_templates(*texts: str) -> list[Template]:
    return [Template(text) for text in texts]


# X is the cause and Y the effect.
STATEMENTS = [
    CAUSES,
    *_build_templates("{X} leads to {Y}.", "{X} triggers {Y}.", "{X} results in {Y}.", "{X} produces {Y}."),
    *_build_templates("{X} is a cause of {Y}.", "{Y} is caused by {X}.", "{Y} results from {X}."),
]
QUESTIONS = _build_templates(
    "Does {X} lead to {Y}?", "Can {X} result in {Y}?", "Is {X} a cause of {Y}?", "Is {Y} caused by {X}?"
)
TEST_STATEMENTS = _build_templates(
    "{X} brings about {Y}.", "{X} gives rise to {Y}.", "{Y} is triggered by {X}."
)
TEST_QUESTIONS = _build_templates("Does {X} bring about {Y}?", "Is {Y} a result of {X}?")
GRAMMAR = Grammar(STATEMENTS + TEST_STATEMENTS, QUESTIONS + TEST_QUESTIONS)

# Edges between these are random, so world knowledge does not help a model.
NOUNS = """
    rain wind frost heat smoke dust noise traffic flooding drought erosion rust mould pollen fog hail
    stress fever fatigue hunger thirst pain anger fear boredom laughter sleep exercise injury infection
    debt inflation demand growth profit poverty trade taxation spending hiring advertising competition
    delay damage waste pressure friction leakage vibration overheating congestion pollution migration
    protest conflict trust gossip confusion learning practice travel tourism farming mining fishing fire
""".split()  # noqa: SIM905


def solve_query(graph: Graph, question: Sentence) -> Solution:
    names = order_cause_first(question.template, question.names)
    return transitivity.solve_query(graph, question._replace(names=names))


@dataclass(frozen=True)
class ParaphraseGenerator(transitivity.TransitivityGenerator):
    """The test split uses held-out templates."""

    familiar: Probability = 1.0  # the fraction of premises whose names are NOUNS

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.familiar and self.nodes[1] > len(NOUNS) // 2:
            raise InputError(f"more than {len(NOUNS) // 2} nodes require familiar=0.")

    def describe(self) -> str:
        return f"{super().describe()}, in everyday words"

    def sample_names(self, split: Split, rng: SeededRandom) -> list[str]:
        if not rng.bernoulli(self.familiar):
            return super().sample_names(split, rng)
        count = rng.randint(*self.nodes)
        while assign_split("".join(names := rng.sample(NOUNS, count))) != split:
            pass
        return names

    def format_pairs(
        self, template: Template, pairs: Iterable[Pair], split: Split, rng: SeededRandom
    ) -> Iterable[str]:
        training, held_out = (
            (STATEMENTS, TEST_STATEMENTS) if template is CAUSES else (QUESTIONS, TEST_QUESTIONS)
        )
        for pair in pairs:
            paraphrase = rng.choice(held_out if split == "test" else training)
            yield paraphrase.write(*order_cause_first(paraphrase, pair))


TASK = GraphTask(
    name="everyday",
    summary="Does X cause Y, with both told in varied, everyday words?",
    grammar=GRAMMAR,
    answer=solve_query,
    default_model=None,  # `causal` was not trained on these wordings
    training_sets={"everyday": ParaphraseGenerator(count=20_000, flipped=0.5, hard=0.5, gaps=0.0)},
    families={
        "everyday": SuiteFamily(
            "flipped chains, in wordings that training never has",
            "wordings",
            [5, 7, 9],
            lambda nodes: ParaphraseGenerator(nodes=(nodes, nodes), flipped=1.0, hard=0.6),
        )
    },
)
