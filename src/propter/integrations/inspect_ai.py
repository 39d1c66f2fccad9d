"""The task `propter/causal` for Inspect, which finds it through the package's entry point."""

from statistics import fmean

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import (
    CORRECT,
    INCORRECT,
    NOANSWER,
    Metric,
    SampleScore,
    Score,
    Scorer,
    Target,
    accuracy,
    metric,
    scorer,
    stderr,
)
from inspect_ai.solver import TaskState, generate

from propter.data.few_shot import FewShotConfig
from propter.integrations.questions import grade_reply, load_questions
from propter.tasks.answer_extraction import TRUNCATION_REASONS
from propter.utils.config import parse_config


@metric
def unanswered() -> Metric:
    def compute_rate(scores: list[SampleScore]) -> float:
        return fmean(sample.score.answer is None for sample in scores) if scores else 0.0

    return compute_rate


@scorer(metrics=[accuracy(), stderr(cluster="premise"), unanswered()])
def yes_or_no() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        truncated = not state.output.choices or state.output.stop_reason in TRUNCATION_REASONS
        is_correct = grade_reply(state.output.completion, target.text, truncated=truncated)
        if is_correct is None:
            return Score(value=NOANSWER)
        return Score(value=CORRECT if is_correct else INCORRECT, answer=state.output.completion)

    return score


@inspect_ai.task
def causal(
    data: str = "flipped-7",
    shots: int = 0,
    shots_from: str | None = None,
    seed: int = 0,
    axiom: str | None = None,
) -> inspect_ai.Task:
    """Yes/no questions from a Propter suite or file. `axiom` is the file of a user's own task."""
    few_shot = parse_config(FewShotConfig, {"shots": shots, "shots_from": shots_from, "seed": seed})
    samples = [
        Sample(prompt, target=answer, metadata={"data": name, "premise": example.premise})
        for prompt, answer, example, name in load_questions(data, few_shot, axiom)
    ]
    return inspect_ai.Task(samples, solver=generate(), scorer=yes_or_no())
