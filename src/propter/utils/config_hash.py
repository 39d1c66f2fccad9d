"""Adding a setting without changing the names of existing run directories.

A default run directory is named after a hash of every setting, so a new field in a recipe, model or
generator config would stop earlier runs from resuming. Declare such a field as

    label_smoothing: float = field(default=0.0, metadata=OMIT_DEFAULT_FROM_HASH)

Its default must give the behavior from before the field existed. A built-in data set may set another
value; a stored recipe that lacks the field still gets the default.
"""

from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

_METADATA_KEY = "omit_default_from_hash"

OMIT_DEFAULT_FROM_HASH = {_METADATA_KEY: True}


def remove_unhashed_defaults(config: Any, config_dict: dict[str, Any]) -> None:
    """Delete from `config_dict` each marked field that has its default in the dataclass `config`."""
    for field in fields(config):
        value = getattr(config, field.name)
        if field.metadata.get(_METADATA_KEY) and value == _get_default(field):
            del config_dict[field.name]
        if is_dataclass(value) and field.name in config_dict:
            remove_unhashed_defaults(value, config_dict[field.name])


def get_unhashed_defaults(config: Any) -> dict[str, Any]:
    """Return the default of each marked field of the dataclass `config`."""
    return {field.name: _get_default(field) for field in fields(config) if field.metadata.get(_METADATA_KEY)}


def _get_default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()
