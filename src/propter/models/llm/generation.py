"""Batched text generation, in which a reply depends on its own prompt only."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor

from propter.models.llm.language_model import LanguageModel, TokenIds
from propter.models.llm.prompted import PromptConfig
from propter.utils.rng import SeededRandom


class Reply(NamedTuple):
    token_ids: list[int]  # ends with a stop token, unless it is truncated
    truncated: bool


class ReplyGenerator:
    def __init__(self, model: LanguageModel, settings: PromptConfig, batch_size: int) -> None:
        from transformers import GenerationConfig

        self._model, self._settings, self._batch_size = model, settings, batch_size
        checkpoint_config = model.backbone.generation_config
        eos_ids = checkpoint_config.eos_token_id
        stop_ids = [model.tokenizer.eos_token_id, *(eos_ids if isinstance(eos_ids, list) else [eos_ids])]
        self._stop_ids = [token_id for token_id in stop_ids if token_id is not None]
        # `generate` takes every unset option, such as `repetition_penalty`, from this attribute.
        model.backbone.generation_config = GenerationConfig(
            bos_token_id=checkpoint_config.bos_token_id,
            decoder_start_token_id=checkpoint_config.decoder_start_token_id,
            eos_token_id=self._stop_ids or None,
            pad_token_id=model.tokenizer.eos_token_id,
        )

    def get_max_new_tokens(self, prompt: TokenIds) -> int:
        prefix_length = 0 if self._model.is_encoder_decoder else len(prompt)
        return min(self._settings.max_tokens, self._model.max_length - prefix_length)

    def iter_replies(self, prompts: Sequence[TokenIds]) -> Iterator[tuple[int, Reply]]:
        """Yield each prompt's index and its reply."""
        batch_size = self._batch_size if prompts and self._model.supports_padding else 1
        by_length = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
        for max_new_tokens, group in groupby(by_length, lambda i: self.get_max_new_tokens(prompts[i])):
            indices = list(group)
            for start in range(0, len(indices), batch_size):
                batch_indices = indices[start : start + batch_size]
                replies = self._generate_batch([prompts[index] for index in batch_indices], max_new_tokens)
                yield from zip(batch_indices, replies, strict=True)

    def _generate_batch(self, prompts: Sequence[TokenIds], max_new_tokens: int) -> list[Reply]:
        is_causal = not self._model.is_encoder_decoder
        inputs = self._model.pad_batch(prompts, "left" if is_causal else "right")
        processors = [_RowSampler(prompts, self._settings)] if self._settings.temperature else []
        output_ids = self._model.backbone.generate(
            **inputs, max_new_tokens=max_new_tokens, logits_processor=processors
        )
        reply_start = inputs["input_ids"].shape[1] if is_causal else 1
        return list(map(self._trim_reply, output_ids[:, reply_start:].tolist()))

    def _trim_reply(self, token_ids: list[int]) -> Reply:
        for index, token_id in enumerate(token_ids):
            if token_id in self._stop_ids:
                return Reply(token_ids[: index + 1], truncated=False)
        return Reply(token_ids, truncated=True)


class _RowSampler:
    """A logits processor that samples each row with its own RNG, and makes greedy search pick the sample."""

    def __init__(self, prompts: Sequence[TokenIds], settings: PromptConfig) -> None:
        self._temperature = settings.temperature
        seeds = [SeededRandom("sample", settings.seed, *prompt).randrange(2**53) for prompt in prompts]
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def __call__(self, input_ids: Any, scores: Tensor) -> Tensor:
        logits = (scores - scores.amax(1, keepdim=True)).cpu().double() / self._temperature
        samples = [
            probabilities.multinomial(1, generator=generator)
            for probabilities, generator in zip(logits.softmax(1), self._generators, strict=True)
        ]
        return torch.full_like(scores, -torch.inf).scatter(1, torch.stack(samples).to(scores.device), 0.0)
