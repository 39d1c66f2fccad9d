"""The notation for names, sets, edges and trails: how it is written, and how a model's version is parsed."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from propter.graphs import Graph
from propter.graphs.graph import name_confounder
from propter.tasks.graph_task import format_set

Link = tuple[str, str, str]  # a name, a connector and a name

SEPARATOR = ","
ANY_EDGE = "-"
_SYMBOLS = {"->": "→", "<-": "←", "<->": "↔"}
_CONNECTOR_PATTERNS = {
    "<->": r"<-{1,2}>|<=>|[↔⟷]|\\leftrightarrow",
    "->": r"-{1,2}>|=>|[→⟶⇒]|\\(?:to\b|rightarrow)",
    "<-": r"<-{1,2}|[←⟵]|\\(?:gets\b|leftarrow)",
    ANY_EDGE: r"(?<=\s)[-\u2013\u2014](?=\s)|--",
}
_QUOTED = r'["\u201c]([^"\u201d\n]++)["\u201d]'
_DELIMITER = re.compile(
    "(" + "|".join([_QUOTED.replace("(", "(?:"), *_CONNECTOR_PATTERNS.values(), r"[;:=,(){}\[\]]"]) + ")"
)
_MARKUP = " \t*_`$\\'\u2018\u2019."
_EMPTY = re.compile(r"none|nothing|empty(?: ?set)?|varnothing|∅|text|", re.IGNORECASE)  # also LaTeX's \text
_PLAIN_NAME = re.compile(r"\w+(?:[ '-]\w+)*")


def format_name(name: str) -> str:
    """Put `name` in double quotes if the parser would otherwise misread it."""
    return name if _PLAIN_NAME.fullmatch(name) and not _EMPTY.fullmatch(name) else f'"{name}"'


def format_names(names: Iterable[str]) -> str:
    return format_set(map(format_name, names))


def format_link(link: Link) -> str:
    start, connector, end = link
    return f"{format_name(start)} {_SYMBOLS.get(connector, connector)} {format_name(end)}"


def format_links(links: Iterable[Link]) -> str:
    return format_set(map(format_link, links))


def to_links(edges: Iterable[tuple[str, str]]) -> list[Link]:
    return [(parent, "->", child) for parent, child in edges]


def is_confounder(graph: Graph, node: str) -> bool:
    """Whether `node` is a hidden common cause that the premise does not name."""
    children = graph.children[node]
    return node in graph.latent and len(children) == 2 and node == name_confounder(*children)


def list_named(graph: Graph, nodes: Iterable[str]) -> list[str]:
    return [node for node in nodes if not is_confounder(graph, node)]


def format_trail(graph: Graph, trail: Sequence[str]) -> str:
    """Format `trail` as in "a → b ↔ c", where ↔ replaces an unnamed hidden common cause."""
    parts = [format_name(trail[0])]
    for start, end in pairwise(trail):
        if not is_confounder(graph, end):
            arrow = "<->" if is_confounder(graph, start) else "->" if end in graph.children[start] else "<-"
            parts += [_SYMBOLS[arrow], format_name(end)]
    return " ".join(parts)


class Chain(NamedTuple):
    """Names, and the connector between each two: an arrow, ANY_EDGE or SEPARATOR."""

    names: list[str]
    connectors: list[str]

    @property
    def links(self) -> list[Link]:
        return list(zip(self.names, self.connectors, self.names[1:], strict=False))


class NotationError(ValueError):
    """A certificate has text that is neither a variable's name nor notation."""


class ChainParser:
    """Parses text such as `path: a -> b; effects: {b, "c"}`, in which every name must be one of `names`."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = set(names)
        counts = Counter(name.casefold() for name in self._names)
        self._names_by_casefold = {name.casefold(): name for name in names if counts[name.casefold()] == 1}

    def parse(self, text: str) -> list[Chain]:
        """Return one chain for each part between semicolons, or raise NotationError."""
        parts: list[list[str]] = [[]]
        for token in filter(None, map(str.strip, _DELIMITER.split(text.strip().removesuffix(";")))):
            if token == ";":
                parts.append([])
            else:
                parts[-1].append(token)
        return list(map(self._parse_chain, parts))

    def _parse_chain(self, tokens: list[str]) -> Chain:
        if tokens[1:2] in ([":"], ["="]):  # the part's label
            tokens = tokens[2:]
        chain, pending = Chain([], []), None
        for token in tokens:
            if connector := _parse_connector(token):
                if pending or not chain.names:
                    raise NotationError(token)
                pending = connector
            elif token not in ",(){}[]":
                for name in self._iter_names(token):
                    if chain.names:
                        chain.connectors.append(pending or SEPARATOR)
                    chain.names.append(name)
                    pending = None
        if pending:
            raise NotationError(pending)
        return chain

    def _iter_names(self, text: str) -> Iterator[str]:
        if quoted := re.fullmatch(_QUOTED, text):
            text = quoted[1]
        elif _EMPTY.fullmatch(text.strip(_MARKUP)) and (_EMPTY.fullmatch(text) or text not in self._names):
            return
        for spelling in (text, " ".join(text.strip(_MARKUP).split())):
            if (
                name := spelling
                if spelling in self._names
                else self._names_by_casefold.get(spelling.casefold())
            ):
                yield name
                return
        for separator in (r"(?:^|\s)and(?:\s|$)", r"\s", "-"):  # only after the whole text has failed
            if len(pieces := re.split(separator, text)) > 1:
                for piece in pieces:
                    yield from self._iter_names(piece)
                return
        if not _EMPTY.fullmatch(text):
            raise NotationError(text)


def _parse_connector(token: str) -> str | None:
    if token in ("-", "\u2013", "\u2014"):
        return ANY_EDGE
    return next((key for key, pattern in _CONNECTOR_PATTERNS.items() if re.fullmatch(pattern, token)), None)
