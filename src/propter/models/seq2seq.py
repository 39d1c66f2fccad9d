"""The model of Dey and Lal: T5 reads an instruction and one question, and generates "yes" or "no"."""

from dataclasses import dataclass
from typing import Any, Literal

from torch import nn

from propter.errors import InputError
from propter.example import Example
from propter.models.pretrained import PretrainedModel, ShardableConfig
from propter.tasks import get_text_task


@dataclass(frozen=True)
class Seq2SeqConfig(ShardableConfig):
    instruction: Literal["standard", "alternate", "none"] = "standard"


class Seq2Seq(PretrainedModel[list[int]]):
    kind = "seq2seq"
    is_exportable = True
    supports_mps = True
    reads_free_text = False
    config_class = Seq2SeqConfig
    config: Seq2SeqConfig

    def __init__(self, config: Seq2SeqConfig, revision: str | None = None) -> None:
        super().__init__(config, revision)
        self.set_answer_ids(self.encode_text("no"), self.encode_text("yes"))

    def _load_backbone(self, backbone_config: Any, options: dict[str, Any]) -> nn.Module:
        from transformers import AutoModelForSeq2SeqLM

        name = self.config.pretrained
        if not backbone_config.is_encoder_decoder:
            raise InputError(f"seq2seq needs an encoder-decoder such as T5, and {name} is not one.")
        return AutoModelForSeq2SeqLM.from_pretrained(name, **options)

    def encode(self, example: Example) -> list[int]:
        task = get_text_task(example)
        instruction = task.instructions.get(self.config.instruction, "")
        prompt = f"{instruction}\n{task.format_prompt(example)}".lstrip()
        return self.tokenize(prompt, self.max_length).input_ids
