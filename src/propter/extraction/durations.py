"""The grammar of durations, such as "1 h 30 min", "20-25 minutes" or "PT90M". Values are in minutes."""

import re
import unicodedata

from propter.errors import InputError, quote_truncated
from propter.extraction.preprocessing import collapse_whitespace

HOUR = 60
DAY = 24 * HOUR
MAX_MINUTES = 100 * 365 * DAY
_OVERNIGHT_MINUTES = 8 * HOUR

# Minutes per unit. The prefix "e" is Microsoft Project's, for elapsed time; "HUR" is a UN/CEFACT code.
_UNITS = {
    r"milliseconds?|millis|ms": 1 / 60_000,
    r"seconds?|secs?|s": 1 / 60,
    r"minutes?|e?mins?|mn|m": 1,
    r"hours?|e?hrs?|hur|h": HOUR,
    r"e?days?|d": DAY,
    r"weeks?|e?wks?|w": 7 * DAY,
    r"months?|e?mons?|mos?": 30 * DAY,
    r"years?|yrs?|y": 365 * DAY,
}
_SMALL_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {
    **{word: number for number, word in enumerate(_SMALL_NUMBERS.split())},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), start=2)},
    "couple": 2,
    "half": 0.5,
    "quarter": 0.25,
}
_FRACTION_CHARACTERS = "¼½¾⅓⅔"
_FRACTION = r"(?:1/[2348]|(?:2/3|3/4)(?!\s?(?:min|sec)))(?!\d)"  # "3/4 minutes" is a range
_DECIMAL = r"\d{1,9}(?:,\d{3}){0,2}(?:[.,]\d{1,20})?|\.\d{1,20}"
_DIGIT_WORDS = "|".join(_SMALL_NUMBERS.split()[1:10])

UNIT = rf"(?a:{'|'.join(_UNITS)})(?![^\W\d])"
NUMBER = rf"""(?: (?:\d{{1,4}}\s?)?[{_FRACTION_CHARACTERS}] | (?:\d{{1,4}}(?:\sand\s|[\s-]))?{_FRACTION}
    | {_DECIMAL} | (?a:(?:{"|".join(_TENS.split())})(?:[\s-](?:{_DIGIT_WORDS}))?
    | {"|".join(_SMALL_NUMBERS.split())})\b )"""
_AND_A_HALF = r"[\s-]and[\s-]a[\s-]half\b"
_QUANTITY = rf"""(?: three[\s-]quarters\sof\san? | {NUMBER}(?:{_AND_A_HALF}|\s(?:of\s)?an(?=\shour))?
    | (?:an?\s)?(?:half|quarter)(?:\sof)?(?:[\s-]an?)?\b | (?:a\s)?couple(?:\sof)?\b
    | (?:an?|another)(?=\s(?!second)\w\w\w) )"""
_UNIT_PREFIX = r"[\s-]?(?:(?:more|additional|extra|further|full|business|work(?:ing)?|calendar)\s?)?"
_TERM = rf"{_QUANTITY} {_UNIT_PREFIX} {UNIT} (?:{_AND_A_HALF})?"
_CLOCK = r"\d{1,4}:[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?"
_ISO = (
    r"P(?=T?\d)"
    + "".join(rf"(?:(?:{_DECIMAL}){designator})?" for designator in "YMWD")
    + "(?:T{})?".format("".join(rf"(?:(?:{_DECIMAL}){designator})?" for designator in "HMS"))
)
# "1h30" and "1 h 30", but not "1 h 37 °C".
_HOURS_AND_MINUTES = rf"\d\d?(?:h[0-5]\d(?![.,]?\w|\s?{UNIT}) | \s?hr?\s[0-5]\d(?![.,\s]?[\w°%]))"
_AMOUNT = rf"""(?: {_HOURS_AND_MINUTES} | {_CLOCK}\s?{UNIT} | over[\s-]?night | {_ISO}
    | {_TERM} (?: \.?,?\s?(?:and\s|&\s)? (?!an?\s) {_TERM} ){{0,4}} )"""
_RANGE_SEPARATOR = r"(?:\s?(?:[\u2010-\u2014~-]|\.\.)\s?|[\s-]to[\s-])"
# A duration that has its own unit. It needs the flags IGNORECASE and VERBOSE.
DURATION = rf"""(?: between\s(?:{_AMOUNT}|{NUMBER})\sand\s{_AMOUNT} | {_AMOUNT}\sor\s(?:two|2)(?![\s-]?\w)
    | {_AMOUNT} (?:{_RANGE_SEPARATOR}{_AMOUNT})? | {NUMBER} (?:{_RANGE_SEPARATOR}|\sor\s|/) {_AMOUNT} )"""
APPROXIMATION = r"(?:\b(?:about|around|approx(?:imately|\.)?|roughly|ca?\.|est\.?|at\sleast)|[~≈<>≤≥]=?)"


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


