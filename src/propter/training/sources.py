"""Loading, validating and encoding a recipe's sources before training starts."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from propter.auditing.label_check import FREE_TEXT, check_example, validate_examples
from propter.data import augmentation, dataset, download
from propter.data.dataset import Dataset
from propter.data.files import log_left_out
from propter.data.splits import VALIDATION_ROW_COUNT, load_splits
from propter.errors import InputError, error_context
from propter.example import Example, expand_paraphrases
from propter.models.serialization import get_model_class
from propter.models.trainable import EncodedExample, TrainableModel
from propter.tasks.names import Split
from propter.training.distributed import seed_torch
from propter.training.recipe import Recipe, SourceConfig
from propter.utils.config_hash import get_unhashed_defaults
from propter.utils.progress import format_count, log_info
from propter.utils.rng import SeededRandom


@dataclass
class SourceData:
    training: list[Example]
    validation: list[Example]
    test: Dataset | None
    encoded_groups: list[list[EncodedExample]] = field(default_factory=list)  # set by `build_model`


def load_sources(recipe: Recipe) -> dict[str, SourceData]:
    return {name: _load_source(name, recipe) for name in recipe.sources}


def build_model(recipe: Recipe, source_data: Mapping[str, SourceData]) -> TrainableModel[Any]:
    """Return an untrained model, and encode the training examples of `source_data` with it."""
    model = initialize_model(recipe, source_data)
    for data in source_data.values():
        data.encoded_groups = model.encode_training_set(data.training)
        for example in data.validation:
            model.encode_checked(example)  # fails now rather than after the first epoch
    return model


def initialize_model(
    recipe: Recipe, source_data: Mapping[str, SourceData], attempt: int = 0
) -> TrainableModel[Any]:
    """Return a model with the initial weights of `attempt`. Its vocabulary may depend on the data."""
    attempt_key = [attempt] if attempt else []
    seed_torch("weights", recipe.seed, *attempt_key)
    examples = [example for data in source_data.values() for example in data.training]
    return get_model_class(recipe.model.kind).from_examples(recipe.model.config, examples)


def compute_fingerprint(source_data: Mapping[str, SourceData]) -> str:
    """Hash the training and validation examples, so that a run never resumes on different data."""
    digest = hashlib.sha256()
    for data in source_data.values():
        for example in (*data.training, *data.validation):
            text = f"{example.premise}\0{example.hypothesis}\0{example.label}\0"
            digest.update(text.encode(errors="replace"))
    return digest.hexdigest()


def _load_source(name: str, recipe: Recipe) -> SourceData:
    source, axioms = recipe.sources[name], recipe.load_axioms()
    allow_free_text = get_model_class(recipe.model.kind).reads_free_text
    needs_test = name in recipe.get_test_split_suites().values()
    splits = _load_splits(source, recipe.seed, needs_test=needs_test)
    splits["train"] = _augment(splits["train"], name, source, recipe.seed)
    splits = {
        split: _subsample(data, name, source, split).with_axioms(axioms) for split, data in splits.items()
    }
    if source.validation:
        suites = dataset.load_builtin_first(source.validation, **_get_legacy_settings(source))
        validation_sets = [data.with_axioms(axioms) for data in suites]
        for data in validation_sets:
            log_left_out(data.name, data.left_out_count)
    else:
        validation_sets = [splits["validation"]] if "validation" in splits else []
    return SourceData(
        training=_prepare_examples(splits["train"], allow_free_text),
        validation=[
            example for data in validation_sets for example in _prepare_examples(data, allow_free_text)
        ],
        test=splits.get("test"),
    )


def _get_legacy_settings(source: SourceConfig) -> dict[str, Any]:
    """Return the settings with which a stored run keeps an old behavior. Its validation suite needs them."""
    if not source.generated:
        return {}
    generator = source.generated.generator
    defaults = get_unhashed_defaults(generator)
    return {key: value for key, value in defaults.items() if getattr(generator, key) == value}


def _load_splits(source: SourceConfig, seed: int, *, needs_test: bool) -> dict[Split, Dataset]:
    if not source.generated:
        path = download.locate_dataset(source.data) or Path(source.data)
        return load_splits(path, validation=not source.validation, test=needs_test)
    held_out = source.generated.with_settings({"count": VALIDATION_ROW_COUNT})
    splits: dict[Split, Dataset] = {
        "train": dataset.load_synthetic(replace(source.generated, split="train"), seed)
    }
    if not source.validation:
        splits["validation"] = dataset.load_synthetic(replace(held_out, split="validation"), seed)
    if needs_test:
        splits["test"] = dataset.load_synthetic(replace(held_out, split="test"))
    return splits


def _augment(data: Dataset, source_name: str, source: SourceConfig, seed: int) -> Dataset:
    examples, rng = data.examples, SeededRandom("augmentation", source_name, seed)
    if source.reorderings or source.interleavings:
        with error_context(f"sources.{source_name}: 'reorderings' and 'interleavings' need whole graphs"):
            examples = augmentation.augment_plans(examples, source.reorderings, source.interleavings, rng)
    if source.pairs_per_graph:
        examples = augmentation.sample_pairs(examples, source.pairs_per_graph, rng)
    return replace(data, examples=examples)


def _subsample(data: Dataset, source_name: str, source: SourceConfig, split: Split) -> Dataset:
    """Apply the source's limits. The sample does not depend on the seed, so that runs are comparable."""
    max_rows = getattr(source, f"{split}_rows")
    max_premise_length = None if split == "test" else source.longest_premise
    balance_labels = split != "test" and source.even_labels
    if not (max_rows or max_premise_length or balance_labels):
        return data
    data.require_labels()
    examples = SeededRandom(source_name, split).shuffled(expand_paraphrases(data.examples))
    if max_premise_length:
        examples = [example for example in examples if len(example.premise) <= max_premise_length]
    if balance_labels:
        negatives = [example for example in examples if not example.label]
        positives = [example for example in examples if example.label]
        examples = list(chain.from_iterable(zip(negatives, positives, strict=False)))
    if not examples:
        raise InputError(f"'longest_premise' and 'even_labels' exclude every row of {data.name}.")
    return replace(data, examples=examples[:max_rows])


def _prepare_examples(data: Dataset, allow_free_text: bool) -> list[Example]:
    """Validate `data`, and return its examples with paraphrases expanded."""
    data.require_labels()
    if not data.generator:  # generated examples are valid by construction
        if not allow_free_text:
            for example in data.examples:
                check_example(example)
        if wrong_indices := validate_examples(data.examples, FREE_TEXT).wrong_labels:
            log_info(
                f"{data.name}: the solver disagrees with {format_count(len(wrong_indices), 'label')}, "
                f"first at {data.examples[wrong_indices[0]].location}. The labels are used as given."
            )
    return expand_paraphrases(data.examples)
