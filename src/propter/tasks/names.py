"""Variable names: checks on the names in users' text, and sampling of random names."""

import re
import string
from collections.abc import Iterator
from itertools import islice
from typing import Literal, get_args

from propter.utils.rng import SeededRandom

Split = Literal["train", "validation", "test"]

ALPHABET = string.ascii_letters + string.digits

_SPLITS: tuple[Split, ...] = get_args(Split)

# With at least 62**6 possible premises, a collision between two seeds is very unlikely.
_MIN_CHARACTERS = 6

# Parsing one of these as part of a name would change the meaning of the sentence.
_QUALIFIERS = re.compile(
    r"""
      not | no | never | cannot | \w+n['\u2019]t | neither | nor | none | nothing | without | false
    | may | might | can | could | would | should | must | will | maybe | perhaps | probably | possibly
    | likely | unlikely | sometimes | often | seldom | rarely | usually | hardly | always | almost | still
    | directly | indirectly | allegedly | apparently | presumably | supposedly
    | thinks? | believes? | doubts? | says? | suppose | assume | is | are | was | were
    | and | or | and/or | but | either | both | also | only | plus | then | so | therefore | thus | hence
    | if | unless | when | whenever | while | because | although | though | whether | except | however
    | that | which | who | via | through | given
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Most other hedges are adverbs. The pattern excludes nouns such as "supply" and "anomaly".
_ADVERB = re.compile(r"(?!family|assembly)\w{2,}[^paof]ly", re.IGNORECASE)

_PRONOUNS = {"it", "this", "that", "they", "them", "these", "those", "nothing", "everything", "something"}


def find_ambiguous_names(names: list[str]) -> Iterator[str]:
    """Yield a warning for each pronoun, and each pair of names that may denote one variable."""
    spellings: dict[str, str] = {}
    for name in names:
        key = re.sub(r"^(the|an?) |\W", "", name.casefold()) or name
        if key in _PRONOUNS:
            yield f"{name!r} is read as a variable of its own."
        elif spellings.setdefault(key, name) != name:
            yield f"{spellings[key]!r} and {name!r} are read as two variables."


def find_qualifier(words: list[str]) -> str | None:
    """Return the first negation, hedge or conjunction among the `words` of a name, or None."""
    for word in words:
        if _QUALIFIERS.fullmatch(word):
            return word
    if words[-2:] == ["in", "turn"]:
        return "in turn"
    return words[-1] if _ADVERB.fullmatch(words[-1]) else None


def assign_split(text: str) -> Split:
    """Assign `text` by an order-invariant checksum, so that no premise is in two splits for any seed."""
    return _SPLITS[sum(text.encode()) % len(_SPLITS)]


def sample_names(count: int, length: tuple[int, int], split: Split, rng: SeededRandom) -> list[str]:
    """Sample `count` distinct alphanumeric names for one premise of `split`."""
    min_characters = min(_MIN_CHARACTERS, count * length[1])
    words = rng.generate_strings(ALPHABET, *length)
    while True:
        names = dict.fromkeys(islice(words, count))  # an ordered set
        while len(names) < count:
            names[next(words)] = None
        text = "".join(names)
        if len(text) >= min_characters and assign_split(text) == split:
            return list(names)
