"""The blocks of a parsed document, and the list markers that make them items."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise


class Kind(Enum):
    HEADING = auto()
    TEXT = auto()  # one line of a paragraph
    CODE = auto()
    TABLE = auto()
    METADATA = auto()  # front matter, a comment or a link definition


class Marker(Enum):
    STEP = auto()  # "Step 1:"
    NUMBER = auto()
    BULLET = auto()  # also "a)", "IV." and "2.1"


_NUMERALS = """
    one two three four five six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty
"""
_NUMBER_WORDS = {word: number for number, word in enumerate(_NUMERALS.split(), start=1)}
# A superset of CommonMark's list markers, because plain text has more forms.
_MARKER_PATTERNS = {
    Marker.STEP: rf"[*_]{{0,3}}step\s*+\#?(?P<number>\d{{1,4}}|(?a:{'|'.join(_NUMBER_WORDS)}))[*_]*+"
    r"(?:\s*+[:.)\u2013\u2014-](?!\d)[*_]*+|$|\s++(?=(?-i:[A-Z])))",
    Marker.NUMBER: r"[*_(]{0,3}(?P<number>\d{1,4})"
    r"(?:$|\t|\s[\u2013\u2014-]\s(?=[^\W\d])|\\?(?:\.[)-]|[.):])[*_]*+(?:\s|$|(?=[^\W\d])))",
    Marker.BULLET: r"[-*+\u2013\u2014](?:\s|$)|[\u00b7\u2022\u25e6\u25aa\u25cf\u2610\uf0a7\uf0b7]|\#\.\s"
    r"|(?:\(?(?:[ivx]{1,5}|[a-z])[.)]|\d{1,2}(?:\.\d{1,2}){1,3}\.?)\s++(?=(?-i:[A-Z]))",
}
_MARKERS = {
    marker: re.compile(rf"(?:{pattern})\s*+(?:\[[ x]\]\s++)?", re.IGNORECASE)
    for marker, pattern in _MARKER_PATTERNS.items()
}
_SENTENCE_END = re.compile(r"""[.!?:]["'\u201d)*]{0,4}$""")
_FIELD = re.compile(r"\**[\w -]{1,20}\**:\**\s")  # "Owner: Ann" is not the rest of a wrapped line
_MAX_NUMBER_GAP = 10  # "350." at the start of a wrapped line is not an item


@dataclass(frozen=True, eq=False)
class Block:
    kind: Kind
    text: str  # without `prefix`
    indent: int = 0  # in columns
    follows_blank: bool = True
    depth: int = 0  # the number of enclosing items and quotations
    level: int = 0  # of a heading, unless it is inside a list item
    rows: Sequence[Sequence[str]] = ()  # of a table, header first
    marker: Marker | None = None
    prefix: str = ""  # the marker as written
    number: int | None = None

    @property
    def source(self) -> str:
        return self.prefix + self.text

    @property
    def name(self) -> str:
        return self.text.strip("*_:# ")

    @property
    def ends_sentence(self) -> bool:
        return bool(_SENTENCE_END.search(self.text))


def parse_marker(block: Block) -> Block:
    """Move a leading list marker from `block.text` to `block.prefix`."""
    for marker, pattern in _MARKERS.items():
        if match := pattern.match(block.text):
            numeral = match.groupdict().get("number")
            number = (_NUMBER_WORDS.get(numeral.lower()) or int(numeral)) if numeral else None
            text = block.text[match.end() :]
            text = text.replace("**", "", 1) if match[0].count("**") == 1 else text
            return replace(block, text=text, marker=marker, prefix=match[0], number=number)
    return block


def annotate_items(blocks: Iterable[Block]) -> Iterator[Block]:
    """Set each block's marker and depth.

    Depth follows indentation, because authors indent sublists by less than CommonMark requires.
    """
    item_indents: list[int] = []
    last_number = 0
    for unparsed in blocks:
        block = _parse_item(unparsed) if unparsed.kind in (Kind.TEXT, Kind.HEADING) else unparsed
        if (number := block.number) is not None:
            if last_number and number > last_number + _MAX_NUMBER_GAP and not block.follows_blank:
                block = unparsed
            elif not block.indent or number > last_number:
                last_number = number
        if block.marker or block.level or (block.follows_blank and block.kind in (Kind.TEXT, Kind.TABLE)):
            while item_indents and block.indent <= item_indents[-1] + 1:  # numbers may be right-aligned
                item_indents.pop()
        if block.level and item_indents:
            block = replace(block, level=0)
        yield replace(block, depth=block.depth + len(item_indents))
        if block.marker and not block.level:
            item_indents.append(block.indent)


def _parse_item(block: Block) -> Block:
    """Parse up to two markers, as in "- Step 1: Boil" and "1. Step 1: Boil"."""
    outer = parse_marker(block)
    if block.level and outer.marker is Marker.BULLET:
        return replace(outer, marker=None)
    inner = parse_marker(outer) if outer.marker else outer
    if inner is outer or inner.number is None or not (inner.text or inner.marker is Marker.STEP):
        return outer
    if outer.number is None:
        return inner
    return replace(outer, text=inner.text) if inner.number == outer.number else outer


def join_blocks(blocks: Sequence[Block]) -> str:
    """Return the text of one step. Wrapped lines are joined; code and nested items keep their lines."""
    parts = [blocks[0].text]
    for previous, block in pairwise(blocks):
        starts_line = block.marker or block.follows_blank or _FIELD.match(block.text)
        if block.kind is previous.kind is Kind.TEXT and not starts_line:
            parts += [" ", block.text]
        else:
            indent = "  " * (block.depth - blocks[0].depth - 1) if block.marker else ""
            parts += ["\n", indent, block.source]
    return "".join(parts).strip()
