"""Run-time checks of a public function's arguments against its type annotations."""

import inspect
import os
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

from propter.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")

_ACCEPTED_TYPES = {int: Integral, float: Real}  # numpy's scalars too
_TYPE_NAMES = {NoneType: "None", os.PathLike: "a path"}


def validate_arguments(function: Callable[P, T]) -> Callable[P, T]:
    """Wrap `function` so that an argument of the wrong type raises InputError."""

    signature = inspect.signature(function)

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        for name, argument in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            hint = parameter.annotation
            for value in argument if parameter.kind is parameter.VAR_POSITIONAL else [argument]:
                if not _matches_type(value, hint):
                    raise InputError(
                        f"the argument {name!r} of {function.__name__}() must be {_format_type(hint)}, "
                        f"not {type(value).__name__}: {reprlib.repr(value)}."
                    )
        return function(*args, **kwargs)

    return wrapper


def _matches_type(value: Any, hint: Any) -> bool:
    """The items of an Iterable are not checked, since that could consume it."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        return _matches_type(value, arguments[0])
    if origin in (Union, UnionType):
        return any(_matches_type(value, option) for option in arguments)
    if origin is Literal:  # the function's own check lists the choices
        return isinstance(value, tuple(map(type, arguments)))
    if origin is Mapping:
        return isinstance(value, Mapping) and all(
            all(map(_matches_type, item, arguments)) for item in value.items()
        )
    if origin in (Sequence, list, tuple):
        if not isinstance(value, Collection) or isinstance(value, str | bytes):
            return False
        if origin is tuple and ... not in arguments:
            return len(value) == len(arguments) and all(map(_matches_type, value, arguments))
        return all(_matches_type(item, arguments[0]) for item in value)
    if origin in _ACCEPTED_TYPES:
        return isinstance(value, _ACCEPTED_TYPES[origin]) and not isinstance(value, bool)
    return origin is Any or isinstance(value, origin)


def _format_type(hint: Any) -> str:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        return _format_type(arguments[0])
    if origin in (Union, UnionType):
        return " or ".join(map(_format_type, arguments))
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    parameters = f"[{', '.join(map(_format_type, arguments))}]" if arguments else ""
    return _TYPE_NAMES.get(origin) or getattr(origin, "__name__", "...") + parameters
