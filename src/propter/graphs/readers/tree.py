"""A document tree with line numbers, for GML and the XML formats."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.builder import MAX_DEPTH, MAX_RECORDS, GraphBuilder


@dataclass(slots=True)
class Element:
    tag: str  # in lower case, without a namespace prefix
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    text_parts: list[str] | None = None

    @property
    def text(self) -> str:
        return "".join(self.text_parts or ()).strip()

    def find_all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def iter_descendants(self) -> Iterator["Element"]:
        for child in self.children:
            yield child
            yield from child.iter_descendants()

    def get_required(self, key: str) -> str:
        if key not in self.attributes:
            raise InputError(f"the {self.tag} has no {key!r}.")
        return self.attributes[key]

    def find_one(self, tag: str, builder: GraphBuilder) -> "Element":
        if len(matches := self.find_all(tag)) != 1:
            line = matches[1].line if matches else self.line
            raise builder.create_error(line, f"expected one {tag!r} element, not {len(matches)}.")
        return matches[0]

    def check_children(self, tags: Collection[str], builder: GraphBuilder) -> None:
        for child in self.children:
            if child.tag not in tags:
                message = f"the element {quote_truncated(child.tag)} is not supported in {self.tag!r}."
                raise builder.create_error(child.line, message)


class TreeBuilder:
    def __init__(self, builder: GraphBuilder) -> None:
        self.stack = [Element("file", {}, 0)]
        self._builder = builder
        self._element_count = 0

    def open_element(self, tag: str, attributes: dict[str, str], line: int) -> None:
        self._element_count += 1
        if len(self.stack) > MAX_DEPTH:
            raise self._builder.create_error(line, f"elements may be nested at most {MAX_DEPTH} deep.")
        if self._element_count > MAX_RECORDS:
            raise self._builder.create_error(line, f"the file has more than {MAX_RECORDS:,} elements.")
        element = Element(tag, attributes, line)
        self.stack[-1].children.append(element)
        self.stack.append(element)


def match_xml_root(tag: str) -> Callable[[str], object]:
    """The signature of an XML format: `tag` opens an element near the start of an XML document."""
    root = re.compile(rf"<(?:\w++:)?{tag}[\s>]", re.IGNORECASE)
    return lambda text: re.match(r"\s*+<", text) and root.search(text, 0, 10_000)


def parse_xml(text: str, root_tag: str, builder: GraphBuilder) -> Element:
    """ElementTree keeps no line numbers, so this drives expat itself."""
    tree, parser = TreeBuilder(builder), expat.ParserCreate()
    document = text.lstrip()  # expat rejects blank lines above the declaration
    offset = text.count("\n", 0, len(text) - len(document))

    def open_element(tag: str, attributes: dict[str, str]) -> None:
        attributes = {key.lower(): value for key, value in attributes.items()}
        tree.open_element(tag.rpartition(":")[2].lower(), attributes, offset + parser.CurrentLineNumber)

    def add_text(data: str) -> None:
        if (element := tree.stack[-1]).text_parts:
            element.text_parts.append(data)
        elif not data.isspace():
            element.text_parts = [data]

    def reject_entity(name: str, *_: object) -> None:
        message = f"the XML entity {quote_truncated(name)} is not supported."
        raise builder.create_error(offset + parser.CurrentLineNumber, message)

    parser.buffer_text = True
    parser.StartElementHandler = open_element
    parser.EndElementHandler = lambda _: tree.stack.pop()
    parser.CharacterDataHandler = add_text
    parser.EntityDeclHandler = parser.SkippedEntityHandler = reject_entity
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        message = f"not valid XML: {expat.ErrorString(error.code)}."
        raise builder.create_error(offset + error.lineno, message) from None
    return tree.stack[0].find_one(root_tag, builder)
