import json
from itertools import combinations
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import propter
from propter import InputError
from propter.data.benchmarks import workflows
from propter.data.files import copy_with_flipped_labels, read_examples, write_rows
from propter.example import group_by_premise
from propter.tasks import plans
from propter.tasks.plan_graph import PlanGraph
from propter.training import recipe_loader
from propter.training.sources import load_sources

ROW = {
    "title": "Tea",
    "steps": ["Boil.", "Find a cup.", "Pour.", "Drink."],
    "edges": [[0, 2], [1, 2], [2, 3]],
}
LABELS = [False, True, True, True, True, True]

pytestmark = pytest.mark.usefixtures("temp_cache")


def write_graphs(*rows, name="graphs.jsonl"):
    write_rows(rows, Path(name))
    return Path(name)


def get_labels_by_steps(examples):
    """Map each pair of step texts, earlier first, to its label."""
    steps = [line.partition(" ")[2] for line in examples[0].premise.splitlines()]
    pairs = (plans.parse_question(example.hypothesis)[:2] for example in examples)
    return {(steps[i], steps[j]): example.label for (i, j), example in zip(pairs, examples, strict=True)}


def build_recipe(**source):
    Path("recipe.toml").write_text(
        '[model]\nkind = "positions"\n[[stages]]\n[sources.graphs]\n'
        + "".join(f"{key} = {json.dumps(value)}\n" for key, value in source.items())
    )
    return recipe_loader.read_recipe(Path("recipe.toml"))


@st.composite
def generate_dags(draw):
    order = draw(st.permutations(range(draw(st.integers(2, 7)))))
    edges = draw(st.lists(st.sampled_from(list(combinations(order, 2)))))
    return PlanGraph([f"S{index}" for index in range(len(order))], edges)


@given(generate_dags())
def test_labels_match_networkx_with_backward_edges(graph):
    reference = nx.DiGraph([(f"S{source}", f"S{target}") for source, target in graph.edges])
    labels = get_labels_by_steps(list(graph.iter_examples({})))
    assert len(labels) == len(graph.steps) * (len(graph.steps) - 1) // 2
    assert {pair for pair, label in labels.items() if label} == set(nx.transitive_closure(reference).edges)


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "parquet"])
def test_graph_row_expands_to_pairs(suffix):
    examples = read_examples(write_graphs(ROW | {"minutes": [3, 1, 0.5, 0]}, name=f"graphs.{suffix}"))
    assert [example.label for example in examples] == LABELS
    assert examples[0].premise == "1. Boil.\n2. Find a cup.\n3. Pour.\n4. Drink."
    assert examples[0].meta == {"title": "Tea", "minutes": [3, 1, 0.5, 0]}


def test_backward_edge_sorts_steps_and_minutes():
    [example] = read_examples(write_graphs({"steps": ["B.", "A."], "edges": [[1, 0]], "minutes": [2, 1]}))
    assert (example.premise, example.label, example.meta) == ("1. A.\n2. B.", True, {"minutes": [1, 2]})


def test_graph_without_edges_has_only_negatives():
    assert [example.label for example in read_examples(write_graphs(ROW | {"edges": []}))] == [False] * 6


def test_catbench_row_with_edges_column_stays_one_pair():
    row = ROW | {"destination_text": "Boil.", "origin_text": "Pour.", "label": True}
    assert len(read_examples(write_graphs(row))) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": [[0, 1], [1, 0]]}, "cycle: 0 -> 1 -> 0"),
        ({"edges": [[2, 2]]}, "cycle: 2 -> 2"),
        ({"edges": [[0, 4]]}, "[0, 4], but the steps are 0 to 3"),
        ({"edges": [[-1, 2]]}, "[-1, 2], but the steps are 0 to 3"),
        ({"edges": [[0, 1, 2]]}, "two 0-based step indices"),
        ({"edges": [[False, True]]}, "two 0-based step indices"),
        ({"edges": "0->1"}, "'edges' must be a list"),
        ({"edges": None}, "'edges' is missing"),
        ({"steps": ["A."], "edges": []}, "2 to 500 steps, not 1"),
        ({"steps": ["A.", " ", "C.", "D."]}, "empty string at index 1"),
        ({"minutes": [1, 2]}, "4 non-negative numbers"),
        ({"minutes": [1, 2, 3, -4]}, "4 non-negative numbers"),
    ],
)
def test_invalid_graph_reports_line_and_cause(cli, change, message):
    result = cli("audit", write_graphs(ROW, ROW | change))
    assert result.code == 2
    assert "graphs.jsonl, line 2: " in result.err
    assert message in result.err


