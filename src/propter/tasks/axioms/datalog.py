"""Datalog with stratified negation, validated here and evaluated by clingo.

clingo's language can run scripts, read files and loop forever. It therefore never receives a user's text,
only rules that this module has parsed and serialized again.
"""

import re
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from propter.errors import InputError, error_context, format_suggestion, quote_truncated
from propter.graphs import Graph

PREDICATE = r"[a-z][A-Za-z0-9_]*+"
MAX_BINDINGS = 10**9  # of one rule's variables to a premise's names
MAX_MATCHES = 10**7  # of all rule bodies, in one grounding: a few seconds

_SAMPLING_PERIOD = 1009  # a prime: one match in this many is counted, since a call into Python is slow
_UNMETERED_BINDINGS = 10**6  # a smaller problem cannot be slow

_VARIABLE = r"(?:[A-Z][A-Za-z0-9_]*+|_)"
_ATOM = rf"({PREDICATE})\s*+\(\s*+({_VARIABLE}(?:\s*+,\s*+{_VARIABLE})*+)\s*+\)"
_LITERAL = re.compile(
    rf"\s*+(?:(not\s++)?{_ATOM}|({_VARIABLE})\s*+(!?=)\s*+({_VARIABLE}))\s*+(?:,(?=.)|\Z)", re.DOTALL
)

Fact = tuple[str, tuple[str, ...]]  # a predicate and its arguments


class Literal(NamedTuple):
    predicate: str  # or "=", or "!="
    variables: tuple[str, ...]
    negated: bool = False

    @property
    def is_comparison(self) -> bool:
        return self.predicate in ("=", "!=")

    def __str__(self) -> str:
        if self.is_comparison:
            return self.predicate.join(self.variables)
        return f"{'not ' if self.negated else ''}{self.predicate}({','.join(self.variables)})"


class Rule(NamedTuple):
    head: Literal
    body: list[Literal]

    def __str__(self) -> str:
        return f"{self.head} :- {', '.join(map(str, self.body))}."

    @property
    def variables(self) -> list[str]:
        return sorted({variable for literal in self.body for variable in literal.variables} - {"_"})

    def format_metered(self, index: int, *, is_recursive: bool) -> str:
        """Render this rule, and a copy that only calls `count_sample` on a sample of its matches."""
        terms = [
            f"{name}*{pow(389, power, _SAMPLING_PERIOD)}" for power, name in enumerate(self.variables, 1)
        ]
        # The range is empty unless the hash is 0, and the call needs its value, so it comes last.
        sample = f"_S = ({'+'.join(terms)})\\{_SAMPLING_PERIOD}..0, @count_sample(_S) = 1"
        join = [literal for literal in self.body if not literal.negated and literal.predicate != "!="]
        body = ", ".join([*map(str, join), sample])
        if is_recursive:  # the same head puts the copy in the same fixpoint loop
            return f"{self}{self.head} :- {body}."
        return f"_meter{index} :- {body}. {str(self)[:-1]}, not _meter{index}."  # the copy is grounded first


class Grounding:
    """The atoms that `rules` derive from `facts`. Raises InputError after about MAX_MATCHES matches."""

    def __init__(self, rules: str, facts: Sequence[Fact], ids: Mapping[str, int]) -> None:
        import clingo

        self._ids, self._match_count = ids, 0
        atoms = [f"{predicate}({','.join(str(ids[name]) for name in names)})." for predicate, names in facts]
        self._control = clingo.Control(["--warn=none"])
        self._control.add(rules + "".join(atoms))
        # With no recursion through negation, grounding alone determines every atom.
        self._control.ground([("base", [])], context=SimpleNamespace(count_sample=self._count_sample))

    def _count_sample(self, zero: Any) -> Any:
        self._match_count += _SAMPLING_PERIOD
        if self._match_count > MAX_MATCHES:
            raise InputError(
                f"the rules have more than {MAX_MATCHES:,} matches on this premise of {len(self._ids):,} "
                "names. Use a smaller premise, or join a derived predicate with a stated one, as in "
                "'p(X, Z) :- p(X, Y), stated(Y, Z).', and not with another derived one."
            )
        return zero

    @property
    def cost(self) -> int:
        return self._match_count + len(self._control.symbolic_atoms)

    def __contains__(self, fact: Fact) -> bool:
        from clingo import Function, Number

        predicate, names = fact
        numbers = [Number(self._ids.get(name, -1)) for name in names]
        atom = self._control.symbolic_atoms[Function(predicate, numbers)]
        return atom is not None and atom.is_fact

    def find_tuples(self, predicate: str, arity: int) -> set[tuple[str, ...]]:
        names, atoms = list(self._ids), self._control.symbolic_atoms.by_signature(predicate, arity)
        return {tuple(names[term.number] for term in atom.symbol.arguments) for atom in atoms if atom.is_fact}


