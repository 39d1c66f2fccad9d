"""A certificate is a sequence of fields, each of which is a set, a list of edges or a trail.

One field is easy to guess in a small graph: half of the paths are one edge, and many sets are empty. Some
certificates therefore ask for more than their answer needs, such as the causes of both variables.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple, get_args

from propter.graphs import Graph, separation, trails
from propter.graphs.graph import name_confounder
from propter.tasks.base import Certificate
from propter.tasks.explanations.notation import (
    ANY_EDGE,
    SEPARATOR,
    Chain,
    ChainParser,
    Link,
    NotationError,
    format_links,
    format_names,
    format_trail,
    list_named,
)

ARROWS: tuple[trails.Arrow, ...] = get_args(trails.Arrow)
ARROW_NOTE = "with arrows (↔ for a hidden common cause)"


class Field(NamedTuple):
    label: str
    description: str  # completes "LABEL is ...", and depends only on the question
    reference: str
    verify: Callable[[Chain], bool]


def combine_fields(fields: Sequence[Field], names: Collection[str]) -> Certificate:
    """Return the certificate that has all `fields` in order. `names` are the variables of the problem."""

    def verify(text: str) -> bool:
        try:
            chains = ChainParser(names).parse(text)
        except NotationError:
            return False
        return len(chains) == len(fields) and all(
            field.verify(item) for field, item in zip(fields, chains, strict=True)
        )

    form = "; ".join(f"{field.label}: ..." for field in fields)
    descriptions = " ".join(f'"{field.label}" is {field.description}.' for field in fields)
    reference = "; ".join(f"{field.label}: {field.reference}" for field in fields)
    return Certificate(f'The certificate has the form "{form}". {descriptions}', reference, verify)


def build_set_field(
    label: str, description: str, members: Collection[str], optional: Collection[str] = ()
) -> Field:
    """Require exactly `members`. The names in `optional`, such as a search's start, are ignored."""
    ignored = set(optional)
    expected = [name for name in members if name not in ignored]
    return Field(
        label,
        f"the set of {description}",
        format_names(expected),
        lambda item: set(item.connectors) <= {SEPARATOR} and set(item.names) - ignored == set(expected),
    )


def build_witness_field(
    label: str, description: str, reference: str | None, is_valid: Callable[[Chain], bool]
) -> Field:
    """Require any chain that `is_valid`, or "none" if there is no `reference`."""
    return Field(
        label,
        f'{description}, or "none" if there is none',
        reference or "none",
        lambda item: is_valid(item) if item.names else not reference,
    )


def parse_links(item: Chain) -> set[Link] | None:
    """Return the normalized edges of `item`, or None if one of its names is on no edge."""
    links = {normalize_link(link) for link in item.links if link[1] != SEPARATOR}
    return links if set(item.names) <= set(chain.from_iterable(link[::2] for link in links)) else None


def normalize_link(link: Link) -> Link:
    start, connector, end = link
    if connector == "<-":
        return end, "->", start
    return link if connector == "->" or start < end else (end, connector, start)


def build_links_field(label: str, description: str, links: Iterable[Link]) -> Field:
    expected = dict.fromkeys(map(normalize_link, links))
    return Field(label, description, format_links(expected), lambda item: parse_links(item) == set(expected))


def resolve_link(graph: Graph, link: Link) -> list[str] | None:
    """Return the nodes of `link` after its start, or None if `graph` lacks it. The arrow may be omitted."""
    start, connector, end = link
    if connector == "<->":  # a named latent parent of both may also exist, and be a different trail
        for confounder in (name_confounder(start, end), name_confounder(end, start)):
            if confounder in graph:
                return [confounder, end]
    arrows = (arrow for arrow in ARROWS if connector in (arrow, ANY_EDGE, SEPARATOR))
    return next(filter(None, (trails.resolve_step(graph, start, arrow, end) for arrow in arrows)), None)


def _resolve_trail(graph: Graph, item: Chain, source: str, target: str) -> list[str] | None:
    """Return the nodes of `item` from `source` to `target`, or None unless it is a trail between them."""
    trail = item.names[:1]
    for link in item.links:
        if not (step := resolve_link(graph, link)):
            return None
        trail += step
    trail = trail if trail[0] == source else trail[::-1]
    is_simple = len(set(trail)) == len(trail) > 1
    return trail if is_simple and (trail[0], trail[-1]) == (source, target) else None


def build_path_field(graph: Graph, source: str, target: str, avoiding: Collection[str] = ()) -> Field:
    def is_valid(item: Chain) -> bool:
        trail = _resolve_trail(graph, item, source, target) or []
        steps = pairwise(trail)
        return bool(trail) and all(
            end in graph.children[start] and end not in avoiding for start, end in steps
        )

    path = graph.find_directed_path(source, target, avoiding)
    description = f"a directed path from {source} to {target}{describe_avoided(avoiding)}"
    return build_witness_field("path", description, format_trail(graph, path) if path else None, is_valid)


def build_trail_field(
    graph: Graph, source: str, target: str, given: Collection[str], context: str = ""
) -> Field:
    def is_valid(item: Chain) -> bool:
        trail = _resolve_trail(graph, item, source, target)
        return trail is not None and trails.find_blocking_node(graph, trail, given) is None

    trail = separation.find_active_trail(graph, source, target, given)
    description = f"an open trail from {source} to {target}{describe_given(given)}{context}, {ARROW_NOTE}"
    return build_witness_field("trail", description, format_trail(graph, trail) if trail else None, is_valid)


def build_effects_field(label: str, graph: Graph, source: str, avoiding: Collection[str] = ()) -> Field:
    description = f"variables that {source} causes, by a path of any length{describe_avoided(avoiding)}"
    return build_set_field(label, description, graph.find_descendants(source, avoiding), [source])


def build_causes_field(label: str, graph: Graph, target: str) -> Field:
    description = f"named variables that cause {target}, by a path of any length"
    return build_set_field(label, description, list_ancestral_set(graph, [target]), [target])


def build_connected_field(
    label: str, graph: Graph, source: str, given: Collection[str], context: str = ""
) -> Field:
    description = f"named variables that are d-connected to {source}{describe_given(given)}{context}"
    connected = list_named(graph, separation.get_d_connected_nodes(graph, source, given))
    return build_set_field(label, description, connected, [source, *given])


def describe_given(given: Collection[str]) -> str:
    return f" given {format_names(given)}" if given else ""


def describe_avoided(avoiding: Collection[str]) -> str:
    return f" that avoids {format_names(avoiding)}" if avoiding else ""


def list_ancestral_set(graph: Graph, members: Collection[str]) -> list[str]:
    """Return `members` and their named ancestors, in the order of the premise."""
    return list_named(graph, filter(graph.get_ancestral_set(members).__contains__, graph.nodes))
