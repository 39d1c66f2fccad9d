"""A run from start to end: checks, training, the saved model and its evaluation."""

import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from propter import models
from propter.data import dataset
from propter.data.dataset import Dataset
from propter.data.streaming import StreamingDataset
from propter.errors import InputError
from propter.evaluation import evaluator
from propter.evaluation.evaluator import Evaluation
from propter.models.serialization import get_model_class, save_model
from propter.models.trainable import TrainableModel
from propter.training import recipe_loader, run_directory, sources, tracking
from propter.training.checkpoint import TrainState
from propter.training.distributed import DistributedContext
from propter.training.file_names import AXIOM_FILE, CHECKPOINT_FILE, METRICS_FILE, TRACE_FILE
from propter.training.recipe import Recipe
from propter.training.sources import SourceData
from propter.training.trainer import Trainer
from propter.utils import storage
from propter.utils.progress import format_count, log_info
from propter.utils.storage import PathLike


def resolve_run(
    name: PathLike,
    *,
    data: Mapping[str, PathLike] | PathLike | None,
    settings: Mapping[str, Any] | None,
    task: PathLike | None,
    seed: int | None,
    output: PathLike | None,
) -> tuple[Recipe, Path]:
    """Return the recipe `name` with the overrides applied, and the directory of its run."""
    path = recipe_loader.find_recipe(name)
    base_recipe = recipe_loader.read_recipe(path)
    overrides = dict(settings or {})
    if seed is not None:
        overrides["seed"] = seed
    if task is not None:
        overrides["task"] = str(task)
    recipe = recipe_loader.override_settings(recipe_loader.override_data(base_recipe, data or {}), overrides)
    return recipe, Path(output or run_directory.get_default_directory(path.stem, base_recipe, recipe))


def run_training(
    recipe: Recipe, directory: Path, *, evaluate: bool
) -> tuple[dict[str, Any], Evaluation | None]:
    """Train or resume in `directory`; evaluate on rank 0 if `evaluate` is true."""
    tracking.check_trackers(recipe)
    run_directory.check_run_directory(directory, recipe)
    metrics, suites = _train_or_resume(recipe, directory, evaluate=evaluate)
    if not suites:
        return metrics, None
    scores_path = directory / evaluator.SCORES_FILE
    output_directory = None if scores_path.exists() else directory
    if output_directory is None:
        log_info(f"{scores_path} exists, and is not overwritten.")
    datasets = [StreamingDataset.from_dataset(suite) for suite in suites]
    model = models.load(directory)
    return metrics, evaluator.evaluate_model(model, str(directory), datasets, output_directory)


@torch.random.fork_rng(devices=range(torch.cuda.device_count()))  # keeps the caller's RNG state
def _train_or_resume(
    recipe: Recipe, directory: Path, *, evaluate: bool
) -> tuple[dict[str, Any], list[Dataset]]:
    """Return the metrics and, on rank 0, the suites, which are loaded first so that bad ones fail early."""
    source_data = sources.load_sources(recipe)
    context = DistributedContext(get_model_class(recipe.model.kind), recipe.precision)
    with context.use_load_options():
        model = sources.build_model(recipe, source_data)
    _check_early_stopping(recipe, source_data)
    suites = _load_suites(recipe, source_data, model) if evaluate and context.is_main_process else []

    lock = run_directory.acquire_run_directory(directory, recipe, sources.compute_fingerprint(source_data))
    with lock if context.is_main_process else nullcontext():
        if context.broadcast_from_main(lambda: run_directory.is_finished(directory)):
            log_info(f"{directory} already holds this run, finished. Nothing is trained or overwritten.")
        else:
            _train_and_save(Trainer(model, recipe, source_data, context), directory)
        if context.is_main_process:
            (directory / CHECKPOINT_FILE).unlink(missing_ok=True)
    return context.broadcast_from_main(lambda: storage.read_json(directory / METRICS_FILE)), suites


def _train_and_save(trainer: Trainer, directory: Path) -> None:
    model, context = trainer.model, trainer.context
    with context.autocast():
        retention_before = model.compute_retention_metrics()
    parameter_count = sum(p.numel() for p in model.parameters() if p.requires_grad)
    example_count = sum(len(data.training) for data in trainer.source_data.values())
    log_info(
        f"{directory}: {model.kind}, {parameter_count:,} parameters, "
        f"{format_count(example_count, 'example')}, {context}"
    )
    state = _train_with_trackers(trainer, directory)
    with context.autocast():  # on every process, since FSDP needs them all
        retention_after = model.compute_retention_metrics()
    weights = context.gather_tensors(model.trainable_state_dict())
    if not context.is_main_process:
        return

    metrics = {
        "parameters": parameter_count,
        "seconds": round(state.seconds, 1),
        "hardware": str(context),
        "versions": {package: version(package) for package in ("propter", "torch")},
        "epochs": state.epochs,
        "attempts": state.attempts,
    }
    for name, value in retention_after.items():
        metrics[name] = {"before": retention_before[name], "after": value}
    storage.write_json(directory / METRICS_FILE, metrics)
    for number, axiom in enumerate(model.axioms, start=1):
        suffix = f"-{number}" if number > 1 else ""
        storage.write_text(directory / AXIOM_FILE.format(suffix), axiom.source)
    validation_examples = [example for data in trainer.source_data.values() for example in data.validation]
    if trace := model.compute_trace(validation_examples):
        storage.write_text(directory / TRACE_FILE, json.dumps(asdict(trace)))
    save_model(model, directory, weights)


def _train_with_trackers(trainer: Trainer, directory: Path) -> TrainState:
    use_trackers = trainer.recipe.report_to and trainer.context.is_main_process
    try:
        with tracking.open_trackers(trainer.recipe, directory) if use_trackers else nullcontext() as log:
            return trainer.train(directory / CHECKPOINT_FILE, log)
    except KeyboardInterrupt:
        log_info("Stopped. Run the same command to resume.")
        raise


def _check_early_stopping(recipe: Recipe, source_data: Mapping[str, SourceData]) -> None:
    for index, stage in enumerate(recipe.stages):
        has_validation = any(source_data[name].validation for name in recipe.get_source_weights(stage))
        if stage.patience and not has_validation:
            raise InputError(
                f"'stages.{index}.patience' needs validation data, and too few premises can be held out."
            )


def _load_suites(
    recipe: Recipe, source_data: Mapping[str, SourceData], model: TrainableModel[Any]
) -> list[Dataset]:
    test_split_suites = recipe.get_test_split_suites()
    suites = []
    for name in recipe.suites:
        if name not in test_split_suites:
            suites += dataset.load_builtin_first(name)
        elif test_split := source_data[test_split_suites[name]].test:
            suites.append(test_split)
        else:
            log_info(f"Skipping {name}: that source's data has no test split.")
    suites = [suite.with_axioms(model.axioms) for suite in suites]
    _check_suites(suites, model, source_data)
    return suites


def _check_suites(
    suites: Sequence[Dataset], model: TrainableModel[Any], source_data: Mapping[str, SourceData]
) -> None:
    training_premises = {example.premise for data in source_data.values() for example in data.training}
    for suite in suites:
        suite.require_labels()
        for example in suite.examples:
            model.encode_checked(example)
        if overlap_count := sum(example.premise in training_premises for example in suite.examples):
            log_info(
                f"{suite.name} overlaps the training data, which has the premise of "
                f"{format_count(overlap_count, 'row')}."
            )
