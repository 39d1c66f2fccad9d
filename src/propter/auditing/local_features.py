"""Features of the neighborhood of a question's names: their degrees, and the walks of up to two hops.

A `summarize_` function takes time linear in the premise. Its result has no names, so many rows share it,
and the matching `derive_` function runs once for all of them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from itertools import permutations
from typing import NamedTuple

from propter.auditing.cross_validation import Features
from propter.tasks.grammar import Sentence, Template

_DEGREE_CAPS = (1, 2, 4, 8)  # a lower cap gives a coarser table, which needs fewer rows
_MEMBER_SLOT = -1

Role = tuple[Template, int]  # a statement and a slot
Degrees = frozenset[tuple[Role, int]]


class Hop(NamedTuple):
    template: Template
    direction: int  # 1 from cause to effect, -1 from effect to cause, and 0 in a symmetric statement


class PremiseIndex:
    """The degrees and neighbors of each name. A statement links every two of its names."""

    def __init__(self, premise: Iterable[Sentence]) -> None:
        self.degrees: defaultdict[str, Counter[Role]] = defaultdict(Counter)
        self.neighbors: defaultdict[str, dict[str, set[Hop]]] = defaultdict(dict)
        self.asserted_names: set[str] = set()  # in a statement of their own, such as "P holds."
        for template, stated_names, members in premise:
            names = stated_names[::-1] if template.slots == ["Y", "X"] else stated_names
            if len(names) == 1:
                self.asserted_names.update(names)
            for slot, name in enumerate(names):
                self.degrees[name][template, 0 if template.symmetric else slot] += 1
            for name in members:
                self.degrees[name][template, _MEMBER_SLOT] += 1
            for (source_slot, source), (target_slot, target) in permutations(enumerate(names), 2):
                direction = 0 if template.symmetric else 1 if source_slot < target_slot else -1
                self.neighbors[source].setdefault(target, set()).add(Hop(template, direction))


class DegreeSummary(NamedTuple):
    names: tuple[Degrees, ...]
    members: frozenset[Degrees]
    member_count: int


def summarize_degrees(index: PremiseIndex, question: Sentence) -> DegreeSummary:
    names, members = (
        [frozenset(index.degrees[name].items()) for name in group]
        for group in (question.names, question.members)
    )
    return DegreeSummary(tuple(names), frozenset(members), len(members))


def derive_degree_features(summary: DegreeSummary) -> Features:
    features: dict[Hashable, Hashable] = {"set size": summary.member_count}
    for cap in _DEGREE_CAPS:
        names = tuple(_cap_degrees(degrees, cap) for degrees in summary.names)
        members = frozenset(_cap_degrees(degrees, cap) for degrees in summary.members)
        features |= {("one name", slot, cap): degrees for slot, degrees in enumerate(names)}
        features["all names", cap] = names
        features["set", cap] = members
        features["all names and set", cap] = names, members
        features["all names and set size", cap] = names, summary.member_count
    if len(summary.names) > 1:
        differences = Counter(dict(summary.names[0]))
        differences.subtract(dict(summary.names[-1]))
        signs = {("comparison", role): value > 0 for role, value in differences.items() if value}
        features.update(signs.items())
        features["all comparisons"] = frozenset(signs.items())
        net_out_degree = sum(-value if slot else value for (_, slot), value in differences.items())
        features["net out-degree"] = net_out_degree
        features["net out-degree sign"] = (net_out_degree > 0) - (net_out_degree < 0)
    return features


def _cap_degrees(degrees: Degrees, cap: int) -> Degrees:
    return frozenset((role, min(count, cap)) for role, count in degrees)


class Walk(NamedTuple):
    hops: tuple[Hop, ...]
    passes_member: bool  # whether the name between two hops is in the question's set
    reaches_goal: bool


WalkSummary = tuple[frozenset[Walk], ...]  # for each name of the question


def summarize_walks(index: PremiseIndex, question: Sentence) -> WalkSummary:
    """The goal is another name of the question or, if there is none, a name that the premise asserts."""
    names, members = set(question.names), set(question.members)
    return tuple(
        _find_walks(index, name, names - {name} if len(question.names) > 1 else index.asserted_names, members)
        for name in question.names
    )


def _find_walks(
    index: PremiseIndex, start: str, goals: Collection[str], members: Collection[str]
) -> frozenset[Walk]:
    walks = {Walk((), passes_member=False, reaches_goal=start in goals)}
    for middle, first_hops in index.neighbors[start].items():
        second_hops = {
            (hop, end in goals)
            for end, hops in index.neighbors[middle].items()
            if end != start
            for hop in hops
        }
        for first in first_hops:
            walks.add(Walk((first,), passes_member=False, reaches_goal=middle in goals))
            walks.update(Walk((first, second), middle in members, is_goal) for second, is_goal in second_hops)
    return frozenset(walks)


def _is_active_trail(walk: Walk) -> bool:
    is_collider = [hop.direction for hop in walk.hops] == [1, -1]
    return is_collider == walk.passes_member


_SEARCHES: dict[str, Callable[[Walk], bool]] = {
    "forward": lambda walk: not walk.passes_member and all(hop.direction >= 0 for hop in walk.hops),
    "backward": lambda walk: not walk.passes_member and all(hop.direction <= 0 for hop in walk.hops),
    "active": _is_active_trail,
}


def derive_walk_features(summary: WalkSummary) -> Features:
    outcomes = {
        (search, slot): _get_search_outcome(list(filter(is_allowed, walks)))
        for search, is_allowed in _SEARCHES.items()
        for slot, walks in enumerate(summary)
    }
    last = len(summary) - 1
    paths = frozenset(walk for walk in summary[0] if walk.reaches_goal)
    features: dict[Hashable, Hashable] = {
        "inward searches": (outcomes["forward", 0], outcomes["backward", last]),
        "active searches": (outcomes["active", 0], outcomes["active", last]),
        "all searches": tuple(outcomes.values()),
        "edges": frozenset(path for path in paths if len(path.hops) < 2),
    }
    features |= {("paths and", name): (paths, value) for name, value in features.items()}
    features.update(outcomes.items())
    features |= {("path", path): True for path in paths}
    features |= {("walks", slot): walks for slot, walks in enumerate(summary)}
    features["all walks"] = summary
    return features


def _get_search_outcome(walks: list[Walk]) -> int | None:
    """Return None if a walk reaches the goal, and otherwise the depth at which the search ends."""
    return None if any(walk.reaches_goal for walk in walks) else max(len(walk.hops) for walk in walks)
