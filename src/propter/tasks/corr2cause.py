"""Causation from correlation (Jin et al., 2024): does a hypothesis hold in every DAG that fits the premise?

As in the published labels, indirect causes, colliders and confounders all follow paths of any length.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import permutations, repeat
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from propter.errors import InputError
from propter.example import Example
from propter.graphs import Graph, equivalence
from propter.tasks import correlations
from propter.tasks.base import (
    CAUSAL_TOPIC,
    REPEATED_VARIABLE,
    Certificate,
    FormalTask,
    SizedGenerator,
    Solution,
    SuiteFamily,
    ValidationIssue,
    find_unknown_variable,
)
from propter.tasks.correlations import CorrelationGrammar
from propter.tasks.grammar import Template
from propter.tasks.names import Split, sample_names
from propter.utils.config import IntRange, PositiveInt, Probability
from propter.utils.config_hash import OMIT_DEFAULT_FROM_HASH
from propter.utils.progress import format_count
from propter.utils.rng import SeededRandom

if TYPE_CHECKING:
    from propter.tasks.explanations.corr2cause import Claim

_MAX_ENUMERATED_NODES = 6  # equivalence classes of larger graphs are sampled
_RELATIONS_OF_3_NODES = ["parent", "child", "collider"]  # the others are never true below 4 nodes
_CONTRAST_PROBABILITY = 0.75  # that a positive of the extra pass gets a negative on its premise


def is_direct_cause(dag: Graph, x: str, y: str) -> bool:
    return y in dag.children[x]


def is_indirect_cause(dag: Graph, x: str, y: str) -> bool:
    return not dag.find_descendants(x).keys().isdisjoint(dag.parents[y])


def has_common_effect(dag: Graph, x: str, y: str) -> bool:
    return not dag.find_descendants(x, [y]).keys().isdisjoint(dag.find_descendants(y, [x]))


def has_common_cause(dag: Graph, x: str, y: str) -> bool:
    return has_common_effect(Graph((edge[::-1] for edge in dag.edges), dag.nodes), x, y)


class Relation(NamedTuple):
    predicate: Callable[[Graph, str, str], bool]
    template: Template
    paraphrase: Template  # from the benchmark's robustness test
    is_reversed: bool = False  # whether its sentences name the pair's second variable first


_DIRECT = Template("{X} directly causes {Y}."), Template("{X} directly affects {Y}.")
_MEDIATED = Template("{X} influences {Y} through some mediator(s).")
RELATIONS = {
    "parent": Relation(is_direct_cause, *_DIRECT),
    "child": Relation(is_direct_cause, *_DIRECT, is_reversed=True),
    "ancestor": Relation(
        is_indirect_cause, Template("{X} causes something else which causes {Y}."), _MEDIATED
    ),
    "descendant": Relation(
        is_indirect_cause, Template("{X} is a cause for {Y}, but not a direct one."), _MEDIATED, True
    ),
    "collider": Relation(
        has_common_effect,
        Template("There exists at least one collider (i.e., common effect) of {X} and {Y}.", symmetric=True),
        Template("{X} and {Y} together cause some other variable(s).", symmetric=True),
    ),
    "confounder": Relation(
        has_common_cause,
        Template("There exists at least one confounder (i.e., common cause) of {X} and {Y}.", symmetric=True),
        Template("Some variable(s) cause(s) both {X} and {Y}.", symmetric=True),
    ),
}
_PREDICATES = {
    form: item.predicate for item in RELATIONS.values() for form in (item.template, item.paraphrase)
}
GRAMMAR = CorrelationGrammar(list(_PREDICATES))


@dataclass(frozen=True)
class Corr2CauseTask(FormalTask):
    def solve(self, example: Example) -> Solution:
        if issues := self.validate_example(example):
            if not issues[0].is_answerable:
                raise InputError(issues[0].message)
            return Solution(False, f"It cannot hold: {issues[0].message}")
        dags = correlations.parse_system(GRAMMAR, example.premise).dags
        template, names, _ = GRAMMAR.parse_question(example.hypothesis)
        for dag in dags:
            if not _PREDICATES[template](dag, *names):
                return Solution(False, f"It fails in a DAG that fits the premise: {_format_edges(dag)}")
        count, edges = format_count(len(dags), "DAG"), _format_edges(dags[0])
        return Solution(True, f"It holds in all that fit the premise ({count}), such as: {edges}")

    def write_trace(self, example: Example) -> list[str]:
        return self._parse_claim(example).write_trace()

    def build_certificate(self, example: Example) -> Certificate:
        return self._parse_claim(example).build_certificate()

    def _parse_claim(self, example: Example) -> "Claim":
        from propter.tasks.explanations.corr2cause import Claim  # it imports this module

        if issues := self.validate_example(example):
            raise InputError(issues[0].message)
        template, names, _ = GRAMMAR.parse_question(example.hypothesis)
        return Claim(example.premise, _PREDICATES[template], *names)

    def validate_example(self, example: Example) -> list[ValidationIssue]:
        system = correlations.parse_system(GRAMMAR, example.premise)
        names = GRAMMAR.parse_question(example.hypothesis).names
        issues = [system.issue] if system.issue else find_unknown_variable(names, system.variables)
        if len(set(names)) < 2:
            issues.append(ValidationIssue(REPEATED_VARIABLE, f"the hypothesis names {names[0]!r} twice."))
        return issues


def _format_edges(dag: Graph) -> str:
    return ", ".join(f"{parent} → {child}" for parent, child in dag.edges) or "no edge at all"


Hypothesis = tuple[str, str, str]  # a key of RELATIONS, and two nodes in sentence order


@lru_cache(maxsize=4096)
def _label_hypotheses(dag: Graph) -> tuple[list[equivalence.Independence], dict[bool, list[Hypothesis]]]:
    """Return the independences of `dag`'s equivalence class, and all hypotheses about it by label."""
    dags = equivalence.Pattern.from_dag(dag).list_dags()
    hypotheses: dict[bool, list[Hypothesis]] = {False: [], True: []}
    for name, relation in RELATIONS.items():
        for x, y in permutations(dag.nodes, 2):
            hypotheses[all(relation.predicate(member, x, y) for member in dags)].append((name, x, y))
    return equivalence.list_independences(dag), hypotheses


