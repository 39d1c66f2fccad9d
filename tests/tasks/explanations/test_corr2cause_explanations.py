import re

import pytest

import propter
from propter import Example, InputError
from propter.tasks.corr2cause import GRAMMAR, TASK
from propter.tasks.correlations import parse_system

CHAIN = "A correlates with B. B correlates with C. A correlates with C. A and C are independent given B."


def test_trace_orients_the_common_edges_and_gives_the_label():
    settings = {"nodes": [3, 5], "noes": 4, "minimal_fraction": 0.5}
    texts = []
    for example in propter.generate("corr2cause", count=1200, settings=settings):
        steps = TASK.write_trace(example)
        [forced] = [step for step in steps if step.startswith("The forced edges")]
        common = set.intersection(*(set(dag.edges) for dag in parse_system(GRAMMAR, example.premise).dags))
        assert set(re.findall(r'(\w+)"? → "?(\w+)', forced)) == common
        assert steps[-1].startswith("Every DAG") == example.label
        assert (
            bool(re.search(r"share \{|which includes", steps[-2 - steps[-2].startswith("That")]))
            == example.label
        )
        texts.append(" ".join(steps))
    for phrase in ("new v-structure with", "a cycle with", "a cycle, or", "Case {", "Try {", "only DAG"):
        assert any(phrase in text for text in texts), phrase


def test_certificate_accepts_exactly_the_counterexamples():
    certificate = TASK.build_certificate(Example(CHAIN, "B directly causes C."))
    assert certificate.verify("none; C -> B -> A")
    for text in ("none; A -> B -> C", "none; A -> B <- C", "none; C -> B", "B -> A; C -> B -> A"):
        assert not certificate.verify(text)
    certificate = TASK.build_certificate(Example(CHAIN, "A directly causes C."))
    assert all(certificate.verify(f"{{}}; {dag}") for dag in ("A -> B -> C", "A <- B -> C", "b -> a, c -> b"))


def test_invalid_hypothesis_has_no_trace():
    with pytest.raises(InputError, match="no variable 'D'"):
        TASK.write_trace(Example(CHAIN, "A directly causes D."))
