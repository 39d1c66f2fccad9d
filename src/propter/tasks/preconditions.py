"""Preconditions: did one event in a sentence have to happen for another to? (Kwon et al., PeKo)"""

import re
from typing import Any

from propter.errors import InputError, error_context, quote_truncated
from propter.example import Example
from propter.tasks.base import Span, SpanPair, TextTask
from propter.utils.config import IntRange, validate_value
from propter.utils.storage import parse_json

EVENTS_KEY = "events"  # an optional column

_EVENT = r'"(.+?)" \(words? (\d{1,9})(?:-(\d{1,9}))?\)'
_QUESTION = re.compile(rf"is {_EVENT} a precondition of {_EVENT}\s*\??", re.IGNORECASE)
_EXAMPLE_QUESTION = 'Is "rain" (word 2) a precondition of "called off" (words 7-8)?'

WordRange = tuple[int, int]  # [start, end) in `sentence.split()`


def build_example(
    sentence: str, first: WordRange, second: WordRange, label: Any, meta: dict[str, Any]
) -> Example:
    words = sentence.split()

    def format_event(start: int, end: int) -> str:
        if not 0 <= start < end <= len(words):
            raise InputError(f"the span [{start}, {end}) is not within the sentence's {len(words)} words.")
        position = f"word {end}" if end == start + 1 else f"words {start + 1}-{end}"
        return f'"{" ".join(words[start:end])}" ({position})'

    question = f"Is {format_event(*first)} a precondition of {format_event(*second)}?"
    return Example(" ".join(words), question, label, meta)


def get_annotated_events(example: Example) -> list[WordRange] | None:
    """Return all events in the sentence, or None if `example.meta` has no annotation."""
    if (annotation := example.meta.get(EVENTS_KEY)) is None:
        return None
    with error_context(example.location):
        ranges = parse_json(annotation, EVENTS_KEY) if isinstance(annotation, str) else annotation
        events = list(validate_value(tuple[IntRange, ...], ranges, EVENTS_KEY))
        if not all(start < end <= len(example.premise.split()) for start, end in events):
            raise InputError(f"one of the {EVENTS_KEY} is not within the sentence.")
    return events


def parse_span_pair(example: Example) -> SpanPair:
    if not (match := _QUESTION.fullmatch(example.hypothesis.strip())):
        raise InputError(f"cannot read {quote_truncated(example.hypothesis)}: expected {_EXAMPLE_QUESTION!r}")
    words = example.premise.split()

    def parse_span(event: str, first: str, last: str | None) -> Span:
        start, end = int(first) - 1, int(last or first)
        if not 0 <= start < end <= len(words):
            raise InputError(
                f"the event {quote_truncated(event)} is not within the sentence's {len(words)} words."
            )
        if (actual := " ".join(words[start:end])) != event:
            raise InputError(
                f"the sentence has {quote_truncated(actual)} at word {first}, not {quote_truncated(event)}."
            )
        offset = sum(len(word) + 1 for word in words[:start])
        return Span(offset, offset + len(actual), start)

    return SpanPair(" ".join(words), parse_span(*match.group(1, 2, 3)), parse_span(*match.group(4, 5, 6)))


def format_prompt(example: Example) -> str:
    """Mark both events with asterisks, because a word may occur twice in the sentence."""
    text, first, second, _ = parse_span_pair(example)
    marked = text
    for offset in sorted([first.start, first.end, second.start, second.end], reverse=True):
        marked = f"{marked[:offset]}*{marked[offset:]}"
    source, target = (text[span.start : span.end] for span in (first, second))
    return f"Sentence: {marked}\nQuestion: Is *{source}* a precondition of *{target}*?"


TASK = TextTask(
    name="preconditions",
    few_shot_source="eventstoryline",
    summary="Is one event in a sentence a precondition of another?",
    training_sets={},
    question_pattern=re.compile(r"is\b.*?\ba precondition of\b", re.IGNORECASE),
    read=parse_span_pair,
    instructions={
        "standard": "Say whether one event in the sentence is a precondition of the other. Answer yes or no.",
        "alternate": "Did the first event have to occur for the second to occur? Reply with yes or no.",
    },
    format_prompt=format_prompt,
)
