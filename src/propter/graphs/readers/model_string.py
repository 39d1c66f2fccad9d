"""bnlearn's model strings, such as `[A][B|A][C|A:B]`, bare or as R prints them."""

import re

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.builder import Format, GraphBuilder

_PREFIX = re.compile(r'(?:\s++|#.*+)*+(?:\[1\] (?="))?"?')
_FAMILY = r'\[([^\[\]|"\n]++)(?:\|([^\[\]|"\n]++))?\]'
_SIGNATURE = re.compile(rf'{_PREFIX.pattern}{_FAMILY}\s*+(?:\[|"?\s*+\Z)')


def parse(text: str, builder: GraphBuilder) -> None:
    prefix = next(_PREFIX.finditer(text))[0]
    body = text[len(prefix) :].rstrip().removesuffix('"')
    for builder.location, line in enumerate(body.split("\n"), start=1 + prefix.count("\n")):
        for match in re.finditer(rf"{_FAMILY}|(\S.*+)", line):
            child, parents, invalid = match.groups()
            if invalid:
                raise InputError(
                    f"expected [child] or [child|parent:parent], not {quote_truncated(invalid)}."
                )
            builder.declare_node(child.strip(), {})
            for parent in parents.split(":") if parents else ():
                builder.add_edge(parent.strip(), "->", child.strip())
    builder.check_declarations()


FORMAT = Format((), _SIGNATURE.match, parse)
