"""One exact solver for each form of CLEAR's yes/no questions, with the benchmark's definitions."""

from collections.abc import Collection
from itertools import permutations

from propter.errors import UnsupportedQuestionError
from propter.graphs import equivalence, frontdoor, identification, trails
from propter.tasks import backdoor, dseparation
from propter.tasks.base import Solution
from propter.tasks.clear.notation import DescribedGraph, Walk
from propter.tasks.grammar import Sentence

# The edges of each pattern, as indices into (end, middle, end).
_TRIPLE_EDGES = {"chain": {(0, 1), (1, 2)}, "fork": {(1, 0), (1, 2)}, "v-structure": {(0, 1), (2, 1)}}


def solve_node(graph: DescribedGraph, name: str) -> Solution:
    return Solution(name in graph.nodes, f"The nodes are {_format_set(graph.nodes)}.")


def solve_edge(graph: DescribedGraph, walk: Walk) -> Solution:
    if len(walk.arrows) > 1:
        return Solution(False, f"It has {len(walk.arrows)} edges.")
    return _find_missing_edge(graph, walk) or Solution(True, "The graph lists it.")


def solve_cycle(graph: DescribedGraph, walk: Walk) -> Solution:
    if walk.names[0] != walk.names[-1] or len(set(walk.names)) < len(walk.arrows):
        return Solution(False, "A cycle ends at its first node, and repeats no other.")
    if set(walk.arrows) not in ({"->"}, {"<-"}):
        return Solution(False, "Its edges do not all point the same way.")
    return _find_missing_edge(graph, walk) or Solution(True, "The graph has each of its edges.")


def solve_relative(graph: DescribedGraph, x: str, relation: str, y: str) -> Solution:
    dag = graph.directed
    relatives: Collection[str] = {
        "parents": dag.parents[y],
        "children": dag.children[y],
        "ancestors": dag.get_ancestral_set(dag.parents[y]),
        "descendants": dag.find_descendants(y),
    }[relation]
    return Solution(x in relatives, f"The {relation} of {y} are {_format_set(relatives)}.")


def solve_triple(graph: DescribedGraph, members: list[str], pattern: str) -> Solution:
    """In each pattern, no directed edge joins the two ends. Bidirected edges are ignored."""
    edges = {edge for edge in graph.directed.edges if set(edge).issubset(members)}
    holds = len(members) == 3 and any(
        edges == {(order[parent], order[child]) for parent, child in _TRIPLE_EDGES[pattern]}
        for order in permutations(members)
    )
    arrows = [f"{parent} → {child}" for parent, child in edges]
    return Solution(holds, f"The directed edges among them are {_format_set(arrows)}.")


def solve_ordering(graph: DescribedGraph, order: list[str]) -> Solution:
    if sorted(order) != sorted(graph.nodes):
        return Solution(False, "It does not list each node once.")
    indices = {node: index for index, node in enumerate(order)}
    for parent, child in graph.directed.edges:
        if indices[parent] > indices[child]:
            return Solution(False, f"{child} comes before its parent {parent}.")
    return Solution(True, "Every node comes after its parents.")


def solve_path(graph: DescribedGraph, walk: Walk, x: str, y: str) -> Solution:
    if (walk.names[0], walk.names[-1]) != (x, y):
        return Solution(False, f"It leads from {walk.names[0]} to {walk.names[-1]}.")
    if len(set(walk.names)) < len(walk.names):
        return Solution(False, "It repeats a node.")
    return _find_missing_edge(graph, walk) or Solution(True, "The graph has each of its edges.")


def solve_directed_path(graph: DescribedGraph, walk: Walk, x: str, y: str) -> Solution:
    if set(walk.arrows) != {"->"}:
        return Solution(False, f"Not all of its edges point towards {walk.names[-1]}.")
    return solve_path(graph, walk, x, y)


def solve_backdoor_path(graph: DescribedGraph, walk: Walk, x: str, y: str) -> Solution:
    if not walk.arrows[0].startswith("<"):
        return Solution(False, f"Its first edge does not point into {walk.names[0]}.")
    return solve_path(graph, walk, x, y)


def solve_blocking(graph: DescribedGraph, walk: Walk, members: list[str]) -> Solution:
    if _find_missing_edge(graph, walk) or not (trail := trails.resolve_trail(graph.causal, *walk)):
        raise UnsupportedQuestionError("the question's path is not a path of the graph.")
    if (node := trails.find_blocking_node(graph.causal, trail, members)) is None:
        return Solution(False, "The set has no non-collider of the path, and opens each of its colliders.")
    if node in members:
        return Solution(True, f"{node} is in the set, and is not a collider.")
    return Solution(True, f"Neither the collider {node} nor a descendant of it is in the set.")


def solve_separation(graph: DescribedGraph, x: str, y: str, members: list[str]) -> Solution:
    if x == y or x in members or y in members:
        raise UnsupportedQuestionError("d-separation needs two distinct nodes outside the set.")
    return dseparation.solve_query(graph.causal, Sentence(dseparation.CONDITIONAL, (x, y), tuple(members)))


