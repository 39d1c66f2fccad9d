"""Finds a step's duration in its text: in "bake for 20 minutes", but not in "stir every 5 minutes"."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from propter.errors import InputError
from propter.extraction import durations
from propter.extraction.durations import APPROXIMATION, DURATION, NUMBER
from propter.extraction.preprocessing import split_sentences
from propter.extraction.procedure import remove_code


class _Role(Enum):
    PART = auto()  # of one action in the step
    TOTAL = auto()  # of the whole step
    OTHER = auto()  # an interval, a deadline, a shelf life or anything else


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE | re.MULTILINE)


_CONTEXT_LENGTH = 150  # characters on each side of a candidate

_LABEL = _compile(r"""(?:^|(?<=[(\[|;.])) [ *_+-]{0,8}
    (?:(?:estimated|est\.?|expected|total)\s(?:duration|time)|duration|time\s(?:required|needed|estimate))
    [*_]{0,2}:[*_\ ]*+ (?P<value>[^\n()\[\]|;]{1,80}?) (?=$|[()\[\]|;]|(?<!prox)(?<!\bca)[.,]\s(?!\d))""")
_CANDIDATE = _compile(
    rf"(?<![\w/=$#])(?<!\d[.,:])(?:{DURATION}(?!\w)|(?:(?<=for\s)|(?<=\())\d{{1,2}}:\d\d(?::\d\d)?)"
)
# "5 m" may be a length, "5 M" a concentration and "3d" a model.
_AMBIGUOUS_UNIT = re.compile(r"[\d.,\s\u2013-]++(?:[mdwy]|[A-Z]|mo)|[\d:]++")
_QUALIFIERS = _compile(rf"""
    (?:(?: {APPROXIMATION} | \b(?:an?|another|further|additional|extra|good|full|just
    | only|exactly|total\sof|minimum\sof|(?:no|not)\sless\sthan|usually|typically) ) \s?){{1,5}}\Z
""")
_PROCESS = _compile(r"""
    \b(?: wait | tak(?:e|es|ing) | allow | spend | let | leave | rest | stand | sit | set\saside | cook
    | bak(?:e|ing) | roast | (?:par)?boil | simmer | (?:stir-?)?fry | saut[eé] | grill | broil | steam
    | poach | brais(?:e|ing) | sear | brown | toast | blanch | microwave | (?:pre|re)?heat | warm | cool
    | chill | refrigerate | freeze | thaw | marinate | soak | steep | brew | infuse | ferment | proof
    | prove | rise | knead | beat | whisk | whip | stir | mix | blend | process | shake | dry | cure
    | harden | incubate | centrifuge | spin | vortex | sonicate | autoclave | denature | anneal | digest
    | wash | rinse | stain | run | charge | monitor | observe | pause | sleep | hold | continue
    )(?:\b|ing\b)
""")
_TIME_WORD = _compile(r"\b(?:wait|takes?|allow|spend|sleep)\s\Z|\b(?:time|eta|estimate)[*_]*:[*_\s]*\Z")
_EVENT = _compile(r"""
    \s(?:\w+\s)?(?:break|rest|pause|wait|soak|walk|meeting|call|session|interview|workshop
    | tour|demo|training|incubation|wash|warm-?up|cool-?down)\b
""")
# The clause says how long something keeps, applies or is booked.
_VALIDITY = _compile(r"""
    \b(?: keeps | (?:will|should|can|to)\skeep | keep(?=\s(?:\w+\s){0,3}(?:logs?|backups?
    | records?|receipts?|cop(?:y|ies)|files?|snapshots?)) | kept | stor(?:e[ds]?|ing|age) | lasts?
    | stays? | valid | (?:is|are)\s(?:good|stable) | fresh\sfor | enough | retain\w* | retention
    | cache[ds]? | expir\w+ | time-?out | ttl | book | rent | hire | lease
    | reserve\s(?:an?|the\s(?:room|hall|venue|van)) | schedule | pack | buy | order | sign | subscribe
    | grant | silence | mute | snooze | suppress | configure | enable | disable | lock | (?:can|may)\sbe
    | never | not | don.t | avoid | ha(?:s|ve)\sbeen | (?:that|which)\s(?:is|are|was|were) )\b
""")
_SETTING = _compile(
    r"\b(?:time-?out|ttl|interval|expir\w+|retention|limit|shelf\slife|valid\w*|\w\w+\sduration)\b"
)
_CONDITION = _compile(r"""
    \A\W*+(?:if|unless|alternatively|otherwise|optional(?:ly)?)\b
    | \b(?:if|unless|(?<!a\s)while|once|when)\b(?:(?!\band\b)[^,])*\Z | \b(?:every\s?day|daily)\b
""")
_CLAUSE_BOUNDARY = _compile(r"[,;:(]|\b(?:then|and|but)\b")
_OTHER_BEFORE = _compile(r"""
    (?:\b(?: every | each | per | within | in | after | before | at | by | of | to | than | the | last
    | first | final | next | past | or(?:\sfor)? | from | over | under | times | once | twice | is | are
    | max(?:imum)? ) \s | \w- )\Z
""")
_OTHER_AFTER = _compile(r"""
    \.?\s(?: ago | old(?:er)? | ahead | in\sadvance | earl(?:y|ier) | later | apart | prior | beforehand
    | less | notice | intervals? | increments? | bursts? | at\sa\stime | from | if | into | per
    | an?\s(?:day|week|pound|kilo) | daily | (?:for\s)?each\b | of\s(?:the|cooking|baking) )\b | /\w
    | ['\u2019] | \sis\sbest
""")
_WAITING = _compile(r"\b(?:let|leave|allow|rest|stand|cool|chill)\b")
_LONG_UNIT = _compile(r"day|week|month|year")
_STORAGE = _compile(r"\b(?:store|keep|refrigerate|freeze)\b")
_PER_SIDE = _compile(r"(?:\sper|\s(?:on\s)?each|\sa|\son\sboth)\ssides?\b|/side\b")
_TOTAL_AFTER = _compile(r"\s(?:in\s)?(?:total|all|altogether)\b")
_REPETITION = _compile(rf"""
    \b(?P<count>{NUMBER})\s?(?:cycles\b(?P<prefix>\sof|:)?|times\b|[x\u00d7](?=\s|\Z)) | \btwice\b
    | \bcycles\b
""")
_EACH = _compile(r"\s(?:each|per\s(?:wash|cycle))\b")


def find_step_duration(text: str) -> tuple[float | None, list[str]]:
    """Return the duration that a step's `text` states, if any, and the phrases with a time that is not it.

    The durations of consecutive actions are added. Raises InputError for a negative duration, and for an
    unreadable one after a label such as "Duration:".
    """
    text = remove_code(text)
    if (label := _LABEL.search(text)) and not durations.is_placeholder(label["value"]):
        return durations.parse_duration(label["value"]), []
    minutes: dict[_Role, list[float]] = {role: [] for role in _Role}
    unused_phrases = []
    for line in re.sub(r"\*+|\b_+|_+\b", "", text).splitlines():
        for sentence in split_sentences(line):
            is_concurrent = bool(minutes[_Role.PART]) and sentence.lower().startswith("meanwhile")
            for role, value, phrase in _iter_candidates(sentence):
                if role is _Role.OTHER or is_concurrent:
                    unused_phrases.append(phrase)
                else:
                    minutes[role].append(value)
    if not (minutes[_Role.PART] or minutes[_Role.TOTAL]):
        return None, unused_phrases
    return max(sum(minutes[_Role.PART]), sum(minutes[_Role.TOTAL])), unused_phrases


def _iter_candidates(sentence: str) -> Iterator[tuple[_Role, float, str]]:
    """Yield the role and minutes of each time in `sentence`, and its text with the preceding word."""
    for match in _CANDIDATE.finditer(sentence):
        before = sentence[max(match.start() - _CONTEXT_LENGTH, 0) : match.start()]
        after = sentence[match.end() : match.end() + _CONTEXT_LENGTH]
        if re.search(r"(?i)(?:\bfor |\btakes? |\bwait |[(\[])[-\u2212]\Z", before):
            durations.parse_duration(f"-{match[0]}")  # raises
        phrase = re.split(r"\s(?=\S+\s?\Z)", before)[-1] + match[0]
        try:
            minutes = durations.parse_duration(match[0])
        except InputError:
            yield _Role.OTHER, 0, phrase
            continue
        if side := _PER_SIDE.match(after):
            minutes, after = 2 * minutes, after[side.end() :]
        if (count := _count_repetitions(before, after)) is None:
            yield _Role.OTHER, 0, phrase
            continue
        after = _EACH.sub("", after) if count > 1 else after
        yield _classify_candidate(match[0], _QUALIFIERS.sub("", before), after), count * minutes, phrase


def _count_repetitions(before: str, after: str) -> float | None:
    """Return 30 for "30 cycles of 95 °C for 15 s", 1 without repetition, and None if it is unclear."""
    repetition = _REPETITION.search(before)
    if repetition and (repetition["prefix"] or _EACH.match(after) or re.search(r"\d ?[x\u00d7] ?\Z", before)):
        if re.search(r"(?i)\b(?:final|followed by|then)\b", before[repetition.end() :]):
            return 1 if "final" in before.lower() else None
        return durations.parse_duration(repetition["count"] or "2", unit=1)
    later = _REPETITION.search(after)
    is_unclear = re.search(r"(?i)\brepeat|\bcycles\b", before + after) and not (later and later["prefix"])
    return None if is_unclear else 1


def _classify_candidate(text: str, before: str, after: str) -> _Role:
    """A time is a duration only with evidence: "for", a verb that takes time, or a position of its own."""
    if _TIME_WORD.search(before.removesuffix("up to ")) and not _CONDITION.search(before):
        is_other = _OTHER_AFTER.match(after) or _VALIDITY.search(_CLAUSE_BOUNDARY.split(before)[-1])
        is_event = not re.fullmatch(r"\d+-[a-z]+", text) or _EVENT.match(after)
        return _Role.OTHER if is_other or not is_event else _Role.TOTAL if ":" in before[-3:] else _Role.PART
    if _AMBIGUOUS_UNIT.fullmatch(text) or _CONDITION.search(before) or _OTHER_AFTER.match(after):
        return _Role.OTHER
    is_bracketed = re.search(r"[(\[]\Z", before) and re.match(r"\.?(?: or so)?[)\],;]", after)
    is_suffix = re.search(r"(?:[,:;|]|\s[\u2013\u2014-]+|\u2014)\s?\Z", before) and not after.strip(".) ")
    is_prefix = not before and re.match(r":| [\u2013\u2014-] |\.?\Z", after)
    clause = _CLAUSE_BOUNDARY.split(before.rstrip(",:;([ "))[-1]
    if is_bracketed or is_suffix or is_prefix:
        if _SETTING.search(clause) or "year" in text:  # "(6-12 years)" is an age
            return _Role.OTHER
        is_total = not before.strip("([ ") or not (after.strip(".)] ") or "until" in before.lower())
        return _Role.TOTAL if is_total else _Role.PART
    is_shelf_life = _LONG_UNIT.search(text) and _STORAGE.search(before)
    if is_shelf_life or _OTHER_BEFORE.search(before) or _VALIDITY.search(clause):
        return _Role.OTHER
    if re.search(r"(?i)\bfor \Z", before):  # "for a week" is more often a scope than a duration
        is_duration = not _LONG_UNIT.search(text) or bool(_PROCESS.search(before))
    elif re.fullmatch(r"\d+-[a-z]+", text):  # "a 30-minute meeting", but not "a 30-day trial"
        is_duration = bool(_EVENT.match(after))
    else:
        # "Rest 10 minutes before slicing" is a duration, and "Heat it 10 minutes before baking" is an offset.
        verbs = _WAITING if re.match(r" (?:before|after)\b", after) else _PROCESS
        is_duration = bool(verbs.search(before))
    return _Role.OTHER if not is_duration else _Role.TOTAL if _TOTAL_AFTER.match(after) else _Role.PART
