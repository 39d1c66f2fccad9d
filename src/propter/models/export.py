"""Saves a fine-tuned model as a directory that plain `transformers` loads."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from propter.errors import InputError
from propter.models.pretrained import PretrainedModel
from propter.models.serialization import load_model


def export_model(model_directory: Path, output_directory: Path) -> None:
    """`output_directory` must be absent or empty, and appears only once it is complete."""
    if output_directory.is_file() or (output_directory.exists() and any(output_directory.iterdir())):
        raise InputError(f"{output_directory} would be overwritten. Choose another directory, or delete it.")
    model = load_model(model_directory)
    if not model.is_exportable:
        raise InputError(
            f"{model_directory} is a {model.kind} model, and only language and seq2seq can be exported."
        )
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output_directory.parent, prefix=".") as temp_directory:
        cast(PretrainedModel[Any], model).export(Path(temp_directory, "model"))
        Path(temp_directory, "model").replace(output_directory)
