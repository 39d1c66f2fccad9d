"""The order in which forward chaining derives the facts that a goal can depend on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from propter.errors import InputError
from propter.tasks.axioms.datalog import Fact, Literal, Program, Rule

MAX_FIRINGS = 10**6

# A predicate and, for each argument, the index of the goal's argument that it must equal, or None.
_Pattern = tuple[str, tuple[int | None, ...]]


class Firing(NamedTuple):
    rule_index: int
    instance: Rule  # with names in place of the variables


def derive_rounds(program: Program, facts: Sequence[Fact], goal: Fact) -> Iterator[list[Firing]]:
    """Yield one firing for each new fact, by round. A predicate is complete before its negation is used."""
    known, strata = set(facts), _compute_strata(program)
    pending: defaultdict[int, list[Firing]] = defaultdict(list)
    for firing in _list_firings(program, facts, goal):
        pending[strata[firing.instance.head.predicate]].append(firing)
    for _, firings in sorted(pending.items()):
        while True:
            firings = [firing for firing in firings if firing.instance.head[:2] not in known]
            new_facts: dict[Fact, Firing] = {}
            for firing in firings:
                head, body = firing.instance
                if all(literal[:2] in known for literal in body if _is_positive(literal)):
                    new_facts.setdefault((head.predicate, head.variables), firing)
            if not new_facts:
                break
            known.update(new_facts)
            yield list(new_facts.values())


def _is_positive(literal: Literal) -> bool:
    return not (literal.negated or literal.is_comparison)


def _compute_strata(program: Program) -> dict[str, int]:
    strata: defaultdict[str, int] = defaultdict(int)
    for _ in program.rules:
        for head, body in program.rules:
            lower_bounds = (strata[literal.predicate] + literal.negated for literal in body)
            strata[head.predicate] = max(strata[head.predicate], *lower_bounds)
    return strata


def _list_bindings(program: Program, goal: Fact) -> list[tuple[int, dict[str, int]]]:
    """Return the index of each rule that `goal` needs, with the variables that its arguments bind."""
    patterns: list[_Pattern] = [(goal[0], tuple(range(len(goal[1]))))]
    bindings = []
    for predicate, slots in patterns:
        for index, (head, body) in enumerate(program.rules):
            if head.predicate == predicate:
                bound = {
                    name: slot for name, slot in zip(head.variables, slots, strict=True) if slot is not None
                }
                bindings.append((index, bound))
                for literal in body:
                    if (
                        pattern := (literal.predicate, tuple(map(bound.get, literal.variables)))
                    ) not in patterns:
                        patterns.append(pattern)
    return bindings


def _name_wildcards(rule: Rule) -> Rule:
    """Give each `_` of a positive condition a variable, so that a firing can cite the fact that it used."""
    fresh_names = (f"_V{number}" for number in count())
    body = [
        literal._replace(
            variables=tuple(next(fresh_names) if name == "_" else name for name in literal.variables)
        )
        if _is_positive(literal)
        else literal
        for literal in rule.body
    ]
    return Rule(rule.head, body)


def _list_firings(program: Program, facts: Sequence[Fact], goal: Fact) -> list[Firing]:
    """Return the instances of the needed rules whose conditions hold, by rule and in the premise's order."""
    rules = list(map(_name_wildcards, program.rules))
    recorders = [
        Rule(
            Literal(f"_firing{index}", tuple(rules[index].variables)),
            [*rules[index].body, *(Literal(f"_argument{slot}", (name,)) for name, slot in bound.items())],
        )
        for index, bound in _list_bindings(program, goal)
    ]
    arguments = [(f"_argument{slot}", (name,)) for slot, name in enumerate(goal[1])]
    grounding = program.ground([*facts, *arguments], recorders)
    if grounding.cost > MAX_FIRINGS:
        raise InputError(
            f"the rules fire more than {MAX_FIRINGS:,} times on this premise, too many for a trace."
        )
    mentions = dict.fromkeys(name for _, names in [*facts, goal] for name in names)
    get_index = {name: index for index, name in enumerate(mentions)}.__getitem__
    firings = []
    for index, rule in enumerate(rules):
        variables = rule.variables
        rows = grounding.find_tuples(f"_firing{index}", len(variables))
        for names in sorted(rows, key=lambda row: list(map(get_index, row))):
            values = dict(zip(variables, names, strict=True))
            head, *body = (
                literal._replace(variables=tuple(values.get(name, name) for name in literal.variables))
                for literal in (rule.head, *rule.body)
            )
            firings.append(Firing(index, Rule(head, body)))
    return firings
