"""Synthetic data by name: training sets ("ts2"), suites ("flipped-12") and groups of suites ("paper").

An axiom's name or path refers both to its training set and to its family of suites.
"""

import gc
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from propter import recipes
from propter.data.files import MAX_ROWS
from propter.errors import InputError, error_context, format_suggestion
from propter.example import Example
from propter.tasks import list_tasks
from propter.tasks.axioms.axiom import Axiom, load_axiom, locate_axiom
from propter.tasks.base import Generator, SuiteFamily
from propter.tasks.names import Split
from propter.utils.config import apply_overrides, validate_value
from propter.utils.rng import SeededRandom
from propter.utils.storage import PathLike, check_not_input

_MAX_CHARACTERS = 5 * 10**9  # of all premises in memory at once


def list_training_sets() -> dict[str, Generator]:
    return {
        name.lower(): generator for task in list_tasks() for name, generator in task.training_sets.items()
    }


def list_families() -> dict[str, SuiteFamily]:
    return {name.lower(): family for task in list_tasks() for name, family in task.families.items()}


@dataclass(frozen=True)
class SyntheticDataset:
    name: str
    generator: Generator
    split: Split
    axiom: Axiom | None = None
    axiom_path: Path | None = None

    @property
    def input_paths(self) -> list[Path]:
        """The files that the examples are generated from."""
        return [*self.generator.input_paths, *([self.axiom_path] if self.axiom_path else [])]

    def iter_examples(self, seed: int = 0) -> Iterator[Example]:
        key = self.axiom.name if self.axiom else self.name  # the seed must not depend on a file's path
        examples = self.generator.iter_examples(self.split, SeededRandom(key, seed, self.split))
        return (replace(example, task=self.axiom) for example in examples) if self.axiom else examples

    def materialize(self, seed: int = 0) -> list[Example]:
        """Return all examples. Raise InputError if the size of the first implies too much memory."""
        first = next(examples := self.iter_examples(seed))
        max_count = min(MAX_ROWS, _MAX_CHARACTERS // len(first.premise))
        if (count := self.generator.count) > max_count:
            raise InputError(
                f"{self.name}: only {max_count:,} examples of this size can be held at once, not {count:,}. "
                "`propter generate` and `propter.stream` have no such limit."
            )
        with _disable_gc():
            return [first, *examples]

    def with_settings(self, settings: Mapping[str, Any], prefix: str = "") -> Self:
        return replace(self, generator=apply_overrides(self.generator, settings, prefix))


@contextmanager
def _disable_gc() -> Iterator[None]:
    """Examples have no reference cycles, and collection would take a quarter of the generation time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def find_dataset(name: str) -> SyntheticDataset | None:
    """Return the training set or suite called `name`, in any letter case, or None."""
    if generator := list_training_sets().get(name.lower()):
        return SyntheticDataset(name.lower(), generator, "train")
    if axiom := _find_axiom(name):
        return SyntheticDataset(name, axiom.training_sets[axiom.name], "train", axiom, locate_axiom(name))
    if not (match := re.fullmatch(r"(.+)-([0-9]{1,18})", name)):
        return None
    family_name, size = match[1], int(match[2])
    axiom = _find_axiom(family_name)
    with error_context(name):
        if family := list_families().get(family_name.lower()):
            return SyntheticDataset(f"{family_name.lower()}-{size}", family.generator(size), "test")
        if axiom:
            generator = axiom.families[axiom.name].generator(size)
            return SyntheticDataset(name, generator, "test", axiom, locate_axiom(family_name))
    return None


def _find_axiom(name: str) -> Axiom | None:
    return load_axiom(name) if locate_axiom(name) else None


def get_dataset(name: str) -> SyntheticDataset:
    if dataset := find_dataset(name):
        return dataset
    if suites := list_suites(name):
        raise InputError(f"{name!r} is a group of suites. Name one, such as {suites[0]!r}.")
    raise InputError(f"no training set or suite is called {name!r}.{suggest_dataset(name)}")


def list_suites(group: str) -> list[str]:
    """Return the standard suites of a family or a group of families, or [] for any other name."""
    if axiom := _find_axiom(group):
        return [f"{group}-{size}" for size in axiom.families[axiom.name].sizes]
    return [
        f"{name}-{size}"
        for name, family in list_families().items()
        if group.lower() in (name, family.group)
        for size in family.sizes
    ]


def is_synthetic(name: str) -> bool:
    return bool(list_suites(name) or find_dataset(name))


def suggest_dataset(name: str) -> str:
    groups = dict.fromkeys(family.group for family in list_families().values())
    suites = [suite for group in groups for suite in list_suites(group)]
    names = [*list_training_sets(), *groups, *list_families(), *suites, *recipes.list_axioms()]
    return format_suggestion(name, names) or " See `propter list`."


def configure_dataset(
    name: PathLike,
    settings: Mapping[str, Any] | None,
    count: int | None,
    split: Split | None,
    output: PathLike | None = None,
) -> SyntheticDataset:
    """Apply the overrides to the data set `name`. Raise InputError if `output` is a file that it reads."""
    overrides = dict(settings or {})
    if count is not None:
        overrides["count"] = count
    dataset = get_dataset(os.fspath(name)).with_settings(overrides)
    if output:
        check_not_input(Path(output), dataset.input_paths)
    return replace(dataset, split=validate_value(Split, split or dataset.split, "split"))
