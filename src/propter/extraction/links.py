"""Link types and lags in the notation of Microsoft Project, as in "10FS+2 days" or "3SS"."""

import re
from typing import NamedTuple

from propter.extraction.durations import NUMBER, UNIT, parse_duration

# Without a link type, the lag needs a unit, since "1+2" and "1-2" are references.
_SUFFIX = re.compile(
    rf"""(?<=\w) \s?
    (?: (?P<type>(?<=[\d\s])[FS]{{2}}) | (?<=\d)(?=\s?\+) )
    (?: \s?(?P<sign>[+-])\s? (?P<lag>{NUMBER}\s?(?:{UNIT}\??|e?%)) | (?(type)|(?!)) ) \s*+ (?=[,;\n]|$)""",
    re.IGNORECASE | re.VERBOSE,
)


class Link(NamedTuple):
    """A constraint between the start (S) or finish (F) of an earlier step and that of a later step."""

    type: str = "FS"
    lag_minutes: float = 0
    lag_fraction: float = 0  # of the earlier step's duration

    def compute_lag(self, earlier_minutes: float, later_minutes: float) -> float:
        """Return the least time from the earlier step's end to the later step's start. It may be negative."""
        lag = self.lag_minutes + self.lag_fraction * earlier_minutes
        return lag - earlier_minutes * (self.type[0] == "S") - later_minutes * (self.type[1] == "F")


def split_links(cell: str) -> list[tuple[str, Link]]:
    """Split "1, 2SS+1 day, 3" into the references "1", "2" and "3", each with its link."""
    parts, start = [], 0
    for match in _SUFFIX.finditer(cell):
        *others, reference = re.split(r"[,;\n]", cell[start : match.start()])
        link, lag = Link((match["type"] or "FS").upper()), match["lag"]
        sign = -1 if match["sign"] == "-" else 1
        if lag and lag.endswith("%"):
            link = link._replace(lag_fraction=sign * parse_duration(lag.rstrip("eE% "), unit=1) / 100)
        elif lag:
            link = link._replace(lag_minutes=sign * parse_duration(lag))
        parts += [(",".join(others), Link()), (reference, link)]
        start = match.end()
    return [*parts, (cell[start:], Link())]
