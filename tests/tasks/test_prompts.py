import pytest
from sklearn import metrics

import propter
from propter import Example, InputError
from propter.data.few_shot import FewShotConfig
from propter.evaluation.metrics import compute_scores
from propter.tasks import paraphrased_transitivity
from propter.tasks.prompts import format_question

EXAMPLE = Example("a causes b.", "Does a cause b?")


def test_unanswered_row_counts_as_wrong_but_not_as_negative():
    labels = [True, True, True, False, False, False, False]
    answers = [True, None, False, None, None, False, True]
    scores = compute_scores(labels, answers, range(7))
    y_true = [int(label) for label in labels]
    y_pred = [2 if answer is None else int(answer) for answer in answers]
    assert scores.accuracy == pytest.approx(2 / 7)
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(y_true, y_pred, labels=[0, 1], average="macro"))
    assert (scores.precision, scores.recall) == pytest.approx((1 / 2, 1 / 3))


def test_prompt_format_matches_paper(write):
    assert FewShotConfig().format_prompts([EXAMPLE]) == [
        "a causes b. Does a cause b? Answer in 'Yes' or 'No' only."
    ]
    rows = [("a causes b.", "Does a cause b?", "Yes"), ("x causes y.", "Does x cause y?", "Yes")]
    [prompt] = FewShotConfig(1, str(write("train.jsonl", rows))).format_prompts([EXAMPLE])
    assert prompt.split("\n\n")[1:] == [
        "x causes y. Does x cause y?: Yes",
        *FewShotConfig().format_prompts([EXAMPLE]),
    ]


@pytest.mark.parametrize("suite", ["flipped-7", "dseparation-12", "corr2cause-5", "procedures", "regulation"])
def test_shots_are_balanced_and_exclude_query_premise(suite):
    examples = propter.generate(suite, count=4, split="test")
    for example, prompt in zip(examples, FewShotConfig(4).format_prompts(examples), strict=True):
        shots, _, suffix = prompt.rpartition(format_question(example))
        assert (shots.count(": Yes\n"), shots.count(": No\n")) == (2, 2)
        assert example.premise not in shots
        assert suffix == " Answer in 'Yes' or 'No' only."


def test_shots_from_test_file_raises():
    propter.generate("flipped-7", count=10, output="test.jsonl")
    with pytest.raises(InputError, match="shots come from training data"):
        FewShotConfig(2, "test.jsonl").format_prompts([EXAMPLE])


def test_test_templates_are_held_out_of_training():
    def collect_templates(split):
        examples = propter.generate("everyday", count=400, split=split)
        assert propter.audit(examples).passed
        parsed = map(propter.tasks.parse_example, examples)
        return {sentence.template for premise, question in parsed for sentence in (*premise, question)}

    assert collect_templates("test") == {
        *paraphrased_transitivity.TEST_STATEMENTS,
        *paraphrased_transitivity.TEST_QUESTIONS,
    }
    assert collect_templates("train") == {
        *paraphrased_transitivity.STATEMENTS,
        *paraphrased_transitivity.QUESTIONS,
    }


def test_passive_template_puts_cause_first():
    result = propter.ask("Is rust caused by rain?", premise="damp results from rain. damp leads to rust.")
    assert (result.answer, result.proof, result.p_yes) == (True, "rain → damp → rust", None)
