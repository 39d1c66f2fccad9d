"""Parses HTML with lxml, and converts it to Markdown."""

import html
import re
from collections.abc import Iterator
from textwrap import indent

from lxml import etree
from lxml.html import HtmlElement, HTMLParser, defs

from propter.errors import InputError
from propter.extraction.preprocessing import collapse_whitespace, normalize_whitespace

_HIDDEN_TAGS = {"title", "script", "style", "template", "noscript", "svg", "iframe", "select"}
_BLOCK_TAGS = (defs.block_tags - {"ins", "del"}) | {
    *("article", "aside", "details", "figcaption", "figure", "footer", "header", "main", "nav", "section"),
    "summary",
}
_TAG_NAMES = "|".join(sorted({*defs.tags, *_BLOCK_TAGS, *_HIDDEN_TAGS, r"\w+:\w+", r"\w+-\w+(?=\s\w+=)"}))
_TAG = re.compile(rf"(?i)<(?:!--|/?(?:{_TAG_NAMES})(?=[\s/>])|/[\w-]++>)")
_ENTITY = re.compile(r"&(?:#?\w{1,32};|nbsp)")
_MARKDOWN_START = re.compile(r"^\s*+(?=[#>]|```|~~~)")
_MAX_ESCAPE_DEPTH = 4
_MAX_LIST_DEPTH = 15
_MAX_SPAN = 50  # bounds the cells that one spanning cell expands to


def parse_html(text: str) -> HtmlElement:
    parser = HTMLParser(encoding="utf-8", huge_tree=True)
    text = re.sub(r"(?i)</(?:body|html)\s*+>", "", text)  # unlike a browser, libxml2 ends the tree there
    root = etree.fromstring(text.encode(errors="replace"), parser)
    if errors := parser.error_log.filter_from_fatals():  # libxml2 returns a truncated tree
        raise InputError(f"cannot parse the HTML: {errors[0].message.partition(',')[0].strip()}.")
    return parser.makeelement("html") if root is None else root


def iter_hidden_text(root: HtmlElement) -> Iterator[str]:
    """Yield the text of the comments, scripts and other elements that `to_markdown` omits."""
    return (element.text or "" for element in root.iter(etree.Comment, *_HIDDEN_TAGS))


def unescape_entities(text: str) -> str:
    """Unlike `html.unescape` alone, this keeps "&copy=1" in a URL and undoes repeated escaping."""
    for _ in range(_MAX_ESCAPE_DEPTH):
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text


def decode_markup(text: str) -> str:
    """Convert a schema.org string, in which sites embed HTML, to Markdown."""
    text = normalize_whitespace(re.sub(r"<!\[CDATA\[|\]\]>", "", unescape_entities(text)))
    if not _TAG.search(text):
        return "\n".join(map(collapse_whitespace, text.split("\n")))
    escaped = re.sub(
        r"[<&]", lambda match: "<" if _TAG.match(text, match.start()) else html.escape(match[0]), text
    )
    return to_markdown(parse_html(f"<body>{escaped}"), keep_newlines=True)


def to_markdown(root: HtmlElement, *, keep_newlines: bool = False) -> str:
    """Convert the block structure and code spans of `root`. Other inline markup is removed."""

    def convert_text(text: str | None) -> str:
        if keep_newlines:
            return re.sub(r" ?\n ?", "\n", re.sub(r"[^\S\n]+", " ", text or ""))
        return re.sub(r"\s+", " ", text or "")

    def convert_children(element: HtmlElement, depth: int) -> str:
        parts = [convert_text(element.text)]
        start = element.get("start", "")
        number = int(start) if start.isdecimal() and len(start) < 5 else 1
        for child in element:
            if child.tag == "li":
                parts.append(convert_item(child, f"{number}. " if element.tag == "ol" else "- ", depth + 1))
                number += 1
            elif isinstance(child.tag, str) and child.tag not in _HIDDEN_TAGS:
                parts.append(convert_element(child, depth))
            parts.append(convert_text(child.tail))
        return "".join(parts)

    def convert_item(element: HtmlElement, prefix: str, depth: int) -> str:
        if depth > _MAX_LIST_DEPTH:
            raise InputError(f"a list is nested more than {_MAX_LIST_DEPTH} levels deep.")
        content = escape_start(convert_children(element, depth).strip(), element)
        return f"\n{prefix}{indent(content, ' ' * len(prefix)).lstrip()}" if content else ""

    def escape_start(content: str, element: HtmlElement) -> str:
        return f"\\{content}" if not keep_newlines and _MARKDOWN_START.match(element.text or "") else content

    def convert_element(element: HtmlElement, depth: int) -> str:
        if element.tag == "br":
            return "\n"
        if element.tag == "pre":
            return f"\n\n```\n{element.text_content().strip(chr(10))}\n```\n\n"
        if element.tag == "table" and _is_data_table(element):
            rows = _iter_rows(element)
            lines = [f"| {' | '.join(convert_cell(cell, depth) for cell in row)} |" for row in rows]
            return "\n\n" + "\n".join(lines) + "\n\n"
        content = convert_children(element, depth)
        if re.fullmatch(r"h[1-6]", element.tag):
            return f"\n\n{'#' * int(element.tag[1])} {collapse_whitespace(content)}\n\n"
        if element.tag in _BLOCK_TAGS:
            return f"\n\n{escape_start(content.strip(), element)}\n\n"
        return f"`{content}`" if element.tag == "code" else content

    def convert_cell(cell: HtmlElement | None, depth: int) -> str:
        content = "" if cell is None else convert_children(cell, depth).strip()
        return re.sub(r"\n\s*", "<br>", content).replace("|", r"\|")

    return normalize_whitespace(convert_children(root, 0)).strip()


def _is_data_table(table: HtmlElement) -> bool:
    """A layout table contains other tables or headings, or has a single row."""
    has_layout = next(table.iterdescendants("table", "h1", "h2", "h3"), None) is not None
    return not has_layout and len(table.findall(".//tr")) > 1


def _iter_rows(table: HtmlElement) -> Iterator[list[HtmlElement | None]]:
    """Yield the cells of each row, aligned to the columns that `rowspan` and `colspan` give them."""

    def get_span(cell: HtmlElement, name: str) -> int:
        return min(int(span), _MAX_SPAN) if re.fullmatch(r"[0-9]{1,4}", span := cell.get(name, "")) else 1

    spanning: dict[int, tuple[HtmlElement, int]] = {}  # column index -> (cell, index of its last row + 1)
    for row_index, row in enumerate(table.iter("tr")):
        cells: list[HtmlElement | None] = []
        for cell in [*row.iterchildren("td", "th"), None]:
            while len(cells) in spanning and row_index < spanning[len(cells)][1]:
                cells.append(spanning[len(cells)][0])
            if cell is not None:
                spanning[len(cells)] = cell, row_index + get_span(cell, "rowspan")
                cells += [cell, *[None] * (get_span(cell, "colspan") - 1)]
        yield cells
