"""The solvers for d-separation, relevance and backdoor sets, against networkx and brute force."""

from itertools import chain, combinations, pairwise

import networkx as nx
import pytest
from graph_oracles import is_active
from hypothesis import given
from hypothesis import strategies as st

import propter
from propter import Example, InputError
from propter.graphs import Graph, separation
from propter.tasks import backdoor

NODES = list("abcdefg")
SOLVER = propter.load("solver")


@st.composite
def problems(draw):
    """A DAG, two of its nodes, and a conditioning set."""
    edges = draw(
        st.lists(st.sampled_from(list(combinations(NODES, 2))), min_size=3, max_size=12, unique=True)
    )
    graph = nx.DiGraph(edges)
    x, y, *rest = draw(st.permutations(list(graph)))
    return graph, x, y, rest[: draw(st.integers(0, 3))]


def solve_question(graph, question, given_set):
    premise = " ".join(f"{parent} causes {child}." for parent, child in graph.edges)
    return SOLVER.predict([Example(premise, question.replace("Z", "{" + ", ".join(given_set) + "}"))]) == [1]


def is_backdoor_set(graph, x, y, given_set):
    trails = [path for path in nx.all_simple_paths(graph.to_undirected(), x, y) if graph.has_edge(path[1], x)]
    blocks = not any(is_active(graph, trail, given_set) for trail in trails)
    return blocks and not nx.descendants(graph, x) & set(given_set)


@given(problems())
def test_dseparation_matches_networkx(problem):
    graph, x, y, given_set = problem
    expected = nx.is_d_separator(graph, x, y, set(given_set))
    assert solve_question(graph, f"Are {x} and {y} d-separated given Z?", given_set) == expected
    if trail := separation.find_active_trail(Graph(graph.edges), x, y, given_set):
        assert (trail[0], trail[-1], len(set(trail))) == (x, y, len(trail))
        assert all(graph.to_undirected().has_edge(*link) for link in pairwise(trail))
        assert is_active(graph, trail, given_set)


@given(problems())
def test_relevance_matches_networkx(problem):
    graph, x, y, given_set = problem
    expected = nx.has_path(graph.subgraph(set(graph) - set(given_set)), x, y)
    assert solve_question(graph, f"Does {x} cause {y} when Z are held fixed?", given_set) == expected


@given(problems())
def test_backdoor_matches_brute_force(problem):
    graph, x, y, given_set = problem
    question = f"Is Z a backdoor set for the effect of {x} on {y}?"
    assert solve_question(graph, question, given_set) == is_backdoor_set(*problem)


@given(problems())
def test_find_minimal_set_succeeds_iff_backdoor_set_exists(problem):
    graph, x, y, latent = problem
    eligible = set(graph) - {x, y, *latent}
    subsets = chain.from_iterable(combinations(eligible, size) for size in range(len(eligible) + 1))
    valid = [set(subset) for subset in subsets if is_backdoor_set(graph, x, y, subset)]
    members, solution = backdoor.find_minimal_set(Graph(graph.edges, latent=latent), x, y)
    assert solution.holds == bool(valid)
    if valid:
        assert set(members) in valid
        assert not any(subset < set(members) for subset in valid)


def test_find_active_trail_scales_to_deep_layered_graph():
    layers = [[f"{depth}{side}" for side in "abc"] for depth in range(3_000)]
    graph = Graph((parent, child) for above, below in pairwise(layers) for parent in above for child in below)
    assert separation.find_active_trail(graph, "0a", "2999a", layers[2_000]) is None


def test_solver_matches_published_dseparation_labels(published):
    results = propter.evaluate(SOLVER, published.with_name("dseparation")).results
    assert [result.scores.accuracy for result in results] == [1] * 13


@pytest.mark.parametrize("task", ["dseparation", "relevance", "backdoor"])
def test_generated_questions_are_balanced_valid_and_correctly_labeled(task):
    examples = [*propter.generate(task, count=200), *propter.generate(f"{task}-40", count=20)]
    [result] = propter.evaluate(SOLVER, examples).results
    assert (result.scores.accuracy, result.audit.faults) == (1, {})
    assert sum(example.label for example in examples) == 110
    assert {example.meta["nodes"] for example in examples} == {3, 4, 5, 6, 40}


PREMISE = (
    'age causes smoking. age causes lung cancer. smoking causes "tar, soot". "tar, soot" causes lung cancer.'
)


@pytest.mark.parametrize(
    ("question", "answer", "proof"),
    [
        ("are smoking and lung cancer D-SEPARATED", False, "smoking → tar, soot → lung cancer"),
        (
            'Are smoking and lung cancer d-separated given { "tar, soot" }?',
            False,
            "smoking ← age → lung cancer",
        ),
        ('Are smoking and lung cancer d-separated given {"tar, soot",age}?', True, "reach nothing"),
        ("Does age cause lung cancer when {smoking} is held fixed?", True, "age → lung cancer"),
        (
            "Is {} a backdoor set for the effect of smoking on lung cancer?",
            False,
            "smoking ← age → lung cancer",
        ),
        ("Is {lung cancer} a backdoor set for the effect of age on smoking?", False, "is an effect of age"),
        ("What is a minimal backdoor set for the effect of smoking on lung cancer?", True, "{age} blocks"),
        ("What is a minimal backdoor set for the effect of smoking on age?", False, "No backdoor set exists"),
    ],
)
def test_ask_returns_proof(question, answer, proof):
    result = propter.ask(question, premise=PREMISE, model="solver")
    assert (result.answer, result.p_yes) == (answer, answer)
    assert proof in result.proof


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("Are age and smoking d-separated given {age}?", "'age' is a query variable"),
        ("Are age and age d-separated?", "names 'age' twice"),
        ("Are age and smoking d-separated given {lung canser}?", "Did you mean 'lung cancer'"),
        ("Are age and smoking d-separated given {tar and soot}?", "'and' would become part"),
        (
            "Is age a backdoor set for the effect of smoking on lung cancer?",
            "expected 'Is {Z, ...} a backdoor",
        ),
    ],
)
def test_invalid_question_raises(question, message):
    with pytest.raises(InputError, match=message):
        propter.ask(question, premise=PREMISE)
