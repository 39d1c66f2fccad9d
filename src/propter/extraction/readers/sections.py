"""The title of a document, and the sections and lists that do not contain its steps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from propter.extraction.readers.blocks import Block, Kind, Marker
from propter.extraction.statements import MENTION


def _compile_names(names: str) -> re.Pattern[str]:
    qualifier = r"\s(?:needed|required|list|facts|(?:and|&)\s\w+|\(.*\))"
    return re.compile(rf"\W*+(?:{names})(?:{qualifier})?", re.IGNORECASE | re.VERBOSE)


_METHOD = r"method | directions | instructions | steps | procedure | protocol | what\sto\sdo"
_FALLBACK = r"troubleshooting | overview | introduction | summary | description | background"
_ROLLBACK = r"(?:roll|back)[\s-]?(?:back|out) (?:\s(?:plan|procedure|steps))?"
_NON_STEP = r"""
    ingredients | materials | equipment | tools | supplies | reagents | parts | nutrition
  | (?:what\s)?you(?:.ll|\swill)?\sneed | pre-?requisites | requirements | before\syou\s(?:begin|start)
  | (?:table\sof\s)?contents | purpose | scope | definitions | responsibilities | features
  | meaning | impact | symptoms | (?:(?:possible|common)\s)?causes | notes | tips | faq | what.s\snext
  | references | see\salso | further\sreading | related(?:\s\w+)? | links | (?:additional\s)?resources
  | contacts | authors | credits | licen[cs]e | changelog | (?:revision|version)\shistory | comments | reviews
