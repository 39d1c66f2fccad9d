"""Exact inference on binary variables, from one conditional probability table per variable.

A table need not condition on its variable's parents. The graph decides, by d-separation, whether the product
of the tables that a query uses is their joint distribution.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from math import prod
from typing import NamedTuple

from propter.errors import InputError
from propter.graphs import separation
from propter.graphs.graph import Graph

MAX_OPERATIONS = 100_000  # products and graph nodes visited, for one question

_ONE = Fraction(1)


class Event(NamedTuple):
    variable: str
    value: bool = True

    def negate(self) -> "Event":
        return Event(self.variable, not self.value)

    def __str__(self) -> str:
        return self.variable if self.value else f"not {self.variable}"


Events = tuple[Event, ...]


class Step(NamedTuple):
    """One line of a derivation. It is formatted only on demand, since generators need just the result."""

    pattern: str
    arguments: tuple[object, ...] = ()

    def __str__(self) -> str:
        return self.pattern.format(*map(_format_argument, self.arguments))


def _format_argument(argument: object) -> str:
    if isinstance(argument, list):  # a sum of products
        return " + ".join(" * ".join(map(_format_argument, factors)) for factors in argument)
    return f"{float(argument):.5g}" if isinstance(argument, Fraction) else str(argument)


class Term(NamedTuple):
    """The expression P(events | given)."""

    events: Sequence[object]
    given: Sequence[object] = ()

    def __str__(self) -> str:
        return f"P({' | '.join(', '.join(map(str, side)) for side in self if side)})"


class UndeterminedError(InputError):
    """The stated probabilities do not determine the requested one."""


class Distribution:
    """The stated probabilities, and the steps of everything that has been computed from them."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.conditions: dict[str, tuple[str, ...]] = {}  # the variables that each table conditions on
        self.tables: dict[str, dict[tuple[bool, ...], Fraction]] = {}  # P(variable), by their values
        self.steps: list[Step] = []
        self._operation_count = 0

    def add_probability(self, event: Event, given: Iterable[Event], probability: Fraction) -> None:
        given = sorted(given)
        conditions = tuple([condition.variable for condition in given])
        if len({event.variable, *conditions}) <= len(conditions):
            raise InputError(f"{Term([event], given)} names a variable twice.")
        if self.conditions.setdefault(event.variable, conditions) != conditions:
            terms = (Term([event.variable], names) for names in (self.conditions[event.variable], conditions))
            raise InputError(
                f"give each variable one set of conditions, not {' and '.join(map(str, terms))}."
            )
        probability = probability if event.value else 1 - probability
        table, values = self.tables.setdefault(event.variable, {}), tuple([value for _, value in given])
        if values in table and table[values] != probability:
            raise InputError(f"{Term([event], given)} has two different values.")
        table[values] = probability

    def list_variables(self) -> list[str]:
        """Return the variables that occur in a stated probability."""
        return list(dict.fromkeys(name for item in self.conditions.items() for name in (item[0], *item[1])))

    def check_consistency(self) -> None:
        """Raise InputError if the tables are circular, or depend on a variable that the graph rules out."""
        try:
            TopologicalSorter(self.conditions).prepare()
        except CycleError as error:
            raise InputError(f"the probabilities are circular: {' → '.join(error.args[1])}.") from None
        for variable, conditions in self.conditions.items():
            for index, condition in enumerate(conditions):
                others = conditions[:index] + conditions[index + 1 :]
                if condition in self.graph.parents[variable] or self.is_connected(
                    variable, [condition], others
                ):
                    continue
                entries: dict[tuple[bool, ...], Fraction] = {}
                for values, probability in self.tables[variable].items():
                    if entries.setdefault(values[:index] + values[index + 1 :], probability) != probability:
                        term = Term([variable], conditions)
                        raise InputError(f"{term} changes with {condition}, but the graph d-separates them.")

    def is_connected(self, variable: str, targets: Iterable[str], given: Sequence[str]) -> bool:
        self._count_operations(len(self.graph.nodes))
        return not set(targets).isdisjoint(separation.get_d_connected_nodes(self.graph, variable, given))

    def log(self, pattern: str, *arguments: object) -> None:
        self.steps.append(Step(pattern, arguments))

    def sum_products(self, subject: object, products: list[tuple[Fraction, ...]]) -> Fraction:
        first, *others = [prod(factors[1:], start=factors[0]) for factors in products]
        total = sum(others, first)
        if others or len(products[0]) > 1:
            self.log("{} = {} = {}.", subject, products, total)
        return total

    def compute_probability(self, event: Event, given: Events = ()) -> Fraction:
        if self.conditions.get(event.variable) == tuple(sorted([variable for variable, _ in given])):
            return self._get_entry(event, dict(given))
        weights = self._eliminate_variables([event.variable], given)
        return self._normalize(weights, given, [(event,)])[event,]

    def compute_joint(self, variables: Sequence[str], given: Events = ()) -> dict[Events, Fraction]:
        """Return the probability of each assignment to `variables` that is possible."""
        if not variables:
            return {(): _ONE}
        if len(variables) == 1:
            probability = self.compute_probability(event := Event(variables[0]), given)
            joint: dict[Events, Fraction] = {(event,): probability, (event.negate(),): 1 - probability}
        else:
            weights = self._eliminate_variables(variables, given)
            joint = self._normalize(weights, given, weights)
        return {events: probability for events, probability in joint.items() if probability}

    def _normalize(
        self, weights: Mapping[Events, Fraction], given: Events, keys: Iterable[Events]
    ) -> dict[Events, Fraction]:
        if not (total := sum(weights.values(), Fraction())):
            raise UndeterminedError(f"{Term(given)} is 0, so nothing is defined given it.")
        joint = {events: weights[events] / total for events in keys}
        for events, probability in joint.items() if total != 1 else ():
            self.log("{} = {} / {} = {}.", Term(events, given), weights[events], total, probability)
        return joint

    def _get_entry(self, event: Event, values: Mapping[str, bool]) -> Fraction:
        conditions = self.conditions[event.variable]
        probability = self.tables[event.variable].get(tuple([values[name] for name in conditions]))
        if probability is None:
            term = Term([event.variable], [Event(name, values[name]) for name in conditions])
            raise UndeterminedError(f"the premise does not give {term}.")
        return probability if event.value else 1 - probability

    def _eliminate_variables(self, variables: Sequence[str], given: Events) -> dict[Events, Fraction]:
        """Multiply in one table at a time, and sum out each variable after its last use."""
        fixed = dict(given)
        roots = [event for event in given if event.variable not in self.tables]
        order = self._order_tables([*fixed, *variables], [event.variable for event in roots])
        last_use = {name: index for index, variable in enumerate(order) for name in self.conditions[variable]}
        last_use |= dict.fromkeys(variables, len(order))
        live: list[str] = []
        for index, variable in enumerate(order):  # refuses an intractable query before any arithmetic
            self._count_operations(2 << len(live))
            live = [name for name in (*live, variable) if name not in fixed and last_use[name] > index]
        weights: dict[Events, Fraction] = {(): _ONE}
        evidence: Events = ()
        for index, variable in enumerate(order):
            outcomes = [
                Event(variable, value) for value in (True, False) if fixed.get(variable, value) == value
            ]
            evidence += tuple(outcomes) if variable in fixed else ()
            products = defaultdict(list)
            for events, weight in weights.items():
                values = fixed | dict(events)
                for outcome in outcomes:
                    key = tuple(
                        event
                        for event in (*events, outcome)
                        if event.variable not in fixed and last_use[event.variable] > index
                    )
                    entry = self._get_entry(outcome, values)
                    products[key].append((weight, entry) if index else (entry,))
            weights = {key: self.sum_products(Term(key + evidence, roots), products[key]) for key in products}
        return weights

    def _order_tables(self, variables: Sequence[str], roots: Sequence[str]) -> list[str]:
        """Return the tables that `variables` need, depth first. `roots` are given, and have no table."""
        order = dict.fromkeys(roots)  # an ordered set
        stack = list(reversed(variables))
        while stack:
            if (variable := stack[-1]) not in order and variable not in self.tables:
                raise UndeterminedError(f"the premise gives no probability of {variable}.")
            if pending := [name for name in self.conditions.get(variable, ()) if name not in order]:
                stack += reversed(pending)
            else:
                order[stack.pop()] = None
        names = list(order)
        if any(set(self.conditions.get(name, ())) != set(self.graph.parents[name]) for name in names):
            for index, name in enumerate(names[len(roots) :], start=len(roots)):
                omitted = [other for other in names[:index] if other not in self.conditions[name]]
                if omitted and self.is_connected(name, omitted, self.conditions[name]):
                    term = Term([name], names[:index])
                    raise UndeterminedError(f"the graph and the probabilities do not determine {term}.")
        return names[len(roots) :]

    def _count_operations(self, count: int) -> None:
        self._operation_count += count
        if self._operation_count > MAX_OPERATIONS:
            raise InputError(
                f"the graph is too large for exact inference: it needs over {MAX_OPERATIONS:,} operations."
            )
