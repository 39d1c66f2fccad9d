"""The event tagger's score and the speed of `propter plan`. plan_quality.py scores the plans.

python benchmarks/shipped_text_models.py events [--split validation] [--model MODEL]
python benchmarks/shipped_text_models.py speed
"""

import argparse
import json
from itertools import combinations

from measure import measure_seconds
from plan_quality import read_procedures

import propter
from propter.models.seq2seq import Seq2Seq, Seq2SeqConfig
from propter.tasks import plans

TIMED_PAIR_COUNT = 8  # of the 190 pairs that seq2seq would answer


def list_procedure_steps() -> list[str]:
    return [step for graph in read_procedures() for step in graph.steps]


def score_events(options: argparse.Namespace) -> None:
    """Print the F1 of exact span matches."""
    path = propter.fetch("eventstoryline") / "events" / f"{options.split}.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    predictions = propter.load(options.model or "preconditions").find_events([row["sent"] for row in rows])
    predicted = {(index, *event) for index, events in enumerate(predictions) for event in events}
    expected = {(index, *event) for index, row in enumerate(rows) for event in row["events"]}
    f1 = 2 * len(predicted & expected) / (len(predicted) + len(expected))
    print(f"Event F1 on {len(rows)} sentences: {f1:.3f}")


def time_plans(options: argparse.Namespace) -> None:
    model, steps = propter.load(options.model or "plans"), list_procedure_steps() * 2

    def time_plan(step_count: int) -> float:
        text = plans.format_plan(steps[:step_count])
        return measure_seconds(lambda: propter.plan(text=text, model=model).to_dict())

    time_plan(5)  # warm-up
    short_seconds, long_seconds = time_plan(20), time_plan(200)
    baseline, premise = Seq2Seq(Seq2SeqConfig()), plans.format_plan(steps[:20])
    examples = [plans.build_example(premise, *pair, None, {}) for pair in combinations(range(20), 2)]
    baseline.predict(examples[:1])  # warm-up
    sample_seconds = measure_seconds(lambda: baseline.predict(examples[:TIMED_PAIR_COUNT]))
    speedup = sample_seconds * len(examples) / TIMED_PAIR_COUNT / short_seconds
    print(f"20 steps: {short_seconds:.2f} s, {speedup:.0f}x as fast as seq2seq on every pair")
    print(f"200 steps: {long_seconds:.1f} s")


def main() -> None:
    benchmarks = {"events": score_events, "speed": time_plans}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--model")
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    benchmarks[options.benchmark](options)


if __name__ == "__main__":
    main()
