"""The trace and the certificate of each built-in graph task."""

from collections.abc import Callable
from typing import NamedTuple

from propter.graphs import Graph
from propter.tasks.base import Certificate
from propter.tasks.explanations import criteria, dseparation, equivalence, identification, paths, reachability
from propter.tasks.explanations.fields import Field, combine_fields
from propter.tasks.explanations.notation import list_named
from propter.tasks.grammar import Sentence


class Explainer(NamedTuple):
    """Its functions take a graph that contains every name in the question."""

    write_trace: Callable[[Graph, Sentence], list[str]]
    list_fields: Callable[[Graph, Sentence], list[Field]]

    def build_certificate(self, graph: Graph, question: Sentence) -> Certificate:
        return combine_fields(self.list_fields(graph, question), list_named(graph, graph.nodes))


_REACHABILITY = Explainer(reachability.write_trace, reachability.list_fields)

EXPLAINERS = {  # by task name
    "transitivity": _REACHABILITY,
    "everyday": _REACHABILITY,
    "relevance": _REACHABILITY,
    "dseparation": Explainer(dseparation.write_trace, dseparation.list_fields),
    "blocking": Explainer(paths.write_blocking_trace, paths.list_blocking_fields),
    "backdoor-path": Explainer(paths.write_backdoor_path_trace, paths.list_backdoor_path_fields),
    "backdoor": Explainer(criteria.write_backdoor_trace, criteria.list_backdoor_fields),
    "frontdoor": Explainer(criteria.write_frontdoor_trace, criteria.list_frontdoor_fields),
    "instrument": Explainer(criteria.write_instrument_trace, criteria.list_instrument_fields),
    "identification": Explainer(identification.write_trace, identification.list_fields),
    "equivalence": Explainer(equivalence.write_trace, equivalence.list_fields),
}
