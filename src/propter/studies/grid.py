"""Reading a study and expanding its grids into trials. docs/studies.md describes the file."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple, get_args

from propter import recipes
from propter.errors import InputError, error_context, format_suggestion
from propter.studies import Scale
from propter.training import recipe_loader
from propter.training.recipe import Recipe
from propter.utils import storage
from propter.utils.config import NonNegativeInt, parse_config
from propter.utils.storage import PathLike

Settings = dict[str, Any]  # overrides as for `--set`, and optionally `recipe`

MAX_TRIALS = 1_000

_TEST_DATA_KEY = "test"  # `--data test=PATH` adds a suite to every trial
_LABEL_PATTERN = re.compile(r"\w[\w .+=-]{0,59}")  # a label is part of a directory name


class Trial(NamedTuple):
    labels: tuple[str, ...]  # one from each axis
    recipe: Recipe

    @property
    def directory_name(self) -> str:
        return f"{'-'.join(self.labels)}.{self.recipe.seed}"


@dataclass(frozen=True)
class Grid:
    axes: dict[str, dict[str, Settings]]
    scales: tuple[Scale, ...] = get_args(Scale)  # the scales that include this grid
    settings: Settings = field(default_factory=dict)
    smoke: Settings = field(default_factory=dict)
    laptop: Settings = field(default_factory=dict)
    paper: Settings = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.axes or not all(self.axes.values()):
            raise InputError("a grid needs at least one axis, and an axis at least one label.")
        for label in chain.from_iterable(self.axes.values()):
            if not _LABEL_PATTERN.fullmatch(label):
                raise InputError(f"the label {label!r} must be up to 60 letters, digits, spaces and _.+=-")


@dataclass(frozen=True)
class Study:
    grids: tuple[Grid, ...]
    seeds: tuple[NonNegativeInt, ...] = (0,)
    description: str = ""


def find_study(name: PathLike) -> Path:
    if Path(name).is_file():
        return Path(name)
    builtins = recipes.list_studies()
    if path := builtins.get(str(name).lower()):
        return path
    raise InputError(f"no study or file is called {str(name)!r}.{format_suggestion(str(name), builtins)}")


def read_study(path: Path) -> Study:
    study_dict = storage.read_toml(path)
    with error_context(str(path)):
        if type(study_dict.get("seeds")) is int:  # it could be meant as a number of seeds
            raise InputError("'seeds' must be a list of seeds, such as [0, 1, 2].")
        return parse_config(Study, study_dict)


def expand_grid(
    study: Study, base_directory: Path, scale: Scale, data: Mapping[str, PathLike], settings: Settings
) -> list[Trial]:
    """Return the trials at `scale`. `data` and `settings` override the study's values.

    Paths in the study are relative to `base_directory`.
    """
    grids = [grid for grid in study.grids if scale in grid.scales]
    trial_count = len(study.seeds) * sum(math.prod(map(len, grid.axes.values())) for grid in grids)
    if not 0 < trial_count <= MAX_TRIALS:
        raise InputError(
            f"the study has {trial_count:,} cells at scale {scale}, and needs 1 to {MAX_TRIALS:,}."
        )
    trials = [trial for grid in grids for trial in _build_trials(grid, base_directory, scale)]
    trials = _apply_shared_settings(_apply_data(trials, data), settings, Path())
    trials = [Trial(labels, replace(recipe, seed=seed)) for seed in study.seeds for labels, recipe in trials]
    # Some file systems ignore letter case.
    name, count = Counter(trial.directory_name.casefold() for trial in trials).most_common(1)[0]
    if count > 1:
        raise InputError(f"two cells are both called {name!r}. Give them different labels.")
    return trials


def _build_trials(grid: Grid, base_directory: Path, scale: Scale) -> list[Trial]:
    shared_settings = _flatten_settings(grid.settings) | _flatten_settings(getattr(grid, scale))
    default_recipe_name = shared_settings.pop("recipe", None)
    trials, trial_settings = [], []
    for labels in product(*grid.axes.values()):
        axis_settings: Settings = {}
        for axis, label in zip(grid.axes.values(), labels, strict=True):
            axis_settings |= _flatten_settings(axis[label])
        with error_context(f"cell {'-'.join(labels)}"):
            recipe = _read_recipe(axis_settings.pop("recipe", default_recipe_name), base_directory)
        trials.append(_apply_settings(Trial(labels, recipe), axis_settings, base_directory))
        trial_settings.append(axis_settings)
    # Axis settings apply twice: first, since `kind` and `data` determine which settings a trial has;
    # and last, since they override the shared settings.
    trials = _apply_shared_settings(trials, shared_settings, base_directory)
    return [
        _apply_settings(trial, axis_settings, base_directory)
        for trial, axis_settings in zip(trials, trial_settings, strict=True)
    ]


def _read_recipe(name: object, base_directory: Path) -> Recipe:
    if not isinstance(name, str):
        raise InputError("name its 'recipe', in the grid's settings or on an axis.")
    path = base_directory / name
    return recipe_loader.read_recipe(path if path.is_file() else recipe_loader.find_recipe(name))


def _flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Settings:
    """Restore dotted keys, since TOML parses `model.width = 8` as nested tables."""
    flattened: Settings = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flattened |= _flatten_settings(value, f"{prefix}{key}.")
        else:
            flattened[prefix + key] = value
    return flattened


def _apply_settings(trial: Trial, settings: Settings, base_directory: Path) -> Trial:
    with error_context(f"cell {'-'.join(trial.labels)}"):
        return Trial(trial.labels, recipe_loader.override_settings(trial.recipe, settings, base_directory))


def _apply_shared_settings(trials: list[Trial], settings: Settings, base_directory: Path) -> list[Trial]:
    """Apply each setting to the trials that have it."""
    trial_settings: list[Settings] = [{} for _ in trials]
    for key, value in settings.items():
        indices = [
            index for index, trial in enumerate(trials) if recipe_loader.has_setting(trial.recipe, key)
        ]
        # A key that no trial has goes to all: another override may introduce it, or else it is reported.
        for index in indices or range(len(trials)):
            trial_settings[index][key] = value
    return [
        _apply_settings(trial, overrides, base_directory)
        for trial, overrides in zip(trials, trial_settings, strict=True)
    ]


def _apply_data(trials: list[Trial], data: Mapping[str, PathLike]) -> list[Trial]:
    valid_keys = [*dict.fromkeys(name for trial in trials for name in trial.recipe.sources), _TEST_DATA_KEY]
    if data.keys() - valid_keys:
        raise InputError(f"give --data as SOURCE=PATH, where SOURCE is one of: {', '.join(valid_keys)}.")
    updated_trials = []
    for labels, recipe in trials:
        recipe = recipe_loader.override_data(
            recipe, {name: data[name] for name in recipe.sources if name in data}
        )
        if _TEST_DATA_KEY in data and _TEST_DATA_KEY not in recipe.sources:
            suites = [*recipe.suites, str(data[_TEST_DATA_KEY])]
            recipe = recipe_loader.override_settings(recipe, {"suites": suites})
        updated_trials.append(Trial(labels, recipe))
    return updated_trials
