"""Extraction of a yes/no answer from a language model's reply.

Time is linear in the reply: each pattern either scans once, or sees a window of bounded length.
"""

import re
import unicodedata
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

# Finish reasons of a reply that the model did not end itself, in the APIs of the providers and of Inspect.
TRUNCATION_REASONS = ("length", "max_tokens", "model_length", "content_filter")

_CONTEXT_LENGTH = 120  # characters examined on each side of a Yes or No

_REASONING_TAG = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|analysis|scratch_?pad)"
_REASONING_STARTS = (
    rf"(?i:<{_REASONING_TAG}>|[\[◁]think(?:ing)?[\]▷])",
    r"<\|(?:begin_of_thought|START_THINKING|inner_prefix)\|>",
    r"<\|channel\|?>(?:analysis|commentary|thought)",
    r"\A\s*+analysis(?=[A-Za-z])",  # harmony, decoded without special tokens
    r"Here is my thought process:",
)
_REASONING_ENDS = (
    rf"(?i:[<\[◁]/{_REASONING_TAG}[>\]▷])",
    r"<\|(?:end_of_thought|END_THINKING|inner_suffix)\|>",
    r"<\|channel\|>final|<channel\|>",
    r"assistantfinal|\Afinal(?=[A-Z*{])",
    r"Here is my response:|\[BEGIN FINAL RESPONSE\]|\.\.\.done thinking\.",
)
_REASONING_DELIMITER = re.compile(f"(?P<start>{'|'.join(_REASONING_STARTS)})|{'|'.join(_REASONING_ENDS)}")

_JSON_FIELD = re.compile(
    r"""(?:"([\w -]{1,40})"|'(\w{1,40})') ?: ?\n?("(?:[^"\\]|\\.)*+"|'[^'\n]*+'|true|false|null)"""
)
_JSON_ANSWER_KEY = re.compile(
    r"(?:(?:final|short|correct)[ _-]?)?(?:answer|conclusion|verdict|result|response|output|label|prediction)"
)
_ANSWER_CONTAINER = re.compile(r"<(?:final_?)?answer>|\[answer\]|<\|begin_of_box\|>|\\(?:boxed|fbox)")
_TURN_START = re.compile(r"(?:<\|\w+\|>|<start_of_turn>)(?:user|human)\b|<\|user\|>|\[inst\]")
_TAG = re.compile(r"</?(?:[\w|▁]{2,40}|s)>|\[/answer\]")
_MARKUP = re.compile(
    r"\\(?:text|math)[a-z]*|\\[()\[\],;! ]|</?[biu]>"
    r"""|[*_`'"#$\[\]{\u00ab\u00bb\u2018-\u201f\u200b\ufeff]"""
    r"|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]"  # emoji
)
_BOTH_ANSWERS = re.compile(r"\b(?:yes(?: ?[/|] ?|,? n?or )no|no(?: ?[/|] ?|,? n?or )yes)\b")

_NEW_QUESTION = re.compile(r"(?:\n|[.!] )(?:(?:next |new )?question|q|user|human|premise|example) ?\d* ?:")
_BARE_ANSWER_THEN_QUESTION = re.compile(
    r"(\n(?:answer: )?(?:yes|no)\.?\n)(?=.*\?)(?:.*\. )?(?:does|are|is|must|can) (?!it |that|this|there|i )"
)
_RESTATED_QUESTION = re.compile(r"\n(?!.*(?:direct|there))[^\n?]*+\?[:\s]*")
_LAST_SENTENCE = re.compile(r"[^.!?\n]*+\W*+")

_CANDIDATE = re.compile(
    r"(?<![\w-])(?:yes/no|yes|no|true|false|maybe|unknown|unclear|uncertain|undetermined|both|neither|null"
    r"|it depends|(?:cannot|cant) (?:be determined|determine|tell|say))(?!-?\w)"
)
_VALUES = {"yes": True, "true": True, "no": False, "false": False}

# What follows a Yes or No that is an answer, and not a determiner as in "no path".
_CLAUSE_END = re.compile(
    r" ?[.,;!?)|\n\u3002]"
    r"| (?:if|otherwise|unless|when|depending|in|for|by|yes|too|(?:in)?directly[.,;\n])(?!\w)"
)
_CLAUSE_CONTINUATION = re.compile(
    r" ?(?:[:(\u2013\u2014]|-+ )"
    r"| (?:because|since|as|given|based|but|(?:al)?though|and|or|rather)\b"
    r"| (?:it|there|they|the|that|this|i|we)\b"
    r"| is (?:correct|(?:the|my) (?:correct |right |final )?answer)"
    r"| (?:\S+ ){1,2}(?:does not|doesnt|cannot)\b(?! mean| imply)"
)
_YES_CONTINUATION = re.compile(r" (?!(?:answer|causes|would|is|means|only)\b)")

