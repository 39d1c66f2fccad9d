"""The base class of models that the trainer can train."""

import math
import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from propter.errors import InputError, error_context
from propter.example import Example
from propter.models.base import BatchedModel, remove_label
from propter.models.trace import Trace
from propter.utils.progress import ProgressCallback

Encoded = TypeVar("Encoded", bound=Sized)

_GPU_BYTES_PER_CPU_BATCH = 10**10


class EncodedExample(NamedTuple):
    """One item of a training batch: usually a question and its label."""

    encoded: Any
    label: Any


@dataclass(frozen=True)
class EmptyConfig:
    """The config of a model that has no settings."""


class TrainableModel(nn.Module, BatchedModel, Generic[Encoded]):
    """A torch module that recipes can train. A subclass defines `kind`, `encode` and `compute_logits`."""

    kind: ClassVar[str]  # its name in recipes and in model.json
    config_class: ClassVar[type] = EmptyConfig  # a dataclass whose fields are the model's settings
    # Limits of one inference batch on a CPU. They bound memory; see `batch_scale` for a GPU.
    max_batch_tokens: ClassVar[int] = 8_000
    max_batch_rows: ClassVar[float] = math.inf
    prefers_bf16: ClassVar[bool] = False  # whether precision="auto" may choose bf16
    shares_premise: ClassVar[bool] = False  # if so, more questions about a premise add no tokens to a batch
    is_exportable: ClassVar[bool] = False  # whether it has an `export` method
    supports_mps: ClassVar[bool] = False  # whether it runs on Apple's GPU, which lacks some operators
    progress = 1.0  # the completed fraction of the training stage; set by the trainer
    stage_index = 0  # of that stage

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    @abstractmethod
    def encode(self, example: Example) -> Encoded:
        """Return the input for `example`, which has no label or meta. Its `len` is the token count."""

    @abstractmethod
    def compute_logits(self, batch: Sequence[Encoded]) -> Tensor:
        """Return the log-odds of Yes, of shape (batch,)."""

    def forward(self, batch: Sequence[Encoded], labels: Sequence[Any]) -> Tensor:
        """Return the mean training loss of `batch`: by default, binary cross-entropy."""
        logits = self.compute_logits(batch).float()
        return F.binary_cross_entropy_with_logits(logits, logits.new_tensor(labels))

    def get_hidden_matrices(self) -> list[nn.Parameter]:
        """Return the parameters that Muon updates. AdamW updates the rest."""
        return []

    def encode_training_set(self, examples: Sequence[Example]) -> list[list[EncodedExample]]:
        """Return the encoded examples, in groups that shuffling keeps together."""
        return [[EncodedExample(self.encode_checked(example), example.label)] for example in examples]

    def split_microbatches(self, batch: Sequence[EncodedExample]) -> list[Sequence[EncodedExample]]:
        """Split `batch` into microbatches that fit in memory. The trainer accumulates their gradients."""
        return [batch]

    def calibrate(self, examples: Sequence[Example]) -> None:
        """Called once after training, with the validation examples."""

    def compute_retention_metrics(self) -> dict[str, float]:
        """Return metrics that fine-tuning should preserve. A run records them before and after training."""
        return {}

    def compute_trace(self, examples: Sequence[Example]) -> Trace | None:
        """Return the model's internal computation on one of the validation `examples`, for the report."""
        return None

    def prepare_for_bf16(self) -> None:
        """Called once on the training device, before training under bf16 autocast."""

    def get_fsdp_module(self) -> nn.Module | None:
        """Return the module to shard over several processes, which holds every parameter, or None for DDP."""
        return None

    def encode_checked(self, example: Example) -> Encoded:
        """Call `encode` without the label and meta, and add the example's location to an InputError."""
        with error_context(example.location):
            return self.encode(remove_label(example))

    @classmethod
    def get_default_device(cls) -> torch.device:
        if os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true"):
            return torch.device("cpu")
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if cls.supports_mps and torch.backends.mps.is_available() else "cpu")

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def batch_scale(self) -> int:
        """The factor on the batch limits. CPU-sized batches would leave a GPU mostly idle."""
        if self.device.type != "cuda":
            return 1
        total_memory = torch.cuda.get_device_properties(self.device).total_memory
        return max(1, total_memory // _GPU_BYTES_PER_CPU_BATCH)

    def trainable_state_dict(self) -> dict[str, Tensor]:
        """Return the tensors to save: parameters that require gradients, and persistent buffers."""
        tensors = {name: weight.detach() for name, weight in self.named_parameters() if weight.requires_grad}
        # A Hugging Face backbone loads its buffers from its own checkpoint.
        backbones = tuple(
            f"{name}." for name, module in self.named_modules() if hasattr(module, "save_pretrained")
        )
        persistent_names = self.state_dict().keys()
        for name, buffer in self.named_buffers():
            if name in persistent_names and not name.startswith(backbones):
                tensors[name] = buffer
        return tensors

    def load_trainable_state_dict(self, state_dict: Mapping[str, Tensor]) -> None:
        expected_shapes = {name: tensor.shape for name, tensor in self.trainable_state_dict().items()}
        if {name: tensor.shape for name, tensor in state_dict.items()} != expected_shapes:
            raise InputError("the saved weights do not fit the model's settings.")
        self.load_state_dict(state_dict, strict=False)

    def get_metadata(self) -> dict[str, Any]:
        """Return the JSON values that `from_metadata` needs besides the config, such as a vocabulary."""
        return {}

    @classmethod
    def from_examples(cls, config: Any, examples: Sequence[Example]) -> Self:
        """Build a model to be trained on `examples`."""
        return cls(config)

    @classmethod
    def from_metadata(cls, config: Any, metadata: Mapping[str, Any]) -> Self:
        """Build a model to load saved weights into."""
        return cls(config)

    @torch.inference_mode()
    def _predict(self, examples: list[Example], on_progress: ProgressCallback) -> list[float]:
        self.eval()
        p_yes = torch.empty(len(examples))
        for indices, batch in self._iter_batches(examples):
            p_yes[indices] = self.compute_logits(batch).float().sigmoid().cpu()
            on_progress(len(indices))
        return p_yes.tolist()

    def _iter_batches(self, examples: list[Example]) -> Iterator[tuple[list[int], list[Encoded]]]:
        """Yield indices and inputs. Sorting reduces padding and keeps a premise's questions adjacent."""
        scale = self.batch_scale
        max_tokens, max_rows = self.max_batch_tokens * scale, self.max_batch_rows * scale
        indices: list[int] = []
        batch: list[Encoded] = []
        token_count = 0
        sort_keys = [(len(example.premise), example.premise, index) for index, example in enumerate(examples)]
        for _, premise, index in sorted(sort_keys):
            encoded = self.encode_checked(examples[index])
            reuses_premise = self.shares_premise and batch and examples[indices[-1]].premise == premise
            if not reuses_premise:
                if batch and (token_count + len(encoded) > max_tokens or len(batch) >= max_rows):
                    yield indices, batch
                    indices, batch, token_count = [], [], 0
                token_count += len(encoded)
            indices.append(index)
            batch.append(encoded)
        if batch:
            yield indices, batch
