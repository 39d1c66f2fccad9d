"""Validation of settings from TOML, JSON or `--set` against the type annotations of a dataclass."""

import dataclasses
import sys
from collections.abc import Callable, Iterable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from propter.errors import InputError, format_suggestion

T = TypeVar("T")


class Constraint(NamedTuple):
    description: str  # completes "must be ..."
    is_valid: Callable[[Any], bool]


def max_value(limit: int) -> Constraint:
    """Return an upper bound, for a setting that could exhaust memory or time."""
    return Constraint(f"at most {limit:,}", lambda value: value <= limit)


PositiveInt = Annotated[int, Constraint("at least 1", lambda value: value >= 1)]
NonNegativeInt = Annotated[int, Constraint("at least 0", lambda value: value >= 0)]
PositiveFloat = Annotated[float, Constraint("above 0", lambda value: value > 0)]
NonNegativeFloat = Annotated[float, Constraint("at least 0", lambda value: value >= 0)]
Probability = Annotated[float, Constraint("between 0 and 1", lambda value: 0 <= value <= 1)]
# Inclusive. A single number n is parsed as (n, n).
IntRange = Annotated[
    tuple[NonNegativeInt, NonNegativeInt], Constraint("[low, high]", lambda value: value[0] <= value[1])
]

_TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def get_field_names(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def check_unknown_keys(keys: Iterable[str], valid_keys: list[str], prefix: str = "") -> None:
    for key in keys:
        if key not in valid_keys:
            raise InputError(f"unknown setting {prefix + key!r}.{format_suggestion(key, valid_keys)}")


def parse_config(cls: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Build the dataclass `cls`. Raises InputError for an unknown or missing key, or an invalid value."""
    hints = get_type_hints(cls, include_extras=True)
    fields = {field.name: field for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
    check_unknown_keys(values, list(fields), prefix)
    for key, field in fields.items():
        if key not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"the setting {prefix + key!r} is missing.")
    return cls(**{key: validate_value(hints[key], value, prefix + key) for key, value in values.items()})


def apply_overrides(config: T, overrides: Mapping[str, Any], prefix: str = "") -> T:
    """Return a validated copy of the dataclass `config` with `overrides` applied."""
    values = {name: getattr(config, name) for name in get_field_names(config)}
    return parse_config(type(config), {**values, **overrides}, prefix)


def validate_value(hint: Any, value: Any, key: str) -> Any:
    """Return `value` converted to the type `hint`, or raise an InputError that names `key`."""

    def require(condition: bool, expected: str) -> None:
        if not condition:
            raise InputError(f"the setting {key!r} must be {expected}, not {value!r}.")

    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if origin is Annotated:
        converted = validate_value(arguments[0], value, key)
        for constraint in arguments[1:]:
            require(constraint.is_valid(converted), constraint.description)
        return converted
    if origin in (Union, UnionType) and arguments[1] is NoneType:
        return None if value is None else validate_value(arguments[0], value, key)
    if origin is Literal:
        require(value in arguments, "one of " + ", ".join(arguments))
        return value
    if origin is tuple:
        is_variadic = arguments[-1] is Ellipsis
        if not isinstance(value, list | tuple):
            return (validate_value(arguments[0], value, key),) * (1 if is_variadic else len(arguments))
        require(is_variadic or len(value) == len(arguments), f"a list of {len(arguments)}")
        return tuple(validate_value(arguments[0], item, f"{key}.{index}") for index, item in enumerate(value))
    if origin is list:
        require(isinstance(value, list), "a list")
        return [validate_value(arguments[0], item, f"{key}.{index}") for index, item in enumerate(value)]
    if origin is dict:
        require(isinstance(value, dict), "a table")
        return {name: validate_value(arguments[1], item, f"{key}.{name}") for name, item in value.items()}
    if hint in _TYPE_NAMES:
        is_number = type(value) in (int, float) and abs(value) <= sys.float_info.max
        require(is_number if hint is float else type(value) is hint, _TYPE_NAMES[hint])
        return hint(value)
    require(isinstance(value, dict), "a table")
    if hasattr(hint, "from_dict"):  # a table whose keys depend on one of its values
        return hint.from_dict(value, f"{key}.")
    return parse_config(hint, value, f"{key}.")
