"""Names for a problem's variables: symbols, the variables of a story, or nonsense words."""

import string
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from propter.tasks.names import Split, assign_split
from propter.utils.rng import SeededRandom

Style = Literal["formal", "arrows", "plausible", "implausible", "nonsense"]

_SPLIT_CYCLE = ["test", "validation", *["train"] * 9]  # by a story's index
_ONSETS = "b bl br d dr f fl g gl gr j k kr l m n p pl qu r sk sn sp t tr v z".split()  # noqa: SIM905
_ENDINGS = "b ck d f g k l m mp n nd nk p rb rg rn sh sk t v x z".split()  # noqa: SIM905
_NONSENSE_STATES = [
    ("occurs", "does not occur"),
    ("is present", "is absent"),
    ("is high", "is low"),
    ("happens", "does not happen"),
    ("is active", "is not active"),
]


class Variable(NamedTuple):
    noun: str
    true_clause: str
    false_clause: str


class Story(NamedTuple):
    setting: str
    variables: list[Variable]  # in causal order


@cache
def list_stories(split: Split) -> list[Story]:
    tables = tomllib.loads(Path(__file__).with_name("stories.toml").read_text(encoding="utf-8")).values()
    return [
        Story(table["setting"], [Variable(*line.split(" | ")) for line in table["variables"].splitlines()])
        for index, table in enumerate(tables)
        if _SPLIT_CYCLE[index % len(_SPLIT_CYCLE)] == split
    ]


def sample_story(style: Style, count: int, split: Split, rng: SeededRandom) -> Story:
    """Return `count` variables for the nodes in topological order. No two splits share the result."""
    if style in ("formal", "arrows"):
        symbols = _sample_names(_iter_symbols(rng), count, split)
        return Story("a system", [Variable(name, f"{name} = 1", f"{name} = 0") for name in symbols])
    if style == "nonsense":
        words, (true, false) = _sample_names(_iter_nonsense(rng), count, split), rng.choice(_NONSENSE_STATES)
        return Story(
            "an invented world", [Variable(word, f"{word} {true}", f"{word} {false}") for word in words]
        )
    setting, variables = rng.choice(list_stories(split))
    indices = sorted(rng.shuffled(range(len(variables)))[:count], reverse=style == "implausible")
    return Story(setting, [variables[index] for index in indices])


def _sample_names(candidates: Iterator[str], count: int, split: Split) -> list[str]:
    names: dict[str, None] = {}  # an ordered set
    while len(names) < count or assign_split("".join(names)) != split:
        if len(names) == count:
            del names[next(iter(names))]
        names[next(candidates)] = None
    return list(names)


def _iter_symbols(rng: SeededRandom) -> Iterator[str]:
    if rng.bernoulli(0.8):
        return rng.generate_strings(string.ascii_uppercase, 1, 1)
    prefix = rng.choice("VXZ")
    return iter(lambda: f"{prefix}{rng.randint(1, 30)}", None)


def _iter_nonsense(rng: SeededRandom) -> Iterator[str]:
    is_capitalized = rng.bernoulli(0.5)
    while True:
        word = rng.choice(_ONSETS) + rng.choice("aeiou") + rng.choice(_ENDINGS)
        # Most short syllables are English words, some of which the wordings use.
        word += rng.choice(("o", "a", "um", "ix")) if len(word) < 5 else ""
        yield word.capitalize() if is_capitalized else word
