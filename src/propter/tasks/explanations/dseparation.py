"""d-separation: does the set block every trail between X and Y?"""

from propter.graphs import Graph, separation
from propter.tasks.explanations import fields, search
from propter.tasks.explanations.fields import Field
from propter.tasks.grammar import Sentence


def write_trace(graph: Graph, question: Sentence) -> list[str]:
    _, (source, target), given = question
    return [
        f"Extend every open trail from {source}, and see whether one gets to {target}"
        f"{fields.describe_given(given)}.",
        *search.describe_notation(graph),
        *search.search_trails(graph, source, given).steps,
        search.describe_outcome(graph, target, separation.find_active_trail(graph, source, target, given)),
    ]


def list_fields(graph: Graph, question: Sentence) -> list[Field]:
    _, (source, target), given = question
    return [
        fields.build_trail_field(graph, source, target, given),
        fields.build_connected_field("connected", graph, source, given),
        fields.build_causes_field("causes of first", graph, source),
        fields.build_causes_field("causes of second", graph, target),
    ]
