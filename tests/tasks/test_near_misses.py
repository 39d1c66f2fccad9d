"""An axiom's negatives fail one condition each, so a solver that ignores a condition scores poorly."""

import hashlib
from collections import Counter
from statistics import mean

import networkx as nx
import pytest

import propter
from propter.tasks.axioms.axiom import load_axiom
from propter.tasks.axioms.datalog import Literal, Program, Rule

MEDIATION = """rules = '''
above(A, B) :- edge(A, B).
above(A, C) :- above(A, B), edge(B, C).
mediates(M, X, Y) :- above(X, M), above(M, Y), not edge(X, Y).
'''
facts.edge = "{A} causes {B}."
question.mediates = "Is {M} on a detour from {X} to {Y}?"
"""
MENTORING = """rules = "mentors(X, Y) :- manages(X, Y), senior(X), not senior(Y)."
facts = { manages = "{X} manages {Y}.", senior = "{X} is senior." }
question.mentors = "Does {X} mentor {Y}?"
"""
# Z is an instrument if it affects X, X affects Y, and no trek from Z to Y avoids X.
INSTRUMENT = """rules = '''
variable(V) :- edge(V, _).
variable(V) :- edge(_, V).
affects(A, B) :- edge(A, B).
affects(A, C) :- affects(A, B), edge(B, C).
avoids(X, A, A) :- variable(X), variable(A), A != X.
avoids(X, A, C) :- avoids(X, A, B), edge(B, C), C != X.
trek(X, Z, Y) :- avoids(X, T, Z), avoids(X, T, Y).
valid(Z, X, Y) :- affects(Z, X), affects(X, Y), not trek(X, Z, Y).
'''
facts.edge = "{A} causes {B}."
question.valid = "Is {Z} valid for the effect of {X} on {Y}?"
"""


def score_without_literal(task, examples, rule_index, literal_index):
    """Return the accuracy of the rules without one literal. Its variables range over all names."""
    rules = list(task.schema.program.rules)
    head, body = rules[rule_index]
    domain = [Literal("anyName", (variable,)) for variable in rules[rule_index].variables]
    rules[rule_index] = Rule(head, body[:literal_index] + body[literal_index + 1 :] + domain)
    program = Program(" ".join(map(str, rules)), {**task.schema.program.arities, "anyName": 1})

    def predict(example):
        facts = task.parse_facts(example.premise)
        facts += [("anyName", (name,)) for _, names in facts for name in names]
        return (task.name, task.grammar.parse_question(example.hypothesis).names) in program.ground(facts)

    return mean(predict(example) == example.label for example in examples)


@pytest.mark.parametrize(
    "source", [INSTRUMENT, MEDIATION, MENTORING], ids=["instrument", "mediation", "mentoring"]
)
def test_ignoring_any_condition_scores_poorly(write, source):
    task = load_axiom(path := write("axiom.toml", source))
    examples = propter.generate(path, count=120)
    assert [task.compute_label(example) for example in examples] == [example.label for example in examples]
    rules = task.schema.program.rules
    failures = Counter(example.meta["failure"].split(" > ")[0] for example in examples)
    assert failures == {"none": 60, **{f"rule {len(rules)}: {literal}": 20 for literal in rules[-1].body}}
    for index in range(3):
        assert score_without_literal(task, examples, -1, index) < 0.85


def test_negative_fails_only_its_recorded_condition(write):
    task = load_axiom(path := write("axiom.toml", MEDIATION))
    examples = propter.generate(path, count=240)
    for example in examples:
        dag = nx.DiGraph([names for _, names in task.parse_facts(example.premise)])
        m, x, y = task.grammar.parse_question(example.hypothesis).names
        conditions = {
            "rule 3: above(X,M)": m in nx.descendants(dag, x),
            "rule 3: above(M,Y)": y in nx.descendants(dag, m),
            "rule 3: not edge(X,Y)": not dag.has_edge(x, y),
        }
        failed = [name for name, holds in conditions.items() if not holds] or ["none"]
        assert failed == example.meta["failure"].split(" > ")[:1]
    nested = {failure for example in examples for failure in example.meta["failure"].split(" > ")[1:]}
    assert nested == {"rule 1: edge(A,B)", "rule 2: above(A,B)", "rule 2: edge(B,C)"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [("manages(X, Y), X != Y", "rule 1: manages(X,Y)"), ("manages(X, Y), manages(X, Y)", "other")],
)
def test_condition_without_near_miss_is_dropped(write, body, expected):
    source = MENTORING.replace("manages(X, Y), senior(X), not senior(Y)", body)
    examples = propter.generate(write("axiom.toml", source), count=10, settings={"nodes": 20})
    assert Counter(example.meta["failure"] for example in examples) == {"none": 5, expected: 5}


@pytest.mark.parametrize(
    ("name", "expected"), [("regulation", "6e95614f6a14"), ("deduction", "bab7167ea1e5")]
)
def test_perturbed_negatives_are_those_of_version_0_1_0(name, expected):
    examples = propter.generate(name, count=200, settings={"negatives": "perturbed"})
    rows = [(example.premise, example.hypothesis, example.label, example.meta) for example in examples]
    assert hashlib.sha256(repr(rows).encode()).hexdigest().startswith(expected)
