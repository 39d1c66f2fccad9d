"""Reading recipes by name or from files, and applying overrides to them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from propter import recipes
from propter.data import dataset, synthetic
from propter.errors import InputError, error_context, format_suggestion
from propter.tasks.axioms import axiom
from propter.training.recipe import Recipe, SourceConfig
from propter.utils import storage
from propter.utils.config import get_field_names, parse_config
from propter.utils.config_hash import get_unhashed_defaults
from propter.utils.storage import PathLike

_AXIOM_KEYS = {"rules", "facts", "question"}
_AXIOM_REFERENCE = re.compile(r"(?P<path>.+\.toml)(?P<suite_size>-\d+)?", re.IGNORECASE)
_MODEL_PATH_SETTINGS = ("pretrained", "ordinary_text")
# A model's kind and a source's data determine which other settings exist.
_SCHEMA_SETTINGS = ("kind", "data")
# These do not make two runs different.
_NON_IDENTITY_SETTINGS = ("description", "report_to")


class _Setting(NamedTuple):
    """The location of one value in a recipe's nested dict."""

    path: str  # such as "stages.0.lr"
    parent: dict[str, Any]
    name: str

    def matches(self, key: str) -> bool:
        return self.path == key or self.path.endswith(f".{key}")


def find_recipe(name: PathLike) -> Path:
    if Path(name).is_file():
        return Path(name)
    builtins = recipes.list_recipes() | recipes.list_axioms()
    if path := builtins.get(str(name).lower()):
        return path
    raise InputError(f"no recipe or file is called {str(name)!r}.{format_suggestion(str(name), builtins)}")


def read_recipe(path: Path) -> Recipe:
    """Read a TOML recipe, an axiom or a run's recipe.json. Paths in it are relative to its directory."""
    is_json = path.suffix.lower() == ".json"
    recipe_dict = storage.read_json(path) if is_json else storage.read_toml(path)
    if recipe_dict.keys() & _AXIOM_KEYS:
        recipe_dict = _build_axiom_recipe(path)
    with error_context(str(path)):
        recipe = parse_stored_recipe(recipe_dict) if is_json else parse_config(Recipe, recipe_dict)
        return _resolve_paths(recipe, path.parent)


def parse_stored_recipe(recipe_dict: Mapping[str, Any]) -> Recipe:
    """Parse a run's recipe.json. A generator setting that was added after the run gets its old behavior."""
    recipe = parse_config(Recipe, recipe_dict)
    sources = dict(recipe.sources)
    for name, source in recipe.sources.items():
        if source.generated:
            defaults = get_unhashed_defaults(source.generated.generator)
            missing_keys = (
                set(get_field_names(source.generated.generator)) - recipe_dict["sources"][name].keys()
            )
            if missing_keys <= defaults.keys():  # a run stores every setting, unlike a hand-written recipe
                generated = source.generated.with_settings({key: defaults[key] for key in missing_keys})
                sources[name] = replace(source, generated=generated)
    return replace(recipe, sources=sources)


def override_data(recipe: Recipe, data: Mapping[str, PathLike] | PathLike) -> Recipe:
    """Replace the data of sources by name. The name is optional if all sources have the same data."""
    data_by_source = data if isinstance(data, Mapping) else {"": data}
    overrides = {}
    for name, value in data_by_source.items():
        if not name and len({source.data for source in recipe.sources.values()}) > 1:
            raise InputError(f"say which source {str(value)!r} is for: {', '.join(recipe.sources)}.")
        if name and name not in recipe.sources:
            raise InputError(f"the recipe has no source {name!r}.{format_suggestion(name, recipe.sources)}")
        is_path = Path(value).exists() or not isinstance(value, str)
        for source_name in [name] if name else recipe.sources:
            overrides[f"sources.{source_name}.data"] = str(Path(value).absolute()) if is_path else value
    return override_settings(recipe, overrides)


def override_settings(recipe: Recipe, settings: Mapping[str, Any], base_directory: Path = Path()) -> Recipe:
    """Apply overrides. A key is a full path ("stages.0.lr") or a suffix ("lr"), which sets every match."""
    recipe_dict = recipe.to_dict()
    schema_overrides = {
        key: value for key, value in settings.items() if key.rpartition(".")[2] in _SCHEMA_SETTINGS
    }
    for (_, parent, name), value in _match_overrides(recipe_dict, schema_overrides):
        if parent[name] != value:
            for stale_name in parent.keys() - set(SourceConfig.get_setting_names()):
                del parent[stale_name]
            parent[name] = value
    recipe_dict = parse_config(Recipe, recipe_dict).to_dict()  # fills in the new schema's defaults
    for (_, parent, name), value in _match_overrides(recipe_dict, settings):
        parent[name] = value
    return _resolve_paths(parse_config(Recipe, recipe_dict), base_directory)


