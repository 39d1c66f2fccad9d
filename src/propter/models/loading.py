"""The dtype and the devices in which a Hugging Face backbone's weights are loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from propter.errors import InputError


@dataclass(frozen=True)
class LoadOptions:
    dtype: torch.dtype = torch.float32  # not the stored dtype: T5 overflows in fp16
    device_map: str | None = None  # as in `transformers`; None loads on the CPU
    bf16_autocast: bool = False  # if so, the linear layers that LoRA freezes are loaded in bf16


# Not an argument of `from_examples` and `from_metadata`, which users' models override.
_load_options: ContextVar[LoadOptions | None] = ContextVar("load_options", default=None)


def get_load_options() -> LoadOptions:
    return _load_options.get() or LoadOptions()


@contextmanager
def use_load_options(options: LoadOptions) -> Iterator[None]:
    """Apply `options` to every pretrained model that is constructed in this context."""
    token = _load_options.set(options)
    try:
        yield
    finally:
        _load_options.reset(token)


@contextmanager
def create_linear_layers_in_bf16(tied_vocabulary_size: int | None) -> Iterator[None]:
    """`from_pretrained` loads each tensor in its parameter's dtype, so these layers get no fp32 copy.

    The embedding with `tied_vocabulary_size` rows counts as one, since it is the output layer's weight.
    """

    def cast_parameter(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        is_tied = isinstance(module, nn.Embedding) and module.num_embeddings == tied_vocabulary_size
        if isinstance(module, nn.Linear) or is_tied:
            parameter.data = parameter.data.bfloat16()  # in place, so that a tied embedding stays tied

    with register_module_parameter_registration_hook(cast_parameter):
        yield


@contextmanager
def transformers_context(name: str) -> Iterator[None]:
    """Convert load failures to InputError, and silence progress bars and unused-weight warnings."""
    from transformers import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the pretrained model {name!r}: {str(error).splitlines()[0]}") from None
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
