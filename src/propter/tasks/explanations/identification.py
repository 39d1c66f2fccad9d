"""Identification: the search for a hedge that `graphs.identification` describes."""

from collections.abc import Collection, Iterable

from propter.graphs import Graph
from propter.graphs.identification import identify_effect, list_districts
from propter.tasks.explanations import fields, search
from propter.tasks.explanations.fields import Field
from propter.tasks.explanations.notation import SEPARATOR, Chain, format_names
from propter.tasks.grammar import Sentence, join_with_and
from propter.tasks.identification import split_query


class _Query:
    def __init__(self, graph: Graph, question: Sentence) -> None:
        self.graph = graph
        self.causes, self.effects = split_query(question)
        self.ancestors = graph.get_ancestral_set(self.effects)
        # The ancestors that have a directed path to an effect that avoids the causes.
        self.relevant = graph.get_ancestral_set(self.effects, within=self.ancestors.difference(self.causes))
        self.districts = list_districts(graph, self.causes, self.ancestors)
        self._indices = {node: index for index, node in enumerate(graph.nodes)}

    def list_observed(self, nodes: Iterable[str]) -> list[str]:
        return sorted(set(nodes) - self.graph.latent, key=self._indices.__getitem__)

    def format_observed(self, nodes: Iterable[str]) -> str:
        return format_names(self.list_observed(nodes))

    def is_hedge(self, outer: Collection[str]) -> bool:
        """Whether the observed nodes `outer` are the larger set of some hedge."""
        graph = self.graph
        if set(outer).isdisjoint(self.causes) or not graph.latent.isdisjoint(outer):
            return False
        nodes = graph.get_ancestral_set(outer, within=graph.latent)
        inner = self.relevant.intersection(outer)
        # If any subset of a district can be the smaller set, the whole district can.
        candidates = list_districts(graph, inner, graph.get_ancestral_set(inner, within=graph.latent))
        return len(list_districts(graph, outer, nodes)) == 1 and any(
            graph.get_ancestral_set(candidate, within=nodes).issuperset(outer) for candidate in candidates
        )


def write_trace(graph: Graph, question: Sentence) -> list[str]:
    query = _Query(graph, question)
    causes, effects = search.join_names(query.causes), search.join_names(query.effects)
    factors = list_districts(graph, query.list_observed(query.relevant), query.relevant)
    steps = [
        f"Split the effect into factors, and try to compute each from the observed variables. Only {effects} "
        "and the variables upstream matter, so search back.",
        *search.search_directed(graph, query.effects, backward=True).steps,
        f"With {causes} removed, the observed ones that still lead to {effects} are "
        f"{query.format_observed(query.relevant)}.",
        "A district is a group of variables that hidden causes connect. The districts of these are the "
        f"factors: {join_with_and(list(map(query.format_observed, factors)))}.",
        f"A factor can be computed once its district is free of {causes}.",
    ]
    for district in query.districts:
        inner_factors = [factor for factor in factors if not factor.isdisjoint(district)]
        members = search.join_names(filter(district.__contains__, query.causes))
        steps.append(
            f"Among all variables upstream, the district of {members} is {query.format_observed(district)}. "
            f"It contains {join_with_and(list(map(query.format_observed, inner_factors))) or 'no factor'}."
        )
        for factor in inner_factors:
            factor_steps, is_computable = _shrink_district(query, factor, district)
            steps += factor_steps
            if not is_computable:
                return steps
    return [*steps, f"No factor is left in a district with {causes}."]


def _shrink_district(query: _Query, factor: set[str], district: set[str]) -> tuple[list[str], bool]:
    """Return the steps that separate `factor` from the causes, and whether they succeed."""
    name, steps = query.format_observed(factor), list[str]()
    while remaining := [cause for cause in query.causes if cause in district]:
        ancestors = query.graph.get_ancestral_set(factor, within=district)
        steps.append(
            f"Within {query.format_observed(district)}, keep what leads to {name}: "
            f"{query.format_observed(ancestors)}."
        )
        if ancestors == district:
            outcome = (
                f"Nothing is dropped, and {search.join_names(remaining)} cannot be separated from {name}."
            )
            return [*steps, f"{outcome} This is a hedge."], False
        [district] = list_districts(query.graph, factor, ancestors)
        steps.append(f"There, the district of {name} is {query.format_observed(district)}.")
    return [*steps, f"So the factor {name} can be computed."], True


def list_fields(graph: Graph, question: Sentence) -> list[Field]:
    query = _Query(graph, question)
    causes, effects = format_names(query.causes), format_names(query.effects)
    hedge = identify_effect(graph, query.causes, query.effects).hedge

    def is_valid(item: Chain) -> bool:
        return set(item.connectors) <= {SEPARATOR} and query.is_hedge(item.names)

    return [
        fields.build_set_field(
            "upstream",
            f"observed variables that have a directed path into {effects} that avoids {causes}",
            query.list_observed(query.relevant),
            query.effects,
        ),
        fields.build_set_field(
            "district",
            f"observed variables that hidden causes connect to {causes}, in the subgraph of {effects} and "
            "its ancestors",
            query.list_observed(set().union(*query.districts)),
            query.causes,
        ),
        fields.build_witness_field(
            "hedge",
            "the larger set of a hedge for this effect",
            hedge and format_names(hedge.outer),
            is_valid,
        ),
    ]
