"""What the formats of Bayesian networks share: declared variables, and one list of parents for each."""

import re
from collections.abc import Iterable, Iterator, Sequence

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import MARK_KEYS
from propter.graphs.readers.builder import GraphBuilder

NAME = r'"[^"\n]++"|[^\s"(){}|,]++'

_TEXT = r'"[^"\n]*+"|[^{}"]++|"'
_BODY = rf"\{{(?P<body>(?:{_TEXT}|\{{(?:{_TEXT})*+\}})*+)\}}"
_PROPERTY = re.compile(r'\s*+(?:property\s++)?"?(\w++)\s*+=(.*)', re.DOTALL)


class NetworkReader:
    def __init__(self, builder: GraphBuilder) -> None:
        self.builder = builder
        self.defined: set[str] = set()  # variables whose parents are known

    def iter_blocks(self, text: str, heading: str, comment: str) -> Iterator[re.Match[str]]:
        """Match all of `text` as blocks, each a `heading` pattern and a `body` in braces."""
        text = re.sub(
            rf'("[^"\n]*+")|{comment}', lambda match: match[1] or "\n" * match[0].count("\n") or " ", text
        )
        pattern = re.compile(rf"(?:{heading})\s*+{_BODY}|(?P<invalid>\S.*+)", re.IGNORECASE)
        line, position = 1, 0
        for block in pattern.finditer(text):
            line += text.count("\n", position, position := block.start())
            self.builder.location = line
            if block["invalid"]:
                raise InputError(f"expected a whole block, not {quote_truncated(block['invalid'])}.")
            yield block

    def set_parents(self, child: str, parents: Sequence[str]) -> None:
        if child in self.defined:
            raise InputError(f"the parents of {quote_truncated(child)} are given twice.")
        self.defined.add(child)
        self.builder.add_node(child)
        for parent in parents:
            self.builder.add_edge(parent, "->", child)

    def read_family(self, family: str) -> None:
        """`family` is "child | parent parent". Early BIF omits the bar."""
        names = [name.strip('"') for name in re.findall(rf"{NAME}|\|", family)]
        if names[1:2] == ["|"]:
            del names[1]
        if not names or "|" in names:
            raise InputError(f"expected one variable and its parents, not {quote_truncated(family.strip())}.")
        self.set_parents(names[0], names[1:])


def parse_properties(statements: Iterable[str]) -> dict[str, str]:
    """The label and the marks among statements of the form `key = value`."""
    matches = filter(None, map(_PROPERTY.match, statements))
    properties = {match[1].lower(): match[2].strip().strip('"') for match in matches}
    return {key: value for key, value in properties.items() if key == "label" or key in MARK_KEYS}


def split_statements(body: str) -> list[str]:
    return re.findall(r'(?:"[^"\n]*+"|[^;])++', body)
