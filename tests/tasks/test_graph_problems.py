"""The curriculum's samplers for graph tasks."""

from collections import Counter
from functools import cache
from itertools import islice
from statistics import mean

import pytest

from propter.example import Example
from propter.tasks import get_formal_task
from propter.tasks.contrast_pairs import NO_FAILURE, MotifGenerator
from propter.tasks.curriculum.graph_problems import GENERATORS, SAMPLERS
from propter.tasks.curriculum.problem import Level
from propter.tasks.graph_task import write_statements
from propter.utils.rng import SeededRandom

LEVELS = (1, 2, 4, 7, 10)


@cache
def sample_pairs(task_name, difficulty):
    return list(islice(SAMPLERS[task_name](Level(difficulty), SeededRandom(task_name, difficulty)), 120))


def write_example(problem):
    template, names, members = problem.question
    return Example(" ".join(write_statements(problem.graph)), template.write(*names, members=members))


@pytest.mark.parametrize("task_name", SAMPLERS)
def test_labels_match_solver(task_name):
    for difficulty in LEVELS:
        for pair in sample_pairs(task_name, difficulty):
            for problem in pair:
                task = get_formal_task(example := write_example(problem))
                assert task.name == task_name
                assert not task.validate_example(example), example
                assert task.solve(example).holds == problem.label == (problem.failure == NO_FAILURE), example


@pytest.mark.parametrize("task_name", SAMPLERS)
def test_pair_differs_only_by_small_edit(task_name):
    for difficulty in LEVELS:
        pairs = sample_pairs(task_name, difficulty)
        assert 0.3 < mean(first.label for first, _ in pairs) < 0.7
        for first, second in pairs:
            assert first.label != second.label
            assert (first.question, first.depth) == (second.question, second.depth)
            assert list(map(len, first.graph)) == list(map(len, second.graph))
            assert set(first.graph.list_nodes()) == set(second.graph.list_nodes())
            assert 1 <= len(set(write_statements(first.graph)) - set(write_statements(second.graph))) <= 2
            for links in (*first.graph[:2], *second.graph[:2]):
                assert len(set(map(frozenset, links))) == len(links)


@pytest.mark.parametrize("task_name", SAMPLERS)
def test_failures_are_equally_frequent(task_name):
    failures = GENERATORS[task_name][0].failures
    for difficulty in LEVELS:
        counts = Counter(problem.failure for pair in sample_pairs(task_name, difficulty) for problem in pair)
        assert counts == {NO_FAILURE: 120, **dict.fromkeys(failures, 120 // len(failures))}


@pytest.mark.parametrize("task_name", SAMPLERS)
def test_size_depth_and_distractors_rise_with_difficulty(task_name):
    levels = [[first for first, _ in sample_pairs(task_name, difficulty)] for difficulty in (1, 4, 7, 10)]
    sizes = [[len(problem.graph.list_nodes()) for problem in level] for level in levels]
    min_nodes = GENERATORS[task_name][1]
    assert set(sizes[0]) == {min_nodes, min_nodes + 1}
    assert max(sizes[-1]) == 14
    for values in (
        sizes,
        [[problem.depth for problem in level] for level in levels],
        [[problem.distractor_count for problem in level] for level in levels],
    ):
        means = list(map(mean, values))
        assert means == sorted(set(means))


def test_transitivity_depth_is_length_of_shortest_path():
    for pair in sample_pairs("transitivity", 7):
        [positive] = [problem for problem in pair if problem.label]
        dag = positive.graph.to_dag()
        path = dag.find_directed_path(*positive.question.names)
        assert positive.depth == len(path) - 1
        assert positive.distractor_count == len(positive.graph.list_nodes()) - len(path)


@pytest.mark.parametrize("task_name", ["relevance", "dseparation", "backdoor", "blocking", "instrument"])
def test_sets_have_varied_sizes(task_name):
    assert {len(first.question.members) for first, _ in sample_pairs(task_name, 4)} >= {0, 1, 2}


@pytest.mark.parametrize(
    "generator", [item for item, _ in GENERATORS.values() if issubclass(item, MotifGenerator)]
)
def test_each_motif_has_its_failure(generator):
    """The solver rejects a wrong motif, which would then never occur."""
    rng = SeededRandom("motifs")
    for failure, motifs in generator.failures.items():
        for motif in motifs:
            subclass = type("SingleMotifGenerator", (generator,), {"failures": {failure: [motif]}})
            names = list("ABCDEFGHIJKL"[: len(motif.roles) + (4 if motif.growing else 0)])
            pairs = [subclass(extra_links=(0, 0)).sample_pair(names, failure, rng) for _ in range(20)]
            assert sum(map(bool, pairs)) >= 10, motif.text
