import json
from pathlib import Path
from statistics import stdev

import pytest

import propter
from propter import InputError, Model
from propter.evaluation.metrics import bootstrap_paired_interval
from propter.tasks import plans

EXAMPLES = [
    plans.build_example(plans.format_plan([f"Do {plan}.", "b", "c", "d"]), first, second, label, {})
    for plan in range(20)
    for first, second, label in [(0, 1, True), (1, 2, False), (0, 3, False)]
]


class RuleModel(Model):
    def __init__(self, predicate):
        self.predicate = predicate

    def predict(self, examples):
        return [float(self.predicate(*plans.parse_question(example.hypothesis))) for example in examples]


def test_compare_reports_corrected_errors_consistency_and_class_f1(cli):
    propter.evaluate(RuleModel(lambda first, second, wording: first == 0), EXAMPLES, output="ft")
    for seed in "01":
        model = RuleModel(lambda first, second, wording: second == 1 or (first, wording) == (1, "after"))
        propter.evaluate(model, EXAMPLES, output=f"cp-{seed}")
    [comparison] = json.loads(cli("compare", "ft", "cp-*", "--json").out)["comparisons"]
    assert comparison["corrected"] == {"all": 40, "close": 0, "distant": 40, "DEP": 0, "NONDEP": 40}
    assert comparison["introduced"] == {"all": 20, "close": 20, "distant": 0, "DEP": 0, "NONDEP": 20}
    assert (comparison["baseline"]["consistency"], comparison["other"]["consistency"]) == pytest.approx(
        (1, 2 / 3)
    )
    assert comparison["other"]["class_f1"] == pytest.approx(
        {"DEP, before": 1, "NONDEP, before": 1, "DEP, after": 2 / 3, "NONDEP, after": 2 / 3}
    )
    assert (comparison["other"]["runs"], comparison["other"]["spread"], comparison["is_real"]) == (2, 0, True)
    assert "a real difference" in cli("compare", "ft", "cp-*").out
    assert "too small to tell" in cli("compare", "cp-0", "cp-1").out


def test_compare_reports_standard_deviation_between_seeds():
    rules = [lambda first, second, wording: second == 1, lambda first, second, wording: False]
    for seed, rule in enumerate(rules):
        propter.evaluate(RuleModel(rule), EXAMPLES, output=f"seed-{seed}")
    [comparison] = propter.compare("seed-0", "seed-*")
    assert (comparison.other.macro_f1, comparison.other.spread) == pytest.approx((0.7, stdev([1, 0.4])))


def test_paired_interval_includes_premise_and_seed_variance():
    labels, premises = [True, False] * 100, [row // 20 for row in range(200)]
    always_yes = [True] * 200
    first_premise_correct = labels[:20] + always_yes[20:]
    second_premise_correct = always_yes[:20] + labels[20:40] + always_yes[40:]
    low, high = bootstrap_paired_interval(labels, [second_premise_correct], [first_premise_correct], premises)
    assert low < -0.1 < 0.1 < high
    low, high = bootstrap_paired_interval(labels, [labels, always_yes], [labels, always_yes], premises)
    assert low < -0.3 < 0.3 < high
    assert bootstrap_paired_interval(labels, [always_yes], [labels], premises)[0] > 0.5


def test_compare_refuses_runs_without_shared_predictions():
    propter.evaluate("solver", "flipped-7", output="baseline")
    propter.evaluate("solver", "flipped-8", output="candidate")
    Path("empty").mkdir()
    for candidate, message in [
        ("candidate", "share no test set"),
        ("empty", "has no predictions"),
        ("absent*", "no directory"),
    ]:
        with pytest.raises(InputError, match=message):
            propter.compare("baseline", candidate)
