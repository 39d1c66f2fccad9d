"""Reads Markdown, and plain text as a subset of it, with markdown-it-py."""

import re
from collections.abc import Iterator
from dataclasses import replace
from textwrap import dedent

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, fence

from propter.errors import InputError
from propter.extraction.procedure import Procedure
from propter.extraction.readers import markup
from propter.extraction.readers.blocks import Block, Kind, parse_marker
from propter.extraction.readers.document import read_blocks

_MAX_NESTING = 40  # markdown-it discards deeper content without an error

_FRONT_MATTER = re.compile(r"(?s)\A(---|\+\+\+)\n(?=[\w-]++ ?[:=])(?!Step)(?P<body>.*?)\n\1 *+(?:\n|\Z)")
_FENCE = re.compile(r"`{3,}|~{3,}")
_ORDERED_ITEM = re.compile(r"(?i)\W{0,8}(?:\d{1,4}[.)]\s|step \d)")
_MARGIN = re.compile(r"[ \t>]*+")
_ESCAPED_START = re.compile(r"^\\(?=[#>`~])")
_CELL_SEPARATOR = re.compile(r"(?<!\\)\|")
_DELIMITER_ROW = re.compile(r"[\s|:+]*+-[\s|:+-]*+")


def read_markdown(text: str, *, is_instructions: bool = False, require_structure: bool = False) -> Procedure:
    blocks = []
    if front_matter := _FRONT_MATTER.match(text):
        blocks.append(Block(Kind.METADATA, front_matter["body"]))
        text = "\n" * front_matter[0].count("\n") + text[front_matter.end() :]  # keeps line numbers
    blocks += _parse_blocks(dedent(text), allow_html=True)
    return read_blocks(blocks, is_instructions=is_instructions, require_structure=require_structure)


def _parse_blocks(text: str, *, allow_html: bool) -> Iterator[Block]:
    lines = text.split("\n")
    tokens = _PARSERS[allow_html].parse(text)
    item_prefix, quote_depth = "", 0

    def create_block(kind: Kind, content: str, line_index: int) -> Block:
        line = lines[line_index]
        indent = len(line[: len(line) - len(line.lstrip(" \t>"))].expandtabs(4))
        follows_blank = not line_index or bool(_MARGIN.fullmatch(lines[line_index - 1]))
        return Block(kind, content, indent, follows_blank, quote_depth)

    def create_lines(content: str, start: int, prefix: str = "") -> Iterator[Block]:
        for offset, line in enumerate(content.split("\n")):
            if line := ("" if offset else prefix) + _ESCAPED_START.sub("", line.strip()):
                yield create_block(Kind.TEXT, line.strip(), start + offset)

    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.level >= _MAX_NESTING - 1:
            raise InputError(f"line {start + 1} is nested too deeply.")
        match token.type:
            case "blockquote_open" | "blockquote_close":
                quote_depth += token.nesting
            case "list_item_open":
                item_prefix += f"{token.info}{token.markup} "
                child = tokens[index + 1]
                starts_with_text = child.type in ("paragraph_open", "heading_open", "ordered_list_open")
                if not (starts_with_text and child.map and child.map[0] == start):
                    yield from create_lines(item_prefix, start)
                    item_prefix = ""
            case "paragraph_open" | "heading_open":
                content = tokens[index + 1].content
                blocks = list(create_lines(content, start, item_prefix))
                level, item_prefix = 0 if item_prefix or not token.markup else int(token.tag[1]), ""
                # A rule below a sentence or below several lines is a separator, not a heading's underline.
                if len(blocks) == 1 and token.markup and ("#" in token.markup or not blocks[0].ends_sentence):
                    yield replace(blocks[0], kind=Kind.HEADING, level=level)
                elif len(blocks) > 1 and all(block.text.startswith("|") for block in blocks):
                    yield _parse_table(create_block(Kind.TABLE, content, start))  # no valid delimiter row
                else:
                    yield from blocks
            case "table_open":
                content = "\n".join(line.lstrip(" \t>") for line in lines[start:end])
                yield _parse_table(create_block(Kind.TABLE, content, start))
            case "code_block" if _is_indented_list(token.content):
                yield from create_lines(token.content, start)
            case "code_block" | "fence":
                yield create_block(Kind.CODE, token.content.rstrip(), start)
            case "definition":
                yield create_block(Kind.METADATA, "\n".join(lines[start:end]), start)
            case "html_block":
                indent = create_block(Kind.TEXT, "", start).indent
                root = markup.parse_html(f"<body>{token.content}")
                yield from (Block(Kind.METADATA, hidden) for hidden in markup.iter_hidden_text(root))
                for block in _parse_blocks(markup.to_markdown(root, keep_newlines=True), allow_html=False):
                    yield replace(block, indent=block.indent + indent)


def _is_indented_list(code: str) -> bool:
    """Plain text often indents a list by four spaces, which CommonMark parses as code."""
    first_line = parse_marker(Block(Kind.TEXT, code.strip().partition("\n")[0]))
    is_yaml = first_line.number is None and ": " in first_line.text
    return bool(first_line.marker and first_line.text) and not is_yaml


def _parse_table(block: Block) -> Block:
    """Split the source lines, because markdown-it discards the cells that exceed the header's width."""
    lines = [line.strip() for line in block.text.split("\n") if not _DELIMITER_ROW.fullmatch(line)]
    rows = [
        [cell.strip().replace(r"\|", "|") for cell in _CELL_SEPARATOR.split(line.removeprefix("|"))]
        for line in lines
    ]
    return replace(block, rows=rows)


def _parse_fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A block rule that, unlike CommonMark, lets fenced code be indented less than its list item."""
    if not (is_fence := fence(state, start, end, True)) or silent:
        return is_fence

    def get_line(index: int) -> str:
        return state.src[state.bMarks[index] + state.tShift[index] : state.eMarks[index]].rstrip()

    opening = _FENCE.findall(get_line(start))[0]
    has_item = False
    for index in range(start + 1, end):
        line = get_line(index)
        if line.startswith(opening) and _FENCE.fullmatch(line):
            end = index + 1
            break
        if _ORDERED_ITEM.match(line):
            has_item = True
            if state.sCount[index] < state.blkIndent:
                end = index
                break
    else:
        if has_item:
            raise InputError(f"the code fence on line {start + 1} is not closed, and hides the steps below.")
    token = state.push("fence", "code", 0)
    token.content, token.map = state.getLines(start, end, state.sCount[start], False), [start, end]
    state.line = end
    return True


def _create_parser(allow_html: bool) -> MarkdownIt:
    options = {"html": allow_html, "maxNesting": _MAX_NESTING, "inline_definitions": True}
    parser = MarkdownIt("commonmark", options).enable("table")
    parser.core.ruler.disable("inline")  # steps keep their inline markup
    parser.block.ruler.at("fence", _parse_fence, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    return parser


_PARSERS = {allow_html: _create_parser(allow_html) for allow_html in (False, True)}
