"""Loading and registering models. Importing this package imports neither torch nor openai."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, TypeVar

from propter.errors import InputError, format_suggestion
from propter.models.base import Model, Solver, run_prediction
from propter.registry import MODEL_REGISTRY
from propter.utils.config import get_field_names, parse_config
from propter.utils.storage import PathLike

__all__ = [
    "MANIFEST_FILE",
    "WEIGHTS_FILE",
    "Model",
    "check_model_class",
    "list_bundled_models",
    "load",
    "register_model",
    "resolve_model_directory",
    "run_prediction",
]

MANIFEST_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"

ModelT = TypeVar("ModelT", bound=Model)


def register_model(cls: type[ModelT]) -> type[ModelT]:
    """Let recipes and saved models refer to the TrainableModel `cls` by its `kind`. Usable as a decorator."""
    check_model_class(cls)
    MODEL_REGISTRY.register(vars(cls)["kind"], cls)
    return cls


def check_model_class(cls: object) -> None:
    """Raise InputError unless `cls` is a concrete TrainableModel with a valid `kind` and `config_class`."""
    from propter.models.trainable import TrainableModel

    if not (isinstance(cls, type) and issubclass(cls, TrainableModel)):
        raise InputError(f"expected a subclass of propter.TrainableModel, not {cls!r}.")
    kind = vars(cls).get("kind")  # an inherited kind would load as the parent class
    if not (isinstance(kind, str) and kind):
        raise InputError(f"{cls.__name__} must define the class attribute `kind` as a non-empty string.")
    if not (isinstance(cls.config_class, type) and is_dataclass(cls.config_class)):
        raise InputError(f"{cls.__name__}.config_class must be a dataclass, not {cls.config_class!r}.")
    if "kind" in get_field_names(cls.config_class):
        raise InputError(f"{cls.__name__}.config_class has a field 'kind', which is reserved.")
    if inspect.isabstract(cls):
        raise InputError(f"{cls.__name__} must implement {', '.join(sorted(cls.__abstractmethods__))}.")


def list_bundled_models() -> dict[str, Path]:
    """Return the directory of each trained model in the package, by name."""
    return {
        path.parent.name: path.parent
        for path in sorted(Path(__file__).parent.glob(f"weights/*/{MANIFEST_FILE}"))
    }


def load(model: PathLike | Model, settings: Mapping[str, Any] | None = None) -> Model:
    """Load a run directory, a bundled model by name, "solver", "hf:NAME" or "openai:NAME".

    `settings` configure a language model's prompting and decoding, such as `shots` and `temperature`.
    """
    settings = dict(settings or {})
    if isinstance(model, Model):
        return _reject_settings(model, settings)
    provider, colon, name = os.fspath(model).partition(":")
    if colon and provider.lower() in ("hf", "openai"):
        if not name.strip():
            raise InputError(f"name a model after '{provider}:'.")
        load_from_provider = _load_huggingface if provider.lower() == "hf" else _load_openai
        return load_from_provider(name.strip(), settings)
    if os.fspath(model).lower() == "solver" and not Path(model, MANIFEST_FILE).is_file():
        return _reject_settings(Solver(), settings)

    directory = resolve_model_directory(model)

    from propter.models.llm.huggingface import HuggingFaceConfig, HuggingFaceModel
    from propter.models.llm.language_model import LanguageModel
    from propter.models.serialization import load_model, read_model_class

    if issubclass(read_model_class(directory), LanguageModel):
        return HuggingFaceModel.from_run(directory, parse_config(HuggingFaceConfig, settings))
    return _reject_settings(load_model(directory), settings)


def resolve_model_directory(model: PathLike) -> Path:
    """Return the directory of `model`. A run directory takes precedence over a bundled model's name."""
    directory, name = Path(model), os.fspath(model)
    if (directory / MANIFEST_FILE).is_file():
        return directory
    if name.lower() in list_bundled_models():
        return list_bundled_models()[name.lower()]
    if (directory / "config.json").is_file():
        raise InputError(f"{directory} is a Hugging Face model, so call it 'hf:{directory}'.")
    if directory.is_dir():
        raise InputError(f"{directory} holds no {MANIFEST_FILE}. If its training was stopped, run it again.")
    suggestion = format_suggestion(name, [*list_bundled_models(), "solver"])
    raise InputError(
        f"no run directory or model is called {name!r}.{suggestion} "
        "A language model's name starts with 'hf:' or 'openai:'."
    )


def _load_huggingface(name: str, settings: Mapping[str, Any]) -> Model:
    from propter.models.llm.huggingface import HuggingFaceConfig, HuggingFaceModel

    return HuggingFaceModel.from_pretrained(name, parse_config(HuggingFaceConfig, settings))


def _load_openai(name: str, settings: Mapping[str, Any]) -> Model:
    from propter.models.llm.openai import OpenAIConfig, OpenAIModel

    return OpenAIModel(name, parse_config(OpenAIConfig, settings))


def _reject_settings(model: Model, settings: Mapping[str, Any]) -> Model:
    if settings:
        raise InputError(
            f"{next(iter(settings))!r} cannot be set: only a language model takes settings, as it is loaded."
        )
    return model
