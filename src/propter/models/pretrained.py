"""The base class of models built on a Hugging Face model: loading, batching and yes/no scoring."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from propter.errors import InputError
from propter.example import Example
from propter.models.loading import create_linear_layers_in_bf16, get_load_options, transformers_context
from propter.models.lora import add_lora, merge_lora
from propter.models.onednn import OneDnnLinear
from propter.models.trainable import Encoded, EncodedExample, TrainableModel
from propter.utils.config import NonNegativeInt, max_value, parse_config
from propter.utils.config_hash import OMIT_DEFAULT_FROM_HASH
from propter.utils.progress import ProgressCallback

T = TypeVar("T")

MAX_TOKENS = 8_192  # attention's memory is quadratic in this


@dataclass(frozen=True)
class PretrainedConfig:
    pretrained: str = "google/flan-t5-base"  # a hub name or a directory
    lora_rank: Annotated[NonNegativeInt, max_value(1_024)] = 0  # 0 fine-tunes every weight
    # Scale each adapter by its weight's RMS. T5's weights differ tenfold, so no one learning rate suits all.
    relative_lora: bool = field(default=False, metadata=OMIT_DEFAULT_FROM_HASH)
    own_dropout: bool = True  # the backbone's dropout, which is slow on a CPU
    gradient_checkpointing: bool = field(default=False, kw_only=True, metadata=OMIT_DEFAULT_FROM_HASH)


@dataclass(frozen=True)
class ShardableConfig(PretrainedConfig):
    """The config of a model whose parameters are all in its backbone."""

    fsdp: bool = field(default=False, kw_only=True, metadata=OMIT_DEFAULT_FROM_HASH)

    def __post_init__(self) -> None:
        if self.fsdp and self.lora_rank:
            raise InputError(f"'fsdp' shards full fine-tuning: 'lora_rank' must be 0, not {self.lora_rank}.")


@dataclass(frozen=True)
class _Metadata:
    revision: str | None


class PretrainedModel(TrainableModel[Encoded]):
    """A saved model records the hub revision, so it always loads the backbone that it was trained with."""

    prefers_bf16 = True
    max_batch_tokens = 2_048

    def __init__(self, config: PretrainedConfig, revision: str | None = None) -> None:
        import transformers  # takes seconds, and template models do not need it
        from transformers.utils import hub

        super().__init__(config)
        load_options = get_load_options()
        with transformers_context(config.pretrained):
            config_path = hub.cached_file(config.pretrained, "config.json", revision=revision)
            self.revision = hub.extract_commit_hash(config_path, None)
            options: dict[str, Any] = {"revision": self.revision, "trust_remote_code": False}
            backbone_config = transformers.AutoConfig.from_pretrained(config.pretrained, **options)
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(config.pretrained, **options)
            options |= {"use_safetensors": True, "dtype": load_options.dtype}
            options |= {"device_map": load_options.device_map}
            has_bf16_layers = load_options.bf16_autocast and config.lora_rank
            tied_size = self._get_tied_vocabulary_size(backbone_config)
            with create_linear_layers_in_bf16(tied_size) if has_bf16_layers else nullcontext():
                self.backbone: Any = self._load_backbone(backbone_config, options)
        limit = getattr(backbone_config, "max_position_embeddings", None)
        self.max_length = min(MAX_TOKENS, limit, self.tokenizer.model_max_length) if limit else MAX_TOKENS
        if config.lora_rank:
            add_lora(self.backbone, config.lora_rank, is_relative=config.relative_lora)
        if config.gradient_checkpointing:
            _enable_gradient_checkpointing(self.backbone, config.pretrained)

    @abstractmethod
    def _load_backbone(self, backbone_config: Any, options: dict[str, Any]) -> nn.Module: ...

    def _get_tied_vocabulary_size(self, backbone_config: Any) -> int | None:
        """Return the row count of the embedding that the output layer is sure to share, if there is one."""
        return None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.train(mode and self.config.own_dropout)
        return self

    @property
    def device(self) -> torch.device:
        device = super().device  # "meta" if `device_map` offloads the first layer, whose hook moves inputs
        return torch.device("cpu") if device.type == "meta" else device

    def get_fsdp_module(self) -> nn.Module | None:
        return self.backbone if isinstance(self.config, ShardableConfig) and self.config.fsdp else None

    def prepare_for_bf16(self) -> None:
        for module in self.backbone.modules():
            if hasattr(module, "cast_input_dtype_enabled"):
                module.cast_input_dtype_enabled = False  # LoRA would copy to fp32, and autocast back
            if self.device.type == "cpu" and hasattr(module, "set_attn_implementation"):
                module.set_attn_implementation("eager")  # SDPA falls back to fp32 on a CPU

    def _predict(self, examples: list[Example], on_progress: ProgressCallback) -> list[float]:
        with OneDnnLinear():
            return super()._predict(examples, on_progress)

    def tokenize(self, text: str, limit: int, **options: Any) -> Any:
        tokens = self.tokenizer(text, return_offsets_mapping=True, verbose=False, **options)
        if len(tokens.input_ids) > limit:
            raise InputError(
                f"the text is {len(tokens.input_ids):,} tokens long, and {self.kind} on "
                f"{self.config.pretrained} reads at most {limit:,}."
            )
        return tokens

    def pad_batch(self, batch: Sequence[Sequence[int]], side: str = "right") -> dict[str, Tensor]:
        rows = [torch.tensor(row) for row in batch]
        pad = partial(pad_sequence, batch_first=True, padding_side=side)
        ids = pad(rows, padding_value=self.tokenizer.pad_token_id or 0)
        mask = pad([torch.ones_like(row) for row in rows])
        return {"input_ids": ids.to(self.device), "attention_mask": mask.to(self.device)}

    def encode_text(self, text: str) -> list[int]:
        """Return the token ids of `text`, without special tokens."""
        return self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids

    def set_answer_ids(self, no_ids: Sequence[int], yes_ids: Sequence[int]) -> None:
        """Take the first token of each answer as the class that is trained and scored."""
        if not (no_ids and yes_ids) or no_ids[0] == yes_ids[0]:
            raise InputError(f"{self.config.pretrained} has no distinct first tokens for Yes and No.")
        self.no_id, self.yes_id = no_ids[0], yes_ids[0]

    def get_target_ids(self, labels: Sequence[bool]) -> Tensor:
        return torch.tensor([self.yes_id if label else self.no_id for label in labels], device=self.device)

    def compute_first_token_logits(self, batch: Sequence[Any]) -> Tensor:
        """(batch, vocabulary) for the first token of an encoder-decoder's reply."""
        start = torch.full((len(batch), 1), self.backbone.config.decoder_start_token_id, device=self.device)
        output = self.backbone(**self.pad_batch(batch), decoder_input_ids=start, use_cache=False)
        return output.logits[:, 0].float()

    def compute_log_odds(self, logits: Tensor) -> Tensor:
        return logits[:, self.yes_id] - logits[:, self.no_id]

    def forward(self, batch: Sequence[Encoded], labels: Sequence[Any]) -> Tensor:
        return F.cross_entropy(self.compute_first_token_logits(batch), self.get_target_ids(labels))

    def compute_logits(self, batch: Sequence[Encoded]) -> Tensor:
        return self.compute_log_odds(self.compute_first_token_logits(batch))

    def export(self, directory: Path) -> None:
        """Write a directory that plain `transformers` loads. The adapters are merged in place."""
        merge_lora(self.backbone)
        with transformers_context(self.config.pretrained):
            self.backbone.save_pretrained(directory)
        self.tokenizer.save_pretrained(directory)

    def split_microbatches(self, batch: Sequence[EncodedExample]) -> list[Sequence[EncodedExample]]:
        return list(self.bucket_by_length(batch, lambda example: len(example.encoded)))

    def bucket_by_length(self, items: Sequence[T], get_length: Callable[[T], int]) -> Iterator[list[T]]:
        """Yield groups of items that need little padding and fit in one forward pass."""
        # The overhead of another pass, in tokens. It is mostly the gradient of each trainable weight.
        max_padding = (400 if self.training and not self.config.lora_rank else 100) * self.batch_scale
        max_tokens = self.max_batch_tokens * self.batch_scale
        bucket: list[T] = []
        for item in sorted(items, key=get_length):
            length = get_length(item)
            padding = length * len(bucket) - sum(map(get_length, bucket))
            if bucket and (length * (len(bucket) + 1) > max_tokens or padding > max_padding):
                yield bucket
                bucket = []
            bucket.append(item)
        if bucket:
            yield bucket

    def get_metadata(self) -> dict[str, Any]:
        return {"revision": self.revision}

    @classmethod
    def from_metadata(cls, config: Any, metadata: Mapping[str, Any]) -> Self:
        return cls(config, parse_config(_Metadata, metadata).revision)


def _enable_gradient_checkpointing(backbone: nn.Module, name: str) -> None:
    """The switch in `transformers` has no effect in eval mode, which `own_dropout=false` trains in."""
    from transformers.modeling_layers import GradientCheckpointingLayer

    layers = [module for module in backbone.modules() if isinstance(module, GradientCheckpointingLayer)]
    if not layers:
        raise InputError(f"{name} has no layers that support 'gradient_checkpointing'.")
    for layer in layers:
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
