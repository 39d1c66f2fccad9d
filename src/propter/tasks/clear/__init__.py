"""CLEAR's yes/no questions about graphs (Chen et al., 2024). The task has a solver, but no generator."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from propter.errors import UnsupportedQuestionError, quote_truncated
from propter.example import Example
from propter.tasks.base import FormalTask, Solution, ValidationIssue, find_unknown_variable
from propter.tasks.clear import solvers
from propter.tasks.clear.notation import ARROW, NAME, NAMES, parse_graph, parse_names, parse_walk
from propter.tasks.grammar import Grammar, Sentence, Template

# The regex and the parser of each slot. A solver's parameters are named after its question's slots.
_SLOTS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "x": (NAME, str),
    "y": (NAME, str),
    "name": (NAME, str),  # unlike x and y, it need not be a node
    "members": (r"set\(\)|\{[^{}]*+\}", lambda text: list(dict.fromkeys(parse_names(text)))),
    "order": (NAMES, parse_names),
    "walk": (rf"{NAME}(?:\s*+(?:{ARROW})\s*+{NAME})++", parse_walk),
    "relation": ("parents|children|ancestors|descendants", str.lower),
    "pattern": ("chain|fork|v-structure", str.lower),
    "other": (r"given\s++another\s[^?]+?(?=,\s*+do\s++these\b)", parse_graph),
}


class Form(Template):
    """A question whose slots hold CLEAR's notation, and its solver."""

    def __init__(self, text: str, solve: Callable[..., Solution], *, needs_admg: bool = True) -> None:
        super().__init__(text)
        self.solve = solve
        self.needs_admg = needs_admg  # an acyclic graph without undirected edges

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        words = r"\s++".join(f"(?:{word})" for word in self.text.removesuffix("?").split())
        regex = re.sub(r"\{(\w+)\}", lambda slot: f"(?P<{slot[1]}>{_SLOTS[slot[1]][0]})", words)
        return re.compile(regex + r"\s*+\?*+\Z", re.IGNORECASE)


_FORMS = [
    Form("Is {name} a node of this graph?", solvers.solve_node, needs_admg=False),
    Form("Is {walk} an edge of this graph?", solvers.solve_edge, needs_admg=False),
    Form("Is {walk} a cycle in this graph?", solvers.solve_cycle, needs_admg=False),
    Form("Is node {x} one of {relation} of node {y}?", solvers.solve_relative),
    Form("Does|Do nodes {members} form a {pattern} in this graph?", solvers.solve_triple),
    Form("Is {order} a valid topological ordering of this graph?", solvers.solve_ordering),
    Form("Is {walk} a path from {x} to {y}?", solvers.solve_path, needs_admg=False),
    Form("Is {walk} a directed path from {x} to {y}?", solvers.solve_directed_path, needs_admg=False),
    Form("Is {walk} a backdoor path from {x} to {y}?", solvers.solve_backdoor_path),
    Form("Can path {walk} be blocked by nodeset {members}?", solvers.solve_blocking),
    Form("Are node {x} and node {y} d-separated by nodeset {members}?", solvers.solve_separation),
    Form("Is {members} the Markov blanket of node {x}?", solvers.solve_markov_blanket),
    Form(
        "{other}, do these two graphs belong to the same Markov equivalent class?", solvers.solve_equivalence
    ),
    Form("Is it a C-component?", solvers.solve_c_component),
    Form("Is it a C-forest?", solvers.solve_c_forest),
    Form("Is it a C-tree?", solvers.solve_c_tree),
    Form("Is {members} the maximal root set of this graph?", solvers.solve_root_set),
    Form(
        "Is {members} a valid backdoor adjustment set for treatment {x} and outcome {y}?",
        solvers.solve_backdoor_set,
    ),
    Form(
        "Is {members} a valid frontdoor adjustment set for treatment {x} and outcome {y}?",
        solvers.solve_frontdoor_set,
    ),
    Form(
        "Can the causal effect of treatment {x} on outcome {y} be identified or not?",
        solvers.solve_identification,
    ),
]
_NODE = Template("Node {X}.")


def _match_question(question: str) -> tuple[Form, dict[str, str]]:
    """Return the form of `question`, and the text of each slot."""
    for form in _FORMS:
        if match := form.pattern.match(question.strip()):
            return form, match.groupdict()
    raise UnsupportedQuestionError(f"{quote_truncated(question)} is not one of CLEAR's yes/no questions.")


class ClearGrammar(Grammar):
    """Checks the text, and extracts only the names of nodes. The solver reads the edges itself."""

    is_lossless = False

    def __init__(self) -> None:
        super().__init__([_NODE], _FORMS)
        self.keywords = set()  # so that the error for another task's misspelled question is never CLEAR's

    def parse_premise(self, text: str) -> tuple[Sentence, ...]:  # type: ignore[override]
        return tuple(Sentence(_NODE, (node,)) for node in parse_graph(text).nodes)

    def parse_question(self, text: str) -> Sentence:  # type: ignore[override]
        form, slots = _match_question(text)
        names = tuple(slots[slot] for slot in ("x", "y") if slot in slots)
        return Sentence(form, names, tuple(parse_names(slots.get("members", ""))))


@dataclass(frozen=True)
class ClearTask(FormalTask):
    def solve(self, example: Example) -> Solution:
        """Raises UnsupportedQuestionError for text in another form, or a question that has no answer."""
        graph = parse_graph(example.premise)
        form, slots = _match_question(example.hypothesis)
        _, names, members = self.grammar.parse_question(example.hypothesis)
        if issues := find_unknown_variable([*names, *members], graph.directed.children):
            raise UnsupportedQuestionError(issues[0].message)
        if form.needs_admg and (graph.edges["-"] or graph.directed.cycle):
            raise UnsupportedQuestionError("this question needs a graph with no cycle or undirected edge.")
        return form.solve(graph, **{slot: _SLOTS[slot][1](text) for slot, text in slots.items()})

    def validate_example(self, example: Example) -> list[ValidationIssue]:
        self.solve(example)
        return []


TASK = ClearTask(
    name="clear",
    summary="CLEAR's questions on paths, adjustment sets, identification and more, with bidirected edges",
    training_sets={},
    grammar=ClearGrammar(),
)
