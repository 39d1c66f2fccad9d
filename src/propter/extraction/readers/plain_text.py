"""Steps in text that has no list: one per line, paragraph, sentence or inline number."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise

from propter.extraction.preprocessing import split_sentences
from propter.extraction.procedure import Step
from propter.extraction.readers.blocks import Block, Kind, join_blocks
from propter.extraction.readers.lists import Group

_MIN_WRAPPED_LENGTH = 60
# Images, a line of navigation such as "Next: [Backups](backups.md)", and "For the sauce:".
_NON_STEP_LINE = re.compile(
    r"(?i)(?:[\w *]{1,20}:\**\s)?(?:\[?!?\[[^\[\]]*+\]\([^()]*+\)(?:\]\([^()]*+\))?[\s|.]*+)++"
    r"|\W*+for the [\w ]{1,30}:\W*+|\W++"
)
_DESCRIPTION = re.compile(r"\W*+(?:The|This|These|That|There|It|An?|Note|NOTE)\b")
_INLINE_NUMBER = re.compile(
    r"(?i)(?:(?P<boundary>(?<=[^\W\d][.!?])|(?<=[.!?;:)][ ,])|(?<=[.!?], )|^)|(?<= ))"
    r"(?:(?P<word>step ?)|\()?(?P<number>\d{1,4})(?:[.):]| -|(?(word)(?= (?-i:[A-Z]))|(?!)))(?: |(?=[^\W\d]))"
)


def has_only_detail_lists(blocks: Sequence[Block], is_instructions: bool) -> bool:
    """Whether each bullet list completes a sentence: "Add:" in a recipe, or "This needs:" among commands."""

    def introduces_details(block: Block) -> bool:
        is_description = _DESCRIPTION.match(block.text) and not re.search("steps|procedure", block.text)
        is_sentence = block.text.endswith(":") and not _is_non_step(block)
        return is_sentence and (is_instructions or (has_code and bool(is_description)))

    has_code = contains_code([block for block in blocks if not block.depth])
    return not blocks[0].marker and all(
        not item.ends_sentence and (previous.marker or introduces_details(previous))
        for previous, item in pairwise(blocks)
        if item.marker
    )


def group_paragraphs(blocks: Sequence[Block]) -> list[Group]:
    """Group by line or wrapped paragraph. Code belongs to the text or heading before it."""
    blocks = [block for block in blocks if block.kind is not Kind.TABLE and not _is_non_step(block)]
    has_commands = {Kind.HEADING, Kind.CODE} <= {block.kind for block in blocks}
    groups: list[Group] = []
    previous = None
    for block in _remove_introduction(blocks):
        if block.kind is Kind.CODE and previous and previous.level:
            groups.append([previous, block])
        elif groups and previous and _continues_step(block, previous, groups[-1][0]):
            groups[-1].append(block)
        elif not block.level:
            groups.append([block])
        previous = block
    if has_commands:
        return [group for group in groups if contains_code(group) or not _DESCRIPTION.match(group[0].text)]
    return groups or [[block] for block in blocks if not block.level or len(blocks) > 2]


def _is_non_step(block: Block) -> bool:
    return block.kind is Kind.TEXT and bool(_NON_STEP_LINE.fullmatch(block.text))


def contains_code(blocks: Sequence[Block]) -> bool:
    return any(block.kind is Kind.CODE for block in blocks)


def _remove_introduction(blocks: Sequence[Block]) -> Sequence[Block]:
    """Prose above the first of several sections introduces the procedure."""
    sections = list(dropwhile(lambda block: not block.level, blocks))
    section_count = sum(bool(block.level) for block in sections)
    return sections if section_count > 1 and not contains_code(blocks[: -len(sections)]) else blocks


def _continues_step(block: Block, previous: Block, first: Block) -> bool:
    if block.level or previous.level:
        return False
    is_detail = block.marker and (previous.marker or previous.text.endswith(":"))
    if block.kind is Kind.CODE or is_detail or block.indent > first.indent + 1:
        return True
    if previous.kind is Kind.CODE or block.follows_blank or previous.ends_sentence:
        return False
    is_long = len(previous.text) >= _MIN_WRAPPED_LENGTH and (block.ends_sentence or ". " in block.text)
    return is_long or (first.text[:1].isupper() and not block.source[:1].isupper())


def build_plain_steps(groups: Sequence[Group]) -> list[Step]:
    """Return one step per group, except that a single paragraph is split at inline numbers or sentences."""
    texts = [(group[0].prefix if group[0].number else "") + join_blocks(group) for group in groups]
    blocks = [block for group in groups for block in group]
    is_paragraph = not contains_code(blocks) and not any(block.follows_blank for block in blocks[1:])
    is_wrapped = any(
        len(group) > 1 and split_sentences(text)[1:] for group, text in zip(groups, texts, strict=True)
    )
    if not is_paragraph or not (len(groups) == 1 or is_wrapped):
        return [Step(text) for text in texts]
    paragraph = " ".join(texts)
    introduction, *numbered = _split_at_numbers(Step(paragraph, 0), require_boundary=True)
    if len(numbered) < 2:  # the first number is sometimes missing
        introduction, *numbered = _split_at_numbers(Step(paragraph, 1), require_boundary=True)
    if len(numbered) < 2:
        return [Step(sentence) for sentence in split_sentences(paragraph)]
    return numbered if introduction.text.endswith(":") or not introduction.text else [introduction, *numbered]


def split_inline_items(steps: Sequence[Step]) -> Iterator[Step]:
    """Split a step such as "1. Boil. 2. Drain." unless the next step's number contradicts the split."""
    for step, next_step in zip(steps, [*steps[1:], Step("")], strict=False):
        parts = _split_at_numbers(step, require_boundary=True)
        if len(steps) == len(parts) == 1:
            parts = _split_at_numbers(step, require_boundary=False)
        is_consistent = next_step.number in (None, 1, (step.number or 0) + len(parts))
        yield from parts if is_consistent else [step]


def _split_at_numbers(step: Step, *, require_boundary: bool) -> list[Step]:
    """Split at consecutive numbers. With `require_boundary`, "Set to 2. Stir." is not split."""
    if (number := step.number) is None or "\n" in step.text:
        return [step]
    parts, start = [], 0
    for match in _INLINE_NUMBER.finditer(step.text):
        if int(match["number"]) == number + 1 and (match["boundary"] is not None or not require_boundary):
            parts.append(Step(step.text[start : match.start()].strip(" ,"), number))
            number, start = number + 1, match.end()
    return [*parts, Step(step.text[start:], number)]
