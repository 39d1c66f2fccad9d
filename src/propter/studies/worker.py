"""The worker process that runs one trial, and the job that its parent sends it on stdin.

A job holds a recipe and the registered models and tasks. cloudpickle sends those of `__main__` by value,
so a worker never imports the user's script, which may have no `__main__` guard or be a notebook.
"""

import dataclasses
import inspect
import io
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

import cloudpickle

from propter.errors import InputError, exit_on_error
from propter.models import register_model
from propter.registry import MODEL_REGISTRY, TASK_REGISTRY
from propter.tasks import register_task
from propter.utils.config import parse_config

if TYPE_CHECKING:
    from propter.training.recipe import Recipe


class _JobPickler(cloudpickle.Pickler):  # type: ignore[misc]  # cloudpickle has no type hints
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and dataclasses.is_dataclass(obj) and obj.__module__ == "__main__":
            # `parse_config` evaluates string annotations, and a worker lacks the script's globals.
            obj.__annotations__ = inspect.get_annotations(obj, eval_str=True)
        return super().reducer_override(obj)


def serialize_job(recipe: "Recipe") -> bytes:
    model_class = MODEL_REGISTRY.registered.get(recipe.model.kind)
    tasks = list(TASK_REGISTRY.registered.values())
    buffer = io.BytesIO()
    try:
        _JobPickler(buffer).dump((recipe.to_dict(), model_class, tasks))
    except (pickle.PicklingError, TypeError, NameError) as error:
        raise InputError(
            f"cannot send the registered models and tasks to a worker process: {error}. "
            "Define them in a module that your script imports."
        ) from error
    return buffer.getvalue()


def start_worker(
    job: bytes, run_directory: Path, log_path: Path, environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Start a worker on `job`. It exits early when its stdin is closed."""
    command = [sys.executable, "-P", "-m", __name__, str(run_directory)]
    with log_path.open("a") as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment)
    assert process.stdin is not None
    pickle.dump(job, process.stdin)  # as plain bytes, which the worker can read before it imports torch
    process.stdin.flush()
    return process


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent closes the pipe or is killed
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and then closes the pipe
    job = pickle.load(sys.stdin.buffer)
    Thread(target=_exit_with_parent, daemon=True).start()

    # Importing torch takes seconds, during which the parent may exit.
    from propter.training.recipe import Recipe
    from propter.training.run import run_training

    with exit_on_error():
        recipe_dict, model_class, tasks = pickle.loads(job)
        if model_class is not None:
            register_model(model_class)
        for task in tasks:
            register_task(task)
        run_training(parse_config(Recipe, recipe_dict), Path(sys.argv[1]), evaluate=True)


if __name__ == "__main__":
    main()
