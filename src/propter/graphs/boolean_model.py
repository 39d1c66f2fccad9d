"""Counterfactuals in a Boolean structural causal model: abduction, action and prediction (Pearl, 2009)."""

from collections.abc import Mapping, Sequence
from functools import reduce
from graphlib import TopologicalSorter
from operator import and_, or_
from typing import NamedTuple

from propter.errors import InputError
from propter.graphs.graph import Graph
from propter.graphs.probability import Event, Events, UndeterminedError

MAX_UNKNOWNS = 16  # exogenous variables that are not observed


class Rule(NamedTuple):
    """A variable's structural equation: the conjunction or the disjunction of `inputs`."""

    inputs: Events
    is_conjunction: bool


def build_graph(rules: Mapping[str, Rule]) -> Graph:
    return Graph((event.variable, name) for name, rule in rules.items() for event in rule.inputs)


def infer_values(
    rules: Mapping[str, Rule], observations: Sequence[Event], interventions: Sequence[Event]
) -> dict[str, bool | None]:
    """Return each variable's counterfactual value in topological order, or None if it is not determined.

    Bit i of a variable's mask is its value under the i-th assignment to the unknown exogenous variables.
    """
    inputs = {name: [event.variable for event in rule.inputs] for name, rule in rules.items()}
    order = list(TopologicalSorter(inputs).static_order())
    observed = dict(observations)
    unknowns = [name for name in order if name not in rules and name not in observed]
    if len(unknowns) > MAX_UNKNOWNS:
        raise InputError(
            f"the model is too large for exact inference: {len(unknowns):,} variables have neither a rule "
            f"nor an observed value, and the limit is {MAX_UNKNOWNS}."
        )
    everywhere = (1 << (1 << len(unknowns))) - 1
    exogenous = {name: everywhere // ((1 << (1 << index)) + 1) for index, name in enumerate(unknowns)}
    exogenous |= {name: everywhere * value for name, value in observed.items() if name not in rules}

    def evaluate(masks: dict[str, int]) -> dict[str, int]:
        for name in order:
            if name not in masks:
                operands = [
                    masks[variable] ^ (0 if value else everywhere) for variable, value in rules[name][0]
                ]
                masks[name] = reduce(and_ if rules[name].is_conjunction else or_, operands)
        return masks

    factual, consistent = evaluate(dict(exogenous)), everywhere
    for event in observations:
        if not (consistent := consistent & (factual[event.variable] ^ (0 if event.value else everywhere))):
            raise UndeterminedError(f"the observation '{event}' contradicts the rest of the premise.")
    masks = evaluate(exogenous | {name: everywhere * value for name, value in interventions})
    return {name: {consistent: True, 0: False}.get(masks[name] & consistent) for name in order}