def test_commands_read_graphs(cli):
    path = write_graphs(ROW)
    run = propter.train("plans-positions", data=path, output="run", settings={"epochs": 1})
    assert propter.evaluate(run, path).results[0].rows == 12  # "before" and "after"
    assert [row["label"] == "Yes" for row in cli("predict", "run", path).rows] == LABELS


def test_flipped_label_index_counts_pairs_of_graphs():
    row = {"premise": "a causes b.", "hypothesis": "Does a cause b?", "label": "No"}
    copy_with_flipped_labels(write_graphs(ROW, row), Path("fixed.jsonl"), [6])
    assert [example.label for example in read_examples(Path("fixed.jsonl"))] == [*LABELS, True]


def test_workflows_match_documented_statistics():
    train, validation = (list(workflows.iter_rows(split)) for split in ("train", "validation"))
    assert (len(train), len(validation)) == (279, 49)
    assert len({row["title"] for row in train + validation}) == 328
    assert all(7 <= len(set(row["steps"])) == len(row["steps"]) <= 14 for row in train + validation)
    assert {row["domain"] for row in train} == {row["domain"] for row in validation}
    for path in propter.fetch("workflows").iterdir():
        labels = [example.label for example in read_examples(path)]
        assert 0.3 < labels.count(False) / len(labels) < 0.55


@pytest.mark.parametrize("text", ["1. A.\n3. B.", "1. A. <- 1", "1. A.\n2. B. <- 0", "1. A.\n2. B. <-1"])
def test_workflow_parser_rejects_malformed_line(text):
    with pytest.raises(ValueError, match="expected step"):
        workflows.parse_procedure(text)


def test_augmentation_preserves_dependencies_and_validation():
    graphs = [
        {"steps": [f"{name}{index}." for index in range(5)], "edges": [[0, 2], [1, 2], [2, 4]]}
        for name in "ABC"
    ]
    source = {
        "data": str(write_graphs(*graphs)),
        "validation": str(write_graphs(ROW, name="validation.jsonl")),
    }
    original = load_sources(build_recipe(**source))["graphs"]
    recipe = build_recipe(**source, reorderings=4, interleavings=2)
    augmented = load_sources(recipe)["graphs"]
    assert augmented.validation == original.validation
    assert augmented.training[: len(original.training)] == original.training
    assert augmented.training == load_sources(recipe)["graphs"].training

    def get_positives(examples):
        return {pair for pair, label in get_labels_by_steps(examples).items() if label}

    positives = set().union(*map(get_positives, group_by_premise(original.training)))
    step_counts = []
    for group in group_by_premise(augmented.training):
        steps = set(PlanGraph.from_examples(group).steps)
        assert len(group) == len(steps) * (len(steps) - 1)  # no duplicate plan
        assert get_positives(group) == {pair for pair in positives if steps.issuperset(pair)}
        step_counts.append(len(steps))
    assert step_counts.count(6) == 6
    assert 3 < step_counts.count(5) <= 15


def test_pairs_per_graph_limits_training_only():
    data = load_sources(build_recipe(data="workflows", pairs_per_graph=3))["graphs"]
    assert [len(group) for group in group_by_premise(data.training)] == [6] * 279
    assert min(map(len, group_by_premise(data.validation))) >= 42


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            {"steps": ROW["steps"], "step_pair_idx_asked_about": [0, 1], "label": 0},
            "line 1: .* steps 1 and 3",
        ),
        (ROW, "at least 2 training plans"),
    ],
)
def test_augmentation_rejects_unsuitable_data(row, message):
    with pytest.raises(InputError, match=f"sources.graphs: .*{message}"):
        load_sources(build_recipe(data=str(write_graphs(row)), interleavings=1))
