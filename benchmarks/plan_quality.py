"""Scores the graphs that `propter plan` outputs against labeled pairs of steps.

python benchmarks/plan_quality.py [--model MODEL] [--safe-below P]... [DATA ...]

DATA is a data set's part, a file of graphs or pairs, or benchmarks/procedures.toml. By default it is the
validation splits, on which a threshold may be chosen.

macro-F1   of the plan without its doubtful edges, with a 95% interval
ECE        the expected calibration error of P(yes)
freed      the share of independent pairs that the plan leaves unordered
broken     the share of dependent pairs that the plan leaves unordered
precision  the share of unordered pairs that are independent
"""

import argparse
import tomllib
from pathlib import Path

import numpy as np

import propter
from propter import Example
from propter.data import dataset
from propter.errors import InputError, exit_on_error
from propter.evaluation.metrics import compute_scores
from propter.example import group_by_premise
from propter.extraction.dependencies import DEFAULT_INDEPENDENCE_THRESHOLD
from propter.extraction.dependency_graph import DECISION_THRESHOLD
from propter.models import Model
from propter.tasks import plans
from propter.tasks.plan_graph import PlanGraph

PROCEDURES_PATH = Path(__file__).resolve().with_name("procedures.toml")
DEFAULT_DATA = ["workflows/validation", "asynchow/validation", "proscript/validation", "catbench/validation"]
BIN_COUNT = 10


def read_procedures() -> list[PlanGraph]:
    return [
        PlanGraph(
            [text for text, _ in steps],
            [(number - 1, index) for index, (_, numbers) in enumerate(steps) for number in numbers],
        )
        for steps in tomllib.loads(PROCEDURES_PATH.read_text()).values()
    ]


def load_examples(name: str) -> list[Example]:
    if Path(name).resolve() == PROCEDURES_PATH:
        return [example for graph in read_procedures() for example in graph.iter_examples({})]
    datasets = dataset.load_datasets(name)
    if len(datasets) > 1:
        raise InputError(f"{name} has several files. Name one, such as {datasets[0].name}.")
    datasets[0].require_labels()
    return datasets[0].examples


def predict_pairs(model: Model, examples: list[Example]) -> list[float]:
    """Return each pair's probability in the plan of their shared premise.

    The plan is a max-min closure, so one run with `safe_below=0` serves every threshold.
    """
    text, steps = plans.parse_plan(examples[0].premise)
    matrix = propter.plan(text=text, model=model, safe_below=0).dependency_matrix
    if len(matrix) != len(steps):
        raise InputError(f"{examples[0].location}: `plan` read {len(matrix)} steps instead of {len(steps)}.")
    matrix = np.maximum(matrix, matrix.T)  # a stated dependency may point backward
    return [matrix[plans.parse_question(example.hypothesis)[:2]] for example in examples]


def compute_calibration_error(p_yes: np.ndarray, labels: np.ndarray) -> float:
    bins = np.minimum(p_yes * BIN_COUNT, BIN_COUNT - 1).astype(int)
    return float(np.abs(np.bincount(bins, p_yes - labels)).sum() / len(labels))


def compute_rates(is_unordered: np.ndarray, labels: np.ndarray) -> list[float]:
    """Return freed, broken and precision. A rate with a denominator of 0 is NaN."""
    outcomes = is_unordered[~labels], is_unordered[labels], ~labels[is_unordered]
    return [outcome.mean() if outcome.size else np.nan for outcome in outcomes]


def print_scores(
    name: str, macro_f1: float, details: str, thresholds: list[float], rates: np.ndarray
) -> None:
    print(f"{name}: macro-F1 {macro_f1:.3f}{details}")
    for threshold, (freed, broken, precision) in zip(thresholds, rates, strict=True):
        print(
            f"  below {threshold:<5} freed {freed:6.1%}  broken {broken:6.1%}  precision {precision:6.1%}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="*", default=DEFAULT_DATA)
    parser.add_argument("--model", default="plans")
    parser.add_argument("--safe-below", type=float, action="append", help="repeat it to compare thresholds")
    options = parser.parse_args()
    thresholds = options.safe_below or [DEFAULT_INDEPENDENCE_THRESHOLD]
    groups_by_name = {name: group_by_premise(load_examples(name)) for name in options.data}
    model, macro_f1s, rates = propter.load(options.model), [], []
    for name, groups in groups_by_name.items():
        examples = [example for group in groups for example in group]
        p_yes = np.concatenate([predict_pairs(model, group) for group in groups])
        labels, premises = (
            np.array([example.label for example in examples]),
            [example.premise for example in examples],
        )
        scores = compute_scores(labels.tolist(), (p_yes > DECISION_THRESHOLD).tolist(), premises)
        macro_f1s.append(scores.macro_f1)
        rates.append(np.array([compute_rates(p_yes < threshold, labels) for threshold in thresholds]))
        low, high = scores.intervals["macro_f1"]
        details = f" ({low:.3f} to {high:.3f}), ECE {compute_calibration_error(p_yes, labels):.3f}"
        print_scores(f"{name}, {len(groups)} plans", scores.macro_f1, details, thresholds, rates[-1])
    print_scores("Mean over the sets", float(np.mean(macro_f1s)), "", thresholds, np.mean(rates, axis=0))


if __name__ == "__main__":
    with exit_on_error():
        main()
