"""The columns of an edge table other than its two names: weights, edge kinds and node marks."""

import re

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.attributes import (
    KIND_KEYS,
    MARK_KEYS,
    MISSING_VALUES,
    NUMBER,
    WEIGHT_KEYS,
    is_latent,
    is_selected,
    parse_arrow,
    parse_boolean,
    resolve_arrow,
)
from propter.graphs.readers.builder import GraphBuilder, Location
from propter.graphs.readers.header import Header

# In any other column, a 0 or a false may mean that there is no edge.
_DESCRIPTIVE_KEY = re.compile(
    r"|(?:\w+_)?id|index|key|row|no|nr|#|unnamed:_\d+|[xy](?:_?end)?|circular|lag|time|p(?:_?val(?:ue)?)?"
    r"|notes?|comments?|colou?r|curvature"
)
_CAUSAL_KIND = re.compile(
    r"causal|direct|forward|positive|negative|\+|causes?|affects|influences|leads to"
    r"|(?:activat|inhibit|increas|decreas|promot|prevent|repress)(?:e?s?|ion|ory)"
)
_VARIABLE_KEY = re.compile(
    r"(?:from|to|source|target|cause|effect|parent|child)_?\d+|(?:confounder|mediator|instrument|collider)s?"
)


class Columns:
    def __init__(self, header: Header, builder: GraphBuilder) -> None:
        self._header, self._builder = header, builder
        name_indices = header.cause_index, header.effect_index
        self._keys = {index: key for index, key in enumerate(header.keys) if index not in name_indices}
        keys = set(self._keys.values())
        edge_keys = {"directed", *[key for key in WEIGHT_KEYS if key in keys][:1]}
        for key in sorted(keys & (edge_keys | KIND_KEYS)):
            if header.keys.count(key) > 1:
                raise InputError(f"the header has the column {key!r} twice.")
        self._mark_keys = keys & MARK_KEYS
        self._kind_keys = keys & (KIND_KEYS if header.node_index is None else KIND_KEYS - MARK_KEYS)
        self._other_keys = [key for key in self._keys.values() if key not in edge_keys]
        self._unknown_keys = {
            key for key in self._other_keys if not _DESCRIPTIVE_KEY.fullmatch(key)
        } - MARK_KEYS
        self._unknown_cells: dict[str, tuple[str, Location]] = {}  # each value's first column and line

    def read_row(self, cells: list[str], edge_data: dict[str, str] | None) -> str | None:
        """Apply the row's node marks, and return its arrow: None if it states no edge."""
        if not self._keys and not edge_data:
            return "->"
        attributes = {key: cells[index] for index, key in self._keys.items()} | (edge_data or {})
        if self._mark_keys:
            self._read_marks(cells, {key: attributes[key] for key in self._mark_keys})
        names = cells[self._header.cause_index], cells[self._header.effect_index]
        if not all(names) or (arrow := resolve_arrow("->", attributes)) is None:
            return None
        for key in self._other_keys:
            if (value := attributes[key]).lower() in MISSING_VALUES:
                continue
            if stated := parse_arrow(value):  # in a column of any name
                arrow = stated if arrow == "->" else arrow
            elif key in self._kind_keys:
                if not _CAUSAL_KIND.fullmatch(value.lower()):
                    raise self._create_error(key, value, self._builder.location)
            elif key in self._unknown_keys:
                if parse_boolean(value) is False or _VARIABLE_KEY.fullmatch(key):
                    raise self._create_error(key, value, self._builder.location)
                if value not in names and not NUMBER.fullmatch(value):
                    self._unknown_cells.setdefault(value, (key, self._builder.location))
        return arrow

    def check_names(self) -> None:
        """A third node in a row may be a further cause or effect."""
        for value, (key, location) in self._unknown_cells.items():
            if value in self._builder.nodes:
                raise self._create_error(key, value, location)

    def _create_error(self, key: str, value: str, location: Location) -> InputError:
        return self._builder.create_error(
            location,
            f"the meaning of {quote_truncated(value)} in the column {quote_truncated(key)} is unclear. "
            "Remove the column, call it 'weight', or give it arrows such as '->'.",
        )

    def _read_marks(self, cells: list[str], marks: dict[str, str]) -> None:
        if (index := self._header.node_index) is not None and cells[index]:
            self._builder.set_attributes(cells[index], marks)
        elif is_latent(marks) or is_selected(marks):
            raise InputError("an edge cannot be latent or selected. Use '<->', or a format that marks nodes.")
