"""Premises that state a causal model: a graph with probabilities, or Boolean rules with observed values."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from propter.errors import InputError, quote_truncated
from propter.graphs import Graph, boolean_model
from propter.graphs.boolean_model import Rule
from propter.graphs.probability import Distribution, Event, Events, Term
from propter.tasks.grammar import Grammar, Sentence, Template
from propter.tasks.graph_task import CAUSES, LATENT_STATEMENTS, build_graph

MARGINAL = Template("{Y} has probability {N}.")
CONDITIONAL = Template("{Y} has probability {N} given {Z+}.")
JOINT = Template("{X} and {Y} have joint probability {N}.")
CONSTANT_EFFECT = Template("{X} has a constant effect on {Y}.")
CONJUNCTION = Template("{Y} holds exactly when {Z+}.")
DISJUNCTION = Template("{Y} holds exactly when any of {Z...} holds.")
HOLDS = Template("{X} holds.")
DOES_NOT_HOLD = Template("{X} does not hold.")

NEGATION = "not "
NUMBER_SLOT = "N"

_FACTS = [MARGINAL, CONDITIONAL, JOINT, CONSTANT_EFFECT, CONJUNCTION, DISJUNCTION, HOLDS, DOES_NOT_HOLD]
_NOTATION = re.compile(r"\bP\(([^()|,]+)(?:([|,])([^()|]+))?\) *= *([\d./%]*[\d%])")
_NOTATION_EVENT = re.compile(r"(?<![^,])\s*+([~¬]?)([^,=]++)(?:= *([01]))?")
_DISJUNCTION = re.compile(r"(?<= holds exactly when )(?!any of )([\w -]+)(?=\.|$)", re.MULTILINE)
_NUMBER = re.compile(r"(\d{1,20}(?:[./]\d{1,20})?)(%?)")
_ANY_CAUSE = "hidden(all)"


class ModelGrammar(Grammar):
    """A name may follow "not". "P(Y | X) = 0.3" and "when A or B" are rewritten as their templates."""

    is_lossless = False  # numbers and negations are not names

    def __init__(self, questions: Sequence[Template]) -> None:
        super().__init__([CAUSES, *LATENT_STATEMENTS, *_FACTS], questions)

    def list_names(self, premise: str) -> list[tuple[str, ...]]:
        return [tuple(list_variables(sentence)) for sentence in self.parse_premise(premise)]

    def _extract_statements(self, premise: str) -> str:
        return _DISJUNCTION.sub(_expand_disjunction, _NOTATION.sub(_expand_notation, premise))

    def _parse_name(self, text: str, sentence: str) -> str:
        if negated := re.fullmatch(r"(?i)not\s+(.+)", text):
            return NEGATION + super()._parse_name(negated[1], sentence)
        return super()._parse_name(text, sentence)


def _expand_disjunction(match: re.Match[str]) -> str:
    inputs = match[1].split(" or ")
    return f"any of {{{', '.join(inputs)}}} holds" if inputs[1:] else match[1]


def _expand_event(match: re.Match[str]) -> str:
    """Rewrite "X = 1" as "X", and "X = 0" or "~X" as "not X"."""
    is_negated = bool(match[1]) != (match[3] == "0")
    return f" {NEGATION * is_negated}{match[2].strip()}"


def _expand_notation(match: re.Match[str]) -> str:
    event, separator, other, number = match.groups("")
    event, other = (_NOTATION_EVENT.sub(_expand_event, text).strip() for text in (event, other))
    number = re.sub(r"^\.", "0.", number)
    if separator == ",":
        return JOINT.write(event, other, number)[:-1]
    return (CONDITIONAL if separator else MARGINAL).write(event, number, members=[other])[:-1]


@lru_cache(maxsize=1024)
def parse_event(name: str) -> Event:
    return Event(name.removeprefix(NEGATION), not name.startswith(NEGATION))


def parse_events(names: Sequence[str]) -> Events:
    return tuple(map(parse_event, names))


def list_variables(sentence: Sentence) -> list[str]:
    names = sentence.names[:-1] if NUMBER_SLOT in sentence.template.slots else sentence.names
    return [parse_event(name).variable for name in names + sentence.members]


@lru_cache(maxsize=1024)
def parse_probability(text: str) -> Fraction:
    """Read "0.25", "25%" or "1/4"."""
    if (match := _NUMBER.fullmatch(text)) and not re.search("/0+$", match[1]):
        probability = Fraction(match[1]) / (100 if match[2] else 1)
        if probability <= 1:
            return probability
    raise InputError(f"{quote_truncated(text)} is not a probability, such as 0.25, 25% or 1/4.")


class CausalModel(NamedTuple):
    distribution: Distribution
    rules: dict[str, Rule]
    observations: list[Event]
    constant_effects: set[tuple[str, str]]
    has_causal_graph: bool  # otherwise the distribution's graph is one that implies no independence


def parse_model(grammar: ModelGrammar, premise: str) -> CausalModel:
    """Raises InputError if the statements contradict each other."""
    sentences = grammar.parse_premise(premise)
    facts = [sentence for sentence in sentences if sentence.template in _FACTS]
    graph = build_graph(sentence for sentence in sentences if sentence.template not in _FACTS)
    if negated := [name for name in graph.nodes if name.startswith(NEGATION)]:
        raise InputError(f"an edge joins variables, not their values: write {negated[0]!r} without 'not'.")
    model = build_model(graph, facts)
    distribution = model.distribution
    if model.rules and distribution.tables:
        raise InputError("a premise states either rules or probabilities, not both.")
    if model.observations and not model.rules:
        raise InputError(f"'{model.observations[0]}' is observed, but the premise has no rule.")
    if missing := model.rules and set(graph.edges).difference(distribution.graph.edges):
        raise InputError("{0} causes {1}, but no rule for {1} names {0}.".format(*min(missing)))
    for name in distribution.list_variables():
        if name not in distribution.graph:
            raise InputError(f"{quote_truncated(name)} has a probability, but no edge.")
    distribution.check_consistency()
    return model


def build_model(graph: Graph, facts: Sequence[Sentence]) -> CausalModel:
    model = CausalModel(distribution := Distribution(graph), {}, [], set(), bool(graph.edges))
    for template, names, members in facts:
        subject = parse_event(names[0])
        if template in (MARGINAL, CONDITIONAL):
            distribution.add_probability(subject, parse_events(members), parse_probability(names[1]))
        elif template in (HOLDS, DOES_NOT_HOLD):
            model.observations.append(subject if template is HOLDS else subject.negate())
        elif template is CONSTANT_EFFECT:
            model.constant_effects.add((subject.variable, parse_event(names[1]).variable))
        elif template is not JOINT:
            if subject.variable in model.rules or not (subject.value and members):
                raise InputError(f"give {subject.variable} one rule, which names what makes it hold.")
            model.rules[subject.variable] = Rule(parse_events(members), template is CONJUNCTION)
    for template, names, _ in facts:
        if template is JOINT:
            _add_joint_probability(distribution, parse_events(names[:2]), parse_probability(names[2]))
    if model.rules:
        distribution.graph = boolean_model.build_graph(model.rules)
    elif not graph.edges:
        edges = [(parent, name) for name, parents in distribution.conditions.items() for parent in parents]
        # No independence is stated, so one latent cause of all variables must prevent any d-separation.
        edges += [(_ANY_CAUSE, name) for name in distribution.list_variables()]
        distribution.graph = Graph(edges, latent=[_ANY_CAUSE])
    return model


def _add_joint_probability(distribution: Distribution, events: Events, probability: Fraction) -> None:
    """Store it as a conditional probability, given the first event whose marginal probability is stated."""
    known = [event for event in events if distribution.conditions.get(event.variable) == ()]
    if not known:
        raise InputError(f"{Term(events)} needs the probability of one of its two variables.")
    condition, event = events if known[0] == events[0] else events[::-1]
    joints = {condition: probability}
    if known[1:]:  # the second marginal determines the table's other row, and is replaced by the table
        joints[condition.negate()] = distribution.compute_probability(event) - probability
        del distribution.conditions[event.variable], distribution.tables[event.variable]
    for given, joint in joints.items():
        if not (marginal := distribution.compute_probability(given)) or not 0 <= joint <= marginal:
            raise InputError(
                f"{Term(events)} does not fit {' and '.join(str(Term([item])) for item in known)}."
            )
        distribution.add_probability(event, [given], conditional := joint / marginal)
        distribution.log("{} = {} / {} = {}.", Term([event], [given]), joint, marginal, conditional)
