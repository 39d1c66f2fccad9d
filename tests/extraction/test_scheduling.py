"""The critical path and schedules, against networkx and brute force."""

import json
import random
from itertools import combinations, pairwise
from pathlib import Path
from statistics import fmean

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import propter
from propter.extraction.scheduling import ActivityNetwork, get_makespan

ASYNCHOW_PATH = Path(__file__).parents[3] / "shared/data/procedures/asynchow-validation.jsonl"


def compute_longest_path(minutes, lags):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(("start", step, duration) for step, duration in enumerate(minutes))
    graph.add_weighted_edges_from((i, j, lag + minutes[j]) for (i, j), lag in lags.items())
    return nx.dag_longest_path_length(graph)


def compute_optimal_makespan(minutes, edges, worker_count):
    """Try every topological order. That of an optimal schedule's start times reproduces its makespan."""

    def search(ends, idle_times, best):
        if len(ends) == len(minutes):
            return max(idle_times)
        for step in set(range(len(minutes))) - set(ends):
            if all(i in ends for i, j in edges if j == step):
                end = max([idle_times[0], *(ends[i] for i, j in edges if j == step)]) + minutes[step]
                if max(end, *idle_times) < best:
                    best = search(ends | {step: end}, sorted([*idle_times[1:], end]), best)
        return best

    return search({}, [0] * worker_count, sum(minutes) + 1)


def check_schedule(schedule, minutes, lags, worker_count):
    assert [item.step for item in schedule] == list(range(len(minutes)))
    assert [item.end - item.start for item in schedule] == pytest.approx(minutes)
    assert all(item.start >= 0 and 0 <= item.worker < worker_count for item in schedule)
    assert all(schedule[j].start >= schedule[i].end + lag for (i, j), lag in lags.items())
    for first, second in combinations(schedule, 2):
        assert first.worker != second.worker or first.end <= second.start or second.end <= first.start


@st.composite
def sample_networks(draw):
    minutes = draw(st.lists(st.integers(0, 50), min_size=2, max_size=9))
    pairs = list(combinations(draw(st.permutations(range(len(minutes)))), 2))
    return minutes, draw(st.dictionaries(st.sampled_from(pairs), st.just(0) | st.integers(-60, 60)))


@given(sample_networks(), st.integers(1, 4))
def test_schedule_respects_edges_lags_and_workers(sample, worker_count):
    network = ActivityNetwork(*sample)
    check_schedule(network.build_schedule(worker_count), *sample, worker_count)
    check_schedule(network.build_schedule(None), *sample, len(sample[0]))
    assert (
        get_makespan(network.build_schedule(None)) == network.total_minutes == compute_longest_path(*sample)
    )


@given(sample_networks())
def test_slack_is_the_longest_delay_that_keeps_the_total(sample):
    minutes, lags = sample
    network = ActivityNetwork(minutes, lags)
    slack, path = network.compute_slack(), network.find_critical_path()
    assert sum(minutes[step] for step in path) + sum(map(lags.get, pairwise(path))) == network.total_minutes
    assert not any(slack[step] for step in path)
    for step, _, start, _ in network.build_schedule(None):
        for excess in (0, 1):  # an additional predecessor delays the step
            delayed = [*minutes, start + slack[step] + excess], lags | {(len(minutes), step): 0}
            assert compute_longest_path(*delayed) == network.total_minutes + excess


def test_schedule_is_within_ten_percent_of_the_optimum_on_average():
    rng, ratios = random.Random(0), []
    for _ in range(150):
        minutes = [rng.randint(1, 60) for _ in range(rng.randint(4, 8))]
        density, worker_count = rng.uniform(0.1, 0.5), rng.randint(2, 3)
        edges = [pair for pair in combinations(range(len(minutes)), 2) if rng.random() < density]
        lags = dict.fromkeys(edges, 0)
        schedule = ActivityNetwork(minutes, lags).build_schedule(worker_count)
        check_schedule(schedule, minutes, lags, worker_count)
        ratios.append(get_makespan(schedule) / compute_optimal_makespan(minutes, edges, worker_count))
    assert min(ratios) >= 1
    assert fmean(ratios) <= 1.1


def test_perturbed_priorities_improve_on_longest_first():
    assert get_makespan(ActivityNetwork([3, 3, 2, 2, 2], {}).build_schedule(2)) == 6


@pytest.mark.skipif(not ASYNCHOW_PATH.exists(), reason="AsyncHow is not on this machine")
def test_total_time_equals_the_longest_path_on_asynchow():
    rows = list(map(json.loads, ASYNCHOW_PATH.read_text().splitlines()))
    assert len(rows) == 202
    for row in rows:
        steps = [
            {"text": text, "minutes": minutes, "depends_on": [i + 1 for i, j in row["edges"] if j == step]}
            for step, (text, minutes) in enumerate(zip(row["steps"], row["minutes"], strict=True))
        ]
        plan = propter.plan(text=json.dumps(steps), stated_only=True, workers=2)
        lags = dict.fromkeys(map(tuple, row["edges"]), 0)
        assert plan.total_minutes == pytest.approx(compute_longest_path(row["minutes"], lags), rel=1e-12)
        check_schedule(plan.schedule, row["minutes"], lags, 2)
