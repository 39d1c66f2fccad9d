"""Groups the blocks of a document into one step per list item."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from propter.extraction.readers.blocks import Block, Kind, Marker
from propter.extraction.readers.sections import is_method_heading

Group = list[Block]  # the blocks of one step

_PHASE_NAME = re.compile(
    r"(?i)(?:before|after|afterwards|first|then|finally|prepare|set ?up|clean ?up|teardown"
    r"|(?:pre|post)-\w+)\b"
)
_MAX_DEPTH = 2  # of the items that can be steps


def group_items(blocks: Sequence[Block]) -> list[Group]:
    """Group by the outermost list that has several items. Numbered items take precedence over bullets."""
    single_item: list[Group] = []
    for depth in range(_MAX_DEPTH + 1):
        items = [block for block in blocks if block.marker and block.depth == depth]
        if len(groups := _group_blocks(blocks, _select_numbered(items, blocks))) > 1:
            return groups
        single_item = single_item or [group for group in groups if group[0].number in (0, 1)]
        bullets = {item for item in items if item.marker is Marker.BULLET}
        if len(bullets) > 1 and not single_item:
            return _group_blocks(blocks, bullets)
    return single_item


def _select_numbered(items: Sequence[Block], blocks: Sequence[Block]) -> set[Block]:
    numbered = [item for item in items if item.number is not None]
    if len(labeled := {item for item in numbered if item.marker is Marker.STEP}) > 1:
        return labeled
    if len(headings := [item for item in numbered if item.level]) > 1:
        return set(numbered[numbered.index(headings[0]) :])  # a list above the headings is a summary
    list_items = {item for item in numbered if not item.level}
    return list_items and list_items.union(_iter_phase_bullets(blocks))


def _iter_phase_bullets(blocks: Sequence[Block]) -> Iterator[Block]:
    """Beside numbered steps, bullets are steps only directly below a heading like "Before" or "Cleanup"."""
    is_phase = False
    for block in blocks:
        if block.level:
            is_phase = is_method_heading(block) or bool(_PHASE_NAME.match(block.name))
        elif not block.depth and block.marker is not Marker.BULLET:
            is_phase = False
        elif is_phase and not block.depth:
            yield block


def _group_blocks(blocks: Sequence[Block], items: Collection[Block]) -> list[Group]:
    """A step extends to the next item or heading. A heading's step includes its subsections and lists."""
    groups: list[Group] = []
    is_open = False
    for block in blocks:
        step_level = groups[-1][0].level if is_open else 0
        if step_level and not 0 < block.level <= step_level:
            groups[-1].append(block)
        elif block in items:
            groups.append([block])
            is_open = True
        elif block.level:
            is_open = False
        elif is_open:
            groups[-1].append(block)
    return list(_trim_closing_prose(groups))


def _trim_closing_prose(groups: Sequence[Group]) -> Iterator[Group]:
    """Remove unindented paragraphs after the end of a list, unless the previous item has them too."""
    has_body = False
    for group, next_group in zip(groups, [*groups[1:], None], strict=False):
        item, end = group[0], _find_detached_block(group)
        is_continued = next_group and item.number is not None and next_group[0].number == item.number + 1
        if is_continued or has_body or item.level or item.marker is Marker.STEP:
            yield group
        else:
            yield group[:end]
        has_body = bool(is_continued) and end < len(group)


def _find_detached_block(group: Group) -> int:
    for index, (previous, block) in enumerate(pairwise(group), start=1):
        is_introduced = not previous.text or previous.text.endswith(":")
        introduces_code = any(following.kind is Kind.CODE for following in group[index : index + 2])
        if block.follows_blank and block.depth <= group[0].depth and not (is_introduced or introduces_code):
            return index
    return len(group)
