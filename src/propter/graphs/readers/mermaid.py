"""Mermaid flowcharts."""

import re

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import MARK_KEYS, format_arrow
from propter.graphs.readers.builder import Format, GraphBuilder
from propter.graphs.readers.naming import strip_markup

_BLANK = r"(?:[\s;]++|%%\{(?:[^}]++|\}(?!%%))*+\}%%|%%(?!\{).*+)*+"
_FRONT_MATTER = r"(?:\s*+---[ \t]*+\n(?:(?!\s*+---).*+\n\s*+)*+\s*+---)?+"
_DIRECTION = r"[ \t]++(?:TB|TD|BT|LR|RL|[<>^v])(?![^\s;])"
_HEADER = re.compile(
    rf"{_FRONT_MATTER}{_BLANK}(?:flowchart(?:-elk)?|graph)"
    rf"(?:{_DIRECTION}(?!\s*+\{{)|[ \t]*+(?=[;\n](?!\s*+\{{)))"
)
_SEPARATOR = re.compile(_BLANK)
_END_OF_STATEMENT = re.compile(r"[ \t]*+(?=[;\n]|%%|\Z)")

_ID = r"\w++(?:(?:[.'/+#]|-(?![-.>]))\w*+)*+"
_TEXT = r'(?:"[^"]*+"|[^"\[\](){}\n])*+'
_SHAPE = (
    rf"\(\(\(({_TEXT})\)\)\)|\(\(({_TEXT})\)\)|\(\[({_TEXT})\]\)|\[\[({_TEXT})\]\]|\[\(({_TEXT})\)\]"
    rf"|\{{\{{({_TEXT})\}}\}}|[\[>]({_TEXT})\]|\(({_TEXT})\)|\{{({_TEXT})\}}"
)
_NODE = re.compile(
    rf"[ \t]*+(?P<id>{_ID})(?:[ \t]*+(?:{_SHAPE}))?"
    rf'(?::::(?P<class>{_ID}))?(?:@\{{(?P<data>(?:"[^"]*+"|[^"}}])*+)\}})?'
)
_AMPERSAND = re.compile(r"[ \t]*+&")
_LINK = re.compile(
    r"""\s*+ (?:(?P<id>\w++)@)? (?P<tail>[<ox])?
    (?: (?P<invisible>~{3,}+)
      | (?P<line> -{2,}+(?=[>ox]) | -{3,}+ | ={2,}+(?=[>ox]) | ={3,}+ | -?\.++-
          | --  (?:"[^"]*+"|[^-"\n]|-(?!-))++   -{2,}+
          | ==  (?:"[^"]*+"|[^="\n]|=(?!=))++   ={2,}+
          | -\. (?:"[^"]*+"|[^."\n]|\.++(?!-))++ \.++- ) (?P<head>[>ox])? )
    (?:\s*+\|(?:"[^"]*+"|[^"|\n])*+\|)? \s*+""",
    re.VERBOSE,
)
_STYLING = re.compile(
    r"(?:style|classDef|linkStyle|click|direction)[ \t]++\w(?:\"[^\"\n]*+\"|[^;\n])*+"
    r"|acc(?:Title|Descr)[ \t]*+(?::.*+|\{[^}]*+\})"
)
_CLASS = re.compile(rf"class[ \t]++(?P<nodes>{_ID}(?:[ \t]*+,[ \t]*+{_ID})*+)[ \t]++(?P<class>{_ID})")
_SUBGRAPH = re.compile(r'subgraph(?![^\s;])(?P<id>(?:"[^"]*+"|[^"\[;\n])*+)(?:\[(?:"[^"]*+"|[^"\]\n])*+\])?')
_END = re.compile(r"end\b")


def has_signature(text: str) -> bool:
    """A link is required too, as "graph;a" is also a row of an edge table."""
    return bool(_HEADER.match(text) and re.search(r"--|==|-\.|~~~", text))


def parse(text: str, builder: GraphBuilder) -> None:
    _Parser(text, builder).parse_flowchart()


