from itertools import pairwise

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import propter
from propter import Example
from propter.graphs import Graph

names = st.sampled_from(["a", "A", "b", "c", "d", "e", "No", "is", "007"])
edge_lists = st.lists(st.tuples(names, names), min_size=1, max_size=14)


@given(edge_lists, names, names)
def test_solver_matches_networkx_with_cycles_and_unknown_names(edges, cause, effect):
    oracle = nx.DiGraph(edges)
    expected = cause in oracle and effect in nx.descendants(oracle, cause)
    premise = " ".join(f"{parent} causes {child}." for parent, child in edges)
    assert propter.load("solver").predict([Example(premise, f"Does {cause} cause {effect}?")]) == [expected]


@given(edge_lists)
def test_find_directed_path_returns_shortest_path(edges):
    graph, oracle = Graph(edges), nx.DiGraph(edges)
    for source in oracle:
        for target in nx.descendants(oracle, source):
            path = graph.find_directed_path(source, target)
            assert path in list(nx.all_shortest_paths(oracle, source, target))


@given(edge_lists)
def test_cycle_is_none_iff_graph_is_acyclic(edges):
    cycle = Graph(edges).cycle
    assert (cycle is None) == nx.is_directed_acyclic_graph(nx.DiGraph(edges))
    if cycle:
        assert cycle[0] == cycle[-1]
        assert set(pairwise(cycle)) <= set(edges)


def test_long_chain_does_not_hit_recursion_limit():
    graph = Graph(pairwise(map(str, range(20_000))))
    assert graph.cycle is None
    assert len(graph.find_directed_path("0", "19999")) == 20_000


def test_solver_finds_known_label_errors_in_published_files(published):
    results = propter.evaluate("solver", published).results
    error_counts = {result.name.rpartition("/")[2]: len(result.audit.wrong_labels) for result in results}
    assert {name: count for name, count in error_counts.items() if count} == {
        "branching-2-08.jsonl": 1,
        "branching-2-10.jsonl": 2,
        "flipped-20.jsonl": 5,
        "flipped-50.jsonl": 1,
        "sequential-50.jsonl": 20,
    }


@pytest.mark.parametrize(
    ("question", "proof"),
    [
        ("Does a cause c?", "a → b → c"),
        ("Does b cause a?", "No directed path leads from b to a: b causes only c."),
        ("Does a cause a?", "No variable causes itself."),
    ],
)
def test_ask_returns_proof(question, proof):
    assert propter.ask(question, premise="b causes c. a causes b.", model="solver").proof == proof


def test_answer_truth_value_matches_label():
    assert propter.ask("Does a cause b?", premise="a causes b.", model="solver")
    assert not propter.ask("Does b cause a?", premise="a causes b.", model="solver")
