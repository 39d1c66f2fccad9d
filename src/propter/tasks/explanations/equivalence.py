"""Markov equivalence: compare the skeletons, and then the v-structures at the reversed edges."""

from propter.graphs import Graph, equivalence
from propter.graphs.graph import Edge
from propter.tasks.equivalence import build_second_graph
from propter.tasks.explanations import fields, search
from propter.tasks.explanations.fields import Field
from propter.tasks.explanations.notation import Chain, format_link, format_trail, to_links
from propter.tasks.grammar import Sentence

_ORDINALS = ("first", "second")


def _is_adjacent(graph: Graph, left: str, right: str) -> bool:
    return right in graph.children.get(left, ()) or left in graph.children.get(right, ())


def _list_unshared_edges(graph: Graph, other: Graph) -> list[Edge]:
    edges = set(other.edges)
    return [edge for edge in dict.fromkeys(graph.edges) if edge not in edges]


def write_trace(graph: Graph, question: Sentence) -> list[str]:
    graphs = graph, build_second_graph(graph, question)
    steps = ["Compare the skeletons of the two graphs first, and then their v-structures."]
    second_edges = set(graphs[1].edges)
    for parent, child in dict.fromkeys(graph.edges):
        edge = format_link((parent, "->", child))
        if not _is_adjacent(graphs[1], parent, child):
            return [*steps, f"{edge} is missing from the second graph, so the skeletons differ."]
        is_shared = (parent, child) in second_edges
        steps.append(f"{edge} is {'in both graphs' if is_shared else 'reversed in the second graph'}.")
    for parent, child in graphs[1].edges:
        if not _is_adjacent(graph, parent, child):
            edge = format_link((parent, "->", child))
            return [*steps, f"The second graph also has {edge}, so the skeletons differ."]
    steps.append("The second graph has no other edge, so only a reversed edge can change a v-structure.")
    for index, ordinal in enumerate(_ORDINALS):
        dag = graphs[index]
        for parent, child in _list_unshared_edges(dag, graphs[1 - index]):
            start = f"The {ordinal} graph has {format_link((parent, '->', child))}"
            if not (others := [node for node in dict.fromkeys(dag.parents[child]) if node != parent]):
                steps.append(f"{start}, and no other edge into {child}.")
                continue
            steps.append(f"{start}, where {child} is also caused by {search.join_names(others)}.")
            for other in others:
                if not _is_adjacent(dag, parent, other):
                    trail = format_trail(dag, [parent, child, other])
                    outcome = f"so {trail} is a v-structure of the {ordinal} graph only"
                    return [*steps, f"{parent} and {other} are not adjacent, {outcome}."]
            steps.append(f"{parent} is adjacent to {search.join_names(others)}, so this is no v-structure.")
    return [*steps, "No reversed edge is part of a v-structure."]


def list_fields(graph: Graph, question: Sentence) -> list[Field]:
    graphs = graph, build_second_graph(graph, question)

    def has_feature(dag: Graph, names: list[str]) -> bool:
        if len(names) == 2:
            return _is_adjacent(dag, *names)
        left, child, right = names
        return {left, right} <= set(dag.parents.get(child, ())) and not _is_adjacent(dag, left, right)

    def is_difference(item: Chain) -> bool:
        if not 2 <= len(set(item.names)) == len(item.names) <= 3:
            return False
        return has_feature(graphs[0], item.names) != has_feature(graphs[1], item.names)

    difference = equivalence.find_difference(*graphs)
    return [
        *(
            fields.build_links_field(
                f"only in {ordinal}",
                f"the set of directed edges of the {ordinal} graph that the other lacks or reverses",
                to_links(_list_unshared_edges(graphs[index], graphs[1 - index])),
            )
            for index, ordinal in enumerate(_ORDINALS)
        ),
        fields.build_witness_field(
            "difference",
            "an edge between variables that are adjacent in only one graph, or a v-structure of only one "
            "graph, with its collider in the middle",
            difference and format_trail(graphs[difference.graph_index], difference.nodes),
            is_difference,
        ),
    ]
