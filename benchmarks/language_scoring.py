"""Few-shot throughput of Propter and of lm-eval, on the same model and prompts, in fp32.

    python benchmarks/language_scoring.py [--pretrained NAME] [--shots N] [--count N]

It needs the extra `lm-eval`. Loading the model and the tasks is not timed.
"""

import argparse
import operator
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import lm_eval
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager

import propter
from propter.example import threshold_probability
from propter.integrations.lm_eval import TASK_DIRECTORY

TimedAnswers = tuple[float, list[bool | None]]  # seconds, and the answers


def time_propter(pretrained: str, data: str, shots: int) -> TimedAnswers:
    model = propter.load(f"hf:{pretrained}", {"shots": shots, "scoring": "likelihood"})
    start_time = time.perf_counter()
    rows = propter.predict(model, data)
    return time.perf_counter() - start_time, [threshold_probability(row["p_yes"]) for row in rows]


def time_lm_eval(pretrained: str, data: str, shots: int, batch_size: int) -> TimedAnswers:
    model = HFLM(pretrained, dtype="float32", device="cpu", batch_size=batch_size)
    metadata = {"propter": {"data": data, "shots": shots}}
    manager = TaskManager(include_path=TASK_DIRECTORY, include_defaults=False, metadata=metadata)
    tasks = manager.load("propter_choice")
    start_time = time.perf_counter()
    report = lm_eval.evaluate(
        model, tasks, apply_chat_template=bool(model.tokenizer.chat_template), bootstrap_iters=0
    )
    likelihoods = [sample["filtered_resps"] for sample in report["samples"]["propter_choice"]]
    return time.perf_counter() - start_time, [yes[0] > no[0] for no, yes in likelihoods]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pretrained", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--shots", type=int, default=8)
    parser.add_argument("--count", type=int, default=48, help="number of questions")
    options = parser.parse_args()

    with TemporaryDirectory() as directory:
        data = str(Path(directory, "questions.jsonl"))
        propter.generate("flipped-8", count=options.count, output=data)
        seconds, answers = time_propter(options.pretrained, data, options.shots)
        print(f"Propter             {options.count / seconds:6.2f} questions/s, {answers.count(True)} Yes")
        for batch_size in (1, 8):
            baseline_seconds, baseline_answers = time_lm_eval(
                options.pretrained, data, options.shots, batch_size
            )
            match_count = sum(map(operator.eq, answers, baseline_answers))
            print(
                f"lm-eval, batch of {batch_size} {options.count / baseline_seconds:6.2f} questions/s: "
                f"Propter is {baseline_seconds / seconds:.1f}x as fast, "
                f"and {match_count} of {options.count} answers match"
            )


if __name__ == "__main__":
    main()
