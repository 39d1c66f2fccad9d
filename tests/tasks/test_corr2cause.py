from collections import Counter
from functools import cache
from itertools import accumulate, combinations, permutations, product

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import propter
from propter import Example, InputError
from propter.graphs import equivalence
from propter.tasks.corr2cause import GRAMMAR, RELATIONS
from propter.tasks.correlations import CORRELATES, format_premise, parse_system

NAMES = "ABCD"
COLLIDER = "A correlates with C. B correlates with C. However, A is independent of B."


def compute_independences(dag):
    return frozenset(
        (frozenset(pair), frozenset(given))
        for pair in combinations(NAMES, 2)
        for given in equivalence.list_subsets([name for name in NAMES if name not in pair])
        if nx.is_d_separator(dag, {pair[0]}, {pair[1]}, set(given))
    )


@cache
def list_equivalence_classes():
    """Map every set of independences to all DAGs on NAMES that imply it."""
    classes = {}
    for directions in product([0, 1, -1], repeat=6):
        dag = nx.empty_graph(NAMES, nx.DiGraph)
        pairs = zip(combinations(NAMES, 2), directions, strict=True)
        dag.add_edges_from(pair[::direction] for pair, direction in pairs if direction)
        if nx.is_directed_acyclic_graph(dag):
            classes.setdefault(compute_independences(dag), []).append(dag)
    return classes


def has_relation(dag, relation, source, target):
    """Brute force over undirected paths, as lists of booleans that are true for a forward edge."""
    paths = [
        [dag.has_edge(*edge) for edge in nx.utils.pairwise(nodes)]
        for nodes in nx.all_simple_paths(dag.to_undirected(), source, target)
    ]
    if relation in ("parent", "child"):
        return [True] in paths
    if relation in ("ancestor", "descendant"):
        return any(all(path) and len(path) > 1 for path in paths)
    return any(len(set(path)) == 2 and path == sorted(path, reverse=relation == "collider") for path in paths)


@given(st.integers(0, 184), st.permutations(NAMES))
def test_solver_matches_enumeration_of_dags(class_index, order):
    stated, dags = list(list_equivalence_classes().items())[class_index]
    premise = format_premise({name: name for name in order}, stated)
    for (name, relation), pair in product(RELATIONS.items(), permutations(NAMES, 2)):
        examples = [Example(premise, form.write(*pair)) for form in (relation.template, relation.paraphrase)]
        expected = all(has_relation(dag, name, *pair) for dag in dags)
        assert propter.load("solver").predict(examples) == [expected, expected]


@given(
    st.sets(
        st.sampled_from(sorted(compute_independences(nx.empty_graph(NAMES, nx.DiGraph)), key=str)), max_size=4
    )
)
def test_premise_is_rejected_iff_no_dag_produces_it(stated):
    premise = format_premise({name: name for name in NAMES}, stated)
    if frozenset(stated) in list_equivalence_classes():
        assert propter.ask("A directly causes B.", premise=premise, model="solver").proof
    else:
        with pytest.raises(InputError, match="no DAG can produce"):
            propter.ask("A directly causes B.", premise=premise, model="solver")


def test_equivalence_class_counts_match_known_values():
    assert [len(equivalence.list_class_representatives(size)) for size in (2, 3, 4, 5)] == [2, 5, 20, 142]


def canonicalize_premise(premise):
    """The independences of a five-variable premise, under the renaming that sorts first."""
    sentences = [item for item in GRAMMAR.parse_premise(premise) if item.template is not CORRELATES]
    names = {name for sentence in GRAMMAR.parse_premise(premise) for name in sentence.names}

    def rename(order):
        return sorted(
            (sorted(map(order.index, pair)), sorted(map(order.index, given))) for _, pair, given in sentences
        )

    return repr(min(map(rename, permutations(names))))


def count_labels_by_relation(examples):
    return Counter((example.meta["relation"], example.label) for example in examples)


