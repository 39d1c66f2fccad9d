"""Directed graphs: exact algorithms, samplers and files."""

from propter.graphs.graph import Edge, Graph

__all__ = ["Edge", "Graph"]
