"""Naming a run's directory, checking that it belongs to the run, and locking it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from propter.errors import InputError
from propter.evaluation.evaluator import PREDICTIONS_FILE, SCORES_FILE
from propter.models import MANIFEST_FILE, WEIGHTS_FILE
from propter.training.file_names import (
    AXIOM_FILE,
    CHECKPOINT_FILE,
    METRICS_FILE,
    RECIPE_FILE,
    REPORT_FILE,
    RUN_FILE,
    TRACE_FILE,
)
from propter.training.recipe import Recipe
from propter.training.recipe_loader import diff_recipes, parse_stored_recipe
from propter.utils import storage

FORMAT = 1

# Glob patterns for the files that a run writes.
_OUTPUT_PATTERNS = (
    RUN_FILE,
    RECIPE_FILE,
    METRICS_FILE,
    CHECKPOINT_FILE,
    MANIFEST_FILE,
    WEIGHTS_FILE,
    SCORES_FILE,
    PREDICTIONS_FILE,
    REPORT_FILE,
    TRACE_FILE,
    *(AXIOM_FILE.format(suffix) for suffix in ("", "-[0-9]", "-[0-9][0-9]")),
)
_ADVICE = "Choose another directory with -o, or delete this one."


def get_default_directory(name: str, base_recipe: Recipe, recipe: Recipe) -> Path:
    """Return runs/NAME, with the seed and a hash appended if `recipe` differs from `base_recipe`."""
    if recipe.seed != base_recipe.seed:
        name += f"-seed{recipe.seed}"
    if set(diff_recipes(base_recipe, recipe)) - {"seed"}:
        name += f"-{recipe.compute_hash()}"
    return Path("runs", name)


def is_finished(directory: Path) -> bool:
    return (directory / MANIFEST_FILE).exists()


def check_run_directory(directory: Path, recipe: Recipe) -> None:
    """Raise InputError if training `recipe` in `directory` would overwrite another run or other files."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file, not a directory.")
    if not (directory / RUN_FILE).exists():
        conflicts = [path for pattern in _OUTPUT_PATTERNS for path in directory.glob(pattern)]
        if conflicts:
            raise InputError(
                f"{directory} is not a run directory, and its {conflicts[0].name} would be lost. {_ADVICE}"
            )
        return
    storage.read_versioned_json(directory / RUN_FILE, FORMAT)  # refuses a newer format
    if (directory / RECIPE_FILE).exists():
        saved_recipe = parse_stored_recipe(storage.read_json(directory / RECIPE_FILE))
        if differences := diff_recipes(saved_recipe, recipe):
            status = "a finished" if is_finished(directory) else "an unfinished"
            message = (
                f"{directory} holds {status} run that differs in {', '.join(differences[:5])}. {_ADVICE}"
            )
            if not is_finished(directory):
                message += (
                    f" To resume that run, use `propter train {directory / RECIPE_FILE} -o {directory}`."
                )
            raise InputError(message)


@contextmanager
def acquire_run_directory(directory: Path, recipe: Recipe, data_fingerprint: str) -> Iterator[None]:
    """Lock `directory`, and record the recipe and the data fingerprint or check them against the record."""
    with storage.lock_directory(directory):
        check_run_directory(directory, recipe)
        storage.remove_partial_files(directory, _OUTPUT_PATTERNS)
        if not (directory / RUN_FILE).exists():
            storage.write_json(directory / RUN_FILE, {"format": FORMAT, "data_sha256": data_fingerprint})
        elif storage.read_json(directory / RUN_FILE).get("data_sha256") != data_fingerprint:
            raise InputError(f"{directory} holds a run on other data: a file has changed since. {_ADVICE}")
        if not (directory / RECIPE_FILE).exists():
            storage.write_json(directory / RECIPE_FILE, recipe.to_run_dict())
        yield