def test_corr2cause_5_is_balanced_and_covers_every_class_and_relation():
    examples = propter.generate("corr2cause-5")
    assert (len(examples), sum(example.label for example in examples)) == (1000, 500)
    counts = count_labels_by_relation(examples)
    assert all(counts[name, False] == counts[name, True] > 40 for name in RELATIONS)
    assert propter.load("solver").predict(examples) == [example.label for example in examples]
    class_keys = set(map(canonicalize_premise, {example.premise for example in examples}))
    assert len(class_keys) == 142


@pytest.mark.parametrize("count", [1, 2, 601, 2_000])
@pytest.mark.parametrize("nodes", [(2, 3), (3, 4), (2, 5)])
def test_training_set_is_balanced_within_each_relation(nodes, count):
    examples = propter.generate("corr2cause", count=count, settings={"nodes": nodes})
    counts = count_labels_by_relation(examples)
    assert len(examples) == count
    assert sum(abs(counts[name, False] - counts[name, True]) for name in RELATIONS) == count % 2


def test_two_variables_give_only_negatives():
    assert [example.label for example in propter.generate("corr2cause-2", count=5)] == [False] * 5


def test_premise_length_is_a_weak_predictor():
    examples = sorted(propter.generate("corr2cause-5"), key=lambda example: len(example.premise))
    margins = accumulate(1 if example.label else -1 for example in examples)
    best_threshold_accuracy = 0.5 + max(map(abs, margins)) / len(examples)
    assert best_threshold_accuracy < 0.59


def test_minimal_premise_lists_one_smallest_separator_per_pair():
    examples = propter.generate("corr2cause-5", count=200, settings={"minimal_fraction": 1.0})
    assert propter.load("solver").predict(examples) == [example.label for example in examples]
    for premise in {example.premise for example in examples}:
        assert "All the statistical relations" not in premise
        expected_sizes = {}
        for pair, members in equivalence.list_independences(parse_system(GRAMMAR, premise).dags[0]):
            expected_sizes[pair] = min(len(members), expected_sizes.get(pair, len(members)))
        stated = [item for item in GRAMMAR.parse_premise(premise) if item.template is not CORRELATES]
        assert len(stated) == len(expected_sizes)
        assert {frozenset(item.names): len(item.members) for item in stated} == expected_sizes


def test_ask_uses_bundled_model():
    positive = propter.ask("A directly causes C.", premise=COLLIDER)
    negative = propter.ask("C directly affects A.", premise=COLLIDER)
    assert (positive.answer, negative.answer) == (True, False)
    assert negative.p_yes < 0.5 < positive.p_yes
    assert "A → C, B → C" in negative.proof


@pytest.mark.parametrize(
    ("premise", "message"),
    [
        (" ".join(f"A correlates with v{n}." for n in range(8)), "9 variables, and the limit is 8"),
        ("A correlates with B. A correlates with C.", "does not say whether B and C correlate"),
        (COLLIDER + " A correlates with B.", "no DAG can produce"),
        ("Suppose there is a closed system of 4 variables, A, B and C. " + COLLIDER, "declares 4"),
    ],
)
def test_ask_rejects_invalid_premise(premise, message):
    with pytest.raises(InputError, match=message):
        propter.ask("A directly causes B.", premise=premise)


def test_prediction_is_invariant_to_names_order_and_batch():
    model, examples = propter.load("corr2cause"), propter.generate("corr2cause-5", count=20)
    small = Example(COLLIDER, "A directly causes C.")
    renamed = Example(
        "q is independent of p. z correlates with q. p correlates with z.", "p directly causes z."
    )
    assert model.predict([*examples, small])[-1] == pytest.approx(model.predict([renamed])[0], abs=1e-4)


def test_bundled_model_generalizes_to_six_variables():
    [result] = propter.evaluate("corr2cause", propter.generate("corr2cause-6", count=300, seed=99)).results
    assert result.scores.f1 > 0.95


@pytest.mark.parametrize("name", ["corr2cause-4", "corr2cause-paper"])
def test_recipe_reduces_loss(name):
    run = propter.train(name, settings={"epochs": 2, "count": 512, "width": 16, "lr": 0.01}, evaluate=False)
    first, second = (epoch["loss"] for epoch in run.metrics["epochs"])
    assert second < first
