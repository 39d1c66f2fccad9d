"""Dependencies stated in words, such as "(after step 3)" or "Depends on: 1, 2"."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from propter.errors import InputError, quote_truncated
from propter.extraction.dependency_graph import Pair
from propter.extraction.procedure import Procedure, remove_code

_DEPENDS = r"depends?[ _-]?(?:up)?on|dependent\son|blocked[ _-]?by|predecessors?"
_AFTER = (
    rf"{_DEPENDS}|after|once|as\ssoon\sas|when(?=\sstep)|requires?|needs?|waits?\s(?:for|on)"
    r"|prereq(?:uisite)?s?|dependenc(?:y|ies)|deps"
)
_BEFORE = r"before|prior\sto|blocks|(?:required|needed)\s(?:by|for)"
RELATION = rf"(?:(?P<after>{_AFTER})|{_BEFORE})"
_NUMBERS = r"(?P<numbers>\d{1,4}(?:(?:[ \t,&\#\u2013-]|and|to|through|steps?)++\d{1,4})*+)"
_DONE = r"(?:done|complete[ds]?|finishe[ds])"

# "after 5" may be a time, so a bare number needs an unambiguous verb or a colon.
_CLAUSE = rf"""
    (?:step\s(?P<subject>\d{{1,4}})\s(?:(?:must|can|is|be|comes?|runs?|happens?|starts?|done)\s){{0,3}})?
    (?:only\s)? (?=(?:{_DEPENDS}) | [a-z ]{{1,16}}(?:\**:|\ssteps?\b|\s\#))
    {RELATION} [*:\s]++ (?:steps?\s++)? \[?\#? {_NUMBERS}
    (?:\s(?:is|are|has|have|been|first|{_DONE}))*+ [ *]*+
"""
_STATEMENTS = [
    re.compile(pattern, re.IGNORECASE | re.VERBOSE | re.MULTILINE)
    for pattern in (
        rf"[(\[] [\s*]*+ {_CLAUSE} [)\]]",
        rf"\A \** {_CLAUSE} ,",
        rf"(?:^|(?<=[.!;\u2013\u2014-]\s)) [ *+-]{{0,8}} {_CLAUSE} \]? (?=[.;]?$|[.;]\s)",
        # These are unambiguous anywhere in a sentence, and have no subject.
        rf"""(?P<subject>) \b(?P<after>once|when|as\ssoon\sas) \ssteps?\s {_NUMBERS}
        \s(?:(?:is|are|has|have|been)\s)*+ {_DONE}\b""",
        rf"""(?P<subject>) \b(?P<after>steps?) \s {_NUMBERS}
        \s(?:must|should|(?:has|have|needs?)\sto) \sbe\s {_DONE} \sfirst\b""",
    )
]
_MALFORMED = re.compile(
    rf"""\( [^()]{{0,80}} \b(?:after|before|{_DEPENDS}) \s (?:step\b|steps\W++\d) [^()]{{0,80}} \)
    | \b(?:{_DEPENDS}) \**: (?![\s*]*+(?:none|nothing|n/a|[\[\]\u2013\u2014-]++$)) .{{0,80}}""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
MENTION = re.compile(rf"\b(?:{RELATION}|until|following)[*:\s]++(?:\w++\s)?steps?\s\#?\d++", re.IGNORECASE)
_BRACKETED = re.compile(rf"(?i)[(\[]{RELATION}:?\s(?P<target>[^()\[\]]{{1,80}})[)\]]")
_RANGE = re.compile(r"(\d+)(?:\s*+(?:[\u2013-]|to|through)\s*+(?:steps?\s*+)?(\d+))?", re.IGNORECASE)


def find_stated_dependencies(procedure: Procedure) -> tuple[list[Pair], list[str]]:
    """Return the declared and stated dependencies, and the phrases that may state one but were not parsed."""
    numbering = _Numbering(procedure)
    pairs, mentions = set(procedure.declared_dependencies), []
    names = {text.partition(" (")[0].rstrip(".").lower() for text in procedure.texts}
    for index, text in enumerate(procedure.texts):
        statements, remainder = _extract_statements(remove_code(text))
        if malformed := _MALFORMED.search(remainder):
            raise InputError(
                f"cannot read {quote_truncated(malformed[0])} in step {index + 1}. "
                "Write (after step N) or (before step N) with N in digits, or reword it."
            )
        pairs.update(pair for statement in statements for pair in numbering.resolve(statement, index))
        # "(after 2)" and "(after Build)" probably refer to steps, unlike "(after 2 hours)".
        bracketed = [
            match
            for match in _BRACKETED.finditer(remainder)
            if match["target"].lower().strip("\"'") in names or not match["target"].strip("0123456789, ")
        ]
        matches = [*MENTION.finditer(remainder), *bracketed]
        mentions += [f"{quote_truncated(match[0])} in step {index + 1}" for match in matches]
    for line in filter(MENTION.search, procedure.skipped_lines):
        statements = _find_complete_statements(line)
        pairs.update(pair for statement in statements for pair in numbering.resolve(statement, 0))
        if not statements:
            mentions.append(quote_truncated(line, 60))
    return sorted(pairs), mentions


def remove_statements(line: str) -> str:
    """Return what `find_stated_dependencies` does not use of a `line` outside the steps."""
    if not (MENTION.search(line) and (statements := _find_complete_statements(line))):
        return line
    for statement in statements:
        line = line.replace(statement[0], "", 1)
    return line.strip(" .;*+-")


def _find_complete_statements(line: str) -> list[re.Match[str]]:
    """Outside a step, only a statement with a subject is complete: "Step 3 depends on step 1"."""
    return [statement for statement in _extract_statements(line)[0] if statement["subject"]]


def _extract_statements(text: str) -> tuple[list[re.Match[str]], str]:
    statements: list[re.Match[str]] = []
    for pattern in _STATEMENTS:
        statements += pattern.finditer(text)
        text = pattern.sub("", text)
    return statements, text


class _Numbering:
    """Maps step numbers as written to step indices."""

    def __init__(self, procedure: Procedure) -> None:
        numbers = [step.number for step in procedure.steps]
        is_implicit = len(set(numbers) - {None}) <= 1  # no numbers, or Markdown's "1." on every item
        self._indices: dict[int | None, list[int]] = defaultdict(list)
        for index, number in enumerate(numbers):
            self._indices[index + 1 if is_implicit else number].append(index)

    def resolve(self, statement: re.Match[str], index: int) -> Iterator[Pair]:
        """Yield the dependencies of `statement`, which is about step `index` unless it has a subject."""
        if statement["subject"]:
            if len(subjects := self._indices[int(statement["subject"])]) != 1:
                raise InputError(f"{quote_truncated(statement[0].strip())} is not about exactly one step.")
            index = subjects[0]
        is_after = bool(statement["after"])
        for start, end in _RANGE.findall(statement["numbers"]):
            first, last = sorted([int(start), int(end or start)])
            for number in range(first, last + 1):
                target = self._find_nearest(number, index, is_after)
                yield (target, index) if is_after else (index, target)

    def _find_nearest(self, number: int, index: int, prefer_earlier: bool) -> int:
        """Numbering may restart in each section, so several steps can have `number`."""
        indices = self._indices[number]
        start, end = bisect_left(indices, index), bisect_right(indices, index)
        earlier, later = indices[max(start - 1, 0) : start], indices[end : end + 1]
        if not (candidates := earlier + later if prefer_earlier else later + earlier):
            raise InputError(f"step {index + 1} names step {number}, and no other step has that number.")
        return candidates[0]
