"""Corr2Cause: the PC algorithm with Meek's rules, and then the hypothesis on the edges that they orient."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

from propter.graphs import Graph
from propter.graphs.graph import Edge
from propter.tasks import corr2cause, correlations
from propter.tasks.base import Certificate
from propter.tasks.explanations import fields
from propter.tasks.explanations.notation import (
    ANY_EDGE,
    Chain,
    format_link,
    format_links,
    format_names,
    to_links,
)

Predicate = Callable[[Graph, str, str], bool]


class Claim(NamedTuple):
    """A hypothesis about two variables of a valid premise."""

    premise: str
    predicate: Predicate  # one of those in `corr2cause.RELATIONS`. Adding an edge never makes it false.
    x: str
    y: str

    def write_trace(self) -> list[str]:
        return _write_trace(self)

    def build_certificate(self) -> Certificate:
        return _build_certificate(self)

    def holds_in(self, dag: Graph) -> bool:
        return self.predicate(dag, self.x, self.y)

    def describe_check(self, dag: Graph) -> str:
        _, predicate, x, y = self
        if predicate is corr2cause.is_direct_cause:
            children = f"{x} directly causes {format_names(dag.children[x])}"
            return f"{children}, which {'includes' if y in dag.children[x] else 'does not include'} {y}."
        first: Collection[str]
        second: Collection[str]
        if predicate is corr2cause.is_indirect_cause:
            first, second = dag.find_descendants(x), dag.parents[y]
            text = (
                f"{x} leads to {format_names(first)}, and the direct causes of {y} are {format_names(second)}"
            )
        else:
            is_effect = predicate is corr2cause.has_common_effect
            reversed_dag = Graph((edge[::-1] for edge in dag.edges), dag.nodes)
            graph, verb = (dag, "leads to") if is_effect else (reversed_dag, "is reached from")
            first, second = graph.find_descendants(x, [y]), graph.find_descendants(y, [x])
            text = (
                f"{x} {verb} {format_names(first)} without {y}, "
                f"and {y} {verb} {format_names(second)} without {x}"
            )
        shared = [node for node in first if node in second]
        return f"{text}. These sets share {format_names(shared) if shared else 'no variable'}."


def _format_edge(parent: str, child: str) -> str:
    return format_link((parent, "->", child))


def _list_common_edges(dags: Sequence[Graph]) -> list[Edge]:
    common = set(dags[0].edges).intersection(*(dag.edges for dag in dags))
    return [edge for edge in dags[0].edges if edge in common]


class _Orientation:
    """A skeleton, whose edges the methods orient while they yield their steps."""

    def __init__(self, variables: list[str], separators: dict[frozenset[str], tuple[str, ...]]) -> None:
        self.variables, self.separators = variables, separators
        self.edges: dict[Edge, None] = {}  # an ordered set

    def is_adjacent(self, left: str, right: str) -> bool:
        return left != right and frozenset([left, right]) not in self.separators

    def is_undirected(self, left: str, right: str) -> bool:
        return self.is_adjacent(left, right) and self.edges.keys().isdisjoint([(left, right), (right, left)])

    def format_undirected(self) -> str:
        pairs = combinations(self.variables, 2)
        return format_links(
            (left, ANY_EDGE, right) for left, right in pairs if self.is_undirected(left, right)
        )

    def iter_skeleton_steps(self) -> Iterator[str]:
        for left, right in combinations(self.variables, 2):
            if not self.is_adjacent(left, right):
                given = fields.describe_given(self.separators[frozenset([left, right])])
                yield f"{left} and {right} are independent{given}, so no edge joins them."
        yield f"Nothing separates the other pairs, so the skeleton is {self.format_undirected()}."

    def iter_collider_steps(self) -> Iterator[str]:
        for left, right in combinations(self.variables, 2):
            if (given := self.separators.get(frozenset([left, right]))) is None:
                continue
            for node in self.variables:
                if self.is_adjacent(left, node) and self.is_adjacent(right, node):
                    start = f"{node} is adjacent to {left} and {right}, and is"
                    if node in given:
                        yield f"{start} in their separating set, so it is not their collider."
                    else:
                        self.edges.update(dict.fromkeys([(left, node), (right, node)]))
                        edges = f"{_format_edge(left, node)} and {_format_edge(right, node)}"
                        yield f"{start} not in their separating set, so {edges}."

    def iter_propagation_steps(self) -> Iterator[str]:
        edge_count = None
        while edge_count != len(self.edges):
            edge_count = len(self.edges)
            for parent, child in permutations(self.variables, 2):
                if self.is_undirected(parent, child) and (reason := self._find_conflict(parent, child)):
                    self.edges[parent, child] = None
                    edge, reverse = _format_edge(parent, child), _format_edge(child, parent)
                    yield f"{reverse} would make {reason}, so {edge}."

    def _find_conflict(self, parent: str, child: str) -> str | None:
        """Return what the edge from `child` to `parent` would create, by rules 1 to 3 of Meek (1995)."""
        for node in self.variables:
            if (node, parent) in self.edges and not self.is_adjacent(node, child):
                return f"a new v-structure with {_format_edge(node, parent)}"
            if (parent, node) in self.edges and (node, child) in self.edges:
                return f"a cycle with {_format_edge(parent, node)} and {_format_edge(node, child)}"
        nodes = [
            node
            for node in self.variables
            if (node, child) in self.edges and self.is_undirected(node, parent)
        ]
        for left, right in combinations(nodes, 2):
            if not self.is_adjacent(left, right):
                return f"a cycle, or a new v-structure of {left} and {right} at {parent}"
        return None


def _write_trace(claim: Claim) -> list[str]:
    variables, dags, _ = correlations.parse_system(corr2cause.GRAMMAR, claim.premise)
    separators: dict[frozenset[str], tuple[str, ...]] = {}
    for template, names, members in sorted(
        corr2cause.GRAMMAR.parse_premise(claim.premise), key=lambda item: len(item[2])
    ):
        if template is not correlations.CORRELATES:
            separators.setdefault(frozenset(names), members)
    orientation = _Orientation(variables, separators)
    steps = [
        "Find the edges from the independences, orient those that are forced, and then test the hypothesis.",
        *orientation.iter_skeleton_steps(),
        *orientation.iter_collider_steps(),
        *orientation.iter_propagation_steps(),
    ]
    forced = Graph(orientation.edges, variables)
    steps.append(f"The forced edges are {format_links(to_links(forced.edges))}.")
    steps.append(f"By these, {claim.describe_check(forced)}")
    if not claim.holds_in(forced):
        if len(dags) == 1:
            return [*steps, "No edge is left to orient, so the only DAG that fits lacks the relation."]
        steps.append(
            f"That leaves {orientation.format_undirected()}, to orient with no cycle or new v-structure."
        )
        if dag := next((dag for dag in dags if not claim.holds_in(dag)), None):
            edges = format_links(to_links(edge for edge in dag.edges if edge not in orientation.edges))
            check = f"Try {edges}. Then {claim.describe_check(dag)}"
            return [*steps, check, "This DAG fits the premise, and lacks the relation."]
        steps += _iter_case_steps(dags, claim, [])
    return [*steps, "Every DAG that fits the premise has the relation."]


def _iter_case_steps(dags: list[Graph], claim: Claim, assumed: list[Edge]) -> Iterator[str]:
    """Split `dags`, which all satisfy `claim`, until the common edges of each case satisfy it."""
    common = Graph(_list_common_edges(dags), dags[0].nodes)
    if claim.holds_in(common):
        condition, edges = format_links(to_links(assumed)), format_links(to_links(common.edges))
        yield f"Case {condition}: the forced edges are {edges}. Then {claim.describe_check(common)}"
        return
    undirected = [edge for edge in dags[0].edges if edge not in common.edges]
    parent, child = max(undirected, key=lambda edge: claim.x in edge or claim.y in edge)
    for edge in [(parent, child), (child, parent)]:
        yield from _iter_case_steps([dag for dag in dags if edge in dag.edges], claim, [*assumed, edge])


def _build_certificate(claim: Claim) -> Certificate:
    variables, dags, _ = correlations.parse_system(corr2cause.GRAMMAR, claim.premise)
    valid_dags = [dag for dag in dags if not claim.holds_in(dag)] or dags

    def is_valid_dag(item: Chain) -> bool:
        links = fields.parse_links(item)
        return any(links == set(to_links(dag.edges)) for dag in valid_dags)

    forced_field = fields.build_links_field(
        "forced",
        "the set of edges that have the same direction in every DAG that fits the premise",
        to_links(_list_common_edges(dags)),
    )
    dag_field = fields.Field(
        "dag",
        "the edges of one DAG that fits the premise: a counterexample to the hypothesis, if one exists",
        format_links(to_links(valid_dags[0].edges)),
        is_valid_dag,
    )
    return fields.combine_fields([forced_field, dag_field], variables)
