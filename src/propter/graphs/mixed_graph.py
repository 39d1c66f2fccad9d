"""A graph with latent confounders in the form that a premise states it, and random edits of one."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from propter.graphs.graph import Edge, Graph, name_confounder
from propter.utils.rng import SeededRandom


class MixedGraph(NamedTuple):
    edges: list[Edge]
    confounders: list[Edge]  # bidirected edges
    latent: list[str]  # named nodes that are unobserved

    @staticmethod
    def from_dag(dag: Graph) -> "MixedGraph":
        """The inverse of `to_dag`, but for isolated nodes."""
        latent = [
            node for node in dag.nodes if node in dag.latent and (dag.children[node] or dag.parents[node])
        ]
        confounders = {
            node: (children[0], children[1])
            for node in latent
            if len(children := dag.children[node]) == 2 and node == name_confounder(*children)
        }
        edges = [edge for edge in dag.edges if edge[0] not in confounders]
        return MixedGraph(
            edges, list(confounders.values()), [node for node in latent if node not in confounders]
        )

    def to_dag(self) -> Graph:
        dag = Graph(self.edges, latent=self.latent)
        return dag.add_confounders(self.confounders) if self.confounders else dag

    def to_skeleton(self) -> Graph:
        """Return the graph that has each edge and confounder in both directions."""
        links = self.edges + self.confounders
        return Graph(links + [(right, left) for left, right in links])

    def list_nodes(self) -> list[str]:
        return list(dict.fromkeys(chain(*self.edges, *self.confounders)))

    def rename(self, names: Mapping[str, str]) -> "MixedGraph":
        edges, confounders = ([(names[left], names[right]) for left, right in links] for links in self[:2])
        return MixedGraph(edges, confounders, [names[node] for node in self.latent])

    def replace_links(
        self, old: Collection[Edge], new: Sequence[Edge], is_directed: bool
    ) -> "MixedGraph | None":
        """Replace edges or confounders. Returns None if that creates a loop, a duplicate or a cycle."""
        links = [link for link in (self.edges if is_directed else self.confounders) if link not in old]
        if any(left == right or (left, right) in links or (right, left) in links for left, right in new):
            return None
        links += new
        if not is_directed:
            return self._replace(confounders=links)
        dag = Graph(links)
        return (
            None
            if any(parent in dag.find_descendants(child) for parent, child in new)
            else self._replace(edges=links)
        )


def reverse_edge(graph: MixedGraph, rng: SeededRandom) -> MixedGraph | None:
    """Reverse a random edge. Returns None if that creates a cycle."""
    edge = rng.choice(graph.edges)
    return graph.replace_links([edge], [edge[::-1]], is_directed=True)


def move_endpoint(graph: MixedGraph, rng: SeededRandom) -> MixedGraph | None:
    """Move one end of a random edge. Returns None unless the result is a DAG with the same nodes."""
    nodes = graph.list_nodes()
    edge, node = rng.choice(graph.edges), rng.choice(nodes)
    moved = (edge[0], node) if rng.bernoulli(0.5) else (node, edge[1])
    edited = graph.replace_links([edge], [moved], is_directed=True)
    return edited if edited and len(edited.list_nodes()) == len(nodes) else None
