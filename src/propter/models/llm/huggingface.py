"""A local Hugging Face language model, as published or fine-tuned."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, cast

import torch

from propter.errors import InputError, error_context
from propter.models.llm.generation import Reply, ReplyGenerator
from propter.models.llm.language_model import LanguageModel, LanguageModelConfig
from propter.models.llm.prompted import MIN_ANSWER_MASS, PromptConfig, PromptedModel
from propter.models.loading import LoadOptions, use_load_options
from propter.models.serialization import load_model
from propter.tasks.answer_extraction import extract_answer, strip_reasoning
from propter.utils.config import PositiveInt
from propter.utils.progress import ProgressCallback

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class HuggingFaceConfig(PromptConfig):
    scoring: Literal["auto", "likelihood", "text"] = "auto"
    batch_size: PositiveInt = 16  # the maximum number of replies that are generated together
    chat_template_kwargs: dict[str, Any] = field(default_factory=dict)
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    device_map: Literal["none", "auto", "balanced", "balanced_low_0", "sequential"] = "none"

    def get_load_options(self, auto_dtype: torch.dtype) -> LoadOptions:
        device = LanguageModel.get_default_device()
        device_map = str(device) if self.device_map == "none" else self.device_map
        return LoadOptions(_DTYPES.get(self.precision, auto_dtype), device_map)


class HuggingFaceModel(PromptedModel):
    settings: HuggingFaceConfig

    def __init__(self, language_model: LanguageModel, settings: HuggingFaceConfig) -> None:
        super().__init__(settings)
        self.language_model = language_model.eval()
        language_model.set_chat_template_kwargs(settings.chat_template_kwargs)
        self._generator = ReplyGenerator(language_model, settings, settings.batch_size)
        self._scoring = self._resolve_scoring()

    @classmethod
    def from_pretrained(cls, name: str, settings: HuggingFaceConfig) -> Self:
        auto_dtype = torch.bfloat16 if LanguageModel.get_default_device().type == "cuda" else torch.float32
        with use_load_options(settings.get_load_options(auto_dtype)):
            return cls(LanguageModel(LanguageModelConfig(name)), settings)

    @classmethod
    def from_run(cls, directory: Path, settings: HuggingFaceConfig) -> Self:
        with use_load_options(settings.get_load_options(torch.float32)):
            return cls(cast(LanguageModel, load_model(directory)), settings)

    def _resolve_scoring(self) -> str:
        """Return "auto" if the choice depends on the prompt."""
        if self.settings.scoring != "auto":
            return self.settings.scoring
        if self.settings.temperature:
            return "text"
        if not self.language_model.answers_in_context:  # keeps the method of an older run's predictions
            return "text" if "<think>" in str(self.language_model.tokenizer.chat_template) else "likelihood"
        # If the template opens a reasoning block, even a first token of Yes is not the answer.
        return "text" if strip_reasoning(self.language_model.get_generation_prompt()) is None else "auto"

    def _score_prompts(
        self, prompts: list[str], locations: list[str], on_progress: ProgressCallback
    ) -> list[float | None]:
        batch = []
        for prompt, location in zip(prompts, locations, strict=True):
            with error_context(location):
                batch.append(self.language_model.encode_prompt(prompt))
        self.usage.update(prompt_tokens=sum(map(len, batch)))

        p_yes: dict[int, float | None] = {}
        if self._scoring != "text":
            for index, probability, answer_mass in self.language_model.iter_likelihoods(batch):
                if self._scoring == "likelihood" or answer_mass >= MIN_ANSWER_MASS:
                    p_yes[index] = probability
                    on_progress(1)
        remaining = [index for index in range(len(batch)) if index not in p_yes]
        for index in remaining:
            with error_context(locations[index]):
                if not self._generator.get_max_new_tokens(batch[index]):
                    raise InputError(
                        "the prompt fills the model's context, and leaves no tokens for a reply."
                    )
        for position, reply in self._generator.iter_replies([batch[index] for index in remaining]):
            self.usage.update(reply_tokens=len(reply.token_ids), cut_off=int(reply.truncated))
            p_yes[remaining[position]] = self._score_reply(reply)
            on_progress(1)
        return [p_yes[index] for index in range(len(batch))]

    def _score_reply(self, reply: Reply) -> float | None:
        # Special tokens stay in the text, because they delimit the reasoning.
        text = self.language_model.tokenizer.decode(reply.token_ids[:-1])
        answer = extract_answer(text, truncated=reply.truncated)
        return None if answer is None else float(answer)
