"""Reads an HTML page: its JSON-LD, or else its microdata, or else its visible lists and tables."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lxml.html import HtmlElement

from propter.errors import InputError, error_context
from propter.extraction.preprocessing import collapse_whitespace
from propter.extraction.procedure import Procedure
from propter.extraction.readers import markup
from propter.extraction.readers.duration_fields import is_duration_field
from propter.extraction.readers.json_document import find_procedure
from propter.extraction.readers.json_syntax import decode_json
from propter.extraction.readers.markdown import read_markdown

_DOCUMENT_TAG = re.compile(r"(?i)<(?:!doctype|html|head|body|title|script)\b")
_PROCEDURE_TYPE = re.compile(r"(?i)\b(?:Recipe|HowTo)\b")
_STEP_PROPERTIES = {"recipeinstructions", "instructions", "step", "steps", "itemlistelement"}
_TEXT_PROPERTIES = {*_STEP_PROPERTIES, "text", "name", "position"}
_BOILERPLATE_TAGS = {"nav", "aside", "footer"}
_BOILERPLATE_NAME = re.compile(
    r"(?i)(?:^|\s)(?:comments?(?:-?list|-area)?|breadcrumbs?|footnotes|toc)(?:\s|$)"
)


def read_page(text: str) -> Procedure:
    root = markup.parse_html(text)
    documents, warnings = [], []
    for script in root.iter("script"):
        if "ld+json" in script.get("type", "").lower():
            try:
                documents += decode_json(script.text or "")
            except InputError as error:
                warnings.append(f"Skipped the JSON-LD on line {script.sourceline}: {error}")
    with error_context(source := "JSON-LD"):
        procedure = find_procedure(documents, require_schema=True)
    if not procedure:
        with error_context(source := "microdata"):
            items = [_read_item(element) for element in root.iter("*") if _is_procedure(element)]
            procedure = find_procedure(items, require_schema=True)
    if procedure:
        warnings += [*procedure.warnings, f"Read the {source}, and skipped the rest of the page."]
        return replace(procedure, warnings=warnings)
    try:
        procedure = _read_visible_text(root, bool(_DOCUMENT_TAG.search(text)))
    except InputError as error:
        raise InputError(" ".join([str(error), *warnings[:1]])) from None
    return replace(procedure, warnings=[*warnings, *procedure.warnings])


def _is_procedure(element: HtmlElement) -> bool:
    return bool(_PROCEDURE_TYPE.search(element.get("itemtype", "")))


def _read_item(item: HtmlElement) -> dict[str, Any]:
    """Convert a microdata item to JSON-LD. Properties that no reader uses keep only their names."""
    properties: dict[str, list[Any]] = {}
    for name, element in _iter_properties(item):
        values = properties.setdefault(name, [])
        is_step_duration = is_duration_field(name) and not _is_procedure(item)
        if is_step_duration or (name.lower() in _TEXT_PROPERTIES and not _is_procedure(element)):
            values.append(_read_item(element) if "itemscope" in element.attrib else _get_value(element))
    if not _is_procedure(item) and not {*_STEP_PROPERTIES, "text"} & set(map(str.lower, properties)):
        properties["text"] = [_get_value(item)]
    node = {name: values[0] if len(values) == 1 else values for name, values in properties.items()}
    return node | {"@type": item.get("itemtype", "")}


def _get_value(element: HtmlElement) -> str:
    return element.get("content") or element.get("datetime") or markup.to_markdown(element)


def _iter_properties(parent: HtmlElement) -> Iterator[tuple[str, HtmlElement]]:
    for element in parent.iterchildren("*"):
        names = element.get("itemprop", "").split()
        text_names = [name for name in names if name.lower() in _TEXT_PROPERTIES]
        yield from ((name, element) for name in text_names[:1] or names)
        if not (text_names or "itemscope" in element.attrib or "itemtype" in element.attrib):
            yield from _iter_properties(element)


def _read_visible_text(root: HtmlElement, is_document: bool) -> Procedure:
    """Unlike those of a fragment, the bullets and paragraphs of a whole document are mostly not steps."""
    boilerplate: list[str] = []
    for element in list(_iter_boilerplate(root)):
        boilerplate += filter(None, map(collapse_whitespace, markup.to_markdown(element).split("\n")))
        element.clear(keep_tail=True)
    procedure = read_markdown(markup.to_markdown(root), require_structure=is_document)
    return replace(
        procedure,
        title=procedure.title or root.findtext("head/title") or "",
        skipped_lines=[*procedure.skipped_lines, *boilerplate],
    )


def _iter_boilerplate(parent: HtmlElement) -> Iterator[HtmlElement]:
    """Yield navigation, comments and footnotes, whose ordered lists are not steps."""
    for element in parent.iterchildren("*"):
        is_named = _BOILERPLATE_NAME.search(f"{element.get('id', '')} {element.get('class', '')}")
        if element.tag in _BOILERPLATE_TAGS or (is_named and element.tag != "body") or _is_link_list(element):
            yield element
        elif element.tag != "pre":
            yield from _iter_boilerplate(element)


def _is_link_list(element: HtmlElement) -> bool:
    return element.tag in ("ol", "ul") and not element.xpath(
        "li/text()[normalize-space()] | li/*[not(self::a)]"
    )
