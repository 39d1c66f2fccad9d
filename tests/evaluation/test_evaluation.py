import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn import metrics

import propter
from propter import InputError, Model
from propter.evaluation.metrics import compute_scores
from propter.reporting.score_tables import format_evaluation

ROWS_WITH_ISSUES = [
    ("a causes b. b causes a.", "Does a cause b?", "Yes"),
    ("a causes b", "Does a cause z?", "No"),
    ("a causes b. b causes c.", "Does a cause c?", "No"),
    ("a causes b. b causes c.", "Does c cause a?", "No"),
]


class AlwaysNoModel(Model):
    def predict(self, examples):
        return [0.1] * len(examples)


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(0, 5)), min_size=1))
def test_metrics_agree_with_scikit_learn(rows):
    labels, answers, premises = zip(*rows, strict=True)
    scores = compute_scores(labels, answers, premises)
    expected = {
        "accuracy": metrics.accuracy_score(labels, answers),
        "precision": metrics.precision_score(labels, answers),
        "recall": metrics.recall_score(labels, answers),
        "f1": metrics.f1_score(labels, answers),
        "macro_f1": metrics.f1_score(labels, answers, average="macro"),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, answers),
    }
    for name, value in expected.items():
        assert getattr(scores, name) == pytest.approx(value)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("accuracy", metrics.accuracy_score),
        ("precision", metrics.precision_score),
        ("recall", metrics.recall_score),
        ("f1", metrics.f1_score),
        ("macro_f1", partial(metrics.f1_score, average="macro")),
    ],
)
def test_interval_agrees_with_bootstrap_over_premises(name, metric):
    rng = np.random.default_rng(0)
    labels = rng.random((200, 4)) < 0.35  # (premises, questions)
    answers = labels ^ (rng.random((200, 1)) < 0.2)  # errors are correlated within a premise
    samples = rng.integers(200, size=(300, 200))
    values = [metric(labels[sample].ravel(), answers[sample].ravel()) for sample in samples]
    scores = compute_scores(
        labels.ravel().tolist(), answers.ravel().tolist(), np.arange(200).repeat(4).tolist()
    )
    assert scores.intervals[name] == pytest.approx(np.quantile(values, [0.025, 0.975]), abs=0.015)


def test_interval_includes_perfect_score():
    assert compute_scores([True, False], [True, False], [1, 2]).intervals["accuracy"][1] == 1


def test_interval_matches_jeffreys_with_one_row_per_premise():
    scores = compute_scores([True] * 100, [True] * 80 + [False] * 20, range(100))
    assert scores.intervals["accuracy"] == pytest.approx(beta.ppf([0.025, 0.975], 80.5, 20.5), abs=0.005)


def test_repeated_premises_do_not_narrow_interval():
    labels, answers, premises = [True, False, True], [True, False, True], [1, 2, 3]
    interval = compute_scores(labels, answers, premises).intervals["accuracy"]
    repeated_scores = compute_scores(labels * 100, answers * 100, premises * 100)
    assert repeated_scores.intervals["accuracy"] == pytest.approx(interval)
    assert interval[0] < 0.6


def test_evaluate_flags_constant_answer():
    evaluation = propter.evaluate(AlwaysNoModel(), "flipped-7")
    assert evaluation.to_dict()["results"][0]["constant_answer"] == "No"
    assert "CONSTANT ANSWER: the model says No to every row of flipped-7" in format_evaluation(evaluation)
    assert "CONSTANT" not in format_evaluation(propter.evaluate("solver", "flipped-7"))


def test_evaluate_scores_and_reports_invalid_rows(write):
    evaluation = propter.evaluate("solver", write("a.jsonl", ROWS_WITH_ISSUES))
    [result] = evaluation.to_dict()["results"]
    assert (result["rows"], result["premises"], result["wrong_labels"]) == (4, 3, [2])
    assert result["faults"] == {"cyclic premise": [0], "unknown variable": [1]}
    assert (result["accuracy"], result["against_solver"]["accuracy"]) == (0.75, 1)
    assert "wrong label in 1 row, first at line 3; cyclic premise in 1 row" in format_evaluation(evaluation)


def test_by_construction_requires_invariance_to_all_shifts():
    suites = ["reversed-4", "long-names-6", "shuffled-6", "shuffled-7", "sequential-5", "branching-2-5"]
    results = propter.evaluate("transitivity", *suites).results
    assert [result.name for result in results if result.by_construction] == suites[:3]
    assert not propter.evaluate("solver", "reversed-4").results[0].by_construction


def test_format_evaluation_shows_reference_scores():
    header, _, flipped, chain, *_ = format_evaluation(
        propter.evaluate("solver", "FLIPPED-015", "chain-50")
    ).splitlines()
    assert header.split()[-2:] == ["TS2-NoPE", "GPT-4"]
    assert flipped.split()[-2:] == ["0.78", "0.94"]
    assert chain.endswith("1.000")


def test_evaluate_saves_results_and_refuses_to_overwrite(write):
    path = write("a.jsonl", ROWS_WITH_ISSUES)
    evaluation = propter.evaluate("solver", path, output="out")
    rows = [json.loads(line) for line in Path("out/predictions.jsonl").read_text().splitlines()]
    assert [row["p_yes"] for row in rows] == [1, 0, 1, 0]
    with pytest.raises(InputError, match="would be overwritten"):
        propter.evaluate(AlwaysNoModel(), path, output="out")
    assert json.loads(Path("out/scores.json").read_text()) == json.loads(json.dumps(evaluation.to_dict()))


def test_evaluate_refuses_unlabeled_row(write):
    with pytest.raises(InputError, match="line 2: the label is missing"):
        propter.evaluate("solver", write("a.jsonl", [ROWS_WITH_ISSUES[0], ROWS_WITH_ISSUES[1][:2]]))
