"""The built-in recipes, studies and example axioms: the TOML files in this package."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path


def list_recipes() -> dict[str, Path]:
    return _find_files("*.toml")


def list_axioms() -> dict[str, Path]:
    return _find_files("axioms/*.toml")


def list_studies() -> dict[str, Path]:
    return _find_files("studies/*.toml")


def read_descriptions(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: tomllib.loads(path.read_text("utf-8"))["description"] for name, path in files.items()}


@cache
def _find_files(pattern: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob(pattern))}
