"""Preprocessing of user-supplied text: validation, normalization and sentence splitting."""

import os
import re
from pathlib import Path

from propter.errors import InputError, replace_control_characters
from propter.utils import storage
from propter.utils.storage import PathLike

MAX_CHARACTERS = 5_000_000  # a saved web page may be this large

_LINE_BREAK = re.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")
_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile(r"[\xad\u200b\u200e\u200f\u2060\ufeff]|\x1b\[[\d;]*+m")
_SENTENCE_END = re.compile(r"""[.!?]++["'\u201d\u2019)\]]*+\s++(?=["'\u201c\u2018(\[]*+[^\Wa-z])""")
# Excludes "min." and "F.", which usually do end a sentence.
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Gen|Gov|Sen|Rep|Lt|Col|Sgt|Capt|Fig|No|Jan|Feb|Aug|Sept|Oct|Nov|Dec"
    r"|vs|approx|tsp|[Tt]bsp|oz|lbs?)"
    r"|\b[A-Za-z]\.[A-Za-z]|[A-Z][a-z]+ [A-BD-EG-Z])\Z"
)
_MAX_ABBREVIATION_LENGTH = 30


def read_input(file: PathLike | None, text: str | None) -> tuple[str, str]:
    """Return the input's location for error messages, and its text. Exactly one argument must be given."""
    if file is None and text is not None:
        return "", text
    if file is None or text is not None:
        raise InputError("give exactly one of `file` and `text`.")
    if "\n" in os.fspath(file):
        raise InputError("`file` contains a line break, so it is not a path. Pass text as `text=`.")
    return storage.format_path(Path(file)), storage.read_text(Path(file), MAX_CHARACTERS)


def validate_text(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the text is longer than the limit of {MAX_CHARACTERS:,} characters.")
    if "\0" in text:
        raise InputError("this is binary data, not text.")
    if not text.strip():
        raise InputError("the text is empty.")


def normalize_whitespace(text: str) -> str:
    """Convert line breaks to LF and Unicode spaces to ASCII, and remove zero-width characters and colors."""
    return _INVISIBLE.sub("", _SPACE.sub(" ", _LINE_BREAK.sub("\n", text)))


def sanitize_text(text: str) -> str:
    """Normalize whitespace, and replace each control character other than LF and tab with U+FFFD."""
    return replace_control_characters(normalize_whitespace(text)).strip()


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def split_sentences(text: str) -> list[str]:
    text = collapse_whitespace(text)
    sentences, start = [], 0
    for match in _SENTENCE_END.finditer(text):
        if not _ABBREVIATION.search(text, max(match.start() - _MAX_ABBREVIATION_LENGTH, 0), match.start()):
            sentences.append(text[start : match.end()].strip())
            start = match.end()
    return [*sentences, text[start:]] if text else []
