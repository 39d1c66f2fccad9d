"""The base class of models that read the template parser's output and are trained from scratch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from propter.errors import InputError
from propter.example import Example, group_by_premise
from propter.models.trainable import Encoded, EncodedExample, TrainableModel
from propter.tasks import get_formal_task, transitivity
from propter.tasks.axioms.axiom import Axiom, parse_axiom
from propter.tasks.grammar import Slot, Template
from propter.utils.config import parse_config

DEFAULT_KEYWORDS = sorted(transitivity.GRAMMAR.keywords)
_MAX_GROUP_SIZE = 32  # keeps a premise with many questions from filling whole batches


@dataclass(frozen=True)
class _Metadata:
    keywords: tuple[str, ...]
    axioms: tuple[str, ...] = ()  # the source text of each axiom file


class TemplateModel(TrainableModel[Encoded]):
    reads_free_text = False

    def __init__(self, config: Any, keywords: Sequence[str] = DEFAULT_KEYWORDS) -> None:
        super().__init__(config)
        self.keywords = list(keywords)

    def get_keyword_index(self, word: str) -> int:
        if word not in self.keywords:
            raise InputError(f"this model was not trained on sentences with the word {word!r}.")
        return self.keywords.index(word)

    def encode_training_set(self, examples: Sequence[Example]) -> list[list[EncodedExample]]:
        """Group by premise, so that a batch shares prefixes and contrasts positives with negatives."""
        groups = []
        for group in group_by_premise(examples):
            encoded = [EncodedExample(self.encode_checked(example), example.label) for example in group]
            groups += [encoded[i : i + _MAX_GROUP_SIZE] for i in range(0, len(encoded), _MAX_GROUP_SIZE)]
        return groups

    def get_metadata(self) -> dict[str, Any]:
        return {"keywords": self.keywords, "axioms": [axiom.source for axiom in self.axioms]}

    @classmethod
    def from_examples(cls, config: Any, examples: Sequence[Example]) -> Self:
        tasks = {id(task): task for task in map(get_formal_task, examples)}.values()
        model = cls(config, sorted({word for task in tasks for word in task.grammar.keywords}))
        model.axioms = [task for task in tasks if isinstance(task, Axiom)]
        return model

    @classmethod
    def from_metadata(cls, config: Any, metadata: Mapping[str, Any]) -> Self:
        saved = parse_config(_Metadata, metadata)
        model = cls(config, saved.keywords)
        model.axioms = [parse_axiom(source) for source in saved.axioms]
        return model


def get_mention_indices(template: Template, member_count: int) -> list[int]:
    """Return the index in `template.words` of each name, and then of each member of the set."""
    indices = [index for index, word in enumerate(template.words) if word is Slot.NAME]
    return indices + [index for index, word in enumerate(template.words) if word is Slot.SET] * member_count
