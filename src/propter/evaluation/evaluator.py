"""Scores a model on data sets, and saves its predictions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

from propter.auditing.label_check import ValidationResult, validate_dataset
from propter.data.streaming import StreamingDataset
from propter.errors import InputError
from propter.evaluation.breakdown import (
    SubsetAccumulator,
    SubsetScores,
    get_breakdown_columns,
    get_total_columns,
)
from propter.evaluation.metrics import ConfusionAccumulator, Scores
from propter.example import Example, format_label, threshold_probability
from propter.models import Model, run_prediction
from propter.utils import progress, storage

SCORES_FILE = "scores.json"
PREDICTIONS_FILE = "predictions.jsonl"


@dataclass(frozen=True)
class Result:
    """One model on one data set."""

    name: str
    scores: Scores  # against the data set's labels
    solver_scores: Scores | None  # against the solver's labels, where the task has a solver
    constant_answer: bool | None  # set if every row got this answer, and some wrongly
    by_construction: bool  # the model is invariant to all of the suite's distribution shifts
    rows: int
    premises: int  # distinct
    unanswered: int  # rows without a usable answer, which count as wrong
    audit: ValidationResult = field(repr=False)
    breakdown: list[SubsetScores] = field(default_factory=list)  # by a benchmark's own tasks or rungs

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rows": self.rows,
            "premises": self.premises,
            **asdict(self.scores),
            "unanswered": self.unanswered,
            "against_solver": self.solver_scores and asdict(self.solver_scores),
            "wrong_labels": self.audit.wrong_labels,
            "faults": self.audit.faults,
            "constant_answer": None if self.constant_answer is None else format_label(self.constant_answer),
            "by_construction": self.by_construction,
            "left_out": self.audit.left_out,
            "breakdown": [subset.to_dict() for subset in self.breakdown],
        }


@dataclass(frozen=True)
class Evaluation:
    model: str
    results: list[Result]
    metadata: dict[str, Any] = field(default_factory=dict)  # a language model's settings and usage
    totals: list[SubsetScores] = field(default_factory=list)  # each benchmark's rows in all the data sets

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            **self.metadata,
            "results": [result.to_dict() for result in self.results],
            "totals": [total.to_dict() for total in self.totals],
        }


def check_output_directory(directory: Path) -> None:
    """Raise InputError if `directory` is a file, already has results, or is locked by another process."""
    if directory.is_dir():
        with _reserve_directory(directory):
            pass
    elif directory.exists():
        raise InputError(f"{directory} is a file, not a directory.")


@contextmanager
def _reserve_directory(directory: Path) -> Iterator[None]:
    with storage.lock_directory(directory):
        for path in (directory / SCORES_FILE, directory / PREDICTIONS_FILE):
            if path.exists():
                raise InputError(
                    f"{path} would be overwritten. Choose another directory with -o, or delete it."
                )
        yield


def evaluate_model(
    model: Model, name: str, datasets: Sequence[StreamingDataset], output_directory: Path | None
) -> Evaluation:
    """Validate all `datasets`, then score `model` on each. Write the results to `output_directory` if set."""
    datasets = [dataset.with_paraphrases() for dataset in datasets]
    audits = [
        validate_dataset(dataset, require_labels=True, allow_free_text=model.reads_free_text)
        for dataset in datasets
    ]

    def score_datasets(predictions_file: IO[str] | None) -> Evaluation:
        totals = SubsetAccumulator(get_total_columns)
        with progress.progress_bar("Evaluating", total=sum(audit.rows for audit in audits)) as on_progress:
            results = [
                _score_dataset(model, dataset, audit, totals, on_progress, predictions_file)
                for dataset, audit in zip(datasets, audits, strict=True)
            ]
        return Evaluation(name, results, model.get_usage_metadata(), totals.compute())

    if not output_directory:
        return score_datasets(None)
    with _reserve_directory(output_directory):
        with storage.atomic_write(output_directory / PREDICTIONS_FILE) as predictions_file:
            evaluation = score_datasets(predictions_file)
        storage.write_json(output_directory / SCORES_FILE, evaluation.to_dict())
    return evaluation


def _score_dataset(
    model: Model,
    dataset: StreamingDataset,
    audit: ValidationResult,
    totals: SubsetAccumulator,
    on_progress: progress.ProgressCallback,
    predictions_file: IO[str] | None,
) -> Result:
    label_confusion, solver_confusion = ConfusionAccumulator(), ConfusionAccumulator()
    breakdown = SubsetAccumulator(get_breakdown_columns)
    answer_counts: Counter[bool | None] = Counter()
    mislabeled_rows = set(audit.wrong_labels)
    for chunk in dataset.iter_chunks():
        p_yes = run_prediction(model, chunk.examples, on_progress)
        labels = chunk.require_labels()
        answers = list(map(threshold_probability, p_yes))
        premises = [example.premise for example in chunk.examples]
        label_confusion.add(labels, answers, premises)
        breakdown.add(chunk.examples, answers)
        totals.add(chunk.examples, answers)
        if mislabeled_rows:
            indexed_labels = enumerate(labels, start=answer_counts.total())
            solver_labels = [not label if row in mislabeled_rows else label for row, label in indexed_labels]
            solver_confusion.add(solver_labels, answers, premises)
        answer_counts.update(answers)
        if predictions_file:
            rows = map(Example.to_prediction, chunk.examples, p_yes)
            storage.write_json_lines(({"data": dataset.name} | row for row in rows), predictions_file)

    scores, premise_count = label_confusion.compute()
    solver_scores = solver_confusion.compute()[0] if mislabeled_rows else scores
    is_constant = audit.rows > 1 and len(answer_counts) == 1 and scores.accuracy < 1
    shifts = dataset.generator.shifts if dataset.generator else set()
    return Result(
        name=dataset.name,
        scores=scores,
        solver_scores=solver_scores if audit.solved == audit.rows else None,
        constant_answer=next(iter(answer_counts)) if is_constant else None,
        by_construction=bool(shifts) and shifts <= model.invariances,
        rows=audit.rows,
        premises=premise_count,
        unanswered=answer_counts[None],
        audit=audit,
        breakdown=breakdown.compute(),
    )
