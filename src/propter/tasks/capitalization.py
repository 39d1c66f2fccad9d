"""Names that differ only in letter case: one variable in prose, but two among random identifiers."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from propter.example import Example
from propter.tasks.grammar import Grammar, Sentence, lowercase_initials

NamePair = tuple[str, str]

# Generated names are ASCII letters and digits, and few of them start like a word.
_WORD = re.compile(r"[A-Za-z][a-z]{2}|(?![A-Za-z0-9]+\Z)..")
# "x", "x1" and "DNA" are as common in prose, so they count as neither.
_RANDOM_IDENTIFIER = re.compile(r"(?![a-z][0-9]*\Z)(?=.*[a-z])[A-Za-z0-9]+")


@lru_cache(maxsize=64)
def is_prose(grammar: Grammar, premise: str) -> bool:
    """Whether some names in `premise` are words, and no more are random identifiers."""
    names = set(grammar.list_variables(premise))
    words = set(filter(_WORD.match, names))
    return bool(words) and len(words) >= sum(1 for _ in filter(_RANDOM_IDENTIFIER.fullmatch, names - words))


def _has_prose_variants(grammar: Grammar, example: Example) -> bool:
    names, lowercased = _get_spellings(grammar, example.premise)
    question = grammar.parse_question(example.hypothesis)
    is_distinct = len(names) == len(lowercased) and names.issuperset(question.names + question.members)
    return not is_distinct and is_prose(grammar, example.premise)


@lru_cache(maxsize=1)
def _get_spellings(grammar: Grammar, premise: str) -> tuple[set[str], set[str]]:
    names = set(grammar.list_variables(premise))
    return names, set(map(str.lower, names))


def normalize_capitals(grammar: Grammar, example: Example) -> Example:
    """Respell "Tar" as "tar" if `example` is prose in which both occur and "Tar" starts a sentence.

    Two spellings within one sentence are two variables. Returns `example` itself if nothing changes.
    """
    if not _has_prose_variants(grammar, example):
        return example
    sentences, name_groups = _parse_names(grammar, example)
    names = set(chain(*name_groups))
    aliases = {
        name
        for name in _get_initial_names(sentences)
        if name[0].isupper() and _WORD.match(name) and _decapitalize(name) in names
    }
    aliases -= {name for group in name_groups for name in group if _decapitalize(name) in group}
    if not aliases:
        return example
    premise, hypothesis = (
        lowercase_initials(text, aliases) for text in (example.premise, example.hypothesis)
    )
    return replace(example, premise=premise, hypothesis=hypothesis)


def find_case_variants(grammar: Grammar, example: Example) -> list[NamePair]:
    """Return the pairs of words in prose that differ only in letter case."""
    if not _has_prose_variants(grammar, example):
        return []
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(chain(*_parse_names(grammar, example)[1])):
        spellings.setdefault(name.lower(), []).append(name)
    return [
        (names[0], names[1]) for names in spellings.values() if names[1:] and any(map(_WORD.match, names))
    ]


def find_capitalized_symbols(grammar: Grammar, example: Example) -> list[NamePair]:
    """Return pairs such as "y" and "Y" in "X causes y. Y causes z.", which sentence case could explain."""
    sentences, name_groups = _parse_names(grammar, example)
    initial_names, names = _get_initial_names(sentences), set(chain(*name_groups))
    is_sentence_case = not any(name[0].islower() for name in initial_names)
    inner_names = {
        name
        for template, slot_names, _ in sentences[:-1]
        for name in (slot_names[1:] if template.starts_with_name else slot_names)
    }
    pairs = [(_decapitalize(name), name) for name in sorted(initial_names - inner_names) if name[0].isupper()]
    return [pair for pair in pairs if pair[0] in names and (is_sentence_case or _WORD.match(pair[0]))]


def _parse_names(grammar: Grammar, example: Example) -> tuple[list[Sentence], list[tuple[str, ...]]]:
    question = grammar.parse_question(example.hypothesis)
    sentences = [*grammar.parse_premise(example.premise), question]
    return sentences, [*grammar.list_names(example.premise), question.names + question.members]


def _get_initial_names(sentences: list[Sentence]) -> set[str]:
    return {sentence.names[0] for sentence in sentences if sentence.template.starts_with_name}


def _decapitalize(name: str) -> str:
    return name[0].lower() + name[1:]
