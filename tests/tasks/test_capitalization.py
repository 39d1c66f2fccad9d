from pathlib import Path

import pytest

import propter
from propter import Example, Model
from propter.auditing.label_check import validate_examples
from propter.tasks import normalize_names

CHAIN = "Rain causes mud. Mud causes delay."
CORRELATIONS = (
    "Suppose there is a closed system of 3 variables, rain, mud and hoses. "
    "Rain correlates with mud. Hoses correlates with mud. However, rain is independent of hoses."
)
# (premise, question, task), all answered Yes.
PROSE_CASES = [
    (CHAIN, "Does rain cause delay?", None),
    (CHAIN, "Does Rain cause delay?", None),
    ("rain causes mud\nMud causes delay", "Does rain cause delay?", None),
    ("X causes mud. Mud causes y1. y1 causes y2. y2 causes y3. y3 causes z.", "Does X cause z?", None),
    ("Heavy rain causes wet  soil. Wet soil causes delay.", "Does heavy rain cause delay?", None),
    ("Öl causes ärger. Ärger causes COPD.", "Does öl cause COPD?", None),
    ('Rain causes "mud, deep". "Mud, deep" causes delay.', "Does rain cause delay?", None),
    (CHAIN, "Are rain and delay d-separated given {mud}?", None),
    (CHAIN, "Does rain cause delay when {} are held fixed?", None),
    ("Rain causes mud. Rain causes delay.", "Is {rain} a backdoor set for the effect of mud on delay?", None),
    ("Mud is caused by rain. Delay results from mud.", "Does rain lead to delay?", None),
    (CORRELATIONS, "Hoses directly causes mud.", None),
    ("Heat promotes growth. Growth promotes yield.", "Can heat raise yield?", "regulation"),
]


@pytest.mark.parametrize(("premise", "question", "task"), PROSE_CASES)
def test_sentence_initial_capital_does_not_create_variable(premise, question, task):
    assert propter.ask(question, premise=premise, task=task, model="solver").answer
    examples = [Example(premise, question, True)]
    [result] = propter.evaluate("solver", examples, task=task).results
    assert (result.scores.accuracy, result.audit.wrong_labels) == (1, [])
    assert list(result.audit.faults) == ["ambiguous name"]


@pytest.mark.parametrize(
    ("model", "premise", "question"),
    [("causal", CHAIN, "Does rain cause delay?"), ("corr2cause", CORRELATIONS, "Hoses directly causes mud.")],
)
def test_template_models_normalize_sentence_initial_capital(model, premise, question):
    assert propter.ask(question, premise=premise).p_yes > 0.9
    [row] = propter.predict(model, [Example(premise, question)])
    assert (row["prediction"], row["premise"]) == ("Yes", premise)


def test_minimal_backdoor_set_reads_sentence_initial_capital():
    question = "What is a minimal backdoor set for the effect of mud on delay?"
    assert propter.ask(question, premise=f"{CHAIN} Rain causes delay.", model="solver").backdoor_set == [
        "Rain"
    ]


def test_text_model_gets_premise_verbatim():
    class PremiseMatcher(Model):
        def predict(self, examples):
            return [float(example.premise == CHAIN) for example in examples]

    assert propter.predict(PremiseMatcher(), [Example(CHAIN, "Does rain cause delay?")])[0]["p_yes"] == 1


@pytest.mark.parametrize(
    "premise",
    [
        "X causes a. A causes Y.",
        "X causes xY. XY causes Y.",
        "X causes δ. Δ causes Y. Rain causes mud.",
        "X causes mud. Mud causes Y. qZ causes 3Hs. 3Hs causes tX.",
        "X causes mud. Mud causes Y. Mud causes mud.",
    ],
)
def test_identifiers_stay_case_sensitive(premise):
    assert not propter.ask("Does X cause Y?", premise=premise, model="solver").answer


@pytest.mark.parametrize("name", ["chain-1000", "dag-1000", "dseparation-300", "corr2cause-5"])
def test_generated_names_are_never_respelled(name):
    examples = propter.generate(name, count=40)
    assert list(map(normalize_names, examples)) == examples
    assert not validate_examples(examples).faults


@pytest.mark.parametrize(
    ("premise", "label", "message"),
    [
        (CHAIN, "Yes", "'mud' and 'Mud' are read as one variable"),
        (CHAIN, "No", "'mud' and 'Mud' are read as one variable"),
        ("Rain causes Wet Soil. Wet soil causes delay.", "Yes", "'Wet Soil' and 'Wet soil' are read as two"),
        (f"{CHAIN} xY causes 3Hs. q7z causes tX. tX causes aB.", "Yes", "'mud' and 'Mud' are read as two"),
        ("Rain causes y. Y causes delay.", "Yes", "'y' and 'Y' are read as two variables"),
    ],
)
def test_fix_keeps_label_that_depends_on_letter_case(cli, write, premise, label, message):
    path = write("a.jsonl", [(premise, "Does Rain cause delay?", label)])
    assert message in cli("audit", path, "--fix", "fixed").out
    assert Path("fixed/a.jsonl").read_text() == path.read_text()


@pytest.mark.parametrize("premise", [CHAIN, "delay causes y. y causes x. Y causes Rain."])
def test_fix_corrects_label_that_is_wrong_in_every_plausible_reading(write, premise):
    propter.audit(write("a.jsonl", [(premise, "Does delay cause Rain?", "Yes")]), fix="fixed")
    assert '"label": "No"' in Path("fixed/a.jsonl").read_text()
