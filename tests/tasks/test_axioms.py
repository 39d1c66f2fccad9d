import json
import re
from itertools import combinations, pairwise, permutations
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import propter
from propter import InputError, recipes
from propter.tasks.axioms import axiom, datalog

ANCESTRY = re.search(
    r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/axioms.md").read_text(), re.DOTALL
)[1]
RULE = "ancestor(X, Y) :- parent(X, Y)."
FAMILY_PREMISE = (
    "Ann is a parent of Bob. Cy is a parent of Di. Bob is a parent of Cy. Ann is a parent of Eve."
)

edge_lists = st.lists(st.sampled_from(list(permutations("abcde", 2))), min_size=1, max_size=8, unique=True)


def derive_tuples(source, facts):
    task = axiom.parse_axiom(source)
    return task.schema.program.derive_tuples(facts, task.name)


@given(edge_lists)
def test_recursive_rules_match_networkx_closure(edges):
    expected = set(nx.transitive_closure(nx.DiGraph(edges)).edges)
    assert derive_tuples(ANCESTRY, [("parent", edge) for edge in edges]) == expected


@given(edge_lists)
def test_negation_and_comparison_match_brute_force(edges):
    rules = 'rules = "ancestor(X, Y) :- parent(P, X), parent(P, Y), X != Y, not parent(Y, _)."\n'
    siblings = {(x, y) for p, x in edges for q, y in edges if p == q and x != y}
    expected = {(x, y) for x, y in siblings if y not in dict(edges)}
    source = rules + ANCESTRY[ANCESTRY.index("[facts]") :]
    assert derive_tuples(source, [("parent", edge) for edge in edges]) == expected


def test_axiom_file_works_in_generate_evaluate_ask_train_and_predict(cli, write):
    write("ancestry.toml", ANCESTRY)
    assert cli("generate", "ancestry.toml", "--count", 40, "-o", "data.jsonl").code == 0
    output = cli("evaluate", "solver", "data.jsonl", "--task", "ancestry.toml", "--json").out
    [result] = json.loads(output)["results"]
    assert (result["rows"], result["accuracy"]) == (40, 1)
    ask_command = ["ask", "Is Ann an ancestor of Cy?", "--premise", FAMILY_PREMISE]
    assert cli(*ask_command, "--task", "ancestry.toml").out.splitlines()[:2] == [
        "Yes",
        "Proof:      The rules derive it from: Ann is a parent of Bob. Bob is a parent of Cy.",
    ]

    training = cli("train", "ancestry.toml", "--data", "data.jsonl", "--set", "epochs=1", "-o", "run")
    assert "ancestry.toml-30" in training.out
    assert Path("run/axiom.toml").read_text() == ANCESTRY
    Path("ancestry.toml").unlink()  # the run has a copy
    assert len(cli("predict", "run", "data.jsonl").rows) == 40
    assert "P(yes)" in cli(*ask_command, "--model", "run").out


@pytest.mark.parametrize("name", recipes.list_axioms())
def test_builtin_axiom_generates_balanced_correct_labels(name):
    examples = [*propter.generate(name, count=100), *propter.generate(f"{name}-30", count=20)]
    assert propter.load("solver").predict(examples) == [example.label for example in examples]
    assert sum(example.label for example in examples) == 60


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (RULE, "ancestor(X, Y) :- parent(X, Z).", "unsafe: Y is in no positive condition"),
        (RULE, "ancestor(X, Y) :- parent(X, X), not parent(X, Y).", "unsafe: Y"),
        (RULE, "ancestor(X, Y) :- parent(X, Y), not ancestor(Y, X).", "its own negation"),
        (RULE, "ancestor(f(X), Y) :- ancestor(X, Y).", "function terms"),
        (RULE, "ancestor(X + 1, Y) :- ancestor(X, Y).", "arithmetic"),
        (RULE, "#include <incmode>.", "directives"),
        (RULE, "#script (python) pass #end.", "directives"),
        (RULE, "{ ancestor(X, Y) } :- parent(X, Y).", "A rule may contain only"),
        (RULE, "ancestor(X, Y) :- parnt(X, Y).", "Did you mean 'parent'"),
        (RULE, "ancestor(X, X) :- parent(X).", "has arity 1 here, but is defined with arity 2"),
        (RULE, "", "every question the same answer"),
        ("{X} is a parent of {Y}.", "{X}'s child is {Y}.", "facts.parent: expected words and slots"),
        ('ancestor = "', 'forebear = "', "no rule derives 'forebear'"),
        ("[question]", 'mother = "{A} is a parent of {B}."\n[question]', "also matches another entry"),
        ("{X} is a parent of {Y}.", "{Y} is a child of {X}.", "in another order"),
        ("ancestor(X, Z) :-", "ancester(X, Z) :-", "nothing uses. Did you mean 'ancestor'"),
        (RULE, RULE[:-1], "End each with a period"),
        ("[facts]", "[fact]", "Did you mean 'facts'"),
    ],
)
def test_invalid_axiom_raises(write, old, new, message):
    assert old in ANCESTRY
    with pytest.raises(InputError, match=message):
        propter.generate(write("bad.toml", ANCESTRY.replace(old, new)), count=2)


def test_suite_above_name_limit_raises():
    with pytest.raises(InputError, match="at most 1,000 names, not 2,000"):
        propter.generate("confounding-2000")


def test_rules_with_long_common_prefix_are_all_kept():
    prefix = "ancestor(X, Y) :- " + "parent(X, _), " * 10
    program = datalog.Program(f"{prefix}parent(X, Y). {prefix}parent(Y, X).", {"parent": 2})
    assert len(program.rules) == 2


NONLINEAR_RULES = {
    "recursive": "ancestor(X, Z) :- ancestor(X, Y), ancestor(Y, Z).",
    "not recursive": "up(X, Y) :- parent(X, Y). up(X, Z) :- up(X, Y), parent(Y, Z). "
    "ancestor(X, Z) :- up(X, Y), up(Y, Z), X != Z, not parent(Z, X).",
}


def build_program(rule):
    return datalog.Program(f"{RULE} {rule}", {"parent": 2})


def build_chain(name_count):
    return [("parent", edge) for edge in pairwise(map(str, range(name_count)))]


@pytest.mark.parametrize("rule", NONLINEAR_RULES.values(), ids=NONLINEAR_RULES)
def test_metered_grounding_is_exact_below_match_limit_and_raises_above(monkeypatch, rule):
    program, facts = build_program(rule), build_chain(120)  # 280,840 matches of the last rule
    monkeypatch.setattr(datalog, "MAX_MATCHES", 350_000)
    assert program.derive_tuples(facts, "ancestor") == set(combinations(map(str, range(120)), 2))
    monkeypatch.setattr(datalog, "MAX_MATCHES", 230_000)
    with pytest.raises(InputError, match="more than 230,000 matches on this premise of 120 names"):
        program.ground(facts)


def test_minimal_support_returns_valid_subset_when_budget_is_exhausted(monkeypatch):
    program, facts = build_program(NONLINEAR_RULES["recursive"]), build_chain(40)
    goal = ("ancestor", ("3", "5"))
    assert program.find_minimal_support(facts, goal) == facts[3:5]
    monkeypatch.setattr(datalog, "MAX_MATCHES", 1)
    assert program.find_minimal_support(facts, goal) == facts[:20]