class _Parser:
    def __init__(self, text: str, builder: GraphBuilder) -> None:
        self.text, self.builder = text, builder
        self.position, self.line = 0, 1
        self.depth = 0
        self.link_ids: set[str] = set()

    def accept(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.line += match[0].count("\n")
            self.position, self.builder.location = match.end(), self.line
        return match

    def expect(self, pattern: re.Pattern[str], expected: str) -> re.Match[str]:
        if match := self.accept(pattern):
            return match
        rest = self.text[self.position : self.position + 200].partition("\n")[0].strip()
        raise InputError(
            f"expected {expected}, not {quote_truncated(rest) if rest else 'the end of the line'}."
        )

    def parse_flowchart(self) -> None:
        if not self.accept(_HEADER):
            self.accept(_SEPARATOR)
            self.expect(_HEADER, "'flowchart' or 'graph'")
        while self.accept(_SEPARATOR) and self.position < len(self.text):
            self.parse_statement()
            self.expect(_END_OF_STATEMENT, "a link such as '-->', or the end of the statement")
        if self.depth:
            raise InputError("a subgraph has no 'end'.")

    def parse_statement(self) -> None:
        if styling := self.accept(_STYLING):
            if not styling[0].startswith(("acc", "click")) and re.search(r"[-=.][-=]>", styling[0]):
                raise InputError(
                    f"expected a line break or ';' before the link in {quote_truncated(styling[0])}."
                )
        elif assignment := self.accept(_CLASS):
            for node in assignment["nodes"].split(","):
                self.set_class(node.strip(), assignment["class"])
        elif subgraph := self.accept(_SUBGRAPH):
            if _LINK.search(subgraph["id"][:200]):
                raise InputError(f"expected a line break after the title in {quote_truncated(subgraph[0])}.")
            self.builder.groups.add(subgraph["id"].strip())
            self.depth += 1
        elif self.accept(_END):
            if not self.depth:
                raise InputError("'end' closes no subgraph.")
            self.depth -= 1
        else:
            self.parse_chain()

    def parse_chain(self) -> None:
        sources = self.parse_nodes()
        while link := self.accept(_LINK):
            targets = self.parse_nodes()
            if link["id"]:
                self.link_ids.add(link["id"])
            # A circle or a cross is no arrowhead, and Mermaid draws a lone "<" as none.
            is_oriented = link["head"] == ">" and link["tail"] in (None, "<")
            arrow = format_arrow(bool(link["tail"]), True) if is_oriented else "--"
            for source in () if link["invisible"] else sources:
                for target in targets:
                    self.builder.add_edge(source, arrow, target)
            sources = targets

    def parse_nodes(self) -> list[str]:
        nodes = [self.parse_node()]
        while self.accept(_AMPERSAND):
            nodes.append(self.parse_node())
        return nodes

    def parse_node(self) -> str:
        match = self.expect(_NODE, "a node id")
        node, *shapes, class_name, data = match.groups()
        if data is not None and node in self.link_ids:
            return node
        label = next(filter(None, shapes), None)
        if data and (entry := re.search(r"""\blabel:\s*+("[^"]*+"|'[^']*+'|[^,\n]*+)""", data)):
            label = entry[1].strip("'")
        self.builder.set_attributes(node, {"label": _parse_label(label)} if label else {})
        if class_name:
            self.set_class(node, class_name)
        return node

    def set_class(self, node: str, class_name: str) -> None:
        if class_name.lower() in MARK_KEYS:
            self.builder.set_attributes(node, {class_name.lower(): "true"})


def _parse_label(text: str) -> str:
    if len(text) > 1 and text[0] in "/\\" and text[-1] in "/\\":  # a parallelogram or a trapezoid
        text = text[1:-1]
    text = text.strip().strip('"')
    if text.startswith("`"):  # a Markdown string
        text = re.sub(r"[`*]|\b_|_\b", "", text)
    text = re.sub(r"(?<!&)#(\w++);", lambda code: f"&{'#' if code[1].isdigit() else ''}{code[1]};", text)
    return strip_markup(re.sub(r"\\n|\bfa[bklrs]?:fa-[\w-]++", " ", text))


FORMAT = Format((".mmd", ".mermaid"), has_signature, parse)
