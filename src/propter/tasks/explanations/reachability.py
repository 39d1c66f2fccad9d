"""Transitivity and relevance: does a directed path, which avoids a set, lead from X to Y?"""

from propter.graphs import Graph
from propter.tasks.explanations import fields, search
from propter.tasks.explanations.fields import Field
from propter.tasks.grammar import Sentence
from propter.tasks.graph_task import order_cause_first


def write_trace(graph: Graph, question: Sentence) -> list[str]:
    cause, effect = order_cause_first(question.template, question.names)
    path = graph.find_directed_path(cause, effect, question.members)
    return [
        f"Follow the edges forward from {cause}, and look for a path to {effect}"
        f"{fields.describe_avoided(question.members)}.",
        *search.search_directed(graph, [cause], question.members).steps,
        search.describe_outcome(graph, effect, path) if cause != effect else "No variable causes itself.",
    ]


def list_fields(graph: Graph, question: Sentence) -> list[Field]:
    cause, effect = order_cause_first(question.template, question.names)
    return [
        fields.build_path_field(graph, cause, effect, question.members),
        fields.build_effects_field("effects", graph, cause, question.members),
        fields.build_causes_field("causes of first", graph, cause),
        fields.build_causes_field("causes of second", graph, effect),
    ]