# What precedes it. Each pattern ends where the Yes or No starts.
_PUNCTUATION = r"[\s:=>(),.\u2013\u2014\u2022-]*+"
_FILLER = r"(?:so|therefore|thus|then|clearly|definitely|simply|most|likely|probably|but|[ab]|clear|definite)"
_SEPARATOR = rf"{_PUNCTUATION}(?:{_FILLER}\b{_PUNCTUATION}){{0,3}}\Z"
_UNASSERTED = re.compile(
    r"\b(?:not|than|instead of|to be|there is|there are|has|have|with|causes?|step) \(?\Z"
    r"|\b(?:(?:might|may|could) (?:think|assume)|tempt\w+|at first|initial(?:ly)?|not true that|whether"
    r"|(?:wrong|incorrect) (?:answer|to)|(?:dont|do not|cannot|cant) (?:think|say|conclude))\b"
    r"(?:(?!but|however)[^.,;!?\n])*\Z"
)
_HEDGE = re.compile(r"\b(?:maybe|perhaps|possibly|either)\W*\Z")
_LABEL = re.compile(rf"\banswer(?: ?\([^()]*\))? ?[:=]{_SEPARATOR}")
_STATEMENT = re.compile(
    r"\b(?:answer(?: (?:to|for|here)\b.*?)?,?(?: \w+,?)? (?:is|remains|must be|should be)|answer(?=\n| -)"
    rf"|(?:conclusion|verdict)(?: is| ?:|(?=\n))){_SEPARATOR}"
)
_COUNTERFACTUAL = re.compile(r"\b(?:if|had|were|without)\b[^.\n]* would be:? \Z")
_DISCOURSE_MARKER = re.compile(
    r"(?:\b(?:so|therefore|thus|hence|(?:i|id|i would) (?:say|think|answer)|answer would be|or|rather"
    rf"|alternatively|correction|actually|wait)|\n(?:result|response|assistant))\b{_SEPARATOR}"
)
_OTHER_LABEL = re.compile(r"(?:[:?|=\u2192\u21d2\u2013\u2014]|[=-]>| -)[ (]*\Z|\?\n\Z")
_CLAUSE_START = re.compile(rf"[.!,;\n]{_SEPARATOR}")


class _Kind(IntEnum):
    """In order of precedence."""

    LABELED = auto()  # in <answer>, \boxed{} or JSON, or after "Answer:"
    STATED = auto()  # "the answer is yes"
    PLAIN = auto()  # starts a clause
    SECONDARY = auto()  # may answer another question: "Direct edge: no"
    HEDGED = auto()  # "it could be no"; it can only contradict


_PREFIX_KINDS = (  # the first match decides
    (_LABEL, _Kind.LABELED),
    (_STATEMENT, _Kind.STATED),
    (_COUNTERFACTUAL, _Kind.SECONDARY),
    (_DISCOURSE_MARKER, _Kind.PLAIN),
    (_OTHER_LABEL, _Kind.SECONDARY),
    (_CLAUSE_START, _Kind.PLAIN),
)


class _Mention(NamedTuple):
    kind: _Kind
    value: bool | None  # None for "maybe" or "yes and no"
    start: int


def extract_answer(reply: str, *, truncated: bool = False) -> bool | None:
    """Return True for Yes, False for No, and None if `reply` is truncated, evasive or contradictory.

    Reasoning is removed, and so is any further question that the model wrote for itself. A labeled answer
    then takes precedence over "the answer is", and that over a plain Yes or No.
    """
    if truncated or (visible_text := strip_reasoning(reply)) is None:
        return None
    text = _remove_continuation(_normalize_text(visible_text))
    return _resolve_mentions(list(_find_mentions(text)), text)


