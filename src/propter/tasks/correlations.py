"""Parsing, validation and rendering of Corr2Cause premises: the correlations of a closed system."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain, combinations
from typing import NamedTuple

from propter.errors import InputError, format_suggestion, quote_truncated
from propter.graphs import Graph, equivalence
from propter.graphs.equivalence import Independence, Pattern
from propter.tasks.base import UNKNOWN_VARIABLE, ValidationIssue
from propter.tasks.grammar import Grammar, Template, join_with_and

MAX_VARIABLES = 8  # an equivalence class on n variables has up to n! DAGs

CORRELATES = Template("{X} correlates with {Y}.", symmetric=True)
INDEPENDENT = Template("{X} is independent of {Y}.", symmetric=True)
INDEPENDENT_GIVEN = Template("{X} and {Y} are independent given {Z+}.", symmetric=True)

_HEADING = Template("Suppose there is a closed system of {N} variables, {Z+}.")
_HEADING_GRAMMAR = Grammar([_HEADING], [])
_COMPLETENESS_CLAIM = re.compile(
    r"all the statistical relations among these \w+ variables are as follows:", re.IGNORECASE
)
_FILLER = re.compile(rf"{_COMPLETENESS_CLAIM.pattern}|\bhowever,", re.IGNORECASE)


class CorrelationGrammar(Grammar):
    """Skips a premise's heading and connecting phrases."""

    def __init__(self, questions: Sequence[Template]) -> None:
        super().__init__([CORRELATES, INDEPENDENT, INDEPENDENT_GIVEN], questions)

    def _extract_statements(self, premise: str) -> str:
        return _FILLER.sub("", _split_heading(premise)[1])

    def list_names(self, premise: str) -> list[tuple[str, ...]]:
        return [_split_heading(premise)[0], *super().list_names(premise)]


class CorrelationSystem(NamedTuple):
    variables: list[str]
    dags: list[Graph]  # all that are consistent with the premise
    issue: ValidationIssue | None = None  # the reason, if `dags` is empty


def _split_heading(premise: str) -> tuple[tuple[str, ...], str]:
    """Return the variables that the optional heading declares, and the text after it."""
    if not (match := _HEADING.pattern.match(premise := premise.strip())):
        return (), premise
    [(_, [count], variables)] = _HEADING_GRAMMAR.parse_premise(match[0])
    if count.isdecimal() and count != str(len(variables)):
        raise InputError(f"the premise declares {count} variables, but lists {len(variables)}.")
    return variables, premise[match.end() :]


@lru_cache(maxsize=64)
def parse_system(grammar: CorrelationGrammar, premise: str) -> CorrelationSystem:
    declared, *name_groups = grammar.list_names(premise)
    variables = list(dict.fromkeys(chain(declared, *name_groups)))

    def build_invalid_system(kind: str, message: str) -> CorrelationSystem:
        return CorrelationSystem(variables, [], ValidationIssue(kind, message, is_answerable=False))

    if declared and (undeclared := variables[len(declared) :]):
        message = f"{quote_truncated(undeclared[0])} is not among the premise's variables."
        return build_invalid_system(UNKNOWN_VARIABLE, message + format_suggestion(undeclared[0], declared))
    if len(variables) > MAX_VARIABLES:
        message = f"the premise has {len(variables):,} variables, and the limit is {MAX_VARIABLES}."
        return build_invalid_system("too many variables", message)

    claims = [
        (Independence(frozenset(names), frozenset(members)), template is not CORRELATES)
        for template, names, members in dict.fromkeys(grammar.parse_premise(premise))
    ]
    mentioned_pairs = {relation.pair for relation, _ in claims}
    if missing := [pair for pair in equivalence.iter_pairs(variables) if pair not in mentioned_pairs]:
        message = f"the premise does not say whether {join_with_and(sorted(missing[0]))} correlate."
        return build_invalid_system("incomplete premise", message)

    stated = dict.fromkeys(relation for relation, is_independent in claims if is_independent)
    dags = Pattern.from_independences(variables, list(stated)).list_dags()
    implied = equivalence.list_independences(dags[0]) if dags else []
    if _COMPLETENESS_CLAIM.search(premise):
        claims += [(relation, False) for relation in implied if relation not in stated]
    for relation, is_independent in claims:
        if (relation in implied) != is_independent:
            claim = (
                f"{join_with_and(sorted(relation.pair))} are {'' if is_independent else 'not '}independent"
            )
            claim += f" given {join_with_and(sorted(relation.given))}" if relation.given else ""
            message = f"no DAG can produce these correlations: {quote_truncated(claim)} contradicts the rest."
            return build_invalid_system("impossible premise", message)
    return CorrelationSystem(variables, dags)


def format_premise(
    names: Mapping[str, str], independences: Sequence[Independence], *, is_complete: bool = True
) -> str:
    """Render a premise in the published format. `names` maps nodes to names, in the heading's order.

    Unless `is_complete`, the premise does not claim to list all relations.
    """
    get_index = {node: index for index, node in enumerate(names)}.__getitem__
    variables = list(names.values())
    indexed = sorted(
        (sorted(map(get_index, pair)), sorted(map(get_index, given))) for pair, given in independences
    )
    sentences = [_HEADING.write(str(len(variables)), members=variables)]
    if is_complete:
        sentences.append(
            f"All the statistical relations among these {len(variables)} variables are as follows:"
        )
    correlated = [(x, y) for x, y in combinations(range(len(variables)), 2) if ([x, y], []) not in indexed]
    sentences += [CORRELATES.write(variables[x], variables[y]) for x, y in correlated]
    if correlated and indexed:
        sentences.append("However,")
    for (x, y), given in indexed:
        template = INDEPENDENT_GIVEN if given else INDEPENDENT
        sentences.append(template.write(variables[x], variables[y], members=[variables[z] for z in given]))
    return " ".join(sentences)