"""
METHOD_NAME = _compile_names(rf"{_METHOD} | preparation")
FALLBACK_NAME = _compile_names(_FALLBACK)  # has the steps only if no other section does
ROLLBACK_NAME = _compile_names(_ROLLBACK)
_OUTLINE_METHOD_NAME = _compile_names(_METHOD)
_NON_STEP_NAME = _compile_names(f"{_NON_STEP} | {_FALLBACK} | {_ROLLBACK}")

_LINK = re.compile(r"[*_]*+\[[^\[\]]*+\]\((?P<anchor>#)?[^()]*+\)[*_.]*+")
_LABEL_LEVEL = 7  # a section name on a line of its own ranks below all Markdown headings


def is_method_heading(block: Block) -> bool:
    return bool(block.level and not block.marker and METHOD_NAME.fullmatch(block.name))


def promote_labels(blocks: Sequence[Block]) -> list[Block]:
    """Convert section names in plain text, such as "Ingredients:", to headings."""
    outline = _find_outline(blocks)

    def is_label(block: Block) -> bool:
        is_name = METHOD_NAME.fullmatch(block.name) or _NON_STEP_NAME.fullmatch(block.name)
        return bool(is_name) and block.kind is Kind.TEXT and not (block.marker or block.indent)

    return [
        replace(block, kind=Kind.HEADING, level=block.level or _LABEL_LEVEL, marker=None, number=None)
        if block in outline or is_label(block)
        else block
        for block in blocks
    ]


def _find_outline(blocks: Sequence[Block]) -> set[Block]:
    """Return the numbered items that are the sections of an SOP: "1. Purpose", "2. Procedure" and so on."""
    items = [block for block in blocks if block.marker is Marker.NUMBER and not block.depth]
    items = [item for item in items if item.level] or items
    item_set = set(items)
    headings = [
        item
        for item, body in pairwise(blocks)
        if item in item_set
        and not item.ends_sentence
        and (body not in item_set or body.number == 1 != item.number)
    ]
    has_method = any(_OUTLINE_METHOD_NAME.fullmatch(heading.name) for heading in headings)
    if not (has_method and headings[0] is items[0] and _NON_STEP_NAME.fullmatch(items[0].name)):
        return set()
    outline = headings[:1]
    for heading in headings:  # the steps inside a section may be numbered too
        if heading.number == (outline[-1].number or 0) + 1:
            outline.append(heading)
    section_count = sum(bool(_NON_STEP_NAME.fullmatch(heading.name)) for heading in outline)
    return set(outline) if section_count > 1 or outline[0].name.lower() in ("purpose", "scope") else set()


def find_title(blocks: Sequence[Block]) -> Block | None:
    if len(content := [block for block in blocks if block.kind is not Kind.METADATA]) < 2:
        return None
    first, second, *rest = content
    if first.marker or MENTION.search(first.text):
        is_title = False
    elif first.level:
        has_sibling = any(0 < block.level <= first.level for block in content[1:])
        is_section = is_method_heading(first) or _NON_STEP_NAME.fullmatch(first.name)
        is_title = first.level == 1 and not has_sibling if is_section else first.level == 1 or not has_sibling
    elif first.kind is not Kind.TEXT or (first.ends_sentence and not first.text.endswith(":")):
        is_title = False
    elif second.kind is Kind.TEXT and not second.marker:
        # Among unpunctuated lines separated by blank lines, the first is a step like the others.
        is_title = second.follows_blank and (second.ends_sentence or bool(rest and not rest[0].follows_blank))
    else:
        is_title = second.kind is not Kind.CODE
    return first if is_title else None


def find_non_steps(blocks: Sequence[Block]) -> dict[Block, str]:
    """Map each block that cannot be part of a step to the name of its section, or to ""."""
    excluded = dict(_iter_non_step_sections(blocks))
    excluded |= {block: "" for block in blocks if block.kind is Kind.METADATA}
    has_items = False
    remaining = [block for block in blocks if block not in excluded]
    for marker, run in groupby(remaining, lambda block: block.marker):
        items = list(run)
        if marker and (_is_link_list(items) or (not has_items and _is_quantity_list(items))):
            excluded |= dict.fromkeys(items, "")
        else:
            has_items |= bool(marker)
    return excluded


def _iter_non_step_sections(blocks: Sequence[Block]) -> Iterator[tuple[Block, str]]:
    """A section ends at a heading, where step numbers resume, or where unheaded steps follow its list."""
    last_step_section = _find_last_step_section(blocks)
    section: Block | None = None
    first_entry: Block | None = None
    last_number: int | None = None
    step_level = 0  # of the enclosing numbered heading, whose subsections belong to its step
    for index, block in enumerate(blocks):
        if block.level:
            if block.level <= step_level or not step_level:
                step_level = block.level if block.marker else 0
            if not section or block.level <= section.level or is_method_heading(block):
                section = block if not step_level and _NON_STEP_NAME.fullmatch(block.name) else None
                first_entry = None
        if section and (block.marker or block.kind is Kind.TEXT) and not block.depth:
            first_entry = first_entry or (block if block.marker or not block.text.endswith(":") else None)
            if last_number is not None:
                has_ended = block.number == last_number + 1 and (first_entry or block).number != 1
            else:
                has_ended = index > last_step_section and _starts_new_list(block, first_entry or block)
            section = None if has_ended else section
        if section and block is not section:
            yield block, section.name
        elif block.number is not None and not block.depth:
            last_number = block.number


def _find_last_step_section(blocks: Sequence[Block]) -> int:
    """Return the index of the last heading that introduces steps, or -1."""
    last_index = heading_index = -1
    for index, block in enumerate(blocks):
        if block.level and not block.marker:
            heading_index = -1 if _NON_STEP_NAME.fullmatch(block.name) else index
        if block.marker or block.kind is Kind.CODE or is_method_heading(block):
            last_index = max(last_index, heading_index)
    return last_index


def _starts_new_list(block: Block, first_entry: Block) -> bool:
    if block.marker is Marker.STEP or (block.number is not None and first_entry.number is None):
        return True
    if first_entry.number is not None and block.number is not None:
        return block is not first_entry and block.follows_blank and block.number == 1
    is_different = (block.marker, block.ends_sentence) != (first_entry.marker, first_entry.ends_sentence)
    return (
        is_different and block.follows_blank and not (first_entry.ends_sentence and not block.ends_sentence)
    )


def _is_link_list(items: Sequence[Block]) -> bool:
    """Numbered links are steps, unless they point into the document as a table of contents does."""
    links = [_LINK.fullmatch(item.text) for item in items]
    if items[0].marker is Marker.BULLET:
        return all(links) and not items[0].depth
    return len(items) > 1 and all(link and link["anchor"] for link in links)


def _is_quantity_list(items: Sequence[Block]) -> bool:
    quantity_count = sum(item.text[:1].isnumeric() for item in items)
    return items[0].marker is Marker.BULLET and 2 * quantity_count > len(items)
