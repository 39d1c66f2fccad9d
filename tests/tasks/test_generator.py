import hashlib
from collections import Counter

import networkx as nx
import pytest

import propter
from propter import InputError
from propter.data import synthetic


def parse_graph(example):
    return nx.DiGraph(tuple(part.split(" causes ")) for part in example.premise[:-1].split(". "))


def parse_pair(example):
    return example.hypothesis[len("Does ") : -1].split(" cause ")


def is_chain(graph):
    return nx.is_tree(graph) and max(degree for _, degree in graph.degree) <= 2


@pytest.mark.parametrize("name", [*synthetic.list_suites("paper"), "chain-50", "dag-50"])
def test_suite_is_balanced_distinct_and_correctly_labeled(name):
    examples = propter.generate(name, count=60)
    assert Counter(example.label for example in examples) == {True: 30, False: 30}
    assert len({example.premise for example in examples}) == 30
    for example in examples:
        graph = parse_graph(example)
        assert len(graph) == int(name.rpartition("-")[2])  # so the names are distinct
        assert nx.is_directed_acyclic_graph(graph)
        assert example.label == nx.has_path(graph, *parse_pair(example))


@pytest.mark.parametrize(("name", "row_count", "flipped"), [("occ", 175_000, 0), ("ts2", 174_000, 42_000)])
def test_training_set_sizes_match_paper(name, row_count, flipped):
    premises = Counter(example.premise for example in propter.stream(name))

    def is_sequential(premise):
        names = premise.replace(".", "").replace(" causes ", " ").split()
        return names[1:-1:2] == names[2::2]

    assert premises.total() == row_count
    assert sum(count for premise, count in premises.items() if not is_sequential(premise)) == flipped


@pytest.mark.parametrize("name", ["transitivity", "occ", "ts1", "ts2"])
def test_training_sets_contain_only_short_chains(name):
    graphs = [parse_graph(example) for example in propter.generate(name, count=1500)]
    assert {len(graph) for graph in graphs} == {3, 4, 5, 6}
    assert all(map(is_chain, graphs))
    assert {len(node) for graph in graphs for node in graph} == {1, 2, 3}


def test_suites_have_expected_name_lengths_edge_counts_and_order():
    assert {len(node) for example in propter.generate("long-names-5") for node in parse_graph(example)} == {
        8,
        9,
        10,
    }
    for name, edges in [("branching-1.4-10", 14), ("branching-2-10", 20)]:
        assert {
            len(parse_graph(example).edges) for example in propter.generate(name, settings={"hard": 0})
        } == {edges}
    for example in propter.generate("reversed-4", settings={"hard": 0}, count=10):
        b, _, c, b_again, _, c_again = example.premise.replace(".", "").replace(" causes ", " ").split()
        assert (b, c) == (b_again, c_again)


def test_hard_negative_differs_from_long_path_by_one_edge():
    hard = [
        example
        for example in propter.generate("chain-50")
        if example.meta["kind"] == "hard" and not example.label
    ]
    component_counts = Counter()
    for example in hard:
        graph, (cause, effect) = parse_graph(example), parse_pair(example)
        before, after = nx.descendants(graph, cause) | {cause}, nx.ancestors(graph, effect) | {effect}
        assert len(before) + len(after) >= 15
        component_counts[count := nx.number_weakly_connected_components(graph)] += 1
        assert count == 2 or any(graph.has_edge(later, earlier) for later in after for earlier in before)
    assert min(component_counts[1], component_counts[2]) > 30


def test_generated_bytes_match_recorded_hash(cli):
    text = "".join(cli("generate", name, "--count", 200, "--seed", 7).out for name in ["ts2", "dag-50"])
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "b2ce5b023f10b5a3"


def test_seeds_generate_disjoint_premises():
    premises = [
        {example.premise for example in propter.generate("reversed-3", seed=seed)} for seed in range(5)
    ]
    assert len(set().union(*premises)) == sum(map(len, premises))


def test_splits_are_disjoint_in_small_premise_space():
    settings = {"nodes": 3, "name_length": 1, "all_pairs": False}
    train, test = (
        {example.premise for example in propter.stream("occ", settings=settings, count=10_000, split=split)}
        for split in ("train", "test")
    )
    assert len(train) < 5_000  # premises repeat, so the splits are not disjoint by chance
    assert not train & test


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ts3", {}, "Did you mean 'ts"),
        ("paper", {}, "group of suites"),
        ("chain-2", {}, "3 to 100,000 nodes"),
        ("chain-9999999999", {}, "3 to 100,000 nodes"),
        ("ts2", {"node": 4}, "Did you mean 'nodes'"),
        ("ts2", {"nodes": [6, 3]}, "low, high"),
        ("ts2", {"hard": 1}, "all_pairs=false"),
        ("ts2", {"flipped": 2}, "between 0 and 1"),
        ("ts2", {"nodes": 100, "name_length": 1}, "longer names"),
    ],
)
def test_invalid_name_or_settings_raises(name, settings, message):
    with pytest.raises(InputError, match=message):
        propter.generate(name, settings=settings)


def test_unknown_split_raises():
    with pytest.raises(InputError, match="one of train, validation, test"):
        propter.generate("ts2", split="val")
