from collections import Counter
from itertools import pairwise

import pytest

import propter
from propter import InputError
from propter.tasks import get_formal_task
from propter.tasks.graph_task import order_cause_first

SPLITS = ["train", "validation", "test"]
TASKS = ["transitivity", "everyday", "dseparation", "relevance", "backdoor"]
GRAPHS = {
    "small": list(pairwise(["a", "b", "lung cancer", "d"])),
    "large": [(f"n{index // 2}", f"n{index}") for index in range(1, 80)] + [("n2", "n7")],
}


def parse_question(example):
    """The same for every wording of one question, and for both orders of a symmetric one."""
    task = get_formal_task(example)
    question = task.grammar.parse_question(example.hypothesis)
    pair = order_cause_first(question.template, question.names)
    return frozenset(pair) if task.name == "dseparation" else pair, frozenset(question.members)


def write_edges(write, edges):
    return str(write("a.csv", "from,to\n" + "".join(f"{parent},{child}\n" for parent, child in edges)))


@pytest.mark.parametrize("size", GRAPHS)
@pytest.mark.parametrize(
    ("task", "settings"),
    [
        *((task, {}) for task in TASKS),
        ("transitivity", {"hard": 1, "gaps": 1, "reversed": True, "shuffled": True, "degenerate": 0.5}),
        ("transitivity", {"hard": 0, "pairs": 3}),
        ("ts2", {}),
    ],
    ids=str,
)
def test_generate_keeps_graph_and_separates_splits(write, size, task, settings):
    settings = settings | {"graph": write_edges(write, GRAPHS[size])}
    split_counts = Counter()
    for seed, split in enumerate(SPLITS):
        examples = propter.generate(task, count=60, seed=seed, split=split, settings=settings)
        assert len(examples) == 60
        assert task == "ts2" or sum(example.label for example in examples) == 30
        for example in examples:
            solver = get_formal_task(example)
            assert sorted(solver.read_graph(example.premise).edges) == sorted(GRAPHS[size])
            assert solver.compute_label(example) == example.label
        split_counts.update(set(map(parse_question, examples)))
    assert set(split_counts.values()) == {1}


@pytest.mark.parametrize("task", [*TASKS, "ts2"])
def test_generate_rejects_split_without_questions(write, task):
    with pytest.raises(InputError, match="the test split has no Yes question or no No question"):
        propter.generate(task, count=2, split="test", settings={"graph": write_edges(write, [("a", "b")])})


def test_generate_rejects_names_that_premise_would_merge(write):
    path = write("a.dot", r"""digraph { "5\"" -> x; "5'" -> y }""")
    with pytest.raises(InputError, match="differ only in their quotes"):
        propter.generate("transitivity", count=2, settings={"graph": str(path)})