_DECORATION = _compile(
    rf"^(?:(?:{APPROXIMATION}|up\sto|under|less\sthan|max\b\.?|between)\s?)+"
    r"|(?<=\d)\+(?=\s?[a-z])|(?:[?.+]|\s\(?(?:approx|est|max|total|or\sso)\.?\)?)$"
)
_BOUND = rf"(?:{_AMOUNT}|{_CLOCK}|{NUMBER})"
_RANGE = _compile(rf"({_BOUND}) (?:{_RANGE_SEPARATOR}|\s(?:or|and)\s|/) ({_BOUND})")
_TERMS = _compile(rf"({_QUANTITY}) {_UNIT_PREFIX} ({UNIT}) ({_AND_A_HALF})?")
_TIMEDELTA = _compile(rf"(?:(\d{{1,5}})\sdays?,?\s)? ({_CLOCK}) \s?({UNIT})?")
_NUMBER_PART = _compile(rf"\d/\d|[{_FRACTION_CHARACTERS}]|{_DECIMAL}|[a-z]+")
_PLACEHOLDER = _compile(r"\W*|n/?a|none|null|nan|tb[acd]|unknown|varies|variable")
_NEGATIVE = _compile(r"[-\u2212\u2013]\s?(?:[\d.]|P[T\d]).*|P.*(?<!\d)-\d.*")
_MAX_LENGTH = 80


def parse_unit(text: str) -> float | None:
    """Return the minutes in the unit `text`, or None if it is not a unit of time."""
    return next((size for pattern, size in _UNITS.items() if re.fullmatch(pattern, text.lower())), None)


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text.strip("*_` ")))


def parse_duration(text: str, unit: float | None = None) -> float:
    """Return the minutes in `text`, or the upper bound of a range. A bare number counts `unit` minutes."""
    source = _DECORATION.sub("", collapse_whitespace(text)[: _MAX_LENGTH + 1].strip("*_` ")).strip()
    if _NEGATIVE.fullmatch(source):
        raise InputError(f"the duration {quote_truncated(text)} is negative.")
    if unit is None and _compile(rf"{NUMBER}(?:{_RANGE_SEPARATOR}{NUMBER})?").fullmatch(source):
        raise InputError(f"the duration {quote_truncated(text)} has no unit, such as min, h or days.")
    minutes = _parse_amount(source, unit)
    if minutes is None and (bounds := _RANGE.fullmatch(source)):
        units = [parse_unit(term[2]) for term in _TERMS.finditer(source)] or [unit]
        low, high = _parse_amount(bounds[1], units[0]), _parse_amount(bounds[2], units[-1])
        minutes = high if low is not None and high is not None and low <= high else None
    if minutes is None or len(source) >= _MAX_LENGTH:
        raise InputError(
            f"cannot read the duration {quote_truncated(text)}. Write it as in 20 min, 1 h 30 min or 2 days."
        )
    if minutes > MAX_MINUTES:
        raise InputError(f"the duration {quote_truncated(text)} exceeds the limit of 100 years.")
    return minutes


def _parse_amount(text: str, unit: float | None) -> float | None:
    if _compile(NUMBER).fullmatch(text):
        return unit and _parse_quantity(text) * unit
    if clock := _TIMEDELTA.fullmatch(text):
        parts = list(map(float, clock[2].split(":")))
        is_minutes = len(parts) == 2 and (parse_unit(clock[3] or "") or unit or HOUR) < HOUR  # mm:ss
        hours = sum(part / 60**index for index, part in enumerate(parts, start=is_minutes))
        return round(int(clock[1] or 0) * DAY + hours * HOUR, 9)
    if not _compile(_AMOUNT).fullmatch(text):
        return None
    if text.lower().startswith("over"):
        return _OVERNIGHT_MINUTES
    if _compile(_ISO).fullmatch(text):
        date, _, time = text[1:].lower().partition("t")
        text = date.replace("m", "mo") + time
    elif _compile(_HOURS_AND_MINUTES).fullmatch(text):
        text += "m"
    terms = [
        (_parse_quantity(term[1]) + bool(term[3]) / 2, parse_unit(term[2]) or 0)
        for term in _TERMS.finditer(text)
    ]
    sizes = [size for _, size in terms]
    is_descending = sizes == sorted(set(sizes), reverse=True)  # "5 min, 10 min" is two durations
    return sum(quantity * size for quantity, size in terms) if is_descending else None


def _parse_quantity(text: str) -> float:
    """Add up the parts of a number such as "1 1/2" or "twenty-five". An article alone is 1."""
    if text.lower().startswith("three") and "quarters" in text.lower():
        return 0.75
    values: list[float] = []
    for part in _NUMBER_PART.findall(text.lower()):
        if part in _FRACTION_CHARACTERS:
            values.append(unicodedata.numeric(part))
        elif "/" in part:
            values.append(int(part[0]) / int(part[2]))
        elif part in _WORD_VALUES:
            values.append(_WORD_VALUES[part])
        elif not part.isalpha():  # a comma separates thousands in "1,440", and decimals in "1,5"
            values.append(float(re.sub(r"(?<!^0),(?=\d{3}(?:\D|$))", "", part).replace(",", ".")))
    return sum(values or [1])


def format_minutes(minutes: float) -> str:
    """Format `minutes` as in "1 d 2 h 30 min". From one hour up, it is rounded to whole minutes."""
    seconds = round(minutes) * 60 if minutes >= HOUR else round(minutes * 60)
    parts = []
    for name, size in [("d", DAY * 60), ("h", HOUR * 60), ("min", 60), ("s", 1)]:
        count, seconds = divmod(seconds, size)
        parts += [f"{count} {name}"] if count else []
    return " ".join(parts) or "0 min"
