"""Matches a user's text against the training wordings, so that a model is asked only what it can answer."""

import re
from functools import cache
from itertools import chain
from typing import NamedTuple

from propter.errors import InputError, quote_truncated
from propter.example import Example
from propter.graphs import Graph
from propter.tasks.names import find_qualifier
from propter.tasks.rendering.wordings import TRAINING_WORDINGS, fill_pattern

_NAME = r"[\w'.-]+(?: [\w'.-]+){0,2}"
_SLOT_EXPRESSIONS = {
    "{X}": f"(?P<X>{_NAME})",
    "{Y}": f"(?P<Y>{_NAME})",
    "{Z}": r"\{(?P<set>[^{}]*)\}",
    "{L}": "(?P<set>[^{}]+)",
}
_CAPITALIZED = re.compile(r"[A-Z](?=[a-z]{2}|n? \w)")  # unlike symbols such as X and Yb


class MatchedText(NamedTuple):
    graph: Graph
    question_names: list[str]
    example: Example  # in the same wordings, with one word for each name


class _MatchedSentence(NamedTuple):
    pattern: str
    names: list[str]  # X, Y, and the members of the set


def match_training_wordings(example: Example) -> MatchedText:
    """Raise InputError for a sentence in another wording, or whose name has a negation or a hedge."""
    sentences = map(str.strip, re.split(r"(?<=[.?])\s|\n", example.premise))
    statements = [_match_sentence(text, TRAINING_WORDINGS.statements) for text in sentences if text]
    question = _match_sentence(example.hypothesis, list(chain(*TRAINING_WORDINGS.questions.values())))
    graph = Graph((names[0], names[1]) for _, names in statements)
    # The model can confuse names that share words, such as "lack of sleep" and "lack of police".
    words = {name: f"v{index}" for index, name in enumerate([*graph.nodes, *question.names])}

    def format_sentence(sentence: _MatchedSentence) -> str:
        return fill_pattern(sentence.pattern, *(words[name] for name in sentence.names))

    premise = " ".join(map(format_sentence, statements))
    return MatchedText(graph, question.names, Example(premise, format_sentence(question)))


def _match_sentence(sentence: str, patterns: list[str]) -> _MatchedSentence:
    # Longest first, or "is a cause of" would match "cause" between two odd names.
    for pattern in sorted(patterns, key=len, reverse=True):
        if match := _compile_pattern(pattern).fullmatch(" ".join(sentence.split()).rstrip(".? ")):
            members = re.split(r",? and |,", match.groupdict().get("set", ""))
            names = [match["X"], match["Y"], *filter(None, map(str.strip, members))]
            if not any(len(words) > 1 and find_qualifier(words) for words in map(str.split, names)):
                return _MatchedSentence(pattern, list(map(_remove_capital, names)))
    raise InputError(f"{quote_truncated(sentence)} is not in a wording that the model was trained on.")


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    expression = re.escape(pattern[:-1])
    for slot, replacement in _SLOT_EXPRESSIONS.items():
        expression = expression.replace(re.escape(slot), replacement)
    return re.compile(expression, re.IGNORECASE)


def _remove_capital(name: str) -> str:
    return name[0].lower() + name[1:] if _CAPITALIZED.match(name) else name
