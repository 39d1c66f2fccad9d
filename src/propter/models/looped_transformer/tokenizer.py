"""Splits text into words and punctuation marks. It uses no grammar, template or solver."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from propter.errors import InputError
from propter.example import Example

UNKNOWN_ID = 0
MAX_TOKENS = 100_000

_TOKEN = re.compile(r"""\w+(?:[-.'\u2019]\w+)*|[^\s"\u201c\u201d]""")
_SENTENCE_ENDS = frozenset(".?!")
_MIN_TRUECASE_LENGTH = 3  # shorter words are often symbols, in which case matters


class Token(NamedTuple):
    text: str
    offset: int  # in the premise, a line break and the hypothesis, concatenated


class Tokenizer:
    """Words outside `vocabulary` share one id, or are split into characters if `spell_unknown` is true."""

    def __init__(self, vocabulary: Sequence[str], *, spell_unknown: bool = False) -> None:
        self.vocabulary = list(vocabulary)
        self._ids = {word: index for index, word in enumerate(vocabulary, start=UNKNOWN_ID + 1)}
        self._spell_unknown = spell_unknown

    def get_id(self, word: str) -> int:
        return self._ids.get(word.lower(), UNKNOWN_ID)

    def tokenize(self, example: Example) -> list[Token]:
        """Raise InputError if the premise or the hypothesis is empty, or if the text is too long."""
        premise = _split_lines(example.premise, 0, ".")
        hypothesis = _split_lines(example.hypothesis, len(example.premise) + 1, "?")
        if not premise or not hypothesis:
            raise InputError(f"the {'question' if premise else 'premise'} is empty.")
        tokens = _truecase(premise + hypothesis)
        if self._spell_unknown:
            tokens = [
                Token(piece, offset)
                for text, offset in tokens
                for piece in (text if self.get_id(text) == UNKNOWN_ID else [text])
            ]
        _check_length(tokens)
        return tokens


class WordStatistics:
    """For each lowercased token, the number of examples that have it in the premise, the question or both."""

    def __init__(self, examples: Sequence[Example], tokenizer: Tokenizer) -> None:
        self._example_count = len(examples)
        self._in_premise, self._in_question, self._in_both = Counter[str](), Counter[str](), Counter[str]()
        for example in examples:
            tokens = tokenizer.tokenize(example)
            premise = {text.lower() for text, offset in tokens if offset <= len(example.premise)}
            question = {text.lower() for text, offset in tokens if offset > len(example.premise)}
            self._in_premise.update(premise)
            self._in_question.update(question)
            self._in_both.update(premise & question)

    def list_words(self) -> list[str]:
        return sorted(self._in_premise.keys() | self._in_question.keys())

    def get_frequency(self, word: str) -> float:
        return (self._in_premise[word] + self._in_question[word] - self._in_both[word]) / self._example_count

    def is_used_as_name(self, word: str) -> bool:
        """Whether questions use `word` only when their premise does, and then only some of the time."""
        both_count = self._in_both[word]
        return (
            self.get_frequency(word) < 0.5
            and both_count >= 0.9 * self._in_question[word]
            and 0.1 < both_count / max(self._in_premise[word], 1) < 0.9
        )


def _check_length(tokens: list[Token]) -> None:
    if len(tokens) > MAX_TOKENS:
        raise InputError(f"the text has more than {MAX_TOKENS:,} tokens, which is this model's limit.")


def _split_lines(text: str, offset: int, end_mark: str) -> list[Token]:
    """A line that lacks final punctuation gets `end_mark`, so that it does not run into the next."""
    tokens: list[Token] = []
    for line in text.splitlines(keepends=True):
        tokens += [
            Token(unicodedata.normalize("NFC", match[0]), offset + match.start())
            for match in islice(_TOKEN.finditer(line), MAX_TOKENS + 1)
        ]
        _check_length(tokens)
        offset += len(line)
        if tokens and tokens[-1].text not in ".?!,;:":
            tokens.append(Token(end_mark, offset))
    return tokens


def _truecase(tokens: list[Token]) -> list[Token]:
    """Lowercase a word that is capitalized only where it starts a sentence, and also occurs in lowercase."""
    words = [token.text for token in tokens]
    inner_words = {word for previous, word in pairwise(words) if previous not in _SENTENCE_ENDS}
    all_words = set(words)
    lowercased = {
        word: word[0].lower() + word[1:]
        for word in all_words - inner_words
        if len(word) >= _MIN_TRUECASE_LENGTH and word[:_MIN_TRUECASE_LENGTH].istitle()
    }
    replacements = {word: lower for word, lower in lowercased.items() if lower in all_words}
    return (
        [Token(replacements.get(text, text), offset) for text, offset in tokens] if replacements else tokens
    )
