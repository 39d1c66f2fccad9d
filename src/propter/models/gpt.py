"""The model of Vashishtha et al.: GPT-2, with one token per keyword and one per character of a name."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from propter.errors import InputError, quote_truncated
from propter.example import Example
from propter.models.packing import PackedBatch, TokenizedExample, pack_batch
from propter.models.template_model import DEFAULT_KEYWORDS, TemplateModel
from propter.tasks import parse_example
from propter.tasks.grammar import Sentence, Slot
from propter.tasks.names import ALPHABET
from propter.utils.config import NonNegativeInt, PositiveFloat, PositiveInt, Probability, max_value

MAX_TOKENS = 10_000  # attention's memory is quadratic in this
MAX_PARAMETERS = 10**9  # each takes 16 bytes in training
IGNORE_INDEX = -1
_GPU_PAD_MULTIPLE = 64  # few distinct batch shapes, so that CUDA graphs can be replayed

# The vocabulary: the characters of names, the two answers, then the keywords.
_CHARACTER_IDS = {character: index for index, character in enumerate(ALPHABET)}
NO, YES, FIRST_KEYWORD_ID = range(len(ALPHABET), len(ALPHABET) + 3)


@dataclass(frozen=True)
class GPTConfig:
    layers: Annotated[PositiveInt, max_value(200)] = 12
    heads: PositiveInt = 8
    width: Annotated[PositiveInt, max_value(16_384)] = 512
    positions: Literal["none", "sinusoidal", "learned", "rotary"] = "none"
    max_positions: Annotated[PositiveInt, max_value(10_000)] = 1024  # rows of a learned position embedding
    dropout: Probability = 0.0
    loss: Literal["label", "next-token"] = "label"
    # Not in the paper. They let a small model learn in minutes, and keep its attention sharp on long texts.
    lookback: Annotated[NonNegativeInt, max_value(100)] = 0  # window of a causal convolution before attention
    normalised_attention: bool = False  # QK norm, with a query scale that grows with log(position)
    embedding_std: PositiveFloat = 0.02

    def __post_init__(self) -> None:
        if self.width % (2 * self.heads):
            raise InputError(f"the model's width ({self.width}) must be a multiple of twice its heads.")
        if (count := 12 * self.layers * self.width**2) > MAX_PARAMETERS:
            raise InputError(f"this decoder would have {count:,} weights; the limit is {MAX_PARAMETERS:,}.")


def _compute_angles(positions: Tensor, width: int) -> Tensor:
    """(..., width / 2), at the wavelengths of Vaswani et al."""
    return positions[..., None] * 10_000 ** -(torch.arange(0, width, 2, device=positions.device) / width)


def apply_rotary_embedding(x: Tensor, angles: Tensor) -> Tensor:
    x1, x2 = x.chunk(2, dim=-1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([x1 * cos - x2 * sin, x1 * sin + x2 * cos], dim=-1).to(x.dtype)


class Block(nn.Module):
    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config = config
        self.attention_norm = nn.LayerNorm(config.width)
        self.qkv_proj = nn.Linear(config.width, 3 * config.width)
        self.out_proj = nn.Linear(config.width, config.width)
        self.mlp_norm = nn.LayerNorm(config.width)
        self.up_proj = nn.Linear(config.width, 4 * config.width)
        self.down_proj = nn.Linear(4 * config.width, config.width)
        self.dropout = nn.Dropout(config.dropout)
        if config.lookback:
            self.conv_weight = nn.Parameter(0.2 * torch.randn(config.lookback, 1, config.width))
        if config.normalised_attention:
            self.attention_scale = nn.Parameter(torch.ones(config.heads))

    def forward(
        self, x: Tensor, packed: PackedBatch, attention_mask: Tensor, output_indices: Tensor | None = None
    ) -> Tensor:
        """`x` is (tokens, width). The result has only the rows at `output_indices`, if they are given."""
        y, slots = self._apply_attention(self.attention_norm(x), packed, attention_mask), packed.token_to_slot
        if output_indices is not None:
            x, slots = x.index_select(0, output_indices), slots[output_indices]
        x = x + self.dropout(self.out_proj(y.index_select(0, slots)))
        return x + self.dropout(self.down_proj(F.gelu(self.up_proj(self.mlp_norm(x)), approximate="tanh")))

    def _apply_attention(self, x: Tensor, packed: PackedBatch, mask: Tensor) -> Tensor:
        """(tokens, width) -> (rows * slots, width). `mask` is boolean or additive."""
        if self.config.lookback:  # a depthwise causal convolution along each path of the prefix tree
            shifted = x
            for weight in self.conv_weight:
                shifted = shifted.index_select(0, packed.parents)
                x = x.addcmul(shifted, weight)
        qkv = self.qkv_proj(x).index_select(0, packed.slot_to_token)
        qkv = qkv.view(*packed.subtree_sizes.shape, 3, self.config.heads, -1)
        q, k, v = (part.transpose(1, 2) for part in qkv.unbind(2))  # (rows, heads, slots, head width)
        if self.config.normalised_attention:
            # Softmax flattens as the number of keys grows, and a logarithmic scale compensates.
            positions = packed.get_slot_positions()[..., None]
            scale = self.attention_scale.square()[:, None, None] * (positions + 2).log() / 3
            q, k = F.rms_norm(q, q.shape[-1:]) * scale, F.rms_norm(k, k.shape[-1:])
        if self.config.positions == "rotary":
            angles = _compute_angles(packed.get_slot_positions(), q.shape[-1])
            q, k = apply_rotary_embedding(q, angles), apply_rotary_embedding(k, angles)
        dropout = self.config.dropout if self.training else 0.0
        dtype = x.dtype if x.is_cpu else v.dtype  # on a CPU, the backward pass is slower in bf16 than in fp32
        mask = mask.to(dtype) if mask.is_floating_point() else mask
        with torch.autocast(x.device.type, enabled=False):
            y = F.scaled_dot_product_attention(q.to(dtype), k.to(dtype), v.to(dtype), mask, dropout)
        return y.transpose(1, 2).reshape(-1, self.config.width)


class GPT(TemplateModel[TokenizedExample]):
    """For a new position encoding, subclass it and override `embed_tokens` or `compute_attention_bias`."""

    kind = "decoder"
    config_class = GPTConfig
    config: GPTConfig
    max_batch_tokens = 8_000
    prefers_bf16 = True

    def __init__(self, config: GPTConfig, keywords: Sequence[str] = DEFAULT_KEYWORDS) -> None:
        super().__init__(config, keywords)
        if FIRST_KEYWORD_ID + len(keywords) > 256:  # a token id is one byte
            raise InputError(f"a decoder can learn at most {256 - FIRST_KEYWORD_ID} keywords.")
        self.embed = nn.Embedding(FIRST_KEYWORD_ID + len(keywords), config.width)  # tied to the output layer
        if config.positions == "learned":
            self.embed_position = nn.Embedding(config.max_positions, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = nn.ModuleList([Block(config) for _ in range(config.layers)])
        self.norm = nn.LayerNorm(config.width)
        self._tokenize_premise = lru_cache(maxsize=1)(self._tokenize)
        for name, module in self.named_modules():  # GPT-2's initialization
            if isinstance(module, nn.Linear | nn.Embedding):
                residual_count = 2 * config.layers if name.endswith(("out_proj", "down_proj")) else 1
                nn.init.normal_(module.weight, std=0.02 / math.sqrt(residual_count))
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)
        self.embed.weight.data *= config.embedding_std / 0.02

    def embed_tokens(self, ids: Tensor, positions: Tensor) -> Tensor:
        """Return the first block's input, (tokens, width), from `ids` and `positions`, both (tokens,)."""
        x = self.embed(ids)
        if self.config.positions == "learned":
            return x + self.embed_position(positions)
        if self.config.positions == "sinusoidal":
            angles = _compute_angles(positions, self.config.width)
            sinusoids = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)
            return x * math.sqrt(self.config.width) + sinusoids  # unscaled, the sinusoids would dominate
        return x

    def compute_attention_bias(self, positions: Tensor) -> Tensor | None:
        """Return a bias on every block's attention logits, broadcastable to (rows, heads, queries, keys).

        `positions` is (rows, 1, slots). A row packs several examples, so take distances from it, and not
        from slot indices: `positions[..., :, None] - positions[..., None, :]`. The caller adds the mask.
        """
        return None

    def get_hidden_matrices(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.blocks.parameters() if parameter.ndim == 2]

    def encode(self, example: Example) -> TokenizedExample:
        premise, question = parse_example(example)
        tokens = TokenizedExample(self._tokenize_premise(premise), self._tokenize([question]))
        limit, reason = MAX_TOKENS, f"a decoder reads at most {MAX_TOKENS:,}"
        if self.config.positions == "learned" and self.config.max_positions < limit:
            limit = self.config.max_positions
            reason = f"this model has {limit:,} learned positions ('max_positions')"
        if len(tokens) > limit:
            raise InputError(f"the text is {len(tokens):,} tokens long, and {reason}.")
        return tokens

    def _tokenize(self, sentences: Sequence[Sentence]) -> bytes:
        ids = bytearray()
        for template, names, members in sentences:
            remaining_names = iter(names)
            for word in template.words:
                if word is Slot.NAME:
                    ids += _tokenize_name(next(remaining_names))
                elif word is Slot.SET:
                    comma = bytes([FIRST_KEYWORD_ID + self.get_keyword_index(",")])
                    ids += comma.join(map(_tokenize_name, members))
                else:
                    ids.append(FIRST_KEYWORD_ID + self.get_keyword_index(word))
        return bytes(ids)

    def compute_next_token_logits(self, packed: PackedBatch, output_indices: Tensor) -> Tensor:
        """(outputs, vocabulary). The last block computes only the tokens at `output_indices`."""
        x = self.dropout(self.embed_tokens(packed.ids, packed.positions))
        mask = packed.build_attention_mask()
        if (bias := self.compute_attention_bias(packed.get_slot_positions())) is not None:
            mask = torch.where(mask, bias, -torch.inf)
        *inner_blocks, last_block = self.blocks
        for block in inner_blocks:
            x = block(x, packed, mask)
        x = last_block(x, packed, mask, output_indices)
        with torch.autocast(self.device.type, enabled=False):  # bf16 logits are too coarse for a small loss
            return F.linear(self.norm(x), self.embed.weight)

    def forward(self, batch: Sequence[TokenizedExample], labels: Sequence[bool]) -> Tensor:
        return self.compute_loss(*(tensor.to(self.device) for tensor in self.collate(batch, labels)))

    def collate(self, batch: Sequence[TokenizedExample], labels: Sequence[bool]) -> list[Tensor]:
        pad_multiple = _GPU_PAD_MULTIPLE if self.device.type == "cuda" else 1
        packed, paths = pack_batch(batch, torch.device("cpu"), pad_multiple=pad_multiple)
        indices = [path[-1] for path in paths]
        targets = [YES if label else NO for label in labels]
        if self.config.loss == "next-token":
            indices += [index for path in paths for index in path[:-1]]
            targets += [target for tokens in batch for target in tokens.premise[1:] + tokens.question]
        padding = -len(indices) % pad_multiple
        return [packed.ids.new_tensor([indices + [0] * padding, targets + [IGNORE_INDEX] * padding]), *packed]

    def compute_loss(self, *tensors: Tensor) -> Tensor:
        (output_indices, targets), *packed = tensors
        logits = self.compute_next_token_logits(PackedBatch(*packed), output_indices)
        return F.cross_entropy(logits, targets, ignore_index=IGNORE_INDEX)

    def compute_logits(self, batch: Sequence[TokenizedExample]) -> Tensor:
        packed, paths = pack_batch(batch, self.device)
        logits = self.compute_next_token_logits(packed, packed.ids.new_tensor([path[-1] for path in paths]))
        return logits[:, YES] - logits[:, NO]


def _tokenize_name(name: str) -> bytes:
    try:
        return bytes([_CHARACTER_IDS[character] for character in name])
    except KeyError as error:
        message = f"the name {quote_truncated(name)} contains {error}"
        raise InputError(f"{message}, and a decoder supports only a-z, A-Z and 0-9.") from None
