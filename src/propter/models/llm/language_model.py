"""A pretrained language model that answers any task's prompt, and can be fine-tuned to.

The prompts of a batch form one prefix tree, so the shots and a premise are computed once.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from jinja2 import TemplateError
from torch import Tensor, nn

from propter.errors import InputError, error_context
from propter.example import Example, group_by_pair
from propter.models.onednn import OneDnnLinear
from propter.models.packing import TokenizedExample, get_common_prefix_length, pack_batch
from propter.models.pretrained import MAX_TOKENS, PretrainedModel, ShardableConfig
from propter.models.trainable import EncodedExample
from propter.tasks import prompts
from propter.utils import storage
from propter.utils.config import Probability, parse_config
from propter.utils.config_hash import OMIT_DEFAULT_FROM_HASH
from propter.utils.progress import ProgressCallback, log_info
from propter.utils.rng import SeededRandom

TokenIds = tuple[int, ...]

_PERPLEXITY_TEXT = Path(__file__).with_name("perplexity_text.txt")
_MIN_TREE_TOKENS = 640  # attention's cost is quadratic in the size of a tree
# Config keys that limit a token's context. A larger tree would override them, or be truncated by them.
_CONTEXT_LIMIT_KEYS = ("max_position_embeddings", "sliding_window", "window_size", "attention_chunk_size")
_MASKED_LAYER_TYPES = {"full_attention", "sliding_attention", "chunked_attention"}


@dataclass(frozen=True)
class LanguageModelConfig(ShardableConfig):
    pretrained: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    bare: Probability = 0.75  # instruction drop rate in training; the instruction doubles a prompt's cost
    ordinary_text: str | None = None  # a text file whose perplexity measures forgetting
    chat_template_kwargs: dict[str, Any] = field(default_factory=dict, metadata=OMIT_DEFAULT_FROM_HASH)


@dataclass(frozen=True)
class _Metadata:
    revision: str | None
    answers_in_context: bool = False  # absent from runs that were trained on Yes and No tokenized alone


class LanguageModel(PretrainedModel[TokenIds]):
    kind = "language"
    is_exportable = True
    supports_mps = True
    config_class = LanguageModelConfig
    config: LanguageModelConfig

    def __init__(
        self,
        config: LanguageModelConfig,
        revision: str | None = None,
        *,
        answers_in_context: bool = True,
    ) -> None:
        super().__init__(config, revision)
        self.answers_in_context = answers_in_context
        self.set_chat_template_kwargs({})

    def set_chat_template_kwargs(self, overrides: Mapping[str, Any]) -> None:
        """Use the config's template variables with `overrides`, and find the answer tokens under them."""
        self._chat_template_kwargs = {**self.config.chat_template_kwargs, **overrides}
        template_words = re.findall(r"\w+", str(self.tokenizer.chat_template or ""))
        for name in self._chat_template_kwargs:
            if name not in template_words:
                raise InputError(
                    f"'chat_template_kwargs' sets {name!r}, and {self.config.pretrained} has no chat "
                    "template that uses it."
                )
        try:
            self.get_generation_prompt()
        except (TemplateError, TypeError, ValueError) as error:
            raise InputError(
                f"the chat template of {self.config.pretrained} fails with 'chat_template_kwargs' "
                f"{self._chat_template_kwargs}: {error}"
            ) from None
        # Every prompt loses its last `_merged_token_count` tokens, and gains `_answer_prefix`.
        self._merged_token_count, self._answer_prefix = 0, TokenIds()
        if self.answers_in_context and not self.is_encoder_decoder:
            self._align_answer_tokens()
        else:
            space = "" if self.tokenizer.chat_template else " "
            self.set_answer_ids(self.encode_text(f"{space}No"), self.encode_text(f"{space}Yes"))

    def _align_answer_tokens(self) -> None:
        """Take the answer ids from where the tokens of prompt + No and prompt + Yes diverge.

        SentencePiece encodes "Yes" alone as "▁Yes", but as "Yes" after a newline. A trailing space
        merges into the answer's token, and a space that both answers start with belongs to the prompt.
        """
        text = self._format_chat(prompts.INSTRUCTION)
        space = " " if self._format_chat(prompts.INSTRUCTION, "Yes").startswith(f"{text} ") else ""
        prompt_ids = self._encode_chat(text)
        no_ids, yes_ids = self._encode_chat(f"{text}{space}No"), self._encode_chat(f"{text}{space}Yes")
        answer_index = get_common_prefix_length(no_ids, yes_ids)
        unchanged_count = get_common_prefix_length(prompt_ids, yes_ids[:answer_index])
        self._merged_token_count = len(prompt_ids) - unchanged_count
        self._answer_prefix = yes_ids[unchanged_count:answer_index]
        self.set_answer_ids(no_ids[answer_index:], yes_ids[answer_index:])

    def get_metadata(self) -> dict[str, Any]:
        return super().get_metadata() | {"answers_in_context": self.answers_in_context}

    @classmethod
    def from_metadata(cls, config: Any, metadata: Mapping[str, Any]) -> Self:
        saved = parse_config(_Metadata, metadata)
        return cls(config, saved.revision, answers_in_context=saved.answers_in_context)

    def _load_backbone(self, backbone_config: Any, options: dict[str, Any]) -> nn.Module:
        from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

        if any(name.endswith("ForMaskedLM") for name in backbone_config.architectures or []):
            raise InputError(f"{self.config.pretrained} is an encoder, and cannot generate an answer.")
        self.is_encoder_decoder: bool = backbone_config.is_encoder_decoder
        self._text_config = backbone_config.get_text_config()
        limits = [getattr(self._text_config, key, None) for key in _CONTEXT_LIMIT_KEYS]
        self._context_limit = min((n for n in limits if isinstance(n, int) and n > 0), default=math.inf)
        auto_class = AutoModelForSeq2SeqLM if self.is_encoder_decoder else AutoModelForCausalLM
        return auto_class.from_pretrained(self.config.pretrained, **options)

    def _get_tied_vocabulary_size(self, backbone_config: Any) -> int | None:
        # FLAN-T5's config claims a tie that its weights do not have.
        is_tied = (
            getattr(backbone_config, "tie_word_embeddings", False) and not backbone_config.is_encoder_decoder
        )
        return backbone_config.get_text_config().vocab_size if is_tied else None

    def prepare_for_bf16(self) -> None:
        _ = self._supports_tree_mask  # cached now, outside autocast
        super().prepare_for_bf16()

    def get_fsdp_module(self) -> nn.Module | None:
        if self.config.fsdp:
            _ = self._supports_tree_mask  # cached now, since a sharded forward pass needs every process
        return super().get_fsdp_module()

    @property
    def supports_padding(self) -> bool:
        """Whether the attention mask hides padding. A recurrent model may ignore it."""
        return self.is_encoder_decoder or self._supports_tree_mask

    def _format_chat(self, prompt: str, reply: str | None = None) -> str:
        if not self.tokenizer.chat_template:
            return prompt if reply is None else f"{prompt} {reply}"
        chat = [{"role": "user", "content": prompt}]
        if reply is not None:
            chat.append({"role": "assistant", "content": reply})
        return self.tokenizer.apply_chat_template(
            chat, tokenize=False, add_generation_prompt=reply is None, **self._chat_template_kwargs
        )

    def _encode_chat(self, text: str, limit: int = MAX_TOKENS) -> TokenIds:
        has_template = bool(self.tokenizer.chat_template)  # a template writes its own special tokens
        return tuple(self.tokenize(text, limit, add_special_tokens=not has_template).input_ids)

    def get_generation_prompt(self) -> str:
        """Return the text that the chat template puts between a prompt and the reply."""
        return self._format_chat(prompts.INSTRUCTION).rpartition(prompts.INSTRUCTION)[2]

    def encode_prompt(self, prompt: str) -> TokenIds:
        """Return the token ids that precede the answer's first token."""
        limit = self.max_length + self._merged_token_count - len(self._answer_prefix)
        ids = self._encode_chat(self._format_chat(prompt), limit)
        return ids[: len(ids) - self._merged_token_count] + self._answer_prefix

    def encode(self, example: Example) -> TokenIds:
        return self.encode_prompt(prompts.format_prompt(example))

    def encode_training_set(self, examples: Sequence[Example]) -> list[list[EncodedExample]]:
        def encode_example(example: Example) -> EncodedExample:
            formatter = prompts.format_question if rng.bernoulli(self.config.bare) else prompts.format_prompt
            with error_context(example.location):
                return EncodedExample(self.encode_prompt(formatter(example)), example.label)

        rng = SeededRandom("bare")
        return [[encode_example(example) for example in group] for group in group_by_pair(examples)]

    def split_microbatches(self, batch: Sequence[EncodedExample]) -> list[Sequence[EncodedExample]]:
        groups = self._batch_by_prefix([example.encoded for example in batch], answer_length=1)
        return [[batch[row] for row in rows] for rows in groups]

    def _batch_by_prefix(self, batch: Sequence[TokenIds], answer_length: int = 0) -> Iterator[list[int]]:
        """Yield the row indices of each forward pass, with `answer_length` tokens reserved per prompt."""
        if self.is_encoder_decoder:  # a bidirectional encoder cannot share a prefix
            yield from self.bucket_by_length(range(len(batch)), lambda row: len(batch[row]))
            return
        limit = min(max(_MIN_TREE_TOKENS * self.batch_scale, 3 * max(map(len, batch))), self._context_limit)
        rows, size = list[int](), 0
        for row in sorted(range(len(batch)), key=batch.__getitem__):
            shared_length = get_common_prefix_length(batch[row], batch[rows[-1]]) if rows else 0
            size += len(batch[row]) + answer_length - shared_length
            if rows and (size > limit or not self._supports_tree_mask):
                yield rows
                rows, size = [], len(batch[row]) + answer_length
            rows.append(row)
        yield rows

    @cached_property
    def _supports_tree_mask(self) -> bool:
        if self.is_encoder_decoder:
            return False
        layer_types = set(getattr(self._text_config, "layer_types", None) or ())
        # Only the standard attention interface is sure to accept a 4D mask with position ids.
        accepts_mask = self.backbone.is_backend_compatible() and layer_types <= _MASKED_LAYER_TYPES
        if accepts_mask and self._verify_tree_logits():
            return True
        log_info(f"{self.config.pretrained} does not support a prefix tree, so it runs one prompt at a time.")
        return False

    @torch.no_grad()
    def _verify_tree_logits(self) -> bool:
        """Whether a tree gives the logits of separate prompts. A model can accept a mask and ignore it."""
        batch = [tuple(self.encode_text(f"It is {end}")) for end in ("a cause of rain", "not a cause of it")]
        was_training = self.training
        self.eval()
        is_fp32 = all(parameter.dtype == torch.float32 for parameter in self.parameters())
        with torch.autocast(self.device.type, torch.bfloat16, enabled=not is_fp32):
            expected = torch.cat([self._compute_last_logits([ids]) for ids in batch])
            error = (self._compute_last_logits(batch) - expected).abs().mean()
        self.train(was_training)
        return bool(error <= expected.std() * (1e-4 if is_fp32 else 0.05))

    def _compute_last_logits(self, batch: Sequence[TokenIds], count: int = 1) -> Tensor:
        """(batch * count, vocabulary) at the last `count` tokens of each prompt of a causal model."""
        if len(batch) == 1:
            output = self.backbone(**self.pad_batch(batch), use_cache=False, logits_to_keep=count)
            return output.logits[0, -count:].float()
        tree, paths = pack_batch([TokenizedExample((), ids) for ids in batch], self.device, single_row=True)
        dtype = self.backbone.dtype
        output = self.backbone(
            input_ids=tree.ids[None],
            position_ids=tree.positions[None],
            attention_mask=torch.where(tree.build_attention_mask(), 0, torch.finfo(dtype).min).to(dtype),
            use_cache=False,
            logits_to_keep=tree.ids.new_tensor([token for path in paths for token in path[-count:]]),
        )
        return output.logits[0].float()

    def compute_first_token_logits(self, batch: Sequence[TokenIds]) -> Tensor:
        if self.is_encoder_decoder:
            return super().compute_first_token_logits(batch)
        return self._compute_last_logits(batch)

    def forward(self, batch: Sequence[TokenIds], labels: Sequence[bool]) -> Tensor:
        """The loss is on the answer token, and for a causal model also on the EOS token after it."""
        if self.is_encoder_decoder:
            return super().forward(batch, labels)
        answer_ids = self.get_target_ids(labels)
        sequences = [(*ids, answer_id) for ids, answer_id in zip(batch, answer_ids.tolist(), strict=True)]
        targets = F.pad(answer_ids[:, None], (0, 1), value=self.tokenizer.eos_token_id)  # (batch, 2)
        return 2 * F.cross_entropy(self._compute_last_logits(sequences, 2), targets.flatten())

    def iter_likelihoods(self, batch: Sequence[TokenIds]) -> Iterator[tuple[int, float, float]]:
        """Yield each row's index, its P(yes), and P(Yes) + P(No) over the top token's probability."""
        self.eval()
        for rows in self._batch_by_prefix(batch) if batch else []:
            with torch.inference_mode(), OneDnnLinear():
                logits = self.compute_first_token_logits([batch[row] for row in rows])
                p_yes = self.compute_log_odds(logits).sigmoid()
                answer_mass = (logits[:, [self.no_id, self.yes_id]].logsumexp(1) - logits.amax(1)).exp()
            yield from zip(rows, p_yes.tolist(), answer_mass.tolist(), strict=True)

    def _predict(self, examples: list[Example], on_progress: ProgressCallback) -> list[float]:
        p_yes = [0.0] * len(examples)
        for row, probability, _ in self.iter_likelihoods(list(map(self.encode_checked, examples))):
            p_yes[row] = probability
            on_progress(1)
        return p_yes

    @torch.no_grad()  # FSDP could not train after a first forward pass in inference mode
    def compute_retention_metrics(self) -> dict[str, float]:
        """Perplexity, by paragraph. An encoder-decoder predicts a paragraph's second half from its first."""
        with storage.open_text(Path(self.config.ordinary_text or _PERPLEXITY_TEXT)) as file:
            paragraphs = [self.encode_text(line.strip()) for line in file]
        self.eval()
        total_loss, token_count = 0.0, 0
        for paragraph in paragraphs:
            for ids in torch.tensor([paragraph], device=self.device).split(min(self.max_length, 512), dim=1):
                if ids.numel() > 1:
                    inputs, labels = ids.chunk(2, dim=1) if self.is_encoder_decoder else (ids, ids)
                    target_count = labels.numel() if self.is_encoder_decoder else labels.numel() - 1
                    loss = self.backbone(input_ids=inputs, labels=labels.contiguous()).loss
                    total_loss += float(loss) * target_count
                    token_count += target_count
        if not token_count:
            raise InputError(f"{self.config.ordinary_text} contains no text.")
        return {"perplexity": math.exp(total_loss / token_count)}