def solve_markov_blanket(graph: DescribedGraph, members: list[str], x: str) -> Solution:
    _check_dag(graph)
    dag = graph.directed
    coparents = [parent for child in dag.children[x] for parent in dag.parents[child]]
    blanket = {*dag.parents[x], *dag.children[x], *coparents} - {x}
    proof = f"The parents, children and children's other parents of {x} are {_format_set(blanket)}."
    return Solution(set(members) == blanket, proof)


def solve_equivalence(graph: DescribedGraph, other: DescribedGraph) -> Solution:
    _check_dag(graph)
    _check_dag(other)
    if cycle := other.directed.cycle:
        return Solution(False, f"The second graph has a cycle: {' → '.join(cycle)}")
    if set(graph.nodes) != set(other.nodes):
        return Solution(False, "The graphs have different nodes.")
    if not (difference := equivalence.find_difference(graph.directed, other.directed)):
        return Solution(True, "The graphs have the same skeleton and the same v-structures.")
    index, nodes = difference
    feature = "an edge between {} and {}" if len(nodes) == 2 else "the v-structure {} → {} ← {}"
    return Solution(False, f"Only the {('first', 'second')[index]} graph has {feature.format(*nodes)}.")


def solve_c_component(graph: DescribedGraph) -> Solution:
    [district] = identification.list_districts(graph.causal, graph.nodes[:1], graph.causal.children)
    if others := set(graph.nodes) - district:
        return Solution(False, f"No bidirected path joins {graph.nodes[0]} to {_format_set(others)}.")
    return Solution(True, "Bidirected edges connect all the nodes.")


def solve_c_forest(graph: DescribedGraph) -> Solution:
    """A C-forest is a C-component in which no node has two children (Shpitser and Pearl, 2006)."""
    for node, children in graph.directed.children.items():
        if len(children) > 1:
            return Solution(False, f"{node} has more than one child: {_format_set(children)}.")
    holds, proof = solve_c_component(graph)
    return Solution(holds, f"No node has two children. {proof}")


def solve_c_tree(graph: DescribedGraph) -> Solution:
    """A C-tree is a C-forest with one root."""
    holds, proof = solve_c_forest(graph)
    roots = _list_roots(graph)
    return Solution(holds and len(roots) == 1, f"{proof} The root set is {_format_set(roots)}.")


def solve_root_set(graph: DescribedGraph, members: list[str]) -> Solution:
    roots = _list_roots(graph)
    return Solution(set(members) == set(roots), f"The nodes without children are {_format_set(roots)}.")


def solve_backdoor_set(graph: DescribedGraph, members: list[str], x: str, y: str) -> Solution:
    question = Sentence(backdoor.IS_BACKDOOR, (x, y), tuple(members))
    return _find_invalid_member(members, x, y) or backdoor.solve_query(graph.causal, question)


def solve_frontdoor_set(graph: DescribedGraph, members: list[str], x: str, y: str) -> Solution:
    if solution := _find_invalid_member(members, x, y):
        return solution
    if violation := frontdoor.find_violation(graph.causal, x, y, members):
        return Solution(False, f"{violation.kind.capitalize()}: {graph.causal.format_trail(violation.trail)}")
    return Solution(True, "The set meets the three conditions of the frontdoor criterion.")


def solve_identification(graph: DescribedGraph, x: str, y: str) -> Solution:
    _check_distinct(x, y)
    factors, hedge = identification.identify_effect(graph.causal, [x], [y])
    if hedge:
        return Solution(False, f"{_format_set(hedge.outer)} and {_format_set(hedge.inner)} form a hedge.")
    return Solution(True, f"Each of its c-factors is identifiable: {', '.join(map(_format_set, factors))}")


def _find_missing_edge(graph: DescribedGraph, walk: Walk) -> Solution | None:
    for step in walk.list_steps():
        if not graph.has_edge(*step):
            return Solution(False, f"The graph has no edge {''.join(step)}.")
    return None


def _find_invalid_member(members: list[str], x: str, y: str) -> Solution | None:
    _check_distinct(x, y)
    is_invalid = x in members or y in members
    return Solution(False, "The set contains the treatment or the outcome.") if is_invalid else None


def _check_distinct(x: str, y: str) -> None:
    if x == y:
        raise UnsupportedQuestionError(f"{x!r} is both the treatment and the outcome.")


def _check_dag(graph: DescribedGraph) -> None:
    if graph.edges["<->"] or graph.edges["-"]:
        raise UnsupportedQuestionError(
            "this question is solved only for graphs whose edges are all directed."
        )


def _list_roots(graph: DescribedGraph) -> list[str]:
    """As in Shpitser and Pearl (2006), a root is a node without children."""
    return [node for node, children in graph.directed.children.items() if not children]


def _format_set(names: Collection[str]) -> str:
    return f"{{{', '.join(sorted(names))}}}"
