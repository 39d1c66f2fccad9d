"""A recipe: a model, named sources of data, and stages that mix them. docs/recipes.md has every setting.

Field names and their order determine default run directories. See `utils.config_hash` before adding a field.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal, Self

from propter.data import synthetic
from propter.data.synthetic import SyntheticDataset
from propter.errors import InputError, format_suggestion
from propter.models.serialization import get_model_class
from propter.tasks.axioms import axiom
from propter.tasks.axioms.axiom import Axiom
from propter.utils.config import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Probability,
    check_unknown_keys,
    get_field_names,
    max_value,
    parse_config,
)
from propter.utils.config_hash import OMIT_DEFAULT_FROM_HASH, remove_unhashed_defaults

Precision = Literal["auto", "fp32", "bf16"]
_CopiesPerGraph = Annotated[NonNegativeFloat, max_value(100)]


@dataclass(frozen=True)
class ModelConfig:
    """In a recipe, one table: `kind`, followed by the settings of that kind of model."""

    kind: str
    config: Any

    @classmethod
    def from_dict(cls, config_dict: Mapping[str, Any], prefix: str) -> Self:
        settings = dict(config_dict)
        model_class = get_model_class(settings.pop("kind", None))
        return cls(model_class.kind, parse_config(model_class.config_class, settings, prefix))

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self.config)}


@dataclass(frozen=True)
class SourceConfig:
    """In a recipe, one table: these settings, followed by those of the generator that `data` names."""

    data: str
    validation: str | None = None
    # Sizes of random samples, for slow models.
    train_rows: PositiveInt | None = None
    validation_rows: PositiveInt | None = None
    test_rows: PositiveInt | None = None
    # These two filters do not apply to the test split.
    longest_premise: PositiveInt | None = None  # in characters
    even_labels: bool = False
    # Augmentation of the training split, which must label every pair of each plan.
    reorderings: _CopiesPerGraph = field(default=0.0, metadata=OMIT_DEFAULT_FROM_HASH)
    interleavings: _CopiesPerGraph = field(default=0.0, metadata=OMIT_DEFAULT_FROM_HASH)
    pairs_per_graph: PositiveInt | None = field(default=None, metadata=OMIT_DEFAULT_FROM_HASH)
    generated: SyntheticDataset | None = None  # derived from `data`; None for a file

    @classmethod
    def get_setting_names(cls) -> list[str]:
        return [name for name in get_field_names(cls) if name != "generated"]

    @classmethod
    def from_dict(cls, config_dict: Mapping[str, Any], prefix: str) -> Self:
        data_name = str(config_dict.get("data"))
        generated = synthetic.get_dataset(data_name) if synthetic.is_synthetic(data_name) else None
        source_keys = cls.get_setting_names()
        generator_keys = get_field_names(generated.generator) if generated else []
        check_unknown_keys(config_dict, source_keys + generator_keys, prefix)
        source_settings = {key: value for key, value in config_dict.items() if key in source_keys}
        generator_settings = {key: value for key, value in config_dict.items() if key not in source_keys}
        source = parse_config(cls, source_settings, prefix)
        if generated is None:
            return source
        return replace(source, generated=generated.with_settings(generator_settings, prefix))

    def to_dict(self) -> dict[str, Any]:
        generator_settings = asdict(self.generated.generator) if self.generated else {}
        return {name: getattr(self, name) for name in self.get_setting_names()} | generator_settings


@dataclass(frozen=True)
class StageConfig:
    # Passes per epoch over each source. Empty means one pass over every source.
    mix: dict[str, Annotated[NonNegativeFloat, max_value(1_000)]] = field(default_factory=dict)
    epochs: PositiveInt = 1
    max_steps: NonNegativeInt | None = None  # 0 leaves the model untrained
    batch_size: Annotated[PositiveInt, max_value(16_384)] = 64
    optimizer: Literal["adamw", "muon"] = "adamw"
    lr: PositiveFloat = 1e-3
    muon_lr: PositiveFloat = 0.02
    weight_decay: NonNegativeFloat = 0.0
    warmup_steps: NonNegativeInt = 0
    schedule: Literal["linear", "constant"] = "linear"
    clip_norm: PositiveFloat = 1.0
    patience: PositiveInt | None = None
    metric: Literal["loss", "accuracy", "macro_f1"] = "loss"


@dataclass(frozen=True)
class Recipe:
    model: ModelConfig
    sources: dict[str, SourceConfig]
    stages: tuple[StageConfig, ...]
    suites: tuple[str, ...] = ()
    seed: NonNegativeInt = 0
    attempts: PositiveInt = 1  # the maximum; each starts from new weights, until one reaches `goal`
    goal: Probability = 0.998  # validation accuracy
    precision: Precision = "auto"
    calibrate_on: str | None = None  # a source name; by default, the sources of the last stage
    description: str = ""
    task: str | None = None  # the name or file of the axiom that the sources' files follow
    report_to: tuple[str, ...] = ()  # experiment trackers; not part of a run's identity

    def __post_init__(self) -> None:
        if not self.sources or not self.stages:
            raise InputError("a recipe needs at least one source and one stage.")
        if self.calibrate_on:
            self._check_source_name(self.calibrate_on, "calibrate_on")
        for index, stage in enumerate(self.stages):
            for name in stage.mix:
                self._check_source_name(name, f"stages.{index}.mix")
            if not self.get_source_weights(stage):
                raise InputError(f"'stages.{index}.mix' gives every source a weight of 0.")

    def _check_source_name(self, name: str, key: str) -> None:
        if name not in self.sources:
            raise InputError(f"{key!r} names no source: {name!r}.{format_suggestion(name, self.sources)}")

    def load_axioms(self) -> list[Axiom]:
        return [axiom.load_axiom(self.task)] if self.task else []

    def get_test_split_suites(self) -> dict[str, str]:
        """Map each suite of the form SOURCE.test to the name of its source."""
        return {f"{name}.test": name for name in self.sources if f"{name}.test" in self.suites}

    def get_source_weights(self, stage: StageConfig) -> dict[str, float]:
        """Return the passes per epoch over each source that `stage` uses."""
        weights = stage.mix or dict.fromkeys(self.sources, 1.0)
        return {name: weight for name, weight in weights.items() if weight}

    def to_dict(self) -> dict[str, Any]:
        """Return every setting, defaults included, in the layout of a recipe file."""
        zero_weights = dict.fromkeys(self.sources, 0.0)
        return vars(self) | {
            "model": self.model.to_dict(),
            "sources": {name: source.to_dict() for name, source in self.sources.items()},
            "stages": [
                asdict(stage) | {"mix": zero_weights | self.get_source_weights(stage)}
                for stage in self.stages
            ],
        }

    def to_run_dict(self) -> dict[str, Any]:
        """Return `to_dict` without `report_to`, which applies to one invocation and not to the run."""
        return {key: value for key, value in self.to_dict().items() if key != "report_to"}

    def compute_hash(self) -> str:
        """Return the suffix of the default run directory. If it changes, existing runs no longer resume."""
        recipe_dict = self.to_run_dict()
        remove_unhashed_defaults(self, recipe_dict)
        remove_unhashed_defaults(self.model.config, recipe_dict["model"])
        for name, source in self.sources.items():
            remove_unhashed_defaults(source, recipe_dict["sources"][name])
            if source.generated:
                remove_unhashed_defaults(source.generated.generator, recipe_dict["sources"][name])
        for stage, stage_dict in zip(self.stages, recipe_dict["stages"], strict=True):
            remove_unhashed_defaults(stage, stage_dict)
        return hashlib.sha256(repr(recipe_dict).encode()).hexdigest()[:8]
