"""Dependency resolution, the `plan` command and its output formats."""

import json
import shutil
import subprocess
import sys
from itertools import permutations
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

import propter
from propter import InputError, Model
from propter.tasks import plans

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
UNSAFE_STRINGS = [
    'Say "hi" [now] (or {not}) \\N &amp; \\',
    "<script>alert(1)</script> --> <b>x</b> `a` #35;",
    "end",
    "Go.",
]


class LookupModel(Model):
    def __init__(self, p_yes):
        self.p_yes = p_yes

    def predict(self, examples):
        return [self.p_yes.get(plans.parse_question(example.hypothesis)[:2], 0.0) for example in examples]


def create_plan(p_yes, steps="abcd", **options):
    return propter.plan(text=json.dumps(list(steps)), model=LookupModel(p_yes), **options)


DIAMOND = {(0, 1): 0.9, (0, 2): 0.3, (1, 3): 0.8, (2, 3): 0.7, (0, 3): 0.95, (1, 2): 0.01}
STEP_PAIRS = st.sampled_from(list(permutations(range(6), 2)))


def test_doubtful_pair_stays_ordered():
    plan = create_plan(DIAMOND)
    assert plan.edges == [(0, 1, 0.9), (0, 2, 0.3), (1, 3, 0.8), (2, 3, 0.7)]
    assert (plan.doubtful, plan.groups, len(plan.longest_chain)) == ([(0, 2)], [[0], [1, 2], [3]], 3)
    assert (plan.broken_by([0, 2, 1, 3]), plan.broken_by([2, 0, 1, 3])) == ([], [(0, 2, 0.3)])
    assert "needs 1 (0.30, doubtful)" in propter.render(plan)
    assert "without the doubtful ones: [1, 3] → [2] → [4]" in propter.render(plan)


def test_broken_by_reports_likely_edge_implied_by_doubtful_edges():
    assert create_plan({(0, 1): 0.3, (1, 2): 0.3, (0, 2): 0.9}, "abc").broken_by([2, 0, 1])[0] == (0, 2, 0.9)


def test_independent_pair_removes_lowest_probability_edge():
    assert create_plan({(0, 1): 0.9, (1, 2): 0.6, (0, 2): 0.6}, independent=[(2, 0)]).edges == [(0, 1, 0.9)]


@given(
    st.dictionaries(STEP_PAIRS, st.floats(0, 1)),
    st.lists(STEP_PAIRS, max_size=3),
    st.lists(STEP_PAIRS, max_size=3),
)
def test_plan_is_a_reduced_dag_that_satisfies_constraints(p_yes, dependent, independent):
    try:
        plan = create_plan(p_yes, "abcdef", dependent=dependent, independent=independent)
    except InputError:
        reject()
    graph = nx.empty_graph(6, nx.DiGraph)
    graph.add_weighted_edges_from(plan.edges)
    assert set(nx.transitive_reduction(graph).edges) == set(graph.edges)
    ordered = set(nx.transitive_closure_dag(graph).edges)
    assert ordered == set(map(tuple, np.argwhere(plan.dependency_matrix)))
    assert all(plan.dependency_matrix[pair] == 1 for pair in dependent)
    assert not ordered & {*independent, *(pair[::-1] for pair in independent)}
    assert not plan.broken_by([step for group in plan.groups for step in group])


def test_check_reports_violated_dependencies(cli, write, monkeypatch):
    file = write("plan.md", "1. Boil.\n2. Grate.\n3. Drain (after step 1).")
    monkeypatch.chdir(STORED_DIRECTORY)
    command = ["plan", file, "--model", "format-1-spans", "--independent", "1,2", "--independent", "2,3"]
    output = json.loads(cli(*command, "--format", "json").out)
    assert (output["edges"], output["doubtful"], len(output["steps"])) == ([[0, 2, 1]], [], 3)
    assert cli(*command, "--check", "2,1,3").code == 0
    unsafe = cli(*command, "--check", "3,1,2")
    assert (unsafe.code, "step 3 needs step 1 first (certain)" in unsafe.out) == (1, True)
    check = json.loads(cli(*command, "--check", "3,1,2", "--format", "json").out)
    assert (check["safe"], check["broken"]) == (False, [[0, 2, 1]])
    assert "lacks step 3" in cli(*command, "--check", "1,2").err
    assert "both dependent and independent" in cli(*command, "--independent", "1,3").err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("# Title\n\n1. Boil.", "only one step"),
        ("a\0b\nc", "binary"),
        ("Go.\n" * 501, "the limit is 500"),
        ("x" * 5_000_001, "longer than the limit"),
        ('{"steps": [', "not valid JSON"),
        ("1. a (after step 7)\n2. b", "no other step has that number"),
        ("1. a (after step 2)\n2. b (after step 1)", "wait for each other"),
    ],
    ids=range(8),
)
def test_plan_refuses_bad_input_before_loading_the_model(cli, write, content, message):
    result = cli("plan", write("plan.md", content), "--model", "absent")
    assert (result.code, message in result.err, "plan.md" in result.err) == (2, True, True)


