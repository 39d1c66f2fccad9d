"""A BIO tagger that finds the events of a sentence from its word states."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from propter.tasks.preconditions import WordRange

_OUTSIDE, _BEGIN, _INSIDE = range(3)
_HIDDEN_WIDTH = 128


def encode_tags(events: Sequence[WordRange], word_count: int) -> list[int]:
    tags = [_OUTSIDE] * word_count
    for start, end in sorted(events):
        tags[start:end] = [_BEGIN, *[_INSIDE] * (end - start - 1)]
    return tags


class EventTagger(nn.Module):
    def __init__(self, encoder_width: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(encoder_width),
            nn.Dropout(dropout),
            nn.Linear(encoder_width, _HIDDEN_WIDTH),
            nn.GELU(),
            nn.Linear(_HIDDEN_WIDTH, 3),
        )

    def compute_loss(self, word_states: Tensor, tags: Sequence[int]) -> Tensor:
        return F.cross_entropy(self.layers(word_states), torch.tensor(tags, device=word_states.device))

    def predict_events(self, word_states: Tensor) -> list[WordRange]:
        events: list[WordRange] = []
        for index, tag in enumerate(self.layers(word_states).argmax(1).tolist()):
            if tag == _INSIDE and events and events[-1][1] == index:
                events[-1] = events[-1][0], index + 1
            elif tag != _OUTSIDE:
                events.append((index, index + 1))
        return events