def has_setting(recipe: Recipe, key: str) -> bool:
    return any(setting.matches(key) for setting in _iter_settings(recipe.to_dict()))


def flatten_recipe(recipe: Recipe) -> dict[str, Any]:
    """Return the value of each setting by its full path."""
    return {
        path: parent[name]
        for path, parent, name in _iter_settings(recipe.to_dict())
        if not _get_children(parent[name])
    }


def diff_recipes(old_recipe: Recipe, new_recipe: Recipe) -> list[str]:
    """Return the paths of the settings that make the two recipes different runs."""
    old, new = flatten_recipe(old_recipe), flatten_recipe(new_recipe)
    return [
        path for path in old | new if old.get(path) != new.get(path) and path not in _NON_IDENTITY_SETTINGS
    ]


def _build_axiom_recipe(path: Path) -> dict[str, Any]:
    name = path.stem if path in recipes.list_axioms().values() else str(path.resolve())
    task = axiom.load_axiom(path)
    return {
        "description": task.summary,
        "model": {"kind": "looped", "readout": 4, "softness": 0.5},
        # An incomplete rule can fit every problem of training size, so validation uses larger ones.
        "sources": {"problems": {"data": name, "validation": f"{name}-{2 * task.training_size}"}},
        "stages": [{"epochs": 4, "lr": 0.04, "warmup_steps": 50}],
        "attempts": 4,
        "suites": [name],
        "task": name,
    }


def _match_overrides(
    recipe_dict: dict[str, Any], overrides: Mapping[str, Any]
) -> Iterator[tuple[_Setting, Any]]:
    """Yield each setting that a key of `overrides` matches, with its new value."""
    settings = list(_iter_settings(recipe_dict))
    for key, value in overrides.items():
        matches = [setting for setting in settings if setting.matches(key)]
        if not matches:
            known_keys = [setting.path if "." in key else setting.name for setting in settings]
            raise InputError(f"unknown setting {key!r}.{format_suggestion(key, known_keys)}")
        for setting in matches:
            yield setting, value


def _iter_settings(parent: dict[str, Any], prefix: str = "") -> Iterator[_Setting]:
    for name, value in parent.items():
        yield _Setting(prefix + name, parent, name)
        for infix, child in _get_children(value).items():
            yield from _iter_settings(child, f"{prefix}{name}.{infix}")


def _get_children(value: Any) -> dict[str, dict[str, Any]]:
    """Return the dicts that `value` consists of, by what each adds to a path."""
    if isinstance(value, list):
        return {f"{index}.": item for index, item in enumerate(value) if isinstance(item, dict)}
    return {"": value} if isinstance(value, dict) else {}


def _resolve_paths(recipe: Recipe, base_directory: Path) -> Recipe:
    """Make the paths in `recipe` absolute. A built-in name is never read as a path."""

    def resolve_name(name: str) -> str:
        if match := _AXIOM_REFERENCE.fullmatch(name):
            axiom_path = (base_directory / Path(match["path"]).expanduser()).resolve()
            return f"{axiom_path}{match['suite_size'] or ''}"
        if dataset.is_builtin(name) or name in recipe.get_test_split_suites():
            return name
        path = base_directory / Path(name).expanduser()
        if not path.exists():
            suggestion = "" if path.suffix[1:].isalpha() else synthetic.suggest_dataset(name)
            raise InputError(f"no file or generator is called {name!r}.{suggestion}")
        return str(path.resolve())

    recipe_dict = recipe.to_dict()
    recipe_dict["suites"] = [resolve_name(suite) for suite in recipe.suites]
    if recipe.task:
        recipe_dict["task"] = resolve_name(recipe.task)
    model_dict = recipe_dict["model"]
    for key in _MODEL_PATH_SETTINGS:
        value = model_dict.get(key)
        if value and isinstance(value, str) and (base_directory / value).exists():
            model_dict[key] = str((base_directory / value).resolve())
    for source_dict in recipe_dict["sources"].values():
        for key in ("data", "validation"):
            if source_dict[key]:
                source_dict[key] = resolve_name(source_dict[key])
    return parse_config(Recipe, recipe_dict)