@pytest.mark.parametrize(
    ("order", "message"), [("1,2", "lacks step 3"), ("1,1,2,3", "repeats step 1"), ("1,2,4", "no step 4")]
)
def test_check_validates_the_order_before_loading_the_model(cli, write, order, message):
    result = cli("plan", write("plan.md", "1. a\n2. b\n3. c"), "--model", "absent", "--check", order)
    assert (result.code, message in result.err) == (2, True)


def test_plan_uses_the_dependency_column_and_reports_unused_input(write, capsys):
    file = write("plan.csv", "Release\nTask,Owner,Blocks\nBuild,Ann,Ship\nShip after step 1 passes,,")
    with pytest.raises(InputError, match="blocks 'Ship'"):
        propter.plan(file, model="absent")
    file.write_text(file.read_text().replace(",Ship", ",2"))
    assert propter.plan(file, model=LookupModel({})).edges == [(0, 1, 1.0)]
    assert capsys.readouterr().err.splitlines() == [
        "Skipped 1 line: 'Release'",
        "Unused columns or keys: 'Owner'",
        "Not read as a dependency, which is written as (after step N): 'after step 1' in step 2",
    ]


@pytest.mark.parametrize("output_format", ["text", "json", "mermaid", "dot", "html"])
def test_render_outputs_no_control_characters(output_format, capsys):
    controls = "\x1b]0;x\x07\x9b\x7f\u202e\ud800"
    document = {"title": f"T{controls}", "steps": [f"a{controls}", "b\rc"], controls: 1}
    output = propter.render(propter.plan(text=json.dumps(document), model=LookupModel({})), output_format)
    assert (output + capsys.readouterr().err).replace("\n", "").isprintable()


def test_import_does_not_load_heavy_dependencies():
    modules = {"jinja2", "lxml", "markdown_it", "networkx", "numpy", "torch"}
    code = f"import sys, propter.cli; print({modules} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_plan_reads_standard_input():
    command = [sys.executable, "-m", "propter", "plan", "-"]
    process = subprocess.run(command, input="\ufeff1. Boil.".encode(), capture_output=True)
    assert b"standard input: only one step was found, so there is nothing to order: 'Boil.'" in process.stderr


def test_plan_of_200_steps_is_not_truncated(monkeypatch):
    monkeypatch.chdir(STORED_DIRECTORY)
    plan = propter.plan(text="Wash the rice.\n" * 200, model="format-1-spans")
    assert sorted(step for group in plan.groups for step in group) == list(range(200))


def test_mermaid_labels_are_escaped():
    for line in propter.render(create_plan({}, UNSAFE_STRINGS), "mermaid").splitlines()[2:]:
        label = line.partition('["')[2].removesuffix('"]').replace("<br>", " ")
        assert label
        assert not set(label) & set('"<>[](){}`&\\')


@pytest.mark.integration
def test_dot_labels_are_escaped():
    dot = propter.render(create_plan(DIAMOND, UNSAFE_STRINGS), "dot")
    svg = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg"], input=dot.encode()))
    nodes = {node[0].text: node.findall("{*}text") for node in svg.iterfind(".//{*}g[@class='node']")}
    for number, text in enumerate(UNSAFE_STRINGS, start=1):
        assert " ".join(line.text for line in nodes[f"s{number}"]) == f"{number}: {text}"


@pytest.mark.integration
def test_html_selection_highlights_ancestors_and_descendants(write):
    from playwright.sync_api import sync_playwright

    file = write("plan.html", propter.render(create_plan(DIAMOND, UNSAFE_STRINGS), "html"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert page.locator(".step-text").all_text_contents() == UNSAFE_STRINGS
        assert (page.locator("script").count(), requests) == (1, [file.as_uri()])

        def select_and_get_roles(selector):
            page.click(selector)
            return [button.get_attribute("data-role") for button in page.locator("button").all()]

        roles = select_and_get_roles("button[data-step='1']")
        assert roles == ["ancestor", "selected", "unrelated", "descendant"]
        roles = select_and_get_roles("g[data-step='3'] text")
        assert roles == ["ancestor", "ancestor", "ancestor", "selected"]


def test_code_block_cannot_remove_a_predicted_dependency():
    class CodeSensitiveModel(Model):
        def predict(self, examples):
            return [0.0 if "```" in example.premise else 0.8 for example in examples]

    assert propter.plan(text="1. Stop.\n```\nkill\n```\n2. Go.", model=CodeSensitiveModel()).edges == [
        (0, 1, 0.8)
    ]
