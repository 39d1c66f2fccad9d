"""A model's predictions for data sets, one chunk at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from propter.auditing.label_check import validate_dataset
from propter.data.files import log_left_out
from propter.data.streaming import StreamingDataset
from propter.example import Example
from propter.models import Model, run_prediction
from propter.models.base import Solver
from propter.utils.progress import log_info, progress_bar


def iter_predictions(model: Model, datasets: Sequence[StreamingDataset]) -> Iterator[dict[str, Any]]:
    """Validate every row, then yield each with its "prediction" and "p_yes"."""
    results = []
    for dataset in datasets:
        results.append(result := validate_dataset(dataset, allow_free_text=model.reads_free_text))
        log_left_out(dataset.name, result.left_out)
        if result.summary:
            log_info(f"{dataset.name}: {result.summary}.")
    total_count, completed_count = sum(result.rows for result in results), 0
    for dataset, result in zip(datasets, results, strict=True):
        if isinstance(model, Solver) and len(result.answers) == result.rows:  # validation has solved each row
            examples = chain.from_iterable(chunk.examples for chunk in dataset.iter_chunks())
            yield from map(Example.to_prediction, examples, map(float, result.answers))
            continue
        for chunk in dataset.iter_chunks():
            with progress_bar("Predicting", total_count, completed_count) as on_progress:
                p_yes = run_prediction(model, chunk.examples, on_progress)
            completed_count += len(chunk.examples)
            yield from map(Example.to_prediction, chunk.examples, p_yes)
