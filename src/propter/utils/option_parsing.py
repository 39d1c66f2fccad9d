"""Command-line option values, from text to Python objects."""

import re
from pathlib import Path
from typing import Any

from propter.errors import InputError
from propter.utils import storage


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    settings = {}
    for assignment in assignments or []:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
        settings[key.strip()] = _parse_value(text.strip())
    return settings


def parse_data(assignments: list[str] | None) -> dict[str, str]:
    """Return paths by source name, which is "" where it was omitted."""
    data: dict[str, str] = {}
    for assignment in assignments or []:
        is_bare = "=" not in assignment or Path(assignment).exists()
        source, path = ("", assignment) if is_bare else assignment.split("=", 1)
        if source in data:
            raise InputError(
                f"--data gives one source both {data[source]!r} and {path!r}. Use a recipe with two."
            )
        data[source] = path
    return data


def _parse_value(text: str) -> Any:
    """Parse a TOML value. Quotes and list brackets are optional, and `null` is None."""
    literals = {"null": None, "true": True, "false": False}
    if text.lower() in literals:
        return literals[text.lower()]
    try:
        return storage.parse_toml(f"value = {text}")["value"]
    except InputError:
        if "," in text:
            return [_parse_value(item.strip()) for item in text.strip("[]").split(",")]
        return float(text) if text.replace(".", "", 1).isdecimal() else text  # TOML has no .5


def parse_steps(text: str) -> list[int]:
    """Convert step numbers such as "1,3,2" to 0-based indices."""
    if not re.fullmatch(r"[\s,]*+(?:\d{1,9}(?:[\s,]++|\Z))+", text):
        raise InputError(f"expected comma-separated step numbers, as in 1,3, not {text!r}.")
    return [int(number) - 1 for number in re.findall(r"\d+", text)]


def parse_pairs(texts: list[str] | None) -> list[tuple[int, int]]:
    pairs = []
    for text in texts or []:
        if len(steps := parse_steps(text)) != 2:
            raise InputError(f"expected two step numbers, as in 1,3, not {text!r}.")
        pairs.append((steps[0], steps[1]))
    return pairs
