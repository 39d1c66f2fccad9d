"""Near misses: queries that a rule would derive, but for exactly one of its conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from propter.tasks.axioms.datalog import Fact, Literal, Program, Rule

Names = tuple[str, ...]
Position = tuple[int, int]  # the index of a rule, and of a literal in its body


@dataclass(frozen=True)
class Condition:
    """A literal that fails. `path` leads to it from a rule for `query_predicate`."""

    program: Program
    query_predicate: str
    path: tuple[Position, ...]

    def __str__(self) -> str:
        rules = self.program.rules
        return " > ".join(f"rule {rule + 1}: {rules[rule].body[literal]}" for rule, literal in self.path)

    def derive_queries(self, facts: Sequence[Fact], names: Sequence[str]) -> tuple[set[Names], set[Names]]:
        """Return the true queries and the near misses. An unbound variable ranges over `names`."""
        grounding = self._extended_program.ground([*facts, *((self._prefix, (name,)) for name in names)])
        arity = self.program.arities[self.query_predicate]
        positives = grounding.find_tuples(self.query_predicate, arity)
        return positives, grounding.find_tuples(f"{self._prefix}0", arity) - positives

    @cached_property
    def _prefix(self) -> str:
        """Of the added predicates. It is longer than every predicate of `program`, so none collides."""
        return max(self.program.arities, key=len) + "_"

    @cached_property
    def _extended_program(self) -> Program:
        """Add a copy of each rule in `path`. The last omits its literal, and the others use the next copy."""
        rules = list(self.program.rules)
        for depth, (rule_index, literal_index) in enumerate(self.path):
            head, body = rules[rule_index].head, list(rules[rule_index].body)
            omitted = body.pop(literal_index)
            if depth + 1 < len(self.path):
                body.append(omitted._replace(predicate=f"{self._prefix}{depth + 1}"))
            bound = {variable for literal in body if _is_positive(literal) for variable in literal.variables}
            unbound = {variable for literal in (head, *body) for variable in literal.variables} - {
                "_",
                *bound,
            }
            body += [Literal(self._prefix, (variable,)) for variable in sorted(unbound)]
            rules.append(Rule(head._replace(predicate=f"{self._prefix}{depth}"), body))
        return Program(" ".join(map(str, rules)), {**self.program.arities, self._prefix: 1})


def list_conditions(program: Program, query_predicate: str) -> list[list[Condition]]:
    """Return a group per literal of the rules for `query_predicate`: itself, and those that it depends on."""

    def iter_positions(predicate: str) -> Iterator[Position]:
        for rule_index, (head, body) in enumerate(program.rules):
            if head.predicate == predicate:
                yield from ((rule_index, literal_index) for literal_index in range(len(body)))

    groups = []
    for start in iter_positions(query_predicate):
        paths: list[tuple[Position, ...]] = [(start,)]
        visited = {query_predicate}
        for path in paths:
            rule_index, literal_index = path[-1]
            literal = program.rules[rule_index].body[literal_index]
            # Omitting a literal below a negation removes true queries, so it has no near miss.
            if _is_positive(literal) and literal.predicate not in visited:
                visited.add(literal.predicate)
                paths += [(*path, position) for position in iter_positions(literal.predicate)]
        groups.append([Condition(program, query_predicate, path) for path in paths])
    return groups


def _is_positive(literal: Literal) -> bool:
    return not (literal.negated or literal.is_comparison)
