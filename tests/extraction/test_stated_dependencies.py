"""A stated dependency is read, reported or refused."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from propter import InputError
from propter.extraction.readers.loader import load_procedure, read_procedure
from propter.extraction.statements import find_stated_dependencies

TEXTS = ["Build", "Lint and test", "Ship"]
JOIN = [(0, 2), (1, 2)]


def read_dependencies(text):
    return find_stated_dependencies(read_procedure(text))[0]


def create_table(header, cells, ids=(1, 2, 3)):
    rows = "".join(f"| {' | '.join(map(str, row))} |\n" for row in zip(ids, TEXTS, cells, strict=True))
    return f"| ID | Task | {header} |\n|-|-|-|\n{rows}"


def create_json(key, values):
    return json.dumps([{"text": text, key: value} for text, value in zip(TEXTS, values, strict=True)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. a\n2. b\n3. Serve as soon as step 2 is done.", [(1, 2)]),
        ("1. a\n2. b\n3. Pour; steps 1 and 2 must be finished first.", [(0, 2), (1, 2)]),
        ("1. a\n2. When step 1 is complete, b\n3. c (prereq: 1)\n4. d (deps: 3)", [(0, 1), (0, 2), (2, 3)]),
        ("1. a\n1. b\n1. c (after step 1)", [(0, 2)]),
        ("1. a\n2. b (only after step 1 is done)", [(0, 1)]),
        ("Boil (before step 2)\n\nDrain.\n\nServe.", [(0, 1)]),
        ("1. a\n2. b \u2014 after step 1\n3. c (after #2)", [(0, 1), (1, 2)]),
        ("0. a\n1. b\n2. After step 1, c", [(1, 2)]),
        ("- a\n- b\n- c\n- d (After steps 1-2 and 3)", [(0, 3), (1, 3), (2, 3)]),
        ("1. a (after step 2)\n2. `b (after step 1)`", [(1, 0)]),
        ("1. a (before step 3)\n2. b (easy after steps like these)\n3. c (after step 2)", JOIN),
        ("1. a [blocks step 3]\n2. b\n3. c (depends on 2)", JOIN),
        ("1. a\n2. b\n3. c\n   **Depends on:** 1, 2\n   Owner: Ann", JOIN),
        ("1. a\n   - Depends on: none\n2. b\n3. Ship. Requires step 1 and step 2.", JOIN),
        ("1. a\n2. b\n3. c\n## Notes\n- Step 3 depends on step 1.\n- Step 2 must come before step 3", JOIN),
        ("## A\n1. a\n2. b\n## B\n1. c\n2. d (after step 1)", [(2, 3)]),
        ("1. a\n2. b (after 1 hour) (needs 1) (depends on the oven)", []),
    ],
)
def test_statement_uses_the_numbers_as_written(text, expected):
    assert read_dependencies(text) == expected


@pytest.mark.parametrize("phrase", ["(after 1)", "[needs build]"])
def test_ambiguous_reference_is_reported(phrase):
    procedure = read_procedure(f"1. Build.\n2. Ship {phrase} (after 1 hour).")
    assert find_stated_dependencies(procedure) == ([], [f"{phrase!r} in step 2"])


def test_applied_statement_is_not_reported_as_skipped(capsys):
    notes = "- Step 3 depends on step 1.\n- Step 2 must come before step 3. Wear gloves."
    procedure = load_procedure(None, f"1. a\n2. b\n3. c\n## Notes\n{notes}")
    assert find_stated_dependencies(procedure) == (JOIN, [])
    assert capsys.readouterr().err == "Skipped 2 lines: 'Notes', 'Wear gloves'\n"


def test_unparsed_mention_is_reported():
    procedure = read_procedure("1. a\n2. Never do this before step 1.\n## Notes\nRest after step 1.")
    assert find_stated_dependencies(procedure) == ([], ["'before step 1' in step 2", "'Rest after step 1.'"])


@pytest.mark.parametrize(
    "name",
    [
        *(
            "Dependency",
            "depends_on",
            "dependsOn",
            "**Deps**",
            "Blocked by",
            "Predecessor(s)",
            "After",
            "needs",
        ),
        *("Prerequisite steps", "Must start after", "Waits for", "Depends on (step #)", "dependency_ids"),
    ],
)
def test_predecessor_field_is_read(name):
    assert read_dependencies(create_table(name, ["-", "", "1, 2"])) == JOIN
    assert read_dependencies(create_json(name, [None, [], [1, 2]])) == JOIN


@pytest.mark.parametrize(
    "name", ["Blocks", "successors", "Must finish before", "requiredBy", "Prerequisite for"]
)
def test_successor_field_is_read(name):
    assert read_dependencies(create_table(name, [3, 3, "n/a"])) == JOIN
    assert read_dependencies(create_json(name, [3, ["Ship"], None])) == JOIN


@pytest.mark.parametrize(
    "cell",
    ["1 2", "1-2", "Steps 1 & 2", "#1; #2", "1<br>2", "[1, 2]", "1.0, 2FS", "build, Lint and test", "1 to 2"],
)
def test_reference_list_is_split(cell):
    assert read_dependencies(create_table("After", ["none", "\u2014", cell])) == JOIN


@pytest.mark.parametrize(
    "text",
    [
        create_table("After", ["", "", "T7; #T2"], ids=["T7", "T2", "T1"]),
        create_table("After", ["", "", "3, 1"], ids=[3, 1, 2]),
        "| Task | Owner | Needs |\n|-|-|-|\n| Build | Ann |\n| Lint | Bo |\n| Ship | Cy | build and Lint |",
        "Activity,Owner,Predecessors\nA,Ann,\nB,Bo,\nC,Cy,A B",
        "task,after,after\nBuild,,\nLint,,\nShip,Build,Lint",
        '[{"id": 0, "text": "a"}, {"id": 1, "text": "b"}, {"text": "c", "depends_on": [0, {"id": 1}]}]',
        '[{"step": 0, "text": "a"}, {"step": "1", "action": "b"}, {"text": "c", "after": [0, 1]}]',
        '{"steps": {"a": {"text": "A"}, "b": {"text": "B"}, "c": {"text": "C", "needs": ["a", "b"]}}}',
        '{"steps": [{"name": "X", "steps": ["a", "b"]}, {"text": "c", "after": ["a", "b"]}]}',
    ],
)
def test_reference_resolves_by_id_or_text(text):
    assert read_dependencies(text) == JOIN


@given(st.sets(st.sampled_from([(0, 1), (0, 2), (1, 2), (2, 0), (2, 1)])), st.permutations([1, 2, 3]))
def test_both_directions_give_the_same_edges(edges, ids):
    predecessors = [", ".join(str(ids[i]) for i, j in edges if j == row) for row in range(3)]
    successors = [", ".join(str(ids[j]) for i, j in edges if i == row) for row in range(3)]
    assert read_dependencies(create_table("Depends on", predecessors, ids)) == sorted(edges)
    assert read_dependencies(create_table("Blocks", successors, ids)) == sorted(edges)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("People required", [2, "", 1]),
        ("Rank", [2, 3, 1]),
        ("Blocked", ["yes", "no", ""]),
        ("Gate", [1, 2, ""]),
    ],
)
def test_other_column_is_not_a_dependency(header, cells):
    procedure = read_procedure(create_table(header, cells))
    assert (procedure.unused_fields, procedure.declared_dependencies) == ([header], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (create_table("After", ["", "Test", ""]), "step 2 waits for 'Test'"),
        (create_table("After", ["", "", "1 or 2"]), "step 3 waits for '1 or 2'"),
        (create_table("Blocks", [1, "", ""]), "step 1 blocks '1'"),
        (create_table("After", ["", "", 1], ids=[1, 1, 2]), "does not identify"),
        (create_table("Vorgänger", ["keine", 1, "1, 2"]), "'Vorgänger' may state dependencies"),
        (create_table("Related", ["", "", "Build"]), "'Related' may state"),
        (create_table("Steps before", [0, 1, 2]), "'Steps before' may state"),
        (create_table("Depends on stage", ["", "", 7]), "'Depends on stage' may state"),
        (create_table("Notes", ["Slow", "Fast", "Wait until step 1 ends"]), "'Notes' may state"),
        (create_table("When", ["Now", "Now", "after Build"]), "'When' may state"),
        (create_json("meta", [{}, {}, {"after": [1]}]), "'meta/after' may state"),
        (json.dumps({"steps": TEXTS, "edges": [[0, 2]]}), "the key 'edges'"),
        (json.dumps({"steps": TEXTS, "links": [{"from": "Build", "to": "Ship"}]}), "the key 'links'"),
        (json.dumps({"plan": {"steps": TEXTS}, "dependencies": {"3": [1]}}), "the key 'dependencies'"),
        (json.dumps({"steps": ["a", {"after": 1, "steps": TEXTS}]}), "the key 'after' of a section"),
        ('["a", "b", {"text": "c", "after": 1, "after": 2}]', "'after' occurs twice"),
        ("1. a\n2. b (after step 1a)", "Write \\(after step N\\)"),
        ("1. Build\n2. Ship\n   - Depends on: Build", "cannot read 'Depends on: Build'"),
        ("1. a (after step 7)\n2. b", "no other step has that number"),
    ],
    ids=range(19),
)
def test_unreadable_dependency_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_dependencies(text)
