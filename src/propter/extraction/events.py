"""Finds the events in each sentence of a news text, and the preconditions between them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, permutations
from typing import NamedTuple

from propter import models
from propter.errors import InputError, error_context, quote_truncated
from propter.extraction.preprocessing import read_input, split_sentences, validate_text
from propter.tasks import preconditions
from propter.tasks.preconditions import WordRange
from propter.utils.config import Probability, validate_value
from propter.utils.storage import PathLike

MAX_SENTENCES = 5_000
MAX_WORDS = 500  # per sentence; the number of event pairs is quadratic in it
MAX_PAIRS = 500_000  # of events, in the whole text
_MAX_HEADLINE_LENGTH = 59
_CHUNK_SIZE = 128  # sentences; a model keeps their encodings between tagging and linking

# As in the training data, punctuation marks are separate tokens and apostrophes are not.
_WORD = re.compile(r"\w+(?:['\u2019]\w+)*|\S")
_MARKED_EVENT = re.compile(r"\[\[([^\[\]]*)\]\]")


@dataclass(frozen=True)
class Event:
    text: str
    start: int  # character offsets in its sentence
    end: int


@dataclass(frozen=True)
class Precondition:
    """`source` is a precondition of `target` with probability `p`."""

    source: Event
    target: Event
    p: float


@dataclass(frozen=True)
class Sentence:
    text: str
    events: list[Event]
    preconditions: list[Precondition]


class TokenizedSentence(NamedTuple):
    text: str  # without the [[ and ]] of marked events
    words: list[re.Match[str]]
    marked_spans: list[WordRange]

    @property
    def premise(self) -> str:
        return " ".join(word[0] for word in self.words)

    def create_event(self, span: WordRange) -> Event:
        start, end = self.words[span[0]].start(), self.words[span[1] - 1].end()
        return Event(self.text[start:end], start, end)


def extract_preconditions(
    file: PathLike | None, text: str | None, model: PathLike | models.Model | None, threshold: float
) -> list[Sentence]:
    """All arguments are validated before `model` is loaded, which takes seconds."""
    threshold = validate_value(Probability, threshold, "threshold")
    location, text = read_input(file, text)
    with error_context(location):
        sentences = tokenize_sentences(text)
    model = models.load(model or models.list_bundled_models()["preconditions"])
    return _predict_preconditions(model, sentences, threshold)


def tokenize_sentences(text: str) -> list[TokenizedSentence]:
    validate_text(text)
    sentences = [sentence for paragraph in _iter_paragraphs(text) for sentence in split_sentences(paragraph)]
    if len(sentences) > MAX_SENTENCES:
        raise InputError(f"the text has {len(sentences):,} sentences, and the limit is {MAX_SENTENCES:,}.")
    return list(map(_tokenize_sentence, sentences))


def _iter_paragraphs(text: str) -> Iterator[str]:
    """A headline is a separate paragraph, even with no blank line or period after it."""
    for paragraph in re.split(r"\n\s*\n", text):
        first_line, _, body = paragraph.strip().partition("\n")
        is_headline = len(first_line) <= _MAX_HEADLINE_LENGTH and body[:1].isupper()
        yield from [first_line, body] if is_headline else [paragraph]


def _tokenize_sentence(sentence: str) -> TokenizedSentence:
    parts = _MARKED_EVENT.split(sentence)  # the odd indices are marked events
    text = "".join(parts)
    if "[[" in text or "]]" in text or not all(map(str.strip, parts[1::2])):
        raise InputError(
            f"an event mark is empty or unclosed in {quote_truncated(sentence)}. Write it as in [[rain]]."
        )
    if len(words := list(_WORD.finditer(text))) > MAX_WORDS:
        raise InputError(
            f"a sentence has {len(words):,} words, and the limit is {MAX_WORDS}: {quote_truncated(text)}"
        )
    offsets = list(accumulate(map(len, parts)))
    spans = []
    for start, end in zip(offsets[::2], offsets[1::2], strict=False):
        indices = [index for index, word in enumerate(words) if word.end() > start and word.start() < end]
        spans.append((indices[0], indices[-1] + 1))
    return TokenizedSentence(text, words, list(dict.fromkeys(spans)))


def _predict_preconditions(
    model: models.Model, sentences: list[TokenizedSentence], threshold: float
) -> list[Sentence]:
    """The model tags events only if none is marked."""
    is_marked = any(sentence.marked_spans for sentence in sentences)
    pair_count = _count_pairs(sentence.marked_spans for sentence in sentences)
    by_length = sorted(range(len(sentences)), key=lambda index: len(sentences[index].words))  # less padding
    results: dict[int, Sentence] = {}
    for start in range(0, len(sentences), _CHUNK_SIZE):
        indices = by_length[start : start + _CHUNK_SIZE]
        chunk = [sentences[index] for index in indices]
        if is_marked:
            event_spans = [sentence.marked_spans for sentence in chunk]
        else:
            event_spans = model.find_events([sentence.premise for sentence in chunk])
            pair_count += _count_pairs(event_spans)
        if pair_count <= MAX_PAIRS:
            results.update(zip(indices, _link_events(model, chunk, event_spans, threshold), strict=True))
    if pair_count > MAX_PAIRS:
        raise InputError(f"the text has {pair_count:,} pairs of events, and the limit is {MAX_PAIRS:,}.")
    return [results[index] for index in range(len(sentences))]


def _count_pairs(event_spans: Iterable[list[WordRange]]) -> int:
    return sum(len(spans) * (len(spans) - 1) for spans in event_spans)


def _link_events(
    model: models.Model,
    sentences: list[TokenizedSentence],
    event_spans: list[list[WordRange]],
    threshold: float,
) -> list[Sentence]:
    """Each pair keeps only its more probable direction."""
    examples = [
        preconditions.build_example(sentence.premise, *pair, None, {})
        for sentence, spans in zip(sentences, event_spans, strict=True)
        for pair in permutations(spans, 2)
    ]
    predictions = iter(models.run_prediction(model, examples))
    results = []
    for sentence, spans in zip(sentences, event_spans, strict=True):
        p_yes = {pair: next(predictions) or 0.0 for pair in permutations(spans, 2)}
        links = [
            Precondition(sentence.create_event(source), sentence.create_event(target), p)
            for (source, target), p in p_yes.items()
            if p > threshold and (p, target) > (p_yes[target, source], source)  # ties go to text order
        ]
        links.sort(key=lambda link: -link.p)
        results.append(Sentence(sentence.text, list(map(sentence.create_event, spans)), links))
    return results
