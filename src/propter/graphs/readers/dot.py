"""Graphviz's DOT, and dagitty's dialect of it, which adds `<-`, `<->` and bare marks such as [latent]."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import unquote

from propter.errors import InputError, quote_truncated
from propter.graphs.readers import attributes as semantics
from propter.graphs.readers.builder import MAX_DEPTH, Format, GraphBuilder, Location
from propter.graphs.readers.naming import strip_markup

_SPACE = r"(?:\s++|//.*+|(?<!\w)\#.*+|/\*(?s:.*?)\*/)*+"
_QUOTED = r'"(?:[^"\\]++|\\(?s:.))*+"'
_WORD = r"(?:(?<!\w)-(?=[\d.]))?(?!['\u2018\u201c])(?:[\w.%']++|[^\x00-\x7f\s\u2013\u2014\u2190-\u21ff])++"
_TOKEN = re.compile(
    rf"""{_SPACE} (?:
      (?P<arrow>  <-> | -> | <-@ | <- | @-> | @-@ | --@ | @-- | -- )
    | (?P<word>   {_WORD} )
    | (?P<quoted> {_QUOTED} )
    | (?P<html>   <(?:[^<>]++|<[^<>]*+>)*+> )
    | (?P<symbol> . )
    | (?P<end>    \Z ) )""",
    re.VERBOSE,
)
_HEADER = re.compile(
    rf"{_SPACE}(?:strict\b{_SPACE})?(?:(?:di)?graph|p?dag|mag|pag)\b{_SPACE}"
    rf"(?:(?:{_QUOTED}|[\w.-]++){_SPACE})?\{{(?!'|\}}\n\S)",  # not networkx's edge data, as in `graph b {}`
    re.IGNORECASE,
)
_DAGITTY_SYNTAX = re.compile(
    r'^[^#"\n\[{]*+(?:"[^"\n]*+"[^#"\n\[{]*+)*+'
    r"(?:\[(?:latent|unobserved|exposure|outcome|adjusted|selected|pos=|[lueoas][\],])"
    r"|(?:(?<=->)|(?<=-> )|(?<=<-)|(?<=<- ))\{|\{[^{}\n]*+\} ?(?:->|<-))",
    re.MULTILINE,
)
_ABBREVIATIONS = {"l": "latent", "u": "latent", "s": "selected"}
_QUOTING_HINTS = {*"-'#/&+()\u2018\u201c\u2013"}

_Nodes = dict[str, None]  # a set with a stable order
_Defaults = dict[str, dict[str, str]]  # the attributes for "node" and for "edge"


@dataclass
class _Scope:
    """A graph or a subgraph. Its defaults apply to the nodes and edges that are created after them."""

    depth: int = 0
    nodes: _Nodes = field(default_factory=dict)
    subgraphs: dict[str, "_Scope"] = field(default_factory=dict)  # by title
    local_defaults: _Defaults = field(default_factory=lambda: {"node": {}, "edge": {}})
    defaults: _Defaults = field(default_factory=lambda: {"node": {}, "edge": {}})  # with the inherited ones


class _WordPairs:
    """The two words on either side of a space between statements.

    `x -> blood pressure` is valid, as an edge and a node. If the pair recurs, it was meant as one name.
    """

    def __init__(self) -> None:
        self._counts = Counter[tuple[str, str]]()
        self._before_edge: set[tuple[str, str]] = set()
        self._suspects: dict[tuple[str, str], Location] = {}

    def add(self, pair: tuple[str, str], ends_edge: bool, starts_edge: bool, location: Location) -> None:
        self._counts[pair] += 1
        # Nodes are often listed just before the first edge, so that counts only the second time.
        if ends_edge != starts_edge and (ends_edge or pair in self._before_edge):
            self._suspects.setdefault(pair, location)
        elif starts_edge and not ends_edge:
            self._before_edge.add(pair)

    def check(self, builder: GraphBuilder) -> None:
        for pair, location in self._suspects.items():
            if self._counts[pair] > 1 and re.search(r"[^\W\d]{3}", " ".join(pair)):  # "a b" is no phrase
                message = (
                    f"{quote_truncated(' '.join(pair))} is read as two nodes. Put it in double quotes, "
                    "or add ';'."
                )
                raise builder.create_error(location, message)


def parse(text: str, builder: GraphBuilder, *, has_header: bool = True) -> None:
    _Parser(text, builder).parse_file(has_header)


def _has_dagitty_syntax(text: str) -> bool:
    return ("->" in text or "<-" in text) and bool(_DAGITTY_SYNTAX.search(text))


class _Parser:
    def __init__(self, text: str, builder: GraphBuilder) -> None:
        self.text, self.builder = text, builder
        self.matches = _TOKEN.finditer(text)
        self.kind, self.token, self.position, self.line = "", "", 0, 1  # of the next token
        self.is_dagitty = True
        self.word_pairs = _WordPairs()
        self.previous = self.advance()

    def advance(self) -> str:
        self.previous, self.builder.location = self.token, self.line
        if self.kind != "end":
            match = next(self.matches)
            self.kind = kind = match.lastgroup or ""
            self.token = match[kind]
            if kind != "end":
                self.line += self.text.count("\n", self.position, position := match.start(kind))
                self.position = position
        return self.previous

    def accept(self, *tokens: str) -> bool:
        return self.token.lower() in tokens and bool(self.advance())

    def create_error(self, expected: str) -> InputError:
        actual = quote_truncated(token) if (token := self.advance()) else "the end of the file"
        hint = " Put a name with punctuation in double quotes." if token in _QUOTING_HINTS else ""
        return InputError(f"expected {expected}, not {actual}.{hint}")

    def parse_file(self, has_header: bool) -> None:
        if has_header:
            self.accept("strict")
            if not self.accept("digraph", "graph", "dag", "pdag"):  # a MAG's arrows are not direct causes
                raise self.create_error("'digraph' or 'dag'")
            self.is_dagitty = self.previous.lower().endswith("dag")
            self.parse_block(_Scope())
            self.accept(";")
        else:
            self.parse_statements(_Scope())
        if self.kind != "end":
            raise self.create_error("the end of the file")
        self.word_pairs.check(self.builder)

    def parse_block(self, parent: _Scope) -> _Nodes:
        """Statements in braces, with an optional title. Returns the nodes that they mention."""
        scope, is_subgraph = _Scope(parent.depth + 1), self.previous.lower() == "subgraph"
        if self.token != "{":
            title = self.parse_name()
            scope = parent.subgraphs.setdefault(title, scope)  # a repeated title reopens the subgraph
            if is_subgraph and title.startswith("cluster") and title not in self.builder.nodes:
                self.builder.groups.add(title)
        scope.defaults = {kind: parent.defaults[kind] | local for kind, local in scope.local_defaults.items()}
        if parent.depth > MAX_DEPTH or not self.accept("{"):
            raise self.create_error(f"'{{', at most {MAX_DEPTH} deep")
        self.parse_statements(scope)
        if not self.accept("}"):
            raise self.create_error("a name")
        parent.nodes.update(scope.nodes)
        return dict(scope.nodes)

    def parse_statements(self, scope: _Scope) -> None:
        follows_edge = False
        while self.token != "}" and self.kind != "end":
            if self.token in (";", ","):
                self.advance()
            elif self.token.lower() in ("graph", "node", "edge") and self.has_defaults():
                self.parse_defaults(scope)
            else:
                pair = self.previous, self.token
                is_pair = (
                    self.kind == "word" and self.line == self.builder.location and pair[0][-1:].isalnum()
                )
                is_edge = self.parse_statement(scope)
                if is_pair:
                    self.word_pairs.add(pair, follows_edge, is_edge, self.builder.location)
                follows_edge = is_edge

    def has_defaults(self) -> bool:
        """In dagitty, `node` and `edge` are ordinary names."""
        return not self.is_dagitty or self.token == "graph"

    def parse_defaults(self, scope: _Scope) -> None:
        keyword = self.advance().lower()
        if self.token != "[":
            raise self.create_error(f"'[' after the keyword {keyword!r}")
        attributes = self.parse_attributes()
        if keyword == "graph":
            semantics.check_graph_attributes(attributes)
        else:
            scope.local_defaults[keyword].update(attributes)
            scope.defaults[keyword].update(attributes)

    def parse_statement(self, scope: _Scope) -> bool:
        """Returns whether the statement has an edge."""
        endpoints, arrows = [self.parse_endpoint(scope)], []
        while self.kind == "arrow":
            arrows.append((self.line, self.advance()))
            endpoints.append(self.parse_endpoint(scope))
        attributes = self.parse_attributes()
        last_line = self.builder.location
        for node in endpoints[0] if attributes and not arrows else ():
            self.set_attributes(node, attributes)
        attributes = scope.defaults["edge"] | attributes
        if "invis" not in attributes.get("style", ""):  # an invisible edge only guides the layout
            for index, (self.builder.location, operator) in enumerate(arrows):
                arrow = _resolve_arrow(operator, attributes) if attributes else operator
                for left in endpoints[index]:
                    for right in endpoints[index + 1]:
                        self.builder.add_edge(left, arrow, right)
        self.builder.location = last_line
        return bool(arrows)

    def parse_endpoint(self, scope: _Scope) -> _Nodes:
        """One node or several. A graph attribute such as `rankdir=LR` has none."""
        if self.token == "{" or self.accept("subgraph"):
            return self.parse_block(scope)
        follows_arrow = self.previous[-1:] in (">", "-")
        name = self.parse_name()
        if self.token == "=" and not follows_arrow:
            self.advance()
            semantics.check_graph_attributes({name.lower(): self.parse_name()})
            if self.kind == "arrow":
                raise self.create_error("a statement")
            return {}
        nodes: _Nodes = {name: None}
        while self.token == "," or (self.token == ":" and not self.is_dagitty):
            if self.advance() == ":":
                self.parse_name()  # a port
            else:
                nodes[self.parse_name()] = None
        if self.is_dagitty and len(nodes) > 1 and follows_arrow and self.kind == "arrow":
            raise InputError("a comma between two edges is ambiguous. Use ';', or braces for a group.")
        for node in nodes:
            if node not in self.builder.nodes:
                self.set_attributes(node, scope.defaults["node"])
        scope.nodes.update(nodes)
        return nodes

    def set_attributes(self, node: str, attributes: dict[str, str]) -> None:
        if "label" in attributes:
            label = re.sub(
                r"\\([nlrN\\])", lambda match: {"N": node, "\\": "\\"}.get(match[1], " "), attributes["label"]
            )
            attributes = attributes | {"label": label}
        self.builder.set_attributes(node, attributes)

    def parse_attributes(self) -> dict[str, str]:
        attributes = {}
        while self.token == "[":
            self.advance()
            while not self.accept("]"):
                key = self.parse_name().lower()
                value = self.parse_name() if self.accept("=") else "true"
                attributes[_ABBREVIATIONS.get(key, key) if value in ("true", "yes", "1") else key] = value
                self.accept(",", ";")
        return attributes

    def parse_name(self) -> str:
        if self.kind == "word":
            name = self.advance()
        elif self.kind == "html":
            name = strip_markup(self.advance()[1:-1])
        else:
            parts = [self.parse_string()]
            while self.accept("+"):
                parts.append(self.parse_string())
            name = "".join(parts)
        return unquote(name) if self.is_dagitty else name  # dagitty's editor writes a space as %20

    def parse_string(self) -> str:
        if self.kind != "quoted":
            raise self.create_error("a name")
        return self.advance()[1:-1].replace("\\\n", "").replace('\\"', '"')


def _resolve_arrow(operator: str, attributes: dict[str, str]) -> str | None:
    """Return the arrow that Graphviz draws. A circle, as in a PAG, leaves the direction open."""
    if "weight" in attributes and semantics.parse_boolean(attributes["weight"]) is False:
        raise InputError(
            "a weight of 0 is a layout hint in Graphviz, and no edge in other formats. Remove the "
            "weight or the edge."
        )
    arrow = operator
    if attributes.keys() & {"dir", "arrowhead"} and operator in ("->", "--"):
        direction = attributes.get("dir", "forward" if operator == "->" else "none").lower()
        tail = attributes.get("arrowtail") if direction in ("back", "both") else "none"
        head = attributes.get("arrowhead") if direction in ("forward", "both") else "none"
        arrow = "--" if "odot" in (tail, head) else semantics.format_arrow(tail != "none", head != "none")
    if arrow != "<->" and (semantics.is_latent(attributes) or semantics.is_selected(attributes)):
        raise InputError("an edge cannot be latent or selected. Mark the node in a statement of its own.")
    return semantics.resolve_arrow(arrow, attributes) if arrow == "->" else arrow


FORMAT = Format((".dot", ".gv"), _HEADER.match, parse)
HEADERLESS_FORMAT = Format((".dagitty",), _has_dagitty_syntax, partial(parse, has_header=False))
