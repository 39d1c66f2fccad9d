"""Pairs of random graphs of any size that contain a given motif, and differ by the edit that it states.

A motif is a list of statements about one-letter roles, such as "x => a, a -> y | y -> a". The last three
types of link grow by random inner nodes:
  a -> b    an edge
  a <-> b   a latent confounder
  latent a  an unobserved node
  a => b    a directed path
  a <=> b   a trail with no collider that enters both ends
  a <~> b   a chain of latent confounders, whose inner nodes are ancestors of b
In "p | q", only the first graph has p, and only the second has q. Neither statement may grow.
A second edit on a leaf, as in "a -> x | x -> a, x -> e | e -> x", gives x the same degrees in both graphs.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from propter.graphs.mixed_graph import MixedGraph
from propter.utils.rng import SeededRandom

_GROWING_ARROWS = ("=>", "<=>", "<~>")


class Motif:
    def __init__(self, text: str, members: str = "") -> None:
        self.text = text
        self.members = members  # the roles in the question's set
        self.roles = list(dict.fromkeys(filter(str.isalpha, text.replace("latent", ""))))
        statements = [[option.split() for option in item.split("|")] for item in text.split(",")]
        self.growing = [options[0] for options in statements if options[0][1] in _GROWING_ARROWS]
        self._fixed = [options for options in statements if options[0] not in self.growing]

    def expand(self, names: Sequence[str], inner_count: int, rng: SeededRandom) -> list[MixedGraph]:
        """Return both graphs. The first `names` take the roles, and the next `inner_count` lengthen links.

        Each remaining name is attached by one link, which adds no trail between the earlier nodes.
        """
        roles = dict(zip(self.roles, names, strict=False))
        routes = [[roles[start]] for start, _, _ in self.growing]
        motif_size = len(roles) + inner_count
        for name in names[len(roles) : motif_size]:
            rng.choice(routes).append(name)
        shared = MixedGraph([], [], [])
        for route, (_, arrow, end) in zip(routes, self.growing, strict=True):
            _add_route(shared, [*route, roles[end]], arrow, rng)
        for index in range(motif_size, len(names)):
            link = names[index], names[rng.randrange(index)]
            (shared.confounders if rng.bernoulli(0.15) else shared.edges).append(
                link if rng.bernoulli(0.5) else link[::-1]
            )
        graphs = [shared, MixedGraph([*shared.edges], [*shared.confounders], [])]
        for options in self._fixed:
            _add_statement(graphs[0], options[0], roles)
            _add_statement(graphs[1], options[-1], roles)
        return graphs


def _add_statement(graph: MixedGraph, words: list[str], roles: Mapping[str, str]) -> None:
    if words[0] == "latent":
        graph.latent.append(roles[words[1]])
    else:
        (graph.edges if words[1] == "->" else graph.confounders).append((roles[words[0]], roles[words[2]]))


def _add_route(graph: MixedGraph, route: list[str], arrow: str, rng: SeededRandom) -> None:
    if arrow == "=>":
        graph.edges.extend(pairwise(route))
    elif arrow == "<~>":
        graph.confounders.extend(pairwise(route))
        last = len(route) - 1
        graph.edges.extend((route[index], route[rng.randint(index + 1, last)]) for index in range(1, last))
    else:
        top = rng.randrange(len(route) - 1)  # the trail changes direction after this index
        graph.edges.extend([*pairwise(route[top::-1]), *pairwise(route[top + 1 :])])
        (graph.edges if top and rng.bernoulli(0.5) else graph.confounders).append(
            (route[top], route[top + 1])
        )