def strip_reasoning(text: str) -> str | None:
    """Return `text` without its reasoning blocks, or None if it ends inside one."""
    parts: list[str] = []
    position, is_inside = 0, False
    for delimiter in _REASONING_DELIMITER.finditer(text):
        if not is_inside:
            if delimiter["start"]:
                parts.append(text[position : delimiter.start()])
            else:  # the chat template opened this block
                parts.clear()
        position, is_inside = delimiter.end(), bool(delimiter["start"])
    return None if is_inside else "\n".join([*parts, text[position:]])


def _normalize_text(text: str) -> str:
    """Return lowercase text without markup, in which every answer container has become "answer:"."""
    text = _collapse_whitespace(unicodedata.normalize("NFKC", text).lower())
    text = _JSON_FIELD.sub(_rewrite_json_field, text)
    text = _TURN_START.sub("\nuser:", _ANSWER_CONTAINER.sub("\nanswer: ", text))
    text = _MARKUP.sub("", _TAG.sub("\n", text)).replace("}", "\n")
    return _BOTH_ANSWERS.sub("yes/no", _collapse_whitespace(f"\n{text}\n"))


def _collapse_whitespace(text: str) -> str:
    return re.sub(r"\s+", lambda run: "\n" if "\n" in run[0] else " ", text)


def _rewrite_json_field(field: re.Match[str]) -> str:
    """Drop every field but the answer, since the others hold reasoning and intermediate results."""
    return f"\nanswer: {field[3]}\n" if _JSON_ANSWER_KEY.fullmatch(field[1] or field[2]) else "\n"


def _remove_continuation(text: str) -> str:
    """Remove a question that follows the answer: a base model goes on to write further examples."""
    if match := _BARE_ANSWER_THEN_QUESTION.match(text):
        return match[1]
    if question := _NEW_QUESTION.search(text):
        prefix = text[: question.start()] + "\n"
        if any(mention.kind is not _Kind.SECONDARY for mention in _find_mentions(prefix)):
            return prefix
    return text


def _find_mentions(text: str) -> Iterator[_Mention]:
    for match in _CANDIDATE.finditer(text):
        start, end = match.span()
        before, after = text[max(0, start - _CONTEXT_LENGTH) : start], text[end : end + _CONTEXT_LENGTH]
        if kind := _classify_mention(before, match[0], after):
            yield _Mention(kind, _VALUES.get(match[0]), start)


@lru_cache(maxsize=256)  # a degenerate reply repeats one phrase thousands of times
def _classify_mention(before: str, word: str, after: str) -> _Kind | None:
    ends_clause = _CLAUSE_END.match(after)
    continues = _CLAUSE_CONTINUATION.match(after) or (word == "yes" and _YES_CONTINUATION.match(after))
    if not (ends_clause or continues) or _UNASSERTED.search(before):
        return None
    if word in ("yes", "no") and (after.startswith("?") or _HEDGE.search(before)):
        return _Kind.HEDGED
    kind = next((kind for pattern, kind in _PREFIX_KINDS if pattern.search(before)), None)
    if word in ("yes", "no") or kind in (_Kind.LABELED, _Kind.STATED):
        return kind or (_Kind.HEDGED if ends_clause or word == "yes" else None)
    # "true", "maybe" and "yes/no" also occur in ordinary sentences, so they must stand alone.
    return kind if kind is _Kind.PLAIN and after.startswith((".", "\n")) else None


def _resolve_mentions(mentions: list[_Mention], text: str) -> bool | None:
    """Return the value of the most explicit mention, unless another that counts disagrees with it."""
    if not mentions:
        return None
    best = min(mentions, key=lambda mention: mention.kind)
    earlier, later = mentions[: mentions.index(best)], mentions[mentions.index(best) :]
    if best.kind <= _Kind.STATED:  # it supersedes what came before, and can still be retracted
        relevant = [mention for mention in later if mention.kind is not _Kind.SECONDARY]
    elif best.kind is _Kind.PLAIN:
        relevant = [mention for mention in earlier if mention.kind is not _Kind.SECONDARY] + later
    elif best.kind is _Kind.SECONDARY and _answers_main_question(mentions, text):
        relevant = mentions
    else:
        return None
    return best.value if all(mention.value is best.value for mention in relevant) else None


def _answers_main_question(mentions: list[_Mention], text: str) -> bool:
    """Whether the mentions end the reply, or follow its restatement of the question."""
    is_last_sentence = _LAST_SENTENCE.fullmatch(text, mentions[-1].start)
    return bool(is_last_sentence or _RESTATED_QUESTION.fullmatch(text, 0, mentions[0].start))
