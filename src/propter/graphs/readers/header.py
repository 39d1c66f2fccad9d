"""The header of an edge table, and the lines that may be one."""

import re
from collections import Counter
from itertools import chain
from typing import NamedTuple

from propter.errors import InputError, quote_truncated
from propter.graphs.readers.builder import GraphBuilder
from propter.graphs.readers.table import Table

_EDGE_COLUMNS = [
    ("from", "to"),
    ("source", "target"),
    ("src", "dst"),
    ("cause", "effect"),
    ("parent", "child"),
    ("tail", "head"),
]
# A row of these tables describes a node, whose other cell may be missing. ggdag writes the second.
_NODE_COLUMNS = [("parent", "node"), ("name", "to")]
_DAGITTY_COLUMNS = ["v", "w", "e"]
_HEADER_WORDS = {
    *chain(*_EDGE_COLUMNS, *_NODE_COLUMNS),
    *("parents", "children", "causes", "effects", "exposure", "treatment", "outcome", "predictor"),
    *("response", "dependent", "independent", "dv", "iv", "upstream", "downstream", "origin"),
    *("destination", "start", "end"),
    *("node1", "node2", "var1", "var2", "variable", "input", "output", "antecedent", "consequence"),
}


class Header(NamedTuple):
    keys: list[str]  # normalized
    cause_index: int
    effect_index: int

    @property
    def node_index(self) -> int | None:
        """The column of the node that each row describes, in a table of nodes."""
        pair = self.keys[self.cause_index], self.keys[self.effect_index]
        if pair not in _NODE_COLUMNS:
            return None
        return self.cause_index if pair[0] == "name" else self.effect_index


def normalize_key(cell: str) -> str:
    return re.sub(r"[ .-]", "_", cell.lower())


def parse_header(cells: list[str]) -> Header | None:
    keys = [normalize_key(cell) for cell in cells]
    if keys[-5:] == [*_DAGITTY_COLUMNS, "x", "y"] or keys[-3:] == _DAGITTY_COLUMNS:
        return Header(keys, keys.index("v"), keys.index("w"))
    stems = [re.sub(r"(?<=\w)_?(?:node_?id|node|id|name|var|variable)$", "", key) for key in keys]
    for pairs in (_EDGE_COLUMNS, _NODE_COLUMNS):
        for names in (keys, stems):
            if matches := [pair for pair in pairs if set(pair) <= set(names)]:
                if len(matches) > 1 or any(names.count(name) > 1 for name in matches[0]):
                    raise InputError("the header has several pairs of cause and effect columns. Keep one.")
                return Header(keys, *map(names.index, matches[0]))
    return None


def check_headerless(table: Table, builder: GraphBuilder) -> None:
    """Refuse a row that was read as an edge, but may be a header: its names occur in no other row."""
    rows = [(number, cells[:2]) for number, cells in table.rows if len(cells) > 1]
    counts = Counter(chain.from_iterable(cells for _, cells in rows))
    is_below_titles = True
    for index, (number, cells) in enumerate(rows[:-1]):
        if counts[cells[0]] + counts[cells[1]] > 2:
            is_below_titles = False
            continue
        keys = {key.partition("_")[0] for key in map(normalize_key, cells)}
        is_header = bool(keys & _HEADER_WORDS) if is_below_titles else keys == {"from", "to"}
        if index == 0 and table.delimiter != " ":  # CSV usually has a header, in any language
            patterns = {_get_pattern(name) for name in counts if name not in cells}
            is_header = is_header or not patterns.issuperset(map(_get_pattern, cells))
        if is_header:
            raise builder.create_error(
                number,
                f"{quote_truncated(table.lines[number].strip())} looks like a header. "
                "Make the first line a header that calls the cause's column 'from' and the effect's 'to'.",
            )


def _get_pattern(name: str) -> str:
    """The same for the names of a series: "a" and "b", "X1" and "Y22", or "gene3" and "gene4"."""
    return re.sub(r"\d+", "0", re.sub(r"^[^\W\d_](?![^\W\d_])", "a", name))
