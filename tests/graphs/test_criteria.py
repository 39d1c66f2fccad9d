"""Trails, frontdoor sets, instruments, identification and Markov equivalence, against their definitions."""

import random
from collections import Counter
from itertools import combinations, pairwise

import graph_oracles as oracles
import networkx as nx
import pytest

from propter.graphs import Graph, equivalence, frontdoor, identification, instruments, trails

CHAIN = [f"n{index}" for index in range(5000)]


def iter_problems(count):
    """Yield a networkx DAG, the same as a Graph, a cause, an effect, and the other observed nodes."""
    for seed in range(count):
        dag, latent, observed = oracles.sample_latent_dag(seed)
        rng = random.Random(seed)
        x, y = (observed[1], observed[-1]) if seed % 3 else rng.sample(observed, 2)
        yield (
            dag,
            Graph(dag.edges, dag.nodes, latent),
            x,
            y,
            [node for node in observed if node not in (x, y)],
        )


def test_blocking_and_backdoor_trails_match_definition():
    outcomes = Counter()
    for dag, graph, x, y, others in iter_problems(60):
        for trail in oracles.list_trails(dag, x, y)[:5]:
            assert trails.is_backdoor_trail(graph, trail, x, y) == dag.has_edge(trail[1], x)
            assert not trails.is_backdoor_trail(graph, trail, y, x)
            for given in oracles.iter_subsets(others):
                outcomes[is_active := oracles.is_active(dag, trail, given)] += 1
                assert (trails.find_blocking_node(graph, trail, given) is None) == is_active
    assert min(outcomes[True], outcomes[False]) > 100


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a -> b <- c", ["a", "b", "c"]),
        ("b <-> a -> b", None),
        ("c -> b <-> a", ["c", "b", "hidden(a, b)", "a"]),
        ("a <-> c", None),
        ("b -> a", None),
        ("z -> a", None),
    ],
)
def test_resolve_trail(text, expected):
    graph = Graph([("a", "b"), ("c", "b")]).add_confounders([("a", "b")])
    assert trails.resolve_trail(graph, text.split()[::2], text.split()[1::2]) == expected


def test_frontdoor_sets_match_enumeration():
    kinds = Counter()
    for dag, graph, x, y, others in iter_problems(200):
        valid_sets = []
        for members in oracles.iter_subsets(others):
            violation = frontdoor.find_violation(graph, x, y, members)
            assert (not violation) == oracles.is_frontdoor_set(dag, graph.latent, x, y, members)
            valid_sets += [] if violation else [set(members)]
            kinds[violation and violation.kind] += 1
        members = frontdoor.find_minimal_set(graph, x, y)
        assert (members is not None) == bool(valid_sets)
        if members is not None:
            assert [subset for subset in valid_sets if subset <= set(members)] == [set(members)]
    assert len(kinds) == 4


def test_minimal_frontdoor_set_includes_node_that_blocks_backdoor_trail():
    graph = Graph([("x", "m"), ("m", "y"), ("w", "m"), ("w", "y"), ("v", "y")]).add_confounders([("x", "y")])
    assert frontdoor.find_minimal_set(graph, "x", "y") == ["m", "w"]


def test_instruments_match_enumeration():
    set_sizes = Counter()
    for dag, graph, x, y, others in iter_problems(200):
        valid = []
        for z in others:
            for given in oracles.iter_subsets(set(others) - {z}):
                is_valid = oracles.is_instrument(dag, graph.latent, z, x, y, given)
                assert (not instruments.find_violation(graph, z, x, y, given)) == is_valid
                valid += [(z, list(given))] * is_valid
        result = instruments.find_instrument(graph, x, y)
        assert bool(result) == bool(valid)
        if result:
            assert (result[0], sorted(result[1])) in valid
            assert bool(result[1]) == all(given for _, given in valid)
            set_sizes[len(result[1])] += 1
    assert min(set_sizes[0], set_sizes[1]) > 3


def test_identification_matches_hedge_enumeration():
    outcomes = Counter()
    for seed, (dag, graph, x, y, others) in enumerate(iter_problems(200)):
        causes, effects = [x, *others[: seed % 2]], [y, *others[1:][: seed % 4 // 2]]
        hedge = identification.identify_effect(graph, causes, effects).hedge
        assert (not hedge) == oracles.is_identifiable(dag, graph.latent, causes, effects)
        if hedge:
            assert oracles.is_hedge(*oracles.project_latents(dag, graph.latent), causes, effects, *hedge)
        outcomes[not hedge] += 1
    assert min(outcomes[True], outcomes[False]) > 30


def test_equivalence_matches_implied_separations():
    outcomes = Counter()
    for seed in range(60):
        rng = random.Random(seed)
        links = rng.sample(list(combinations("abcd", 2)), rng.randint(2, 5))
        orders = [rng.sample("abcd", 4) for _ in range(2)]
        dags = [nx.DiGraph(tuple(sorted(link, key=order.index)) for link in links) for order in orders]
        if seed % 5 == 0:
            dags[seed % 2].remove_edge(*next(iter(dags[seed % 2].edges)))
        difference = equivalence.find_difference(*(Graph(dag.edges) for dag in dags))
        assert (not difference) == (oracles.list_separations(dags[0]) == oracles.list_separations(dags[1]))
        outcomes[difference and len(difference.nodes)] += 1
    assert min(outcomes[None], outcomes[2], outcomes[3]) > 5


def test_algorithms_handle_long_chain():
    first, second, last = CHAIN[0], CHAIN[1], CHAIN[-1]
    graph = Graph(pairwise(CHAIN)).add_confounders([(second, last)])
    assert frontdoor.find_minimal_set(graph, second, last) == [CHAIN[-2]]
    assert instruments.find_instrument(graph, second, last) == (first, [])
    assert not identification.identify_effect(graph, [second], [last]).hedge
    confounded = Graph(pairwise(CHAIN)).add_confounders(pairwise(CHAIN))
    assert identification.identify_effect(confounded, [first], [last]).hedge == (CHAIN, CHAIN[1:])
    assert not equivalence.find_difference(Graph(pairwise(CHAIN)), Graph(pairwise(CHAIN[::-1])))
