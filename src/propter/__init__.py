"""Propter teaches transformers causal reasoning, and measures whether they learned it."""

import typing as _typing

from propter.api import (
    Run,
    ask,
    audit,
    compare,
    estimate,
    evaluate,
    export,
    fetch,
    generate,
    load,
    plan,
    preconditions,
    predict,
    predictions,
    render,
    report,
    reproduce,
    stream,
    train,
)
from propter.errors import InputError
from propter.evaluation.question_answering import Answer
from propter.example import Example
from propter.models import Model, register_model
from propter.reporting.catalog import list_builtins
from propter.tasks import register_task

# TrainableModel is imported on first use, and is not in __all__, because it imports torch.
if _typing.TYPE_CHECKING:
    from propter.models.trainable import TrainableModel as TrainableModel
else:

    def __getattr__(name: str) -> object:
        if name != "TrainableModel":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from propter.models.trainable import TrainableModel

        return TrainableModel


list = list_builtins  # not in __all__, where `import *` would let it hide the built-in

__all__ = [
    "Answer",
    "Example",
    "InputError",
    "Model",
    "Run",
    "ask",
    "audit",
    "compare",
    "estimate",
    "evaluate",
    "export",
    "fetch",
    "generate",
    "load",
    "plan",
    "preconditions",
    "predict",
    "predictions",
    "register_model",
    "register_task",
    "render",
    "report",
    "reproduce",
    "stream",
    "train",
]
