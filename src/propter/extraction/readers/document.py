"""Builds a procedure from the blocks of a document: from its list, its tables or its prose."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from propter.errors import InputError, quote_truncated
from propter.extraction.procedure import Procedure, Step
from propter.extraction.readers import plain_text, sections, tables
from propter.extraction.readers.blocks import Block, Kind, annotate_items, join_blocks
from propter.extraction.readers.lists import Group, group_items


def read_blocks(blocks: Iterable[Block], *, is_instructions: bool, require_structure: bool) -> Procedure:
    """Select the steps among `blocks`, and report the other blocks as skipped.

    `is_instructions` marks the value of a key such as `recipeInstructions`, which has no title.
    With `require_structure`, bullets and prose are steps only below a heading such as "Method".
    """
    blocks = sections.promote_labels(list(annotate_items(blocks)))
    title = sections.find_title(blocks) if not is_instructions else None
    blocks = [block for block in blocks if block is not title]
    excluded = sections.find_non_steps(blocks)
    groups, is_prose = _select_groups(blocks, excluded, is_instructions, require_structure)
    used = {block for group in groups for block in group}
    is_tabular = bool(groups) and groups[0][0].kind is Kind.TABLE
    for block in blocks:
        is_read = is_tabular and block in used
        if block.rows and not is_read and not sections.ROLLBACK_NAME.fullmatch(excluded.get(block, "")):
            tables.check_no_dependencies(block.rows[0])
    if not groups and (name := next(filter(None, excluded.values()), None)):
        raise InputError(f"no step was found outside the section {quote_truncated(name)}, which is skipped.")
    if is_tabular:
        procedure = tables.read_tables([group[0].rows for group in groups])
    elif is_prose:
        procedure = Procedure(plain_text.build_plain_steps(groups))
    else:
        steps = [Step(join_blocks(group), group[0].number) for group in groups]
        procedure = Procedure(list(plain_text.split_inline_items(steps)))
    unused = [block for block in blocks if block not in used and not sections.is_method_heading(block)]
    skipped_lines = [line.strip() for block in unused for line in block.text.splitlines() if line.strip()]
    return replace(
        procedure, title=title.name if title else "", skipped_lines=[*skipped_lines, *procedure.skipped_lines]
    )


def _select_groups(
    blocks: Sequence[Block], excluded: dict[Block, str], is_instructions: bool, require_structure: bool
) -> tuple[list[Group], bool]:
    """Return the blocks of each step, or of each table of steps, and whether they are prose."""
    content = [block for block in blocks if block not in excluded]
    if len(items := group_items(content)) > 1 and _is_numbered(items):
        return items, False
    step_tables = [[block] for block in content if block.rows[1:] and tables.is_step_header(block.rows[0])]
    if step_tables:
        return step_tables, False
    if _is_numbered(items):
        return items, False
    method = _select_method(content, require_structure)
    if (bullets := group_items(method)) and not plain_text.has_only_detail_lists(method, is_instructions):
        return bullets, False
    fallback = [block for block in blocks if sections.FALLBACK_NAME.fullmatch(excluded.get(block, ""))]
    has_method = plain_text.contains_code(method) or any(map(sections.is_method_heading, method))
    if not has_method and _is_numbered(items := group_items(fallback)):
        return items, False
    paragraphs = plain_text.group_paragraphs(method)
    if len(paragraphs) < 2 and (other_tables := [[block] for block in method if block.rows]):
        return other_tables, False  # read as a last resort, or refused by its header
    if require_structure and not paragraphs:
        raise InputError("the page has no schema.org Recipe or HowTo, ordered list or table of steps.")
    return paragraphs, True


def _is_numbered(groups: Sequence[Group]) -> bool:
    return any(group[0].number is not None for group in groups)


def _select_method(blocks: Sequence[Block], is_exclusive: bool) -> Sequence[Block]:
    """Drop what precedes a heading such as "Method". If `is_exclusive`, drop what follows its section too."""
    start = next((index for index, block in enumerate(blocks) if sections.is_method_heading(block)), None)
    if start is None:
        return [] if is_exclusive else blocks
    if not is_exclusive:
        return blocks[next(index for index, block in enumerate(blocks) if block.level) :]
    ends = (
        index for index in range(start + 1, len(blocks)) if 0 < blocks[index].level <= blocks[start].level
    )
    return blocks[start : next(ends, None)]
