"""The settings and base class that local and hosted language models share."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from propter.data.few_shot import FewShotConfig
from propter.example import Example
from propter.models.base import BatchedModel
from propter.utils.config import NonNegativeFloat, PositiveInt
from propter.utils.progress import ProgressCallback

# First-token likelihoods are used if P(Yes) + P(No) is at least this fraction of the top token's
# probability. Below it the model is about to write something else, and their ratio is noise.
MIN_ANSWER_MASS = 0.02


@dataclass(frozen=True)
class PromptConfig(FewShotConfig):
    max_tokens: PositiveInt = 2_048  # of a reply, including reasoning
    temperature: NonNegativeFloat = 0.0


class PromptedModel(BatchedModel):
    def __init__(self, settings: PromptConfig) -> None:
        self.settings = settings
        self.usage: Counter[str] = Counter()

    def _predict(self, examples: list[Example], on_progress: ProgressCallback) -> Sequence[float | None]:
        locations = [example.location for example in examples]
        return self._score_prompts(self.settings.format_prompts(examples), locations, on_progress)

    @abstractmethod
    def _score_prompts(
        self, prompts: list[str], locations: list[str], on_progress: ProgressCallback
    ) -> Sequence[float | None]:
        """Return P(yes), or None if unanswered, for each prompt. Errors name its entry in `locations`."""

    def get_usage_metadata(self) -> dict[str, Any]:
        return {"settings": asdict(self.settings), "usage": dict(self.usage)}
