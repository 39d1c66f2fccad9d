import pytest

import propter
from propter import Example, InputError
from propter.tasks.axioms import derivation
from propter.tasks.axioms.axiom import load_axiom, parse_axiom

BLOCKED = parse_axiom('''
rules = """
safe(X, Y) :- link(X, Y), link(_, X), not tainted(Y), not link(Y, _), X != Y.
tainted(X) :- dirty(X).
tainted(Y) :- tainted(X), link(X, Y).
"""
[facts]
link = "{X} feeds {Y}."
dirty = "{X} is dirty."
[question]
safe = "Can {X} safely supply {Y}?"
''')


@pytest.mark.parametrize("axiom", [*map(load_axiom, ["confounding", "deduction", "regulation"]), BLOCKED])
def test_firings_use_only_known_facts_and_give_the_label(axiom, write):
    program = axiom.schema.program
    for example in propter.generate(write("axiom.toml", axiom.source), count=60):
        facts = axiom.parse_facts(example.premise)
        goal = axiom.schema.query_predicate, axiom.grammar.parse_question(example.hypothesis).names
        known, grounding = set(facts), program.ground(facts)
        for firings in derivation.derive_rounds(program, facts, goal):
            for _, (head, body) in firings:
                assert head[:2] in grounding
                assert head[:2] not in known
                assert all(item[:2] in known for item in body if not (item.negated or item.is_comparison))
            known.update(firing.instance.head[:2] for firing in firings)
        assert (goal in known) == example.label
        assert axiom.write_trace(example)[-1].startswith("The known facts include") == example.label


def test_negation_is_used_after_its_predicate_is_complete():
    example = Example("a feeds b. b feeds c. d is dirty. d feeds e.", "Can b safely supply c?")
    assert BLOCKED.write_trace(example)[4:] == [
        "Round 1.",
        "d is dirty. So tainted(d), by rule 2.",
        "Round 2.",
        "tainted(d); d feeds e. So tainted(e), by rule 3.",
        "Round 3.",
        "b feeds c; a feeds b; not (tainted(c)); not (c feeds _); b != c. So safe(b, c), by rule 1.",
        "No rule gives a new fact.",
        "The known facts include safe(b, c).",
    ]


def test_trace_omits_facts_that_the_question_cannot_use():
    example = Example("a promotes b. b inhibits c. d promotes a.", "Can a raise c?")
    firings = [step for step in load_axiom("regulation").write_trace(example) if " So " in step]
    assert firings == [
        "a promotes b. So raises(a, b), by rule 1.",
        "raises(a, b); b inhibits c. So lowers(a, c), by rule 5.",
    ]


def test_certificate_has_expected_fields():
    example = Example("a promotes b. b inhibits c. d promotes a. e promotes c.", "Can a raise c?")
    certificate = load_axiom("regulation").build_certificate(example)
    assert certificate.verify("e; b; d; b")
    assert not certificate.verify("e; b, c; d; b")


def test_too_many_firings_raise_input_error(monkeypatch):
    monkeypatch.setattr(derivation, "MAX_FIRINGS", 3)
    with pytest.raises(InputError, match="too many for a trace"):
        load_axiom("regulation").write_trace(Example("a promotes b. b promotes c.", "Can a raise c?"))
