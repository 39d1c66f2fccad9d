"""Random problems for a user's axiom, generated in pairs of one positive and one negative."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from propter.errors import InputError
from propter.example import Example
from propter.tasks.axioms.datalog import Fact, Program
from propter.tasks.axioms.near_misses import Condition, Names, list_conditions
from propter.tasks.base import DistributionShift, SizedGenerator
from propter.tasks.contrast_pairs import NO_FAILURE
from propter.tasks.grammar import Template
from propter.tasks.names import Split
from propter.utils.config import NonNegativeFloat, Probability, max_value
from propter.utils.config_hash import OMIT_DEFAULT_FROM_HASH
from propter.utils.rng import SeededRandom

_MAX_ATTEMPTS = 12  # per premise, to find a positive or a negative
_MAX_HARD_FAILURES = 30  # consecutive premises without a hard pair, before using a plain pair
_MAX_FAILURES = 1_000  # consecutive premises without any pair, before raising InputError
_REPEATED_NAME_RATE = 0.1  # negatives that repeat a name are mostly trivial, so only this fraction is kept
_LINK_WINDOW = 3  # a name is linked only to this many previous names, so that derivations are long
_MAX_NEAR_MISS_NAMES = 3_000  # in consecutive premises without a near miss, before dropping its condition
_FREE_NAME_COUNT = 6  # that an unbound variable may take; with all names, near misses would be too many
_UNKNOWN_FAILURE = "other"


class Problem(NamedTuple):
    facts: list[Fact]
    query: Names
    label: bool
    failure: str = _UNKNOWN_FAILURE  # of a negative


class AxiomSchema(NamedTuple):
    facts: dict[str, Template]  # by predicate
    query_predicate: str
    question: Template
    program: Program


@dataclass(frozen=True)
class AxiomGenerator(SizedGenerator):
    """docs/axioms.md describes each setting."""

    schema: ClassVar[AxiomSchema]  # not a field, because every field is a setting

    extra: Annotated[NonNegativeFloat, max_value(20)] = 0.3
    forward: Probability = 0.75
    hard: Probability = 0.5
    negatives: Literal["perturbed", "near-miss"] = field(default="perturbed", metadata=OMIT_DEFAULT_FROM_HASH)

    @classmethod
    def from_schema(cls, schema: AxiomSchema) -> Self:
        return type(cls.__name__, (cls,), {"schema": schema})(count=10_000, negatives="near-miss")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.schema.program.check_name_limit(self.nodes[1])

    def describe(self) -> str:
        return f"{self.count:,} questions about {self.nodes[0]} to {self.nodes[1]} names"

    @property
    def shifts(self) -> set[DistributionShift]:
        return super().shifts | {"branching"}

    def iter_examples(self, split: Split, rng: SeededRandom) -> Iterator[Example]:
        templates, _, question, _ = self.schema
        problems = chain.from_iterable(map(rng.shuffled, self._iter_pairs(split, rng)))
        for facts, query, label, failure in islice(problems, self.count):
            premise = " ".join([templates[predicate].write(*names) for predicate, names in facts])
            meta: dict[str, int | str] = {"nodes": len(_list_names(facts))}
            if self.negatives == "near-miss":
                meta["failure"] = NO_FAILURE if label else failure
            yield Example(premise, question.write(*query), label, meta)

    def _iter_pairs(self, split: Split, rng: SeededRandom) -> Iterator[list[Problem]]:
        """Yield pairs indefinitely. A condition may have no near miss, as when the others imply it."""
        _, query_predicate, _, program = self.schema
        groups = list_conditions(program, query_predicate) if self.negatives == "near-miss" else []
        while groups := list(filter(None, groups)):
            for group in rng.shuffled(groups):
                if pair := self._sample_near_miss_pair(condition := rng.choice(group), split, rng):
                    yield pair
                else:
                    group.remove(condition)
        while True:
            yield self._sample_pair(split, rng)

    def _sample_near_miss_pair(self, condition: Condition, split: Split, rng: SeededRandom) -> list[Problem]:
        def derive_queries(facts: list[Fact]) -> tuple[set[Names], set[Names]]:
            return condition.derive_queries(facts, free_names)

        prefers_hard = rng.bernoulli(self.hard)
        attempt_count = max(_MAX_NEAR_MISS_NAMES // self.nodes[1], _MAX_ATTEMPTS)
        for failures in range(attempt_count):
            is_hard = prefers_hard and failures < min(_MAX_HARD_FAILURES, attempt_count // 2)
            facts = self._sample_facts(self.sample_names(split, rng), rng)
            free_names = rng.sample(_list_names(facts), _FREE_NAME_COUNT)
            positives, misses = derive_queries(facts)
            if not (query := _sample_positive(facts, positives, rng, is_hard=is_hard)):
                continue
            if is_hard and len(query) == 1:
                free_names.append(query[0])
                negative = _drop_required_fact(
                    facts, query, rng, lambda subset, goal: goal in derive_queries(subset)[1]
                )
            else:
                negative = _select_near_miss(facts, query, positives, misses, rng, is_hard=is_hard)
            if negative:
                return [Problem(facts, query, True), negative._replace(failure=str(condition))]
        return []

    def _sample_pair(self, split: Split, rng: SeededRandom) -> list[Problem]:
        prefers_hard = rng.bernoulli(self.hard)
        for failures in range(_MAX_FAILURES):
            is_hard = prefers_hard and failures < _MAX_HARD_FAILURES
            facts = self._sample_facts(self.sample_names(split, rng), rng)
            positives = self.schema.program.derive_tuples(facts, self.schema.query_predicate)
            if not (query := _sample_positive(facts, positives, rng, is_hard=is_hard)):
                continue
            if is_hard and len(query) == 1:
                negative = _drop_required_fact(facts, query, rng, self._is_false)
            else:
                negative = _perturb_query(facts, query, positives, rng, is_hard=is_hard)
            if negative:
                return [Problem(facts, query, True), negative]
        raise InputError("on random acyclic premises, the rules give every question the same answer.")

    def _is_false(self, facts: list[Fact], query: Names) -> bool:
        return (self.schema.query_predicate, query) not in self.schema.program.ground(facts)

    def _sample_facts(self, names: list[str], rng: SeededRandom) -> list[Fact]:
        """Sample a fact per name, plus `extra`. Arguments are sorted by a random rank, to avoid cycles."""
        arities = {predicate: template.arity for predicate, template in self.schema.facts.items()}
        ranks = {names[0]: 0}
        facts: dict[Fact, None] = {}  # an ordered set
        extra_count = rng.randint(0, round(2 * self.extra * len(names)))
        for index in [*range(1, len(names)), *(rng.randint(1, len(names) - 1) for _ in range(extra_count))]:
            name, window = names[index], names[max(index - _LINK_WINDOW, 0) : index]
            predicates = [predicate for predicate, arity in arities.items() if 1 < arity <= len(window) + 1]
            if not predicates:
                ranks.setdefault(name, 0)
                continue
            predicate = rng.choice(predicates)
            neighbors = rng.sample(window, arities[predicate] - 1)
            offset = rng.randint(1, 1_000) * (1 if rng.bernoulli(self.forward) else -1)
            ranks.setdefault(name, max(ranks[neighbor] for neighbor in neighbors) + offset)
            facts[predicate, tuple(sorted([*neighbors, name], key=ranks.__getitem__))] = None
        for predicate in [predicate for predicate, arity in arities.items() if arity == 1]:
            for name in rng.sample(names, rng.randint(1, len(names) // 2)):
                facts[predicate, (name,)] = None
        return rng.shuffled(facts)


def _list_names(facts: list[Fact]) -> list[str]:
    return sorted({name for _, names in facts for name in names})


def _sample_positive(
    facts: list[Fact], positives: set[Names], rng: SeededRandom, *, is_hard: bool
) -> Names | None:
    """A hard positive has distinct names, which no single fact relates."""
    stated = [set(names) for _, names in facts] if is_hard else []
    for query in rng.sample(sorted(positives), _MAX_ATTEMPTS):
        if set(query) not in stated and not (is_hard and len(set(query)) < len(query)):
            return query
    return None


def _drop_required_fact(
    facts: list[Fact], query: Names, rng: SeededRandom, is_negative: Callable[[list[Fact], Names], bool]
) -> Problem | None:
    for dropped in rng.sample(facts, _MAX_ATTEMPTS):
        subset = [fact for fact in facts if fact != dropped]
        if query[0] in _list_names(subset) and is_negative(subset, query):
            return Problem(subset, query, False)
    return None


def _select_near_miss(
    facts: list[Fact],
    query: Names,
    positives: set[Names],
    misses: set[Names],
    rng: SeededRandom,
    *,
    is_hard: bool,
) -> Problem | None:
    """If `is_hard`, prefer names that have their position in a positive, and then in `query` itself."""
    allows_repeats = rng.bernoulli(_REPEATED_NAME_RATE)
    if not (
        candidates := sorted(names for names in misses if allows_repeats or len(set(names)) == len(names))
    ):
        return None
    arguments = [{item for names in group for item in enumerate(names)} for group in (positives, [query])]
    sample = rng.sample(candidates, _MAX_ATTEMPTS if is_hard else 1)
    closest = max(
        sample, key=lambda names: [len(items.intersection(enumerate(names))) for items in arguments]
    )
    return Problem(facts, closest, False)


def _perturb_query(
    facts: list[Fact], query: Names, positives: set[Names], rng: SeededRandom, *, is_hard: bool
) -> Problem | None:
    """Replace one name or reverse `query`. If `is_hard`, the new name has that position in a positive."""
    for _ in range(_MAX_ATTEMPTS):
        index = rng.randrange(len(query))
        name = rng.choice(sorted({names[index] for names in positives}) if is_hard else _list_names(facts))
        candidate = (*query[:index], name, *query[index + 1 :])
        if len(set(candidate)) < len(candidate) and not rng.bernoulli(_REPEATED_NAME_RATE):
            candidate = query[::-1]
        if candidate not in positives:
            return Problem(facts, candidate, False)
    return None
