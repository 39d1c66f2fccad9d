"""Experiment trackers such as TensorBoard, through accelerate."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from accelerate import Accelerator
from accelerate.tracking import LOGGER_TYPE_TO_CLASS, filter_trackers

from propter.errors import InputError, format_suggestion
from propter.training.file_names import LOG_DIRECTORY
from propter.training.recipe import Recipe
from propter.training.recipe_loader import flatten_recipe

_PROJECT_NAME = "propter"


class MetricLogger(Protocol):
    def __call__(self, values: Mapping[str, float], step: int) -> None: ...


def check_trackers(recipe: Recipe) -> None:
    """Raise InputError if `report_to` names an unknown tracker, or one that is not installed."""
    for name in recipe.report_to:
        if name not in LOGGER_TYPE_TO_CLASS:
            suggestion = format_suggestion(name, LOGGER_TYPE_TO_CLASS)
            raise InputError(f"'report_to' names the unknown tracker {name!r}.{suggestion}")
        if not filter_trackers([name], LOG_DIRECTORY):  # accelerate would skip it and train without logs
            raise InputError(f"'report_to' names {name!r}, which is not installed. Run: pip install {name}")


@contextmanager
def open_trackers(recipe: Recipe, run_directory: Path) -> Iterator[MetricLogger]:
    """Start the recipe's trackers, log its settings, and yield the function that logs metrics."""
    accelerator = Accelerator(log_with=list(recipe.report_to), project_dir=run_directory / LOG_DIRECTORY)
    # TensorBoard accepts only scalars and strings as hyperparameters.
    config = {
        key: value if isinstance(value, int | float) else str(value)
        for key, value in flatten_recipe(recipe).items()
    }
    accelerator.init_trackers(_PROJECT_NAME, config)
    try:
        yield accelerator.log
    finally:
        for tracker in accelerator.trackers:  # `end_training` would also destroy the process group
            tracker.finish()
