"""Layered layout of a DAG, in pixels. The macros in `dag.html` render it as SVG."""

from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)

_COLUMN_GAP = 24
_ROW_GAP = 32


class DagLayout(Generic[Node]):
    """Each edge must lead from a node in one of `rows` to a node in a later row."""

    def __init__(
        self, rows: Sequence[Sequence[Node]], edges: Sequence[tuple[Node, Node]], node_size: tuple[int, int]
    ) -> None:
        self.edges = edges
        self.node_width, self.node_height = node_size
        node_rows = {node: index for index, row in enumerate(rows) for node in row}
        self.top_left = {
            node: (column * (self.node_width + _COLUMN_GAP), node_rows[node] * (self.node_height + _ROW_GAP))
            for node, column in _assign_columns(node_rows, edges).items()
        }
        self.width = max(x for x, _ in self.top_left.values()) + self.node_width
        self.height = max(y for _, y in self.top_left.values()) + self.node_height

    def format_edge_path(self, parent: Node, child: Node) -> str:
        """Return an SVG path that runs down the column of `parent`, then curves in the gap above `child`."""
        (parent_x, parent_y), (child_x, child_y) = self.top_left[parent], self.top_left[child]
        start_x, end_x = parent_x + self.node_width // 2, child_x + self.node_width // 2
        max_offset = self.node_width // 5
        end_x += max(-max_offset, min(max_offset, (start_x - end_x) // 10))  # keeps arrowheads apart
        turn_y = child_y - _ROW_GAP
        curve = f"C{start_x},{child_y - 8} {end_x},{turn_y} {end_x},{child_y - 7}"
        return f"M{start_x},{parent_y + self.node_height} V{turn_y} {curve} V{child_y - 1}"


def _assign_columns(node_rows: dict[Node, int], edges: Sequence[tuple[Node, Node]]) -> dict[Node, int]:
    """Give each node the column nearest to the mean of its parents' that no node or edge occupies."""
    parents: dict[Node, list[Node]] = {node: [] for node in node_rows}
    last_child_rows = dict(node_rows)
    for parent, child in edges:
        parents[child].append(parent)
        last_child_rows[parent] = max(last_child_rows[parent], node_rows[child])
    columns: dict[Node, int] = {}
    for node, row in node_rows.items():
        occupied = {
            column
            for previous, column in columns.items()
            if node_rows[previous] == row or last_child_rows[previous] > row
        }
        target = fmean([columns[parent] for parent in parents[node]] or [0])
        candidates = (column for column in range(len(occupied) + 1) if column not in occupied)
        columns[node] = min((abs(column - target), column) for column in candidates)[1]
    return columns
