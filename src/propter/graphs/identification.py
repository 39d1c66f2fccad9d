"""Identifiability of P(y | do(x)), by the ID algorithm (Tian and Pearl, 2002; Shpitser and Pearl, 2006).

A district, or c-component, is a maximal set of observed nodes that latent confounders connect. Q[S] is the
distribution of S when all other observed nodes are set by intervention. Latent nodes stay in the graph,
because projecting them out can square the number of edges.
"""

from collections.abc import Collection, Container, Iterable
from typing import NamedTuple

from propter.graphs.graph import Graph


class Hedge(NamedTuple):
    """A proof that Q[`inner`] is not identifiable, and so neither is the effect.

    Latent confounders connect each set. `outer` contains `inner` and a cause, and each of its nodes has a
    directed path to `inner` within it. Each node of `inner` has one to an effect that avoids the causes.
    """

    outer: list[str]
    inner: list[str]


class Identification(NamedTuple):
    """Without a `hedge`, the effect is the product of Q[S] over `factors`, summed over non-effects."""

    factors: list[list[str]]
    hedge: Hedge | None


def identify_effect(graph: Graph, causes: Collection[str], effects: Collection[str]) -> Identification:
    """Decide whether P(`effects` | do(`causes`)) is identifiable. The sets are observed and disjoint."""
    order = {node: index for index, node in enumerate(graph.nodes)}

    def list_observed(nodes: set[str]) -> list[str]:
        return sorted(nodes - graph.latent, key=order.__getitem__)

    ancestors = graph.get_ancestral_set(effects)
    relevant = graph.get_ancestral_set(effects, within=ancestors.difference(causes))
    factors = list_districts(graph, list_observed(relevant), relevant)
    # A factor outside these districts is a whole district, so it is identifiable.
    districts = {node: district for district in list_districts(graph, causes, ancestors) for node in district}
    observed_factors = [list_observed(factor) for factor in factors]
    for factor, inner in zip(factors, observed_factors, strict=True):
        if inner[0] in districts and (outer := _find_hedge(graph, factor, districts[inner[0]], causes)):
            return Identification(observed_factors, Hedge(list_observed(outer), inner))
    return Identification(observed_factors, None)


def _find_hedge(
    graph: Graph, factor: set[str], district: set[str], causes: Collection[str]
) -> set[str] | None:
    """Shrink `district` to the ancestors of `factor`, then to their district, until nothing changes."""
    while not district.isdisjoint(causes):
        ancestors = graph.get_ancestral_set(factor, within=district)
        if len(ancestors) == len(district):
            return district
        [district] = list_districts(graph, factor, ancestors)
    return None


def list_districts(graph: Graph, seeds: Iterable[str], within: Container[str]) -> list[set[str]]:
    """Return the districts of the subgraph `within` that contain `seeds`, each with its latent nodes.

    Each latent node in `within` must have a directed path to an observed node there.
    """
    districts: list[set[str]] = []
    visited: set[str] = set()
    for seed in seeds:
        if seed in visited or seed not in within:
            continue
        visited.add(seed)
        queue = [seed]
        for node in queue:
            children = graph.children[node] if node in graph.latent else []
            for neighbor in (*children, *filter(graph.latent.__contains__, graph.parents[node])):
                if neighbor in within and neighbor not in visited:
                    visited.add(neighbor)
                    queue.append(neighbor)
        districts.append(set(queue))
    return districts
