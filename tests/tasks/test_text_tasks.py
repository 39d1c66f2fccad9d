import csv
import json
from collections import Counter
from pathlib import Path

import networkx as nx
import pyarrow
import pyarrow.parquet
import pytest

import propter
from propter import Example, InputError
from propter.auditing.label_check import validate_examples
from propter.data.files import read_examples
from propter.data.splits import load_splits
from propter.tasks import plans, preconditions

STEPS = ["Boil water.", 'Warm the "chef\'s" pot, gently.', "Wait.", "Pour the water in.", "Wait."]
PLAN = plans.format_plan(STEPS)
PAIR = {"steps": STEPS, "destination_text": STEPS[0], "origin_text": STEPS[3], "label": True}
QUESTION = {
    "steps": STEPS,
    "step_pair_idx_asked_about": [0, 3],
    "binary_question": "Must Step 4 happen after Step 1?",
    "label": 1,
}
EVENTS = {
    "sent": "Rain fell , so we called off play",
    "source": {"idx": [1, 2]},
    "target": {"idx": [5, 7]},
    "label": 1,
}


def write_rows(rows, name, format_cell=str):
    path = Path(name)
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            cells = [
                [value if isinstance(value, str) else format_cell(value) for value in row.values()]
                for row in rows
            ]
            csv.writer(file).writerows([rows[0], *cells])
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def format_like_numpy(value):
    return "[" + "\n ".join(map(repr, value)) + "]" if isinstance(value, list) else str(value)


@pytest.mark.parametrize(
    ("name", "format_cell"),
    [
        ("a.jsonl", None),
        ("a.parquet", None),
        ("a.csv", str),
        ("a.csv", json.dumps),
        ("a.csv", format_like_numpy),
    ],
)
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            PAIR,
            Example(
                PLAN, "Must step 1 happen before step 4?", True, rewording="Must step 4 happen after step 1?"
            ),
        ),
        (QUESTION, Example(PLAN, "Must Step 4 happen after Step 1?", True)),
        (
            EVENTS,
            Example(EVENTS["sent"], 'Is "fell" (word 2) a precondition of "called off" (words 6-7)?', True),
        ),
    ],
)
def test_published_schemas_parse_in_every_file_format(name, format_cell, row, expected):
    assert read_examples(write_rows([row], name, format_cell)) == [expected]


def test_repeated_step_resolves_by_index_or_nearest_position():
    repeated = PAIR | {"origin_text": "Wait."}
    inferred, indexed = read_examples(write_rows([repeated, repeated | {"later_index": 4}], "a.jsonl"))
    assert [plans.parse_span_pair(example).second.position for example in (inferred, indexed)] == [2, 4]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (PAIR | {"origin_text": "Serve."}, "'Serve.' is not a step of the plan"),
        (PAIR | {"earlier_index": 9}, "the earlier_index is 9"),
        (PAIR | {"steps": "Boil water."}, "'steps' must be a list"),
        ({"steps": STEPS, "origin_text": STEPS[3]}, "the column 'destination_text' is missing"),
        ({"steps": STEPS, "step_pair_idx_asked_about": [0, 5]}, "the steps are 0 to 4"),
        (QUESTION | {"step_pair_idx_asked_about": [1, 3]}, "is not about the steps"),
        (EVENTS | {"target": {"idx": [5, 9]}}, r"the span \[5, 9\) is not within the sentence's 8 words"),
        (EVENTS | {"source": {"idx": [-1, 2]}}, "is not within the sentence"),
        (EVENTS | {"source": {}}, "the column 'source' is missing"),
        (
            {"premise": "1. Boil.\n3. Pour.", "hypothesis": "Must step 1 happen before step 2?"},
            "starts with '2. '",
        ),
        (
            {"premise": "It rained", "hypothesis": 'Is "It" (word 1) a precondition of "snowed" (word 2)?'},
            "has 'rained'",
        ),
    ],
)
def test_invalid_row_error_includes_file_and_line(row, message):
    with pytest.raises(InputError, match=f"a.jsonl, line 2: .*{message}"):
        validate_examples(read_examples(write_rows([PAIR, row], "a.jsonl")))


def test_parse_plan_accepts_alternative_numbering():
    expected = plans.parse_plan("1. Boil water.\n2. Pour.")
    assert plans.parse_plan("Step 1: Boil\n  water.\r\n\r\n2) Pour.") == expected


def test_prompt_marks_correct_occurrence_of_repeated_word():
    example = preconditions.build_example("they ran and ran", (3, 4), (0, 1), None, {})
    assert preconditions.format_prompt(example).startswith("Sentence: *they* ran and *ran*\n")


def test_solver_rejects_plan_question():
    with pytest.raises(InputError, match="a question about plans"):
        propter.predict("solver", write_rows([PAIR], "a.jsonl"))


def test_single_file_splits_80_10_10_by_sentence():
    rows = [EVENTS | {"sent": f"{EVENTS['sent']} on day {number // 2}"} for number in range(200)]
    splits = load_splits(write_rows(rows, "peko_all.jsonl"), validation=True, test=True)
    sentences = {name: {example.premise for example in data.examples} for name, data in splits.items()}
    assert {name: len(data.examples) for name, data in splits.items()} == {
        "train": 160,
        "validation": 20,
        "test": 20,
    }
    assert len(set().union(*sentences.values())) == 100 == sum(map(len, sentences.values()))
    assert load_splits(Path("peko_all.jsonl"), validation=True, test=True) == splits
    assert "test" not in load_splits(write_rows(rows, "my-train.jsonl"), validation=True, test=True)


def test_generated_procedures_have_both_labels_and_are_transitive():
    examples = propter.generate("procedures", count=10 * 28, settings={"steps": 8})
    assert min(Counter(example.label for example in examples).values()) > 60
    for start in range(0, len(examples), 28):
        edges = [
            plans.parse_question(example.hypothesis)[:2]
            for example in examples[start : start + 28]
            if example.label
        ]
        assert set(nx.transitive_closure(nx.DiGraph(edges)).edges) == set(edges)


def test_catbench_parses_identically_without_indices(published):
    path = published.parent / "catbench" / "validation.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    without_indices = read_examples(
        write_rows([{key: row[key] for key in PAIR} for row in rows], "a.parquet")
    )
    assert [example.hypothesis for example in without_indices] == [
        example.hypothesis for example in read_examples(path)
    ]