def _list_hypotheses(dag: Graph, order: list[str], *, label: bool) -> list[Hypothesis]:
    """Keep one direction of each pair, following the `order` of the premise's heading like the benchmark."""
    return [
        (name, x, y)
        for name, x, y in _label_hypotheses(dag)[1][label]
        if (order.index(x) > order.index(y)) == RELATIONS[name].is_reversed
    ]


def _sample_by_relation(
    hypotheses: list[Hypothesis], counts: Counter[str], rng: SeededRandom
) -> list[Hypothesis]:
    """Sample up to `counts[name]` of `hypotheses` for each relation."""
    return [
        hypothesis
        for name, count in counts.items()
        for hypothesis in rng.sample([item for item in hypotheses if item[0] == name], count)
    ]


class _Selection(NamedTuple):
    """The hypotheses to ask about one premise."""

    dag: Graph
    order: list[str]  # of the nodes in the heading
    negatives: list[Hypothesis]
    positives: list[Hypothesis]


@dataclass(frozen=True)
class Corr2CauseGenerator(SizedGenerator):
    """Visits equivalence classes in random order. Labels are balanced, but two variables allow only No."""

    min_nodes: ClassVar[int] = 2

    name_length: IntRange = (1, 1)
    noes: PositiveInt = 2  # negative examples per visit of a class
    reworded: Probability = 0.0
    # "overall" is the sampling of version 0.1.0, in which the relation alone predicts the label.
    balance: Literal["overall", "relation"] = field(default="overall", metadata=OMIT_DEFAULT_FROM_HASH)
    # The fraction of premises that list only one smallest separating set for each pair.
    minimal_fraction: Probability = field(default=0.0, metadata=OMIT_DEFAULT_FROM_HASH)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nodes[1] > correlations.MAX_VARIABLES:
            raise InputError(f"corr2cause has at most {correlations.MAX_VARIABLES} variables.")

    def describe(self) -> str:
        return f"{self.count:,} hypotheses about correlations of {self.nodes[0]} to {self.nodes[1]} variables"

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        is_stratified = self.balance == "relation" and self.nodes[1] > 2
        selections = self._select_by_relation(rng) if is_stratified else self._select_overall(rng)
        for dag, order, negatives, positives in selections:
            spellings = sample_names(len(dag.nodes), self.name_length, split, rng)
            names = dict(zip(order, spellings, strict=True))
            premise = self._format_premise(dag, names, rng)
            labeled = [*zip(negatives, repeat(False)), *zip(positives, repeat(True))]
            for (name, *pair), label in rng.shuffled(labeled):
                relation = RELATIONS[name]
                template = relation.paraphrase if rng.bernoulli(self.reworded) else relation.template
                hypothesis = template.write(*[names[node] for node in pair])
                yield Example(premise, hypothesis, label, {"nodes": len(names), "relation": name})

    def _format_premise(self, dag: Graph, names: dict[str, str], rng: SeededRandom) -> str:
        independences = _label_hypotheses(dag)[0]
        # A fraction of 0 draws no random number, so that stored runs get the same examples.
        if self.minimal_fraction and rng.bernoulli(self.minimal_fraction):
            smallest = equivalence.select_smallest_separators(rng.shuffled(independences))
            return correlations.format_premise(names, smallest, is_complete=False)
        return correlations.format_premise(names, independences)

    def _select_overall(self, rng: SeededRandom) -> Iterator[_Selection]:
        positives_left = self.count // 2 if self.nodes[1] > 2 else 0
        negatives_left = self.count - positives_left
        for dag in self._iter_representatives(rng):
            order = rng.shuffled(dag.nodes)
            negatives = rng.sample(_list_hypotheses(dag, order, label=False), min(self.noes, negatives_left))
            negatives_left -= len(negatives)
            # Some classes have no true hypothesis, so later classes supply the deficit.
            deficit = max(positives_left - negatives_left, 0)
            positives = rng.sample(_list_hypotheses(dag, order, label=True), deficit)
            positives_left -= len(positives)
            yield _Selection(dag, order, negatives, positives)
            if not positives_left and not negatives_left:
                return

    def _select_by_relation(self, rng: SeededRandom) -> Iterator[_Selection]:
        """Match each negative with a positive of its relation, on the same premise or a later one.

        The main pass gives every class `noes` negatives. Some relations hold in few classes, so an extra
        pass supplies the positives that are missing, with negatives that keep its premises from meaning Yes.
        """
        relations = list(RELATIONS) if self.nodes[1] > 3 else _RELATIONS_OF_3_NODES
        main_pass, extra_pass = self._iter_representatives(rng), self._iter_representatives(rng)
        positives_left = self.count // 2
        negatives_left = self.count - positives_left
        deficits: Counter[str] = Counter()  # negatives minus positives
        while positives_left or negatives_left:
            is_main = negatives_left and max(deficits.values(), default=0) <= self.noes // 2
            dag = next(main_pass if is_main else extra_pass)
            order = rng.shuffled(dag.nodes)
            true_hypotheses = _list_hypotheses(dag, order, label=True)
            if is_main:
                names = [rng.choice(relations) for _ in range(min(self.noes, negatives_left))]
            else:
                matches = _sample_by_relation(true_hypotheses, deficits, rng)
                names = [name for name, *_ in matches if rng.bernoulli(_CONTRAST_PROBABILITY)]
            counts = Counter(names[:negatives_left])
            negatives = _sample_by_relation(_list_hypotheses(dag, order, label=False), counts, rng)
            deficits.update(name for name, *_ in negatives)
            positives = _sample_by_relation(true_hypotheses, deficits, rng)[:positives_left]
            deficits.subtract(name for name, *_ in positives)
            negatives_left -= len(negatives)
            positives_left -= len(positives)
            if negatives or positives:
                yield _Selection(dag, order, negatives, positives)

    def _iter_representatives(self, rng: SeededRandom) -> Iterator[Graph]:
        representatives = [
            (size, dag)
            for size in range(self.nodes[0], self.nodes[1] + 1)
            for dag in equivalence.list_class_representatives(min(size, _MAX_ENUMERATED_NODES))
        ]
        while True:
            for size, dag in rng.shuffled(representatives):
                while len(dag.nodes) < size:
                    dag = equivalence.add_sink_node(dag, rng.choice(equivalence.list_subsets(dag.nodes)))
                yield dag


TASK = Corr2CauseTask(
    name="corr2cause",
    summary="Does a causal hypothesis follow from a system's correlations?",
    grammar=GRAMMAR,
    default_model="corr2cause",
    few_shot_source=Corr2CauseGenerator(nodes=(3, 4)),  # disjoint from the suites, which start at 5
    prompt_template="Premise: {premise} Hypothesis: {hypothesis}",
    prompt_topic=CAUSAL_TOPIC,
    training_sets={
        "corr2cause": Corr2CauseGenerator(
            count=100_000, nodes=(2, 5), noes=16, reworded=0.3, balance="relation"
        )
    },
    families={
        "corr2cause": SuiteFamily(
            "hypotheses about correlations",
            "correlations",
            [5, 6, 7],
            lambda nodes: Corr2CauseGenerator(count=1_000, nodes=(nodes, nodes), noes=1, balance="relation"),
        )
    },
)