class Program:
    """Safe, stratified rules, which have exactly one model for any facts. Raises InputError for others."""

    def __init__(self, text: str, fact_arities: Mapping[str, int]) -> None:
        *sources, remainder = (" ".join(part.split()) for part in re.sub(r"%.*", "", text).split("."))
        if remainder or not sources:
            raise InputError(f"expected a rule that ends with a period, not {quote_truncated(remainder)}.")
        locations = {source: f"the rule {quote_truncated(source)}" for source in sources}
        self.rules = []
        for source, location in locations.items():
            with error_context(location):
                self.rules.append(_parse_rule(source))
        self.arities = {head.predicate: len(head.variables) for head, _ in self.rules} | dict(fact_arities)
        graph = Graph((literal.predicate, head.predicate) for head, body in self.rules for literal in body)
        for location, rule in zip(locations.values(), self.rules, strict=True):
            with error_context(location):
                self._check_rule(rule, graph)
        self._text = "".join(map(str, self.rules))
        self._metered_text = "".join(
            rule.format_metered(index, is_recursive=_is_recursive(rule, graph))
            for index, rule in enumerate(self.rules)
        )
        self._variable_count = max(2, *(len(rule.variables) for rule in self.rules))

    def _check_rule(self, rule: Rule, dependencies: Graph) -> None:
        head = rule.head.predicate
        atoms = [literal for literal in (rule.head, *rule.body) if not literal.is_comparison]
        for predicate, variables, negated in atoms:
            if (arity := self.arities.get(predicate)) is None:
                suggestion = format_suggestion(predicate, self.arities)
                raise InputError(f"no fact or rule defines {predicate!r}.{suggestion}")
            if len(variables) != arity:
                raise InputError(
                    f"{predicate!r} has arity {len(variables)} here, but is defined with arity {arity}."
                )
            if negated and (predicate == head or predicate in dependencies.find_descendants(head)):
                raise InputError(f"{head!r} would depend on its own negation.")

    def check_name_limit(self, name_count: int) -> None:
        if name_count > (max_names := round(MAX_BINDINGS ** (1 / self._variable_count))):
            raise InputError(
                f"with these rules a premise may have at most {max_names:,} names, not {name_count:,}. "
                "Rules with fewer variables allow more."
            )

    def ground(self, facts: Sequence[Fact], extra_rules: Sequence[Rule] = ()) -> Grounding:
        names = dict.fromkeys(name for _, arguments in facts for name in arguments)
        self.check_name_limit(len(names))
        rules = self._metered_text if len(names) ** self._variable_count > _UNMETERED_BINDINGS else self._text
        rules += "".join(map(str, extra_rules))
        return Grounding(rules, facts, {name: index for index, name in enumerate(names)})

    def derive_tuples(self, facts: Sequence[Fact], predicate: str) -> set[tuple[str, ...]]:
        """Return the argument tuples for which `predicate` follows from `facts`."""
        return self.ground(facts).find_tuples(predicate, self.arities[predicate])

    def find_minimal_support(self, facts: Sequence[Fact], goal: Fact) -> list[Fact]:
        """Reduce `facts` by bisection while they derive `goal`. Stops early at a cost of MAX_MATCHES."""
        support, chunk_size, budget = list(facts), len(facts), MAX_MATCHES
        while chunk_size > 1:
            chunk_size = (chunk_size + 1) // 2
            for start in reversed(range(0, len(support), chunk_size)):
                grounding = self.ground(subset := support[:start] + support[start + chunk_size :])
                if goal in grounding:
                    support = subset
                if (budget := budget - grounding.cost) < 0:
                    return support
        return support


def _is_recursive(rule: Rule, dependencies: Graph) -> bool:
    dependents = {rule.head.predicate, *dependencies.find_descendants(rule.head.predicate)}
    return any(literal.predicate in dependents for literal in rule.body)


def _parse_rule(source: str) -> Rule:
    head, _, body = source.partition(":-")
    if ":-" in body:
        raise InputError("it contains two rules. End each with a period.")
    heads, conditions = _parse_literals(head), _parse_literals(body)
    if len(heads) != 1 or heads[0].negated or heads[0].is_comparison or not conditions:
        raise InputError("expected a head and a body, as in 'p(X, Z) :- q(X, Y), p(Y, Z).'")
    positive = [literal for literal in conditions if not (literal.negated or literal.is_comparison)]
    bound = {variable for literal in positive for variable in literal.variables} - {"_"}
    for literal in [*heads, *conditions]:
        for variable in literal.variables:
            if variable not in bound and not (variable == "_" and (literal in positive or literal.negated)):
                raise InputError(f"it is unsafe: {variable} is in no positive condition.")
    return Rule(heads[0], conditions)


def _parse_literals(text: str) -> list[Literal]:
    literals, position, text = [], 0, text.strip()
    while position < len(text):
        if not (match := _LITERAL.match(text, position)):
            raise InputError(
                f"cannot read {quote_truncated(text[position:].strip())}. A rule may contain only predicates "
                "of variables, 'not', '=' and '!=': no constants, arithmetic, function terms or directives."
            )
        negation, predicate, variables, left, comparison, right = match.groups()
        if comparison:
            literals.append(Literal(comparison, (left, right)))
        else:
            literals.append(Literal(predicate, tuple(re.findall(_VARIABLE, variables)), bool(negation)))
        position = match.end()
    return literals
